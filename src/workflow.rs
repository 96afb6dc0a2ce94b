//! The words of each workflow, compiled in from `workflows/`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Workflow {
    Resize,
    Sync,
    Apply,
    AddVolume,
    SecurityGroups,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    pub summary: String,
    /// The workflow whose steps stand wherever this one says nothing.
    extends: Option<Workflow>,
    steps: BTreeMap<String, StepText>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StepText {
    pub title: String,
    pub told: String,
}

impl Workflow {
    pub fn describe(self) -> Description {
        let text = match self {
            Self::Resize => include_str!("../workflows/resize.yaml"),
            Self::Sync => include_str!("../workflows/sync.yaml"),
            Self::Apply => include_str!("../workflows/apply.yaml"),
            Self::AddVolume => include_str!("../workflows/add-volume.yaml"),
            Self::SecurityGroups => include_str!("../workflows/security-groups.yaml"),
        };
        let mut own: Description = serde_yaml::from_str(text).expect("a test reads every workflow");
        for (name, step) in own.extends.map(|base| base.describe().steps).unwrap_or_default() {
            own.steps.entry(name).or_insert(step);
        }
        own
    }
}

impl Description {
    pub fn step(&self, name: &str) -> StepText {
        self.steps.get(name).cloned().unwrap_or_default()
    }
}
