//! Values that move while the template stays the same, and then replace an instance.

use serde_json::json;

use super::{HANDLE, deployed, server};
use crate::support::Sandbox;

const TOPIC: &str = "  Topic: {Type: AWS::SNS::Topic}\n";

fn producer(key: &str) -> String {
    format!("Resources:\n{HANDLE}Outputs: {{Key: {{Value: {key}}}}}")
}

#[test]
fn any_update_takes_a_moved_stack_output_which_its_preview_may_hide() {
    let consumer = server(8) + "      KeyName: !GetStackOutput {StackName: keys, OutputName: Key}\n";
    for (position, rows) in [("hidden", &["Topic"][..]), ("shown", &["Server", "Topic"])] {
        let sandbox = Sandbox::empty();
        sandbox.switch("moved_stack_output", position);
        sandbox.deploy("keys", &producer("first"), &[]);
        sandbox.deploy("web", &consumer, &[]);
        let id = sandbox.physical_id("web", "Server");
        assert_eq!(sandbox.preview(&consumer, &[]).unwrap().get("Status"), "FAILED");

        sandbox.try_deploy("keys", &producer("second"), &[], &[]).unwrap();
        let preview = sandbox.preview(&(consumer.clone() + TOPIC), &[]).unwrap();
        assert_eq!(preview.all("LogicalResourceId"), rows);
        assert_eq!(sandbox.execute(&preview)["resources"]["Server"]["properties"]["KeyName"], "second");
        assert_eq!(sandbox.instance(&id)["state"], "terminated");
    }
}

#[test]
fn a_stack_output_is_read_in_the_region_and_account_that_are_named() {
    let mut sandbox = Sandbox::empty();
    (sandbox.region, sandbox.access_key) = ("eu-west-1".into(), "key111111111111".into());
    sandbox.submit("CreateStack", "keys", &producer("far"), &[], &[]).ok();
    sandbox.control("settle", json!({"account": "111111111111"}));
    (sandbox.region, sandbox.access_key) = ("us-east-1".into(), "sandbox".into());

    let consumer = |more: &str| {
        server(8) + &format!("      KeyName: {{'Fn::GetStackOutput': {{StackName: keys, OutputName: Key, {more}}}}}\n")
    };
    let same_account = sandbox.try_deploy("other", &consumer("Region: eu-west-1"), &[], &[]);
    assert!(same_account.unwrap_err().contains("no output Key"));
    sandbox.deploy("web", &consumer("Region: eu-west-1, RoleArn: 'arn:aws:iam::111111111111:role/read'"), &[]);
    assert_eq!(sandbox.stack("web")["resources"]["Server"]["properties"]["KeyName"], "far");
}

#[test]
fn a_rolled_back_launch_template_may_replace_its_instance_at_the_next_update() {
    let template = |key: &str| {
        server(8)
            + "      LaunchTemplate: {LaunchTemplateId: !Ref Launch, Version: !GetAtt Launch.LatestVersionNumber}\n"
            + &format!(
                "  Launch: {{Type: AWS::EC2::LaunchTemplate, Properties: {{LaunchTemplateData: {{KeyName: {key}}}}}}}\n"
            )
    };
    for (position, state) in [("new_version", "terminated"), ("restored", "running")] {
        let (sandbox, id) = deployed(&template("a"));
        sandbox.switch("launch_template_rollback", position);
        sandbox.control("fail-operation", json!({"late": true}));
        sandbox.update(&template("b")).unwrap_err();
        assert_eq!(sandbox.instance(&id)["state"], "running");
        sandbox.update(&(template("a") + TOPIC)).unwrap();
        assert_eq!(sandbox.instance(&id)["state"], state);
    }
}
