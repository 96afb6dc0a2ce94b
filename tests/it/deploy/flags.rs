//! The flags of `aws cloudformation deploy`.

use super::*;
use crate::resize::terminal::Terminal;

fn parameter(sandbox: &Sandbox, name: &str) -> Value {
    sandbox.stack("web")["parameters"][name]["value"].take()
}

#[test]
fn a_missing_stack_is_created_and_an_ordinary_edit_takes_one_operation() {
    let sandbox = Sandbox::empty();
    move_image(&sandbox, OLD_AMI);
    deploy(&sandbox, WEB, "--dry-run").assert_exit(0);
    assert_eq!(sandbox.writes(), [""; 0]);
    let created = deploy(&sandbox, WEB, "--parameter-overrides Env=qa Unknown=1 --tags Team=shop").assert_exit(0);
    assert!(created.stderr.contains("no parameter Unknown"), "{created:?}");
    assert_eq!((stored(&sandbox), sandbox.stack("web")["status"].take()), (WEB.to_owned(), json!("CREATE_COMPLETE")));

    let baseline = sandbox.baseline();
    let new = with_alarm(&WEB.replace("Default: dev", "Default: test"));
    deploy(&sandbox, &new, "--tags Team=shop").assert_exit(0);
    assert_eq!((stored(&sandbox), operations(&sandbox), parameter(&sandbox, "Env")), (new.clone(), 1, json!("qa")));
    baseline.assert_promises(&[]);

    assert_eq!(deploy(&sandbox, &new, "--tags Team=shop").assert_exit(0).json()["status"], "nothing_to_do");
    assert_eq!(refused(&sandbox, &new, "--tags Team=shop --fail-on-empty-changeset")["code"], "no_changes");
    deploy(&sandbox, &new, "--tags Team=shop --fail-on-empty-changeset --no-fail-on-empty-changeset").assert_exit(0);
}

#[test]
fn a_parameter_that_is_left_out_keeps_its_value_though_its_default_changes() {
    let old = WEB.replace("VolumeSize: 8", "VolumeSize: !Ref Size");
    let sandbox = deployed(&old);
    deploy(&sandbox, &with_alarm(&old.replace("Default: 8", "Default: 16")), "").assert_exit(0);
    assert_eq!((root_size(&sandbox), parameter(&sandbox, "Size"), operations(&sandbox)), (json!(8), json!("8"), 1));
}

