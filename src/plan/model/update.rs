//! The last update of a deployment, as the user asked for it. What is sent is worked out just before.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::options::Bucket;
use crate::aws::StackSettings;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Update {
    pub template: String,
    /// Every other parameter keeps its value.
    pub values: BTreeMap<String, String>,
    /// The `NoEcho` parameters that are given a value. The values are never stored.
    pub secrets: BTreeSet<String>,
    pub capabilities: Vec<String>,
    pub settings: StackSettings,
    pub allowed: Allowed,
    /// Where the template is uploaded, whatever its size, and stays.
    pub bucket: Option<Bucket>,
    pub force_upload: bool,
}

/// What the user has named. A resource of a nested stack is written as in `Network/Gateway`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Allowed {
    pub restarts: BTreeSet<String>,
    pub replacements: BTreeSet<String>,
}

impl Allowed {
    pub fn may_restart(&self, name: &str) -> bool {
        self.restarts.contains(name) || self.may_replace(name)
    }

    pub fn may_replace(&self, name: &str) -> bool {
        self.replacements.contains(name)
    }
}
