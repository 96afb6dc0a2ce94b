//! The dialogue of a fleet: one plan, one question, and a run for each stack.

use anyhow::Result;

use super::app::App;
use super::dialogue::tell;
use super::edits_view::write_catch_up_command;
use super::flags::{StackArgs, as_flags};
use super::fleet_progress::FleetProgress;
use super::fleet_report::FleetReport;
use super::fleet_view::{FleetView, StackView};
use super::page::{Page, warn};
use super::progress::Progress;
use super::prompt;
use super::reply::{DRY_RUN, Reply, Status, announce_open};
use crate::aws::{Aws, Stack, explain};
use crate::command::Command;
use crate::plan::{Order, Plan};
use crate::problem::{Code, Problem};
use crate::run::Resumption;
use crate::session::UserFiles;
use crate::session::fleet::{
    Fleet, FleetPlan, FleetPlanner, Member, MemberStage, MergedEdits, OpenFleet, Pacing, Prospects, Request, Standing,
};
use crate::text::counted;

const FINISH_IT: &str = "The fleet is open, and instances may be out of their stacks. Finish it:";

/// For all the stacks and services together. It binds the bursts of planning, which are calls of many kinds.
/// It falls by itself while AWS throttles.
const CALLS_PER_SECOND: u32 = 50;

pub const TEMPLATE_NOT_EXAMINED: &str = "`--volume-only` does not look at the template. If that has the old values, do not edit it: `cfn-inplace sync` updates it in place.";

pub struct FleetCommand<'a> {
    /// Names and patterns.
    pub stacks: &'a [String],
    pub request: Request,
    pub pacing: Pacing,
    pub files: UserFiles,
    pub flags: &'a StackArgs,
    /// What does the same for one stack, without the shared flags.
    pub for_one_stack: &'a dyn Fn(&Plan) -> Command,
}

pub async fn run(app: &App, command: FleetCommand<'_>) -> Result<Reply> {
    let FleetCommand { stacks, request, pacing, files, flags, for_one_stack } = command;
    if files.parameters.is_some() {
        let message = "`--parameters-file` has the values of one stack, and this command names several";
        let hint = "Leave it out. The report lists the values that each stack needs.";
        return Err(Problem::new(Code::Usage, message).hint(hint).into());
    }
    let (regions, store) = (app.connect_to_regions(Some(CALLS_PER_SECOND)).await?, app.store()?);
    let identity = regions.home().identity().await?;
    let stacks = Progress::while_busy(app, "Listing the stacks", regions.stacks(stacks)).await?;
    warn(regions.warning());
    Fleet::check_none_is_open(&store, &identity.account, &stacks)?;
    let mut planner = FleetPlanner {
        request: &request,
        identity: &identity,
        regions: &regions.all,
        store: &store,
        files,
        stack: flags.options(),
        starts_at_once: app.global.yes && !flags.dry_run,
        grows_again: false,
    };
    let Prospects { regions: covered, members, plan, edits } = plan(app, &mut planner, &stacks, for_one_stack).await?;

    let (workflow, account) = (request.workflow(), identity.account.clone());
    let fleet = Fleet { id: Fleet::new_id(), workflow, account, pacing, regions: covered, members, has_ended: false };
    let mut report = FleetReport::new(FleetView::new(&fleet, &plan, &store), edits, Standing::NotStarted);
    report.fleet.open = false;
    let refusals: Vec<_> = report.fleet.with(Standing::Refused).flat_map(named_errors).collect();
    if !refusals.is_empty() && (!pacing.keep_going || plan.members.is_empty()) {
        let way_on = if plan.members.is_empty() {
            ""
        } else {
            " `--keep-going` leaves out what is refused, and changes the other stacks."
        };
        let refused = counted(report.fleet.with(Standing::Refused).count(), "stack");
        return Ok(Reply::new(Status::Refused, Page::for_stdout(), &report)
            .with_problems(refusals)
            .closing(format!("Planning refused {refused} of {}, so nothing was changed.{way_on}", stacks.len())));
    }
    for ahead in plan.ahead_of_source.iter().map(|member| &member.saved.plan) {
        warn(ahead.warnings.iter().map(|warning| format!("{}: {warning}", ahead.stack.name)));
    }
    if plan.members.is_empty() && !plan.ahead_of_source.is_empty() {
        return catch_up(app, &plan, report, flags.dry_run);
    }
    if plan.members.is_empty() {
        let mut page = Page::for_stdout().paragraph(&format!("Nothing to do in {}.", counted(stacks.len(), "stack")));
        if matches!(&request, Request::Resize { options, .. } if options.order == Order::VolumeOnly) {
            page = page.paragraph(TEMPLATE_NOT_EXAMINED);
        }
        return Ok(Reply::new(Status::NothingToDo, page, &report));
    }
    refusals.iter().for_each(tell);
    if flags.dry_run {
        let page = report.write_plan(Page::for_stdout(), app);
        return Ok(Reply::new(Status::Planned, page, &report).closing(DRY_RUN));
    }
    report.write_plan(Page::for_stderr(), app).blank().show();
    app.confirm(&report.question())?;
    drop(report);
    let open = OpenFleet::create(regions.home(), identity.clone(), &store, fleet, plan)?;
    Ok(supervise(app, &open, Resumption::default()).await)
}

