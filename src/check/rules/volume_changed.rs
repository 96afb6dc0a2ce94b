//! CloudFormation replaces an instance over an edit of a mapping that ModifyVolume could make.
//!
//! Help: docs/traps/volume-size.md

use serde_json::Value;

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::{Consequence, Finding};
use crate::check::rule::Rule;
use crate::check::shared::disks::{cannot_shrink, edited_mapping, is_modification, volume_flags};
use crate::check::stack_check::StackCheck;
use crate::check::values::show;
use crate::command::{Arguments, Command};
use crate::ebs::MAPPING_KEYS;
use crate::judge::{Difference, DiskEdit, Kind};
use crate::plan::property_override;
use crate::template::{Path, path};

pub static RULE: Definition = Definition {
    rule: Rule::VolumeChanged,
    code: "volume_changed",
    summary: "The size, type or performance in a block device mapping changes",
    remedy: "Change this volume with cfn-inplace. A data disk can be an AWS::EC2::Volume, which changes in place.",
    hooks: Hooks { of_difference: Some(of_difference), ..Hooks::NONE },
};

fn of_difference(check: &mut StackCheck, difference: &Difference) -> Option<Finding> {
    let Difference { resource: id, property, kind } = difference;
    let Kind::Volume(edit) = kind else { return None };
    if !is_modification(edit) {
        return None;
    }
    let finding = if edit.before.is_null() {
        let message = format!("{}, which the instance has already, gets a mapping.", show(&edit.after["DeviceName"]));
        RULE.on_property(check, Consequence::Replaces, id, property, message)
    } else {
        edited_mapping(check, &RULE, difference, edit)
    };
    Some(match edit.shrinks_from {
        Some(present_size) => cannot_shrink(check, finding, present_size),
        None => with_advice(check, finding, id, edit),
    })
}

fn with_advice(check: &StackCheck, mut finding: Finding, id: &str, edit: &DiskEdit) -> Finding {
    // No command takes a setting out of a mapping, so the usual remedy would not do for a dropped one.
    let dropped = edit.fields.iter().filter(|field| field.find(&edit.after).is_none());
    let remedies = Vec::from_iter(dropped.map(|field| advice_to_keep(check, id, edit, field)));
    if !remedies.is_empty() {
        finding = finding.remedy(&remedies.join(" "));
    } else if check.is_cdk {
        finding =
            finding.remedy("Change this volume with cfn-inplace, and put the CDK code that it prints into the app.");
    }
    let finding = finding.commands(check.apply_command.clone());
    let command = volume_command(check, id, edit);
    let is_size_alone = edit.fields == [path!["Ebs", "VolumeSize"]] && !edit.before.is_null();
    if is_size_alone { finding.commands(command) } else { finding.or_own_edit(command) }
}

fn advice_to_keep(check: &StackCheck, id: &str, edit: &DiskEdit, field: &Path) -> String {
    let value = show(field.find(&edit.before).unwrap_or(&Value::Null));
    if check.is_cdk
        && let Some([typescript, python]) = property_override(check.old.root(), id, &edit.place.extended(field))
    {
        return format!("Keep {field} at {value}, with `{typescript}` or in Python `{python}`.");
    }
    format!("Keep {field} at {value}.")
}

fn volume_command(check: &StackCheck, id: &str, edit: &DiskEdit) -> Option<Command> {
    if is_made_already(check, id, edit) {
        return Some(check.run_command("sync", Arguments::default()));
    }
    let flags = volume_flags(id, &edit.after["DeviceName"], &edit.before["Ebs"], &edit.after["Ebs"])?;
    Some(check.run_command("resize", flags))
}

/// Whether the live volume is what the edited mapping says.
fn is_made_already(check: &StackCheck, id: &str, edit: &DiskEdit) -> bool {
    let Some(attached) = check.comparison.attached(id, &edit.after["DeviceName"]) else { return false };
    let live = attached.volume.spec.settings();
    MAPPING_KEYS.into_iter().all(|key| match edit.after["Ebs"].get(key) {
        Some(stated) => live.agrees_with(key, stated.as_str().unwrap_or_default()),
        // `sync` takes no setting out of a mapping.
        None => edit.before["Ebs"].get(key).is_none(),
    })
}
