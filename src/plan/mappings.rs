//! The block device mappings that one stack has in effect.

use std::cell::OnceCell;

use serde_json::Value;

use super::scoped::Scoped;
use crate::ebs::device::match_device;
use crate::inspect::{Attached, Facts};
use crate::problem::{Code, Problem};
use crate::template::mappings::{BLOCK_DEVICE_MAPPINGS, MappingList};
use crate::template::{Path, path, plain_text};

#[derive(Clone, Debug)]
pub struct Mappings {
    /// Where the list is, or would be, inside the active branch of any `Fn::If`.
    pub list: Path,
    pub items: Vec<ActiveMapping>,
}

#[derive(Clone, Debug)]
pub struct ActiveMapping {
    pub path: Path,
    /// `None` if the name depends on a value that is not known.
    pub device: Option<String>,
    /// Where the mapping's `Ebs` block is, if it has one.
    pub ebs: Option<Path>,
}

impl Mappings {
    /// The instance's own mappings that are in effect.
    pub fn read(&Scoped { root, scope }: &Scoped, logical_id: &str) -> Result<Self, Problem> {
        let properties = path!["Resources", logical_id, "Properties"];
        let open_condition = OnceCell::new();
        let decide = |condition: &Value| {
            let name = plain_text(condition);
            let holds = scope.condition(root, &name);
            if holds.is_none() {
                open_condition.set(name).ok();
            }
            holds
        };
        let found = MappingList::read(root, &properties, &decide);
        if let Some(condition) = open_condition.get() {
            let list = properties.join(BLOCK_DEVICE_MAPPINGS);
            let message = format!("{list} depends on the condition {condition}, whose value is not known");
            return Err(Problem::new(Code::Unsupported, message).hint(
                "A condition on a NoEcho parameter cannot be read. Deploy that branch without the Fn::If first.",
            ));
        }
        check_mappings_are_written_out(&found)?;
        let items = found.mappings.into_iter().map(|mut mapping| ActiveMapping {
            device: scope.text(root, &mapping.entry["DeviceName"]),
            ebs: mapping.ebs.pop(),
            path: mapping.path,
        });
        Ok(Self { items: items.collect(), list: found.places.into_iter().next().unwrap_or_default() })
    }

    /// Names the one mapping whose `DeviceName` is unknown, if only one disk can have come from it.
    pub fn name_by_elimination(&mut self, facts: &Facts, logical_id: &str) {
        let survey = &facts.deployed.survey;
        let inherited = facts.instances.get(logical_id).and_then(|found| found.inherited.as_ref());
        let unnamed: Vec<_> = self.items.iter().filter(|mapping| mapping.device.is_none()).collect();
        let [ActiveMapping { ebs: Some(block), .. }] = unnamed[..] else { return };
        let stated = |key: &str| Scoped::of(&facts.deployed).text_at(&block.join(key));
        let fits = |found: &Attached| {
            let deletion_fits = match stated("DeleteOnTermination") {
                Some(flag) => flag.eq_ignore_ascii_case("true") == found.disk.delete_on_termination,
                None => found.is_root() || found.disk.delete_on_termination,
            };
            found.logical_id == logical_id
                && self.find(&found.disk.device).is_none()
                && survey.volume_resource(&found.volume.id).is_none()
                && stated("VolumeSize").is_none_or(|size| size == found.volume.spec.size_gib.to_string())
                && deletion_fits
        };
        // A disk that the AMI does not explain must come from a mapping.
        let is_explained =
            |found: &Attached| found.is_root() || inherited.is_some_and(|disks| disks.contains_key(&found.disk.device));
        let (explained, unexplained): (Vec<_>, Vec<_>) = survey.attached().filter(fits).partition(is_explained);
        let candidates = if unexplained.is_empty() { explained } else { unexplained };
        let [only] = &candidates[..] else { return };
        for mapping in self.items.iter_mut().filter(|mapping| mapping.device.is_none()) {
            mapping.device = Some(only.disk.device.to_string());
        }
    }

    pub fn find(&self, device: &str) -> Option<&ActiveMapping> {
        match_device(&self.items, |mapping| mapping.device.as_ref(), device)
    }
}

pub fn check_mappings_are_written_out(list: &MappingList) -> Result<(), Problem> {
    let Some(path) = &list.computed else { return Ok(()) };
    let message = format!("{path} is not written out as mappings, so it has no place for the new value");
    Err(Problem::new(Code::Unsupported, message)
        .hint("Write the same mappings out in the template, each with its DeviceName, and deploy that first."))
}
