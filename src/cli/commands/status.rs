//! `status`: the runs on this machine, and a stack's open run wherever it was started.

use anyhow::Result;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Serialize;

use crate::aws::Aws;
use crate::cli::ui::{
    App, FleetView, INSIDE, OUTSIDE, Page, Reply, RunView, Status, names_of, write_catch_up_command, write_changes,
};
use crate::command::Command;
use crate::inspect::{MARKER, Survey, unless_refused};
use crate::plan::{Change, Marker, Policy, Step};
use crate::problem::Problem;
use crate::run::{State, Store, read_policy, steps_done, ticket};
use crate::schema::INSTANCE;
use crate::session::fleet::{Fleet, FleetPlan, is_fleet_id};
use crate::session::{Edits, ago, catch_up_command, edits_of_run};

const LISTED_ENDED_RUNS: usize = 5;

/// Show the open runs, and the latest that have ended. For one run, also its report and the edits that your source
/// needs.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cfn-inplace status --stack web")]
pub struct Args {
    /// The id of a run or a fleet
    #[arg(conflicts_with = "stack")]
    run: Option<String>,
    /// Only this stack's runs, including one that was started on another machine, and what is locked
    #[arg(long)]
    stack: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Runs {
    /// Newest first.
    runs: Vec<RunView>,
    /// The fleets that are open, or the one that was named.
    fleets: Vec<FleetView>,
    /// A run that is open in the stack, and has no usable state file here.
    elsewhere: Option<Elsewhere>,
    /// With `--stack` and no run open on this machine, what the stack's lock covers. Absent if it cannot be read.
    lock: Option<LockView>,
    /// For a run that is named and has ended, what must be merged into the sources.
    edits: Option<Edits>,
    /// The state files that cannot be read.
    damaged: Vec<Problem>,
}

#[derive(Serialize, JsonSchema)]
struct LockView {
    /// The logical ids of the instances that cannot be replaced.
    instances: Vec<String>,
    /// Whether `lock` has set it, so that it covers volumes and data too.
    whole_stack: bool,
}

#[derive(Serialize, JsonSchema)]
struct Elsewhere {
    id: String,
    started_by: String,
    changes: Vec<Change>,
    /// The steps that the stack's template shows to be done. Absent if it is no stage of the run.
    done: Option<Vec<Step>>,
    /// Whether the instance is, or may be, out of its stack.
    outside_stack: bool,
    stack_status: String,
    /// The time of the stack's latest event.
    last_activity: Option<DateTime<Utc>>,
    next_command: Command,
}

pub async fn run(app: &App, args: Args) -> Result<Reply> {
    let store = app.store()?;
    let local = LocalRuns::read(&store, &args)?;
    let (in_stack, lock) = match &args.stack {
        Some(stack) if local.open.is_empty() => {
            let aws = app.connect().await?;
            let survey = Survey::read(&aws, stack).await?;
            tokio::try_join!(look_in_stack(app, &aws, &survey), LockView::read(&aws, &survey))?
        }
        _ => (InStack::NoRun, None),
    };

    let mut page = write_headline(Page::for_stdout(), &in_stack, &local, &args);
    if let Some(lock) = &lock {
        page = page.paragraph(&lock.describe());
    }
    for fleet in &local.fleets {
        page = write_fleet(page, app, &store, fleet);
    }
    let runs = local.views(&store);
    for view in &runs {
        page = write_run(page, app, view);
    }
    let mut edits = None;
    if args.run.is_some()
        && let Some(state) = local.open.first().or(local.ended.first())
    {
        page = page.heading("The report for your ticket").verbatim(&ticket(state).join("\n"));
        if state.ending.is_some() {
            edits = edits_of_run(state, store.original(state)?.as_ref())?;
        }
        if let Some(edits) = &edits
            && !edits.is_empty()
        {
            page = write_needed_edits(page, app, state, edits);
        }
    }

    let LocalRuns { fleets, damaged, .. } = local;
    let elsewhere = if let InStack::Open(found) = in_stack { Some(found) } else { None };
    let all = Runs { runs, fleets, elsewhere, lock, edits, damaged };
    // With `--stack`, whether a run is open is known without the damaged files.
    if all.damaged.is_empty() || args.stack.is_some() {
        return Ok(Reply::new(Status::Done, page, &all));
    }
    Ok(Reply::new(Status::Refused, page, &all).with_problems(all.damaged))
}

/// The runs and fleets on this machine that the arguments ask about. The runs are newest first.
struct LocalRuns {
    open: Vec<State>,
    ended: Vec<State>,
    fleets: Vec<FleetView>,
    damaged: Vec<Problem>,
}

impl LocalRuns {
    fn read(store: &Store, args: &Args) -> Result<Self> {
        let mut states = Vec::new();
        let mut fleets = Vec::new();
        let mut damaged = Vec::new();
        match &args.run {
            Some(id) if is_fleet_id(id) => {
                fleets.push(FleetView::new(&Fleet::read(store, id)?, &FleetPlan::read(store, id)?, store));
            }
            Some(id) => states.push(store.read(id)?),
            None => {
                states = readable(store.list().into_iter().rev(), &mut damaged);
                fleets = open_fleets(store, args.stack.as_deref(), &mut damaged);
            }
        }
        if let Some(stack) = &args.stack {
            states.retain(|state| state.is_of_stack(stack));
        }
        let (open, ended) = states.into_iter().partition(|state| state.ending.is_none());
        Ok(Self { open, ended, fleets, damaged })
    }

