//! `deploy`: in the place of `aws cloudformation deploy`, with its flags.

use std::path::PathBuf;

use anyhow::Result;

use crate::aws::{Encryption, StackSettings};
use crate::cli::flows::{DeployMode, Deployer};
use crate::cli::ui::report::up_to_date;
use crate::cli::ui::{
    AllowArgs, App, Deployments, KeepArgs, Reply, StackArgs, Status, VolumeExtras, unknown_value, warn,
};
use crate::inspect::{Input, Values, read_input};
use crate::judge::{Allowed, Writes};
use crate::plan::{Update, Workflow};
use crate::problem::{Code, Problem};
use crate::secret::concealed;
use crate::session::deploying::{DeploymentRequest, find_deployed, was_never_created};
use crate::session::{Parameters, StackOptions, given_tags, list_items, overrides, without_aliases};

/// Deploy any edit, as `aws cloudformation deploy` does, and lose no instance or data that you have not named.
///
/// An edit that would replace an instance is made in place where that is possible, and an AMI that has moved in SSM is
/// held. On a terminal it shows the plan and asks. Elsewhere it goes ahead.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  cfn-inplace deploy --template-file web.yaml --stack-name web --parameter-overrides DiskSize=100
  cfn-inplace deploy --template-file web.yaml --stack-name web --keep Web")]
pub struct Args {
    /// The template. Package it first if it names local files
    #[arg(long, visible_alias = "template", value_name = "FILE")]
    template_file: PathBuf,
    /// The stack's name or id. It is created if it is missing
    #[arg(long, visible_alias = "stack", value_name = "NAME")]
    stack_name: String,
    /// Key=Value pairs, or file://FILE. A parameter that is left out keeps its value
    #[arg(long, value_name = "KEY=VALUE", num_args = 0..)]
    parameter_overrides: Vec<String>,
    /// Values in any form that `resize` takes. --parameter-overrides wins over them
    #[arg(long, value_name = "FILE")]
    parameters_file: Option<PathBuf>,
    /// This stack's environment in a samconfig file [default: default]
    #[arg(long, value_name = "NAME", requires = "parameters_file")]
    config_env: Option<String>,
    /// What the template may do, such as CAPABILITY_IAM
    #[arg(long, value_name = "NAME", num_args = 0..)]
    capabilities: Vec<String>,
    /// All the tags that the stack is to have. As with the AWS CLI, leaving this out removes them
    #[arg(long, value_name = "KEY=VALUE", num_args = 0..)]
    tags: Vec<String>,
    /// The service role through which CloudFormation acts [default: the stack's]
    #[arg(long, value_name = "ARN")]
    role_arn: Option<String>,
    /// The SNS topics that hear of the stack's events [default: the stack's]
    #[arg(long, value_name = "ARN", num_args = 0..)]
    notification_arns: Option<Vec<String>>,
    /// Encrypt what is uploaded to --s3-bucket with this key
    #[arg(long, value_name = "KEY")]
    kms_key_id: Option<String>,
    /// Upload the template even if --s3-bucket has it already
    #[arg(long)]
    force_upload: bool,
    /// Leave a change set for review, if executing it would be safe, and deploy nothing
    #[arg(long, conflicts_with = "dry_run")]
    no_execute_changeset: bool,
    /// Leave the stack as it is if the last update fails
    #[arg(long, overrides_with = "no_disable_rollback")]
    disable_rollback: bool,
    /// Roll a failed update back. This is the default
    #[arg(long)]
    no_disable_rollback: bool,
    /// Exit with 3 if there is nothing to deploy
    #[arg(long, overrides_with = "no_fail_on_empty_changeset")]
    fail_on_empty_changeset: bool,
    /// Exit with 0 if there is nothing to deploy. This is the default
    #[arg(long)]
    no_fail_on_empty_changeset: bool,
    #[command(flatten)]
    keep: KeepArgs,

    #[command(flatten)]
    allowed: AllowArgs,
    #[command(flatten)]
    extras: VolumeExtras,
    #[command(flatten)]
    stack_args: StackArgs,
}

