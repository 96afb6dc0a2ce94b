//! A volume's size, type or performance. ModifyVolume has no token, so each is sent only after a look at the volume.

use anyhow::Result;

use super::{ChangeKind, Cost, Observed, disk_at};
use crate::aws::{Aws, AwsResult, ErrorKind, Instance, Modification, Volume};
use crate::clock::Wait;
use crate::ebs;
use crate::ids::{ChangeKey, VolumeId};
use crate::inspect::{Gaps, Survey};
use crate::plan::{Change, VolumeChange};
use crate::run::ledger::{ChangeStatus, Ledger};
use crate::run::open_run::Run;

/// Where a volume stands in relation to its target.
#[derive(Debug, PartialEq)]
enum VolumeStanding {
    Untouched,
    OnItsWay,
    Reached,
    Refused(String),
}

impl ChangeKind for VolumeChange {
    fn describe(&self) -> (String, String) {
        let role = if self.is_root { "root volume" } else { "volume" };
        let effect = if self.is_real() {
            format!("{} -> {}", self.from, self.to)
        } else {
            format!("already {}; the volume stays as it is", self.to)
        };
        (format!("{}, {role} {}", self.device, self.volume_id), effect)
    }

    fn cost(&self) -> Cost {
        if !self.is_real() {
            return Cost::Nothing;
        }
        match (ebs::monthly_usd(&self.from), ebs::monthly_usd(&self.to)) {
            (Some(from), Some(to)) => Cost::Usd(to - from),
            _ => Cost::Unknown,
        }
    }

    fn irreversible(&self) -> Vec<&'static str> {
        let mut sentences = Vec::new();
        if self.grows() {
            sentences.push("A volume that has grown can never shrink.");
        }
        if self.is_real() {
            sentences.push("A volume can be modified only four times in 24 hours.");
        }
        sentences
    }

    fn check_recovered(&self, instance: &Instance) -> Result<(), String> {
        disk_at(instance, &self.device, &self.volume_id)?;
        match ebs::check(&self.from, &self.to, self.role()) {
            Err(problem) if self.is_real() => Err(format!("Its target is invalid: {problem}.")),
            _ => Ok(()),
        }
    }

    async fn probe(&self, _: &Change, aws: &Aws, _: &Gaps) -> Result<AwsResult<()>> {
        Ok(aws.probe_modify_volume(&self.volume_id, &self.from, &self.to).await)
    }

    fn look(&self, _: &Change, live: &Observed) -> Option<String> {
        let is_reached = live.volumes.get(&self.volume_id).is_some_and(|volume| volume.spec.meets(&self.to));
        if is_reached { None } else { Some(format!("{} is not {}.", self.volume_id, self.to)) }
    }

    /// All the volumes of the run are modified side by side, so the first call does the work of the others.
    async fn make(&self, run: &mut Run<'_>, _: &Change) -> Result<()> {
        modify_volumes(run).await
    }

    async fn undo(&self, _: &mut Run<'_>, _: &Change) -> Result<()> {
        Ok(())
    }
}

fn open_volumes(run: &Run<'_>) -> Vec<(ChangeKey, VolumeChange)> {
    run.state.open_changes().iter().filter_map(|change| Some((change.key(), change.volume()?.clone()))).collect()
}

async fn modify_volumes(run: &mut Run<'_>) -> Result<()> {
    let mut wait = run.aws.clock.wait("the volume's modification");
    // For what an earlier attempt may have sent, and for a modification that the instance cannot wait for.
    let mut patience = run.aws.clock.patience();
    while let open @ [_, ..] = &open_volumes(run)[..] {
        let ids: Vec<_> = open.iter().map(|(_, volume)| volume.volume_id.clone()).collect();
        let (volumes, latest) = tokio::join!(run.aws.volumes(&ids), Survey::modifications(run.aws, &ids));
        let volumes = volumes?;
        let latest = latest?;
        let mut unsure = false;
        let must_go_back = run.must_go_back();
        for (key, volume) in open {
            let latest = latest.get(&volume.volume_id);
            let is_sent = run.state.ledger.has_sent(key);
            let status = match standing(volume, volumes.get(&volume.volume_id), latest, &run.state.ledger, key) {
                VolumeStanding::Reached => ChangeStatus::Made,
                VolumeStanding::Refused(reason) => ChangeStatus::Refused(reason),
                // EC2 can take hours over a modification.
                VolumeStanding::OnItsWay if must_go_back && !patience.is_left() => {
                    run.warn(still_being_modified(volume));
                    ChangeStatus::Unsettled
                }
                VolumeStanding::OnItsWay => {
                    unsure |= must_go_back;
                    if is_sent { continue } else { ChangeStatus::Sent }
                }
                VolumeStanding::Untouched if is_sent && patience.is_left() => {
                    unsure = true;
                    continue;
                }
                VolumeStanding::Untouched if run.state.aborting => ChangeStatus::Unsent,
                VolumeStanding::Untouched => request(run, key, volume, latest).await?,
            };
            run.state.ledger.set(key.clone(), status)?;
        }
        run.save()?;
        if unsure {
            run.detail("making sure of what EC2 has done");
            patience.look_again().await;
        } else if !open_volumes(run).is_empty() {
            run.pause(&mut wait).await?;
            await_any_news(run, &ids, &mut wait).await;
        }
    }
    Ok(())
}

