//! `iam-policy`: the least that a command needs, from the grants in `workflows/`.

mod attributes;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use attributes::AttributeReads;
use clap::{Args as _, FromArgMatches};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::app::App;
use super::carry_out::StackArgs;
use super::page::Page;
use super::reply::{Reply, Status};
use super::resize::Extras;
use crate::problem::{Code, Problem};
use crate::workflow::{Grant, Need, Target, Workflow};

const NEVER: [&str; 3] = ["ec2:RebootInstances", "ec2:StopInstances", "ec2:TerminateInstances"];
const DOCUMENTS: [&str; 2] = ["AWS-RunPowerShellScript", "AWS-RunShellScript"];

/// Print the least-privilege IAM policy for a command and its flags.
///
/// The policy also covers `status`, `resume`, `abort` and `recover` of that run. It needs no AWS, but with `--stack` or
/// `--template` it asks AWS what the template's Fn::GetAtt needs, and warns if it cannot.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  cfn-inplace iam-policy > policy.json
  cfn-inplace iam-policy resize --grow-filesystem --stack web --resource i-0b1c2d3e4f5a67890 --region eu-west-1")]
pub struct Args {
    /// The command that the policy is for
    #[arg(value_enum, default_value = "resize")]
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
    #[command(flatten)]
    extras: Extras,
    #[command(flatten)]
    stack_args: StackArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Command {
    #[value(aliases = ["resume", "abort", "recover"])]
    Resize,
    Apply,
    AddVolume,
    SecurityGroups,
    Sync,
    GrowFilesystem,
    Status,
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
    let arns = Arns::new(args, app.global.region.as_deref())?;
    let mut reads = AttributeReads::default();
    if args.has(Need::Stack) && !args.stack_args.dry_run {
        reads = attributes::read(app, args.stack.as_deref(), args.template.as_deref()).await?;
    }
    let policy = document(&arns, args.grants(), reads.actions);
    reads.warnings.iter().fold(Page::for_stderr(), |page, warning| page.warning(warning)).show();
    let page = Page::for_stdout().verbatim(&format!("{policy:#}"));
    Ok(Reply::new(Status::Done, page, &Policy { policy, warnings: reads.warnings }))
}

/// What `iam-policy resize --stack STACK --region REGION` prints, for a stack of EC2 resources.
pub fn for_resize(stack: &str, region: &str) -> Result<Value> {
    let command = Args::augment_args(clap::Command::new("iam-policy"));
    let args = Args::from_arg_matches(&command.try_get_matches_from(["iam-policy", "--stack", stack])?)?;
    Ok(document(&Arns::new(&args, Some(region))?, args.grants(), BTreeSet::new()))
}

fn document(arns: &Arns, grants: Vec<Grant>, attribute_reads: BTreeSet<String>) -> Value {
    let mut groups: BTreeMap<(bool, Target), BTreeSet<&str>> = BTreeMap::new();
    for grant in &grants {
        let is_covered = |action: &&String| {
            let wider = |other: &Grant| {
                let on = other.on == Target::Any || other.on == grant.on;
                on && !other.by_cloudformation && (grant.by_cloudformation || other.on != grant.on)
            };
            grants.iter().any(|other| wider(other) && other.actions.contains(action))
        };
        for action in grant.actions.iter().filter(|action| !is_covered(action)) {
            groups.entry((grant.by_cloudformation, grant.on)).or_default().insert(action);
        }
    }
    for action in &attribute_reads {
        groups.entry((true, Target::Any)).or_default().insert(action);
    }
    let allow = |((by_cloudformation, target), actions): ((bool, Target), BTreeSet<&str>)| {
        let sid = format!("{target:?}{}", if by_cloudformation { "ByCloudFormation" } else { "" });
        let mut statement = json!({ "Sid": sid, "Effect": "Allow", "Action": actions, "Resource": arns.of(target) });
        if by_cloudformation {
            statement["Condition"] =
                json!({ "ForAnyValue:StringEquals": { "aws:CalledVia": "cloudformation.amazonaws.com" } });
        } else if target == Target::Created {
            statement["Condition"] =
                json!({ "StringEquals": { "ec2:CreateAction": ["CreateSnapshot", "CreateVolume"] } });
        }
        statement
    };
    let deny = json!({ "Sid": "NeverInterruptAnInstance", "Effect": "Deny", "Action": NEVER, "Resource": "*" });
    let statements: Vec<_> = groups.into_iter().map(allow).chain([deny]).collect();
    json!({ "Version": "2012-10-17", "Statement": statements })
}

impl Args {
    fn grants(&self) -> Vec<Grant> {
        use Command::*;
        let workflow = match self.command {
            Resize | GrowFilesystem | Status => Workflow::Resize,
            // It can make every kind of change.
            Apply | Wizard => Workflow::Apply,
            AddVolume => Workflow::AddVolume,
            SecurityGroups => Workflow::SecurityGroups,
            Sync => Workflow::Sync,
        };
        let is_due = |(step, grant): &(&str, &Grant)| {
            let skipped = *step == "modify" && matches!(self.command, Sync | GrowFilesystem | Status);
            let planned = *step == "plan" || grant.probed;
            !skipped && (planned || !self.stack_args.dry_run) && grant.when.is_none_or(|need| self.has(need))
        };
        workflow.describe().grants().filter(is_due).map(|(_, grant)| grant.clone()).collect()
    }

