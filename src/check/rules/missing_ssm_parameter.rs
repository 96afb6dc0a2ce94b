//! A deployment fails if an SSM-typed parameter names nothing.
//!
//! Help: docs/check.md

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::{Consequence, Finding};
use crate::check::rule::Rule;
use crate::check::stack_check::StackCheck;
use crate::judge::{Obstacle, ObstacleKind};
use crate::template::path;

pub static RULE: Definition = Definition {
    rule: Rule::MissingSsmParameter,
    code: "missing_ssm_parameter",
    summary: "A parameter names an SSM parameter that does not exist",
    remedy: "Create the SSM parameter, or name one that exists.",
    hooks: Hooks { of_obstacle: Some(of_obstacle), ..Hooks::NONE },
};

fn of_obstacle(check: &StackCheck, obstacle: &Obstacle) -> Option<Finding> {
    let ObstacleKind::MissingSsmParameter(key) = &obstacle.kind else { return None };
    let parameter = &obstacle.resource;
    let message = format!("The SSM parameter {key} does not exist.");
    Some(RULE.at(check, Consequence::Fails, parameter, &path!["Parameters", parameter], message))
}
