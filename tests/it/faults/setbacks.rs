//! AWS says no, says nothing, or has moved on.

use serde_json::json;

use super::judge::End;
use super::mishap::{Point, assert_says, commands, killed_after, said, with};
use super::operator::Operator;
use super::scenario::{INSTANCE, STACK, Scenario, TEMPLATE, guarded, plain};
use crate::support::product::Run;
use crate::support::text;

const RESIZE: &str = "resize --stack orders-db --size 40";
const CAUSE: &str = "The hook Audit said no";

#[derive(Clone, Copy, PartialEq)]
enum Fails {
    Early,
    Late,
    LateAndInItsRollback,
}

/// Fails the stack operation that comes after `skip` good ones.
fn fail_operation(operator: &Operator, skip: u32, fails: Fails) {
    let late = fails != Fails::Early;
    let rollback_fails = fails == Fails::LateAndInItsRollback;
    let failure = json!({"skip": skip, "reason": CAUSE, "late": late, "rollback_fails": rollback_fails});
    operator.sandbox.control("fail-operation", failure);
}

fn count(operator: &Operator, action: &str) -> usize {
    operator.sandbox.writes().iter().filter(|sent| *sent == action).count()
}

#[test]
fn a_rollback_before_the_volume_changes_undoes_the_run_and_shows_the_first_failure() {
    for (skip, fails) in [(0, Fails::Early), (0, Fails::Late), (1, Fails::Early), (1, Fails::Late)] {
        with(&plain(), |operator| {
            fail_operation(operator, skip, fails);
            let reply = operator.expect_error(RESIZE, 1, "rolled_back");
            assert!(said(&reply).contains(CAUSE) && !said(&reply).contains("cancelled"));
            assert_eq!(operator.judge.end(), End::Undone);
        });
    }
}

#[test]
fn a_rollback_after_the_volume_has_changed_leaves_the_run_open_for_a_resume() {
    for (skip, fails) in [(2, Fails::Early), (2, Fails::Late), (3, Fails::Early), (3, Fails::Late)] {
        with(&plain(), |operator| {
            fail_operation(operator, skip, fails);
            let reply = operator.expect_error(RESIZE, 4, "rolled_back");
            assert!(said(&reply).contains(CAUSE) && !said(&reply).contains("cancelled"));
            operator.expect_end(&text(&reply["next_command"]), End::Finished);
        });
    }
}

#[test]
fn a_recovery_after_a_rolled_back_import_puts_the_stack_policy_back() {
    with(&guarded(), |operator| {
        fail_operation(operator, 2, Fails::Late);
        operator.expect_error(&operator.scenario.command_line(), 4, "rolled_back");
        operator.lose_state();
        operator.expect_end("recover --stack orders-db", End::Finished);
        let own: serde_json::Value = serde_json::from_str(operator.scenario.policy.unwrap()).unwrap();
        assert_eq!(operator.sandbox.own_statements(STACK), own["Statement"]);
    });
}

#[test]
fn a_failed_rollback_names_the_call_that_fixes_it() {
    let update = ("UPDATE_ROLLBACK_FAILED", "continue-update-rollback", "ContinueUpdateRollback");
    let import = ("IMPORT_ROLLBACK_FAILED", "rollback-stack", "RollbackStack");
    for (skip, (status, command, action)) in (0..).zip([update, update, import, update]) {
        with(&plain(), |operator| {
            fail_operation(operator, skip, Fails::LateAndInItsRollback);
            let reply = operator.expect_error(RESIZE, 4, "rollback_failed");
            assert_says(&reply, &[status, CAUSE, "Do not delete the stack"]);
            assert!(text(&reply["next_command"]).starts_with(&format!("aws cloudformation {command} ")));
            operator.expect_stop("resume", 4, "rollback_failed");
            if skip > 0 {
                let elsewhere = operator.expect_stop("recover --stack orders-db --state-dir other", 3, "stack_broken");
                assert_says(&elsewhere, &[command]);
            }

            operator.sandbox.cfn(action, &[("StackName", STACK)]).ok();
            let resume = commands(&reply).into_iter().find(|command| command.starts_with("cfn-inplace"));
            operator.expect_end(&resume.unwrap(), End::Finished);
        });
    }
}

