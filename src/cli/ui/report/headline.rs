//! The first line of the report of a run that has ended.

use crate::cli::ui::page::Headline::{self, Caution, Done};
use crate::problem::{Code, Problem};
use crate::run::{Ending, State};

/// The headline, and the sentence that follows it.
pub fn headline(state: &State, failures: &[Problem]) -> (Headline, String) {
    if failures.iter().any(|failure| failure.code == Code::VerifyFailed) {
        return (Caution("Ended"), "The checks at the end found differences.".to_owned());
    }
    let stack = &state.plan.stack.name;
    match state.ending {
        Some(Ending::Finished) => of_finished(state),
        Some(Ending::Partial) if state.aborting => {
            let made = "These changes had been made, and cannot be taken back:";
            (Caution("Partly undone"), format!("The instance is in stack \"{stack}\". {made}"))
        }
        Some(Ending::Partial) => {
            (Caution("Partly done"), format!("The instance is in stack \"{stack}\". These changes were made:"))
        }
        Some(Ending::Abandoned) => {
            let next = "Before you deploy, `cfn-inplace check --template FILE --stack STACK` shows whether your \
                        source needs edits.";
            (Caution("Closed"), format!("Stack \"{stack}\" is as the other deployment left it. {next}"))
        }
        Some(Ending::Undone) if state.plan.changes.is_empty() && state.lacks_update() => {
            (Caution("Not deployed"), format!("Stack \"{stack}\" does not have your template."))
        }
        Some(Ending::Undone) if !state.plan.stack.exists() => (Caution("Undone"), "No volume was changed.".to_owned()),
        Some(Ending::Undone) | None => (Caution("Undone"), format!("The instance is in stack \"{stack}\", as it was.")),
    }
}

fn of_finished(state: &State) -> (Headline, String) {
    let stack = &state.plan.stack.name;
    if !state.ledger.is_settled() {
        let pending = "EC2 is still making this change, and the template already has it:";
        (Caution("Not finished yet"), format!("The instance is back in stack \"{stack}\". {pending}"))
    } else if state.plan.update.is_some() {
        let in_place = if state.plan.changes.is_empty() { "" } else { " These changes were made in place:" };
        (Done, format!("Stack \"{stack}\" is deployed.{in_place}"))
    } else if state.aborting && state.ledger.has_made_any() {
        let why = "EC2 had already made this change, which cannot be taken back, so the run was finished instead:";
        (Caution("Not undone"), why.to_owned())
    } else if state.restarted_meanwhile {
        let restart = "Someone stopped or started it while the run was open.";
        (Done, format!("The same instance is in stack \"{stack}\". {restart}"))
    } else if state.plan.stage_edits.released.is_empty() {
        (Done, "The instance was not interrupted.".to_owned())
    } else {
        (Done, format!("The same instance is back in stack \"{stack}\", never interrupted."))
    }
}
