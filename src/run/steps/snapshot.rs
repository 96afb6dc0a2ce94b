//! `snapshot`: a copy of each volume as it is. Its contents are fixed once the call returns.

use std::time::Duration;

use anyhow::Result;

use crate::aws::{Aws, Snapshot};
use crate::problem::{Code, Problem};
use crate::run::{Event, Run, Step};

impl Run<'_> {
    pub(in crate::run) async fn snapshot(&mut self) -> Result<()> {
        let volume_ids: Vec<_> = self.state.plan.tended().map(|(_, volume)| volume.volume_id.clone()).collect();
        for volume_id in volume_ids {
            if self.state.snapshots.get(&volume_id).is_none_or(Option::is_none) {
                let asked_before = self.state.snapshots.insert(volume_id.clone(), None).is_some();
                self.save()?;
                let id = take_snapshot(self.aws, &volume_id, &self.state.id, asked_before).await?;
                self.detail(format!("{id} of {volume_id}"));
                self.state.snapshots.insert(volume_id, Some(id));
                self.save()?;
            }
        }
        if self.state.plan.options.wait_for_snapshot {
            let mut wait = self.aws.clock.wait("the snapshot");
            while let Some(pending) = self.pending_snapshot().await? {
                (self.events)(Event::Progress { what: pending.id, percent: pending.percent.clamp(0, 100) as u8 });
                self.pause(&mut wait).await?;
            }
        }
        self.finish(Step::Snapshot)
    }

    /// One of the run's snapshots that is not complete yet. One that has failed is an error.
    pub(super) async fn pending_snapshot(&self) -> Result<Option<Snapshot>> {
        let mut patience = self.aws.clock.patience();
        let ours = loop {
            let mut ours = self.aws.snapshots_of_run(&self.state.id).await?;
            ours.retain(|found| self.state.snapshots.values().flatten().any(|id| *id == found.id));
            let mut taken = self.state.snapshots.iter().filter_map(|(volume_id, id)| Some((volume_id, id.as_ref()?)));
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
}

/// The id of the snapshot of `volume_id` that is tagged with `run`, which is taken only if there is none.
pub async fn take_snapshot(aws: &Aws, volume_id: &str, run: &str, asked_before: bool) -> Result<String> {
    let mut wait = aws.clock.wait("EC2 to take another snapshot");
    let mut patience = aws.clock.patience();
    loop {
        let mut ours = aws.snapshots_of_run(run).await?.into_iter();
        if let Some(found) = ours.find(|found| found.volume_id == volume_id && found.state != "error") {
            return Ok(found.id);
        }
        if asked_before && patience.look_again().await {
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

fn failed(volume_id: &str) -> Problem {
    Problem::new(Code::SnapshotFailed, format!("the snapshot of {volume_id} failed"))
        .hint("Take one by hand, or do without it: `--no-snapshot`.")
}
