//! The volumes that a template declares for an instance, in every branch that may be the deployed one.

use std::collections::BTreeSet;
use std::fmt;
use std::mem::discriminant;

use serde_json::Value;

use super::values::OfflineValues;
use crate::ebs::device::looks_like_root;
use crate::plan::check_mappings_are_written_out;
use crate::problem::Problem;
use crate::schema::{LAUNCH_TEMPLATE, VOLUME, VOLUME_ATTACHMENT};
use crate::template::intrinsic::items;
use crate::template::symbol::Text;
use crate::template::{Path, path, references};

/// How the runbook finds a volume on its instance.
#[derive(Clone, Debug, PartialEq)]
pub enum Device {
    Named(Text),
    Root,
    /// The device's name is computed from what only AWS knows, so the instance must have only one volume.
    Only,
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => name.fmt(f),
            Self::Root => f.write_str("the root volume"),
            Self::Only => f.write_str("the volume"),
        }
    }
}

/// Where a volume's settings are written.
#[derive(Clone, Debug, PartialEq)]
pub enum Declaration {
    /// The `Ebs` block of one of the instance's mappings.
    Own(Path),
    /// The `Ebs` block of a mapping in its launch template.
    Launch(Path),
    /// An `AWS::EC2::Volume`, by logical id.
    Resource(String),
    /// Nowhere: the AMI or a launch template outside the stack gives it.
    Outside,
}

/// One mention of a device.
pub struct DeviceMention {
    pub name: Value,
    pub place: Declaration,
}

/// A chosen volume, which has several places if a condition that is not known selects among them.
pub struct Declared {
    pub logical_id: String,
    pub device: Device,
    /// The `DeviceName` of a mapping that has to be added.
    pub name: Value,
    pub places: Vec<Declaration>,
}

impl Declared {
    pub fn is_same_volume(&self, other: &Self) -> bool {
        let is_told_by_name = self.places == [Declaration::Outside];
        self.logical_id == other.logical_id
            && self.places == other.places
            && (!is_told_by_name || self.name == other.name)
    }
}

/// The volumes that the template gives one instance.
pub struct InstanceVolumes<'a> {
    pub values: &'a OfflineValues,
    pub logical_id: &'a str,
    /// In order of precedence: the instance's mappings, those of its launch template, and its attached volumes.
    pub entries: Vec<DeviceMention>,
    /// Whether a launch template from outside may give more.
    pub has_outside_launch_template: bool,
}

impl<'a> InstanceVolumes<'a> {
    pub fn read(values: &'a OfflineValues, logical_id: &'a str) -> Result<Self, Problem> {
        let root = values.root();
        let properties = &root["Resources"][logical_id]["Properties"];
        let mut entries = mappings(values, &path!["Resources", logical_id, "Properties"], Declaration::Own)?;
        let launch_templates = named_in(root, &properties["LaunchTemplate"], LAUNCH_TEMPLATE);
        for id in &launch_templates {
            let data = path!["Resources", id, "Properties", "LaunchTemplateData"];
            entries.extend(mappings(values, &data, Declaration::Launch).unwrap_or_default());
        }

        let is_ours =
            |attachment: &&Value| references(&attachment["InstanceId"]).iter().any(|found| found.target == logical_id);
        let attachments = values.deployed.template.resources().map(|(_, resource)| resource);
        let attachments = attachments.filter(|resource| resource["Type"] == VOLUME_ATTACHMENT);
        let attachments = attachments.map(|resource| &resource["Properties"]).filter(is_ours);
        for attachment in attachments.chain(items(&properties["Volumes"])) {
            for id in named_in(root, &attachment["VolumeId"], VOLUME) {
                entries.push(DeviceMention { name: attachment["Device"].clone(), place: Declaration::Resource(id) });
            }
        }
        let has_outside_launch_template = launch_templates.is_empty() && properties.get("LaunchTemplate").is_some();
        Ok(Self { values, logical_id, entries, has_outside_launch_template })
    }
}

impl DeviceMention {
    pub fn has_same_precedence(&self, other: &Self) -> bool {
        discriminant(&self.place) == discriminant(&other.place)
    }

    /// Each name that the device can have, through `Fn::If`. `None` is one that is not known.
    pub fn possible_names(&self, values: &OfflineValues) -> Vec<Option<String>> {
        fn names(values: &OfflineValues, node: &Value) -> Vec<Option<String>> {
            match (values.known(node), node["Fn::If"].as_array()) {
                (None, Some(arguments)) => arguments.iter().skip(1).flat_map(|branch| names(values, branch)).collect(),
                (known, _) => vec![known],
            }
        }
        names(values, &self.name)
    }

    /// Whether the device is the root under any parameters, as far as a name can tell.
    pub fn is_surely_root(&self, values: &OfflineValues) -> bool {
        self.name.to_string().contains("RootDevice")
            || self.possible_names(values).iter().all(|name| name.as_deref().is_some_and(is_root_name))
    }

    /// Whether the device is the root if the Defaults hold.
    pub fn is_likely_root(&self, values: &OfflineValues) -> bool {
        self.is_surely_root(values) || values.likely(&self.name).is_some_and(|name| is_root_name(&name))
    }

    pub fn describe(&self, values: &OfflineValues) -> String {
        let name = match (values.known(&self.name), values.likely(&self.name)) {
            (Some(name), _) => name,
            (None, Some(name)) => format!("{name}  (by default)"),
            (None, None) => self.name.to_string(),
        };
        match &self.place {
            Declaration::Launch(block) => format!("{name}  from {}", block.key(1).unwrap_or_default()),
            Declaration::Resource(id) => format!("{name}  {id}"),
            Declaration::Own(_) | Declaration::Outside => name,
        }
    }
}

/// `/dev/sda2` has the root's drive letter, and is never the root.
pub fn is_root_name(name: &str) -> bool {
    looks_like_root(name) && name.ends_with(['a', '1'])
}

/// The resources of this `kind` that `node` refers to.
fn named_in(root: &Value, node: &Value, kind: &str) -> BTreeSet<String> {
    references(node).into_iter().map(|found| found.target).filter(|id| root["Resources"][id]["Type"] == kind).collect()
}

fn mappings(
    values: &OfflineValues,
    properties: &Path,
    place: fn(Path) -> Declaration,
) -> Result<Vec<DeviceMention>, Problem> {
    let list = values.mappings(properties);
    check_mappings_are_written_out(&list)?;
    let blocks = list.mappings.iter().flat_map(|mapping| mapping.ebs.iter().map(|block| (mapping.entry, block)));
    Ok(blocks
        .map(|(entry, block)| DeviceMention { name: entry["DeviceName"].clone(), place: place(block.clone()) })
        .collect())
}
