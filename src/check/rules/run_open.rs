//! A deployment in the middle of a run launches a second instance for one that is out of the stack.
//!
//! Help: docs/check.md

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::{Consequence, Finding};
use crate::check::rule::Rule;
use crate::check::stack_check::StackCheck;
use crate::judge::{Obstacle, ObstacleKind};
use crate::template::path;

pub static RULE: Definition = Definition {
    rule: Rule::RunOpen,
    code: "run_open",
    summary: "The stack is in the middle of a cfn-inplace run",
    remedy: "Do not deploy until the run has been finished or undone.",
    hooks: Hooks { of_obstacle: Some(of_obstacle), headline: Some(headline), ..Hooks::NONE },
};

fn of_obstacle(check: &StackCheck, obstacle: &Obstacle) -> Option<Finding> {
    let ObstacleKind::RunOpen = obstacle.kind else { return None };
    let message = "A cfn-inplace run is open, and an instance may be out of the stack.".to_owned();
    let finding = RULE.at(check, Consequence::Replaces, &obstacle.resource, &path!["Resources"], message);
    Some(finding.commands([check.command("status")]))
}

fn headline(finding: &Finding) -> String {
    format!("a run is open on {}", finding.resource)
}
