//! `settle`: with the instance safely back, wait for what was left going on in the background.

use anyhow::Result;

use crate::aws::explain;
use crate::inspect::Survey;
use crate::problem::{Code, Problem};
use crate::run::{Event, Run, Step};

impl Run<'_> {
    pub(in crate::run) async fn settle(&mut self) -> Result<()> {
        if self.state.plan.options.grow_filesystem {
            self.finish_growing().await?;
        }
        if self.state.plan.options.wait_until_optimized && !self.state.aborting {
            self.await_optimized().await?;
        }
        if self.state.plan.options.snapshot {
            match self.pending_snapshot().await {
                Ok(Some(pending)) => self.warn(format!(
                    "{} is {}% done, and cannot be restored from until it is complete.",
                    pending.id, pending.percent
                )),
                Ok(None) => {}
                Err(error) if Problem::code_of(&error) == Some(Code::SnapshotFailed) => {
                    self.state.failures.push(explain(&error))
                }
                Err(error) => return Err(error),
            }
        }
        self.finish(Step::Settle)
    }

    async fn await_optimized(&self) -> Result<()> {
        let made = self.state.plan.volumes().filter(|(change, _)| self.state.has_made(change));
        let ids: Vec<_> = made.map(|(_, volume)| volume.volume_id.clone()).collect();
        let mut wait = self.aws.clock.wait("the volume's optimization");
        loop {
            let running =
                Survey::modifications(self.aws, &ids).await?.into_iter().filter(|(_, latest)| latest.is_under_way());
            let Some((id, slowest)) = running.min_by_key(|(_, latest)| latest.percent) else { return Ok(()) };
            (self.events)(Event::Progress {
                what: format!("optimizing {id}"),
                percent: slowest.percent.clamp(0, 100) as u8,
            });
            self.pause(&mut wait).await?;
        }
    }
}
