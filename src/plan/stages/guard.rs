//! The stack policies that the tool writes. What they do not allow is denied.
//!
//! CloudFormation refuses a policy that names a logical id which the template lacks. So whatever is leaving, away or
//! generated is allowed by its type.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::affected::AffectedResources;
use super::marker::MARKER_TYPE;
use super::stage_edits::{Outcome, Stage, StageEdits};
use crate::schema::{INSTANCE, kind};

/// CloudFormation's limit on a stack policy, in bytes.
pub const POLICY_LIMIT: usize = 16_384;
pub const MODIFY: &str = "Update:Modify";
pub const REPLACE: &str = "Update:Replace";
pub const DELETE: &str = "Update:Delete";

#[derive(Debug, Default)]
pub struct Allowance(Vec<Value>);

impl Allowance {
    pub fn all(self, action: &str) -> Self {
        self.with("Allow", action, json!({ "Resource": "*" }))
    }

    pub fn ids<'a>(self, action: &str, ids: impl IntoIterator<Item = &'a String>) -> Self {
        let resources = resources(ids);
        if resources.is_empty() { self } else { self.with("Allow", action, json!({ "Resource": resources })) }
    }

    pub fn types<'a>(self, action: &str, types: impl IntoIterator<Item = &'a str>) -> Self {
        let types = BTreeSet::from_iter(types);
        let scope = json!({ "Resource": "*", "Condition": { "StringEquals": { "ResourceType": types } } });
        if types.is_empty() { self } else { self.with("Allow", action, scope) }
    }

    /// `NotResource` would spare nothing, since id and type are judged apart. Call it last: a Deny is documented to
    /// win, and the last statement has been seen to.
    pub fn sparing<'a>(self, ids: impl IntoIterator<Item = &'a String>) -> Self {
        let resources = resources(ids);
        if resources.is_empty() { self } else { self.with("Deny", "Update:*", json!({ "Resource": resources })) }
    }

    fn with(mut self, effect: &str, action: &str, scope: Value) -> Self {
        let mut statement = json!({ "Effect": effect, "Action": action, "Principal": "*" });
        for (key, value) in scope.as_object().into_iter().flatten() {
            statement[key] = value.clone();
        }
        self.0.push(statement);
        self
    }

    pub fn document(self) -> Value {
        json!({ "Statement": self.0 })
    }
}

fn resources<'a>(ids: impl IntoIterator<Item = &'a String>) -> BTreeSet<String> {
    ids.into_iter().map(|id| format!("LogicalResourceId/{id}")).collect()
}

/// A few hundred logical ids do not fit in a policy. Then resources are allowed by their types, and instances only if
/// that is not enough. No replacement is allowed either way.
pub fn within_limit(
    affected: &AffectedResources,
    stage_edits: &StageEdits,
    root: &Value,
    policy_for: impl Fn(&AffectedResources) -> String,
) -> String {
    let mut wider = affected.clone();
    for instances in [false, true] {
        if policy_for(&wider).len() <= POLICY_LIMIT {
            break;
        }
        let typed = affected.modifiable(stage_edits).map(|id| (id.clone(), kind(&root["Resources"][id]).to_owned()));
        wider.unnameable.extend(typed.filter(|(_, kind)| !kind.is_empty() && (kind == INSTANCE) == instances));
    }
    policy_for(&wider)
}

/// The policy for one update. Nothing allows `Update:Replace`, so CloudFormation refuses a replacement.
pub fn guard<'a>(
    stage_edits: &StageEdits,
    affected: &AffectedResources,
    stage: Stage,
    outcome: &Outcome,
    modifiable: impl IntoIterator<Item = &'a String>,
) -> String {
    let staying = modifiable.into_iter().filter(|id| stage != Stage::Release || !stage_edits.released.contains(id));
    let (unnamed, named): (Vec<_>, Vec<_>) = staying.partition(|id| affected.unnameable.contains_key(*id));
    let mut leaving = Vec::new();
    if stage == Stage::Release {
        leaving.push(INSTANCE);
    } else if stage == Stage::Restore {
        leaving.extend(stage_edits.released.first().map(|_| MARKER_TYPE));
        let unused = stage_edits.target.iter().filter(|_| !stage_edits.keeps_additions(outcome));
        leaving.extend(unused.flat_map(|target| target.created_types().map(|(_, kind)| kind)));
    }
    let unnamed = unnamed.into_iter().filter_map(|id| affected.unnameable.get(id)).map(String::as_str);
    Allowance::default().ids(MODIFY, named).types(MODIFY, unnamed).types(DELETE, leaving).document().to_string()
}
