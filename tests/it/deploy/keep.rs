//! `--keep`: all else is deployed, and the instance has what it had.

use super::nested::{CHILD, family, parent};
use super::*;
use crate::resize::scene::{assert_mentions, each};

const SERVER: &str = "Parameters:
  Stage: {Type: String, Default: one}
Mappings:
  Keys: {one: {Name: ops}, two: {Name: dev}}
Conditions:
  IsFirst: !Equals [!Ref Stage, one]
Resources:
  Topic: {Type: AWS::SNS::Topic, Properties: {TopicName: first}}
  Web:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: ami-11111111
      BlockDeviceMappings: [{DeviceName: /dev/xvda, Ebs: {VolumeSize: 8}}]
";

fn with(properties: &str) -> String {
    format!("{SERVER}      {properties}\n")
}

#[test]
fn the_offered_flag_deploys_the_rest_again_and_again() {
    let edited = |old: &str, from: &str, to: &str| (with(old), with(old).replace(from, to), "");
    let staged = |property: &str| (with(property), with(property), "--parameter-overrides Stage=two");
    let cases = [
        ("a literal", edited("UserData: !Base64 'echo one'", "echo one", "echo two")),
        ("an AMI", edited("KeyName: ops", "ami-11111111", "ami-22222222")),
        ("a new property", (SERVER.to_owned(), with("KeyName: ops"), "")),
        ("a dropped one", (with("UserData: !Base64 'echo one'"), SERVER.to_owned(), "")),
        ("a parameter", staged("UserData: !Base64 {Fn::Sub: 'run ${Stage} ${!HOME} ${AWS::Region}'}")),
        ("a mapping", staged("KeyName: !FindInMap [Keys, !Ref Stage, Name]")),
        ("a condition", staged("KeyName: !If [IsFirst, ops, !Ref 'AWS::NoValue']")),
        (
            "a replaced resource",
            edited("UserData: !Base64 {Fn::Sub: '${Topic}'}", "TopicName: first", "TopicName: next"),
        ),
        ("text outside ASCII", edited("UserData: !Base64 'echo é? 本番'", "本番", "検証")),
        ("a property by name", edited("InstanceType: t3.micro", "t3.micro", "t3.large")),
    ];
    each(cases, |_, (old, new, values)| {
        let sandbox = deployed(&old);
        let baseline = sandbox.baseline();
        let new =
            new.replace("VolumeSize: 8", "VolumeSize: 16").replace("  Web:", "  Jobs: {Type: AWS::SNS::Topic}\n  Web:");
        let offer = text(&refused(&sandbox, &new, values)["hints"][0]);
        let flags = format!("{} {values}", offer.split('`').nth(1).unwrap());
        assert!(flags.starts_with("--keep Web"), "{offer}");

        let check = format!("check --strict --stack web --template new.yaml {}", flags.replace("-overrides", ""));
        assert_mentions(
            &deploy(&sandbox, &new, &flags).assert_exit(0).json()["deployments"][0]["rest"]["held"],
            &["Web keeps"],
        );
        sandbox.run(&arguments(&check)).assert_exit(0);
        deploy(&sandbox, &new.replace("Jobs:", "Other:"), &flags).assert_exit(0);
        baseline.assert_instances_unharmed();
        assert_eq!(root_size(&sandbox), 16);
        assert!(sandbox.stack("web")["resources"]["Other"].is_object());
        refused(&sandbox, &new, values);
    });
}

#[test]
fn a_new_stack_gets_the_templates_values_and_a_replacement_cannot_be_kept() {
    let sandbox = Sandbox::empty();
    deploy(&sandbox, &with("KeyName: dev"), "--keep Web").assert_exit(0);
    assert_eq!(sandbox.stack("web")["resources"]["Web"]["properties"]["KeyName"], "dev");
    deploy(&sandbox, SERVER, "--keep Web --allow-replacement Web").assert_exit(2);
    deploy(&sandbox, SERVER, "--keep Web.Tags").assert_exit(2);
}

