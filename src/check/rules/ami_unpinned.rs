//! A template that takes the pin off an AMI has its instance replaced as soon as SSM has another.
//!
//! Help: docs/check.md

use super::moved_ami;
use crate::check::definition::{Definition, Hooks};
use crate::check::finding::{Consequence, Finding};
use crate::check::rule::Rule;
use crate::check::shared::images::{ImageFromSsm, findings_about_image, images_from_ssm};
use crate::check::stack_check::StackCheck;
use crate::template::path;

pub static RULE: Definition = Definition {
    rule: Rule::AmiUnpinned,
    code: "ami_unpinned",
    summary: "A pinned AMI follows SSM again",
    remedy: "Pin ImageId to the AMI that the instance has.",
    hooks: Hooks { is_only_a_warning: Some(is_only_a_warning), ..Hooks::NONE },
};

pub fn search(check: &mut StackCheck) {
    for ImageFromSsm { id, key, old_key, .. } in images_from_ssm(check) {
        if old_key.is_none() {
            report_unpinned(check, &id, &key);
        }
    }
}

fn report_unpinned(check: &mut StackCheck, id: &str, key: &str) {
    let message = format!("The deployed template pins the AMI, and the new one follows {key} in SSM.");
    // If SSM has another AMI already, the replacement has a finding, which only lacks its cause.
    if let Some(finding) = findings_about_image(&mut check.checked.findings, id).next() {
        finding.details.push(message);
        if finding.code == Rule::CreateOnlyProperty {
            finding.code = Rule::MovedAmi;
        }
        finding.remedy = moved_ami::RULE.remedy.to_owned();
        return;
    }
    let finding = RULE.on_property(check, Consequence::Replaces, id, &path!["ImageId"], message);
    check.report(finding.uncertain("SSM has the same AMI now. Once it moves, any deployment replaces the instance."));
}

fn is_only_a_warning(_: &Finding) -> bool {
    true
}
