//! The calls that read stacks. Text comes back mangled and `NoEcho` values masked, as on AWS.

use serde_json::{Value, json};

use super::{Deployment, Resource, Stack, page};
use crate::sandbox::request::Params;
use crate::sandbox::resources::schema::read_permissions;
use crate::sandbox::template::{self, entries, mangle, scalar};
use crate::sandbox::wire::{self, ApiError, ApiResult, timestamp};
use crate::sandbox::world::World;

const EVENTS_PER_PAGE: usize = 20;

impl Deployment {
    /// The members that stacks and change sets share. Outputs are RECORDED to be mangled
    /// (cloudformation-coverage-roadmap#814); parameters and tags are INFERRED to be.
    pub(super) fn describe_into(&self, answer: &mut Value) {
        let parameters = self.parameters.iter().map(|(name, parameter)| {
            json!({
                "ParameterKey": name,
                "ParameterValue": parameter.shown(&parameter.value),
                "ResolvedValue": parameter.resolved.as_ref().map(|value| parameter.shown(value)),
            })
        });
        let triggers = self.alarms.iter().map(|arn| json!({"Arn": arn, "Type": "AWS::CloudWatch::Alarm"}));
        answer["Description"] = json!(self.template.root["Description"].as_str().map(mangle));
        answer["Parameters"] = parameters.collect();
        answer["Tags"] =
            self.tags.iter().map(|(key, value)| json!({"Key": mangle(key), "Value": mangle(value)})).collect();
        answer["Capabilities"] = json!(self.capabilities);
        answer["NotificationARNs"] = json!(self.topics);
        answer["RollbackConfiguration"] = json!({
            "RollbackTriggers": (!self.alarms.is_empty()).then(|| triggers.collect::<Value>()),
            "MonitoringTimeInMinutes": self.monitoring_minutes,
        });
    }
}

impl Stack {
    fn summary(&self) -> Value {
        json!({
            "StackId": self.id,
            "StackName": self.name,
            "StackStatus": self.status,
            "StackStatusReason": self.reason,
            "CreationTime": timestamp(self.created),
            "LastUpdatedTime": self.updated.map(timestamp),
            "ParentId": self.family.as_ref().map(|family| &family.parent),
            "RootId": self.family.as_ref().map(|family| &family.root),
        })
    }

    fn describe(&self) -> Value {
        let outputs = self.outputs.iter().map(|(name, output)| {
            json!({
                "OutputKey": name,
                "OutputValue": mangle(&output.value),
                "Description": output.description.as_deref().map(mangle),
                "ExportName": output.export,
            })
        });
        let mut answer = self.summary();
        self.deployed.describe_into(&mut answer);
        answer["Outputs"] = outputs.collect();
        answer["RoleARN"] = json!(self.deployed.role);
        answer["ChangeSetId"] = json!(self.change_set);
        answer["DisableRollback"] = false.into();
        answer["EnableTerminationProtection"] = self.termination_protection.into();
        answer
    }

    fn describe_resource(&self, name: &str, resource: &Resource, time_field: &str) -> Value {
        json!({
            "StackName": self.name,
            "StackId": self.id,
            "LogicalResourceId": name,
            "PhysicalResourceId": resource.physical_id,
            "ResourceType": resource.kind,
            "ResourceStatus": resource.status,
            time_field: timestamp(resource.updated),
        })
    }
}

impl World {
    pub(super) fn describe_stacks(&mut self, params: &Params) -> ApiResult {
        let wanted = match params.get("StackName") {
            Some(name) => vec![self.cfn.find(name)?],
            None => (0..self.cfn.stacks.len()).rev().filter(|at| !self.cfn.stacks[*at].is_deleted()).collect(),
        };
        let (wanted, next) = page(wanted, params)?;
        let describe = |at: usize| {
            self.cfn.stacks[at].see();
            self.cfn.stacks[at].describe()
        };
        Ok(json!({"Stacks": wanted.into_iter().map(describe).collect::<Value>(), "NextToken": next}))
    }

    pub(super) fn list_stacks(&self, params: &Params) -> ApiResult {
        let statuses = params.list("StackStatusFilter.member");
        let listed =
            self.cfn.stacks.iter().rev().filter(|stack| statuses.is_empty() || statuses.contains(&stack.status));
        let (stacks, next) = page(listed.collect(), params)?;
        Ok(json!({"StackSummaries": stacks.into_iter().map(Stack::summary).collect::<Value>(), "NextToken": next}))
    }

    /// Newest first, each with the token of its operation (DOC).
    pub(super) fn describe_stack_events(&mut self, params: &Params) -> ApiResult {
        let name = params.require("StackName")?;
        let at = self.cfn.find(name).map_err(|_| ApiError::validation(format!("Stack [{name}] does not exist")))?;
        let stack = &mut self.cfn.stacks[at];
        stack.see();
        let (events, next) = wire::page(stack.events.iter().enumerate().rev().collect(), params, EVENTS_PER_PAGE)?;
        let events = events.into_iter().map(|(n, event)| {
            json!({
                "StackId": stack.id,
                "StackName": stack.name,
                "EventId": format!("{}-{}-{n}", event.logical_id, event.status),
                "Timestamp": timestamp(event.time),
                "LogicalResourceId": event.logical_id,
                "PhysicalResourceId": event.physical_id,
                "ResourceType": event.kind,
                "ResourceStatus": event.status,
                "ResourceStatusReason": event.reason,
                "ResourceProperties": event.properties.as_deref().map(mangle),
            "ClientRequestToken": event.token,
            })
        });
        Ok(json!({"StackEvents": events.collect::<Value>(), "NextToken": next}))
    }

