//! The stored policies of a family during one update: locks that are added, and locks that are lifted.

use std::collections::{BTreeMap, BTreeSet};

use crate::aws::StackResource;
use crate::command::Command;
use crate::inspect::{Lineage, Live, Subject, descend, full_name};
use crate::judge::{Allowed, Doubt, ResourceAction, Ruling, Sender, Verdict};
use crate::plan::policy::{DELETE, Lock, ParentLock, Policy, REPLACE};
use crate::plan::stages::{PolicyChange, Starts};
use crate::problem::{Code, Problem};
use crate::schema::{NESTED_STACK, SCALING_GROUP, VOLUME_ATTACHMENT, has_something_to_lose, is_known_to_policies};
use crate::text::listed;

/// By stack id.
pub type Policies = BTreeMap<String, Policy>;

/// One stack of a family, and what the judge and the user have said of its resources.
pub struct Stakes<'a> {
    pub lineage: Lineage,
    pub live: &'a Live,
    pub policy: Policy,
    /// The logical ids of what may be neither replaced nor removed.
    pub kept: BTreeSet<String>,
    /// The logical ids of what a lock covers, and the user allows to be lost.
    lifted: BTreeSet<String>,
    /// The logical ids of what leaves the stack.
    removed: BTreeSet<String>,
}

impl<'a> Stakes<'a> {
    /// The top stack comes first.
    pub fn of_family(subject: &'a Subject, policies: &Policies, rulings: &[Ruling], allowed: &Allowed) -> Vec<Self> {
        let mut family = Vec::new();
        for (lineage, member, live) in subject.family() {
            let stored = policies.get(&live.deployed.survey.stack.id);
            let mut policy = stored.cloned().unwrap_or_else(|| Policy::parse(None));
            // A lock for the parent is left over from an earlier update, and this update brings its own.
            policy.lock.for_parent = ParentLock::default();
            let mut stakes = Self {
                lineage,
                live,
                policy,
                kept: BTreeSet::new(),
                lifted: BTreeSet::new(),
                removed: BTreeSet::new(),
            };
            stakes.sort_resources(member, rulings, allowed);
            family.push(stakes);
        }
        family
    }

    /// Fills `removed`, `kept` and `lifted`. `member` is this stack within its family.
    fn sort_resources(&mut self, member: &Subject, rulings: &[Ruling], allowed: &Allowed) {
        let live = self.live;
        let own_rulings = rulings.iter().filter(|ruling| ruling.lineage == self.lineage);
        let own_rulings = BTreeMap::from_iter(own_rulings.map(|ruling| (&ruling.resource, ruling)));
        let is_stack_named = is_within_named_unknown(&self.lineage, rulings, allowed);
        for (id, resource) in &live.deployed.survey.resources {
            let ruling = own_rulings.get(id).copied();
            if ruling.is_some_and(is_surely_removed) {
                self.removed.insert(id.clone());
            }
            if !has_something_to_lose(&resource.kind) || is_child_with_nothing_to_lose(member, live, id) {
                continue;
            }
            let is_let_go = is_stack_named || may_go(&full_name(&self.lineage, id), &resource.kind, ruling, allowed);
            if !is_let_go {
                self.kept.insert(id.clone());
                continue;
            }
            let is_at_risk = is_stack_named || ruling.is_some_and(may_be_lost);
            if is_at_risk && self.policy.lock.covers(id, &resource.kind) {
                self.lifted.insert(id.clone());
            }
        }
    }

    pub fn is_nested(&self) -> bool {
        !self.lineage.is_empty()
    }

    pub fn lifts_a_lock(&self) -> bool {
        !self.lifted.is_empty()
    }

    /// What becomes of the stored policy, if anything. A guard stands in for the top stack's policy, so there only the
    /// names of what is removed have to go.
    pub fn policy_change(&self) -> Result<Option<PolicyChange>, Problem> {
        let lock = &self.policy.lock;
        let after = lock.without(|id| self.removed.contains(id) && !self.kept.contains(id));
        let during = if self.is_nested() { self.lock_for_parent(&after)? } else { after.clone() };
        if during == *lock {
            return Ok(None);
        }
        Ok(Some(PolicyChange {
            stack_id: self.live.deployed.survey.stack.id.clone(),
            before: self.policy.body(),
            during: self.policy.with_lock(during).body(),
            after: self.policy.with_lock(after).body(),
        }))
    }

    fn lock_for_parent(&self, lock: &Lock) -> Result<Lock, Problem> {
        let deployed = &self.live.deployed;
        let resources = &deployed.survey.resources;
        let mut lock = lock.without(|id| self.lifted.contains(id));
        if self.lifted.iter().any(|id| lock.covers(id, &resources[id].kind)) {
            let name = &deployed.survey.stack.name;
            let message =
                format!("the lock of the nested stack \"{name}\" would stop the loss of {}", listed(&self.lifted));
            let problem = Problem::new(Code::StackPolicy, message).hint("Unlock that stack for this deployment:");
            return Err(problem.command(self.unlock_command()));
        }
        for id in &self.kept {
            let kind = &resources[id].kind;
            let are_all_kept =
                resources.iter().all(|(other, resource)| resource.kind != *kind || self.kept.contains(other));
            // A policy can name only the logical ids that the template spells out.
            if deployed.root()["Resources"].get(id).is_some() {
                lock.for_parent.ids.insert(id.clone());
            } else if are_all_kept && is_known_to_policies(kind) {
                lock.for_parent.types.insert(kind.clone());
            } else {
                lock.for_parent.ids.insert(format!("{id}*"));
            }
        }
        Ok(lock)
    }

