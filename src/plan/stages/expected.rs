//! What the preview of a stage has to show, and what else it may show. The gate and the runbook's shell both use it.

use std::collections::BTreeMap;

use super::affected::AffectedResources;
use super::stage::Stage;
use super::stage_edits::{Outcome, POLICIES, StageEdits};
use crate::ebs::RESOURCE_KEYS;
use crate::inspect::MARKER;

pub struct ExpectedRows<'a> {
    /// The action and the logical id of each row that must be there.
    pub required: Vec<(&'static str, &'a str)>,
    /// The properties and attributes that the stage edits, by logical id and name.
    pub edited: BTreeMap<(&'a str, &'a str), Purpose>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// The property is frozen or thawed, and so keeps its value.
    Rewrite,
    /// `Retain` is set or taken back.
    Policy,
    /// CloudFormation modifies an `AWS::EC2::Volume`.
    Volume,
}

impl<'a> ExpectedRows<'a> {
    pub fn new(
        stage_edits: &'a StageEdits,
        affected: &'a AffectedResources,
        stage: Stage,
        outcome: &'a Outcome,
    ) -> Self {
        let released = stage_edits.released.iter().map(String::as_str);
        let created = stage_edits.created().map(String::as_str);
        let required = match stage {
            Stage::Protect => created.chain([MARKER]).map(|id| ("Add", id)).collect(),
            Stage::Release => released.clone().map(|id| ("Remove", id)).collect(),
            Stage::Import | Stage::Trial => released.clone().map(|id| ("Import", id)).collect(),
            Stage::Restore => {
                let mut removed = Vec::new();
                if !stage_edits.keeps_additions(outcome) {
                    removed.extend(created);
                }
                if !stage_edits.released.is_empty() {
                    removed.push(MARKER);
                }
                removed.into_iter().map(|id| ("Remove", id)).collect()
            }
        };
        let mut edited = BTreeMap::new();
        for id in stage_edits.updated_volumes(stage, outcome) {
            edited.extend(RESOURCE_KEYS.map(|name| ((id.as_str(), name), Purpose::Volume)));
        }
        if matches!(stage, Stage::Protect | Stage::Restore) {
            edited.extend(released.flat_map(|id| POLICIES.map(|name| ((id, name), Purpose::Policy))));
            for (id, names) in &affected.rewritten {
                edited.extend(names.iter().map(|name| ((id.as_str(), name.as_str()), Purpose::Rewrite)));
            }
        }
        Self { required, edited }
    }

    /// Why the stage edits this property or attribute, if it does.
    pub fn purpose(&self, logical_id: &str, name: &str) -> Option<Purpose> {
        let of = |name| self.edited.get(&(logical_id, name)).copied();
        of("Properties").or(of(name))
    }

    pub fn rewrites(&self, logical_id: &str) -> bool {
        self.edited.iter().any(|((id, _), purpose)| *id == logical_id && *purpose == Purpose::Rewrite)
    }
}