#[test]
fn overrides_come_from_each_form_of_file_and_are_taken_literally() {
    let template = WEB.replace("DisplayName: alerts", "DisplayName: !Ref Env");
    let sandbox = deployed(&template);
    for (value, file) in [
        ("a b", r#"["Env=a b"]"#),
        ("${HOME}", r#"[{"ParameterKey": "Env", "ParameterValue": "${HOME}"}]"#),
        ("x=y", "\u{feff}{\"Parameters\": {\"Env\": \"x=y\"}}\r\n"),
    ] {
        save(&sandbox, "values.json", file);
        deploy(&sandbox, &template, "--parameter-overrides file://values.json").assert_exit(0);
        assert_eq!(parameter(&sandbox, "Env"), value);
    }
    save(&sandbox, "values.txt", "Env=own\n");
    sandbox.run(&arguments("deploy --stack web --template new.yaml --parameters-file values.txt")).assert_exit(0);
    assert_eq!(parameter(&sandbox, "Env"), "own");
    let wrong = deploy(&sandbox, &template, "--parameter-overrides hunter2").assert_exit(2);
    assert!(!format!("{wrong:?}").contains("hunter2"));
}

#[test]
fn the_bucket_gets_each_template_once() {
    let sandbox = deployed(WEB);
    let large = format!("{}# {}\n", with_alarm(WEB), "x".repeat(52_000));
    assert_eq!(refused(&sandbox, &large, "")["code"], "needs_bucket");
    sandbox.s3("PUT", "artifacts", "").ok();
    for (more, uploads) in [("", 1), ("", 0), ("--force-upload --kms-key-id alias/ci", 1)] {
        sandbox.control("clear-calls", json!({}));
        deploy(&sandbox, &large, &format!("--s3-bucket artifacts --s3-prefix ci/web {more}")).assert_exit(0);
        assert_eq!(sandbox.writes().iter().filter(|action| *action == "PutObject").count(), uploads);
    }
    assert_eq!(stored(&sandbox), large);
    assert!(sandbox.state()["objects"].to_string().contains("artifacts/ci/web/"));

    deploy(&sandbox, &large.replace("VolumeSize: 8", "VolumeSize: 9").replace("90", "80"), "--s3-bucket artifacts")
        .assert_exit(0);
    assert_eq!(root_size(&sandbox), 9);
}

#[test]
fn a_capability_that_is_lacking_is_found_before_any_edit_in_place() {
    let sandbox = deployed(WEB);
    let new = mixed(WEB).replace("  Topic:", "  Role: {Type: AWS::IAM::Role}\n  Topic:");
    assert!(refused(&sandbox, &new, "").to_string().contains("CAPABILITY_IAM"));
    deploy(&sandbox, &new, "--capabilities CAPABILITY_IAM").assert_exit(0);
}

#[test]
fn only_a_safe_change_set_is_left() {
    let sandbox = deployed(WEB);
    let baseline = sandbox.baseline();
    for (template, flags) in
        [(mixed(WEB), ""), (WEB.replace("KeyName: ops", "KeyName: dev"), "--allow-replacement Web")]
    {
        let reply = deploy(&sandbox, &template, &format!("--no-execute-changeset {flags}")).assert_exit(3).json();
        assert_eq!((&reply["status"], &reply["deployments"][0]["change_set"]), (&json!("refused"), &Value::Null));
        baseline.assert_promises(&[]);
    }
    move_image(&sandbox, "ami-22222222");
    let reply = deploy(&sandbox, &with_alarm(WEB), "--no-execute-changeset").assert_exit(0).json();
    assert_eq!(operations(&sandbox), 0);
    sandbox.cfn("ExecuteChangeSet", &[("ChangeSetName", &text(&reply["deployments"][0]["change_set"]))]).ok();
    sandbox.settle();
    assert!(sandbox.stack("web")["resources"]["Alarm"].is_object());
    baseline.assert_instances_unharmed();
}

#[test]
fn a_failed_update_is_rolled_back_unless_that_is_disabled() {
    for (flags, status, advice) in [
        ("", "UPDATE_ROLLBACK_COMPLETE", "the same command again"),
        ("--disable-rollback", "UPDATE_FAILED", "rollback-stack"),
    ] {
        let sandbox = deployed(WEB);
        sandbox.control("fail-operation", json!({"reason": "No such metric"}));
        let error = deploy(&sandbox, &with_alarm(WEB), flags).assert_exit(1).json()["error"].to_string();
        assert!(error.contains("No such metric") && error.contains(advice), "{error}");
        assert_eq!(sandbox.stack("web")["status"], status);
        assert_no_run_is_open(&sandbox);
    }
}

#[test]
fn a_creation_that_fails_says_why_and_how_to_go_on() {
    let sandbox = Sandbox::empty();
    move_image(&sandbox, OLD_AMI);
    sandbox.control("fail-operation", json!({"reason": "No capacity"}));
    let error = deploy(&sandbox, WEB, "").assert_exit(1).json()["error"].to_string();
    assert!(error.contains("No capacity") && error.contains("creates it again"), "{error}");
    assert_eq!(refused(&sandbox, WEB, "--no-execute-changeset")["code"], "stack_broken");
    deploy(&sandbox, WEB, "").assert_exit(0);
    assert_eq!(root_size(&sandbox), 8);
}

#[cfg(unix)]
#[test]
fn on_a_terminal_it_shows_the_plan_and_asks() {
    let sandbox = deployed(WEB);
    save(&sandbox, "new.yaml", &mixed(WEB));
    let mut terminal = Terminal::open(&sandbox, "deploy --template-file new.yaml --stack-name web");
    let plan = terminal.answer("Make these changes", "y");
    assert!(plan.contains("8 GiB") && plan.contains("Alarm") && operations(&sandbox) < 5, "{plan}");
    assert!(terminal.exits(0).contains("is deployed"));
    assert_eq!(stored(&sandbox), mixed(WEB));
}
