//! Working out what a parent stack passes down to a nested one.

use std::collections::BTreeSet;

use serde_json::Value;

use super::comparison::{Comparison, ResourcePair};
use super::deployment::Deployment;
use super::resolver::Assumption;
use crate::inspect::{ComparedWith, Nesting, Passing, Subject};
use crate::schema::{kind, template_property};
use crate::secret::{Secret, Secrets};
use crate::template::symbol::{known_text, symbol};
use crate::template::{Scope, parameters_behind, references, scalar_text};

impl Passing {
    fn new(parent: &Deployment, logical_id: &str, properties: &Value) -> Self {
        let resource = parent.resource(logical_id);
        let property = template_property(parent.kind(logical_id)).unwrap_or_default();
        let location = resource["Properties"][property].as_str().filter(|written| !written.contains("{{"));
        let revealing = scope_with_secrets(parent);
        let mut passing = Self {
            location: location.or(known_text(&properties[property])).map(str::to_owned),
            asset: resource["Metadata"]["aws:asset:path"].as_str().map(str::to_owned),
            values: Secrets::new(),
            assumed: BTreeSet::new(),
            secrets: BTreeSet::new(),
        };
        let Some(passed) = properties["Parameters"].as_object() else { return passing };
        for (name, value) in passed {
            let written = &resource["Properties"]["Parameters"][name];
            let parameters = parameters_behind(parent.root(), written);
            let is_secret = !parameters.is_disjoint(&parent.secrets);
            let reads_a_resource = references(written).iter().any(|found| !parent.resource(&found.target).is_null());
            // A secret that is given is a symbol in `properties`, and the child can compare the value itself.
            let revealed = if is_secret && !reads_a_resource { revealing.text(parent.root(), written) } else { None };
            let text = revealed.or_else(|| scalar_text(value)).unwrap_or_else(|| symbol(name, &value.to_string()));
            passing.values.insert(name.clone(), Secret::new(text));
            if !parameters.is_disjoint(&parent.assumed) {
                passing.assumed.insert(name.clone());
            }
            if is_secret {
                passing.secrets.insert(name.clone());
            }
        }
        passing
    }
}

/// The parent's scope, with the value itself for each secret whose value is known.
fn scope_with_secrets(parent: &Deployment) -> Scope {
    let given = parent.input.given.clone().into_iter().filter(|(name, _)| parent.secrets.contains(name));
    let known = parent.secret_values.clone().into_iter().chain(given);
    parent.scope.with_parameters(known.map(|(name, value)| (name, value.expose().to_owned())).collect())
}

impl Nesting {
    pub fn new([old, new]: [&Deployment; 2], pair: &ResourcePair) -> Self {
        let before = Passing::new(old, pair.id, &pair.before);
        let after = Passing::new(new, pair.id, &pair.after);
        Self { logical_id: pair.id.to_owned(), before, after }
    }

    pub fn all_in(subject: &Subject) -> Vec<Self> {
        let mut all = Vec::new();
        let mut kinds = subject.new.template.resources().map(|(_, resource)| kind(resource));
        // A loop has no type, and may make nested stacks.
        if kinds.any(|kind| kind.is_empty() || template_property(kind).is_some()) {
            let [old, new] = subject.sides();
            let survey = subject.live().map(|live| &live.deployed.survey);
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
            ComparedWith::Stack(live) => Deployment::online(live, self.given_over(child.new.clone(), &live.deployed)),
            ComparedWith::File(file) => {
                let old = self.before.given_to(file.old.clone());
                let new = self.after.given_to(child.new.clone());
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
            ComparedWith::File(file) => Deployment::offline(file.old.clone(), self.new.clone(), file.region.as_deref()),
            ComparedWith::Stack(live) => Deployment::online(live, self.new.clone()),
        }
    }
}
