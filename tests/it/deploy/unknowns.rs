//! What the judge knows, so that it need not refuse, and what is enforced where it does not know.

use super::nested::{CHILD, family, parent};
use super::*;
use crate::resize::scene::{assert_mentions, each};

fn server(more_properties: &str, more_resources: &str) -> String {
    format!(
        "Resources:\n  Web:\n    Type: AWS::EC2::Instance\n    Properties: {{ImageId: {OLD_AMI}, {more_properties}}}\n{more_resources}"
    )
}

fn only_in_place(sandbox: &Sandbox, template: &str) -> Outcome {
    save(sandbox, "new.yaml", template);
    sandbox.run(&arguments("apply --stack web --template new.yaml --only-in-place --yes --json"))
}

#[test]
fn an_everyday_edit_needs_no_flag_with_either_sender() {
    let logs = "  Logs: {Type: AWS::Logs::LogGroup, Properties: {LogGroupName: !Sub '/aws/lambda/${Job}'}}\n";
    let disk = "BlockDeviceMappings: [{DeviceName: /dev/xvda, Ebs: {VolumeSize: 8, Encrypted: true, KmsKeyId: !GetAtt Key.Arn}}]";
    let cases = [
        (
            "code",
            server("", &format!("  Job: {{Type: AWS::Lambda::Function, Properties: {{Code: {{S3Key: v1}}}}}}\n{logs}")),
        ),
        (
            "an endpoint",
            server(
                "UserData: !Base64 {Fn::Sub: '${Db.Endpoint.Address}'}",
                "  Db: {Type: AWS::RDS::DBInstance, Properties: {DBInstanceClass: v1}}\n",
            ),
        ),
        ("a key", server(disk, "  Key: {Type: AWS::KMS::Key, Properties: {Description: v1}}\n")),
        (
            "text outside ASCII",
            server(
                "UserData: !Base64 'echo 本番'",
                "  Topic: {Type: AWS::SNS::Topic, Properties: {DisplayName: v1}}\n",
            ),
        ),
    ];
    each(cases, |_, template| {
        let sandbox = deployed(&template);
        let baseline = sandbox.baseline();
        only_in_place(&sandbox, &template.replace("v1", "v2")).assert_exit(0);
        deploy(&sandbox, &template.replace("v1", "v2"), "").assert_exit(0);
        baseline.assert_instances_unharmed();
    });
}

#[test]
fn a_value_that_was_put_again_has_not_moved() {
    let template = server("UserData: !Base64 '{{resolve:ssm:/images/web}}'", "Outputs:\n  Id: {Value: !Ref Web}\n");
    let sandbox = deployed(&template);
    let baseline = sandbox.baseline();
    std::thread::sleep(std::time::Duration::from_millis(1100));
    move_image(&sandbox, OLD_AMI);
    deploy(&sandbox, &with_alarm(&template), "").assert_exit(0);
    baseline.assert_instances_unharmed();
}

#[test]
fn an_output_of_another_stack_that_the_instance_has_is_no_obstacle() {
    let producer = |note: &str| {
        format!(
            "Resources:\n  Topic: {{Type: AWS::SNS::Topic, Properties: {{DisplayName: {note}}}}}\nOutputs:\n  Key: {{Value: ops}}\n"
        )
    };
    let sandbox = Sandbox::empty();
    sandbox.deploy("keys", &producer("one"), &[]);
    let template =
        server("KeyName: !GetStackOutput {StackName: keys, OutputName: Key}", "Outputs:\n  Id: {Value: !Ref Web}\n");
    sandbox.deploy("web", &template, &[]);
    sandbox.deploy("keys", &producer("two"), &[]);
    only_in_place(&sandbox, &with_alarm(&template)).assert_exit(0);

    sandbox.deploy("keys", &producer("three").replace("ops", "dev"), &[]);
    assert_mentions(&refused(&sandbox, &with_alarm(&template), ""), &["the output Key of stack keys", "has moved"]);
}

#[test]
fn another_tool_may_deploy_an_unknown_only_under_a_lock() {
    let template = |window: &str| {
        server(
            "",
            &format!("  Cache: {{Type: AWS::ElastiCache::ReplicationGroup, Properties: {{AuthToken: {window}}}}}\n"),
        )
    };
    let sandbox = deployed(&template("one"));
    let refusal = only_in_place(&sandbox, &template("two")).assert_exit(3).json();
    let commands = crate::faults::mishap::commands(&refusal);
    sandbox.run(&arguments(commands.last().unwrap())[1..]).assert_exit(0);
    only_in_place(&sandbox, &template("two")).assert_exit(0);
}

#[test]
fn the_values_of_a_samconfig_are_judged() {
    let template = format!("Parameters:\n  Key: {{Type: String, Default: ops}}\n{}", server("KeyName: !Ref Key", ""));
    let sandbox = deployed(&template);
    let environment = |name, stack, key| {
        format!("[{name}.deploy.parameters]\nstack_name = \"{stack}\"\nparameter_overrides = \"Key={key}\"\n")
    };
    save(
        &sandbox,
        "samconfig.toml",
        &format!("version = 0.1\n{}{}", environment("default", "dev", "ops"), environment("prod", "web", "other")),
    );
    assert_mentions(&only_in_place(&sandbox, &template).assert_exit(3).stdout, &["KeyName"]);
}

