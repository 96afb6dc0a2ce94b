//! The changes that a plan can make.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::aws::{Instance, StackResource, VolumeOrder};
use crate::ebs::{Spec, VolumeRole};
use crate::ids::{ChangeKey, DeviceName, InstanceId, VolumeId};

/// One change to one instance, which is made or refused as a whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub logical_id: String,
    pub instance_id: InstanceId,
    #[serde(flatten)]
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    Volume(VolumeChange),
    AddVolume(NewVolume),
    SecurityGroups(GroupChange),
    DeleteOnTermination(DeletionChange),
    /// The instance is already so, and only the template follows.
    Record(RecordedProperty),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct RecordedProperty {
    pub property: String,
    pub value: String,
}

/// With `from` equal to `to`, only the template changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct VolumeChange {
    pub volume_id: VolumeId,
    pub device: DeviceName,
    pub is_root: bool,
    pub from: Spec,
    pub to: Spec,
    /// The `AWS::EC2::Volume` through which CloudFormation itself makes the change.
    pub resource: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NewVolume {
    pub device: DeviceName,
    pub zone: String,
    pub spec: Spec,
    pub encrypted: bool,
    pub kms_key: Option<Id>,
    pub snapshot_id: Option<String>,
    pub delete_on_termination: bool,
    /// Only a plan of an earlier release has any.
    #[serde(default)]
    pub tags: BTreeMap<String, String>,
    /// Whether the volume gets the tags of its instance. The tags are read at its creation, since one may hold a
    /// secret.
    #[serde(default)]
    pub copies_tags: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GroupChange {
    pub interface_id: String,
    pub device_index: i32,
    pub vpc_id: String,
    /// Sorted.
    pub from: Vec<String>,
    pub to: Vec<Id>,
}

/// Whether a volume is deleted with its instance. The volume had the opposite before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DeletionChange {
    pub volume_id: VolumeId,
    pub device: DeviceName,
    pub delete_on_termination: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Id {
    Known(String),
    /// The id of a resource which `protect` creates.
    Created {
        resource: String,
    },
}

impl Change {
    pub fn new(logical_id: &str, instance: &Instance, action: Action) -> Self {
        Self { logical_id: logical_id.to_owned(), instance_id: instance.id.clone(), action }
    }

    pub fn key(&self) -> ChangeKey {
        let subject: &str = match &self.action {
            Action::Volume(VolumeChange { device, .. }) | Action::AddVolume(NewVolume { device, .. }) => device,
            Action::SecurityGroups(groups) => &groups.interface_id,
            Action::DeleteOnTermination(deletion) => &format!("{} DeleteOnTermination", deletion.device),
            Action::Record(record) => &record.property,
        };
        ChangeKey::new(format!("{} {subject}", self.logical_id))
    }

    /// Whether an abort can take the change back once it is made.
    pub fn is_reversible(&self) -> bool {
        match &self.action {
            Action::SecurityGroups(_) | Action::DeleteOnTermination(_) => true,
            Action::Volume(_) | Action::AddVolume(_) | Action::Record(_) => false,
        }
    }

    pub fn volume(&self) -> Option<&VolumeChange> {
        if let Action::Volume(volume) = &self.action { Some(volume) } else { None }
    }

    pub fn groups(&self) -> Option<&GroupChange> {
        if let Action::SecurityGroups(groups) = &self.action { Some(groups) } else { None }
    }

    /// Whether the `modify` step has to call EC2 for it.
    pub fn is_direct(&self) -> bool {
        match &self.action {
            Action::Volume(volume) => volume.is_real() && volume.resource.is_none(),
            Action::AddVolume(_) | Action::SecurityGroups(_) | Action::DeleteOnTermination(_) => true,
            Action::Record(_) => false,
        }
    }
}

impl VolumeChange {
    pub fn role(&self) -> VolumeRole {
        if self.is_root { VolumeRole::Root } else { VolumeRole::Data }
    }

    pub fn is_real(&self) -> bool {
        self.from != self.to
    }

    pub fn grows(&self) -> bool {
        self.to.size_gib > self.from.size_gib
    }
}

impl NewVolume {
    pub fn order(&self, resources: &BTreeMap<String, StackResource>, instance: Option<&Instance>) -> VolumeOrder {
        let mut tags = self.tags.clone();
        if let Some(instance) = instance
            && self.copies_tags
        {
            tags.extend(instance.tags.clone().into_iter().filter(|(key, _)| !key.starts_with("aws:")));
        }
        VolumeOrder {
            zone: self.zone.clone(),
            spec: self.spec.clone(),
            encrypted: self.encrypted,
            kms_key_id: self.kms_key.as_ref().map(|key| key.resolve(resources)),
            snapshot_id: self.snapshot_id.clone(),
            tags,
        }
    }
}

impl GroupChange {
    /// Sorted, as `from` is.
    pub fn target(&self, resources: &BTreeMap<String, StackResource>) -> Vec<String> {
        let mut ids: Vec<_> = self.to.iter().map(|id| id.resolve(resources)).collect();
        ids.sort();
        ids.dedup();
        ids
    }
}

impl Id {
    pub fn known(&self) -> Option<&String> {
        if let Self::Known(id) = self { Some(id) } else { None }
    }

    /// A resource that does not exist gives its logical id, which EC2 then refuses.
    fn resolve(&self, resources: &BTreeMap<String, StackResource>) -> String {
        match self {
            Self::Known(id) => id.clone(),
            Self::Created { resource } => resources.get(resource).map_or(resource, |found| &found.physical_id).clone(),
        }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Known(id) => f.write_str(id),
            Self::Created { resource } => write!(f, "{resource} (new)"),
        }
    }
}