#[test]
fn a_modification_that_fails_or_is_refused_undoes_the_run() {
    for (mut rigging, cause) in [(json!({"fail_next": true}), "failed"), (json!({"used": 4}), "Wait until")] {
        with(&plain(), |operator| {
            rigging["id"] = operator.volume_id("/dev/xvda").into();
            operator.sandbox.control("volume", rigging);
            assert_says(&operator.expect_error(RESIZE, 1, "change_refused"), &[cause]);
            assert_eq!((operator.judge.end(), count(operator, "ModifyVolume")), (End::Undone, 1));
        });
    }
}

#[test]
fn a_change_set_that_someone_deletes_is_made_again() {
    for (action, nth) in [("DescribeChangeSet", 1), ("ExecuteChangeSet", 1), ("ExecuteChangeSet", 2)] {
        with(&plain(), |operator| {
            let sandbox = operator.sandbox;
            sandbox.control("fault", json!({"effect": "hold_before", "action": action, "nth": nth}));
            let run = sandbox.run_until_held(&["resize", "--stack", STACK, "--size", "40", "--yes"]).unwrap();
            sandbox.settle();
            sandbox.cfn("DeleteChangeSet", &[("ChangeSetName", &text(&sandbox.state()["change_sets"][0]["id"]))]).ok();
            sandbox.control("release", json!({}));
            run.finish().assert_exit(0);
            assert_eq!(operator.judge.end(), End::Finished);
        });
    }
}

#[test]
fn the_timeout_bounds_each_kind_of_wait() {
    for (service, what) in [("preview", "a change set"), ("operation", "`protect`"), ("modifying", "modification")] {
        with(&plain(), |operator| {
            operator.sandbox.control("timing", json!({service: 3600}));
            let reply = operator.expect_error(&format!("{RESIZE} --timeout 1"), 4, "timeout");
            assert_says(&reply, &[what, "--timeout"]);
            operator.sandbox.control("timing", json!({service: 0}));
            operator.sandbox.settle();
            operator.expect_end(&text(&reply["next_command"]), End::Finished);
        });
    }
}

#[test]
fn a_reply_that_never_comes_is_looked_for_and_not_asked_for_again() {
    with(&plain(), |operator| {
        operator
            .sandbox
            .control("fault", json!({"effect": "hold_after", "action": "ModifyVolume", "writes_only": true}));
        operator.sandbox.run(&["resize", "--stack", STACK, "--size", "40", "--yes", "--timeout", "3"]).assert_exit(0);
        assert_eq!((operator.judge.end(), count(operator, "ModifyVolume")), (End::Finished, 1));
    });
}

#[test]
fn an_outage_or_expired_credentials_leave_the_run_open_and_say_how_to_go_on() {
    let cases = [
        ("expired_token", "credentials_expired", "aws sso login"),
        ("server_error", "unreachable", "network"),
        ("throttle", "unreachable", "throttling"),
    ];
    for (effect, code, advice) in cases {
        with(&plain(), |operator| {
            let fault = json!({"effect": effect, "action": "ModifyVolume", "writes_only": true, "times": 0});
            operator.sandbox.control("fault", fault);
            let reply = operator.expect_error(RESIZE, 4, code);
            assert_says(&reply, &[advice, "cfn-inplace resume", "cfn-inplace abort"]);
            assert_eq!(reply["run"]["outside_stack"], true);
            operator.clear_faults();
            operator.expect_end(&text(&reply["next_command"]), End::Finished);
        });
    }
}

#[test]
fn a_resume_in_another_account_or_region_is_refused() {
    killed_after(&plain(), Point::Release, |operator| {
        let earlier = operator.sandbox.writes();
        for (variable, value) in [("AWS_ACCESS_KEY_ID", "KEY999999999999"), ("AWS_REGION", "eu-west-1")] {
            for verb in ["resume", "abort"] {
                let run = Run::start(operator.sandbox.command(&[verb, "--json"]).env(variable, value));
                let reply = run.finish().assert_exit(3).json();
                assert_eq!(reply["error"]["code"], "wrong_account");
                assert_says(&reply, &["123456789012", "us-east-1", value.trim_start_matches("KEY")]);
            }
        }
        assert_eq!(operator.sandbox.writes(), earlier);
        operator.expect_end("resume", End::Finished);
    });
}

