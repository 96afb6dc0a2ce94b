use serde_json::{Value, json};

use super::limits::{check_counts, has_room_for_trial, warn_of_mbr};
use super::readiness::{check_status, check_template};
use crate::aws::Stack;
use crate::plan::{Remarks, Stage, StageEdits};
use crate::problem::Code;
use crate::template::Template;

fn numbered(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|number| format!("Id{number}"))
}

fn section(count: usize) -> Value {
    numbered(count).map(|id| (id, json!({}))).collect()
}

fn releasing(count: usize) -> StageEdits {
    StageEdits { released: numbered(count).collect(), ..StageEdits::default() }
}

#[test]
fn a_quota_may_be_reached_and_not_passed() {
    for (resources, parameters, imports, refusal) in [
        (500, 200, 200, None),
        (501, 0, 1, Some(Code::TemplateTooLarge)),
        (1, 201, 1, Some(Code::TemplateTooLarge)),
        (201, 0, 201, Some(Code::Unsupported)),
    ] {
        let root = json!({"Resources": section(resources), "Parameters": section(parameters)});
        let checked = check_counts(&root, &releasing(imports), Stage::Protect);
        assert_eq!(checked.err().map(|problem| problem.code), refusal, "{resources} {parameters} {imports}");
    }
}

#[test]
fn a_stack_too_full_for_a_trial_is_warned_of() {
    for (resources, imports, has_room) in [(498, 1, true), (499, 1, false), (500, 0, true)] {
        let root = json!({"Resources": section(resources)});
        let mut remarks = Remarks::default();
        assert_eq!(has_room_for_trial(&root, &releasing(imports), &mut remarks), has_room, "{resources}");
        assert_eq!(remarks.warnings.is_empty(), has_room);
    }
}

#[test]
fn only_crossing_the_end_of_mbr_is_warned_of() {
    for (from, to, warns) in [(8, 2047, false), (8, 2048, true), (2047, 4000, true), (2048, 4000, false)] {
        assert_eq!(warn_of_mbr("Web", from, to).is_some(), warns, "{from} to {to}");
    }
}

#[test]
fn each_status_has_its_way_out_and_none_is_a_command_that_deletes() {
    let busy = Some(Code::StackBusy);
    let broken = Some(Code::StackBroken);
    for (status, reason, refusal, command) in [
        ("UPDATE_ROLLBACK_COMPLETE", "", None, None),
        ("IMPORT_COMPLETE", "", None, None),
        ("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", "", busy, None),
        ("CREATE_FAILED", "", broken, None),
        ("DELETE_FAILED", "", broken, None),
        ("A_STATUS_OF_THE_FUTURE", "", broken, None),
        ("ROLLBACK_COMPLETE", "", broken, None),
        ("UPDATE_FAILED", "", broken, Some("rollback-stack --stack-name web")),
        ("IMPORT_ROLLBACK_FAILED", "", broken, Some("rollback-stack --stack-name web")),
        ("UPDATE_ROLLBACK_FAILED", "", broken, Some("continue-update-rollback --stack-name web")),
        (
            "UPDATE_ROLLBACK_FAILED",
            "The following resource(s) failed to update: [Data, Logs]. ",
            broken,
            Some("continue-update-rollback --stack-name web --resources-to-skip Data Logs"),
        ),
    ] {
        let stack =
            Stack { name: "web".into(), status: status.into(), status_reason: reason.into(), ..Stack::default() };
        let problem = check_status(&stack).err();
        assert_eq!(problem.as_ref().map(|problem| problem.code), refusal, "{status}");
        let printed = problem.and_then(|problem| problem.commands().next().map(ToString::to_string));
        assert_eq!(printed, command.map(|command| format!("aws cloudformation {command}")));
    }
}

#[test]
fn a_macro_is_refused_unless_it_always_expands_alike() {
    for (transform, logical_id, refusal) in [
        ("AWS::LanguageExtensions", "Topic", None),
        ("[AWS::LanguageExtensions, AWS::Serverless-2016-10-31]", "Topic", None),
        ("[AWS::LanguageExtensions, Count]", "Topic", Some(Code::Unsupported)),
        ("AWS::LanguageExtensions", "CfnInplaceMarker", Some(Code::RunOpen)),
    ] {
        let text = format!("Transform: {transform}\nResources:\n  {logical_id}:\n    Type: AWS::SNS::Topic\n");
        let checked = check_template(&Template::parse(&text).unwrap());
        assert_eq!(checked.err().map(|problem| problem.code), refusal, "{text}");
    }
}
