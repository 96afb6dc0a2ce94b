//! A new disk. Its volume is created under a client token, so there is one however often the run resumes.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{ChangeKind, Cost, Observed};
use crate::aws::{Aws, AwsError, AwsResult, Instance, OnTermination, Sending, VolumeOrder};
use crate::digest::digest;
use crate::ebs::monthly_usd;
use crate::ids::VolumeId;
use crate::inspect::Gaps;
use crate::plan::{Change, Id, NewVolume};
use crate::problem::{Code, Problem};
use crate::run::ledger::ChangeStatus;
use crate::run::open_run::Run;

impl ChangeKind for NewVolume {
    fn describe(&self) -> (String, String) {
        let encrypted = if self.encrypted { ", encrypted" } else { "" };
        let fate = if self.delete_on_termination { "deleted with the instance" } else { "outlives the instance" };
        (format!("{}, a new volume in {}", self.device, self.zone), format!("{}{encrypted}; {fate}", self.spec))
    }

    fn cost(&self) -> Cost {
        monthly_usd(&self.spec).map_or(Cost::Unknown, Cost::Usd)
    }

    fn irreversible(&self) -> Vec<&'static str> {
        vec!["Once a new disk is attached, an abort keeps it."]
    }

    fn check_recovered(&self, _: &Instance) -> Result<(), String> {
        Ok(())
    }

    async fn probe(&self, change: &Change, aws: &Aws, gaps: &Gaps) -> Result<AwsResult<()>> {
        check_snapshot(aws, self, gaps).await?;
        let kms_key_id = self.kms_key.as_ref().and_then(Id::known).cloned();
        let instance = if self.copies_tags { aws.instance(&change.instance_id).await? } else { None };
        Ok(aws
            .probe_create_volume(&VolumeOrder { kms_key_id, ..self.order(&BTreeMap::new(), instance.as_ref()) })
            .await)
    }

    fn look(&self, change: &Change, live: &Observed) -> Option<String> {
        let mut disks = live.instances.get(&change.logical_id).into_iter().flat_map(|instance| &instance.disks);
        let missing = match live.created.get(&change.key()) {
            Some(id) if !disks.any(|disk| disk.volume_id == *id) => id.to_string(),
            None if !disks.any(|disk| disk.device == self.device) => self.device.to_string(),
            _ => return None,
        };
        Some(format!("{missing} is not attached to {}.", change.logical_id))
    }

    async fn make(&self, run: &mut Run<'_>, change: &Change) -> Result<()> {
        add_volume(run, change, self).await
    }

    /// The guest may have used a disk that is attached. `make` deletes one that never was.
    async fn undo(&self, _: &mut Run<'_>, _: &Change) -> Result<()> {
        Ok(())
    }
}

async fn check_snapshot(aws: &Aws, new: &NewVolume, gaps: &Gaps) -> Result<()> {
    let Some(id) = &new.snapshot_id else { return Ok(()) };
    let problem = match gaps.tolerate_outage(aws.snapshot_size(id).await, "the snapshot is unchecked")? {
        Some(None) => Problem::new(Code::SnapshotFailed, format!("there is no snapshot {id} in {}", aws.region))
            .hint("Check its id, and that it is shared with this account."),
        Some(Some(size)) if size > new.spec.size_gib => {
            Problem::new(Code::OutOfLimits, format!("{id} holds {size} GiB"))
                .hint("Give the new disk at least that size.")
        }
        _ => return Ok(()),
    };
    Err(problem.into())
}

