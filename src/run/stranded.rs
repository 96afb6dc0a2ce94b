//! Finding an instance that a run left outside its stack, when no record of the run is left.

use anyhow::Result;

use crate::aws::{Aws, Instance, Operation};
use crate::ids::InstanceId;
use crate::inspect::Survey;
use crate::problem::{Code, Problem};

/// A deployment after `release` takes the marker away, and leaves the instance outside.
pub async fn check_none_stranded(aws: &Aws, survey: &Survey, last_own: Option<&Operation>) -> Result<()> {
    let events = last_own.into_iter().flat_map(|operation| &operation.events);
    let retained: Vec<_> =
        events.filter(|event| event.status == "DELETE_SKIPPED" && event.physical_id.starts_with("i-")).collect();
    if retained.is_empty() {
        return Ok(());
    }
    let live = aws.instances(&Vec::from_iter(retained.iter().map(|event| InstanceId::new(&event.physical_id)))).await?;
    let Survey { stack, resources, .. } = survey;
    let is_stranded = |id: &String| {
        live.get(&InstanceId::new(id)).is_some_and(Instance::is_alive)
            && resources.values().all(|found| found.physical_id != *id)
    };
    let lines = retained.iter().filter(|event| is_stranded(&event.physical_id)).map(|event| {
        let (logical_id, id) = (&event.logical_id, &event.physical_id);
        let now = resources
            .get(logical_id)
            .map(|found| format!(" {logical_id} is now a new instance, {}.", found.physical_id));
        format!("{id}, which was {logical_id}, is alive outside the stack.{}", now.unwrap_or_default())
    });
    let lines: Vec<_> = lines.collect();
    if lines.is_empty() {
        return Ok(());
    }
    Err(Problem::new(Code::ForeignDeployment, format!("a deployment has wiped out a run in stack \"{}\"", stack.name))
        .details(lines)
        .hint("Terminate neither, and do not run the original command again.")
        .hint("`cfn-inplace resume` on the machine that started the run prints the way back. Without it, see docs/trouble.md.")
        .into())
}
