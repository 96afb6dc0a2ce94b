//! Values that the source takes from SSM, and that the stack has kept at what they were.

use std::collections::BTreeMap;

use serde_json::Value;

use super::sides::{Sides, is_same, value_at};
use crate::plan::model::image_from_ssm;
use crate::plan::placement::outside_branches;
use crate::plan::stages::{Frozen, Source, is_in_mappings};
use crate::template::symbol::{Text, is_known};
use crate::template::{Edit, Form, Path, Reference, floating_names, is_from_ssm, plain_text, references};
use crate::text::fits;

impl Sides<'_> {
    /// Each place is frozen by itself, since `deploy` holds an AMI in one instance and lets a new one take the latest.
    pub fn held_values(&self) -> Vec<Frozen> {
        let keys = self.unedited_ssm_keys();
        let uses = references(self.source.root).into_iter().filter(|found| keys.contains_key(&found.target));
        let mut held: BTreeMap<Path, Value> = uses.filter_map(|found| self.held_use(&found)).collect();
        let mut held_in_stack = Vec::from_iter(held.keys().cloned());
        for (field, image) in self.followed_images(&keys) {
            if self.goal.node(&field) == image.as_str() {
                held_in_stack.push(field.clone());
            }
            held.retain(|place, _| !place.starts_with(&field));
            held.insert(field, image.into());
        }
        let mut frozen = Vec::new();
        for (path, value) in held {
            let is_held_in_stack = held_in_stack.iter().any(|place| place.starts_with(&path));
            let had = self.goal.scope.partial(self.goal.root, &value);
            let moved = self.value_now(&path, &keys).map_or(is_held_in_stack, |now| !is_same(&now, &had));
            if moved || is_held_in_stack {
                let source = Source::Dynamic { versions: BTreeMap::new(), edit: Edit::Set { path, value } };
                frozen.push(Frozen { moved, ..Frozen::new(source, plain_text(&had)) });
            }
        }
        frozen
    }

    /// The key of each SSM-typed parameter of the source. A parameter with a new key is waiting to be deployed.
    fn unedited_ssm_keys(&self) -> BTreeMap<String, String> {
        let mut keys = self.facts.deployed.survey.stack.parameters.clone();
        keys.retain(|name, key| {
            let stated = self.files.values.as_ref().and_then(|values| values.stated.get(name));
            is_from_ssm(&self.source.root["Parameters"][name]) && stated.is_none_or(|stated| stated == key)
        });
        keys
    }

    /// The place of a use of an SSM-typed parameter, and what the stack has there instead, if it has frozen that use.
    fn held_use(&self, used: &Reference) -> Option<(Path, Value)> {
        let is_deployed = matches!(used.path.key(0), Some("Resources" | "Outputs")) && !is_in_mappings(&used.path);
        let whole = outside_branches(&used.path);
        if !is_deployed || self.source.follow(whole.clone()) != used.path {
            return None;
        }
        let in_goal = self.goal.follow(whole);
        let written = in_goal.find(self.goal.root)?;
        if written == self.source.node(&used.path) {
            return None;
        }
        if used.form == Form::Ref {
            let had = value_at(self.goal, &in_goal);
            if !is_known(&had) || had.is_null() {
                return None;
            }
            return Some((used.path.clone(), had));
        }
        let variable = format!("${{{}}}", used.target);
        let around = Vec::from_iter(self.source.node(&used.path).as_str()?.split(&variable));
        if fits(written.as_str()?, &around) { Some((used.path.clone(), written.clone())) } else { None }
    }

    /// Each `ImageId` that follows SSM in the source, with the AMI that its instance has.
    fn followed_images(&self, keys: &BTreeMap<String, String>) -> Vec<(Path, String)> {
        let mut images = Vec::new();
        for (logical_id, instance) in &self.facts.deployed.survey.instances {
            let Some((field, key)) = image_from_ssm(self.source.root, self.source.scope, keys, logical_id) else {
                continue;
            };
            let in_goal = image_from_ssm(self.goal.root, self.goal.scope, keys, logical_id);
            let has_new_key = in_goal.is_some_and(|(_, deployed_key)| deployed_key != key);
            if instance.is_alive() && self.both_have(logical_id) && !has_new_key {
                images.push((field, instance.property("ImageId").to_owned()));
            }
        }
        images
    }

    /// What a deployment of the source would give the node at `path`. `None` if SSM cannot be read.
    fn value_now(&self, path: &Path, keys: &BTreeMap<String, String>) -> Option<Value> {
        let read = |key: &str| Some(self.files.ssm.get(key)?.as_ref()?.value.clone());
        let mut scope = self.source.scope.clone();
        for (name, key) in keys {
            match read(key) {
                Some(now) => scope.parameters.insert(name.clone(), now),
                None => scope.parameters.remove(name),
            };
        }
        let now = scope.partial(self.source.root, self.source.node(path));
        let mut text = plain_text(&now);
        if path.key(path.segments().len() - 1) == Some("Fn::Sub") {
            for name in keys.keys() {
                let variable = format!("${{{name}}}");
                if text.contains(&variable) {
                    text = text.replace(&variable, scope.parameters.get(name)?);
                }
            }
            return Some(text.into());
        }
        if let Some(key) = floating_names(&text).pop() {
            return read(&key).map(Value::from);
        }
        let has_unknown_part = Text::parse(&text).symbols().next().is_some();
        if has_unknown_part { None } else { Some(now) }
    }
}
