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
    /// The workflow whose steps stand wherever this one says nothing.
    extends: Option<Workflow>,
    steps: BTreeMap<String, StepText>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StepText {
    pub title: String,
    pub told: String,
    /// What a runbook says besides.
    #[serde(default)]
    pub by_hand: String,
    /// The step as shell commands, with `{{name}}` for what a runbook fills in.
    #[serde(default)]
    pub cli: String,
    /// A step that names none has those of the step that it extends.
    #[serde(default)]
    pub iam: Vec<Grant>,
}

/// IAM actions that a step needs on one kind of resource.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub on: Target,
    pub actions: Vec<String>,
    pub when: Option<Need>,
    /// CloudFormation makes the call for the caller.
    #[serde(default)]
    pub by_cloudformation: bool,
    /// Planning tries it, so a dry run needs it too.
    #[serde(default)]
    pub probed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Target {
    /// The action takes no resource, or which one cannot be known.
    Any,
    Stack,
    /// The stack and those nested in it.
    Family,
    Transform,
    Instance,
    Volume,
    Snapshot,
    /// A snapshot or a volume, only as it is created.
    Created,
    Interface,
    SecurityGroup,
    Parameter,
    Document,
    Bucket,
    Upload,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Need {
    /// The run updates the stack.
    Stack,
    Bucket,
    Nested,
    Snapshot,
    Grow,
    Wizard,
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
            let found = own.steps.entry(name).or_insert_with(|| step.clone());
            if found.iam.is_empty() {
                found.iam = step.iam;
            }
        }
        own
    }
}

impl Description {
    pub fn step(&self, name: &str) -> StepText {
        self.steps.get(name).cloned().unwrap_or_default()
    }

    /// Each grant, with its step's name.
    pub fn grants(&self) -> impl Iterator<Item = (&str, &Grant)> {
        self.steps.iter().flat_map(|(name, step)| step.iam.iter().map(move |grant| (name.as_str(), grant)))
    }
}
