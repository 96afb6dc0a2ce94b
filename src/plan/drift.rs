//! Where an instance differs from its template. An import ends with an update, which may "correct" that.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::mappings::Mappings;
use super::writes::plain_text;
use crate::aws::Instance;
use crate::inspect::{Settings, WILDCARD, stated_user_data};
use crate::problem::{Code, Problem};
use crate::template::{Scope, mangle, path};

/// Updating one of these stops the instance.
const INTERRUPTING: [&str; 8] = [
    "Affinity",
    "EbsOptimized",
    "HostId",
    "InstanceType",
    "KernelId",
    "PrivateDnsNameOptions.HostnameType",
    "RamdiskId",
    "Tenancy",
];
static DYNAMIC_REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{resolve:.*?\}\}").expect("the pattern is a valid constant"));

#[derive(Debug, Default)]
pub struct Drift {
    label: String,
    /// Correcting these would stop the instance or detach a disk.
    pub dangerous: Vec<String>,
    pub harmless: Vec<String>,
    /// The template has UserData, and it could not be compared.
    pub user_data_unknown: bool,
}

impl Drift {
    pub fn find(root: &Value, scope: &Scope, logical_id: &str, instance: &Instance, settings: &Settings) -> Self {
        let mut drift = Self { label: format!("{logical_id} ({})", instance.id), ..Self::default() };
        let properties = &root["Resources"][logical_id]["Properties"];
        for (name, live) in &settings.properties {
            let written = name.split('.').try_fold(properties, |node, key| node.get(key));
            let Some(stated) = written.and_then(|node| scope.eval(root, node)).and_then(|value| comparable(&value))
            else {
                continue;
            };
            let stated = settings.resolved(&stated);
            let interrupts = INTERRUPTING.contains(&name.as_str());
            if stated.contains("{{resolve:") {
                drift
                    .dangerous
                    .extend(interrupts.then(|| format!("{name} cannot be compared: {stated} cannot be read.")));
            } else if !stated.eq_ignore_ascii_case(live) && !stated.ends_with(&format!("/{live}")) {
                let live = if live.is_empty() { "not set" } else { live };
                let list = if interrupts { &mut drift.dangerous } else { &mut drift.harmless };
                list.push(format!("{name} is {live}, and the template says {stated}."));
            }
        }
        match user_data_matches(root, scope, logical_id, settings) {
            Some(true) => {}
            Some(false) => drift.user_data_differs(),
            None => drift.user_data_unknown = true,
        }
        drift.dangerous.extend(attachment_drift(root, scope, logical_id, instance));
        drift
    }

    pub fn user_data_differs(&mut self) {
        self.dangerous.push("Its UserData is not what the template says.".to_owned());
    }

    pub fn check(&self) -> Result<(), Problem> {
        if self.dangerous.is_empty() {
            return Ok(());
        }
        let message =
            format!("{} differs from its template, so an import could restart it or detach a disk", self.label);
        Err(Problem::new(Code::Drift, message).details(self.dangerous.clone()))
    }
}

/// A value in the form in which `Settings` holds it, or `None` for no value.
fn comparable(value: &Value) -> Option<String> {
    match value {
        Value::Null | Value::Object(_) => None,
        Value::Array(items) => {
            let mut ids: Vec<_> = items.iter().map(plain_text).collect();
            ids.sort();
            ids.iter().all(|id| id.starts_with("sg-")).then(|| ids.join(","))
        }
        scalar => Some(plain_text(scalar)).filter(|text| !text.is_empty()),
    }
}

/// `None` if that cannot be told.
pub(super) fn user_data_matches(root: &Value, scope: &Scope, logical_id: &str, settings: &Settings) -> Option<bool> {
    let stated = stated_user_data(root, scope, logical_id)?;
    if stated.is_empty() {
        return Some(true);
    }
    let live = mangle(&String::from_utf8_lossy(settings.user_data.as_deref().filter(|live| !live.is_empty())?));
    let fits = |pattern: &str| super::fits(&live, &mangle(pattern).split(WILDCARD).collect::<Vec<_>>());
    // CloudFormation leaves some dynamic references as they are written.
    Some(fits(&stated) || fits(&DYNAMIC_REFERENCE.replace_all(&settings.resolved(&stated), WILDCARD)))
}

/// With a `Volumes` property, the update attaches and detaches until the instance has just those.
fn attachment_drift(root: &Value, scope: &Scope, logical_id: &str, instance: &Instance) -> Vec<String> {
    let properties = path!["Resources", logical_id, "Properties"];
    let stated = properties.join("Volumes").find(root).and_then(|node| scope.eval(root, node));
    let Some(stated) = stated.as_ref().and_then(Value::as_array) else { return Vec::new() };
    let stated: Vec<_> = stated.iter().filter_map(|volume| volume["VolumeId"].as_str()).collect();
    let mappings = Mappings::read(root, scope, &properties).ok();
    let from_launch = |disk: &&crate::aws::Disk| {
        disk.device == instance.root_device
            || disk.delete_on_termination
            || mappings.as_ref().is_some_and(|mappings| mappings.find(&disk.device).is_some())
    };
    let extra = instance.disks.iter().filter(|disk| !from_launch(disk) && !stated.contains(&disk.volume_id.as_str()));
    let extra =
        extra.map(|disk| format!("{} is attached at {}, and is not in its Volumes.", disk.volume_id, disk.device));
    let absent = stated.iter().filter(|id| instance.disks.iter().all(|disk| disk.volume_id != **id));
    extra.chain(absent.map(|id| format!("{id} is in its Volumes, and is not attached."))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn matches(live: &str) -> Option<bool> {
        let written = json!({ "Fn::Base64": { "Fn::Sub": "a=${Secret} b=${Db.Address} c={{resolve:ssm:/c}} end" } });
        let resources = json!({ "Db": {}, "Web": { "Properties": { "UserData": written } } });
        let root = json!({ "Parameters": { "Secret": { "Type": "String" } }, "Resources": resources });
        let references = [("{{resolve:ssm:/c}}".to_owned(), "3".to_owned())].into();
        let settings = Settings { user_data: Some(live.into()), references, ..Settings::default() };
        user_data_matches(&root, &Scope::default(), "Web", &settings)
    }

    #[test]
    fn an_unknown_part_may_be_encoded_or_absent() {
        let secret = json!({ "Ref": "Secret" });
        let lines = json!(["a", { "Fn::Base64": secret }, "b", { "Fn::If": ["Unknown", secret, { "Ref": "AWS::NoValue" }] }, "c"]);
        let properties = json!({ "UserData": { "Fn::Base64": { "Fn::Join": ["\n", lines] } } });
        let root = json!({ "Resources": { "Web": { "Properties": properties } } });
        let matches = |live: &str| {
            let settings = Settings { user_data: Some(live.into()), ..Settings::default() };
            user_data_matches(&root, &Scope::default(), "Web", &settings)
        };
        assert_eq!([matches("a\neA==\nb\nc"), matches("a\neA==\nc")], [Some(true), Some(false)]);
    }

    #[test]
    fn user_data_is_compared_around_what_is_unknown() {
        assert_eq!(matches("a=hunter2 b=db.local c=3 end"), Some(true));
        assert_eq!(matches("a=hunter2 b=db.local c=3 end\n"), Some(false));
        assert_eq!(matches("a=hunter2 b=db.local c=3 edited"), Some(false));
        assert_eq!(matches("a=hunter2 b=db.local c=2 end"), Some(false));
        assert_eq!(matches(""), None);
    }
}
