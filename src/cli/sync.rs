//! `sync`: the template catches up with what was changed by hand.

use anyhow::Result;

use super::app::App;
use super::carry_out::{Job, StackArgs};
use super::reply::Reply;
use super::sources::SourceArgs;
use super::wizard;
use crate::ebs::Wish;
use crate::plan::{self, Options, Selection};
use crate::problem::shell_word;

/// Write into the template the volumes and instance types that were changed by hand. No volume is modified.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cfn-inplace sync --stack web --template web.yaml --write")]
pub struct Args {
    /// The stack's name or id
    #[arg(long)]
    stack: Option<String>,
    /// An instance, by logical id or instance id. Can be repeated [default: all]
    #[arg(long, value_name = "ID")]
    resource: Vec<String>,
    #[command(flatten)]
    files: SourceArgs,
    #[command(flatten)]
    stack_args: StackArgs,
}

pub async fn run(app: &App, mut args: Args) -> Result<Reply> {
    args.files.read()?;
    let aws = app.connect().await?;
    let survey = wizard::survey_to_update(app, &aws, args.stack.as_deref()).await?;
    let mut job = Job::new(app, &aws, args.stack_args, args.files);
    job.check_no_open_run(&survey).await?;

    let logical_ids = plan::choose_instances(&survey, &args.resource, true)?;
    let selection = Selection { resources: logical_ids.clone(), all: true, ..Selection::default() };
    let volumes = plan::volume_changes(&survey, &selection, &Wish::default())?;
    let proposal = job
        .propose(&survey, &logical_ids, None, |facts, consent| {
            plan::sync(facts, &logical_ids, volumes.clone(), Options::default(), consent)
        })
        .await?;
    if proposal.plan.changes.is_empty() {
        return Ok(Reply::nothing_to_do("Nothing to do: the template agrees with the volumes and instance types."));
    }
    let resources: String = args.resource.iter().map(|name| format!(" --resource {}", shell_word(name))).collect();
    job.carry_out(proposal, &survey, format!("cfn-inplace sync --stack {}{resources}", shell_word(&survey.stack.name)))
        .await
}
