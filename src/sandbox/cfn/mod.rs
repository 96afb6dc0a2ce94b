//! CloudFormation: its state, and its calls by name.

mod apply;
mod change_sets;
mod describe;
mod drift;
mod import;
mod operation;
mod policy;
mod preview;
mod resolve;
mod stacks;
mod submission;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use change_sets::InvalidProperty;
use chrono::{DateTime, Utc};
pub use operation::{Failure, Launch};
use serde::Serialize;
use serde_json::{Map, Value, json};
pub use stacks::NO_UPDATES;
use submission::Deployment;

use super::cloudwatch::Alarm;
use super::request::Params;
use super::wire::{ApiError, ApiResult};
use super::world::World;

#[derive(Clone, Default)]
pub struct CloudFormation {
    /// Deleted stacks stay, so an index names a stack for good.
    pub stacks: Vec<Stack>,
    pub change_sets: Vec<change_sets::ChangeSet>,
    /// The rollback triggers that are not quiet, by ARN.
    pub alarms: BTreeMap<String, Alarm>,
    /// A failure that a test has arranged.
    pub failure: Option<Failure>,
    pub invalid_property: Option<InvalidProperty>,
    /// The resource types that this region does not have.
    pub lacking_types: BTreeSet<String>,
}

#[derive(Clone, Default)]
pub struct Stack {
    pub name: String,
    pub id: String,
    pub status: String,
    reason: Option<String>,
    created: DateTime<Utc>,
    updated: Option<DateTime<Utc>>,
    /// What the stack has, or during an operation what it is being given.
    pub deployed: Arc<Deployment>,
    resources: BTreeMap<String, Resource>,
    pub outputs: BTreeMap<String, Output>,
    /// The exports that it uses.
    imports: BTreeSet<String>,
    policy: Option<String>,
    termination_protection: bool,
    pub family: Option<Family>,
    /// Oldest first.
    events: Vec<Event>,
    operation: Option<operation::Operation>,
    /// The client tokens that were used, and the call that used each.
    tokens: BTreeMap<String, Params>,
    /// The change set behind the latest operation.
    change_set: Option<String>,
    /// A snapshot from the end of each operation.
    history: Vec<Value>,
}

/// Where a nested stack belongs.
#[derive(Clone)]
pub struct Family {
    pub parent: String,
    pub root: String,
    pub depth: usize,
}

#[derive(Clone, Serialize)]
struct Resource {
    #[serde(rename = "type")]
    kind: String,
    physical_id: String,
    status: String,
    #[serde(skip)]
    updated: DateTime<Utc>,
    #[serde(flatten)]
    state: resolve::Resolved,
    /// Its attributes when they were last read; `None` if they are made up.
    #[serde(skip)]
    attributes: Option<Map<String, Value>>,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct Output {
    pub value: String,
    export: Option<String>,
    description: Option<String>,
}

#[derive(Clone, Serialize)]
struct Event {
    time: DateTime<Utc>,
    logical_id: String,
    physical_id: String,
    #[serde(rename = "type")]
    kind: String,
    status: String,
    reason: Option<String>,
    token: Option<String>,
    /// As JSON. Only the event that ends a creation, an update or an import has them here.
    #[serde(skip)]
    properties: Option<String>,
}

impl CloudFormation {
    /// A deleted stack answers to its id only (DOC). The wording is RECORDED by LocalStack.
    pub fn find(&self, name_or_id: &str) -> ApiResult<usize> {
        let matches = |stack: &Stack| stack.id == name_or_id || (stack.name == name_or_id && !stack.is_deleted());
        let missing = || ApiError::validation(format!("Stack with id {name_or_id} does not exist"));
        self.stacks.iter().rposition(matches).ok_or_else(missing)
    }

    fn named_in(&self, params: &Params) -> ApiResult<usize> {
        self.find(params.get("StackName").ok_or_else(|| ApiError::validation("StackName must be specified"))?)
    }

