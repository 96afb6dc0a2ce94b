//! Grants, gathered into statements for resources as narrow as the flags allow.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::guest::Platform;
use crate::judge::Allowed;
use crate::problem::{Code, Problem};
use crate::workflow::{Grant, GrantScope};

const INTERRUPTING: [&str; 3] = ["ec2:RebootInstances", "ec2:StopInstances", "ec2:TerminateInstances"];

/// The actions with the same key share a statement. The statements are in the order of their keys.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct StatementKey {
    by_cloudformation: bool,
    scope: GrantScope,
}

/// Unless the user has `allowed` a restart or a replacement, the policy denies stopping and terminating instances.
pub fn policy_document(arns: &Arns, grants: Vec<Grant>, attribute_reads: BTreeSet<String>, allowed: &Allowed) -> Value {
    let mut groups: BTreeMap<StatementKey, BTreeSet<&str>> = BTreeMap::new();
    for grant in &grants {
        let key = StatementKey { by_cloudformation: grant.by_cloudformation, scope: grant.on };
        for action in &grant.actions {
            let is_covered = grants.iter().any(|other| is_wider(other, grant) && other.actions.contains(action));
            if !is_covered {
                groups.entry(key).or_default().insert(action);
            }
        }
    }
    for action in &attribute_reads {
        groups.entry(StatementKey { by_cloudformation: true, scope: GrantScope::Any }).or_default().insert(action);
    }
    let mut statements: Vec<_> = groups.iter().map(|(key, actions)| allowing(arns, *key, actions)).collect();
    if *allowed == Allowed::default() {
        statements.push(
            json!({ "Sid": "NeverInterruptAnInstance", "Effect": "Deny", "Action": INTERRUPTING, "Resource": "*" }),
        );
    }
    json!({ "Version": "2012-10-17", "Statement": statements })
}

/// Whether `wide` allows its actions wherever `narrow` would, and in other cases too.
fn is_wider(wide: &Grant, narrow: &Grant) -> bool {
    if wide.by_cloudformation {
        return false;
    }
    if wide.on == narrow.on { narrow.by_cloudformation } else { wide.on == GrantScope::Any }
}

fn allowing(arns: &Arns, key: StatementKey, actions: &BTreeSet<&str>) -> Value {
    let StatementKey { by_cloudformation, scope } = key;
    let sid = format!("{scope:?}{}", if by_cloudformation { "ByCloudFormation" } else { "" });
    let mut statement = json!({ "Sid": sid, "Effect": "Allow", "Action": actions, "Resource": arns.of(scope) });
    if by_cloudformation {
        statement["Condition"] =
            json!({ "ForAnyValue:StringEquals": { "aws:CalledVia": "cloudformation.amazonaws.com" } });
    } else if scope == GrantScope::Created {
        statement["Condition"] = json!({ "StringEquals": { "ec2:CreateAction": ["CreateSnapshot", "CreateVolume"] } });
    }
    statement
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
        // A stack's id is `arn:PARTITION:cloudformation:REGION:ACCOUNT:stack/NAME/UUID`.
        let from_id = |position| id?.split([':', '/']).nth(position);
        let region = from_id(3).or(region);
        let account = from_id(4);
        let stack = from_id(6).or(stack);
        let arns = Self {
            region: region.unwrap_or("*"),
            account: account.unwrap_or("*"),
            stack,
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
        let named = [region, account, stack, bucket];
        let is_plain =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        match named.into_iter().flatten().chain(arns.instances.iter().copied()).find(|name| !is_plain(name)) {
            Some(odd) => Err(Problem::new(Code::Usage, format!("\"{odd}\" cannot be part of an ARN"))
                .hint("Give the plain name of the stack, region, instance or bucket.")),
            None => Ok(arns),
        }
    }

    fn of(&self, scope: GrantScope) -> Vec<String> {
        let Self { region, account, bucket, .. } = self;
        let owned = |service: &str, resource: &str| format!("arn:*:{service}:{region}:{account}:{resource}");
        let stack = owned("cloudformation", &format!("stack/{}/*", self.stack.unwrap_or("*")));
        let snapshot = format!("arn:*:ec2:{region}::snapshot/*");
        match scope {
            GrantScope::Any => vec!["*".to_owned()],
            GrantScope::Stack => vec![stack],
            GrantScope::Family => {
                let nested = self.stack.map(|name| owned("cloudformation", &format!("stack/{name}-*/*")));
                [stack].into_iter().chain(nested).collect()
            }
            GrantScope::Transform => vec![format!("arn:*:cloudformation:{region}:aws:transform/*")],
            GrantScope::Instance if self.instances.is_empty() => vec![owned("ec2", "instance/*")],
            GrantScope::Instance => self.instances.iter().map(|id| owned("ec2", &format!("instance/{id}"))).collect(),
            GrantScope::Volume => vec![owned("ec2", "volume/*")],
            GrantScope::Snapshot => vec![snapshot],
            GrantScope::Created => vec![snapshot, owned("ec2", "volume/*")],
            GrantScope::Interface => vec![owned("ec2", "network-interface/*")],
            GrantScope::SecurityGroup => vec![owned("ec2", "security-group/*")],
            // AWS's public parameters belong to no account.
            GrantScope::Parameter => vec![format!("arn:*:ssm:{region}:*:parameter/*")],
            GrantScope::Document => {
                let names = [Platform::Windows, Platform::Linux].map(Platform::document);
                names.map(|name| format!("arn:*:ssm:{region}::document/{name}")).into()
            }
            GrantScope::Role => self.role.map(str::to_owned).into_iter().collect(),
            // An alias cannot stand for its key in a policy.
            GrantScope::Key => match self.key {
                Some(arn) if arn.contains(":key/") => vec![arn.to_owned()],
                _ => vec![owned("kms", "key/*")],
            },
            GrantScope::Bucket => vec![format!("arn:*:s3:::{bucket}")],
            GrantScope::Upload if self.prefix.is_empty() => vec![format!("arn:*:s3:::{bucket}/*")],
            GrantScope::Upload => vec![format!("arn:*:s3:::{bucket}/{}/*", as_literal(self.prefix))],
        }
    }
}

/// `text` with IAM's wildcards and variables written as the characters themselves.
fn as_literal(text: &str) -> String {
    text.replace('$', "${$}").replace('*', "${*}").replace('?', "${?}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_prefix_widens_no_grant() {
        assert_eq!(super::as_literal("a*/${aws:username}?"), "a${*}/${$}{aws:username}${?}");
    }
}
