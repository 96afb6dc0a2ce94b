//! The replacements of an instance that have no rule of their own.
//!
//! Help: docs/check.md

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::Finding;
use crate::check::rule::Rule;
use crate::check::shared::replacements::{replaced_instance, with_metadata_remedy};
use crate::check::stack_check::StackCheck;
use crate::judge::{Difference, Kind, Replacement};

pub static RULE: Definition = Definition {
    rule: Rule::CreateOnlyProperty,
    code: "create_only_property",
    summary: "Another create-only property changes",
    remedy: "Keep the value, or move the data to a new instance on purpose.",
    hooks: Hooks { of_difference: Some(of_difference), ..Hooks::NONE },
};

fn of_difference(check: &mut StackCheck, difference: &Difference) -> Option<Finding> {
    let Kind::Replaced(why) = difference.kind else { return None };
    let finding = match why {
        Replacement::CreateOnly => replaced_instance(check, &RULE, difference, |check, finding| {
            with_metadata_remedy(check, difference, finding)
        }),
        Replacement::Tenancy => replaced_instance(check, &RULE, difference, |_, finding| {
            finding.detail("Only a change between dedicated and host is assumed to keep the instance.")
        }),
        Replacement::InstanceStore => replaced_instance(check, &RULE, difference, |_, finding| {
            finding.detail("Its root device is an instance store, so it cannot be stopped and started.")
        }),
        Replacement::GroupsById | Replacement::Corrected => replaced_instance(check, &RULE, difference, advise_apply),
        Replacement::Dependency
        | Replacement::GroupSet
        | Replacement::LaunchTemplateVersion
        | Replacement::MovedAmi => {
            return None;
        }
    };
    Some(finding)
}

fn advise_apply(check: &StackCheck, finding: Finding) -> Finding {
    let flags = check.subject.flags.clone();
    let apply = flags.map(|flags| check.run_command("apply", flags.word("--only-in-place")));
    finding.commands(apply).remedy("Make this edit with cfn-inplace, which keeps the instance.")
}
