//! `settle`: with the instance safely back, wait for what was left going on in the background.

use anyhow::Result;

use super::filesystem::finish_growing;
use super::snapshot::pending_snapshot;
use crate::aws::explain;
use crate::inspect::Survey;
use crate::plan::Step;
use crate::problem::{Code, Problem};
use crate::run::open_run::{Event, Run};

pub async fn settle(run: &mut Run<'_>) -> Result<()> {
    if run.state.plan.options.grow_filesystem {
        finish_growing(run).await?;
    }
    if run.state.plan.options.wait_until_optimized && !run.state.aborting {
        await_optimized(run).await?;
    }
    if run.state.plan.options.snapshots.are_taken() {
        match pending_snapshot(run).await {
            Ok(Some(pending)) => run.warn(format!(
                "{} is {}% done, and cannot be restored from until it is complete.",
                pending.id, pending.percent
            )),
            Ok(None) => {}
            Err(error) if Problem::code_of(&error) == Some(Code::SnapshotFailed) => {
                run.state.failures.push(explain(&error))
            }
            Err(error) => return Err(error),
        }
    }
    run.finish(Step::Settle)
}

async fn await_optimized(run: &Run<'_>) -> Result<()> {
    let made = run.state.plan.volumes().filter(|(change, _)| run.state.has_made(change));
    let ids: Vec<_> = made.map(|(_, volume)| volume.volume_id.clone()).collect();
    let mut wait = run.aws.clock.wait("the volume's optimization");
    loop {
        let running =
            Survey::modifications(run.aws, &ids).await?.into_iter().filter(|(_, latest)| latest.is_under_way());
        let Some((id, slowest)) = running.min_by_key(|(_, latest)| latest.percent) else { return Ok(()) };
        run.events
            .report(Event::Progress { what: format!("optimizing {id}"), percent: slowest.percent.clamp(0, 100) as u8 });
        run.pause(&mut wait).await?;
    }
}
