//! What a run has done so far. This is the state file: `state/` has its schema.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Step;
use crate::digest::digest;
use crate::guest;
use crate::plan::{Baseline, Change, Marker, Outcome, Plan, Recipe, Stage};
use crate::problem::Problem;
use crate::template::Template;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct State {
    pub id: String,
    pub started: DateTime<Utc>,
    pub plan: Plan,
    pub marker: Marker,
    pub baseline: Baseline,
    /// Of the template beside this file.
    pub original_digest: Option<String>,
    pub sources: Sources,
    #[serde(flatten)]
    pub progress: Progress,
}

/// The user's own files, to be edited at the end.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Sources {
    pub template: Option<PathBuf>,
    pub parameters: Option<PathBuf>,
    /// The environment to edit, if `parameters` is a SAM configuration.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_env: Option<String>,
    pub write: bool,
    /// The user's template, if it came through a pipe or is not the one that the stack holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The edits for `text`, where the plan's own do not fit it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recipe: Option<Recipe>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Progress {
    pub done: Vec<Step>,
    pub aborting: bool,
    /// Absent while the run is open.
    pub ending: Option<Ending>,
    /// How many change set names and tokens have been used. Each is `cfn-inplace-<run>-<step>-<number>`.
    pub attempts: u32,
    /// The tokens that were sent from this file. Any other with the run's id comes from a recovery elsewhere.
    pub tokens: BTreeSet<String>,
    /// The step whose stack operation was sent, and has not been seen to end.
    pub in_flight: Option<Step>,
    /// The ARN of the change set that was last sent for execution.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub executing: Option<String>,
    /// Whether any stack operation of this run has started, even one that rolled back.
    pub operated: bool,
    /// Whether someone stopped or started an instance of the plan while no step was running.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub restarted_meanwhile: bool,
    /// Whether the stack may hold the stand-in policy instead of its own.
    pub policy_swapped: bool,
    /// What the latest `import` or `restore` was made from.
    pub outcome: Outcome,
    /// The digest of what was last uploaded for each stage. Empty while an upload is under way.
    pub uploads: BTreeMap<Stage, String>,
    /// The calls to EC2 that were sent, by the change's key.
    pub requests: BTreeMap<String, Request>,
    /// The keys of the changes that `modify` has seen take effect.
    pub made: BTreeSet<String>,
    /// Those of them that were still `modifying` or `attaching` when the instance had to go back.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unsettled: BTreeSet<String>,
    /// The ids of new volumes, by the change's key.
    pub created: BTreeMap<String, String>,
    /// AWS's reasons, by the change's key.
    pub refused: BTreeMap<String, String>,
    /// By volume id. `null` is a snapshot that was asked for, with no answer yet.
    pub snapshots: BTreeMap<String, Option<String>>,
    /// The ids of the commands that grow file systems, and what they reported, by volume id.
    pub commands: BTreeMap<String, String>,
    pub filesystems: BTreeMap<String, guest::Report>,
    /// What went wrong without leaving the run open.
    pub failures: Vec<Problem>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Request {
    /// When the volume's modification before ours began, which tells the two apart.
    pub previous: Option<DateTime<Utc>>,
    pub accepted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// Every change was made, and the template says so.
    Finished,
    /// Some changes were made, or the template does not say all of them.
    Partial,
    /// All is as it was.
    Undone,
    /// Someone else's deployment took the stack over, and it was left to them.
    Abandoned,
}

impl std::ops::Deref for State {
    type Target = Progress;

    fn deref(&self) -> &Progress {
        &self.progress
    }
}

impl std::ops::DerefMut for State {
    fn deref_mut(&mut self) -> &mut Progress {
        &mut self.progress
    }
}

/// Sorts by time, and is valid in the name of a change set.
pub fn new_run_id(started: DateTime<Utc>) -> String {
    let random = uuid::Uuid::new_v4().simple().to_string();
    format!("{}-{}", started.format("%Y%m%d-%H%M%S"), &random[..4])
}

pub(super) fn is_run_id(text: &str) -> bool {
    (1..=40).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}

impl State {
    pub(super) fn new(
        plan: Plan,
        baseline: Baseline,
        original: Option<&Template>,
        started_by: &str,
        sources: Sources,
    ) -> Result<Self, Problem> {
        let started = Utc::now();
        let id = new_run_id(started);
        let marker = match original {
            Some(original) => Marker::new(&id, started_by, &plan, original)?,
            None => Marker::without_record(&id, started_by),
        };
        let progress = Progress { outcome: plan.recipe.untouched(), ..Progress::default() };
        let original_digest = original.map(|original| digest(original.text()));
        Ok(Self { id, started, plan, marker, baseline, original_digest, sources, progress })
    }

    pub fn is_done(&self, step: Step) -> bool {
        self.done.contains(&step)
    }

    pub fn next_step(&self) -> Option<Step> {
        let due = Step::sequence(&self.plan).into_iter().find(|step| !self.is_done(*step) && step.is_due(self));
        due.filter(|_| self.ending.is_none())
    }

    /// Whether the instance is, or may be, out of its stack.
    pub fn is_outside(&self) -> bool {
        (self.is_done(Step::Release) || self.in_flight == Some(Step::Release)) && !self.is_done(Step::Import)
    }

    pub fn has_changed_anything(&self) -> bool {
        self.operated
            || !self.made.is_empty()
            || !self.filesystems.is_empty()
            || self.snapshots.values().any(Option::is_some)
    }

    /// Whether `change` is real now: made on EC2 by this run, or deployed through the template.
    pub fn has_made(&self, change: &Change) -> bool {
        if change.is_direct() { self.made.contains(&change.key()) } else { self.has_stated(change) }
    }

    /// Whether the deployed template says what `change` made, or has no need to.
    pub fn has_stated(&self, change: &Change) -> bool {
        let key = change.key();
        let written = self.plan.recipe.writes.iter().any(|write| write.change == key);
        !written || self.is_done(Step::Restore) && self.outcome.applied.contains(&key)
    }

    /// What `import` and `restore` must say, given what has been made so far.
    pub(super) fn decided(&self) -> Outcome {
        let direct = |key: &String| self.plan.changes.iter().any(|change| change.is_direct() && change.key() == *key);
        let applied = self.plan.recipe.writes.iter().filter(|write| match write.in_place {
            Some(_) => !self.aborting && !self.refused.contains_key(&write.change),
            None => self.is_done(Step::Release) && (self.made.contains(&write.change) || !direct(&write.change)),
        });
        Outcome { applied: applied.map(|write| write.change.clone()).collect(), kept: self.outcome.kept.clone() }
    }

    pub(super) fn natural_ending(&self) -> Ending {
        let mut changes = self.plan.changes.iter();
        if changes.clone().all(|change| self.has_made(change) && self.has_stated(change)) {
            Ending::Finished
        } else if changes.any(|change| self.has_made(change)) {
            Ending::Partial
        } else {
            Ending::Undone
        }
    }

    /// What the names of this run's change sets and tokens start with.
    pub(super) fn prefix(&self) -> String {
        format!("cfn-inplace-{}-", self.id)
    }
}
