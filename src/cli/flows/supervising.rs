//! Driving a run with its progress on the screen, and the reply that follows.

use anyhow::Result;

use crate::aws::{Aws, explain};
use crate::cli::ui::app::App;
use crate::cli::ui::progress::Progress;
use crate::cli::ui::prompt;
use crate::cli::ui::reply::{Reply, Status, announce_open, set_farewell};
use crate::cli::ui::report::Report;

use crate::command::Command;
use crate::plan::Workflow;
use crate::problem::{Code, Problem};
use crate::run::{Context, Resumption, Run, drive, resume};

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
    progress.stop();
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
        Ok(()) => Ok(report.into_reply_of_ended(app, &run).await),
        Err(error) if Problem::code_of(&error) == Some(Code::WrongAccount) => Err(error),
        Err(error) if !run.is_saved() => {
            Ok(Reply::empty(Status::Failed).with_problems([explain(&error).hint(AFTER_AN_UNSAVED_RUN)]))
        }
        Err(error) => Ok(report.into_reply_of_open(app, &run.state, &error)),
    }
}

fn ask_for_secrets(run: &mut Run<'_>) -> Result<()> {
    for name in run.missing_secrets() {
        let value = prompt::secret(&format!("The value of the NoEcho parameter {name}"))?;
        run.secrets.insert(name, value);
    }
    Ok(())
}
