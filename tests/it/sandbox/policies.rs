//! Which stack policies the sandbox accepts, and what they stop.

use serde_json::{Value, json};

use super::{deployed, retained, server, without_server};
use crate::support::Sandbox;

const INSTANCE: &str = "AWS::EC2::Instance";

fn statement(effect: &str, action: &str, resource: &str) -> Value {
    json!({"Effect": effect, "Action": action, "Principal": "*", "Resource": resource})
}

fn allow_all() -> Value {
    statement("Allow", "Update:*", "*")
}

fn deny_type(test: &str, kind: &str) -> Value {
    let mut denial = statement("Deny", "Update:Replace", "*");
    denial["Condition"] = json!({test: {"ResourceType": [kind]}});
    denial
}

fn policy(statements: &[Value]) -> String {
    json!({"Statement": statements}).to_string()
}

impl Sandbox {
    fn set_policy(&self, policy: &str) -> Result<(), String> {
        let answer = self.cfn("SetStackPolicy", &[("StackName", "web"), ("StackPolicyBody", policy)]);
        if answer.status == 200 { Ok(()) } else { Err(answer.error()) }
    }

    fn update_under(&self, policy: &str, template: &str) -> Result<(), String> {
        self.try_deploy("web", template, &[], &[("StackPolicyDuringUpdateBody", policy)])
    }
}

/// Whether the instance survives a new size under the stored `policy`.
fn protects(policy: &str, switches: Value) -> bool {
    let (sandbox, id) = deployed(&server(8));
    sandbox.control("switches", switches);
    sandbox.set_policy(policy).unwrap();
    let outcome = sandbox.update(&server(9));
    let survives = sandbox.instance(&id)["state"] == "running";
    assert_eq!(outcome.is_err_and(|reason| reason.contains("by stack policy")), survives);
    survives
}

#[test]
fn a_stack_policy_guards_even_a_retained_resource() {
    let (sandbox, id) = deployed(&retained(&server(8)));
    sandbox.set_policy(&policy(&[allow_all(), statement("Deny", "Update:Delete", "LogicalResourceId/Ser*")])).unwrap();
    assert!(sandbox.update(&without_server()).unwrap_err().contains("Statement [#2] does not allow [Update:Delete]"));
    sandbox.update_under(&policy(&[allow_all()]), &without_server()).unwrap();
    assert_eq!(sandbox.instance(&id)["state"], "running");
    assert!(sandbox.cfn("GetStackPolicy", &[("StackName", "web")]).get("StackPolicyBody").contains("Deny"));
}

#[test]
fn a_policy_may_name_only_what_the_template_has() {
    let (sandbox, _) = deployed(&(server(8) + "  Extra: {Type: 'AWS::CloudFormation::WaitConditionHandle'}\n"));
    let naming = |id: &str| policy(&[statement("Allow", "Update:*", &format!("LogicalResourceId/{id}"))]);
    assert!(sandbox.set_policy(&naming("Absent")).unwrap_err().contains("Unknown logical id"));
    assert!(sandbox.update_under(&naming("Extra"), &server(8)).unwrap_err().contains("Unknown logical id"));
    sandbox.set_policy(&naming("Extra")).unwrap();
    assert!(sandbox.update(&server(8)).unwrap_err().contains("existing stack policy"));
}

#[test]
fn a_wildcard_that_matches_nothing_may_be_rejected() {
    let (sandbox, _) = deployed(&server(8));
    let naming = |pattern| policy(&[allow_all(), statement("Deny", "Update:Replace", pattern)]);
    sandbox.set_policy(&naming("LogicalResourceId/Absent*")).unwrap();
    sandbox.switch("policy_unmatched_wildcard", "rejected");
    assert!(sandbox.set_policy(&naming("LogicalResourceId/Absent*")).unwrap_err().contains("Unknown logical id"));
    sandbox.set_policy(&naming("LogicalResourceId/Server*")).unwrap();
    assert!(sandbox.update(&without_server()).unwrap_err().contains("existing stack policy"));
}

