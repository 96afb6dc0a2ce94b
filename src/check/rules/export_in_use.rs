//! CloudFormation rolls an update back that changes or deletes an export which another stack imports.
//!
//! Help: docs/check.md

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::{Consequence, Finding};
use crate::check::rule::Rule;
use crate::check::stack_check::StackCheck;
use crate::judge::{Obstacle, ObstacleKind};
use crate::template::path;

pub static RULE: Definition = Definition {
    rule: Rule::ExportInUse,
    code: "export_in_use",
    summary: "An export that another stack imports is changed or deleted",
    remedy: "Keep the old export until no stack imports it, and add any new value as another export.",
    hooks: Hooks { of_obstacle: Some(of_obstacle), ..Hooks::NONE },
};

fn of_obstacle(check: &StackCheck, obstacle: &Obstacle) -> Option<Finding> {
    let ObstacleKind::ExportInUse { export, importers } = &obstacle.kind else { return None };
    let fate = if export.is_deleted { "is deleted" } else { "gets another value" };
    let message = format!("The export {} {fate}, and these stacks import it: {}.", export.name, importers.join(", "));
    Some(RULE.at(check, Consequence::Fails, &obstacle.resource, &path!["Outputs", &export.output], message))
}
