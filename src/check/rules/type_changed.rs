//! CloudFormation refuses to change the type of a resource.
//!
//! Help: docs/check.md

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::{Consequence, Finding};
use crate::check::rule::Rule;
use crate::check::stack_check::StackCheck;
use crate::judge::{Difference, Kind};
use crate::template::path;

pub static RULE: Definition = Definition {
    rule: Rule::TypeChanged,
    code: "type_changed",
    summary: "A logical id is given another type",
    remedy: "Give the new resource a logical id of its own.",
    hooks: Hooks { of_difference: Some(of_difference), ..Hooks::NONE },
};

fn of_difference(check: &mut StackCheck, difference: &Difference) -> Option<Finding> {
    let Kind::TypeChanged = difference.kind else { return None };
    let id = &difference.resource;
    let message = format!("Its type becomes {}, and CloudFormation cannot change a type.", check.new.kind(id));
    Some(RULE.at(check, Consequence::Fails, id, &path!["Resources", id, "Type"], message))
}