    fn has(&self, need: Need) -> bool {
        let options = self.extras.options();
        let is_wizard = self.command == Command::Wizard;
        let grows = options.grow_filesystem || is_wizard || self.command == Command::GrowFilesystem;
        let updates = !options.volume_only && !matches!(self.command, Command::GrowFilesystem | Command::Status);
        match need {
            Need::Stack => updates,
            Need::Bucket => updates && self.stack_args.s3_bucket.is_some(),
            Need::Nested => updates && self.nested_stacks,
            Need::Snapshot => options.snapshot || grows && !self.extras.no_snapshot,
            Need::Grow => grows,
            Need::Wizard => is_wizard,
        }
    }
}

/// The resources, as narrow as the flags allow.
struct Arns<'a> {
    region: &'a str,
    account: &'a str,
    stack: Option<&'a str>,
    instances: Vec<&'a str>,
    bucket: &'a str,
    prefix: &'a str,
}

impl<'a> Arns<'a> {
    fn new(args: &'a Args, region: Option<&'a str>) -> Result<Self, Problem> {
        let id = args.stack.as_deref().filter(|stack| stack.starts_with("arn:"));
        let from_id = |position| id?.split([':', '/']).nth(position);
        let arns = Self {
            region: from_id(3).or(region).unwrap_or("*"),
            account: from_id(4).unwrap_or("*"),
            stack: from_id(6).or(args.stack.as_deref()),
            instances: args.resource.iter().map(String::as_str).collect(),
            bucket: args.stack_args.s3_bucket.as_deref().unwrap_or_default(),
            prefix: args.stack_args.s3_prefix.as_deref().unwrap_or("cfn-inplace"),
        };
        if let Some(other) = arns.instances.iter().find(|id| !id.starts_with("i-")) {
            return Err(Problem::new(Code::Usage, format!("\"{other}\" is not an instance id")).hint(
                "An ARN needs an id like i-0b1c2d3e4f5a67890. Without `--resource`, the policy is for any instance.",
            ));
        }
        // A wildcard or a policy variable would widen what was meant to narrow.
        let named = [from_id(3).or(region), from_id(4), arns.stack, args.stack_args.s3_bucket.as_deref()];
        let is_plain =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        match named.into_iter().flatten().chain(arns.instances.iter().copied()).find(|name| !is_plain(name)) {
            Some(odd) => Err(Problem::new(Code::Usage, format!("\"{odd}\" cannot be part of an ARN"))
                .hint("Give the plain name of the stack, region, instance or bucket.")),
            None => Ok(arns),
        }
    }

    fn of(&self, target: Target) -> Vec<String> {
        let Self { region, account, bucket, .. } = self;
        let owned = |service: &str, resource: &str| format!("arn:*:{service}:{region}:{account}:{resource}");
        let stack = owned("cloudformation", &format!("stack/{}/*", self.stack.unwrap_or("*")));
        let snapshot = format!("arn:*:ec2:{region}::snapshot/*");
        match target {
            Target::Any => vec!["*".to_owned()],
            Target::Stack => vec![stack],
            Target::Family => {
                let nested = self.stack.map(|name| owned("cloudformation", &format!("stack/{name}-*/*")));
                [stack].into_iter().chain(nested).collect()
            }
            Target::Transform => vec![format!("arn:*:cloudformation:{region}:aws:transform/*")],
            Target::Instance if self.instances.is_empty() => vec![owned("ec2", "instance/*")],
            Target::Instance => self.instances.iter().map(|id| owned("ec2", &format!("instance/{id}"))).collect(),
            Target::Volume => vec![owned("ec2", "volume/*")],
            Target::Snapshot => vec![snapshot],
            Target::Created => vec![snapshot, owned("ec2", "volume/*")],
            Target::Interface => vec![owned("ec2", "network-interface/*")],
            Target::SecurityGroup => vec![owned("ec2", "security-group/*")],
            // AWS's public parameters belong to no account.
            Target::Parameter => vec![format!("arn:*:ssm:{region}:*:parameter/*")],
            Target::Document => DOCUMENTS.map(|name| format!("arn:*:ssm:{region}::document/{name}")).into(),
            Target::Bucket => vec![format!("arn:*:s3:::{bucket}")],
            Target::Upload if self.prefix.is_empty() => vec![format!("arn:*:s3:::{bucket}/*")],
            Target::Upload => vec![format!("arn:*:s3:::{bucket}/{}/*", self.prefix)],
        }
    }
}
