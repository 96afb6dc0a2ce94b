//! What would stop a run halfway is found out before the instance leaves its stack.

use serde_json::json;

use crate::resize::fixtures::{SERVER, holder, sized, worker};
use crate::resize::scene::{ROOT, Scene, assert_mentions, before, each, words};
use crate::resize::stopping::{RESIZE, scene};
use crate::support::Sandbox;

const ALARM: &str = "arn:aws:cloudwatch:us-east-1:123456789012:alarm:disk-full";
const LARGE: &str = "resize --size 16 --s3-bucket deployments";

pub fn with_alarm() -> Scene {
    let settings = [
        ("RollbackConfiguration.RollbackTriggers.member.1.Arn", ALARM),
        ("RollbackConfiguration.RollbackTriggers.member.1.Type", "AWS::CloudWatch::Alarm"),
        ("RollbackConfiguration.MonitoringTimeInMinutes", "5"),
    ];
    Scene::with(Sandbox::empty(), SERVER, &[], &settings)
}

/// Each dependent has a create-only reference to the instance, so that a preview is doubtful and the guard is needed.
pub fn with_dependents(count: usize) -> Scene {
    let name = |n| format!("AResourceWithARatherLongLogicalIdThatRefersToTheServer{n}");
    let dependent = |n| holder(&name(n), "x") + &format!("      Name: !Sub '/${{Server}}/{n}'\n");
    let sandbox = Sandbox::empty();
    sandbox.s3("PUT", "deployments", "");
    sandbox.switch("swap_preview", "conditional");
    Scene::with(sandbox, &(SERVER.to_owned() + &String::from_iter((0..count).map(dependent))), &[], &[])
}

pub fn with_instances(count: usize) -> Scene {
    let names = Vec::from_iter((1..count).map(|n| &*format!("Worker{n}").leak()).chain(["Server"]));
    let workers = names[..count - 1].iter().map(|name| worker("<<8|16>>").replace("Worker", name));
    let scene = Scene::new(&(SERVER.to_owned() + &String::from_iter(workers)));
    scene.s3("PUT", "deployments", "");
    scene.targeting(names.leak())
}

/// A dry run must agree with the run.
#[track_caller]
fn refuses_either_way(scene: &Scene, line: &str, code: &str, phrases: &[&str]) {
    scene.refuses(line, code, phrases);
    scene.refuses(&format!("{line} --dry-run"), code, phrases);
}

#[test]
fn hundreds_of_dependents_fit_in_the_guard() {
    let scene = with_dependents(265);
    scene.edits(LARGE);
    assert!(scene.writes().contains(&"UpdateStack".to_owned()));
}

#[test]
#[ignore = "takes a minute"]
fn a_stack_with_room_for_the_marker_alone_is_resized_without_a_trial() {
    assert_mentions(&with_dependents(498).edits(LARGE)["warnings"], &["too full for a trial"]);
}

#[test]
fn each_count_includes_what_the_run_adds() {
    refuses_either_way(&with_dependents(499), LARGE, "template_too_large", &["501 resources"]);
    refuses_either_way(&with_instances(201), &format!("{LARGE} --all"), "unsupported", &["201 instances"]);
    // A dynamic reference calls for the guard, and so for the interlock's parameter.
    let parameters = String::from_iter((0..200).map(|n| format!("  P{n}: {{Type: String, Default: a}}\n")));
    let note = holder("Note", "'{{resolve:ssm:/aws/service/note}}'");
    let scene = Scene::new(&format!("Parameters:\n{parameters}{SERVER}{note}"));
    refuses_either_way(&scene, "resize --size 16", "template_too_large", &["201 parameters"]);
}

#[test]
fn a_dry_run_that_ec2_finds_invalid_is_a_refusal() {
    let scene = Scene::new(SERVER);
    scene.control("fault", json!({"effect": "invalid_value", "action": "ModifyVolume", "times": 0}));
    refuses_either_way(&scene, "resize --size 16", "out_of_limits", &["is not valid"]);
}

#[test]
fn a_root_of_2048_gib_is_warned_of_unless_a_probe_has_looked() {
    let scene = Scene::new(&sized("8"));
    scene.control("guest", json!({"id": scene.id("Server")}));
    let warns = |flags: &str| scene.expect(0, &format!("resize --dry-run {flags}")).to_string().contains("MBR");
    assert_eq!(["--size 2047", "--size 2048", "--size 2048 --grow-filesystem"].map(warns), [false, true, false]);
}

#[test]
fn a_quiet_alarm_is_mentioned_and_kept() {
    let scene = with_alarm();
    assert_mentions(&scene.grows("")["warnings"], &["alarm"]);
    assert_mentions(&scene.cfn("DescribeStacks", &[("StackName", "web")]).body, &[ALARM]);
}

#[test]
fn an_alarm_that_would_roll_the_run_back_is_refused() {
    each([("firing", "is firing"), ("missing", "does not exist")], |state, words| {
        let scene = with_alarm();
        scene.control("alarm", json!({"arn": ALARM, state: true}));
        refuses_either_way(&scene, "resize --size 16", "rollback_alarm", &["disk-full", words, "--volume-only"]);
    });
}

#[test]
fn an_alarm_that_cannot_be_read_is_a_warning() {
    let scene = with_alarm();
    scene.control("fault", json!({"effect": "deny", "action": "DescribeAlarms", "times": 0}));
    assert_mentions(&scene.grows("")["warnings"], &["state of the rollback alarms is unknown"]);
}

/// Fails one CreateChangeSet: `protect` and `release` come first, then the trial, then the import.
fn refusing_preview(nth: u32, effect: &str) -> Scene {
    let scene = scene();
    scene.control("fault", json!({"effect": effect, "action": "CreateChangeSet", "nth": nth}));
    scene
}

#[test]
fn a_trial_that_the_import_would_fail_too_keeps_the_instance_in_a_plain_stack() {
    let scene = scene();
    let denied = json!({"Effect": "Deny", "Action": "cloudformation:CreateChangeSet", "Resource": "*",
        "Condition": {"StringLike": {"cloudformation:ChangeSetName": ["*-trial-*", "*-import-*"]}}});
    let allowed = json!({"Effect": "Allow", "Action": "*", "Resource": "*"});
    scene.control("iam", json!({"caller": {"Statement": [allowed, denied]}}));
    scene.expect(1, "resize --size 16");
    let history = scene.sandbox.stack("web")["history"].take();
    assert!(history.as_array().unwrap().iter().all(|stage| stage["resources"]["Server"].is_object()));
    assert_eq!(scene.stored(), before(&scene.fixture));
}

#[test]
fn an_unknown_answer_to_the_trial_is_a_warning_on_a_plain_stack() {
    assert_mentions(&refusing_preview(3, "invalid_value").grows("")["warnings"], &["not known", "is not valid"]);
}

#[test]
fn no_volume_is_modified_for_an_import_that_is_refused() {
    let scene = refusing_preview(4, "invalid_value");
    let baseline = scene.baseline();
    scene.run(&words(RESIZE)).assert_exit(1);
    baseline.assert_promises(&["Server"]);
    assert_eq!(scene.disk(ROOT)["modifications"], json!([]));
}
