//! Previewing and starting stack operations.

use std::collections::BTreeMap;

use aws_sdk_cloudformation::types::{self, Capability, ChangeSetType, Parameter, ResourceToImport};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::AwsError;
use super::stacks::resolved_values;
use super::{Aws, AwsResult, Effect, ErrorKind, found, text, word};
use crate::ids::InstanceId;
use crate::schema::INSTANCE;
use crate::secret::Secret;

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    Inline(String),
    Url(String),
}

impl Default for Body {
    fn default() -> Self {
        Self::Inline(String::new())
    }
}

/// What a deployment sets besides its template. The stack keeps what is absent, and its rollback alarms.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct StackSettings {
    pub tags: Option<BTreeMap<String, String>>,
    pub role: Option<String>,
    pub topics: Option<Vec<String>>,
    pub disable_rollback: bool,
}

/// A template to deploy.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Submission {
    pub stack_id: String,
    pub body: Body,
    /// `None` keeps the previous value.
    pub parameters: BTreeMap<String, Option<Secret>>,
    pub capabilities: Vec<String>,
    /// Instance ids by logical id. If there are any, this is an import.
    pub imports: BTreeMap<String, InstanceId>,
    pub settings: StackSettings,
    /// Whether the stack is yet to be created, and `stack_id` is its name.
    pub creates: bool,
}

/// The two forms in which CloudFormation describes a change set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PreviewForm {
    Plain,
    /// AWS can leave rows out of this form, so it can only add a reason to stop.
    WithValues,
}

#[derive(Clone, Debug, Default)]
pub struct ChangeSet {
    pub id: String,
    pub stack_id: String,
    pub name: String,
    pub status: String,
    pub execution_status: String,
    pub reason: String,
    /// What the SSM-typed parameters are about to resolve to.
    pub resolved: BTreeMap<String, String>,
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, Default)]
pub struct Row {
    pub action: String,
    pub logical_id: String,
    pub kind: String,
    pub physical_id: String,
    pub replacement: String,
    pub policy_action: String,
    pub scope: Vec<String>,
    pub details: Vec<Detail>,
}

#[derive(Clone, Debug, Default)]
pub struct Detail {
    pub attribute: String,
    /// The property's name, if the attribute is `Properties`.
    pub name: String,
    pub recreation: String,
    pub source: String,
    pub cause: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Detail {
    /// The property or attribute that changes.
    pub fn member(&self) -> &str {
        if self.attribute == "Properties" && !self.name.is_empty() { &self.name } else { &self.attribute }
    }

    /// Whether the member changes only through a reference to another resource.
    pub fn follows_another(&self) -> bool {
        matches!(self.source.as_str(), "ResourceAttribute" | "ResourceReference")
    }
}

impl ChangeSet {
    /// Stands for a change set that CloudFormation would not make.
    pub fn failed(reason: String) -> Self {
        Self { status: "FAILED".to_owned(), reason, ..Self::default() }
    }

    pub fn is_ready(&self) -> bool {
        self.status == "CREATE_COMPLETE"
    }

    pub fn is_pending(&self) -> bool {
        matches!(self.status.as_str(), "CREATE_PENDING" | "CREATE_IN_PROGRESS")
    }

    pub fn found_no_changes(&self) -> bool {
        let reasons = ["The submitted information didn't contain changes", "No updates are to be performed"];
        self.status == "FAILED" && reasons.iter().any(|reason| self.reason.starts_with(reason))
    }
}

impl Submission {
    fn change_set_type(&self) -> ChangeSetType {
        match (self.creates, self.imports.is_empty()) {
            (true, _) => ChangeSetType::Create,
            (false, true) => ChangeSetType::Update,
            (false, false) => ChangeSetType::Import,
        }
    }

    fn inline(&self) -> Option<String> {
        if let Body::Inline(text) = &self.body { Some(text.clone()) } else { None }
    }

    fn url(&self) -> Option<String> {
        if let Body::Url(url) = &self.body { Some(url.clone()) } else { None }
    }

    fn sdk_parameters(&self) -> Option<Vec<Parameter>> {
        non_empty_list(self.parameters.iter().map(|(key, value)| {
            let parameter = Parameter::builder().parameter_key(key);
            match value {
                Some(value) => parameter.parameter_value(value.expose()).build(),
                None => parameter.use_previous_value(true).build(),
            }
        }))
    }

