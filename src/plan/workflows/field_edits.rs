//! The edits that make a template state a volume's settings.

use serde_json::{Map, Value, json};

use crate::aws::InheritedDisk;
use crate::ebs::{Keys, MAPPING_KEYS, Settings, Size, Spec, VolumeRequest};
use crate::inspect::Attached;
use crate::plan::scoped::Scoped;
use crate::template::mappings::present;
use crate::template::{Edit, Path, plain_text};

/// Sets the value where the user wrote it: in the active branch of an `Fn::If`, and as a string if it was one.
pub fn set_field(template: &Scoped, field: Path, value: Value) -> Edit {
    let path = template.follow(field);
    let value = if template.node(&path).is_string() { plain_text(&value).into() } else { value };
    Edit::Set { path, value }
}

/// The edits to the block at `block` for a volume that goes from `from` to `to`. A field that is written and
/// wrong is corrected too; one that is left out is added only if it changes, or differs from what it inherits.
pub fn volume_edits(
    template: &Scoped,
    (block, keys): (&Path, Keys),
    (from, to): (&Settings, &Settings),
    inherited: &InheritedDisk,
) -> Vec<Edit> {
    let is_retyped = from.volume_type != to.volume_type;
    let inherited_values = [inherited.size_gib.map(|size| size.to_string()), inherited.volume_type.clone(), None, None];
    let may_omit_defaults = keys == MAPPING_KEYS || is_what_ec2_chooses(from, to);
    let old_values = from.values();
    let mut edits = Vec::new();
    for (position, new_value) in to.values().into_iter().enumerate() {
        let key = keys[position];
        let field = block.join(key);
        let written = present(template.root, &template.follow(field.clone()));
        let goes_with_new_type = is_retyped && matches!(key, "Iops" | "Throughput");
        let Some(new_value) = new_value else {
            if goes_with_new_type && written.is_some() {
                edits.push(Edit::Remove { path: field });
            }
            continue;
        };
        if written.is_none() && may_omit_defaults && to.is_default(key) {
            continue;
        }
        let changes = old_values[position].as_ref() != Some(&new_value) || goes_with_new_type;
        let stated = match written {
            Some(node) => template.scope.text(template.root, node),
            None => inherited_values[position].clone(),
        };
        let is_needed = match stated {
            Some(stated) if !changes && key == "Iops" && to.agrees_with(key, &stated) => false,
            Some(stated) if written.is_some() => stated != plain_text(&new_value),
            Some(inherited) => changes || inherited != plain_text(&new_value),
            None => changes,
        };
        if is_needed {
            edits.push(set_field(template, field, new_value));
        }
    }
    edits
}

/// CloudFormation modifies a volume resource itself, and must be told the performance that EC2 would not choose.
fn is_what_ec2_chooses(from: &Settings, to: &Settings) -> bool {
    let Some(size_gib) = to.size_gib else { return false };
    let Some(volume_type) = &to.volume_type else { return false };
    let retyping = VolumeRequest {
        volume_type: Some(volume_type.clone()),
        size: Some(Size::Gib(size_gib)),
        ..VolumeRequest::default()
    };
    from.assuming(size_gib, "gp2").granting(&retyping).settings() == *to
}

/// The start of an `Ebs` block.
pub fn stated_spec(spec: &Spec) -> Map<String, Value> {
    let settings = spec.settings();
    let stated = MAPPING_KEYS.into_iter().zip(settings.values()).filter(|(key, _)| !settings.is_default(key));
    stated.filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}

/// A mapping for a volume that came from the AMI or a launch template. The mapping overrides the inherited one, and
/// so says everything.
pub fn whole_mapping(attached: &Attached, to: &Spec) -> Value {
    let volume = attached.volume;
    let mut ebs = stated_spec(to);
    ebs.insert("DeleteOnTermination".into(), attached.disk.delete_on_termination.into());
    if volume.encrypted {
        ebs.insert("Encrypted".into(), true.into());
        if let Some(key) = &volume.kms_key_id {
            ebs.insert("KmsKeyId".into(), key.clone().into());
        }
    }
    if !attached.is_root()
        && let Some(snapshot) = &volume.snapshot_id
    {
        ebs.insert("SnapshotId".into(), snapshot.clone().into());
    }
    json!({ "DeviceName": attached.disk.device, "Ebs": ebs })
}
