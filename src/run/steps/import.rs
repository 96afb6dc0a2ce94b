//! `import`: the instance comes back. CloudFormation then runs its update handler, so drift is checked first.

use anyhow::Result;

use crate::plan::Step;
use crate::run::open_run::Run;
use crate::run::stack::{check_drift, deploy_stage, swap_policy};

pub async fn import(run: &mut Run<'_>) -> Result<()> {
    let outcome = run.state.decided();
    check_drift(run, &outcome).await?;
    run.state.outcome = outcome;
    // Under a policy that someone has set since, the import is still worth trying.
    swap_policy(run).await?;
    deploy_stage(run, Step::Import).await
}
