//! `update`: the rest of a deployment, in one operation.

use anyhow::{Context as _, Result};

use crate::aws::{Effect, Submission};
use crate::plan::{ClearedUpdate, Step};
use crate::run::open_run::Run;
use crate::run::preview;
use crate::run::stack::{judge_update, lift_locks, new_name, operate, send, submit};

pub async fn update(run: &mut Run<'_>) -> Result<()> {
    let plan = &run.state.plan;
    let (update, cleared) = plan.update.as_ref().zip(run.cleared.clone()).context("the update was not cleared")?;
    let submission = submit(run.aws, &plan.stack, update, &cleared).await?;
    lift_locks(run, &cleared.lock_lifts).await?;
    operate(run, Step::Update, async |run| attempt(run, &cleared, &submission).await).await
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
    send(run, Step::Update, (&change_set, submission), route.map_err(Into::into), Effect::Irreversible).await
}
