//! Planning a fleet, and the questions whose answers make it plan again.

use anyhow::Result;

use crate::aws::{Aws, Stack};
use crate::cli::flows::dialogue::tell;
use crate::cli::ui::app::App;
use crate::cli::ui::flags::as_flags;
use crate::cli::ui::progress::Progress;
use crate::cli::ui::prompt::{self, OnEnter};
use crate::command::Command;
use crate::plan::Plan;
use crate::problem::{Code, Problem};
use crate::session::UserFiles;
use crate::session::fleet::{FleetPlanner, FleetRequest, Member, MemberStage, MergedEdits, Prospects};

/// Refuses edits that would harm a stack which shares their template. On a terminal, parameters are offered instead.
pub async fn plan_with_questions(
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
        if planner.files.parameterize {
            return Err(problem.hint("Change the stacks one at a time, and give each a template of its own.").into());
        }
        let problem = with_ways_around_sharing(problem, planner.request, &prospects.edits);
        if !app.can_ask() {
            return Err(problem.into());
        }
        tell(&problem);
        prompt::confirm("Put the new values in new parameters, so that each stack gets its own?", OnEnter::Yes)?;
        planner.files.parameterize = true;
    }
}

fn with_ways_around_sharing(problem: Problem, request: &FleetRequest, edits: &MergedEdits) -> Problem {
    let mut problem =
        problem.hint("Add `--parameterize`. The new values then become parameters, and each stack gets its own.");
    // If the fleet's own stacks agree, the harm is to a stack outside the fleet.
    if edits.check_agree().is_ok() {
        return problem.hint("Or make the same change there too, by adding its `--stack`.");
    }
    if request.keeps_each_speed() {
        problem = problem.hint(
            "If only the speeds differ, `--performance baseline` gives every volume the same, and needs no parameter.",
        );
    }
    problem.hint("Or change the stacks one at a time, and give each a template of its own.")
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
    prompt::agrees("Grow them again?", OnEnter::No)
}
