//! `deploy`, `apply --only-in-place`, `apply --cdk` and `lock`: any edit, and no server lost.

mod cdk;
mod exports;
mod flags;
mod generated;
mod hidden;
mod images;
mod in_place;
mod keep;
mod launch_disks;
mod lock;
mod loops;
mod named;
mod nested;
mod only_in_place;
mod original;
mod pipelines;
mod stopping;
mod unknowns;

use serde_json::{Value, json};

use crate::support::product::Outcome;
use crate::support::{Sandbox, members, text};

const WEB: &str = include_str!("web.yaml");
const IMAGE: &str = "/images/web";
const OLD_AMI: &str = "ami-11111111";
const ALARM: &str = "  Alarm: {Type: AWS::CloudWatch::Alarm, Properties: {Threshold: 90}}\nOutputs:\n";

/// The stack `web`, whose instance is `Web`.
fn deployed(template: &str) -> Sandbox {
    let sandbox = Sandbox::empty();
    sandbox.control("parameter", json!({"name": IMAGE, "value": OLD_AMI}));
    sandbox.deploy("web", template, &[]);
    sandbox
}

fn save(sandbox: &Sandbox, name: &str, text: &str) {
    std::fs::write(sandbox.home().join(name), text).unwrap();
}

fn arguments(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

/// There is no terminal, and no `--yes`.
fn deploy(sandbox: &Sandbox, template: &str, flags: &str) -> Outcome {
    save(sandbox, "new.yaml", template);
    sandbox.run(&arguments(&format!("deploy --template-file new.yaml --stack-name web --json {flags}")))
}

/// The error of a deployment that changes nothing and leaves nothing behind.
#[track_caller]
fn refused(sandbox: &Sandbox, template: &str, flags: &str) -> Value {
    let before = sandbox.state();
    let error = deploy(sandbox, template, flags).assert_exit(3).json()["error"].take();
    let after = sandbox.state();
    for section in ["stacks", "instances", "volumes", "change_sets"] {
        assert_eq!(after[section], before[section], "{section}");
    }
    error
}

fn with_alarm(template: &str) -> String {
    template.replace("Outputs:\n", ALARM)
}

/// A larger disk, a tag and an alarm.
fn mixed(template: &str) -> String {
    with_alarm(&template.replace("VolumeSize: 8", "VolumeSize: 16").replace("Value: shop", "Value: store"))
}

fn stored(sandbox: &Sandbox) -> String {
    text(&sandbox.stack("web")["template"])
}

/// How many operations the stack has had since it was created.
fn operations(sandbox: &Sandbox) -> usize {
    sandbox.stack("web")["history"].as_array().unwrap().len() - 1
}

fn root_size(sandbox: &Sandbox) -> Value {
    sandbox.volume(&sandbox.physical_id("web", "Web"), "/dev/xvda")["size"].take()
}

fn living_instances(sandbox: &Sandbox) -> Vec<String> {
    let state = sandbox.state();
    members(&state["instances"]).filter(|(_, it)| it["state"] != "terminated").map(|(id, _)| id.clone()).collect()
}

fn move_image(sandbox: &Sandbox, image: &str) {
    sandbox.control("parameter", json!({"name": IMAGE, "value": image}));
}

#[track_caller]
fn assert_no_run_is_open(sandbox: &Sandbox) {
    assert_eq!(sandbox.run(&["resume", "--json"]).assert_exit(0).json()["status"], "nothing_to_do");
}
