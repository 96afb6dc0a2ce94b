//! Parameters that runs have given a new value, where the user's files do not say which value they pass.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::sides::{Sides, is_plain, is_same, value_at};
use crate::ebs::{MAPPING_KEYS, RESOURCE_KEYS};
use crate::ids::ChangeKey;
use crate::plan::placement::{is_added_by_us, property_name};
use crate::plan::stages::{Overrides, Write, widening};
use crate::template::{Form, Path, default_of, parameters_behind, path, references};

const INSTANCE_SETTINGS: [&str; 3] = ["GroupSet", "InstanceType", "SecurityGroupIds"];

impl Sides<'_> {
    /// A write for each changed parameter whose `Default` would bring an old value back, or whose limits refuse its
    /// value. Other writes already give the `new_values`.
    pub fn passed_values(&self, new_values: &BTreeMap<String, String>) -> Vec<Write> {
        let mut writes = Vec::new();
        for name in self.changed_parameters().into_iter().filter(|name| !new_values.contains_key(name)) {
            let declared = &self.source.root["Parameters"][&name];
            if !is_plain(declared) {
                continue;
            }
            let Some(value) = self.source.scope.parameters.get(&name) else { continue };
            let mut overrides = Overrides::default();
            if self.goal.scope.parameters.get(&name) == Some(value) {
                overrides.declarations = widening(&path!["Parameters", &name], declared, value);
            }
            let is_passed = self.files.values.as_ref().is_some_and(|values| values.named.contains(&name));
            if !is_passed && default_of(declared).as_ref() != Some(value) {
                overrides.values.insert(name.clone(), value.clone());
            }
            if !overrides.is_empty() {
                writes.push(Write { overrides, ..Write::new(ChangeKey::new(name), Vec::new(), None) });
            }
        }
        writes
    }

    /// The parameters that `--parameterize` has added, or that give a setting in a property which a run has changed.
    fn changed_parameters(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        let survey = &self.facts.deployed.survey;
        let volumes = survey.volumes.keys().filter_map(|id| survey.volume_resource(id));
        for logical_id in survey.instances.keys().map(String::as_str).chain(volumes).filter(|id| self.both_have(id)) {
            let properties = path!["Resources", logical_id, "Properties"];
            let written = self.source.node(&properties);
            let behind = parameters_behind(self.source.root, written).into_iter();
            names.extend(behind.filter(|name| is_added_by_us(self.source.root, name)));
            for used in references(written).into_iter().filter(|found| found.form == Form::Ref) {
                let property = used.path.key(0).unwrap_or_default();
                let wanted = value_at(self.goal, &properties.join(property));
                let was_different = |before: &Value| !is_same(&before[property], &wanted);

                if gives_a_setting(&used.path) && self.has_had(logical_id, was_different) != Some(false) {
                    names.insert(used.target);
                }
            }
        }
        names
    }
}

/// Whether a reference at `path` is the value of a setting that runs change, and not just the key of a lookup.
fn gives_a_setting(path: &Path) -> bool {
    let name = property_name(path);
    let is_setting = MAPPING_KEYS.iter().chain(&RESOURCE_KEYS).chain(&INSTANCE_SETTINGS).any(|key| *key == name);
    is_setting && !path.segments().contains(&"Fn::FindInMap".into())
}
