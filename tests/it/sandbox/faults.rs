use serde_json::{Value, json};

use super::{deployed, retained, server};
use crate::support::{DEMO_STACK, Sandbox, text};

fn stop(sandbox: &Sandbox, id: &str) -> Result<u16, ureq::Error> {
    sandbox
        .send("ec2", "POST", "/", &[], &format!("Action=StopInstances&InstanceId.1={id}"))
        .map(|answer| answer.status)
}

#[test]
fn an_error_takes_the_place_of_the_calls_that_it_is_set_for() {
    let sandbox = Sandbox::empty();
    for (effect, code) in [
        ("throttle", "Throttling"),
        ("server_error", "InternalFailure"),
        ("deny", "AccessDenied"),
        ("expired_token", "ExpiredToken"),
    ] {
        sandbox.control("fault", json!({"effect": effect, "action": "DescribeStacks", "nth": 2, "times": 2}));
        sandbox.cfn("ListExports", &[]).ok();
        let codes = [(); 4].map(|()| sandbox.cfn("DescribeStacks", &[]).all("Code").concat());
        assert_eq!(codes, ["", code, code, ""]);
    }
}

#[test]
fn a_lost_reply_is_applied() {
    let (sandbox, id) = deployed(&server(8));
    sandbox.control("fault", json!({"effect": "lost_reply"}));
    assert!(stop(&sandbox, &id).is_err());
    assert_eq!(sandbox.instance(&id)["state"], "stopped");
    assert_eq!(sandbox.writes(), ["StopInstances"]);
}

#[test]
fn a_held_call_is_released_or_dropped() {
    for (effect, ending, while_held, afterwards) in [
        ("hold_before", "release", "running", "stopped"),
        ("hold_before", "clear-faults", "running", "running"),
        ("hold_after", "clear-faults", "stopped", "stopped"),
    ] {
        let (sandbox, id) = deployed(&server(8));
        sandbox.control("fault", json!({"effect": effect}));
        std::thread::scope(|scope| {
            let call = scope.spawn(|| stop(&sandbox, &id));
            while !sandbox.is_holding() {}
            let state = sandbox.instance(&id)["state"].take();
            sandbox.control(ending, json!({}));
            assert_eq!(state, while_held);
            assert_eq!(call.join().unwrap().is_ok(), ending == "release");
        });
        assert_eq!(sandbox.instance(&id)["state"], afterwards);
    }
}

#[test]
fn a_stale_read_shows_the_status_from_before_the_update() {
    let (sandbox, _) = deployed(&server(8));
    let status = || sandbox.cfn("DescribeStacks", &[("StackName", "web")]).get("StackStatus");
    status();
    sandbox.submit("UpdateStack", "web", &retained(&server(8)), &[], &[]).ok();
    sandbox.control("fault", json!({"effect": "stale"}));
    assert_eq!([status(), status()], ["CREATE_COMPLETE", "UPDATE_IN_PROGRESS"]);
}

#[test]
fn an_arranged_failure_has_a_cause_and_a_cascade() {
    let sandbox = Sandbox::demo();
    let template = text(&sandbox.stack(DEMO_STACK)["template"]);
    sandbox.control("fail-operation", json!({"resource": "Database", "reason": "Out of luck"}));
    assert_eq!(sandbox.try_deploy(DEMO_STACK, &retained(&template), &[], &[]).unwrap_err(), "Out of luck");
    let stack = sandbox.stack(DEMO_STACK);
    let cancelled = |event: &&Value| event["reason"] == "Resource update cancelled";
    assert_eq!(stack["events"].as_array().unwrap().iter().filter(cancelled).count(), 3);
    assert_eq!((text(&stack["status"]), text(&stack["template"])), ("UPDATE_ROLLBACK_COMPLETE".into(), template));
}

#[test]
fn a_failed_rollback_is_continued_and_brings_the_old_instance_back() {
    let (sandbox, id) = deployed(&server(8));
    sandbox.control("fail-operation", json!({"skip": 1, "late": true, "rollback_fails": true}));
    sandbox.update(&retained(&server(8))).unwrap();
    sandbox.update(&server(16)).unwrap_err();
    assert_eq!(sandbox.stack("web")["status"], "UPDATE_ROLLBACK_FAILED");
    sandbox.cfn("ContinueUpdateRollback", &[("StackName", "web")]).ok();
    sandbox.settle();
    assert_eq!(sandbox.stack("web")["status"], "UPDATE_ROLLBACK_COMPLETE");
    assert_eq!((sandbox.physical_id("web", "Server"), sandbox.instance(&id)["terminations"].take()), (id, json!(0)));
}

#[test]
fn with_a_service_time_polling_does_not_hurry_an_operation() {
    let (sandbox, _) = deployed(&server(8));
    sandbox.control("timing", json!({"operation": 3600}));
    sandbox.submit("UpdateStack", "web", &server(9), &[], &[]).ok();
    assert_eq!([(); 5].map(|()| sandbox.cfn("DescribeStacks", &[]).get("StackStatus")), ["UPDATE_IN_PROGRESS"; 5]);
}
