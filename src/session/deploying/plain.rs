//! A deployment without the judge or a run: of a new stack, or of one that the judge may not read and that has no
//! instance or data. It needs no more permissions than `aws cloudformation deploy`.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use chrono::Utc;

use crate::aws::{Aws, AwsError, ChangeSet, Effect, ErrorKind, Identity, Operation, Stack, Submission, explain};
use crate::check::{JudgedChange, check};
use crate::command::Command;
use crate::ids::{InstanceId, VolumeId};
use crate::inspect::{ComparedWith, Earlier, Input, MARKER, Subject, find_stack, unless_refused};
use crate::plan::{StackRef, Step, Update, check_deployable, check_status, open_run};
use crate::problem::{Code, Problem};
use crate::run::{Event, Observer, check_accepted, failed_update, new_run_id, preview, submit_template};
use crate::schema::{PROVISIONED_PRODUCT, STACK_SET, has_something_to_lose, kind, template_property};
use crate::template::{Template, macros};

/// `None` if `deploy` has to create the stack. A change set that was never executed leaves an empty stack behind.
pub async fn find_deployed(aws: &Aws, name: &str) -> Result<Option<Stack>> {
    let is_deployed = |stack: &Stack| !["DELETE_COMPLETE", "REVIEW_IN_PROGRESS"].contains(&stack.status.as_str());
    Ok(aws.stack(name).await?.filter(is_deployed))
}

/// A stack whose creation was rolled back has no resources, and can only be deleted.
pub fn was_never_created(stack: &Stack) -> bool {
    stack.status == "ROLLBACK_COMPLETE"
}

pub async fn delete_empty_stack(aws: &Aws, stack: &Stack) -> Result<()> {
    match aws.delete_stack(&stack.id).await {
        Err(error) if error.is_refusal() && error.message.contains("TerminationProtection") => {
            let unprotect =
                Command::aws("cloudformation update-termination-protection --no-enable-termination-protection");
            return Err(Problem::new(
                Code::StackBroken,
                format!("the empty stack \"{}\" cannot be deleted", stack.name),
            )
            .hint("It has termination protection. Turn that off, then run this command again:")
            .command(unprotect.option("--stack-name", &stack.name))
            .into());
        }
        reply => reply?,
    }
    let mut wait = aws.clock.wait("the empty stack to be deleted");
    loop {
        match find_deployed(aws, &stack.id).await? {
            None => return Ok(()),
            Some(now) if now.is_busy() || was_never_created(&now) => wait.pause().await?,
            Some(now) => return Ok(check_status(&now)?),
        }
    }
}

/// A change set that is ready, or has no changes.
pub struct PlainDeployment {
    pub change_set: ChangeSet,
    stack: StackRef,
    submission: Submission,
}

impl PlainDeployment {
    /// The resources that a new stack would have, as far as the template shows.
    pub fn additions(new: &Input, region: &str) -> Vec<JudgedChange> {
        let Ok(nothing) = Template::parse("Resources: {}") else { return Vec::new() };
        let earlier = Earlier { old: Input::new(nothing, None), region: Some(region.to_owned()), stack: None };
        check(&Subject::new(new.clone(), ComparedWith::File(Box::new(earlier)))).changes
    }

    pub async fn of_new_stack(
        aws: &Aws,
        identity: &Identity,
        name: &str,
        new: &Input,
        update: &Update,
    ) -> Result<Self> {
        let stack = Stack { name: name.to_owned(), id: name.to_owned(), ..Stack::default() };
        Self::preview(aws, identity, &stack, new, update).await
    }

    /// For credentials that cannot read the stack as the judge does.
    /// `None` unless it is certain that nothing is at stake.
    pub async fn of_stack(
        aws: &Aws,
        identity: &Identity,
        stack: &Stack,
        new: &Input,
        update: &Update,
    ) -> Result<Option<Self>> {
        check_deployable(stack, Some(update))?;
        let listed = unless_refused(aws.resources(&stack.id).await)?;
        let kinds = match &listed {
            Some(resources) => resources.values().map(|resource| resource.kind.clone()).collect(),
            None => unless_refused(aws.resource_types(&stack.id).await)?.unwrap_or_default(),
        };
        if listed.as_ref().is_some_and(|resources| resources.contains_key(MARKER)) {
            return Err(open_run(&stack.name, "").into());
        }
        let has_macro = macros(new.template.value()).iter().any(|found| !found.is_predictable());
        if kinds.iter().any(|kind| is_at_stake(kind)) || (has_macro && listed.is_none()) {
            return Ok(None);
        }
        let deployment = Self::preview(aws, identity, stack, new, update).await?;
        // While its instance is outside, the stack of an open run looks as if it had nothing to lose.
        let removes_marker = deployment.change_set.rows.iter().any(|row| row.logical_id == MARKER);
        if removes_marker || new.template.resources().any(|(id, _)| id == MARKER) {
            deployment.discard(aws).await?;
            return Err(open_run(&stack.name, "").into());
        }
        if listed.is_some() || only_adds_stakes(&deployment.change_set, new) {
            return Ok(Some(deployment));
        }
        deployment.discard(aws).await?;
        Ok(None)
    }

