//! Instances whose AMI still follows SSM. The day that it moves, a deployment with no edit replaces them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::inspect::Deployed;
use crate::schema::LATEST_VERSION;
use crate::template::{Path, Scope, Value, floating_names, parameters_behind, path, references};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FollowedImage {
    pub logical_id: String,
    /// The resource whose `ImageId` follows SSM: the instance, or its launch template.
    pub declared_in: String,
    pub ssm_key: String,
    /// The AMI that the instance has.
    pub image: String,
    pub is_windows: bool,
}

pub fn followed_images(deployed: &Deployed) -> Vec<FollowedImage> {
    let typed = deployed.ssm_parameters();
    let alive = deployed.survey.instances.iter().filter(|(_, instance)| instance.is_alive());
    let followed = alive.filter_map(|(logical_id, instance)| {
        let (field, ssm_key) = image_from_ssm(deployed.root(), &deployed.scope, &typed, logical_id)?;
        Some(FollowedImage {
            logical_id: logical_id.clone(),
            declared_in: field.key(1).unwrap_or_default().to_owned(),
            ssm_key,
            image: instance.property("ImageId").to_owned(),
            is_windows: instance.is_windows,
        })
    });
    followed.collect()
}

/// Where an instance's AMI is written, and the SSM key that it follows. `typed` has the keys of SSM-typed parameters.
pub fn image_from_ssm(
    root: &Value,
    scope: &Scope,
    typed: &BTreeMap<String, String>,
    logical_id: &str,
) -> Option<(Path, String)> {
    ssm_key_at(root, scope, typed, &image_field(root, logical_id)?)
}

/// The node at `field`, within the branches in effect, and the SSM key that it follows.
pub fn ssm_key_at(
    root: &Value,
    scope: &Scope,
    typed: &BTreeMap<String, String>,
    field: &Path,
) -> Option<(Path, String)> {
    let field = scope.follow(root, field).unwrap_or(field.clone());
    let node = field.find(root)?;
    let through_parameter = parameters_behind(root, node).iter().find_map(|name| typed.get(name).cloned());
    let key = through_parameter.or_else(|| floating_names(&scope.text(root, node)?).pop())?;
    Some((field, key))
}

/// The instance's own `ImageId`, or that of a launch template whose latest version it takes.
pub fn image_field(root: &Value, logical_id: &str) -> Option<Path> {
    let properties = path!["Resources", logical_id, "Properties"];
    if properties.join("ImageId").find(root).is_some() {
        return Some(properties.join("ImageId"));
    }
    let uses = references(properties.join("LaunchTemplate").find(root)?);
    let latest = uses.into_iter().find(|found| found.attribute.as_deref() == Some(LATEST_VERSION))?;
    Some(path!["Resources", latest.target, "Properties", "LaunchTemplateData", "ImageId"])
}
