//! An instance that the stack has made lives on outside it, beside the one that took its logical id.
//!
//! Help: docs/check.md

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::{Consequence, Finding};
use crate::check::rule::Rule;
use crate::check::stack_check::StackCheck;
use crate::inspect::MARKER;

pub static RULE: Definition = Definition {
    rule: Rule::SecondInstance,
    code: "second_instance",
    summary: "Two instances were made for one logical id, and the stack has only one of them",
    remedy: "Find out which instance has your data, and terminate neither until then. To put the other one back \
             into the stack, see \"In trouble\" in the manual.",
    hooks: Hooks { headline: Some(headline), ..Hooks::NONE },
};

pub fn search(check: &mut StackCheck) {
    let Some(live) = check.live else { return };
    let resources = &live.deployed.survey.resources;
    // While a run is open, its own finding says that an instance may be outside.
    if resources.contains_key(MARKER) {
        return;
    }
    for stray in &live.strays {
        let Some(id) = stray.tags.get("aws:cloudformation:logical-id") else { continue };
        let Some(own) = resources.get(id) else { continue };
        let message = format!("The stack has {}, and {} is {} outside it.", own.physical_id, stray.id, stray.state);
        check.report(RULE.on_resource(check, Consequence::Differs, id, message).detail(
            "That happens when a stack is deployed while a cfn-inplace run is open, or when a replaced instance is \
             retained or protected.",
        ));
    }
}

fn headline(finding: &Finding) -> String {
    format!("there are two instances for {}", finding.resource)
}