    /// A stack without a status is yet to be created.
    async fn preview(aws: &Aws, identity: &Identity, stack: &Stack, new: &Input, update: &Update) -> Result<Self> {
        let mut target = StackRef {
            name: stack.name.clone(),
            id: stack.id.clone(),
            account: identity.account.clone(),
            region: aws.region.clone(),
            partition: identity.partition().to_owned(),
            capabilities: Vec::new(),
            has_role: false,
        };
        let mut submission = submit_template(aws, &target, update, &new.template, new.parameters_for(stack)).await?;
        submission.creates = stack.status.is_empty();
        let change_set =
            preview::create_and_wait(aws, &format!("deploy-{}", new_run_id(Utc::now())), &submission).await?;
        check_accepted(&change_set)?;
        target.id.clone_from(&change_set.stack_id);
        Ok(Self { change_set, stack: target, submission })
    }

    pub async fn discard(&self, aws: &Aws) -> Result<()> {
        unless_refused(aws.delete_change_set(&self.stack.id, &self.change_set.id).await)?;
        Ok(())
    }

    pub async fn execute(&self, aws: &Aws, events: &dyn Observer) -> Result<()> {
        let ChangeSet { id, name, .. } = &self.change_set;
        events.report(Event::Started(Step::Update));
        // The token makes a second request harmless.
        let execute = async || aws.execute_change_set(&self.submission, id, name, Effect::Reversible).await;
        aws.repeat_unanswered(execute).await.map_err(preview::rejected)?;
        let operation = match self.follow_events(aws, events).await? {
            Some(operation) => operation,
            None => self.follow_status(aws).await?,
        };
        if !operation.succeeded() {
            return Err(failed_update(&self.stack, &operation).into());
        }
        for warning in operation.failed_deletions() {
            events.report(Event::Warning(warning));
        }
        events.report(Event::Finished);
        Ok(())
    }

    /// `None` if the events may not be read.
    async fn follow_events(&self, aws: &Aws, events: &dyn Observer) -> Result<Option<Operation>> {
        let mut wait = aws.clock.wait_for_stack("the deployment");
        let mut shown = HashSet::new();
        let is_ours =
            |operation: &Operation| self.submission.creates || operation.token.as_ref() == Some(&self.change_set.name);
        loop {
            let Some(latest) = unless_refused(aws.latest_operation(&self.stack.id).await)? else { return Ok(None) };
            if let Some(ours) = latest.filter(is_ours) {
                for event in &ours.events {
                    if shown.insert(event.id.clone()) {
                        events.report(Event::Detail(event.to_string()));
                    }
                }
                if !ours.is_running() {
                    return Ok(Some(ours));
                }
            }
            wait.pause().await?;
        }
    }

    async fn follow_status(&self, aws: &Aws) -> Result<Operation> {
        let mut wait = aws.clock.wait_for_stack("the deployment");
        loop {
            let stack = find_stack(aws, &self.stack.id).await?;
            if !stack.is_busy() && stack.change_set_id.as_ref() == Some(&self.change_set.id) {
                return Ok(Operation::ending_in(&stack));
            }
            wait.pause().await?;
        }
    }
}

fn is_at_stake(kind: &str) -> bool {
    has_something_to_lose(kind)
        || template_property(kind).is_some()
        || [STACK_SET, PROVISIONED_PRODUCT, "AWS::Serverless::SimpleTable"].contains(&kind)
}

/// Whether every resource with something to lose is a new one. A resource that the stack has is either in the new
/// template, or in a row that removes the resource.
fn only_adds_stakes(change_set: &ChangeSet, new: &Input) -> bool {
    let is_added = |id: &str| change_set.rows.iter().any(|row| row.logical_id == id && row.action == "Add");
    // A loop has no type, and may generate anything.
    let mut at_stake =
        new.template.resources().filter(|(_, resource)| kind(resource).is_empty() || is_at_stake(kind(resource)));
    at_stake.all(|(id, _)| is_added(id))
        && change_set.rows.iter().all(|row| row.action == "Add" || !is_at_stake(&row.kind))
}

/// One refusal for all the reads that the judge needs and these credentials may not make.
/// `first` is the denial that stopped the deployment.
pub async fn lacking_permissions(aws: &Aws, stack: &Stack, first: anyhow::Error) -> Problem {
    let id = &stack.id;
    // The two ids name nothing. The calls only show which actions are denied.
    let instance_ids = [InstanceId::new("i-00000000000000000")];
    let volume_ids = [VolumeId::new("vol-00000000000000000")];
    let (events, policy, template, resources, instances, volumes) = tokio::join!(
        aws.latest_operation(id),
        aws.stack_policy(id),
        aws.template(id),
        aws.resources(id),
        aws.instances(&instance_ids),
        aws.volumes(&volume_ids),
    );
    let errors = [events.err(), policy.err(), template.err(), resources.err(), instances.err(), volumes.err()];
    let errors = errors.iter().flatten().chain(first.downcast_ref::<AwsError>());
    let denied = BTreeSet::from_iter(errors.filter(|error| error.kind == ErrorKind::Denied).map(|error| error.action));
    if denied.len() <= 1 {
        return explain(&first);
    }
    Problem::new(
        Code::AccessDenied,
        format!("stack \"{}\" may have an instance or data, and cannot be read", stack.name),
    )
    .details(denied.iter().map(|action| format!("{action} is denied.")))
    .hint("This prints all that `deploy` needs:")
    .command(Command::ours("iam-policy deploy").option("--stack", &stack.name))
}
