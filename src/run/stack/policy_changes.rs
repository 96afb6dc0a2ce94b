//! Changing stored policies for as long as an update lasts: lifting a lock, and locking nested stacks.

use anyhow::Result;

use super::policy::settled_policy;
use crate::aws::{Aws, AwsResult};
use crate::command::shell_word;
use crate::inspect::each;
use crate::plan::{Policy, PolicyChange, Step};
use crate::problem::{Code, Problem};
use crate::run::open_run::Run;

pub async fn change_policies(run: &mut Run<'_>, changes: &[PolicyChange]) -> Result<()> {
    let changes = Vec::from_iter(changes.iter().filter(|change| !run.policies_in_force.contains(change)).cloned());
    if changes.is_empty() {
        return Ok(());
    }
    let mut newly_recorded = Vec::new();
    for change in &changes {
        // After a resume, the first record still has the policy as it was before any change.
        match run.state.policy_changes.iter_mut().find(|earlier| earlier.stack_id == change.stack_id) {
            Some(earlier) if change.after != change.before => earlier.after.clone_from(&change.after),
            Some(_) => {}
            None => {
                run.state.policy_changes.push(change.clone());
                newly_recorded.push(change.stack_id.clone());
            }
        }
    }
    run.checkpoints.claim()?;
    run.save()?;
    let aws = run.aws;
    // A request that was dropped halfway could land after the policy has been put back.
    let replies = each(
        changes.iter().map(async |change| anyhow::Ok(aws.set_stack_policy(&change.stack_id, &change.during).await)),
    )
    .await?;
    let mut first_error = None;
    for (change, reply) in changes.into_iter().zip(replies) {
        match reply {
            Ok(()) => run.policies_in_force.push(change),
            Err(error) => {
                if error.is_refusal() && newly_recorded.contains(&change.stack_id) {
                    run.state.policy_changes.retain(|recorded| recorded.stack_id != change.stack_id);
                }
                first_error = first_error.or(Some(error));
            }
        }
    }
    match first_error {
        None => Ok(()),
        Some(error) if error.is_refusal() => {
            Err(Problem::new(Code::RequestRejected, "a stack policy that the update needs cannot be set")
                .detail(error.message)
                .detail(
                    "A parent's policy does not protect a nested stack, so each is locked while its parent is updated.",
                )
                .hint("`cfn-inplace iam-policy --nested-stacks` prints the permissions for that.")
                .into())
        }
        Some(error) => Err(error.into()),
    }
}

/// For when the update has ended, or will never be sent.
pub async fn put_policies_back(run: &mut Run<'_>) -> Result<()> {
    if run.state.policy_changes.is_empty() {
        return Ok(());
    }
    let top = &run.state.plan.stack;
    let is_unfinished = run.aws.stack(&top.id).await?.is_some_and(|stack| stack.status.ends_with("_FAILED"));
    let mut changes = run.state.policy_changes.clone();
    let mut warnings = Vec::new();
    if is_unfinished && changes.iter().any(|change| change.stack_id != top.id) {
        changes.retain(|change| change.stack_id == top.id);
        warnings.push(
            "The nested stacks stay locked, since the rollback is not finished. The next deployment with this tool \
             unlocks them."
                .to_owned(),
        );
    }
    let is_updated = run.state.is_done(Step::Update);
    let aws = run.aws;
    let replies = each(changes.iter().map(async |change| {
        let wanted = if is_updated { &change.after } else { &change.before };
        anyhow::Ok(put_back(aws, &change.stack_id, wanted).await)
    }))
    .await?;
    for (change, reply) in changes.iter().zip(replies) {
        match reply {
            Err(error) if error.is_refusal() => warnings.push(format!(
                "A stack policy that was changed for this update could not be put back: {error}. \
                 `cfn-inplace status --stack {}` shows what is locked.",
                shell_word(&change.stack_id)
            )),
            reply => reply?,
        }
    }
    for warning in warnings {
        run.warn(warning);
    }
    run.state.policy_changes.clear();
    run.policies_in_force.clear();
    run.save()
}

/// Statements that someone has set meanwhile stay.
async fn put_back(aws: &Aws, stack_id: &str, wanted: &str) -> AwsResult<()> {
    let wanted = Policy::parse(Some(wanted));
    let live = settled_policy(aws, stack_id, |live| live.own == wanted.own).await?;
    aws.set_stack_policy(stack_id, &live.with_lock(wanted.lock).body()).await
}
