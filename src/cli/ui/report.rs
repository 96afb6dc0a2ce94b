//! Watching a run to its end, and telling how it ended: finished, undone, or open with the next command.

use std::collections::BTreeMap;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::app::App;
use super::edits_view::{describe_written, write_catch_up_command, write_lock, write_unwritten_values};
use super::page::Headline::{Caution, Done};
use super::page::Page;
use super::plan_view::write_changes;
use super::progress::Progress;
use super::prompt;
use super::reply::{Reply, Status, announce_open, set_farewell};
use super::run_view::RunView;
use crate::aws::{Aws, explain};
use crate::command::Command;
use crate::guest::{self, Growth};
use crate::ids::{ChangeKey, VolumeId};
use crate::plan::{Change, Order, Step, Workflow};
use crate::problem::{Code, Problem};
use crate::run::{ChangeStatus, Context, Ending, Resumption, Run, State, drive, grow_command, guest_disk, resume};
use crate::session::{SourceChanges, catch_up_command, with_emergency_exit, with_next_command};
use crate::text::listed;

/// For the shell's next prompt.
const PROMPT_ROWS: usize = 1;
pub const STILL_REPLACEABLE: &str = "A later deployment can still replace an instance";

#[derive(Serialize, JsonSchema)]
pub struct Report {
    run: RunView,
    #[serde(flatten)]
    sources: SourceChanges,
    /// The ids of the disks that were added, by instance and device.
    new_volumes: BTreeMap<ChangeKey, VolumeId>,
    /// Snapshot ids, by volume id.
    snapshots: BTreeMap<VolumeId, String>,
    /// What the script on the instance reported, by volume id.
    filesystems: BTreeMap<VolumeId, guest::Report>,
    /// What to run on the instance to use the new space, by volume id.
    filesystem_commands: BTreeMap<VolumeId, Vec<String>>,
    /// With absolute sizes, so that it is safe to repeat.
    equivalent_command: Option<Command>,
    /// What takes an open run further, or updates a stack that was left alone.
    next_command: Option<Command>,
    /// What makes the edits in the sources, if they were not written. A file that is not known is a word in capitals.
    write_command: Option<Command>,
    /// Whether the template of a deployment has edits that this run did not make.
    rest_is_undeployed: bool,
    /// Every failure. `error` is the first.
    failures: Vec<Problem>,
    warnings: Vec<String>,
}

const AFTER_AN_UNSAVED_RUN: &str =
    "If the update was sent, CloudFormation takes it to its end. Then run the same command again.";

