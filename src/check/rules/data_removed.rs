//! A resource that holds data leaves its stack, or a stack set or a provisioned product deletes stacks.
//!
//! Help: docs/check.md

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::{Consequence, Finding};
use crate::check::rule::Rule;
use crate::check::shared::departures::departure_of_data;
use crate::check::stack_check::StackCheck;
use crate::judge::{Departure, Difference, Kind, Sender};
use crate::template::{Path, path};

pub static RULE: Definition = Definition {
    rule: Rule::DataRemoved,
    code: "data_removed",
    summary: "A resource that holds data is no longer in the template, or its condition no longer holds",
    remedy: "To keep the data, deploy `DeletionPolicy: Retain` first, in an update of its own. If you mean to \
             remove the resource, add `--ignore data_removed`.",
    hooks: Hooks {
        of_difference: Some(of_difference),
        remedy_in_deployment: Some(remedy_in_deployment),
        ..Hooks::NONE
    },
};

fn of_difference(check: &mut StackCheck, difference: &Difference) -> Option<Finding> {
    let Difference { resource: id, property, kind } = difference;
    match kind {
        Kind::Departure(Departure::Renamed(_)) => None,
        Kind::Departure(how) => departure_of_data(check, &RULE, id, how),
        Kind::StacksDeleted => Some(deleted_stacks(check, id, property)),
        _ => None,
    }
}

fn deleted_stacks(check: &mut StackCheck, id: &str, property: &Path) -> Finding {
    let message = "It deletes stacks that it has deployed, with all that is in them.".to_owned();
    let finding = if property.segments().is_empty() {
        RULE.at(check, Consequence::Deletes, id, &path!["Resources"], message)
    } else {
        RULE.on_property(check, Consequence::Deletes, id, property, message)
    };
    finding.remedy("Keep those stacks in the template, or first take out of them what you need.")
}

fn remedy_in_deployment(_: &Finding, _: Sender) -> String {
    "To keep the data, deploy `DeletionPolicy: Retain` first, in an update of its own.".to_owned()
}
