//! The stack policies that are in force during a run, and after it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::baseline::Baseline;
use super::plan::Plan;
use crate::plan::policy::{Lock, ParentLock, Policy, stand_in};
use crate::plan::stages::StageGuards;
use crate::schema::INSTANCE;

impl Plan {
    /// `root` is the deployed template.
    pub fn guards<'a>(&'a self, root: &'a Value, baseline: &'a Baseline) -> StageGuards<'a> {
        let existing = baseline.physical_ids.keys().chain(&self.stage_edits.released);
        StageGuards {
            stage_edits: &self.stage_edits,
            affected: &self.affected,
            policy: self.policy.as_ref(),
            root,
            existing: existing.map(String::as_str).collect(),
        }
    }

    pub fn policy_at_planning(&self) -> Policy {
        Policy::parse(self.policy.as_ref().map(|policy| policy.body.as_str()))
    }

    /// Whether the two plans respect and lift the same. A lock comes and goes with each run, and does not count.
    pub fn has_same_policy(&self, other: &Self) -> bool {
        let lifted = |plan: &Self| plan.policy.as_ref().map(|policy| policy.lifted.clone()).unwrap_or_default();
        self.policy_at_planning().own == other.policy_at_planning().own && lifted(self) == lifted(other)
    }

    /// The logical ids of the instances that the run locks, if every change is made.
    pub fn instances_to_lock(&self) -> &[String] {
        if self.options.no_lock { &[] } else { &self.stage_edits.released }
    }

    /// The lock that the run needs until its instances are back, unless that is the one which the stack has.
    pub fn lock_while_open(&self) -> Option<Lock> {
        let lock = self.policy_at_planning().lock;
        let names_one_that_leaves = self.stage_edits.released.iter().any(|id| lock.names(id));
        let lacks_lock = !self.instances_to_lock().is_empty() && lock.whole_stack.is_none();
        if !names_one_that_leaves && !lacks_lock {
            return None;
        }
        Some(Lock {
            instances: BTreeSet::new(),
            covers_every_instance: true,
            for_parent: ParentLock::default(),
            ..lock
        })
    }

    /// What takes the place of the user's statements from `release` through `import`, if those would be in the way.
    pub fn temporary_policy(&self) -> Option<Policy> {
        let own = self.policy.as_ref().filter(|policy| policy.must_step_aside(&self.stage_edits))?;
        let spared = own.withheld.iter().filter(|(_, kind)| *kind == INSTANCE).map(|(id, _)| id.clone());
        let lock = self.lock_while_open().unwrap_or_else(|| self.policy_at_planning().lock);
        Some(Policy { own: stand_in(spared.collect()), lock })
    }

    /// Whether `live` has the statements that the plan was made under, or the temporary ones.
    pub fn expects_policy(&self, live: &Policy) -> bool {
        live.own == self.policy_at_planning().own || self.is_temporary_policy(live)
    }

    pub fn is_temporary_policy(&self, live: &Policy) -> bool {
        self.temporary_policy().is_some_and(|temporary| temporary.own == live.own)
    }
}
