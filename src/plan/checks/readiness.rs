//! Whether a stack can be updated at all without side effects.

use crate::aws::Stack;
use crate::command::{Arguments, Command};
use crate::inspect::{Facts, MARKER};
use crate::plan::model::{Order, Remarks, Update};
use crate::plan::stages::Marker;
use crate::problem::{Code, Problem};
use crate::template::{Macro, Template, macros, path};

pub const SKIPPING_NESTED: &str = "A nested stack cannot be skipped whole. Name the resource that failed in it, as \
                                   STACK_NAME.LOGICAL_ID. The nested stack's events show which one failed.";

const UPDATABLE_STATUSES: [&str; 5] =
    ["CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE", "IMPORT_COMPLETE", "IMPORT_ROLLBACK_COMPLETE"];

pub fn check_status(stack: &Stack) -> Result<(), Problem> {
    if UPDATABLE_STATUSES.contains(&stack.status.as_str()) {
        return Ok(());
    }
    check_is_at_rest(stack)?;
    Err(broken_stack(stack))
}

/// The refusal of a stack whose last operation has failed, with the way out of its status.
fn broken_stack(stack: &Stack) -> Problem {
    let Stack { name, status, .. } = stack;
    let aws = |operation| Command::aws("cloudformation").word(operation).option("--stack-name", name);
    let broken = Problem::new(Code::StackBroken, format!("stack \"{name}\" is in {status}, and cannot be updated"));
    match status.as_str() {
        "UPDATE_ROLLBACK_FAILED" => {
            let command = aws("continue-update-rollback");
            let Some(skip) = resources_to_skip(stack) else {
                return broken.hint("Fix the resource that failed, then finish the rollback:").command(command);
            };
            broken
                .detail(&stack.status_reason)
                .hint("If a resource cannot go back, this finishes the rollback and leaves that resource as it is:")
                .command(command.with(skip))
                .hint(SKIPPING_NESTED)
                .hint("If the cause in the stack's events can be fixed, fix it and leave out `--resources-to-skip`.")
        }
        "IMPORT_ROLLBACK_FAILED" => broken
            .hint(
                "Do not delete the stack. Retry the rollback; if CloudFormation refuses, AWS Support can reset the \
                 stack.",
            )
            .command(aws("rollback-stack")),
        "ROLLBACK_COMPLETE" => broken.hint(
            "Its creation failed, and was undone. Fix the cause. `cfn-inplace deploy` then \
             deletes the empty stack, and creates it again.",
        ),
        "CREATE_FAILED" | "UPDATE_FAILED" if stack.is_express => broken.hint(
            "It failed in express mode, which has no rollback. Deploy the last good template \
             in express mode, with the tool that did.",
        ),
        "CREATE_FAILED" => broken
            .hint(
                "Its creation failed, and was not undone. Fix the cause, and retry with \
                 `cfn-inplace deploy --disable-rollback`.",
            )
            .hint("Or, only if nothing in it must be kept, delete the stack. That terminates its instances."),
        "UPDATE_FAILED" => broken
            .hint("To retry it, fix the cause and use `cfn-inplace deploy --disable-rollback`. Or roll it back:")
            .command(aws("rollback-stack")),
        _ => broken.hint("The stack's events say what failed. Do not delete the stack: that terminates the instance."),
    }
}

/// Whether an operation has failed, and was left as it was.
pub fn is_half_deployed(stack: &Stack) -> bool {
    ["CREATE_FAILED", "UPDATE_FAILED"].contains(&stack.status.as_str())
}

/// CloudFormation takes an update of a half deployed stack only with its rollback disabled.
pub fn check_deployable(stack: &Stack, update: Option<&Update>) -> Result<(), Problem> {
    let is_retry = is_half_deployed(stack) && update.is_some_and(|update| update.settings.disable_rollback);
    if is_retry && !stack.is_express { Ok(()) } else { check_status(stack) }
}

pub fn check_is_at_rest(stack: &Stack) -> Result<(), Problem> {
    if !stack.is_busy() {
        return Ok(());
    }
    Err(Problem::new(Code::StackBusy, format!("stack \"{}\" is busy: {}", stack.name, stack.status))
        .hint("Wait for that operation to end, then run this command again."))
}

/// The option that names the resources whose rollback has failed.
pub fn resources_to_skip(stack: &Stack) -> Option<Arguments> {
    let (names, _) = stack.status_reason.split_once("failed to update: [")?.1.split_once(']')?;
    let flag = Arguments::default().word("--resources-to-skip");
    Some(names.split(',').map(str::trim).fold(flag, Arguments::word))
}

