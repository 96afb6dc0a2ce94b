//! Someone else deploys in the middle of a run.

use serde_json::json;

use super::judge::{End, list};
use super::mishap::{Point, assert_says, commands, killed_after, with};
use super::operator::{Operator, arguments};
use super::scenario::{ALLOW_ALL, INSTANCE, PASSWORD, STACK, Scenario, TEMPLATE, guarded, plain};
use crate::support::{members, text};

const FOREIGN: &str = "foreign_deployment";

fn deploy(operator: &Operator, template: &str, owner: &str) {
    let policy = [("StackPolicyDuringUpdateBody", ALLOW_ALL)];
    operator.sandbox.try_deploy(STACK, template, &[("Password", PASSWORD), ("Owner", owner)], &policy).unwrap();
}

/// As in the console: the stored template, with a resource added.
fn add_a_queue(operator: &Operator) {
    let template = operator.stored_template().replace("  Alerts:", "  Jobs:\n    Type: AWS::SQS::Queue\n  Alerts:");
    deploy(operator, &template, "orders");
}

/// The run's instance is back in a stack that says the truth, and was never interrupted.
#[track_caller]
fn assert_finished(operator: &Operator) {
    let (now, id) = (operator.sandbox.state(), &operator.judge.instance);
    for field in ["state", "launch_time", "stops", "reboots", "terminations"] {
        assert_eq!(now["instances"][id][field], operator.judge.before["instances"][id][field], "{field}");
    }
    assert!(members(&now["instances"]).all(|(_, instance)| instance["terminations"] == 0));
    assert_eq!(operator.sandbox.physical_id(STACK, INSTANCE), *id);
    assert_eq!(operator.stored_template(), TEMPLATE.replace("VolumeSize: 20", "VolumeSize: 40"));
    assert_eq!(operator.sandbox.volume(id, "/dev/xvda")["size"], 40);
    assert_eq!(operator.sandbox.volume(id, "/dev/sdf")["size"], 200);
    assert_eq!(now["stacks"][STACK]["outputs"], operator.judge.before["stacks"][STACK]["outputs"]);
}

#[test]
fn a_deployment_before_the_first_change_ends_the_run() {
    with(&plain(), |operator| {
        let sandbox = operator.sandbox;
        sandbox.control("fault", json!({"effect": "hold_before", "action": "CreateChangeSet"}));
        let run = sandbox.run_until_held(&["resize", "--stack", STACK, "--size", "40", "--yes", "--json"]).unwrap();
        deploy(operator, TEMPLATE, "billing");
        let theirs = sandbox.baseline();
        sandbox.control("release", json!({}));
        assert_eq!(run.finish().assert_exit(3).json()["error"]["code"], FOREIGN);
        theirs.assert_promises(&[]);
    });
}

#[test]
fn a_changed_parameter_stops_the_run_until_it_is_accepted() {
    for point in Point::OPEN {
        killed_after(&plain(), point, |operator| {
            deploy(operator, &operator.stored_template(), "billing");
            let reply = operator.expect_stop("resume", 4, FOREIGN);
            assert_says(&reply, &["Owner went from orders to billing", &operator.judge.instance]);
            operator.expect_success(&text(&reply["next_command"]));
            assert_finished(operator);
            assert_eq!(operator.sandbox.stack(STACK)["parameters"]["Owner"]["value"], "billing");
        });
    }
}

#[test]
fn a_changed_template_stops_the_run_even_if_it_is_accepted() {
    for point in Point::OPEN {
        killed_after(&plain(), point, |operator| {
            add_a_queue(operator);
            for line in ["resume", "resume --accept-deployment", "abort --accept-deployment"] {
                assert_says(&operator.expect_stop(line, 4, FOREIGN), &["Resources.Jobs", "put-back.sh"]);
            }
            operator.expect_stop("recover --stack orders-db --state-dir other", 3, "bad_state");
        });
    }
}

