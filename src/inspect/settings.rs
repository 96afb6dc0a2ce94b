//! The live settings of an instance that an import could disturb.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::deployed::versioned_name;
use super::user_data::stated_user_data;
use super::{Gaps, unless_refused};
use crate::aws::{Aws, AwsResult, Instance, LaunchSource};
use crate::ids::DeviceName;
use crate::template::symbol::is_known_text;
use crate::template::{Scope, dynamic_references};

#[derive(Clone, Default)]
pub struct LiveSettings {
    /// By the name of the template's property.
    pub properties: BTreeMap<String, String>,
    /// `None` if it could not be read. UserData may hold secrets: never store or print it.
    pub user_data: Option<Vec<u8>>,
    /// What each `{{resolve:ssm:…}}` in the template's own settings gives now.
    pub references: BTreeMap<String, String>,
    /// The devices that the AMI and the launch template give, read only for an instance with `Volumes`.
    pub launch_devices: BTreeSet<DeviceName>,
}

impl LiveSettings {
    pub async fn read(aws: &Aws, instance: &Instance, gaps: &Gaps) -> AwsResult<Self> {
        const UNCHECKED: &str = "UserData and two other settings cannot be compared with the template";
        let id = &instance.id;
        let (user_data, protection, shutdown) =
            tokio::join!(aws.user_data(id), aws.termination_protection(id), aws.shutdown_behavior(id));
        let mut properties = instance.properties.clone();
        if let Some(protected) = gaps.tolerate(protection, UNCHECKED)? {
            properties.insert("DisableApiTermination".into(), protected.to_string());
        }
        if let Some(behavior) = gaps.tolerate(shutdown, UNCHECKED)? {
            properties.insert("InstanceInitiatedShutdownBehavior".into(), behavior);
        }
        let user_data = gaps.tolerate(user_data, UNCHECKED)?.and_then(|encoded| STANDARD.decode(encoded).ok());
        Ok(Self { properties, user_data, ..Self::default() })
    }

    /// Also looks up what a comparison with the resource `logical_id` needs.
    pub async fn read_for(
        aws: &Aws,
        instance: &Instance,
        (root, scope, logical_id): (&Value, &Scope, &str),
        gaps: &Gaps,
    ) -> AwsResult<Self> {
        let mut settings = Self::read(aws, instance, gaps).await?;
        let written = &root["Resources"][logical_id]["Properties"];
        let nodes = settings.properties.keys().filter_map(|name| name.split('.').try_fold(written, Value::get));
        let texts = nodes.filter_map(|node| scope.text(root, node)).chain(stated_user_data(root, scope, logical_id));
        let found = dynamic_references(&texts.collect()).into_iter();
        for found in found.filter(|found| found.service == "ssm" && is_known_text(&found.name)) {
            let name = versioned_name(&found.name, found.version.as_deref());
            let now = gaps.tolerate(aws.ssm_parameter(&name).await, "values from SSM cannot be compared")?;
            if let Some(now) = now.flatten() {
                settings.references.insert(found.text, now.value);
            }
        }
        if written.get("Volumes").is_some()
            && let Some(launch) = launched_with(aws, &root["Resources"][logical_id], instance).await?
        {
            settings.launch_devices = launch.disks.into_keys().collect();
        }
        Ok(settings)
    }

    /// `text` with the references that are known filled in.
    pub fn resolved(&self, text: &str) -> String {
        self.references.iter().fold(text.to_owned(), |text, (reference, value)| text.replace(reference, value))
    }
}

/// What the AMI and the launch template together gave to the instance of `resource`. `None` if that cannot be told.
pub async fn launched_with(aws: &Aws, resource: &Value, instance: &Instance) -> AwsResult<Option<LaunchSource>> {
    let Some(mut source) = unless_refused(aws.image(instance.property("ImageId")).await)?.flatten() else {
        return Ok(None);
    };
    let Some((id, version)) = launch_template_of(instance) else {
        let has_unknown_launch_template = resource["Properties"].get("LaunchTemplate").is_some();
        return Ok(if has_unknown_launch_template { None } else { Some(source) });
    };
    let Some(launch_template) = unless_refused(aws.launch_template(id, version).await)? else { return Ok(None) };
    for (device, given) in launch_template.disks {
        let disk = source.disks.entry(device).or_default();
        disk.size_gib = given.size_gib.or(disk.size_gib);
        disk.volume_type = given.volume_type.or(disk.volume_type.take());
    }
    source.settings.extend(launch_template.settings);
    source.user_data = launch_template.user_data;
    Ok(Some(source))
}

/// The id and the version of the launch template that EC2 has tagged the instance with.
pub fn launch_template_of(instance: &Instance) -> Option<(&String, &String)> {
    let tag = |name| instance.tags.get(&format!("aws:ec2launchtemplate:{name}"));
    tag("id").zip(tag("version"))
}

impl fmt::Debug for LiveSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LiveSettings").field("properties", &self.properties).finish_non_exhaustive()
    }
}
