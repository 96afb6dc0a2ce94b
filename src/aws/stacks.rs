//! Reading stacks, and the alarms that roll them back.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_cloudformation::error::SdkError;
use aws_sdk_cloudformation::operation::describe_stacks::{DescribeStacksError, DescribeStacksOutput};
use aws_sdk_cloudformation::types::{self, TemplateStage};
use aws_sdk_cloudwatch::types::AlarmType;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chrono::{DateTime, Utc};
use regex::regex;

use super::error::AwsError;
use super::{Aws, AwsResult, found, non_empty, partition_of, text, time, word};

#[derive(Clone, Debug, Default)]
pub struct Stack {
    pub id: String,
    pub name: String,
    pub status: String,
    pub status_reason: String,
    /// Whether the last operation was in express mode.
    pub is_express: bool,
    pub description: String,
    /// The change set behind the latest operation that had one.
    pub change_set_id: Option<String>,
    /// `NoEcho` values read as asterisks, and an SSM-typed parameter's value is its key.
    pub parameters: BTreeMap<String, String>,
    /// What the SSM-typed parameters resolved to in the last operation.
    pub resolved: BTreeMap<String, String>,
    pub outputs: BTreeMap<String, String>,
    /// Export names by output.
    pub exports: BTreeMap<String, String>,
    pub capabilities: Vec<String>,
    pub role: Option<String>,
    pub parent_id: Option<String>,
    pub tags: BTreeMap<String, String>,
    /// By name.
    pub rollback_alarms: Vec<String>,
    pub monitoring_minutes: i32,
    pub created: Option<DateTime<Utc>>,
    pub updated: Option<DateTime<Utc>>,
}

/// The region in a stack's ARN. A name has none.
pub fn region_of_stack(name_or_id: &str) -> Option<&str> {
    match name_or_id.splitn(5, ':').collect::<Vec<_>>()[..] {
        ["arn", _, "cloudformation", region, _] if !region.is_empty() => Some(region),
        _ => None,
    }
}

pub fn name_of_stack(name_or_id: &str) -> &str {
    name_or_id.split('/').nth(1).unwrap_or(name_or_id)
}

/// Whether a parameter's value is what AWS reports in the place of a `NoEcho` one.
pub fn is_masked(value: &str) -> bool {
    value.len() >= 4 && value.chars().all(|c| c == '*')
}

impl Stack {
    /// False in the survey of an instance that no stack manages.
    pub fn exists(&self) -> bool {
        !self.id.is_empty()
    }

    /// Whether an operation is under way.
    pub fn is_busy(&self) -> bool {
        self.status.ends_with("_IN_PROGRESS")
    }

    pub fn has_secrets(&self) -> bool {
        self.parameters.values().any(|value| is_masked(value))
    }

