//! The stack policies that are in force during a run.

use serde_json::Value;

use super::plan::Plan;
use crate::plan::stages::{AffectedResources, Allowance, MODIFY, Outcome, Stage, guard, lets_modify, within_limit};
use crate::schema::INSTANCE;

impl Plan {
    /// The policy for a doubtful update of the template `root`. It lets nothing be modified that the stack's own does
    /// not, unless that is lifted.
    pub fn guard(&self, root: &Value, stage: Stage, outcome: &Outcome) -> String {
        let policy_for = |affected: &AffectedResources| {
            let touched =
                affected.modifiable(&self.stage_edits).chain(self.stage_edits.updated_volumes(stage, outcome));
            let modifiable = touched.filter(|id| lets_modify(self.policy.as_ref(), id, affected));
            guard(&self.stage_edits, affected, stage, outcome, modifiable)
        };
        within_limit(&self.affected, &self.stage_edits, root, policy_for)
    }

    /// What takes the place of the stack's own policy from `release` through `import`, if that would be in the way.
    pub fn temporary_policy(&self) -> Option<String> {
        let own = self.policy.as_ref().filter(|policy| policy.must_step_aside(&self.stage_edits))?;
        let spared = own.withheld.iter().filter(|(_, kind)| *kind == INSTANCE).map(|(id, _)| id);
        Some(Allowance::default().types(MODIFY, [INSTANCE]).sparing(spared).document().to_string())
    }

    /// Whether `live` is the policy that the plan was made under, or the temporary one.
    pub fn expects_policy(&self, live: Option<&String>) -> bool {
        let own = self.policy.as_ref().map(|policy| &policy.body);
        live.map(|text| parsed(text)) == own.map(|text| parsed(text))
            || live.is_some_and(|live| self.is_temporary_policy(live))
    }

    pub fn is_temporary_policy(&self, live: &str) -> bool {
        self.temporary_policy().is_some_and(|temporary| parsed(&temporary) == parsed(live))
    }
}

fn parsed(policy: &str) -> Option<Value> {
    serde_json::from_str(policy).ok()
}
