//! Whether a plan that came out of a marker is one that this tool could have made for this stack.

use std::collections::BTreeMap;

use crate::aws::Instance;
use crate::ids::InstanceId;
use crate::inspect::Survey;
use crate::judge::{RESTATED_PROPERTIES, is_in_place};
use crate::plan::model::{Plan, Server};
use crate::plan::stages::{Pin, Source, StageEdits, TargetTemplate, freezing_edits, is_holding_edit};
use crate::schema::{INSTANCE, kind};
use crate::template::{Edit, Path, Template, differences};

/// The error is a sentence about the marker. `live` holds the plan's instances, by id.
pub fn check_recovered_plan(
    plan: &Plan,
    original: &Template,
    survey: &Survey,
    live: &BTreeMap<InstanceId, Instance>,
) -> Result<(), String> {
    if plan.update.is_some() {
        return Err("It holds a template to deploy, which no marker of this tool does.".to_owned());
    }
    let stack = &plan.stack;
    let is_this_stack = stack.id == survey.stack.id
        && stack.name == survey.stack.name
        && stack.account == survey.identity.account
        && stack.region == survey.region;
    if !is_this_stack {
        return Err("It was written for another stack.".to_owned());
    }
    for Server { logical_id, instance_id, .. } in &plan.servers {
        let Some(instance) = live.get(instance_id).filter(|found| found.is_alive()) else {
            return Err(format!("Its instance {instance_id} no longer exists."));
        };
        let belongs_here = match survey.resources.get(logical_id) {
            Some(resource) => *instance_id == resource.physical_id,
            // A retained instance keeps the tag, which only CloudFormation can set.
            None => instance.tags.get("aws:cloudformation:stack-id").is_none_or(|tagged| *tagged == stack.id),
        };
        if !belongs_here {
            return Err(format!("It names {instance_id}, which is not this stack's {logical_id}."));
        }
    }
    let is_planned_instance = |id: &String| {
        original.value()["Resources"][id]["Type"] == INSTANCE
            && plan.servers.iter().any(|server| server.logical_id == *id)
    };
    if !plan.stage_edits.released.iter().all(is_planned_instance) {
        return Err("It releases something that is not one of its instances.".to_owned());
    }
    check_edits_are_plain(&plan.stage_edits, original)
}

/// Refuses stage edits that touch anything but volumes, groups, frozen values and the declarations behind those.
pub fn check_edits_are_plain(stage_edits: &StageEdits, original: &Template) -> Result<(), String> {
    let mut written = stage_edits.writes.iter().flat_map(|write| &write.edits);
    let of_parameters = stage_edits.parameters.iter().flat_map(|change| change.widening.iter().chain(&change.default));
    let of_overrides = stage_edits.overrides().flat_map(|overrides| &overrides.declarations);
    let are_plain = stage_edits.target.as_ref().is_none_or(|target| is_plain_target(original, target))
        && written.all(|edit| is_setting(original, edit))
        && of_parameters.chain(of_overrides).all(|edit| is_declaration(original, edit))
        && stage_edits.pins.iter().all(|pin| replaces_only_its_literals(original, stage_edits, pin))
        && stage_edits.frozen.iter().all(|frozen| is_freezable(original, &frozen.source));
    if are_plain { Ok(()) } else { Err("It edits the template in places that this tool never does.".to_owned()) }
}

/// Whether the target differs from the original only by additions, by what an import can state, and by held values.
fn is_plain_target(original: &Template, target: &TargetTemplate) -> bool {
    let Ok(template) = target.template(original) else { return false };
    let is_held =
        |path: &Path| target.held.iter().any(|edit| edit.path().starts_with(path) || path.starts_with(edit.path()));
    let may_differ = |path: &Path| is_addition(original, path) || is_importable(original, path) || is_held(path);
    differences(original.value(), template.value()).iter().all(may_differ)
        && target.held.iter().all(|edit| is_holding_edit(original.value(), edit))
        && target.additions.iter().all(|edit| is_addition(original, edit.path()))
        && target.created.iter().all(|id| is_new_resource(original, id))
}

fn is_new_resource(original: &Template, logical_id: &str) -> bool {
    kind(&original.value()["Resources"][logical_id]).is_empty()
}

fn is_addition(original: &Template, path: &Path) -> bool {
    match path.key(0) {
        Some("Parameters" | "Conditions" | "Mappings") => true,
        Some("Resources") => path.key(1).is_some_and(|id| is_new_resource(original, id)),
        _ => false,
    }
}

fn is_importable(original: &Template, path: &Path) -> bool {
    let is_of_instance = path.key(1).is_some_and(|id| kind(&original.value()["Resources"][id]) == INSTANCE);
    let is_restated = path.key(3).is_some_and(|name| RESTATED_PROPERTIES.contains(&name));
    is_in_place(original.value(), path) || (is_of_instance && is_restated)
}

/// Whether `edit` states a setting that runs change, in its property or in the declaration that gives it.
fn is_setting(original: &Template, edit: &Edit) -> bool {
    let path = edit.path();
    is_in_place(original.value(), path)
        || (matches!(edit, Edit::Remove { .. }) && is_importable(original, path))
        || (path.key(0) == Some("Resources") && path.key(3) == Some("InstanceType"))
        || (path.key(0) == Some("Mappings") && path.key(1).is_some())
        || is_declaration(original, edit)
}

/// Whether `edit` adds a declaration, or changes a parameter in anything but its type.
fn is_declaration(original: &Template, edit: &Edit) -> bool {
    let path = edit.path();
    match path.key(0) {
        Some("Parameters") if path.key(2).is_some() => path.key(2) != Some("Type"),
        Some("Parameters" | "Conditions" | "Mappings") => original.get(path).is_none(),
        _ => false,
    }
}

fn replaces_only_its_literals(original: &Template, stage_edits: &StageEdits, pin: &Pin) -> bool {
    let literals = freezing_edits(original.value(), stage_edits.frozen.get(pin.frozen).into_iter(), &[]);
    let replaces_a_literal = |edit: &Edit| literals.iter().any(|literal| literal.path() == edit.path());
    pin.edits.iter().all(|edit| is_declaration(original, edit) || replaces_a_literal(edit))
}

/// A frozen dynamic reference brings its own edit, which must be at an AMI or at a node that can hold a reference.
fn is_freezable(original: &Template, source: &Source) -> bool {
    match source {
        Source::Dynamic { edit, .. } => {
            let can_hold_reference = original.get(edit.path()).map(ToString::to_string).is_some_and(|written| {
                written.contains("{{resolve:") || written.starts_with('{') || written.contains("${")
            });
            can_hold_reference || edit.path().key(3) == Some("ImageId")
        }
        Source::Instance { .. } | Source::SsmParameter { .. } => true,
    }
}
