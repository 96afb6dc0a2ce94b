//! For the rules about a property that replaces an instance.

use serde_json::Value;

use crate::check::definition::Definition;
use crate::check::finding::{Consequence, Finding};
use crate::check::stack_check::StackCheck;
use crate::check::values::show;
use crate::judge::Difference;
use crate::template::{path, references};

/// `advise` adds what the rule has to say, unless the edit may be a pin that replaces nothing.
pub fn replaced_instance(
    check: &mut StackCheck,
    rule: &Definition,
    difference: &Difference,
    advise: impl FnOnce(&StackCheck, Finding) -> Finding,
) -> Finding {
    let Difference { resource: id, property, .. } = difference;
    let mut finding = rule.on_change(check, Consequence::Replaces, id, property);
    if check.comparison.may_be_a_true_pin(id, property) {
        finding.details.clear();
        return finding.uncertain("This pin is safe if it is the value that the instance has. `--stack` can tell.");
    }
    advise(check, finding)
}

/// A launch template is often added only to require IMDSv2, which the instance can do by itself.
pub fn with_metadata_remedy(check: &StackCheck, difference: &Difference, finding: Finding) -> Finding {
    if difference.property.key(0) != Some("LaunchTemplate") {
        return finding;
    }
    let id = &difference.resource;
    let Some(options) = new_metadata_options(check, id) else { return finding };
    if check.is_cdk {
        return finding.remedy(
            "For IMDSv2, replace `requireImdsv2: true` with `httpTokens: ec2.HttpTokens.REQUIRED`. That sets \
             MetadataOptions on the instance, which changes in place.",
        );
    }
    finding.remedy(&format!(
        "Leave the launch template as it was, or leave it out. Add `MetadataOptions: {}` to the properties of \
         {id}, where it changes in place.",
        show(options)
    ))
}

/// The `MetadataOptions` of the instance's launch template, if they change.
fn new_metadata_options<'a>(check: &'a StackCheck, id: &str) -> Option<&'a Value> {
    let place = path!["LaunchTemplateData", "MetadataOptions"];
    for found in references(&check.new.resource(id)["Properties"]["LaunchTemplate"]) {
        let [before, after] = check.comparison.values(&found.target, &place);
        if before != after && after.is_object() {
            return Some(after);
        }
    }
    None
}
