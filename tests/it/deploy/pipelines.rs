//! What a pipeline that ran `aws cloudformation deploy` meets.

use super::*;
use crate::resize::scene::assert_mentions;

const TOPIC: &str = "Resources:\n  Topic: {Type: AWS::SNS::Topic, Properties: {DisplayName: one}}\n";

fn allow_only_what_the_aws_cli_needs(sandbox: &Sandbox) {
    let calls = "DescribeStacks GetTemplateSummary CreateChangeSet DescribeChangeSet ExecuteChangeSet DeleteChangeSet";
    let actions = Vec::from_iter(calls.split(' ').map(|call| format!("cloudformation:{call}")));
    let own = json!({"Effect": "Allow", "Action": actions, "Resource": "*"});
    let via_stack = json!({"ForAnyValue:StringEquals": {"aws:CalledVia": "cloudformation.amazonaws.com"}});
    let for_resources = json!({"Effect": "Allow", "Action": "*", "Resource": "*", "Condition": via_stack});
    sandbox.control("iam", json!({"caller": {"Statement": [own, for_resources]}}));
}

#[test]
fn a_stack_with_nothing_to_lose_needs_no_more_permissions_and_no_state_directory() {
    let sandbox = Sandbox::empty();
    allow_only_what_the_aws_cli_needs(&sandbox);
    save(&sandbox, "state", "not a directory");
    let with_server = format!("{TOPIC}  Web: {{Type: AWS::EC2::Instance, Properties: {{ImageId: {OLD_AMI}}}}}\n");
    let other = TOPIC.replace("one", "two");
    for (template, status) in [(TOPIC, "done"), (TOPIC, "nothing_to_do"), (&other, "done"), (&with_server, "done")] {
        assert_eq!(deploy(&sandbox, template, "").assert_exit(0).json()["status"], status);
        assert_eq!(stored(&sandbox), template);
    }
    let details = refused(&sandbox, TOPIC, "")["details"].take();
    assert_mentions(&details, &["GetTemplate", "ListStackResources", "GetStackPolicy", "ec2:DescribeVolumes"]);
}

#[test]
fn a_given_value_is_stored_even_if_no_resource_changes() {
    for size in ["VolumeSize: 8", "VolumeSize: 16"] {
        let sandbox = deployed(WEB);
        let baseline = sandbox.baseline();
        let new = WEB.replace("VolumeSize: 8", size).replace("KeyName: ops", "KeyName: !Ref Key");
        let new = new.replacen("Parameters:\n", "Parameters:\n  Key: {Type: String, Default: dev}\n", 1);
        deploy(&sandbox, &new, "--parameter-overrides Key=ops").assert_exit(0);
        assert_eq!(
            (stored(&sandbox), &sandbox.stack("web")["parameters"]["Key"]["value"]),
            (new.clone(), &json!("ops"))
        );
        deploy(&sandbox, &with_alarm(&new), "").assert_exit(0);
        baseline.assert_instances_unharmed();
    }
}

#[test]
fn the_job_after_a_failure_goes_through() {
    let sandbox = Sandbox::empty();
    sandbox.control("fail-operation", json!({"reason": "The order was cancelled by the provider"}));
    assert_mentions(&deploy(&sandbox, TOPIC, "").assert_exit(1).json()["error"]["details"], &["by the provider"]);
    deploy(&sandbox, TOPIC, "").assert_exit(0);

    let sandbox = deployed(WEB);
    let baseline = sandbox.baseline();
    sandbox.control("fail-operation", json!({}));
    deploy(&sandbox, &with_alarm(WEB), "--disable-rollback").assert_exit(1);
    assert_mentions(&refused(&sandbox, &with_alarm(WEB), "")["hints"], &["--disable-rollback", "rollback-stack"]);
    deploy(&sandbox, &with_alarm(WEB), "--disable-rollback").assert_exit(0);
    assert_eq!(sandbox.stack("web")["status"], "UPDATE_COMPLETE");
    baseline.assert_instances_unharmed();
}

