//! What a deployment does to each resource as a whole, as a change set would list it.

use schemars::JsonSchema;
use serde::Serialize;

use crate::schema::{has_schema, template_property};

#[derive(Clone, Debug)]
pub struct ResourceChange {
    /// The logical id.
    pub resource: String,
    pub kind: String,
    pub action: ResourceAction,
    /// The property that replaces it.
    pub cause: Option<String>,
    pub doubt: Option<Doubt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ResourceAction {
    Add,
    Modify,
    Replace,
    Remove,
}

/// Why the comparison cannot tell what a change does.
#[derive(Clone, Debug)]
pub enum Doubt {
    CustomResource,
    NoSchema,
    /// A macro writes some of its properties.
    Macro,
    /// This property replaces it for some values.
    MayReplace(String),
    /// The new value of this property is not known, and decides whether the update fails.
    UnknownValue(String),
    /// Its condition is not what it was, and cannot be decided.
    Condition,
}

impl Doubt {
    /// What the type alone leaves open about a change.
    pub fn about(kind: &str, action: ResourceAction) -> Option<Self> {
        if kind.starts_with("Custom::") || kind == "AWS::CloudFormation::CustomResource" {
            return Some(Self::CustomResource);
        }
        let is_understood = has_schema(kind) || template_property(kind).is_some() || kind == "AWS::CDK::Metadata";
        (!is_understood && action != ResourceAction::Add).then_some(Self::NoSchema)
    }
}
