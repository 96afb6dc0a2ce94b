//! Stack policies: what the stack's own forbids, and the temporary one that guards a doubtful update.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::marker::{MARKER, MARKER_TYPE};
use super::{Plan, Reach, Recipe};
use crate::inspect::Survey;
use crate::problem::{Code, Problem};

const MODIFY: &str = "Update:Modify";
const DELETE: &str = "Update:Delete";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StackPolicy {
    pub body: String,
    /// What it forbids, and `--override-stack-policy` allows for this run.
    pub lifted: Vec<Lift>,
    /// The resources that it does not let be modified. No temporary policy does either.
    pub withheld: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lift {
    pub action: String,
    pub logical_id: String,
}

impl StackPolicy {
    pub(super) fn new(
        body: &str,
        survey: &Survey,
        recipe: &Recipe,
        reach: &Reach,
        may_lift: bool,
    ) -> Result<Self, Problem> {
        let document: Value = serde_json::from_str(body).unwrap_or_default();
        let forbids = |action: &str, logical_id: &str| {
            let kind = survey.resources.get(logical_id).map_or(MARKER_TYPE, |resource| &resource.kind);
            !allows(&document, action, logical_id, kind)
        };
        let mut needed: Vec<(&str, &str)> = Vec::new();
        needed.extend(recipe.released.iter().flat_map(|id| [(MODIFY, id.as_str()), (DELETE, id)]));
        needed.extend(recipe.writes.iter().filter_map(|write| Some((MODIFY, write.in_place.as_deref()?))));
        needed.extend(recipe.released.first().map(|_| (DELETE, MARKER)));
        needed.extend(recipe.created().map(|id| (DELETE, id.as_str())));
        if may_lift {
            let touched = reach.rewritten.keys().chain(&reach.nested).filter(|id| survey.resources.contains_key(*id));
            needed.extend(touched.map(|id| (MODIFY, id.as_str())));
        }
        let forbidden: BTreeSet<_> = needed.into_iter().filter(|(action, id)| forbids(action, id)).collect();
        if !forbidden.is_empty() && !may_lift {
            return Err(Problem::new(
                Code::StackPolicy,
                format!("the policy of stack \"{}\" forbids this run", survey.stack.name),
            )
            .details(forbidden.iter().map(|(action, id)| format!("It does not allow {action} on {id}.")))
            .hint(
                "`--override-stack-policy` lifts only what the plan lists, and only for this run. \
                       Taking a retained instance out of a stack counts as Update:Delete, and deletes nothing.",
            ));
        }
        let withheld = survey.resources.keys().filter(|id| forbids(MODIFY, id) && !forbidden.contains(&(MODIFY, id)));
        Ok(Self {
            body: body.to_owned(),
            withheld: withheld.cloned().collect(),
            lifted: forbidden
                .iter()
                .map(|&(action, id)| Lift { action: action.into(), logical_id: id.into() })
                .collect(),
        })
    }

    fn lifts_modify(&self, logical_id: &str) -> bool {
        self.lifted.iter().any(|lift| lift.action == MODIFY && lift.logical_id == logical_id)
    }
}

impl Plan {
    /// What stands in for the stack's own policy during `import`, if that might stop it.
    pub fn import_policy(&self) -> Option<String> {
        let released = &self.recipe.released;
        let needed = released.iter().any(|id| self.policy.as_ref().is_some_and(|policy| policy.lifts_modify(id)));
        needed.then(|| allow_only(&released.iter().cloned().collect(), &BTreeSet::new()))
    }

    /// Whether `live` is the policy that the plan was made under, or its stand-in.
    pub fn expects_policy(&self, live: Option<&String>) -> bool {
        let parsed = |text: &String| serde_json::from_str::<Value>(text).ok();
        let own = self.policy.as_ref().map(|policy| &policy.body);
        live.map(parsed) == own.map(parsed)
            || live.zip(self.import_policy()).is_some_and(|(a, b)| parsed(a) == parsed(&b))
    }
}

/// A policy of Allow statements only. Nothing allows `Update:Replace`, so CloudFormation refuses a replacement.
pub fn allow_only(modify: &BTreeSet<String>, delete: &BTreeSet<String>) -> String {
    let statement = |(action, ids): (&str, &BTreeSet<String>)| {
        let resources: Vec<_> = ids.iter().map(|id| format!("LogicalResourceId/{id}")).collect();
        (!ids.is_empty())
            .then(|| json!({ "Effect": "Allow", "Action": action, "Principal": "*", "Resource": resources }))
    };
    let statements: Vec<_> = [(MODIFY, modify), (DELETE, delete)].into_iter().filter_map(statement).collect();
    json!({ "Statement": statements }).to_string()
}

/// Once a stack has a policy, all is denied that no statement allows, and a Deny wins.
fn allows(policy: &Value, action: &str, logical_id: &str, kind: &str) -> bool {
    let resource = format!("LogicalResourceId/{logical_id}");
    let applies = |statement: &&Value| {
        let selects = |key: &str, text: &str| match (statement.get(key), statement.get(format!("Not{key}"))) {
            (Some(patterns), _) => matches_any(patterns, text),
            (None, Some(patterns)) => !matches_any(patterns, text),
            (None, None) => true,
        };
        let mut conditions = statement.get("Condition").and_then(Value::as_object).into_iter().flatten();
        selects("Action", action)
            && selects("Resource", &resource)
            && conditions.all(|(operator, test)| matches_any(&test["ResourceType"], kind) != operator.contains("Not"))
    };
    let effects: Vec<_> =
        one_or_many(&policy["Statement"]).iter().filter(applies).map(|found| &found["Effect"]).collect();
    effects.iter().any(|effect| *effect == "Allow") && effects.iter().all(|effect| *effect != "Deny")
}

fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn matches_any(patterns: &Value, text: &str) -> bool {
    let patterns = one_or_many(patterns).iter().filter_map(Value::as_str);
    patterns.into_iter().any(|pattern| super::fits(text, &pattern.split('*').collect::<Vec<_>>()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deny_wins_and_silence_denies() {
        let policy = json!({ "Statement": [
            { "Effect": "Deny", "Action": ["Update:Delete"], "Resource": "*",
              "Condition": { "StringLike": { "ResourceType": ["AWS::EC2::*"] } } },
            { "Effect": "Allow", "NotAction": "Update:Replace", "NotResource": "LogicalResourceId/Db*" },
        ]});
        assert!(allows(&policy, MODIFY, "Web", "AWS::EC2::Instance"));
        assert!(!allows(&policy, DELETE, "Web", "AWS::EC2::Instance"));
        assert!(allows(&policy, DELETE, MARKER, MARKER_TYPE));
        assert!(!allows(&policy, MODIFY, "Db1", "AWS::EC2::Instance"));
    }

    #[test]
    fn the_guard_never_allows_a_replacement() {
        let guard = serde_json::from_str(&allow_only(&["Web".into()].into(), &[MARKER.into()].into())).unwrap();
        assert!(allows(&guard, MODIFY, "Web", "") && allows(&guard, DELETE, MARKER, ""));
        assert!(!allows(&guard, "Update:Replace", "Web", "") && !allows(&guard, DELETE, "Web", ""));
    }
}
