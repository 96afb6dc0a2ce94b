//! A replaced subnet, group or key pair takes along each instance that names it in a create-only property.
//!
//! Help: docs/check.md

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::Finding;
use crate::check::rule::Rule;
use crate::check::shared::replacements::{replaced_instance, with_metadata_remedy};
use crate::check::stack_check::StackCheck;
use crate::judge::{Difference, Kind, Replacement};

pub static RULE: Definition = Definition {
    rule: Rule::DependencyReplaced,
    code: "dependency_replaced",
    summary: "A create-only property refers to a resource that is replaced",
    remedy: "Keep the resource that the instance depends on as it was, and add a second one beside it.",
    hooks: Hooks { of_difference: Some(of_difference), ..Hooks::NONE },
};

fn of_difference(check: &mut StackCheck, difference: &Difference) -> Option<Finding> {
    let Kind::Replaced(Replacement::Dependency) = difference.kind else { return None };
    Some(replaced_instance(check, &RULE, difference, |check, finding| with_metadata_remedy(check, difference, finding)))
}
