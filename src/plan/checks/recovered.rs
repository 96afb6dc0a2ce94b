//! Whether a plan that came out of a marker is one that this tool could have made for this stack.

use std::collections::BTreeMap;

use crate::aws::Instance;
use crate::ids::InstanceId;
use crate::inspect::Survey;
use crate::judge::{RESTATED_PROPERTIES, is_in_place};
use crate::plan::model::Plan;
use crate::plan::stages::{Pin, Source, StageEdits, freezing_edits, is_holding_edit};
use crate::schema::{INSTANCE, kind};
use crate::template::{Edit, Path, Template, differences};

/// The error is a sentence about the marker. `live` holds the plan's instances, by id.
pub fn check_recovered_plan(
    plan: &Plan,
    original: &Template,
    survey: &Survey,
    live: &BTreeMap<InstanceId, Instance>,
) -> Result<(), String> {
    let require = |holds: bool, reason: String| if holds { Ok(()) } else { Err(reason) };
    require(plan.update.is_none(), "It holds a template to deploy, which no marker of this tool does.".to_owned())?;
    let stack = &plan.stack;
    let here = stack.id == survey.stack.id && stack.account == survey.identity.account && stack.region == survey.region;
    require(here && stack.name == survey.stack.name, "It was written for another stack.".to_owned())?;

    for server in &plan.servers {
        let (logical_id, id) = (&server.logical_id, &server.instance_id);
        let instance =
            live.get(id).filter(|found| found.is_alive()).ok_or(format!("Its instance {id} no longer exists."))?;
        // A retained instance keeps the tag. Only CloudFormation can set it.
        let tagged_elsewhere = instance.tags.get("aws:cloudformation:stack-id").is_some_and(|other| *other != stack.id);
        let ours = survey.resources.get(logical_id).map_or(!tagged_elsewhere, |found| *id == found.physical_id);
        require(ours, format!("It names {id}, which is not this stack's {logical_id}."))?;
    }
    let is_instance = |id: &String| original.value()["Resources"][id]["Type"] == INSTANCE;
    let known = |id: &String| is_instance(id) && plan.servers.iter().any(|server| server.logical_id == *id);
    let releases_its_own = plan.stage_edits.released.iter().all(known);
    require(releases_its_own, "It releases something that is not one of its instances.".to_owned())?;

    check_edits_are_plain(&plan.stage_edits, original)
}

/// Refuses stage edits that touch anything but volumes, groups, frozen values and the declarations behind those.
pub fn check_edits_are_plain(stage_edits: &StageEdits, original: &Template) -> Result<(), String> {
    let is_new = |id: &str| kind(&original.value()["Resources"][id]).is_empty();
    let is_declaration = |edit: &Edit| match edit.path().key(0) {
        Some("Parameters") if edit.path().key(2).is_some() => edit.path().key(2) != Some("Type"),
        Some("Parameters" | "Conditions" | "Mappings") => original.get(edit.path()).is_none(),
        _ => false,
    };
    let is_importable = |path: &Path| {
        let is_of_instance = path.key(1).is_some_and(|id| kind(&original.value()["Resources"][id]) == INSTANCE);
        is_in_place(original.value(), path)
            || is_of_instance && path.key(3).is_some_and(|name| RESTATED_PROPERTIES.contains(&name))
    };
    let is_setting = |edit: &Edit| {
        let path = edit.path();
        is_in_place(original.value(), path)
            || matches!(edit, Edit::Remove { .. }) && is_importable(path)
            || path.key(0) == Some("Resources") && path.key(3) == Some("InstanceType")
            || path.key(0) == Some("Mappings") && path.key(1).is_some()
            || is_declaration(edit)
    };
    let replaces_its_literals = |pin: &Pin| {
        let literals = freezing_edits(original.value(), stage_edits.frozen.get(pin.frozen).into_iter(), &[]);
        pin.edits
            .iter()
            .all(|edit| is_declaration(edit) || literals.iter().any(|literal| literal.path() == edit.path()))
    };
    let is_pin = |source: &Source| match source {
        Source::Dynamic { edit, .. } => {
            let written = original.get(edit.path()).map(ToString::to_string).unwrap_or_default();
            written.contains("{{resolve:")
                || edit.path().key(3) == Some("ImageId")
                || written.starts_with('{')
                || written.contains("${")
        }
        Source::Instance { .. } | Source::SsmParameter { .. } => true,
    };
    let is_addition = |path: &Path| {
        matches!(path.key(0), Some("Parameters" | "Conditions" | "Mappings"))
            || path.key(0) == Some("Resources") && path.key(1).is_some_and(is_new)
    };
    let target_is_plain = stage_edits.target.as_ref().is_none_or(|target| {
        let differing = target.template(original).map(|template| differences(original.value(), template.value()));
        let is_held =
            |path: &Path| target.held.iter().any(|edit| edit.path().starts_with(path) || path.starts_with(edit.path()));
        differing.is_ok_and(|paths| paths.iter().all(|path| is_addition(path) || is_importable(path) || is_held(path)))
            && target.held.iter().all(|edit| is_holding_edit(original.value(), edit))
            && target.additions.iter().all(|edit| is_addition(edit.path()))
            && target.created.iter().all(|id| is_new(id))
    });
    let mut declarations = stage_edits.parameters.iter().flat_map(|it| it.widening.iter().chain(&it.default));
    let plain = target_is_plain
        && stage_edits.writes.iter().flat_map(|write| &write.edits).all(is_setting)
        && declarations.all(is_declaration)
        && stage_edits.overrides().flat_map(|overrides| &overrides.declarations).all(is_declaration)
        && stage_edits.pins.iter().all(replaces_its_literals)
        && stage_edits.frozen.iter().all(|frozen| is_pin(&frozen.source));
    if plain { Ok(()) } else { Err("It edits the template in places that this tool never does.".to_owned()) }
}
