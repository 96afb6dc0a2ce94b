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
use crate::workflow::{Grant, Need, Section, Target};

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
    command: Command,
    /// Only this stack, by name or id
    #[arg(long)]
    stack: Option<String>,
    /// The template whose Fn::GetAtt must be allowed [default: the stack's]
    #[arg(long, value_name = "FILE")]
    template: Option<PathBuf>,
    /// Only this instance, by instance id. Can be repeated
    #[arg(long, value_name = "ID")]
    resource: Vec<String>,
    /// The stack has nested stacks, whose templates are read from S3
    #[arg(long)]
    nested_stacks: bool,
    /// It needs no permission, but `--volume-only` refers to it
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
enum Command {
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
pub struct Policy {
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
    let policy = policy_document(&arns, args.grants(), reads.actions, args.allowed.get() != Allowed::default());
    if args.command == Command::Deploy && args.role_arn.is_none() {
        let own = "The policy allows nothing that CloudFormation does to the other resources of your template. Add \
                   those permissions, or give the stack a service role.";
        reads.warnings.push(own.to_owned());
    }
    warn(&reads.warnings);
    let page = Page::for_stdout().verbatim(&format!("{policy:#}"));
    Ok(Reply::new(Status::Done, page, &Policy { policy, warnings: reads.warnings }))
}

/// What `iam-policy resize --stack STACK --region REGION` prints, for a stack of EC2 resources.
pub fn for_resize(stack: &str, region: &str) -> Result<Value> {
    let args = Args { stack: Some(stack.to_owned()), ..Args::default() };
    Ok(policy_document(&args.arns(Some(region))?, args.grants(), BTreeSet::new(), false))
}

impl Args {
    fn arns<'a>(&'a self, region: Option<&'a str>) -> Result<Arns<'a>, Problem> {
        let StackArgs { s3_bucket, s3_prefix, .. } = &self.stack_args;
        let mut arns =
            Arns::new(self.stack.as_deref(), &self.resource, region, s3_bucket.as_deref(), s3_prefix.as_deref())?;
        (arns.role, arns.key) = (self.role_arn.as_deref(), self.kms_key_id.as_deref());
        Ok(arns)
    }

    fn grants(&self) -> Vec<Grant> {
        use Command::*;
        let workflow = match self.command {
            Lock => {
                let actions = [
                    "cloudformation:ListStackResources",
                    "cloudformation:DescribeStacks",
                    "cloudformation:GetTemplate",
                    "cloudformation:GetStackPolicy",
                    "cloudformation:SetStackPolicy",
                ];
                return vec![grant(Target::Family, &actions)];
            }
            Deploy => Workflow::Deploy,
            Resize | GrowFilesystem | Status | List => Workflow::Resize,
            // It can make every kind of change.
            Apply | Wizard => Workflow::Apply,
            AddVolume => Workflow::AddVolume,
            SecurityGroups => Workflow::SecurityGroups,
            Sync => Workflow::Sync,
        };
        let is_due = |(section, grant): &(Section, &Grant)| {
            let skipped = *section == Section::Step(Step::Modify)
                && matches!(self.command, Sync | GrowFilesystem | Status | List);
            let planned = *section == Section::Plan || grant.probed;
            !skipped && (planned || !self.stack_args.dry_run) && grant.when.is_none_or(|need| self.has(need))
        };
        let mut grants: Vec<_> = workflow.describe().grants().filter(is_due).map(|(_, grant)| grant.clone()).collect();
        // These also make runs on nested stacks.
        if self.nested_stacks && matches!(self.command, Apply | Deploy) {
            grants.iter_mut().filter(|grant| grant.on == Target::Stack).for_each(|grant| grant.on = Target::Family);
        }
        match self.command {
            Status => grants.push(grant(Target::Stack, &["cloudformation:GetStackPolicy"])),
            // To work out the declared sizes, whether an AMI has moved, and what is locked.
            List => grants.extend([
                grant(Target::Family, &["cloudformation:GetStackPolicy"]),
                grant(Target::Any, &["cloudformation:ListExports"]),
                grant(Target::Parameter, &["ssm:GetParameter"]),
            ]),
            _ => {}
        }
        grants
    }

    fn has(&self, need: Need) -> bool {
        let options = self.extras.options();
        let is_wizard = self.command == Command::Wizard;
        let grows = options.grow_filesystem || is_wizard || self.command == Command::GrowFilesystem;
        let updates = options.order != Order::VolumeOnly
            && !matches!(self.command, Command::GrowFilesystem | Command::Status | Command::List | Command::Lock);
        match need {
            Need::Stack => updates,
            Need::Bucket => updates && self.stack_args.s3_bucket.is_some(),
            Need::Nested => updates && self.nested_stacks,
            Need::Snapshot => options.snapshots.are_taken() || grows && !self.extras.no_snapshot,
            Need::Grow => grows,
            Need::Wizard => is_wizard,
            Need::Search => self.stack.is_none(),
            Need::Role => self.role_arn.is_some(),
            Need::Key => self.kms_key_id.is_some(),
        }
    }
}

fn grant(on: Target, actions: &[&str]) -> Grant {
    let actions = actions.iter().map(ToString::to_string).collect();
    Grant { on, actions, when: None, by_cloudformation: false, probed: false }
}
