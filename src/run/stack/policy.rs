//! The stack's policy during a run: the lock, and the temporary policy while the instance is away.
//!
//! What is written comes from the plan. A read can lag, and can still show the guard of the last update, so it only
//! tells whether someone else has set a policy.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::aws::{Aws, AwsError, AwsResult, ErrorKind};
use crate::plan::{Lock, Policy, Step};
use crate::problem::{Code, Problem};
use crate::run::open_run::Run;
use crate::run::preview::rejected;
use crate::run::state::LockStatus;
use crate::schema::INSTANCE;
use crate::text::listed;

pub async fn read_policy(aws: &Aws, stack_id: &str) -> AwsResult<Policy> {
    Ok(Policy::parse(aws.stack_policy(stack_id).await?.as_deref()))
}

/// The stack's policy, once it is an expected one or has had the time to become one.
pub async fn settled_policy(aws: &Aws, stack_id: &str, is_expected: impl Fn(&Policy) -> bool) -> AwsResult<Policy> {
    let mut patience = aws.clock.patience();
    loop {
        let live = read_policy(aws, stack_id).await?;
        if is_expected(&live) || !patience.look_again().await {
            return Ok(live);
        }
    }
}

async fn live_policy(run: &Run<'_>) -> AwsResult<Policy> {
    let plan = &run.state.plan;
    settled_policy(run.aws, &plan.stack.id, |live| plan.expects_policy(live)).await
}

pub fn policy_has_changed(code: Code) -> Problem {
    Problem::new(code, "someone has changed the stack's policy since the plan was made").hint("Run the command again.")
}

/// Locks every instance of the stack, unless that is done. A run that has changed nothing does not go on without it.
pub async fn hold_lock(run: &mut Run<'_>) -> Result<()> {
    let state = &run.state;
    let is_due = matches!(state.lock, LockStatus::Unset | LockStatus::Sent) && !state.aborting;
    if !is_due || state.is_done(Step::Import) {
        return Ok(());
    }
    let Some(lock) = state.plan.lock_while_open() else { return Ok(()) };
    let has_begun = state.has_changed_anything() || state.ledger.has_sent_any();
    let status_before = state.lock;
    let locked = match live_policy(run).await {
        Ok(live) if !has_begun && !run.state.plan.expects_policy(&live) => {
            return Err(policy_has_changed(Code::StalePlan).into());
        }
        Ok(live) => {
            run.state.lock = LockStatus::Sent;
            run.save()?;
            let whole_stack = live.lock.whole_stack.clone().or(lock.whole_stack);
            let policy = live.with_lock(Lock { whole_stack, ..lock });
            run.aws.set_stack_policy(&run.state.plan.stack.id, &policy.body()).await
        }
        Err(error) => Err(error),
    };
    match locked {
        Ok(()) => {}
        Err(error) if !error.is_refusal() => return Err(error.into()),
        Err(error) if has_begun => run.warn(format!("The run goes on without setting the lock: {error}")),
        Err(error) => {
            run.state.lock = status_before;
            return Err(lock_refused(run, &error).into());
        }
    }
    run.state.lock = LockStatus::Held;
    run.save()
}

fn lock_refused(run: &Run<'_>, error: &AwsError) -> Problem {
    let plan = &run.state.plan;
    let released = &plan.stage_edits.released;
    let way_out = if error.kind == ErrorKind::Denied {
        format!("Use credentials that allow {}.", error.action)
    } else {
        "Correct the stack's policy with `aws cloudformation set-stack-policy`.".to_owned()
    };
    let lock = plan.policy_at_planning().lock;
    if released.iter().any(|id| lock.names(id)) {
        let message = format!("the lock of stack \"{}\" cannot be changed", plan.stack.name);
        return Problem::new(Code::LockRefused, message)
            .detail(&error.message)
            .detail(format!("While the lock names {}, no update can take it out of the stack.", listed(released)))
            .hint(way_out);
    }
    Problem::new(Code::LockRefused, format!("{} cannot be locked against replacement", listed(released)))
        .detail(&error.message)
        .hint(way_out)
        .hint("Or add `--no-lock`. Nothing then stops a deployment of the old values from replacing the instance.")
}

