//! What a run has done so far. This is the state file: `state/` has its schema.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ledger::{ChangeStatus, Ledger};
use crate::aws::{Operation, StackResource};
use crate::command::Command;
use crate::digest::digest;
use crate::guest;
use crate::ids::{ChangeKey, VolumeId};
use crate::plan::{Baseline, Change, Marker, Outcome, Plan, PolicyChange, Server, Stage, StageEdits, Starts, Step};
use crate::problem::Problem;
use crate::template::Template;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct State {
    pub id: String,
    pub started: DateTime<Utc>,
    pub plan: Plan,
    pub marker: Marker,
    pub baseline: Baseline,
    /// The digest of the template beside this file.
    pub original_digest: Option<String>,
    pub sources: Sources,
    #[serde(flatten)]
    pub progress: RunProgress,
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
    #[serde(rename = "recipe")]
    pub stage_edits: Option<StageEdits>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RunProgress {
    pub done: Vec<Step>,
    pub aborting: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storing: Option<Storing>,
    /// Absent while the run is open.
    pub ending: Option<Ending>,
    /// How many change set names and tokens have been used. Each is `cfn-inplace-<run>-<step>-<number>`.
    pub attempts: u32,
    /// The names of the change sets that were asked for since one was last seen. A listing may lack them.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unseen_change_sets: BTreeSet<String>,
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
    /// Whether the stack may hold the temporary policy instead of its own.
    pub policy_swapped: bool,
    #[serde(skip_serializing_if = "LockStatus::is_unset")]
    pub lock: LockStatus,
    /// The logical ids of the instances that the run has changed, and has left locked.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub locked: BTreeSet<String>,
    /// When the instances of nested stacks were last started, as far as this run has seen.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub nested_starts: Starts,
    /// The stored policies that may be changed for an update, and have to be put back.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub policy_changes: Vec<PolicyChange>,
    /// What the latest `import` or `restore` was made from.
    pub outcome: Outcome,
    /// The digest of what was last uploaded for each stage. Empty while an upload is under way.
    pub uploads: BTreeMap<Stage, String>,
    #[serde(flatten)]
    pub ledger: Ledger,
    /// By volume id. `null` is a snapshot that was asked for, with no answer yet.
    pub snapshots: BTreeMap<VolumeId, Option<String>>,
    /// The ids of the commands that grow file systems, and what they reported, by volume id.
    pub commands: BTreeMap<VolumeId, String>,
    pub filesystems: BTreeMap<VolumeId, guest::FilesystemReport>,
    /// The instances that the last update may not interrupt, as they were when it was sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub starts: Option<Starts>,
    /// Whether the last update turned out to change nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub update_was_empty: bool,
    /// What went wrong without leaving the run open.
    pub failures: Vec<Problem>,
    /// The steps that are done, as far as this machine has seen them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<StepRecord>,
    /// What `verify` has compared, in words.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub compared: Vec<String>,
    pub warnings: Vec<String>,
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

/// How far the run has come with the lock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LockStatus {
    #[default]
    Unset,
    /// The call that locks every instance may have reached AWS.
    Sent,
    Held,
    /// The lock is narrowed to the changed instances, or taken off again.
    Settled,
}

impl LockStatus {
    fn is_unset(&self) -> bool {
        *self == Self::Unset
    }
}

impl std::ops::Deref for State {
    type Target = RunProgress;

    fn deref(&self) -> &RunProgress {
        &self.progress
    }
}

impl std::ops::DerefMut for State {
    fn deref_mut(&mut self) -> &mut RunProgress {
        &mut self.progress
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StepRecord {
    pub step: Step,
    pub started: DateTime<Utc>,
    pub ended: DateTime<Utc>,
    /// The ARN of its preview, if it is a stack operation.
    pub change_set: Option<String>,
}

/// The two operations with which `update` stores a template that changes no resource. An output is a change.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Storing {
    WithOutput,
    WithoutOutput,
}

/// Sorts by time, and is valid in the name of a change set.
pub fn new_run_id(started: DateTime<Utc>) -> String {
    let random = uuid::Uuid::new_v4().simple().to_string();
    format!("{}-{}", started.format("%Y%m%d-%H%M%S"), &random[..4])
}

pub fn is_run_id(text: &str) -> bool {
    (1..=40).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}

impl State {
    pub fn new(
        id: String,
        plan: Plan,
        baseline: Baseline,
        original: Option<&Template>,
        started_by: &str,
        sources: Sources,
    ) -> Result<Self, Problem> {
        let started = Utc::now();

        let marker = match original {
            Some(original) => Marker::new(&id, started_by, &plan, original)?,
            None => Marker::without_record(&id, started_by),
        };
        let progress = RunProgress { outcome: plan.stage_edits.untouched(), ..RunProgress::default() };
        let original_digest = original.map(|original| digest(original.text()));
        Ok(Self { id, started, plan, marker, baseline, original_digest, sources, progress })
    }

    pub fn standing(&self) -> &'static str {
        match self.ending {
            None if self.aborting => "open, being undone",
            None => "open",
            Some(Ending::Finished) if !self.failures.is_empty() => "finished, with failures",
            Some(Ending::Finished) => "finished",
            Some(Ending::Partial) => "partly done",
            Some(Ending::Undone) => "undone",
            Some(Ending::Abandoned) => "closed after another deployment",
        }
    }

    pub fn is_done(&self, step: Step) -> bool {
        self.done.contains(&step)
    }

    pub fn next_step(&self) -> Option<Step> {
        if self.ending.is_some() {
            return None;
        }
        Step::sequence(&self.plan).into_iter().find(|step| !self.is_done(*step) && self.is_due(*step))
    }

    /// Whether `step` still has work to do. An abort is the same procedure with fewer steps due.
    fn is_due(&self, step: Step) -> bool {
        match step {
            Step::Snapshot | Step::Protect | Step::Release | Step::Grow => !self.aborting,
            Step::Settle => !self.aborting || self.ledger.has_made_any(),
            // In an abort the step sends nothing, and learns what became of what it sent.
            Step::Modify => !self.aborting || self.ledger.has_sent_any(),
            Step::Undo => self.aborting && self.ledger.has_sent_any() && !self.is_done(Step::Import),
            Step::Import => self.is_done(Step::Release),
            Step::Restore => self.is_done(Step::Protect) || !self.decided().applied.is_empty(),
            // With a change that was refused, the user's template would replace the instance.
            Step::Update => !self.aborting && self.has_made_all(),
            Step::Verify => self.has_changed_anything(),
        }
    }

    pub fn status(&self, change: &Change) -> ChangeStatus {
        self.ledger.status(&change.key())
    }

    /// The changes that `modify` has still to send or to follow.
    pub fn open_changes(&self) -> Vec<Change> {
        let is_open = |change: &&Change| match self.status(change) {
            ChangeStatus::Unsent => change.is_direct() && !self.aborting,
            ChangeStatus::Sent | ChangeStatus::Accepted => true,
            ChangeStatus::Unsettled | ChangeStatus::Made | ChangeStatus::Refused(_) => false,
        };
        self.plan.changes.iter().filter(is_open).cloned().collect()
    }

    /// The step that sent `operation`, if this state file did.
    pub fn step_of(&self, operation: &Operation) -> Option<Step> {
        let token = operation.token.as_ref().filter(|token| self.tokens.contains(*token))?;
        let rest = token.strip_prefix(&self.prefix())?;
        Step::ALL.into_iter().find(|step| rest.starts_with(step.name()))
    }

    pub fn is_of_stack(&self, name_or_id: &str) -> bool {
        self.plan.stack.name == name_or_id || self.plan.stack.id == name_or_id
    }

    /// Whether the instance is, or may be, out of its stack.
    pub fn is_outside(&self) -> bool {
        (self.is_done(Step::Release) || self.in_flight == Some(Step::Release)) && !self.is_done(Step::Import)
    }

    /// The released instances that a stack with these `resources` does not have under their logical ids.
    pub fn missing_from(&self, resources: &BTreeMap<String, StackResource>) -> Vec<&Server> {
        let is_held = |server: &Server| {
            resources.get(&server.logical_id).is_some_and(|found| server.instance_id == found.physical_id)
        };
        self.plan.released().filter(|server| !is_held(server)).collect()
    }

    /// The logical ids of the instances that were imported with other values than they had.
    pub fn changed_instances(&self) -> BTreeSet<String> {
        if !self.is_done(Step::Import) {
            return BTreeSet::new();
        }
        let writes = self.plan.stage_edits.writes.iter().filter(|write| write.volume_resource.is_none());
        let imported = BTreeSet::from_iter(writes.map(|write| write.change.clone()));
        let stated = &imported & &self.outcome.applied;
        let changes = self.plan.changes.iter().filter(|change| stated.contains(&change.key()));
        changes.map(|change| change.logical_id.clone()).collect()
    }

    pub fn has_changed_anything(&self) -> bool {
        self.operated
            || self.ledger.has_made_any()
            || !self.filesystems.is_empty()
            || self.snapshots.values().any(Option::is_some)
    }

    /// Whether `change` is real now: made on EC2 by this run, or deployed through the template.
    pub fn has_made(&self, change: &Change) -> bool {
        if change.is_direct() { self.status(change).is_made() } else { self.has_stated(change) }
    }

    /// Whether the deployed template says what `change` made, or has no need to.
    pub fn has_stated(&self, change: &Change) -> bool {
        let key = change.key();
        let written = self.plan.stage_edits.writes.iter().any(|write| write.change == key);
        !written || self.is_done(Step::Restore) && self.outcome.applied.contains(&key)
    }

    /// What `import` and `restore` must say, given what has been made so far.
    pub fn decided(&self) -> Outcome {
        let direct =
            |key: &ChangeKey| self.plan.changes.iter().any(|change| change.is_direct() && change.key() == *key);
        let applied = self.plan.stage_edits.writes.iter().filter(|write| match write.volume_resource {
            Some(_) => !self.aborting && !self.ledger.refusals().contains_key(&write.change),
            None => {
                self.is_done(Step::Release) && (self.ledger.status(&write.change).is_made() || !direct(&write.change))
            }
        });
        Outcome { applied: applied.map(|write| write.change.clone()).collect(), kept: self.outcome.kept.clone() }
    }

    fn has_made_all(&self) -> bool {
        self.plan.changes.iter().all(|change| self.has_made(change) && self.has_stated(change))
    }

    /// Whether the plan has a last update, and that has not been made.
    pub fn lacks_update(&self) -> bool {
        self.plan.update.is_some() && !self.is_done(Step::Update)
    }

    pub fn natural_ending(&self) -> Ending {
        if self.has_made_all() && !self.lacks_update() {
            Ending::Finished
        } else if self.plan.changes.iter().any(|change| self.has_made(change)) {
            Ending::Partial
        } else {
            Ending::Undone
        }
    }

    /// The command that goes on in spite of what someone else has done.
    pub fn accept_command(&self) -> Command {
        Command::ours(if self.aborting { "abort" } else { "resume" }).word(&self.id).word("--accept-deployment")
    }

    /// What the names of this run's change sets and tokens start with.
    pub fn prefix(&self) -> String {
        format!("cfn-inplace-{}-", self.id)
    }
}
