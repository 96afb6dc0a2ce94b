//! RUNBOOK.md, run as written with the AWS CLI against the sandbox.

use std::fs;

use serde_json::json;

use crate::resize::scene::words;
use crate::resize::stopping::wait_until;
use crate::support::product::{Outcome, Run};
use crate::support::{DEMO_STACK, Sandbox, text};

const STACK: &str = "web";

/// Runs the first `count` blocks that are marked `language`, under `sh -e`.
pub fn follow(sandbox: &Sandbox, stack: &str, language: &str, count: usize) -> Outcome {
    follow_under("sh", sandbox, stack, language, count)
}

fn follow_under(shell: &str, sandbox: &Sandbox, stack: &str, language: &str, count: usize) -> Outcome {
    let directory = sandbox.home().join("out");
    let runbook = fs::read_to_string(directory.join("RUNBOOK.md")).unwrap();
    let opening = format!("```{language}\n");
    let blocks = runbook.split(&opening).skip(1).map(|rest| rest.split_once("\n```").unwrap().0);
    let mut outcome = None;
    for block in blocks.take(count) {
        let mut shell = sandbox.client(shell);
        shell.args(["-e", "-c", block]).current_dir(&directory);
        shell.envs([("STACK", stack), ("BUCKET", "deployments"), ("POLL_SECONDS", "0")]);
        if outcome.insert(Run::start(&mut shell).finish()).code != 0 {
            break;
        }
    }
    outcome.expect("the runbook has no such block")
}

fn render(sandbox: &Sandbox, name: &str, template: &str, flags: &[&str]) {
    fs::write(sandbox.home().join(name), template).unwrap();
    sandbox.run(&[&["render", "--template", name, "--out", "out"], flags].concat()).assert_exit(0);
}

fn demo_template(sandbox: &Sandbox) -> String {
    text(&sandbox.stack(DEMO_STACK)["template"])
}

#[test]
#[ignore = "needs the AWS CLI"]
fn an_ami_that_has_moved_stays_frozen() {
    let sandbox = Sandbox::demo();
    let baseline = sandbox.baseline();
    render(&sandbox, "db.yaml", &demo_template(&sandbox), &["--device", "xvda=+20", "--device", "sdf=300"]);
    follow(&sandbox, DEMO_STACK, "sh", usize::MAX).assert_exit(0);
    baseline.assert_promises(&["Database", "DataVolume"]);
    let instance = sandbox.physical_id(DEMO_STACK, "Database");
    assert_eq!(["/dev/xvda", "/dev/sdf"].map(|device| sandbox.volume(&instance, device)["size"].take()), [40, 300]);
    assert!(demo_template(&sandbox).contains("ImageId: \"ami-"));
}

#[test]
#[ignore = "needs the AWS CLI"]
fn a_large_transformed_template_that_follows_ssm_ends_as_the_users_text() {
    let template = json!({
        "Transform": "AWS::LanguageExtensions",
        "Metadata": {"Padding": "x".repeat(52_000)},
        "Parameters": {
            "Key": {"Type": "String", "NoEcho": true},
            "Zones": {"Type": "AWS::SSM::Parameter::Value<List<String>>", "Default": "/zones"},
        },
        "Resources": {
            "Web": {"Type": "AWS::EC2::Instance", "Properties": {
                "ImageId": "{{resolve:ssm:/image}}",
                "UserData": {"Fn::Base64": {"Fn::Sub": "${Key} {{resolve:ssm:/${AWS::StackName}/release}} é"}},
            }},
            "Alarm": {"Type": "Custom::Alarm", "Properties": {"On": {"Ref": "Web"}, "Zones": {"Ref": "Zones"}}},
        },
    });
    let (sandbox, template) = (Sandbox::empty(), format!("{template:#}"));
    sandbox.control("parameter", json!({"name": "/image"}));
    sandbox.control("parameter", json!({"name": "/web/release", "value": "1.2"}));
    sandbox.control("parameter", json!({"name": "/zones", "value": "a,b"}));
    sandbox.deploy(STACK, &template, &[("Key", "hunter2")]);
    let baseline = sandbox.baseline();
    render(&sandbox, "web.json", &template, &["--size", "40"]);
    follow(&sandbox, STACK, "sh", usize::MAX).assert_exit(0);
    baseline.assert_promises(&["Web"]);
    let restore = fs::read_to_string(sandbox.home().join("out/restore.json")).unwrap();
    assert_eq!(sandbox.stack(STACK)["template"], restore.replace("@PLACEHOLDER-Web-RootDevice@", "/dev/xvda"));
    assert_eq!(sandbox.volume(&sandbox.physical_id(STACK, "Web"), "/dev/xvda")["size"], 40);
}

const PLAIN: &str = "\
Parameters:
  Size: {Type: Number, Default: 8}
Resources:
  Web:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: ami-12345678
      BlockDeviceMappings: [{DeviceName: /dev/xvda, Ebs: {VolumeSize: !Ref Size}}]
      UserData: !Base64 first
