//! What a run writes into the template for good: its changes, and the values that stay frozen.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ids::ChangeKey;
use crate::template::Edit;

/// What the template says once a change has been made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Write {
    pub change: ChangeKey,
    pub edits: Vec<Edit>,
    /// The `AWS::EC2::Volume` that `restore` updates, if the change needs no import.
    #[serde(rename = "in_place")]
    pub volume_resource: Option<String>,
    #[serde(default, skip_serializing_if = "Overrides::is_empty")]
    pub overrides: Overrides,
}

/// What keeps an edit to this stack alone, in a template that other stacks deploy too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Overrides {
    /// Parameters, conditions and entries of `Mappings`. Declarations change no stack, so `protect` has them already.
    pub declarations: Vec<Edit>,
    /// The `Default` of each parameter among them.
    pub defaults: BTreeMap<String, String>,
    /// The parameter values that this stack is given with the edit.
    pub values: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pin {
    /// The value's position among the frozen ones.
    pub frozen: usize,
    /// What the final template has in the place of its literals.
    pub edits: Vec<Edit>,
    pub overrides: Overrides,
}

impl Write {
    pub fn new(change: ChangeKey, edits: Vec<Edit>, volume_resource: Option<String>) -> Self {
        Self { change, edits, volume_resource, overrides: Overrides::default() }
    }

    pub(super) fn needs_import(&self) -> bool {
        self.volume_resource.is_none()
    }
}

impl Overrides {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
