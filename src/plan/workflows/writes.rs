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
    let retyped = from.volume_type != to.volume_type;
    let implied = [inherited.size_gib.map(|size| size.to_string()), inherited.volume_type.clone(), None, None];
    let may_omit_defaults = keys == MAPPING_KEYS || is_what_ec2_chooses(from, to);
    let mut edits = Vec::new();
    for (((key, before), after), implied) in keys.into_iter().zip(from.values()).zip(to.values()).zip(implied) {
        let field = block.join(key);
        let written = present(template.root, &template.follow(field.clone()));
        let Some(after) = after else {
            if retyped && written.is_some() && matches!(key, "Iops" | "Throughput") {
                edits.push(Edit::Remove { path: field });
            }
            continue;
        };
        let changes = before.as_ref() != Some(&after) || retyped && matches!(key, "Iops" | "Throughput");
        let stated = written.map_or(implied, |node| template.scope.text(template.root, node));
        let needed = match stated {
            Some(stated) if !changes && key == "Iops" && to.agrees_with(key, &stated) => false,
            _ if written.is_none() && may_omit_defaults && to.is_default(key) => false,
            Some(stated) if written.is_some() => stated != plain_text(&after),
            Some(implied) => changes || implied != plain_text(&after),
            None => changes,
        };
        edits.extend(needed.then(|| set_field(template, field, after)));
    }
    edits
}

/// CloudFormation modifies a volume resource itself, and must be told the performance that EC2 would not choose.
fn is_what_ec2_chooses(from: &Settings, to: &Settings) -> bool {
    let (Some(size_gib), Some(volume_type)) = (to.size_gib, &to.volume_type) else { return false };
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

/// A mapping for a volume that came from the AMI or a launch template. It overrides theirs, so it says everything.
pub fn whole_mapping(attached: &Attached, to: &Spec) -> Value {
    let volume = attached.volume;
    let mut ebs = stated_spec(to);
    ebs.insert("DeleteOnTermination".into(), attached.disk.delete_on_termination.into());
    if volume.encrypted {
        ebs.insert("Encrypted".into(), true.into());
        ebs.extend(volume.kms_key_id.clone().map(|key| ("KmsKeyId".to_owned(), key.into())));
    }
    if !attached.is_root() {
        ebs.extend(volume.snapshot_id.clone().map(|snapshot| ("SnapshotId".to_owned(), snapshot.into())));
    }
    json!({ "DeviceName": attached.disk.device, "Ebs": ebs })
}