#[test]
fn a_policy_may_name_only_the_types_of_its_region() {
    let (sandbox, _) = deployed(&server(8));
    let naming = |kind| policy(&[allow_all(), deny_type("StringEquals", kind)]);
    let documents = naming("AWS::DocDB::DBCluster");
    sandbox.set_policy(&documents).unwrap();
    sandbox.control("resource-types", json!({"lacking": ["AWS::DocDB::DBCluster"]}));
    let refusal =
        "ValidationError: Error validating stack policy: Unknown resource type 'AWS::DocDB::DBCluster' in statement {}";
    assert_eq!(sandbox.set_policy(&documents).unwrap_err(), refusal);
    assert_eq!(sandbox.update_under(&documents, &server(9)).unwrap_err(), refusal);

    for kind in ["Custom::Image", "AWS::CDK::Metadata", "AWS::Serverless::Function"] {
        sandbox.switch("policy_pseudo_types", "rejected");
        assert!(sandbox.set_policy(&naming(kind)).unwrap_err().contains(kind));
        sandbox.switch("policy_pseudo_types", "accepted");
        sandbox.set_policy(&naming(kind)).unwrap();
    }
}

#[test]
fn only_some_ways_to_write_a_policy_protect_an_instance() {
    let all_but =
        json!({"Effect": "Allow", "Action": "Update:*", "Principal": "*", "NotResource": "LogicalResourceId/Server"});
    let mut without_resource = deny_type("StringEquals", INSTANCE);
    without_resource.as_object_mut().unwrap().remove("Resource");
    for (statements, expected) in [
        (vec![statement("Allow", "Update:Modify", "*")], true),
        (vec![statement("Allow", "Update:*", "LogicalResourceId/Handle")], true),
        (vec![allow_all(), deny_type("StringEquals", INSTANCE)], true),
        (vec![allow_all(), deny_type("StringLike", "AWS::EC2::*")], true),
        (vec![allow_all(), deny_type("StringEquals", "AWS::EC2::*")], false),
        (vec![allow_all(), deny_type("StringEquals", "AWS::EC2::Volume")], false),
        (vec![allow_all(), without_resource], false),
        (vec![all_but], false),
    ] {
        assert_eq!(protects(&policy(&statements), json!({})), expected, "{statements:?}");
    }
}

#[test]
fn only_a_deny_that_comes_last_is_sure_to_win() {
    let denial = statement("Deny", "Update:Replace", "LogicalResourceId/Server");
    for (position, wins_from_the_front) in [("deny_wins", true), ("last_wins", false)] {
        let switches = json!({"policy_overlap": position});
        assert!(protects(&policy(&[allow_all(), denial.clone()]), switches.clone()));
        assert_eq!(protects(&policy(&[denial.clone(), allow_all()]), switches), wins_from_the_front);
    }
}

#[test]
fn an_empty_object_is_a_policy_and_an_empty_list_is_not() {
    let (sandbox, _) = deployed(&server(8));
    assert!(sandbox.set_policy(&policy(&[])).unwrap_err().contains("Invalid stack policy"));
    sandbox.set_policy("{}").unwrap();
    assert_eq!(sandbox.cfn("GetStackPolicy", &[("StackName", "web")]).get("StackPolicyBody"), "{}");
    assert!(!protects("{}", json!({})));
    assert!(protects("{}", json!({"empty_policy": "denies"})));
}

#[test]
fn a_resource_that_refers_to_an_updated_one_may_count_as_updated() {
    let template = |name: &str| {
        server(8)
            + &format!(
                "      UserData: !Ref Topic\n  Topic: {{Type: AWS::SNS::Topic, Properties: {{DisplayName: {name}}}}}\n"
            )
    };
    let (sandbox, _) = deployed(&template("a"));
    sandbox
        .set_policy(&policy(&[allow_all(), statement("Deny", "Update:Modify", "LogicalResourceId/Server")]))
        .unwrap();
    sandbox.update(&template("b")).unwrap();
    sandbox.switch("policy_on_referrers", "checked");
    assert!(sandbox.update(&template("c")).unwrap_err().contains("[LogicalResourceId/Server]"));
}

#[test]
fn a_stored_and_a_temporary_policy_need_the_same_permission() {
    let (sandbox, _) = deployed(&server(8));
    let caller = json!({"Statement": [
        {"Effect": "Allow", "Action": "*", "Resource": "*"},
        {"Effect": "Deny", "Action": "cloudformation:SetStackPolicy", "Resource": "*"},
    ]});
    sandbox.control("iam", json!({"caller": caller}));
    let open = policy(&[allow_all()]);
    assert!(sandbox.set_policy(&open).unwrap_err().contains("cloudformation:SetStackPolicy"));
    assert!(sandbox.update_under(&open, &server(9)).unwrap_err().contains("cloudformation:SetStackPolicy"));
    sandbox.update(&server(9)).unwrap();
}
