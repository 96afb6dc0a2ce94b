//! `snapshot`: a copy of each volume as it is. A snapshot's contents are fixed once the call returns.

use std::time::Duration;

use anyhow::Result;

use crate::aws::{Aws, Snapshot};
use crate::ids::VolumeId;
use crate::plan::{Snapshots, Step};
use crate::problem::{Code, Problem};
use crate::run::open_run::{Event, Run};

pub async fn snapshot(run: &mut Run<'_>) -> Result<()> {
    let volume_ids: Vec<_> = run.state.plan.volumes_in_scope().map(|(_, volume)| volume.volume_id.clone()).collect();
    for volume_id in volume_ids {
        if run.state.snapshots.get(&volume_id).is_none_or(Option::is_none) {
            let attempt = match run.state.snapshots.insert(volume_id.clone(), None) {
                None => SnapshotAttempt::First,
                Some(_) => SnapshotAttempt::AfterLostReply,
            };
            run.save()?;
            let id = take_snapshot(run.aws, &volume_id, &run.state.id, attempt).await?;
            run.detail(format!("{id} of {volume_id}"));
            run.state.snapshots.insert(volume_id, Some(id));
            run.save()?;
        }
    }
    if run.state.plan.options.snapshots == Snapshots::TakeAndAwait {
        let mut wait = run.aws.clock.wait("the snapshot");
        while let Some(pending) = pending_snapshot(run).await? {
            run.events.report(Event::Progress { what: pending.id, percent: pending.percent.clamp(0, 100) as u8 });
            run.pause(&mut wait).await?;
        }
    }
    run.finish(Step::Snapshot)
}

/// One of the run's snapshots that is not complete yet. One that has failed is an error.
pub async fn pending_snapshot(run: &Run<'_>) -> Result<Option<Snapshot>> {
    let mut patience = run.aws.clock.patience();
    let ours = loop {
        let mut ours = run.aws.snapshots_of_run(&run.state.id).await?;
        ours.retain(|found| run.state.snapshots.values().flatten().any(|id| *id == found.id));
        let mut taken = run.state.snapshots.iter().filter_map(|(volume_id, id)| Some((volume_id, id.as_ref()?)));
        match taken.find(|(_, id)| ours.iter().all(|found| found.id != **id)) {
            None => break ours,
            Some(_) if patience.look_again().await => {}
            Some((volume_id, id)) => {
                return Err(failed(volume_id).detail(format!("EC2 does not list {id}.")).into());
            }
        }
    };
    if let Some(broken) = ours.iter().find(|found| found.state == "error") {
        return Err(failed(&broken.volume_id)
            .detail(format!("{} ended in an error, and cannot be restored from.", broken.id))
            .into());
    }
    Ok(ours.into_iter().find(|found| found.state != "completed"))
}

#[derive(Clone, Copy, PartialEq)]
pub enum SnapshotAttempt {
    First,
    /// The snapshot may exist, and not be listed yet.
    AfterLostReply,
}

/// The id of the snapshot of `volume_id` that is tagged with `run`, which is taken only if there is none.
pub async fn take_snapshot(aws: &Aws, volume_id: &VolumeId, run: &str, attempt: SnapshotAttempt) -> Result<String> {
    let mut wait = aws.clock.wait("EC2 to take another snapshot");
    let mut patience = aws.clock.patience();
    loop {
        let mut ours = aws.snapshots_of_run(run).await?.into_iter();
        if let Some(found) = ours.find(|found| found.volume_id == *volume_id && found.state != "error") {
            return Ok(found.id);
        }
        if attempt == SnapshotAttempt::AfterLostReply && patience.look_again().await {
            continue;
        }
        match aws.create_snapshot(volume_id, run).await {
            Err(error) if error.code == "SnapshotCreationPerVolumeRateExceeded" => {
                aws.clock.sleep(Duration::from_secs(5)).await;
                wait.pause().await?;
            }
            Err(error) if error.is_refusal() => return Err(failed(volume_id).detail(error.message).into()),
            reply => return Ok(reply?),
        }
    }
}

fn failed(volume_id: &VolumeId) -> Problem {
    Problem::new(Code::SnapshotFailed, format!("the snapshot of {volume_id} failed"))
        .hint("Take a snapshot by hand, or go on without one: add `--no-snapshot`.")
}