/// Returns false, and swaps nothing, if someone has changed the policy since planning.
pub async fn swap_policy(run: &mut Run<'_>) -> Result<bool> {
    let Some(temporary) = run.state.plan.temporary_policy() else { return Ok(true) };
    let live = live_policy(run).await?;
    if !run.state.plan.expects_policy(&live) {
        return Ok(false);
    }
    run.state.policy_swapped = true;
    run.save()?;
    if !run.state.plan.is_temporary_policy(&live) {
        run.aws.set_stack_policy(&run.state.plan.stack.id, &temporary.body()).await.map_err(rejected)?;
    }
    Ok(true)
}

/// Gives the stack the user's own statements again, and narrows the lock to the instances that runs have changed.
/// A policy may name those, so it leaves out the logical ids that are `missing` from the stack.
pub async fn settle_policy(run: &mut Run<'_>, missing: &BTreeSet<String>) -> Result<()> {
    let state = &run.state;
    let plan = &state.plan;
    let planned = plan.policy_at_planning();
    let changed = &state.changed_instances() - missing;
    let mut instances = &plan.locked_before - missing;
    if planned.lock.whole_stack.is_none() {
        instances.extend(changed.iter().filter(|id| plan.instances_to_lock().contains(id)).cloned());
    }
    let lock = Lock { instances, covers_every_instance: false, ..planned.lock.clone() };
    let locked = BTreeSet::from_iter(changed.into_iter().filter(|id| lock.covers(id, INSTANCE)));
    let is_as_wanted = match state.lock {
        LockStatus::Unset => locked.iter().all(|id| planned.lock.covers(id, INSTANCE)),
        LockStatus::Sent | LockStatus::Held => false,
        LockStatus::Settled => locked == state.locked,
    };
    if is_as_wanted && !state.policy_swapped {
        run.state.locked = locked;
        return Ok(());
    }
    let live = live_policy(run).await?;
    let body = last_policy(run, &live, lock)?;
    match run.aws.set_stack_policy(&run.state.plan.stack.id, &body).await {
        Ok(()) => {
            run.state.lock = LockStatus::Settled;
            run.state.locked = locked;
        }
        Err(error) if !error.is_refusal() || run.state.plan.is_temporary_policy(&live) => return Err(rejected(error)),
        Err(error) => {
            run.state.locked = locked.into_iter().filter(|id| live.lock.covers(id, INSTANCE)).collect();
            warn_of_unsettled_lock(run, &error)?;
        }
    }
    run.state.policy_swapped = false;
    run.save()
}

/// The text that the stack ends with. Statements that someone has set meanwhile stay.
fn last_policy(run: &mut Run<'_>, live: &Policy, lock: Lock) -> Result<String> {
    let plan = &run.state.plan;
    if !plan.expects_policy(live) {
        let theirs = live.with_lock(Lock { whole_stack: live.lock.whole_stack.clone(), ..lock });
        if run.state.policy_swapped {
            leave_policy(run, "someone has set another policy")?;
        }
        return Ok(theirs.body());
    }
    let planned = plan.policy_at_planning();
    let wanted = planned.with_lock(Lock { whole_stack: live.lock.whole_stack.clone().or(lock.whole_stack), ..lock });
    Ok(match &plan.policy {
        Some(as_found) if wanted == planned => as_found.body.clone(),
        _ => wanted.body(),
    })
}

fn warn_of_unsettled_lock(run: &mut Run<'_>, error: &AwsError) -> Result<()> {
    run.warn(format!(
        "The stack's lock could not be set to just the instances that have changed: {error}. `cfn-inplace status \
         --stack {}` shows what is locked.",
        run.state.plan.stack.name
    ));
    run.save()
}

/// For a run that is given up: the stack may lack what the policy names, or be gone.
pub async fn try_to_settle_policy(run: &mut Run<'_>, missing: &BTreeSet<String>) -> Result<()> {
    match settle_policy(run, missing).await {
        Err(error) if run.state.policy_swapped => leave_policy(run, &error.to_string()),
        settled => settled,
    }
}

fn leave_policy(run: &mut Run<'_>, reason: &str) -> Result<()> {
    let own = run.state.plan.policy.as_ref().map_or("", |policy| &policy.body);
    let path = run.checkpoints.write("stack-policy.json", own)?;
    run.warn(format!("The stack's own policy was not put back: {reason}. It is saved as {}.", path.display()));
    Ok(())
}
