//! CloudFormation replaces an instance to take a disk from it.
//!
//! Help: docs/check.md

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::{Consequence, Finding};
use crate::check::rule::Rule;
use crate::check::stack_check::StackCheck;
use crate::check::values::show;
use crate::judge::{Difference, Kind};

pub static RULE: Definition = Definition {
    rule: Rule::DiskRemoved,
    code: "disk_removed",
    summary: "A disk is removed from the block device mappings",
    remedy: "Keep the mapping. A disk that comes and goes should be an AWS::EC2::Volume.",
    hooks: Hooks { of_difference: Some(of_difference), ..Hooks::NONE },
};

fn of_difference(check: &mut StackCheck, difference: &Difference) -> Option<Finding> {
    let Difference { resource: id, property, kind } = difference;
    let Kind::DiskRemoved(device) = kind else { return None };
    let message = format!("The mapping {} is removed.", show(device));
    Some(RULE.on_property(check, Consequence::Replaces, id, property, message))
}
