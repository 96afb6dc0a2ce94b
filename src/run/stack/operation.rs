//! One stack operation: render it, preview it, pass it through the gate, send it and follow it.

use anyhow::{Context as _, Result};

use super::gate::{Clearance, Gate, Route};
use super::history::{follow, has_new_operations};
use super::import_drift::check_drift;
use super::policy::hold_lock;
use super::policy_changes::change_policies;
use super::recheck::recheck;
use super::thaw::keep_what_has_moved;
use crate::aws::{AwsResult, ChangeSet, Effect, ErrorKind, PreviewForm, Submission, THROTTLE_RETRIES};
use crate::digest::digest;
use crate::inspect::unless_refused;
use crate::plan::{Outcome, PolicyChange, Stage, Step, TRIAL_ID};
use crate::problem::{Code, Problem};
use crate::run::open_run::{EarlyPreview, Run};
use crate::run::preview::{self, Age};
use crate::run::state::State;

/// How often a change set that someone deletes is made again.
const PREVIEWS: usize = 3;

/// A change set that is ready or has failed, and what it was made from.
struct Previewed {
    change_set: ChangeSet,
    submission: Submission,
    /// Whether the change set had to be waited for, which gave people time to change the instance.
    is_new: bool,
}

/// Saves the stage beside the state file, uploads it if it is large, and returns what to send.
pub async fn prepare(run: &mut Run<'_>, stage: Stage, outcome: &Outcome) -> Result<Submission> {
    let template = run.render(stage, outcome)?;
    run.checkpoints.write_template(stage.name(), &template)?;
    let fingerprint = digest(template.text());
    if preview::needs_upload(&template) && run.state.uploads.get(&stage) != Some(&fingerprint) {
        run.state.uploads.insert(stage, String::new());
        run.save()?;
        preview::upload(run.aws, &run.state.plan, &run.state.id, stage.name(), &template).await?;
        run.state.uploads.insert(stage, fingerprint);
    }
    let plan = &run.state.plan;
    let values = plan.stage_edits.parameter_values(stage, outcome);
    let mut submission = preview::submission(plan, &run.state.id, stage.name(), &template, &values);

    for server in plan.released() {
        let is_first = plan.stage_edits.released.first() == Some(&server.logical_id);
        if stage == Stage::Import {
            submission.imports.insert(server.logical_id.clone(), server.instance_id.clone());
        } else if stage == Stage::Trial && is_first {
            submission.imports.insert(TRIAL_ID.to_owned(), server.instance_id.clone());
        }
    }
    Ok(submission)
}

/// A name that has never been used, and is on disk before it is.
pub fn new_name(run: &mut Run<'_>, purpose: &str) -> Result<String> {
    run.state.attempts += 1;
    let name = format!("{}{purpose}-{}", run.state.prefix(), run.state.attempts);
    run.state.unseen_change_sets.insert(name.clone());
    run.save()?;
    Ok(name)
}

/// Starts the preview of `stage`, unless the run has one already. A step can so have its preview made ahead.
pub async fn ensure_preview(run: &mut Run<'_>, stage: Stage, outcome: &Outcome) -> Result<()> {
    if run.early_preview.as_ref().is_some_and(|early| early.stage == stage && early.outcome == *outcome) {
        return Ok(());
    }
    let submission = prepare(run, stage, outcome).await?;
    let name = new_name(run, stage.name())?;
    let id = preview::create(run.aws, &name, &submission).await.map_err(preview::rejected)?;
    run.early_preview = Some(EarlyPreview { stage, outcome: outcome.clone(), id, age: Age::just_created() });
    Ok(())
}

/// Passes the import that the plan intends through the gate, and keeps its change set for later.
pub async fn gate_import(run: &mut Run<'_>) -> Result<()> {
    let stage = Stage::Import;
    let outcome = run.state.plan.intended();
    let Previewed { change_set, .. } = preview_stage(run, stage, &outcome).await?;
    Gate::new(&run.state.plan, stage, &outcome).judge(&change_set)?;
    run.early_preview = Some(EarlyPreview { stage, outcome, id: change_set.id, age: Age::Seen });
    Ok(())
}

async fn preview_stage(run: &mut Run<'_>, stage: Stage, outcome: &Outcome) -> Result<Previewed> {
    run.detail("previewing");
    let submission = prepare(run, stage, outcome).await?;
    for _ in 0..PREVIEWS {
        ensure_preview(run, stage, outcome).await?;
        let Some(EarlyPreview { id, age, .. }) = run.early_preview.take() else { continue };
        if let Some(change_set) = preview::ready(run.aws, &submission.stack_id, &id, age).await? {
            run.state.unseen_change_sets.clear();
            return Ok(Previewed { change_set, submission, is_new: age != Age::Seen });
        }
    }
    Err(deleted_repeatedly().into())
}

pub async fn deploy(run: &mut Run<'_>, step: Step) -> Result<()> {
    let stage = step.stage().context("the step has no template")?;
    let child_locks = recheck(run, stage).await?;
    operate(
        run,
        step,
        |_| false,
        async |run| {
            let previewed = preview_stage(run, stage, &run.state.outcome.clone()).await?;
            send_stage(run, step, stage, &previewed, &child_locks).await
        },
    )
    .await
}

