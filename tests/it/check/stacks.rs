//! Against what is deployed.

use serde_json::json;

use super::*;

#[test]
fn the_deployed_parameters_count_and_nothing_is_written() {
    let sandbox = Sandbox::empty();
    let template = edit(WEB, "echo ", "echo größe ");
    sandbox.deploy("web", &template, &[("Size", "25"), ("Password", "swordfish")]);
    assert_silent(&against_stack(&sandbox, &template, &["--parameter", "Password=swordfish"]));
    assert_silent(&against_stack(&sandbox, &edit(&template, "Default: 20", "Default: 30"), &[]));
    assert_silent(&against_stack(&sandbox, &edit(&template, "!Ref Size", "25"), &[]));
    assert_silent(&against_stack(&sandbox, &edit(&template, "!Ref Front", &sandbox.physical_id("web", "Front")), &[]));
    assert_silent(&against_stack(&sandbox, &edit(&template, "ami-22222222", "ami-33333333"), &[]));

    std::fs::write(sandbox.home().join("values"), "Size=40\nOfAnotherStack=1\n").unwrap();
    let given = against_stack(&sandbox, &template, &["--parameters-file", "values"]);
    assert_eq!(codes(&given), ["error volume_changed"]);
    let resize = "cfn-inplace resize --stack web --resource Web --device /dev/xvda --size 40";
    assert_eq!(findings(&given)[0]["commands"], json!([resize]));
    let switched_off = sandbox.run(&["check", "--stack", "web", "--parameter", "Env=none", "--json"]);
    assert_eq!(codes(&switched_off), ["error condition_changed"]);
    assert_eq!(sandbox.writes(), [""; 0]);
}

#[test]
fn a_volume_that_differs_from_its_template_leads_to_sync() {
    let sandbox = deployed(WEB);
    assert_silent(&as_it_stands(&sandbox));
    sandbox.run(&["resize", "--stack", "web", "--size", "40", "--volume-only", "--yes"]).assert_exit(0);
    let drifted = as_it_stands(&sandbox);
    assert_eq!(codes(&drifted), ["warning volume_drift"]);
    assert_eq!(findings(&drifted)[0]["line"], line_of(WEB, "!Ref Size"));

    let matched_by_hand = against_stack(&sandbox, &edit(WEB, "Default: 20", "Default: 40"), &[]);
    assert_eq!(codes(&matched_by_hand), ["error volume_changed"]);
    assert_eq!(findings(&matched_by_hand)[0]["commands"][1], "cfn-inplace sync --stack web");
    sandbox.run(&["sync", "--stack", "web", "--yes"]).assert_exit(0);
    assert_silent(&as_it_stands(&sandbox));
}

#[test]
fn a_dynamic_reference_is_compared_with_the_live_ami() {
    let template = edit(FROM_SSM, "!Ref Ami", "'{{resolve:ssm:/images/web}}'");
    let sandbox = deployed(&template);
    assert_silent(&as_it_stands(&sandbox));
    sandbox.control("parameter", json!({"name": "/images/web", "value": "ami-22222222"}));
    assert_eq!(codes(&as_it_stands(&sandbox)), ["error moved_ami"]);
    assert_silent(&against_stack(&sandbox, &edit(&template, "web}}", "web:1}}"), &[]));
}

#[test]
fn a_missing_ssm_parameter_and_an_open_run_are_errors() {
    let sandbox = deployed(FROM_SSM);
    let missing = codes(&against_stack(&sandbox, FROM_SSM, &["--parameter", "Ami=/images/none"]));
    assert!(missing.contains(&"error missing_ssm_parameter".to_owned()), "{missing:?}");

    sandbox.deploy(
        "web",
        &format!("{FROM_SSM}  CfnInplaceMarker: {{Type: AWS::CloudFormation::WaitConditionHandle}}\n"),
        &[],
    );
    assert_eq!(codes(&as_it_stands(&sandbox)), ["error run_open"]);
}

