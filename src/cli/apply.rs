//! `apply`: deploy an edited template, with the instance alive.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use super::app::App;
use super::carry_out::{Job, SourceArgs, StackArgs, switched_on};
use super::reply::Reply;
use super::sources::{assignments, read_parameters, read_template};
use super::wizard;
use crate::inspect::with_characters_from;
use crate::plan::{self, Options};
use crate::problem::{Code, Problem, shell_word};
use crate::template::is_secret;

/// Deploy a template with changed volumes, added disks or other security groups, and keep the instance.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cfn-inplace apply --stack web --template web.yaml")]
pub struct Args {
    /// The stack's name or id
    #[arg(long)]
    stack: Option<String>,
    /// The template as you wish you could deploy it
    #[arg(long, value_name = "FILE")]
    template: PathBuf,
    /// A parameter's new value. Can be repeated. One that is at its Default follows a new Default
    #[arg(long, value_name = "KEY=VALUE")]
    parameter: Vec<String>,
    /// New values in the AWS CLI, CodePipeline or Key=Value form
    #[arg(long, value_name = "FILE")]
    parameters_file: Option<PathBuf>,
    /// Snapshot each volume that changes, first
    #[arg(long)]
    snapshot: bool,
    /// Grow the file systems too, through SSM. Implies --snapshot
    #[arg(long)]
    grow_filesystem: bool,
    /// Take no snapshot, even with --grow-filesystem
    #[arg(long, conflicts_with = "snapshot")]
    no_snapshot: bool,
    #[command(flatten)]
    stack_args: StackArgs,
}

pub async fn run(app: &App, args: Args) -> Result<Reply> {
    let (_, new) = read_template(&args.template)?;
    let new = new.without_aliases().map_err(|error| {
        Problem::new(Code::BadTemplate, "the template's aliases cannot be written out").detail(error.to_string())
    })?;
    let mut given: BTreeMap<_, _> = args
        .parameters_file
        .as_deref()
        .map(read_parameters)
        .transpose()?
        .map(|(_, file)| file.values())
        .unwrap_or_default();
    // A file that is used for every deployment lists secrets too, and those keep their values.
    given.retain(|name, _| !is_secret(&new.value()["Parameters"][name]));
    given.extend(assignments(&args.parameter)?);

    let aws = app.connect().await?;
    let survey = wizard::survey(app, &aws, args.stack.as_deref()).await?;
    let mut job = Job { app, aws: &aws, stack: args.stack_args, files: SourceArgs::default() };
    job.check_no_open_run(&survey).await?;
    let deployed = with_characters_from(&aws.template(&survey.stack.id).await?, new.text());
    let options = Options {
        snapshot: (args.snapshot || args.grow_filesystem) && !args.no_snapshot,
        grow_filesystem: args.grow_filesystem,
        ..Options::default()
    };
    let logical_ids: Vec<_> = survey.instances.keys().cloned().collect();
    let proposal = job
        .propose(&survey, &logical_ids, deployed.as_ref(), |facts, consent| {
            plan::apply(facts, &new, &given, options.clone(), consent)
        })
        .await?;
    if proposal.plan.changes.is_empty() {
        return Ok(Reply::nothing_to_do(
            "Nothing to do: the new template changes no volume, disk or security group. A parameter that the stack has \
             at another value than its old Default changes only with `--parameter`.",
        ));
    }

    let path = |path: &PathBuf| shell_word(&path.to_string_lossy());
    let mut command =
        format!("cfn-inplace apply --stack {} --template {}", shell_word(&survey.stack.name), path(&args.template));
    command.extend(args.parameters_file.iter().map(|file| format!(" --parameters-file {}", path(file))));
    command.extend(args.parameter.iter().map(|pair| format!(" --parameter {}", shell_word(pair))));
    command += &switched_on(&[
        ("--snapshot", args.snapshot),
        ("--grow-filesystem", args.grow_filesystem),
        ("--no-snapshot", args.no_snapshot),
    ]);
    job.carry_out(proposal, &survey, command).await
}