/// The refusal of a second run, given the stored template of a stack that has the marker.
pub fn open_run(stack: &str, stored: &str) -> Problem {
    let whose = Marker::find(stored).map(|marker| format!("Run {} was started by {}.", marker.run, marker.started_by));

    Problem::new(Code::RunOpen, format!("a run is already open on stack \"{stack}\""))
        .details(whose)
        .hint("Finish it with `cfn-inplace resume` on the machine that started it. If that machine is gone:")
        .command(Command::ours("recover").option("--stack", stack))
}

/// Refuses macros, whose output is not known to be the same twice, and a name that the marker needs.
pub fn check_template(template: &Template) -> Result<(), Problem> {
    if let Some(Macro { name, .. }) = macros(template.value()).iter().find(|found| !found.is_predictable()) {
        return Err(Problem::new(Code::Unsupported, format!("the template uses the macro {name}"))
            .detail("The macro runs again at every step, and what it adds may change or refer to the instance.")
            .hint(
                "`aws cloudformation get-template --template-stage Processed` prints it without \
                 the macro. Store that with `cfn-inplace deploy`, then try again.",
            ));
    }
    if template.get(&path!["Resources", MARKER]).is_some() {
        return Err(Problem::new(Code::RunOpen, format!("the template holds {MARKER}, so it belongs to an open run"))
            .hint("Use the template as it was before that run."));
    }
    Ok(())
}

/// Refuses a resource of the stack that this tool cannot edit in the deployed template.
pub fn check_declared(facts: &Facts, logical_id: &str) -> Result<(), Problem> {
    check_template(&facts.deployed.template)?;
    check_resource_is_written_out(&facts.deployed.template, logical_id)
}

/// Refuses a resource that a transform generates: there is no text to edit for it alone.
pub fn check_resource_is_written_out(template: &Template, logical_id: &str) -> Result<(), Problem> {
    if template.get(&path!["Resources", logical_id]).is_some() {
        return Ok(());
    }
    let message = format!("{logical_id} is generated by a transform, so it has no place of its own in the template");
    Err(Problem::new(Code::Unsupported, message).hint(
        "Write it out under the same logical id, and store that with `cfn-inplace deploy`. Then run this command \
         again.",
    ))
}

/// An alarm that is firing or missing rolls every update back. If the volume grows first, the alarm may clear in time.
pub fn check_alarms(facts: &Facts, order: Order, remarks: &mut Remarks) -> Result<(), Problem> {
    let is_volume_first = order == Order::VolumeFirst;
    let refusal = |message: String| {
        Problem::new(Code::RollbackAlarm, message)
            .hint("Wait until the alarm has cleared, or take it out of the stack's rollback configuration.")
    };
    for name in &facts.deployed.survey.stack.rollback_alarms {
        let rolls_back = |state: &str| {
            format!("the alarm \"{name}\" {state}, so CloudFormation would roll back any update of this stack")
        };
        match &facts.alarms {
            Some(states) if !states.contains_key(name) => return Err(refusal(rolls_back("does not exist"))),
            Some(states) if states[name] == "ALARM" => {
                let message = rolls_back("is firing");
                if !is_volume_first {
                    return Err(refusal(message).hint(
                        "If the alarm watches this disk, `--volume-first` grows the volume before it updates the \
                         stack.",
                    ));
                }
                remarks.warnings.push(format!("Unless the new space clears the alarm in time, {message}."));
            }
            // The alarm is not firing, or its state cannot be read.
            _ => {
                let advice = if is_volume_first { "" } else { " If it watches this disk, use `--volume-first`." };
                let warning = format!("The stack rolls back while the alarm \"{name}\" is firing or missing.{advice}");
                remarks.warnings.push(warning);
            }
        }
    }
    Ok(())
}

pub fn remark_on_stack(facts: &Facts, remarks: &mut Remarks) {
    let stack = &facts.deployed.survey.stack;
    if !stack.rollback_alarms.is_empty() && stack.monitoring_minutes > 0 {
        let minutes = stack.monitoring_minutes;
        remarks.warnings.push(format!(
            "Each stack operation waits {minutes} minutes on its alarms; `--timeout` must allow for that."
        ));
    }
    if let Some(role) = &stack.role {
        remarks.notes.push(format!(
            "CloudFormation acts through the stack's role, {role}, which must be able to read and tag the instance."
        ));
    }
    if !facts.pending_change_sets.is_empty() {
        let names = facts.pending_change_sets.join(", ");
        remarks.warnings.push(format!("Updating the stack discards its pending change sets: {names}."));
    }
}
