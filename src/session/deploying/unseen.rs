//! What may happen in a nested stack that no comparison shows, and that its parent's preview and policy do not reach.

use super::family::{family, full_name};
use crate::check::{Live, Nesting, Subject, macros};
use crate::diff::Input;
use crate::inspect::ascii_only_value;
use crate::schema::has_something_to_lose;
use crate::template::{Template, dynamic_references, is_from_ssm};

/// A nested stack with an instance or data, whose next template was not seen and may be another one.
pub struct Unexamined {
    pub name: String,
    pub why: String,
    pub remedy: &'static str,
}

pub fn unexamined_children(subject: &Subject) -> Vec<Unexamined> {
    let mut found = Vec::new();
    for (lineage, parent, _) in family(subject) {
        for nesting in Nesting::all_in(parent) {
            let Some(child) = parent.children.get(&nesting.logical_id) else { continue };
            let (name, live) =
                (full_name(&lineage, &nesting.logical_id), child.subject.as_ref().and_then(Subject::live));
            if live.is_some_and(|live| !holds_something_to_lose(live)) {
                continue;
            }
            let may_be_another = nesting.after.location.is_none() || nesting.before.location != nesting.after.location;
            if let Some(why) = child.unread.clone().filter(|_| live.is_none() || may_be_another) {
                let remedy = "Use credentials that can read the nested stack and its template.";
                found.push(Unexamined { name, why, remedy });
            } else if child.subject.as_ref().is_some_and(|nested| gives_a_macro_new_input(&nesting, nested)) {
                let why = "It uses a macro, and its template or its values change.".to_owned();
                let remedy = "Give the nested stack its processed template, which has no macro, and edit that: \
                              `aws cloudformation get-template --template-stage Processed` prints it.";
                found.push(Unexamined { name, why, remedy });
            }
        }
    }
    found
}

fn gives_a_macro_new_input(nesting: &Nesting, nested: &Subject) -> bool {
    let [old, new] = nesting.sides(nested);
    let is_rewritten = ascii_only_value(old.written()) != ascii_only_value(new.written());
    let has_new_value =
        |(name, value): (&String, &String)| old.scope.parameters.get(name).is_some_and(|it| it != value);
    !macros(&new).is_empty() && (is_rewritten || new.scope.parameters.iter().any(has_new_value))
}

/// A change set fixes the SSM parameters of its own template. All else is looked up when it is executed.
pub fn has_late_lookups(subject: &Subject) -> bool {
    let family = family(subject);

    let has_typed = |new: &Input| new.parameters().any(|(_, declared)| is_from_ssm(declared));
    let looks_up = |lineage: &[String], new: &Input| {
        has_unversioned_reference(&new.template) || !lineage.is_empty() && has_typed(new)
    };
    family.iter().skip(1).any(|(_, _, live)| holds_something_to_lose(live))
        && family.iter().any(|(lineage, member, _)| looks_up(lineage, &member.new))
}

pub fn has_unversioned_reference(template: &Template) -> bool {
    dynamic_references(template.value()).iter().any(|found| found.version.is_none())
}

fn holds_something_to_lose(live: &Live) -> bool {
    live.deployed.survey.resources.values().any(|resource| has_something_to_lose(&resource.kind))
}
