//! The plan of `apply`, and whether an edited template is within its reach.

use serde_json::Value;

use super::draft::Draft;
use super::mapping_keys::{check_ebs_keys, check_mapping_keys};
use super::proposal::Proposal;
use super::propose::Consent;
use super::target_changes::propose_target;
use crate::ebs::RESOURCE_KEYS;
use crate::inspect::{Deployed, Facts, Survey};
use crate::judge::{Assumption, Comparison, Deployment, Difference, IMPORTED_PROPERTIES, Kind, WrittenEdits};
use crate::plan::checks::check_template;
use crate::plan::model::{Options, Workflow};
use crate::plan::stages::{TargetTemplate, new_values, other_differences};
use crate::problem::{Code, Problem};
use crate::schema::{NESTED_STACK, VOLUME};
use crate::secret::Secrets;
use crate::template::symbol::Text;
use crate::template::{Path, Template, path, plain_text};

/// How far the edits of a template go.
pub enum EditReach {
    /// One run on this stack makes them all, and ends with the user's own text.
    OwnInstances,
    /// Each place that such a run cannot carry, in words. There is none if only nested stacks may have changed.
    Further(Vec<String>),
}

pub fn reach_of_edits(deployed: &Deployed, new: &Template, given: &Secrets) -> Result<EditReach, Problem> {
    let values = new_values(deployed, new.value(), given)?;
    let [before, after] = Deployment::edited(deployed, new.clone(), values);
    let edits = WrittenEdits::new(&before, &after);
    let mut others = edits.others();
    let survey = &deployed.survey;
    let comparison = Comparison::new(&before, &after, Some(survey), Assumption::InPlace);
    if others.is_empty()
        && let Err(problem) = comparison.beyond_apply().try_for_each(refuse_difference)
    {
        if problem.code != Code::OtherDifferences {
            return Err(problem);
        }
        others = problem.details;
    }
    let has_children = survey.resources.values().any(|resource| resource.kind == NESTED_STACK);
    if others.is_empty() && (!has_children || !edited_places(survey, &edits).is_empty()) {
        return Ok(EditReach::OwnInstances);
    }
    Ok(EditReach::Further(others))
}

/// The properties that a run can change, and that `edits` touch.
fn edited_places(survey: &Survey, edits: &WrittenEdits) -> Vec<Path> {
    let mut places = Vec::new();
    for (id, resource) in &survey.resources {
        let names: &[&str] = match resource.kind.as_str() {
            VOLUME => &RESOURCE_KEYS,
            _ if survey.instances.contains_key(id) => &IMPORTED_PROPERTIES,
            _ => &[],
        };
        places.extend(names.iter().map(|name| path!["Resources", id, "Properties", *name]));
    }
    places.retain(|place| edits.touches(place));
    places
}

/// For edits whose reach is `OwnInstances`.
pub fn apply(
    facts: &Facts,
    new: &Template,
    given: &Secrets,
    options: Options,
    consent: Consent,
) -> Result<Proposal, Problem> {
    check_template(new)?;
    let values = new_values(&facts.deployed, new.value(), given)?;
    let [before, after] = Deployment::edited(&facts.deployed, new.clone(), values);
    let edits = WrittenEdits::new(&before, &after);
    let mut target = TargetTemplate::new(&before, &after, edits.needed.clone());
    let users = target.changed_parameters.keys().map(|name| (name.clone(), edits.volumes_using(name)));
    target.volume_parameters = users.filter(|(_, volumes)| !volumes.is_empty()).collect();

    let places = edited_places(&facts.deployed.survey, &edits);
    let draft = Draft { options, ..Draft::new(Workflow::Apply) };
    propose_target(facts, [&before, &after], target, &places, draft, consent)
}

/// Words a difference that `apply` cannot deploy.
fn refuse_difference(Difference { resource, property, kind }: &Difference) -> Result<(), Problem> {
    let name = |device: &Value| Text::parse(&plain_text(device)).to_string();
    let removal = |device| {
        Problem::new(Code::DiskRemoved, format!("the new template removes the disk {} from {resource}", name(device)))
            .hint("This tool never detaches or deletes a disk. Keep that mapping.")
    };
    let places = match kind {
        Kind::DiskRemoved(device) => return Err(removal(device)),
        Kind::Volume(edit) if edit.after.get("Ebs").is_none() && edit.before.get("Ebs").is_some() => {
            return Err(removal(&edit.after["DeviceName"]));
        }
        // A shrink has no unreachable field, so it passes here, and `volume_change` refuses it in its own words.
        Kind::Volume(edit) => {
            let device = name(&edit.after["DeviceName"]);
            check_mapping_keys(&edit.after, &device)?;
            check_ebs_keys(&edit.after["Ebs"], &device)?;
            let keys = edit.unreachable.iter().filter_map(|field| field.key(1).or(field.key(0)));
            keys.map(|key| format!("{key} of {device} on {resource}")).collect()
        }
        Kind::VolumeShrinks(_) => Vec::new(),
        Kind::DeleteOnTermination(device) => vec![format!("DeleteOnTermination of {} on {resource}", name(device))],
        Kind::DiskAdded(mapping) => {
            vec![format!("the mapping {} of {resource}, which is no attached EBS volume", name(&mapping["DeviceName"]))]
        }
        _ => vec![path!["Resources", resource, "Properties"].extended(property).to_string()],
    };
    if places.is_empty() { Ok(()) } else { Err(other_differences(places)) }
}
