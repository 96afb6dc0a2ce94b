//! `check`: a guard for CI, which says what a deployment would destroy.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::aws::{StackListing, explain};
use crate::check::{CheckReport, Rule, Unreadable, check};
use crate::cli::ui::{App, CheckFormat, FailOn, Global, KeepArgs, Progress, Reply};
use crate::files::History;
use crate::inspect::{Deployed, Earlier, Input, Survey};
use crate::judge::Writes;
use crate::problem::{Code, Problem};
use crate::session::checking::{
    Filter, Fixing, Passed, Past, against_file, against_stack, check_all, check_assemblies, check_assembly_stack,
    check_since, fix, read_inputs,
};
use crate::session::{Parameters, assignments};
use crate::source::{AssemblyStack, assembly_stacks, bad_file, check_is_not_generated, chosen_stacks};

/// Find what a deployment would replace, restart or fail on. It changes nothing in AWS.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  cfn-inplace check --template web.yaml --against deployed.yaml
  cfn-inplace check --template web.yaml --stack web --parameter DiskSize=100 --sarif > check.sarif
  cfn-inplace check --since origin/main --stack web-prod --format markdown
  cfn-inplace check --cdk cdk.out
  cfn-inplace check --all-stacks --strict

It exits with 3 if an instance or data would be lost, or the deployment would fail. With --strict it also does on a
warning, and on a change that it could not judge.")]
pub struct Args {
    /// The template that is about to be deployed [default: the stack's own]
    #[arg(long, value_name = "FILE", group = "new")]
    template: Option<PathBuf>,
    /// Compare the template with this earlier template, or --cdk with this earlier assembly. It needs no AWS
    #[arg(long, value_name = "FILE", requires = "new")]
    against: Option<PathBuf>,
    /// Compare the template with this stack as deployed. Can be repeated with --since and --cdk
    #[arg(long)]
    stack: Vec<String>,
    /// Check each template and parameters file that has changed since this branch left GIT_REF
    #[arg(long, value_name = "GIT_REF", conflicts_with_all = ["against", "cdk", "fix"])]
    since: Option<String>,
    /// Check each stack of this cloud assembly
    #[arg(long, value_name = "DIR", group = "new")]
    #[arg(conflicts_with_all = ["parameter", "parameters_file", "against_parameter", "against_parameters_file", "fix"])]
    cdk: Option<PathBuf>,
    /// Check every stack of the region as it stands
    #[arg(long, conflicts_with_all = ["new", "against", "stack", "since", "parameter", "parameters_file", "fix"])]
    all_stacks: bool,
    /// A value that the deployment passes. Can be repeated
    #[arg(long, value_name = "KEY=VALUE", help_heading = "Parameters")]
    parameter: Vec<String>,
    /// Such values, in any form that `resize` takes
    #[arg(long, value_name = "FILE", help_heading = "Parameters")]
    parameters_file: Option<PathBuf>,
    /// The environment to read in a samconfig file [default: default]
    #[arg(long, value_name = "NAME", requires = "parameters_file", help_heading = "Parameters")]
    config_env: Option<String>,
    /// A value that the earlier template had. Can be repeated [default: the same as the new one is given]
    #[arg(long, value_name = "KEY=VALUE", requires = "against", help_heading = "Parameters")]
    against_parameter: Vec<String>,
    /// The parameters file that the earlier template had
    #[arg(long, value_name = "FILE", requires = "against", help_heading = "Parameters")]
    against_parameters_file: Option<PathBuf>,
    #[command(flatten)]
    keep: KeepArgs,

    /// Leave out the findings with this code. Can be repeated
    #[arg(long, value_name = "CODE", value_delimiter = ',', hide_possible_values = true)]
    ignore: Vec<Rule>,
    /// Exit with 3 on a warning too, and on a change that was not judged
    #[arg(long)]
    strict: bool,
    /// How to print the findings
    #[arg(long, value_enum, default_value = "text")]
    format: CheckFormat,
    /// Short for `--format sarif`
    #[arg(long, conflicts_with = "format")]
    sarif: bool,
    /// Pin a moved AMI, and add UpdateMethod and launch template settings, in the template file. Shows the diff
    #[arg(long, requires = "template")]
    fix: bool,
    /// With --fix, pin the AMI through a new parameter, so that other stacks of the template stay as they are
    #[arg(long, requires = "fix")]
    parameterize: bool,
    /// With --fix, show the diff and leave the file alone
    #[arg(long, requires = "fix")]
    dry_run: bool,
}

