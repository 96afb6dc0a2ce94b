//! The guard: a policy for one update, under which CloudFormation refuses what the update must not do.

use std::collections::{BTreeMap, BTreeSet};

use super::statements::{POLICY_LIMIT, Reach, allowing_everything, denial, followed_by};
use crate::schema::is_known_to_policies;

/// A guard takes the place of the stack's policy, so it has to deny all that the stack's policy does.
#[derive(Default)]
pub struct Guard<'a> {
    /// The actions that are denied on every resource.
    pub denied_everywhere: Vec<&'static str>,
    /// Each resource on which something is denied, and each that the update needs to change.
    pub resources: Vec<Guarded<'a>>,
}

/// A resource that the stack has.
pub struct Guarded<'a> {
    pub logical_id: &'a str,
    pub kind: &'a str,
    /// Whether the template that is sent spells out the logical id. Otherwise a policy cannot name it.
    pub is_written: bool,
    pub denied: Vec<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
enum Naming {
    ByIdWherePossible,
    ByTypeWherePossible,
}

impl Guard<'_> {
    /// The text to send, which can be over `POLICY_LIMIT`.
    pub fn body(&self) -> String {
        let by_id = self.text(Naming::ByIdWherePossible);
        if by_id.len() <= POLICY_LIMIT { by_id } else { self.text(Naming::ByTypeWherePossible) }
    }

    fn text(&self, naming: Naming) -> String {
        let mut ids: BTreeMap<Vec<&str>, BTreeSet<String>> = BTreeMap::new();
        let mut types: BTreeMap<Vec<&str>, BTreeSet<String>> = BTreeMap::new();
        for resource in &self.resources {
            let actions = resource.denied.iter().copied().filter(|action| !self.denied_everywhere.contains(action));
            let prefers_type = naming == Naming::ByTypeWherePossible || !resource.is_written;
            let (by_type, by_id): (Vec<_>, Vec<_>) =
                actions.partition(|action| prefers_type && self.can_deny_type(resource.kind, action));
            // CloudFormation does not look a wildcard up in the template.
            let wildcard = if resource.is_written { "" } else { "*" };
            if !by_id.is_empty() {
                ids.entry(by_id).or_default().insert(format!("{}{wildcard}", resource.logical_id));
            }
            if !by_type.is_empty() {
                types.entry(by_type).or_default().insert(resource.kind.to_owned());
            }
        }
        let mut denials = Vec::new();
        denials.extend(ids.into_iter().filter_map(|(actions, ids)| denial(&actions, &Reach::Ids(ids))));
        denials.extend(types.into_iter().filter_map(|(actions, kinds)| denial(&actions, &Reach::Types(kinds))));
        if !self.denied_everywhere.is_empty() {
            denials.extend(denial(&self.denied_everywhere, &Reach::Everything));
        }
        followed_by(allowing_everything(), denials).to_string()
    }

    fn can_deny_type(&self, kind: &str, action: &str) -> bool {
        let mut of_that_type = self.resources.iter().filter(|resource| resource.kind == kind);
        is_known_to_policies(kind) && of_that_type.all(|resource| resource.denied.contains(&action))
    }
}

#[cfg(test)]
mod tests {
    use super::super::{DELETE, MODIFY, Policy, REPLACE};
    use super::*;
    use crate::schema::INSTANCE;

    fn guarded<'a>(logical_id: &'a str, kind: &'a str, denied: &[&'static str]) -> Guarded<'a> {
        Guarded { logical_id, kind, is_written: !logical_id.starts_with("Generated"), denied: denied.to_vec() }
    }

    #[test]
    fn it_denies_just_what_it_is_told_and_names_nothing_that_aws_may_reject() {
        let resources = vec![
            guarded("Web", INSTANCE, &[]),
            guarded("Worker", INSTANCE, &[MODIFY, DELETE]),
            guarded("GeneratedServer", INSTANCE, &[DELETE]),
            guarded("GeneratedTable", "AWS::DynamoDB::Table", &[DELETE]),
            guarded("GeneratedHook", "Custom::Hook", &[MODIFY]),
            guarded("GeneratedNote", "AWS::CDK::Metadata", &[MODIFY]),
        ];
        let guard = Guard { denied_everywhere: vec![REPLACE], resources };
        let body = guard.body();
        let policy = Policy::parse(Some(&body));
        for Guarded { logical_id, kind, denied, .. } in &guard.resources {
            assert!(!policy.allows(REPLACE, logical_id, kind));
            for action in [MODIFY, DELETE] {
                assert_eq!(policy.allows(action, logical_id, kind), !denied.contains(&action), "{action} {logical_id}");
            }
        }
        assert_eq!(policy.named_by_user(), ["Worker"].into());
        assert!(!body.contains("Custom::") && !body.contains("CDK::"), "{body}");
    }

    #[test]
    fn more_ids_than_fit_are_denied_by_type() {
        let ids = Vec::from_iter((0..500).map(|number| format!("AServerWithALongName{number}")));
        let resources = ids.iter().map(|id| guarded(id, INSTANCE, &[REPLACE])).collect();
        let body = Guard { resources, ..Guard::default() }.body();
        assert!(body.len() <= POLICY_LIMIT && !Policy::parse(Some(&body)).allows(REPLACE, &ids[499], INSTANCE));
    }
}
