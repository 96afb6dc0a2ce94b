//! A new fleet, from the command line to its first run.

use anyhow::Result;

use super::planning::plan_with_questions;
use super::supervising::supervise;
use crate::aws::CALLS_PER_SECOND;
use crate::cli::flows::dialogue::tell;
use crate::cli::ui::app::App;
use crate::cli::ui::edits_view::write_catch_up_command;
use crate::cli::ui::flags::{Intent, StackArgs};
use crate::cli::ui::fleet::report::FleetReport;
use crate::cli::ui::fleet::view::{FleetView, StackView};
use crate::cli::ui::locating::warn_of_unsearched;
use crate::cli::ui::page::{Page, warn};
use crate::cli::ui::progress::Progress;
use crate::cli::ui::reply::{DRY_RUN, Reply, Status};
use crate::command::Command;
use crate::plan::{Order, Plan};
use crate::problem::{Code, Problem};
use crate::run::Resumption;
use crate::session::UserFiles;
use crate::session::fleet::{
    Fleet, FleetPlan, FleetPlanner, FleetRequest, OpenFleet, Pacing, Prospects, StackStanding, TemplateEdit,
};
use crate::text::counted;

pub const TEMPLATE_NOT_EXAMINED: &str = "`--volume-only` does not look at the template. If that has the old values, \
    do not edit it: `cfn-inplace sync` updates it in place.";

pub struct FleetCommand<'a> {
    /// Names and patterns.
    pub stacks: &'a [String],
    pub request: FleetRequest,
    pub pacing: Pacing,
    pub files: UserFiles,
    pub flags: &'a StackArgs,
    /// The command that does the same for one stack, without the shared flags.
    pub for_one_stack: &'a dyn Fn(&Plan) -> Command,
}

pub async fn run(app: &App, command: FleetCommand<'_>) -> Result<Reply> {
    let FleetCommand { stacks, request, pacing, files, flags, for_one_stack } = command;
    check_no_parameters_file(&files)?;
    let regions = app.connect_to_regions(Some(CALLS_PER_SECOND)).await?;
    let store = app.store()?;
    let identity = regions.home().identity().await?;
    let stacks = Progress::while_busy(app, "Listing the stacks", regions.stacks(stacks)).await?;
    warn_of_unsearched(&regions);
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
    let Prospects { regions: covered, members, plan, edits } =
        plan_with_questions(app, &mut planner, &stacks, for_one_stack).await?;

    let workflow = request.workflow();
    let account = identity.account.clone();
    let fleet = Fleet { id: Fleet::new_id(), workflow, account, pacing, regions: covered, members, has_ended: false };
    let mut report = FleetReport::new(FleetView::new(&fleet, &plan, &store), edits, StackStanding::NotStarted);
    report.fleet.open = false;
    let refusals: Vec<_> = report.fleet.with(StackStanding::Refused).flat_map(StackView::named_errors).collect();
    if !refusals.is_empty() && (!pacing.keep_going || plan.members.is_empty()) {
        return Ok(refused(&report, &plan, stacks.len()).with_problems(refusals));
    }
    warn_of_stacks_ahead(&plan);
    if plan.members.is_empty() && !plan.ahead_of_source.is_empty() {
        return catch_up(app, &plan, report, flags.intent());
    }
    if plan.members.is_empty() {
        return Ok(nothing_to_do(&report, &request, stacks.len()));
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

fn check_no_parameters_file(files: &UserFiles) -> Result<(), Problem> {
    if files.parameters.is_none() {
        return Ok(());
    }
    Err(Problem::new(Code::Usage, "`--parameters-file` has the values of one stack, and this command names several")
        .hint("Leave it out. The report lists the values that each stack needs."))
}

fn refused(report: &FleetReport, plan: &FleetPlan, stack_count: usize) -> Reply {
    let refused = counted(report.fleet.with(StackStanding::Refused).count(), "stack");
    let mut closing = format!("Planning refused {refused} of {stack_count}, so nothing was changed.");
    if !plan.members.is_empty() {
        closing += " `--keep-going` leaves out what is refused, and changes the other stacks.";
    }
    Reply::new(Status::Refused, Page::for_stdout(), report).closing(closing)
}

/// A stack that is only ahead of the user's template gets no run, so no report has its warnings.
fn warn_of_stacks_ahead(plan: &FleetPlan) {
    for ahead in plan.ahead_of_source.iter().map(|member| &member.saved.plan) {
        warn(ahead.warnings.iter().map(|warning| format!("{}: {warning}", ahead.stack.name)));
    }
}

fn nothing_to_do(report: &FleetReport, request: &FleetRequest, stack_count: usize) -> Reply {
    let mut page = Page::for_stdout().paragraph(&format!("Nothing to do in {}.", counted(stack_count, "stack")));
    if matches!(request, FleetRequest::Resize { options, .. } if options.order == Order::VolumeOnly) {
        page = page.paragraph(TEMPLATE_NOT_EXAMINED);
    }
    Reply::new(Status::NothingToDo, page, report)
}

/// The stacks need no change, and the user's template is behind some of them.
fn catch_up(app: &App, plan: &FleetPlan, mut report: FleetReport, intent: Intent) -> Result<Reply> {
    let writes = plan.write_to.is_some() && intent == Intent::Change;
    if writes && app.can_ask() {
        report.write_merging(Page::for_stderr()).blank().show();
        app.confirm("Write that to your template?")?;
    }
    if writes {
        report.files_written.extend(report.edits.write(plan.write_to.as_deref())?);
    }
    let edit = if writes { TemplateEdit::Written } else { TemplateEdit::Unwritten };
    report.set_write_commands(report.edits.catch_up_commands(plan.source_path.as_deref(), edit), app);
    let page = Page::for_stdout().paragraph("The stacks need no change.");
    let page = write_catch_up_command(report.write_merging(page), &report.write_commands);
    let reply = Reply::new(if writes { Status::Done } else { Status::Planned }, page, &report);
    Ok(if intent == Intent::DryRun { reply.closing(DRY_RUN) } else { reply })
}
