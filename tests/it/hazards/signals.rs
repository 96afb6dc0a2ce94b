//! "Stop" means stop. The fault driver sends each signal after each write; these are the cases that it cannot set up.

use std::process::Stdio;

use serde_json::json;

use crate::resize::fixtures::SERVER;
use crate::resize::scene::{ROOT, Scene, assert_mentions, before, words};
use crate::resize::stopping::{RESIZE, scene, wait_until};
use crate::support::product::{Process, Run};

fn hang_up(pid: u32) {
    assert!(
        std::process::Command::new("/bin/sh").args(["-c", &format!("kill -HUP {pid}")]).status().unwrap().success()
    );
}

#[test]
fn a_hangup_that_also_closes_the_pipes_puts_the_instance_back() {
    let scene = scene();
    let baseline = scene.baseline();
    scene.hold("ExecuteChangeSet", 2);
    scene.control("timing", json!({"operation": 0.5}));
    let mut process =
        Process(scene.command(&words(RESIZE)).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
    wait_until(|| scene.is_holding());
    drop((process.0.stdout.take(), process.0.stderr.take()));
    hang_up(process.0.id());
    scene.control("release", json!({}));
    assert_eq!(process.0.wait().unwrap().code(), Some(1));
    baseline.assert_promises(&["Server"]);
    assert_eq!((scene.stored(), &scene.disk(ROOT)["size"]), (before(&scene.fixture), &json!(8)));
}

#[test]
fn under_nohup_a_hangup_changes_nothing() {
    let scene = scene();
    scene.hold("ExecuteChangeSet", 2);
    let run = Run::start(scene.client("nohup").arg(scene.command(&[]).get_program()).args(words(RESIZE)));
    wait_until(|| scene.is_holding());
    hang_up(run.pid());
    scene.control("release", json!({}));
    run.finish().assert_exit(0);
    scene.assert_edited();
}

#[test]
fn a_signal_while_modify_volume_is_throttled_ends_the_retries() {
    let scene = scene();
    let baseline = scene.baseline();
    scene.control("fault", json!({"effect": "throttle", "action": "ModifyVolume", "writes_only": true, "times": 0}));
    let mut command = scene.command(&words(RESIZE));
    let mut run = Run::start(command.env("CFN_INPLACE_TIME_SCALE", "0.1"));
    wait_until(|| scene.writes().contains(&"ModifyVolume".to_owned()));
    run.signal("TERM");
    scene.control("clear-faults", json!({}));
    run.finish().assert_exit(1);
    baseline.assert_promises(&["Server"]);
    assert_eq!(scene.disk(ROOT)["modifications"], json!([]));
}

#[test]
fn a_signal_while_the_update_of_a_volume_resource_is_throttled_ends_the_retries() {
    let volume = "  Data: {Type: AWS::EC2::Volume, Properties: {AvailabilityZone: us-east-1a, Size: 10}}\n";
    let scene = Scene::new(&format!("{SERVER}      Volumes: [{{Device: /dev/sdf, VolumeId: !Ref Data}}]\n{volume}"));
    scene.control("fault", json!({"effect": "throttle", "action": "ExecuteChangeSet", "times": 0}));
    let mut command = scene.command(&words("resize --stack web --device /dev/sdf --size 16 --yes"));
    let mut run = Run::start(command.env("CFN_INPLACE_TIME_SCALE", "0.1"));
    wait_until(|| scene.writes().contains(&"ExecuteChangeSet".to_owned()));
    run.signal("INT");
    scene.control("clear-faults", json!({}));
    run.finish().assert_exit(4);
    scene.take_up(0, "abort");
    assert_eq!(scene.disk("/dev/sdf")["size"], 10);
}

#[test]
fn a_signal_that_comes_too_late_does_not_advise_growing_the_volume_again() {
    let scene = scene();
    scene.control("fault", json!({"effect": "hold_after", "action": "ModifyVolume", "writes_only": true}));
    let mut run = scene.run_until_held(&words(RESIZE)).unwrap();
    run.signal("INT");
    // The reply is lost, so the run learns only later that the volume has grown.
    scene.control("clear-faults", json!({}));
    let outcome = run.finish().assert_exit(1);
    assert_mentions(&outcome.stdout, &["Not undone"]);
    assert!(!outcome.stderr.contains("command again"), "{outcome:?}");
    assert!(outcome.stderr.trim_end().lines().last().unwrap().starts_with("Do not repeat"), "{outcome:?}");
    assert_eq!(scene.disk(ROOT)["size"], 16);
}

#[test]
fn a_signal_between_two_volumes_leaves_the_file_system_with_a_command() {
    let scene = Scene::new(&format!("{SERVER}        - {{DeviceName: /dev/sdb, Ebs: {{VolumeSize: 9}}}}\n"));
    scene.control("guest", json!({"id": scene.id("Server")}));
    scene.control("fault", json!({"effect": "hold_after", "action": "ModifyVolume", "writes_only": true}));
    let mut run =
        scene.run_until_held(&words("resize --stack web --all --size 16 --grow-filesystem --yes --json")).unwrap();
    run.signal("INT");
    scene.control("release", json!({}));
    let outcome = run.finish().assert_exit(1);
    assert_mentions(&outcome.stderr, &["Do not repeat"]);
    let report = outcome.json();
    assert_eq!(report["run"]["ending"], "partial");
    assert_mentions(&report["failures"], &["cfn-inplace grow-filesystem"]);
}
