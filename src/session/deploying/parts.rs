//! The parts of an edit that are made in place, each by a run of its own.

use std::collections::BTreeSet;

use crate::inspect::{
    Baseline, Facts, Lineage, Subject, Survey, ascii_only_value, descend, full_name, with_characters_from,
};
use crate::judge::{is_in_place, pass_values_down};
use crate::plan::{Change, Consent, Draft, Holds, InPlacePart, LaunchDisks, Options, Proposal, Workflow};
use crate::problem::Problem;
use crate::template::{Path, Template, declarations_behind, differences, path};

/// The edits in place of one stack.
pub struct Part {
    pub lineage: Lineage,
    pub survey: Survey,
    pub edits: PartEdits,
    /// The deployed template, with the characters that AWS has lost and the new one still has.
    pub true_text: Option<Template>,
    /// The places where the new template differs, and the parameters that get another value.
    differing: Vec<Path>,
    new: Template,
}

pub enum PartEdits {
    /// The run takes the stack to a template that states them.
    Stated(InPlacePart),
    /// The run only calls EC2, and the last update gives the launch template its disks.
    OfLaunchTemplates(Vec<LaunchDisks>),
}

impl Part {
    fn covers(&self, path: &Path) -> bool {
        matches!(&self.edits, PartEdits::Stated(edits) if edits.covers(path))
    }

    /// Of the resources that the run edits.
    pub fn logical_ids(&self) -> Vec<String> {
        match &self.edits {
            PartEdits::Stated(edits) => Vec::from_iter(edits.logical_ids()),
            PartEdits::OfLaunchTemplates(_) => Vec::new(),
        }
    }

    pub fn propose(
        &self,
        facts: &Facts,
        workflow: Workflow,
        options: Options,
        consent: Consent,
    ) -> Result<Proposal, Problem> {
        match &self.edits {
            PartEdits::Stated(edits) => edits.propose(facts, workflow, options, consent),
            PartEdits::OfLaunchTemplates(disks) => {
                let survey = &facts.deployed.survey;
                Ok(Draft { changes: volume_changes_of(disks, survey)?, options, ..Draft::new(workflow) }
                    .without_stack(survey))
            }
        }
    }

    /// Whether the last update can be a step of this part's run.
    pub fn can_carry_update(&self) -> bool {
        self.lineage.is_empty() && matches!(self.edits, PartEdits::Stated(_))
    }
}

fn volume_changes_of(disks: &[LaunchDisks], survey: &Survey) -> Result<Vec<Change>, Problem> {
    let changes: Result<Vec<_>, _> = disks.iter().map(|of_instance| of_instance.changes(survey)).collect();
    Ok(changes?.concat())
}

/// Finds the edits in place of a family, and makes `subject` what it is after them. `is_left_alone` is given a
/// resource's full name and type.
pub fn take_parts(
    subject: &mut Subject,
    holds: &Holds,
    is_left_alone: &dyn Fn(&str, &str) -> bool,
) -> Result<Vec<Part>, Problem> {
    take_parts_below(subject, &[], holds, is_left_alone)
}

/// A parent comes first, since any update of it would give its children their old values again.
fn take_parts_below(
    subject: &mut Subject,
    lineage: &[String],
    holds: &Holds,
    is_left_alone: &dyn Fn(&str, &str) -> bool,
) -> Result<Vec<Part>, Problem> {
    let [old, new] = subject.sides();
    let differing = differing_places(subject);
    let Baseline::Stack(live) = &mut subject.baseline else { return Ok(Vec::new()) };
    let deployed = &mut live.deployed;
    let survey = deployed.survey.clone();
    let stored = deployed.template.clone();
    let part = |edits| Part {
        lineage: lineage.to_vec(),
        survey: survey.clone(),
        edits,
        true_text: with_characters_from(stored.text(), new.input.template.text()),
        differing: differing.clone(),
        new: new.input.template.clone(),
    };

    let mut parts = Vec::new();
    let is_left = |id: &str| is_left_alone(&full_name(lineage, id), old.kind(id));
    if let Some(edits) = InPlacePart::find(&survey, [&old, &new], is_left)? {
        let interim = edits.interim(deployed)?;
        deployed.template = interim.template;
        deployed.scope = interim.scope;
        deployed.survey.stack.parameters.extend(edits.values.clone());
        parts.push(part(PartEdits::Stated(edits)));
    }
    if let Some(disks) = holds.launch_disks.get(lineage)
        && !volume_changes_of(disks, &survey)?.is_empty()
    {
        parts.push(part(PartEdits::OfLaunchTemplates(disks.clone())));
    }
    pass_values_down(subject);
    for (id, child) in &mut subject.children {
        if let Some(nested) = &mut child.subject {
            parts.extend(take_parts_below(nested, &descend(lineage, id), holds, is_left_alone)?);
        }
    }
    Ok(parts)
}

pub fn differing_places(subject: &Subject) -> Vec<Path> {
    let [old, new] = subject.sides();
    let plain = new.input.plain_values();
    let has_other_value = |name: &&String| {
        plain.get(*name).is_none_or(|value| old.ssm_keys.get(*name).or(old.scope.parameters.get(*name)) != Some(value))
    };
    let changed = new.input.given.keys().filter(has_other_value).map(|name| path!["Parameters", name]);
    differences(&ascii_only_value(old.written()), &ascii_only_value(new.written())).into_iter().chain(changed).collect()
}

/// Whether every edit is one in place, or what brings it to a nested stack. `differing` is about the top template.
pub fn explain_all(parts: &[Part], differing: &[Path], top: &Template) -> bool {
    let explains = |lineage: &[String], template: &Template, path: &Path| {
        let own = parts.iter().find(|part| part.lineage == lineage);
        let children = parts.iter().filter_map(|part| part.lineage.strip_prefix(lineage)?.first());
        let mut passing = BTreeSet::new();
        for child in children.map(|id| path!["Resources", id]) {
            passing
                .extend(template.get(&child).into_iter().flat_map(|node| declarations_behind(template.value(), node)));
            passing.insert(child);
        }
        // A whole section differs if only one of the templates has it.
        let is_explained = |path: &Path| {
            own.is_some_and(|part| part.covers(path))
                || is_in_place(template.value(), path)
                || passing.iter().any(|it| path.starts_with(it))
        };
        let section = template.get(path).and_then(|node| node.as_object()).filter(|_| path.key(1).is_none());
        section.map_or(is_explained(path), |names| names.keys().all(|name| is_explained(&path.join(name))))
    };
    let mut nested = parts.iter().filter(|part| !part.lineage.is_empty());
    !parts.is_empty()
        && differing.iter().all(|path| explains(&[], top, path))
        && nested.all(|part| part.differing.iter().all(|path| explains(&part.lineage, &part.new, path)))
}
