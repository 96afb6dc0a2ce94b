//! An update fails if it needs something of an instance that is stopped or terminated.
//!
//! Help: docs/check.md

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::{Consequence, Finding};
use crate::check::rule::Rule;
use crate::check::stack_check::StackCheck;
use crate::judge::{Obstacle, ObstacleKind, ResourceAction};

pub static RULE: Definition = Definition {
    rule: Rule::InstanceNotRunning,
    code: "instance_not_running",
    summary: "An instance of the stack is terminated, or is stopped and has no public address to read",
    remedy: "Start the instance before you deploy.",
    hooks: Hooks { of_obstacle: Some(of_obstacle), ..Hooks::NONE },
};

fn of_obstacle(check: &StackCheck, obstacle: &Obstacle) -> Option<Finding> {
    match obstacle.kind {
        ObstacleKind::NoPublicIp => Some(stopped(check, &obstacle.resource)),
        ObstacleKind::Terminated => Some(terminated(check, &obstacle.resource, Consequence::Fails)),
        _ => None,
    }
}

/// Tells of a terminated instance that is no obstacle.
pub fn search_instance(check: &mut StackCheck, id: &str) {
    if check.comparison.instance(id).is_some() {
        return;
    }
    let is_reported = |finding: &Finding| finding.resource == id && finding.code == RULE.rule;
    if check.comparison.action_on(id).is_some_and(ResourceAction::ends_resource) {
        let note = format!("{} is terminated already, so it has nothing left to lose.", physical_id(check, id));
        for finding in check.checked.findings.iter_mut().filter(|finding| finding.resource == id) {
            finding.details.push(note.clone());
        }
    } else if !check.checked.findings.iter().any(is_reported) {
        check.report(terminated(check, id, Consequence::Differs));
    }
}

fn stopped(check: &StackCheck, id: &str) -> Finding {
    let state = check.comparison.instance(id).map_or("stopped", |instance| &instance.state);
    let message = format!("{} is {state}, so it has no PublicIp for the template to read.", physical_id(check, id));
    RULE.on_resource(check, Consequence::Fails, id, message)
}

fn terminated(check: &StackCheck, id: &str, consequence: Consequence) -> Finding {
    let message = format!("{} is terminated, and the stack still lists it.", physical_id(check, id));
    RULE.on_resource(check, consequence, id, message)
        .detail("An update fails if it changes the instance or reads one of its attributes.")
        .remedy(&format!("Remove {id} from the template, or give it a new logical id to launch another."))
}

fn physical_id<'a>(check: &'a StackCheck, id: &'a str) -> &'a str {
    let resource = check.comparison.survey.and_then(|survey| survey.resources.get(id));
    resource.map_or(id, |resource| &resource.physical_id)
}
