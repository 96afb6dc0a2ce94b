//! `lock` and `unlock`: the lock on a whole stack, and on those nested in it.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::aws::{Aws, Stack, name_of_stack};
use crate::inspect::{MARKER, find_stack, unless_refused};
use crate::plan::{Lock, ParentLock, Plan, Policy, WholeStack, check_is_at_rest, open_run};
use crate::run::{State, Store, read_policy};
use crate::schema::{INSTANCE, NESTED_STACK, VOLUME, holds_data, is_known_to_policies};
use crate::session::planning::already_open;

pub struct StackLock {
    stack: Stack,
    policy: Policy,
    /// What there is to lock besides instances and volumes.
    contents: WholeStack,
    has_something_to_lose: bool,
}

impl StackLock {
    /// The stack, and then all that are nested in it. A stack with an open run is refused, since the run has its
    /// policy in hand.
    pub async fn read_family(aws: &Aws, store: &Store, name: &str) -> Result<Vec<Self>> {
        Self::read_below(aws, &Vec::from_iter(store.open_runs()), name).await
    }

    async fn read_below(aws: &Aws, open_runs: &[State], name: &str) -> Result<Vec<Self>> {
        let stack = find_stack(aws, name).await?;
        let is_in_stack = |state: &&State| {
            state.is_of_stack(&stack.id) || state.policy_changes.iter().any(|change| change.stack_id == stack.id)
        };
        if let Some(state) = open_runs.iter().find(is_in_stack) {
            return Err(already_open(state).into());
        }
        let (resources, policy) = tokio::try_join!(aws.resources(&stack.id), read_policy(aws, &stack.id))?;
        let policy = policy.disown_unless(|id| resources.get(id).is_none_or(|resource| resource.kind == NESTED_STACK));
        if resources.contains_key(MARKER) {
            return Err(open_run(&stack.name, &aws.template(&stack.id).await?).into());
        }
        // During an update, GetStackPolicy may give the temporary policy.
        check_is_at_rest(&stack)?;
        let kinds = BTreeSet::from_iter(resources.values().map(|resource| resource.kind.as_str()));
        let is_data =
            |kind: &&str| holds_data(kind) && is_known_to_policies(kind) && ![NESTED_STACK, VOLUME].contains(kind);
        let mut contents = WholeStack::default();
        contents.data_types.extend(kinds.iter().copied().filter(is_data).map(str::to_owned));
        let has_something_to_lose =
            kinds.contains(INSTANCE) || kinds.contains(VOLUME) || !contents.data_types.is_empty();
        let mut descendants = Vec::new();
        for (logical_id, child) in resources.iter().filter(|(_, resource)| resource.kind == NESTED_STACK) {
            let below = Box::pin(Self::read_below(aws, open_runs, &child.physical_id)).await?;
            if below.iter().any(|stack| stack.has_something_to_lose) {
                contents.children.insert(logical_id.clone());
            }
            descendants.extend(below);
        }
        let mut family = vec![Self { stack, policy, contents, has_something_to_lose }];
        family.extend(descendants);
        Ok(family)
    }

    pub fn name(&self) -> &str {
        &self.stack.name
    }

    pub fn lock(&self) -> &Lock {
        &self.policy.lock
    }

    /// The lock on everything, which covers the instances that runs have locked without naming them.
    pub fn whole(&self) -> Lock {
        Lock { whole_stack: Some(self.contents.clone()), ..Lock::default() }
    }

    pub async fn set(&mut self, aws: &Aws, lock: Lock) -> Result<()> {
        let policy = self.policy.with_lock(lock);
        if policy != self.policy {
            aws.set_stack_policy(&self.stack.id, &policy.body()).await?;
            self.policy = policy;
        }
        Ok(())
    }
}

/// Takes off the lock that a run has added to a stack, and leaves what was locked before that run.
pub async fn unlock_after(aws: &Aws, plan: &Plan) -> Result<()> {
    let policy = read_policy(aws, &plan.stack.id).await?;
    let is_added =
        |id: &str| plan.instances_to_lock().iter().any(|locked| locked == id) && !plan.locked_before.contains(id);
    let lock = policy.lock.without(is_added);
    if lock != policy.lock {
        aws.set_stack_policy(&plan.stack.id, &policy.with_lock(lock).body()).await?;
    }
    Ok(())
}

/// What a deployment that was cut short has left in the stacks nested in one, at any depth.
#[derive(Default)]
pub struct NestedLeftovers {
    /// The ids of the nested stacks that have an open run.
    pub with_open_run: Vec<String>,
    /// The names of the nested stacks that are locked for an update of their parent.
    pub locked: Vec<String>,
}

impl NestedLeftovers {
    /// A nested stack that may not be read is passed over.
    pub async fn find(aws: &Aws, parent: &str) -> Result<Self> {
        let mut found = Self::default();
        let mut unread = vec![aws.resources(parent).await?];
        while let Some(resources) = unread.pop() {
            for child in resources.into_values().filter(|resource| resource.kind == NESTED_STACK) {
                let id = child.physical_id;
                let Some(own) = unless_refused(aws.resources(&id).await)? else { continue };
                if own.contains_key(MARKER) {
                    found.with_open_run.push(id.clone());
                }
                let policy = unless_refused(read_policy(aws, &id).await)?;
                if policy.is_some_and(|policy| policy.lock.for_parent != ParentLock::default()) {
                    found.locked.push(name_of_stack(&id).to_owned());
                }
                unread.push(own);
            }
        }
        Ok(found)
    }
}
