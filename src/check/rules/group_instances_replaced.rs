//! An Auto Scaling group is replaced or removed, or its `UpdatePolicy` renews its instances.
//!
//! Help: docs/check.md

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::{Consequence, Finding};
use crate::check::rule::Rule;
use crate::check::stack_check::StackCheck;
use crate::judge::{Difference, Kind};
use crate::template::path;

pub static RULE: Definition = Definition {
    rule: Rule::GroupInstancesReplaced,
    code: "group_instances_replaced",
    summary: "The instances of an Auto Scaling group are replaced or terminated",
    remedy: "Deploy this change when the group's instances hold nothing that you need.",
    hooks: Hooks { of_difference: Some(of_difference), ..Hooks::NONE },
};

fn of_difference(check: &mut StackCheck, difference: &Difference) -> Option<Finding> {
    let Difference { resource: id, property, kind } = difference;
    let Kind::GroupRenewed = kind else { return None };
    if property.segments().is_empty() {
        let message = "The group leaves the stack, and is deleted.".to_owned();
        return Some(RULE.at(check, Consequence::Renews, id, &path!["Resources"], message));
    }
    let finding = RULE.on_change(check, Consequence::Renews, id, property);
    Some(finding.detail("New instances take their place, and what is on their disks is lost."))
}
