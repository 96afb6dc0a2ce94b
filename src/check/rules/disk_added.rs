//! CloudFormation replaces an instance to give it another EBS volume.
//!
//! Help: docs/traps/added-disk.md

use serde_json::Value;

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::{Consequence, Finding};
use crate::check::rule::Rule;
use crate::check::shared::disks::{added_mapping, volume_flags};
use crate::check::stack_check::StackCheck;
use crate::command::Command;
use crate::ebs::MAPPING_KEYS;
use crate::judge::{Difference, Kind};

pub static RULE: Definition = Definition {
    rule: Rule::DiskAdded,
    code: "disk_added",
    summary: "A disk is added to the block device mappings",
    remedy: "Declare the disk as an AWS::EC2::Volume with an AWS::EC2::VolumeAttachment.",
    hooks: Hooks { of_difference: Some(of_difference), ..Hooks::NONE },
};

fn of_difference(check: &mut StackCheck, difference: &Difference) -> Option<Finding> {
    let Difference { resource: id, property, kind } = difference;
    let Kind::DiskAdded(mapping) = kind else { return None };
    let ebs = mapping.get("Ebs")?;
    let finding = RULE.on_property(check, Consequence::Replaces, id, property, added_mapping(mapping));
    let command = add_volume_command(check, id, &mapping["DeviceName"], ebs);
    Some(finding.commands(check.apply_command.clone()).or_own_edit(command))
}

/// `None` unless the flags of `add-volume` can say exactly what the mapping says.
fn add_volume_command(check: &StackCheck, id: &str, device: &Value, ebs: &Value) -> Option<Command> {
    let settings = ebs.as_object()?;
    // Without a type, `add-volume` would state one that the user's mapping lacks.
    let has_size_and_type = settings.contains_key("VolumeSize") && settings.contains_key("VolumeType");
    if !has_size_and_type || !settings.keys().all(|key| MAPPING_KEYS.contains(&key.as_str())) {
        return None;
    }
    Some(check.run_command("add-volume", volume_flags(id, device, &Value::Null, ebs)?))
}
