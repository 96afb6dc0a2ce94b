//! A plan saved for approval. Running it plans again from its targets, and goes on only if the result is the same.

use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::app::App;
use super::carry_out::Job;
use super::reply::Reply;
use super::resize::{self, Args};
use super::sources::bad_file;
use crate::files::{TextFile, write_atomically};
use crate::inspect::Survey;
use crate::plan::{Change, Options, Plan, Proposal, retarget};
use crate::problem::{Code, Problem, shell_word};
use crate::run::{open_envelope, seal};
use crate::template::Template;

const FORMAT: &str = "cfn-inplace plan";

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SavedPlan {
    pub plan: Plan,
    /// The first event of the stack's latest operation at planning.
    operation: Option<String>,
    /// The deployed template, with its true characters.
    template: Option<String>,
}

pub fn save(path: &Path, proposal: &Proposal) -> Result<()> {
    let saved = SavedPlan {
        plan: proposal.plan.clone(),
        operation: proposal.baseline.operation.clone(),
        template: proposal.original.as_ref().map(|original| original.text().to_owned()),
    };
    let unwritable = |error| {
        Problem::new(Code::BadFile, format!("cannot write {}: {error}", path.display()))
            .hint("Give `--plan-out` another path.")
    };
    if TextFile::read(path).is_ok_and(|file| !file.text().trim().is_empty() && !file.text().contains(FORMAT)) {
        return Err(unwritable("it is not a saved plan, and would be lost".to_owned()).into());
    }
    Ok(write_atomically(path, seal(FORMAT, &saved)?.as_bytes(), true).map_err(|error| unwritable(error.to_string()))?)
}

impl SavedPlan {
    pub fn read(path: &Path) -> Result<Self, Problem> {
        let file = TextFile::read(path).map_err(|error| bad_file(&error))?;
        open_envelope(FORMAT, file.text()).map_err(|reason| {
            Problem::new(Code::BadFile, format!("cannot use {}", path.display()))
                .detail(reason)
                .hint("Make a new plan with `--plan-out`.")
        })
    }

    pub fn template(&self) -> Result<Option<Template>> {
        Ok(self.template.as_deref().map(Template::parse).transpose()?)
    }
}

pub async fn run(app: &App, path: &Path, args: &Args) -> Result<Reply> {
    let saved = SavedPlan::read(path)?;
    let approved = &saved.plan;
    let stack = &approved.stack;
    if let Some(other) = args.stack.as_ref().filter(|name| **name != stack.name && **name != stack.id) {
        return Err(
            Problem::new(Code::Usage, format!("the plan is for stack \"{}\", not \"{other}\"", stack.name)).into()
        );
    }
    let aws = app.connect_or(&stack.region).await?;
    stack.check_reached(&aws.identity().await?.account, &aws.region)?;
    let survey = Survey::read(&aws, &stack.id).await?;

    let mut job = Job::new(app, &aws, args.stack_args.clone(), args.files.clone());
    job.stack.allow_managed_stack = !approved.owner_advice.is_empty();
    job.stack.override_stack_policy = approved.policy.as_ref().is_some_and(|policy| !policy.lifted.is_empty());
    if let Some(bucket) = approved.options.bucket.as_ref().filter(|_| job.stack.s3_bucket.is_none()) {
        job.stack.s3_bucket = Some(bucket.name.clone());
        job.stack.s3_prefix = Some(bucket.prefix.trim_end_matches('/').to_owned());
    }
    job.check_no_open_run(&survey).await?;

    let changes = retarget(&survey, &approved.changes).map_err(stale)?;
    let options = Options { bucket: None, ..approved.options.clone() };
    let deployed_since = aws.operations(&stack.id, |_| true).await?.pop().map(|latest| latest.id) != saved.operation;
    let deployed_since = deployed_since && saved.template.is_some();
    let all_reached = !changes.iter().filter_map(Change::volume).any(|volume| volume.is_real());
    if deployed_since && !all_reached {
        return Err(stale("The stack has been deployed since.".to_owned()).into());
    }
    let template = saved.template()?.filter(|_| !deployed_since);
    if !deployed_since && changes == approved.changes {
        job.files.parameterize = approved.recipe.overrides().any(|overrides| !overrides.defaults.is_empty());
        job.approved = Some(approved.recipe.clone());
    }
    let proposal = resize::propose(&mut job, &survey, changes, options, template.as_ref()).await?;
    let fresh = &proposal.plan;
    let only_file_systems = all_reached && fresh.recipe.writes.is_empty();
    if fresh.changes.is_empty() || only_file_systems && fresh.changes != approved.changes {
        return Ok(Reply::nothing_to_do("Nothing to do: this plan has already been carried out."));
    }
    if deployed_since
        || fresh.changes != approved.changes
        || fresh.recipe != approved.recipe
        || fresh.policy != approved.policy
    {
        return Err(stale(
            "A volume, the stack's policy, or a value that the plan freezes has changed since.".to_owned(),
        )
        .into());
    }
    let command = format!("cfn-inplace resize --plan {}", shell_word(&path.to_string_lossy()));
    job.carry_out(proposal, &survey, command).await
}

fn stale(reason: String) -> Problem {
    Problem::new(Code::StalePlan, "the saved plan is out of date")
        .detail(reason)
        .hint("Make a new one with `--plan-out`, and have that approved.")
}
