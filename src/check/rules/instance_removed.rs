//! An instance that leaves the template is terminated, unless it is retained.
//!
//! Help: docs/check.md

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::Finding;
use crate::check::rule::Rule;
use crate::check::shared::departures::departure_of_instance;
use crate::check::stack_check::StackCheck;
use crate::judge::{Departure, Difference, Kind};

pub static RULE: Definition = Definition {
    rule: Rule::InstanceRemoved,
    code: "instance_removed",
    summary: "An instance is no longer in the template",
    remedy: "To keep the instance, deploy `DeletionPolicy: Retain` first, in an update of its own.",
    hooks: Hooks { of_difference: Some(of_difference), ..Hooks::NONE },
};

fn of_difference(check: &mut StackCheck, difference: &Difference) -> Option<Finding> {
    let Kind::Departure(how @ Departure::Removed) = &difference.kind else { return None };
    departure_of_instance(check, &RULE, &difference.resource, how)
}
