//! `protect`: Retain on the instance, and every value frozen that could move or dangle.

use anyhow::Result;

use crate::run::{Run, Step};

impl Run<'_> {
    pub(in crate::run) async fn protect(&mut self) -> Result<()> {
        // Every template is on disk and in S3 before the first change, so no later step can fail for want of one.
        let intended = self.state.plan.intended();
        for stage in self.state.plan.stages() {
            self.stage(stage, &intended).await?;
        }
        self.deploy(Step::Protect).await
    }
}
