//! `selftest` against the sandbox: its answers follow the sandbox's switches, and it leaves nothing behind.

use serde_json::{Value, json};

use crate::resize::scene::assert_mentions;
use crate::support::{DEMO_STACK, Sandbox, members, text};

const SELFTEST: [&str; 3] = ["selftest", "--yes", "--json"];

fn answers(report: &Value, id: &str) -> String {
    let question = report["questions"].as_array().unwrap().iter().find(|question| question["id"] == id).unwrap();
    question["answers"].as_array().unwrap().iter().map(text).collect::<Vec<_>>().join("\n")
}

/// What still exists, of the kinds that the test makes.
fn remains(sandbox: &Sandbox) -> Vec<String> {
    let state = sandbox.state();
    let exists = |thing: &Value| thing["state"] != "terminated";
    let kinds = ["stacks", "instances", "volumes", "addresses", "launch_templates", "parameters"];
    let things = kinds.iter().flat_map(|kind| members(&state[kind]));
    things.filter(|(_, thing)| exists(thing)).map(|(name, _)| name.clone()).collect()
}

#[track_caller]
fn assert_clean(sandbox: &Sandbox, case: &str) {
    assert_eq!(remains(sandbox), Vec::<String>::new(), "{case}");
}

#[test]
fn it_resizes_answers_every_question_and_touches_nothing_else() {
    let sandbox = Sandbox::demo();
    let (before, database) = (remains(&sandbox), sandbox.physical_id(DEMO_STACK, "Database"));
    let (stack, instance) = (sandbox.stack(DEMO_STACK), sandbox.instance(&database));
    let outcome = sandbox.run(&SELFTEST).assert_exit(0);
    let report = outcome.json();
    assert!(outcome.stderr.contains("account 123456789012, region us-east-1") && outcome.stderr.contains("USD"));
    assert_eq!(report["resized"], true);
    assert_eq!(sandbox.writes().iter().filter(|action| *action == "ModifyVolume").count(), 2);

    let import = answers(&report, "import_update");
    assert!(import.contains("Without drift: IMPORT_COMPLETE, and the instance kept running"), "{import}");
    assert!(import.contains("With drift: IMPORT_COMPLETE, and the instance was stopped and started"), "{import}");
    assert!(import.contains("InstanceType was enforced"), "{import}");
    assert_eq!(answers(&report, "reference_swap").matches("had no row and was left alone").count(), 4);
    let ami = answers(&report, "moved_ami");
    assert!(ami.contains("Retyping: UPDATE_COMPLETE, and the instance kept running"), "{ami}");
    assert!(ami.contains("With the moved AMI: IMPORT_COMPLETE"), "{ami}");
    assert_eq!(answers(&report, "revert_drift"), "No. The row is Modify, with Replacement Conditional.");
    assert_eq!(answers(&report, "public_ip"), "Read live.");
    let undeclared = answers(&report, "undeclared");
    assert_mentions(
        &undeclared,
        &["DisableApiTermination was kept", "MetadataOptions was kept", "/dev/sdg stayed attached"],
    );
    assert_mentions(&answers(&report, "import_token"), &["carry the token", "--under-policy"]);
    assert_eq!(answers(&report, "literal_to_ref"), "UPDATE_COMPLETE, and the instance kept running.");
    assert_mentions(&answers(&report, "denied_replace"), &["UPDATE_ROLLBACK_COMPLETE", "stack policy", "kept running"]);
    assert_eq!(
        answers(&report, "policy_names"),
        "Custom::Selftest is rejected.\nAWS::CDK::Metadata is rejected.\nAWS::Serverless::Function is rejected.\n\
         A wildcard that matches nothing is accepted."
    );
    assert_eq!(
        answers(&report, "launch_template_rollback"),
        "Yes. After the rollback, the latest version is 3.\nThe next update takes version 3."
    );
    assert_eq!(
        answers(&report, "stack_output"),
        "With the same template: not shown.\nBeside an unrelated change: not shown.\n\
         That update ended UPDATE_COMPLETE, and took the new value."
    );
    assert_mentions(&answers(&report, "old_template"), &["Yes.\nUPDATE_ROLLBACK_COMPLETE", "kept running"]);
    assert_eq!(answers(&report, "type_under_lock"), "Yes.\nUPDATE_COMPLETE, and the instance was stopped and started.");

    assert_eq!(remains(&sandbox), before);
    assert_eq!((sandbox.stack(DEMO_STACK), sandbox.instance(&database)), (stack, instance));
    assert!(!sandbox.home().join("state").exists(), "no run is left in the user's list");
}

