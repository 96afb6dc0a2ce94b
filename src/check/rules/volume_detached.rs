//! CloudFormation detaches a volume whose attachment changes or goes, even if the volume is mounted.
//!
//! Help: docs/check.md

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::{Consequence, Finding};
use crate::check::rule::Rule;
use crate::check::stack_check::StackCheck;
use crate::check::values::show;
use crate::judge::{Difference, Kind, Sender};
use crate::template::path;

pub static RULE: Definition = Definition {
    rule: Rule::VolumeDetached,
    code: "volume_detached",
    summary: "A volume is detached from its instance",
    remedy: "Keep the volume attached. Or unmount it first, and add `--ignore volume_detached`.",
    hooks: Hooks {
        of_difference: Some(of_difference),
        remedy_in_deployment: Some(remedy_in_deployment),
        ..Hooks::NONE
    },
};

fn of_difference(check: &mut StackCheck, difference: &Difference) -> Option<Finding> {
    let Difference { resource: id, property, kind } = difference;
    let Kind::Detached(volume) = kind else { return None };
    let message = format!("The volume {} is detached, even if it is mounted.", show(volume));
    if property.segments().is_empty() {
        return Some(RULE.at(check, Consequence::Detaches, id, &path!["Resources"], message));
    }
    let causes = check.causes(id, property);
    Some(RULE.on_property(check, Consequence::Detaches, id, property, message).details(causes))
}

fn remedy_in_deployment(_: &Finding, _: Sender) -> String {
    "Keep the volume attached, or unmount it first.".to_owned()
}