    /// CloudFormation quotes the key of an SSM parameter that it cannot find, even if that is a `NoEcho` value.
    fn without_values(&self, mut error: AwsError) -> AwsError {
        for (name, value) in &self.parameters {
            if let Some(value) = value {
                let quoted = format!("[{}]", value.expose());
                error.message = error.message.replace(&quoted, &format!("[the value given for {name}]"));
            }
        }
        error
    }

    fn sdk_capabilities(&self) -> Option<Vec<Capability>> {
        non_empty_list(self.capabilities.iter().map(|name| Capability::from(name.as_str())))
    }

    fn sdk_imports(&self) -> Option<Vec<ResourceToImport>> {
        non_empty_list(self.imports.iter().map(|(logical_id, instance_id)| {
            let import = ResourceToImport::builder().resource_type(INSTANCE);
            import.logical_resource_id(logical_id).resource_identifier("InstanceId", instance_id).build()
        }))
    }
}

fn sdk_tags(tags: &BTreeMap<String, String>) -> Vec<types::Tag> {
    tags.iter().map(|(key, value)| types::Tag::builder().key(key).value(value).build()).collect()
}

fn non_empty_list<T>(items: impl Iterator<Item = T>) -> Option<Vec<T>> {
    let items = Vec::from_iter(items);
    if items.is_empty() { None } else { Some(items) }
}

impl Aws {
    /// Returns the change set's ARN.
    pub async fn create_change_set(&self, name: &str, submission: &Submission) -> AwsResult<String> {
        let request = (self.cloudformation.create_change_set())
            .stack_name(&submission.stack_id)
            .change_set_name(name)
            .client_token(name)
            .change_set_type(submission.change_set_type())
            .set_template_body(submission.inline())
            .set_template_url(submission.url())
            .set_parameters(submission.sdk_parameters())
            .set_capabilities(submission.sdk_capabilities())
            .set_role_arn(submission.settings.role.clone())
            .set_notification_arns(submission.settings.topics.clone())
            .set_resources_to_import(submission.sdk_imports());
        let send = async |tags: Option<Vec<types::Tag>>| {
            let send = || request.clone().set_tags(tags.clone()).send();
            self.call("cloudformation:CreateChangeSet", Effect::Reversible, send).await
        };
        let reply = self.with_tags(submission, send).await.map_err(|error| submission.without_values(error))?;
        Ok(text(reply.id()))
    }

    /// Leaving the tags out keeps them, but some organisations deny a request that has none. Only then are the stack's
    /// own sent, unless a `?` in them may be a character that DescribeStacks has lost.
    async fn with_tags<T>(
        &self,
        submission: &Submission,
        send: impl AsyncFn(Option<Vec<types::Tag>>) -> AwsResult<T>,
    ) -> AwsResult<T> {
        if let Some(tags) = &submission.settings.tags {
            return send(Some(sdk_tags(tags))).await;
        }
        let denial = match send(None).await {
            Err(error) if error.kind == ErrorKind::Denied => error,
            reply => return reply,
        };
        let mut tags =
            self.stack(&submission.stack_id).await.ok().flatten().map(|stack| stack.tags).unwrap_or_default();
        tags.retain(|key, _| !key.starts_with("aws:"));
        if tags.is_empty() || tags.iter().any(|(key, value)| key.contains('?') || value.contains('?')) {
            return Err(denial);
        }
        send(Some(sdk_tags(&tags))).await
    }

    /// All pages of a change set.
    pub async fn change_set(&self, stack_id: &str, id: &str, description: PreviewForm) -> AwsResult<Option<ChangeSet>> {
        let mut request = self.cloudformation.describe_change_set().stack_name(stack_id).change_set_name(id);
        if description == PreviewForm::WithValues {
            request = request.include_property_values(true);
        }
        let send = |token| request.clone().set_next_token(token).send();
        let pages = self.read_pages("cloudformation:DescribeChangeSet", send, |page| page.next_token()).await;
        let pages = found(pages)?.unwrap_or_default();
        let changes = pages.iter().flat_map(|page| page.changes());
        Ok(pages.first().map(|page| ChangeSet {
            id: text(page.change_set_id()),
            stack_id: text(page.stack_id()),
            name: text(page.change_set_name()),
            status: word(page.status()),
            execution_status: word(page.execution_status()),
            reason: text(page.status_reason()),
            resolved: resolved_values(page.parameters()),
            // A change of an unknown kind becomes an empty row, which no step expects.
            rows: changes.map(|change| change.resource_change().map(row).unwrap_or_default()).collect(),
        }))
    }