#[test]
fn what_has_moved_in_a_nested_stack_counts_for_its_parent() {
    let sandbox = Sandbox::empty();
    sandbox.control("parameter", json!({"name": "/images/web"}));
    let url = sandbox.upload("child", FROM_SSM);
    let parent =
        format!("Resources:\n  Child: {{Type: AWS::CloudFormation::Stack, Properties: {{TemplateURL: '{url}'}}}}\n");
    sandbox.deploy("web", &parent, &[]);
    sandbox.control("parameter", json!({"name": "/images/web"}));
    let outcome = as_it_stands(&sandbox);
    assert_eq!(codes(&outcome), ["error moved_ami"]);
    assert!(text(&findings(&outcome)[0]["stack"]).starts_with("web-Child"));
}

#[test]
fn one_unreadable_stack_does_not_stop_the_rest() {
    let sandbox = deployed(FROM_SSM);
    for n in 0..12 {
        sandbox.deploy(&format!("topic-{n}"), "Resources: {Topic: {Type: AWS::SNS::Topic}}", &[]);
    }
    let all = || sandbox.run(&["check", "--all-stacks", "--json"]);
    let deny = || sandbox.control("fault", json!({"effect": "deny", "action": "ListStackResources", "nth": 2}));
    assert_eq!(all().assert_exit(0).json()["stacks_checked"], 13);
    let count = |action: &str| sandbox.calls().iter().filter(|call| call["action"] == action).count();
    assert_eq!((count("ListStackResources"), count("GetTemplate")), (13, 1));

    deny();
    let report = all().assert_exit(1).json();
    assert_eq!(
        (&report["stacks_checked"], &report["unreadable"][0]["error"]["code"]),
        (&json!(12), &json!("access_denied"))
    );

    deny();
    sandbox.control("parameter", json!({"name": "/images/web"}));
    assert_eq!(codes(&all()), ["error moved_ami"]);
}

#[test]
fn a_parameter_that_is_left_out_may_fall_back_to_its_default() {
    let sandbox = Sandbox::empty();
    sandbox.deploy("web", WEB, &[("Size", "25")]);
    assert!(against_stack(&sandbox, WEB, &[]).json()["notes"].to_string().contains("keep their values: Size"));
    assert_eq!(codes(&against_stack(&sandbox, WEB, &["--parameter", "Env=dev"])), ["warning volume_changed"]);
}

#[test]
fn an_ami_that_cannot_be_read_is_a_warning() {
    let sandbox = Sandbox::demo();
    sandbox.control("fault", json!({"effect": "deny", "action": "GetParameter", "times": 0}));
    let outcome = sandbox.run(&["check", "--stack", "orders-db", "--strict", "--json"]).assert_exit(3);
    assert!(findings(&outcome)[0]["details"].to_string().contains("cannot be read"));
}

#[test]
fn an_ami_that_is_named_by_its_arn_and_cannot_be_read_is_a_warning() {
    const ARN: &str = "arn:aws:ssm:us-east-1:210987654321:parameter/shared/ami";
    let parameters = format!("Parameters:\n  Ami: {{Type: 'AWS::SSM::Parameter::Value<String>', Default: '{ARN}'}}\n");
    let server =
        |image| format!("Resources:\n  Web: {{Type: 'AWS::EC2::Instance', Properties: {{ImageId: {image}}}}}\n");
    for template in [parameters + &server("!Ref Ami".to_owned()), server(format!("'{{{{resolve:ssm:{ARN}}}}}'"))] {
        let sandbox = Sandbox::empty();
        sandbox.control("parameter", json!({"name": ARN}));
        sandbox.deploy("web", &template, &[]);
        sandbox.control("fault", json!({"effect": "deny", "action": "GetParameter", "times": 0}));
        let outcome = sandbox.run(&["check", "--stack", "web", "--strict", "--json"]).assert_exit(3);
        assert!(findings(&outcome)[0]["details"].to_string().contains("cannot be read"), "{}", outcome.stdout);
    }
}
