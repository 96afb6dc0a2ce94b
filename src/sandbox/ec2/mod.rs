//! EC2: its state, and the calls that are common to all its kinds of resource.

mod images;
mod instances;
mod launch_templates;
mod modifications;
mod network;
mod performance;
mod snapshots;
mod volumes;

use std::collections::BTreeMap;

pub use images::Image;
pub use instances::{Instance, InstanceState, Settings};
pub use launch_templates::LaunchTemplate;
pub use network::{Address, Interface, InterfaceAttachment, SecurityGroup, Subnet};
pub use performance::Requested;
use serde::Serialize;
use serde_json::{Value, json};
pub use volumes::{AttachedBy, NewVolume};

use super::request::Params;
use super::wire::{ApiError, ApiResult, page, wildcard};
use super::world::World;

pub type Tags = BTreeMap<String, String>;

/// EC2 may return fewer results than were asked for (DOC), so a search comes in small pages.
const PAGE: usize = 20;
/// The regions that are listed as enabled. A call to any other is served too.
const REGIONS: [&str; 4] = ["ap-southeast-2", "eu-west-1", "us-east-1", "us-west-2"];

#[derive(Clone, Default, Serialize)]
pub struct Ec2 {
    pub instances: BTreeMap<String, Instance>,
    pub volumes: BTreeMap<String, volumes::Volume>,
    pub snapshots: BTreeMap<String, snapshots::Snapshot>,
    pub interfaces: BTreeMap<String, Interface>,
    pub addresses: BTreeMap<String, Address>,
    pub security_groups: BTreeMap<String, SecurityGroup>,
    pub subnets: BTreeMap<String, Subnet>,
    pub launch_templates: BTreeMap<String, LaunchTemplate>,
    pub images: BTreeMap<String, Image>,
    /// Whether the next snapshot ends in `error`.
    #[serde(skip)]
    pub fail_next_snapshot: bool,
    #[serde(skip)]
    pub zones_without_offerings: Vec<String>,
}

impl Ec2 {
    pub fn tags_of(&mut self, id: &str) -> Option<&mut Tags> {
        match id.split('-').next()? {
            "i" => self.instances.get_mut(id).map(|instance| &mut instance.tags),
            "vol" => self.volumes.get_mut(id).map(|volume| &mut volume.tags),
            "snap" => self.snapshots.get_mut(id).map(|snapshot| &mut snapshot.tags),
            _ => None,
        }
    }
}

impl World {
    pub fn call_ec2(&mut self, action: &str, params: &Params) -> ApiResult {
        // A dry run checks permissions only (DOC), before the id, the values or the rate (RECORDED-2).
        if params.flag("DryRun") {
            let message = "Request would have succeeded, but DryRun flag is set.";
            return Err(ApiError::new("DryRunOperation", message).status(412));
        }
        match action {
            "DescribeInstances" => self.describe_instances(params),
            "DescribeInstanceAttribute" => self.describe_instance_attribute(params),
            "DescribeInstanceCreditSpecifications" => self.describe_credit_specifications(params),
            "DescribeInstanceTypeOfferings" => self.describe_offerings(params),
            "ModifyInstanceAttribute" => self.modify_instance_attribute(params),
            "StopInstances" | "StartInstances" | "RebootInstances" | "TerminateInstances" => {
                self.change_instance_states(action, params)
            }
            "DescribeVolumes" => self.describe_volumes(params),
            "CreateVolume" => self.call_create_volume(params),
            "AttachVolume" => self.call_attach_volume(params),
            "DetachVolume" => self.call_detach_volume(params),
            "DeleteVolume" => self.delete_volume(params.require("VolumeId")?).map(|()| done()),
            "ModifyVolume" => self.call_modify_volume(params),
            "DescribeVolumesModifications" => self.describe_modifications(params),
            "CreateSnapshot" => self.create_snapshot(params),
            "DescribeSnapshots" => self.describe_snapshots(params),
            "DescribeNetworkInterfaces" => self.describe_interfaces(params),
            "ModifyNetworkInterfaceAttribute" => self.modify_interface_attribute(params),
            "DescribeSecurityGroups" => self.describe_security_groups(params),
            "DescribeLaunchTemplates" => self.describe_launch_templates(params),
            "DescribeLaunchTemplateVersions" => self.describe_launch_template_versions(params),
            "DescribeRegions" => Ok(json!({"regionInfo": REGIONS.map(|name| json!({"regionName": name}))})),
            "DescribeImages" => Ok(self.describe_images(params)),
            "CreateTags" | "DeleteTags" => self.change_tags(action, params),
            other => Err(ApiError::unknown_action(other)),
        }
    }

