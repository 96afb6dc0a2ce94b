//! IAM policies: the caller's, and a service role's. With no policy set, everything is allowed.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::request::{Params, Request, Service};
use super::resources::Subject;
use super::template::{entries, items, strings};
use super::wire::{ApiError, ApiResult, wildcard};
use super::world::World;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Iam {
    caller: Option<Value>,
    /// For every stack that has a service role.
    role: Option<Value>,
    /// Whether an assumed role is held to the first inline policy that a stack gives it.
    sessions: bool,
    /// By access key.
    #[serde(skip)]
    session_policies: BTreeMap<String, Value>,
    /// The policy of the session that is acting, which takes the place of `caller`.
    #[serde(skip)]
    pub acting: Option<Value>,
}

impl Iam {
    pub fn open_session(&mut self, access_key: &str, policy: &Value) {
        if self.sessions {
            self.session_policies.insert(access_key.into(), policy.clone());
        }
    }

    pub fn enter_session(&mut self, access_key: &str) {
        self.acting = self.session_policies.get(access_key).cloned();
    }

    fn of_caller(&self) -> Option<&Value> {
        self.acting.as_ref().or(self.caller.as_ref())
    }
}

/// Condition keys, in lower case, and their values.
type Context = BTreeMap<String, String>;

/// The IAM action of a call (DOC, the Service Authorization Reference).
fn action_of(request: &Request) -> String {
    let name = match (request.service, request.action.as_str()) {
        (Service::S3, "ListBuckets") => "ListAllMyBuckets",
        (Service::S3, "HeadBucket") => "ListBucket",
        (Service::S3, "HeadObject") => "GetObject",
        (_, name) => name,
    };
    // Each service is named after its IAM prefix.
    let prefix = format!("{:?}", request.service).to_lowercase();
    format!("{prefix}:{name}")
}

pub fn denial(request: &Request) -> ApiError {
    refusal(request, not_authorized(&request.scope.caller(), &action_of(request), "*"))
}

fn refusal(request: &Request, reason: String) -> ApiError {
    match request.service {
        Service::Ec2 => {
            let message = format!("You are not authorized to perform this operation. {reason}");
            ApiError::new("UnauthorizedOperation", message).status(403)
        }
        Service::Ssm => ApiError::new("AccessDeniedException", reason),
        _ => ApiError::new("AccessDenied", reason).status(403),
    }
}

fn not_authorized(principal: &str, action: &str, resource: &str) -> String {
    format!("User: {principal} is not authorized to perform: {action} on resource: {resource}")
}

impl World {
    pub fn authorize_call(&mut self, request: &Request) -> ApiResult<()> {
        // GetCallerIdentity needs no permission (DOC).
        if self.iam.of_caller().is_none() || request.service == Service::Sts {
            return Ok(());
        }
        let (params, mut context) = (&request.params, Context::new());
        if let Some(name) = params.get("ChangeSetName") {
            context.insert("cloudformation:changesetname".into(), name.split('/').nth(1).unwrap_or(name).into());
        }
        for (key, value) in params.tags("Tags.member") {
            context.insert(format!("aws:requesttag/{key}").to_lowercase(), value);
        }
        let mut needs: Vec<(String, String)> =
            self.resources_of(request).into_iter().map(|arn| (action_of(request), arn)).collect();
        if params.mentions("TagSpecification") {
            context.insert("ec2:createaction".into(), request.action.clone());
            needs.extend(needs.first().map(|(_, created)| ("ec2:CreateTags".into(), created.clone())));
        }
        // DOC, "Prevent updates to stack resources".
        if params.mentions("StackPolicyDuringUpdateBody") {
            needs.extend(needs.first().map(|(_, stack)| ("cloudformation:SetStackPolicy".into(), stack.clone())));
        }
        needs.extend(params.owned("RoleARN").map(|role| ("iam:PassRole".into(), role)));
        for (action, resource) in needs {
            let mut context = context.clone();
            for (key, value) in resource.rsplit('/').next().and_then(|id| self.ec2.tags_of(id)).into_iter().flatten() {
                context.extend(
                    ["aws", "ec2", "ssm"].map(|of| (format!("{of}:resourcetag/{key}").to_lowercase(), value.clone())),
                );
            }
            self.authorize(None, &action, &resource, context).map_err(|reason| refusal(request, reason))?;
        }
        Ok(())
    }

    /// What CloudFormation does for a stack, as its service role or else as the caller (DOC).
    pub fn authorize_for_stack(&self, role: Option<&str>, action: &str, resource: &str) -> Result<(), String> {
        let keys = ["aws:calledvia", "aws:calledviafirst", "aws:calledvialast"];
        let context = keys.map(|key| (key.into(), "cloudformation.amazonaws.com".into()));
        self.authorize(role, action, resource, context.into())
    }

    pub fn authorize_handler(&self, subject: Subject, id: &str, action: &str) -> Result<(), String> {
        let role = self.cfn.stacks[subject.stack].deployed.role.as_deref();
        self.authorize_for_stack(role, action, &self.ec2_arn(id))
    }

