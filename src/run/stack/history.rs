//! Keeping up with the stack's operations. One is ours if it carries our token, whatever else looks right.

use std::collections::HashSet;

use anyhow::Result;

use crate::aws::{ChangeSet, EventPage, Operation, PreviewForm, Stack, StackEvent};
use crate::command::Command;
use crate::plan::{SKIPPING_NESTED, StackRef, Step, check_status, resources_to_skip};
use crate::problem::{Code, Problem};
use crate::run::open_run::Run;
use crate::run::state::Storing;

/// The operations after the last one that this run has accounted for, oldest first.
pub async fn new_operations(run: &Run<'_>) -> Result<Vec<Operation>> {
    let known = run.state.baseline.operation.as_ref();
    let mut wait = run.aws.clock.wait("the stack's events");
    loop {
        let mut operations = run.aws.operations(&run.state.plan.stack.id, |found| Some(&found.id) == known).await?;
        // A read that lacks an operation already seen is stale.
        if known.is_none() || operations.pop().is_some_and(|oldest| Some(&oldest.id) == known) {
            operations.reverse();
            return with_own_token(run, operations).await;
        }
        wait.pause().await?;
    }
}

/// As `new_operations`, with no further read if `page` has them all.
async fn new_operations_on(run: &Run<'_>, page: EventPage) -> Result<Vec<Operation>> {
    let known = run.state.baseline.operation.as_ref();
    match known.and_then(|known| page.operations_after(known)) {
        Some(operations) => with_own_token(run, operations).await,
        None => new_operations(run).await,
    }
}

async fn with_own_token(run: &Run<'_>, mut operations: Vec<Operation>) -> Result<Vec<Operation>> {
    if let Some(oldest) = operations.first_mut()
        && oldest.token.is_none()
    {
        oldest.token = own_token(run, oldest).await?;
    }
    Ok(operations)
}

/// The token that `operation` lacks, if this run sent it. One read that lags would disown the run's own import.
async fn own_token(run: &Run<'_>, operation: &Operation) -> Result<Option<String>> {
    let is_expected = operation.is_import() && run.state.in_flight == Some(Step::Import);
    let mut patience = run.aws.clock.patience();
    loop {
        let token = executed_change_set(run).await?;
        if token.is_some() || !is_expected || !patience.look_again().await {
            return Ok(token);
        }
    }
}

/// The name of the change set in flight, if it has been executed. An import's events may lack our token, but any
/// operation before ours would have made that change set obsolete, so the first new one is ours.
async fn executed_change_set(run: &Run<'_>) -> Result<Option<String>> {
    let Some(step) = run.state.in_flight else { return Ok(None) };
    let stack_id = &run.state.plan.stack.id;
    let id = match &run.state.executing {
        Some(id) => Some(id.clone()),
        // A run that release 9a4cef7 left open has no record of the change set.
        None => run.aws.stack(stack_id).await?.and_then(|stack| stack.change_set_id),
    };
    let Some(id) = id else { return Ok(None) };
    let found = run.aws.change_set(stack_id, &id, PreviewForm::Plain).await?;
    let of_step = format!("{}{}", run.state.prefix(), step.name());
    let is_ours = |found: &ChangeSet| found.execution_status.starts_with("EXECUTE") && found.name.starts_with(&of_step);
    Ok(found.filter(is_ours).map(|found| found.name))
}

pub async fn has_new_operations(run: &Run<'_>) -> Result<bool> {
    Ok(!new_operations(run).await?.is_empty())
}

/// Waits for the operation of `step` to show and to end.
pub async fn follow(run: &mut Run<'_>, step: Step) -> Result<()> {
    let mut wait = run.aws.clock.wait_for_stack(format!("`{}`", step.name()));
    let mut shown = HashSet::new();
    loop {
        let page = run.aws.newest_events(&run.state.plan.stack.id).await?;
        if let Some(ours) = still_running(run, step, &page) {
            show_new_events(run, &ours, &mut shown);
        } else if let [oldest, later @ ..] = &new_operations_on(run, page).await?[..] {
            if run.state.step_of(oldest) != Some(step) {
                // Someone else came first; `account_for_operations` deals with them before it returns to ours.
                return Ok(());
            }
            show_new_events(run, oldest, &mut shown);
            if !oldest.is_running() {
                conclude(run, step, oldest).await?;
                run.is_caught_up = later.is_empty();
                return Ok(());
            }
        }
        wait.pause().await?;
    }
}

/// One page of events can show that the operation of `step` is still running, however long the operation is.
fn still_running(run: &Run<'_>, step: Step, page: &EventPage) -> Option<Operation> {
    let newest = page.newest_operation()?;
    let is_end = |event: &StackEvent| event.is_stack && !event.status.ends_with("_IN_PROGRESS");
    if run.state.step_of(&newest) != Some(step) || newest.events.iter().any(is_end) {
        return None;
    }
    Some(newest)
}

fn show_new_events(run: &Run<'_>, operation: &Operation, shown: &mut HashSet<String>) {
    for event in &operation.events {
        if shown.insert(event.id.clone()) {
            run.detail(event.to_string());
        }
    }
}

