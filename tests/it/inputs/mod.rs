//! No value is rewritten, no secret is shown, no output is lost in silence, and no input costs more than it should.

#[cfg(unix)]
mod commands;
#[cfg(target_os = "linux")]
mod costs;
#[cfg(target_os = "linux")]
mod output;
mod secrets;

use serde_json::{Value, json};

use crate::resize::scene::assert_mentions;
use crate::support::Sandbox;
use crate::support::product::{Outcome, Run};

const WEB: &str = "Parameters:
  Size: {Type: Number, Default: 8}
  Note: {Type: String, Default: none}
Resources:
  Web:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: ami-11111111
      BlockDeviceMappings: [{DeviceName: /dev/xvda, Ebs: {VolumeSize: !Ref Size}}]
";

fn deployed() -> Sandbox {
    let sandbox = Sandbox::empty();
    sandbox.deploy("web", WEB, &[]);
    sandbox
}

fn save(sandbox: &Sandbox, name: &str, text: &str) {
    let path = sandbox.home().join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}

fn run(sandbox: &Sandbox, line: &str) -> Outcome {
    sandbox.run(&Vec::from_iter(line.split_whitespace()))
}

/// Runs `script` in a shell that finds the binary as `cfn-inplace`.
#[cfg(unix)]
fn in_a_shell(sandbox: &Sandbox, script: &str) -> Outcome {
    let binary = sandbox.command(&[]).get_program().to_owned();
    let link = sandbox.home().join("bin/cfn-inplace");
    std::fs::create_dir_all(link.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(binary, link).ok();
    Run::start(sandbox.client("sh").args(["-c", &format!("PATH=$HOME/bin:$PATH\n{script}")])).finish()
}

#[test]
fn bare_values_reach_the_stack_as_they_are_written() {
    let sandbox = deployed();
    save(&sandbox, "web.yaml", &format!("{WEB}      Tags: [{{Key: Note, Value: !Ref Note}}]\n"));
    for value in ["1.10", "012345670123", "22:22", "yes"] {
        save(&sandbox, "prod.yaml", &format!("Note: {value}\n"));
        run(&sandbox, "deploy --stack web --template web.yaml --parameters-file prod.yaml").assert_exit(0);
        assert_eq!(sandbox.stack("web")["parameters"]["Note"]["value"], value);
    }
}

#[test]
fn a_stack_that_cannot_be_described_hides_no_other() {
    let sandbox = deployed();
    sandbox.deploy("odd", WEB, &[("Note", "a\u{1b}b")]);
    let listing = run(&sandbox, "list --json").assert_exit(1).json();
    assert_eq!((&listing["volumes"][0]["stack"], &listing["unreadable"][0]["stack"]), (&json!("web"), &json!("odd")));
    let report: Value = run(&sandbox, "check --all-stacks --json").assert_exit(1).json();
    assert_eq!((&report["stacks_checked"], &report["unreadable"][0]["stack"]), (&json!(1), &json!("odd")));
}
