//! Swapping the stack's policy while the instance is away, where the plan needs that.

use anyhow::Result;

use crate::inspect::unless_refused;
use crate::run::open_run::Run;
use crate::run::preview::rejected;

/// Returns false, and swaps nothing, if someone has changed the policy since planning.
pub async fn swap_policy(run: &mut Run<'_>) -> Result<bool> {
    let Some(temporary) = run.state.plan.temporary_policy() else { return Ok(true) };
    let live = run.aws.stack_policy(&run.state.plan.stack.id).await?;
    if !run.state.plan.expects_policy(live.as_ref()) {
        return Ok(false);
    }
    run.state.policy_swapped = true;
    run.save()?;
    if !live.is_some_and(|live| run.state.plan.is_temporary_policy(&live)) {
        run.aws.set_stack_policy(&run.state.plan.stack.id, &temporary).await.map_err(rejected)?;
    }
    Ok(true)
}

/// Only our own temporary policy is ever replaced. The instance must be in the stack, since the policy may name it.
pub async fn restore_policy(run: &mut Run<'_>) -> Result<()> {
    let plan = &run.state.plan;
    let Some(own) = plan.policy.as_ref().filter(|_| run.state.policy_swapped) else { return Ok(()) };
    let live = run.aws.stack_policy(&plan.stack.id).await?;
    if live.as_ref().is_some_and(|live| plan.is_temporary_policy(live)) {
        run.aws.set_stack_policy(&plan.stack.id, &own.body).await.map_err(rejected)?;
    } else if plan.expects_policy(live.as_ref()) {
        // Either the swap was refused, as this may be too, or the read lags behind it.
        unless_refused(run.aws.set_stack_policy(&plan.stack.id, &own.body).await)?;
    } else {
        leave_policy(run, "someone has set another policy")?;
    }
    run.state.policy_swapped = false;
    run.save()
}

/// For a run that is given up: the stack may lack what the policy names, or be gone.
pub async fn try_to_restore_policy(run: &mut Run<'_>) -> Result<()> {
    restore_policy(run).await.or_else(|error| leave_policy(run, &error.to_string()))
}

fn leave_policy(run: &mut Run<'_>, reason: &str) -> Result<()> {
    let own = run.state.plan.policy.as_ref().map_or("", |policy| &policy.body);
    let path = run.checkpoints.write("stack-policy.json", own)?;
    run.warn(format!("The stack's own policy was not put back: {reason}. It is saved as {}.", path.display()));
    Ok(())
}
