//! A lock that would stop a loss which the user has allowed.

use std::collections::BTreeSet;

use super::family::Lineage;
use super::rest::{Rest, Sender};
use crate::diff::ResourceAction;
use crate::inspect::Survey;
use crate::plan::{Allowed, LockLift, Policy};
use crate::problem::{Code, Problem, shell_word};
use crate::text::listed;

pub struct LockInTheWay<'a> {
    survey: &'a Survey,
    policy: &'a Policy,
    is_nested: bool,
    /// The logical ids that the lock covers, and that may be replaced or removed.
    lost: BTreeSet<&'a str>,
    /// Those of them that leave the stack.
    removed: BTreeSet<&'a str>,
}

impl<'a> LockInTheWay<'a> {
    pub fn find(
        survey: &'a Survey,
        policy: &'a Policy,
        lineage: &Lineage,
        rest: &Rest,
        allowed: &Allowed,
    ) -> Option<Self> {
        let losses = rest.losses();
        let is_removed = |id: &str| {
            let mut own = rest.changes.iter().filter(|change| change.origin.nested_in == *lineage);
            own.any(|change| change.resource == id && change.action == ResourceAction::Remove)
        };
        let may_lose_anything = (1..=lineage.len()).any(|depth| allowed.may_replace(&lineage[..depth].join("/")));
        let mut lost = BTreeSet::new();
        for (id, resource) in &survey.resources {
            let may_go = losses.contains(&(lineage, id)) || may_lose_anything && policy.lock.instances.contains(id);
            if may_go && policy.lock.covers(id, &resource.kind) {
                lost.insert(id.as_str());
            }
        }
        if lost.is_empty() {
            return None;
        }
        let removed = lost.iter().copied().filter(|id| is_removed(id)).collect();
        Some(Self { survey, policy, is_nested: !lineage.is_empty(), lost, removed })
    }

    /// A guard stands in for the top stack's policy, so there only the names of what is removed have to go. No guard
    /// reaches into a nested stack.
    pub fn lift(&self) -> Result<Option<LockLift>, Problem> {
        let lock = &self.policy.lock;
        let after = lock.without(|id| self.removed.contains(id));
        let during = if self.is_nested { lock.without(|id| self.lost.contains(id)) } else { after.clone() };
        let is_still_covered = |id: &&str| during.covers(id, &self.survey.resources[*id].kind);
        if self.is_nested && self.lost.iter().any(is_still_covered) {
            let name = &self.survey.stack.name;
            let message =
                format!("the lock of the nested stack \"{name}\" would stop the loss of {}", listed(&self.lost));
            let problem = Problem::new(Code::StackPolicy, message).hint("Unlock that stack for this deployment:");
            return Err(problem.command(self.unlock_command()));
        }
        if during == *lock {
            return Ok(None);
        }
        Ok(Some(LockLift {
            stack_id: self.survey.stack.id.clone(),
            before: self.policy.body(),
            during: self.policy.with_lock(during).body(),
            after: self.policy.with_lock(after).body(),
        }))
    }

    pub fn note(&self, sender: Sender) -> String {
        let lost = listed(&self.lost);
        match sender {
            Sender::Ourselves => format!("The lock on {lost} is lifted for this update."),
            Sender::AnotherTool => {
                format!("The lock on {lost} will stop your deployment. Run `{}` first.", self.unlock_command())
            }
        }
    }

    fn unlock_command(&self) -> String {
        format!("cfn-inplace unlock --stack {}", shell_word(&self.survey.stack.name))
    }
}
