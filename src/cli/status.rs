//! `status`: the runs on this machine, and a stack's open run wherever it was started.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Serialize;

use super::app::App;
use super::page::Page;
use super::plan_view::write_changes;
use super::reply::{Reply, Status};
use crate::inspect::find_stack;
use crate::plan::{Change, Marker};
use crate::problem::{Problem, shell_word};
use crate::run::{Ending, State, Step};
use crate::workflow::Workflow;

const LISTED_ENDED_RUNS: usize = 5;

/// Show the open runs, and the latest that have ended.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cfn-inplace status --stack web")]
pub struct Args {
    /// A run's id
    #[arg(conflicts_with = "stack")]
    run: Option<String>,
    /// Only this stack's runs, including one that was started on another machine
    #[arg(long)]
    stack: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Runs {
    /// Newest first.
    runs: Vec<RunView>,
    /// A run that is open in the stack, and has no usable state file here.
    elsewhere: Option<Elsewhere>,
    /// The state files that cannot be read.
    damaged: Vec<Problem>,
}

#[derive(Serialize, JsonSchema)]
struct Elsewhere {
    id: String,
    started_by: String,
    changes: Vec<Change>,
    next_command: String,
}

#[derive(Serialize, JsonSchema)]
pub struct RunView {
    id: String,
    workflow: Workflow,
    stack: String,
    account: String,
    region: String,
    started: DateTime<Utc>,
    started_by: String,
    open: bool,
    /// Whether a process is working on it now.
    running: bool,
    aborting: bool,
    ending: Option<Ending>,
    done: Vec<Step>,
    next_step: Option<Step>,
    /// Whether the instance is, or may be, out of its stack.
    outside_stack: bool,
    /// Whether a stand-in may have the place of the stack's own policy.
    policy_replaced: bool,
    changes: Vec<ChangeView>,
    directory: PathBuf,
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
    pub fn new(state: &State, directory: &Path, running: bool) -> Self {
        let stack = &state.plan.stack;
        let refused: &BTreeMap<_, _> = &state.refused;
        let view = |change: &Change| ChangeView {
            change: change.clone(),
            made: state.has_made(change),
            refused: refused.get(&change.key()).cloned(),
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
            running,
            aborting: state.aborting,
            ending: state.ending,
            done: state.done.clone(),
            next_step: state.next_step(),
            outside_stack: state.ending.is_none() && state.is_outside(),
            policy_replaced: state.ending.is_none() && state.policy_swapped,
            changes: state.plan.changes.iter().map(view).collect(),
            directory: directory.to_owned(),
        }
    }

    pub fn write(&self, page: Page) -> Page {
        let standing = match self.ending {
            None if self.running => "running",
            None if self.aborting => "open, being undone",
            None => "open",
            Some(Ending::Finished) => "finished",
            Some(Ending::Partial) => "partly done",
            Some(Ending::Undone) => "undone",
            Some(Ending::Abandoned) => "closed after another deployment",
        };
        let page = page.heading(&format!("Run {} on stack \"{}\": {standing}", self.id, self.stack));
        let page =
            page.indented(&format!("Account {}, region {}, started by {}", self.account, self.region, self.started_by));
        let mut page = write_changes(page, self.changes.iter().map(|view| &view.change));
        if self.open {
            let done = if self.done.is_empty() {
                "nothing".to_owned()
            } else {
                self.done.iter().map(|step| step.name()).collect::<Vec<_>>().join(", ")
            };
            page = page
                .indented(&format!("Done: {done}. Next: {}.", self.next_step.map_or("closing the run", Step::name)));
        }
        if self.policy_replaced {
            page = page.indented("The stack's policy is replaced until the run ends.");
        }
        if self.outside_stack {
            page.indented("The instance is out of its stack. Do not deploy until the run ends.")
        } else {
            page
        }
    }
}

pub fn is_of_stack(state: &State, stack: &str) -> bool {
    state.plan.stack.name == stack || state.plan.stack.id == stack
}

pub async fn run(app: &App, args: Args) -> Result<Reply> {
    let store = app.store()?;
    let listed = match &args.run {
        Some(id) => vec![Ok(store.read(id)?)],
        None => store.list().into_iter().rev().map(|(_, state)| state).collect(),
    };
    let damaged: Vec<_> = listed.iter().filter_map(|state| state.as_ref().err().cloned()).collect();
    let states =
        listed.into_iter().flatten().filter(|state| args.stack.as_ref().is_none_or(|stack| is_of_stack(state, stack)));
    let (open, ended): (Vec<_>, Vec<_>) = states.partition(|state| state.ending.is_none());
    let mut elsewhere = None;
    if let Some(stack) = args.stack.as_ref().filter(|_| open.is_empty()) {
        elsewhere = open_elsewhere(app, stack).await?;
    }

    let mut page = Page::for_stdout();
    if let Some(found) = &elsewhere {
        page = page.heading(&format!("Run {} is open in the stack, and not on this machine", found.id));
        page = write_changes(page.indented(&format!("Started by {}", found.started_by)), found.changes.iter());
        page = page.indented("If nobody is working on it any more:").command(&found.next_command);
    } else if open.is_empty() && damaged.is_empty() && args.run.is_none() {
        page = page.paragraph("No run is open.");
    }
    let shown = open.iter().chain(ended.iter().take(LISTED_ENDED_RUNS));
    let runs: Vec<_> =
        shown.map(|state| RunView::new(state, &store.root().join(&state.id), store.is_locked(&state.id))).collect();
    for view in &runs {
        page = view.write(page);
        if view.open && !view.running {
            page = page.command(&app.complete(&format!("cfn-inplace resume {}", view.id)));
        }
    }
    let status = if damaged.is_empty() || args.stack.is_some() { Status::Done } else { Status::Refused };
    let problems = damaged.clone().into_iter().filter(|_| status == Status::Refused);
    Ok(Reply::new(status, page, &Runs { runs, elsewhere, damaged }).with_problems(problems))
}

async fn open_elsewhere(app: &App, stack: &str) -> Result<Option<Elsewhere>> {
    let aws = app.connect().await?;
    let found = find_stack(&aws, stack).await?;
    Ok(Marker::find(&aws.template(&found.id).await?).map(|marker| Elsewhere {
        changes: marker.read().map(|record| record.plan.changes).unwrap_or_default(),
        next_command: app.complete(&format!("cfn-inplace recover --stack {}", shell_word(&found.name))),
        id: marker.run,
        started_by: marker.started_by,
    }))
}
