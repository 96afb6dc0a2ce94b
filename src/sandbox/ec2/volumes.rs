//! EBS volumes and their attachments.

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::{Value, json};

use super::modifications::{Modification, Rigging};
use super::performance::{Performance, Requested};
use super::{Ec2, Search, Tags, invalid_value, tag_set, tags_on_creation};
use crate::sandbox::request::Params;
use crate::sandbox::timing::Wait;
use crate::sandbox::wire::{ApiError, ApiResult, timestamp};
use crate::sandbox::world::World;

#[derive(Clone, Serialize)]
pub struct Volume {
    #[serde(flatten)]
    pub performance: Performance,
    pub zone: String,
    pub encrypted: bool,
    pub kms_key: Option<String>,
    pub snapshot: Option<String>,
    pub created: DateTime<Utc>,
    pub attachment: Option<Attachment>,
    pub detachments: u32,
    pub tags: Tags,
    /// Every accepted ModifyVolume, oldest first.
    pub modifications: Vec<Modification>,
    #[serde(skip)]
    pub rigging: Rigging,
    /// Present while a volume from CreateVolume is `creating`.
    #[serde(skip)]
    pub(super) creating: Option<Wait>,
    /// The CreateVolume call, if it had a client token.
    #[serde(skip)]
    request: Option<Params>,
}

#[derive(Clone, Serialize)]
pub struct Attachment {
    pub instance: String,
    pub device: String,
    pub delete_on_termination: bool,
    pub time: DateTime<Utc>,
    pub by: AttachedBy,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AttachedBy {
    Launch,
    VolumeAttachment,
    /// AttachVolume, or an instance's `Volumes` property.
    Call,
}

pub struct NewVolume {
    pub requested: Requested,
    pub zone: String,
    pub encrypted: bool,
    pub kms_key: Option<String>,
    pub snapshot: Option<String>,
    pub tags: Tags,
}

pub(super) fn not_found(id: &str) -> ApiError {
    ApiError::new("InvalidVolume.NotFound", format!("The volume '{id}' does not exist."))
}

impl Ec2 {
    pub fn volume(&mut self, id: &str) -> ApiResult<&mut Volume> {
        self.volumes.get_mut(id).ok_or_else(|| not_found(id))
    }

    /// The instance's volume ids and attachments, by device name.
    pub fn attachments_of(&self, instance: &str) -> Vec<(&String, &Attachment)> {
        let all = self.volumes.iter().filter_map(|(id, volume)| Some((id, volume.attachment.as_ref()?)));
        let mut found: Vec<_> = all.filter(|(_, attachment)| attachment.instance == instance).collect();
        found.sort_by_key(|(_, attachment)| &attachment.device);
        found
    }

    pub fn detach_volume(&mut self, id: &str) {
        if let Some(volume) = self.volumes.get_mut(id) {
            volume.detachments += u32::from(volume.attachment.take().is_some());
        }
    }

    pub fn attachment_at(&mut self, instance: &str, device: &str) -> ApiResult<&mut Attachment> {
        let mut attachments = self.volumes.values_mut().filter_map(|volume| volume.attachment.as_mut());
        let found = attachments.find(|attachment| attachment.instance == instance && attachment.device == device);
        let message = || format!("No device is currently mapped at {device}");
        found.ok_or_else(|| ApiError::new("InvalidInstanceAttributeValue", message()))
    }
}

impl World {
    pub fn create_volume(&mut self, mut new: NewVolume) -> ApiResult<String> {
        if let Some(snapshot) = &new.snapshot {
            new.requested.size.get_or_insert(self.ec2.snapshots.get(snapshot).map_or(8, |snapshot| snapshot.size));
        }
        let default_key = || self.scope.arn("kms", "key/0eb50eb5-0000-4000-8000-000000000000");
        let volume = Volume {
            performance: new.requested.applied_to(None)?,
            zone: new.zone,
            encrypted: new.encrypted,
            kms_key: new.encrypted.then(|| new.kms_key.unwrap_or_else(default_key)),
            snapshot: new.snapshot,
            created: self.now,
            attachment: None,
            detachments: 0,
            tags: new.tags,
            modifications: Vec::new(),
            rigging: Rigging::default(),
            creating: None,
            request: None,
        };
        let id = self.new_id("vol");
        self.ec2.volumes.insert(id.clone(), volume);
        Ok(id)
    }

    pub(super) fn call_create_volume(&mut self, params: &Params) -> ApiResult {
        let token = params.get("ClientToken");
        let same_token =
            |volume: &Volume| volume.request.as_ref().is_some_and(|first| first.get("ClientToken") == token);
        if let Some((id, volume)) = self.ec2.volumes.iter().find(|(_, volume)| same_token(volume)) {
            // RECORDED, aws-ebs-csi-driver.
            if volume.request.as_ref() != Some(params) {
                let message = "The client token was used with other parameters";
                return Err(ApiError::new("IdempotentParameterMismatch", message));
            }
            return Ok(self.describe_volume(id, volume));
        }
        let id = self.create_volume(NewVolume {
            requested: Requested::from_call(params)?,
            zone: params.require("AvailabilityZone")?.into(),
            encrypted: params.flag("Encrypted"),
            kms_key: params.owned("KmsKeyId"),
            snapshot: params.owned("SnapshotId"),
            tags: tags_on_creation(params)?,
        })?;
        let volume = self.ec2.volume(&id)?;
        volume.creating = Some(Wait::new(self.timing.modifying));
        volume.request = token.map(|_| params.clone());
        Ok(self.describe_volume(&id, &self.ec2.volumes[&id]))
    }

