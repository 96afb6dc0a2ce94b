//! `apply`: the edits in place of a template or of a cloud assembly, with the instance alive.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::aws::{Aws, explain};
use crate::cli::flows::{DeployMode, Deployer, Dialogue};
use crate::cli::ui::{
    AllowArgs, App, DeploymentView, Deployments, Reply, StackArgs, Status, VolumeExtras, questions, unknown_value, warn,
};
use crate::command::{Arguments, Command};
use crate::inspect::{Deployed, Facts, Gaps, Input, Survey, Values, read_input, with_characters_from};
use crate::judge::Writes;
use crate::plan::{self, Consent, EditReach, Update, Workflow, other_differences};
use crate::problem::{Code, Problem};
use crate::secret::{Secret, concealed};
use crate::session::checking::{Passed, deployed_stack};
use crate::session::deploying::{DeploymentRequest, find_deployed, was_never_created};
use crate::session::{Parameters, UserFiles, assignments, find_samconfig, without_aliases};
use crate::source::{AssemblyStack, Dependencies, stacks_to_deploy};
use crate::template::{Template, is_secret};

/// Deploy a template with changed volumes, added disks or other security groups, and keep the instance.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  cfn-inplace apply --stack web --template web.yaml
  cfn-inplace apply --stack web --template template.yaml --only-in-place && sam deploy
  cdk synth && cfn-inplace apply --cdk cdk.out && cdk deploy")]
#[command(group = clap::ArgGroup::new("part").args(["only_in_place", "cdk"]).multiple(true))]
#[command(mut_arg("allow_restart", |flag| flag.requires("part")))]
#[command(mut_arg("allow_replacement", |flag| flag.requires("part")))]
pub struct Args {
    /// The stack's name or id. With --cdk, names or patterns as `cdk deploy` takes them
    /// [default: those of `cdk deploy --all`]
    #[arg(long, num_args = 1..)]
    stack: Vec<String>,

    /// With --cdk, leave out the stacks that the chosen ones depend on, as `cdk deploy --exclusively` does
    #[arg(long, requires = "cdk")]
    exclusively: bool,
    /// The new template
    #[arg(long, value_name = "FILE", required_unless_present = "cdk")]
    template: Option<PathBuf>,
    /// Make only the edits in place, and say whether your own tool can deploy the rest safely
    #[arg(long)]
    only_in_place: bool,
    /// The same for the stacks of this cloud assembly, ahead of `cdk deploy`
    #[arg(long, value_name = "DIR", conflicts_with_all = ["template", "parameters_file"])]
    cdk: Option<PathBuf>,
    /// A parameter's new value. Can be repeated. One that is at its Default follows a new Default
    #[arg(long, value_name = "KEY=VALUE")]
    parameter: Vec<String>,
    /// New values, in any form that `resize` takes
    #[arg(long, value_name = "FILE")]
    parameters_file: Option<PathBuf>,
    /// This stack's environment in a samconfig file [default: default]
    #[arg(long, value_name = "NAME")]
    config_env: Option<String>,
    #[command(flatten)]
    extras: VolumeExtras,
    #[command(flatten)]
    allowed: AllowArgs,
    #[command(flatten)]
    stack_args: StackArgs,
}

pub async fn run(app: &App, args: Args) -> Result<Reply> {
    match (&args.cdk, &args.template) {
        (Some(directory), _) => apply_assembly(app, &args, directory).await,
        (None, Some(path)) => apply_template(app, &args, path).await,
        (None, None) => Err(Problem::new(Code::Usage, "give `--template` or `--cdk`").into()),
    }
}

async fn apply_template(app: &App, args: &Args, path: &Path) -> Result<Reply> {
    let (_, mut new) = read_input(path)?;
    new.template = without_aliases(&new.template)?;
    let passed = args.passed_to(&new.template)?;

    let aws = app.connect().await?;
    if args.stack.len() > 1 {
        return Err(Problem::new(Code::Usage, "a template is for one stack").hint("Give `--stack` one name.").into());
    }
    let name = args.stack.first().map(String::as_str);
    if let Some(name) = name
        && args.only_in_place
        && find_deployed(&aws, name).await?.is_none_or(|stack| was_never_created(&stack))
    {
        return Ok(Reply::nothing_to_do(&format!(
            "There is no stack \"{name}\" in {} yet, so a deployment can lose nothing.",
            aws.region
        )));
    }
    let survey = questions::survey(app, &aws, name).await?;
    let survey = questions::once_cleaned_up(app, &aws, survey).await?;
    if let Some(file) = &passed.file {
        file.check_stack_name(&survey.stack)?;
    }
    if !args.only_in_place {
        return apply_whole_template(app, args, &aws, &survey, new, passed).await;
    }
    let new = or_from_samconfig(passed, args, path, &survey)?.given_to(new)?;
    let mut deployer = args.deployer(app, &aws, &survey, args.request(new, None));
    let reply = deployer.deploy_judged(&survey).await?;
    Ok(with_view(reply, deployer.view))
}