";

#[test]
#[ignore = "needs the AWS CLI"]
fn a_saved_plan_needs_no_placeholder_and_a_refused_modification_has_a_way_back() {
    let sandbox = Sandbox::empty();
    sandbox.deploy(STACK, PLAIN, &[]);
    let baseline = sandbox.baseline();
    sandbox.run(&["resize", "--stack", STACK, "--size", "40", "--plan-out", "plan.json"]).assert_exit(0);
    let rendered = sandbox.run(&["render", "--plan", "plan.json", "--out", "out", "--json"]).assert_exit(0).json();
    assert_eq!(rendered["placeholders"], json!([]));
    let volume = sandbox.volume(&sandbox.physical_id(STACK, "Web"), "/dev/xvda");
    sandbox.control("volume", json!({"id": volume["id"], "used": 4}));
    assert!(follow(&sandbox, STACK, "sh", usize::MAX).stderr.contains("ModifyVolume"));
    follow(&sandbox, STACK, "text", usize::MAX).assert_exit(0);
    baseline.assert_promises(&["Web"]);
    assert_eq!(sandbox.stack(STACK)["template"], PLAIN);
}

#[test]
#[ignore = "needs the AWS CLI"]
fn a_wrong_default_or_another_template_stops_it_before_any_change() {
    let sandbox = Sandbox::empty();
    sandbox.deploy(STACK, PLAIN, &[("Size", "30")]);
    for (template, size, cause) in [
        (PLAIN.to_owned(), "+5", "Size is \"30\""),
        (PLAIN.replace("first", "second"), "40", "not what the stack has"),
        (format!("{PLAIN}Outputs: {{New: {{Value: a}}}}\n"), "40", "not what the stack has"),
    ] {
        render(&sandbox, "web.yaml", &template, &["--size", size]);
        let stopped = follow(&sandbox, STACK, "sh", usize::MAX).assert_exit(1);
        assert!(stopped.stderr.contains(cause), "{}", stopped.stderr);
    }
    assert_eq!(sandbox.writes(), ["CreateChangeSet", "DeleteChangeSet"].repeat(2));
}

#[test]
#[ignore = "needs the AWS CLI"]
fn an_instance_without_retain_is_not_released() {
    let sandbox = Sandbox::empty();
    sandbox.deploy(STACK, PLAIN, &[]);
    let baseline = sandbox.baseline();
    render(&sandbox, "web.yaml", PLAIN, &["--size", "40"]);
    for file in ["out/protect.yaml", "out/trial.yaml"].map(|name| sandbox.home().join(name)) {
        fs::write(&file, fs::read_to_string(&file).unwrap().replace("Retain", "Delete")).unwrap();
    }
    assert!(follow(&sandbox, STACK, "sh", 4).assert_exit(1).stderr.contains("does not promise to retain Web"));
    baseline.assert_instances_unharmed();
}

#[test]
#[ignore = "needs the AWS CLI"]
fn a_json_template_whose_ami_has_moved_is_recognised() {
    let template = json!({
        "Description": "Café",
        "Parameters": {"Ami": {"Type": "AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>", "Default": "/aws/service/ami"}},
        "Resources": {"Web": {"Type": "AWS::EC2::Instance", "Properties": {"ImageId": {"Ref": "Ami"}, "Tags": []}}},
    });
    let (sandbox, template) = (Sandbox::empty(), template.to_string());
    sandbox.deploy(STACK, &template, &[]);
    sandbox.control("parameter", json!({"name": "/aws/service/ami"}));
    render(&sandbox, "web.json", &template, &["--size", "40"]);
    follow(&sandbox, STACK, "sh", 1).assert_exit(0);
}

#[test]
#[ignore = "needs the AWS CLI"]
fn release_is_refused_after_a_deployment_that_came_behind_its_preview() {
    let sandbox = Sandbox::empty();
    sandbox.deploy(STACK, PLAIN, &[]);
    render(&sandbox, "web.yaml", PLAIN, &["--size", "40"]);
    let baseline = sandbox.baseline();
    sandbox.control("fault", json!({"effect": "hold_before", "action": "UpdateStack", "nth": 2}));
    let stopped = std::thread::scope(|scope| {
        let runbook = scope.spawn(|| follow(&sandbox, STACK, "sh", usize::MAX));
        wait_until(|| sandbox.is_holding());
        sandbox.try_deploy(STACK, PLAIN, &[], &[]).unwrap();
        sandbox.control("release", json!({}));
        runbook.join().unwrap()
    });
    assert!(stopped.code != 0 && stopped.stderr.contains("CfnInplaceInterlock"), "{stopped:?}");
    baseline.assert_promises(&["Web"]);
}