    /// Every open run, and the latest that have ended.
    fn views(&self, store: &Store) -> Vec<RunView> {
        let shown = self.open.iter().chain(self.ended.iter().take(LISTED_ENDED_RUNS));
        let mut views = Vec::new();
        for state in shown {
            let mut view = RunView::new(state, &store.root().join(&state.id));
            view.running = store.is_locked(&state.id);
            views.push(view);
        }
        views
    }
}

/// Tells of a run from another machine, or that no run is open.
fn write_headline(page: Page, in_stack: &InStack, local: &LocalRuns, args: &Args) -> Page {
    let may_have_open_run = !local.open.is_empty() || !local.damaged.is_empty();
    match in_stack {
        InStack::Open(found) => found.write(page),
        InStack::Ending => {
            page.paragraph("A run from another machine is at `restore`, its last update. The instance is in its stack.")
        }
        InStack::NoRun if may_have_open_run || args.run.is_some() => page,
        InStack::NoRun => match &args.stack {
            Some(stack) => page.paragraph(&format!("No run is open on stack \"{stack}\".")),
            None if local.fleets.is_empty() => page.paragraph(
                "No run is open on this machine. With `--stack`, this also finds a run that was started on another.",
            ),
            None => page,
        },
    }
}

fn write_fleet(page: Page, app: &App, store: &Store, fleet: &FleetView) -> Page {
    let is_running = store.is_locked(&fleet.id);
    let mut page = fleet.write(page, store);
    if !fleet.open
        && let Some(edits) = Fleet::saved_edits(store, &fleet.id)
    {
        page = page.blank().verbatim(&edits);
    }
    if fleet.open && !is_running {
        page = page.command(app.complete(Command::ours("resume").word(&fleet.id)));
    }
    page
}

fn write_run(page: Page, app: &App, view: &RunView) -> Page {
    let mut page = view.write(page);
    if view.open && !view.running {
        page = page.command(app.complete(Command::ours("resume").word(&view.id)));
    }
    page
}

fn write_needed_edits(page: Page, app: &App, state: &State, edits: &Edits) -> Page {
    let page = edits.write(page.heading("The edits that your source needs"));
    let page = edits.write_cdk_code(page);
    let catch_up = catch_up_command(&state.plan, &state.sources, edits).map(|command| app.complete(command));
    write_catch_up_command(page, catch_up.as_ref())
}

fn open_fleets(store: &Store, stack: Option<&str>, damaged: &mut Vec<Problem>) -> Vec<FleetView> {
    let mut views = Vec::new();
    for fleet in readable(Fleet::list(store), damaged) {
        let has_the_stack = stack.is_none_or(|name| fleet.members.iter().any(|member| member.stack == name));
        if !fleet.has_ended && has_the_stack {
            let plan = FleetPlan::read(store, &fleet.id).unwrap_or_default();
            views.push(FleetView::new(&fleet, &plan, store));
        }
    }
    views
}

/// What could be read. The problems of the rest go to `damaged`.
fn readable<T>(all: impl IntoIterator<Item = Result<T, Problem>>, damaged: &mut Vec<Problem>) -> Vec<T> {
    let mut whole = Vec::new();
    for read in all {
        match read {
            Ok(item) => whole.push(item),
            Err(problem) => damaged.push(problem),
        }
    }
    whole
}

enum InStack {
    NoRun,
    Open(Elsewhere),
    /// Only the resources still have the marker.
    Ending,
}

impl LockView {
    async fn read(aws: &Aws, survey: &Survey) -> Result<Option<Self>> {
        let Some(Policy { lock, .. }) = unless_refused(read_policy(aws, &survey.stack.id).await)? else {
            return Ok(None);
        };
        let instances = survey.instances.keys().filter(|id| lock.covers(id, INSTANCE)).cloned().collect();
        Ok(Some(Self { instances, whole_stack: lock.whole_stack.is_some() }))
    }

