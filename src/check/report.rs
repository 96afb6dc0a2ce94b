//! The findings of one command, over any number of stacks.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::changes::JudgedChange;
use super::finding::{Finding, Origin};
use super::rule::Rule;
use crate::problem::Problem;
use crate::template::{Edit, Path};
use crate::text::push_new;

/// What the check of one family has found.
#[derive(Default)]
pub struct Checked {
    pub findings: Vec<Finding>,
    pub changes: Vec<JudgedChange>,
    /// What could not be looked at.
    pub notes: Vec<String>,
    /// The lasting remedies that are plain edits.
    pub fixes: Vec<(Rule, Edit)>,
    /// Each `ImageId` that must stop following SSM, with the AMI that its instance has.
    pub pins: BTreeMap<Path, String>,
}

impl Checked {
    pub fn origins(&mut self) -> impl Iterator<Item = &mut Origin> {
        let of_findings = self.findings.iter_mut().map(|finding| &mut finding.origin);
        of_findings.chain(self.changes.iter_mut().map(|change| &mut change.origin))
    }
}

#[derive(Default, Serialize, JsonSchema)]
pub struct CheckReport {
    pub findings: Vec<Finding>,
    /// Every resource that changes.
    pub changes: Vec<JudgedChange>,
    /// How many findings `--ignore` left out.
    pub ignored: usize,
    /// What could not be looked at.
    pub notes: Vec<String>,
    pub stacks_checked: usize,
    pub unreadable: Vec<Unreadable>,
    /// Present with `--fix`.
    pub fix: Option<Fix>,
}

#[derive(Serialize, JsonSchema)]
pub struct Unreadable {
    pub stack: String,
    pub error: Problem,
}

#[derive(Serialize, JsonSchema)]
pub struct Fix {
    pub file: String,
    /// Empty if there was nothing to fix.
    pub diff: String,
    /// The same for the values in the parameters file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parameters_diff: Option<String>,
    pub written: bool,
}

impl CheckReport {
    pub fn add(&mut self, Checked { findings, changes, notes, .. }: Checked) {
        self.merge(Self { findings, changes, notes, ..Self::default() });
    }

    pub fn note(&mut self, notes: Vec<String>) {
        for note in notes {
            push_new(&mut self.notes, note);
        }
    }

    pub fn merge(&mut self, part: Self) {
        self.findings.extend(part.findings);
        self.changes.extend(part.changes);
        self.unreadable.extend(part.unreadable);
        self.note(part.notes);
        self.stacks_checked += part.stacks_checked;
    }

    pub fn ignore(&mut self, rules: &[Rule]) {
        self.ignored += self.findings.extract_if(.., |finding| rules.contains(&finding.code)).count();
    }
}
