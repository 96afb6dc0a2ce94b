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
    /// Deletes the leftover, or lists the instances to terminate if their ids could not be read.
    pub command: Command,
}

impl Leftover {
    fn new(what: String, error: &anyhow::Error, command: Command) -> Self {
        let Problem { message, details, .. } = explain(error);
        let reason: Vec<_> = [message].into_iter().chain(details).collect();
        Self { what, reason: reason.join(": "), command }
    }

    pub fn problem(&self) -> Problem {
        Problem::new(Code::LeftBehind, format!("{} may be left behind", self.what))
            .detail(&self.reason)
            .hint("Remove it by hand:")
            .command(self.command.clone())
    }
}

/// The commands that remove by hand what the test makes.
pub struct RemovalCommands {
    list_instances: Command,
    delete_stack: Command,
    delete_reader: Command,
    delete_parameter: Command,
}

impl RemovalCommands {
    pub fn new(lab: &Lab) -> Self {
        let list_instances = Command::aws("ec2 describe-instances")
            .option("--filters", format!("Name=tag:{TAG},Values={}", lab.name))
            .option("--query", "Reservations[].Instances[].InstanceId");
        let deleting = |stack: &str| Command::aws("cloudformation delete-stack").option("--stack-name", stack);
        Self {
            list_instances: in_region(lab, list_instances),
            delete_stack: in_region(lab, deleting(&lab.name)),
            delete_reader: in_region(lab, deleting(&lab.reader())),
            delete_parameter: in_region(lab, Command::aws("ssm delete-parameter").option("--name", &lab.parameter)),
        }
    }

    pub fn in_order(self) -> [Command; 4] {
        [self.list_instances, self.delete_stack, self.delete_reader, self.delete_parameter]
    }
}

fn in_region(lab: &Lab, command: Command) -> Command {
    command.option("--region", &lab.aws.region)
}

pub async fn clean_up(lab: &Lab<'_>) -> Vec<Leftover> {
    (lab.tell)("Deleting everything");
    let by_hand = RemovalCommands::new(lab);
    let mut leftovers = Vec::new();
    if lab.may_have_stack.get() {
        leftovers = delete_instances_and_stack(lab, &by_hand).await;
    }
    if lab.may_have_reader.get()
        && let Err(error) = delete_stack(lab, &lab.reader()).await
    {
        leftovers.push(Leftover::new(format!("stack {}", lab.reader()), &error, by_hand.delete_reader));
    }
    for id in lab.launch_volumes.take() {
        if let Err(error) = delete_if_detached(lab, &id).await {
            let command = in_region(lab, Command::aws("ec2 delete-volume").option("--volume-id", &id));
            leftovers.push(Leftover::new(format!("volume {id}"), &error, command));
        }
    }
    if lab.may_have_parameter.get()
        && let Err(error) = lab.aws.delete_scratch_parameter(&lab.parameter).await
    {
        let what = format!("SSM parameter {}", lab.parameter);
        leftovers.push(Leftover::new(what, &error.into(), by_hand.delete_parameter));
    }
    leftovers
}

async fn delete_instances_and_stack(lab: &Lab<'_>, by_hand: &RemovalCommands) -> Vec<Leftover> {
    // An operation under way could still launch an instance. If the operation never ends, the deletion reports that.
    at_rest(lab, lab.stack()).await.ok();
    // A retained instance would keep the subnet from being deleted.
    let mut living = None;
    let terminated = terminate_instances(lab, &mut living).await;
    let deleted = delete_stack(lab, lab.stack()).await;

    let mut leftovers = Vec::new();
    if terminated.is_err()
        && let Err(error) = terminate_instances(lab, &mut living).await
    {
        leftovers.push(match living {
            Some(ids) => {
                let command = ids.iter().fold(Command::aws("ec2 terminate-instances --instance-ids"), Command::word);
                Leftover::new(format!("instance {}", ids.join(" ")), &error, in_region(lab, command))
            }
            None => Leftover::new("an instance".to_owned(), &error, by_hand.list_instances.clone()),
        });
    }
    if let Err(error) = deleted {
        leftovers.push(Leftover::new(format!("stack {}", lab.name), &error, by_hand.delete_stack.clone()));
    }
    leftovers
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
        let has_changed = living.as_ref() != Some(&ids);
        *living = Some(ids.clone());
        if has_changed || wait.polls() == 0 {
            for id in &ids {
                // An experiment may have been cut short with protection on. If that stays on, the next call says so.
                lab.aws.lift_termination_protection(id).await.ok();
            }
            lab.aws.terminate_scratch_instances(&ids).await?;
        }
        wait.pause().await?;
    }
}

/// A deletion can fail on an interface that is still going away, and a read just after it can be stale.
async fn delete_stack(lab: &Lab<'_>, name: &str) -> Result<()> {
    const TRIES: u32 = 3;
    let mut status = String::new();
    for attempt in 0..TRIES {
        // The request is sent without looking first, so that deleting works even if the stack cannot be read.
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
