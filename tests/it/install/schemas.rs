//! Real output and real files, against the committed schemas.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::in_project;
use crate::support::{DEMO_STACK, Sandbox, text};

const RESIZE: &str = "resize --stack orders-db --size +10";

fn read(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Stricter than the schema itself: a top-level field that it does not describe is an error too.
fn validate(file: &str, pointer: &str, value: &Value) -> Result<(), String> {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:committed", read(&in_project(file))).unwrap();
    let strict = json!({"$ref": format!("urn:committed#{pointer}"), "unevaluatedProperties": false});
    compiler.add_resource("urn:strict", strict).unwrap();
    let schema = compiler.compile("urn:strict", &mut schemas).unwrap();
    schemas.validate(value, schema).map_err(|error| format!("{error:#}\nin {value:#}"))
}

fn validate_output(command: &str, output: &Value) -> Result<(), String> {
    validate("schemas/output.schema.json", &format!("/$defs/{command}"), output)
}

/// Runs `line` with `--json`, and validates what it prints.
#[track_caller]
fn expect(sandbox: &Sandbox, line: &str, status: &str) -> Value {
    let args = Vec::from_iter(line.split(' ').chain(["--json", "--yes"]));
    let outcome = sandbox.run(&args);
    let output = outcome.json();
    assert_eq!((text(&output["status"]), &output["exit_code"]), (status.into(), &json!(outcome.code)), "{output:#}");
    validate_output(args[0], &output).unwrap_or_else(|error| panic!("{line}: {error}"));
    output
}

#[track_caller]
fn assert_valid_file(schema: &str, path: &Path) {
    validate(schema, "", &read(path)).unwrap_or_else(|error| panic!("{error}"));
}

#[test]
fn a_plan_a_run_and_their_files_are_valid() {
    let sandbox = Sandbox::demo();
    expect(&sandbox, &format!("{RESIZE} --grow-filesystem --plan-out plan.json"), "planned");
    assert_valid_file("schemas/plan.schema.json", &sandbox.home().join("plan.json"));
    let mut report = expect(&sandbox, "resize --plan plan.json", "done");
    assert_valid_file("state/state.schema.json", &Path::new(&text(&report["run"]["directory"])).join("state.json"));
    expect(&sandbox, "status", "done");
    expect(&sandbox, &format!("grow-filesystem --stack {DEMO_STACK} --dry-run"), "planned");

    report["run"]["open"] = "no".into();
    assert!(validate_output("resize", &report).is_err());
}

#[test]
fn an_open_run_and_the_commands_that_end_it_are_valid() {
    for (command, loses_state) in [("resume", false), ("abort", false), ("recover", true)] {
        let sandbox = Sandbox::demo();
        sandbox.control("fault", json!({"effect": "expired_token", "action": "ExecuteChangeSet", "nth": 2}));
        let open = expect(&sandbox, RESIZE, "open");
        let directory = text(&open["run"]["directory"]);
        assert_valid_file("state/state.schema.json", &Path::new(&directory).join("state.json"));
        if loses_state {
            fs::remove_dir_all(directory).unwrap();
        }
        expect(&sandbox, &format!("status --stack {DEMO_STACK}"), "done");
        expect(&sandbox, &format!("{command} --stack {DEMO_STACK}"), "done");
    }
}

#[test]
fn the_other_commands_are_valid() {
    let sandbox = Sandbox::demo();
    expect(&sandbox, &format!("{RESIZE} --volume-only"), "done");
    expect(&sandbox, &format!("sync --stack {DEMO_STACK}"), "done");
    expect(&sandbox, &format!("check --stack {DEMO_STACK}"), "done");
    fs::write(sandbox.home().join("web.yaml"), text(&sandbox.stack(DEMO_STACK)["template"])).unwrap();
    expect(&sandbox, "render --template web.yaml --size 100 --out stages", "done");
    expect(&sandbox, "iam-policy", "done");
    expect(&sandbox, "selftest", "done");
    expect(&sandbox, "generate reference", "done");
    expect(&sandbox, "generate schemas --out schemas", "done");
}

#[test]
fn early_endings_are_valid() {
    let sandbox = Sandbox::demo();
    expect(&sandbox, "resize --no-such-flag", "usage");
    expect(&sandbox, &format!("resize --stack {DEMO_STACK} --size 8"), "refused");
    expect(&sandbox, &format!("resize --stack {DEMO_STACK} --size 20"), "nothing_to_do");
}

#[test]
fn the_frozen_samples_are_valid() {
    assert_valid_file("schemas/plan.schema.json", &in_project("state/v1/plan.json"));
    let run = fs::read_dir(in_project("state/v1/runs")).unwrap().next().unwrap().unwrap();
    assert_valid_file("state/state.schema.json", &run.path().join("state.json"));
}

#[test]
fn a_fleet_and_its_files_are_valid() {
    let sandbox = Sandbox::demo();
    let resize = "resize --all-stacks --size +10";
    expect(&sandbox, &format!("{resize} --dry-run"), "planned");
    sandbox.control("fault", json!({"effect": "expired_token", "action": "ExecuteChangeSet", "nth": 2}));
    let directory = sandbox.home().join("state").join(text(&expect(&sandbox, resize, "open")["fleet"]["id"]));
    assert_valid_file("state/fleet.schema.json", &directory.join("fleet.json"));
    assert_valid_file("state/fleet-plan.schema.json", &directory.join("plan.json"));
    for line in ["status", "list", "resume"] {
        expect(&sandbox, line, "done");
    }
    expect(&sandbox, "sync --all-stacks", "nothing_to_do");
}
