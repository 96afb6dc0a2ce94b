//! Systems Manager: Parameter Store, and the dynamic references that read it.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::{Value, json};

use super::guest::{Command, Guest};
use super::request::Params;
use super::wire::{ApiError, ApiResult};
use super::world::{World, digest};

#[derive(Clone, Default)]
pub struct Ssm {
    /// Every version of each parameter, oldest first.
    pub parameters: BTreeMap<String, Vec<Version>>,
    pub guests: BTreeMap<String, Guest>,
    pub commands: Vec<Command>,
}

#[derive(Clone, Serialize)]
pub struct Version {
    pub value: String,
    kind: String,
    modified: DateTime<Utc>,
}

impl World {
    pub fn call_ssm(&mut self, action: &str, params: &Params) -> ApiResult {
        match action {
            "GetParameter" => Ok(json!({"Parameter": self.describe_parameter(params.require("Name")?)?})),
            "GetParameters" => self.get_parameters(&params.list("Names")),
            "PutParameter" => {
                let name = params.require("Name")?;
                if self.ssm.parameters.contains_key(name) && !params.flag("Overwrite") {
                    return Err(ApiError::new("ParameterAlreadyExists", "The parameter already exists."));
                }
                let version = self.put_parameter(name, params.require("Value")?, params.get("Type"));
                Ok(json!({"Version": version, "Tier": "Standard"}))
            }
            "DeleteParameter" => match self.ssm.parameters.remove(params.require("Name")?) {
                Some(_) => Ok(json!({})),
                None => Err(ApiError::new("ParameterNotFound", "")),
            },
            "ListAssociations" => Ok(json!({"Associations": []})),
            "DescribeAssociation" => Err(ApiError::new("AssociationDoesNotExist", "The association does not exist.")),
            "DescribeInstanceInformation" => Ok(self.describe_instance_information(params)),
            "SendCommand" => self.send_command(params),
            "GetCommandInvocation" => self.get_command_invocation(params),
            other => Err(ApiError::unknown_action(other)),
        }
    }

    fn get_parameters(&self, names: &[String]) -> ApiResult {
        // DOC, the API model.
        if names.is_empty() || names.len() > 10 {
            return Err(ApiError::new("ValidationException", "Names must have between 1 and 10 members"));
        }
        let found: Vec<Value> = names.iter().filter_map(|name| self.describe_parameter(name).ok()).collect();
        let invalid: Vec<&String> = names.iter().filter(|name| self.read_parameter(name).is_err()).collect();
        Ok(json!({"Parameters": found, "InvalidParameters": invalid}))
    }

    /// AWS's public parameters exist from the start, with a value made up from the name.
    fn versions(&self, name: &str) -> Vec<Version> {
        if let Some(versions) = self.ssm.parameters.get(name) {
            return versions.clone();
        }
        if !name.starts_with("/aws/service/") && !self.invent {
            return Vec::new();
        }
        let modified = DateTime::from_timestamp(1_700_000_000, 0).unwrap_or_default();
        vec![Version { value: format!("ami-0{}", digest(name, 16)), kind: "String".into(), modified }]
    }

    pub fn put_parameter(&mut self, name: &str, value: &str, kind: Option<&str>) -> usize {
        let mut versions = self.versions(name);
        let kind = kind.or(versions.last().map(|last| last.kind.as_str())).unwrap_or("String").into();
        versions.push(Version { value: value.into(), kind, modified: self.now });
        let count = versions.len();
        self.ssm.parameters.insert(name.into(), versions);
        count
    }

    /// Reads `name` or `name:version`, and gives the version's number too.
    pub fn read_parameter(&self, selector: &str) -> ApiResult<(usize, Version)> {
        let (name, wanted) = split_selector(selector);
        let versions = self.versions(name);
        let code = if versions.is_empty() { "ParameterNotFound" } else { "ParameterVersionNotFound" };
        let number = wanted.unwrap_or(versions.len());
        let version = number.checked_sub(1).and_then(|index| versions.into_iter().nth(index));
        Ok((number, version.ok_or_else(|| ApiError::new(code, format!("Parameter {selector} not found.")))?))
    }

    /// A public parameter belongs to no account (DOC).
    pub fn parameter_arn(&self, selector: &str) -> String {
        let name = split_selector(selector).0.trim_start_matches('/');
        let account = if name.starts_with("aws/service/") { "" } else { &self.scope.account };
        format!("arn:{}:ssm:{}:{account}:parameter/{name}", self.scope.partition(), self.scope.region)
    }

    fn describe_parameter(&self, selector: &str) -> ApiResult {
        let (name, wanted) = split_selector(selector);
        let (number, version) = self.read_parameter(selector)?;
        let mut described = json!({
            "Name": name,
            "Type": version.kind,
            "Value": version.value,
            "Version": number,
            "LastModifiedDate": version.modified.timestamp_millis() as f64 / 1000.0,
            "ARN": self.parameter_arn(name),
            "DataType": "text",
        });
        if wanted.is_some() {
            described["Selector"] = format!(":{number}").into();
        }
        Ok(described)
    }

    /// Replaces each `{{resolve:ssm:…}}` by its present value. Secrets are left as they are written.
    pub fn resolve_dynamic_references(&self, mut text: &str) -> Result<String, String> {
        let mut resolved = String::new();
        while let Some((before, rest)) = text.split_once("{{resolve:ssm:")
            && let Some((selector, after)) = rest.split_once("}}")
        {
            let (_, version) =
                self.read_parameter(selector).map_err(|_| format!("Parameters: [ssm:{selector}] cannot be found."))?;
            resolved.extend([before, &version.value]);
            text = after;
        }
        Ok(resolved + text)
    }
}

fn split_selector(selector: &str) -> (&str, Option<usize>) {
    let versioned = selector.rsplit_once(':').and_then(|(name, version)| Some((name, Some(version.parse().ok()?))));
    versioned.unwrap_or((selector, None))
}
