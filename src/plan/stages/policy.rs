//! The stack's own policy: what it forbids, and what a run may lift.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::affected::AffectedResources;
use super::guard::{DELETE, MODIFY};
use super::lock::unlocked;
use super::marker::{MARKER, MARKER_TYPE};
use super::stage_edits::StageEdits;
use crate::inspect::Survey;
use crate::problem::{Code, Problem};
use crate::template::intrinsic::one_or_many;
use crate::text::fits;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StackPolicy {
    pub body: String,
    /// What it forbids, and `--override-stack-policy` allows for this run.
    pub lifted: Vec<Lift>,
    /// The resources that it does not let be modified, with their types. No temporary policy does either.
    pub withheld: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lift {
    pub action: String,
    pub logical_id: String,
}

impl StackPolicy {
    pub fn new(
        body: &str,
        survey: &Survey,
        stage_edits: &StageEdits,
        affected: &AffectedResources,
        may_lift: bool,
    ) -> Result<Self, Problem> {
        let document: Value = serde_json::from_str(body).unwrap_or_default();
        let created: BTreeMap<_, _> = stage_edits.target.iter().flat_map(|target| target.created_types()).collect();
        let forbids_under = |document: &Value, action: &str, logical_id: &str| {
            let existing = survey.resources.get(logical_id).map(|resource| resource.kind.as_str());
            !allows(document, action, logical_id, existing.or(created.get(logical_id).copied()).unwrap_or(MARKER_TYPE))
        };
        let forbids = |action: &str, logical_id: &str| forbids_under(&document, action, logical_id);
        let mut needed: Vec<(&str, &str)> = Vec::new();
        needed.extend(stage_edits.released.iter().flat_map(|id| [(MODIFY, id.as_str()), (DELETE, id)]));
        needed.extend(stage_edits.volume_resources().map(|id| (MODIFY, id.as_str())));
        needed.extend(stage_edits.released.first().map(|_| (DELETE, MARKER)));
        needed.extend(stage_edits.created().map(|id| (DELETE, id.as_str())));
        if may_lift {
            needed.extend(affected.modifiable(stage_edits).map(|id| (MODIFY, id.as_str())));
        }
        let mut forbidden: BTreeSet<_> = needed.into_iter().filter(|(action, id)| forbids(action, id)).collect();
        // Our own lock is lifted without being asked.
        let own = unlocked(&document);
        let by_own = forbidden.iter().filter(|(action, id)| forbids_under(&own, action, id));
        let mut reasons: Vec<_> =
            by_own.map(|(action, id)| format!("The policy does not allow {action} on {id}.")).collect();
        let named = named_ids(&document);
        for id in stage_edits.released.iter().filter(|id| named.contains(id.as_str())) {
            reasons.push(format!("The policy names {id}, so CloudFormation refuses a template without {id}."));
            forbidden.insert((DELETE, id));
        }
        let refusal = || {
            Problem::new(Code::StackPolicy, format!("the policy of stack \"{}\" forbids this run", survey.stack.name))
        };
        if !reasons.is_empty() && !may_lift {
            return Err(refusal().details(reasons).hint(
                "`--override-stack-policy` lifts only what the plan lists, and only for this run. \
                 Taking a retained instance out of a stack counts as Update:Delete, and deletes nothing.",
            ));
        }
        let withheld =
            survey.resources.iter().filter(|(id, _)| forbids(MODIFY, id) && !forbidden.contains(&(MODIFY, id)));
        let lifted = forbidden.iter().map(|&(action, id)| Lift { action: action.into(), logical_id: id.into() });
        let policy = Self {
            body: body.to_owned(),
            withheld: withheld.map(|(id, resource)| (id.clone(), resource.kind.clone())).collect(),
            lifted: lifted.collect(),
        };
        let absent = named.iter().find(|id| !survey.resources.contains_key(**id));
        match absent.filter(|_| policy.must_step_aside(stage_edits)) {
            None => Ok(policy),
            Some(absent) => Err(refusal()
                .detail("The policy has to be replaced while the instance is out of the stack.")
                .detail(format!(
                    "It names {absent}, which the stack does not have, so the policy could not be put back."
                ))
                .hint("Take that name out with `aws cloudformation set-stack-policy`, then run this command again.")),
        }
    }

    /// Whether it must be replaced while the instances are out of the stack. An import takes no policy for one update,
    /// and whether a denied `Update:Modify` stops it is unknown.
    pub fn must_step_aside(&self, stage_edits: &StageEdits) -> bool {
        let document = serde_json::from_str(&self.body).unwrap_or_default();
        let named = named_ids(&document);
        let lifts_modify = |id: &str| self.lifted.iter().any(|lift| lift.action == MODIFY && lift.logical_id == id);
        stage_edits.released.iter().any(|id| named.contains(id.as_str()) || lifts_modify(id))
    }

    /// Whether it took `--override-stack-policy`.
    pub fn lifts_more_than_lock(&self, survey: &Survey) -> bool {
        let own = unlocked(&serde_json::from_str(&self.body).unwrap_or_default());
        let kind = |id: &String| survey.resources.get(id).map_or(MARKER_TYPE, |resource| &resource.kind);
        let is_own = |lift: &Lift| {
            named_ids(&own).contains(lift.logical_id.as_str())
                || !allows(&own, &lift.action, &lift.logical_id, kind(&lift.logical_id))
        };
        self.lifted.iter().any(is_own)
    }
}

/// Whether a guard may allow the resource to be modified, on a stack that has this `policy`. What can be allowed only by
/// its type is withheld if anything of that type is.
pub fn lets_modify(policy: Option<&StackPolicy>, logical_id: &str, affected: &AffectedResources) -> bool {
    let Some(StackPolicy { withheld, .. }) = policy else { return true };
    let shares_type = |kind: &String| withheld.values().any(|other| other == kind);
    !withheld.contains_key(logical_id) && !affected.unnameable.get(logical_id).is_some_and(shares_type)
}

/// The logical ids that a policy spells out, with no wildcard.
fn named_ids(policy: &Value) -> BTreeSet<&str> {
    let statements = one_or_many(&policy["Statement"]).iter();
    let patterns = statements.flat_map(|statement| ["Resource", "NotResource"].map(|key| one_or_many(&statement[key])));
    let ids = patterns.flatten().filter_map(|pattern| pattern.as_str()?.strip_prefix("LogicalResourceId/"));
    ids.filter(|id| !id.contains('*')).collect()
}

/// Once a stack has a policy, all is denied that no statement allows, and a Deny wins.
pub fn allows(policy: &Value, action: &str, logical_id: &str, kind: &str) -> bool {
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

fn matches_any(patterns: &Value, text: &str) -> bool {
    let patterns = one_or_many(patterns).iter().filter_map(Value::as_str);
    patterns.into_iter().any(|pattern| fits(text, &pattern.split('*').collect::<Vec<_>>()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::stages::guard::guard;
    use crate::plan::{Outcome, Stage};
    use crate::schema::INSTANCE;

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
    fn a_guard_allows_no_replacement_and_names_nothing_that_leaves() {
        let stage_edits = StageEdits { released: vec!["Web".into()], ..StageEdits::default() };
        let guard = |stage| {
            let modifiable = ["Web".to_owned(), "Mount".to_owned()];
            serde_json::from_str::<Value>(&guard(
                &stage_edits,
                &AffectedResources::default(),
                stage,
                &Outcome::default(),
                &modifiable,
            ))
            .unwrap()
        };
        let (release, restore) = (guard(Stage::Release), guard(Stage::Restore));
        assert_eq!((named_ids(&release), named_ids(&restore)), (["Mount"].into(), ["Mount", "Web"].into()));
        assert!(allows(&release, DELETE, "Web", INSTANCE) && !allows(&release, DELETE, "Data", "AWS::EC2::Volume"));
        assert!(allows(&restore, MODIFY, "Web", INSTANCE) && allows(&restore, DELETE, MARKER, MARKER_TYPE));
        assert!(!allows(&restore, "Update:Replace", "Web", INSTANCE) && !allows(&restore, DELETE, "Web", INSTANCE));
    }
}
