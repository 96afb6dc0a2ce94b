//! Watching an open fleet to its end, and telling how it ended.

use anyhow::Result;

use crate::aws::{CALLS_PER_SECOND, explain};
use crate::cli::ui::app::App;
use crate::cli::ui::edits_view::write_catch_up_command;
use crate::cli::ui::fleet::progress::FleetProgress;
use crate::cli::ui::fleet::report::FleetReport;
use crate::cli::ui::fleet::view::{FleetView, StackView};
use crate::cli::ui::page::Page;
use crate::cli::ui::progress::Progress;
use crate::cli::ui::reply::{Reply, Status, announce_open};
use crate::command::Command;
use crate::problem::{Code, Problem};
use crate::run::Resumption;
use crate::session::fleet::{Fleet, MergedEdits, OpenFleet, StackStanding, TemplateEdit};
use crate::text::counted;

const FINISH_IT: &str = "The fleet is open, and instances may be out of their stacks. Finish it:";

/// Whether more stacks start after one has failed.
#[derive(Clone, Copy, PartialEq)]
pub enum AfterFailure {
    AsPlanned,
    KeepGoing,
}

pub async fn take_up(app: &App, fleet: &Fleet, how: Resumption, after_failure: AfterFailure) -> Result<Reply> {
    announce_open(app, &fleet.id, FINISH_IT);
    let region = fleet.members.first().map(|member| member.region.clone());
    let aws = app.connect_in(region).await?.paced(CALLS_PER_SECOND);
    let store = app.store()?;
    let open = OpenFleet::open(&aws, &store, &fleet.id).await?;
    if after_failure == AfterFailure::KeepGoing {
        open.keep_going();
    }
    Ok(supervise(app, &open, how).await)
}

pub async fn supervise(app: &App, open: &OpenFleet<'_>, how: Resumption) -> Reply {
    announce_open(app, &open.record().id, FINISH_IT);
    let progress = FleetProgress::new(app, &open.record(), open.turns_left());
    let is_over = open.drive(how, &app.signals.interrupt, &progress).await;

    let mut view = FleetView::new(&open.record(), &open.plan, open.store);
    for (index, stack) in view.stacks.iter_mut().enumerate() {
        (_, stack.errors) = open.standing(index);
    }
    let mut report = FleetReport::new(view, MergedEdits::default(), StackStanding::Done);
    let mut at_the_end = Vec::new();
    if is_over {
        // Without its edits the fleet stays open, so that `resume` can print them.
        at_the_end = end(app, open, &mut report).await.unwrap_or_else(|error| vec![explain(&error)]);
    }
    let view = &report.fleet;
    let of_stacks = view.stacks.iter().flat_map(|stack| errors_after_run(stack, view));
    let mut problems: Vec<_> = of_stacks.chain(at_the_end).collect();
    let status = if view.open {
        problems.push(still_open(view));
        Status::Open
    } else if problems.is_empty() {
        Status::Done
    } else {
        Status::Failed
    };
    let page = report.write_ending(&open.plan, status, app);
    let reply = Reply::new(status, page, &report).with_problems(problems);
    if status == Status::Done || !report.has_grown_any() {
        return reply;
    }
    reply.closing(
        "Do not repeat the fleet's command with a size such as +20: the stacks that are done would grow again.",
    )
}

/// Adds the edits to `report`, writes them if asked, and closes the fleet. Returns what is wrong with the edits.
async fn end(app: &App, open: &OpenFleet<'_>, report: &mut FleetReport) -> Result<Vec<Problem>> {
    report.edits = Progress::while_busy(app, "Working out the edits", open.edits()).await?;
    let mut problems = open.lacking_in(&report.edits);
    let written = report.edits.write(open.plan.write_to.as_deref());
    let edit =
        if open.plan.write_to.is_some() && written.is_ok() { TemplateEdit::Written } else { TemplateEdit::Unwritten };
    report.set_write_commands(report.edits.catch_up_commands(open.plan.source_path.as_deref(), edit), app);
    match written {
        Ok(written) => report.files_written.extend(written),
        Err(problem) => problems.push(problem),
    }
    let saved = write_catch_up_command(report.write_merging(Page::for_stdout()), &report.write_commands);
    open.end(&saved.into_plain_text())?;
    report.fleet.open = false;
    Ok(problems)
}

/// The fleet's own command would apply a size such as `+20` again, so each stack gets one with absolute sizes.
fn errors_after_run(stack: &StackView, fleet: &FleetView) -> Vec<Problem> {
    // The hint of an undone run is to repeat the command, which is wrong for a fleet.
    let for_a_fleet = |problem: Problem| match problem.code {
        Code::Interrupted if stack.standing != StackStanding::Open => problem.without_hints(),
        _ => problem,
    };
    let mut errors: Vec<_> = stack.named_errors().map(for_a_fleet).collect();
    if stack.standing == StackStanding::Failed && errors.is_empty() {
        let message = format!("{}: its run was closed before it had finished", stack.name);
        let check = Command::ours("check").option("--stack", &stack.stack);
        let problem =
            Problem::new(Code::ForeignDeployment, message).hint("This compares the stack with its instances:");
        errors.push(problem.command(check).in_region(&stack.region));
    }
    if !fleet.open
        && let Some(command) = &stack.equivalent_command
        && let Some(last) = errors.last_mut()
    {
        *last = last.clone().hint("To try this stack again, without growing anything twice:").shell_line(command);
    }
    errors
}

fn still_open(view: &FleetView) -> Problem {
    let id = &view.id;
    let open = view.with(StackStanding::Open).count();
    let waiting = view.with(StackStanding::NotStarted).count();
    let message = if open + waiting == 0 {
        "the fleet has stopped before its end".to_owned()
    } else {
        format!(
            "the fleet has stopped, with {} open and {} not started",
            counted(open, "run"),
            counted(waiting, "stack")
        )
    };
    Problem::new(Code::RunOpen, message)
        .detail("Do not deploy its stacks until it ends. The edits for your templates are printed then.")
        .hint("To go on, first with what has failed (`--keep-going` goes past that):")
        .command(Command::ours("resume").word(id))
        .hint("Or to end the fleet here, and leave the stacks that are done as they are:")
        .command(Command::ours("abort").word(id))
}
