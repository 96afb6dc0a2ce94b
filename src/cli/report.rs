//! Watching a run to its end, and telling how it ended: finished, undone, or open with the next command.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use console::Style;
use schemars::JsonSchema;
use serde::Serialize;

use super::app::App;
use super::carry_out::with_values;
use super::edits::{Basis, Edits};
use super::page::{Page, unified_diff};
use super::plan_view::write_changes;
use super::progress::Progress;
use super::reply::{Reply, Status};
use super::resize::with_emergency_exit;
use super::rewrites::Rewrites;
use super::status::RunView;
use crate::aws::explain;
use crate::guest::{self, Verdict};
use crate::inspect::{Gaps, Siblings, Survey};
use crate::plan::{Change, Revision, Sharing, VolumeChange};
use crate::problem::{Code, Problem, shell_word};
use crate::run::{Ending, Resumption, Run, State, Step, grow_command, guest_disk};
use crate::workflow::Workflow;

#[derive(Serialize, JsonSchema)]
pub struct Report {
    run: RunView,
    /// What must be merged into the sources before the next deployment.
    edits: Edits,
    files_written: Vec<PathBuf>,
    /// The ids of the disks that were added, by instance and device.
    new_volumes: BTreeMap<String, String>,
    /// Snapshot ids, by volume id.
    snapshots: BTreeMap<String, String>,
    /// What the script on the instance reported, by volume id.
    filesystems: BTreeMap<String, guest::Report>,
    /// What to run on the instance to use the new space, by volume id.
    filesystem_commands: BTreeMap<String, Vec<String>>,
    /// With absolute sizes, so that it is safe to repeat.
    equivalent_command: Option<String>,
    /// What takes an open run further, or mends a stack that was left alone.
    next_command: Option<String>,
    /// Every failure. `error` is the first.
    failures: Vec<Problem>,
    warnings: Vec<String>,
}

/// Drives a new run, or with `resumption` an open one.
pub async fn supervise(
    app: &App,
    run: &mut Run<'_>,
    progress: &Progress,
    resumption: Option<Resumption>,
    command: Option<String>,
) -> Result<Reply> {
    progress.speak_of(run.state.plan.workflow);
    announce_open_run(app, &run.state.id);
    let result = match resumption {
        Some(how) => run.resume(how).await,
        None => run.drive().await,
    };
    progress.end(false);
    if run.state.ending.is_some() {
        let (json, directory) = (app.global.json, run.directory().display().to_string());
        app.signals.set_farewell(Some(Box::new(move |cause| {
            let advice = format!(
                "The run has ended. Merge the edits of its `restore` template, in {directory}, before you deploy."
            );
            Reply::new(Status::Failed, Page::for_stdout(), &()).with_problems([cause.hint(advice)]).emit(json)
        })));
    }
    let mut report = Report::new(run, command);
    match result {
        Ok(()) => Ok(report.of_ended(app, run).await),
        Err(error) if Problem::code_of(&error) == Some(Code::WrongAccount) => Err(error),
        Err(error) => {
            let problem = with_next_command(explain(&error), &run.state);
            report.next_command = problem.commands().next().map(|command| app.complete(command));
            let problems: Vec<_> = [problem].into_iter().chain(run.state.failures.clone()).collect();
            report.failures.clone_from(&problems);
            let is_gone = Problem::code_of(&error) == Some(Code::InstanceState);
            let place = if is_gone {
                "It cannot finish without its instance."
            } else if run.state.is_outside() {
                "The instance is unharmed, but may be out of its stack: do not deploy until the run ends."
            } else if run.state.is_done(Step::Restore) {
                "The stack is as it should be; only the checks at the end are left."
            } else {
                "Do not deploy the stack until it ends."
            };
            Ok(Reply::new(Status::Open, report.write_growing(Page::for_stdout(), &run.state, app), &report)
                .with_problems(problems)
                .closing(format!("Run {} is open. {place}", run.state.id)))
        }
    }
}

