//! `iam-policy`, with the sandbox enforcing what it prints.

use std::collections::BTreeSet;
use std::fs;

use regex::Regex;
use serde_json::{Value, json};

use crate::support::product::Run;
use crate::support::{DEMO_STACK, REGION, Sandbox, offline, text};

const STACK: &str = "web";
const WEB: &str = "\
Resources:
  Old: {Type: AWS::EC2::SecurityGroup, Properties: {GroupDescription: old}}
  New: {Type: AWS::EC2::SecurityGroup, Properties: {GroupDescription: new}}
  Web:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: '{{resolve:ssm:/aws/service/image}}'
      NetworkInterfaces: [{DeviceIndex: 0, GroupSet: [!Ref Old]}]
      BlockDeviceMappings: [{DeviceName: /dev/xvda, Ebs: {VolumeSize: 8}}]
";

fn policy(flags: &str) -> Value {
    let home = tempfile::tempdir().unwrap();
    Run::start(offline(home.path()).arg("iam-policy").args(flags.split_whitespace())).finish().assert_exit(0).json()
}

fn actions(policy: &Value, effect: &str) -> BTreeSet<String> {
    let statements = policy["Statement"].as_array().unwrap().iter().filter(|statement| statement["Effect"] == effect);
    statements.flat_map(|statement| statement["Action"].as_array().unwrap()).map(text).collect()
}

/// Binds the sandbox to the narrowest policy for `command`.
fn enforce(sandbox: &Sandbox, stack: &str, resource: &str, command: &str) {
    let instance = sandbox.physical_id(stack, resource);
    let narrowest = policy(&format!("{command} --stack {stack} --resource {instance} --region {REGION}"));
    sandbox.control("guest", json!({"id": instance}));
    sandbox.control("iam", json!({"caller": narrowest}));
    sandbox.control("clear-calls", json!({}));
}

#[track_caller]
fn run_undenied(sandbox: &Sandbox, stack: &str, command: &str) {
    sandbox.run(&Vec::from_iter(command.split_whitespace().chain(["--stack", stack, "--yes"]))).assert_exit(0);
    assert_nothing_denied(sandbox, command);
}

#[track_caller]
fn assert_nothing_denied(sandbox: &Sandbox, command: &str) {
    let is_denied = |call: &&Value| ["Denied", "Unauthorized"].iter().any(|it| call["error"].to_string().contains(it));
    assert_eq!(sandbox.calls().iter().find(is_denied), None, "{command}");
}

#[test]
fn every_command_works_under_its_policy() {
    for (command, own) in [
        ("resize", "--size 40"),
        ("resize --dry-run --grow-filesystem", "--size 40"),
        ("resize --grow-filesystem --volume-first", "--size 40"),
        ("resize --volume-only --snapshot", "--size 40"),
        ("grow-filesystem", ""),
        ("add-volume", "--size 40 --delete-on-termination"),
        ("security-groups", "--add New"),
        ("apply", "--template new.yaml"),
        ("deploy", "--template new.yaml --tags Team=shop"),
        ("lock", ""),
        ("status", ""),
    ] {
        let sandbox = Sandbox::empty();
        sandbox.deploy(STACK, WEB, &[]);
        let edited =
            WEB.replace("8}}", "9}}, {DeviceName: /dev/sdf, Ebs: {VolumeSize: 5}}").replace("Ref Old", "Ref New");
        fs::write(sandbox.home().join("new.yaml"), edited).unwrap();
        enforce(&sandbox, STACK, "Web", command);
        run_undenied(&sandbox, STACK, &format!("{command} {own}"));
        if command.contains("--volume-only") {
            sandbox.settle();
            enforce(&sandbox, STACK, "Web", "sync");
            run_undenied(&sandbox, STACK, "sync");
        }
    }
}

#[test]
fn a_bucket_and_a_stack_policy_are_covered() {
    let sandbox = Sandbox::empty();
    let forbidding =
        json!({"Statement": [{"Effect": "Deny", "Action": "Update:*", "Principal": "*", "Resource": "*"}]});
    let large = format!("{WEB}# {}\n", "x".repeat(52_000));
    sandbox.try_deploy(STACK, &large, &[], &[("StackPolicyBody", &forbidding.to_string())]).unwrap();
    let command = "resize --s3-bucket deployments --s3-prefix a/b --override-stack-policy";
    enforce(&sandbox, STACK, "Web", command);
    run_undenied(&sandbox, STACK, &format!("{command} --size 40"));
}

#[test]
fn a_stopped_run_can_be_finished_or_undone_under_its_policy() {
    for ending in ["resume", "abort", "recover"] {
        let sandbox = Sandbox::demo();
        let baseline = sandbox.baseline();
        enforce(&sandbox, DEMO_STACK, "Database", "resize");
        sandbox.control("fault", json!({"effect": "hold_after", "action": "ExecuteChangeSet"}));
        let resize = ["resize", "--stack", DEMO_STACK, "--device", "xvda=40", "--device", "sdf=300", "--yes"];
        drop(sandbox.run_until_held(&resize).unwrap());
        sandbox.control("clear-faults", json!({}));
        if ending == "recover" {
            fs::remove_dir_all(sandbox.home().join("state")).unwrap();
        }
        run_undenied(&sandbox, DEMO_STACK, ending);
        baseline.assert_promises(&["Database", "DataVolume"]);
    }
}

