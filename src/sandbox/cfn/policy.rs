//! Stack policies. They are enforced at execution, and a change set knows nothing of them (DOC).

use serde_json::{Value, json};

use super::Stack;
use crate::sandbox::request::Params;
use crate::sandbox::switches::{EMPTY_POLICY, POLICY_OVERLAP, POLICY_PSEUDO_TYPES, POLICY_UNMATCHED_WILDCARD};
use crate::sandbox::template::{entries, items, strings};
use crate::sandbox::wire::{ApiError, ApiResult, wildcard};
use crate::sandbox::world::World;

/// In bytes (DOC).
const MAX_POLICY: usize = 16_384;
/// The starts of the type names that a template may use, though the registry does not list them.
const PSEUDO_TYPES: [&str; 3] = ["Custom::", "AWS::CDK::", "AWS::Serverless::"];

impl Stack {
    /// A temporary policy takes the place of the stack's own, and binds a stack that has none (RECORDED, LocalStack
    /// test_policy_during_update).
    fn policy_in_force(&self) -> Option<&String> {
        self.operation.as_ref().and_then(|operation| operation.launch.policy.as_ref()).or(self.policy.as_ref())
    }
}

impl World {
    /// A policy can be replaced, but never removed (DOC).
    pub(super) fn set_stack_policy(&mut self, params: &Params) -> ApiResult {
        let at = self.cfn.named_in(params)?;
        params.require("StackPolicyBody")?;
        let policy = self.read_policy(params, "StackPolicyBody")?;
        self.check_ids(policy.as_deref(), "stack policy", self.cfn.stacks[at].resources.keys())?;
        self.cfn.stacks[at].policy = policy;
        Ok(json!({}))
    }

    pub(super) fn get_stack_policy(&self, params: &Params) -> ApiResult {
        Ok(json!({"StackPolicyBody": self.cfn.stacks[self.cfn.named_in(params)?].policy_in_force()}))
    }

    /// The policy in the named argument, if there is one.
    pub(super) fn read_policy(&self, params: &Params, name: &str) -> ApiResult<Option<String>> {
        let Some(text) = params.get(name) else { return Ok(None) };
        let policy: Value = serde_json::from_str(text).unwrap_or_default();
        if text.len() > MAX_POLICY || !is_well_formed(&policy) {
            return Err(ApiError::validation("Error validating stack policy: Invalid stack policy"));
        }
        let tests = items(&policy["Statement"]).iter().flat_map(|statement| entries(&statement["Condition"]));
        let mut kinds = tests.flat_map(|(_, test)| strings(&test["ResourceType"]));
        // RECORDED, guardian/riff-raff PR 874 and cloudformation-coverage-roadmap#1355.
        if let Some(kind) = kinds.find(|kind| !self.policy_may_name(kind)) {
            return Err(ApiError::validation(format!(
                "Error validating stack policy: Unknown resource type '{kind}' in statement {{}}"
            )));
        }
        Ok(Some(text.into()))
    }

    /// The sandbox has no registry, so a region has every well-formed type that a test has not taken away.
    fn policy_may_name(&self, kind: &str) -> bool {
        if PSEUDO_TYPES.iter().any(|start| kind.starts_with(start)) {
            return self.switches.is(&POLICY_PSEUDO_TYPES, "accepted");
        }
        let is_well_formed = kind.contains('*') || kind.split("::").count() == 3;
        is_well_formed && !self.cfn.lacking_types.contains(kind)
    }

