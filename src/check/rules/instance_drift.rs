//! An import takes the template's word for the create-only properties, and so does every update after it.
//!
//! Help: docs/check.md

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::Consequence;
use crate::check::rule::Rule;
use crate::check::stack_check::StackCheck;
use crate::template::path;
use crate::template::symbol::known_text;

pub static RULE: Definition = Definition {
    rule: Rule::InstanceDrift,
    code: "instance_drift",
    summary: "A create-only property of an instance differs from its template",
    remedy: "Do not edit the template to match: deploying that replaces the instance.",
    hooks: Hooks::NONE,
};

pub fn search_instance(check: &mut StackCheck, id: &str) {
    let Some(instance) = check.comparison.instance(id) else { return };
    for (property, live) in instance.launch_values() {
        let [before, after] = check.comparison.values(id, &path![property]).map(known_text);
        let Some(stated) = before else { continue };
        // EC2 looks up an ImageId of the form `resolve:ssm:NAME` by itself.
        if stated.is_empty() || stated == live || stated.contains("resolve:") {
            continue;
        }
        let actual = if live.is_empty() { "none" } else { live };
        let mut message = format!("{} has {property} {actual}, and the deployed template says {stated}.", instance.id);
        if after == Some(live) {
            message += " CloudFormation compares only the templates, so correcting the template replaces the instance.";
        }
        let finding = RULE.on_property(check, Consequence::Differs, id, &path![property], message);
        check.report(finding);
    }
}
