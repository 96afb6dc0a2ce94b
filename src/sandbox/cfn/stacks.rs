//! The calls that start a stack operation without a change set.

use std::sync::Arc;

use serde_json::json;

use super::operation::{Kind, Launch};
use super::submission::Route;
use super::{Family, Stack};
use crate::sandbox::request::Params;
use crate::sandbox::resources::STACK;
use crate::sandbox::switches::IMPORT_ROLLBACK_EXIT;
use crate::sandbox::wire::{ApiError, ApiResult};
use crate::sandbox::world::{World, digest};

pub const NO_UPDATES: &str = "No updates are to be performed.";

/// Whether a call may retry a failure that was not rolled back.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Retry {
    Allowed,
    Refused,
}

impl Retry {
    pub(super) fn from_call(params: &Params) -> Self {
        if params.flag("DisableRollback") { Self::Allowed } else { Self::Refused }
    }
}

impl Stack {
    /// The wording is RECORDED, LocalStack test_changeset_for_deleted_stack.
    /// A failure that was not rolled back can be retried, with the rollback disabled again (DOC, "Choose how to handle
    /// failures when provisioning resources").
    pub(super) fn check_updatable(&self, retry: Retry) -> ApiResult<()> {
        if retry == Retry::Allowed && ["CREATE_FAILED", "UPDATE_FAILED"].contains(&self.status.as_str()) {
            return Ok(());
        }
        let settled = [
            "CREATE_COMPLETE",
            "UPDATE_COMPLETE",
            "UPDATE_ROLLBACK_COMPLETE",
            "IMPORT_COMPLETE",
            "IMPORT_ROLLBACK_COMPLETE",
        ];
        match settled.contains(&self.status.as_str()) {
            true => Ok(()),
            false => Err(ApiError::validation(format!(
                "Stack:{} is in {} state and can not be updated.",
                self.id, self.status
            ))),
        }
    }

    /// Whether this very call was made before. Its token on any other call is an error (RECORDED-2).
    pub(super) fn is_replay(&self, params: &Params) -> ApiResult<bool> {
        let Some(token) = params.get("ClientRequestToken") else { return Ok(false) };
        check_name("clientRequestToken", token, char::is_ascii_alphanumeric)?;
        match self.tokens.get(token) {
            Some(first) if first != params => {
                let message = format!(
                    "The client request token {token} has already been used for this stack. Retry the request with a \
                     different client request token"
                );
                Err(ApiError::new("TokenAlreadyExistsException", message))
            }
            first => Ok(first.is_some()),
        }
    }

    pub(super) fn spend_token(&mut self, params: &Params) {
        self.tokens.extend(params.owned("ClientRequestToken").map(|token| (token, params.clone())));
    }

    /// The resource of this stack that `name` leaves as it is. A living nested stack cannot be named itself, and a
    /// resource in it is `STACK_NAME.LOGICAL_ID` (DOC, ContinueUpdateRollback).
    fn to_skip(&self, name: &str) -> ApiResult<String> {
        let mut nested = self.resources.iter().filter(|(_, it)| it.kind == STACK);
        let found = match name.split_once('.') {
            Some((child, _)) => {
                nested.find(|(_, it)| it.physical_id.split('/').nth(1) == Some(child)).map(|(id, _)| id.clone())
            }
            None => nested.all(|(id, _)| id != name).then(|| name.to_owned()),
        };
        found.ok_or_else(|| ApiError::validation(format!("{name} cannot be skipped")))
    }
}

/// Names and tokens are at most 128 letters, digits and hyphens (DOC).
pub(super) fn check_name(field: &str, name: &str, may_start: fn(&char) -> bool) -> ApiResult<()> {
    let valid = name.len() <= 128
        && name.chars().next().is_some_and(|first| may_start(&first))
        && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '-');
    let message = format!("1 validation error detected: Value '{name}' at '{field}' failed to satisfy constraint");
    if valid { Ok(()) } else { Err(ApiError::validation(message)) }
}

impl World {
    /// A stack with nothing in it, not yet on the list.
    pub(super) fn blank_stack(&mut self, name: &str, family: Option<Family>) -> ApiResult<Stack> {
        if family.is_none() {
            check_name("stackName", name, char::is_ascii_alphabetic)?;
        }
        if self.cfn.find(name).is_ok() {
            return Err(ApiError::new("AlreadyExistsException", format!("Stack [{name}] already exists")));
        }
        let serial = self.next_serial();
        let uuid = [8, 4, 4, 4, 12].iter().zip(0..).map(|(length, n)| digest(&format!("{serial}.{n}"), *length));
        Ok(Stack {
            name: name.into(),
            id: self.scope.arn("cloudformation", &format!("stack/{name}/{}", Vec::from_iter(uuid).join("-"))),
            status: "REVIEW_IN_PROGRESS".into(),
            created: self.now,
            family,
            ..Stack::default()
        })
    }

