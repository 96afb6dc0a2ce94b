//! `iam-policy`: the least that a command needs, from the grants in `workflows/`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::cli::ui::{AllowArgs, App, Extras, Page, Reply, StackArgs, Status, warn};
use crate::iam::{Arns, AttributeReads, policy_document};
use crate::judge::Allowed;
use crate::plan::{Order, Step, Workflow};
use crate::problem::Problem;
use crate::session::read_template;
use crate::workflow::{Grant, GrantScope, Need, Section};

/// Print the least-privilege IAM policy for a command and its flags.
///
/// The policy also covers `status`, `resume`, `abort` and `recover` of that run. It needs no AWS, but with `--stack` or
/// `--template` it asks AWS what the template's Fn::GetAtt needs, and warns if it cannot.
#[derive(Default, clap::Args)]
#[command(after_help = "\
Examples:
  cfn-inplace iam-policy > policy.json
  cfn-inplace iam-policy resize --grow-filesystem --stack web --resource i-0b1c2d3e4f5a67890 --region eu-west-1")]
pub struct Args {
    /// The command that the policy is for
    #[arg(value_enum, default_value_t)]
    command: CoveredCommand,
    /// Only this stack, by name or id
    #[arg(long)]
    stack: Option<String>,
    /// The template whose Fn::GetAtt must be allowed [default: the stack's]
    #[arg(long, value_name = "FILE")]
    template: Option<PathBuf>,
    /// Only this instance, by instance id. Can be repeated
    #[arg(long, value_name = "ID")]
    resource: Vec<String>,
    /// The stack has nested stacks, whose templates are read from S3 and whose policies are set
    #[arg(long)]
    nested_stacks: bool,
    /// `--volume-only` is defined to conflict with `--write`, so clap needs this flag too. It adds no permission
    #[arg(long, hide = true)]
    write: bool,
    /// The service role that `deploy` passes
    #[arg(long, value_name = "ARN")]
    role_arn: Option<String>,
    /// The key with which `deploy` encrypts its uploads
    #[arg(long, value_name = "KEY")]
    kms_key_id: Option<String>,
    #[command(flatten)]
    allowed: AllowArgs,
    #[command(flatten)]
    extras: Extras,
    #[command(flatten)]
    stack_args: StackArgs,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum CoveredCommand {
    #[default]
    #[value(aliases = ["resume", "abort", "recover"])]
    Resize,
    Apply,
    Deploy,
    AddVolume,
    SecurityGroups,
    Sync,
    GrowFilesystem,
    Status,
    List,
    #[value(alias = "unlock")]
    Lock,
    Wizard,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Policy")]
pub struct PrintedPolicy {
    /// An IAM policy document.
    policy: Value,
    /// What the policy may lack.
    warnings: Vec<String>,
}

pub async fn run(app: &App, args: &Args) -> Result<Reply> {
    let arns = args.arns(app.global.region.as_deref())?;
    let mut reads = AttributeReads::default();
    if args.has(Need::Stack) && !args.stack_args.dry_run {
        let template = args.template.as_deref().map(read_template).transpose()?.map(|(_, template)| template);
        reads = AttributeReads::find(app.connect(), args.stack.as_deref(), template.as_ref()).await;
    }
    let policy = policy_document(&arns, args.grants(), reads.actions, &args.allowed.get());
    if args.command == CoveredCommand::Deploy && args.role_arn.is_none() {
        let warning = "The policy allows nothing that CloudFormation does to the other resources of your template. Add \
                       those permissions, or give the stack a service role.";
        reads.warnings.push(warning.to_owned());
    }
    warn(&reads.warnings);
    let page = Page::for_stdout().verbatim(&format!("{policy:#}"));
    Ok(Reply::new(Status::Done, page, &PrintedPolicy { policy, warnings: reads.warnings }))
}

/// What `iam-policy resize --stack STACK --region REGION` prints, for a stack of EC2 resources.
pub fn for_resize(stack: &str, region: &str) -> Result<Value> {
    let args = Args { stack: Some(stack.to_owned()), ..Args::default() };
    Ok(policy_document(&args.arns(Some(region))?, args.grants(), BTreeSet::new(), &Allowed::default()))
}

impl Args {
    fn arns<'a>(&'a self, region: Option<&'a str>) -> Result<Arns<'a>, Problem> {
        let StackArgs { s3_bucket, s3_prefix, .. } = &self.stack_args;
        let mut arns =
            Arns::new(self.stack.as_deref(), &self.resource, region, s3_bucket.as_deref(), s3_prefix.as_deref())?;
        arns.role = self.role_arn.as_deref();
        arns.key = self.kms_key_id.as_deref();
        Ok(arns)
    }

    fn grants(&self) -> Vec<Grant> {
        use CoveredCommand::*;
        let workflow = match self.command {
            Lock => return vec![lock_grant()],
            Deploy => Workflow::Deploy,
            Resize | GrowFilesystem | Status | List => Workflow::Resize,
            // `apply` can make every kind of change.
            Apply | Wizard => Workflow::Apply,
            AddVolume => Workflow::AddVolume,
            SecurityGroups => Workflow::SecurityGroups,
            Sync => Workflow::Sync,
        };
        let description = workflow.describe();
        let due = description.grants().filter(|(section, grant)| self.is_due(*section, grant));
        let mut grants: Vec<_> = due.map(|(_, grant)| grant.clone()).collect();
        // `apply` and `deploy` also make runs on nested stacks.
        if self.nested_stacks && matches!(self.command, Apply | Deploy) {
            for grant in grants.iter_mut().filter(|grant| grant.on == GrantScope::Stack) {
                grant.on = GrantScope::Family;
            }
        }
        match self.command {
            Status => grants.push(grant(GrantScope::Stack, &["cloudformation:GetStackPolicy"])),
            // To work out the declared sizes, whether an AMI has moved, and what is locked.
            List => grants.extend([
                grant(GrantScope::Family, &["cloudformation:GetStackPolicy"]),
                grant(GrantScope::Any, &["cloudformation:ListExports"]),
                grant(GrantScope::Parameter, &["ssm:GetParameter"]),
            ]),
            _ => {}
        }
        grants
    }

    fn is_due(&self, section: Section, grant: &Grant) -> bool {
        use CoveredCommand::*;
        let modifies_no_volume = matches!(self.command, Sync | GrowFilesystem | Status | List);
        if modifies_no_volume && section == Section::Step(Step::Modify) {
            return false;
        }
        let is_for_planning = section == Section::Plan || grant.probed;
        if self.stack_args.dry_run && !is_for_planning {
            return false;
        }
        grant.when.is_none_or(|need| self.has(need))
    }

    fn has(&self, need: Need) -> bool {
        use CoveredCommand::*;
        let options = self.extras.options();
        let is_wizard = self.command == Wizard;
        let grows_filesystem = options.grow_filesystem || is_wizard || self.command == GrowFilesystem;
        let updates_stack =
            options.order != Order::VolumeOnly && !matches!(self.command, GrowFilesystem | Status | List | Lock);
        match need {
            Need::Stack => updates_stack,
            Need::Bucket => updates_stack && self.stack_args.s3_bucket.is_some(),
            Need::Nested => updates_stack && self.nested_stacks,
            Need::Snapshot => options.snapshots.are_taken() || (grows_filesystem && !self.extras.no_snapshot),
            Need::Grow => grows_filesystem,
            Need::Wizard => is_wizard,
            Need::Search => self.stack.is_none(),
            Need::Role => self.role_arn.is_some(),
            Need::Key => self.kms_key_id.is_some(),
        }
    }
}

fn lock_grant() -> Grant {
    let actions = [
        "cloudformation:ListStackResources",
        "cloudformation:DescribeStacks",
        "cloudformation:GetTemplate",
        "cloudformation:GetStackPolicy",
        "cloudformation:SetStackPolicy",
    ];
    grant(GrantScope::Family, &actions)
}

fn grant(on: GrantScope, actions: &[&str]) -> Grant {
    let actions = actions.iter().map(ToString::to_string).collect();
    Grant { on, actions, when: None, by_cloudformation: false, probed: false }
}
