//! `update`: the rest of a deployment, in one operation.

use anyhow::{Context as _, Result};

use crate::aws::{Effect, Submission};
use crate::plan::{ClearedUpdate, Step, Update};
use crate::problem::{Code, Problem};
use crate::run::open_run::Run;
use crate::run::preview;
use crate::run::stack::{change_policies, clear_update, judge_update, new_name, operate, send, submit};

pub async fn update(run: &mut Run<'_>) -> Result<()> {
    let update = run.state.plan.update.clone().context("the run has no update")?;
    let Some(cleared) = clear(run, &update).await? else { return Ok(()) };
    let submission = submit(run.aws, &run.state.plan.stack, &update, &cleared).await?;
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
                    return run.give_up(refusal).map(|()| None);
                }
            }
        }
    }
    Ok(run.cleared.clone())
}

async fn attempt(run: &mut Run<'_>, cleared: &ClearedUpdate, submission: &Submission) -> Result<bool> {
    run.detail("previewing");
    let name = new_name(run, Step::Update.name())?;
    let id = preview::create(run.aws, &name, submission).await.map_err(preview::rejected)?;
    let Some(change_set) = preview::ready(run.aws, &submission.stack_id, &id, true).await? else { return Ok(false) };
    if change_set.found_no_changes() {
        run.state.update_was_empty = true;
        return run.finish(Step::Update).map(|()| false);
    }
    run.state.unseen_change_sets.clear();
    run.state.starts = Some(cleared.starts.clone());
    let route = judge_update(cleared, &change_set).map(|clearance| Some(clearance.route(|| cleared.guard())));
    if route.is_ok() {
        change_policies(run, &cleared.child_locks).await?;
    }
    send(run, Step::Update, (&change_set, submission), route.map_err(Into::into), Effect::Irreversible).await
}
