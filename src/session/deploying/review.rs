//! Previews of the last update that are not executed: at planning, for a dry run, and for `--no-execute-changeset`.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::Utc;

use crate::aws::{Aws, ChangeSet};
use crate::inspect::unless_refused;
use crate::plan::{Bucket, ClearedUpdate, StackRef, Update, defused, key_of};
use crate::problem::{Code, Problem};
use crate::run::{Clearance, check_accepted, harm_from_parameters, judge_update, new_run_id, preview, submit};
use crate::schema::has_something_to_lose;
use crate::secret::Secret;

/// A template that CloudFormation rejects only after the edits in place would leave the deployment half done.
/// `parameters` are those for the stack as it is before them.
pub async fn preview_defused(
    aws: &Aws,
    stack: &StackRef,
    update: &Update,
    cleared: &ClearedUpdate,
    parameters: BTreeMap<String, Option<Secret>>,
) -> Result<()> {
    if !cleared.can_be_previewed() {
        return Ok(());
    }
    let endangered =
        cleared.resources.iter().filter(|(_, resource)| has_something_to_lose(&resource.kind)).map(|(id, _)| id);
    let harmless = ClearedUpdate { template: defused(&cleared.template, endangered)?, parameters, ..cleared.clone() };
    let change_set = look(aws, stack, update, &harmless).await?;
    check_accepted(&change_set)?;
    let harm = harm_from_parameters(cleared, &change_set, &update.secrets);
    if harm.is_empty() {
        return Ok(());
    }
    Err(Problem::new(Code::NotAllowed, "a new NoEcho value would interrupt or lose something").details(harm)
.hint("Leave that parameter out, and it keeps its value. Or name the resource with `--allow-restart` or `--allow-replacement`.").into())
}

/// Passes the update through the gate. Returns whether it changes anything.
pub async fn preview_update(aws: &Aws, stack: &StackRef, update: &Update, cleared: &ClearedUpdate) -> Result<bool> {
    if !cleared.can_be_previewed() {
        return Ok(true);
    }
    let change_set = look(aws, stack, update, cleared).await?;
    judge_update(cleared, &change_set)?;
    Ok(!change_set.found_no_changes())
}

async fn look(aws: &Aws, stack: &StackRef, update: &Update, cleared: &ClearedUpdate) -> Result<ChangeSet> {
    let name = format!("{}-{}", preview::PREFLIGHT, new_run_id(Utc::now()));
    let bucket = update.bucket.clone().filter(|_| preview::needs_upload(&cleared.template));
    let bucket = bucket.map(|bucket| Bucket { prefix: format!("{}{}/", bucket.prefix, preview::PREFLIGHT), ..bucket });
    let passing = Update { bucket, ..update.clone() };
    // A preview of the parent does not read its nested templates.
    let cleared = ClearedUpdate { nested_templates: BTreeMap::new(), ..cleared.clone() };
    let change_set =
        preview::look_only(aws, &format!("cfn-inplace-{name}"), &submit(aws, stack, &passing, &cleared).await?).await;
    if let Some(bucket) = &passing.bucket {
        unless_refused(aws.delete_object(&bucket.name, &key_of(bucket, &cleared.template), None).await)?;
    }
    change_set
}

pub enum Review {
    NoChanges,
    /// The ARN of a change set that is safe to execute.
    Left(String),
    /// It is safe only under the guard, which a change set cannot carry.
    NeedsGuard,
}

/// Leaves the update as a change set, if the gate would let that be executed.
pub async fn leave_change_set(aws: &Aws, stack: &StackRef, update: &Update, cleared: &ClearedUpdate) -> Result<Review> {
    if cleared.lock_lift.is_some() || cleared.needs_child_locks {
        return Ok(Review::NeedsGuard);
    }
    let submission = submit(aws, stack, update, cleared).await?;
    let change_set = preview::create_and_wait(aws, &format!("deploy-{}", new_run_id(Utc::now())), &submission).await?;
    let clearance = judge_update(cleared, &change_set);
    if clearance == Ok(Clearance::Safe) && !change_set.found_no_changes() {
        return Ok(Review::Left(change_set.id));
    }
    aws.delete_change_set(&stack.id, &change_set.id).await?;
    Ok(clearance.map(|_| if change_set.found_no_changes() { Review::NoChanges } else { Review::NeedsGuard })?)
}