    /// A policy may spell out only logical ids that are `known` (RECORDED: sparkleformation/sfn#238 for SetStackPolicy,
    /// and public code for a stored policy that an update outdates. INFERRED for a temporary one).
    pub(super) fn check_ids<'a>(
        &self,
        policy: Option<&str>,
        which: &str,
        known: impl Iterator<Item = &'a String>,
    ) -> ApiResult<()> {
        let Some(text) = policy else { return Ok(()) };
        let policy: Value = serde_json::from_str(text).unwrap_or_default();
        let known: Vec<&String> = known.collect();
        let is_unknown = |pattern: &str| {
            if pattern.contains('*') && self.switches.is(&POLICY_UNMATCHED_WILDCARD, "accepted") {
                return false;
            }
            !known.iter().any(|id| wildcard(pattern, id))
        };
        let mut patterns =
            items(&policy["Statement"]).iter().flat_map(|it| [&it["Resource"], &it["NotResource"]]).flat_map(strings);
        match patterns.find(|pattern| pattern.strip_prefix("LogicalResourceId/").is_some_and(is_unknown)) {
            None => Ok(()),
            Some(pattern) => Err(ApiError::validation(format!(
                "Error validating {which}: Unknown logical id '{pattern}' in statement {{}} - stack policies can only \
                 be applied to logical ids referenced in the template"
            ))),
        }
    }

    /// Once there is a policy, the default is to deny (DOC). The wording is RECORDED-2.
    pub(super) fn check_policy(&self, at: usize, action: &str, name: &str, kind: &str) -> Result<(), String> {
        let Some(text) = self.cfn.stacks[at].policy_in_force() else { return Ok(()) };
        let policy: Value = serde_json::from_str(text).unwrap_or_default();
        let statements = items(&policy["Statement"]);
        if statements.is_empty() && self.switches.is(&EMPTY_POLICY, "allows") {
            return Ok(());
        }
        let resource = format!("LogicalResourceId/{name}");
        let applying: Vec<(usize, &Value)> =
            (1..).zip(statements).filter(|(_, statement)| applies(statement, action, &resource, kind)).collect();
        let deciding = if self.switches.is(&POLICY_OVERLAP, "deny_wins") {
            applying.iter().find(|(_, statement)| statement["Effect"] == "Deny").or(applying.first())
        } else {
            applying.last()
        };
        match deciding {
            Some((_, statement)) if statement["Effect"] == "Allow" => Ok(()),
            Some((number, _)) => Err(format!(
                "Action denied by stack policy: Statement [#{number}] does not allow [{action}] for resource \
                 [{resource}];"
            )),
            None => Err(format!("Action not allowed by stack policy: [{action}] for resource [{resource}]")),
        }
    }
}

/// `{}` is a policy (RECORDED, LocalStack test_empty_policy), and an empty list of statements is none (RECORDED-2,
/// alienplatform/alien PR 158).
fn is_well_formed(policy: &Value) -> bool {
    let is_complete = |statement: &Value| {
        let has = |name: &str| statement.get(name).or(statement.get(format!("Not{name}"))).is_some();
        matches!(statement["Effect"].as_str(), Some("Allow" | "Deny"))
            && statement["Principal"] == "*"
            && has("Action")
            && (has("Resource") || has("Condition"))
    };
    let statements = items(&policy["Statement"]);
    *policy == json!({}) || (!statements.is_empty() && statements.iter().all(is_complete))
}

/// A resource is judged once by its id and once by its type, and the default denial holds only if neither is allowed
/// (DOC, "Prevent updates to stack resources"). A `NotResource` that lists ids does not list the type, so its Allow
/// covers the very resources that it leaves out.
fn applies(statement: &Value, action: &str, resource: &str, kind: &str) -> bool {
    let by_id = covers(statement, "Resource", resource);
    let by_type = statement["Effect"] == "Allow" && covers(statement, "Resource", kind);
    covers(statement, "Action", action) && (by_id || by_type) && meets(&statement["Condition"], kind)
}

/// A statement with a `Condition` and no `Resource` matches nothing (RECORDED-2 for a Deny, serverless/serverless
/// PR 5012. INFERRED for an Allow).
fn covers(statement: &Value, field: &str, text: &str) -> bool {
    match (statement.get(field), statement.get(format!("Not{field}"))) {
        (Some(patterns), _) => any_matches(patterns, text),
        (None, Some(patterns)) => !any_matches(patterns, text),
        (None, None) => false,
    }
}

/// Only `StringLike` takes a wildcard (DOC).
fn meets(condition: &Value, kind: &str) -> bool {
    let equal = &condition["StringEquals"]["ResourceType"];
    let like = &condition["StringLike"]["ResourceType"];
    (equal.is_null() || items(equal).iter().any(|named| named == kind)) && (like.is_null() || any_matches(like, kind))
}

fn any_matches(patterns: &Value, text: &str) -> bool {
    strings(patterns).iter().any(|pattern| wildcard(pattern, text))
}
