//! Putting the lock into the policies of a stack and of those nested in it, and taking it out.

use anyhow::Result;
use serde_json::Value;

use crate::aws::Aws;
use crate::plan::{MARKER, is_locked, locked, open_run, unlocked};
use crate::problem::{Code, Problem};
use crate::schema::{INSTANCE, NESTED_STACK, VOLUME};

pub struct StackLock {
    pub id: String,
    /// Null if the stack has none.
    policy: Value,
    /// The logical ids of its nested stacks that have an instance or a volume, at any depth.
    children: Vec<String>,
    has_servers: bool,
}

/// Null if the stack has none.
pub async fn read_policy(aws: &Aws, stack_id: &str) -> Result<Value> {
    let Some(body) = aws.stack_policy(stack_id).await? else { return Ok(Value::Null) };
    let unreadable = || {
        Problem::new(Code::StackPolicy, "the stack's policy cannot be read as JSON")
            .hint("Set it again with `aws cloudformation set-stack-policy`.")
    };
    Ok(serde_json::from_str(&body).ok().filter(Value::is_object).ok_or_else(unreadable)?)
}

impl StackLock {
    /// The stack, and then all that are nested in it. A run that is open expects the policy that it began under.
    pub async fn read_family(aws: &Aws, stack_id: &str) -> Result<Vec<Self>> {
        let (resources, policy) = tokio::join!(aws.resources(stack_id), read_policy(aws, stack_id));
        let (resources, policy) = (resources?, policy?);
        let has_servers = resources.values().any(|resource| resource.kind == INSTANCE || resource.kind == VOLUME);
        let mut own = Self { id: stack_id.to_owned(), policy, children: Vec::new(), has_servers };
        if resources.contains_key(MARKER) {
            return Err(open_run(own.name(), &aws.template(stack_id).await?).into());
        }
        let mut descendants = Vec::new();
        for (logical_id, child) in resources.iter().filter(|(_, resource)| resource.kind == NESTED_STACK) {
            let family = Box::pin(Self::read_family(aws, &child.physical_id)).await?;
            if family.iter().any(|stack| stack.has_servers) {
                own.children.push(logical_id.clone());
            }
            descendants.extend(family);
        }
        Ok([own].into_iter().chain(descendants).collect())
    }

    pub fn name(&self) -> &str {
        self.id.split('/').nth(1).unwrap_or(&self.id)
    }

    pub fn is_locked(&self) -> bool {
        is_locked(&self.policy)
    }

    /// The policy that the stack needs to be locked or unlocked, unless it has that already.
    pub fn policy_for(&self, is_to_be_locked: bool) -> Option<Value> {
        let wanted = if is_to_be_locked { locked(&self.policy, &self.children) } else { unlocked(&self.policy) };
        (wanted != self.policy).then_some(wanted)
    }

    pub async fn set(&mut self, aws: &Aws, is_to_be_locked: bool) -> Result<()> {
        if let Some(policy) = self.policy_for(is_to_be_locked) {
            aws.set_stack_policy(&self.id, &policy.to_string()).await?;
            self.policy = policy;
        }
        Ok(())
    }
}