/// Without a parameters file, `sam deploy` would pass the values of the samconfig file that it finds.
fn or_from_samconfig(mut passed: Passed, args: &Args, template: &Path, survey: &Survey) -> Result<Passed> {
    if passed.file.is_none()
        && let Some(samconfig) = find_samconfig(template, args.config_env.as_deref(), &survey.stack)?
    {
        warn([format!("SAM would pass the values of {}, so those were judged.", samconfig.name())]);
        passed.file = Some(samconfig);
    }
    Ok(passed)
}

/// Deploys a template that differs from the stack's by nothing but edits in place.
async fn apply_whole_template(
    app: &App,
    args: &Args,
    aws: &Aws,
    survey: &Survey,
    mut new: Input,
    passed: Passed,
) -> Result<Reply> {
    new.give(passed.file.as_ref().map(|file| file.parsed.values()).unwrap_or_default());
    // A file that is used for every deployment lists secrets too, and secrets keep their values in a run.
    new.given.retain(|name, _| !is_secret(&new.template.value()["Parameters"][name]));
    new.give(passed.flagged);
    let warnings = match &passed.file {
        Some(file) => keep_unknown_values(file, survey, &mut new)?,
        None => Vec::new(),
    };

    let stored = aws.template(&survey.stack.id).await?;
    let true_text = with_characters_from(&stored, new.template.text());
    let deployed = Deployed::read(aws, survey.clone(), true_text.as_ref(), &Gaps::default()).await?;
    let others = match plan::reach_of_edits(&deployed, &new.template, &new.given)? {
        EditReach::OwnInstances => {
            return apply_in_one_run(app, args, aws, survey, &new, true_text, warnings).await;
        }
        EditReach::Further(others) => others,
    };
    // A value that other resources share, and an edit in a nested stack, need an update after the run.
    let update = Update {
        capabilities: survey.stack.capabilities.clone(),
        bucket: args.stack_args.options().bucket(),
        ..Update::default()
    };
    let mut deployer = args.deployer(app, aws, survey, args.request(new, Some(update)));
    match deployer.deploy_judged(survey).await? {
        Some(reply) => Ok(with_view(Some(reply), deployer.view)),
        None if others.is_empty() => Ok(nothing_to_apply(warnings)),
        None => Err(other_differences(others).into()),
    }
}

fn nothing_to_apply(mut warnings: Vec<String>) -> Reply {
    let nothing = "Nothing to do: the new template changes no volume, disk or security group. If a parameter's \
                   deployed value is not its old Default, only `--parameter` changes that value.";
    warnings.insert(0, nothing.to_owned());
    Reply::nothing_to_do(&warnings.join(" "))
}

/// `true_text` is the stack's template with its true characters, if those are known.
async fn apply_in_one_run(
    app: &App,
    args: &Args,
    aws: &Aws,
    survey: &Survey,
    new: &Input,
    true_text: Option<Template>,
    warnings: Vec<String>,
) -> Result<Reply> {
    let mut dialogue = Dialogue::open(app, aws, survey, &args.stack_args, UserFiles::default()).await?;

    let logical_ids: Vec<_> = survey.instances.keys().cloned().collect();
    let plan =
        |facts: &Facts, consent: Consent| plan::apply(facts, &new.template, &new.given, args.extras.options(), consent);
    let mut proposal = dialogue.propose(&logical_ids, true_text.as_ref(), plan).await?;
    if proposal.plan.changes.is_empty() {
        return Ok(nothing_to_apply(warnings));
    }
    proposal.plan.warnings.extend(warnings);
    dialogue.carry_out(proposal, args.command(&survey.stack.name)).await
}

async fn apply_assembly(app: &App, args: &Args, directory: &Path) -> Result<Reply> {
    let mut so_far = Reply::empty(Status::NothingToDo);
    let mut deployments = Vec::new();
    let flagged = assignments(&args.parameter)?;
    let mut earlier = Writes::default();
    let dependencies = if args.exclusively { Dependencies::LeftOut } else { Dependencies::Included };
    for stack in stacks_to_deploy(directory, &args.stack, dependencies)? {
        let (reply, view) = match apply_assembly_stack(app, args, &stack, &flagged, &mut earlier).await {
            Ok(applied) => applied,
            Err(error) => {
                let problem = explain(&error);
                let named = Problem { message: format!("stack \"{}\": {problem}", stack.name), ..problem };
                (Reply::from_error(&named.into()), None)
            }
        };
        deployments.extend(view);
        let has_failed = reply.status.exit_code() != 0;
        so_far = reply.after(so_far);
        if has_failed {
            break;
        }
    }
    Ok(so_far.with_fields(&Deployments { deployments }))
}

