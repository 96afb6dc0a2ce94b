//! Rebuilding a run from the marker in its stack, when the state file is gone.

use std::cell::Cell;
use std::collections::BTreeMap;

use anyhow::Result;
use chrono::Utc;

use super::changes::{Observed, with_kind};
use super::ledger::{ChangeStatus, Ledger};
use super::preview;
use super::stack::read_policy;
use super::state::{LockStatus, RunProgress, Sources, State, is_run_id};
use crate::aws::{Aws, Instance, Operation, Stack, StackEvent};
use crate::digest::digest;
use crate::ids::InstanceId;
use crate::inspect::{Gaps, MARKER, Survey, find_stack, same_template, unless_refused};
use crate::plan::{Baseline, Change, Marker, Order, Outcome, Plan, Stage, Step, check_recovered_plan, check_status};
use crate::problem::{Code, Problem};
use crate::template::Template;

/// How many operations to look back through.
const RECENT_OPERATIONS: usize = 10;

/// The open run of `stack_name`, and its template; or `None` if the stack has none.
pub async fn recover_run(aws: &Aws, stack_name: &str, gaps: &Gaps) -> Result<Option<(State, Template)>> {
    let mut patience = aws.clock.patience();
    loop {
        let view = StackAtRest::read(aws, stack_name).await?;
        // One read that lags makes a sound marker look false, or an open run look closed.
        if view.is_consistent() || !patience.is_left() {
            match rebuild(aws, view, gaps).await {
                Err(error) if Problem::code_of(&error) == Some(Code::BadState) && patience.is_left() => {}
                found => return found,
            }
        }
        patience.look_again().await;
    }
}

async fn rebuild(aws: &Aws, view: StackAtRest, gaps: &Gaps) -> Result<Option<(State, Template)>> {
    let StackAtRest { survey, stored, recent } = view;
    let stack = &survey.stack;
    check_status(stack)?;
    let last_own = recent.iter().find(|operation| is_own(operation));
    let Some(marker) = Marker::find(&stored) else {
        check_none_stranded(aws, &survey, recent.last().filter(|operation| is_own(operation))).await?;
        preview::delete_change_sets(aws, &stack.id, |name| name.starts_with("cfn-inplace-"), gaps).await?;
        return Ok(None);
    };
    let unusable = |reason: String| {
        Problem::new(Code::BadState, format!("the marker in stack \"{}\" cannot be used", stack.name))
            .detail(reason)
            .hint("Resume on the machine that started the run, or finish by hand as docs/trouble.md shows.")
    };
    let record = marker.read().map_err(unusable)?;
    let original = match record.original(&stored, &marker) {
        Some(original) if is_run_id(&marker.run) => original,
        _ => return Err(unusable("The template has been edited since the run deployed it.".to_owned()).into()),
    };
    let plan = record.plan;

    let ids: Vec<_> = plan.servers.iter().map(|server| server.instance_id.clone()).collect();
    let instances = aws.instances(&ids).await?;
    check_recovered_plan(&plan, &original, &survey, &instances).map_err(unusable)?;
    for change in &plan.changes {
        let id = &change.instance_id;
        let instance = instances
            .get(id)
            .ok_or_else(|| unusable(format!("It changes {id}, which is not one of its instances.")))?;
        with_kind!(change, |kind| kind.check_recovered(instance)).map_err(unusable)?;
    }
    // `restore` writes the marker's copy of the policy back. A plan has none if its author could not read it.
    let policy = read_policy(aws, &stack.id).await;
    let policy = if plan.policy.is_some() { Some(policy?) } else { unless_refused(policy)? };
    if policy.is_some_and(|live| !plan.expects_policy(&live)) {
        let reason = "The stack policy is not the one that the run began under. Put that one back, and try again.";
        return Err(unusable(reason.to_owned()).into());
    }

    let mut state = located_state(plan, marker, &survey, &original, &stored).map_err(unusable)?;
    // Whatever came after the run's own last operation is someone else's, and is met as `resume` meets it.
    let is_of_this_run = |own: &&Operation| own.token.as_ref().is_some_and(|token| token.contains(&state.id));
    state.baseline.operation = last_own.filter(is_of_this_run).or(recent.first()).map(|operation| operation.id.clone());
    Ok(Some((state, original)))
}

