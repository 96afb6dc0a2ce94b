//! Why the replacement of an instance cannot succeed. CloudFormation launches the new one while the old one lives.

use std::collections::BTreeMap;

use serde_json::Value;

use super::finding::{Consequence, Rule};
use super::wording::{Wording, show};
use crate::diff::ResourceAction;
use crate::schema::{INSTANCE, VOLUME_ATTACHMENT};
use crate::template::intrinsic::items;
use crate::template::references;

impl Wording<'_> {
    pub fn check_replacements(&mut self) {
        let mut attachments: BTreeMap<String, Vec<&String>> = BTreeMap::new();
        for attachment in self.new.ids_of(VOLUME_ATTACHMENT).filter(|id| self.diff.existed(id)) {
            for found in references(&self.new.resource(attachment)["Properties"]["InstanceId"]) {
                attachments.entry(found.target).or_default().push(attachment);
            }
        }
        let replaced =
            self.diff.changes.iter().filter(|it| it.kind == INSTANCE && it.action == ResourceAction::Replace);
        for id in replaced.map(|change| change.resource.clone()).collect::<Vec<_>>() {
            let blocked = |message| self.finding_about(Rule::ReplacementBlocked, Consequence::Fails, &id, message);
            let mut findings = Vec::new();
            for taken in self.taken_from(&id) {
                let message = format!("Its replacement cannot have {taken}, since the old instance still has it.");
                findings.push(blocked(message));
            }
            for attachment in attachments.get(&id).into_iter().flatten() {
                let message =
                    format!("{attachment} must attach its volume to the replacement while the old instance lives.");
                findings.push(blocked(message).uncertain(
                    "The attachment fails, unless CloudFormation first detaches the volume from the old instance.",
                ));
            }
            if self.is_protected(&id) {
                let message = "It has termination protection. Its replacement is launched, the cleanup fails, and the \
                               old instance keeps running outside the stack.";
                findings.push(blocked(message.to_owned()));
            }
            self.checked.findings.extend(findings);
        }
    }

    /// What only one instance can have, and both the old and the new one would.
    fn taken_from(&self, id: &str) -> Vec<String> {
        let [before, after] = [self.diff.old.properties(id), self.diff.new.properties(id)].map(exclusive);
        let kept = after.iter().filter(|thing| before.contains(thing));
        kept.map(|(what, value, _)| format!("{what} {}", show(value))).collect()
    }

    fn is_protected(&self, id: &str) -> bool {
        let live = self.live.and_then(|live| live.settings.get(id)?.properties.get("DisableApiTermination"));
        live.map_or(self.diff.old.properties(id)["DisableApiTermination"] == "true", |flag| flag == "true")
    }
}

/// Each with its name in a sentence, and for an address the subnet in which it is taken.
fn exclusive(properties: &Value) -> Vec<(&'static str, &Value, &Value)> {
    let mut things = Vec::new();
    for interface in items(&properties["NetworkInterfaces"]).iter().chain([properties]) {
        let secondary = items(&interface["PrivateIpAddresses"]).iter();
        let addresses = secondary.chain([interface]).map(|entry| &entry["PrivateIpAddress"]);
        things.extend(addresses.map(|address| ("the address", address, &interface["SubnetId"])));
        things.push(("the network interface", &interface["NetworkInterfaceId"], &Value::Null));
    }
    things.extend(items(&properties["Volumes"]).iter().map(|entry| ("the volume", &entry["VolumeId"], &Value::Null)));
    things.retain(|(_, value, _)| !value.is_null());
    things
}
