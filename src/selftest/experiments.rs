//! The order of the experiments, and their results.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use regex::Regex;
use schemars::JsonSchema;
use serde::Serialize;

use super::clean_up::Leftover;
use super::lab::Lab;
use super::questions::Question;
use super::{imports, moving_values, policies, resize, updates};
use crate::aws::explain;
use crate::problem::Problem;

#[derive(Serialize, JsonSchema)]
pub struct SelftestReport {
    pub account: String,
    pub region: String,
    pub stack: String,
    /// Whether the resize finished and passed its own verification.
    pub resized: bool,
    /// Whether the resize ran under the policy that `iam-policy` prints.
    pub under_policy: bool,
    /// The file that has the results without the account id.
    pub report: Option<PathBuf>,
    pub questions: Vec<Question>,
    /// What could not be deleted.
    pub leftovers: Vec<Leftover>,
}

impl SelftestReport {
    pub fn verdict(&self) -> &'static str {
        if self.resized { "The resize finished, and was verified." } else { "The resize did not finish." }
    }

    /// AWS's messages quote ARNs, which name the account and often a person.
    pub fn save(&self, file: &Path, problems: &[Problem]) -> Result<()> {
        let version = env!("CARGO_PKG_VERSION");
        let mut text = format!("# cfn-inplace {version}: selftest in {}\n\n{}\n", self.region, self.verdict());
        text.extend(problems.iter().map(|problem| format!("\nError: {problem}. {}\n", problem.details.join(" "))));
        text.extend(self.questions.iter().map(Question::markdown));
        let private = Regex::new(&format!(r"arn:aws\S+|{}", regex::escape(&self.account)))?;
        std::fs::write(file, private.replace_all(&text, "(hidden)").as_bytes())
            .with_context(|| format!("cannot write {}", file.display()))
    }
}

/// The harmless experiments come first, so that the resize meets a stack that nothing has damaged.
pub async fn experiment(lab: &Lab<'_>, report: &mut SelftestReport, problems: &mut Vec<Problem>) -> Result<()> {
    // The questions are in the order of `all_questions`.
    let [
        import,
        swap,
        ami,
        revert_drift,
        public_ip,
        undeclared,
        token,
        denied_replace,
        literal_to_ref,
        policy_names,
        launch_template_rollback,
        stack_output,
        old_template,
        type_under_lock,
    ] = &mut report.questions[..]
    else {
        return Ok(());
    };
    lab.create().await?;
    updates::revert_drift(lab, revert_drift).await?;
    updates::public_ip(lab, public_ip).await?;
    let before_resize = lab.deployed().await?;
    report.resized = try_resize(lab, import, token, problems).await?;
    if report.resized {
        policies::old_template(lab, &before_resize, old_template).await?;
        policies::new_instance_type(lab, type_under_lock).await?;
    } else {
        for question in [old_template, type_under_lock] {
            question.answer("Unknown. The resize did not finish, so there is no lock to try.".to_owned());
        }
    }
    policies::names(lab, policy_names).await?;
    policies::allow_everything(lab).await?;
    moving_values::launch_template_rollback(lab, launch_template_rollback).await?;
    moving_values::stack_output(lab, stack_output).await?;
    updates::swap(lab, swap).await?;
    imports::moved_ami(lab, ami).await?;
    imports::drifted_import(lab, import).await?;
    imports::undeclared_settings(lab, undeclared).await?;
    imports::unlisted_disks(lab, undeclared).await?;
    updates::literal_to_ref(lab, literal_to_ref).await?;
    updates::denied_replace(lab, denied_replace).await
}

/// Returns whether the resize finished. A failure is added to `problems`, so that the other experiments can go on.
async fn try_resize(
    lab: &Lab<'_>,
    import: &mut Question,
    token: &mut Question,
    problems: &mut Vec<Problem>,
) -> Result<bool> {
    let Err(error) = resize::resize(lab, import, token).await else { return Ok(true) };
    lab.stop_if_asked()?;
    // The hints are about a stack that is about to be deleted.
    let cause = explain(&error);
    problems.push(Problem { message: format!("the resize failed: {cause}"), hints: Vec::new(), ..cause });
    Ok(false)
}