#[test]
fn an_image_that_moves_while_the_run_is_open_stays_frozen() {
    let edits = &[("VolumeSize: 20", "VolumeSize: 40"), ("!Ref Image", "{image}")];
    for (n, point) in Point::OPEN.into_iter().enumerate() {
        killed_after(&Scenario { edits, ..plain() }, point, |operator| {
            operator.sandbox.control("parameter", json!({"name": "/aws/service/images/latest"}));
            if n % 2 == 1 {
                operator.lose_state();
            }
            operator.expect_end("recover --stack orders-db", End::Finished);
            assert!(operator.has_seen("stays frozen"));
        });
    }
}

#[test]
fn an_instance_that_was_stopped_meanwhile_comes_back_stopped() {
    let template = format!("{TEMPLATE}  Address:\n    Value: !GetAtt Database.PublicIp\n");
    for point in Point::OPEN {
        killed_after(&Scenario { template: Some(template.clone()), ..plain() }, point, |operator| {
            let (sandbox, id) = (operator.sandbox, &operator.judge.instance);
            sandbox.ec2("StopInstances", &[("InstanceId.1", id)]).ok();
            let stopped = sandbox.baseline();
            assert_eq!(operator.expect_success("resume")["run"]["ending"], "finished");
            assert!(operator.has_seen("was running, and is stopped"));
            stopped.assert_instances_unharmed();
            operator.judge.baseline.assert_nothing_left_behind();
            assert!(operator.judge.looks_finished());
        });
    }
}

#[test]
fn drift_while_the_instance_is_outside_stops_the_import_that_would_restart_it() {
    killed_after(&plain(), Point::Modify, |operator| {
        let id = &operator.judge.instance;
        operator.sandbox.control("drift", json!({"id": id, "instance_type": "m7i.xlarge"}));
        assert_says(&operator.expect_stop("resume", 4, "drift"), &["InstanceType"]);
        operator.sandbox.control("drift", json!({"id": id, "instance_type": "m7i.large"}));
        operator.expect_end("resume", End::Finished);
    });
}

#[test]
fn a_run_whose_instance_was_terminated_can_be_closed_as_it_says() {
    killed_after(&plain(), Point::Release, |operator| {
        let sandbox = operator.sandbox;
        sandbox.ec2("TerminateInstances", &[("InstanceId.1", &operator.judge.instance)]).ok();
        assert_says(&operator.expect_error("resume", 4, "instance_state"), &["terminated", "Deploy your own template"]);
        sandbox.deploy(STACK, TEMPLATE, &[("Password", "new")]);
        assert_eq!(operator.try_command("abort").unwrap()["run"]["ending"], "abandoned");
        assert_ne!(sandbox.physical_id(STACK, INSTANCE), operator.judge.instance);
        assert!(sandbox.writes().iter().all(|action| action == "DeleteChangeSet" || action == "SetStackPolicy"));
        assert_eq!(sandbox.locked(STACK), [""; 0]);
    });
}

#[test]
fn a_stuck_run_tells_how_to_grow_the_disk_now() {
    with(&plain(), |operator| {
        fail_operation(operator, 1, Fails::LateAndInItsRollback);
        let volume = operator.volume_id("/dev/xvda");
        assert_says(
            &operator.expect_error(RESIZE, 4, "rollback_failed"),
            &[&format!("--volume-id {volume} --size 40")],
        );
        operator.sandbox.ec2("ModifyVolume", &[("VolumeId", &volume), ("Size", "40")]).ok();
        operator.sandbox.cfn("ContinueUpdateRollback", &[("StackName", STACK)]).ok();
        operator.sandbox.settle();
        operator.expect_end("resume", End::Finished);
    });
}
