//! Once the AMI in SSM has moved, any deployment replaces the instances that follow it.
//!
//! Help: docs/traps/moving-versions.md

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::Finding;
use crate::check::rule::Rule;
use crate::check::shared::images::{ImageFromSsm, findings_about_image, images_from_ssm};
use crate::check::shared::replacements::replaced_instance;
use crate::check::stack_check::StackCheck;
use crate::inspect::platform_of;
use crate::judge::{Difference, Kind, Replacement, Sender};
use crate::plan::machine_image;
use crate::template::{Path, path};

pub static RULE: Definition = Definition {
    rule: Rule::MovedAmi,
    code: "moved_ami",
    summary: "The SSM parameter behind the AMI has moved",
    remedy: "Pin ImageId to the AMI that the instance has.",
    hooks: Hooks {
        of_difference: Some(of_difference),
        remedy_in_deployment: Some(remedy_in_deployment),
        ..Hooks::NONE
    },
};

fn of_difference(check: &mut StackCheck, difference: &Difference) -> Option<Finding> {
    let Kind::Replaced(Replacement::MovedAmi) = difference.kind else { return None };
    Some(replaced_instance(check, &RULE, difference, |_, finding| finding))
}

fn remedy_in_deployment(finding: &Finding, sender: Sender) -> String {
    let usual = &finding.remedy;
    if matches!(sender, Sender::Ourselves) && !finding.origin.nested_in.is_empty() {
        format!("With `--s3-bucket`, the AMI of a nested stack whose template can be read is held too. Or: {usual}")
    } else {
        usual.clone()
    }
}

/// Offers a pin for each AMI that has moved, or that starts to follow SSM.
pub fn offer_pins(check: &mut StackCheck) {
    for ImageFromSsm { id, field, key, old_key } in images_from_ssm(check) {
        let needs_pin = match old_key {
            Some(old_key) => old_key == key && has_moved(check, &field),
            None => true,
        };
        if needs_pin {
            offer_pin(check, &id, field);
        }
    }
}

fn has_moved(check: &mut StackCheck, field: &Path) -> bool {
    let owner = field.key(1).unwrap_or_default();
    let is_in_launch_template = field.key(3) == Some("LaunchTemplateData");
    let property = if is_in_launch_template { path!["LaunchTemplateData", "ImageId"] } else { path!["ImageId"] };
    let [before, after] = check.comparison.values(owner, &property);
    before != after && !check.comparison.moved_behind(owner, &property).is_empty()
}

/// Makes the remedy of the instance's findings about its AMI an exact one.
fn offer_pin(check: &mut StackCheck, id: &str, field: Path) {
    let Some(instance) = check.comparison.instance(id) else { return };
    let Some(survey) = check.comparison.survey else { return };
    let image = instance.property("ImageId");
    let owner = field.key(1).unwrap_or_default();
    let remedy = if check.is_cdk && owner == id {
        let [typescript, python] = machine_image(&survey.region, image, platform_of(instance));
        format!("Pin the AMI in the app, with `{typescript}` or in Python `{python}`.")
    } else {
        format!("Pin the ImageId of {owner} to {image}, the AMI that the instance has.")
    };
    let is_editable = !check.is_cdk && !check.is_nested && check.new.input.template.get(&field).is_some();
    let command = match &check.subject.flags {
        Some(flags) if is_editable => Some(check.command("check").with(flags.clone()).word("--fix")),
        _ => None,
    };
    for finding in findings_about_image(&mut check.checked.findings, id) {
        finding.remedy.clone_from(&remedy);
        finding.commands.extend(command.clone());
    }
    if is_editable {
        check.checked.pins.insert(field, image.to_owned());
    }
}
