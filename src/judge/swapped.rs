//! What a mapping says wrongly of a disk that was swapped by hand, to encrypt it or to restore it from a snapshot.

use serde_json::Value;

use crate::inspect::{Attached, Deployed};
use crate::schema::VOLUME_ATTACHMENT;
use crate::template::scalar_text;
use crate::template::symbol::is_known_text;

/// Each key of the resolved block `ebs` that is untrue, with the volume's own value, or null if it has none.
pub fn misstated_keys(deployed: &Deployed, attached: &Attached, ebs: &Value) -> Vec<(&'static str, Value)> {
    let Attached { volume, disk, .. } = attached;
    let stated = |key: &str| literal_text(&ebs[key]);
    let flag = |key: &str| stated(key).map(|text| text.eq_ignore_ascii_case("true"));

    let mut misstated = Vec::new();
    // An account can encrypt every new volume, so a mapping that says nothing is wrong only of a later one.
    let last_event = deployed.latest_operation.as_ref().and_then(|operation| operation.events.last()?.time);
    let is_newer = volume.created.zip(last_event).is_some_and(|(created, deployed)| created > deployed);
    let is_attached_by_hand = !disk.delete_on_termination && flag("DeleteOnTermination") != Some(false);
    let is_unstated = ebs["Encrypted"].is_null() && volume.encrypted && (is_newer || is_attached_by_hand);
    if is_unstated || flag("Encrypted").is_some_and(|encrypted| encrypted != volume.encrypted) {
        misstated.push(("Encrypted", volume.encrypted.into()));
    }
    // An alias or a bare id cannot be told from the ARN that EC2 reports.
    let key = stated("KmsKeyId").filter(|key| key.contains(":key/") || !volume.encrypted && !key.is_empty());
    if key.is_some_and(|key| Some(key) != volume.kms_key_id) {
        misstated.push(("KmsKeyId", volume.kms_key_id.clone().into()));
    }
    if stated("SnapshotId").is_some_and(|id| !id.is_empty() && Some(id) != volume.snapshot_id) {
        misstated.push(("SnapshotId", volume.snapshot_id.clone().into()));
    }
    if is_attached_by_hand && (is_newer || !misstated.is_empty()) {
        misstated.push(("DeleteOnTermination", false.into()));
    }
    misstated
}

/// The logical id of each `VolumeAttachment` whose device holds another volume than its own, with a sentence on that.
pub fn swapped_attachments(deployed: &Deployed) -> Vec<(&str, String)> {
    let root = deployed.root();
    let mut swapped = Vec::new();
    for (id, _) in deployed.survey.resources.iter().filter(|(_, resource)| resource.kind == VOLUME_ATTACHMENT) {
        let stated = |key: &str| literal_text(&deployed.scope.eval(root, &root["Resources"][id]["Properties"][key])?);
        let [Some(instance), Some(device), Some(volume)] = ["InstanceId", "Device", "VolumeId"].map(stated) else {
            continue;
        };
        let is_at_its_place =
            |attached: &Attached| attached.instance.id == instance && *attached.disk.device == *device;
        if let Some(other) = deployed.survey.attached().find(is_at_its_place)
            && other.volume.id != volume
        {
            let sentence =
                format!("{device} of {} is {}, and {id} attaches {volume} there.", other.logical_id, other.volume.id);
            swapped.push((id.as_str(), sentence));
        }
    }
    swapped
}

/// `None` for a value that is unknown, or that CloudFormation looks up.
fn literal_text(value: &Value) -> Option<String> {
    scalar_text(value).filter(|text| is_known_text(text) && !text.contains("{{resolve:"))
}
