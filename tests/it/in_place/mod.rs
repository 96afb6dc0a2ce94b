//! `apply`, `add-volume` and `security-groups`: the other edits that would replace an instance.

mod add_volume;
mod apply;
mod security_groups;

use serde_json::{Value, json};

use crate::support::product::Outcome;
use crate::support::{Sandbox, text};

const TEMPLATE: &str = include_str!("web.yaml");

fn deployed(template: &str) -> Sandbox {
    let sandbox = Sandbox::empty();
    sandbox.deploy("web", template, &[]);
    sandbox
}

fn run(sandbox: &Sandbox, command: &str, args: &[&str]) -> Outcome {
    sandbox.run(&[&[command, "--stack", "web", "--yes", "--json"], args].concat())
}

fn refusal(sandbox: &Sandbox, command: &str, args: &[&str]) -> Value {
    let before = sandbox.stack("web");
    let error = run(sandbox, command, args).assert_exit(3).json()["error"].take();
    assert_eq!(sandbox.stack("web"), before);
    error
}

/// Kills the command once EC2 has carried out its first `action`, and aborts the run.
fn abort_after(sandbox: &Sandbox, action: &str, command: &str, args: &[&str]) {
    sandbox.control("fault", json!({"effect": "hold_after", "action": action, "writes_only": true}));
    drop(sandbox.run_until_held(&[&[command, "--stack", "web", "--yes"], args].concat()).unwrap());
    sandbox.control("clear-faults", json!({}));
    sandbox.run(&["abort"]).assert_exit(0);
}

fn stored(sandbox: &Sandbox) -> String {
    text(&sandbox.stack("web")["template"])
}

fn disk(sandbox: &Sandbox, device: &str) -> Value {
    sandbox.volume(&sandbox.physical_id("web", "Web"), device)
}

fn volume_count(sandbox: &Sandbox) -> usize {
    sandbox.state()["volumes"].as_object().unwrap().values().filter(|volume| volume["state"] != "deleted").count()
}

/// Asserts that the instance's only interface has just these groups of the stack.
#[track_caller]
fn assert_groups(sandbox: &Sandbox, names: &[&str]) {
    let mut expected: Vec<_> = names.iter().map(|name| sandbox.physical_id("web", name)).collect();
    let state = sandbox.state();
    let interface = state["interfaces"].as_object().unwrap().values().next().unwrap();
    let mut actual: Vec<_> = interface["groups"].as_array().unwrap().iter().map(text).collect();
    expected.sort();
    actual.sort();
    assert_eq!(actual, expected);
}