    pub fn partition(&self) -> &str {
        partition_of(&self.id)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct StackResource {
    pub physical_id: String,
    pub kind: String,
}

#[derive(Default)]
pub struct StackListing {
    pub stacks: Vec<Stack>,
    /// The name of each stack that AWS cannot describe, and why.
    pub undescribed: Vec<(String, AwsError)>,
}

impl Aws {
    /// What the published schema of a resource type says that reading one needs.
    pub async fn read_permissions(&self, kind: &str) -> AwsResult<Vec<String>> {
        let request = self.cloudformation.describe_type().r#type(types::RegistryType::Resource).type_name(kind);
        let reply = self.read("cloudformation:DescribeType", || request.clone().send()).await?;
        let mut schema: serde_json::Value =
            serde_json::from_str(reply.schema().unwrap_or_default()).unwrap_or_default();
        let permissions = schema.pointer_mut("/handlers/read/permissions").map(serde_json::Value::take);
        Ok(permissions.and_then(|list| serde_json::from_value(list).ok()).unwrap_or_default())
    }

    pub async fn stack(&self, name: &str) -> AwsResult<Option<Stack>> {
        let send = || self.cloudformation.describe_stacks().stack_name(name).send();
        let reply = found(self.read("cloudformation:DescribeStacks", send).await)?;
        Ok(reply.and_then(|reply| reply.stacks().first().map(stack)))
    }

    pub async fn stacks(&self) -> AwsResult<Vec<Stack>> {
        let listing = self.stack_listing().await?;
        match listing.undescribed.into_iter().next() {
            Some((_, error)) => Err(error),
            None => Ok(listing.stacks),
        }
    }

    /// One stack with a character that XML cannot hold spoils its whole page. Each stack of that page is then read alone.
    pub async fn stack_listing(&self) -> AwsResult<StackListing> {
        let send = async |token| match self.cloudformation.describe_stacks().set_next_token(token).send().await {
            Err(error) => ids_of_spoilt_page(&error).ok_or(error),
            page => page,
        };
        let pages = self.read_pages("cloudformation:DescribeStacks", send, |page| page.next_token()).await?;
        let mut listing = StackListing::default();
        for raw in pages.iter().flat_map(|page| page.stacks()) {
            if raw.stack_status().is_some() {
                listing.stacks.push(stack(raw));
                continue;
            }
            let id = text(raw.stack_id());
            match self.stack(&id).await {
                Ok(found) => listing.stacks.extend(found),
                Err(error) => listing.undescribed.push((name_of_stack(&id).to_owned(), error)),
            }
        }
        listing.stacks.retain(|stack| stack.status != "DELETE_COMPLETE");
        Ok(listing)
    }

    /// The id of the stack that has this resource.
    pub async fn stack_holding(&self, physical_id: &str) -> AwsResult<Option<String>> {
        let send = || self.cloudformation.describe_stack_resources().physical_resource_id(physical_id).send();
        let reply = found(self.read("cloudformation:DescribeStackResources", send).await)?;
        Ok(reply.and_then(|reply| non_empty(reply.stack_resources().first()?.stack_id())))
    }

    /// The text as submitted, but with `?` for each character outside ASCII.
    pub async fn template(&self, stack: &str) -> AwsResult<String> {
        self.template_at(stack, TemplateStage::Original).await
    }

    /// The types in the stack's template. A transform may hide some.
    pub async fn resource_types(&self, stack: &str) -> AwsResult<Vec<String>> {
        let send = || self.cloudformation.get_template_summary().stack_name(stack).send();
        Ok(self.read("cloudformation:GetTemplateSummary", send).await?.resource_types().to_vec())
    }

    pub async fn delete_stack(&self, stack_id: &str) -> AwsResult<()> {
        let send = || self.cloudformation.delete_stack().stack_name(stack_id).send();
        self.idempotent_write("cloudformation:DeleteStack", send).await.map(drop)
    }

    /// The template after its transforms.
    pub async fn processed_template(&self, stack: &str) -> AwsResult<String> {
        self.template_at(stack, TemplateStage::Processed).await
    }

    async fn template_at(&self, stack: &str, stage: TemplateStage) -> AwsResult<String> {
        let send = || self.cloudformation.get_template().stack_name(stack).template_stage(stage.clone()).send();
        Ok(text(self.read("cloudformation:GetTemplate", send).await?.template_body()))
    }

    /// By logical id.
    pub async fn resources(&self, stack: &str) -> AwsResult<BTreeMap<String, StackResource>> {
        let mut all = BTreeMap::new();
        let send = |token| self.cloudformation.list_stack_resources().stack_name(stack).set_next_token(token).send();
        let pages = self.read_pages("cloudformation:ListStackResources", send, |page| page.next_token()).await?;
        for summary in pages.iter().flat_map(|page| page.stack_resource_summaries()) {
            let gone = matches!(word(summary.resource_status()).as_str(), "DELETE_COMPLETE" | "DELETE_SKIPPED");
            if gone {
                continue;
            }
            if let Some(physical_id) = non_empty(summary.physical_resource_id()) {
                let resource = StackResource { physical_id, kind: text(summary.resource_type()) };
                all.insert(text(summary.logical_resource_id()), resource);
            }
        }
        Ok(all)
    }

    pub async fn stack_policy(&self, stack: &str) -> AwsResult<Option<String>> {
        let send = || self.cloudformation.get_stack_policy().stack_name(stack).send();
        Ok(non_empty(self.read("cloudformation:GetStackPolicy", send).await?.stack_policy_body()))
    }

    pub async fn set_stack_policy(&self, stack: &str, policy: &str) -> AwsResult<()> {
        let send = || self.cloudformation.set_stack_policy().stack_name(stack).stack_policy_body(policy).send();
        self.idempotent_write("cloudformation:SetStackPolicy", send).await.map(drop)
    }

    /// Some of the stacks that import `export`; none if it is unused.
    pub async fn importers(&self, export: &str) -> AwsResult<Vec<String>> {
        let send = || self.cloudformation.list_imports().export_name(export).send();
        match self.read("cloudformation:ListImports", send).await {
            Err(error) if error.message.contains("is not imported") => Ok(Vec::new()),
            reply => Ok(reply?.imports().to_vec()),
        }
    }

    /// Every export of the region, by name.
    pub async fn exports(&self) -> AwsResult<BTreeMap<String, String>> {
        let send = |token| self.cloudformation.list_exports().set_next_token(token).send();
        let pages = self.read_pages("cloudformation:ListExports", send, |page| page.next_token()).await?;
        let exports = pages.iter().flat_map(|page| page.exports());
        Ok(exports.map(|export| (text(export.name()), text(export.value()))).collect())
    }

    /// The state of each of these alarms that exists, by name. A stack has five at most, which is one page.
    pub async fn alarm_states(&self, names: &[String]) -> AwsResult<BTreeMap<String, String>> {
        let request = self.cloudwatch.describe_alarms().set_alarm_names(Some(names.to_vec()));
        let request = request.alarm_types(AlarmType::MetricAlarm).alarm_types(AlarmType::CompositeAlarm);
        let reply = self.read("cloudwatch:DescribeAlarms", || request.clone().send()).await?;
        let metric = reply.metric_alarms().iter().map(|alarm| (text(alarm.alarm_name()), word(alarm.state_value())));
        let composite = reply.composite_alarms().iter().map(|it| (text(it.alarm_name()), word(it.state_value())));
        Ok(metric.chain(composite).collect())
    }

    /// The drift that CloudFormation itself sees, or `None` if it could not tell.
    pub async fn drifted_properties(&self, stack: &str, logical_id: &str) -> AwsResult<Option<DetectedDrift>> {
        let request =
            self.cloudformation.detect_stack_resource_drift().stack_name(stack).logical_resource_id(logical_id);
        let reply = self.read("cloudformation:DetectStackResourceDrift", || request.clone().send()).await?;
        Ok(reply.stack_resource_drift().and_then(DetectedDrift::of))
    }
}

/// The names of the properties in which drift detection has found a difference.
#[derive(Default)]
pub struct DetectedDrift {
    drifted: BTreeSet<String>,
    /// How CloudFormation compares a dynamic reference is not known. One that it has left unresolved proves nothing.
    unresolved: BTreeSet<String>,
}

impl DetectedDrift {
    fn of(drift: &types::StackResourceDrift) -> Option<Self> {
        if !matches!(word(drift.stack_resource_drift_status()).as_str(), "IN_SYNC" | "MODIFIED") {
            return None;
        }
        let mut detected = Self::default();
        for difference in drift.property_differences() {
            let Some(name) = difference.property_path().and_then(|path| path.split('/').nth(1)) else { continue };
            let expected = text(difference.expected_value());
            let decoded = STANDARD.decode(&expected).unwrap_or(expected.into_bytes());
            if String::from_utf8_lossy(&decoded).contains("{{resolve:") {
                detected.unresolved.insert(name.to_owned());
            } else {
                detected.drifted.insert(name.to_owned());
            }
        }
        Some(detected)
    }

    /// `None` if detection could not tell.
    pub fn has_drifted(&self, property: &str) -> Option<bool> {
        if self.drifted.contains(property) {
            Some(true)
        } else if self.unresolved.contains(property) {
            None
        } else {
            Some(false)
        }
    }
}

pub(super) fn resolved_values(parameters: &[types::Parameter]) -> BTreeMap<String, String> {
    parameters.iter().filter_map(|p| Some((text(p.parameter_key()), p.resolved_value()?.to_owned()))).collect()
}

/// A page whose stacks have nothing but their ids.
fn ids_of_spoilt_page(error: &SdkError<DescribeStacksError>) -> Option<DescribeStacksOutput> {
    let response = error.raw_response().filter(|response| response.status().is_success())?;
    let body = String::from_utf8_lossy(response.body().bytes()?);
    if !body.trim_end().ends_with("</DescribeStacksResponse>") {
        return None;
    }
    let ids = regex!("<StackId>([^<]+)</StackId>").captures_iter(&body);
    let stacks = ids.map(|found| types::Stack::builder().stack_id(&found[1]).build()).collect();
    let token = regex!("<NextToken>([^<]+)</NextToken>").captures(&body).map(|found| found[1].to_owned());
    Some(DescribeStacksOutput::builder().set_stacks(Some(stacks)).set_next_token(token).build())
}

fn stack(raw: &types::Stack) -> Stack {
    let rollback = raw.rollback_configuration();
    let alarm_name = |alarm: &types::RollbackTrigger| {
        let arn = alarm.arn().unwrap_or_default();
        arn.split_once(":alarm:").map_or(arn, |(_, name)| name).to_owned()
    };
    let outputs = || raw.outputs().iter().map(|output| (text(output.output_key()), output));
    Stack {
        id: text(raw.stack_id()),
        name: text(raw.stack_name()),
        status: word(raw.stack_status()),
        status_reason: text(raw.stack_status_reason()),
        is_express: word(raw.deployment_config().and_then(|config| config.mode())) == "EXPRESS",
        change_set_id: non_empty(raw.change_set_id()),
        description: text(raw.description()),
        parameters: raw.parameters().iter().map(|p| (text(p.parameter_key()), text(p.parameter_value()))).collect(),
        resolved: resolved_values(raw.parameters()),
        outputs: outputs().map(|(key, output)| (key, text(output.output_value()))).collect(),
        exports: outputs().filter_map(|(key, output)| Some((key, non_empty(output.export_name())?))).collect(),
        capabilities: raw.capabilities().iter().map(|capability| capability.as_str().to_owned()).collect(),
        role: non_empty(raw.role_arn()),
        parent_id: non_empty(raw.parent_id()),
        tags: raw.tags().iter().map(|tag| (text(tag.key()), text(tag.value()))).collect(),
        rollback_alarms: rollback.iter().flat_map(|r| r.rollback_triggers()).map(alarm_name).collect(),
        monitoring_minutes: rollback.and_then(|r| r.monitoring_time_in_minutes()).unwrap_or(0),
        created: time(raw.creation_time()),
        updated: time(raw.last_updated_time()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_from_an_unresolved_reference_is_no_answer_for_its_property_alone() {
        let unresolved = "key={{resolve:secretsmanager:key}}";
        let expected =
            [("/Tags/0/Value", unresolved), ("/UserData", &STANDARD.encode(unresolved)), ("/Tenancy", "host")];
        let mut drift =
            types::StackResourceDrift::builder().stack_resource_drift_status(types::StackResourceDriftStatus::Modified);
        for (path, value) in expected {
            let difference = types::PropertyDifference::builder().property_path(path).expected_value(value);
            drift = drift.property_differences(difference.build());
        }
        let detected = DetectedDrift::of(&drift.build()).unwrap();
        let answers = ["Tags", "UserData", "Tenancy", "InstanceType"].map(|name| detected.has_drifted(name));
        assert_eq!(answers, [None, None, Some(true), Some(false)]);
    }
}