#[test]
#[ignore = "needs the AWS CLI"]
fn a_wait_ends() {
    let sandbox = Sandbox::empty();
    sandbox.deploy(STACK, PLAIN, &[]);
    render(&sandbox, "web.yaml", PLAIN, &["--size", "40"]);
    sandbox.control("stack-status", json!({"stack": STACK, "status": "UPDATE_IN_PROGRESS"}));
    let mut shell = sandbox.client("sh");
    shell.args(["-ec", "cd out; . ./helpers.sh; await_stack UPDATE_COMPLETE"]);
    let outcome = Run::start(shell.envs([("STACK", STACK), ("TIMEOUT_SECONDS", "0")])).finish().assert_exit(1);
    assert!(outcome.stderr.contains("gave up waiting"), "{outcome:?}");
}

#[test]
#[ignore = "needs the AWS CLI"]
fn it_stops_until_each_nested_stack_with_an_instance_is_locked() {
    let sandbox = Sandbox::empty();
    let url = sandbox.upload("child.yaml", PLAIN);
    let child = format!("  Child: {{Type: AWS::CloudFormation::Stack, Properties: {{TemplateURL: '{url}'}}}}\n");
    let application = format!("  App: {{Type: AWS::Serverless::Application, Properties: {{Location: '{url}'}}}}\n");
    let template = format!("Transform: AWS::Serverless-2016-10-31\n{PLAIN}{child}{application}");
    sandbox.deploy(STACK, &template, &[]);
    render(&sandbox, "web.yaml", &template, &["--size", "40"]);
    let advice = |lead: &str| {
        let stopped = follow(&sandbox, STACK, "sh", usize::MAX).assert_exit(1).stderr;
        assert!(!sandbox.writes().iter().any(|action| action == "CreateChangeSet"));
        stopped.lines().find_map(|line| line.trim().strip_prefix(lead)).expect(&stopped).to_owned()
    };
    sandbox.run(&words(&(advice("With the tool: cfn-inplace ") + " --yes"))).assert_exit(0);
    Run::start(sandbox.client("sh").args(["-c", &advice("Without it: ")])).finish().assert_exit(0);
    let baseline = sandbox.baseline();
    follow(&sandbox, STACK, "sh", usize::MAX).assert_exit(0);
    baseline.assert_instances_unharmed();
    assert_eq!(sandbox.volume(&sandbox.physical_id(STACK, "Web"), "/dev/xvda")["size"], 40);
}

#[test]
#[ignore = "needs the AWS CLI"]
fn it_stops_at_a_data_disk_that_volumes_does_not_list() {
    let listed = "      Volumes: [{Device: /dev/sdf, VolumeId: !Ref Data}]
  Data: {Type: AWS::EC2::Volume, Properties: {AvailabilityZone: us-east-1a, Size: 10}}\n";
    let with_launch_disk = PLAIN.replace("Size}}]", "Size}}, {DeviceName: /dev/sdb, Ebs: {VolumeSize: 9}}]");
    for (server, exit) in [(PLAIN, 0), (&with_launch_disk, 1)] {
        let sandbox = Sandbox::empty();
        let template = format!("{server}{listed}");
        sandbox.deploy(STACK, &template, &[]);
        render(&sandbox, "web.yaml", &template, &["--device", "/dev/xvda", "--size", "40"]);
        let outcome = follow(&sandbox, STACK, "sh", 1).assert_exit(exit);
        assert_eq!(outcome.stderr.contains("could detach them"), exit == 1, "{outcome:?}");
    }
}

#[test]
#[ignore = "needs the AWS CLI and zsh"]
fn under_zsh_it_stops_at_an_error_or_drift_and_otherwise_runs_to_its_end() {
    let sandbox = Sandbox::empty();
    let url = sandbox.upload("child.yaml", "Resources: {Topic: {Type: AWS::SNS::Topic}}\n");
    let child = |id| format!("  {id}: {{Type: AWS::CloudFormation::Stack, Properties: {{TemplateURL: '{url}'}}}}\n");
    let template = format!("{PLAIN}{}{}", child("A"), child("B"));
    sandbox.deploy(STACK, &template, &[]);
    let web = sandbox.physical_id(STACK, "Web");
    render(&sandbox, "web.yaml", &template, &["--size", "40"]);
    let follow = || follow_under("zsh", &sandbox, STACK, "sh", usize::MAX);

    sandbox.control("fault", json!({"effect": "deny", "action": "GetStackPolicy", "times": 0}));
    assert_ne!(follow().code, 0);
    sandbox.control("clear-faults", json!({}));
    sandbox.control("drift", json!({"id": web, "user_data": "YnkgaGFuZA=="}));
    assert!(follow().assert_exit(1).stderr.contains("has drifted in /UserData"));
    assert_eq!(sandbox.writes(), [""; 0]);

    sandbox.control("drift", json!({"id": web, "user_data": "Zmlyc3Q="}));
    let baseline = sandbox.baseline();
    follow().assert_exit(0);
    baseline.assert_instances_unharmed();
    assert_eq!(sandbox.volume(&web, "/dev/xvda")["size"], 40);
    assert_eq!(sandbox.locked(STACK), ["Web"]);
}
