//! `status`: the runs on this machine, and a stack's open run wherever it was started.

use anyhow::Result;
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Serialize;

use crate::aws::Aws;
use crate::cli::ui::{
    App, FleetView, Page, Reply, RunView, Status, describe_place, names_of, write_catch_up_command, write_changes,
};
use crate::command::Command;
use crate::inspect::{MARKER, Survey, unless_refused};
use crate::plan::{Change, Marker, Policy, Step};
use crate::problem::Problem;
use crate::run::{Store, read_policy, steps_done, ticket};
use crate::schema::INSTANCE;
use crate::session::fleet::{Fleet, FleetPlan, is_fleet_id};
use crate::session::{Edits, ago, catch_up_command, edits_of_run};

const LISTED_ENDED_RUNS: usize = 5;

/// Show the open runs, and the latest that have ended. For one run, also its report and the edits that your source needs.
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
    /// Those that are open, or the one that was named.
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
    let mut damaged = Vec::new();
    let (states, fleets) = match &args.run {
        Some(id) if is_fleet_id(id) => {
            (Vec::new(), vec![FleetView::new(&Fleet::read(&store, id)?, &FleetPlan::read(&store, id)?, &store)])
        }
        Some(id) => (vec![store.read(id)?], Vec::new()),
        None => {
            let states = readable(store.list().into_iter().rev(), &mut damaged);
            (states, open_fleets(&store, args.stack.as_deref(), &mut damaged))
        }
    };
    let states = states.into_iter().filter(|state| args.stack.as_ref().is_none_or(|stack| state.is_of_stack(stack)));
    let (open, ended): (Vec<_>, Vec<_>) = states.partition(|state| state.ending.is_none());
    let (in_stack, lock) = match &args.stack {
        Some(stack) if open.is_empty() => {
            let aws = app.connect().await?;
            let survey = Survey::read(&aws, stack).await?;
            tokio::try_join!(look_in_stack(app, &aws, &survey), LockView::read(&aws, &survey))?
        }
        _ => (InStack::NoRun, None),
    };

    let page = Page::for_stdout();
    let mut page = match (&in_stack, &args.stack) {
        (InStack::Open(found), _) => found.write(page),
        (InStack::Ending, _) => {
            page.paragraph("A run from another machine is at `restore`, its last update. The instance is in its stack.")
        }
        _ if !open.is_empty() || !damaged.is_empty() || args.run.is_some() => page,
        (InStack::NoRun, Some(stack)) => page.paragraph(&format!("No run is open on stack \"{stack}\".")),
        (InStack::NoRun, None) if fleets.is_empty() => page.paragraph(
            "No run is open on this machine. With `--stack`, this also finds a run that was started on another.",
        ),
        (InStack::NoRun, None) => page,
    };
    if let Some(lock) = &lock {
        page = page.paragraph(&lock.describe());
    }
    for fleet in &fleets {
        let is_running = store.is_locked(&fleet.id);
        page = fleet.write(page, is_running);
        if let Some(edits) = Fleet::saved_edits(&store, &fleet.id).filter(|_| !fleet.open) {
            page = page.blank().verbatim(&edits);
        }
        if fleet.open && !is_running {
            page = page.command(app.complete(Command::ours("resume").word(&fleet.id)));
        }
    }
    let shown = open.iter().chain(ended.iter().take(LISTED_ENDED_RUNS));
    let runs: Vec<_> =
        shown.map(|state| RunView::new(state, &store.root().join(&state.id), store.is_locked(&state.id))).collect();
    for view in &runs {
        page = view.write(page);
        if view.open && !view.running {
            page = page.command(app.complete(Command::ours("resume").word(&view.id)));
        }
    }
    if let (Some(_), Some(state)) = (&args.run, open.first().or(ended.first())) {
        page = page.heading("The report for your ticket").verbatim(&ticket(state).join("\n"));
    }
    let mut edits = None;
    if let (Some(_), [state]) = (&args.run, &ended[..]) {
        edits = edits_of_run(state, store.original(state)?.as_ref())?;
        if let Some(edits) = edits.as_ref().filter(|edits| !edits.is_empty()) {
            page = edits.write_cdk_code(edits.write(page.heading("The edits that your source needs")));
            page = write_catch_up_command(
                page,
                catch_up_command(&state.plan, &state.sources, edits).map(|command| app.complete(command)).as_ref(),
            );
        }
    }
    let status = if damaged.is_empty() || args.stack.is_some() { Status::Done } else { Status::Refused };
    let problems = damaged.clone().into_iter().filter(|_| status == Status::Refused);
    let elsewhere = if let InStack::Open(found) = in_stack { Some(found) } else { None };
    Ok(Reply::new(status, page, &Runs { runs, fleets, elsewhere, lock, edits, damaged }).with_problems(problems))
}

fn open_fleets(store: &Store, stack: Option<&str>, damaged: &mut Vec<Problem>) -> Vec<FleetView> {
    let has_the_stack =
        |fleet: &Fleet| stack.is_none_or(|name| fleet.members.iter().any(|member| member.stack == name));
    let open = readable(Fleet::list(store), damaged).into_iter().filter(|fleet| !fleet.has_ended).filter(has_the_stack);
    open.map(|fleet| FleetView::new(&fleet, &FleetPlan::read(store, &fleet.id).unwrap_or_default(), store)).collect()
}

/// What could be read. The problems of the rest go to `damaged`.
fn readable<T>(all: impl IntoIterator<Item = Result<T, Problem>>, damaged: &mut Vec<Problem>) -> Vec<T> {
    all.into_iter().filter_map(|read| read.map_err(|problem| damaged.push(problem)).ok()).collect()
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
        plan.iter().flat_map(|plan| plan.released()).any(|it| !survey.resources.contains_key(&it.logical_id));
    let outside_stack = is_any_missing || done.as_ref().is_none_or(is_releasing_or_out);
    // The stack holds a stage's template from the start of its operation.
    if survey.stack.is_busy() {
        done.as_mut().and_then(Vec::pop);
    }
    let newest = unless_refused(aws.newest_events(&survey.stack.id).await)?.flatten();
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
                .indented(describe_place(self.outside_stack)),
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