/// From here on, a second Ctrl-C or a panic ends the process with exit code 4 and the way on.
pub fn announce_open_run(app: &App, id: &str) {
    let (json, resume) = (app.global.json, app.complete(&format!("cfn-inplace resume {id}")));
    app.signals.set_farewell(Some(Box::new(move |cause| {
        let problem = cause.hint("The run is open, and the instance may be out of its stack. Finish it:");
        Reply::new(Status::Open, Page::for_stdout(), &()).with_problems([problem.command(&resume)]).emit(json)
    })));
}

fn with_next_command(mut problem: Problem, state: &State) -> Problem {
    let id = &state.id;
    match problem.code {
        Code::ForeignDeployment => return problem,
        Code::InstanceState if problem.commands().next().is_some() => return problem,
        Code::StackNotFound => {
                        let lead = "The stack has been deleted. An instance that was retained runs on. Close the run:";
            return problem.without_hints().hint(lead).command(format!("cfn-inplace abort {id}"));
        }
        Code::BadState => problem = problem.without_hints().hint("Make room on that disk."),
        _ => {}
    }
    let lead = if problem.hints.is_empty() { "To go on:" } else { "Then go on with:" };
    let mut problem = problem.hint(lead).command(format!("cfn-inplace resume {id}"));
    if state.aborting || !state.made.is_empty() {
        return problem;
    }
    problem = problem.hint("Or undo the run:").command(format!("cfn-inplace abort {id}"));
    let is_stuck = problem.code == Code::RollbackFailed;
    let growing = state.plan.volumes().filter(|(change, volume)| change.is_direct() && volume.grows());
    for (_, VolumeChange { volume_id, to, .. }) in growing.filter(|_| is_stuck) {
        let valued = [
            ("--volume-type", Some(to.volume_type.clone())),
            ("--iops", to.iops.map(|iops| iops.to_string())),
            ("--throughput", to.throughput.map(|throughput| throughput.to_string())),
        ];
        let (region, size, more) = (&state.plan.stack.region, to.size_gib, with_values(valued));
        problem = problem
            .hint("If the disk cannot wait, this grows it now, and `resume` finds it done:")
            .command(format!("aws ec2 modify-volume --region {region} --volume-id {volume_id} --size {size}{more}"));
    }
    problem
}

impl Report {
    fn new(run: &Run, equivalent_command: Option<String>) -> Self {
        let state = &run.state;
        let ungrown = state.plan.volumes().filter(|(change, volume)| {
            let grown = state.filesystems.get(&volume.volume_id);
            volume.grows() && state.has_made(change) && grown.is_none() && !state.unsettled.contains(&change.key())
        });
        let by_hand = ungrown.map(|(change, volume)| {
            let (platform, disk) = guest_disk(&state.plan, change, volume);
            (volume.volume_id.clone(), guest::manual_commands(platform, &disk, volume.is_root))
        });
        Self {
            run: RunView::new(state, run.directory(), false),
            edits: Edits::default(),
            files_written: Vec::new(),
            new_volumes: state.created.clone().into_iter().filter(|(key, _)| state.made.contains(key)).collect(),
            snapshots: state.snapshots.iter().filter_map(|(volume, id)| Some((volume.clone(), id.clone()?))).collect(),
            filesystems: state.filesystems.clone(),
            filesystem_commands: by_hand.collect(),
            equivalent_command,
            next_command: None,
            failures: state.failures.clone(),
            warnings: state.plan.warnings.iter().chain(&state.warnings).cloned().collect(),
        }
    }

