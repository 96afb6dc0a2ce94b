//! Creating a stack that is missing. It has nothing to lose yet, so that is no run.

use std::collections::HashSet;

use anyhow::Result;
use chrono::Utc;

use crate::aws::{Aws, ChangeSet, Effect, Identity, Stack, Submission};
use crate::check::{Change, check};
use crate::inspect::{Baseline, Earlier, Input, Subject};
use crate::plan::{StackRef, Step, Update};
use crate::run::{Event, Observer, check_accepted, failed_update, new_run_id, preview, submit_template};
use crate::template::Template;

/// `None` if `deploy` has to create it. A change set that was never executed leaves an empty stack behind.
pub async fn find_deployed(aws: &Aws, name: &str) -> Result<Option<Stack>> {
    let is_deployed = |stack: &Stack| !["DELETE_COMPLETE", "REVIEW_IN_PROGRESS"].contains(&stack.status.as_str());
    Ok(aws.stack(name).await?.filter(is_deployed))
}

/// A change set that creates the stack.
pub struct Creation {
    pub change_set: ChangeSet,
    stack: StackRef,
    submission: Submission,
}

impl Creation {
    /// The resources that it would add, as far as the template shows.
    pub fn changes(new: &Input, region: &str) -> Vec<Change> {
        let Ok(nothing) = Template::parse("Resources: {}") else { return Vec::new() };
        let earlier = Earlier { old: Input::new(nothing, None), region: Some(region.to_owned()), stack: None };
        check(&Subject::new(new.clone(), Baseline::File(Box::new(earlier)))).changes
    }

    pub async fn preview(aws: &Aws, identity: &Identity, name: &str, new: &Input, update: &Update) -> Result<Self> {
        let mut stack = StackRef {
            name: name.to_owned(),
            id: name.to_owned(),
            account: identity.account.clone(),
            region: aws.region.clone(),
            partition: identity.arn.split(':').nth(1).unwrap_or("aws").to_owned(),
            capabilities: Vec::new(),
            has_role: false,
        };
        let parameters = new.given.iter().map(|(name, value)| (name.clone(), Some(value.clone()))).collect();
        let submission =
            Submission { creates: true, ..submit_template(aws, &stack, update, &new.template, parameters).await? };
        let change_set =
            preview::create_and_wait(aws, &format!("deploy-{}", new_run_id(Utc::now())), &submission).await?;
        check_accepted(&change_set)?;
        stack.id.clone_from(&change_set.stack_id);
        Ok(Self { change_set, stack, submission })
    }

    pub async fn execute(&self, aws: &Aws, events: &dyn Observer) -> Result<()> {
        let ChangeSet { id, name, .. } = &self.change_set;
        events.report(Event::Started(Step::Update));
        // The token makes a second request harmless.
        let execute = async || aws.execute_change_set(&self.submission, id, name, Effect::Reversible).await;
        aws.repeat_unanswered(execute).await.map_err(preview::rejected)?;
        let (mut wait, mut shown) = (aws.clock.wait("the stack to be created"), HashSet::new());
        loop {
            let latest = aws.latest_operation(&self.stack.id).await?;
            for event in latest.iter().flat_map(|it| &it.events).filter(|event| shown.insert(event.id.clone())) {
                events.report(Event::Detail(format!("{} {}", event.logical_id, event.status)));
            }
            match latest.filter(|operation| !operation.is_running()) {
                Some(operation) if operation.succeeded() => break,
                Some(operation) => return Err(failed_update(&self.stack, &operation).into()),
                None => wait.pause().await?,
            }
        }
        events.report(Event::Finished);
        Ok(())
    }
}