    fn change_tags(&mut self, action: &str, params: &Params) -> ApiResult {
        let changes = params.tags("Tag");
        check_tags(&changes)?;
        for id in params.list("ResourceId") {
            let invalid = || ApiError::new("InvalidID", format!("The ID '{id}' is not valid"));
            let tags = self.ec2.tags_of(&id).ok_or_else(invalid)?;
            match action {
                "CreateTags" => tags.extend(changes.clone()),
                _ => tags.retain(|key, _| !changes.contains_key(key)),
            }
        }
        Ok(done())
    }
}

/// DOC, "Tag restrictions".
fn check_tags(tags: &Tags) -> ApiResult<()> {
    match tags.keys().any(|key| key.starts_with("aws:")) {
        true => Err(invalid_value("Tag keys starting with 'aws:' are reserved for internal use")),
        false => Ok(()),
    }
}

fn tags_on_creation(params: &Params) -> ApiResult<Tags> {
    let tags = params.structures("TagSpecification").iter().flat_map(|group| group.tags("Tag")).collect();
    check_tags(&tags).map(|()| tags)
}

fn done() -> Value {
    json!({"return": true})
}

fn invalid_value(message: impl Into<String>) -> ApiError {
    ApiError::new("InvalidParameterValue", message)
}

fn tag_set(tags: &Tags) -> Value {
    tags.iter().map(|(key, value)| json!({"key": key, "value": value})).collect()
}

/// What a describe call searches.
struct Search<'a> {
    /// The parameter that lists ids.
    ids: &'a str,
    /// The element that holds the results.
    set: &'a str,
    not_found: fn(&str) -> ApiError,
    /// Each filter's name, and where its values are in a description.
    filters: &'a [(&'a str, &'a str)],
}

impl Search<'_> {
    /// An id that does not exist fails the call; a filter that matches nothing does not (DOC).
    fn select<T>(
        &self,
        params: &Params,
        all: &BTreeMap<String, T>,
        describe: impl Fn(&str, &T) -> Value,
    ) -> ApiResult<Vec<Value>> {
        let ids = params.list(self.ids);
        if let Some(missing) = ids.iter().find(|id| !all.contains_key(*id)) {
            return Err((self.not_found)(missing));
        }
        let listed = all.iter().filter(|(id, _)| ids.is_empty() || ids.contains(id));
        let mut found: Vec<Value> =
            listed.map(|(id, item)| describe(id, item)).filter(|item| !item.is_null()).collect();
        for filter in params.structures("Filter") {
            let (name, patterns) = (filter.require("Name")?, filter.list("Value"));
            let path = self.filters.iter().find(|(known, _)| *known == name).map(|(_, path)| *path);
            let (path, tag) = (path.or((name == "tag-key").then_some("tagSet/key")), name.strip_prefix("tag:"));
            if path.is_none() && tag.is_none() {
                return Err(invalid_value(format!("The filter '{name}' is invalid")));
            }
            found.retain(|item| {
                let tags = item["tagSet"].as_array().into_iter().flatten();
                let tagged =
                    tags.filter(|entry| entry["key"].as_str() == tag).flat_map(|entry| values_at(entry, "value"));
                let mut values = tagged.chain(path.into_iter().flat_map(|path| values_at(item, path)));
                values.any(|value| patterns.iter().any(|pattern| wildcard(pattern, &value)))
            });
        }
        Ok(found)
    }

    fn reply(&self, params: &Params, found: Vec<Value>) -> ApiResult {
        let (found, next) = page(found, params, if params.mentions(self.ids) { usize::MAX } else { PAGE })?;
        Ok(json!({self.set: found, "nextToken": next}))
    }
}

fn values_at(value: &Value, path: &str) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(|item| values_at(item, path)).collect(),
        _ if path.is_empty() => super::template::scalar(value).into_iter().collect(),
        _ => {
            let (first, rest) = path.split_once('/').unwrap_or((path, ""));
            values_at(&value[first], rest)
        }
    }
}