    async fn of_ended(mut self, app: &App, run: &Run<'_>) -> Reply {
        let state = &run.state;
        if state.made.is_empty() && state.plan.workflow == Workflow::Resize {
            self.failures = self.failures.into_iter().map(with_emergency_exit).collect();
        }
        let is_true = |change: &&Change| {
            let was_so_before =
                state.plan.workflow == Workflow::Sync || change.volume().is_some_and(|volume| !volume.is_real());
            state.made.contains(&change.key()) || was_so_before && state.plan.workflow != Workflow::Apply
        };
        let unstated = state.plan.changes.iter().filter(is_true).any(|change| !state.has_stated(change));
        // The owner of a stack that only takes `--volume-only` generates its template, and `sync` would break that.
        let awaits_sync =
            state.plan.options.volume_only && state.plan.owner_advice.is_empty() && !state.made.is_empty();
        if (unstated || awaits_sync) && state.ending != Some(Ending::Abandoned) {
            self.next_command =
                Some(app.complete(&format!("cfn-inplace sync --stack {}", shell_word(&state.plan.stack.name))));
        }
        if !state.has_changed_anything() && !self.failures.is_empty() {
            let status = if state.refused.is_empty() { Status::Refused } else { Status::Failed };
            return Reply::new(status, Page::for_stdout(), &self)
                .with_problems(self.failures)
                .closing("Nothing was changed.");
        }
        if let Err(error) = self.edit_sources(run).await {
            self.failures.push(explain(&error));
        }
        let page = self.write(state, app);
        let status = if self.failures.is_empty() { Status::Done } else { Status::Failed };
        Reply::new(status, page, &self).with_problems(self.failures)
    }

    async fn edit_sources(&mut self, run: &Run<'_>) -> Result<()> {
        let (state, plan) = (&run.state, &run.state.plan);
        let Some(original) = run.original.as_ref().filter(|_| state.is_done(Step::Restore)) else { return Ok(()) };
        let basis = Basis::new(plan, original, &state.outcome, &state.sources)?;
        // The edits are shown even if the user's files can no longer take them.
        self.edits = Edits::new(plan, &basis)?;
        let sharing = match &plan.sharing {
            Some(planned) if state.outcome == plan.intended() => planned.clone(),
            _ if self.edits.is_empty() => Sharing::default(),
            _ => match sharing_now(run, &basis).await {
                Err(error) if state.sources.write => return Err(not_written(explain(&error)).into()),
                found => found.unwrap_or_default(),
            },
        };
        self.edits.other_stacks = sharing.clone();
        let mut rewrites = Rewrites::new(plan, &basis, &state.sources)?;
        rewrites.edits.other_stacks = sharing;
        if state.sources.write {
            rewrites.check_harmless().map_err(not_written)?;
            self.files_written = rewrites.write()?;
        }
        self.edits = rewrites.edits;
        // The user's source is already the wanted template.
        if let Some(wanted) = &plan.recipe.wanted {
            self.edits.template_diff = unified_diff(wanted.template(original)?.text(), basis.last()?.text());
        }
        Ok(())
    }

    fn write(&self, state: &State, app: &App) -> Page {
        let stack = &state.plan.stack.name;
        let verified = !self.failures.iter().any(|failure| failure.code == Code::VerifyFailed);
        let (label, colour, summary) = match state.ending {
            _ if !verified => ("Ended. ", Style::new().yellow(), "The checks at the end found differences.".to_owned()),
            Some(Ending::Finished) if !state.unsettled.is_empty() => (
                "Not finished yet. ",
                Style::new().yellow(),
                format!(
                    "The instance is back in stack \"{stack}\". EC2 is still making this change, and the template already has it:"
                ),
            ),
            Some(Ending::Finished) if state.restarted_meanwhile => (
                "Done. ",
                Style::new().green(),
                format!(
                    "The same instance is in stack \"{stack}\". Someone stopped or started it while the run was open."
                ),
            ),
            Some(Ending::Finished) if state.plan.recipe.released.is_empty() => {
                ("Done. ", Style::new().green(), "The instance was not interrupted.".to_owned())
            }
            Some(Ending::Finished) => (
                "Done. ",
                Style::new().green(),
                format!("The same instance is back in stack \"{stack}\", never interrupted."),
            ),
            Some(Ending::Partial) => (
                "Partly done. ",
                Style::new().yellow(),
                format!("The instance is in stack \"{stack}\". These changes were made:"),
            ),
            Some(Ending::Abandoned) => {
                ("Closed. ", Style::new().yellow(), format!("Stack \"{stack}\" is as the other deployment left it."))
            }
            Some(Ending::Undone) | None => {
                ("Undone. ", Style::new().yellow(), format!("The instance is in stack \"{stack}\", as it was."))
            }
        };
        let page = Page::for_stdout().blank().labelled(label, &colour.bold(), &summary);
        let mut page = write_changes(page, state.plan.changes.iter().filter(|change| state.has_made(change)));
        for (key, volume_id) in &self.new_volumes {
            page = page.indented(&format!("{key} is {volume_id}. It is not formatted or mounted by this tool."));
        }
        for (volume_id, snapshot_id) in &self.snapshots {
            page = page.indented(&format!(
                "Snapshot {snapshot_id} holds {volume_id} as it was. It is billed until you delete it."
            ));
        }
        for found in
            self.filesystems.values().filter(|found| matches!(found.verdict, Verdict::Grown | Verdict::Unchanged))
        {
            page = page.indented(&describe_filesystem(found));
        }
        page = self.write_growing(self.write_edits(page, state, app), state, app);
        if let Some(command) = &self.next_command {
            page = page.heading("The template still has the old values. To mend it in place").command(command);
        }
        match &self.equivalent_command {
            Some(command) if self.failures.is_empty() => page.heading("The same in one command").command(command),
            Some(command) => page.heading("To try again, without growing anything twice").command(command),
            None => page,
        }
    }

