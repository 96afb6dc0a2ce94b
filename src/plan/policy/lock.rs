//! The lock: statements at the end of a stack's policy, with which CloudFormation itself refuses to lose a server.
//!
//! A policy has no field for a comment. So a statement of the lock is written twice in a row, which tells it from one
//! that the user wrote. Only the first two statements of `WholeStack` stand once, as in version 1.

use std::collections::BTreeSet;

use serde_json::Value;

use super::statements::{
    DELETE, POLICY_LIMIT, REPLACE, Reach, allowing_everything, allows, denial, followed_by, named_ids,
};
use crate::schema::{INSTANCE, VOLUME};
use crate::template::intrinsic::one_or_many;

const LOSSES: [&str; 2] = [REPLACE, DELETE];
/// The order tells the statements of a `ParentLock` from the others.
const LOSSES_BY_PARENT: [&str; 2] = [DELETE, REPLACE];

/// A stack's policy, with the lock taken apart from the rest.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    /// The user's own statements. A stack that has none allows everything.
    pub own: Value,
    pub lock: Lock,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lock {
    /// The logical ids of the instances that runs have changed, and that cannot be replaced.
    pub instances: BTreeSet<String>,
    /// No instance can be replaced. An open run locks by type, since its templates may lack an instance.
    pub covers_every_instance: bool,
    pub whole_stack: Option<WholeStack>,
    pub for_parent: ParentLock,
}

/// What a nested stack may not lose while an update of its parent can reach it. No policy of the parent protects it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ParentLock {
    pub ids: BTreeSet<String>,
    /// For the resources that a macro generates, which a policy cannot name.
    pub types: BTreeSet<String>,
}

/// What the `lock` command sets: no instance or volume can be replaced or deleted, nor any of these.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WholeStack {
    /// The types of the stack's other resources that hold data.
    pub data_types: BTreeSet<String>,
    /// The logical ids of nested stacks. A child's own policy does not keep its parent from deleting the child.
    pub children: BTreeSet<String>,
}

impl Lock {
    pub fn is_set(&self) -> bool {
        *self != Self::default()
    }

    /// Whether CloudFormation is told not to replace this resource.
    pub fn covers(&self, logical_id: &str, kind: &str) -> bool {
        let document = followed_by(allowing_everything(), self.statements());
        !allows(&document, REPLACE, logical_id, kind)
    }

    /// CloudFormation refuses a template that lacks a logical id which the lock names.
    pub fn names(&self, logical_id: &str) -> bool {
        self.instances.contains(logical_id)
            || self.for_parent.ids.contains(logical_id)
            || self.whole_stack.as_ref().is_some_and(|whole| whole.children.contains(logical_id))
    }

    /// The same lock, naming none of the logical ids that are `dropped`.
    pub fn without(&self, dropped: impl Fn(&str) -> bool) -> Self {
        let mut lock = self.clone();
        lock.instances.retain(|id| !dropped(id));
        lock.for_parent.ids.retain(|id| !dropped(id));
        if let Some(whole) = &mut lock.whole_stack {
            whole.children.retain(|id| !dropped(id));
        }
        lock
    }

    fn statements(&self) -> Vec<Value> {
        let mut once = Vec::new();
        let mut twice = Vec::new();
        if let Some(whole) = &self.whole_stack {
            once.extend(denial(&LOSSES, &servers()));
            once.extend(denial(&LOSSES, &Reach::Ids(whole.children.clone())));
            twice.extend(denial(&LOSSES, &Reach::Types(whole.data_types.clone())));
        }
        if self.covers_every_instance {
            twice.extend(denial(&[REPLACE], &Reach::types(&[INSTANCE])));
        }
        twice.extend(denial(&[REPLACE], &Reach::Ids(self.instances.clone())));
        twice.extend(denial(&LOSSES_BY_PARENT, &Reach::Ids(self.for_parent.ids.clone())));
        twice.extend(denial(&LOSSES_BY_PARENT, &Reach::Types(self.for_parent.types.clone())));
        let doubled = twice.into_iter().flat_map(|statement| [statement.clone(), statement]);
        once.into_iter().chain(doubled).collect()
    }

    /// Takes in the part of the lock that `statements` start with, and returns how many of them that is.
    fn absorb(&mut self, statements: &[Value]) -> usize {
        let reach_at = |position: usize, actions: &[&str]| Reach::of_denial(statements.get(position)?, actions);
        let is_last_of_its_kind = !statements.iter().skip(1).any(|later| Some(later) == statements.first());
        if reach_at(0, &LOSSES) == Some(servers()) && is_last_of_its_kind {
            let whole = self.whole_stack.get_or_insert_default();
            let Some(Reach::Ids(children)) = reach_at(1, &LOSSES) else { return 1 };
            whole.children = children;
            return 2;
        }
        let is_written_twice = statements.first() == statements.get(1);
        if !is_written_twice {
            return 0;
        }
        if let Some(reach) = reach_at(0, &LOSSES_BY_PARENT) {
            match reach {
                Reach::Ids(ids) => self.for_parent.ids = ids,
                Reach::Types(kinds) => self.for_parent.types = kinds,
                Reach::Everything => return 0,
            }
            return 2;
        }
        match (reach_at(0, &[REPLACE]), reach_at(0, &LOSSES), &mut self.whole_stack) {
            (Some(Reach::Ids(ids)), _, _) => self.instances.extend(ids),
            (Some(reach), _, _) if reach == Reach::types(&[INSTANCE]) => self.covers_every_instance = true,
            (_, Some(Reach::Types(kinds)), Some(whole)) => whole.data_types = kinds,
            _ => return 0,
        }
        2
    }
}