/// The steps that the `stored` template shows to be done, or under way while the stack is busy. Nothing is changed.
pub fn steps_done(marker: &Marker, survey: &Survey, stored: &str) -> Option<Vec<Step>> {
    let record = marker.read().ok()?;
    let original = record.original(stored, marker)?;
    Some(located_state(record.plan, marker.clone(), survey, &original, stored).ok()?.progress.done)
}

fn located_state(
    plan: Plan,
    marker: Marker,
    survey: &Survey,
    original: &Template,
    stored: &str,
) -> Result<State, String> {
    let mut state = State {
        id: marker.run.clone(),
        started: Utc::now(),
        baseline: Baseline::of_stack(&survey.stack, &survey.resources),
        original_digest: Some(digest(original.text())),
        sources: Sources::default(),
        progress: progress(&plan),
        plan,
        marker,
    };
    locate(&mut state, survey, original, stored)?;
    Ok(state)
}

/// A deployment after `release` takes the marker away, and leaves the instance outside.
async fn check_none_stranded(aws: &Aws, survey: &Survey, last_own: Option<&Operation>) -> Result<()> {
    let events = last_own.into_iter().flat_map(|operation| &operation.events);
    let retained: Vec<_> =
        events.filter(|event| event.status == "DELETE_SKIPPED" && event.physical_id.starts_with("i-")).collect();
    let live = aws.instances(&Vec::from_iter(retained.iter().map(|event| InstanceId::new(&event.physical_id)))).await?;
    let Survey { stack, resources, .. } = survey;
    let is_stranded = |id: &String| {
        live.get(&InstanceId::new(id)).is_some_and(Instance::is_alive)
            && resources.values().all(|found| found.physical_id != *id)
    };
    let lines = retained.iter().filter(|event| is_stranded(&event.physical_id)).map(|event| {
        let StackEvent { logical_id, physical_id: id, .. } = event;
        let now = resources
            .get(logical_id)
            .map(|found| format!(" {logical_id} is now a new instance, {}.", found.physical_id));
        format!("{id}, which was {logical_id}, is alive outside the stack.{}", now.unwrap_or_default())
    });
    let lines: Vec<_> = lines.collect();
    if lines.is_empty() {
        return Ok(());
    }
    Err(Problem::new(Code::ForeignDeployment, format!("a deployment has wiped out a run in stack \"{}\"", stack.name))
        .details(lines)
        .hint("Do not terminate either instance, and do not run the original command again.")
        .hint(
            "`cfn-inplace resume` on the machine that started the run prints the way back. \
             Without it, see docs/trouble.md.",
        )
        .into())
}

fn is_own(operation: &Operation) -> bool {
    operation.token.as_ref().is_some_and(|token| token.starts_with("cfn-inplace-"))
}

/// The stack at rest. The stored template says where a run stands only while no operation is under way.
struct StackAtRest {
    survey: Survey,
    stored: String,
    /// Newest first, back to the last operation that any run sent with success.
    recent: Vec<Operation>,
}

impl StackAtRest {
    async fn read(aws: &Aws, name: &str) -> Result<Self> {
        let mut wait = aws.clock.wait("the stack's present operation");
        let mut stack = find_stack(aws, name).await?;
        while stack.is_busy() {
            wait.pause().await?;
            stack = find_stack(aws, &stack.id).await?;
        }
        let seen = Cell::new(0);
        let is_enough = |operation: &Operation| {
            is_own(operation) && operation.succeeded() || seen.replace(seen.get() + 1) == RECENT_OPERATIONS
        };
        let recent = aws.operations(&stack.id, is_enough).await?;
        let survey = Survey::read(aws, &stack.id).await?;
        let stored = aws.template(&stack.id).await?;
        Ok(Self { recent: with_import_named(recent, &survey.stack), survey, stored })
    }

