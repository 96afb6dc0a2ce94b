//! Instances whose AMI still follows SSM. The day that it moves, a deployment with no edit replaces them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::inspect::Deployed;
use crate::template::{Path, floating_names, parameters_behind, path, references};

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
    let (root, scope) = (deployed.root(), &deployed.scope);
    let mut followed = Vec::new();
    for (logical_id, instance) in deployed.survey.instances.iter().filter(|(_, instance)| instance.is_alive()) {
        let Some(field) = image_field(deployed, logical_id) else { continue };
        let Some(node) = scope.follow(root, &field).unwrap_or(field.clone()).find(root) else { continue };
        let through_parameter = parameters_behind(root, node).iter().find_map(|name| typed.get(name).cloned());
        let Some(ssm_key) = through_parameter.or_else(|| floating_names(&scope.text(root, node)?).pop()) else {
            continue;
        };
        followed.push(FollowedImage {
            logical_id: logical_id.clone(),
            declared_in: field.key(1).unwrap_or_default().to_owned(),
            ssm_key,
            image: instance.property("ImageId").to_owned(),
            is_windows: instance.is_windows,
        });
    }
    followed
}

/// The instance's own `ImageId`, or that of a launch template whose latest version it takes.
fn image_field(deployed: &Deployed, logical_id: &str) -> Option<Path> {
    let properties = path!["Resources", logical_id, "Properties"];
    if deployed.template.get(&properties.join("ImageId")).is_some() {
        return Some(properties.join("ImageId"));
    }
    let uses = references(deployed.template.get(&properties.join("LaunchTemplate"))?);
    let latest = uses.into_iter().find(|found| found.attribute.as_deref() == Some("LatestVersionNumber"))?;
    Some(path!["Resources", latest.target, "Properties", "LaunchTemplateData", "ImageId"])
}
