//! The runs and fleets that are open on this machine.

use super::fleet::FleetView;
use super::page::Page;
use super::run_view::RunView;
use crate::run::{State, Store};
use crate::session::fleet::{Fleet, FleetPlan};
use crate::text::listed;

/// What `resume` and `abort` can take up.
#[derive(Clone)]
pub enum Open {
    Run(Box<State>),
    Fleet(Fleet),
}

impl Open {
    pub fn id(&self) -> &str {
        match self {
            Self::Run(state) => &state.id,
            Self::Fleet(fleet) => &fleet.id,
        }
    }

    pub fn account(&self) -> &str {
        match self {
            Self::Run(state) => &state.plan.stack.account,
            Self::Fleet(fleet) => &fleet.account,
        }
    }

    pub fn is_in(&self, region: &str) -> bool {
        match self {
            Self::Run(state) => state.plan.stack.region == region,
            Self::Fleet(fleet) => fleet.members.iter().any(|member| member.region == region),
        }
    }

    pub fn title(&self) -> String {
        match self {
            Self::Run(state) => format!("{}  {}  {}", state.id, state.plan.stack.name, state.plan.stack.region),
            Self::Fleet(fleet) => format!("{}  {}", fleet.id, listed(fleet.members.iter().map(|member| &member.stack))),
        }
    }

    pub fn write(&self, page: Page, store: &Store) -> Page {
        match self {
            Self::Run(state) => RunView::new(state, &store.root().join(&state.id)).write(page),
            Self::Fleet(fleet) => FleetView::new(fleet, &FleetPlan::default(), store).write(page, store),
        }
    }
}

/// An open fleet stands for its runs.
pub fn open_on_this_machine(store: &Store) -> Vec<Open> {
    let fleets: Vec<_> = Fleet::list(store).into_iter().flatten().filter(|fleet| !fleet.has_ended).collect();
    let runs = store.open_runs().filter(|state| !fleets.iter().any(|fleet| fleet.has_run(&state.id)));
    let runs: Vec<_> = runs.map(|state| Open::Run(Box::new(state))).collect();
    runs.into_iter().chain(fleets.into_iter().map(Open::Fleet)).collect()
}
