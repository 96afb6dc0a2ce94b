//! A file for each kind of change. The compiler holds a new kind to all that a run and its plan need of it.

mod deletion;
mod groups;
mod new_volume;
mod record;
mod volume;

use std::collections::BTreeMap;

use anyhow::Result;

use super::open_run::Run;
use crate::aws::{Aws, AwsResult, BlockDevice, Instance, StackResource, Volume};
use crate::ids::{ChangeKey, DeviceName, VolumeId};
use crate::inspect::Gaps;
use crate::plan::Change;

pub trait ChangeKind {
    /// What changes, and how, as the plan shows it.
    fn describe(&self) -> (String, String);

    /// What the change adds to the monthly bill, in US dollars at the list prices of us-east-1.
    fn cost(&self) -> Cost;

    /// A sentence for each thing about the change that cannot be undone.
    fn irreversible(&self) -> Vec<&'static str>;

    /// Refuses, with a sentence, a change from a marker that this tool could not have planned for `instance`.
    fn check_recovered(&self, instance: &Instance) -> Result<(), String>;

    /// Checks at planning what can be checked, and returns the answer to a dry run of the change's call.
    async fn probe(&self, change: &Change, aws: &Aws, gaps: &Gaps) -> Result<AwsResult<()>>;

    /// A sentence if EC2 does not show the change.
    fn look(&self, change: &Change, live: &Observed) -> Option<String>;

    /// Makes the change and records its status. The call may have been sent before, so a look comes first. An
    /// abort only learns what became of the change.
    async fn make(&self, run: &mut Run<'_>, change: &Change) -> Result<()>;

    /// In an abort, takes back a change that was sent, if that is possible.
    async fn undo(&self, run: &mut Run<'_>, change: &Change) -> Result<()>;
}

pub enum Cost {
    Nothing,
    Usd(f64),
    Unknown,
}

/// What EC2 and the stack show now.
#[derive(Default)]
pub struct Observed {
    /// By logical id.
    pub instances: BTreeMap<String, Instance>,
    pub volumes: BTreeMap<VolumeId, Volume>,
    pub resources: BTreeMap<String, StackResource>,
    /// The volumes that the run is known to have created.
    pub created: BTreeMap<ChangeKey, VolumeId>,
}

/// The error is the sentence that refuses a recovered change to a volume which is not there.
fn disk_at<'a>(instance: &'a Instance, device: &DeviceName, volume_id: &VolumeId) -> Result<&'a BlockDevice, String> {
    let disk = instance.disks.iter().find(|disk| disk.volume_id == *volume_id && disk.device == *device);
    disk.ok_or_else(|| format!("It names {volume_id}, which is not attached at {device}."))
}

/// Evaluates `$body` with `$kind` as the `ChangeKind` of `$change`. A trait with async methods cannot be an object.
macro_rules! with_kind {
    ($change:expr, |$kind:ident| $body:expr) => {{
        use $crate::run::ChangeKind as _;
        match &$change.action {
            $crate::plan::Action::Volume($kind) => $body,
            $crate::plan::Action::AddVolume($kind) => $body,
            $crate::plan::Action::SecurityGroups($kind) => $body,
            $crate::plan::Action::DeleteOnTermination($kind) => $body,
            $crate::plan::Action::Record($kind) => $body,
        }
    }};
}

pub(crate) use with_kind;
