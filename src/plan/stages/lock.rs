//! The lock: statements in a stack's policy that make CloudFormation itself keep instances and volumes.

use serde_json::{Value, json};

use super::guard::{Allowance, DELETE, REPLACE};
use crate::schema::{INSTANCE, VOLUME};
use crate::template::intrinsic::one_or_many;

fn denial(resources: Value) -> Value {
    json!({ "Effect": "Deny", "Action": [REPLACE, DELETE], "Principal": "*", "Resource": resources })
}

/// By type, so that it covers instances and volumes that are added later.
fn lock_statement() -> Value {
    let mut statement = denial("*".into());
    statement["Condition"] = json!({ "StringEquals": { "ResourceType": [INSTANCE, VOLUME] } });
    statement
}

pub fn is_locked(policy: &Value) -> bool {
    one_or_many(&policy["Statement"]).contains(&lock_statement())
}

/// `policy` with the lock. Null is a stack that has no policy. A child's policy does not keep its parent from deleting
/// it, so `children` are the logical ids of the nested stacks that must stay too.
pub fn locked(policy: &Value, children: &[String]) -> Value {
    let mut policy = if policy.is_null() { Allowance::default().all("Update:*").document() } else { unlocked(policy) };
    let mut statements = one_or_many(&policy["Statement"]).to_vec();
    // They come last: a Deny is documented to win, and the last statement has been seen to.
    statements.push(lock_statement());
    if !children.is_empty() {
        statements.push(denial(children.iter().map(|id| format!("LogicalResourceId/{id}")).collect()));
    }
    policy["Statement"] = statements.into();
    policy
}

pub fn unlocked(policy: &Value) -> Value {
    let mut statements = one_or_many(&policy["Statement"]).to_vec();
    let Some(at) = statements.iter().position(|statement| *statement == lock_statement()) else {
        return policy.clone();
    };
    statements.remove(at);
    let is_of_children = |next: &Value| next["Resource"].is_array() && *next == denial(next["Resource"].clone());
    if statements.get(at).is_some_and(is_of_children) {
        statements.remove(at);
    }
    let mut policy = policy.clone();
    policy["Statement"] = statements.into();
    policy
}

#[cfg(test)]
mod tests {
    use super::super::guard::MODIFY;
    use super::super::policy::allows;
    use super::*;
    use crate::schema::NESTED_STACK;

    #[test]
    fn the_lock_denies_only_the_loss_of_instances_volumes_and_their_stacks() {
        let policy = locked(&Value::Null, &["Child".to_owned()]);
        for (action, id, kind, is_allowed) in [
            (REPLACE, "Web", INSTANCE, false),
            (DELETE, "Data", VOLUME, false),
            (DELETE, "Child", NESTED_STACK, false),
            (MODIFY, "Web", INSTANCE, true),
            (MODIFY, "Child", NESTED_STACK, true),
            (DELETE, "Network", NESTED_STACK, true),
            (REPLACE, "Topic", "AWS::SNS::Topic", true),
        ] {
            assert_eq!(allows(&policy, action, id, kind), is_allowed, "{action} {id}");
        }
    }

    #[test]
    fn unlocking_gives_the_users_own_policy_back() {
        let own = Allowance::default().all(MODIFY).sparing(&["Db".to_owned()]).document();
        let twice = locked(&locked(&own, &["Old".to_owned()]), &["Child".to_owned()]);
        assert!(is_locked(&twice) && !is_locked(&own));
        assert_eq!(unlocked(&twice), own);
    }
}