#[test]
fn the_text_report_follows_what_aws_does() {
    let sandbox = Sandbox::empty();
    sandbox.switch("get_att", "cached");
    sandbox.switch("swap_preview", "conditional");
    sandbox.switch("import_tokens", "absent");
    sandbox.switch("undeclared_after_import", "reset");
    sandbox.control("iam", json!({"sessions": true}));
    sandbox.control("offerings", json!({"lacking": ["us-east-1a"]}));
    let report = sandbox.run(&["selftest", "--yes", "--under-policy"]).assert_exit(0).stdout;
    assert_mentions(
        &report,
        &["lack the token", "Under the printed policy, the resize finished", "IamInstanceProfile was reset"],
    );
    let resize = sandbox.calls().into_iter().rfind(|call| call["action"] == "ModifyVolume").unwrap();
    assert!(text(&resize["access_key"]).starts_with("ASIA"));
    assert!(report.starts_with("The resize finished"), "{report}");
    assert_mentions(&report, &["Cached.", "the latest version is 3", "The next update takes version 1"]);
    assert!(report.contains("Attachment had Replacement Conditional and was left alone"), "{report}");
    assert_clean(&sandbox, "");
}

#[test]
fn the_answers_on_policies_and_moving_values_follow_their_switches() {
    let sandbox = Sandbox::empty();
    sandbox.switch("policy_pseudo_types", "accepted");
    sandbox.switch("policy_unmatched_wildcard", "rejected");
    sandbox.switch("policy_overlap", "last_wins");
    sandbox.switch("launch_template_rollback", "restored");
    sandbox.switch("moved_stack_output", "shown");
    let report = sandbox.run(&SELFTEST).assert_exit(0).json();
    assert_eq!(
        answers(&report, "policy_names"),
        "Custom::Selftest is accepted.\nAWS::CDK::Metadata is accepted.\nAWS::Serverless::Function is accepted.\n\
         A wildcard that matches nothing is rejected."
    );
    assert_eq!(answers(&report, "launch_template_rollback"), "No. After the rollback, the latest version is 1 again.");
    assert_mentions(&answers(&report, "stack_output"), &["same template: shown.", "unrelated change: shown."]);
    assert!(answers(&report, "old_template").starts_with("Yes."), "{report:#}");
    assert_clean(&sandbox, "");
}

/// Runs the test, and puts `statements` in the place of the lock just as the old template is deployed.
fn with_the_lock_swapped_for(sandbox: &Sandbox, statements: Value) -> Value {
    // Two change sets are executed before the resize, and two within it.
    sandbox.control("fault", json!({"effect": "hold_before", "action": "ExecuteChangeSet", "nth": 5}));
    let run = sandbox.run_until_held(&SELFTEST).unwrap();
    let state = sandbox.state();
    let (stack, _) = members(&state["stacks"]).next().unwrap();
    let policy = json!({"Statement": statements}).to_string();
    sandbox.cfn("SetStackPolicy", &[("StackName", stack), ("StackPolicyBody", &policy)]).ok();
    sandbox.control("release", json!({}));
    run.finish().assert_exit(0).json()
}

#[test]
fn a_lock_that_does_not_hold_is_an_answer() {
    let sandbox = Sandbox::empty();
    let allow = json!({"Effect": "Allow", "Action": "Update:*", "Principal": "*", "Resource": "*"});
    let report = with_the_lock_swapped_for(&sandbox, json!([allow]));
    assert_mentions(&answers(&report, "old_template"), &["No: CloudFormation replaced the instance", "was terminated"]);
    assert_mentions(&answers(&report, "denied_replace"), &["kept running"]);
    assert_eq!(members(&sandbox.state()["instances"]).count(), 2);
    assert_clean(&sandbox, "");
}

#[test]
fn a_lock_that_stops_a_new_instance_type_is_an_answer() {
    let sandbox = Sandbox::empty();
    let deny = json!({"Effect": "Deny", "Action": "Update:*", "Principal": "*", "Resource": "*"});
    let report = with_the_lock_swapped_for(&sandbox, json!([deny]));
    assert_mentions(&answers(&report, "type_under_lock"), &["No: the lock stops", "kept running"]);
    assert_mentions(&answers(&report, "import_update"), &["InstanceType was enforced: the template says t3.small"]);
    assert_clean(&sandbox, "");
}

#[test]
fn a_failed_resize_is_reported_and_the_questions_are_still_asked() {
    let sandbox = Sandbox::empty();
    sandbox.switch("swap_execution", "replaces");
    let report = sandbox.run(&SELFTEST).assert_exit(1).json();
    assert_eq!(report["resized"], false);
    assert!(text(&report["error"]["message"]).starts_with("the resize failed"), "{report:#}");
    assert!(answers(&report, "reference_swap").contains("was replaced"), "{report:#}");
    assert_mentions(&answers(&report, "old_template"), &["no lock to try"]);
    assert_clean(&sandbox, "");
}

#[test]
fn the_report_to_post_names_no_account() {
    let sandbox = Sandbox::empty();
    sandbox.control("fault", json!({"effect": "deny", "action": "ExecuteChangeSet", "nth": 4, "times": 0}));
    let outcome = sandbox.run(&SELFTEST).assert_exit(1);
    assert_mentions(&outcome.stderr, &["arn:aws:iam::123456789012:user/sandbox"]);
    let posted = std::fs::read_to_string(sandbox.home().join(text(&outcome.json()["report"]))).unwrap();
    assert_mentions(&posted, &["us-east-1", "Read live.", "is not authorized"]);
    assert!(!posted.contains("123456789012") && !posted.contains("user/sandbox"), "{posted}");
}

