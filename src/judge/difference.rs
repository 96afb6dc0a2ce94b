//! What can differ between two templates, and what a deployment does about each.

use serde_json::Value;

use super::verdict::{Verdict, WorstCase};
use crate::template::Path;

#[derive(Clone, Debug)]
pub struct Difference {
    /// The logical id.
    pub resource: String,
    /// A path within the resolved properties. The path is empty for a whole resource.
    pub property: Path,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    /// The mapping of a volume that the instance has is edited, or written for the first time.
    Volume(DiskEdit),
    /// The mapping of the new disk.
    DiskAdded(Value),
    /// The device name of the removed disk.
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
    /// A property changes that replaces a resource that holds data, but only for some values.
    DataMayBeReplaced,
    /// A secret gets a new random value.
    SecretRegenerated,
    /// A stack set or a provisioned product deletes stacks.
    StacksDeleted,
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
    /// The differing fields that ModifyVolume cannot change, and that are not true of the volume already.
    pub unreachable: Vec<Path>,
    /// The size that the volume has, if the mapping asks for less.
    pub shrinks_from: Option<u32>,
}

/// Why a property replaces an instance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Replacement {
    CreateOnly,
    /// The property refers to a resource that is replaced.
    Dependency,
    GroupSet,
    /// `SecurityGroups` gives way to `SecurityGroupIds`.
    GroupsById,
    /// The property is edited or dropped, and the instance fits it all the same.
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
    /// The logical id of a new resource that has the same properties or the same path in a CDK app, or that alone has
    /// the same type.
    Renamed(String),
    ConditionIsFalse,
    /// The resource's condition is not what it was, and cannot be decided.
    ConditionIsUnknown,
}

impl Difference {
    pub fn verdict(&self) -> Verdict {
        match &self.kind {
            Kind::DeleteOnTermination(_) => Verdict::Ordinary,
            Kind::Volume(DiskEdit { shrinks_from: Some(_), .. })
            | Kind::Architecture
            | Kind::TypeChanged
            | Kind::FixedInVolume
            | Kind::VolumeShrinks(_)
            | Kind::NamedDocument => Verdict::Fails,
            Kind::Volume(edit) if edit.unreachable.is_empty() => Verdict::InPlace,
            Kind::DiskAdded(mapping) if mapping.get("Ebs").is_some() => Verdict::InPlace,
            Kind::DisksReordered
            | Kind::Replaced(Replacement::GroupSet | Replacement::GroupsById | Replacement::Corrected) => {
                Verdict::InPlace
            }
            Kind::Replaced(Replacement::MovedAmi) => Verdict::Held,
            Kind::DataMayBeReplaced | Kind::Departure(Departure::ConditionIsUnknown) => {
                Verdict::Unknown(WorstCase::Removal)
            }
            // A group that leaves the stack takes its instances along, and gets no new ones.
            Kind::GroupRenewed if self.property.segments().is_empty() => Verdict::Loses,
            Kind::Restart | Kind::GroupRenewed => Verdict::Restarts,
            Kind::Volume(_)
            | Kind::DiskAdded(_)
            | Kind::DiskRemoved(_)
            | Kind::Replaced(_)
            | Kind::Departure(_)
            | Kind::DataReplaced
            | Kind::SecretRegenerated
            | Kind::StacksDeleted
            | Kind::Detached(_) => Verdict::Loses,
        }
    }

    /// What is at stake if the difference may or may not be real.
    pub fn worst_case(&self) -> WorstCase {
        let is_of_whole_resource = self.property.segments().is_empty();
        match &self.kind {
            Kind::DeleteOnTermination(_)
            | Kind::TypeChanged
            | Kind::FixedInVolume
            | Kind::VolumeShrinks(_)
            | Kind::NamedDocument => WorstCase::Harmless,
            Kind::Replaced(Replacement::Tenancy | Replacement::InstanceStore)
            | Kind::Volume(_)
            | Kind::DiskAdded(_)
            | Kind::DiskRemoved(_)
            | Kind::DisksReordered
            | Kind::SecretRegenerated
            | Kind::StacksDeleted => WorstCase::Loss,
            Kind::Detached(_) if self.property.key(0) == Some("Volumes") => WorstCase::Loss,
            Kind::GroupRenewed if is_of_whole_resource => WorstCase::Removal,
            Kind::Restart | Kind::Architecture | Kind::GroupRenewed => WorstCase::Restart,
            Kind::Replaced(_)
            | Kind::Departure(_)
            | Kind::DataReplaced
            | Kind::DataMayBeReplaced
            | Kind::Detached(_) => WorstCase::Removal,
        }
    }

    /// `apply` makes an edit in place, and holds a moved value where it is.
    pub fn is_within_apply(&self) -> bool {
        matches!(self.verdict(), Verdict::InPlace | Verdict::Held)
    }

    /// Whether CloudFormation, left to itself, replaces the instance over this difference.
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
            | Kind::SecretRegenerated
            | Kind::StacksDeleted
            | Kind::FixedInVolume
            | Kind::VolumeShrinks(_)
            | Kind::Detached(_)
            | Kind::GroupRenewed
            | Kind::NamedDocument => false,
        }
    }
}
