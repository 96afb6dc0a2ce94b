//! Reading a stack, and those nested in it, for `check`.

use anyhow::Result;

use crate::aws::{Aws, explain};
use crate::check::{CheckReport, Unreadable};
use crate::inspect::{Deployed, FamilyReader, Input, Subject, Survey};
use crate::judge::LOOKAHEAD;
use crate::problem::Problem;

/// The stack, and what `new` would deploy to it. `report` is told what could not be read.
pub async fn against_stack(
    aws: &Aws,
    survey: Survey,
    new: impl FnOnce(&Deployed) -> Result<Input, Problem>,
    report: &mut CheckReport,
) -> Result<Subject> {
    let mut reader = FamilyReader::new(aws, LOOKAHEAD);
    let subject = reader.read(survey, new).await?;
    report.stacks_checked += reader.stacks_read;
    let unreadable = reader.unreadable.drain(..);
    report.unreadable.extend(unreadable.map(|(stack, error)| Unreadable { stack, error: explain(&error) }));
    report.note(reader.into_notes());
    Ok(subject)
}
