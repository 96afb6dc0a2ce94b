//! What no comparison of two templates can see: inside a nested stack that was not read, and in a macro's output.

use super::changes::{Doubt, ResourceAction};
use super::deployment::Deployment;
use super::verdict::{Ground, RulingsByName, Verdict, WorstCase};
use super::walk::Compared;
use crate::inspect::{Subject, ascii_only_value};
use crate::schema::{INSTANCE, SCALING_GROUP, has_something_to_lose};
use crate::template::intrinsic::LOOP_PREFIX;
use crate::template::{Macro, macros, path};

/// What a macro or a loop has for its type in a ruling.
pub const MACRO: &str = "macro";

pub fn add_unseen(compared: &Compared, rulings: &mut RulingsByName) {
    add_unread_children(compared, rulings);
    for ruling in rulings.iter_mut().filter(|ruling| ruling.action != Some(ResourceAction::Add)) {
        let Some(doubt @ (Doubt::NoSchema | Doubt::Macro)) = ruling.doubt.clone() else { continue };
        let kind = live_kind(compared, &ruling.resource).unwrap_or(&ruling.kind);
        let worst_case = worst_case_for(kind);
        ruling.grounds.push(unknown(worst_case, doubt));
    }
    add_macros(compared, rulings);
}

fn unknown(worst_case: WorstCase, doubt: Doubt) -> Ground {
    Ground { doubt: Some(doubt), ..Ground::new(Verdict::Unknown(worst_case)) }
}

/// The type of the resource that the stack has, which for a SAM type is not the one that is written.
fn live_kind<'a>(compared: &Compared<'a>, logical_id: &str) -> Option<&'a str> {
    Some(&compared.comparison.survey?.resources.get(logical_id)?.kind)
}

/// The worst case if anything about a resource of this type may change.
fn worst_case_for(kind: &str) -> WorstCase {
    match kind {
        INSTANCE => WorstCase::Loss,
        SCALING_GROUP => WorstCase::Restart,
        _ if has_something_to_lose(kind) => WorstCase::Removal,
        _ => WorstCase::Harmless,
    }
}

/// An update reads a child's template again even from the same URL, so any of its resources may change.
fn add_unread_children(compared: &Compared, rulings: &mut RulingsByName) {
    let new = compared.comparison.new.deployment();
    for (id, child) in &compared.subject.children {
        let Some(why) = &child.unread else { continue };
        let doubt = Doubt::Unread(why.clone());
        let ruling = rulings.entry(id, new.kind(id));
        ruling.action = Some(ResourceAction::Modify);
        ruling.doubt = Some(doubt.clone());
        ruling.grounds.push(unknown(worst_case_within(child.subject.as_ref()), doubt));
    }
}

/// The worst case if anything in this nested stack may change.
fn worst_case_within(nested: Option<&Subject>) -> WorstCase {
    let Some(kinds) = nested.and_then(|nested| nested.live_types()) else { return WorstCase::Loss };
    match kinds.into_iter().map(worst_case_for).max() {
        None => WorstCase::Harmless,
        Some(WorstCase::Restart) => WorstCase::Loss,
        Some(worst_case) => worst_case,
    }
}

/// A macro that is run again on the same input is taken to restart nothing. A policy still has to cover it.
fn add_macros(compared: &Compared, rulings: &mut RulingsByName) {
    let old = compared.comparison.old.deployment();
    let new = compared.comparison.new.deployment();
    let mut found = macros(new.written());
    found.retain(|found| !found.is_predictable());
    let loops = new.order.iter().filter(|id| id.starts_with(LOOP_PREFIX));
    let loops = Vec::from_iter(loops.map(|id| Macro { name: id.clone(), path: path!["Resources", id] }));
    for (listed, doubt) in [(&found, Doubt::MacroNotRun), (&loops, Doubt::LoopNotExpanded)] {
        for Macro { name, .. } in listed {
            let ruling = rulings.entry(name, MACRO);
            ruling.action = Some(ResourceAction::Modify);
            ruling.doubt = Some(doubt.clone());
        }
    }
    // What a macro of the old template has made may be gone from the new one.
    found.extend(macros(old.written()).into_iter().filter(|found| !found.is_predictable()));
    let Some(survey) = compared.comparison.survey else { return };
    if found.is_empty() && loops.is_empty() {
        return;
    }
    let has_new_input = has_new_input(old, new);
    for (id, resource) in survey.resources.iter().filter(|(_, resource)| has_something_to_lose(&resource.kind)) {
        let is_generated = old.resource(id).is_null();
        let reaching = if is_generated {
            Vec::from_iter(found.iter().chain(&loops))
        } else {
            Vec::from_iter(found.iter().filter(|found| found.reaches(id)))
        };
        let Some(found) = reaching.into_iter().max_by_key(|found| found.reads_a_file()) else { continue };
        let worst_case =
            if has_new_input || found.reads_a_file() { worst_case_for(&resource.kind) } else { WorstCase::Removal };
        let mut ground = unknown(worst_case, Doubt::RewrittenBy(found.name.clone()));
        if !compared.lineage.is_empty() {
            ground.other_name = Some(compared.lineage.join("/"));
        }
        rulings.entry(id, &resource.kind).grounds.push(ground);
    }
}

fn has_new_input(old: &Deployment, new: &Deployment) -> bool {
    let is_rewritten = ascii_only_value(old.written()) != ascii_only_value(new.written());
    let is_new = |(name, value): (&String, &String)| old.scope.parameters.get(name).is_some_and(|it| it != value);
    is_rewritten || !new.unsure.is_empty() || new.scope.parameters.iter().any(is_new)
}