    /// A volume attached after launch outlives its instance (DOC).
    pub fn attach_volume(&mut self, id: &str, instance: &str, device: &str, by: AttachedBy) -> ApiResult<()> {
        let zone = self.ec2.living(instance)?.zone.clone();
        let taken = self.ec2.attachments_of(instance).iter().any(|(_, attachment)| attachment.device == device);
        let volume = self.ec2.volume(id)?;
        if volume.attachment.is_some() {
            return Err(ApiError::new("VolumeInUse", format!("{id} is already attached to an instance")));
        }
        // RECORDED, terraform-provider-aws#17547.
        if volume.creating.is_some() || volume.is_modifying() {
            return Err(ApiError::new("IncorrectState", format!("{id} is not 'available'.")));
        }
        if volume.zone != zone {
            let message = format!("The volume '{id}' is not in the same availability zone as instance '{instance}'");
            return Err(ApiError::new("InvalidVolume.ZoneMismatch", message));
        }
        // RECORDED, nanovms/ops PR 1189. An sd/xvd alias is not seen as a clash (RECORDED, joeduffy/blocker PR 1).
        if taken {
            let message =
                format!("Invalid value '{device}' for unixDevice. Attachment point {device} is already in use");
            return Err(invalid_value(message));
        }
        let (instance, device) = (instance.into(), device.into());
        volume.attachment = Some(Attachment { instance, device, delete_on_termination: false, time: self.now, by });
        Ok(())
    }

    pub(super) fn call_attach_volume(&mut self, params: &Params) -> ApiResult {
        let (id, instance, device) =
            (params.require("VolumeId")?, params.require("InstanceId")?, params.require("Device")?);
        self.attach_volume(id, instance, device, AttachedBy::Call)?;
        let time = timestamp(self.now);
        Ok(json!({"volumeId": id, "instanceId": instance, "device": device, "status": "attaching", "attachTime": time}))
    }

    pub(super) fn call_detach_volume(&mut self, params: &Params) -> ApiResult {
        let id = params.require("VolumeId")?;
        if self.ec2.volume(id)?.attachment.is_none() {
            return Err(ApiError::new("IncorrectState", format!("Volume '{id}' is in the 'available' state.")));
        }
        self.ec2.detach_volume(id);
        Ok(json!({"volumeId": id, "status": "detaching"}))
    }

    pub fn delete_volume(&mut self, id: &str) -> ApiResult<()> {
        if let Some(attachment) = &self.ec2.volume(id)?.attachment {
            let message = format!("Volume {id} is currently attached to {}", attachment.instance);
            return Err(ApiError::new("VolumeInUse", message));
        }
        self.ec2.volumes.remove(id);
        Ok(())
    }

    pub(super) fn describe_volumes(&mut self, params: &Params) -> ApiResult {
        let filters = &[
            ("volume-id", "volumeId"),
            ("volume-type", "volumeType"),
            ("status", "status"),
            ("availability-zone", "availabilityZone"),
            ("attachment.instance-id", "attachmentSet/instanceId"),
            ("attachment.device", "attachmentSet/device"),
        ];
        let search = Search { ids: "VolumeId", set: "volumeSet", not_found, filters };
        let found = search.select(params, &self.ec2.volumes, |id, volume| self.describe_volume(id, volume))?;
        for id in found.iter().filter_map(|volume| volume["volumeId"].as_str()) {
            self.ec2.volume(id)?.see();
        }
        search.reply(params, found)
    }

    fn describe_volume(&self, id: &str, volume: &Volume) -> Value {
        let shown = volume.shown(&self.switches);
        let attachments = volume.attachment.iter().map(|attachment| {
            json!({
                "volumeId": id,
                "instanceId": attachment.instance,
                "device": attachment.device,
                "status": "attached",
                "attachTime": timestamp(attachment.time),
                "deleteOnTermination": attachment.delete_on_termination,
            })
        });
        let status = match (&volume.creating, &volume.attachment) {
            (Some(_), _) => "creating",
            (None, Some(_)) => "in-use",
            (None, None) => "available",
        };
        json!({
            "volumeId": id,
            "size": shown.size,
            "volumeType": shown.volume_type,
            "iops": shown.iops,
            "throughput": shown.throughput,
            "snapshotId": volume.snapshot.as_deref().unwrap_or_default(),
            "availabilityZone": volume.zone,
            "status": status,
            "createTime": timestamp(volume.created),
            "attachmentSet": attachments.collect::<Value>(),
            "encrypted": volume.encrypted,
            "kmsKeyId": volume.kms_key,
            "multiAttachEnabled": false,
            "tagSet": tag_set(&volume.tags),
        })
    }
}
