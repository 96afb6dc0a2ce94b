//! A volume was modified or swapped outside CloudFormation. Only the live stack can show that.
//!
//! Help: docs/check.md

use serde_json::Value;

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::{Consequence, Finding};
use crate::check::rule::Rule;
use crate::check::stack_check::StackCheck;
use crate::check::values::show;
use crate::command::Arguments;
use crate::ebs::{MAPPING_KEYS, RESOURCE_KEYS};
use crate::inspect::{Attached, Live};
use crate::judge::{all_mappings, misstated_keys, position_of, swapped_attachments};
use crate::template::symbol::known_text;
use crate::template::{Path, path};
use crate::text::listed;

pub static RULE: Definition = Definition {
    rule: Rule::VolumeDrift,
    code: "volume_drift",
    summary: "A volume differs from its template",
    remedy: "Do not edit the template to match: deploying that replaces the instance.",
    hooks: Hooks::NONE,
};

/// What a template says of one field of a volume.
struct StatedField<'a> {
    /// The field's key in a mapping.
    field: &'a str,
    value: &'a Value,
    /// Where the value comes from, in a sentence.
    source: &'a str,
    /// The resource and the property that a finding points at.
    resource: &'a str,
    property: &'a Path,
}

pub fn search(check: &mut StackCheck) {
    let Some(live) = check.live else { return };
    let survey = &live.deployed.survey;
    for attached in survey.attached() {
        match survey.volume_resource(&attached.volume.id) {
            Some(id) => check_volume_resource(check, id, &attached),
            None => check_mapped_volume(check, live, &attached),
        }
    }
    for (id, message) in swapped_attachments(&live.deployed) {
        let finding = RULE.on_property(check, Consequence::Differs, id, &path!["VolumeId"], message);
        check.report(finding.remedy("Attach the stack's volume again, or import the new one in its place."));
    }
}

fn check_volume_resource(check: &mut StackCheck, id: &str, attached: &Attached) {
    let before = check.comparison.old.attribute(id, "Properties");
    let after = check.comparison.new.attribute(id, "Properties");
    for (field, key) in MAPPING_KEYS.into_iter().zip(RESOURCE_KEYS) {
        if before[key] != after[key] {
            continue;
        }
        let stated =
            StatedField { field, value: &before[key], source: "the template", resource: id, property: &path![key] };
        if let Some(finding) = drifted_field(check, attached, &stated) {
            check.report(
                finding.remedy("Bring the template up to date. A deployment that asks for a smaller size fails."),
            );
        }
    }
}

fn check_mapped_volume(check: &mut StackCheck, live: &Live, attached: &Attached) {
    let id = attached.logical_id;
    let before = ebs_block(check.comparison.old.properties(id), attached).map_or(Value::Null, |(_, ebs)| ebs);
    let (place, after) =
        ebs_block(check.comparison.new.properties(id), attached).unwrap_or((path!["BlockDeviceMappings"], Value::Null));
    if before == after && (!before.is_null() || attached.is_root()) {
        check_is_the_mapped_disk(check, live, attached, &place, &before);
    }
    // A field that is edited has a finding of its own.
    for field in MAPPING_KEYS.into_iter().filter(|field| before[field] == after[field]) {
        let stated = match before.get(field) {
            Some(value) => {
                StatedField { field, value, source: "the template", resource: id, property: &place.join(field) }
            }
            None => StatedField {
                field,
                value: &Value::from(inherited_value(live, attached, field)),
                source: "its launch template",
                resource: id,
                property: &place,
            },
        };
        if let Some(finding) = drifted_field(check, attached, &stated) {
            check.report(finding);
        }
    }
}

/// The place and the value of the volume's `Ebs` in the resolved `properties` of its instance.
fn ebs_block(properties: &Value, attached: &Attached) -> Option<(Path, Value)> {
    let mappings = all_mappings(properties);
    let mapping = &mappings[position_of(&mappings, &Value::from(&*attached.disk.device))?];
    Some((mapping.path.join("Ebs"), mapping.entry["Ebs"].clone()))
}

/// What the instance's launch template says of this field of the volume.
fn inherited_value(live: &Live, attached: &Attached, field: &str) -> Option<String> {
    let disk = live.launch_templates.get(attached.logical_id)?.disks.get(&attached.disk.device)?;
    match field {
        "VolumeSize" => disk.size_gib.map(|size| size.to_string()),
        "VolumeType" => disk.volume_type.clone(),
        _ => None,
    }
}

fn check_is_the_mapped_disk(check: &mut StackCheck, live: &Live, attached: &Attached, place: &Path, ebs: &Value) {
    let misstated = misstated_keys(&live.deployed, attached, ebs);
    if misstated.is_empty() {
        return;
    }
    let values = listed(misstated.iter().map(|(key, value)| format!("{key} {}", show(value))));
    let message =
        format!("{} ({}) has {values}, which the template does not say.", attached.disk.device, attached.volume.id);
    let finding = RULE
        .on_property(check, Consequence::Differs, attached.logical_id, place, message)
        .detail("The disk may have been swapped by hand. A new instance would get the one that the template describes.")
        .commands([check.run_command("sync", Arguments::default())]);
    check.report(finding);
}

fn drifted_field(check: &mut StackCheck, attached: &Attached, stated: &StatedField) -> Option<Finding> {
    let StatedField { field, value, source, resource, property } = *stated;
    let settings = attached.volume.spec.settings();
    let value = known_text(value)?;
    let actual = settings.text_of(field)?;
    if settings.agrees_with(field, value) {
        return None;
    }
    let message =
        format!("{} ({}) has {field} {actual}, and {source} says {value}.", attached.disk.device, attached.volume.id);
    let finding = RULE.on_property(check, Consequence::Differs, resource, property, message);
    Some(finding.commands([check.run_command("sync", Arguments::default())]))
}
