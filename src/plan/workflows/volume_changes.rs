//! What each volume is to become, and whether EC2 would take that change.

use std::collections::BTreeMap;

use super::choose::{Selection, choose_volumes};
use crate::aws::Modification;
use crate::command::Command;
use crate::ebs;
use crate::ebs::VolumeRequest;
use crate::ids::VolumeId;
use crate::inspect::{Attached, Survey};
use crate::plan::model::{Action, Change, VolumeChange};
use crate::problem::{Code, Problem};

/// The absolute target of each chosen volume, within EBS's limits.
pub fn volume_changes(survey: &Survey, selection: &Selection, asked: &VolumeRequest) -> Result<Vec<Change>, Problem> {
    let mut changes = Vec::new();
    for (attached, own_size) in choose_volumes(survey, selection)? {
        let asked = VolumeRequest { size: own_size.or(asked.size), ..asked.clone() };
        changes.push(volume_change(survey, &attached, &asked)?);
    }
    Ok(changes)
}

pub fn volume_change(survey: &Survey, attached: &Attached, asked: &VolumeRequest) -> Result<Change, Problem> {
    let from = attached.volume.spec.clone();
    let to = from.granting(asked);
    let volume_id = &attached.volume.id;
    let place = format!("The volume is {} of {} ({volume_id}).", attached.disk.device, attached.logical_id);
    if from != to {
        ebs::check(&from, &to, attached.role()).map_err(|problem| problem.detail(&place))?;
        if attached.volume.multi_attach && (from.volume_type == "io1" || from.volume_type != to.volume_type) {
            let message = format!("EC2 does not make this change to a Multi-Attach {} volume", from.volume_type);
            let hint =
                "A Multi-Attach io2 volume can change its size and IOPS. For more, copy the data to a new volume.";
            return Err(Problem::new(Code::OutOfLimits, message).detail(place).hint(hint));
        }
    }
    let volume = VolumeChange {
        volume_id: volume_id.clone(),
        device: attached.disk.device.clone(),
        is_root: attached.is_root(),
        resource: survey.volume_resource(volume_id).map(str::to_owned),
        from,
        to,
    };
    Ok(Change::new(attached.logical_id, attached.instance, Action::Volume(volume)))
}

/// The changes of a saved plan, from where each volume is now: where it was, or already at its target.
pub fn retarget(survey: &Survey, approved: &[Change]) -> Result<Vec<Change>, String> {
    let mut changes = approved.to_vec();
    for change in &mut changes {
        let Action::Volume(volume) = &mut change.action else { continue };
        let is_the_volume =
            |found: &Attached| found.instance.id == change.instance_id && found.volume.id == volume.volume_id;
        let Some(attached) = survey.attached().find(is_the_volume) else {
            return Err(format!("{} is no longer attached to {}.", volume.volume_id, change.instance_id));
        };
        let live = &attached.volume.spec;
        if *live != volume.from && *live != volume.to {
            return Err(format!("{} was {}, and is now {live}.", volume.volume_id, volume.from));
        }
        volume.from = live.clone();
    }
    Ok(changes)
}

/// EC2 takes no new modification until the last one is complete.
pub fn check_modifications(changes: &[Change], latest: &BTreeMap<VolumeId, Modification>) -> Result<(), Problem> {
    for volume in changes.iter().filter_map(Change::volume) {
        let Some(running) = latest.get(&volume.volume_id).filter(|found| found.is_under_way()) else { continue };
        if volume.is_real() || !running.is_usable() {
            return Err(already_being_modified(volume, running));
        }
    }
    Ok(())
}

fn already_being_modified(volume: &VolumeChange, running: &Modification) -> Problem {
    let hint = if running.aims_at(&volume.to) {
        "That is the change that you asked for. Run the command again once the volume is optimizing, which is \
         usually soon. To watch the modification:"
    } else {
        "EC2 takes the next change once this modification has completed, which can take hours. To watch it:"
    };
    Problem::new(Code::ModificationUnderWay, format!("{} is already being modified", volume.volume_id))
        .detail(format!("It is {} towards {}, and {}% done.", running.state, running.target, running.percent))
        .hint(hint)
        .command(Command::aws("ec2 describe-volumes-modifications").option("--volume-ids", &volume.volume_id))
}
