//! Where an instance differs from its template. An import ends with an update, which may "correct" that.

use std::collections::BTreeMap;

use regex::{NoExpand, regex};
use serde_json::Value;

use crate::aws::{BlockDevice, Instance};
use crate::inspect::{InstanceFacts, LiveSettings, stated_user_data};
use crate::plan::mappings::Mappings;
use crate::plan::scoped::Scoped;
use crate::problem::{Code, Problem};
use crate::schema::{VOLUME, restarting, restarts_instance};
use crate::template::intrinsic::as_call;
use crate::template::symbol::{Text, symbol};
use crate::template::{Scope, ascii_only, path, plain_text};
use crate::text::{fits, push_new};

/// What an instance has if nothing says otherwise. The update after an import may go back to these values.
const DEFAULTS: [(&str, &str); 7] = [
    ("DisableApiTermination", "false"),
    ("IamInstanceProfile", ""),
    ("MetadataOptions.HttpEndpoint", "enabled"),
    ("MetadataOptions.HttpPutResponseHopLimit", "1"),
    ("MetadataOptions.HttpTokens", "optional"),
    ("MetadataOptions.InstanceMetadataTags", "disabled"),
    ("Monitoring", "false"),
];
/// What an update gives the members that a declared `PrivateDnsNameOptions` leaves out.
const DNS_DEFAULTS: [(&str, &str); 3] = [
    ("PrivateDnsNameOptions.EnableResourceNameDnsAAAARecord", "false"),
    ("PrivateDnsNameOptions.EnableResourceNameDnsARecord", "false"),
    ("PrivateDnsNameOptions.HostnameType", "ip-name"),
];

#[derive(Debug, Default)]
pub struct Drift {
    label: String,
    /// The differences whose correction would stop the instance or detach a disk.
    pub dangerous: Vec<String>,
    /// What the import may undo without an interruption, by the name of the property.
    pub harmless: BTreeMap<String, String>,
    /// The declared properties that would restart the instance, and that could not be compared.
    pub uncompared: Vec<String>,
    /// The other declared properties whose values cannot be worked out.
    pub uncompared_harmless: Vec<String>,
    /// The template has UserData, and it could not be compared.
    pub user_data_unknown: bool,
    /// The instance has another type than the template says, which `sync` can put right.
    pub has_other_type: bool,
    /// What is attached is not what `Volumes` says.
    pub has_other_attachments: bool,
}

impl Drift {
    pub fn find(root: &Value, scope: &Scope, logical_id: &str, instance: &Instance, settings: &LiveSettings) -> Self {
        let mut drift = Self { label: format!("{logical_id} ({})", instance.id), ..Self::default() };
        for (name, live) in &settings.properties {
            if let Some(written) = declared(root, scope, logical_id, name) {
                drift.compare_property(name, scope.eval(root, &written), live, settings);
            }
        }
        drift.dangerous.extend(omitted_dns_options(root, scope, logical_id, settings));
        drift.uncompared.extend(unreported_properties(root, scope, logical_id, settings));
        match user_data_matches(root, scope, logical_id, settings) {
            Some(true) => {}
            Some(false) => drift.user_data_differs(),
            None => drift.user_data_unknown = true,
        }
        let attachments = attachment_drift(root, scope, logical_id, instance, settings);
        drift.has_other_attachments = !attachments.is_empty();
        drift.dangerous.extend(attachments);
        drift
    }

    /// `value` is what the template gives the property, or `None` if that cannot be worked out.
    fn compare_property(&mut self, name: &str, value: Option<Value>, live: &str, settings: &LiveSettings) {
        let interrupts = restarts_instance(name.split('.').next().unwrap_or_default());
        let Some(value) = value else {
            let uncompared = if interrupts { &mut self.uncompared } else { &mut self.uncompared_harmless };
            uncompared.push(name.to_owned());
            return;
        };
        let Some(stated) = comparable(&value).map(|stated| settings.resolved(&stated)) else { return };
        if stated.contains("{{resolve:") {
            if interrupts {
                self.dangerous.push(format!("{name} cannot be compared: {stated} cannot be read."));
            }
            return;
        }
        if stated.eq_ignore_ascii_case(live) || stated.ends_with(&format!("/{live}")) {
            return;
        }
        let live = if live.is_empty() { "not set" } else { live };
        let finding = format!("{name} is {live}, and the template says {stated}.");
        self.has_other_type |= name == "InstanceType";
        if interrupts {
            self.dangerous.push(finding);
        } else {
            self.harmless.insert(name.to_owned(), finding);
        }
    }

