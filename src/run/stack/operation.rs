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
pub async fn prepare_submission(run: &mut Run<'_>, stage: Stage, outcome: &Outcome) -> Result<Submission> {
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
    let submission = prepare_submission(run, stage, outcome).await?;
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
    let submission = prepare_submission(run, stage, outcome).await?;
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

/// Previews the template of `step`, passes the preview through the gate, sends it and waits for its end.
pub async fn deploy_stage(run: &mut Run<'_>, step: Step) -> Result<()> {
    let stage = step.stage().context("the step has no template")?;
    let child_locks = recheck(run, stage).await?;
    operate(run, step, async |run| attempt_stage(run, step, stage, &child_locks).await).await
}

/// How one attempt at a stack operation has ended.
pub enum AttemptEnd {
    Started,
    /// The preview is out of date, or someone has deleted it.
    PreviewAgain,
    /// The step is done, or has something else to send.
    NothingToStart,
}

/// Repeats `attempt` until it has started the operation of `step`, and follows that operation.
pub async fn operate(
    run: &mut Run<'_>,
    step: Step,
    attempt: impl AsyncFn(&mut Run<'_>) -> Result<AttemptEnd>,
) -> Result<()> {
    for _ in 0..PREVIEWS {
        match attempt(run).await {
            Ok(AttemptEnd::Started) => return follow(run, step).await,
            Ok(AttemptEnd::NothingToStart) => return Ok(()),
            // What went wrong may only be that the stack has moved on, by this run's doing or another's.
            _ if has_new_operations(run).await? => return Ok(()),
            Ok(AttemptEnd::PreviewAgain) => {}
            Err(error) => return Err(error),
        }
    }
    Err(deleted_repeatedly().into())
}

async fn attempt_stage(
    run: &mut Run<'_>,
    step: Step,
    stage: Stage,
    child_locks: &[PolicyChange],
) -> Result<AttemptEnd> {
    let previewed = preview_stage(run, stage, &run.state.outcome.clone()).await?;
    let Previewed { change_set, submission, .. } = &previewed;
    if stage == Stage::Restore && keep_what_has_moved(run, change_set) {
        discard(run, change_set).await?;
        return Ok(AttemptEnd::PreviewAgain);
    }
    let clearance = match pass_gate(run, stage, &previewed).await {
        Ok(clearance) => clearance,
        Err(objection) => {
            discard(run, change_set).await?;
            return Err(objection);
        }
    };
    hold_lock(run).await?;
    change_policies(run, child_locks).await?;

    let State { plan, baseline, .. } = &run.state;
    let outcome = &run.state.outcome;
    let guards = plan.guards(run.original_template()?.value(), baseline);
    let route = clearance.route(|| guards.body(stage, outcome));
    let modifies_volumes = plan.stage_edits.updated_volumes(stage, outcome).next().is_some();
    let effect = if modifies_volumes { Effect::Irreversible } else { Effect::Reversible };
    start_operation(run, step, change_set, submission, route, effect).await
}

/// Deletes a change set that will not be executed.
pub async fn discard(run: &Run<'_>, change_set: &ChangeSet) -> Result<()> {
    unless_refused(run.aws.delete_change_set(&run.state.plan.stack.id, &change_set.id).await)?;
    Ok(())
}

/// Executes the change set, or sends what it previewed under a guard.
pub async fn start_operation(
    run: &mut Run<'_>,
    step: Step,
    change_set: &ChangeSet,
    submission: &Submission,
    route: Route,
    effect: Effect,
) -> Result<AttemptEnd> {
    if matches!(route, Route::UnderPolicy(_)) {
        discard(run, change_set).await?;
    }
    if has_new_operations(run).await? {
        return Ok(AttemptEnd::PreviewAgain);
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
                return Ok(AttemptEnd::PreviewAgain);
            }
        },
    };
    match reply {
        Ok(()) => Ok(AttemptEnd::Started),
        Err(error) if error.is_refusal() || error.kind == ErrorKind::Withheld => {
            run.state.in_flight = earlier;
            run.save()?;
            if error.code.contains("ChangeSet") { Ok(AttemptEnd::PreviewAgain) } else { Err(preview::rejected(error)) }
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

async fn pass_gate(run: &Run<'_>, stage: Stage, previewed: &Previewed) -> Result<Clearance> {
    let change_set = &previewed.change_set;
    let gate = Gate::new(&run.state.plan, stage, &run.state.outcome);
    let clearance = gate.judge(change_set)?;
    if stage == Stage::Protect {
        let detailed = run.aws.change_set(&run.state.plan.stack.id, &change_set.id, PreviewForm::WithValues).await;
        gate.check_values(&unless_refused(detailed)?.flatten().unwrap_or_default())?;
    }
    if stage == Stage::Import && previewed.is_new {
        check_drift(run, &run.state.outcome).await?;
    }
    Ok(clearance)
}

fn deleted_repeatedly() -> Problem {
    Problem::new(Code::RequestRejected, "the change set keeps being deleted or outdated")
        .hint("Stop whatever else is working on the stack, then try again.")
}