async fn add_volume(run: &mut Run<'_>, change: &Change, new: &NewVolume) -> Result<()> {
    let Some(id) = volume_for(run, change, new).await? else { return Ok(()) };
    let mut wait = run.aws.clock.wait("the new volume");
    let mut patience = run.aws.clock.patience();
    let mut refusal: Option<AwsError> = None;
    loop {
        let volume = run.aws.volumes(std::slice::from_ref(&id)).await?.remove(&id);
        let state = volume.as_ref().map_or("deleted", |volume| &volume.state);
        let attachment = volume.as_ref().and_then(|volume| volume.attachment.as_ref());
        let was_attached = run.state.status(change) == ChangeStatus::Accepted;
        run.turn_round_if_asked()?;
        if attachment.is_some_and(|found| found.instance_id != change.instance_id) {
            return run.refuse(change, format!("Someone has attached {id} elsewhere."));
        }
        if attachment.is_some_and(|found| found.state == "attached") {
            return conclude_attachment(run, change, new, ChangeStatus::Made).await;
        }
        let is_attaching = state == "in-use" || attachment.is_some();
        let may_lag = state != "available" || was_attached || refusal.is_some();
        match state {
            _ if (is_attaching || state == "creating") && !run.must_go_back() => wait.pause().await?,
            _ if (is_attaching || may_lag) && patience.look_again().await => {}
            _ if is_attaching => {
                run.warn(format!("{id} is still being attached, and the template already has it."));
                return conclude_attachment(run, change, new, ChangeStatus::Unsettled).await;
            }
            "available" if was_attached => {
                return run.refuse(change, format!("{id} was attached, and someone has detached it. It is kept."));
            }
            "available" if !run.state.aborting && refusal.is_none() => {
                match run.aws.attach_volume(&id, &change.instance_id, &new.device).await {
                    Err(error) if error.is_refusal() => refusal = Some(error),
                    reply => {
                        reply?;
                        patience = run.aws.clock.patience();
                        run.record(change, ChangeStatus::Accepted)?;
                    }
                }
            }
            _ => match run.aws.delete_volume(&id).await {
                Err(error) if error.code == "VolumeInUse" => wait.pause().await?,
                Err(error) if !error.is_refusal() => return Err(error.into()),
                deleted => return give_up_volume(run, change, &id, state, deleted, refusal),
            },
        }
    }
}

/// For a volume that was last seen in `state`, and never attached. `refusal` is EC2's answer to attaching it.
fn give_up_volume(
    run: &mut Run<'_>,
    change: &Change,
    id: &VolumeId,
    state: &str,
    deleted: AwsResult<()>,
    refusal: Option<AwsError>,
) -> Result<()> {
    if let Err(error) = deleted {
        run.warn(format!("{id} was never attached, and is left behind: {error}"));
    }
    run.state.ledger.set(change.key(), ChangeStatus::Unsent)?;
    match refusal {
        Some(error) => run.refuse(change, error.message),
        None if run.state.aborting => run.save(),
        None => run.refuse(change, format!("{id} ended as {state}. A KMS key that cannot be used can cause that.")),
    }
}

/// The id of the volume, which is created if need be. `None` if that was refused.
async fn volume_for(run: &mut Run<'_>, change: &Change, new: &NewVolume) -> Result<Option<VolumeId>> {
    let key = change.key();
    if let Some(id) = run.state.ledger.created.get(&key) {
        return Ok(Some(id.clone()));
    }
    let (instance, resources) =
        tokio::try_join!(run.aws.instance(&change.instance_id), run.aws.resources(&run.state.plan.stack.id))?;
    let present = instance.iter().flat_map(|instance| &instance.disks).find(|disk| disk.device == new.device);
    let asked_before = run.state.ledger.has_sent(&key);
    run.record(change, ChangeStatus::Sent)?;
    if let Some(disk) = present
        && !asked_before
    {
        run.refuse(change, format!("Someone has attached {} there.", disk.volume_id))?;
        return Ok(None);
    }
    // A disk that is there may be ours or someone else's. The same token tells: it gives our volume again.
    let token = format!("{}{:.8}", run.state.prefix(), digest(&key));
    let id = match run.aws.create_volume(&new.order(&resources, instance.as_ref()), &token).await {
        Err(error) if error.is_refusal() => {
            run.refuse(change, error.message)?;
            return Ok(None);
        }
        reply => reply?,
    };
    run.detail(format!("{id} for {}", new.device));
    run.state.ledger.created.insert(key, id.clone());
    run.save()?;
    Ok(Some(id))
}

/// A volume that is attached after the launch is never deleted with its instance, unless it is told to be.
async fn conclude_attachment(run: &mut Run<'_>, change: &Change, new: &NewVolume, status: ChangeStatus) -> Result<()> {
    if new.delete_on_termination {
        match run
            .aws
            .set_delete_on_termination(&change.instance_id, &new.device, OnTermination::Delete, Sending::ForReal)
            .await
        {
            Err(error) if error.is_refusal() => {
                let problem = Problem::new(
                    Code::ChangeRefused,
                    format!("{} is attached, and will outlive the instance", new.device),
                );
                run.state.failures.push(problem.detail(error.to_string()).hint("Set its DeleteOnTermination by hand."));
            }
            reply => reply?,
        }
    }
    run.record(change, status)
}
