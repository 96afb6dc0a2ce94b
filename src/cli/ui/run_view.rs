//! A run as people and scripts see it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Serialize;

use super::page::Page;
use super::plan_view::write_changes;
use crate::plan::{Change, Step, Workflow};
use crate::run::{Ending, LockStatus, State, StepRecord};
use crate::text::listed;

pub const INSIDE: &str = "The instance is in its stack. Do not deploy until the run ends.";
pub const OUTSIDE: &str = "The instance is out of its stack. Do not deploy until the run ends.";

#[derive(Serialize, JsonSchema)]
pub struct RunView {
    pub id: String,
    workflow: Workflow,
    stack: String,
    account: String,
    region: String,
    started: DateTime<Utc>,
    started_by: String,
    pub open: bool,
    /// Whether a process is working on the run now.
    pub running: bool,
    aborting: bool,
    ending: Option<Ending>,
    done: Vec<Step>,
    next_step: Option<Step>,
    /// Whether the instance is, or may be, out of its stack.
    outside_stack: bool,
    /// Whether the stack may hold the temporary policy instead of its own.
    policy_replaced: bool,
    /// Whether the run has locked every instance of the stack, until its own are back.
    holds_lock: bool,
    /// The logical ids of the instances that the run has changed, and has left locked against replacement.
    locked: BTreeSet<String>,
    changes: Vec<ChangeView>,
    directory: PathBuf,
    /// When each step that is done began and ended.
    steps: Vec<StepRecord>,
    /// What `verify` has compared.
    compared: Vec<String>,
    #[serde(skip)]
    subject: String,
    #[serde(skip)]
    standing: &'static str,
}

#[derive(Serialize, JsonSchema)]
struct ChangeView {
    #[serde(flatten)]
    change: Change,
    made: bool,
    /// AWS's reason, if it refused.
    refused: Option<String>,
}

impl RunView {
    pub fn new(state: &State, directory: &Path) -> Self {
        let stack = &state.plan.stack;
        let view = |change: &Change| ChangeView {
            change: change.clone(),
            made: state.has_made(change),
            refused: state.ledger.refusals().get(&change.key()).cloned(),
        };
        Self {
            id: state.id.clone(),
            workflow: state.plan.workflow,
            stack: stack.name.clone(),
            account: stack.account.clone(),
            region: stack.region.clone(),
            started: state.started,
            started_by: state.marker.started_by.clone(),
            open: state.ending.is_none(),
            running: false,
            aborting: state.aborting,
            ending: state.ending,
            done: state.done.clone(),
            next_step: state.next_step(),
            outside_stack: state.ending.is_none() && state.is_outside(),
            policy_replaced: state.ending.is_none() && state.policy_swapped,
            holds_lock: state.ending.is_none() && state.lock == LockStatus::Held,
            locked: state.locked.clone(),
            changes: state.plan.changes.iter().map(view).collect(),
            directory: directory.to_owned(),
            steps: state.steps.clone(),
            compared: state.compared.clone(),
            subject: state.plan.subject(),
            standing: state.standing(),
        }
    }

    pub fn write(&self, page: Page) -> Page {
        let standing = if self.running && self.open { "running" } else { self.standing };
        let page = page.heading(&format!("Run {} on {}: {standing}", self.id, self.subject));
        let page =
            page.indented(&format!("Account {}, region {}, started by {}", self.account, self.region, self.started_by));
        let mut page = write_changes(page, self.changes.iter().map(|view| &view.change));
        if self.open {
            let next = self.next_step.map_or("closing the run", Step::name);
            page = page.indented(&format!("Done: {}. Next: {next}.", names_of(&self.done)));
        }
        if self.policy_replaced {
            page = page.indented("The stack's policy is replaced until the run ends.");
        }
        if self.holds_lock {
            page = page.indented("Every instance of the stack is locked against replacement while the run is open.");
        }
        if !self.locked.is_empty() {
            page = page.indented(&format!("The run has locked {} against replacement.", listed(&self.locked)));
        }
        if self.outside_stack {
            page = page.indented(OUTSIDE);
        }
        page
    }
}

pub fn names_of(steps: &[Step]) -> String {
    if steps.is_empty() {
        "nothing".to_owned()
    } else {
        Vec::from_iter(steps.iter().map(|step| step.name())).join(", ")
    }
}