/// By type, so that the lock covers instances and volumes that are added later.
fn servers() -> Reach {
    Reach::types(&[INSTANCE, VOLUME])
}

impl Policy {
    /// `body` is what GetStackPolicy gives. A stored `{}` is no policy.
    pub fn parse(body: Option<&str>) -> Self {
        let mut own: Value = body.and_then(|body| serde_json::from_str(body).ok()).unwrap_or_default();
        let mut lock = Lock::default();
        if own.get("Statement").is_none() {
            return Self { own: allowing_everything(), lock };
        }
        let mut users_own = Vec::new();
        let mut rest = one_or_many(&own["Statement"]);
        while let Some(first) = rest.first() {
            let taken = lock.absorb(rest);
            if taken == 0 {
                users_own.push(first.clone());
            }
            rest = &rest[taken.max(1)..];
        }
        own["Statement"] = users_own.into();
        Self { own, lock }
    }

    /// The statements of a whole-stack lock are a natural thing to write. Such statements are the user's if they name
    /// anything but nested stacks.
    pub fn disown_unless(mut self, is_nested_stack: impl Fn(&String) -> bool) -> Self {
        if let Some(whole) = self.lock.whole_stack.take_if(|whole| !whole.children.iter().all(is_nested_stack)) {
            self.own = followed_by(self.own, Lock { whole_stack: Some(whole), ..Lock::default() }.statements());
        }
        self
    }

    pub fn with_lock(&self, lock: Lock) -> Self {
        Self { own: self.own.clone(), lock }
    }

    /// The text to store. A few hundred logical ids do not fit, and are then locked by their type.
    pub fn body(&self) -> String {
        let body = self.document().to_string();
        if body.len() <= POLICY_LIMIT || self.lock.instances.is_empty() {
            return body;
        }
        self.with_lock(Lock { instances: BTreeSet::new(), covers_every_instance: true, ..self.lock.clone() }).body()
    }

    fn document(&self) -> Value {
        followed_by(self.own.clone(), self.lock.statements())
    }

    pub fn allows(&self, action: &str, logical_id: &str, kind: &str) -> bool {
        allows(&self.document(), action, logical_id, kind)
    }

    /// As `allows`, leaving the lock aside.
    pub fn user_allows(&self, action: &str, logical_id: &str, kind: &str) -> bool {
        allows(&self.own, action, logical_id, kind)
    }

    /// The logical ids that the user's own statements spell out.
    pub fn named_by_user(&self) -> BTreeSet<&str> {
        named_ids(&self.own)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::statements::MODIFY;
    use super::*;
    use crate::schema::NESTED_STACK;

    const DATABASE: &str = "AWS::RDS::DBInstance";

    fn set(name: &str) -> BTreeSet<String> {
        [name.to_owned()].into()
    }

    fn whole_stack() -> Lock {
        Lock { whole_stack: Some(WholeStack { data_types: set(DATABASE), children: set("Child") }), ..Lock::default() }
    }

    #[test]
    fn the_whole_lock_denies_only_the_loss_of_servers_data_and_their_stacks() {
        let policy = Policy::parse(None).with_lock(whole_stack());
        for (action, id, kind, is_allowed) in [
            (REPLACE, "Web", INSTANCE, false),
            (DELETE, "Data", VOLUME, false),
            (REPLACE, "Orders", DATABASE, false),
            (DELETE, "Child", NESTED_STACK, false),
            (MODIFY, "Web", INSTANCE, true),
            (MODIFY, "Child", NESTED_STACK, true),
            (DELETE, "Network", NESTED_STACK, true),
            (REPLACE, "Topic", "AWS::SNS::Topic", true),
        ] {
            assert_eq!(policy.allows(action, id, kind), is_allowed, "{action} {id}");
        }
    }

    #[test]
    fn a_statement_of_the_user_is_never_taken_for_the_lock_however_alike() {
        let alike = [Reach::Ids(set("Web")), Reach::types(&[INSTANCE])].map(|reach| denial(&[REPLACE], &reach));
        for statement in alike {
            let own = Policy::parse(Some(&followed_by(allowing_everything(), statement).to_string()));
            assert!(!own.lock.is_set());
            for lock in [
                Lock { instances: set("Web"), ..Lock::default() },
                Lock { covers_every_instance: true, ..Lock::default() },
                Lock { instances: set("Web"), ..whole_stack() },
            ] {
                let locked = own.with_lock(lock);
                assert_eq!(Policy::parse(Some(&locked.body())), locked);
            }
        }
    }

    #[test]
    fn an_empty_document_is_no_policy() {
        assert_eq!(Policy::parse(Some(&json!({}).to_string())), Policy::parse(None));
    }

    #[test]
    fn more_ids_than_fit_are_locked_by_type() {
        let instances = (0..400).map(|number| format!("Server{number}")).collect();
        let body = Policy::parse(None).with_lock(Lock { instances, ..Lock::default() }).body();
        assert!(body.len() <= POLICY_LIMIT && Policy::parse(Some(&body)).lock.covers("Server399", INSTANCE));
    }
}
