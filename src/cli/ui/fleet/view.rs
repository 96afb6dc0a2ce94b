//! How far each stack of a fleet has come, as people and scripts see it.

use std::collections::{BTreeMap, BTreeSet};

use console::Style;
use schemars::JsonSchema;
use serde::Serialize;

use crate::cli::ui::page::Page;
use crate::cli::ui::report::snapshots_taken;
use crate::ids::VolumeId;
use crate::plan::{Change, Workflow};
use crate::problem::Problem;
use crate::run::Store;
use crate::session::fleet::{Fleet, FleetPlan, Pacing, StackStanding};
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
    pub standing: StackStanding,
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
    /// The stack's name, with its region if the fleet has several.
    #[serde(skip)]
    pub name: String,
}

pub fn describe_standing(standing: StackStanding) -> &'static str {
    match standing {
        StackStanding::Done => "done",
        StackStanding::NothingToDo => "nothing to do",
        StackStanding::NotStarted => "not started",
        StackStanding::Refused => "refused",
        StackStanding::Failed => "failed",
        StackStanding::Undone => "undone",
        StackStanding::Open => "open",
    }
}

impl StackView {
    /// The view of the fleet's member at `index`.
    fn new(fleet: &Fleet, index: usize, plan: &FleetPlan, store: &Store) -> Self {
        let member = &fleet.members[index];
        let state = member.state(store).and_then(Result::ok);
        let (standing, errors) = member.standing(store);
        let mut view = Self {
            stack: member.stack.clone(),
            region: member.region.clone(),
            standing,
            run: None,
            finished_by_abort: false,
            errors,
            changes: Vec::new(),
            locks: Vec::new(),
            locked: BTreeSet::new(),
            snapshots: BTreeMap::new(),
            notes: Vec::new(),
            warnings: Vec::new(),
            equivalent_command: None,
            name: fleet.name_of(member),
        };
        if let Some(planned) = plan.members.get(index) {
            let own = &planned.saved.plan;
            view.changes = own.changes.clone();
            view.locks = own.instances_to_lock().to_vec();
            view.notes = own.notes.clone();
            view.warnings = own.warnings.clone();
            view.equivalent_command = Some(planned.command.clone());
        }
        if let Some(state) = &state {
            view.run = Some(state.id.clone());
            view.finished_by_abort = standing == StackStanding::Done && state.aborting;
            view.locked = state.locked.clone();
            view.snapshots = snapshots_taken(state);
            view.warnings.extend(state.warnings.iter().cloned());
        }
        view
    }

    /// The stack's errors, each with the stack's name in front.
    pub fn named_errors(&self) -> impl Iterator<Item = Problem> {
        self.errors.iter().map(|problem| {
            Problem { message: format!("{}: {problem}", self.name), ..problem.clone() }.in_region(&self.region)
        })
    }
}

impl FleetView {
    pub fn new(fleet: &Fleet, plan: &FleetPlan, store: &Store) -> Self {
        let stacks = (0..fleet.members.len()).map(|index| StackView::new(fleet, index, plan, store)).collect();
        let Fleet { id, workflow, account, pacing, has_ended, .. } = fleet.clone();
        Self { id, workflow, account, open: !has_ended, pacing, stacks }
    }

    pub fn with(&self, standing: StackStanding) -> impl Iterator<Item = &StackView> {
        self.stacks.iter().filter(move |stack| stack.standing == standing)
    }

    pub fn write(&self, page: Page, store: &Store) -> Page {
        let standing = if !self.open {
            "ended"
        } else if store.is_locked(&self.id) {
            "running"
        } else {
            "open"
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

    /// The account, and the regions in which something changes.
    pub fn place(&self) -> String {
        let changing = self.stacks.iter().filter(|stack| !stack.changes.is_empty());
        let regions = BTreeSet::from_iter(changing.map(|stack| &stack.region));
        listed([&self.account].into_iter().chain(regions))
    }
}
