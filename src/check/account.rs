//! Every resource that a deployment changes, and what the check made of it.

use schemars::JsonSchema;
use serde::Serialize;

use super::finding::Origin;
use crate::diff::{Doubt, ResourceAction, ResourceChange};

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "JudgedChange")]
pub struct Change {
    pub stack: Option<String>,
    #[serde(flatten)]
    pub origin: Origin,
    /// Absent where the template is the stack's own.
    pub file: Option<String>,
    /// The logical id. Where none is known, the name of the macro, file or stack.
    pub resource: String,
    /// The resource's type, or else `macro`, `file` or `stack`.
    #[serde(rename = "type")]
    pub kind: String,
    pub action: ResourceAction,
    pub judgement: Judgement,
    /// Why it is replaced, or why it was not judged.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Judgement {
    /// It is added, or updated in place.
    Safe,
    /// It is replaced or removed, and is not known to hold data.
    Listed,
    /// A finding is about it.
    Finding,
    NotJudged,
}

impl Change {
    pub fn not_judged(resource: &str, kind: &str, reason: &str) -> Self {
        Self {
            stack: None,
            origin: Origin::default(),
            file: None,
            resource: resource.to_owned(),
            kind: kind.to_owned(),
            action: ResourceAction::Modify,
            judgement: Judgement::NotJudged,
            reason: Some(reason.to_owned()),
        }
    }

    pub fn new_stack(name: &str) -> Self {
        let (action, judgement) = (ResourceAction::Add, Judgement::Safe);
        Self { action, judgement, reason: None, ..Self::not_judged(name, "stack", "") }
    }

    /// With the nested stacks that lead to it, as in `Network/Gateway`.
    pub fn name(&self) -> String {
        [&self.origin.nested_in[..], std::slice::from_ref(&self.resource)].concat().join("/")
    }
}

impl From<&ResourceChange> for Change {
    fn from(ResourceChange { resource, kind, action, cause, doubt }: &ResourceChange) -> Self {
        let judgement = match action {
            _ if doubt.is_some() => Judgement::NotJudged,
            ResourceAction::Add | ResourceAction::Modify => Judgement::Safe,
            ResourceAction::Replace | ResourceAction::Remove => Judgement::Listed,
        };
        let reason = doubt.as_ref().map(explain).or(cause.as_ref().map(|property| format!("Its {property} changes.")));
        Self { action: *action, judgement, reason, ..Self::not_judged(resource, kind, "") }
    }
}

fn explain(doubt: &Doubt) -> String {
    match doubt {
        Doubt::CustomResource => "It is a custom resource, so its own code decides what happens.".to_owned(),
        Doubt::NoSchema => {
            "cfn-inplace has no schema for this type, and cannot tell which changes replace the resource.".to_owned()
        }
        Doubt::Macro => "Its properties come from a macro or a function that was not run.".to_owned(),
        Doubt::MayReplace(property) => format!("A change of {property} replaces the resource for some values."),
        Doubt::UnknownValue(property) => format!("Its new {property} is not known, and the update may fail."),
        Doubt::Condition => "Its condition has changed, and cannot be evaluated here.".to_owned(),
    }
}
