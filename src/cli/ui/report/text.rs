//! The report of a run, as text.

use super::fields::Report;
use super::headline::headline;
use crate::cli::ui::app::App;
use crate::cli::ui::edits_view::{describe_written, write_catch_up_command, write_lock, write_unwritten_values};
use crate::cli::ui::page::Page;
use crate::cli::ui::plan_view::write_changes;
use crate::guest::{self, Growth};
use crate::ids::VolumeId;
use crate::plan::Workflow;
use crate::run::{Ending, State, grow_command, guest_disk};
use crate::text::listed;

/// The rows that a report leaves free on the screen for the shell's next prompt.
const PROMPT_ROWS: usize = 1;
pub const STILL_REPLACEABLE: &str = "A later deployment can still replace an instance";

impl Report {
    pub(super) fn write(&self, state: &State, app: &App) -> Page {
        let (headline, summary) = headline(state, &self.failures);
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
        page = self.write_edits(page, state, app);
        page = self.write_growing(page, state, app);
        if self.rest_is_undeployed && state.ledger.has_made_any() {
            page = page.heading("The rest of your template is not deployed").indented(
                "Run your `deploy` or `apply` again for it. Do not go back to the earlier template with another \
                 tool: its old values would replace the instance.",
            );
        }
        if let Some(command) = &self.next_command {
            page = page.heading("The template still has the old values. To update it in place").command(command);
        }
        if !state.locked.is_empty() {
            page = write_lock(page, &listed(&state.locked), &state.plan.stack.name, app);
        }
        self.write_last_commands(page)
    }

    /// After a success, the equivalent command is left out if the report would not fit on the screen.
    fn write_last_commands(&self, page: Page) -> Page {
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

    pub(super) fn write_growing(&self, mut page: Page, state: &State, app: &App) -> Page {
        for (change, volume) in state.plan.volumes() {
            let Some(commands) = self.filesystem_commands.get(&volume.volume_id) else { continue };
            let heading = format!("To use the new space on {}, run this on {}", volume.device, change.logical_id);
            page = commands.iter().fold(page.heading(&heading), Page::command);
            // `grow-filesystem` finds the instance through its stack, so the instance must be back in it.
            if state.ending.is_some_and(|ending| ending != Ending::Abandoned) {
                let (_, disk) = guest_disk(&state.plan, change, volume);
                let through_ssm = grow_command(&disk);
                page = page.indented("Or from here, through SSM:").command(app.complete(through_ssm));
            }
        }
        page
    }

    fn write_edits(&self, mut page: Page, state: &State, app: &App) -> Page {
        let edits = &self.sources.edits;
        if !edits.is_empty() {
            page = edits.write(self.write_heading_of_edits(page, state));
            page = write_unwritten_values(page, edits, &state.sources);
            page = edits.write_cdk_code(page);
        }
        let has_applied = state.plan.workflow == Workflow::Apply && state.ending == Some(Ending::Finished);
        if !edits.is_empty() || has_applied {
            page = edits.write_other_stacks(page, app);
        }
        page.section(STILL_REPLACEABLE, &edits.pins)
    }

    fn write_heading_of_edits(&self, page: Page, state: &State) -> Page {
        const MERGE: &str = "Merge these edits before you deploy again";
        if !self.sources.files_written.is_empty() {
            return page.heading(&describe_written(&self.sources.files_written));
        }
        match state.plan.workflow {
            Workflow::Apply => page.heading(MERGE).indented(
                "The stack's template differs from your file. Deploying your file could replace the instance.",
            ),
            Workflow::SecurityGroups => page
                .heading(MERGE)
                .indented("Deploying the old template would undo the change, or replace the instance."),
            _ if state.locked.is_empty() => page.heading(&format!("{MERGE}, or that will replace the instance")),
            _ => page.heading(MERGE),
        }
    }
}

pub fn describe_snapshot(snapshot_id: &str, volume_id: &VolumeId) -> String {
    format!("Snapshot {snapshot_id} holds {volume_id} as it was. It is billed until you delete it.")
}

pub fn describe_filesystem(report: &guest::FilesystemReport) -> String {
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
