//! What a check is given, and what it gives.

use std::collections::BTreeMap;

use super::finding::{Finding, Rule};
use crate::aws::LaunchSource;
use crate::diff::{Input, SsmParameters};
use crate::inspect::{Deployed, Settings};
use crate::template::Edit;

/// What a template is compared with.
pub enum Baseline {
    File { old: Input, region: Option<String> },
    Stack(Box<Live>),
}

pub struct Live {
    pub deployed: Deployed,
    /// Those that `Input::ssm_names` asks for.
    pub ssm: SsmParameters,
    /// For each instance that came from a launch template, by logical id: that version, and the instance's settings.
    pub launched: BTreeMap<String, (LaunchSource, Settings)>,
}

#[derive(Default)]
pub struct Checked {
    pub findings: Vec<Finding>,
    /// What could not be looked at.
    pub notes: Vec<String>,
    /// The lasting remedies that are plain edits.
    pub fixes: Vec<(Rule, Edit)>,
}
