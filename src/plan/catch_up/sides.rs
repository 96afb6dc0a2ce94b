//! The source and the stack, side by side.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::inspect::{Facts, RunHistory, SsmParameters};
use crate::plan::scoped::Scoped;
use crate::template::{Path, Scope, Template, differences, is_from_ssm, is_secret, path};

/// The user's files, and what AWS knows that bears on them.
pub struct SourceFiles {
    /// The template, with its aliases written out.
    pub template: Template,
    /// Absent if there is no parameters file.
    pub values: Option<SourceValues>,
    /// The SSM parameters that the template follows.
    pub ssm: SsmParameters,
    pub history: RunHistory,
}

/// What a parameters file says.
pub struct SourceValues {
    pub stated: BTreeMap<String, String>,
    /// Every parameter that the file names, including those that keep their previous values.
    pub named: BTreeSet<String>,
}

impl SourceFiles {
    /// The values that the parameters would have in a deployment of these files.
    pub(super) fn scope(&self, goal: &Scoped) -> Scope {
        let root = self.template.value();
        let (mut scope, _) = goal.scope.matching(goal.root, root);
        if let Some(values) = &self.values {
            let stated = values.stated.clone().into_iter();
            scope.parameters.extend(stated.filter(|(name, _)| is_plain(&root["Parameters"][name])));
        }
        scope
    }
}

pub(super) fn is_plain(declared: &Value) -> bool {
    !declared.is_null() && !is_secret(declared) && !is_from_ssm(declared)
}

/// What becomes of a value that differs from the stack's, if the stack's events cannot tell where it comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum InDoubt {
    CatchUp,
    Keep,
}

/// Whether the stack's events show that it has had each value that is edited, from the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confirmation {
    Confirmed,
    Unknown,
    Contradicted,
}

pub(super) struct Sides<'a> {
    pub facts: &'a Facts,
    pub files: &'a SourceFiles,
    pub source: Scoped<'a>,
    pub goal: &'a Scoped<'a>,
    confirmation: Cell<Confirmation>,
}

impl<'a> Sides<'a> {
    pub fn new(facts: &'a Facts, files: &'a SourceFiles, scope: &'a Scope, goal: &'a Scoped<'a>) -> Self {
        let source = Scoped { root: files.template.value(), scope };
        Self { facts, files, source, goal, confirmation: Cell::new(Confirmation::Confirmed) }
    }

    /// Whether the stack has this resource, and the source writes it out with the same type.
    pub fn both_have(&self, logical_id: &str) -> bool {
        let kind = path!["Resources", logical_id, "Type"];
        !self.goal.node(&kind).is_null() && self.source.node(&kind) == self.goal.node(&kind)
    }

    /// Whether the resource has had properties that pass `test`: before a run, or now if a run is planned.
    pub fn has_had(&self, logical_id: &str, test: impl Fn(&Value) -> bool) -> Option<bool> {
        let deployed = &self.facts.deployed;
        let present = deployed.scope.partial(deployed.root(), &deployed.root()["Resources"][logical_id]["Properties"]);
        if test(&present) { Some(true) } else { self.files.history.has_had(logical_id, test) }
    }

    /// `is_as_in_source` tells whether some properties of the resource have the source's value.
    pub fn is_behind(&self, logical_id: &str, in_doubt: InDoubt, is_as_in_source: impl Fn(&Value) -> bool) -> bool {
        match self.has_had(logical_id, is_as_in_source) {
            Some(has_had) => has_had,
            None if in_doubt == InDoubt::Keep => false,
            None => {
                self.note_confirmation(Confirmation::Unknown);
                true
            }
        }
    }

    /// Keeps the worst confirmation of all the values that are edited.
    pub fn note_confirmation(&self, confirmation: Confirmation) {
        self.confirmation.set(self.confirmation.get().max(confirmation));
    }

    pub fn confirmation(&self) -> Confirmation {
        self.confirmation.get()
    }
}

/// The evaluated node at `path`, or null if there is none. What is not known is a symbol.
pub(super) fn value_at(template: &Scoped, path: &Path) -> Value {
    template.scope.partial(template.root, template.node(path))
}

pub(super) fn is_same(left: &Value, right: &Value) -> bool {
    differences(left, right).is_empty()
}
