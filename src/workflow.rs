//! The words of each workflow, compiled in from `workflows/`.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::plan::{Step, Workflow};

/// A part of a workflow: a step of the run, or something that comes before one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Section {
    Plan,
    Trial,
    #[serde(untagged)]
    Step(Step),
}

/// What a runbook fills in for each `{{name}}`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Placeholder {
    Checks,
    Choice,
    Comparison,
    Expected,
    Guard,
    Imports,
    Known,
    Lock,
    Results,
    Stage,
    Target,
    Templates,
    Unchanged,
    Values,
    Volume,
}

/// Shell commands: pieces of text that each lead up to a placeholder, and the text after the last.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Commands {
    pieces: Vec<(String, Placeholder)>,
    tail: String,
}

impl TryFrom<String> for Commands {
    type Error = serde_yaml::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let mut pieces = Vec::new();
        let mut rest = text.as_str();
        while let Some((before, after)) = rest.split_once("{{") {
            let (name, after_placeholder) = after.split_once("}}").unwrap_or((after, ""));
            pieces.push((before.to_owned(), serde_yaml::from_str(name)?));
            rest = after_placeholder;
        }
        Ok(Self { pieces, tail: rest.to_owned() })
    }
}

impl Commands {
    pub fn filled(&self, value: impl Fn(Placeholder) -> String) -> String {
        let mut filled = String::new();
        for (text, placeholder) in &self.pieces {
            filled += text;
            filled += &value(*placeholder);
        }
        filled + &self.tail
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    /// The workflow whose steps stand wherever this one says nothing.
    extends: Option<Workflow>,
    steps: BTreeMap<Section, StepText>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StepText {
    pub title: String,
    pub told: String,
    /// What a runbook says besides.
    #[serde(default)]
    pub by_hand: String,
    #[serde(default)]
    pub cli: Commands,
    /// A step that names no grants has the grants of the step that it extends.
    #[serde(default)]
    pub iam: Vec<Grant>,
}

/// IAM actions that a step needs on one kind of resource.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub on: GrantScope,
    pub actions: Vec<String>,
    pub when: Option<Need>,
    /// CloudFormation makes the call for the caller.
    #[serde(default)]
    pub by_cloudformation: bool,
    /// Planning tries the actions, so a dry run needs them too.
    #[serde(default)]
    pub probed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GrantScope {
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
    Role,
    Key,
}

/// The case in which a grant is needed.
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
    /// No one stack is named, so stacks are found by an instance or a pattern.
    Search,
    Role,
    Key,
}

impl Workflow {
    pub fn describe(self) -> Description {
        let text = match self {
            Self::Resize => include_str!("../workflows/resize.yaml"),
            Self::Sync => include_str!("../workflows/sync.yaml"),
            Self::Apply => include_str!("../workflows/apply.yaml"),
            Self::Deploy => include_str!("../workflows/deploy.yaml"),
            Self::AddVolume => include_str!("../workflows/add-volume.yaml"),
            Self::SecurityGroups => include_str!("../workflows/security-groups.yaml"),
        };
        let mut own: Description = serde_yaml::from_str(text).expect("a test reads every workflow");
        let Some(base) = own.extends else { return own };
        for (section, inherited) in base.describe().steps {
            let step = own.steps.entry(section).or_insert_with(|| inherited.clone());
            if step.iam.is_empty() {
                step.iam = inherited.iam;
            }
        }
        own
    }
}

impl Description {
    pub fn step(&self, section: Section) -> StepText {
        self.steps.get(&section).cloned().unwrap_or_default()
    }

    /// Each grant, with its section.
    pub fn grants(&self) -> impl Iterator<Item = (Section, &Grant)> {
        self.steps.iter().flat_map(|(section, step)| step.iam.iter().map(move |grant| (*section, grant)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_workflow_loads_and_has_words_for_its_steps() {
        use Workflow::*;
        for workflow in [Resize, Sync, Apply, Deploy, AddVolume, SecurityGroups] {
            let is_used = |step: &Step| match step {
                Step::Undo => matches!(workflow, Apply | Deploy | SecurityGroups),
                Step::Update => matches!(workflow, Apply | Deploy),
                _ => true,
            };
            for step in Step::ALL.into_iter().filter(is_used) {
                assert_ne!(workflow.describe().step(Section::Step(step)).told, "", "{workflow:?} {step:?}");
            }
        }
    }

    #[test]
    fn an_unknown_step_or_placeholder_is_an_error() {
        let loads = |step: &str, cli: &str| {
            serde_yaml::from_str::<Description>(&format!("steps: {{{step}: {{title: a, told: b, cli: '{cli}'}}}}"))
                .is_ok()
        };
        assert!(loads("modify", "x {{volume}} y"));
        assert!(!loads("modfy", "x {{volume}} y") && !loads("modify", "x {{volme}} y"));
    }
}
