//! CloudFormation replaces an instance whose launch template's version changes.
//!
//! Help: docs/traps/moving-versions.md

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::Finding;
use crate::check::rule::Rule;
use crate::check::shared::replacements::{replaced_instance, with_metadata_remedy};
use crate::check::stack_check::StackCheck;
use crate::judge::{Difference, Kind, Replacement};

pub static RULE: Definition = Definition {
    rule: Rule::LaunchTemplateVersion,
    code: "launch_template_version",
    summary: "The instance follows a launch template to a new version",
    remedy: "Pin LaunchTemplate.Version to the number that the instance has.",
    hooks: Hooks { of_difference: Some(of_difference), ..Hooks::NONE },
};

fn of_difference(check: &mut StackCheck, difference: &Difference) -> Option<Finding> {
    let Kind::Replaced(Replacement::LaunchTemplateVersion) = difference.kind else { return None };
    Some(replaced_instance(check, &RULE, difference, |check, finding| with_metadata_remedy(check, difference, finding)))
}
