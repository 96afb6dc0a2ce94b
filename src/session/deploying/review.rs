//! Previews of the last update that are not executed: at planning, for a dry run, and for `--no-execute-changeset`.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::Utc;

use crate::aws::{Aws, ChangeSet, StackResource};
use crate::inspect::unless_refused;
use crate::plan::{Bucket, ClearedUpdate, Draft, Judged, StackRef, Update, Workflow, defused, upload_key};
use crate::problem::{Code, Problem};
use crate::run::{
    Clearance, check_accepted, harm_from_parameters, judge_update, new_run_id, preview, submit, submit_template,
};
use crate::schema::has_something_to_lose;
use crate::secret::Secret;
use crate::template::{Template, path};

/// A template that CloudFormation rejects only after the edits in place would leave the deployment half done.
/// `parameters` are for the stack as it is before those edits.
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
    let harmless = without_danger(&cleared.template, &cleared.resources)?;
    let change_set = preview_and_discard(aws, stack, update, &harmless, parameters).await?;
    check_accepted(&change_set)?;
    let harm = harm_from_parameters(cleared, &change_set, &update.secrets);
    if harm.is_empty() {
        return Ok(());
    }
    Err(Problem::new(Code::NotAllowed, "a new NoEcho value would interrupt or lose something")
        .details(harm)
        .hint(
            "Leave that parameter out, and it keeps its value. Or name the resource with \
             `--allow-restart` or `--allow-replacement`.",
        )
        .into())
}

/// Passes the update through the gate. Returns whether the update changes anything.
pub async fn preview_update(aws: &Aws, stack: &StackRef, update: &Update, cleared: &ClearedUpdate) -> Result<bool> {
    if !cleared.can_be_previewed() {
        return Ok(true);
    }
    let change_set = preview_and_discard(aws, stack, update, &cleared.template, cleared.parameters.clone()).await?;
    judge_update(cleared, &change_set)?;
    Ok(!change_set.found_no_changes() || cleared.must_be_stored)
}

/// Nobody should be asked to accept a loss for a template that CloudFormation would not take.
pub async fn check_is_valid(aws: &Aws, judged: &Judged, update: &Update) -> Result<()> {
    let survey = &judged.live()?.deployed.survey;
    let template = &judged.subject.new.template;
    // CloudFormation refuses even a preview of a template that lacks a resource which the lock names.
    let is_locked = |id: &String| judged.policies.get(&survey.stack.id).is_some_and(|policy| policy.lock.names(id));
    let mut leaving = survey.resources.keys().filter(|id| template.get(&path!["Resources", *id]).is_none());
    let Ok(harmless) = without_danger(template, &survey.resources) else { return Ok(()) };
    // A resource that leaves waits for no fuse, so its removal is never previewed.
    if leaving.any(|id| is_locked(id) || has_something_to_lose(&survey.resources[id].kind)) {
        return Ok(());
    }
    let stack = Draft::new(Workflow::Deploy).without_stack(survey).plan.stack;
    match preview_and_discard(aws, &stack, update, &harmless, judged.parameters()?).await {
        Ok(change_set) => Ok(check_accepted(&change_set)?),
        // The objection says more than a preview that could not be made.
        Err(_) => Ok(()),
    }
}

fn without_danger(template: &Template, resources: &BTreeMap<String, StackResource>) -> Result<Template, Problem> {
    let endangered = resources.iter().filter(|(_, resource)| has_something_to_lose(&resource.kind));
    defused(template, endangered.map(|(id, _)| id))
}

/// Makes a change set for `template`, and deletes the change set and any upload again.
async fn preview_and_discard(
    aws: &Aws,
    stack: &StackRef,
    update: &Update,
    template: &Template,
    parameters: BTreeMap<String, Option<Secret>>,
) -> Result<ChangeSet> {
    let name = format!("{}-{}", preview::PREFLIGHT, new_run_id(Utc::now()));
    let bucket = match &update.bucket {
        Some(bucket) if preview::needs_upload(template) => {
            Some(Bucket { prefix: format!("{}{}/", bucket.prefix, preview::PREFLIGHT), ..bucket.clone() })
        }
        _ => None,
    };
    let temporary = Update { bucket, ..update.clone() };
    // A preview of the parent does not read its nested templates, so those are not uploaded.
    let submission = submit_template(aws, stack, &temporary, template, parameters).await?;
    let change_set = preview::look_only(aws, &format!("cfn-inplace-{name}"), &submission).await;
    if let Some(bucket) = &temporary.bucket {
        unless_refused(aws.delete_object(&bucket.name, &upload_key(bucket, template), None).await)?;
    }
    change_set
}

pub enum Review {
    NoChanges,
    /// The ARN of a change set that is safe to execute.
    Left(String),
    /// The update is safe only under the guard, which a change set cannot carry.
    NeedsGuard,
}

/// Leaves the update as a change set, if the gate would let the change set be executed.
pub async fn leave_change_set(aws: &Aws, stack: &StackRef, update: &Update, cleared: &ClearedUpdate) -> Result<Review> {
    if cleared.lock_lift.is_some() || cleared.needs_child_locks {
        return Ok(Review::NeedsGuard);
    }
    let submission = submit(aws, stack, update, cleared).await?;
    let change_set = preview::create_and_wait(aws, &format!("deploy-{}", new_run_id(Utc::now())), &submission).await?;
    let clearance =
        judge_update(&ClearedUpdate { is_always_guarded: cleared.needs_guard, ..cleared.clone() }, &change_set);
    if clearance == Ok(Clearance::Safe) && !change_set.found_no_changes() {
        return Ok(Review::Left(change_set.id));
    }
    aws.delete_change_set(&stack.id, &change_set.id).await?;
    clearance?;
    Ok(if change_set.found_no_changes() { Review::NoChanges } else { Review::NeedsGuard })
}
