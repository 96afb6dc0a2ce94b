//! `release`: the instance leaves the stack, once it is known that it can come back.

use anyhow::Result;

use crate::ids::InstanceId;
use crate::plan::{Stage, Step};
use crate::problem::{Code, Problem};
use crate::run::open_run::Run;
use crate::run::preview;
use crate::run::stack::{
    check_drift, deploy_stage, ensure_preview, new_name, policy_has_changed, prepare_submission, swap_policy,
};

/// What CloudFormation says of the template or the caller, and so would say to the real import too.
const REFUSALS_OF_ANY_IMPORT: [&str; 4] =
    ["cannot modify or add", "have modified resources", "not supported", "not authorized"];

pub async fn release(run: &mut Run<'_>) -> Result<()> {
    if run.state.plan.trial_import {
        // The two previews are made side by side, unless the stack's own policy refuses a template without the instance.
        if run.state.plan.temporary_policy().is_none() {
            ensure_preview(run, Stage::Release, &run.state.outcome.clone()).await?;
        }
        check_drift_and_try_import(run).await?;
    } else {
        check_drift(run, &run.state.plan.intended()).await?;
    }
    if !swap_policy(run).await? {
        return Err(policy_has_changed(Code::GateStopped).into());
    }
    deploy_stage(run, Step::Release).await
}

/// Previews an import of the instance under a second id. The preview should fail only because the stack still has the instance.
async fn check_drift_and_try_import(run: &mut Run<'_>) -> Result<()> {
    run.detail("trying the import first");
    let mut submission = prepare_submission(run, Stage::Trial, &run.state.plan.stage_edits.untouched()).await?;
    let name = new_name(run, Stage::Trial.name())?;
    let intended = run.state.plan.intended();
    // The instance is compared while CloudFormation works on the preview.
    let (compared, trial) = tokio::join!(check_drift(run, &intended), preview::look_only(run.aws, &name, &submission));
    compared?;
    let mut trial = trial?;
    if trial.is_ready() || trial.reason.contains("already exists in stack") {
        if !run.state.plan.stack.has_role {
            return Ok(());
        }
        // CloudFormation may say that before it uses the role. With an id that no stack holds, it has to read the
        // instance, which shows whether the role is allowed to.
        for (number, id) in submission.imports.values_mut().enumerate() {
            *id = InstanceId::new(format!("i-{number:017x}"));
        }
        trial = preview::look_only(run.aws, &new_name(run, Stage::Trial.name())?, &submission).await?;
        if !trial.reason.contains("not authorized") {
            return Ok(());
        }
    }
    if run.state.plan.is_plain_stack && !REFUSALS_OF_ANY_IMPORT.iter().any(|words| trial.reason.contains(words)) {
        run.warn(format!("A trial import got an answer that is not known, so it proves nothing: {}", trial.reason));
        return Ok(());
    }
    Err(Problem::new(Code::ImportUnproven, "CloudFormation may not take the instance back into this stack")
        .detail(format!("A trial import failed: {}", trial.reason))
        .hint("The instance never left the stack.")
        .into())
}