#[test]
fn a_retry_sends_no_harm_that_the_failed_update_had_left_undone() {
    let sandbox = deployed(WEB);
    let baseline = sandbox.baseline();
    let harmful = WEB.replace("KeyName: ops", "KeyName: dev");
    sandbox.control("fail-operation", json!({}));
    deploy(&sandbox, &harmful, "--disable-rollback --allow-replacement Web").assert_exit(1);
    deploy(&sandbox, &harmful, "--disable-rollback").assert_exit(3);
    baseline.assert_instances_unharmed();
}

#[test]
fn a_plain_update_that_is_killed_leaves_no_run_open() {
    let sandbox = deployed(WEB);
    save(&sandbox, "new.yaml", &with_alarm(WEB));
    sandbox.control("fault", json!({"effect": "hold_before", "action": "ExecuteChangeSet"}));
    drop(sandbox.run_until_held(&arguments("deploy --stack web --template new.yaml")).unwrap());
    sandbox.control("clear-faults", json!({}));
    assert_no_run_is_open(&sandbox);
    deploy(&sandbox, &with_alarm(WEB), "").assert_exit(0);
}

#[test]
#[cfg(unix)]
fn a_plain_update_that_is_stopped_leaves_no_change_set() {
    let sandbox = deployed(WEB);
    save(&sandbox, "new.yaml", &with_alarm(WEB));
    sandbox.control("fault", json!({"effect": "hold_after", "action": "CreateChangeSet"}));
    let mut run = sandbox.run_until_held(&arguments("deploy --stack web --template new.yaml")).unwrap();
    run.signal("INT");
    sandbox.control("release", json!({}));
    run.finish().assert_exit(1);
    assert_eq!(sandbox.state()["change_sets"], json!([]));
    assert_eq!(sandbox.stack("web")["template"], WEB);
}

#[test]
fn an_invalid_template_is_reported_before_any_flag_and_with_its_causes() {
    let sandbox = deployed(WEB);
    let invalid =
        with_alarm(&WEB.replace("KeyName: ops", "KeyName: dev")).replace("Threshold: 90", "Threshold: !Ref Nope");
    assert_eq!(refused(&sandbox, &invalid, "")["code"], "bad_template");

    sandbox.control("fail-validation", json!({"path": "/Resources/Alarm/Properties", "reason": "Period is required"}));
    assert_mentions(&refused(&sandbox, &with_alarm(WEB), "")["details"], &["/Resources/Alarm/Properties: Period is"]);
}

#[test]
fn a_change_set_is_left_beside_a_secret_and_its_arn_is_the_last_word() {
    let database =
        "  Db: {Type: AWS::RDS::DBInstance, Properties: {MasterUserPassword: '{{resolve:secretsmanager:db}}'}}\n";
    let sandbox = deployed(&format!("{TOPIC}{database}"));
    save(&sandbox, "new.yaml", &format!("{}{database}", TOPIC.replace("one", "two")));
    let line = "deploy --stack-name web --template-file new.yaml --no-execute-changeset --region us-east-1";
    let said = sandbox.run(&arguments(line)).assert_exit(0).stdout;
    assert_eq!(said.split_whitespace().last().unwrap(), sandbox.state()["change_sets"][0]["id"]);
}

#[test]
fn a_missing_stack_does_not_stop_another_deployer() {
    let sandbox = Sandbox::empty();
    save(&sandbox, "new.yaml", WEB);
    sandbox.run(&arguments("apply --stack web --template new.yaml --only-in-place --yes")).assert_exit(0);
    assert_eq!(sandbox.writes(), [""; 0]);
}

