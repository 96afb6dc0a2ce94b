//! Grants, gathered into statements for resources as narrow as the flags allow.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::guest::Platform;
use crate::problem::{Code, Problem};
use crate::workflow::{Grant, Target};

const NEVER: [&str; 3] = ["ec2:RebootInstances", "ec2:StopInstances", "ec2:TerminateInstances"];

/// With `may_interrupt`, it lacks the statement that denies stopping and terminating instances.
pub fn policy_document(
    arns: &Arns,
    grants: Vec<Grant>,
    attribute_reads: BTreeSet<String>,
    may_interrupt: bool,
) -> Value {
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
    let statements: Vec<_> = groups.into_iter().map(allow).chain(Some(deny).filter(|_| !may_interrupt)).collect();
    json!({ "Version": "2012-10-17", "Statement": statements })
}

/// The resources, as narrow as the flags allow.
pub struct Arns<'a> {
    region: &'a str,
    account: &'a str,
    stack: Option<&'a str>,
    instances: Vec<&'a str>,
    bucket: &'a str,
    prefix: &'a str,
    pub role: Option<&'a str>,
    pub key: Option<&'a str>,
}

impl<'a> Arns<'a> {
    pub fn new(
        stack: Option<&'a str>,
        instances: &'a [String],
        region: Option<&'a str>,
        bucket: Option<&'a str>,
        prefix: Option<&'a str>,
    ) -> Result<Self, Problem> {
        let id = stack.filter(|stack| stack.starts_with("arn:"));
        let from_id = |position| id?.split([':', '/']).nth(position);
        let arns = Self {
            region: from_id(3).or(region).unwrap_or("*"),
            account: from_id(4).unwrap_or("*"),
            stack: from_id(6).or(stack),
            instances: instances.iter().map(String::as_str).collect(),
            bucket: bucket.unwrap_or_default(),
            prefix: prefix.unwrap_or("cfn-inplace"),
            role: None,
            key: None,
        };
        if let Some(other) = arns.instances.iter().find(|id| !id.starts_with("i-")) {
            return Err(Problem::new(Code::Usage, format!("\"{other}\" is not an instance id")).hint(
                "An ARN needs an id like i-0b1c2d3e4f5a67890. Without `--resource`, the policy is for any instance.",
            ));
        }
        // A wildcard or a policy variable would widen what was meant to narrow.
        let named = [from_id(3).or(region), from_id(4), arns.stack, bucket];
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
            Target::Document => {
                let names = [Platform::Windows, Platform::Linux].map(Platform::document);
                names.map(|name| format!("arn:*:ssm:{region}::document/{name}")).into()
            }
            Target::Role => self.role.map(str::to_owned).into_iter().collect(),
            // An alias cannot stand for its key in a policy.
            Target::Key => {
                vec![self.key.filter(|key| key.contains(":key/")).map_or(owned("kms", "key/*"), str::to_owned)]
            }
            Target::Bucket => vec![format!("arn:*:s3:::{bucket}")],
            Target::Upload if self.prefix.is_empty() => vec![format!("arn:*:s3:::{bucket}/*")],
            Target::Upload => vec![format!("arn:*:s3:::{bucket}/{}/*", self.prefix)],
        }
    }
}
