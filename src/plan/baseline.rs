//! How things stood at planning, for `verify` to compare with.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::aws::{Instance, Stack, StackResource};
use crate::digest::digest;
use crate::inspect::{Facts, Settings};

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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InstanceBaseline {
    pub state: String,
    pub launch_time: Option<DateTime<Utc>>,
    pub properties: BTreeMap<String, String>,
    /// Volume ids by device.
    pub disks: BTreeMap<String, String>,
}

impl InstanceBaseline {
    pub fn new(instance: &Instance, settings: &Settings) -> Self {
        Self {
            state: instance.state.clone(),
            launch_time: instance.launch_time,
            properties: settings.properties.clone(),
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

    pub(super) fn new(facts: &Facts) -> Self {
        let deployed = &facts.deployed;
        let survey = &deployed.survey;
        let mut baseline = Self::of_stack(&survey.stack, &survey.resources);
        // Not every endpoint masks what the template calls secret.
        let visible = |name: &String| deployed.scope.parameters.contains_key(name);
        baseline.parameters.retain(|name, _| visible(name));
        baseline.operation = deployed.latest_operation.as_ref().map(|operation| operation.id.clone());
        for (logical_id, found) in &facts.instances {
            if let Some(instance) = survey.instances.get(logical_id) {
                baseline.instances.insert(logical_id.clone(), InstanceBaseline::new(instance, &found.settings));
            }
        }
        baseline
    }
}
