//! The statements of a stack policy: writing them, and working out what they allow.
//!
//! Each policy that this tool writes is what the stack allows anyway, followed by explicit denials. A Deny is
//! documented to win and the last statement has been seen to, while a default denial can be void: ids and types are
//! judged apart.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::schema::INSTANCE;
use crate::template::intrinsic::one_or_many;
use crate::text::fits;

/// CloudFormation's limit on a stack policy, in bytes.
pub const POLICY_LIMIT: usize = 16_384;

pub const MODIFY: &str = "Update:Modify";
pub const REPLACE: &str = "Update:Replace";
pub const DELETE: &str = "Update:Delete";
pub const ACTIONS: [&str; 3] = [MODIFY, REPLACE, DELETE];
const ANY_ACTION: &str = "Update:*";
const ID_PREFIX: &str = "LogicalResourceId/";

/// The resources that a statement is about.
#[derive(Clone, Debug, PartialEq)]
pub enum Reach {
    Everything,
    /// CloudFormation refuses a policy, and later a template, if the template lacks one of these logical ids.
    Ids(BTreeSet<String>),
    /// CloudFormation refuses a policy with a type that the region lacks.
    Types(BTreeSet<String>),
}

impl Reach {
    pub fn types(kinds: &[&str]) -> Self {
        Self::Types(kinds.iter().map(ToString::to_string).collect())
    }

    /// The reach of `statement`, if that is exactly what `denial` writes for `actions`.
    pub fn of_denial(statement: &Value, actions: &[&str]) -> Option<Self> {
        let texts = |list| one_or_many(list).iter().filter_map(Value::as_str);
        let reach = match statement.pointer("/Condition/StringEquals/ResourceType") {
            Some(kinds) => Self::Types(texts(kinds).map(str::to_owned).collect()),
            None => Self::Ids(texts(&statement["Resource"]).filter_map(id_in).map(str::to_owned).collect()),
        };
        if denial(actions, &reach).as_ref() == Some(statement) { Some(reach) } else { None }
    }
}

fn id_in(pattern: &str) -> Option<&str> {
    pattern.strip_prefix(ID_PREFIX)
}

/// `None` if the statement would reach nothing.
fn statement(effect: &str, action: Value, reach: &Reach) -> Option<Value> {
    let mut statement = json!({ "Effect": effect, "Action": action, "Principal": "*", "Resource": "*" });
    match reach {
        Reach::Ids(names) | Reach::Types(names) if names.is_empty() => return None,
        Reach::Everything => {}
        Reach::Ids(ids) => statement["Resource"] = ids.iter().map(|id| format!("{ID_PREFIX}{id}")).collect(),
        Reach::Types(kinds) => statement["Condition"] = json!({ "StringEquals": { "ResourceType": kinds } }),
    }
    Some(statement)
}

/// `None` if the statement would reach nothing.
pub fn denial(actions: &[&str], reach: &Reach) -> Option<Value> {
    statement("Deny", json!(actions), reach)
}

/// What a stack without a policy allows.
pub fn allowing_everything() -> Value {
    json!({ "Statement": [statement("Allow", ANY_ACTION.into(), &Reach::Everything)] })
}

pub fn followed_by(mut allowed: Value, denials: impl IntoIterator<Item = Value>) -> Value {
    let statements = one_or_many(&allowed["Statement"]).iter().cloned().chain(denials);
    allowed["Statement"] = statements.collect();
    allowed
}

/// What takes the place of a policy that is in the way of an import. A run that an earlier release left open is
/// recognised by this text.
pub fn stand_in(spared_instances: BTreeSet<String>) -> Value {
    let allowance = statement("Allow", MODIFY.into(), &Reach::types(&[INSTANCE]));
    let sparing = statement("Deny", ANY_ACTION.into(), &Reach::Ids(spared_instances));
    followed_by(json!({ "Statement": [allowance] }), sparing)
}

/// The logical ids that a policy spells out, with no wildcard.
pub fn named_ids(policy: &Value) -> BTreeSet<&str> {
    let statements = one_or_many(&policy["Statement"]).iter();
    let patterns = statements.flat_map(|statement| ["Resource", "NotResource"].map(|key| one_or_many(&statement[key])));
    let ids = patterns.flatten().filter_map(Value::as_str).filter_map(id_in);
    ids.filter(|id| !id.contains('*')).collect()
}

/// The strictest reading: all is denied that no statement allows, and a Deny wins.
pub fn allows(policy: &Value, action: &str, logical_id: &str, kind: &str) -> bool {
    let resource = format!("{ID_PREFIX}{logical_id}");
    let applies = |statement: &&Value| {
        selects(statement, "Action", action)
            && selects(statement, "Resource", &resource)
            && meets_conditions(statement, kind)
    };
    let effects: Vec<_> =
        one_or_many(&policy["Statement"]).iter().filter(applies).map(|found| &found["Effect"]).collect();
    effects.iter().any(|effect| *effect == "Allow") && effects.iter().all(|effect| *effect != "Deny")
}

/// Whether the statement's `key`, or its opposite such as `NotAction`, takes `text` in.
fn selects(statement: &Value, key: &str, text: &str) -> bool {
    match (statement.get(key), statement.get(format!("Not{key}"))) {
        (Some(patterns), _) => matches_any(patterns, text),
        (None, Some(patterns)) => !matches_any(patterns, text),
        (None, None) => true,
    }
}

fn meets_conditions(statement: &Value, kind: &str) -> bool {
    let Some(conditions) = statement["Condition"].as_object() else { return true };
    conditions.iter().all(|(operator, test)| {
        let is_listed = matches_any(&test["ResourceType"], kind);
        if operator.contains("Not") { !is_listed } else { is_listed }
    })
}

fn matches_any(patterns: &Value, text: &str) -> bool {
    let mut patterns = one_or_many(patterns).iter().filter_map(Value::as_str);
    patterns.any(|pattern| fits(text, &pattern.split('*').collect::<Vec<_>>()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deny_wins_and_silence_denies() {
        let policy = json!({ "Statement": [
            { "Effect": "Deny", "Action": ["Update:Delete"], "Resource": "*",
              "Condition": { "StringLike": { "ResourceType": ["AWS::EC2::*"] } } },
            { "Effect": "Allow", "NotAction": "Update:Replace", "NotResource": "LogicalResourceId/Db*" },
        ]});
        assert!(allows(&policy, MODIFY, "Web", INSTANCE));
        assert!(!allows(&policy, DELETE, "Web", INSTANCE));
        assert!(allows(&policy, DELETE, "Alerts", "AWS::SNS::Topic"));
        assert!(!allows(&policy, MODIFY, "Db1", INSTANCE));
    }
}
