//! CloudFormation replaces an instance over the security groups in its `NetworkInterfaces`.
//!
//! Help: docs/traps/group-set.md

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::Finding;
use crate::check::rule::Rule;
use crate::check::shared::replacements::replaced_instance;
use crate::check::stack_check::StackCheck;
use crate::command::{Arguments, Command};
use crate::judge::{Difference, Kind, Replacement};
use crate::template::Path;
use crate::template::intrinsic::items;
use crate::template::symbol::known_text;

pub static RULE: Definition = Definition {
    rule: Rule::GroupSetChanged,
    code: "group_set_changed",
    summary: "The security groups under NetworkInterfaces change",
    remedy: "Change the group's rules instead, or use a separate AWS::EC2::NetworkInterface.",
    hooks: Hooks { of_difference: Some(of_difference), ..Hooks::NONE },
};

fn of_difference(check: &mut StackCheck, difference: &Difference) -> Option<Finding> {
    let Difference { resource: id, property, kind } = difference;
    let Kind::Replaced(Replacement::GroupSet) = kind else { return None };
    Some(replaced_instance(check, &RULE, difference, |check, finding| {
        finding
            .detail("The property's page says \"No interruption\", but all of NetworkInterfaces is create-only.")
            .commands(check.apply_command.clone())
            .or_own_edit(groups_command(check, id, property))
    }))
}

/// `None` unless the id of each added or removed group is known.
fn groups_command(check: &StackCheck, id: &str, group_set: &Path) -> Option<Command> {
    let [before, after] = check.comparison.values(id, group_set);
    let [_, interface] = check.comparison.values(id, &group_set.parent()?);
    let mut changes = Arguments::default();
    for (flag, groups, others) in [("--add", after, before), ("--remove", before, after)] {
        for group in items(groups).iter().filter(|group| !items(others).contains(group)) {
            changes = changes.option(flag, known_text(group)?);
        }
    }
    if changes.is_empty() || !before.is_array() || !after.is_array() {
        return None;
    }
    let mut flags = Arguments::default().option("--resource", id).with(changes);
    let index = known_text(&interface["DeviceIndex"])?;
    if index != "0" {
        flags = flags.option("--interface", index);
    }
    Some(check.run_command("security-groups", flags))
}
