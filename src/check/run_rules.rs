//! Every rule on one stack.

use super::finding::Finding;
use super::report::Checked;
use super::rules::{RULES, run_searches};
use super::stack_check::StackCheck;
use crate::judge::{Assumption, Compared, Difference, Obstacle, Verdict};
use crate::plan::regenerating_owner;
use crate::template::mappings::BLOCK_DEVICE_MAPPINGS;

/// The findings about one stack, without those nested in it.
pub fn run_rules(compared: Compared) -> Checked {
    let lineage = compared.lineage;
    let mut check = StackCheck::new(compared);
    for difference in check.comparison.differences.clone() {
        report_difference(&mut check, &difference);
    }
    if check.comparison.assumption != Assumption::Doubting {
        for obstacle in check.comparison.obstacles(check.live) {
            report_obstacle(&mut check, &obstacle);
        }
    }
    run_searches(&mut check);

    let owner = check.comparison.survey.and_then(|survey| regenerating_owner(&survey.stack));
    for finding in &mut check.checked.findings {
        finding.origin.nested_in = lineage.to_vec();
        if let Some(owner) = owner {
            withdraw_commands(finding, owner);
        }
    }
    check.checked
}

fn report_difference(check: &mut StackCheck, difference: &Difference) {
    let mut hooks = RULES.iter().filter_map(|rule| rule.hooks.of_difference);
    let Some(mut finding) = hooks.find_map(|of_difference| of_difference(check, difference)) else {
        debug_assert!(
            difference.verdict() == Verdict::Ordinary,
            "no rule words a difference of {}",
            difference.resource
        );
        return;
    };
    if difference.property.key(0) == Some(BLOCK_DEVICE_MAPPINGS) {
        finding = finding.detail("The change set says only `Replacement: Conditional`.");
    }
    check.report(finding);
}

fn report_obstacle(check: &mut StackCheck, obstacle: &Obstacle) {
    let mut hooks = RULES.iter().filter_map(|rule| rule.hooks.of_obstacle);
    let finding = hooks.find_map(|of_obstacle| of_obstacle(check, obstacle));
    debug_assert!(finding.is_some(), "no rule words an obstacle of {}", obstacle.resource);
    check.checked.findings.extend(finding);
}

/// `owner` generates the template anew, and so would undo what a command edits.
fn withdraw_commands(finding: &mut Finding, owner: &str) {
    if !finding.commands.is_empty() {
        finding.commands.clear();
        finding.remedy =
            format!("{owner} generates this template. Keep the old values in the cluster's configuration.");
    }
}