/// Records how the operation of `step` has ended.
async fn conclude(run: &mut Run<'_>, step: Step, operation: &Operation) -> Result<()> {
    run.state.operated = true;
    if !operation.succeeded() && !operation.rolled_back() && step != Step::Update {
        check_rolled_back(run, operation).await?;
    }
    run.state.baseline.operation = Some(operation.id.clone());
    run.state.in_flight = None;
    if operation.succeeded() {
        for warning in operation.failed_deletions() {
            run.warn(warning);
        }
    }
    if operation.succeeded() && run.state.storing == Some(Storing::WithOutput) {
        run.state.storing = Some(Storing::WithoutOutput);
        run.cleared = None;
        return run.save();
    }
    if operation.succeeded() {
        return run.finish(step);
    }
    // The user's own update is never tried a second time, and the stack needs nothing of the run any more.
    if step == Step::Update {
        return run.give_up(failed_update(&run.state.plan.stack, operation));
    }
    run.save()?;
    Err(rolled_back_stage(run, step, operation).into())
}

fn rolled_back_stage(run: &Run<'_>, step: Step, operation: &Operation) -> Problem {
    let cause = operation.first_failure();
    let mut problem =
        Problem::new(Code::RolledBack, format!("`{}` failed, and CloudFormation rolled it back", step.name()));
    if cause.as_ref().is_some_and(|cause| cause.contains("stack policy")) {
        problem = problem.detail("A stack policy stopped the update before anything could be replaced.");
        if run.state.plan.policy.as_ref().is_some_and(|policy| !policy.withheld.is_empty()) {
            problem = problem.hint("If the error names Update:Modify, plan again with `--override-stack-policy`.");
        }
    }
    problem = problem.details(cause).hint("Fix that cause, then try again.");
    if step == Step::Import {
        problem = problem.hint(
            "An import ends with an update, which may need more than `cfn-inplace iam-policy` allows. If the cause \
             is a denial, wider credentials or a wider service role may finish the run.",
        );
    }
    problem
}

/// After a rollback that failed, only a person can make the stack usable again.
async fn check_rolled_back(run: &Run<'_>, operation: &Operation) -> Result<()> {
    let stack = &run.state.plan.stack;
    let now = run.aws.stack(&stack.id).await?;
    if now.as_ref().is_some_and(|now| check_status(now).is_ok()) {
        return Ok(());
    }
    run.save()?;
    let status = operation.status();
    let problem = Problem::new(Code::RollbackFailed, format!("stack \"{}\" is in {status}", stack.name))
        .details(operation.first_failure())
        .detail("The instance is unharmed. Do not delete the stack.");
    let cli = |verb| {
        Command::aws("cloudformation").word(verb).option("--region", &stack.region).option("--stack-name", &stack.id)
    };
    if operation.is_import() {
        let hint =
            "Fix that cause, then retry the rollback. If CloudFormation refuses, AWS Support can reset the stack.";
        return Err(problem.hint(hint).command(cli("rollback-stack")).into());
    }
    let mut problem =
        problem.hint("Fix that cause, then finish the rollback:").command(cli("continue-update-rollback"));
    if let Some(skip) = now.as_ref().and_then(resources_to_skip) {
        problem = problem
            .hint("If the cause cannot be fixed, leave that resource as it is:")
            .command(cli("continue-update-rollback").with(skip))
            .hint(SKIPPING_NESTED);
    }
    Err(problem.into())
}

/// Also words the failure to create a stack.
pub fn failed_update(stack: &StackRef, operation: &Operation) -> Problem {
    let status = operation.status();
    let cause = operation.first_failure();
    if status == "UPDATE_ROLLBACK_COMPLETE" {
        let mut problem = Problem::new(Code::RolledBack, "the update failed, and CloudFormation rolled it back");
        if cause.as_ref().is_some_and(|cause| cause.contains("stack policy")) {
            problem = problem.hint(
                "A stack policy stopped the update: the stack's own, or the temporary one that protects the resources \
                 which `--allow-replacement` does not name.",
            );
        }
        return problem.details(cause).hint("Fix that cause, then run the same command again.");
    }
    let reason = operation.events.iter().rfind(|event| event.is_stack).and_then(|event| event.reason.clone());
    let name = stack.name.clone();
    let status_reason = naming_nested_stacks(reason.unwrap_or_default(), operation);
    let way_out = check_status(&Stack { name, status: status.to_owned(), status_reason, ..Stack::default() }).err();
    let message = format!("the deployment failed, and stack \"{}\" is in {status}", stack.name);
    let code = if operation.rolled_back() { Code::RolledBack } else { Code::RollbackFailed };
    Problem {
        hints: way_out.map(|problem| problem.hints).unwrap_or_default(),
        ..Problem::new(code, message).details(cause)
    }
}

/// `reason` lists what failed. A nested stack among that is written as `--resources-to-skip` needs it.
fn naming_nested_stacks(reason: String, operation: &Operation) -> String {
    let Some((start, rest)) = reason.split_once('[') else { return reason };
    let Some((list, end)) = rest.split_once(']') else { return reason };
    let named = list.split(',').map(str::trim).map(|id| {
        let mut own = operation.events.iter().filter(|event| event.logical_id == id && !event.is_stack);
        let child = own.find_map(|event| event.physical_id.split_once(":stack/")?.1.split('/').next());
        child.map_or(id.to_owned(), |child| format!("{child}.LOGICAL_ID"))
    });
    format!("{start}[{}]{end}", Vec::from_iter(named).join(", "))
}