/// The stacks need no change, and the user's template is behind some of them.
fn catch_up(app: &App, plan: &FleetPlan, mut report: FleetReport, is_dry_run: bool) -> Result<Reply> {
    let writes = plan.write_to.is_some() && !is_dry_run;
    if writes && app.can_ask() {
        report.write_merging(Page::for_stderr()).blank().show();
        app.confirm("Write that to your template?")?;
    }
    if writes {
        report.files_written.extend(report.edits.write(plan.write_to.as_deref())?);
    }
    report.add_write_commands(plan, writes, app);
    let page = Page::for_stdout().paragraph("The stacks need no change.");
    let page = write_catch_up_command(report.write_merging(page), &report.write_commands);
    let reply = Reply::new(if writes { Status::Done } else { Status::Planned }, page, &report);
    Ok(if is_dry_run { reply.closing(DRY_RUN) } else { reply })
}

/// Returns whether the user wants a relative size applied to volumes that were just modified.
fn agrees_to_grow_again(members: &[Member]) -> Result<bool> {
    let mut details = Vec::new();
    for member in members {
        if let MemberStage::Refused(problem) = &member.stage
            && problem.code == Code::ModifiedRecently
        {
            details.extend(problem.details.iter().map(|detail| format!("{}: {detail}", member.stack)));
        }
    }
    if details.is_empty() {
        return Ok(false);
    }
    tell(&Problem::new(Code::ModifiedRecently, "some volumes would grow a second time").details(details));
    prompt::yes_or_no("Grow them again?", false)
}

/// Refuses edits that would harm a stack which shares their template. On a terminal, it offers parameters instead.
async fn plan(
    app: &App,
    planner: &mut FleetPlanner<'_>,
    stacks: &[(Aws, Stack)],
    for_one_stack: &dyn Fn(&Plan) -> Command,
) -> Result<Prospects> {
    loop {
        let flags = as_flags(&planner.stack, &UserFiles { write: false, ..planner.files.clone() });
        let command = |plan: &Plan| {
            app.complete(for_one_stack(plan).with(flags.clone()).option("--region", &plan.stack.region).word("--yes"))
        };
        let bar = Progress::counter(app, "Checking the stacks", stacks.len());
        let prospects = planner.plan(stacks, command, || bar.inc(1)).await;
        bar.finish_and_clear();
        let prospects = prospects?;
        if app.can_ask() && agrees_to_grow_again(&prospects.members)? {
            planner.grows_again = true;
            continue;
        }
        let checked = match &prospects.plan.write_to {
            Some(path) => prospects.edits.check_can_be_written(path),
            None => prospects.edits.check_agree(),
        };
        let Err(problem) = checked else { return Ok(prospects) };
        if problem.code != Code::SharedTemplate {
            return Err(problem.into());
        }
        let alone = match prospects.edits.check_agree() {
            Ok(()) => "Or make the same change there too, by adding its `--stack`.",
            Err(_) => "Or change the stacks one at a time, and give each a template of its own.",
        };
        if planner.files.parameterize {
            return Err(problem.hint("Change the stacks one at a time, and give each a template of its own.").into());
        }
        let mut problem =
            problem.hint("Add `--parameterize`. The new values then become parameters, and each stack gets its own.");
        if planner.request.keeps_each_speed() && prospects.edits.check_agree().is_err() {
            problem = problem.hint(
                "If only the speeds differ, `--performance baseline` gives every volume the same, \
                 and needs no parameter.",
            );
        }
        let problem = problem.hint(alone);
        if !app.can_ask() {
            return Err(problem.into());
        }
        tell(&problem);
        if !prompt::yes_or_no("Put the new values in new parameters, so that each stack gets its own?", true)? {
            return Err(prompt::declined().into());
        }
        planner.files.parameterize = true;
    }
}

