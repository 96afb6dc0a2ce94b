//! The last update of a deployment, once the comparison has passed it: what is sent, and what it may not do.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde_json::Value;

use super::guard::{Allowance, DELETE, MODIFY, REPLACE};
use super::lock::unlocked;
use super::policy::allows;
use crate::aws::{ChangeSet, StackResource};
use crate::ids::InstanceId;
use crate::template::{Template, path};

/// When each instance was last started.
pub type Starts = BTreeMap<InstanceId, Option<DateTime<Utc>>>;

/// It holds `NoEcho` values, so it is never stored or printed.
#[derive(Clone)]
pub struct ClearedUpdate {
    /// With each moved AMI held.
    pub template: Template,
    /// The templates of nested stacks in which an AMI is held, by their keys in the bucket.
    pub nested_templates: BTreeMap<String, Template>,
    /// `None` keeps the previous value.
    pub parameters: BTreeMap<String, Option<String>>,
    pub resources: BTreeMap<String, StackResource>,
    /// The logical ids of what may be neither replaced nor removed.
    pub kept: BTreeSet<String>,
    /// The logical ids of the instances that may not be restarted.
    pub uninterrupted: BTreeSet<String>,
    /// The same instances, and those of nested stacks.
    pub starts: Starts,
    /// The properties of kept resources that are written differently, by logical id and name.
    pub rewritten: BTreeSet<(String, String)>,
    /// The instances whose mappings differ only in `DeleteOnTermination`.
    pub changing_deletion: BTreeSet<String>,
    /// The kept resources that a macro or an unknown value may change in ways that the comparison has not seen.
    pub doubted: BTreeSet<String>,
    /// Whether the update goes under the guard, whatever its preview shows.
    pub is_always_guarded: bool,
    /// The stack's own policy, or null.
    pub policy: Value,
}

impl ClearedUpdate {
    /// The policy for this one update. It lets nothing that is kept be replaced, and allows nothing that the stack's
    /// own policy does not, apart from the lock.
    pub fn guard(&self, preview: &ChangeSet) -> String {
        let own = unlocked(&self.policy);
        let permits = |action: &str, id: &String, kind: &str| {
            (own.is_null() || allows(&own, action, id, kind)) && (action == MODIFY || !self.kept.contains(id))
        };
        let is_leaving = |id: &String| preview.rows.iter().any(|row| row.action == "Remove" && row.logical_id == *id);
        let mut allowance = Allowance::default();
        for action in [MODIFY, REPLACE, DELETE] {
            let concerned = self.resources.iter().filter(|(id, _)| is_leaving(id) == (action == DELETE));
            let (permitted, denied): (Vec<_>, Vec<_>) = concerned.partition(|(id, it)| permits(action, id, &it.kind));
            // A policy has room for few ids, and can name only those that the template has.
            let denied_types: BTreeSet<_> = denied.iter().map(|(_, resource)| &resource.kind).collect();
            let (by_id, by_type): (Vec<_>, Vec<_>) =
                permitted.into_iter().partition(|(_, resource)| denied_types.contains(&resource.kind));
            let is_written = |id: &&String| self.template.get(&path!["Resources", *id]).is_some() && action != DELETE;
            allowance = allowance
                .types(action, by_type.iter().map(|(_, resource)| resource.kind.as_str()))
                .ids(action, by_id.iter().map(|(id, _)| *id).filter(is_written));
        }
        allowance.document().to_string()
    }
}