    pub fn user_data_differs(&mut self) {
        push_new(&mut self.dangerous, "Its UserData is not what the template says.".to_owned());
    }

    pub fn check(&self) -> Result<(), Problem> {
        if self.dangerous.is_empty() {
            return Ok(());
        }
        let message = format!(
            "{} differs from its template, so an import could restart the instance or detach a disk",
            self.label
        );
        Err(Problem::new(Code::Drift, message).details(self.dangerous.clone()))
    }
}

/// The node of the property with this dotted name, in the branches that are in effect.
fn declared(root: &Value, scope: &Scope, logical_id: &str, name: &str) -> Option<Value> {
    let properties = &root["Resources"][logical_id]["Properties"];
    let Some((outer, inner)) = name.split_once('.') else {
        return properties.get(name).filter(|node| scope.eval(root, node) != Some(Value::Null)).cloned();
    };
    let block = scope.partial(root, properties.get(outer)?);
    if as_call(&block).is_some() || block.is_string() {
        properties.get(outer).cloned()
    } else {
        block.get(inner).cloned()
    }
}

/// A sentence for each member that a declared `PrivateDnsNameOptions` leaves out, and that an update would reset.
fn omitted_dns_options(root: &Value, scope: &Scope, logical_id: &str, settings: &LiveSettings) -> Vec<String> {
    let is_declared = |name: &str| declared(root, scope, logical_id, name).is_some();
    if !is_declared("PrivateDnsNameOptions") {
        return Vec::new();
    }
    let mut sentences = Vec::new();
    for (name, default) in DNS_DEFAULTS {
        if !is_declared(name)
            && let Some(live) = settings.properties.get(name)
            && live != default
        {
            sentences.push(format!("{name} is {live}, and the template leaves it out."));
        }
    }
    sentences
}

/// The stated properties that would restart the instance and that EC2 does not report, such as AdditionalInfo.
fn unreported_properties(root: &Value, scope: &Scope, logical_id: &str, settings: &LiveSettings) -> Vec<String> {
    let is_reported = |name: &str| settings.properties.keys().any(|known| known.starts_with(name));
    let is_stated = |name: &str| {
        let Some(node) = declared(root, scope, logical_id, name) else { return false };
        scope.eval(root, &node).is_none_or(|value| !value.is_null() && value != "")
    };
    restarting()
        .filter(|name| *name != "UserData" && !is_reported(name) && is_stated(name))
        .map(str::to_owned)
        .collect()
}

/// A sentence for each setting that the template does not declare, and that is not what a launch gave the instance.
pub fn undeclared_settings(root: &Value, scope: &Scope, logical_id: &str, found: &InstanceFacts) -> Vec<String> {
    let mut sentences = Vec::new();
    for (name, default) in DEFAULTS.into_iter().filter(|(name, _)| declared(root, scope, logical_id, name).is_none()) {
        let Some(live) = found.settings.properties.get(name) else { continue };
        if live != default && found.launch_settings.get(name) != Some(live) {
            sentences.push(format!(
                "{name} of {logical_id} is {live}, which the template does not declare. The import may reset it; the \
                 run checks that at the end."
            ));
        }
    }
    sentences
}

/// A value in the form in which `LiveSettings` holds it, or `None` for no value.
fn comparable(value: &Value) -> Option<String> {
    match value {
        Value::Null | Value::Object(_) => None,
        Value::Array(items) => {
            let mut ids: Vec<_> = items.iter().map(plain_text).collect();
            ids.sort();
            if ids.iter().all(|id| id.starts_with("sg-")) { Some(ids.join(",")) } else { None }
        }
        scalar => {
            let text = plain_text(scalar);
            if text.is_empty() { None } else { Some(text) }
        }
    }
}

