//! SSM: Parameter Store and Run Command.

use anyhow::Result;
use aws_sdk_ssm::types::{InstanceInformationFilter, InstanceInformationFilterKey, PingStatus};
use chrono::{DateTime, Utc};

use super::{Aws, AwsResult, Effect, found, text, time, word};
use crate::ids::InstanceId;

/// A command that could not be delivered must not run long after the tool has given up.
const DELIVERY_SECONDS: i32 = 120;
const EXECUTION_SECONDS: &str = "900";

#[derive(Clone, Debug)]
pub struct Invocation {
    pub status: String,
    pub stdout: String,
    pub stderr: String,
}

enum InvocationState {
    /// SSM's reads lag behind the sending, which says nothing about the agent.
    Unlisted,
    UnderWay,
    Ended(Invocation),
}

#[derive(Clone, Debug)]
pub struct SsmParameter {
    /// A secure string is never decrypted.
    pub value: String,
    pub version: i64,
    pub modified: Option<DateTime<Utc>>,
}

impl Aws {
    pub async fn ssm_parameter(&self, name: &str) -> AwsResult<Option<SsmParameter>> {
        let reply = found(self.read("ssm:GetParameter", || self.ssm.get_parameter().name(name).send()).await)?;
        Ok(reply.as_ref().and_then(|reply| reply.parameter()).map(|parameter| SsmParameter {
            value: text(parameter.value()),
            version: parameter.version(),
            modified: time(parameter.last_modified_date()),
        }))
    }

    pub async fn is_online_in_ssm(&self, instance_id: &InstanceId) -> AwsResult<bool> {
        let filter = InstanceInformationFilter::builder().key(InstanceInformationFilterKey::InstanceIds);
        let filters = filter.value_set(instance_id).build().ok().map(|filter| vec![filter]);
        let request = self.ssm.describe_instance_information().set_instance_information_filter_list(filters);
        let reply = self.read("ssm:DescribeInstanceInformation", || request.clone().send()).await?;
        let mut nodes = reply.instance_information_list().iter();
        Ok(nodes.any(|node| node.instance_id() == Some(instance_id) && node.ping_status() == Some(&PingStatus::Online)))
    }

    /// Returns the command's id. The script must be safe to repeat, so that a lost reply only costs a second command.
    pub async fn send_script(&self, instance_id: &InstanceId, document: &str, script: &str) -> AwsResult<String> {
        let request = (self.ssm.send_command().instance_ids(instance_id).document_name(document))
            .comment("cfn-inplace")
            .timeout_seconds(DELIVERY_SECONDS)
            .parameters("commands", vec![script.to_owned()])
            .parameters("executionTimeout", vec![EXECUTION_SECONDS.to_owned()]);
        let send = async || self.call("ssm:SendCommand", Effect::Irreversible, || request.clone().send()).await;
        let reply = self.repeat_unanswered(send).await?;
        Ok(text(reply.command().and_then(|command| command.command_id())))
    }

    /// Waits for a script that takes seconds. `None` after a minute: SSM itself gives up on an agent that looks online
    /// and says nothing only after 17.
    pub async fn await_quick_script(&self, instance_id: &InstanceId, command_id: &str) -> Result<Option<Invocation>> {
        const QUICK_POLLS: usize = 12;
        let mut wait = self.clock.wait("the script on the instance");
        let mut patience_with_ssm = self.clock.patience();
        let mut patience_with_agent = self.clock.patience();
        loop {
            match self.invocation_state(instance_id, command_id).await? {
                InvocationState::Ended(ended) => return Ok(Some(ended)),
                InvocationState::Unlisted if patience_with_ssm.look_again().await => {}
                _ if wait.polls() < QUICK_POLLS => wait.pause().await?,
                _ if patience_with_agent.look_again().await => {}
                _ => return Ok(None),
            }
        }
    }

    pub async fn await_script(&self, instance_id: &InstanceId, command_id: &str) -> Result<Invocation> {
        let mut wait = self.clock.wait("the script on the instance");
        loop {
            match self.invocation_state(instance_id, command_id).await? {
                InvocationState::Ended(ended) => return Ok(ended),
                InvocationState::Unlisted | InvocationState::UnderWay => wait.pause().await?,
            }
        }
    }

    async fn invocation_state(&self, instance_id: &InstanceId, command_id: &str) -> AwsResult<InvocationState> {
        let send = || self.ssm.get_command_invocation().instance_id(instance_id).command_id(command_id).send();
        let reply = match self.read("ssm:GetCommandInvocation", send).await {
            Err(error) if error.code == "InvocationDoesNotExist" => return Ok(InvocationState::Unlisted),
            reply => reply?,
        };
        let status = word(reply.status());
        if !matches!(status.as_str(), "Success" | "Failed" | "TimedOut" | "Cancelled") {
            return Ok(InvocationState::UnderWay);
        }
        Ok(InvocationState::Ended(Invocation {
            status,
            stdout: text(reply.standard_output_content()),
            stderr: text(reply.standard_error_content()),
        }))
    }
}
