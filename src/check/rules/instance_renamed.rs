//! To CloudFormation, an instance with a new logical id is another instance.
//!
//! Help: docs/check.md

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::Finding;
use crate::check::rule::Rule;
use crate::check::shared::departures::departure_of_instance;
use crate::check::stack_check::StackCheck;
use crate::judge::{Departure, Difference, Kind};

pub static RULE: Definition = Definition {
    rule: Rule::InstanceRenamed,
    code: "instance_renamed",
    summary: "An instance has a new logical id",
    remedy: "Keep the logical id. Or rename it with stack refactoring, `aws cloudformation create-stack-refactor`, \
             before you deploy any other edit. That refuses a stack which has a policy, as a locked one does.",
    hooks: Hooks { of_difference: Some(of_difference), ..Hooks::NONE },
};

fn of_difference(check: &mut StackCheck, difference: &Difference) -> Option<Finding> {
    let Kind::Departure(how @ Departure::Renamed(_)) = &difference.kind else { return None };
    departure_of_instance(check, &RULE, &difference.resource, how)
}
