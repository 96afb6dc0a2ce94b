//! Every resource that a deployment changes, and what the check made of it.

use schemars::JsonSchema;
use serde::Serialize;

use super::finding::Origin;
use crate::aws::Row;
use crate::judge::{ResourceAction, Ruling};

#[derive(Clone, Debug, Serialize, JsonSchema)]

pub struct JudgedChange {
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
    /// The resource is added, or updated in place.
    Safe,
    /// The resource is replaced or removed, and is not known to hold data.
    Listed,
    /// A finding is about the resource.
    Finding,
    NotJudged,
}

impl JudgedChange {
    /// A change that is safe or listed, as its action alone says.
    fn new(resource: &str, kind: &str, action: ResourceAction) -> Self {
        Self {
            stack: None,
            origin: Origin::default(),
            file: None,
            resource: resource.to_owned(),
            kind: kind.to_owned(),
            action,
            judgement: if action.ends_resource() { Judgement::Listed } else { Judgement::Safe },
            reason: None,
        }
    }

    pub fn not_judged(resource: &str, kind: &str, reason: &str) -> Self {
        Self {
            judgement: Judgement::NotJudged,
            reason: Some(reason.to_owned()),
            ..Self::new(resource, kind, ResourceAction::Modify)
        }
    }

    pub fn new_stack(name: &str) -> Self {
        Self::new(name, "stack", ResourceAction::Add)
    }

    /// With the nested stacks that lead to it, as in `Network/Gateway`.
    pub fn name(&self) -> String {
        [&self.origin.nested_in[..], std::slice::from_ref(&self.resource)].concat().join("/")
    }

    /// For a stack of which only a preview could be read.
    pub fn of_row(row: &Row) -> Self {
        let action = match (row.action.as_str(), row.replacement.as_str()) {
            ("Add", _) => ResourceAction::Add,
            ("Remove", _) => ResourceAction::Remove,
            (_, "True") => ResourceAction::Replace,
            _ => ResourceAction::Modify,
        };
        Self::new(&row.logical_id, &row.kind, action)
    }

    /// `None` for a resource that is only at risk.
    pub fn of(ruling: &Ruling) -> Option<Self> {
        let mut change = Self::new(&ruling.resource, &ruling.kind, ruling.action?);
        change.origin.nested_in.clone_from(&ruling.lineage);
        if let Some(doubt) = &ruling.doubt {
            change.judgement = Judgement::NotJudged;
            change.reason = Some(doubt.to_string());
        } else if let Some(property) = &ruling.cause {
            change.reason = Some(format!("Its {property} changes."));
        }
        Some(change)
    }
}
