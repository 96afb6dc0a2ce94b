//! Findings about what holds data besides an instance: volumes, databases, buckets and Auto Scaling groups.

use serde_json::Value;

use super::finding::{Consequence, Finding, Rule};
use super::wording::{Wording, show};
use crate::schema::{NESTED_STACK, name_property, replacing_without_policy, takes_snapshots};
use crate::template::{Path, path};

impl Wording<'_> {
    pub fn replaced_data(&mut self, id: &str, property: &Path) -> Finding {
        let kind = self.new.kind(id);
        let keeps = |name: &&str| {
            let [before, after] = self.diff.values(id, &path![*name]);
            before == after && !after.is_null()
        };
        let finding = if let Some(name) = name_property(kind).filter(keeps) {
            self.change(Rule::DataReplaced, Consequence::Fails, id, property).detail(format!(
                "This change requires replacement, which fails while the resource keeps its {name}. With another \
                 {name}, an empty resource would take its place."
            ))
        } else {
            let policy = self.diff.new.attribute(id, "UpdateReplacePolicy");
            self.change(Rule::DataReplaced, Consequence::Replaces, id, property)
                .detail(format!("A new {kind} takes its place. {}", fate_of_data(kind, "UpdateReplacePolicy", &policy)))
        };
        match replacing_without_policy(kind) {
            Some((policy, names)) if property.key(0).is_some_and(|name| names.contains(&name)) => {
                finding.remedy(&format!("Add `UpdatePolicy: {{{policy}: true}}`, which makes this change in place."))
            }
            _ => finding,
        }
    }

    pub fn fate_of_removed_data(&mut self, id: &str) -> String {
        let (kind, policy) = (self.old.kind(id), self.diff.old.attribute(id, "DeletionPolicy"));
        let is_own_database = kind == "AWS::RDS::DBCluster"
            || kind == "AWS::RDS::DBInstance" && self.diff.old.properties(id)["DBClusterIdentifier"].is_null();
        let mut fate = match kind {
            _ if policy.is_null() && is_own_database => {
                "It has no DeletionPolicy, and the default for this type, `Snapshot`, saves the data.".to_owned()
            }
            NESTED_STACK if !self.diff.is_retained(id) => {
                "Every resource in it is deleted too, unless its own DeletionPolicy says `Retain`.".to_owned()
            }
            _ => fate_of_data(kind, "DeletionPolicy", &policy),
        };
        if !self.new.resource(id).is_null() && self.diff.new.attribute(id, "DeletionPolicy") != policy {
            fate += " The DeletionPolicy of the new template comes too late to count.";
        }
        fate
    }

    pub fn shrinking_volume(&mut self, id: &str, property: &Path, now: u32) -> Finding {
        let mut finding = self.change(Rule::VolumeUpdateFails, Consequence::Fails, id, property);
        let [before, after] = self.diff.values(id, property);
        if before == after {
            finding.message = format!("The update would send Size {} along with the other changes.", show(after));
        }
        self.cannot_shrink(finding, now)
    }

    pub fn detachment(&mut self, id: &str, property: &Path, volume: &Value) -> Finding {
        let message = format!("The volume {} is detached, even if it is mounted.", show(volume));
        if property.segments().is_empty() {
            return self.finding_at(Rule::VolumeDetached, Consequence::Detaches, id, &path!["Resources"], message);
        }
        let causes = self.causes(id, property);
        self.finding(Rule::VolumeDetached, Consequence::Detaches, id, property, message).details(causes)
    }

    pub fn deleted_stacks(&mut self, id: &str, property: &Path) -> Finding {
        let message = "It deletes stacks that it has deployed, with all that is in them.".to_owned();
        let finding = if property.segments().is_empty() {
            self.finding_at(Rule::DataRemoved, Consequence::Deletes, id, &path!["Resources"], message)
        } else {
            self.finding(Rule::DataRemoved, Consequence::Deletes, id, property, message)
        };
        finding.remedy("Keep those stacks in the template, or first take out of them what you need.")
    }

    pub fn renewed_group(&mut self, id: &str, property: &Path) -> Finding {
        let (code, verdict) = (Rule::GroupInstancesReplaced, Consequence::Renews);
        if property.segments().is_empty() {
            let message = "The group leaves the stack, and is deleted.".to_owned();
            return self.finding_at(code, verdict, id, &path!["Resources"], message);
        }
        self.change(code, verdict, id, property)
            .detail("New instances take their place, and what is on their disks is lost.")
    }
}

fn fate_of_data(kind: &str, attribute: &str, policy: &Value) -> String {
    match policy.as_str() {
        Some(retain @ ("Retain" | "RetainExceptOnCreate")) => {
            format!("`{attribute}: {retain}` saves the data in the old resource, which the stack no longer manages.")
        }
        Some("Snapshot") if takes_snapshots(kind) => format!("`{attribute}: Snapshot` saves the data in a snapshot."),
        _ if takes_snapshots(kind) => format!("Nothing saves the data: its {attribute} is not `Retain` or `Snapshot`."),
        _ => format!("Nothing saves the data: its {attribute} is not `Retain`."),
    }
}