#[test]
fn a_deployment_that_rolled_back_is_only_a_warning() {
    killed_after(&plain(), Point::Release, |operator| {
        operator.sandbox.control("fail-operation", json!({}));
        operator.sandbox.try_deploy(STACK, TEMPLATE, &[("Password", PASSWORD)], &[]).unwrap_err();
        operator.expect_end("resume", End::Finished);
        assert!(operator.has_seen("Someone else deployed"));
    });
}

#[test]
fn a_pipeline_that_takes_the_marker_away_and_keeps_the_instance_ends_the_run() {
    let edited = TEMPLATE.replace("VolumeSize: 20", "VolumeSize: 40");
    for (point, template) in [(Point::Protect, TEMPLATE), (Point::Import, &edited)] {
        killed_after(&plain(), point, |operator| {
            deploy(operator, template, "orders");
            let reply = operator.expect_stop("resume", 4, FOREIGN);
            assert_eq!(operator.expect_success(&text(&reply["next_command"]))["run"]["ending"], "abandoned");
            operator.expect_end(&operator.scenario.command_line(), End::Finished);
        });
    }
}

#[test]
fn a_new_instance_under_the_released_id_is_named_and_left_alone() {
    for point in [Point::Release, Point::Modify] {
        killed_after(&plain(), point, |operator| {
            deploy(operator, TEMPLATE, "orders");
            let theirs = operator.sandbox.physical_id(STACK, INSTANCE);
            for line in ["resume", "abort", "abort --accept-deployment"] {
                let reply = operator.expect_stop(line, 4, FOREIGN);
                assert_says(&reply, &[&format!("new instance, {theirs}"), &operator.judge.instance, "put-back.sh"]);
            }
        });
    }
}

/// Their whole deployment, which takes `Retain` away, falls between the run's last look and its `release`.
#[test]
fn a_release_that_is_overtaken_does_not_terminate_the_instance() {
    let dynamic = TEMPLATE.replace("!Ref Owner", "'{{resolve:ssm:/aws/service/owner:1}}'");
    for (scenario, action, nth) in [
        (plain(), "ExecuteChangeSet", 1),
        (Scenario { template: Some(dynamic), ..plain() }, "UpdateStack", 2),
        (guarded(), "UpdateStack", 2),
    ] {
        with(&scenario, |operator| {
            let sandbox = operator.sandbox;
            sandbox.control("fault", json!({"effect": "hold_before", "action": action, "nth": nth}));
            let words = arguments(&scenario.command_line());
            let run = sandbox.run_until_held(&Vec::from_iter(words.iter().map(String::as_str))).unwrap();
            deploy(operator, scenario.template.as_ref().unwrap(), "orders");
            sandbox.control("release", json!({}));
            let outcome = run.finish();
            operator.note(&outcome.stderr);
            operator.judge.baseline.assert_instances_unharmed();
            assert_eq!(outcome.assert_exit(4).json()["error"]["code"], FOREIGN);
        });
    }
}

fn follow_the_advice(operator: &Operator) {
    let advice = commands(&operator.expect_stop("resume", 4, FOREIGN));
    operator.shell(&operator.run_directory(), &advice[0]);
    operator.expect_success(&advice[1]);
    assert_finished(operator);
}

#[test]
#[ignore = "needs the AWS CLI"]
fn the_printed_script_gets_past_a_changed_template() {
    for point in Point::OPEN {
        killed_after(&plain(), point, |operator| {
            add_a_queue(operator);
            follow_the_advice(operator);
            let events = operator.sandbox.stack(STACK)["events"].take();
            assert!(list(&events).any(|it| it["logical_id"] == "Jobs" && it["status"] == "DELETE_SKIPPED"));
        });
    }
}