    /// The default stage is `Processed` (DOC).
    pub(super) fn get_template(&self, params: &Params) -> ApiResult {
        let deployment = match params.get("ChangeSetName") {
            Some(_) => &self.cfn.change_sets[self.cfn.find_change_set(params)?].deployment,
            None => &self.cfn.stacks[self.cfn.named_in(params)?].deployed,
        };
        let body = match deployment.transforms.is_empty() || params.get("TemplateStage") == Some("Original") {
            true => mangle(&deployment.body),
            false => mangle(&deployment.template.root.to_string()),
        };
        Ok(json!({"TemplateBody": body, "StagesAvailable": ["Original", "Processed"]}))
    }

    pub(super) fn get_template_summary(&self, params: &Params) -> ApiResult {
        let body = match params.get("StackName") {
            Some(name) => self.cfn.stacks[self.cfn.find(name)?].deployed.body.clone(),
            None => self.template_text(params).map_err(ApiError::validation)?,
        };
        let root = template::read(&mangle(&body)).map_err(ApiError::validation)?;
        let parameters = entries(&root["Parameters"]).map(|(name, declaration)| {
            json!({
                "ParameterKey": name,
                "ParameterType": declaration["Type"],
                "DefaultValue": scalar(&declaration["Default"]),
                "NoEcho": scalar(&declaration["NoEcho"]).is_some_and(|flag| flag.eq_ignore_ascii_case("true")),
            })
        });
        let types = entries(&root["Resources"]).filter_map(|(_, resource)| resource["Type"].as_str());
        Ok(
            json!({"Parameters": parameters.collect::<Value>(), "ResourceTypes": types.collect::<Value>(), "DeclaredTransforms": template::transforms(&root)}),
        )
    }

    pub(super) fn list_stack_resources(&self, params: &Params) -> ApiResult {
        let stack = &self.cfn.stacks[self.cfn.named_in(params)?];
        let (resources, next) = page(stack.resources.iter().collect(), params)?;
        let summaries =
            resources.into_iter().map(|(name, it)| stack.describe_resource(name, it, "LastUpdatedTimestamp"));
        Ok(json!({"StackResourceSummaries": summaries.collect::<Value>(), "NextToken": next}))
    }

    pub(super) fn describe_stack_resource(&self, params: &Params) -> ApiResult {
        let (stack, name) = (&self.cfn.stacks[self.cfn.named_in(params)?], params.require("LogicalResourceId")?);
        // RECORDED, LocalStack test_describe_deleted_resource_on_update.
        let missing = || ApiError::validation(format!("Resource {name} does not exist for stack {}", stack.name));
        let resource = stack.resources.get(name).ok_or_else(missing)?;
        let mut detail = stack.describe_resource(name, resource, "LastUpdatedTimestamp");
        let metadata = &resource.state.metadata;
        detail["Metadata"] = if metadata.is_null() { "{}".into() } else { mangle(&metadata.to_string()).into() };
        Ok(json!({"StackResourceDetail": detail}))
    }

    /// Stops at 100 without saying so (DOC).
    pub(super) fn describe_stack_resources(&self, params: &Params) -> ApiResult {
        let stack = match params.get("PhysicalResourceId") {
            Some(id) => {
                let holder =
                    self.cfn.stacks.iter().find(|stack| stack.resources.values().any(|it| it.physical_id == id));
                holder.ok_or_else(|| ApiError::validation(format!("Stack for {id} does not exist")))?
            }
            None => &self.cfn.stacks[self.cfn.named_in(params)?],
        };
        let wanted =
            stack.resources.iter().filter(|(name, _)| params.get("LogicalResourceId").is_none_or(|it| it == *name));
        let resources = wanted.take(100).map(|(name, resource)| stack.describe_resource(name, resource, "Timestamp"));
        Ok(json!({"StackResources": resources.collect::<Value>()}))
    }

    pub(super) fn list_exports(&self, params: &Params) -> ApiResult {
        let describe = |(name, value, stack): (&str, &str, &Stack)| {
            let value = mangle(value);
            json!({"Name": name, "Value": value, "ExportingStackId": stack.id})
        };
        let (exports, next) = page(self.cfn.exports().map(describe).collect(), params)?;
        Ok(json!({"Exports": exports, "NextToken": next}))
    }

    /// An export that nothing uses is an error, not an empty list (RECORDED, LocalStack).
    pub(super) fn list_imports(&self, params: &Params) -> ApiResult {
        let name = params.require("ExportName")?;
        let (importers, next) = page(self.cfn.importers(name), params)?;
        if importers.is_empty() {
            return Err(ApiError::validation(format!("Export '{name}' is not imported by any stack.")));
        }
        Ok(json!({"Imports": importers, "NextToken": next}))
    }
}

/// Of a type's schema, only the permissions of its read handler.
pub(super) fn describe_type(params: &Params) -> ApiResult {
    let kind = params.require("TypeName")?;
    let schema = json!({"typeName": kind, "handlers": {"read": {"permissions": read_permissions(kind)}}});
    Ok(json!({"Type": "RESOURCE", "TypeName": kind, "Schema": schema.to_string()}))
}
