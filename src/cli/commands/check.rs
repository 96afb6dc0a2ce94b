//! `check`: a guard for CI, which says what a deployment would destroy.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::check::{Baseline, CheckReport, Fix, Rule, check};
use crate::cli::ui::{App, Progress, Reply};
use crate::diff::{Input, Values};
use crate::files::TextFile;
use crate::inspect::{Deployed, Survey};
use crate::plan::edited;
use crate::problem::{Code, Problem};
use crate::session::{Parameters, assignments, bad_file, check_all, check_children, read_baseline, read_template};
use crate::source::check_is_not_generated;
use crate::text::unified_diff;

/// Find what a deployment would replace, restart or fail on. It changes nothing in AWS.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  cfn-inplace check --template web.yaml --against deployed.yaml
  cfn-inplace check --template web.yaml --stack web --parameter DiskSize=100 --sarif > check.sarif
  cfn-inplace check --all-stacks --strict

It exits with 3 on a replacement or a sure failure, and with 0 on warnings unless --strict.")]
pub struct Args {
    /// The template that is about to be deployed [default: the stack's own]
    #[arg(long, value_name = "FILE")]
    template: Option<PathBuf>,
    /// Compare it with this earlier template. It needs no AWS
    #[arg(long, value_name = "FILE", requires = "template", conflicts_with = "stack")]
    against: Option<PathBuf>,
    /// Compare it with this stack as deployed
    #[arg(long)]
    stack: Option<String>,
    /// Check every stack of the region as it stands
    #[arg(long, conflicts_with_all = ["template", "against", "stack", "parameter", "parameters_file", "fix"])]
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
    /// Leave out the findings with this code. Can be repeated
    #[arg(long, value_name = "CODE", value_delimiter = ',', hide_possible_values = true)]
    ignore: Vec<Rule>,
    /// Exit with 3 on a warning too
    #[arg(long)]
    strict: bool,
    /// How to print the findings
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Short for `--format sarif`
    #[arg(long, conflicts_with = "format")]
    sarif: bool,
    /// Add UpdateMethod and launch template settings to the template file, and show the diff
    #[arg(long, requires = "template")]
    fix: bool,
    /// With --fix, show the diff and leave the file alone
    #[arg(long, requires = "fix")]
    dry_run: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Sarif,
}

pub async fn run(app: &App, args: Args) -> Result<Reply> {
    let as_sarif = args.sarif || args.format == Format::Sarif;
    if as_sarif && app.global.json {
        return Err(Problem::new(Code::Usage, "SARIF and `--json` cannot both be printed")
            .hint("Leave one out.")
            .into());
    }
    if args.against.is_none() && args.stack.is_none() && !args.all_stacks && !args.fix {
        return Err(Problem::new(Code::MissingAnswer, "nothing says what to compare with")
            .hint("Give `--template NEW --against OLD`, `--template NEW --stack S`, `--stack S` or `--all-stacks`.")
            .into());
    }
    let passed = Passed::read(args.parameters_file.as_deref(), &args.parameter, &args)?;
    let file = args.template.as_deref().map(|path| read_input(path, &passed)).transpose()?;
    if args.fix && !args.dry_run {
        args.template.as_deref().map(check_is_not_generated).transpose()?;
    }

    let mut report = CheckReport::default();
    match (&args.stack, file) {
        (Some(name), file) => {
            let aws = app.connect().await?;
            let survey = Survey::read(&aws, name).await?;
            passed.file.iter().try_for_each(|file| file.check_names(&survey.stack))?;
            let (file, input) = file.unzip();
            let input = |deployed: &Deployed| input.map_or_else(|| passed.given_to(Input::of(deployed)), Ok);
            let (new, baseline) = read_baseline(&aws, survey.clone(), input, &mut report).await?;
            report.note(passed.undeclared(&new)?);
            check_one(&args, file.as_ref(), new, &baseline, &mut report)?;
            check_children(&aws, &survey, &mut report).await;
        }
        (None, Some((file, new))) => {
            let baseline = Baseline::File { old: earlier(&args, &new)?, region: app.global.region.clone() };
            report.note(passed.undeclared(&new)?);
            check_one(&args, Some(&file), new, &baseline, &mut report)?;
        }
        (None, None) => report = check_region(app).await?,
    }
    report.ignore(&args.ignore);
    Ok(report.reply(app, args.strict, as_sarif))
}

