//! Working out what a parent stack passes down to a nested one.

use std::collections::BTreeSet;

use serde_json::Value;

use super::comparison::Pair;
use crate::inspect::{Baseline, Nesting, Passing, Subject};
use crate::judge::{Assumption, Comparison, Deployment};
use crate::schema::{kind, template_property};
use crate::secret::Secret;
use crate::template::symbol::{known_text, symbol};
use crate::template::{parameters_behind, references, scalar_text};

impl Passing {
    fn new(parent: &Deployment, logical_id: &str, properties: &Value) -> Self {
        let resource = parent.resource(logical_id);
        let property = template_property(parent.kind(logical_id)).unwrap_or_default();
        let location = resource["Properties"][property].as_str().filter(|written| !written.contains("{{"));
        let passed = || properties["Parameters"].as_object().into_iter().flatten();
        let text = |name: &str, value: &Value| scalar_text(value).unwrap_or_else(|| symbol(name, &value.to_string()));
        // A secret that is given is a symbol in `properties`, and the child can compare the value itself.
        let given_secrets = parent.input.given.clone().into_iter().filter(|(name, _)| parent.secrets.contains(name));
        let known_secrets = parent.secret_values.clone().into_iter().chain(given_secrets);
        let revealing = parent
            .scope
            .with_parameters(known_secrets.map(|(name, value)| (name, value.expose().to_owned())).collect());
        let text = |name: &str, value: &Value| {
            let written = &resource["Properties"]["Parameters"][name];
            let is_secret = !parameters_behind(parent.root(), written).is_disjoint(&parent.secrets);
            let is_plain = references(written).iter().all(|found| parent.resource(&found.target).is_null());
            let revealed = if is_secret && is_plain { revealing.text(parent.root(), written) } else { None };
            revealed.unwrap_or_else(|| text(name, value))
        };
        let resting_on = |parameters: &BTreeSet<String>| {
            let behind = |name: &String| parameters_behind(parent.root(), &resource["Properties"]["Parameters"][name]);
            passed().map(|(name, _)| name.clone()).filter(|name| !behind(name).is_disjoint(parameters)).collect()
        };
        Self {
            location: location.or(known_text(&properties[property])).map(str::to_owned),
            asset: resource["Metadata"]["aws:asset:path"].as_str().map(str::to_owned),
            values: passed().map(|(name, value)| (name.clone(), Secret::new(text(name, value)))).collect(),
            assumed: resting_on(&parent.assumed),
            secrets: resting_on(&parent.secrets),
        }
    }
}

impl Nesting {
    pub fn new([old, new]: [&Deployment; 2], pair: &Pair) -> Self {
        let (before, after) = (Passing::new(old, pair.id, &pair.before), Passing::new(new, pair.id, &pair.after));
        Self { logical_id: pair.id.to_owned(), before, after }
    }

    pub fn all_in(subject: &Subject) -> Vec<Self> {
        let mut all = Vec::new();
        let mut kinds = subject.new.template.resources().map(|(_, resource)| kind(resource));
        // A loop has no type, and may make nested stacks.
        if kinds.any(|kind| kind.is_empty() || template_property(kind).is_some()) {
            let ([old, new], survey) = (subject.sides(), subject.live().map(|live| &live.deployed.survey));
            Comparison::with_nested([&old, &new], survey, Assumption::Likely, &mut |pair| {
                all.push(Self::new([&old, &new], pair));
                None
            });
        }
        all
    }

    /// The child's two deployments, under the values that its parent passes.
    pub fn sides(&self, child: &Subject) -> [Deployment; 2] {
        match &child.baseline {
            Baseline::Stack(live) => Deployment::online(live, self.given_over(child.new.clone(), &live.deployed)),
            Baseline::File(file) => {
                let (old, new) = (self.before.given_to(file.old.clone()), self.after.given_to(child.new.clone()));
                Deployment::offline(old, new, file.region.as_deref())
            }
        }
    }
}

/// Gives each child the values that its parent now passes.
pub fn pass_values_down(parent: &mut Subject) {
    for nesting in Nesting::all_in(parent) {
        let child = parent.children.get_mut(&nesting.logical_id).and_then(|child| child.subject.as_mut());
        if let Some(child) = child
            && let Some(live) = child.live()
        {
            child.new = nesting.given_over(child.new.clone(), &live.deployed);
        }
    }
}

impl Subject {
    /// The old deployment, and the new one.
    pub fn sides(&self) -> [Deployment; 2] {
        match &self.baseline {
            Baseline::File(file) => Deployment::offline(file.old.clone(), self.new.clone(), file.region.as_deref()),
            Baseline::Stack(live) => Deployment::online(live, self.new.clone()),
        }
    }
}
