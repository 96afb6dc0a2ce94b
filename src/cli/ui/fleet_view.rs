//! How far each stack of a fleet has come, as people and scripts see it.

use std::collections::{BTreeMap, BTreeSet};

use console::Style;
use schemars::JsonSchema;
use serde::Serialize;

use super::page::Page;
use crate::ids::VolumeId;
use crate::plan::{Change, Workflow};
use crate::problem::Problem;
use crate::run::Store;
use crate::session::fleet::{Fleet, FleetPlan, Pacing, Standing};
use crate::text::listed;

/// What `status` shows of a fleet.
#[derive(Serialize, JsonSchema)]
pub struct FleetView {
    pub id: String,
    pub workflow: Workflow,
    account: String,
    pub open: bool,
    #[serde(flatten)]
    pub pacing: Pacing,
    pub stacks: Vec<StackView>,
}

#[derive(Serialize, JsonSchema)]
pub struct StackView {
    pub stack: String,
    pub region: String,
    pub standing: Standing,
    /// The id of its latest run.
    run: Option<String>,
    /// Whether an abort had to finish the run, since EC2 had already made its change.
    pub finished_by_abort: bool,
    pub errors: Vec<Problem>,
    pub changes: Vec<Change>,
    /// The logical ids of the instances that its run is to lock against replacement, and of those that it has.
    pub locks: Vec<String>,
    pub locked: BTreeSet<String>,
    /// Snapshot ids, by volume id.
    pub snapshots: BTreeMap<VolumeId, String>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    /// With absolute sizes, so that it is safe to repeat.
    pub equivalent_command: Option<String>,
    /// With its region, if the fleet has several.
    #[serde(skip)]
    pub name: String,
}

pub fn describe_standing(standing: Standing) -> &'static str {
    match standing {
        Standing::Done => "done",
        Standing::NothingToDo => "nothing to do",
        Standing::NotStarted => "not started",
        Standing::Refused => "refused",
        Standing::Failed => "failed",
        Standing::Undone => "undone",
        Standing::Open => "open",
    }
}

impl FleetView {
    pub fn new(fleet: &Fleet, plan: &FleetPlan, store: &Store) -> Self {
        let stacks = fleet.members.iter().enumerate().map(|(index, member)| {
            let (planned, state) = (plan.members.get(index), member.state(store).and_then(Result::ok));
            let own = planned.map(|it| &it.saved.plan);
            let (standing, errors) = member.standing(store);
            let warnings =
                own.map(|plan| &plan.warnings).into_iter().chain(state.as_ref().map(|state| &state.warnings));
            let taken = state.iter().flat_map(|state| state.snapshots.clone());
            StackView {
                stack: member.stack.clone(),
                region: member.region.clone(),
                standing,
                run: state.as_ref().map(|state| state.id.clone()),
                finished_by_abort: standing == Standing::Done && state.as_ref().is_some_and(|state| state.aborting),
                errors,
                changes: own.map(|plan| plan.changes.clone()).unwrap_or_default(),
                locks: own.map(|plan| plan.instances_to_lock().to_vec()).unwrap_or_default(),
                locked: state.as_ref().map(|state| state.locked.clone()).unwrap_or_default(),
                snapshots: taken.filter_map(|(volume, id)| Some((volume, id?))).collect(),
                notes: own.map(|plan| plan.notes.clone()).unwrap_or_default(),
                warnings: warnings.flatten().cloned().collect(),
                equivalent_command: planned.map(|it| it.command.clone()),
                name: fleet.name_of(member),
            }
        });
        let Fleet { id, workflow, account, pacing, has_ended, .. } = fleet.clone();
        Self { id, workflow, account, open: !has_ended, pacing, stacks: stacks.collect() }
    }

    pub fn with(&self, standing: Standing) -> impl Iterator<Item = &StackView> {
        self.stacks.iter().filter(move |stack| stack.standing == standing)
    }

    pub fn write(&self, page: Page, is_running: bool) -> Page {
        let standing = match (self.open, is_running) {
            (false, _) => "ended",
            (true, true) => "running",
            (true, false) => "open",
        };
        self.write_standings(page.heading(&format!("Fleet {} in account {}: {standing}", self.id, self.account)))
    }

    /// A line for each standing that some stacks have.
    pub fn write_standings(&self, page: Page) -> Page {
        let standings = BTreeSet::from_iter(self.stacks.iter().map(|stack| stack.standing));
        standings.into_iter().fold(page, |page, standing| {
            let names: Vec<_> = self.with(standing).map(|stack| &stack.name).collect();
            let label = format!("  {} {}: ", names.len(), describe_standing(standing));
            page.labelled(&label, &Style::new(), &listed(names))
        })
    }

    pub fn place(&self) -> String {
        let changing = self.stacks.iter().filter(|stack| !stack.changes.is_empty());
        listed([&self.account].into_iter().chain(BTreeSet::from_iter(changing.map(|stack| &stack.region))))
    }
}