#[test]
fn a_child_is_locked_while_its_parent_is_updated_and_not_afterwards() {
    let (sandbox, template, child) = family(CHILD);
    save(&sandbox, "new.yaml", &with_alarm(&template));
    for line in ["deploy --stack web --template new.yaml", "resize --stack web --size 16 --yes"] {
        for action in ["ExecuteChangeSet", "UpdateStack"] {
            sandbox.control("fault", json!({"effect": "hold_before", "action": action}));
        }
        drop(sandbox.run_until_held(&arguments(line)).unwrap());
        sandbox.control("clear-faults", json!({}));
        assert_mentions(&sandbox.stack(&child)["policy"], &["Deny", "LogicalResourceId/Node"]);

        sandbox.run(&["resume"]).assert_exit(0);
        assert!(!text(&sandbox.stack(&child)["policy"]).contains("Deny"));
    }
}

#[test]
fn a_child_that_holds_nothing_is_removed_without_a_flag() {
    let empty =
        "Parameters:\n  Size: {Type: Number}\n  Ami: {Type: String}\nResources:\n  Jobs: {Type: AWS::SNS::Topic}\n";
    let (sandbox, _, _) = family(empty);
    deploy(&sandbox, WEB, "").assert_exit(0);
}

#[test]
fn a_flag_for_an_unknown_does_not_let_a_moved_ami_through() {
    let template = WEB.replace("KeyName: ops", "KeyName: !Ref Password");
    let sandbox = Sandbox::empty();
    move_image(&sandbox, OLD_AMI);
    sandbox.deploy("web", &template.replace("!Ref Password", "!Sub 'key-${Password}'"), &[("Password", "same")]);
    move_image(&sandbox, "ami-22222222");
    let baseline = sandbox.baseline();
    let new = with_alarm(&template.replace("!Ref Password", "!Sub 'key-${Password}'"));
    deploy(&sandbox, &new, "--parameter-overrides Password=same --allow-replacement Web").assert_exit(0);
    baseline.assert_instances_unharmed();
}

#[test]
fn the_calls_for_a_family_grow_in_step_with_its_children() {
    let calls_for = |children: usize| {
        let sandbox = Sandbox::empty();
        move_image(&sandbox, OLD_AMI);
        let one = parent(&sandbox, "child", CHILD);
        let nested = &one[one.find("  Servers:").unwrap()..one.find("  Topic:").unwrap()];
        let all: String = (0..children).map(|n| nested.replace("Servers", &format!("Servers{n}"))).collect();
        let template = one.replace(nested, &all);
        sandbox.deploy("web", &template, &[]);
        deploy(&sandbox, &template, "--parameter-overrides Size=20").assert_exit(0);
        sandbox.calls().len()
    };
    let (few, many) = (calls_for(3), calls_for(9));
    assert!(many < 4 * few, "{few} calls for 3 children, and {many} for 9");
}

/// A parent whose only child, `Servers`, has an instance with this script.
fn running(sandbox: &Sandbox, key: &str, script: &str, declared: &str, passed: &str) -> String {
    let instance = server(&format!("UserData: !Base64 {{Fn::Sub: '{script}'}}"), "  Topic: {Type: AWS::SNS::Topic}\n");
    let url = sandbox.upload(key, &format!("Parameters: {{Value: {{Default: a, {declared}}}}}\n{instance}"));
    format!(
        "Resources:\n  Servers:\n    Type: AWS::CloudFormation::Stack\n    \
         Properties: {{TemplateURL: '{url}', Parameters: {{Value: {passed}}}}}\n"
    )
}

#[test]
fn no_restart_in_a_child_passes_for_the_same_text() {
    let sandbox = Sandbox::empty();
    let secret = |value| running(&sandbox, "a", "${Value}-${Topic.TopicName}", "Type: String, NoEcho: true", value);
    let literal = |key, script| running(&sandbox, key, script, "Type: String", "a");
    let unnamed = |value| {
        running(&sandbox, "d", "${Value}", "Type: 'AWS::SSM::Parameter::Value<String>'", "!Ref Setting")
            + &format!("  Setting: {{Type: AWS::SSM::Parameter, Properties: {{Type: String, Value: {value}}}}}\n")
    };
    let edits = [
        (secret("abc-def"), secret("abc")),
        (literal("b", "echo é"), literal("c", "echo ?")),
        (unnamed("one"), unnamed("two")),
    ];
    for (old, new) in edits {
        sandbox.deploy("web", &old, &[]);
        assert_mentions(&refused(&sandbox, &new, "")["hints"], &["--allow-restart Servers/Web"]);
        sandbox.cfn("DeleteStack", &[("StackName", "web")]).ok();
        sandbox.settle();
    }
}

#[test]
fn a_samconfig_that_cannot_be_judged_is_not_passed_over() {
    let template = format!("Parameters:\n  Key: {{Type: String, Default: ops}}\n{}", server("KeyName: !Ref Key", ""));
    let sandbox = deployed(&template);
    for settings in ["parameter_overrides = 'file://values.yaml'", "stack_name = 'dev'\nparameter_overrides = 'Key=b'"]
    {
        save(&sandbox, "samconfig.toml", &format!("[default.deploy.parameters]\n{settings}\n"));
        assert_mentions(&only_in_place(&sandbox, &template).json()["error"]["hints"], &["--parameters-file"]);
    }
}
