//! CloudFormation launches a replacement while the old instance lives, and some things only one of them can have.
//!
//! Help: docs/check.md

use std::collections::BTreeSet;

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::{Consequence, Finding};
use crate::check::rule::Rule;
use crate::check::stack_check::StackCheck;
use crate::check::values::show;
use crate::command::Command;
use crate::judge::{Obstacle, ObstacleKind};
use crate::schema::VOLUME_ATTACHMENT;
use crate::template::references;

pub static RULE: Definition = Definition {
    rule: Rule::ReplacementBlocked,
    code: "replacement_blocked",
    summary: "Something keeps the replacement of an instance from succeeding",
    remedy: "Undo the edit that replaces the instance.",
    hooks: Hooks {
        of_obstacle: Some(of_obstacle),
        is_only_a_warning: Some(is_only_a_warning),
        is_listed_last: true,
        ..Hooks::NONE
    },
};

fn of_obstacle(check: &StackCheck, obstacle: &Obstacle) -> Option<Finding> {
    let id = &obstacle.resource;
    match &obstacle.kind {
        ObstacleKind::Taken { what, value } => {
            let message =
                format!("Its replacement cannot have {what} {}, since the old instance still has it.", show(value));
            Some(RULE.on_resource(check, Consequence::Fails, id, message))
        }
        ObstacleKind::Protected => Some(protected_instance(check, id)),
        _ => None,
    }
}

fn protected_instance(check: &StackCheck, id: &str) -> Finding {
    let message = "It has termination protection. Its replacement is launched, the cleanup fails, and the \
                   old instance keeps running outside the stack.";
    let way_out = match check.comparison.instance(id) {
        Some(instance) if check.comparison.old.properties(id)["DisableApiTermination"] != "true" => {
            let unprotect = Command::aws("ec2 modify-instance-attribute --no-disable-api-termination");
            format!("run `{}`", unprotect.option("--instance-id", &instance.id))
        }
        _ => "deploy `DisableApiTermination: false` in an update of its own".to_owned(),
    };
    RULE.on_resource(check, Consequence::Fails, id, message.to_owned())
        .remedy(&format!("Undo the edit that replaces the instance. If you mean it, first {way_out}."))
}

/// Whether an attachment can move to a replacement is unknown, so the judge does not call that an obstacle.
pub fn search_attachments(check: &mut StackCheck) {
    let new = check.new;
    let replaced = BTreeSet::from_iter(check.comparison.replaced_instances().cloned());
    for attachment in new.ids_of(VOLUME_ATTACHMENT) {
        for found in references(&new.resource(attachment)["Properties"]["InstanceId"]) {
            if !replaced.contains(&found.target) || !check.comparison.existed(attachment) {
                continue;
            }
            let message =
                format!("{attachment} must attach its volume to the replacement while the old instance lives.");
            let why = "The attachment fails, unless CloudFormation first detaches the volume from the old instance.";
            check.report(RULE.on_resource(check, Consequence::Fails, &found.target, message).uncertain(why));
        }
    }
}

fn is_only_a_warning(finding: &Finding) -> bool {
    !finding.certain
}
