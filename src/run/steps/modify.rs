//! `modify`: the calls to EC2; and `undo`, which takes back those that can be.

use anyhow::Result;

use crate::aws::explain;
use crate::plan::Step;
use crate::problem::{Code, Problem};
use crate::run::changes::with_kind;
use crate::run::ledger::ChangeStatus;
use crate::run::open_run::Run;
use crate::run::stack::{check_drift, gate_import, has_new_operations};

pub async fn modify(run: &mut Run<'_>) -> Result<()> {
    if run.state.is_outside() && !run.state.aborting && !run.state.ledger.is_committed() {
        let checked = check_way_back(run).await;
        // Someone else's deployment has a way out of its own, whether or not it has failed the preview.
        if has_new_operations(run).await? {
            return Ok(());
        }
        match checked {
            // The cause may be a value that has moved, and with that put back the run can be finished.
            Err(error) if !run.state.plan.unfrozen.is_empty() => return Err(error),
            Err(error) if matches!(Problem::code_of(&error), Some(Code::GateStopped | Code::RequestRejected)) => {
                run.give_up(explain(&error))?;
            }
            checked => checked?,
        }
        run.turn_round_if_asked()?;
    }
    let mut open = run.state.open_changes();
    // A volume cannot shrink, so it is modified last.
    open.sort_by_key(|change| change.volume().is_some());
    for change in open {
        // Volumes are modified side by side, so making one change can close others.
        if run.state.open_changes().contains(&change) {
            with_kind!(change, |kind| kind.make(run, &change).await?);
        }
    }
    conclude_modify(run)
}

/// Nothing irreversible is done for an instance that could not be imported afterwards.
async fn check_way_back(run: &mut Run<'_>) -> Result<()> {
    check_drift(run, &run.state.plan.intended()).await?;
    gate_import(run).await
}

/// An abort takes back the changes that can be. If EC2 refuses that, the template says what the instance has.
pub async fn undo(run: &mut Run<'_>) -> Result<()> {
    for change in run.state.plan.changes.clone() {
        let is_refused = matches!(run.state.status(&change), ChangeStatus::Refused(_));
        if run.state.ledger.has_sent(&change.key()) && !is_refused {
            with_kind!(change, |kind| kind.undo(run, &change).await?);
        }
    }
    run.finish(Step::Undo)
}

fn conclude_modify(run: &mut Run<'_>) -> Result<()> {
    if !run.state.ledger.refusals().is_empty() {
        let reasons = run.state.ledger.refusals().iter().map(|(key, reason)| format!("{key}: {reason}"));
        let problem = Problem::new(Code::ChangeRefused, "EC2 did not make the change")
            .details(reasons)
            .hint("Try again once EC2 can accept the change.");
        if run.state.ledger.has_made_any() { run.state.failures.push(problem) } else { run.give_up(problem)? }
    }
    run.finish(Step::Modify)
}