    /// What the user should know of a lock that is in the way of a loss which they have allowed.
    pub fn note(&self, sender: Sender) -> Option<String> {
        if !self.lifts_a_lock() {
            return None;
        }
        let lost = listed(&self.lifted);
        Some(match sender {
            Sender::Ourselves => format!("The lock on {lost} is lifted for this update."),
            Sender::AnotherTool(_) => {
                format!("The lock on {lost} will stop your deployment. Run `{}` first.", self.unlock_command())
            }
        })
    }

    fn unlock_command(&self) -> Command {
        Command::ours("unlock").option("--stack", &self.live.deployed.survey.stack.name)
    }
}

fn is_surely_removed(ruling: &Ruling) -> bool {
    ruling.action == Some(ResourceAction::Remove) && ruling.doubt.is_none()
}

/// Whether `id` is a nested stack of `parent` that is known to hold nothing which could be lost.
fn is_child_with_nothing_to_lose(parent: &Subject, live: &Live, id: &str) -> bool {
    if live.empty_children.contains(id) {
        return true;
    }
    let child = parent.children.get(id).and_then(|child| child.subject.as_ref());
    child.and_then(Subject::live_types).is_some_and(|kinds| !kinds.into_iter().any(has_something_to_lose))
}

fn may_be_lost(ruling: &Ruling) -> bool {
    ruling.grounds.iter().any(|ground| !matches!(ground.verdict, Verdict::Ordinary | Verdict::Restarts))
}

/// Whether a resource that has something to lose may be replaced or removed.
fn may_go(name: &str, kind: &str, ruling: Option<&Ruling>, allowed: &Allowed) -> bool {
    if allowed.may_replace(name) {
        return true;
    }
    let action = ruling.and_then(|ruling| ruling.action);
    match kind {
        VOLUME_ATTACHMENT => ruling.is_some_and(|ruling| may_detach(ruling, allowed)),
        // A flag that lets the instances of a group restart lets the group be replaced, and never removed.
        SCALING_GROUP => action != Some(ResourceAction::Remove) && allowed.may_restart(name),
        _ => false,
    }
}

/// Whether an attachment that the user has not named may go, which detaches its volume.
fn may_detach(attachment: &Ruling, allowed: &Allowed) -> bool {
    let judge_objects = !attachment.grounds.is_empty();
    if judge_objects {
        return false;
    }
    match attachment.action {
        Some(ResourceAction::Remove) => true,
        // The attachment follows an instance or a volume that is replaced, which the user must have allowed.
        Some(ResourceAction::Replace) => !allowed.replacements.is_empty(),
        _ => false,
    }
}

/// Whether the user has named this nested stack, or one above it, for what the judge could not see in there.
fn is_within_named_unknown(lineage: &[String], rulings: &[Ruling], allowed: &Allowed) -> bool {
    let names = (1..=lineage.len()).map(|depth| lineage[..depth].join("/"));
    names.filter(|name| allowed.may_replace(name)).any(|name| {
        let is_about_stack = |ruling: &Ruling| {
            ruling.grounds.iter().any(|ground| ground.other_name.as_ref() == Some(&name) || ruling.name() == name)
        };
        rulings.iter().any(is_about_stack)
    })
}

/// Whether the stored policies of `subject` keep the resource of `ruling`, or all that a nested stack holds.
pub fn is_locked(subject: &Subject, policies: &Policies, ruling: &Ruling) -> bool {
    let may_be_removed = ruling.grounds.iter().any(|ground| ground.property.is_none());
    let is_of_unread_child = matches!(ruling.doubt, Some(Doubt::Unread(_)));
    let inside = descend(&ruling.lineage, &ruling.resource);
    for (lineage, _, live) in subject.family() {
        let survey = &live.deployed.survey;
        let policy = policies.get(&survey.stack.id);
        for (id, StackResource { kind, .. }) in &survey.resources {
            let is_at_stake = if is_of_unread_child {
                lineage.starts_with(&inside) && has_something_to_lose(kind) && kind != NESTED_STACK
            } else {
                lineage == ruling.lineage && *id == ruling.resource
            };
            let allows = |action| policy.is_none_or(|policy| policy.allows(action, id, kind));
            if is_at_stake && (allows(REPLACE) || (may_be_removed && allows(DELETE))) {
                return false;
            }
        }
    }
    true
}

pub fn policy_changes(stakes: &[Stakes]) -> Result<Vec<PolicyChange>, Problem> {
    stakes.iter().filter_map(|stack| stack.policy_change().transpose()).collect()
}

/// When each instance that may not be interrupted was last started.
pub fn starts(stakes: &[Stakes], allowed: &Allowed) -> Starts {
    let mut starts = Starts::new();
    for Stakes { lineage, live, kept, .. } in stakes {
        for (id, instance) in live.deployed.survey.instances.iter().filter(|(_, instance)| instance.is_alive()) {
            if kept.contains(id) && !allowed.may_restart(&full_name(lineage, id)) {
                starts.insert(instance.id.clone(), instance.launch_time);
            }
        }
    }
    starts
}
