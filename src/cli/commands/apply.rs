//! `apply`: deploy an edited template, with the instance alive.

use std::path::PathBuf;

use anyhow::Result;

use crate::cli::ui::{App, Dialogue, Extras, Reply, StackArgs, questions};
use crate::inspect::{Facts, with_characters_from};
use crate::plan;
use crate::plan::Consent;
use crate::problem::{Code, Problem, shell_word};
use crate::session::{Parameters, UserFiles, assignments, read_template, without_aliases};
use crate::template::{Template, is_secret};
use crate::text::switched_on;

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
    /// New values, in any form that `resize` takes
    #[arg(long, value_name = "FILE")]
    parameters_file: Option<PathBuf>,
    /// This stack's environment in a samconfig file [default: default]
    #[arg(long, value_name = "NAME", requires = "parameters_file")]
    config_env: Option<String>,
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
    let Args { snapshot, grow_filesystem, no_snapshot, .. } = args;
    let new = without_aliases(&read_template(&args.template)?.1)?;
    let file = Parameters::read_if_given(args.parameters_file.as_deref(), args.config_env.as_deref())?;
    if let Some(file) = &file {
        check_declared(file, &new)?;
    }
    let mut given = file.as_ref().map(|file| file.parsed.values()).unwrap_or_default();
    // A file that is used for every deployment lists secrets too, and those keep their values.
    given.retain(|name, _| !is_secret(&new.value()["Parameters"][name]));
    given.extend(assignments(&args.parameter)?);

    let aws = app.connect().await?;
    let survey = questions::survey_to_update(app, &aws, args.stack.as_deref()).await?;
    let mut dialogue = Dialogue::open(app, &aws, &survey, args.stack_args, UserFiles::default()).await?;
    let mut warnings = Vec::new();
    if let Some(file) = &file {
        file.check_names(&survey.stack)?;
        let mut unknown = file.unknown(new.value());
        unknown.retain(|name| !given.contains_key(name) && !is_secret(&new.value()["Parameters"][name]));
        for name in unknown {
            let unread = format!("another tool works out the value that {} gives {name}", file.name());
            let Some(now) = survey.stack.parameters.get(&name) else {
                return Err(Problem::new(Code::MissingAnswer, unread)
                    .hint(format!("Give it with `--parameter {name}=VALUE`."))
                    .into());
            };
            warnings.push(format!("{name} keeps the value that the stack has, because {unread}."));
            given.insert(name, now.clone());
        }
    }
    let deployed = with_characters_from(&aws.template(&survey.stack.id).await?, new.text());
    let options = Extras { snapshot, grow_filesystem, no_snapshot, ..Extras::default() }.options();
    let logical_ids: Vec<_> = survey.instances.keys().cloned().collect();
    let plan = |facts: &Facts, consent: Consent| plan::apply(facts, &new, &given, options.clone(), consent);
    let mut proposal = dialogue.propose(&logical_ids, deployed.as_ref(), plan).await?;
    if proposal.plan.changes.is_empty() {
        let nothing = "Nothing to do: the new template changes no volume, disk or security group. A parameter that the \
                       stack has at another value than its old Default changes only with `--parameter`.";
        warnings.insert(0, nothing.to_owned());
        return Ok(Reply::nothing_to_do(&warnings.join(" ")));
    }
    proposal.plan.warnings.extend(warnings);

    let path = |path: &PathBuf| shell_word(&path.to_string_lossy());
    let mut command =
        format!("cfn-inplace apply --stack {} --template {}", shell_word(&survey.stack.name), path(&args.template));
    command.extend(args.parameters_file.iter().map(|file| format!(" --parameters-file {}", path(file))));
    command.extend(args.config_env.iter().map(|name| format!(" --config-env {}", shell_word(name))));
    command.extend(args.parameter.iter().map(|pair| format!(" --parameter {}", shell_word(pair))));
    command += &switched_on(&[
        ("--snapshot", snapshot),
        ("--grow-filesystem", grow_filesystem),
        ("--no-snapshot", no_snapshot),
    ]);
    dialogue.carry_out(proposal, command).await
}

/// A misspelt key would otherwise leave its change out in silence.
fn check_declared(file: &Parameters, template: &Template) -> Result<(), Problem> {
    let undeclared = file.undeclared(template.value())?;
    if undeclared.is_empty() {
        return Ok(());
    }
    Err(Problem::new(Code::Usage, "the new template has no parameter for a key of the parameters file")
        .details(undeclared)
        .hint("Correct that key, or take it out."))
}
