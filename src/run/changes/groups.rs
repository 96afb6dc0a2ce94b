//! The security groups of an interface.

use anyhow::Result;

use super::{ChangeKind, Cost, Observed};
use crate::aws::{Aws, AwsResult, Instance, Sending};
use crate::inspect::Gaps;
use crate::plan::{Change, GroupChange, Id};
use crate::problem::{Code, Problem};
use crate::run::ledger::ChangeStatus;
use crate::run::open_run::Run;

impl ChangeKind for GroupChange {
    fn describe(&self) -> (String, String) {
        let to: Vec<_> = self.to.iter().map(ToString::to_string).collect();
        (format!("Security groups of {}", self.interface_id), format!("{} -> {}", self.from.join(", "), to.join(", ")))
    }

    fn cost(&self) -> Cost {
        Cost::Nothing
    }

    fn irreversible(&self) -> Vec<&'static str> {
        Vec::new()
    }

    fn check_recovered(&self, instance: &Instance) -> Result<(), String> {
        let not_attached = || format!("It names {}, which is not attached to its instance.", self.interface_id);
        groups_on(instance, self).map(drop).ok_or_else(not_attached)
    }

    async fn probe(&self, _: &Change, aws: &Aws, gaps: &Gaps) -> Result<AwsResult<()>> {
        check_groups(aws, self, gaps).await?;
        Ok(aws.set_groups(&self.interface_id, &self.from, Sending::DryRun).await)
    }

    fn look(&self, change: &Change, live: &Observed) -> Option<String> {
        let target = self.target(&live.resources);
        let now = live.instances.get(&change.logical_id).and_then(|instance| groups_on(instance, self));
        if now == Some(&target) {
            return None;
        }
        Some(format!("{} does not have the groups {}.", self.interface_id, target.join(", ")))
    }

    async fn make(&self, run: &mut Run<'_>, change: &Change) -> Result<()> {
        if run.state.aborting {
            return Ok(());
        }
        let target = self.target(&run.aws.resources(&run.state.plan.stack.id).await?);
        let Some(live) = live_groups(run.aws, change, self).await? else {
            return run.refuse(change, "The interface is no longer attached.");
        };
        if live != target && live != self.from {
            return run.refuse(change, format!("Its groups have become {} since the plan was made.", live.join(", ")));
        }
        run.record(change, ChangeStatus::Sent)?;
        run.detail(format!("{} to {}", self.interface_id, target.join(", ")));
        match set_groups(run.aws, change, self, &target).await? {
            Ok(()) => run.record(change, ChangeStatus::Made),
            Err(refusal) => run.refuse(change, refusal.message),
        }
    }

    async fn undo(&self, run: &mut Run<'_>, change: &Change) -> Result<()> {
        let interface = &self.interface_id;
        let target = self.target(&run.aws.resources(&run.state.plan.stack.id).await?);
        let live = live_groups(run.aws, change, self).await?;
        if let Some(theirs) = live.filter(|live| *live != target && *live != self.from) {
            run.warn(format!(
                "Someone has given {interface} the groups {}. The run leaves those groups in place.",
                theirs.join(", ")
            ));
        } else if let Err(refusal) = set_groups(run.aws, change, self, &self.from).await? {
            run.warn(format!("{interface} keeps its new groups: {refusal}"));
            return run.record(change, ChangeStatus::Made);
        }
        run.record(change, ChangeStatus::Sent)
    }
}

/// The inner error is a refusal. A refusal does not count if the interface has the `wanted` groups all the same.
async fn set_groups(aws: &Aws, change: &Change, groups: &GroupChange, wanted: &[String]) -> Result<AwsResult<()>> {
    match aws.set_groups(&groups.interface_id, wanted, Sending::ForReal).await {
        Err(error) if !error.is_refusal() => Err(error.into()),
        Err(error) if live_groups(aws, change, groups).await?.as_deref() != Some(wanted) => Ok(Err(error)),
        _ => Ok(Ok(())),
    }
}

fn groups_on<'a>(instance: &'a Instance, groups: &GroupChange) -> Option<&'a Vec<String>> {
    instance.interfaces.iter().find(|interface| interface.id == groups.interface_id).map(|interface| &interface.groups)
}

async fn live_groups(aws: &Aws, change: &Change, groups: &GroupChange) -> Result<Option<Vec<String>>> {
    Ok(aws.instance(&change.instance_id).await?.and_then(|instance| groups_on(&instance, groups).cloned()))
}

async fn check_groups(aws: &Aws, groups: &GroupChange, gaps: &Gaps) -> Result<()> {
    let added: Vec<_> =
        groups.to.iter().filter_map(Id::known).filter(|id| !groups.from.contains(id)).cloned().collect();
    if added.is_empty() {
        return Ok(());
    }
    let Some(vpcs) = gaps.tolerate_outage(aws.group_vpcs(&added).await, "the new groups are unchecked")? else {
        return Ok(());
    };
    let Some(id) = added.iter().find(|id| vpcs.get(*id) != Some(&groups.vpc_id)) else { return Ok(()) };
    let problem = Problem::new(Code::GroupNotFound, format!("there is no security group {id} in {}", groups.vpc_id));
    Err(problem.hint("An interface takes only the groups of its own VPC.").into())
}
