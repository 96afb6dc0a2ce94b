//! The guard of a stage, which lets nothing be replaced, and nothing that matters be deleted or modified by surprise.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::affected::AffectedResources;
use super::policy::StackPolicy;
use super::stage::Stage;
use super::stage_edits::{Outcome, StageEdits};
use crate::plan::policy::{DELETE, Guard, Guarded, MODIFY, POLICY_LIMIT, Policy, REPLACE};
use crate::schema::{has_something_to_lose, kind, template_property};

/// What the guards of one run are made from.
pub struct StageGuards<'a> {
    pub stage_edits: &'a StageEdits,
    pub affected: &'a AffectedResources,
    pub policy: Option<&'a StackPolicy>,
    /// The deployed template.
    pub root: &'a Value,
    /// The logical ids that the stack is known to have. A resource with a condition may not exist otherwise.
    pub existing: BTreeSet<&'a str>,
}

impl<'a> StageGuards<'a> {
    pub fn body(&self, stage: Stage, outcome: &Outcome) -> String {
        let strict = self.guard(stage, outcome, has_something_to_lose).body();
        if strict.len() <= POLICY_LIMIT {
            return strict;
        }
        // Hundreds of instances do not fit. The gate has still seen that none is modified or deleted.
        self.guard(stage, outcome, |_| false).body()
    }

    fn guard(&self, stage: Stage, outcome: &Outcome, is_watched: fn(&str) -> bool) -> Guard<'a> {
        let own = Policy::parse(self.policy.map(|policy| policy.body.as_str()));
        let updated_volumes = self.stage_edits.updated_volumes(stage, outcome);
        let touched = BTreeSet::from_iter(self.affected.modifiable(self.stage_edits).chain(updated_volumes));
        let mut resources = Vec::new();
        for (logical_id, kind) in self.resources() {
            let is_leaving = stage == Stage::Release && self.stage_edits.released.contains(logical_id);
            let is_withheld = self.policy.is_some_and(|policy| policy.withheld.contains_key(logical_id));
            let is_touched = touched.contains(logical_id) || template_property(kind).is_some();
            let mut denied = Vec::new();
            if is_withheld || (is_watched(kind) && !is_touched) {
                denied.push(MODIFY);
            }
            if !is_leaving && (is_watched(kind) || !own.user_allows(DELETE, logical_id, kind)) {
                denied.push(DELETE);
            }
            if is_touched || !denied.is_empty() {
                let is_written = !is_leaving && self.root["Resources"].get(logical_id).is_some();
                resources.push(Guarded { logical_id, kind, is_written, denied });
            }
        }
        let denied_everywhere = if self.removes_something(stage) { vec![REPLACE] } else { vec![REPLACE, DELETE] };
        Guard { denied_everywhere, resources }
    }

    /// The types of the resources that the stack is known to have, by logical id.
    fn resources(&self) -> BTreeMap<&'a String, &'a str> {
        let written = self.root["Resources"].as_object().into_iter().flatten();
        let exists = |id: &str, resource: &Value| resource.get("Condition").is_none() || self.existing.contains(id);
        let written = written.filter(|(id, resource)| exists(id, resource)).map(|(id, resource)| (id, kind(resource)));
        let generated = self.affected.unnameable.iter().filter(|(id, _)| self.existing.contains(id.as_str()));
        let withheld = self.policy.into_iter().flat_map(|policy| &policy.withheld);
        let others = generated.chain(withheld).map(|(id, kind)| (id, kind.as_str()));
        // The key of a loop or a macro has no type.
        written.chain(others).filter(|(_, kind)| !kind.is_empty()).collect()
    }

    /// `release` removes the instances, and `restore` the marker.
    fn removes_something(&self, stage: Stage) -> bool {
        matches!(stage, Stage::Release | Stage::Restore) && !self.stage_edits.released.is_empty()
    }
}
