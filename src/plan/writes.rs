//! The edits that make a template state a volume's settings.

use serde_json::{Map, Value, json};

use crate::template::mappings::present;
use crate::aws::InheritedDisk;
use crate::ebs::{Keys, MAPPING_KEYS, Size, Spec, Wish};
use crate::inspect::Attached;
use crate::template::{Edit, Path, Scope, scalar_text};

/// A scalar's text, or the JSON of anything else.
pub fn plain_text(value: &Value) -> String {
    scalar_text(value).unwrap_or_else(|| value.to_string())
}

/// Sets the value where the user wrote it: in the active branch of an `Fn::If`, and as a string if it was one.
pub fn set_field(root: &Value, scope: &Scope, field: &Path, value: Value) -> Edit {
    let path = scope.follow(root, field).unwrap_or_else(|_| field.clone());
    let value = if path.find(root).is_some_and(Value::is_string) { plain_text(&value).into() } else { value };
    Edit::Set { path, value }
}

/// The edits to the block at `block` for a volume that goes from `from` to `to`. A field that is written and
/// wrong is corrected too; one that is left out is added only if it changes, or differs from what it inherits.
pub fn volume_edits(
    (root, scope): (&Value, &Scope),
    (block, keys): (&Path, Keys),
    (from, to): (&Spec, &Spec),
    inherited: &InheritedDisk,
) -> Vec<Edit> {
    let retyped = from.volume_type != to.volume_type;
    let implied = [inherited.size_gib.map(|size| size.to_string()), inherited.volume_type.clone(), None, None];
    // CloudFormation modifies a volume resource itself, and must be told what EC2 would not choose.
    let retyping =
        Wish { volume_type: Some(to.volume_type.clone()), size: Some(Size::Gib(to.size_gib)), ..Wish::default() };
    let may_omit_defaults = keys == MAPPING_KEYS || from.granting(&retyping) == *to;
    let mut edits = Vec::new();
    for (((key, before), after), implied) in keys.into_iter().zip(from.values()).zip(to.values()).zip(implied) {
        let field = block.join(key);
        let written = present(root, &scope.follow(root, &field).unwrap_or_else(|_| field.clone()));
        let Some(after) = after else {
            edits.extend((retyped && written.is_some()).then_some(Edit::Remove { path: field }));
            continue;
        };
        let changes = before.as_ref() != Some(&after) || retyped && matches!(key, "Iops" | "Throughput");
        let stated = written.map_or(implied, |node| scope.text(root, node));
        let needed = match stated {
            Some(stated) if !changes && key == "Iops" && to.agrees_with(key, &stated) => false,
            _ if written.is_none() && may_omit_defaults && is_default(key, to) => false,
            Some(stated) if written.is_some() => stated != plain_text(&after),
            Some(implied) => changes || implied != plain_text(&after),
            None => changes,
        };
        edits.extend(needed.then(|| set_field(root, scope, &field, after)));
    }
    edits
}

/// The start of an `Ebs` block.
pub fn stated_spec(spec: &Spec) -> Map<String, Value> {
    let stated = MAPPING_KEYS.into_iter().zip(spec.values()).filter(|(key, _)| !is_default(key, spec));
    stated.filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}

/// Whether `key` is a performance value that a volume of this type has if nothing is said.
fn is_default(key: &str, spec: &Spec) -> bool {
    let unstated = Spec::new(spec.size_gib, &spec.volume_type, None, None).with_baseline();
    key == "Iops" && spec.iops == unstated.iops || key == "Throughput" && spec.throughput == unstated.throughput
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
