//! Stack policies. They are enforced at execution, and a change set knows nothing of them (DOC).

use serde_json::{Value, json};

use super::Stack;
use crate::sandbox::request::Params;
use crate::sandbox::template::{items, strings};
use crate::sandbox::wire::{ApiError, ApiResult, wildcard};
use crate::sandbox::world::World;

/// The policy in the named argument, if there is one.
pub(super) fn read_policy(params: &Params, name: &str) -> ApiResult<Option<String>> {
    let Some(text) = params.get(name) else { return Ok(None) };
    let policy: Value = serde_json::from_str(text).unwrap_or_default();
    let complete = |statement: &Value| {
        let has = |name: &str| statement.get(name).or(statement.get(format!("Not{name}"))).is_some();
        matches!(statement["Effect"].as_str(), Some("Allow" | "Deny"))
            && statement["Principal"] == "*"
            && has("Action")
            && (has("Resource") || has("Condition"))
    };
    let statements = items(&policy["Statement"]);
    // DOC: at most 16,384 bytes.
    match text.len() <= 16_384 && !statements.is_empty() && statements.iter().all(complete) {
        true => Ok(Some(text.into())),
        false => Err(ApiError::validation("Error validating stack policy: Invalid stack policy")),
    }
}

/// A policy may spell out only logical ids that are `known` (RECORDED: sparkleformation/sfn#238 for SetStackPolicy, and
/// public code for a stored policy that an update outdates. INFERRED for a temporary one).
pub(super) fn check_ids(policy: Option<&String>, which: &str, known: impl Fn(&str) -> bool) -> ApiResult<()> {
    let policy: Value = policy.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let mut patterns =
        items(&policy["Statement"]).iter().flat_map(|it| [&it["Resource"], &it["NotResource"]]).flat_map(strings);
    let is_unknown = |id: &str| !id.contains('*') && !known(id);
    match patterns.find(|pattern| pattern.strip_prefix("LogicalResourceId/").is_some_and(is_unknown)) {
        None => Ok(()),
        Some(pattern) => Err(ApiError::validation(format!(
            "Error validating {which}: Unknown logical id '{pattern}' in statement {{}} - stack policies can only be \
             applied to logical ids referenced in the template"
        ))),
    }
}

impl Stack {
    /// A temporary policy takes the place of the stack's own, and binds a stack that has none (RECORDED, LocalStack
    /// test_policy_during_update).
    fn policy_in_force(&self) -> Option<&String> {
        self.operation.as_ref().and_then(|operation| operation.launch.policy.as_ref()).or(self.policy.as_ref())
    }

    /// Once there is a policy the default is to deny, and a Deny beats an Allow (DOC). The wording is RECORDED-2.
    pub(super) fn check_policy(&self, action: &str, name: &str, kind: &str) -> Result<(), String> {
        let Some(text) = self.policy_in_force() else { return Ok(()) };
        let policy: Value = serde_json::from_str(text).unwrap_or_default();
        let resource = format!("LogicalResourceId/{name}");
        let any = |patterns: &Value, text: &str| strings(patterns).iter().any(|pattern| wildcard(pattern, text));
        let covers = |statement: &Value, field: &str, text: &str| match statement.get(field) {
            Some(patterns) => any(patterns, text),
            None => !any(&statement[format!("Not{field}")], text),
        };
        let applies = |statement: &Value| {
            let types = ["StringEquals", "StringLike"].map(|test| &statement["Condition"][test]["ResourceType"]);
            covers(statement, "Action", action)
                && covers(statement, "Resource", &resource)
                && types.iter().all(|patterns| patterns.is_null() || any(patterns, kind))
        };
        let first =
            |effect: &str| items(&policy["Statement"]).iter().position(|it| it["Effect"] == effect && applies(it));
        match (first("Deny"), first("Allow")) {
            (Some(denial), _) => Err(format!(
                "Action denied by stack policy: Statement [#{}] does not allow [{action}] for resource [{resource}];",
                denial + 1
            )),
            (None, None) => Err(format!("Action not allowed by stack policy: [{action}] for resource [{resource}]")),
            (None, Some(_)) => Ok(()),
        }
    }
}

impl World {
    /// A policy can be replaced, but never removed (DOC).
    pub(super) fn set_stack_policy(&mut self, params: &Params) -> ApiResult {
        let at = self.cfn.named_in(params)?;
        params.require("StackPolicyBody")?;
        let (stack, policy) = (&mut self.cfn.stacks[at], read_policy(params, "StackPolicyBody")?);
        check_ids(policy.as_ref(), "stack policy", |id| stack.resources.contains_key(id))?;
        stack.policy = policy;
        Ok(json!({}))
    }

    pub(super) fn get_stack_policy(&self, params: &Params) -> ApiResult {
        Ok(json!({"StackPolicyBody": self.cfn.stacks[self.cfn.named_in(params)?].policy_in_force()}))
    }
}
