//! The stack's own policy: what it forbids, and what a run may lift.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::affected::AffectedResources;
use super::marker::MARKER_TYPE;
use super::stage_edits::StageEdits;
use crate::inspect::{MARKER, Survey};
use crate::plan::policy::{DELETE, MODIFY, Policy};
use crate::problem::{Code, Problem};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StackPolicy {
    pub body: String,
    /// What the policy forbids, and `--override-stack-policy` allows for this run.
    pub lifted: Vec<Lift>,
    /// The resources that the policy does not let be modified, with their types. No temporary policy does either.
    pub withheld: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lift {
    pub action: String,
    pub logical_id: String,
}

/// Each action that a run cannot do without, and the logical id that it is taken on.
fn needed_actions(stage_edits: &StageEdits) -> Vec<(&str, &str)> {
    let mut needed = Vec::new();
    for id in &stage_edits.released {
        needed.extend([(MODIFY, id.as_str()), (DELETE, id), (DELETE, MARKER)]);
    }
    needed.extend(stage_edits.volume_resources().map(|id| (MODIFY, id.as_str())));
    needed.extend(stage_edits.created().map(|id| (DELETE, id.as_str())));
    needed
}

fn forbidden_run(survey: &Survey) -> Problem {
    Problem::new(Code::StackPolicy, format!("the policy of stack \"{}\" forbids this run", survey.stack.name))
}

fn cannot_be_put_back(survey: &Survey, absent: &str) -> Problem {
    forbidden_run(survey)
        .detail("The policy has to be replaced while the instance is out of the stack.")
        .detail(format!("It names {absent}, which the stack does not have, so the policy could not be put back."))
        .hint("Take that name out with `aws cloudformation set-stack-policy`, then run this command again.")
}

/// What a run does where the stack's own policy forbids one of its steps.
#[derive(Clone, Copy, PartialEq)]
pub enum OwnPolicy {
    Respect,
    Override,
}

impl StackPolicy {
    pub fn new(
        body: &str,
        survey: &Survey,
        stage_edits: &StageEdits,
        affected: &AffectedResources,
        own_policy: OwnPolicy,
    ) -> Result<Self, Problem> {
        let may_lift = own_policy == OwnPolicy::Override;
        let stored = Policy::parse(Some(body));
        let created: BTreeMap<_, _> = stage_edits.target.iter().flat_map(|target| target.created_types()).collect();
        let kind = |logical_id: &str| {
            let existing = survey.resources.get(logical_id).map(|resource| resource.kind.as_str());
            existing.or(created.get(logical_id).copied()).unwrap_or(MARKER_TYPE)
        };
        let forbids = |action: &str, logical_id: &str| !stored.allows(action, logical_id, kind(logical_id));
        let mut needed = needed_actions(stage_edits);
        if may_lift {
            needed.extend(affected.modifiable(stage_edits).map(|id| (MODIFY, id.as_str())));
        }
        let mut forbidden: BTreeSet<_> = needed.into_iter().filter(|(action, id)| forbids(action, id)).collect();
        // Our own lock is lifted without being asked.
        let by_user = forbidden.iter().filter(|(action, id)| !stored.user_allows(action, id, kind(id)));
        let mut reasons: Vec<_> =
            by_user.map(|(action, id)| format!("The policy does not allow {action} on {id}.")).collect();
        let named = stored.named_by_user();
        for id in stage_edits.released.iter().filter(|id| named.contains(id.as_str())) {
            reasons.push(format!("The policy names {id}, so CloudFormation refuses a template without {id}."));
            forbidden.insert((DELETE, id));
        }
        if !reasons.is_empty() && !may_lift {
            return Err(forbidden_run(survey).details(reasons).hint(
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
        if let Some(absent) = named.iter().find(|id| !survey.resources.contains_key(**id))
            && policy.must_step_aside(stage_edits)
        {
            return Err(cannot_be_put_back(survey, absent));
        }
        Ok(policy)
    }

    /// Whether the policy must be replaced while the instances are out of the stack. An import takes no policy for one
    /// update, and whether a denied `Update:Modify` stops it is unknown.
    pub fn must_step_aside(&self, stage_edits: &StageEdits) -> bool {
        let stored = Policy::parse(Some(&self.body));
        let named = stored.named_by_user();
        let lifts_modify = |id: &str| self.lifted.iter().any(|lift| lift.action == MODIFY && lift.logical_id == id);
        stage_edits.released.iter().any(|id| named.contains(id.as_str()) || lifts_modify(id))
    }

    /// Whether the run needs `--override-stack-policy`.
    pub fn lifts_more_than_lock(&self, survey: &Survey) -> bool {
        let stored = Policy::parse(Some(&self.body));
        let kind = |id: &String| survey.resources.get(id).map_or(MARKER_TYPE, |resource| &resource.kind);
        let is_of_the_user = |lift: &Lift| {
            stored.named_by_user().contains(lift.logical_id.as_str())
                || !stored.user_allows(&lift.action, &lift.logical_id, kind(&lift.logical_id))
        };
        self.lifted.iter().any(is_of_the_user)
    }
}
