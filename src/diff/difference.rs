//! What can differ between two templates, and what a deployment does about each.

use serde_json::Value;

use crate::template::Path;

#[derive(Clone, Debug)]
pub struct Difference {
    /// The logical id.
    pub resource: String,
    /// A path within the resolved properties. It is empty for a whole resource.
    pub property: Path,
    pub kind: Kind,
}

/// What it takes to deploy a difference, from the mildest to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    /// CloudFormation updates it without harm.
    Ordinary,
    /// CloudFormation would replace the instance, and a run makes the change with the instance alive.
    InPlace,
    /// Nobody edited it: a value from SSM has moved.
    Moved,
    Restart,
    Destructive,
    Fails,
}

#[derive(Clone, Debug)]
pub enum Kind {
    /// The mapping of a volume that the instance has is edited, or written for the first time.
    Volume(DiskEdit),
    /// The mapping of the new disk.
    DiskAdded(Value),
    /// The name of its device.
    DiskRemoved(Value),
    DisksReordered,
    /// The name of the device. This is the one key of a mapping that CloudFormation updates.
    DeleteOnTermination(Value),
    Replaced(Replacement),
    Restart,
    /// The new `InstanceType` cannot run the instance's AMI.
    Architecture,
    /// An instance, or a resource that holds data, leaves the stack.
    Departure(Departure),
    TypeChanged,
    /// A resource that holds data is replaced.
    DataReplaced,
    /// The same, over a property that replaces it only for some values.
    DataMayBeReplaced,
    /// A property of an `AWS::EC2::Volume` that no update can change.
    FixedInVolume,
    /// The size that an `AWS::EC2::Volume` has, which is more than the template asks for.
    VolumeShrinks(u32),
    /// The id of the volume, which leaves its instance.
    Detached(Value),
    /// The instances of an Auto Scaling group are replaced or terminated.
    GroupRenewed,
    /// An SSM document that has a name of its own would have to be replaced.
    NamedDocument,
}

#[derive(Clone, Debug)]
pub struct DiskEdit {
    /// Null for a volume that had no mapping.
    pub before: Value,
    pub after: Value,
    /// Where the mapping is within the resolved properties.
    pub place: Path,
    /// The fields that differ, such as `Ebs.VolumeSize`.
    pub fields: Vec<Path>,
    /// Those of them that ModifyVolume cannot change, and that are not true of the volume already.
    pub unreachable: Vec<Path>,
    /// The size that the volume has, if the mapping asks for less.
    pub shrinks_from: Option<u32>,
}

/// Why a property replaces an instance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Replacement {
    CreateOnly,
    /// It refers to a resource that is replaced.
    Dependency,
    GroupSet,
    /// `SecurityGroups` gives way to `SecurityGroupIds`.
    GroupsById,
    /// The new value is the one that the instance has.
    Corrected,
    LaunchTemplateVersion,
    MovedAmi,
    /// Only a change between dedicated and host is taken to keep the instance.
    Tenancy,
    /// The update needs a stop, which an instance store does not survive.
    InstanceStore,
}

/// How a resource leaves its stack.
#[derive(Clone, Debug)]
pub enum Departure {
    Removed,
    /// The logical id of a new resource that has the same properties, or the same path in a CDK app.
    Renamed(String),
    ConditionIsFalse,
    /// Its condition is not what it was, and cannot be decided.
    ConditionIsUnknown,
}

impl Difference {
    pub fn class(&self) -> Class {
        match &self.kind {
            Kind::DeleteOnTermination(_) => Class::Ordinary,
            Kind::Volume(DiskEdit { shrinks_from: Some(_), .. })
            | Kind::Architecture
            | Kind::TypeChanged
            | Kind::FixedInVolume
            | Kind::VolumeShrinks(_)
            | Kind::NamedDocument => Class::Fails,
            Kind::Volume(edit) if edit.unreachable.is_empty() => Class::InPlace,
            Kind::DiskAdded(mapping) if mapping.get("Ebs").is_some() => Class::InPlace,
            Kind::DisksReordered
            | Kind::Replaced(Replacement::GroupSet | Replacement::GroupsById | Replacement::Corrected) => {
                Class::InPlace
            }
            Kind::Replaced(Replacement::MovedAmi) => Class::Moved,
            Kind::Restart | Kind::GroupRenewed => Class::Restart,
            Kind::Volume(_)
            | Kind::DiskAdded(_)
            | Kind::DiskRemoved(_)
            | Kind::Replaced(_)
            | Kind::Departure(_)
            | Kind::DataReplaced
            | Kind::DataMayBeReplaced
            | Kind::Detached(_) => Class::Destructive,
        }
    }

    /// `apply` makes an edit in place, and holds a moved value where it is.
    pub fn is_within_apply(&self) -> bool {
        matches!(self.class(), Class::InPlace | Class::Moved)
    }

    /// Whether CloudFormation, left to itself, replaces the instance over it.
    pub fn replaces_instance(&self) -> bool {
        match self.kind {
            Kind::Volume(_) | Kind::DiskAdded(_) | Kind::DiskRemoved(_) | Kind::DisksReordered | Kind::Replaced(_) => {
                true
            }
            Kind::DeleteOnTermination(_)
            | Kind::Restart
            | Kind::Architecture
            | Kind::Departure(_)
            | Kind::TypeChanged
            | Kind::DataReplaced
            | Kind::DataMayBeReplaced
            | Kind::FixedInVolume
            | Kind::VolumeShrinks(_)
            | Kind::Detached(_)
            | Kind::GroupRenewed
            | Kind::NamedDocument => false,
        }
    }
}