    pub fn create_stack(&mut self, params: &Params, family: Option<Family>) -> ApiResult<usize> {
        if let Ok(at) = self.cfn.named_in(params)
            && self.cfn.stacks[at].is_replay(params)?
        {
            return Ok(at);
        }
        let mut stack = self.blank_stack(params.require("StackName")?, family)?;
        let deployment = self.submit(&stack, params, Route::Direct)?;
        stack.policy = self.read_policy(params, "StackPolicyBody")?;
        stack.termination_protection = params.flag("EnableTerminationProtection");
        stack.spend_token(params);
        self.cfn.stacks.push(stack);
        let at = self.cfn.stacks.len() - 1;
        self.begin(at, Kind::Create, Arc::new(deployment), Launch::from_call(params));
        Ok(at)
    }

    pub(super) fn call_update_stack(&mut self, params: &Params) -> ApiResult {
        let at = self.cfn.named_in(params)?;
        if !self.cfn.stacks[at].is_replay(params)? {
            let policy = self.read_policy(params, "StackPolicyDuringUpdateBody")?;
            let lasting_policy = self.read_policy(params, "StackPolicyBody")?;
            self.update_stack(at, params, Launch { policy, ..Launch::from_call(params) })?;
            let stack = &mut self.cfn.stacks[at];
            stack.policy = lasting_policy.or(stack.policy.take());
            stack.spend_token(params);
        }
        Ok(json!({"StackId": self.cfn.stacks[at].id}))
    }

    /// With no change the template is not stored. One with a transform is always taken (RECORDED, LocalStack
    /// test_diff_after_update and test_update_stack_with_same_template_withoutchange_transformation).
    pub fn update_stack(&mut self, at: usize, params: &Params, launch: Launch) -> ApiResult<()> {
        let stack = &self.cfn.stacks[at];
        stack.check_updatable(Retry::from_call(params))?;
        let deployment = self.submit(stack, params, Route::Direct)?;
        let rows = self.preview(stack, &deployment).map_err(ApiError::validation)?;
        if rows.is_none() && deployment.transforms.is_empty() {
            return Err(ApiError::validation(NO_UPDATES));
        }
        self.begin(at, Kind::Update, Arc::new(deployment), launch);
        Ok(())
    }

    pub(super) fn update_termination_protection(&mut self, params: &Params) -> ApiResult {
        let at = self.cfn.named_in(params)?;
        self.cfn.stacks[at].termination_protection = params.flag("EnableTerminationProtection");
        Ok(json!({"StackId": self.cfn.stacks[at].id}))
    }

    /// Deleting a stack that does not exist succeeds (DOC).
    pub(super) fn call_delete_stack(&mut self, params: &Params) -> ApiResult {
        if let Ok(at) = self.cfn.find(params.require("StackName")?) {
            let Stack { name, status, termination_protection, .. } = &self.cfn.stacks[at];
            if *termination_protection {
                let message = format!("Stack [{name}] cannot be deleted while TerminationProtection is enabled");
                return Err(ApiError::validation(message));
            }
            if status.ends_with("_IN_PROGRESS")
                && !["CREATE", "DELETE", "REVIEW"].iter().any(|kind| status.starts_with(kind))
            {
                return Err(ApiError::validation(format!("Stack [{name}] cannot be deleted while in status {status}")));
            }
            self.delete_stack(at, params.owned("ClientRequestToken"));
        }
        Ok(json!({}))
    }

    pub fn delete_stack(&mut self, at: usize, token: Option<String>) {
        let stack = &self.cfn.stacks[at];
        if !stack.is_deleted() && stack.status != "DELETE_IN_PROGRESS" {
            self.begin(at, Kind::Delete, stack.deployed.clone(), Launch { token, ..Launch::default() });
        }
    }

    pub(super) fn resume_rollback(&mut self, action: &str, params: &Params) -> ApiResult {
        let at = self.cfn.named_in(params)?;
        let stack = &mut self.cfn.stacks[at];
        if !stack.is_replay(params)? {
            let kind = match (action, stack.status.as_str()) {
                ("ContinueUpdateRollback", "UPDATE_ROLLBACK_FAILED") | ("RollbackStack", "UPDATE_FAILED") => {
                    Kind::Update
                }
                ("RollbackStack", "CREATE_FAILED") => Kind::Create,
                ("RollbackStack", "IMPORT_ROLLBACK_FAILED")
                    if self.switches.is(&IMPORT_ROLLBACK_EXIT, "rollback_stack") =>
                {
                    Kind::Import
                }
                (_, status) => {
                    return Err(ApiError::validation(format!(
                        "{action} cannot be called from current stack status {status}"
                    )));
                }
            };
            let names = params.list("ResourcesToSkip.member");
            let skipped = names.iter().map(|name| stack.to_skip(name)).collect::<ApiResult<Vec<_>>>()?;
            stack.spend_token(params);
            self.retry_rollback(at, kind, params.owned("ClientRequestToken"), &skipped);
        }
        Ok(json!({"StackId": self.cfn.stacks[at].id}))
    }
}
