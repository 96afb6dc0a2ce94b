//! A call's template, parameters and settings, checked and bound together.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Stack;
use crate::sandbox::ec2::Tags;
use crate::sandbox::request::Params;
use crate::sandbox::template::{self, Parameter, Template, entries, strings};
use crate::sandbox::wire::{ApiError, ApiResult};
use crate::sandbox::world::World;

// DOC, "CloudFormation quotas".
const MAX_BODY: usize = 51_200;
const MAX_OBJECT: usize = 1 << 20;

/// How a template reaches its stack.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    ChangeSet,
    Direct,
}

#[derive(Default)]
pub struct Deployment {
    /// The text as it was sent.
    pub body: String,
    pub transforms: Vec<String>,
    pub template: Template,
    pub parameters: BTreeMap<String, Parameter>,
    pub tags: Tags,
    pub role: Option<String>,
    /// The policy of the assumed role that submitted it.
    pub session: Option<Value>,
    pub topics: Vec<String>,
    pub capabilities: Vec<String>,
    /// The ARNs of its rollback triggers.
    pub alarms: Vec<String>,
    pub monitoring_minutes: Option<u64>,
}

impl Deployment {
    /// `value` with stars for each string that holds a `NoEcho` value.
    pub(super) fn masked(&self, value: &Value) -> Value {
        let mut secrets = self.parameters.values().filter(|it| it.no_echo && !it.value.is_empty());
        match value {
            Value::String(text) if secrets.any(|secret| text.contains(&secret.value)) => "****".into(),
            Value::Array(items) => items.iter().map(|item| self.masked(item)).collect(),
            Value::Object(map) => map.iter().map(|(key, member)| (key.clone(), self.masked(member))).collect(),
            other => other.clone(),
        }
    }
}

impl World {
    /// Tags, role, topics and triggers stay when they are left out, and an empty list clears them (DOC).
    /// A change set needs no capability to run a transform (DOC).
    pub(super) fn submit(&self, stack: &Stack, params: &Params, route: Route) -> ApiResult<Deployment> {
        let previous = &*stack.deployed;
        let reused = params.flag("UsePreviousTemplate");
        let body =
            if reused { previous.body.clone() } else { self.template_text(params).map_err(ApiError::validation)? };
        let original = template::read(&body).map_err(ApiError::validation)?;
        // The harshest reading: a temporary policy is checked before any transform, against the stack too.
        let staying = stack.resources.keys().filter(|id| original["Resources"].get(id).is_some());
        self.check_ids(params.get("StackPolicyDuringUpdateBody"), "stack policy", staying)?;
        let role = params.owned("RoleARN").or_else(|| previous.role.clone());
        let parameters = self.bind_parameters(&original["Parameters"], params, previous, role.as_deref())?;
        let topics = match params.mentions("NotificationARNs") {
            true => params.list("NotificationARNs.member"),
            false => previous.topics.clone(),
        };
        let pseudo = [
            ("AccountId", json!(self.scope.account)),
            ("Region", json!(self.scope.region)),
            ("Partition", json!(self.scope.partition())),
            ("URLSuffix", json!(self.scope.url_suffix())),
            ("StackName", json!(stack.name)),
            ("StackId", json!(stack.id)),
            ("NotificationARNs", json!(topics)),
            ("NoValue", Value::Null),
        ];
        let mut values = BTreeMap::from(pseudo.map(|(name, value)| (format!("AWS::{name}"), value)));
        values.extend(parameters.iter().map(|(name, parameter)| (name.clone(), parameter.referenced())));
        let transforms = template::transforms(&original);
        // A reused template is the processed one, with the old values written in (DOC, the API model's warning).
        let root = if reused { Ok(previous.template.root.clone()) } else { template::transform(original, &values) };
        let template = root.and_then(|root| Template::bind(root, values)).map_err(ApiError::validation)?;
        let written = entries(&template.root["Resources"]).map(|(id, _)| id);
        self.check_ids(stack.policy.as_deref(), "existing stack policy", written)?;
        let capabilities = params.list("Capabilities.member");
        let expanding = if route == Route::Direct && !reused { transforms.as_slice() } else { &[] };
        check_capabilities(&template, &capabilities, expanding)?;
        let triggers = "RollbackConfiguration.RollbackTriggers";
        let arns = params.structures(&format!("{triggers}.member")).into_iter().filter_map(|alarm| alarm.owned("Arn"));
        let minutes = params.number("RollbackConfiguration.MonitoringTimeInMinutes")?;
        Ok(Deployment {
            body,
            transforms,
            template,
            parameters,
            tags: if params.mentions("Tags") { params.tags("Tags.member") } else { previous.tags.clone() },
            role,
            session: self.iam.acting.clone(),
            topics,
            capabilities,
            alarms: if params.mentions(triggers) { arns.collect() } else { previous.alarms.clone() },
            monitoring_minutes: minutes.or(previous.monitoring_minutes),
        })
    }