    /// The resolved properties of the resource with this physical id.
    pub fn properties_of(&self, id: &str) -> Option<&Value> {
        let mut resources = self.stacks.iter().flat_map(|stack| stack.resources.values());
        resources.find(|resource| resource.physical_id == id).map(|resource| &resource.state.properties)
    }

    /// Each export's name, value and stack.
    fn exports(&self) -> impl Iterator<Item = (&str, &str, &Stack)> {
        self.stacks.iter().flat_map(|stack| {
            stack.outputs.values().filter_map(move |output| Some((output.export.as_deref()?, &*output.value, stack)))
        })
    }

    fn importers(&self, export: &str) -> Vec<&str> {
        self.stacks.iter().filter(|stack| stack.imports.contains(export)).map(|stack| stack.name.as_str()).collect()
    }
}

impl Stack {
    pub fn is_deleted(&self) -> bool {
        self.status == "DELETE_COMPLETE"
    }

    /// Why the latest operation failed.
    pub fn first_failure(&self) -> Option<&str> {
        let latest = self.events.iter().rev().take_while(|event| event.reason.as_deref() != Some("User Initiated"));
        latest.filter_map(|event| event.reason.as_deref().filter(|_| event.status.ends_with("_FAILED"))).last()
    }

    /// The truth about the stack: nothing mangled, nothing masked.
    fn snapshot(&self) -> Value {
        json!({
            "id": self.id,
            "status": self.status,
            "reason": self.reason,
            "template": self.deployed.body,
            "parameters": self.deployed.parameters,
            "tags": self.deployed.tags,
            "role": self.deployed.role,
            "topics": self.deployed.topics,
            "policy": self.policy,
            "resources": self.resources,
            "outputs": self.outputs,
        })
    }

    pub fn dump(&self) -> Value {
        let mut dump = self.snapshot();
        dump["parent"] = json!(self.family.as_ref().map(|family| &family.parent));
        dump["events"] = json!(self.events);
        dump["history"] = json!(self.history);
        dump
    }
}

impl World {
    pub fn call_cloudformation(&mut self, action: &str, params: &Params) -> ApiResult {
        match action {
            "CreateStack" => self.create_stack(params, None).map(|at| json!({"StackId": self.cfn.stacks[at].id})),
            "UpdateStack" => self.call_update_stack(params),
            "DeleteStack" => self.call_delete_stack(params),
            "ContinueUpdateRollback" | "RollbackStack" => self.resume_rollback(action, params),
            "UpdateTerminationProtection" => self.update_termination_protection(params),
            "SetStackPolicy" => self.set_stack_policy(params),
            "GetStackPolicy" => self.get_stack_policy(params),
            "CreateChangeSet" => self.create_change_set(params),
            "DescribeChangeSet" => self.describe_change_set(params),
            "ExecuteChangeSet" => self.execute_change_set(params),
            "DeleteChangeSet" => self.delete_change_set(params),
            "ListChangeSets" => self.list_change_sets(params),
            "DescribeEvents" => self.describe_events(params),
            "DescribeStacks" => self.describe_stacks(params),
            "ListStacks" => self.list_stacks(params),
            "DescribeStackEvents" => self.describe_stack_events(params),
            "GetTemplate" => self.get_template(params),
            "GetTemplateSummary" => self.get_template_summary(params),
            "ListStackResources" => self.list_stack_resources(params),
            "DescribeStackResource" => self.describe_stack_resource(params),
            "DescribeStackResources" => self.describe_stack_resources(params),
            "DetectStackResourceDrift" => self.detect_stack_resource_drift(params),
            "DescribeType" => describe::describe_type(params),
            "ListExports" => self.list_exports(params),
            "ListImports" => self.list_imports(params),
            other => Err(ApiError::unknown_action(other)),
        }
    }
}

/// Pages are small, so that a client which reads only the first is found out, but a long list has few of them.
fn page<T>(items: Vec<T>, params: &Params) -> ApiResult<(Vec<T>, Option<String>)> {
    let size = items.len().div_ceil(3).clamp(3, 100);
    super::wire::page(items, params, size)
}
