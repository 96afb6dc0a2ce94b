use serde_json::json;

use super::*;
use crate::aws::Detail;

/// `Web` is released, and `Mount` refers to it.
fn plan() -> Plan {
    serde_json::from_value(json!({
        "workflow": "resize",
        "stack": { "name": "s", "id": "s", "account": "1", "region": "r", "partition": "aws", "capabilities": [], "has_role": false },
        "servers": [{ "logical_id": "Web", "instance_id": "i-1", "is_windows": false }],
        "changes": [],
        "recipe": { "released": ["Web"], "frozen": [], "writes": [], "parameters": [] },
        "reach": {
            "rewritten": { "Mount": ["InstanceId"], "Web": ["BlockDeviceMappings"] }, "dependents": ["Mount", "Alarm"],
            "nested": [], "has_dynamic_references": false, "moving_outputs": [],
        },
        "trial_import": false, "options": {}, "owner_advice": [], "notes": [], "warnings": [],
    }))
    .unwrap()
}

fn row(action: &str, id: &str) -> Row {
    Row { action: action.into(), logical_id: id.into(), ..Row::default() }
}

fn modify(id: &str, replacement: &str, property: &str, source: &str) -> Row {
    let recreation = if replacement == "False" { "Never" } else { "Always" };
    let attribute = if property.ends_with("Policy") { property } else { "Properties" };
    let detail = Detail {
        attribute: attribute.into(),
        name: property.into(),
        recreation: recreation.into(),
        source: source.into(),
        ..Detail::default()
    };
    Row { replacement: replacement.into(), details: vec![detail], ..row("Modify", id) }
}

fn clearance(stage: Stage, rows: Vec<Row>) -> Option<Clearance> {
    let preview = ChangeSet { status: "CREATE_COMPLETE".into(), rows, ..ChangeSet::default() };
    Gate::new(&plan(), stage, &Outcome::default()).judge(&preview).ok()
}

fn protect(other: Row) -> Option<Clearance> {
    clearance(Stage::Protect, vec![row("Add", MARKER), other])
}

#[test]
fn what_was_planned_is_safe() {
    assert_eq!(protect(modify("Web", "False", "DeletionPolicy", "DirectModification")), Some(Clearance::Safe));
    assert_eq!(protect(modify("Mount", "False", "InstanceId", "DirectModification")), Some(Clearance::Safe));
}

#[test]
fn a_possible_replacement_of_what_keeps_its_value_is_guarded() {
    for replacement in ["Conditional", "True"] {
        assert_eq!(
            protect(modify("Mount", replacement, "InstanceId", "DirectModification")),
            Some(Clearance::Doubtful)
        );
        assert_eq!(protect(modify("Alarm", replacement, "AlarmName", "ResourceReference")), Some(Clearance::Doubtful));
    }
}

#[test]
fn any_other_row_stops_the_run() {
    for other in [
        modify("Web", "True", "ImageId", "DirectModification"),
        modify("Web", "False", "InstanceType", "ParameterReference"),
        modify("Web", "Conditional", "BlockDeviceMappings", "DirectModification"),
        modify("Web", "Conditional", "DeletionPolicy", "DirectModification"),
        modify("Mount", "False", "Device", "DirectModification"),
        modify("Alarm", "False", "Threshold", "DirectModification"),
        modify("Other", "False", "Tags", "ResourceAttribute"),
        row("Modify", "Other"),
        row("Remove", "Mount"),
        row("Add", "Other"),
        Row::default(),
    ] {
        assert_eq!(protect(other.clone()), None, "{other:?}");
    }
    assert_eq!(clearance(Stage::Protect, Vec::new()), None);
}

#[test]
fn a_release_needs_retain_on_the_planned_instance() {
    let release = |policy: &str, id: &str| {
        clearance(
            Stage::Release,
            vec![Row { policy_action: policy.into(), physical_id: id.into(), ..row("Remove", "Web") }],
        )
    };
    assert_eq!(release("Retain", "i-1"), Some(Clearance::Safe));
    assert_eq!([release("Delete", "i-1"), release("", "i-1"), release("Retain", "i-2")], [None; 3]);
}

#[test]
fn an_import_may_modify_nothing() {
    assert_eq!(clearance(Stage::Import, vec![row("Import", "Web")]), Some(Clearance::Safe));
    let frozen = modify("Mount", "False", "InstanceId", "DirectModification");
    assert_eq!(clearance(Stage::Import, vec![row("Import", "Web"), frozen]), None);
}

#[test]
fn a_frozen_value_that_is_not_the_deployed_one_stops_the_run() {
    let check = |before: &str, after: &str| {
        let mut frozen = modify("Mount", "False", "InstanceId", "DirectModification");
        (frozen.details[0].before, frozen.details[0].after) = (Some(before.into()), Some(after.into()));
        let plan = plan();
        let outcome = Outcome::default();
        let gate = Gate::new(&plan, Stage::Protect, &outcome);
        gate.check_values(&ChangeSet { rows: vec![frozen], ..ChangeSet::default() }).is_ok()
    };
    assert!(check("i-1", "i-1") && check("i-1", "{{changeSet:KNOWN_AFTER_APPLY}}") && !check("i-1", "i-2"));
}
