//! What a deployment does to each resource as a whole, as a change set would list it.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use crate::schema::{PROVISIONED_PRODUCT, STACK_SET, is_custom, is_understood};

#[derive(Clone, Debug)]
pub struct ResourceChange {
    /// The logical id.
    pub resource: String,
    pub kind: String,
    pub action: ResourceAction,
    /// The property that replaces the resource.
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

impl ResourceAction {
    /// Whether the stack no longer has the same physical resource afterwards.
    pub fn ends_resource(self) -> bool {
        matches!(self, Self::Replace | Self::Remove)
    }
}

/// Why the judge cannot tell what a change does. A doubt is displayed as a sentence.
#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    CustomResource,
    /// A stack set or a provisioned product.
    OtherStacks,
    NoSchema,
    /// A macro writes some of the resource's properties.
    Macro,
    /// This macro may rewrite the resource.
    RewrittenBy(String),
    MacroNotRun,
    LoopNotExpanded,
    /// Why the template of a nested stack was not read.
    Unread(String),
    /// This property replaces the resource for some values.
    MayReplace(String),
    /// The resource is replaced or removed only with some values that are not known.
    MayGo(ResourceAction),
    /// The new value of this property is not known, and decides whether the update fails.
    UnknownValue(String),
    /// The resource's condition is not what it was, and cannot be decided.
    Condition,
}

pub const UNKNOWN_VALUE: &str =
    "That depends on a value that is not known here, such as a parameter or another resource's new id.";

impl Doubt {
    /// What the type alone leaves open about a change.
    pub fn about(kind: &str, action: ResourceAction) -> Option<Self> {
        if is_custom(kind) {
            Some(Self::CustomResource)
        } else if action == ResourceAction::Add {
            None
        } else if [STACK_SET, PROVISIONED_PRODUCT].contains(&kind) {
            Some(Self::OtherStacks)
        } else if is_understood(kind) {
            None
        } else {
            Some(Self::NoSchema)
        }
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CustomResource => write!(f, "It is a custom resource, so its own code decides what happens."),
            Self::OtherStacks => write!(f, "It deploys other stacks, whose templates were not read."),
            Self::NoSchema => write!(
                f,
                "cfn-inplace has no schema for this type, and cannot tell which changes replace the resource."
            ),
            Self::Macro => write!(f, "Its properties come from a macro or a function that was not run."),
            Self::RewrittenBy(name) => write!(f, "Its template uses a macro, {name}, which was not run."),
            Self::MacroNotRun => write!(f, "The macro was not run, so the template was compared as it is written."),
            Self::LoopNotExpanded => write!(f, "The list of this loop is not known, so the loop was not expanded."),
            Self::Unread(why) => write!(f, "{why}"),
            Self::MayReplace(property) => write!(f, "A change of {property} replaces the resource for some values."),
            Self::MayGo(ResourceAction::Remove) => write!(f, "It may be removed. {UNKNOWN_VALUE}"),
            Self::MayGo(_) => write!(f, "It may be replaced. {UNKNOWN_VALUE}"),
            Self::UnknownValue(property) => write!(f, "Its new {property} is not known, and the update may fail."),
            Self::Condition => write!(f, "Its condition has changed, and cannot be evaluated here."),
        }
    }
}
