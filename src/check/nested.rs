//! What a parent stack passes down to a nested one.

use std::collections::BTreeSet;

use serde_json::Value;

use super::subject::{Baseline, Subject};
use crate::diff::{Assumption, Comparison, Deployment, Input, Pair, Values};
use crate::inspect::Deployed;
use crate::schema::{kind, template_property};
use crate::template::symbol::{is_known_text, known_text, symbol};
use crate::template::{default_of, is_secret, parameters_behind, scalar_text};

/// A nested stack that both of its parent's templates have.
pub struct Nesting {
    pub logical_id: String,
    pub before: Passing,
    pub after: Passing,
}

/// What one of the parent's templates says of a nested stack.
pub struct Passing {
    /// A URL, or a path from the parent's own file. Absent if it cannot be worked out.
    pub location: Option<String>,
    /// The file in a cloud assembly that the CDK uploads to that location.
    pub asset: Option<String>,
    values: Values,
    /// Those of the values that rest on a `Default` of the parent.
    assumed: BTreeSet<String>,
    /// Those that rest on one of its `NoEcho` values.
    secrets: BTreeSet<String>,
}

impl Passing {
    fn new(parent: &Deployment, logical_id: &str, properties: &Value) -> Self {
        let resource = parent.resource(logical_id);
        let property = template_property(parent.kind(logical_id)).unwrap_or_default();
        let location = resource["Properties"][property].as_str().filter(|written| !written.contains("{{"));
        let passed = || properties["Parameters"].as_object().into_iter().flatten();
        let text = |name: &str, value: &Value| scalar_text(value).unwrap_or_else(|| symbol(name, &value.to_string()));
        let resting_on = |parameters: &BTreeSet<String>| {
            let behind = |name: &String| parameters_behind(parent.root(), &resource["Properties"]["Parameters"][name]);
            passed().map(|(name, _)| name.clone()).filter(|name| !behind(name).is_disjoint(parameters)).collect()
        };
        Self {
            location: location.or(known_text(&properties[property])).map(str::to_owned),
            asset: resource["Metadata"]["aws:asset:path"].as_str().map(str::to_owned),
            values: passed().map(|(name, value)| (name.clone(), text(name, value))).collect(),
            assumed: resting_on(&parent.assumed),
            secrets: resting_on(&parent.secrets),
        }
    }

    /// A parameter that the parent leaves out has its `Default`, whatever it had before.
    pub fn given_to(&self, input: Input) -> Input {
        let given = input.parameters().filter_map(|(name, declaration)| {
            Some((name.clone(), self.values.get(name).cloned().or_else(|| default_of(declaration))?))
        });
        Input { given: given.collect(), assumed: self.assumed.clone(), passed_secrets: self.secrets.clone(), ..input }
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

    /// For a child that is deployed. A value that cannot be compared with the child's own, and that is the same in
    /// both of the parent's templates, is the one that the child has.
    pub fn given_over(&self, input: Input, child: &Deployed) -> Input {
        let mut input = self.after.given_to(input);
        input.passed_secrets.extend(self.before.secrets.clone());
        for (name, deployed) in &child.survey.stack.parameters {
            let is_hidden = is_secret(&child.root()["Parameters"][name]);
            let is_comparable = !is_hidden
                && !deployed.contains("{{resolve:")
                && input.given.get(name).is_none_or(|value| is_known_text(value));
            if !is_comparable && self.before.values.get(name) == self.after.values.get(name) {
                input.given.remove(name);
                input.given.extend(Some((name.clone(), deployed.clone())).filter(|_| !is_hidden));
            }
        }
        input
    }

    /// The child's two deployments, under the values that its parent passes.
    pub fn sides(&self, child: &Subject) -> [Deployment; 2] {
        match &child.baseline {
            Baseline::Stack(live) => live.sides(self.given_over(child.new.clone(), &live.deployed)),
            Baseline::File(file) => {
                let (old, new) = (self.before.given_to(file.old.clone()), self.after.given_to(child.new.clone()));
                Deployment::offline(old, new, file.region.as_deref())
            }
        }
    }
}