async fn check_region(app: &App) -> Result<CheckReport> {
    const CALLS_PER_SECOND: u32 = 5;
    let aws = app.connect().await?.paced(CALLS_PER_SECOND);
    let listing = async { tokio::try_join!(aws.identity(), aws.stacks()) };
    let (identity, stacks) = Progress::while_busy(app, "Listing the stacks", listing).await?;
    let bar = Progress::counter(app, "Checking stacks", stacks.len());
    let report = check_all(&aws, &identity, stacks, || bar.inc(1)).await;
    bar.finish_and_clear();
    Ok(report)
}

/// After `--fix`, the findings are those of the mended template.
fn check_one(
    args: &Args,
    file: Option<&TextFile>,
    new: Input,
    baseline: &Baseline,
    report: &mut CheckReport,
) -> Result<()> {
    let checked = check(&new, baseline);
    let Some(file) = file.filter(|_| args.fix) else {
        report.add(checked);
        return Ok(());
    };
    let wanted = checked.fixes.into_iter().filter(|(rule, _)| !args.ignore.contains(rule));
    let edits: Vec<_> = wanted.map(|(_, edit)| edit).collect();
    let template = edited(&new.template, &edits)?;
    let written = !edits.is_empty() && !args.dry_run;
    if written {
        file.write(template.text()).map_err(|error| bad_file(&error))?;
    }
    let diff = unified_diff(file.text(), template.text());
    report.fix = Some(Fix { file: file.path().display().to_string(), diff, written });
    report.add(check(&Input { template, ..new }, baseline));
    Ok(())
}

/// `--against`, or for a `--fix` without one, the template as it was.
fn earlier(args: &Args, new: &Input) -> Result<Input, Problem> {
    let Some(path) = &args.against else { return Ok(new.clone()) };
    let passed = Passed::read(args.against_parameters_file.as_deref(), &args.against_parameter, args)?;
    let (_, mut old) = read_input(path, &passed)?;
    if args.against_parameters_file.is_none() {
        old.unknown = new.unknown.iter().filter(|name| !old.given.contains_key(*name)).cloned().collect();
        old.given = new.given.clone().into_iter().chain(old.given).collect();
    }
    Ok(old)
}

fn read_input(path: &Path, passed: &Passed) -> Result<(TextFile, Input), Problem> {
    let (file, template) = read_template(path)?;
    if !template.value()["Resources"].is_object() {
        return Err(Problem::new(Code::BadTemplate, format!("{} has no `Resources`", path.display()))
            .hint("Give a CloudFormation template."));
    }
    Ok((file, passed.given_to(Input::new(template, Some(path.display().to_string())))?))
}

/// The values that a deployment passes.
struct Passed {
    file: Option<Parameters>,
    flagged: Values,
}

impl Passed {
    fn read(file: Option<&Path>, flags: &[String], args: &Args) -> Result<Self, Problem> {
        Ok(Self { flagged: assignments(flags)?, file: Parameters::read_if_given(file, args.config_env.as_deref())? })
    }

    /// A flag overrides the file, which may serve other templates too.
    fn given_to(&self, mut input: Input) -> Result<Input, Problem> {
        input.check_declares(&self.flagged)?;
        if let Some(file) = &self.file {
            input.given = file.parsed.values();
            input.unknown = file.unknown(input.template.value());
        }
        input.given.extend(self.flagged.clone());
        input.unknown.retain(|name| !self.flagged.contains_key(name));
        Ok(input)
    }

    fn undeclared(&self, input: &Input) -> Result<Vec<String>, Problem> {
        self.file.as_ref().map_or(Ok(Vec::new()), |file| file.undeclared(input.template.value()))
    }
}