pub async fn run(app: &App, args: Args) -> Result<Reply> {
    let file = Parameters::read_if_given(args.parameters_file.as_deref(), args.config_env.as_deref())?;
    let mut request = args.request(file.as_ref())?;
    let aws = app.connect().await?;
    let (identity, stack) = tokio::join!(aws.identity(), find_deployed(&aws, &args.stack_name));
    let identity = identity?;
    let stack = stack?;
    if let Some(file) = &file
        && let Some(stack) = &stack
    {
        file.check_stack_name(stack)?;
    }
    // The template that is given is the stack's source, unless a parent deploys the stack.
    request.stack.allow_managed_stack |= stack.as_ref().is_none_or(|stack| stack.parent_id.is_none());

    let name = stack.as_ref().map_or(&args.stack_name, |stack| &stack.name);
    let mut deployer = Deployer::new(app, &aws, &identity, name, request, args.mode());
    let reply = match stack {
        None => deployer.create(&identity, None).await?,
        Some(stack) if was_never_created(&stack) => deployer.create(&identity, Some(&stack)).await?,
        Some(stack) => deployer.deploy(&identity, &stack).await?,
    };
    let name = &deployer.view.stack;
    let reply = match reply.status {
        // Scripts read the last line of `aws cloudformation deploy`.
        Status::Done => reply.ending_with(&format!("Successfully created/updated stack - {name}")),
        Status::NothingToDo if args.fail_on_empty_changeset => {
            let problem = Problem::new(Code::NoChanges, up_to_date(name));
            Reply::from_error(&problem.hint("Without `--fail-on-empty-changeset`, this is not an error.").into())
        }
        _ => reply,
    };
    Ok(reply.with_fields(&Deployments { deployments: vec![deployer.view] }))
}

impl Args {
    fn mode(&self) -> DeployMode {
        if self.stack_args.dry_run {
            DeployMode::DryRun
        } else if self.no_execute_changeset {
            DeployMode::LeaveChangeSet
        } else {
            DeployMode::Execute
        }
    }

    fn request(&self, file: Option<&Parameters>) -> Result<DeploymentRequest, Problem> {
        let (_, new) = read_input(&self.template_file)?;
        let template = without_aliases(&new.template)?;
        let new = Input { template, keeps_values: true, ..new };
        let encryption = Some(self.kms_key_id.clone().map_or(Encryption::S3Managed, Encryption::KmsKey));
        let stack = StackOptions { encryption, ..self.stack_args.options() };
        let settings = StackSettings {
            tags: Some(given_tags(&self.tags)?),
            role: self.role_arn.clone(),
            topics: self.notification_arns.as_deref().map(list_items).transpose()?,
            disable_rollback: self.disable_rollback,
        };
        let update = Update {
            capabilities: list_items(&self.capabilities)?,
            settings,
            bucket: stack.bucket(),
            force_upload: self.force_upload,
            ..Update::default()
        };
        Ok(DeploymentRequest {
            workflow: Workflow::Deploy,
            new: Input { given: concealed(self.values(file, &new)?), ..new },
            options: self.extras.options(),
            allowed: Allowed { kept: self.keep.arguments(), ..self.allowed.get() },
            update: Some(update),
            stack,
            starts_at_once: false,
            earlier: Writes::default(),
        })
    }

    fn values(&self, file: Option<&Parameters>, new: &Input) -> Result<Values, Problem> {
        let root = new.template.value();
        let flagged = overrides(&self.parameter_overrides)?;
        let mut values = Values::new();
        if let Some(file) = file {
            if let Some(name) = file.unknown(root).into_iter().find(|name| !flagged.contains_key(name)) {
                return Err(unknown_value(file, &name, "--parameter-overrides"));
            }
            file.undeclared(root)?;
            values = file.parsed.values();
        }
        values.extend(flagged);
        // The AWS CLI also ignores a key that the template lacks, so one list can serve several templates.
        let ignored = values.extract_if(.., |name, _| root["Parameters"].get(name).is_none());
        // A key without a value may be the end of a secret that was wrapped.
        let ignored = ignored.filter(|(_, value)| !value.is_empty());
        warn(ignored.map(|(name, _)| format!("The template has no parameter {name}, so its value is ignored.")));
        Ok(values)
    }
}
