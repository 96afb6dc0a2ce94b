//! How things stood at planning, for `verify` to compare with.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::aws::{Instance, Stack, StackResource};
use crate::digest::digest;
use crate::ids::{DeviceName, VolumeId};
use crate::inspect::{Facts, LiveSettings};
use crate::schema::restarts_instance;
use crate::template::{Value, is_secret, parameters_behind};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Baseline {
    /// The first event of the stack's latest operation.
    pub operation: Option<String>,
    /// Without the `NoEcho` ones.
    pub parameters: BTreeMap<String, String>,
    /// Digests, since an output or an id can repeat a secret.
    pub outputs: BTreeMap<String, String>,
    pub physical_ids: BTreeMap<String, String>,
    pub instances: BTreeMap<String, InstanceBaseline>,
    /// By logical id, digests of the settings whose correction would restart the instance. The digests tell a change
    /// by hand where the template's own value is hidden.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub fingerprints: BTreeMap<String, BTreeMap<String, String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InstanceBaseline {
    pub state: String,
    pub launch_time: Option<DateTime<Utc>>,
    pub properties: BTreeMap<String, String>,
    /// Volume ids by device.
    pub disks: BTreeMap<DeviceName, VolumeId>,
}

/// The `properties` of an instance that may be stored and shown, since no `NoEcho` parameter gives them.
pub fn without_secrets(
    root: &Value,
    logical_id: &str,
    properties: &BTreeMap<String, String>,
) -> BTreeMap<String, String> {
    let is_hidden = |name: &str| {
        let written = &root["Resources"][logical_id]["Properties"][name.split('.').next().unwrap_or(name)];
        parameters_behind(root, written).iter().any(|parameter| is_secret(&root["Parameters"][parameter]))
    };
    properties.iter().filter(|(name, _)| !is_hidden(name)).map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// The digests for `Baseline::fingerprints`, of the settings that could be read.
pub fn fingerprints(instance_id: &str, settings: &LiveSettings) -> BTreeMap<String, String> {
    let user_data = settings.user_data.as_ref().map(|bytes| ("UserData", format!("{bytes:?}")));
    // A stop and start may move an instance to another host by itself.
    let interrupts = |name: &str| name != "HostId" && restarts_instance(name.split('.').next().unwrap_or(name));
    let interrupting = settings.properties.iter().filter(|(name, _)| interrupts(name));
    let others = interrupting.map(|(name, value)| (name.as_str(), value.clone()));
    others.chain(user_data).map(|(name, value)| (name.to_owned(), digest(&format!("{instance_id} {value}")))).collect()
}

impl InstanceBaseline {
    pub fn new(instance: &Instance, properties: &BTreeMap<String, String>) -> Self {
        Self {
            state: instance.state.clone(),
            launch_time: instance.launch_time,
            properties: properties.clone(),
            disks: instance.disks.iter().map(|disk| (disk.device.clone(), disk.volume_id.clone())).collect(),
        }
    }
}

impl Baseline {
    pub fn of_stack(stack: &Stack, resources: &BTreeMap<String, StackResource>) -> Self {
        let shown = stack.parameters.iter().filter(|(_, value)| !value.starts_with("****"));
        Self {
            parameters: shown.map(|(name, value)| (name.clone(), value.clone())).collect(),
            outputs: stack.outputs.iter().map(|(key, value)| (key.clone(), digest(value))).collect(),
            physical_ids: resources.iter().map(|(id, found)| (id.clone(), digest(&found.physical_id))).collect(),
            ..Self::default()
        }
    }

    pub fn new(facts: &Facts) -> Self {
        let deployed = &facts.deployed;
        let survey = &deployed.survey;
        let mut baseline = Self::of_stack(&survey.stack, &survey.resources);
        // Not every endpoint masks what the template calls secret.
        baseline.parameters.retain(|name, _| deployed.scope.parameters.contains_key(name));
        baseline.operation = deployed.latest_operation.as_ref().map(|operation| operation.id.clone());
        for (logical_id, instance) in &survey.instances {
            let read = facts.instances.get(logical_id).map(|found| &found.settings);
            let live = read.map_or(&instance.properties, |read| &read.properties);
            let properties = without_secrets(deployed.root(), logical_id, live);
            baseline.instances.insert(logical_id.clone(), InstanceBaseline::new(instance, &properties));
            if let Some(settings) = read {
                baseline.fingerprints.insert(logical_id.clone(), fingerprints(&instance.id, settings));
            }
        }
        baseline
    }
}