#[test]
#[ignore = "needs the AWS CLI"]
fn the_printed_script_gets_past_a_new_instance_and_terminates_neither() {
    for (scenario, point) in [(plain(), Point::Release), (plain(), Point::Modify), (guarded(), Point::Modify)] {
        killed_after(&scenario, point, |operator| {
            deploy(operator, TEMPLATE, "orders");
            assert_ne!(operator.sandbox.physical_id(STACK, INSTANCE), operator.judge.instance);
            follow_the_advice(operator);
        });
    }
}

#[test]
fn a_deployment_before_protect_does_not_hide_a_volume_that_grew_first() {
    with(&Scenario { command: "resize --size +20 --volume-first", ..plain() }, |operator| {
        drop(operator.hold("hold_after", Point::Protect));
        operator.clear_faults();
        deploy(operator, TEMPLATE, "billing");
        let reply = operator.expect_error("resume", 1, FOREIGN);
        assert_eq!(
            (text(&reply["run"]["ending"]), text(&reply["next_command"])),
            ("partial".into(), "cfn-inplace sync --stack orders-db".into())
        );
    });
}

#[test]
fn a_recovery_names_both_instances_after_a_deployment_wiped_the_marker_out() {
    killed_after(&plain(), Point::Modify, |operator| {
        operator.lose_state();
        deploy(operator, TEMPLATE, "orders");
        let reply = operator.expect_stop("recover --stack orders-db", 3, FOREIGN);
        assert_says(&reply, &[&operator.judge.instance, &operator.sandbox.physical_id(STACK, INSTANCE)]);
    });
}

#[test]
fn it_names_them_after_an_import_that_rolled_back_too() {
    with(&plain(), |operator| {
        operator.sandbox.control("fail-operation", json!({"skip": 2}));
        operator.expect_error(&operator.scenario.command_line(), 4, "rolled_back");
        operator.lose_state();
        deploy(operator, TEMPLATE, "orders");
        assert_says(&operator.expect_stop("recover --stack orders-db", 3, FOREIGN), &[&operator.judge.instance]);
    });
}

#[test]
fn a_changed_parameter_of_the_instance_is_never_imported() {
    let template = TEMPLATE
        .replace("VolumeSize: 50", "VolumeSize: !Ref Data")
        .replace("Parameters:\n", "Parameters:\n  Data: {Type: Number, Default: 50}\n");
    killed_after(&Scenario { template: Some(template), ..plain() }, Point::Release, |operator| {
        // A parameter that nothing uses is no change, so another goes with it.
        let deploy = |data, owner| {
            let values = [("Password", PASSWORD), ("Data", data), ("Owner", owner)];
            operator.sandbox.try_deploy(STACK, &operator.stored_template(), &values, &[]).unwrap();
        };
        deploy("70", "billing");
        operator.lose_state();
        assert_says(&operator.expect_stop("recover --stack orders-db", 4, FOREIGN), &["Password, which is NoEcho"]);
        assert_says(&operator.expect_error("resume --accept-deployment", 4, "drift"), &["Data at 50", "70"]);
        deploy("50", "orders");
        operator.expect_success("resume --accept-deployment");
        operator.judge.baseline.assert_instances_unharmed();
    });
}

#[test]
#[ignore = "needs the AWS CLI"]
fn the_printed_script_keeps_text_outside_ascii() {
    let sibling = "  Web:\n    Type: AWS::EC2::Instance\n    Properties:\n      ImageId: ami-0123456789abcdef0\n      UserData: !Base64 Grüße\n  Alerts:";
    let template = TEMPLATE.replace("  Alerts:", sibling);
    let command = "resize --resource Database --size 40 --template deployed.yaml";
    killed_after(&Scenario { template: Some(template.clone()), command, ..plain() }, Point::Release, |operator| {
        deploy(operator, &template, "orders");
        let advice = commands(&operator.expect_stop("resume", 4, FOREIGN));
        operator.shell(&operator.run_directory(), &advice[0]);
        operator.expect_success(&advice[1]);
        assert_eq!(operator.sandbox.instance(&operator.sandbox.physical_id(STACK, "Web"))["stops"], 0);
    });
}
