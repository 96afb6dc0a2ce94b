//! Findings about `BlockDeviceMappings`.

use serde_json::Value;

use super::finding::{Consequence, Finding, Rule};
use super::wording::{Wording, describe, show};
use crate::command::Arguments;
use crate::ebs::{MAPPING_KEYS, Settings};
use crate::judge::{Difference, DiskEdit, is_modifiable};
use crate::plan::property_override;
use crate::template::symbol::known_text;
use crate::template::{Path, path};
use crate::text::listed;

/// The flag for each of the `MAPPING_KEYS`.
const FLAGS: [&str; 4] = ["--size", "--type", "--iops", "--throughput"];

impl Wording<'_> {
    pub fn edited_disk(&mut self, Difference { resource: id, property, .. }: &Difference, edit: &DiskEdit) -> Finding {
        let (device, ebs) = (&edit.after["DeviceName"], &edit.after["Ebs"]);
        if edit.before.is_null() && !edit.unreachable.is_empty() {
            let stated = edit
                .unreachable
                .iter()
                .map(|field| format!("{field} {}", show(field.find(&edit.after).unwrap_or(&Value::Null))));
            let message = format!(
                "The new mapping of {} says {}, which the disk that is there does not have.",
                show(device),
                listed(stated)
            );
            return self.finding(Rule::MappingChanged, Consequence::Replaces, id, property, message).remedy(
                "Encryption and the snapshot cannot change in place. Swap the disk for a copy \
                 that has them first, as docs/guides/swap-a-disk.md shows.",
            );
        }
        let (message, mut causes);
        if edit.before.is_null() {
            message = format!("{}, which the instance has already, gets a mapping.", show(device));
            causes = Vec::new();
        } else {
            let values =
                |field: &Path| [&edit.before, &edit.after].map(|mapping| field.find(mapping).unwrap_or(&Value::Null));
            let changes: Vec<_> = edit.fields.iter().map(|field| describe(field, values(field))).collect();
            message = format!("On {}, {}", show(device), changes.join(" "));
            causes = edit.fields.iter().flat_map(|field| self.causes(id, &edit.place.extended(field))).collect();
            causes.dedup();
        }
        if !edit.before.is_null() && !edit.fields.iter().all(is_modifiable) {
            let finding = self.finding(Rule::MappingChanged, Consequence::Replaces, id, property, message);
            return finding.details(causes).commands(self.apply_command.clone());
        }
        let finding = self.finding(Rule::VolumeChanged, Consequence::Replaces, id, property, message).details(causes);
        if let Some(now) = edit.shrinks_from {
            return self.cannot_shrink(finding, now);
        }
        let live = self.diff.attached(id, device).map(|attached| attached.volume.spec.settings());
        let agrees = |live: &Settings, key: &str| {
            // `sync` takes no setting out of a mapping.
            let is_kept = || edit.before["Ebs"].get(key).is_none();
            ebs.get(key).map_or_else(is_kept, |stated| live.agrees_with(key, stated.as_str().unwrap_or_default()))
        };
        let by_flags = if live.is_some_and(|live| MAPPING_KEYS.iter().all(|key| agrees(&live, key))) {
            Some(self.run_command("sync", Arguments::default()))
        } else {
            volume_flags(id, device, &edit.before["Ebs"], ebs).map(|flags| self.run_command("resize", flags))
        };
        let is_size_alone = edit.fields == [path!["Ebs", "VolumeSize"]] && !edit.before.is_null();
        let remedy = self.remedy_for_disk(id, edit).unwrap_or(finding.remedy.clone());
        let finding = finding.remedy(&remedy).commands(self.apply_command.clone());
        if is_size_alone { finding.commands(by_flags) } else { finding.or_own_edit(by_flags) }
    }

    /// Where the usual remedy would not do: no command takes a setting out of a mapping, and an app is no template.
    fn remedy_for_disk(&self, id: &str, edit: &DiskEdit) -> Option<String> {
        let dropped = edit.fields.iter().filter(|field| field.find(&edit.after).is_none());
        let keep = |field: &Path| {
            let code = property_override(self.old.root(), id, &edit.place.extended(field)).filter(|_| self.is_cdk);
            let value = show(field.find(&edit.before).unwrap_or(&Value::Null));
            let how = code.map(|[typescript, python]| format!(", with `{typescript}` or in Python `{python}`"));
            format!("Keep {field} at {value}{}.", how.unwrap_or_default())
        };
        let remedies = Vec::from_iter(dropped.map(keep));
        let for_app = "Change this volume with cfn-inplace, and put the CDK code that it prints into the app.";
        if remedies.is_empty() { self.is_cdk.then(|| for_app.to_owned()) } else { Some(remedies.join(" ")) }
    }

    pub fn cannot_shrink(&self, finding: Finding, now: u32) -> Finding {
        let place = if self.is_nested { ", here or in the parent stack that passes it" } else { "" };
        let remedy = format!("Keep the size at {now}{place}. To get a smaller disk, copy the data to a new volume.");
        finding.detail(format!("A volume of {now} GiB cannot shrink in place.")).remedy(&remedy)
    }

    pub fn added_disk(&mut self, id: &str, property: &Path, mapping: &Value) -> Finding {
        let device = &mapping["DeviceName"];
        let message = format!("The mapping {} is added.", show(device));
        let Some(ebs) = mapping.get("Ebs") else {
            return self.finding(Rule::MappingChanged, Consequence::Replaces, id, property, message);
        };
        let flags_say_all = ebs.as_object().is_some_and(|ebs| {
            // Without a type, `add-volume` would state one that the user's mapping lacks.
            ebs.contains_key("VolumeSize")
                && ebs.contains_key("VolumeType")
                && ebs.keys().all(|key| MAPPING_KEYS.contains(&key.as_str()))
        });
        let flags = volume_flags(id, device, &Value::Null, ebs).filter(|_| flags_say_all);
        let by_flags = flags.map(|flags| self.run_command("add-volume", flags));
        let finding = self.finding(Rule::DiskAdded, Consequence::Replaces, id, property, message);
        finding.commands(self.apply_command.clone()).or_own_edit(by_flags)
    }
}

/// The flags for the fields in which `new` differs from `old`, if there are any and all are known.
fn volume_flags(id: &str, device: &Value, old: &Value, new: &Value) -> Option<Arguments> {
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
