//! Getting a template to CloudFormation, and its preview back.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::Result;

use super::state::State;
use crate::aws::{Aws, AwsError, AwsResult, Body, ChangeSet, ErrorKind, PreviewForm, Submission, explain, s3_url};
use crate::inspect::{Gaps, each, unless_refused};
use crate::plan::{INLINE_LIMIT, Plan};
use crate::problem::{Code, Problem};
use crate::secret::Secret;
use crate::template::{Template, macros};
use crate::text::push_new;

/// Stands for a run's id in what planning creates and deletes.
pub const PREFLIGHT: &str = "preflight";

const CREATION_RETRIES: u32 = 4;
const CHANGE_SET_LEFT: &str = "a change set whose name starts with cfn-inplace may be left behind";

/// Where in S3 the template called `name` goes, if the plan has a bucket.
fn location(plan: &Plan, run: &str, name: &str) -> Option<(String, String)> {
    let bucket = plan.options.bucket.as_ref()?;
    Some((bucket.name.clone(), format!("{}{run}/{name}.template", bucket.prefix)))
}

pub fn needs_upload(template: &Template) -> bool {
    template.text().len() > INLINE_LIMIT
}

/// The `location` of `template`, if it is too large to send inline.
pub fn location_if_large(plan: &Plan, run: &str, name: &str, template: &Template) -> Option<(String, String)> {
    if needs_upload(template) { location(plan, run, name) } else { None }
}

pub async fn upload(aws: &Aws, plan: &Plan, run: &str, name: &str, template: &Template) -> Result<()> {
    let Some((bucket, key)) = location(plan, run, name) else {
        return Err(Problem::new(
            Code::RequestRejected,
            format!("the `{name}` template is over {INLINE_LIMIT} bytes, and the run has no bucket"),
        )
        .into());
    };
    let encryption = plan.options.bucket.as_ref().and_then(|bucket| bucket.encryption.as_ref());
    aws.put_object(&bucket, &key, Some(&plan.stack.account), encryption, template.text()).await.map_err(rejected)
}

/// Every parameter that `values` does not name keeps its previous value.
pub fn submission(
    plan: &Plan,
    run: &str,
    name: &str,
    template: &Template,
    values: &BTreeMap<String, String>,
) -> Submission {
    let stack = &plan.stack;
    let body = match location_if_large(plan, run, name, template) {
        Some((bucket, key)) => Body::Url(s3_url(&stack.partition, &stack.region, &bucket, &key)),
        None => Body::Inline(template.text().to_owned()),
    };
    let declared = template.value()["Parameters"].as_object().into_iter().flatten();
    // A stack that was last deployed through a change set may not list all that an update needs.
    let capabilities = capabilities(&stack.capabilities, template);
    Submission {
        stack_id: stack.id.clone(),
        body,
        parameters: declared.map(|(key, _)| (key.clone(), values.get(key).map(Secret::new))).collect(),
        capabilities,
        ..Submission::default()
    }
}

/// A change set runs a transform without `CAPABILITY_AUTO_EXPAND`, and an update under the guard does not.
pub fn capabilities(given: &[String], template: &Template) -> Vec<String> {
    let mut all = given.to_vec();
    if macros(template.value()).iter().any(|found| !found.is_of_rain()) {
        push_new(&mut all, "CAPABILITY_AUTO_EXPAND".to_owned());
    }
    all
}