pub async fn take_up(app: &App, fleet: &Fleet, how: Resumption, keep_going: bool) -> Result<Reply> {
    announce_open(app, &fleet.id, FINISH_IT);
    let region = fleet.members.first().map(|member| member.region.clone());
    let (aws, store) = (app.connect_in(region).await?.paced(CALLS_PER_SECOND), app.store()?);
    let open = OpenFleet::open(&aws, &store, &fleet.id).await?;
    if keep_going {
        open.keep_going();
    }
    Ok(supervise(app, &open, how).await)
}

async fn supervise(app: &App, open: &OpenFleet<'_>, how: Resumption) -> Reply {
    announce_open(app, &open.record().id, FINISH_IT);
    let progress = FleetProgress::new(app, &open.record(), open.turns_left());
    let is_over = open.drive(how, &app.signals.interrupt, &progress).await;

    let mut view = FleetView::new(&open.record(), &open.plan, open.store);
    for (index, stack) in view.stacks.iter_mut().enumerate() {
        stack.errors = open.standing(index).1;
    }
    let mut report = FleetReport::new(view, MergedEdits::default(), Standing::Done);
    let mut at_the_end = Vec::new();
    if is_over {
        // Without its edits the fleet stays open, so that `resume` can print them.
        at_the_end = end(app, open, &mut report).await.unwrap_or_else(|error| vec![explain(&error)]);
    }
    let view = &report.fleet;
    let of_stacks = view.stacks.iter().flat_map(|stack| errors_after_run(stack, view.open));
    let mut problems: Vec<_> = of_stacks.chain(at_the_end).collect();
    let status = if view.open {
        problems.push(still_open(view));
        Status::Open
    } else if problems.is_empty() {
        Status::Done
    } else {
        Status::Failed
    };
    let page = report.write_ending(&open.plan, status == Status::Done, app);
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
    report.add_write_commands(&open.plan, open.plan.write_to.is_some() && written.is_ok(), app);
    match written {
        Ok(written) => report.files_written.extend(written),
        Err(problem) => problems.push(problem),
    }
    let saved = write_catch_up_command(report.write_merging(Page::for_stdout()), &report.write_commands);
    open.end(&saved.into_plain_text())?;
    report.fleet.open = false;
    Ok(problems)
}

fn named_errors(stack: &StackView) -> impl Iterator<Item = Problem> {
    stack.errors.iter().map(|problem| {
        Problem { message: format!("{}: {problem}", stack.name), ..problem.clone() }.in_region(&stack.region)
    })
}

/// The fleet's own command would apply a size such as `+20` again, so each stack gets one with absolute sizes.
fn errors_after_run(stack: &StackView, is_fleet_open: bool) -> Vec<Problem> {
    // The hint of an undone run is to repeat its command.
    let for_a_fleet = |problem: Problem| match problem.code {
        Code::Interrupted if stack.standing != Standing::Open => problem.without_hints(),
        _ => problem,
    };
    let mut errors: Vec<_> = named_errors(stack).map(for_a_fleet).collect();
    if stack.standing == Standing::Failed && errors.is_empty() {
        let message = format!("{}: its run was closed before it had finished", stack.name);
        let check = Command::ours("check").option("--stack", &stack.stack);
        let problem =
            Problem::new(Code::ForeignDeployment, message).hint("This compares the stack with its instances:");
        errors.push(problem.command(check).in_region(&stack.region));
    }
    if let Some((command, last)) = stack.equivalent_command.as_ref().filter(|_| !is_fleet_open).zip(errors.last_mut()) {
        *last = last.clone().hint("To try this stack again, without growing anything twice:").shell_line(command);
    }
    errors
}

fn still_open(view: &FleetView) -> Problem {
    let id = &view.id;
    let (open, waiting) = (view.with(Standing::Open).count(), view.with(Standing::NotStarted).count());
    let (runs, stacks) = (counted(open, "run"), counted(waiting, "stack"));
    let message = match open + waiting {
        0 => "the fleet has stopped before its end".to_owned(),
        _ => format!("the fleet has stopped, with {runs} open and {stacks} not started"),
    };
    Problem::new(Code::RunOpen, message)
        .detail("Do not deploy its stacks until it ends. The edits for your templates are printed then.")
        .hint("To go on, first with what has failed (`--keep-going` goes past that):")
        .command(Command::ours("resume").word(id))
        .hint("Or to end the fleet here, and leave the stacks that are done as they are:")
        .command(Command::ours("abort").word(id))
}
