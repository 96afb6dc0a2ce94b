//! The last update of a deployment, once the comparison has passed it: what is sent, and what it may not do.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::aws::StackResource;
use crate::ids::InstanceId;
use crate::plan::policy::{ACTIONS, Guard, Guarded, MODIFY, Policy};
use crate::secret::Secret;
use crate::template::{Template, path};

/// When each instance was last started.
pub type Starts = BTreeMap<InstanceId, Option<DateTime<Utc>>>;

/// A cleared update holds `NoEcho` values, so it is never stored or printed.
#[derive(Clone)]
pub struct ClearedUpdate {
    /// With the values that are held.
    pub template: Template,
    /// The templates of nested stacks in which a value is held, by their keys in the bucket.
    pub nested_templates: BTreeMap<String, Template>,
    /// `None` keeps the previous value.
    pub parameters: BTreeMap<String, Option<Secret>>,
    pub resources: BTreeMap<String, StackResource>,
    /// The logical ids of what may be neither replaced nor removed.
    pub kept: BTreeSet<String>,
    /// The logical ids of the instances that may not be restarted.
    pub uninterrupted: BTreeSet<String>,
    /// When the instances that may not be restarted were last started, those of nested stacks included.
    pub starts: Starts,
    /// The properties of kept resources that are written differently, by logical id and name.
    pub rewritten: BTreeSet<(String, String)>,
    /// The instances whose mappings differ only in `DeleteOnTermination`.
    pub changing_deletion: BTreeSet<String>,
    /// The kept resources that a macro or an unknown value may change in ways that the comparison has not seen.
    pub doubted: BTreeSet<String>,
    /// Whether the update goes under the guard, whatever its preview shows.
    pub is_always_guarded: bool,
    /// Whether the update is safe only under the guard. Otherwise the guard is a precaution, and a change set may be
    /// left for someone to execute.
    pub needs_guard: bool,
    /// Whether the stack must get the template and its values even if no resource changes.
    pub must_be_stored: bool,
    pub policy: Policy,
    /// What has to go from the stack's own lock before the update can even be previewed.
    pub lock_lift: Option<PolicyChange>,
    /// The policies of the nested stacks.
    pub child_locks: Vec<PolicyChange>,
    /// Whether the update is safe, or possible, only with `child_locks`.
    pub needs_child_locks: bool,
    /// The properties, by logical id and name, in which the preview must show no change, since no policy could stop it.
    pub unknown_properties: BTreeSet<(String, String)>,
}

/// The policies of a stack whose lock is lifted, or which is locked, for as long as an update lasts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PolicyChange {
    pub stack_id: String,
    pub before: String,
    pub during: String,
    /// As `before`, without the resources that the update removes.
    pub after: String,
}

impl ClearedUpdate {
    /// The policy for this one update, which lets nothing that is kept be replaced or removed, and allows nothing that
    /// the user's own statements do not.
    pub fn guard(&self) -> String {
        let mut guard = Guard::default();
        for (logical_id, StackResource { kind, .. }) in &self.resources {
            let is_denied = |action: &&str| {
                let loses_what_is_kept = *action != MODIFY && self.kept.contains(logical_id);
                loses_what_is_kept || !self.policy.user_allows(action, logical_id, kind)
            };
            let denied = ACTIONS.into_iter().filter(is_denied).collect();
            let is_written = self.template.get(&path!["Resources", logical_id]).is_some();
            guard.resources.push(Guarded { logical_id, kind, is_written, denied });
        }
        guard.body()
    }

    /// CloudFormation refuses even a preview of a template that lacks a resource which the lock names.
    pub fn can_be_previewed(&self) -> bool {
        let is_lacking = |id: &String| self.template.get(&path!["Resources", id]).is_none();
        let is_lifted = |id: &String| self.policy.lock.names(id) && !self.kept.contains(id);
        !self.resources.keys().any(|id| is_lacking(id) && is_lifted(id))
    }
}
