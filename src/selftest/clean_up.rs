//! Deleting all that the test made. Each part is tried whatever became of the others, and Ctrl-C does not stop it.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::lab::Lab;
use crate::aws::scratch::TAG;
use crate::aws::{Stack, explain};
use crate::command::Command;
use crate::ids::VolumeId;
use crate::problem::{Code, Problem};

#[derive(Serialize, JsonSchema)]
pub struct Leftover {
    what: String,
    reason: String,
    /// Deletes it, or lists the instances to terminate if their ids could not be read.
    pub command: Command,
}

impl Leftover {
    pub fn problem(&self) -> Problem {
        Problem::new(Code::LeftBehind, format!("{} may be left behind", self.what))
            .detail(&self.reason)
            .hint("Remove it by hand:")
            .command(self.command.clone())
    }
}

/// To list the instances, to delete each of the two stacks, and to delete the parameter.
pub fn removal_commands(lab: &Lab) -> [Command; 4] {
    [
        Command::aws("ec2 describe-instances")
            .option("--filters", format!("Name=tag:{TAG},Values={}", lab.name))
            .option("--query", "Reservations[].Instances[].InstanceId"),
        Command::aws("cloudformation delete-stack").option("--stack-name", &lab.name),
        Command::aws("cloudformation delete-stack").option("--stack-name", lab.reader()),
        Command::aws("ssm delete-parameter").option("--name", &lab.parameter),
    ]
    .map(|command| command.option("--region", &lab.aws.region))
}

pub async fn clean_up(lab: &Lab<'_>) -> Vec<Leftover> {
    (lab.tell)("Deleting everything");
    let [list_instances, delete_stack, delete_reader, delete_parameter] = removal_commands(lab);
    let mut failures = Vec::new();
    if lab.may_have_stack.get() {
        // An operation under way could still launch an instance. If it never ends, the deletion reports that.
        at_rest(lab, lab.stack()).await.ok();
        // A retained instance would keep the subnet from being deleted.
        let mut living = None;
        let terminated = terminate_instances(lab, &mut living).await;
        let deleted = delete(lab, lab.stack()).await;
        if terminated.is_err()
            && let Err(error) = terminate_instances(lab, &mut living).await
        {
            failures.push(match living {
                Some(ids) => {
                    let command =
                        ids.iter().fold(Command::aws("ec2 terminate-instances --instance-ids"), Command::word);
                    (format!("instance {}", ids.join(" ")), error, command.option("--region", &lab.aws.region))
                }
                None => ("an instance".to_owned(), error, list_instances),
            });
        }
        failures.extend(deleted.err().map(|error| (format!("stack {}", lab.name), error, delete_stack)));
    }
    if lab.may_have_reader.get()
        && let Err(error) = delete(lab, &lab.reader()).await
    {
        failures.push((format!("stack {}", lab.reader()), error, delete_reader));
    }
    for id in lab.launch_volumes.take() {
        if let Err(error) = delete_if_detached(lab, &id).await {
            let command =
                Command::aws("ec2 delete-volume").option("--volume-id", &id).option("--region", &lab.aws.region);
            failures.push((format!("volume {id}"), error, command));
        }
    }
    if lab.may_have_parameter.get()
        && let Err(error) = lab.aws.delete_scratch_parameter(&lab.parameter).await
    {
        failures.push((format!("SSM parameter {}", lab.parameter), error.into(), delete_parameter));
    }
    let leftover = |(what, error, command): (String, anyhow::Error, Command)| {
        let Problem { message, details, .. } = explain(&error);
        let reason: Vec<_> = [message].into_iter().chain(details).collect();
        Leftover { what, reason: reason.join(": "), command }
    };
    failures.into_iter().map(leftover).collect()
}

async fn delete_if_detached(lab: &Lab<'_>, id: &VolumeId) -> Result<()> {
    if lab.aws.volumes(&[id.to_owned()]).await?.values().any(|volume| volume.state == "available") {
        lab.aws.delete_volume(id).await?;
    }
    Ok(())
}

/// The stack once no operation is under way, or `None` if there is none.
async fn at_rest(lab: &Lab<'_>, name: &str) -> Result<Option<Stack>> {
    let mut wait = lab.aws.clock.wait("the scratch stack");
    loop {
        match lab.aws.stack(name).await? {
            Some(stack) if stack.is_busy() => wait.pause().await?,
            stack => return Ok(stack.filter(|stack| stack.status != "DELETE_COMPLETE")),
        }
    }
}

/// `living` is kept up to date, for the caller to name after a failure.
async fn terminate_instances(lab: &Lab<'_>, living: &mut Option<Vec<String>>) -> Result<()> {
    let mut wait = lab.aws.clock.wait("the scratch instance to terminate");
    loop {
        let ids = lab.aws.scratch_instances(&lab.name).await?;
        if ids.is_empty() {
            return Ok(());
        }
        if living.replace(ids.clone()).as_ref() != Some(&ids) || wait.polls() == 0 {
            for id in &ids {
                // An experiment may have been cut short with it on. If it stays on, the next call says so.
                lab.aws.lift_termination_protection(id).await.ok();
            }
            lab.aws.terminate_scratch_instances(&ids).await?;
        }
        wait.pause().await?;
    }
}

/// A deletion can fail on an interface that is still going away, and a read just after it can be stale.
async fn delete(lab: &Lab<'_>, name: &str) -> Result<()> {
    const TRIES: u32 = 3;
    let mut status = String::new();
    for attempt in 0..TRIES {
        // Sent without looking first, so that it works even if the stack cannot be read.
        let sent = lab.aws.delete_stack(name).await;
        let Some(stack) = at_rest(lab, name).await? else { return Ok(()) };
        if attempt + 1 == TRIES {
            sent?;
        }
        status = stack.status;
        lab.aws.clock.back_off(attempt + 3).await;
    }
    let latest = lab.aws.latest_operation(name).await.unwrap_or_default();
    let problem = Problem::new(Code::LeftBehind, format!("it is in {status}"));
    Err(problem.details(latest.and_then(|operation| operation.first_failure())).into())
}
