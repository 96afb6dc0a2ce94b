//! The values that a deployment writes, and that its own stacks or later ones read.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde_json::Value;

use super::comparison::Comparison;
use super::exports::changed_export_names;
use super::resolver::Assumption;
use super::walk::walk;
use crate::aws::SsmParameter;
use crate::inspect::{ComparedWith, Live, Lookahead, Nesting, OutputNow, Subject, Survey};
use crate::schema::SSM_PARAMETER;
use crate::template::symbol::{known_text, symbol};
use crate::template::{path, plain_text};

/// How many parameters can be worked out from one another in a row.
const LONGEST_CHAIN: usize = 8;

pub const LOOKAHEAD: Lookahead =
    Lookahead { nestings: Nesting::all_in, finish: take_in_own_writes, changed_exports: changed_export_names };

/// A value that is only known to be new is a symbol. `None` is one that may or may not change.
#[derive(Clone, Default, PartialEq)]
pub struct Writes {
    /// By region and name.
    ssm: BTreeMap<(String, String), Option<String>>,
    /// By region, stack and name.
    outputs: BTreeMap<(String, String, String), Option<String>>,
    /// The region and name of each stack that is deployed. Such a stack may drop what it imports.
    stacks: BTreeSet<(String, String)>,
}

impl Writes {
    /// What a deployment of `subject` changes.
    pub fn of(subject: &Subject) -> Self {
        let mut writes = Self::default();
        writes.add_unread(subject);
        let [old, new] = subject.sides();
        for assumption in [Assumption::Likely, Assumption::Doubting] {
            walk(subject, [&old, &new], assumption, &mut |mut compared| writes.add(&mut compared.comparison));
        }
        writes
    }

    /// A nested stack whose template was not read may give any of its parameters another value.
    fn add_unread(&mut self, subject: &Subject) {
        for child in subject.children.values() {
            let Some(nested) = &child.subject else { continue };
            if child.unread.is_none() {
                self.add_unread(nested);
                continue;
            }
            for (_, _, live) in nested.family() {
                let survey = &live.deployed.survey;
                for parameter in survey.resources.values().filter(|resource| resource.kind == SSM_PARAMETER) {
                    self.ssm.insert((survey.region.clone(), parameter.physical_id.clone()), None);
                }
            }
        }
    }

    fn add(&mut self, comparison: &mut Comparison) {
        let Some(Survey { region, stack, .. }) = comparison.survey else { return };
        self.stacks.insert((region.clone(), stack.name.clone()));
        let is_certain = comparison.assumption != Assumption::Doubting;
        let written = |value: &Value| if is_certain { Some(plain_text(value)) } else { None };
        for id in comparison.new.deployment().ids_of(SSM_PARAMETER) {
            let [before, after] = comparison.values(id, &path!["Value"]);
            let [old_name, new_name] = comparison.values(id, &path!["Name"]);
            if before == after && old_name == new_name {
                continue;
            }
            let name = match (known_text(new_name), comparison.new.deployment().scope.physical_ids.get(id)) {
                (Some(name), _) => name,
                // A name that CloudFormation has made up, or that cannot be worked out, is the parameter's physical id.
                (None, Some(live_name)) if old_name == new_name => live_name,
                (None, _) => continue,
            };
            self.ssm.entry((region.clone(), name.to_owned())).or_insert(written(after));
        }
        let outputs = comparison.new.outputs();
        for name in comparison.changed_outputs() {
            let value = written(&outputs[&name]["Value"]);
            self.outputs.entry((region.clone(), stack.name.clone(), name)).or_insert(value);
        }
    }

    pub fn extend(&mut self, later: Self) {
        self.ssm.extend(later.ssm);
        self.outputs.extend(later.outputs);
        self.stacks.extend(later.stacks);
    }

    /// Gives each stack of `subject` these values, in the place of those that were read.
    pub fn apply_to(&self, subject: &mut Subject) {
        if let ComparedWith::Stack(live) = &mut subject.baseline {
            self.apply_to_ssm(live);
            self.apply_to_outputs(live);
            self.apply_to_importers(live);
        }
        for nested in subject.children.values_mut().filter_map(|child| child.subject.as_mut()) {
            self.apply_to(nested);
        }
    }

    fn apply_to_importers(&self, live: &mut Live) {
        let home = &live.deployed.survey.region;
        for importers in live.importers.values_mut() {
            importers.retain(|name| !self.stacks.contains(&(home.clone(), name.clone())));
        }
        live.importers.retain(|_, importers| !importers.is_empty());
    }

    fn apply_to_ssm(&self, live: &mut Live) {
        let home = &live.deployed.survey.region;
        for ((_, name), value) in self.ssm.iter().filter(|((region, _), _)| region == home) {
            let Some(read) = live.ssm.remove(name) else { continue };
            let Some(value) = value.clone() else { continue };
            let modified = match &read {
                Some(read) if read.value == value => read.modified,
                _ => Some(DateTime::<Utc>::MAX_UTC),
            };
            let version = read.map_or(1, |read| read.version);
            live.ssm.insert(name.clone(), Some(SsmParameter { value, version, modified }));
        }
    }

    fn apply_to_outputs(&self, live: &mut Live) {
        let home = &live.deployed.survey.region;
        live.stack_outputs.retain(|output, now| {
            let key = (output.region.as_ref().unwrap_or(home).clone(), output.stack.clone(), output.output.clone());
            match self.outputs.get(&key) {
                Some(Some(value)) if *value != now.value => {
                    let value = symbol(&format!("the new value of {}", output.name()), value);
                    *now = OutputNow { value, deployed_at: None };
                    true
                }
                // An output that may or may not change counts as one that could not be read.
                Some(None) => false,
                _ => true,
            }
        });
    }
}

/// An SSM parameter has the value that the same deployment gives it.
fn take_in_own_writes(subject: &mut Subject) {
    let family = subject.family();
    let writes_to_ssm = family.iter().any(|(_, member, _)| member.new.template.text().contains(SSM_PARAMETER));
    let reads_ssm = family.iter().any(|(_, _, live)| !live.ssm.is_empty());
    if !writes_to_ssm || !reads_ssm {
        return;
    }
    let mut applied = Writes::default();
    for _ in 0..LONGEST_CHAIN {
        let writes = Writes { ssm: Writes::of(subject).ssm, ..Writes::default() };
        if writes == applied {
            break;
        }
        writes.apply_to(subject);
        applied = writes;
    }
}
