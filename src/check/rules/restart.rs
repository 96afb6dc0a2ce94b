//! CloudFormation stops and starts an instance to update some of its properties.
//!
//! Help: docs/check.md

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::{Consequence, Finding};
use crate::check::rule::Rule;
use crate::check::stack_check::StackCheck;
use crate::judge::{Difference, Kind};

pub static RULE: Definition = Definition {
    rule: Rule::Restart,
    code: "restart",
    summary: "A property changes whose update stops and starts the instance",
    remedy: "Deploy this change when the instance may go down. Its public IP address changes unless it is an \
             Elastic IP.",
    hooks: Hooks { of_difference: Some(of_difference), ..Hooks::NONE },
};

fn of_difference(check: &mut StackCheck, difference: &Difference) -> Option<Finding> {
    let Difference { resource: id, property, kind } = difference;
    let Kind::Restart = kind else { return None };
    Some(RULE.on_change(check, Consequence::Restarts, id, property))
}