/// Repeats `attempt`, which says whether it has started the operation of `step`, and follows that operation.
/// The attempts end once the step `is_superseded`, and has something else to send.
pub async fn operate(
    run: &mut Run<'_>,
    step: Step,
    is_superseded: impl Fn(&Run<'_>) -> bool,
    attempt: impl AsyncFn(&mut Run<'_>) -> Result<bool>,
) -> Result<()> {
    for _ in 0..PREVIEWS {
        match attempt(run).await {
            Ok(true) => return follow(run, step).await,
            Ok(false) if run.state.is_done(step) || is_superseded(run) => return Ok(()),
            // What went wrong may only be that the stack has moved on, by this run's doing or another's.
            _ if has_new_operations(run).await? => return Ok(()),
            Ok(false) => {}
            Err(error) => return Err(error),
        }
    }
    Err(deleted_repeatedly().into())
}

async fn send_stage(
    run: &mut Run<'_>,
    step: Step,
    stage: Stage,
    previewed: &Previewed,
    child_locks: &[PolicyChange],
) -> Result<bool> {
    let clearance = pass_gate(run, stage, previewed).await;
    if matches!(clearance, Ok(Some(_))) {
        hold_lock(run).await?;
        change_policies(run, child_locks).await?;
    }
    let State { plan, baseline, .. } = &run.state;
    let outcome = &run.state.outcome;
    let guards = plan.guards(run.original_template()?.value(), baseline);
    let route = clearance.map(|cleared| cleared.map(|cleared| cleared.route(|| guards.body(stage, outcome))));
    let modifies_volumes = plan.stage_edits.updated_volumes(stage, outcome).next().is_some();
    let effect = if modifies_volumes { Effect::Irreversible } else { Effect::Reversible };
    send(run, step, &previewed.change_set, &previewed.submission, route, effect).await
}

/// Returns whether the operation was started. If it was not, the preview is out of date, as it is with no `route`.
pub async fn send(
    run: &mut Run<'_>,
    step: Step,
    change_set: &ChangeSet,
    submission: &Submission,
    route: Result<Option<Route>>,
    effect: Effect,
) -> Result<bool> {
    if !matches!(route, Ok(Some(Route::ChangeSet))) {
        unless_refused(run.aws.delete_change_set(&submission.stack_id, &change_set.id).await)?;
    }
    let Some(route) = route? else { return Ok(false) };
    if has_new_operations(run).await? {
        return Ok(false);
    }
    run.stop_if_asked()?;

    let earlier = run.state.in_flight.replace(step);
    let token = &change_set.name;
    run.state.tokens.insert(token.clone());
    run.state.executing = Some(change_set.id.clone());
    run.save()?;
    let reply = match route {
        Route::ChangeSet => run.aws.execute_change_set(submission, &change_set.id, token, effect).await,
        Route::UnderPolicy(guard) => match update_under_guard(run, submission, &guard, token, effect).await? {
            Some(reply) => reply,
            None => {
                run.state.in_flight = earlier;
                run.save()?;
                return Ok(false);
            }
        },
    };
    match reply {
        Ok(()) => Ok(true),
        Err(error) if error.is_refusal() || error.kind == ErrorKind::Withheld => {
            run.state.in_flight = earlier;
            run.save()?;
            if error.code.contains("ChangeSet") { Ok(false) } else { Err(preview::rejected(error)) }
        }
        Err(error) => Err(error.into()),
    }
}

/// Unlike a change set, an UpdateStack is not outdated by another deployment. `None` if one has come while AWS throttled.
async fn update_under_guard(
    run: &Run<'_>,
    submission: &Submission,
    guard: &str,
    token: &str,
    effect: Effect,
) -> Result<Option<AwsResult<()>>> {
    run.detail("updating under a policy that forbids any unplanned replacement");
    let mut attempt = 0;
    loop {
        match run.aws.update_under_policy(submission, guard, token, effect).await {
            Err(error) if error.kind == ErrorKind::Throttled && attempt < THROTTLE_RETRIES => {}
            reply => return Ok(Some(reply)),
        }
        run.aws.clock.back_off(attempt).await;
        attempt += 1;
        if has_new_operations(run).await? {
            return Ok(None);
        }
    }
}

/// `None` asks for another preview.
async fn pass_gate(run: &mut Run<'_>, stage: Stage, previewed: &Previewed) -> Result<Option<Clearance>> {
    let change_set = &previewed.change_set;
    if stage == Stage::Restore && keep_what_has_moved(run, change_set) {
        return Ok(None);
    }
    let gate = Gate::new(&run.state.plan, stage, &run.state.outcome);
    let clearance = gate.judge(change_set)?;
    if stage == Stage::Protect {
        let detailed = run.aws.change_set(&run.state.plan.stack.id, &change_set.id, PreviewForm::WithValues).await;
        gate.check_values(&unless_refused(detailed)?.flatten().unwrap_or_default())?;
    }
    if stage == Stage::Import && previewed.is_new {
        check_drift(run, &run.state.outcome).await?;
    }
    Ok(Some(clearance))
}

fn deleted_repeatedly() -> Problem {
    Problem::new(Code::RequestRejected, "the change set keeps being deleted or outdated")
        .hint("Stop whatever else is working on the stack, then try again.")
}
