//! A job that is run again after a failure must not grow a volume, or add a disk, a second time.

use anyhow::Result;
use chrono::{DateTime, TimeDelta, Utc};

use crate::aws::{Aws, Operation};
use crate::command::Command;
use crate::ebs::{Size, VolumeRequest};
use crate::ids::{DeviceName, VolumeId};
use crate::inspect::Survey;
use crate::plan::{self, Action, Change, Draft, NewVolume, Options, Plan, Selection, Workflow};
use crate::problem::{Code, Problem};
use crate::text::counted;

const RECENT: TimeDelta = TimeDelta::hours(1);

fn is_recent(time: DateTime<Utc>) -> bool {
    Utc::now() - time < RECENT
}

pub fn ago(time: DateTime<Utc>) -> String {
    match usize::try_from((Utc::now() - time).num_minutes()) {
        Ok(minutes @ 1..) => format!("{} ago", counted(minutes, "minute")),
        _ => "less than a minute ago".to_owned(),
    }
}

/// A relative size, such as `+20`, for volumes that were modified in the last hour.
pub struct RepeatedGrowth {
    details: Vec<String>,
    /// An outline of the plan in which the modified volumes keep their sizes.
    as_retry: Plan,
    /// An outline of the plan that was asked for.
    as_asked: Plan,
}

impl RepeatedGrowth {
    pub async fn find(
        aws: &Aws,
        survey: &Survey,
        selection: &Selection,
        asked: &VolumeRequest,
        options: &Options,
    ) -> Result<Option<Self>> {
        let chosen = plan::choose_volumes(survey, selection)?.into_iter();
        let relative =
            chosen.filter(|(_, size)| matches!(size.or(asked.size), Some(Size::PlusGib(1..) | Size::PlusPercent(1..))));
        let ids = Vec::from_iter(relative.map(|(attached, _)| attached.volume.id.clone()));
        let modifications = Survey::modifications(aws, &ids).await?;
        let changes = plan::volume_changes(survey, selection, asked)?;
        let mut retried = changes.clone();
        let mut details = Vec::new();
        for Change { logical_id, action, .. } in &mut retried {
            let Action::Volume(volume) = action else { continue };
            let Some(latest) = modifications.get(&volume.volume_id) else { continue };
            let Some(started) = latest.started else { continue };
            if !is_recent(started) || latest.state == "failed" {
                continue;
            }
            let size_gib = latest.target.size_gib.max(volume.from.size_gib);
            details.push(format!(
                "{} of {logical_id} was modified {}, and has {size_gib} GiB. This command would grow it to {} GiB.",
                volume.device,
                ago(started),
                volume.to.size_gib
            ));
            volume.to.size_gib = size_gib;
        }
        if details.is_empty() {
            return Ok(None);
        }
        let outline = |changes| {
            Draft { changes, options: options.clone(), ..Draft::new(Workflow::Resize) }.without_stack(survey).plan
        };
        Ok(Some(Self { details, as_retry: outline(retried), as_asked: outline(changes) }))
    }

    /// `command` words what carries a plan out, with absolute sizes.
    pub fn refusal(self, command: impl Fn(&Plan) -> Command) -> Problem {
        Problem::new(
            Code::ModifiedRecently,
            "a relative size could grow a volume a second time, and it can never shrink",
        )
        .details(self.details)
        .hint("If this is a retry, give the size that the volume has now. That finishes whatever is left to do:")
        .command(command(&self.as_retry))
        .hint("If the volume must grow again, give the new size:")
        .command(command(&self.as_asked))
    }
}

/// A disk that a run has added in the last hour, and that is just like the one which is asked for.
pub struct RepeatedDisk {
    device: DeviceName,
    volume_id: VolumeId,
    created: DateTime<Utc>,
}

impl RepeatedDisk {
    pub async fn find(aws: &Aws, survey: &Survey, logical_id: &str, new: &NewVolume) -> Result<Option<Self>> {
        let alike = survey.attached_to(logical_id).filter(|found| {
            !found.is_root() && found.volume.spec == new.spec && found.volume.snapshot_id == new.snapshot_id
        });
        let dated = alike.filter_map(|found| Some((found.volume.created?, found)));
        let Some((created, newest)) = dated.max_by_key(|(created, _)| *created) else { return Ok(None) };
        if !is_recent(created) {
            return Ok(None);
        }
        // A run creates a disk right after its `release`. A disk from the launch, or made by hand, follows none.
        let began_earlier = |operation: &Operation| operation.started().is_some_and(|started| started <= created);
        let preceding = aws.operations(&survey.stack.id, began_earlier).await?.pop();
        if !preceding.is_some_and(|operation| began_earlier(&operation) && operation.is_step_of_a_run("release")) {
            return Ok(None);
        }
        Ok(Some(Self { device: newest.disk.device.clone(), volume_id: newest.volume.id.clone(), created }))
    }

    /// `command` words what adds the disk at a device, and `free` is where the disk would go.
    pub fn refusal(&self, logical_id: &str, free: &DeviceName, command: impl Fn(&DeviceName) -> Command) -> Problem {
        let Self { device, volume_id, created } = self;
        Problem::new(Code::ModifiedRecently, format!("{logical_id} has just been given such a disk"))
            .detail(format!("{device} ({volume_id}) was added {}.", ago(*created)))
            .hint("If this is a retry, name that device. No second disk is then added:")
            .command(command(device))
            .hint("If you want a second one, name a free device:")
            .command(command(free))
    }
}
