//! A property that the instance already has. Only the template changes, so EC2 is never called.

use anyhow::Result;

use super::{ChangeKind, Cost, Observed};
use crate::aws::{Aws, AwsResult, Instance};
use crate::inspect::Gaps;
use crate::plan::{Change, RecordedProperty};
use crate::run::open_run::Run;

impl ChangeKind for RecordedProperty {
    fn describe(&self) -> (String, String) {
        (self.property.clone(), format!("already {}; only the template changes", self.value))
    }

    fn cost(&self) -> Cost {
        Cost::Nothing
    }

    fn irreversible(&self) -> Vec<&'static str> {
        Vec::new()
    }

    fn check_recovered(&self, _: &Instance) -> Result<(), String> {
        Ok(())
    }

    async fn probe(&self, _: &Change, _: &Aws, _: &Gaps) -> Result<AwsResult<()>> {
        Ok(Ok(()))
    }

    fn look(&self, _: &Change, _: &Observed) -> Option<String> {
        None
    }

    async fn make(&self, _: &mut Run<'_>, _: &Change) -> Result<()> {
        Ok(())
    }

    async fn undo(&self, _: &mut Run<'_>, _: &Change) -> Result<()> {
        Ok(())
    }
}
