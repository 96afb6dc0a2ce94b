//! `release`: the instance leaves the stack, once it is known that it can come back.

use anyhow::Result;

use crate::plan::Stage;
use crate::problem::{Code, Problem};
use crate::run::{Run, Step, preview};

/// What CloudFormation says of the template or the caller, and so would say to the real import too.
const REFUSALS_OF_ANY_IMPORT: [&str; 4] =
    ["cannot modify or add", "have modified resources", "not supported", "not authorized"];

impl Run<'_> {
    pub(in crate::run) async fn release(&mut self) -> Result<()> {
        self.check_drift(&self.state.plan.intended()).await?;
        if self.state.plan.trial_import {
            // The two previews are made side by side, unless the stack's own policy refuses a template without the instance.
            if self.state.plan.stand_in_policy().is_none() {
                self.preview_early(Stage::Release, &self.state.outcome.clone()).await?;
            }
            self.try_import().await?;
        }
        if !self.swap_policy().await? {
            return Err(Problem::new(
                Code::GateStopped,
                "someone has changed the stack's policy since the plan was made",
            )
            .hint("Run the command again.")
            .into());
        }
        self.deploy(Step::Release).await
    }

    /// Previews an import of the instance under a second id. It should fail only because the stack still has it.
    async fn try_import(&mut self) -> Result<()> {
        self.detail("trying the import first");
        let mut submission = self.stage(Stage::Trial, &self.state.plan.recipe.untouched()).await?;
        let mut trial = preview::look_only(self.aws, &self.new_name(Stage::Trial)?, &submission).await?;
        if trial.status == "CREATE_COMPLETE" || trial.reason.contains("already exists in stack") {
            if !self.state.plan.stack.has_role {
                return Ok(());
            }
            // That answer may come before any read. An id that no stack holds makes the role read, or be denied.
            submission.imports.values_mut().zip(0..).for_each(|(id, n)| *id = format!("i-{n:017x}"));
            trial = preview::look_only(self.aws, &self.new_name(Stage::Trial)?, &submission).await?;
            if !trial.reason.contains("not authorized") {
                return Ok(());
            }
        }
        if self.state.plan.is_plain_stack && !REFUSALS_OF_ANY_IMPORT.iter().any(|words| trial.reason.contains(words)) {
            self.warn(format!(
                "A trial import got an answer that is not known, so it proves nothing: {}",
                trial.reason
            ));
            return Ok(());
        }
        Err(Problem::new(Code::ImportUnproven, "CloudFormation may not take the instance back into this stack")
            .detail(format!("A trial import failed: {}", trial.reason))
            .hint("The instance never left the stack.")
            .into())
    }
}