    pub(super) fn template_text(&self, params: &Params) -> Result<String, String> {
        let url = match (params.get("TemplateBody"), params.get("TemplateURL")) {
            // The real message embeds the template too (RECORDED, LocalStack).
            (Some(body), None) if body.len() > MAX_BODY => {
                return Err(format!(
                    "1 validation error detected: Value '{body}' at 'templateBody' failed to satisfy constraint: \
                     Member must have length less than or equal to {MAX_BODY}"
                ));
            }
            (Some(body), None) => return Ok(body.into()),
            (None, Some(url)) => url,
            _ => return Err("Exactly one of TemplateBody or TemplateUrl must be specified.".into()),
        };
        let (bucket, key) = self.locate_object(url).ok_or("TemplateURL must be a supported URL.")?;
        let arn = format!("arn:{}:s3:::{bucket}/{key}", self.scope.partition());
        self.authorize_for_stack(None, "s3:GetObject", &arn).map_err(|_| "S3 error: Access Denied")?;
        let object = self.buckets.get(&bucket).and_then(|bucket| bucket.objects.get(&key));
        match object.ok_or("S3 error: The specified key does not exist.")? {
            bytes if bytes.len() > MAX_OBJECT => Err("Template may not exceed 1000000 bytes in size.".into()),
            bytes => Ok(String::from_utf8_lossy(bytes).into()),
        }
    }

    /// A parameter that is left out takes its Default, not its previous value (DOC).
    fn bind_parameters(
        &self,
        declarations: &Value,
        params: &Params,
        previous: &Deployment,
        role: Option<&str>,
    ) -> ApiResult<BTreeMap<String, Parameter>> {
        let mut given = BTreeMap::new();
        for entry in params.structures("Parameters.member") {
            let name = entry.require("ParameterKey")?;
            let mut value = entry.owned("ParameterValue").unwrap_or_default();
            if entry.flag("UsePreviousValue") {
                let rule = "Cannot specify usePreviousValue as true";
                let invalid =
                    |case| ApiError::validation(format!("Invalid input for parameter key {name}. {rule} {case}"));
                if !value.is_empty() {
                    return Err(invalid("and non empty value for a parameter"));
                }
                let unknown = || invalid("for a parameter key not in the previous template");
                value = previous.parameters.get(name).ok_or_else(unknown)?.value.clone();
            }
            given.insert(name.to_string(), value);
        }
        let refuse = |names: Vec<&str>, problem| match names.is_empty() {
            true => Ok(()),
            false => Err(ApiError::validation(format!("Parameters: [{}] {problem}", names.join(", ")))),
        };
        let unknown = given.keys().filter(|name| declarations.get(name).is_none());
        refuse(unknown.map(String::as_str).collect(), "do not exist in the template")?;
        let missing = entries(declarations).filter(|(name, it)| !given.contains_key(*name) && it["Default"].is_null());
        refuse(missing.map(|(name, _)| name.as_str()).collect(), "must have values")?;

        let bind = |(name, declaration): (&String, &Value)| {
            let value = given.get(name).cloned().unwrap_or_else(|| strings(&declaration["Default"]).join(","));
            let kind = declaration["Type"].as_str().unwrap_or_default();
            let is_key = kind.starts_with("AWS::SSM::Parameter::Value<");
            let parameter = Parameter {
                resolved: is_key.then(|| self.fetch(&value, role)).transpose()?,
                value,
                no_echo: strings(&declaration["NoEcho"]).iter().any(|flag| flag.eq_ignore_ascii_case("true")),
                is_list: kind.contains("List"),
            };
            template::check_constraints(name, declaration, &parameter).map_err(ApiError::validation)?;
            Ok((name.clone(), parameter))
        };
        entries(declarations).map(bind).collect()
    }

    /// `UsePreviousValue` keeps the key; its value is fetched again each time (DOC; RECORDED, aws-cdk#5675).
    fn fetch(&self, key: &str, role: Option<&str>) -> ApiResult<String> {
        self.authorize_for_stack(role, "ssm:GetParameters", &self.parameter_arn(key)).map_err(ApiError::validation)?;
        let message = || format!("Unable to fetch parameters [{key}] from parameter store for this account.");
        Ok(self.read_parameter(key).map_err(|_| ApiError::validation(message()))?.1.value)
    }
}

/// Capabilities must be sent with each call (DOC). `expanding` are the transforms that need one.
fn check_capabilities(template: &Template, granted: &[String], expanding: &[String]) -> ApiResult<()> {
    let iam = entries(&template.root["Resources"])
        .filter(|(_, definition)| definition["Type"].as_str().is_some_and(|kind| kind.starts_with("AWS::IAM::")));
    let names = ["RoleName", "UserName", "GroupName", "ManagedPolicyName", "InstanceProfileName"];
    let named: Vec<bool> = iam.map(|(_, it)| names.iter().any(|name| it["Properties"].get(name).is_some())).collect();
    let has = |capability: &str| granted.iter().any(|granted| granted == capability);
    let needed = [
        ("CAPABILITY_AUTO_EXPAND", !expanding.is_empty()),
        ("CAPABILITY_NAMED_IAM", named.contains(&true)),
        ("CAPABILITY_IAM", !named.is_empty() && !has("CAPABILITY_NAMED_IAM")),
    ];
    match needed.into_iter().find(|(capability, needed)| *needed && !has(capability)) {
        Some((lacking, _)) => {
            Err(ApiError::new("InsufficientCapabilitiesException", format!("Requires capabilities : [{lacking}]")))
        }
        None => Ok(()),
    }
}
