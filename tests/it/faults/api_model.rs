//! The sandbox takes whatever it understands. botocore's model of each API says what AWS takes.

use serde_json::{Value, json};

use super::mishap::with;
use super::scenario;
use crate::hazards::limits::{with_dependents, with_instances};
use crate::support::Sandbox;
use crate::support::product::{Outcome, Run};

fn validate(calls: &[Value]) -> Outcome {
    let sandbox = Sandbox::empty();
    std::fs::write(sandbox.home().join("calls.json"), json!(calls).to_string()).unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/validate_calls.py");
    Run::start(sandbox.client("python3").args([script, "calls.json"])).finish()
}

#[test]
#[ignore = "needs botocore"]
fn every_request_fits_the_model_of_its_api() {
    let mut calls = Vec::new();
    for scenario in scenario::all() {
        with(&scenario, |operator| {
            operator.expect_success(&scenario.command_line());
            calls.extend(operator.sandbox.calls());
        });
    }
    for scene in [with_dependents(490), with_instances(200)] {
        scene.done("resize --all --size 16 --s3-bucket deployments");
        calls.extend(scene.calls());
    }
    let alarmed = crate::hazards::limits::with_alarm();
    alarmed.done("resize --size 16");
    alarmed.run(&["selftest", "--yes", "--under-policy"]).assert_exit(0);
    alarmed.run(&["check", "--all-stacks"]);
    calls.extend(alarmed.calls());
    let outcome = validate(&calls).assert_exit(0);
    assert_eq!(outcome.stdout, format!("{} calls fit\n", calls.len()));
}

#[test]
#[ignore = "needs botocore"]
fn a_request_that_does_not_fit_is_found() {
    let mut many = json!({"StackName": "web", "ChangeSetName": "a"});
    for n in 1..=201 {
        for member in
            ["ResourceType", "LogicalResourceId", "ResourceIdentifier.entry.1.key", "ResourceIdentifier.entry.1.value"]
        {
            many[format!("ResourcesToImport.member.{n}.{member}")] = "a".into();
        }
    }
    let cases = [
        ("UpdateStack", json!({"StackName": "web", "StackPolicyDuringUpdateBody": "x".repeat(16_385)}), "16384"),
        ("CreateChangeSet", many, "200"),
        ("CreateChangeSet", json!({"StackName": "web"}), "ChangeSetName is missing"),
        ("CreateChangeSet", json!({"StackName": "web", "ChangeSetName": "1_"}), "does not match"),
        ("GetTemplate", json!({"TemplateStage": "Raw"}), "is none of"),
        ("GetTemplate", json!({"Stack": "web"}), "Stack is not"),
    ];
    for (action, params, complaint) in cases {
        let outcome =
            validate(&[json!({"service": "cloudformation", "action": action, "params": params})]).assert_exit(1);
        assert!(outcome.stdout.contains(complaint), "{outcome:?}");
    }
}
