//! The parts of an edit that are made in place, each by a run of its own.

use std::collections::BTreeSet;

use crate::inspect::{
    ComparedWith, Facts, Lineage, Subject, Survey, ascii_only_value, descend, full_name, with_characters_from,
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
    /// The run takes the stack to a template that states the edits.
    Stated(InPlacePart),
    /// The run only calls EC2, and the last update gives the launch template its disks.
    OfLaunchTemplates(Vec<LaunchDisks>),
}

impl Part {
    pub fn is_nested(&self) -> bool {
        !self.lineage.is_empty()
    }

    fn covers(&self, path: &Path) -> bool {
        matches!(&self.edits, PartEdits::Stated(edits) if edits.covers(path))
    }

    /// The logical ids of the resources that the run edits.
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
                let changes = volume_changes_of(disks, survey)?;
                Ok(Draft { changes, options, ..Draft::new(workflow) }.without_stack(survey))
            }
        }
    }

    /// Whether the last update can be a step of this part's run.
    pub fn can_carry_update(&self) -> bool {
        !self.is_nested() && matches!(self.edits, PartEdits::Stated(_))
    }
}

fn volume_changes_of(disks: &[LaunchDisks], survey: &Survey) -> Result<Vec<Change>, Problem> {
    let mut changes = Vec::new();
    for of_instance in disks {
        changes.extend(of_instance.changes(survey)?);
    }
    Ok(changes)
}

/// Finds the edits in place of a family, and makes `subject` the family after those edits. `is_left_alone`
/// is given a resource's full name and type.
pub fn take_parts(
    subject: &mut Subject,
    holds: &Holds,
    is_left_alone: &dyn Fn(&str, &str) -> bool,
) -> Result<Vec<Part>, Problem> {
    take_parts_below(subject, &[], holds, is_left_alone)
}

/// A parent comes first, since any update of the parent would give its children their old values again.
fn take_parts_below(
    subject: &mut Subject,
    lineage: &[String],
    holds: &Holds,
    is_left_alone: &dyn Fn(&str, &str) -> bool,
) -> Result<Vec<Part>, Problem> {
    let [old, new] = subject.sides();
    let differing = differing_places(subject);
    let ComparedWith::Stack(live) = &mut subject.baseline else { return Ok(Vec::new()) };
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

/// The places where the new template differs from the stack's, and the parameters that get another value.
pub fn differing_places(subject: &Subject) -> Vec<Path> {
    let [old, new] = subject.sides();
    let mut places = differences(&ascii_only_value(old.written()), &ascii_only_value(new.written()));
    let plain = new.input.plain_values();
    for name in new.input.given.keys() {
        let old_value = old.ssm_keys.get(name).or(old.scope.parameters.get(name));
        // A value that is not plain is a secret, and may be a new one.
        if plain.get(name).is_none_or(|value| old_value != Some(value)) {
            places.push(path!["Parameters", name]);
        }
    }
    places
}

/// Whether every edit is one in place, or brings such an edit to a nested stack. `differing` is about `top`.
pub fn has_only_edits_in_place(parts: &[Part], differing: &[Path], top: &Template) -> bool {
    let mut nested = parts.iter().filter(|part| part.is_nested());
    !parts.is_empty()
        && parts_explain(parts, &[], top, differing)
        && nested.all(|part| parts_explain(parts, &part.lineage, &part.new, &part.differing))
}

/// Whether `parts` account for all the `differing` places in the new `template` of the stack at `lineage`.
fn parts_explain(parts: &[Part], lineage: &[String], template: &Template, differing: &[Path]) -> bool {
    let own = parts.iter().find(|part| part.lineage == lineage);
    let passing_down = places_passing_down(parts, lineage, template);
    let is_explained = |path: &Path| {
        own.is_some_and(|part| part.covers(path))
            || is_in_place(template.value(), path)
            || passing_down.iter().any(|place| path.starts_with(place))
    };
    differing.iter().all(|path| match template.get(path).and_then(|node| node.as_object()) {
        // A whole section differs if only one of the templates has that section.
        Some(section) if path.key(1).is_none() => section.keys().all(|name| is_explained(&path.join(name))),
        _ => is_explained(path),
    })
}

/// The resources of `template` that lead to a nested stack with a part, and the declarations that they use.
fn places_passing_down(parts: &[Part], lineage: &[String], template: &Template) -> BTreeSet<Path> {
    let mut places = BTreeSet::new();
    for id in parts.iter().filter_map(|part| part.lineage.strip_prefix(lineage)?.first()) {
        let child = path!["Resources", id];
        if let Some(resource) = template.get(&child) {
            places.extend(declarations_behind(template.value(), resource));
        }
        places.insert(child);
    }
    places
}
