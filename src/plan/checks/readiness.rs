//! Whether a stack can be updated at all without side effects.

use crate::aws::Stack;
use crate::command::{Arguments, Command};
use crate::inspect::{Facts, MARKER};
use crate::plan::Update;
use crate::plan::model::Remarks;
use crate::plan::stages::Marker;
use crate::problem::{Code, Problem};
use crate::template::{Macro, Template, macros, path};

pub const SKIPPING_NESTED: &str = "A nested stack cannot be skipped whole. Name the resource that failed in it, as \
                                   STACK_NAME.LOGICAL_ID. The nested stack's events show which one failed.";

pub fn check_status(stack: &Stack) -> Result<(), Problem> {
    let (name, status) = (&stack.name, stack.status.as_str());
    let aws = |operation| Command::aws("cloudformation").word(operation).option("--stack-name", name);
    let broken = Problem::new(Code::StackBroken, format!("stack \"{name}\" is in {status}, and cannot be updated"));
    match status {
        "CREATE_COMPLETE"
        | "UPDATE_COMPLETE"
        | "UPDATE_ROLLBACK_COMPLETE"
        | "IMPORT_COMPLETE"
        | "IMPORT_ROLLBACK_COMPLETE" => Ok(()),
        "UPDATE_ROLLBACK_FAILED" => {
            let command = aws("continue-update-rollback");
            Err(match resources_to_skip(stack) {
                Some(skip) => broken
                    .detail(&stack.status_reason)
                    .hint("If a resource cannot go back, this finishes the rollback and leaves that resource as it is:")
                    .command(command.with(skip))
                    .hint(SKIPPING_NESTED)
                    .hint(
                        "If the cause in the stack's events can be fixed, fix it and leave out `--resources-to-skip`.",
                    ),
                None => broken.hint("Fix the resource that failed, then finish the rollback:").command(command),
            })
        }
        "IMPORT_ROLLBACK_FAILED" => Err(broken
            .hint(
                "Do not delete the stack. Retry the rollback; if CloudFormation refuses, AWS Support can reset the \
                   stack.",
            )
            .command(aws("rollback-stack"))),
        "ROLLBACK_COMPLETE" => Err(broken.hint(
            "Its creation failed, and was undone. Fix the cause. `cfn-inplace deploy` then \
             deletes the empty stack, and creates it again.",
        )),
        "CREATE_FAILED" | "UPDATE_FAILED" if stack.is_express => Err(broken.hint(
            "It failed in express mode, which has no rollback. Deploy the last good template \
             in express mode, with the tool that did.",
        )),
        "CREATE_FAILED" => Err(broken
            .hint(
                "Its creation failed, and was not undone. Fix the cause, and retry with \
                 `cfn-inplace deploy --disable-rollback`.",
            )
            .hint(
                "Or, only if nothing in it must be kept, delete the stack. That terminates its \
                 instances.",
            )),
        "UPDATE_FAILED" => Err(broken
            .hint(
                "To retry it, fix the cause and use `cfn-inplace deploy --disable-rollback`. Or \
                 roll it back:",
            )
            .command(aws("rollback-stack"))),
        _ if stack.is_busy() => check_is_at_rest(stack),
        _ => {
            Err(broken
                .hint("The stack's events say what failed. Do not delete the stack: that terminates the instance."))
        }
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

/// An alarm that is firing or missing rolls every update back. With `volume_first`, the new space may end that.
pub fn check_alarms(facts: &Facts, volume_first: bool, remarks: &mut Remarks) -> Result<(), Problem> {
    for name in &facts.deployed.survey.stack.rollback_alarms {
        let is_firing = match facts.alarms.as_ref().map(|states| states.get(name).map(String::as_str)) {
            Some(Some("ALARM")) => true,
            Some(None) => false,
            Some(Some(_)) | None => {
                let advice = if volume_first { "" } else { " If it watches this disk, use `--volume-first`." };
                remarks
                    .warnings
                    .push(format!("The stack rolls back while the alarm \"{name}\" is firing or missing.{advice}"));
                continue;
            }
        };
        let state = if is_firing { "is firing" } else { "does not exist" };
        let message =
            format!("the alarm \"{name}\" {state}, so CloudFormation would roll back any update of this stack");
        if !volume_first || !is_firing {
            let problem = Problem::new(Code::RollbackAlarm, message)
                .hint("Wait until the alarm has cleared, or take it out of the stack's rollback configuration.");
            let advice =
                "If the alarm watches this disk, `--volume-first` grows the volume before it updates the stack.";
            return Err(if is_firing { problem.hint(advice) } else { problem });
        }
        remarks.warnings.push(format!("Unless the new space clears the alarm in time, {message}."));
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
