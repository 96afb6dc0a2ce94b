//! An instance that keeps its AMI cannot start with a type of another architecture.
//!
//! Help: docs/check.md

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::{Consequence, Finding};
use crate::check::rule::Rule;
use crate::check::stack_check::StackCheck;
use crate::judge::{Difference, Kind};
use crate::schema::architecture;

pub static RULE: Definition = Definition {
    rule: Rule::ArchitectureChanged,
    code: "architecture_changed",
    summary: "The new instance type is of another architecture than the AMI",
    remedy: "Choose an instance type of the same architecture. Another architecture needs a new instance.",
    hooks: Hooks { of_difference: Some(of_difference), ..Hooks::NONE },
};

fn of_difference(check: &mut StackCheck, difference: &Difference) -> Option<Finding> {
    let Difference { resource: id, property, kind } = difference;
    let Kind::Architecture = kind else { return None };
    let [_, new_type] = check.comparison.values(id, property);
    let wanted = architecture(new_type.as_str().unwrap_or_default());
    Some(RULE.on_change(check, Consequence::Fails, id, property).detail(format!(
        "The new instance type is {wanted}, and the instance's AMI is not. The instance is stopped before the \
         update fails."
    )))
}
