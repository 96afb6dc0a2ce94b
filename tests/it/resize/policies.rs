//! Stack policies, service roles and rollback alarms.

use serde_json::{Value, json};

use super::fixtures::{ATTACHMENT, SERVER, worker};
use super::scene::{ROOT, Scene, assert_mentions, before, each, words};
use super::stopping::RESIZE;
use crate::support::Sandbox;

fn with_settings(settings: &[(&str, &str)]) -> Scene {
    Scene::with(Sandbox::empty(), &format!("{SERVER}{ATTACHMENT}"), &[], settings)
}

fn denying(action: &str, resource: &str) -> Scene {
    let policy = json!({"Statement": [
        {"Effect": "Allow", "Action": "Update:*", "Principal": "*", "Resource": "*"},
        {"Effect": "Deny", "Action": action, "Principal": "*", "Resource": resource},
    ]});
    with_settings(&[("StackPolicyBody", &policy.to_string())])
}

#[test]
fn a_policy_that_is_not_in_the_way_needs_no_flag() {
    each([("Update:Replace", "*"), ("Update:Delete", "LogicalResourceId/Data")], |action, resource| {
        denying(action, resource).grows("");
    });
}

#[test]
fn a_policy_in_the_way_is_lifted_only_on_request() {
    let named = "LogicalResourceId/Server";
    each([("Update:Delete", named), ("Update:Replace", named), ("Update:Delete", "*")], |action, resource| {
        let scene = denying(action, resource);
        scene.refuses("resize --size 16", "stack_policy", &["Update:Delete", "--override-stack-policy"]);
        let plan = scene.changes_nothing(0, "planned", "resize --size 16 --override-stack-policy --dry-run");
        assert_mentions(&plan["plan"]["lifted"], &["Server"]);
        scene.grows("--override-stack-policy");
    });
}

#[test]
fn an_override_holds_in_every_switch_position() {
    let cases = [
        ("swap_preview", "conditional"),
        ("swap_preview", "true"),
        ("swap_execution", "replaces"),
        ("policy_only_dependents", "dynamic"),
        ("import_under_denied_modify", "allowed"),
        ("import_under_denied_modify", "blocked"),
    ];
    each(cases.map(|case| (format!("{case:?}"), case)), |_, (switch, position)| {
        let scene = denying("Update:*", "*");
        scene.switch(switch, position);
        let baseline = scene.baseline();
        let outcome = scene.run(&words(&format!("{RESIZE} --override-stack-policy")));
        baseline.assert_promises(&["Server"]);
        scene.assert_mappings_true();
        assert_eq!(scene.disk(ROOT)["size"] == 16, outcome.code == 0, "{outcome:?}");
        assert!(outcome.code != 4, "{outcome:?}");
    });
}

fn all_but(actions: &[&str]) -> Value {
    json!({"Statement": [
        {"Effect": "Allow", "Action": "*", "Resource": "*"},
        {"Effect": "Deny", "Action": actions, "Resource": "*"},
    ]})
}

#[test]
fn a_service_role_is_kept_and_does_the_importing() {
    let scene = with_settings(&[("RoleARN", "arn:aws:iam::123456789012:role/deployer")]);
    scene.control("iam", json!({"caller": all_but(&["ec2:CreateTags", "iam:PassRole"])}));
    scene.grows("");
}

#[test]
fn a_service_role_that_cannot_import_is_found_out_before_release() {
    let scene = with_settings(&[("RoleARN", "arn:aws:iam::123456789012:role/deployer")]);
    scene.control("iam", json!({"role": all_but(&["ec2:DescribeInstances"])}));
    scene.expect(1, "resize --size 16");
    assert_eq!(scene.stored(), before(&scene.fixture));
    assert_eq!(scene.disk(ROOT)["size"], 8);
}

#[test]
fn a_run_killed_while_it_overrides_the_policy_puts_it_back() {
    let scene = denying("Update:*", "*");
    let baseline = scene.baseline();
    scene.control("fault", json!({"effect": "hold_after", "action": "SetStackPolicy"}));
    drop(scene.run_until_held(&words(&format!("{RESIZE} --override-stack-policy"))).unwrap());
    scene.control("clear-faults", json!({}));
    scene.run(&["abort", "--yes"]).assert_exit(0);
    baseline.assert_promises(&["Server"]);
}