#[test]
fn a_zone_that_lacks_the_type_is_refused() {
    let sandbox = Sandbox::empty();
    sandbox.control("offerings", json!({"lacking": ["us-east-1a"]}));
    let outcome = sandbox.run(&["selftest", "--yes", "--availability-zone", "us-east-1a"]).assert_exit(3);
    assert_mentions(&outcome.stderr, &["us-east-1b, us-east-1c"]);
    assert_eq!(sandbox.writes(), Vec::<String>::new());
}

#[test]
fn nothing_is_created_without_consent() {
    let sandbox = Sandbox::empty();
    assert!(sandbox.run(&["selftest"]).assert_exit(2).stderr.contains("--yes"));
    assert!(sandbox.run(&["selftest", "--dry-run"]).assert_exit(0).stdout.contains("USD"));
    assert_eq!(sandbox.writes(), Vec::<String>::new());
}

fn assert_clean_after_failed_operations(skips: impl IntoIterator<Item = usize>) {
    for skip in skips {
        let sandbox = Sandbox::empty();
        sandbox.control("fail-operation", json!({"skip": skip}));
        let outcome = sandbox.run(&SELFTEST);
        assert!(outcome.code == 1 || outcome.stdout.contains("ROLLBACK"), "operation {skip} did not fail");
        assert_eq!(outcome.json()["leftovers"], json!([]), "{}", outcome.stderr);
        assert_clean(&sandbox, &outcome.stderr);
    }
}

#[test]
fn it_cleans_up_after_the_creation_or_the_import_fails() {
    assert_clean_after_failed_operations([0, 5]);
}

#[test]
#[ignore = "runs the whole test seventeen times"]
fn it_cleans_up_after_any_operation_fails() {
    assert_clean_after_failed_operations((1..35).step_by(2));
}

#[test]
fn it_terminates_an_instance_that_a_denial_leaves_outside_the_stack() {
    let sandbox = Sandbox::empty();
    sandbox.control("fault", json!({"effect": "deny", "action": "ExecuteChangeSet", "nth": 4, "times": 0}));
    let told = sandbox.run(&SELFTEST).assert_exit(1).stderr;
    assert!(told.contains("release: done") && !told.contains("import: done"), "{told}");
    assert_clean(&sandbox, "");
}

#[test]
fn lost_replies_create_nothing_twice() {
    let sandbox = Sandbox::empty();
    for action in ["PutParameter", "CreateStack", "ExecuteChangeSet", "TerminateInstances", "DeleteParameter"] {
        sandbox.control("fault", json!({"effect": "lost_reply", "action": action}));
    }
    sandbox.run(&SELFTEST).assert_exit(0);
    assert_eq!(members(&sandbox.state()["instances"]).count(), 1);
    assert_clean(&sandbox, "");
}

#[test]
fn what_cannot_be_deleted_is_named_with_its_command() {
    let sandbox = Sandbox::empty();
    for action in ["TerminateInstances", "DeleteStack", "DeleteParameter"] {
        sandbox.control("fault", json!({"effect": "deny", "action": action, "times": 0}));
    }
    let outcome = sandbox.run(&SELFTEST).assert_exit(1);
    let (report, state) = (outcome.json(), sandbox.state());
    let (stack, instance) = (text(&report["stack"]), members(&state["instances"]).next().unwrap().0);
    let expected = [
        format!("aws ec2 terminate-instances --instance-ids {instance} --region us-east-1"),
        format!("aws cloudformation delete-stack --stack-name {stack} --region us-east-1"),
        format!("aws cloudformation delete-stack --stack-name {stack}-reader --region us-east-1"),
        format!("aws ssm delete-parameter --name /{stack}/ami --region us-east-1"),
    ];
    let commands: Vec<_> = report["leftovers"].as_array().unwrap().iter().map(|it| text(&it["command"])).collect();
    assert_eq!(commands, expected);
    assert!(expected.iter().all(|command| outcome.stderr.contains(command)), "{}", outcome.stderr);
    assert_eq!(report["error"]["code"], "left_behind");
}

#[cfg(unix)]
#[test]
fn ctrl_c_cleans_up() {
    // During each stack's creation, with the instance out during the resize, and with it out during an experiment.
    for (action, nth) in [("CreateStack", 1), ("CreateStack", 2), ("ExecuteChangeSet", 3), ("ExecuteChangeSet", 16)] {
        let sandbox = Sandbox::empty();
        sandbox.control("fault", json!({"effect": "hold_after", "action": action, "nth": nth}));
        let mut run = sandbox.run_until_held(&SELFTEST).unwrap();
        run.signal("INT");
        sandbox.control("release", json!({}));
        let outcome = run.finish().assert_exit(1);
        assert_eq!(outcome.json()["error"]["code"], "interrupted");
        assert_clean(&sandbox, &outcome.stderr);
    }
}