#[test]
fn a_flag_that_is_left_out_grants_nothing() {
    let plain = policy("");
    assert_eq!(
        Vec::from_iter(actions(&plain, "Deny")),
        ["ec2:RebootInstances", "ec2:StopInstances", "ec2:TerminateInstances"]
    );
    let lacks = |flags, unwanted: &str| !actions(&policy(flags), "Allow").iter().any(|it| it.contains(unwanted));
    assert!(["s3:", "Snapshot", "SendCommand", "CreateVolume"].iter().all(|unwanted| lacks("", unwanted)));
    assert_eq!(Vec::from_iter(actions(&plain, "Allow").into_iter().filter(|it| it.contains('*'))), ["ec2:Describe*"]);
    assert!(lacks("--grow-filesystem --no-snapshot", "Snapshot") && lacks("sync", "ModifyVolume"));
    assert!(lacks("--dry-run", "ExecuteChangeSet") && lacks("--dry-run", "UpdateStack"));
    assert!(lacks("--volume-only", "ChangeSet"));
    assert_eq!(policy("--json")["policy"], plain);
}

#[test]
fn another_stack_is_out_of_reach() {
    let sandbox = Sandbox::demo();
    sandbox.control("iam", json!({"caller": policy("--stack other")}));
    let refused = sandbox.run(&["resize", "--stack", DEMO_STACK, "--size", "40", "--yes", "--json"]).assert_exit(3);
    assert_eq!(refused.json()["error"]["code"], "access_denied");
}

#[test]
fn every_action_that_the_tool_calls_is_in_some_policy() {
    let granted = &actions(&policy("wizard --s3-bucket b"), "Allow") | &actions(&policy("deploy"), "Allow");
    let action = Regex::new(r#""((?:cloudformation|cloudwatch|ec2|s3|ssm|sts|kms|iam):[A-Z]\w+)""#).unwrap();
    let mut called = BTreeSet::new();
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/aws")).unwrap().map(Result::unwrap) {
        if file.file_name() != "scratch.rs" {
            let source = fs::read_to_string(file.path()).unwrap();
            called.extend(action.captures_iter(&source).map(|found| found[1].to_owned()));
        }
    }
    assert!(called.contains("ec2:ModifyVolume"));
    let in_no_policy = [
        "cloudformation:DeleteStack", // Of a stack whose creation failed. Too strong to grant by default.
        "cloudformation:DescribeType", // For `iam-policy` itself.
        "cloudformation:GetTemplateSummary", // For a caller who has only what the AWS CLI needs.
        "sts:AssumeRole",             // For a profile with MFA.
    ];
    assert_eq!(Vec::from_iter(called.difference(&granted)), in_no_policy);
}

#[test]
fn the_attributes_that_a_template_uses_are_granted_or_named() {
    let more = "  Logs: {Type: AWS::Logs::LogGroup}
  Jobs: {Type: AWS::SQS::Queue}
Outputs: {Logs: {Value: !GetAtt Logs.Arn}, Jobs: {Value: !GetAtt Jobs.Arn}}
";
    let sandbox = Sandbox::empty();
    sandbox.deploy(STACK, &format!("{WEB}{more}"), &[]);
    let reply = sandbox.run(&["iam-policy", "--stack", STACK, "--json"]).assert_exit(0).json();
    assert!(reply["warnings"].to_string().contains("AWS::SQS::Queue"), "{reply:#}");

    let blind = policy(&format!("--stack {STACK} --json"));
    assert!(blind["warnings"].to_string().contains("Fn::GetAtt"), "{blind:#}");
    sandbox.control("iam", json!({"caller": blind["policy"]}));
    let failed = sandbox.run(&["resize", "--stack", STACK, "--size", "16", "--yes"]).assert_exit(1);
    assert!(failed.stderr.contains("logs:DescribeLogGroups"), "{failed:?}");

    sandbox.control("iam", json!({"caller": reply["policy"]}));
    sandbox.control("clear-calls", json!({}));
    run_undenied(&sandbox, STACK, "resize --size 16");
}

#[test]
fn a_search_a_fleet_and_a_list_work_under_a_policy_for_any_stack() {
    for (command, own) in [
        ("list", "--all-regions"),
        ("resize --volume-only", "--all-stacks --all-regions --size 40"),
        ("resize --grow-filesystem", "--resource orders-db-primary --device / --size 40"),
        ("resize", "--stack orders-* --size 40"),
    ] {
        let sandbox = Sandbox::demo();
        sandbox.control("iam", json!({"caller": policy(command)}));
        sandbox.run(&Vec::from_iter(format!("{command} {own} --yes").split(' '))).assert_exit(0);
        assert_nothing_denied(&sandbox, command);
    }
}
