//! Lifting a lock for the last update of a deployment, where the user has named what it covers.

use anyhow::Result;

use super::policy::settled_policy;
use crate::plan::{LockLift, Policy, Step};
use crate::problem::shell_word;
use crate::run::open_run::Run;
use crate::run::preview::rejected;

pub async fn lift_locks(run: &mut Run<'_>, lifts: &[LockLift]) -> Result<()> {
    for lift in lifts {
        // After a resume, the first record still has the policy as it was before any lift.
        if run.state.lifted_locks.iter().all(|earlier| earlier.stack_id != lift.stack_id) {
            run.state.lifted_locks.push(lift.clone());
            run.save()?;
        }
        run.aws.set_stack_policy(&lift.stack_id, &lift.during).await.map_err(rejected)?;
    }
    Ok(())
}

/// Call it once the update has ended, or will never be sent.
pub async fn put_locks_back(run: &mut Run<'_>) -> Result<()> {
    while let Some(lift) = run.state.lifted_locks.last().cloned() {
        let own = Policy::parse(Some(&lift.before)).own;
        let wanted = if run.state.is_done(Step::Update) { &lift.after } else { &lift.before };
        let put_back = async {
            let live = settled_policy(run.aws, &lift.stack_id, |live| live.own == own).await?;
            run.aws.set_stack_policy(&lift.stack_id, &live.with_lock(Policy::parse(Some(wanted)).lock).body()).await
        };
        match put_back.await {
            Err(error) if error.is_refusal() => run.warn(format!(
                "A lock that was lifted for this update could not be put back: {error}. `cfn-inplace lock --stack {}` \
                 locks that stack.",
                shell_word(&lift.stack_id)
            )),
            reply => reply?,
        }
        run.state.lifted_locks.pop();
        run.save()?;
    }
    Ok(())
}