/// Creates a change set and returns its id. After a lost reply, a look comes before the next request.
pub async fn create(aws: &Aws, name: &str, submission: &Submission) -> AwsResult<String> {
    let mut attempt = 0;
    loop {
        let reply = aws.create_change_set(name, submission).await;
        let may_exist = |error: &AwsError| error.kind == ErrorKind::NoAnswer || error.code.starts_with("AlreadyExists");
        if attempt == CREATION_RETRIES || !reply.as_ref().is_err_and(may_exist) {
            return reply;
        }
        aws.clock.back_off(attempt).await;
        attempt += 1;
        if let Some(created) = aws.change_set(&submission.stack_id, name, PreviewForm::Plain).await? {
            return Ok(created.id);
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Age {
    /// Created at that time, and not seen since. If such a change set is absent, the read may only lag.
    New(Instant),
    Seen,
}

impl Age {
    pub fn just_created() -> Self {
        Self::New(Instant::now())
    }
}

/// Waits until the change set is ready or has failed. `None` is one that someone has deleted.
pub async fn ready(aws: &Aws, stack_id: &str, id: &str, mut age: Age) -> Result<Option<ChangeSet>> {
    let mut wait = aws.clock.wait("a change set");
    if let Age::New(created) = age {
        wait = wait.since(created);
    }
    let mut patience = aws.clock.patience();
    loop {
        match aws.change_set(stack_id, id, PreviewForm::Plain).await? {
            Some(found) if found.status.starts_with("DELETE") => return Ok(None),
            Some(found) if !found.is_pending() => {
                return Ok(Some(with_causes(aws, found).await));
            }
            Some(_) => {
                age = Age::Seen;
                wait.pause().await?;
            }
            None if age != Age::Seen && patience.look_again().await => {}
            None => return Ok(None),
        }
    }
}

/// The events of a change set may go with it, so they are read at once.
async fn with_causes(aws: &Aws, mut change_set: ChangeSet) -> ChangeSet {
    if change_set.reason.contains("AWS::EarlyValidation") {
        let causes = aws.validation_failures(&change_set.id).await;
        let causes = causes.unwrap_or_else(|error| vec![format!("Its causes cannot be read: {error}")]);
        change_set.reason = format!("{} {}", change_set.reason, causes.join(" "));
    }
    change_set
}

/// A change set that is ready or has failed.
pub async fn create_and_wait(aws: &Aws, name: &str, submission: &Submission) -> Result<ChangeSet> {
    let id = create(aws, name, submission).await.map_err(rejected)?;
    Ok(ready(aws, &submission.stack_id, &id, Age::just_created()).await?.ok_or_else(deleted_meanwhile)?)
}

fn deleted_meanwhile() -> Problem {
    Problem::new(Code::RequestRejected, "someone deleted the change set while it was being made").hint("Try again.")
}

/// A preview that is only read, and then deleted. A request that CloudFormation finds invalid is a failed one.
pub async fn look_only(aws: &Aws, name: &str, submission: &Submission) -> Result<ChangeSet> {
    let id = match create(aws, name, submission).await {
        Err(error) if error.kind == ErrorKind::Rejected => return Ok(ChangeSet::failed(error.message)),
        reply => reply.map_err(rejected)?,
    };
    let preview = ready(aws, &submission.stack_id, &id, Age::just_created()).await;
    unless_refused(aws.delete_change_set(&submission.stack_id, &id).await)?;
    Ok(preview?.ok_or_else(deleted_meanwhile)?)
}

/// A definite no becomes a problem that a step can act on. Any other error leaves the outcome unknown.
pub fn rejected(error: AwsError) -> anyhow::Error {
    if !error.is_refusal() {
        return error.into();
    }
    Problem { code: Code::RequestRejected, ..explain(&error.into()) }.into()
}

/// Deletes the change sets and the uploads of a run, and returns what could not be deleted.
pub async fn tidy(aws: &Aws, state: &State) -> Result<Vec<String>> {
    let State { plan, id: run, .. } = state;
    let gaps = Gaps::default();
    let ours = [state.prefix(), format!("cfn-inplace-{PREFLIGHT}-")];
    let change_sets = async {
        for name in &state.unseen_change_sets {
            gaps.tolerate(delete_unseen(aws, &plan.stack.id, name).await, CHANGE_SET_LEFT)?;
        }
        delete_change_sets(aws, &plan.stack.id, |name| ours.iter().any(|prefix| name.starts_with(prefix)), &gaps).await
    };
    let uploads = state.uploads.keys().filter_map(|stage| location(plan, run, stage.name()));
    let objects = each(uploads.map(async |(bucket, key)| {
        let deleted = aws.delete_object(&bucket, &key, Some(&plan.stack.account)).await;
        gaps.tolerate(deleted, &format!("s3://{bucket}/{key} is left behind"))
    }));
    tokio::try_join!(change_sets, objects)?;
    Ok(gaps.into_warnings())
}

/// A read cannot tell a change set that was never made from one that is not listed yet, so none comes first.
async fn delete_unseen(aws: &Aws, stack_id: &str, name: &str) -> AwsResult<()> {
    match aws.delete_change_set(stack_id, name).await {
        Err(error) if error.code.starts_with("InvalidChangeSetStatus") => {
            ready(aws, stack_id, name, Age::just_created()).await.ok();
            aws.delete_change_set(stack_id, name).await
        }
        reply => reply,
    }
}

pub async fn delete_change_sets(
    aws: &Aws,
    stack_id: &str,
    chosen: impl Fn(&str) -> bool,
    gaps: &Gaps,
) -> AwsResult<()> {
    for found in gaps.tolerate(aws.change_sets(stack_id).await, CHANGE_SET_LEFT)?.unwrap_or_default() {
        // An obsolete change set can be of no use to any run.
        let is_spent = found.name.starts_with("cfn-inplace-") && found.execution_status == "OBSOLETE";
        if (chosen(&found.name) || is_spent) && !found.execution_status.starts_with("EXECUTE") {
            ready(aws, stack_id, &found.id, Age::Seen).await.ok();
            gaps.tolerate(aws.delete_change_set(stack_id, &found.id).await, CHANGE_SET_LEFT)?;
        }
    }
    Ok(())
}