    /// An explicit Deny wins, and the default is to deny (DOC, "Policy evaluation logic").
    fn authorize(&self, role: Option<&str>, action: &str, resource: &str, mut context: Context) -> Result<(), String> {
        let Some(policy) = (if role.is_some() { self.iam.role.as_ref() } else { self.iam.of_caller() }) else {
            return Ok(());
        };
        context.insert("aws:requestedregion".into(), self.scope.region.clone());
        let applying = items(&policy["Statement"]).iter().filter(|statement| {
            covers(statement, "Action", |pattern| wildcard(&pattern.to_lowercase(), &action.to_lowercase()))
                && covers(statement, "Resource", |pattern| wildcard(pattern, resource))
                && holds(&statement["Condition"], &context)
        });
        let effects: Vec<&Value> = applying.map(|statement| &statement["Effect"]).collect();
        let reason = not_authorized(role.unwrap_or(&self.scope.caller()), action, resource);
        match effects.iter().all(|effect| *effect == "Allow") {
            false => Err(format!("{reason} with an explicit deny in an identity-based policy")),
            true if effects.is_empty() => {
                Err(format!("{reason} because no identity-based policy allows the {action} action"))
            }
            true => Ok(()),
        }
    }

    fn ec2_arn(&self, id: &str) -> String {
        let kind = match id.split('-').next() {
            Some("i") => "instance",
            Some("vol") => "volume",
            Some("eni") => "network-interface",
            Some("sg") => "security-group",
            Some("snap") => return format!("arn:{}:ec2:{}::snapshot/{id}", self.scope.partition(), self.scope.region),
            _ => return "*".into(),
        };
        self.scope.arn("ec2", &format!("{kind}/{id}"))
    }

    /// The ARNs that a call is checked against, a new resource's first. `*` if the action takes none.
    fn resources_of(&self, request: &Request) -> Vec<String> {
        let (params, action, partition) = (&request.params, request.action.as_str(), self.scope.partition());
        let given = |params: &Params, names: &[&str]| -> Vec<String> {
            names.iter().flat_map(|name| params.owned(name).into_iter().chain(params.list(name))).collect()
        };
        let arns = match request.service {
            Service::CloudFormation => {
                let unborn =
                    params.get("StackName").map(|name| self.scope.arn("cloudformation", &format!("stack/{name}/*")));
                self.cfn.stack_id_in(params).map(String::from).or(unborn).into_iter().collect()
            }
            Service::Ec2 if !action.starts_with("Describe") => {
                let created = [("CreateSnapshot", "snap-*"), ("CreateVolume", "vol-*")]
                    .into_iter()
                    .filter(|(call, _)| *call == action);
                let named =
                    given(params, &["VolumeId", "InstanceId", "NetworkInterfaceId", "SecurityGroupId", "ResourceId"]);
                created.map(|(_, id)| id.to_string()).chain(named).map(|id| self.ec2_arn(&id)).collect()
            }
            Service::Ssm if action == "SendCommand" => {
                let document = |name| format!("arn:{partition}:ssm:{}::document/{name}", self.scope.region);
                let instances = params.list("InstanceIds").into_iter().map(|id| self.ec2_arn(&id));
                instances.chain(params.get("DocumentName").map(document)).collect()
            }
            Service::Ssm => given(params, &["Name", "Names"]).iter().map(|name| self.parameter_arn(name)).collect(),
            Service::S3 if action != "ListBuckets" => {
                let path = given(params, &["Bucket", "Key"]).join("/");
                vec![format!("arn:{partition}:s3:::{}", path.trim_end_matches('/'))]
            }
            _ => Vec::new(),
        };
        if arns.is_empty() { vec!["*".into()] } else { arns }
    }
}

fn covers(statement: &Value, field: &str, matches: impl Fn(&str) -> bool) -> bool {
    let any = |patterns: &Value| strings(patterns).iter().any(|pattern| matches(pattern));
    statement
        .get(field)
        .map_or_else(|| statement.get(format!("Not{field}")).is_some_and(|patterns| !any(patterns)), any)
}

/// String, ARN and `Null` tests. A key that the request lacks fails a test, unless that is negated or ends in `IfExists` (DOC).
fn holds(condition: &Value, context: &Context) -> bool {
    entries(condition).all(|(test, keys)| {
        entries(keys).all(|(key, patterns)| {
            if test == "Null" {
                return strings(patterns).contains(&(!context.contains_key(&key.to_lowercase())).to_string());
            }
            let Some(value) = context.get(&key.to_lowercase()) else {
                return test.contains("Not") || test.ends_with("IfExists") || test.starts_with("ForAllValues");
            };
            let matches =
                |pattern: &String| if test.contains("Like") { wildcard(pattern, value) } else { pattern == value };
            strings(patterns).iter().any(matches) != test.contains("Not")
        })
    })
}