/// Drives the run that `open` gives: a new one, or with `resumption` one that had stopped.
pub async fn supervise(
    app: &App,
    aws: &Aws,
    resumption: Option<Resumption>,
    command: Option<Command>,
    open: impl for<'a> FnOnce(Context<'a>) -> Result<Run<'a>>,
) -> Result<Reply> {
    let progress = Progress::new(app);
    let mut run = open(Context { aws, events: &progress, interrupt: &app.signals.interrupt })?;
    progress.speak_of(run.state.plan.workflow);
    if run.is_saved() {
        announce_open(app, &run.state.id, "The run is open, and the instance may be out of its stack. Finish it:");
    } else {
        set_farewell(app, Status::Failed, |cause| cause.hint(AFTER_AN_UNSAVED_RUN));
    }
    if app.can_ask() && resumption.is_some_and(|how| !how.abort) {
        // Without an answer the run still gets as far as its last update.
        ask_for_secrets(&mut run).ok();
    }
    let result = match resumption {
        Some(how) => resume(&mut run, how).await,
        None => drive(&mut run).await,
    };
    progress.end(false);
    if run.state.ending.is_some() {
        let advice = format!(
            "The run has ended. Merge the edits of its `restore` template, in {}, before you deploy.",
            run.directory().display()
        );
        set_farewell(app, Status::Failed, move |cause| cause.hint(&advice));
    }
    let mut report = Report::new(&run, command);
    let is_only_a_part =
        run.state.plan.workflow == Workflow::Deploy && run.state.plan.update.is_none() && resumption.is_some();
    report.rest_is_undeployed = is_only_a_part || run.state.lacks_update();
    match result {
        Ok(()) => Ok(report.of_ended(app, &run).await),
        Err(error) if Problem::code_of(&error) == Some(Code::WrongAccount) => Err(error),
        Err(error) if !run.is_saved() => {
            Ok(Reply::empty(Status::Failed).with_problems([explain(&error).hint(AFTER_AN_UNSAVED_RUN)]))
        }
        Err(error) => {
            let problem = with_next_command(explain(&error), &run.state);
            report.next_command = problem.commands().next().map(|command| app.complete(command.clone()));
            let problems: Vec<_> = [problem].into_iter().chain(run.state.failures.clone()).collect();
            report.failures.clone_from(&problems);
            let is_gone = Problem::code_of(&error) == Some(Code::InstanceState);
            let place = if is_gone {
                "It cannot finish without its instance."
            } else if run.state.is_outside() {
                "The instance is unharmed, but may be out of its stack: do not deploy until the run ends."
            } else if [run.state.in_flight, run.state.next_step()].contains(&Some(Step::Update)) {
                "The stack has its instances, and the last update is left."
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

fn ask_for_secrets(run: &mut Run<'_>) -> Result<()> {
    for name in run.missing_secrets() {
        let value = prompt::secret(&format!("The value of the NoEcho parameter {name}"))?;
        run.secrets.insert(name, value);
    }
    Ok(())
}

impl Report {
    fn new(run: &Run, equivalent_command: Option<Command>) -> Self {
        let state = &run.state;
        let ungrown = state.plan.volumes().filter(|(change, volume)| {
            let is_in_effect = state.has_made(change) && state.status(change) != ChangeStatus::Unsettled;
            volume.grows() && is_in_effect && !state.filesystems.contains_key(&volume.volume_id)
        });
        let by_hand = ungrown.map(|(change, volume)| {
            let (platform, disk) = guest_disk(&state.plan, change, volume);
            (volume.volume_id.clone(), guest::manual_commands(platform, &disk, volume.is_root))
        });
        let mut new_volumes = state.ledger.created.clone();
        new_volumes.retain(|key, _| state.ledger.status(key).is_made());
        Self {
            run: RunView::new(state, run.directory(), false),
            sources: SourceChanges::default(),
            new_volumes,
            snapshots: state.snapshots.iter().filter_map(|(volume, id)| Some((volume.clone(), id.clone()?))).collect(),
            filesystems: state.filesystems.clone(),
            filesystem_commands: by_hand.collect(),
            equivalent_command,
            next_command: None,
            write_command: None,
            rest_is_undeployed: false,
            failures: state.failures.clone(),
            warnings: state.plan.warnings.iter().chain(&state.warnings).cloned().collect(),
        }
    }

    async fn of_ended(mut self, app: &App, run: &Run<'_>) -> Reply {
        let state = &run.state;
        if !state.ledger.has_made_any() && state.plan.workflow == Workflow::Resize {
            self.failures = self.failures.into_iter().map(with_emergency_exit).collect();
        }
        let is_in_effect = |change: &&Change| {
            let was_so_before =
                state.plan.workflow == Workflow::Sync || change.volume().is_some_and(|volume| !volume.is_real());
            state.status(change).is_made()
                || was_so_before && !matches!(state.plan.workflow, Workflow::Apply | Workflow::Deploy)
        };
        let unstated = state.plan.changes.iter().filter(is_in_effect).any(|change| !state.has_stated(change));
        // `sync` is not advised where the stack has an owner, which generates the template and must be changed instead.
        let awaits_sync = state.plan.options.order == Order::VolumeOnly
            && state.plan.stack.exists()
            && state.plan.owner_advice.is_empty()
            && state.ledger.has_made_any();
        if (unstated || awaits_sync) && state.ending != Some(Ending::Abandoned) {
            self.next_command = Some(app.complete(Command::ours("sync").option("--stack", &state.plan.stack.name)));
        }
        if !state.has_changed_anything() && !self.failures.is_empty() {
            let status = if state.ledger.refusals().is_empty() { Status::Refused } else { Status::Failed };
            return Reply::new(status, Page::for_stdout(), &self)
                .with_problems(self.failures)
                .closing("Nothing was changed.");
        }
        if state.update_was_empty && !state.has_changed_anything() {
            return Reply::nothing_to_do(&up_to_date(&state.plan.stack.name));
        }
        if let Err(error) = self.sources.carry_out(run).await {
            self.failures.push(explain(&error));
        }
        if self.sources.has_unwritten_edits(&state.sources) {
            self.write_command =
                catch_up_command(&state.plan, &state.sources, &self.sources.edits).map(|command| app.complete(command));
        }
        let page = self.write(state, app);
        let status = if self.failures.is_empty() { Status::Done } else { Status::Failed };
        let mut reply = Reply::new(status, page, &self).with_problems(self.failures);
        if self.write_command.is_some() {
            reply.unwritten_edits = run.original.clone().map(|original| (self.sources.edits, original));
        }
        // A failure's own hint may say to try again, and knows nothing of what the rest of the run did.
        let has_grown_any = state.plan.volumes().any(|(change, volume)| volume.grows() && state.has_made(change));
        if status == Status::Failed && state.plan.workflow == Workflow::Resize && has_grown_any {
            return reply
                .closing("Do not repeat the command with a size such as +20: what has grown would grow again.");
        }
        reply
    }

    fn write(&self, state: &State, app: &App) -> Page {
        let stack = &state.plan.stack.name;
        let verified = !self.failures.iter().any(|failure| failure.code == Code::VerifyFailed);
        let (headline, summary) = match state.ending {
            _ if !verified => (Caution("Ended"), "The checks at the end found differences.".to_owned()),
            Some(Ending::Finished) if !state.ledger.is_settled() => {
                let pending = "EC2 is still making this change, and the template already has it:";
                (Caution("Not finished yet"), format!("The instance is back in stack \"{stack}\". {pending}"))
            }
            Some(Ending::Finished) if state.plan.update.is_some() => {
                let in_place = if state.plan.changes.is_empty() { "" } else { " These changes were made in place:" };
                (Done, format!("Stack \"{stack}\" is deployed.{in_place}"))
            }
            Some(Ending::Undone) if state.plan.changes.is_empty() && state.lacks_update() => {
                (Caution("Not deployed"), format!("Stack \"{stack}\" does not have your template."))
            }
            Some(Ending::Finished) if state.aborting && state.ledger.has_made_any() => {
                let why =
                    "EC2 had already made this change, which cannot be taken back, so the run was finished instead:";
                (Caution("Not undone"), why.to_owned())
            }
            Some(Ending::Finished) if state.restarted_meanwhile => {
                let restart = "Someone stopped or started it while the run was open.";
                (Done, format!("The same instance is in stack \"{stack}\". {restart}"))
            }
            Some(Ending::Finished) if state.plan.stage_edits.released.is_empty() => {
                (Done, "The instance was not interrupted.".to_owned())
            }
            Some(Ending::Finished) => {
                (Done, format!("The same instance is back in stack \"{stack}\", never interrupted."))
            }
            Some(Ending::Partial) if state.aborting => {
                let made = "These changes had been made, and cannot be taken back:";
                (Caution("Partly undone"), format!("The instance is in stack \"{stack}\". {made}"))
            }
            Some(Ending::Partial) => {
                (Caution("Partly done"), format!("The instance is in stack \"{stack}\". These changes were made:"))
            }
            Some(Ending::Abandoned) => {
                let next = "Before you deploy, `cfn-inplace check --template FILE --stack STACK` shows whether your source needs edits.";
                (Caution("Closed"), format!("Stack \"{stack}\" is as the other deployment left it. {next}"))
            }
            Some(Ending::Undone) if !state.plan.stack.exists() => {
                (Caution("Undone"), "No volume was changed.".to_owned())
            }
            Some(Ending::Undone) | None => {
                (Caution("Undone"), format!("The instance is in stack \"{stack}\", as it was."))
            }
        };
        let page = app.brief(Page::for_stdout()).outcome(headline, &summary);
        let mut page = write_changes(page, state.plan.changes.iter().filter(|change| state.has_made(change)));
        for (key, volume_id) in &self.new_volumes {
            page = page.indented(&format!("{key} is {volume_id}. It is not formatted or mounted by this tool."));
        }
        for (volume_id, snapshot_id) in &self.snapshots {
            page = page.indented(&describe_snapshot(snapshot_id, volume_id));
        }
        let grown =
            self.filesystems.values().filter(|found| matches!(found.verdict, Growth::Grown | Growth::Unchanged));
        page = page.each(grown.map(describe_filesystem), Page::indented);
        page = self.write_growing(self.write_edits(page, state, app), state, app);
        if self.rest_is_undeployed && state.ledger.has_made_any() {
            page = page.heading("The rest of your template is not deployed").indented(
        "Run your `deploy` or `apply` again for it. Do not go back to the earlier template with another tool: its old values would replace the instance.",
    );
        }
        if let Some(command) = &self.next_command {
            page = page.heading("The template still has the old values. To update it in place").command(command);
        }
        if !state.locked.is_empty() {
            page = write_lock(page, &listed(&state.locked), stack, app);
        }
        let ending = |page: Page| write_catch_up_command(page, self.write_command.as_ref());
        match &self.equivalent_command {
            Some(command) if self.failures.is_empty() => {
                let longer = ending(page.clone().heading("The same in one command").command(command));
                longer.if_it_fits_else(PROMPT_ROWS, ending(page))
            }
            Some(command) => ending(page.heading("To try again, without growing anything twice").command(command))
                .fitted(PROMPT_ROWS),
            None => ending(page).fitted(PROMPT_ROWS),
        }
    }

    fn write_growing(&self, mut page: Page, state: &State, app: &App) -> Page {
        for (change, volume) in state.plan.volumes() {
            let Some(commands) = self.filesystem_commands.get(&volume.volume_id) else { continue };
            let heading = format!("To use the new space on {}, run this on {}", volume.device, change.logical_id);
            page = commands.iter().fold(page.heading(&heading), Page::command);
            // `grow-filesystem` finds the instance through its stack, so the instance must be back in it.
            if state.ending.is_some_and(|ending| ending != Ending::Abandoned) {
                let through_ssm = grow_command(&guest_disk(&state.plan, change, volume).1);
                page = page.indented("Or from here, through SSM:").command(app.complete(through_ssm));
            }
        }
        page
    }

    fn write_edits(&self, mut page: Page, state: &State, app: &App) -> Page {
        const MERGE: &str = "Merge these edits before you deploy again";
        if !self.sources.edits.is_empty() {
            page = self.sources.edits.write(match state.plan.workflow {
                _ if !self.sources.files_written.is_empty() => {
                    page.heading(&describe_written(&self.sources.files_written))
                }
                Workflow::Apply => page.heading(MERGE).indented(
                    "The stack's template differs from your file. Deploying your file could replace the instance.",
                ),
                Workflow::SecurityGroups => page
                    .heading(MERGE)
                    .indented("Deploying the old template would undo the change, or replace the instance."),
                _ if state.locked.is_empty() => page.heading(&format!("{MERGE}, or that will replace the instance")),
                _ => page.heading(MERGE),
            });
            page = write_unwritten_values(page, &self.sources.edits, &state.sources);
            page = self.sources.edits.write_cdk_code(page);
        }
        let has_applied = state.plan.workflow == Workflow::Apply && state.ending == Some(Ending::Finished);
        if !self.sources.edits.is_empty() || has_applied {
            page = self.sources.edits.write_other_stacks(page, app);
        }
        page.section(STILL_REPLACEABLE, &self.sources.edits.pins)
    }
}

pub fn describe_snapshot(snapshot_id: &str, volume_id: &VolumeId) -> String {
    format!("Snapshot {snapshot_id} holds {volume_id} as it was. It is billed until you delete it.")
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

pub fn up_to_date(stack: &str) -> String {
    format!("No changes to deploy. Stack {stack} is up to date")
}