/// Polls with one call, where a full look takes one for each volume. An error only ends the polling, so that the
/// volumes are read in full once more before the error is reported.
async fn await_any_news(run: &Run<'_>, ids: &[VolumeId], wait: &mut Wait) {
    while !run.interrupt.is_requested() && run.aws.is_any_modifying(ids).await.unwrap_or(false) {
        if run.pause(wait).await.is_err() {
            return;
        }
    }
}

fn still_being_modified(volume: &VolumeChange) -> String {
    format!(
        "{} is still being modified, and the template already says {}. If the modification fails, run \
         `cfn-inplace sync`.",
        volume.volume_id, volume.to
    )
}

async fn request(
    run: &mut Run<'_>,
    key: &ChangeKey,
    volume: &VolumeChange,
    latest: Option<&Modification>,
) -> Result<ChangeStatus> {
    run.detail(format!("{} to {}", volume.volume_id, volume.to));
    let is_repeat = run.state.ledger.has_sent(key);
    run.state.ledger.set_sent_after(key.clone(), latest.and_then(|latest| latest.started))?;
    run.save()?;
    match run.aws.modify_volume(&volume.volume_id, &volume.from, &volume.to).await {
        Ok(()) => Ok(ChangeStatus::Accepted),
        Err(error) if error.is_refusal() => {
            // The refusal may be of a repeat, because an attempt whose reply was lost did get through.
            let latest = if is_repeat { run.aws.modification(&volume.volume_id).await? } else { None };
            let got_through = latest.is_some_and(|latest| latest.aims_at(&volume.to) && latest.state != "failed");
            Ok(if got_through { ChangeStatus::Accepted } else { ChangeStatus::Refused(error.message) })
        }
        Err(error) => {
            if error.kind == ErrorKind::Withheld && !is_repeat {
                run.state.ledger.set(key.clone(), ChangeStatus::Unsent)?;
                run.save()?;
            }
            Err(error.into())
        }
    }
}

/// The volume and its modification record can each lag the other, so both must agree.
fn standing(
    change: &VolumeChange,
    volume: Option<&Volume>,
    latest: Option<&Modification>,
    ledger: &Ledger,
    key: &ChangeKey,
) -> VolumeStanding {
    let Some(volume) = volume else { return VolumeStanding::Refused("The volume no longer exists.".to_owned()) };
    let accepted = ledger.status(key) == ChangeStatus::Accepted;
    let is_new = |record: &Modification| accepted && ledger.previous_modification(key) != record.started;
    let reached = volume.spec.meets(&change.to);
    match latest {
        Some(record) if record.state == "failed" && is_new(record) => VolumeStanding::Refused(format!(
            "The modification failed: {}",
            record.message.as_deref().unwrap_or("EC2 gives no reason.")
        )),
        Some(record) if record.aims_at(&change.to) && record.is_usable() && reached => VolumeStanding::Reached,
        Some(record) if record.aims_at(&change.to) && record.state != "failed" => VolumeStanding::OnItsWay,
        Some(record) if record.is_under_way() || is_new(record) => {
            VolumeStanding::Refused(format!("Someone else has modified it, to {}.", record.target))
        }
        _ if accepted || reached && ledger.has_sent(key) => VolumeStanding::OnItsWay,
        _ if reached => VolumeStanding::Reached,
        _ if volume.spec != change.from => {
            VolumeStanding::Refused(format!("It has become {} since the plan was made.", volume.spec))
        }
        _ => VolumeStanding::Untouched,
    }
}