pub async fn run(app: &App, args: Args) -> Result<Reply> {
    args.check_usage(&app.global)?;
    let mut report = match (&args.since, &args.cdk) {
        (Some(reference), _) => check_commits(app, &args, reference).await?,
        (_, Some(directory)) => check_cdk(app, &args, directory).await?,
        _ if args.all_stacks => check_region(app).await?,
        _ => check_one(app, &args).await?,
    };
    report.ignore(&args.ignore);
    let fail_on = if args.strict { FailOn::Doubts } else { FailOn::Errors };
    Ok(report.reply(app, fail_on, args.format()))
}

impl Args {
    fn format(&self) -> CheckFormat {
        if self.sarif { CheckFormat::Sarif } else { self.format }
    }

    fn check_usage(&self, global: &Global) -> Result<(), Problem> {
        let usage = |message: &str, hint: &str| Err(Problem::new(Code::Usage, message).hint(hint));
        let checks_many = self.since.is_some() || self.cdk.is_some() || self.all_stacks;
        let things_to_compare_with = self.stack.len() + usize::from(self.against.is_some());
        if global.json && self.format() != CheckFormat::Text {
            usage("`--json` and another format cannot both be printed", "Leave one out.")
        } else if !checks_many && things_to_compare_with > 1 {
            usage("a template can be compared with only one thing", "Give one `--stack`, or `--against`.")
        } else if self.since.is_some() && self.template.is_none() && !self.parameter.is_empty() {
            usage("`--parameter` needs to know which template it is for", "Add `--template`.")
        } else if !checks_many && things_to_compare_with == 0 && !self.fix {
            Err(nothing_to_compare_with())
        } else {
            Ok(())
        }
    }

    fn passed(&self, file: Option<&Path>, flags: &[String]) -> Result<Passed, Problem> {
        Ok(Passed {
            flagged: assignments(flags)?,
            file: Parameters::read_if_given(file, self.config_env.as_deref())?,
            kept: self.keep.arguments(),
        })
    }

    /// `--against`, or for a `--fix` without one, the template as it was.
    fn earlier(&self, against: Option<Input>, new: &Input) -> Result<Input, Problem> {
        let Some(against) = against else { return Ok(new.clone()) };
        let passed = self.passed(self.against_parameters_file.as_deref(), &self.against_parameter)?;
        let mut old = passed.given_to(against)?;
        if self.against_parameters_file.is_none() {
            old.unknown = new.unknown.iter().filter(|name| !old.given.contains_key(*name)).cloned().collect();
            old.given = new.given.clone().into_iter().chain(old.given).collect();
        }
        Ok(old)
    }
}

fn nothing_to_compare_with() -> Problem {
    Problem::new(Code::MissingAnswer, "nothing says what to compare with").hint(
        "Give `--template NEW --against OLD`, `--template NEW --stack S`, `--stack S`, `--since GIT_REF`, \
         `--cdk DIR` or `--all-stacks`.",
    )
}

