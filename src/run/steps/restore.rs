//! `restore`: the user's own template.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::aws::explain;
use crate::plan::{Outcome, Step, VolumeChange};
use crate::problem::{Code, Problem};
use crate::run::ledger::ChangeStatus;
use crate::run::open_run::Run;
use crate::run::stack::{deploy_stage, keep_moved_attributes, keep_moved_parameters, settle_policy};

pub async fn restore(run: &mut Run<'_>) -> Result<()> {
    // The marker is still in the stack, so a run that is lost from here on leaves just the lock that it should.
    settle_policy(run, &BTreeSet::new()).await?;
    run.state.outcome = Outcome { kept: run.state.plan.stage_edits.untouched().kept, ..run.state.decided() };
    keep_moved_attributes(run).await?;
    keep_moved_parameters(run).await?;
    let Err(error) = deploy_stage(run, Step::Restore).await else { return Ok(()) };
    let definite = [Code::RolledBack, Code::GateStopped, Code::RequestRejected];
    if Problem::code_of(&error).is_some_and(|code| definite.contains(&code))
        && drop_unmade_volumes(run, &explain(&error)).await?
    {
        return Ok(());
    }
    Err(error)
}

/// After a failed update, gives up the volume resources that it did not change. Returns whether there were any.
async fn drop_unmade_volumes(run: &mut Run<'_>, cause: &Problem) -> Result<bool> {
    let mut due = Vec::new();
    for change in &run.state.plan.changes {
        if let Some(volume) = change.volume()
            && volume.resource.is_some()
            && run.state.outcome.applied.contains(&change.key())
        {
            due.push((change.key(), volume));
        }
    }
    let ids = Vec::from_iter(due.iter().map(|(_, volume)| volume.volume_id.clone()));
    let live = run.aws.volumes(&ids).await?;
    let made = |volume: &VolumeChange| {
        volume.is_real() && live.get(&volume.volume_id).is_some_and(|live| live.spec.meets(&volume.to))
    };
    let unmade: Vec<_> = due.into_iter().filter(|(_, volume)| !made(volume)).map(|(key, _)| key).collect();
    if unmade.is_empty() {
        return Ok(false);
    }
    for key in unmade {
        run.state.ledger.set(key, ChangeStatus::Refused(cause.details.join(" ")))?;
    }
    run.state.failures.push(cause.clone());
    run.save()?;
    Ok(true)
}