async fn apply_assembly_stack(
    app: &App,
    args: &Args,
    stack: &AssemblyStack,
    flagged: &Values,
    earlier: &mut Writes,
) -> Result<(Reply, Option<DeploymentView>)> {
    let aws = app.connect_in(stack.region.clone()).await?;
    let (_, new) = read_input(&stack.template)?;
    let identity = aws.identity().await?;
    let Some(deployed) = deployed_stack(&aws, &identity, stack).await? else {
        let missing = format!(
            "There is no stack \"{}\" in {}, {}. `cdk deploy` would create it there.",
            stack.name, identity.account, aws.region
        );
        return Ok((Reply::nothing_to_do(&missing), None));
    };
    // As with `cdk deploy`, a value goes to each stack that has the parameter, and the others keep theirs.
    let declared =
        flagged.clone().into_iter().filter(|(name, _)| new.template.value()["Parameters"].get(name).is_some());
    let given = stack.parameters.clone().into_iter().chain(declared).collect();
    let mut request = args.request(Input { given: concealed(given), keeps_values: true, ..new }, None);
    request.stack.allow_managed_stack = true;
    request.stack.s3_bucket = request.stack.s3_bucket.or(stack.bucket(&identity.account, &aws.region));
    let survey = Survey::of(&aws, identity, deployed).await?.once_cleaned_up(&aws).await?;
    request.earlier = earlier.clone();
    let mut deployer = args.deployer(app, &aws, &survey, request);
    let reply = deployer.deploy_judged(&survey).await?;
    earlier.extend(deployer.writes);
    let reply = reply.unwrap_or_else(|| Reply::empty(Status::NothingToDo));
    Ok((reply.with_fields(&Deployments { deployments: Vec::new() }), Some(deployer.view)))
}

/// `reply` is `None` if the deployment had nothing to do.
fn with_view(reply: Option<Reply>, view: DeploymentView) -> Reply {
    reply.unwrap_or_else(|| Reply::empty(Status::NothingToDo)).with_fields(&Deployments { deployments: vec![view] })
}

impl Args {
    /// The values of `--parameters-file` and `--parameter`.
    fn passed_to(&self, template: &Template) -> Result<Passed, Problem> {
        if self.config_env.is_some() && self.parameters_file.is_none() && !self.only_in_place {
            return Err(Problem::new(Code::Usage, "`--config-env` needs `--parameters-file` or `--only-in-place`"));
        }
        let file = Parameters::read_if_given(self.parameters_file.as_deref(), self.config_env.as_deref())?;
        if let Some(file) = &file {
            check_declared(file, template)?;
        }
        Ok(Passed { file, flagged: assignments(&self.parameter)?, ..Passed::default() })
    }

    fn request(&self, new: Input, update: Option<Update>) -> DeploymentRequest {
        DeploymentRequest {
            workflow: Workflow::Apply,
            new,
            options: self.extras.options(),
            stack: self.stack_args.options(),
            allowed: self.allowed.get(),
            update,
            starts_at_once: false,
            earlier: Writes::default(),
        }
    }

    fn deployer<'a>(&self, app: &'a App, aws: &'a Aws, survey: &Survey, request: DeploymentRequest) -> Deployer<'a> {
        let mode = if self.stack_args.dry_run { DeployMode::DryRun } else { DeployMode::Execute };
        Deployer::new(app, aws, &survey.identity, &survey.stack.name, request, mode)
    }

    fn command(&self, stack: &str) -> Command {
        let VolumeExtras { snapshot, grow_filesystem, no_snapshot } = self.extras;
        Command::ours("apply")
            .option("--stack", stack)
            .optional("--template", self.template.as_ref().map(|path| path.display()))
            .optional("--parameters-file", self.parameters_file.as_ref().map(|path| path.display()))
            .optional("--config-env", self.config_env.as_ref())
            .with(Arguments::default().repeated("--parameter", &self.parameter))
            .switches([
                ("--snapshot", snapshot),
                ("--grow-filesystem", grow_filesystem),
                ("--no-snapshot", no_snapshot),
            ])
    }
}

/// Gives each parameter that only another tool can work out the value that the stack has. Returns a warning for each.
fn keep_unknown_values(file: &Parameters, survey: &Survey, new: &mut Input) -> Result<Vec<String>, Problem> {
    let mut warnings = Vec::new();
    let mut unknown = file.unknown(new.template.value());
    unknown.retain(|name| !new.given.contains_key(name) && !is_secret(&new.template.value()["Parameters"][name]));
    for name in unknown {
        let unread = unknown_value(file, &name, "--parameter");
        let Some(deployed) = survey.stack.parameters.get(&name) else { return Err(unread) };
        warnings.push(format!("{name} keeps the value that the stack has, because {unread}."));
        new.given.insert(name, Secret::new(deployed));
    }
    Ok(warnings)
}

/// A misspelt key would otherwise leave its change out in silence.
fn check_declared(file: &Parameters, template: &Template) -> Result<(), Problem> {
    let undeclared = file.undeclared(template.value())?;
    if undeclared.is_empty() {
        return Ok(());
    }
    Err(Problem::new(Code::Usage, "the parameters file has a key that is not a parameter of the new template")
        .details(undeclared)
        .hint("Correct that key, or take it out."))
}
