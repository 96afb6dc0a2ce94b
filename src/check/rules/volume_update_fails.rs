//! An `AWS::EC2::Volume` is never replaced, so an edit that ModifyVolume cannot make fails.
//!
//! Help: docs/check.md

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::{Consequence, Finding};
use crate::check::rule::Rule;
use crate::check::shared::disks::cannot_shrink;
use crate::check::stack_check::StackCheck;
use crate::check::values::show;
use crate::judge::{Difference, Kind};

pub static RULE: Definition = Definition {
    rule: Rule::VolumeUpdateFails,
    code: "volume_update_fails",
    summary: "An AWS::EC2::Volume cannot be updated like this",
    remedy: "Keep the value. To get another value, add a second volume and copy the data.",
    hooks: Hooks { of_difference: Some(of_difference), ..Hooks::NONE },
};

fn of_difference(check: &mut StackCheck, difference: &Difference) -> Option<Finding> {
    let Difference { resource: id, property, kind } = difference;
    match kind {
        Kind::FixedInVolume => {
            let finding = RULE.on_change(check, Consequence::Fails, id, property);
            Some(finding.detail("No update can change this property of a volume."))
        }
        Kind::VolumeShrinks(present_size) => {
            let mut finding = RULE.on_change(check, Consequence::Fails, id, property);
            let [before, after] = check.comparison.values(id, property);
            if before == after {
                finding.message = format!("The update would send Size {} along with the other changes.", show(after));
            }
            Some(cannot_shrink(check, finding, *present_size))
        }
        _ => None,
    }
}
