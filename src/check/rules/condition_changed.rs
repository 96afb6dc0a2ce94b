//! An instance whose condition is false leaves its stack.
//!
//! Help: docs/check.md

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::Finding;
use crate::check::rule::Rule;
use crate::check::shared::departures::departure_of_instance;
use crate::check::stack_check::StackCheck;
use crate::judge::{Departure, Difference, Kind};

pub static RULE: Definition = Definition {
    rule: Rule::ConditionChanged,
    code: "condition_changed",
    summary: "The condition of an instance no longer holds",
    remedy: "To keep the instance, deploy `DeletionPolicy: Retain` first, in an update of its own.",
    hooks: Hooks { of_difference: Some(of_difference), ..Hooks::NONE },
};

fn of_difference(check: &mut StackCheck, difference: &Difference) -> Option<Finding> {
    let Kind::Departure(how @ (Departure::ConditionIsFalse | Departure::ConditionIsUnknown)) = &difference.kind else {
        return None;
    };
    departure_of_instance(check, &RULE, &difference.resource, how)
}