    fn write_growing(&self, mut page: Page, state: &State, app: &App) -> Page {
        for (change, volume) in state.plan.volumes() {
            let Some(commands) = self.filesystem_commands.get(&volume.volume_id) else { continue };
            page =
                page.heading(&format!("To use the new space on {}, run this on {}", volume.device, change.logical_id));
            page = commands.iter().fold(page, |page, command| page.command(command));
            // That command finds the instance through its stack.
            if state.ending.is_some_and(|ending| ending != Ending::Abandoned) {
                let through_ssm = grow_command(&state.plan.stack.name, &guest_disk(&state.plan, change, volume).1);
                page = page.indented("Or from here, through SSM:").command(&app.complete(&through_ssm));
            }
        }
        page
    }

    fn write_edits(&self, mut page: Page, state: &State, app: &App) -> Page {
        if !self.edits.is_empty() {
            page = page.heading("Merge these edits before your next deployment");
            page = self.edits.write(page.indented(match state.plan.workflow {
                Workflow::Apply => {
                    "The stack's template differs from your file. Deploying that could replace the instance."
                }
                Workflow::SecurityGroups => {
                    "Deploying the old template would undo the change, or replace the instance."
                }
                _ => "Deploying the old template or parameters would replace the instance.",
            }));
            for path in &self.files_written {
                page = page.indented(&format!("Already written to {}.", path.display()));
            }
            if state.sources.write && state.sources.parameters.is_none() {
                for (name, value) in &self.edits.parameters {
                    page = page.warning(&format!(
                        "Not written: {name}={value}. No `--parameters-file` was given, so set it wherever this stack's values are kept."
                    ));
                }
            }
            page = self.edits.write_cdk_code(page);
        }
        let has_applied = state.plan.workflow == Workflow::Apply && state.ending == Some(Ending::Finished);
        if !self.edits.is_empty() || has_applied {
            page = self.edits.write_other_stacks(page, app);
        }
        page.section("A later deployment can still replace an instance", &self.edits.pins)
    }
}

/// For a run that has ended with other edits than it planned, or whose plan is older than this question.
async fn sharing_now(run: &Run<'_>, basis: &Basis<'_>) -> Result<Sharing> {
    let survey = Survey::read(run.aws, &run.state.plan.stack.id).await?;
    let (before, after) = (basis.template.value(), basis.last()?);
    let siblings = Siblings::read(run.aws, &survey, before, &Gaps::default()).await?;
    Ok(Sharing::new(&Revision { before, after: after.value(), recipe: basis.recipe, ssm: &BTreeMap::new() }, &siblings))
}

fn not_written(problem: Problem) -> Problem {
    problem.without_hints()
        .hint("Your files were left alone. Merge the edits by hand, where they reach this stack only.")
}

pub fn describe_filesystem(report: &guest::Report) -> String {
    let gib = |bytes: u64| bytes as f64 / f64::from(1 << 30);
    match report.free_before.zip(report.free_after) {
        Some((before, after)) => {
            format!("{} Free space went from {:.1} to {:.1} GiB.", report.message, gib(before), gib(after))
        }
        None => report.message.clone(),
    }
}