#[test]
fn what_cannot_be_held_is_a_refusal_that_says_why() {
    let old = with("UserData: !Base64 {Fn::Sub: '${Topic.TopicName}'}");
    let sandbox = deployed(&old);
    let new = old.replace("TopicName: first", "TopicName: next");
    assert!(!refused(&sandbox, &new, "")["hints"].to_string().contains("--keep"));
    assert_mentions(&refused(&sandbox, &new, "--keep Web")["details"], &["cannot hold the UserData of Web"]);
}

#[test]
fn an_instance_in_a_nested_stack_is_held_through_a_bucket() {
    let (sandbox, _, child) = family(CHILD);
    sandbox.s3("PUT", "deployments", "");
    let baseline = sandbox.baseline();
    let new = parent(&sandbox, "edited", &(CHILD.replace("ops", "dev") + "  Jobs: {Type: AWS::SNS::Topic}\n"));
    assert_mentions(&refused(&sandbox, &new, "")["hints"][0], &["--keep Servers/Node", "--s3-bucket"]);
    assert_eq!(refused(&sandbox, &new, "--keep Node")["code"], "needs_bucket");
    for template in [new.clone(), with_alarm(&new)] {
        deploy(&sandbox, &template, "--keep Node --s3-bucket deployments --s3-prefix env=a+b").assert_exit(0);
    }
    assert!(sandbox.stack(&child)["resources"]["Jobs"].is_object());
    baseline.assert_instances_unharmed();
}

#[test]
fn a_property_that_the_instance_still_fits_is_restated_in_place() {
    let sandbox = Sandbox::empty();
    let group = sandbox.spare_group();
    let flat = with(&format!("SubnetId: subnet-0123456789abcdef0\n      SecurityGroupIds: [{group}]"));
    let interface = format!("{{DeviceIndex: 0, SubnetId: subnet-0123456789abcdef0, GroupSet: [{group}]}}");
    sandbox.control("invent", json!({}));
    sandbox.deploy("web", &format!("{flat}      PrivateIpAddress: 10.0.0.9\n"), &[]);
    let baseline = sandbox.baseline();
    for template in [flat.clone(), with(&format!("NetworkInterfaces: [{interface}]")), flat] {
        deploy(&sandbox, &template, "").assert_exit(0);
        assert_eq!(stored(&sandbox), template);
    }
    baseline.assert_instances_unharmed();
}

#[test]
fn leave_to_restart_does_not_excuse_a_value_that_cannot_be_held() {
    let template = with("UserData: !Base64 {Fn::Sub: 'run ${Token}'}")
        .replace("Parameters:\n", "Parameters:\n  Token: {Type: String, NoEcho: true, Default: hunter2}\n");
    let sandbox = deployed(&template);
    let error = refused(&sandbox, &template, "--keep Web --allow-restart Web --parameter-overrides Token=other");
    assert_mentions(&error, &["cannot hold the UserData"]);
}

#[test]
fn a_name_that_holds_nothing_is_mentioned() {
    let reply = deploy(&deployed(SERVER), &SERVER.replace("first", "next"), "--keep Wbe").assert_exit(0).json();
    assert_mentions(&reply, &["`--keep Wbe` holds nothing"]);
}

#[test]
fn text_outside_ascii_is_held_beside_a_question_mark_from_a_parameter() {
    let old = with("UserData: !Base64 {Fn::Sub: '${Url} é one'}")
        .replace("Parameters:\n", "Parameters:\n  Url: {Type: String, Default: 'a?b'}\n");
    let sandbox = deployed(&old);
    let baseline = sandbox.baseline();
    deploy(&sandbox, &old.replace("é one", "é two").replace("first", "next"), "--keep Web").assert_exit(0);
    baseline.assert_instances_unharmed();
}
