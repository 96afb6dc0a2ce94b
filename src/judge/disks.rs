//! Changes to `BlockDeviceMappings`. A change set calls them all `Conditional`, and all but one replace the instance.

use serde_json::{Value, json};

use super::comparison::{Comparison, ResourcePair};
use super::difference::{DiskEdit, Kind};
use crate::ebs::MAPPING_KEYS;
use crate::ebs::device::{looks_like_root, match_device};
use crate::inspect::Attached;
use crate::template::mappings::{BLOCK_DEVICE_MAPPINGS, Mapping, MappingList};
use crate::template::symbol::known_text;
use crate::template::{Path, differences, path};

const DELETE_ON_TERMINATION: &str = "DeleteOnTermination";

/// Every mapping of resolved `properties`, in both branches of an undecided `Fn::If`.
pub fn all_mappings(properties: &Value) -> Vec<Mapping<'_>> {
    MappingList::read(properties, &Path::default(), &|_| None).mappings
}

/// Whether ModifyVolume can change this field of a mapping.
pub fn is_modifiable(field: &Path) -> bool {
    field.key(1).is_some_and(|key| MAPPING_KEYS.contains(&key))
}

impl<'a> Comparison<'a> {
    pub fn compare_disks(&mut self, pair: &ResourcePair) {
        let has_none = |properties: &Value| properties.get(BLOCK_DEVICE_MAPPINGS).is_none_or(|list| *list == json!([]));
        if !pair.differs(BLOCK_DEVICE_MAPPINGS) || has_none(&pair.before) && has_none(&pair.after) {
            return;
        }
        let first = self.differences.len();
        let mut old = all_mappings(&pair.before);
        for mapping in all_mappings(&pair.after) {
            let device = &mapping.entry["DeviceName"];
            let before = position_of(&old, device).map_or(&Value::Null, |at| old.remove(at).entry);
            if before.is_null() && !(self.has_volume(pair.id, device) && mapping.entry["Ebs"].is_object()) {
                self.add(pair.id, mapping.path, Kind::DiskAdded(mapping.entry.clone()));
            } else {
                self.compare_mapping(pair.id, before, &mapping);
            }
        }
        for gone in old {
            self.add(pair.id, path![BLOCK_DEVICE_MAPPINGS], Kind::DiskRemoved(gone.entry["DeviceName"].clone()));
        }
        let is_explained = self.differences.iter().skip(first).any(|found| found.replaces_instance());
        let changed = differences(&pair.before[BLOCK_DEVICE_MAPPINGS], &pair.after[BLOCK_DEVICE_MAPPINGS]);
        if !is_explained && !changed.iter().all(|path| path.segments().contains(&DELETE_ON_TERMINATION.into())) {
            self.add(pair.id, path![BLOCK_DEVICE_MAPPINGS], Kind::DisksReordered);
        }
    }

    fn compare_mapping(&mut self, id: &str, before: &Value, mapping: &Mapping) {
        let after = mapping.entry;
        let device = &after["DeviceName"];
        let attached = self.attached(id, device);
        let mut fields = changed_fields(before, after);
        // Without the stack, a mapping that is written for the first time is taken to describe its volume.
        let is_true =
            |field: &Path| attached.map_or(before.is_null(), |attached| states_truth(after, field, &attached));

        let deletion = path!["Ebs", DELETE_ON_TERMINATION];
        if fields.contains(&deletion) && !is_true(&deletion) {
            self.add(id, mapping.path.extended(&deletion), Kind::DeleteOnTermination(device.clone()));
        }
        fields.retain(|field| *field != deletion);
        if fields.is_empty() && !before.is_null() {
            return;
        }
        let unreachable: Vec<_> =
            fields.iter().filter(|field| !is_modifiable(field) && !is_true(field)).cloned().collect();
        let size = |mapping: &Value| known_text(&mapping["Ebs"]["VolumeSize"])?.parse::<u32>().ok();
        let present_size = attached.map(|attached| attached.volume.spec.size_gib).or(size(before));
        let is_resized = size(before) != size(after);
        let shrinks_from = present_size.filter(|now| is_resized && size(after).is_some_and(|wanted| wanted < *now));
        let property = match unreachable.first().or(fields.first()) {
            Some(field) if !before.is_null() => mapping.path.extended(field),
            _ => mapping.path.clone(),
        };
        let edit = DiskEdit {
            before: before.clone(),
            after: after.clone(),
            place: mapping.path.clone(),
            fields,
            unreachable,
            shrinks_from,
        };
        self.add(id, property, Kind::Volume(edit));
    }

    fn has_volume(&self, id: &str, device: &Value) -> bool {
        match self.instance(id) {
            Some(_) => self.attached(id, device).is_some(),
            None => known_text(device).is_some_and(looks_like_root),
        }
    }

    pub fn attached(&self, logical_id: &str, device: &Value) -> Option<Attached<'a>> {
        // An instance that is terminated has no disks.
        self.instance(logical_id)?;
        let disks: Vec<_> = self.survey?.attached_to(logical_id).collect();
        match_device(&disks, |found| Some(&found.disk.device), known_text(device)?).copied()
    }
}

/// The fields that differ, such as `Ebs.VolumeSize`. `before` is null for a volume that had no mapping.
fn changed_fields(before: &Value, after: &Value) -> Vec<Path> {
    let unwritten = json!({ "DeviceName": after["DeviceName"], "Ebs": {} });
    let before = if before.is_null() { &unwritten } else { before };
    let field_of = |path: &Path| match (path.key(0), path.key(1)) {
        (Some(outer), Some(inner)) => path![outer, inner],
        (Some(key), None) => path![key],
        (None, _) => Path::default(),
    };
    let mut fields = Vec::from_iter(differences(before, after).iter().map(field_of));
    fields.dedup();
    fields
}

pub fn position_of(mappings: &[Mapping], device: &Value) -> Option<usize> {
    let exact = mappings.iter().position(|mapping| mapping.entry["DeviceName"] == *device);
    exact.or_else(|| {
        let names: Vec<_> = mappings.iter().map(|it| known_text(&it.entry["DeviceName"]).map(str::to_owned)).collect();
        let found = match_device(&names, Option::as_ref, known_text(device)?)?;
        names.iter().position(|name| name == found)
    })
}

/// Whether a field that ModifyVolume cannot change says what the volume is.
fn states_truth(mapping: &Value, field: &Path, attached: &Attached) -> bool {
    let live = match (field.key(0), field.key(1)) {
        (Some("DeviceName"), _) => return true,
        (_, Some(DELETE_ON_TERMINATION)) => Some(attached.disk.delete_on_termination.to_string()),
        (_, Some("Encrypted")) => Some(attached.volume.encrypted.to_string()),
        (_, Some("KmsKeyId")) => attached.volume.kms_key_id.clone(),
        (_, Some("SnapshotId")) => attached.volume.snapshot_id.clone(),
        _ => None,
    };
    field.find(mapping).and_then(known_text).zip(live).is_some_and(|(stated, live)| stated.eq_ignore_ascii_case(&live))
}