#[test]
fn a_new_default_that_is_ignored_is_mentioned() {
    let template = |default| {
        format!("Parameters: {{Name: {{Type: String, Default: {default}}}}}\n{}", TOPIC.replace("one", "!Ref Name"))
    };
    let sandbox = deployed(&template("one"));
    assert_mentions(&deploy(&sandbox, &template("two"), "").assert_exit(0).stderr, &["Name has a new Default"]);
}

#[test]
fn recover_on_a_parent_finishes_the_run_of_its_child() {
    let (sandbox, template, _) = super::nested::family(super::nested::CHILD);
    let baseline = sandbox.baseline();
    save(&sandbox, "new.yaml", &template);
    sandbox.control("fault", json!({"effect": "hold_before", "action": "ModifyVolume", "nth": 2}));
    let line = "deploy --stack web --template new.yaml --parameter-overrides Size=20";
    drop(sandbox.run_until_held(&arguments(line)).unwrap());
    sandbox.control("clear-faults", json!({}));

    let recovered = sandbox.run(&arguments("recover --stack web --yes --json --state-dir elsewhere")).assert_exit(0);
    assert_eq!(recovered.json()["status"], "done");
    sandbox.run(&arguments(&format!("{line} --state-dir elsewhere"))).assert_exit(0);
    baseline.assert_instances_unharmed();
}

#[test]
fn the_stacks_of_an_assembly_are_chosen_as_cdk_deploy_chooses_them() {
    let sandbox = Sandbox::empty();
    let stack = |name: &str, path: &str, dependencies: &[&str]| {
        let properties = json!({"templateFile": "web.yaml", "stackName": name});
        json!({"type": "aws:cloudformation:stack", "displayName": path, "dependencies": dependencies, "properties": properties})
    };
    let stage = json!({"type": "cdk:cloud-assembly", "properties": {"directoryName": "prod"}});
    let top = json!({"Tools": stack("tools", "Tools", &[]), "assembly-Prod": stage});
    let staged = json!({"ProdData": stack("prod-data", "Prod/Data", &[]), "ProdWeb": stack("prod-web", "Prod/Web", &["ProdData"])});
    for (directory, artifacts) in [("out", top), ("out/prod", staged)] {
        std::fs::create_dir(sandbox.home().join(directory)).unwrap();
        save(&sandbox, &format!("{directory}/manifest.json"), &json!({"artifacts": artifacts}).to_string());
        save(&sandbox, &format!("{directory}/web.yaml"), TOPIC);
    }
    for name in ["tools", "prod-data", "prod-web"] {
        sandbox.deploy(name, TOPIC, &[]);
    }
    for (flags, expected) in [
        ("", "tools"),
        ("--stack *", "tools"),
        ("--stack **", "tools prod-data prod-web"),
        ("--stack Prod/Web", "prod-data prod-web"),
        ("--stack Prod/W* --exclusively", "prod-web"),
    ] {
        let reply = sandbox.run(&arguments(&format!("apply --cdk out --yes --json {flags}"))).assert_exit(0).json();
        let names = reply["deployments"].as_array().unwrap().iter().map(|it| text(&it["stack"]));
        assert_eq!(Vec::from_iter(names).join(" "), expected, "{flags}");
    }
}

#[test]
fn narrow_credentials_do_not_deploy_over_a_run_whose_instance_is_outside() {
    let server = format!("{TOPIC}  Web: {{Type: AWS::EC2::Instance, Properties: {{ImageId: {OLD_AMI}}}}}\n");
    let sandbox = deployed(&server);
    sandbox.control("fault", json!({"effect": "hold_before", "action": "ModifyVolume", "writes_only": true}));
    drop(sandbox.run_until_held(&arguments("resize --stack web --size 16 --yes --state-dir elsewhere")).unwrap());
    sandbox.control("clear-faults", json!({}));
    allow_only_what_the_aws_cli_needs(&sandbox);
    assert_eq!(deploy(&sandbox, &server, "").assert_exit(3).json()["error"]["code"], "run_open");
    assert_eq!(sandbox.state()["instances"].as_object().unwrap().len(), 1);
}