#[test]
fn the_policy_is_put_back_although_a_stale_read_shows_it_in_place() {
    let scene = denying("Update:*", "*");
    let (baseline, own) = (scene.baseline(), scene.stack("web")["policy"].take());
    scene.kill_at(&format!("{RESIZE} --override-stack-policy"), "SetStackPolicy", 1);
    assert_ne!(scene.stack("web")["policy"], own);
    scene.control("fault", json!({"effect": "stale", "action": "GetStackPolicy", "times": 0}));
    scene.run(&["abort", "--yes"]).assert_exit(0);
    assert_eq!(scene.stack("web")["policy"], own);
    baseline.assert_promises(&["Server"]);
}

#[test]
fn a_guard_names_no_resource_whose_condition_is_false() {
    let absent = "  Spare:\n    Type: AWS::EC2::EIP\n    Condition: Never\n    Properties: {InstanceId: !Ref Server}\n";
    let scene = Scene::new(&format!("Conditions:\n  Never: !Equals [a, b]\n{SERVER}{ATTACHMENT}{absent}"));
    scene.switch("swap_preview", "conditional");
    scene.grows("");
}

#[test]
fn a_policy_that_could_not_be_put_back_is_refused() {
    let absent = "  Spare:\n    Type: AWS::EC2::EIP\n    Condition: Never\n";
    let policy = json!({"Statement": [{"Effect": "Allow", "Action": "Update:*", "Principal": "*",
        "NotResource": ["LogicalResourceId/Server", "LogicalResourceId/Spare"]}]});
    let template = format!("Conditions:\n  Never: !Equals [a, b]\n{SERVER}{absent}");
    let scene = Scene::with(Sandbox::empty(), &template, &[], &[("StackPolicyBody", &policy.to_string())]);
    scene.refuses("resize --size 16 --override-stack-policy", "stack_policy", &["Spare", "put back"]);
}

#[test]
fn a_policy_that_is_changed_during_the_run_is_never_overwritten() {
    let scene = denying("Update:Replace", "LogicalResourceId/Server");
    scene.kill_after("protect", &format!("{RESIZE} --override-stack-policy"));
    let theirs =
        json!({"Statement": [{"Effect": "Allow", "Action": "Update:Modify", "Principal": "*", "Resource": "*"}]});
    scene.cfn("SetStackPolicy", &[("StackName", "web"), ("StackPolicyBody", &theirs.to_string())]);
    assert_mentions(&scene.run(&["resume"]).assert_exit(1).stderr, &["changed the stack's policy"]);
    assert_eq!(scene.state()["stacks"]["web"]["policy"], theirs.to_string());
    assert_eq!(scene.stored(), before(&scene.fixture));
}

#[test]
fn the_stand_in_keeps_other_instances_protected_and_its_loss_is_told() {
    let policy = json!({"Statement": [
        {"Effect": "Allow", "Action": "Update:*", "Principal": "*", "Resource": "*"},
        {"Effect": "Deny", "Action": "Update:*", "Principal": "*", "Resource": ["LogicalResourceId/Server", "LogicalResourceId/Worker"]},
    ]});
    let fixture = format!("{SERVER}{}", worker("8"));
    let scene = Scene::with(Sandbox::empty(), &fixture, &[], &[("StackPolicyBody", &policy.to_string())]);
    scene.kill_after("release", &format!("{RESIZE} --resource Server --override-stack-policy"));
    assert_mentions(&scene.run(&["status"]).stdout, &["policy is replaced"]);
    let retyped = scene.stored().replace("t3.micro", "t3.large");
    assert!(scene.try_deploy("web", &retyped, &[], &[]).unwrap_err().contains("stack policy"));

    let open = json!({"Statement": [policy["Statement"][0]]}).to_string();
    scene.cfn("SetStackPolicy", &[("StackName", "web"), ("StackPolicyBody", &open)]).ok();
    assert_mentions(&scene.run(&["resume", "--json"]).assert_exit(0).json()["warnings"], &["stack-policy.json"]);
}