    /// Each stage differs from the one before in whether it has the marker or an instance, which the template and the
    /// list of resources must agree on.
    fn is_consistent(&self) -> bool {
        let Survey { stack, resources, .. } = &self.survey;
        let record = Marker::find(&self.stored).and_then(|marker| marker.read().ok());
        let released = record.map(|record| record.plan.stage_edits.released).unwrap_or_default();
        let template_agrees = Template::parse(&self.stored).is_ok_and(|template| {
            let mut ids = released.iter().map(String::as_str).chain([MARKER]);
            ids.all(|id| template.value()["Resources"].get(id).is_some() == resources.contains_key(id))
        });
        // Two updates in a row end in the same status, so only the time shows that the events lack the second.
        let events_agree = self.recent.first().is_none_or(|latest| {
            latest.status() == stack.status && latest.events.last().is_none_or(|end| end.time >= stack.updated)
        });
        template_agrees && events_agree && !stack.is_busy()
    }
}

/// An import's events may lack its token, which is also the name of its change set.
fn with_import_named(mut recent: Vec<Operation>, stack: &Stack) -> Vec<Operation> {
    let name = stack.change_set_id.as_ref().and_then(|arn| arn.split('/').nth(1));
    if let Some(import) = recent.first_mut().filter(|latest| latest.token.is_none() && latest.is_import()) {
        import.token = name.map(str::to_owned);
    }
    recent
}

fn progress(plan: &Plan) -> RunProgress {
    let mut uploads = BTreeMap::new();
    if plan.options.bucket.is_some() {
        uploads.extend(plan.stages().into_iter().map(|stage| (stage, String::new())));
    }
    RunProgress {
        // Far from any number that the lost state or another recovery has used. A change set is found again by its name.
        attempts: uuid::Uuid::new_v4().as_fields().0 % 1_000_000_000 + 1000,
        operated: true,
        policy_swapped: plan.temporary_policy().is_some(),
        lock: if plan.lock_while_open().is_some() { LockStatus::Sent } else { LockStatus::Unset },
        outcome: plan.stage_edits.untouched(),
        uploads,
        ..RunProgress::default()
    }
}

/// Marks the steps that the stored template shows to be done. That template must be exactly a stage of the plan.
fn locate(state: &mut State, survey: &Survey, original: &Template, stored: &str) -> Result<(), String> {
    let holds = |state: &State, stage, outcome: &Outcome| {
        let rendered = state.plan.stage_edits.render(original, stage, outcome, &state.marker);
        rendered.is_ok_and(|rendered| same_template(stored, rendered.text()))
    };
    let Survey { instances, volumes, resources, .. } = survey.clone();
    let live = Observed { instances, volumes, resources, created: BTreeMap::new() };
    let is_made = |change: &Change| with_kind!(change, |kind| kind.look(change, &live)).is_none();
    state.ledger = Ledger::recovered(&state.plan.changes, |change| {
        if is_made(change) {
            ChangeStatus::Made
        } else {
            ChangeStatus::Refused("It was refused, or the run was aborted.".to_owned())
        }
    });
    state.done = vec![Step::Protect, Step::Release];
    let imported = state.decided();
    if holds(state, Stage::Release, &imported) {
        // What is not known to be unsent is taken as sent, so that each step looks before it acts.
        state.ledger = Ledger::recovered(&state.plan.changes, |_| ChangeStatus::Sent);
        return Ok(());
    }
    // Where a parameter carries the size, the two texts are the same, and only its value tells them apart.
    let values = state.plan.stage_edits.parameter_values(Stage::Import, &imported);
    let values_set = values.iter().all(|(name, value)| state.baseline.parameters.get(name) == Some(value));
    let changes_values = values != state.plan.stage_edits.parameter_values(Stage::Protect, &imported);
    let is_protect = holds(state, Stage::Protect, &imported);
    if holds(state, Stage::Import, &imported) && values_set && (!is_protect || changes_values) {
        state.done.extend([Step::Modify, Step::Import]);
        state.outcome = imported;
    } else if is_protect {
        state.done = vec![Step::Protect];
        state.ledger = if state.plan.options.order == Order::VolumeFirst {
            Ledger::recovered(&state.plan.changes, |_| ChangeStatus::Sent)
        } else {
            Ledger::default()
        };
    } else {
        return Err("The stack's template is not a stage of the plan that the marker holds.".to_owned());
    }
    Ok(())
}