async fn check_one(app: &App, args: &Args) -> Result<CheckReport> {
    let passed = args.passed(args.parameters_file.as_deref(), &args.parameter)?;
    let [new, against] = read_inputs(args.template.as_deref(), args.against.as_deref())?;
    let (file, input) = new.unzip();
    let against = against.map(|(_, input)| input);
    let input = input.map(|input| passed.given_to(input)).transpose()?;
    if args.fix
        && !args.dry_run
        && let Some(template) = &args.template
    {
        check_is_not_generated(template)?;
    }
    let mut report = CheckReport::default();
    let mut connection = None;
    let mut subject = match (args.stack.first(), input) {
        (None, None) => return Err(nothing_to_compare_with().into()),
        (None, Some(new)) => {
            let earlier = Earlier {
                old: args.earlier(against, &new)?,
                region: app.global.region.clone(),
                stack: passed.stack_name(),
            };
            against_file(new, earlier, Past::OnDisk)
        }
        (Some(name), input) => {
            let aws = connection.insert(app.connect().await?);
            let survey = Survey::read(aws, name).await?;
            if let Some(file) = &passed.file {
                file.check_stack_name(&survey.stack)?;
            }
            let new = |deployed: &Deployed| match input {
                Some(input) => Ok(input),
                None => passed.given_to(Input::of(deployed)),
            };
            against_stack(aws, survey, new, &mut report).await?
        }
    };
    report.note(passed.undeclared(&subject.new)?);
    subject.flags = file.as_ref().and_then(|file| passed.flags(file, &subject.new));
    if args.fix
        && let Some(template) = &file
    {
        let Args { parameterize, dry_run, .. } = *args;
        let fixing = Fixing { template, passed: &passed, ignored: &args.ignore, parameterize, dry_run };
        fix(connection.as_ref(), subject, &fixing, &mut report).await?;
    } else {
        report.add(check(&subject));
    }
    Ok(report)
}

async fn check_commits(app: &App, args: &Args, reference: &str) -> Result<CheckReport> {
    let history = History::since(reference).map_err(|error| {
        bad_file(&error)
            .hint("Run this in a Git repository that has that ref. In GitHub Actions, check out with `fetch-depth: 0`.")
    })?;
    let connection = if args.stack.is_empty() { None } else { Some(app.connect().await?) };
    let mut stacks = Vec::new();
    if let Some(aws) = &connection {
        for name in &args.stack {
            stacks.push((aws, Survey::read(aws, name).await?));
        }
    }
    let filter = Filter {
        template: args.template.clone(),
        parameters: args.parameters_file.clone(),
        config_env: args.config_env.clone(),
    };
    check_since(&history, &filter, &args.passed(None, &args.parameter)?, app.global.region.as_deref(), &stacks).await
}

async fn check_cdk(app: &App, args: &Args, directory: &Path) -> Result<CheckReport> {
    let is_wanted =
        |stack: &AssemblyStack| args.stack.is_empty() || args.stack.iter().any(|pattern| stack.answers_to(pattern));
    let stacks = chosen_stacks(directory, &args.stack)?;
    if let Some(earlier) = &args.against {
        let old = Vec::from_iter(assembly_stacks(earlier)?.into_iter().filter(is_wanted));
        return check_assemblies(&old, &stacks, &args.keep.arguments(), app.global.region.as_deref());
    }
    let mut report = CheckReport::default();
    let mut earlier = Writes::default();
    for stack in &stacks {
        let aws = app.connect_in(stack.region.clone()).await?;
        if let Err(error) = check_assembly_stack(&aws, stack, args.keep.arguments(), &mut earlier, &mut report).await {
            report.unreadable.push(Unreadable { stack: stack.name.clone(), error: explain(&error) });
        }
    }
    Ok(report)
}

async fn check_region(app: &App) -> Result<CheckReport> {
    const CALLS_PER_SECOND: u32 = 5;
    let aws = app.connect().await?.paced(CALLS_PER_SECOND);
    let listing = async { tokio::try_join!(aws.identity(), aws.stack_listing()) };
    let (identity, StackListing { mut stacks, undescribed }) =
        Progress::while_busy(app, "Listing the stacks", listing).await?;
    // A nested stack is checked with its parent.
    let ids: BTreeSet<_> = stacks.iter().map(|stack| stack.id.clone()).collect();
    stacks.retain(|stack| stack.parent_id.as_ref().is_none_or(|parent| !ids.contains(parent)));
    let bar = Progress::counter(app, "Checking stacks", stacks.len());
    let mut report = check_all(&aws, &identity, stacks, || bar.inc(1)).await;
    bar.finish_and_clear();
    for (stack, error) in undescribed {
        report.unreadable.push(Unreadable { stack, error: explain(&error.into()) });
    }
    Ok(report)
}
