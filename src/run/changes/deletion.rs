//! Whether a volume is deleted with its instance.

use anyhow::Result;

use super::{ChangeKind, Cost, Observed, disk_at};
use crate::aws::{Aws, AwsResult, Instance, OnTermination, Sending};
use crate::inspect::Gaps;
use crate::plan::{Change, DeletionChange};
use crate::run::ledger::ChangeStatus;
use crate::run::open_run::Run;

impl ChangeKind for DeletionChange {
    fn describe(&self) -> (String, String) {
        let to = self.delete_on_termination;
        (format!("DeleteOnTermination of {}", self.device), format!("{} -> {to}", !to))
    }

    fn cost(&self) -> Cost {
        Cost::Nothing
    }

    fn irreversible(&self) -> Vec<&'static str> {
        Vec::new()
    }

    fn check_recovered(&self, instance: &Instance) -> Result<(), String> {
        disk_at(instance, &self.device, &self.volume_id).map(drop)
    }

    async fn probe(&self, change: &Change, aws: &Aws, _: &Gaps) -> Result<AwsResult<()>> {
        Ok(aws.set_delete_on_termination(&change.instance_id, &self.device, before(self), Sending::DryRun).await)
    }

    fn look(&self, change: &Change, live: &Observed) -> Option<String> {
        let now = live.instances.get(&change.logical_id).and_then(|instance| setting_on(instance, self));
        if now == Some(after(self)) {
            return None;
        }
        Some(format!("DeleteOnTermination of {} is not {}.", self.volume_id, self.delete_on_termination))
    }

    async fn make(&self, run: &mut Run<'_>, change: &Change) -> Result<()> {
        if run.state.aborting {
            return Ok(());
        }
        run.record(change, ChangeStatus::Sent)?;
        match set(run.aws, change, self, after(self)).await? {
            Ok(()) => run.record(change, ChangeStatus::Made),
            Err(reason) => run.refuse(change, reason),
        }
    }

    async fn undo(&self, run: &mut Run<'_>, change: &Change) -> Result<()> {
        if let Err(reason) = set(run.aws, change, self, before(self)).await? {
            run.warn(format!("{} keeps its new DeleteOnTermination: {reason}", self.volume_id));
            return run.record(change, ChangeStatus::Made);
        }
        run.record(change, ChangeStatus::Sent)
    }
}

fn before(deletion: &DeletionChange) -> OnTermination {
    if deletion.delete_on_termination { OnTermination::Keep } else { OnTermination::Delete }
}

fn after(deletion: &DeletionChange) -> OnTermination {
    if deletion.delete_on_termination { OnTermination::Delete } else { OnTermination::Keep }
}

fn setting_on(instance: &Instance, deletion: &DeletionChange) -> Option<OnTermination> {
    let disk = disk_at(instance, &deletion.device, &deletion.volume_id).ok()?;
    Some(if disk.delete_on_termination { OnTermination::Delete } else { OnTermination::Keep })
}

/// The inner error says why the volume does not have the `wanted` setting.
async fn set(
    aws: &Aws,
    change: &Change,
    deletion: &DeletionChange,
    wanted: OnTermination,
) -> Result<Result<(), String>> {
    // EC2 takes only the device's name, and another volume may be there by now.
    let instance = aws.instance(&change.instance_id).await?;
    let Some(now) = instance.and_then(|instance| setting_on(&instance, deletion)) else {
        return Ok(Err("The volume is no longer attached there.".to_owned()));
    };
    match aws.set_delete_on_termination(&change.instance_id, &deletion.device, wanted, Sending::ForReal).await {
        Err(error) if !error.is_refusal() => Err(error.into()),
        Err(error) if now != wanted => Ok(Err(error.message)),
        _ => Ok(Ok(())),
    }
}
