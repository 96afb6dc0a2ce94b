//! For the rules about `BlockDeviceMappings`.

use serde_json::Value;

use crate::check::definition::Definition;
use crate::check::finding::{Consequence, Finding};
use crate::check::stack_check::StackCheck;
use crate::check::values::{describe_change, show};
use crate::command::Arguments;
use crate::ebs::MAPPING_KEYS;
use crate::judge::{Difference, DiskEdit, is_modifiable};
use crate::template::symbol::known_text;

/// The flag for each of the `MAPPING_KEYS`.
const FLAGS: [&str; 4] = ["--size", "--type", "--iops", "--throughput"];

/// Whether ModifyVolume can make all of the edit. A first mapping may also state what is true of its volume.
pub fn is_modification(edit: &DiskEdit) -> bool {
    if edit.before.is_null() { edit.unreachable.is_empty() } else { edit.fields.iter().all(is_modifiable) }
}

/// A finding that lists each edited field of a mapping that both templates have, with the causes.
pub fn edited_mapping(check: &mut StackCheck, rule: &Definition, difference: &Difference, edit: &DiskEdit) -> Finding {
    let Difference { resource: id, property, .. } = difference;
    let mut sentences = Vec::new();
    let mut causes = Vec::new();
    for field in &edit.fields {
        let values = [&edit.before, &edit.after].map(|mapping| field.find(mapping).unwrap_or(&Value::Null));
        sentences.push(describe_change(field, values));
        causes.extend(check.causes(id, &edit.place.extended(field)));
    }
    causes.dedup();
    let message = format!("On {}, {}", show(&edit.after["DeviceName"]), sentences.join(" "));
    rule.on_property(check, Consequence::Replaces, id, property, message).details(causes)
}

pub fn added_mapping(mapping: &Value) -> String {
    format!("The mapping {} is added.", show(&mapping["DeviceName"]))
}

pub fn cannot_shrink(check: &StackCheck, finding: Finding, size: u32) -> Finding {
    let place = if check.is_nested { ", here or in the parent stack that passes it" } else { "" };
    let remedy = format!("Keep the size at {size}{place}. To get a smaller disk, copy the data to a new volume.");
    finding.detail(format!("A volume of {size} GiB cannot shrink in place.")).remedy(&remedy)
}

/// The flags for the fields in which `new` differs from `old`, if there are any and all are known.
pub fn volume_flags(id: &str, device: &Value, old: &Value, new: &Value) -> Option<Arguments> {
    let changed = MAPPING_KEYS.into_iter().zip(FLAGS).filter(|(key, _)| old[key] != new[key] && !new[key].is_null());
    let mut settings = Arguments::default();
    for (key, flag) in changed {
        settings = settings.option(flag, known_text(&new[key])?);
    }
    if settings.is_empty() {
        return None;
    }
    Some(Arguments::default().option("--resource", id).option("--device", known_text(device)?).with(settings))
}
