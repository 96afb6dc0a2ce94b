//! `AWS::EC2::Volume` and `AWS::EC2::VolumeAttachment`.

use serde_json::Value;

use super::{Subject, is_true, number};
use crate::sandbox::ec2::{AttachedBy, NewVolume, Requested, Tags};
use crate::sandbox::template::scalar;
use crate::sandbox::world::World;

/// Reads a volume's properties or a mapping's `Ebs` block, which differ in what they call the size.
pub(super) fn new_volume(block: &Value, zone: &str, tags: Tags) -> Result<NewVolume, String> {
    let requested = Requested {
        size: number(block.get("Size").unwrap_or(&block["VolumeSize"]))?,
        volume_type: scalar(&block["VolumeType"]),
        iops: number(&block["Iops"])?,
        throughput: number(&block["Throughput"])?,
    };
    let given = |name: &str| scalar(&block[name]).filter(|text| !text.is_empty());
    Ok(NewVolume {
        requested: requested.forgiven(),
        zone: zone.into(),
        encrypted: is_true(&block["Encrypted"]),
        kms_key: given("KmsKeyId"),
        snapshot: given("SnapshotId"),
        tags,
    })
}

impl World {
    pub(super) fn create_volume_resource(&mut self, subject: Subject) -> Result<String, String> {
        let new = new_volume(subject.properties, subject.require("AvailabilityZone")?, self.resource_tags(subject))?;
        Ok(self.create_volume(new)?)
    }

    /// The handler calls ModifyVolume, and is bound by its limits (DOC, the type's schema).
    pub(super) fn update_volume_resource(&mut self, subject: Subject, id: &str, before: &Value) -> Result<(), String> {
        let fixed = ["AvailabilityZone", "Encrypted", "KmsKeyId", "SnapshotId"];
        if let Some(property) = fixed.iter().find(|name| before[**name] != subject.properties[**name]) {
            return Err(format!("Update of the property {property} of a volume is not supported."));
        }
        let NewVolume { requested, tags, .. } = new_volume(subject.properties, "", self.resource_tags(subject))?;
        let volume = self.ec2.volume(id)?;
        volume.tags.extend(tags);
        let declared_anew = requested != new_volume(before, "", Tags::new())?.requested;
        if declared_anew && requested.applied_to(Some(&volume.performance))? != volume.performance {
            self.authorize_handler(subject, id, "ec2:ModifyVolume")?;
            self.modify_volume(id, requested)?;
            self.settle_volume(id);
        }
        Ok(())
    }

    pub(super) fn create_volume_attachment(&mut self, subject: Subject) -> Result<String, String> {
        let (volume, instance) = (subject.require("VolumeId")?, subject.require("InstanceId")?);
        self.attach_volume(volume, instance, subject.require("Device")?, AttachedBy::VolumeAttachment)?;
        Ok(format!("{volume}|{instance}"))
    }

    pub(super) fn delete_volume_attachment(&mut self, subject: Subject) {
        let attached = self.ec2.attachments_of(subject.text("InstanceId").unwrap_or_default());
        if let Some(volume) = subject.text("VolumeId").filter(|volume| attached.iter().any(|(id, _)| id == volume)) {
            self.ec2.detach_volume(volume);
        }
    }
}
