//! The reply of a run that is open or has ended.

use super::fields::Report;
use super::text::up_to_date;
use crate::aws::explain;
use crate::cli::ui::app::App;
use crate::cli::ui::page::Page;
use crate::cli::ui::reply::{Reply, Status};
use crate::command::Command;
use crate::plan::{Change, Order, Step, Workflow};
use crate::problem::{Code, Problem};
use crate::run::{Ending, Run, State};
use crate::session::{catch_up_command, with_emergency_exit, with_next_command};

impl Report {
    /// `error` is what has stopped the run.
    pub fn into_reply_of_open(mut self, app: &App, state: &State, error: &anyhow::Error) -> Reply {
        let problem = with_next_command(explain(error), state);
        self.next_command = problem.commands().next().map(|command| app.complete(command.clone()));
        self.failures = [problem].into_iter().chain(state.failures.clone()).collect();
        let page = self.write_growing(Page::for_stdout(), state, app);
        Reply::new(Status::Open, page, &self).with_problems(self.failures).closing(format!(
            "Run {} is open. {}",
            state.id,
            describe_open(state, error)
        ))
    }

    pub async fn into_reply_of_ended(mut self, app: &App, run: &Run<'_>) -> Reply {
        let state = &run.state;
        if !state.ledger.has_made_any() && state.plan.workflow == Workflow::Resize {
            self.failures = self.failures.into_iter().map(with_emergency_exit).collect();
        }
        if needs_sync(state) {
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
}

/// What an open run means for its instance and its stack.
fn describe_open(state: &State, error: &anyhow::Error) -> &'static str {
    if Problem::code_of(error) == Some(Code::InstanceState) {
        "It cannot finish without its instance."
    } else if state.is_outside() {
        "The instance is unharmed, but may be out of its stack: do not deploy until the run ends."
    } else if [state.in_flight, state.next_step()].contains(&Some(Step::Update)) {
        "The stack has its instances, and the last update is left."
    } else if state.is_done(Step::Restore) {
        "The stack is as it should be; only the checks at the end are left."
    } else {
        "Do not deploy the stack until it ends."
    }
}

/// Whether the run has left a template with old values, which `sync` can update.
fn needs_sync(state: &State) -> bool {
    let plan = &state.plan;
    let is_deployment = matches!(plan.workflow, Workflow::Apply | Workflow::Deploy);
    let is_in_effect = |change: &&Change| {
        let was_so_before = plan.workflow == Workflow::Sync || change.volume().is_some_and(|volume| !volume.is_real());
        state.status(change).is_made() || (was_so_before && !is_deployment)
    };
    let has_unstated_change = plan.changes.iter().filter(is_in_effect).any(|change| !state.has_stated(change));
    // The plan has such advice where `sync` cannot update the template.
    let has_left_stack_alone = plan.options.order == Order::VolumeOnly
        && plan.stack.exists()
        && plan.owner_advice.is_empty()
        && state.ledger.has_made_any();
    (has_unstated_change || has_left_stack_alone) && state.ending != Some(Ending::Abandoned)
}
