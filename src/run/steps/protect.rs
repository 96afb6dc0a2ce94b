//! `protect`: Retain on the instance, and every value frozen that could move or dangle.

use anyhow::Result;

use crate::plan::Step;
use crate::run::open_run::Run;
use crate::run::stack::{deploy_stage, prepare_submission};

pub async fn protect(run: &mut Run<'_>) -> Result<()> {
    // Every template is on disk and in S3 before the first change, so no later step can fail for want of one.
    let intended = run.state.plan.intended();
    for stage in run.state.plan.stages() {
        prepare_submission(run, stage, &intended).await?;
    }
    deploy_stage(run, Step::Protect).await
}
