//! `update`: the rest of a deployment, in one operation.

use anyhow::{Context as _, Result};

use crate::aws::{Effect, Submission};
use crate::plan::{ClearedUpdate, Step, Update, edited};
use crate::problem::{Code, Problem};
use crate::run::open_run::Run;
use crate::run::preview::{self, Age};
use crate::run::stack::{
    AttemptEnd, change_policies, clear_update, discard, has_new_operations, judge_update, new_name, operate,
    start_operation, submit,
};
use crate::run::state::Storing;
use crate::template::{Edit, path};

const STORING_OUTPUT: &str = "CfnInplaceStoresTemplate";

pub async fn update(run: &mut Run<'_>) -> Result<()> {
    let update = run.state.plan.update.clone().context("the run has no update")?;
    let Some(cleared) = clear(run, &update).await? else { return Ok(()) };
    let submission = if run.state.storing == Some(Storing::WithOutput) {
        let output = Edit::Set { path: path!["Outputs", STORING_OUTPUT, "Value"], value: "true".into() };
        let with_output = ClearedUpdate { template: edited(&cleared.template, &[output])?, ..cleared.clone() };
        submit(run.aws, &run.state.plan.stack, &update, &with_output).await?
    } else {
        submit(run.aws, &run.state.plan.stack, &update, &cleared).await?
    };
    change_policies(run, cleared.lock_lift.as_slice()).await?;

    operate(run, Step::Update, async |run| attempt(run, &cleared, &submission).await).await
}

/// Puts the update before the judge, unless planning has just done so. `None` if the run has given the update up.
async fn clear(run: &mut Run<'_>, update: &Update) -> Result<Option<ClearedUpdate>> {
    let missing = Vec::from_iter(run.missing_secrets().iter().map(|name| format!("{name}=VALUE")));
    if !missing.is_empty() {
        let message = "the rest of the deployment needs NoEcho values, which are never saved";
        let hint = format!("Add `--parameter-overrides {}` to `resume`, or resume on a terminal.", missing.join(" "));
        return Err(Problem::new(Code::MissingAnswer, message).hint(hint).into());
    }
    // A read that lags shows the stack as it was before the run's own changes, and those are then objected to.
    let mut patience = run.aws.clock.patience();
    while run.cleared.is_none() {
        match clear_update(run.aws, &run.state.plan.stack.id, update, &run.secrets).await {
            Ok(cleared) => run.cleared = Some(cleared),
            Err(error) => {
                let refusal = error.downcast::<Problem>()?;
                run.stop_if_asked()?;
                if !run.state.operated || !patience.look_again().await {
                    run.give_up(refusal)?;
                    return Ok(None);
                }
            }
        }
    }
    Ok(run.cleared.clone())
}

async fn attempt(run: &mut Run<'_>, cleared: &ClearedUpdate, submission: &Submission) -> Result<AttemptEnd> {
    run.detail("previewing");
    let name = new_name(run, Step::Update.name())?;
    let id = preview::create(run.aws, &name, submission).await.map_err(preview::rejected)?;
    let Some(change_set) = preview::ready(run.aws, &submission.stack_id, &id, Age::just_created()).await? else {
        return Ok(AttemptEnd::PreviewAgain);
    };
    if change_set.found_no_changes() {
        // The stack may have the template only because someone else has just deployed it.
        if !has_new_operations(run).await? {
            conclude_without_changes(run, cleared)?;
        }
        return Ok(AttemptEnd::NothingToStart);
    }
    run.state.unseen_change_sets.clear();
    run.state.starts = Some(cleared.starts.clone());
    let route = match judge_update(cleared, &change_set) {
        Ok(clearance) => clearance.route(|| cleared.guard()),
        Err(objection) => {
            discard(run, &change_set).await?;
            return Err(objection.into());
        }
    };
    change_policies(run, &cleared.child_locks).await?;
    start_operation(run, Step::Update, &change_set, submission, route, Effect::Irreversible).await
}

/// CloudFormation stores no template that changes no resource. If this one must be stored, the step is tried again.
fn conclude_without_changes(run: &mut Run<'_>, cleared: &ClearedUpdate) -> Result<()> {
    match run.state.storing {
        None if cleared.must_be_stored => {
            run.detail("no resource changes, so an output comes and goes to have the template stored");
            run.state.storing = Some(Storing::WithOutput);
            return run.save();
        }
        Some(Storing::WithOutput) => run.warn(
            "CloudFormation would not store your template, since no resource changes. Pass every value again in your \
             next deployment."
                .to_owned(),
        ),
        None | Some(Storing::WithoutOutput) => {}
    }
    run.state.update_was_empty = true;
    run.finish(Step::Update)
}
