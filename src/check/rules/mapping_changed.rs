//! An edit of `BlockDeviceMappings` that neither modifies, adds nor removes a volume replaces the instance too.
//!
//! Help: docs/check.md

use serde_json::Value;

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::{Consequence, Finding};
use crate::check::rule::Rule;
use crate::check::shared::disks::{added_mapping, edited_mapping, is_modification};
use crate::check::stack_check::StackCheck;
use crate::check::values::show;
use crate::judge::{Difference, DiskEdit, Kind};
use crate::template::Path;
use crate::text::listed;

pub static RULE: Definition = Definition {
    rule: Rule::MappingChanged,
    code: "mapping_changed",
    summary: "Something else in the block device mappings changes",
    remedy: "Keep the mappings as they were. Only DeleteOnTermination changes in place.",
    hooks: Hooks { of_difference: Some(of_difference), ..Hooks::NONE },
};

fn of_difference(check: &mut StackCheck, difference: &Difference) -> Option<Finding> {
    let Difference { resource: id, property, kind } = difference;
    match kind {
        Kind::Volume(edit) if is_modification(edit) => None,
        Kind::Volume(edit) if edit.before.is_null() => Some(untrue_new_mapping(check, id, property, edit)),
        Kind::Volume(edit) => {
            Some(edited_mapping(check, &RULE, difference, edit).commands(check.apply_command.clone()))
        }
        Kind::DiskAdded(mapping) if mapping.get("Ebs").is_none() => {
            Some(RULE.on_property(check, Consequence::Replaces, id, property, added_mapping(mapping)))
        }
        Kind::DisksReordered => {
            let message = "The mappings change their order, or what decides between them.".to_owned();
            Some(RULE.on_property(check, Consequence::Replaces, id, property, message))
        }
        _ => None,
    }
}

fn untrue_new_mapping(check: &mut StackCheck, id: &str, property: &Path, edit: &DiskEdit) -> Finding {
    let with_value = |field: &Path| format!("{field} {}", show(field.find(&edit.after).unwrap_or(&Value::Null)));
    let device = show(&edit.after["DeviceName"]);
    let stated = listed(edit.unreachable.iter().map(with_value));
    let message = format!("The new mapping of {device} says {stated}, which the disk that is there does not have.");
    RULE.on_property(check, Consequence::Replaces, id, property, message).remedy(
        "Encryption and the snapshot cannot change in place. Swap the disk for a copy \
         that has them first, as docs/guides/swap-a-disk.md shows.",
    )
}