    /// Why early validation has failed a change set. The change set's own reason does not say.
    pub async fn validation_failures(&self, change_set_id: &str) -> AwsResult<Vec<String>> {
        let send =
            |token| self.cloudformation.describe_events().change_set_name(change_set_id).set_next_token(token).send();
        let pages = self.read_pages("cloudformation:DescribeEvents", send, |page| page.next_token()).await?;
        let mut failures = Vec::new();
        for event in pages.iter().flat_map(|page| page.operation_events()) {
            if let Some(reason) = event.validation_status_reason() {
                let place = text(event.validation_path().or(event.logical_resource_id()));
                failures.push(format!("{place}: {reason}"));
            }
        }
        Ok(failures)
    }

    /// The stack's change sets, without their rows.
    pub async fn change_sets(&self, stack_id: &str) -> AwsResult<Vec<ChangeSet>> {
        let send = |token| self.cloudformation.list_change_sets().stack_name(stack_id).set_next_token(token).send();
        let pages = self.read_pages("cloudformation:ListChangeSets", send, |page| page.next_token()).await?;
        let listed = pages.iter().flat_map(|page| page.summaries()).map(|summary| ChangeSet {
            id: text(summary.change_set_id()),
            name: text(summary.change_set_name()),
            status: word(summary.status()),
            execution_status: word(summary.execution_status()),
            ..ChangeSet::default()
        });
        Ok(listed.collect())
    }

    pub async fn delete_change_set(&self, stack_id: &str, id: &str) -> AwsResult<()> {
        let send = || self.cloudformation.delete_change_set().stack_name(stack_id).change_set_name(id).send();
        found(self.idempotent_write("cloudformation:DeleteChangeSet", send).await).map(drop)
    }

    pub async fn execute_change_set(
        &self,
        submission: &Submission,
        id: &str,
        token: &str,
        effect: Effect,
    ) -> AwsResult<()> {
        let request = self.cloudformation.execute_change_set().stack_name(&submission.stack_id).change_set_name(id);
        let request = request.client_request_token(token).disable_rollback(submission.settings.disable_rollback);
        self.call("cloudformation:ExecuteChangeSet", effect, || request.clone().send()).await.map(drop)
    }

    /// An update under `policy` instead of the stack's own, for this update alone.
    /// A throttled update is not sent again: by then someone else may have deployed, and the update would undo that.
    pub async fn update_under_policy(
        &self,
        submission: &Submission,
        policy: &str,
        token: &str,
        effect: Effect,
    ) -> AwsResult<()> {
        let mut request = (self.cloudformation.update_stack())
            .stack_name(&submission.stack_id)
            .client_request_token(token)
            .stack_policy_during_update_body(policy)
            .set_template_body(submission.inline())
            .set_template_url(submission.url())
            .set_parameters(submission.sdk_parameters())
            .set_capabilities(submission.sdk_capabilities())
            .set_role_arn(submission.settings.role.clone())
            .set_notification_arns(submission.settings.topics.clone());
        if submission.settings.disable_rollback {
            request = request.disable_rollback(true);
        }
        let send = async |tags: Option<Vec<types::Tag>>| {
            self.call_once("cloudformation:UpdateStack", effect, || request.clone().set_tags(tags.clone()).send()).await
        };
        self.with_tags(submission, send).await.map(drop)
    }
}

fn row(change: &types::ResourceChange) -> Row {
    Row {
        action: word(change.action()),
        logical_id: text(change.logical_resource_id()),
        kind: text(change.resource_type()),
        physical_id: text(change.physical_resource_id()),
        replacement: word(change.replacement()),
        policy_action: word(change.policy_action()),
        scope: change.scope().iter().map(|attribute| attribute.as_str().to_owned()).collect(),
        details: change.details().iter().map(detail).collect(),
    }
}

fn detail(raw: &types::ResourceChangeDetail) -> Detail {
    let target = raw.target();
    Detail {
        attribute: word(target.and_then(|target| target.attribute())),
        name: text(target.and_then(|target| target.name())),
        recreation: word(target.and_then(|target| target.requires_recreation())),
        source: word(raw.change_source()),
        cause: text(raw.causing_entity()),
        before: target.and_then(|target| target.before_value()).map(str::to_owned),
        after: target.and_then(|target| target.after_value()).map(str::to_owned),
    }
}
