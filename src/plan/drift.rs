//! Where an instance differs from its template. An import ends with an update, which may "correct" that.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use regex::Regex;
use serde_json::Value;

use super::mappings::Mappings;
use super::writes::scalar_text;
use crate::aws::Instance;
use crate::inspect::Settings;
use crate::problem::{Code, Problem};
use crate::template::{Scope, mangle, parameters_behind, path, references};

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
/// Stands for a value that is not known, and matches anything.
const WILDCARD: &str = "\u{1}";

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
            if !stated.eq_ignore_ascii_case(live)
                && !stated.contains("{{resolve:")
                && !stated.ends_with(&format!("/{live}"))
            {
                let live = if live.is_empty() { "not set" } else { live };
                let list =
                    if INTERRUPTING.contains(&name.as_str()) { &mut drift.dangerous } else { &mut drift.harmless };
                list.push(format!("{name} is {live}, and the template says {stated}."));
            }
        }
        if let Some(written) = properties.get("UserData") {
            match user_data_matches(root, scope, written, settings.user_data.as_deref()) {
                Some(true) => {}
                Some(false) => drift.user_data_differs(),
                None => drift.user_data_unknown = true,
            }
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
        let message = format!("{} has drifted in a way that an import could restart it or detach a disk", self.label);
        Err(Problem::new(Code::Drift, message).details(self.dangerous.clone()))
    }
}

/// A value in the form in which `Settings` holds it, or `None` for no value.
fn comparable(value: &Value) -> Option<String> {
    match value {
        Value::Null | Value::Object(_) => None,
        Value::Array(items) => {
            let mut ids: Vec<_> = items.iter().map(scalar_text).collect();
            ids.sort();
            ids.iter().all(|id| id.starts_with("sg-")).then(|| ids.join(","))
        }
        scalar => Some(scalar_text(scalar)).filter(|text| !text.is_empty()),
    }
}

fn user_data_matches(root: &Value, scope: &Scope, written: &Value, live: Option<&[u8]>) -> Option<bool> {
    // A wildcard does not survive being encoded twice.
    let encodings = written.to_string().matches("\"Fn::Base64\"").count();
    let branches = written.to_string().matches("\"Fn::If\"").count();
    let exact = encodings > branches + 1;
    let stated = if exact { scope.eval(root, written)? } else { with_wildcards(root, scope).eval(root, written)? };
    let stated = match stated {
        Value::Null => return Some(true),
        stated => STANDARD.decode(stated.as_str()?.split_whitespace().collect::<String>()).ok()?,
    };
    let text = |bytes| mangle(&String::from_utf8_lossy(bytes));
    let (stated, live) = (text(&stated), text(live?));
    if live.is_empty() && !stated.is_empty() {
        return None;
    }
    Some(super::fits(&live, &DYNAMIC_REFERENCE.replace_all(&stated, WILDCARD).split(WILDCARD).collect::<Vec<_>>()))
}

/// `scope`, with a wildcard for each secret and for whatever comes from another resource.
fn with_wildcards(root: &Value, scope: &Scope) -> Scope {
    let mut loose = scope.clone();
    let conditions = root["Conditions"].as_object().into_iter().flatten();
    let deciding: Vec<_> = conditions.flat_map(|(_, condition)| parameters_behind(root, condition)).collect();
    for found in references(root) {
        if root["Parameters"].get(&found.target).is_some() {
            if !deciding.contains(&found.target) {
                loose.parameters.entry(found.target).or_insert_with(|| WILDCARD.to_owned());
            }
        } else if let Some(attribute) = found.attribute {
            loose.attributes.entry((found.target, attribute)).or_insert_with(|| WILDCARD.to_owned());
        } else {
            loose.physical_ids.insert(found.target, WILDCARD.to_owned());
        }
    }
    loose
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
        let root =
            json!({ "Parameters": { "Secret": { "Type": "String" } }, "Resources": { "Db": {}, "Web": written } });
        user_data_matches(&root, &Scope::default(), &written, Some(live.as_bytes()))
    }

    #[test]
    fn user_data_is_compared_around_what_is_unknown() {
        assert_eq!(matches("a=hunter2 b=db.local c=3 end"), Some(true));
        assert_eq!(matches("a=hunter2 b=db.local c=3 end\n"), Some(false));
        assert_eq!(matches("a=hunter2 b=db.local c=3 edited"), Some(false));
        assert_eq!(matches(""), None);
    }
}
