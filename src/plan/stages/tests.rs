use serde_json::json;

use super::{AffectedResources, ExpectedRows, Purpose, Stage, StageEdits, StageGuards, Write, widening};
use crate::ids::ChangeKey;
use crate::inspect::MARKER;
use crate::plan::policy::{DELETE, MODIFY, Policy, REPLACE};
use crate::template::{Path, apply_to_value};

/// A run that imports `Web` and updates the volume resource `Data`.
fn stage_edits() -> StageEdits {
    let write = |key: &str, volume: Option<&str>| {
        Write::new(ChangeKey::new(key.to_owned()), Vec::new(), volume.map(String::from))
    };
    let writes = vec![write("Web /dev/xvda", None), write("Web /dev/sdf", Some("Data"))];
    StageEdits { released: vec!["Web".into()], writes, ..StageEdits::default() }
}

/// `Record` has a value frozen, and `Maybe` is a topic that has a condition.
fn affected() -> AffectedResources {
    AffectedResources {
        rewritten: [("Record".into(), ["Value".into()].into())].into(),
        unnameable: [("Maybe".into(), "AWS::SNS::Topic".into())].into(),
        ..AffectedResources::default()
    }
}

#[test]
fn each_stage_has_its_rows_and_edits_nothing_else() {
    let [policy, rewrite, volume] = [Purpose::Policy, Purpose::Rewrite, Purpose::Volume].map(Some);
    let stage_edits = stage_edits();
    let affected = affected();
    let intended = stage_edits.intended();
    let aborted = stage_edits.untouched();
    for (stage, outcome, row, purposes) in [
        (Stage::Protect, &intended, ("Add", MARKER), [policy, rewrite, None]),
        (Stage::Release, &intended, ("Remove", "Web"), [None, None, None]),
        (Stage::Import, &intended, ("Import", "Web"), [None, None, None]),
        (Stage::Restore, &intended, ("Remove", MARKER), [policy, rewrite, volume]),
        (Stage::Restore, &aborted, ("Remove", MARKER), [policy, rewrite, None]),
    ] {
        let expected = ExpectedRows::new(&stage_edits, &affected, stage, outcome);
        assert_eq!(expected.required, [row], "{stage:?}");
        let members = [("Web", "DeletionPolicy"), ("Record", "Value"), ("Data", "Size")];
        assert_eq!(members.map(|(id, name)| expected.purpose(id, name)), purposes, "{stage:?}");
        assert_eq!(expected.purpose("Web", "BlockDeviceMappings"), None);
    }
}

#[test]
fn a_guard_denies_every_replacement_and_names_no_id_that_the_template_lacks() {
    let kinds =
        [("Web", "EC2::Instance"), ("Worker", "EC2::Instance"), ("Data", "EC2::Volume"), ("Record", "SSM::Parameter")];
    let mut root = json!({"Resources": {"Maybe": {"Type": "AWS::SNS::Topic", "Condition": "Perhaps"}}});
    for (id, kind) in kinds {
        root["Resources"][id] = json!({"Type": format!("AWS::{kind}")});
    }
    let stage_edits = stage_edits();
    let affected = affected();
    let guards =
        StageGuards { stage_edits: &stage_edits, affected: &affected, policy: None, root: &root, existing: [].into() };
    for (stage, modified, deleted, named) in [
        (Stage::Protect, "Web Record", "", "Data Worker"),
        (Stage::Release, "Web Record", "Web Record", "Data Worker"),
        (Stage::Restore, "Web Data Record", "Record", "Data Web Worker"),
    ] {
        let policy = Policy::parse(Some(&guards.body(stage, &stage_edits.intended())));
        let allowed = |action| {
            let found = kinds.iter().filter(|(id, kind)| policy.allows(action, id, &format!("AWS::{kind}")));
            Vec::from_iter(found.map(|(id, _)| *id)).join(" ")
        };
        assert_eq!([MODIFY, DELETE, REPLACE].map(allowed), [modified, deleted, ""], "{stage:?}");
        assert_eq!(Vec::from_iter(policy.named_by_user()).join(" "), named, "{stage:?}");
        let last = policy.own["Statement"].as_array().unwrap().last().unwrap();
        assert_eq!([&last["Effect"], &last["Action"][0], &last["Resource"]], ["Deny", REPLACE, "*"]);
    }
}

#[test]
fn a_parameter_is_widened_just_enough_for_its_new_value() {
    for (declared, widened) in [
        (json!({"MinValue": 8, "MaxValue": 100}), json!({"MinValue": 8, "MaxValue": 100})),
        (json!({"MaxValue": 50}), json!({"MaxValue": 100})),
        (json!({"MaxValue": "50"}), json!({"MaxValue": "100"})),
        (json!({"MinValue": 125}), json!({"MinValue": 100})),
        (json!({"MaxLength": 2}), json!({"MaxLength": 3})),
        (json!({"AllowedValues": [8, 16]}), json!({"AllowedValues": [8, 16, 100]})),
        (json!({"AllowedValues": ["8", "100"]}), json!({"AllowedValues": ["8", "100"]})),
        (json!({"AllowedPattern": "[0-9]+"}), json!({"AllowedPattern": "[0-9]+"})),
        (json!({"AllowedPattern": "[0-9]{2}"}), json!({"AllowedPattern": "[0-9]{2}|^100$"})),
    ] {
        assert_eq!(apply_to_value(&declared, &widening(&Path::default(), &declared, "100")).unwrap(), widened);
    }
}
