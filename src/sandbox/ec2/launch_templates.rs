//! Launch templates and their versions.

use serde::Serialize;
use serde_json::{Value, json};

use super::{Ec2, Search};
use crate::sandbox::request::Params;
use crate::sandbox::wire::{ApiError, ApiResult};
use crate::sandbox::world::World;

#[derive(Clone, Serialize)]
pub struct LaunchTemplate {
    pub name: String,
    /// Each version's `LaunchTemplateData`, oldest first. The first stays the default.
    pub versions: Vec<Value>,
}

impl LaunchTemplate {
    pub fn version(&self, selector: &str) -> ApiResult<(usize, &Value)> {
        let number = match selector {
            "$Latest" => self.versions.len(),
            "$Default" => 1,
            number => number.parse().unwrap_or(0),
        };
        let message = || format!("Could not find launch template version {selector}");
        let data = number.checked_sub(1).and_then(|index| self.versions.get(index));
        Ok((number, data.ok_or_else(|| ApiError::new("InvalidLaunchTemplateId.VersionNotFound", message()))?))
    }
}

impl Ec2 {
    pub fn launch_template(&self, id_or_name: &str) -> ApiResult<(&String, &LaunchTemplate)> {
        let found =
            self.launch_templates.iter().find(|(id, template)| *id == id_or_name || template.name == id_or_name);
        found.ok_or_else(|| not_found(id_or_name))
    }
}

fn not_found(id: &str) -> ApiError {
    ApiError::new("InvalidLaunchTemplateId.NotFound", format!("The specified launch template, {id}, does not exist."))
}

impl World {
    pub(super) fn describe_launch_templates(&self, params: &Params) -> ApiResult {
        let filters = &[("launch-template-name", "launchTemplateName")];
        let search = Search { ids: "LaunchTemplateId", set: "launchTemplates", not_found, filters };
        let names = params.list("LaunchTemplateName");
        names.iter().try_for_each(|name| self.ec2.launch_template(name).map(drop))?;
        let found = search.select(params, &self.ec2.launch_templates, |id, template| {
            if !names.is_empty() && !names.contains(&template.name) {
                return Value::Null;
            }
            json!({
                "launchTemplateId": id,
                "launchTemplateName": template.name,
                "defaultVersionNumber": 1,
                "latestVersionNumber": template.versions.len(),
            })
        })?;
        search.reply(params, found)
    }

    pub(super) fn describe_launch_template_versions(&self, params: &Params) -> ApiResult {
        let wanted = params.require("LaunchTemplateName").or_else(|_| params.require("LaunchTemplateId"))?;
        let (id, template) = self.ec2.launch_template(wanted)?;
        let mut selectors = params.list("LaunchTemplateVersion");
        if selectors.is_empty() {
            selectors = (1..=template.versions.len()).rev().map(|number| number.to_string()).collect();
        }
        let describe = |selector: &String| {
            let (number, data) = template.version(selector)?;
            Ok(json!({
                "launchTemplateId": id,
                "launchTemplateName": template.name,
                "versionNumber": number,
                "defaultVersion": number == 1,
                "launchTemplateData": to_wire(data),
            }))
        };
        Ok(json!({"launchTemplateVersionSet": selectors.iter().map(describe).collect::<ApiResult<Value>>()?}))
    }
}

/// CloudFormation's names as EC2 writes them: `VolumeSize` is `volumeSize`, and a list `Tags` is `tagSet`.
pub(super) fn to_wire(value: &Value) -> Value {
    let rename = |name: &str, value: &Value| {
        let mut letters = name.chars();
        let lower: String = letters.next().map(|first| first.to_ascii_lowercase()).into_iter().chain(letters).collect();
        match lower.strip_suffix('s') {
            Some(singular) if value.is_array() => format!("{singular}Set"),
            _ => lower,
        }
    };
    match value {
        Value::Object(fields) => fields.iter().map(|(name, field)| (rename(name, field), to_wire(field))).collect(),
        Value::Array(items) => items.iter().map(to_wire).collect(),
        other => other.clone(),
    }
}
