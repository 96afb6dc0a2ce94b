//! An empty database, bucket or the like takes the place of one that holds data, or a secret is generated anew.
//!
//! Help: docs/check.md

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::{Consequence, Finding};
use crate::check::rule::Rule;
use crate::check::shared::retention::fate_of_data;
use crate::check::stack_check::StackCheck;
use crate::judge::{Difference, Kind};
use crate::schema::{name_property, replacing_without_policy};
use crate::template::{Path, path};

pub static RULE: Definition = Definition {
    rule: Rule::DataReplaced,
    code: "data_replaced",
    summary: "A resource that holds data is replaced",
    remedy: "Keep the value. Or add a second resource, move the data, and then remove this one.",
    hooks: Hooks { of_difference: Some(of_difference), ..Hooks::NONE },
};

fn of_difference(check: &mut StackCheck, difference: &Difference) -> Option<Finding> {
    let Difference { resource: id, property, kind } = difference;
    match kind {
        Kind::DataReplaced => Some(replaced_data(check, id, property)),
        Kind::DataMayBeReplaced => {
            let why = "AWS's schema says only that this property replaces the resource for some values.";
            Some(replaced_data(check, id, property).uncertain(why))
        }
        Kind::SecretRegenerated => {
            let finding = RULE.on_change(check, Consequence::Replaces, id, property);
            Some(finding.detail("The secret gets a new random value, and whatever has the old one is locked out."))
        }
        _ => None,
    }
}

fn replaced_data(check: &mut StackCheck, id: &str, property: &Path) -> Finding {
    let kind = check.new.kind(id);
    let finding = if let Some(name) = kept_name_property(check, id) {
        RULE.on_change(check, Consequence::Fails, id, property).detail(format!(
            "This change requires replacement, which fails while the resource keeps its {name}. With another \
             {name}, an empty resource would take its place."
        ))
    } else {
        let policy = check.comparison.new.attribute(id, "UpdateReplacePolicy");
        let fate = fate_of_data(kind, "UpdateReplacePolicy", &policy);
        RULE.on_change(check, Consequence::Replaces, id, property)
            .detail(format!("A new {kind} takes its place. {fate}"))
    };
    match replacing_without_policy(kind) {
        Some((policy, names)) if property.key(0).is_some_and(|name| names.contains(&name)) => {
            finding.remedy(&format!("Add `UpdatePolicy: {{{policy}: true}}`, which makes this change in place."))
        }
        _ => finding,
    }
}

/// The property that names the resource, if both templates give it the same value.
fn kept_name_property(check: &StackCheck, id: &str) -> Option<&'static str> {
    let name = name_property(check.new.kind(id))?;
    let [before, after] = check.comparison.values(id, &path![name]);
    if before == after && !after.is_null() { Some(name) } else { None }
}
