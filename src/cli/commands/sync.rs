//! `sync`: the template catches up with what was changed by hand.

use anyhow::Result;

use crate::cli::ui::{App, Dialogue, Reply, SourceArgs, StackArgs, questions};
use crate::ebs::Wish;
use crate::inspect::Facts;
use crate::plan;
use crate::plan::{Consent, Options, Selection};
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

pub async fn run(app: &App, args: Args) -> Result<Reply> {
    let files = args.files.read()?;
    let aws = app.connect().await?;
    let survey = questions::survey_to_update(app, &aws, args.stack.as_deref()).await?;
    let mut dialogue = Dialogue::open(app, &aws, &survey, args.stack_args, files).await?;

    let logical_ids = plan::choose_instances(&survey, &args.resource, true)?;
    let selection = Selection { resources: logical_ids.clone(), all: true, ..Selection::default() };
    let volumes = plan::volume_changes(&survey, &selection, &Wish::default())?;
    let plan =
        |facts: &Facts, consent: Consent| plan::sync(facts, &logical_ids, volumes.clone(), Options::default(), consent);
    let proposal = dialogue.propose(&logical_ids, None, plan).await?;
    if proposal.plan.changes.is_empty() {
        return Ok(Reply::nothing_to_do("Nothing to do: the template agrees with the volumes and instance types."));
    }
    let resources: String = args.resource.iter().map(|name| format!(" --resource {}", shell_word(name))).collect();
    let command = format!("cfn-inplace sync --stack {}{resources}", shell_word(&survey.stack.name));
    dialogue.carry_out(proposal, command).await
}