    fn describe(&self) -> String {
        const UNLOCKING: &str = "`cfn-inplace unlock` lifts that.";
        if self.whole_stack {
            format!("The stack is locked: no update can replace or delete an instance, a volume or data. {UNLOCKING}")
        } else if self.instances.is_empty() {
            "No instance of the stack is locked.".to_owned()
        } else {
            format!("Locked against replacement: {}. {UNLOCKING}", self.instances.join(", "))
        }
    }
}

async fn look_in_stack(app: &App, aws: &Aws, survey: &Survey) -> Result<InStack> {
    let stored = aws.template(&survey.stack.id).await?;
    let Some(marker) = Marker::find(&stored) else {
        return Ok(if survey.resources.contains_key(MARKER) { InStack::Ending } else { InStack::NoRun });
    };
    let plan = marker.read().ok().map(|record| record.plan);
    let mut done = steps_done(&marker, survey, &stored);
    let is_releasing_or_out = |done: &Vec<Step>| done.contains(&Step::Release) && !done.contains(&Step::Import);
    let is_any_missing =
        plan.iter().flat_map(|plan| plan.released()).any(|server| !survey.resources.contains_key(&server.logical_id));
    let outside_stack = is_any_missing || done.as_ref().is_none_or(is_releasing_or_out);
    // The stack holds a stage's template from the start of its operation.
    if survey.stack.is_busy()
        && let Some(done) = &mut done
    {
        done.pop();
    }
    let newest = unless_refused(aws.newest_events(&survey.stack.id).await)?.and_then(|page| page.newest_operation());
    Ok(InStack::Open(Elsewhere {
        last_activity: newest.and_then(|operation| operation.events.last()?.time),
        changes: plan.map(|plan| plan.changes).unwrap_or_default(),
        next_command: app.complete(Command::ours("recover").option("--stack", &survey.stack.name)),
        id: marker.run,
        started_by: marker.started_by,
        stack_status: survey.stack.status.clone(),
        done,
        outside_stack,
    }))
}

impl Elsewhere {
    fn write(&self, page: Page) -> Page {
        let page = page.heading(&format!("Run {} is open in the stack, and not on this machine", self.id));
        let page = write_changes(page.indented(&format!("Started by {}", self.started_by)), self.changes.iter());
        let status = &self.stack_status;
        let page = match &self.done {
            Some(done) => page
                .indented(&format!("Done: {}. The stack is in {status}.", names_of(done)))
                .indented(if self.outside_stack { OUTSIDE } else { INSIDE }),
            None => {
                page.indented("The step that it has reached cannot be told, and the instance may be out of its stack.")
            }
        };
        let activity = self
            .last_activity
            .map(|time| format!("Its last activity in the stack was at {}, {}.", time.format("%F %TZ"), ago(time)));
        page.each(activity, Page::indented).indented("If nobody is working on it any more:").command(&self.next_command)
    }
}
