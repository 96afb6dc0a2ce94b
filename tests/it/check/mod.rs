//! `check`: offline, against stacks, and on each of the traps.

mod account;
mod advice;
mod assembly;
mod data;
pub mod differential;
mod instances;
mod nested;
mod offline;
mod output;
mod since;
mod stacks;
mod traps;

use std::path::Path;

use serde_json::Value;

use crate::support::product::{Outcome, Run};
use crate::support::{Sandbox, offline, text};

const WEB: &str = include_str!("web.yaml");
const LAST_LINE: &str = "            DeleteOnTermination: true\n";

const LAUNCHED: &str = "\
Resources:
  Launch:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData:
        ImageId: ami-11111111
        InstanceType: t3.micro
  Web:
    Type: AWS::EC2::Instance
    Properties:
      LaunchTemplate:
        LaunchTemplateId: !Ref Launch
        Version: !GetAtt Launch.LatestVersionNumber
";

const FOUR_SETTINGS: &str = "t3.micro
        DisableApiTermination: true
        EbsOptimized: true
        InstanceInitiatedShutdownBehavior: terminate
        Monitoring: {Enabled: true}";

const FROM_SSM: &str = "\
Parameters:
  Ami:
    Type: AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>
    Default: /images/web
Resources:
  Web:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: !Ref Ami
      InstanceType: t3.micro
";

#[track_caller]
fn edit(template: &str, from: &str, to: &str) -> String {
    assert!(template.contains(from), "no {from}");
    template.replacen(from, to, 1)
}

fn line_of(template: &str, piece: &str) -> usize {
    1 + template.lines().position(|line| line.contains(piece)).unwrap()
}

fn run_offline(home: &Path, old: &str, new: &str, flags: &[&str]) -> Outcome {
    std::fs::write(home.join("old.yaml"), old).unwrap();
    std::fs::write(home.join("new.yaml"), new).unwrap();
    Run::start(offline(home).args(["check", "--template", "new.yaml", "--against", "old.yaml"]).args(flags)).finish()
}

fn against(old: &str, new: &str, flags: &[&str]) -> Outcome {
    run_offline(tempfile::tempdir().unwrap().path(), old, new, &[flags, &["--json"]].concat())
}

/// Checks `new` against the stack `web`.
fn against_stack(sandbox: &Sandbox, new: &str, flags: &[&str]) -> Outcome {
    std::fs::write(sandbox.home().join("new.yaml"), new).unwrap();
    sandbox.run(&[&["check", "--stack", "web", "--template", "new.yaml", "--json"], flags].concat())
}

fn as_it_stands(sandbox: &Sandbox) -> Outcome {
    sandbox.run(&["check", "--stack", "web", "--json"])
}

fn deployed(template: &str) -> Sandbox {
    let sandbox = Sandbox::empty();
    sandbox.control("parameter", serde_json::json!({"name": "/images/web", "value": "ami-11111111"}));
    sandbox.deploy("web", template, &[]);
    sandbox
}

#[track_caller]
fn findings(outcome: &Outcome) -> Vec<Value> {
    outcome.json()["findings"].as_array().unwrap_or_else(|| panic!("{}", outcome.stderr)).clone()
}

/// Each as `severity code`. The exit code must agree with them.
#[track_caller]
fn codes(outcome: &Outcome) -> Vec<String> {
    let found = findings(outcome);
    let has_error = found.iter().any(|finding| finding["severity"] == "error");
    assert_eq!(outcome.code, if has_error { 3 } else { 0 }, "{}", outcome.stderr);
    found.iter().map(|finding| format!("{} {}", text(&finding["severity"]), text(&finding["code"]))).collect()
}

#[track_caller]
fn assert_silent(outcome: &Outcome) {
    assert!(codes(outcome).is_empty(), "{}", outcome.stdout);
}

/// All that the findings say, for looking up a phrase.
fn said(outcome: &Outcome) -> String {
    Value::from(findings(outcome)).to_string()
}

fn save(home: &Path, name: &str, text: &str) {
    let path = home.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}

/// Each change as `name action judgement`.
fn account(outcome: &Outcome) -> Vec<String> {
    let changes = outcome.json()["changes"].as_array().unwrap().clone();
    let line = |change: &Value| {
        let mut name = Vec::from_iter(change["nested_in"].as_array().unwrap().iter().map(text));
        name.push(text(&change["resource"]));
        format!("{} {} {}", name.join("/"), text(&change["action"]), text(&change["judgement"]))
    };
    let mut lines = Vec::from_iter(changes.iter().map(line));
    lines.sort();
    lines
}

/// Runs an advised command as a shell would.
#[track_caller]
fn run_printed(sandbox: &Sandbox, command: &Value) -> Outcome {
    let words = shlex::split(&text(command)).unwrap();
    assert_eq!(words[0], "cfn-inplace");
    sandbox.run(&Vec::from_iter(words[1..].iter().map(String::as_str).chain(["--yes"]))).assert_exit(0)
}