/// Whether the live UserData is what the template says. `None` if the two cannot be compared.
pub fn user_data_matches(root: &Value, scope: &Scope, logical_id: &str, settings: &LiveSettings) -> Option<bool> {
    let stated = stated_user_data(root, scope, logical_id)?;
    if stated.is_empty() {
        // The live UserData may come from a launch template.
        let is_inherited = root["Resources"][logical_id]["Properties"].get("LaunchTemplate").is_some();
        return if is_inherited { Some(true) } else { settings.user_data.as_ref().map(Vec::is_empty) };
    }
    let live_bytes = settings.user_data.as_deref().filter(|live| !live.is_empty())?;
    let live = ascii_only(&String::from_utf8_lossy(live_bytes));
    let fits = |pattern: &str| fits(&live, &Text::parse(&ascii_only(pattern)).around_symbols());
    let resolved = settings.resolved(&stated);
    let unknown = symbol("a dynamic reference", "");
    let with_symbols = regex!(r"\{\{resolve:.*?\}\}").replace_all(&resolved, NoExpand(&unknown));
    // CloudFormation leaves some dynamic references as they are written.
    Some(fits(&stated) || fits(&with_symbols))
}

/// Whether the instance, with the disks that a run has `added`, has more data disks than its `Volumes` lists. An import
/// might detach those, so no run takes such an instance out of its stack.
pub fn has_unlisted_disks(root: &Value, scope: &Scope, logical_id: &str, instance: &Instance, added: usize) -> bool {
    let volumes = scope.partial(root, &root["Resources"][logical_id]["Properties"]["Volumes"]);
    let data_disks = instance.disks.iter().filter(|disk| disk.device != instance.root_device).count();
    volumes.as_array().is_some_and(|listed| data_disks + added > listed.len())
}

/// With a `Volumes` property, the update attaches and detaches until the instance has just those.
fn attachment_drift(
    root: &Value,
    scope: &Scope,
    logical_id: &str,
    instance: &Instance,
    settings: &LiveSettings,
) -> Vec<String> {
    let Some(written) = path!["Resources", logical_id, "Properties", "Volumes"].find(root) else { return Vec::new() };
    // The id of a volume resource is also an attribute of it.
    let mut scope = scope.clone();
    let ids = scope.physical_ids.iter().filter(|(id, _)| root["Resources"][*id]["Type"] == VOLUME);
    scope.attributes.extend(ids.map(|(id, volume)| ((id.clone(), "VolumeId".to_owned()), volume.clone())));
    let volumes = scope.partial(root, written);
    if volumes.is_null() {
        return Vec::new();
    }
    let id_of = |volume: &'_ Value| volume["VolumeId"].as_str().filter(|id| id.starts_with("vol-")).map(str::to_owned);
    let Some(stated) = volumes.as_array().and_then(|all| all.iter().map(id_of).collect::<Option<Vec<_>>>()) else {
        return vec!["A VolumeId in its Volumes cannot be worked out. Write that id as a literal.".to_owned()];
    };
    let mappings = Mappings::read(&Scoped { root, scope: &scope }, logical_id).ok();
    let is_from_launch = |disk: &BlockDevice| {
        disk.device == instance.root_device
            || settings.launch_devices.contains(&disk.device)
            || mappings.as_ref().is_some_and(|mappings| mappings.find(&disk.device).is_some())
    };
    let mut sentences = Vec::new();
    for disk in &instance.disks {
        if !is_from_launch(disk) && !stated.contains(&disk.volume_id.to_string()) {
            sentences.push(format!("{} is attached at {}, and is not in its Volumes.", disk.volume_id, disk.device));
        }
    }
    for id in &stated {
        if instance.disks.iter().all(|disk| disk.volume_id != *id) {
            sentences.push(format!("{id} is in its Volumes, and is not attached."));
        }
    }
    sentences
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
        let settings = LiveSettings { user_data: Some(live.into()), references, ..LiveSettings::default() };
        user_data_matches(&root, &Scope::default(), "Web", &settings)
    }

    #[test]
    fn an_unknown_part_may_be_encoded_or_absent() {
        let secret = json!({ "Ref": "Secret" });
        let optional = json!({ "Fn::If": ["Unknown", secret, { "Ref": "AWS::NoValue" }] });
        let lines = json!(["a", { "Fn::Base64": secret }, "b", optional, "c"]);
        let properties = json!({ "UserData": { "Fn::Base64": { "Fn::Join": ["\n", lines] } } });
        let root = json!({ "Resources": { "Web": { "Properties": properties } } });
        let matches = |live: &str| {
            let settings = LiveSettings { user_data: Some(live.into()), ..LiveSettings::default() };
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
