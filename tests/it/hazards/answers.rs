//! Answers that are easy to misread.

use serde_json::json;

use crate::resize::fixtures::{SERVER, holder};
use crate::resize::scene::{ROOT, Scene, after, assert_mentions, before, each, words};
use crate::resize::stopping::{RESIZE, scene};
use crate::support::product::Run;
use crate::support::{Sandbox, members, text};

const ADD: &str = "add-volume --device /dev/sdg --size 5";

fn failing(effect: &str, action: &str) -> Scene {
    let scene = Scene::new(SERVER);
    scene.control("fault", json!({"effect": effect, "action": action, "writes_only": true, "times": 0}));
    scene
}

#[test]
fn a_lack_of_capacity_undoes_the_run() {
    each([("CreateVolume", ADD), ("ModifyVolume", "resize --size 16")], |action, line| {
        let scene = failing("no_capacity", action);
        assert_mentions(&scene.expect(1, line)["error"], &["change_refused", "not enough capacity"]);
        assert_eq!(scene.stored(), before(SERVER));
    });
}

#[test]
fn a_snapshot_that_is_not_listed_yet_is_waited_for() {
    let scene = failing("lag", "CreateSnapshot");
    scene.control("fail-snapshot", json!({}));
    assert_eq!(scene.expect(1, "resize --size 16 --snapshot --wait-for-snapshot")["error"]["code"], "snapshot_failed");
    assert_eq!(scene.disk(ROOT)["size"], 8);
}

#[test]
fn an_attachment_that_is_not_listed_yet_is_waited_for() {
    let scene = failing("lag", "AttachVolume");
    assert_eq!(scene.done(ADD)["run"]["ending"], "finished");
    assert_eq!(scene.disk("/dev/sdg")["size"], 5);
}

#[test]
fn a_change_set_that_is_not_listed_yet_is_not_made_again() {
    let scene = failing("lag", "CreateChangeSet");
    scene.grows("");
    assert_eq!(scene.writes().iter().filter(|action| *action == "CreateChangeSet").count(), 5);
}

#[test]
fn a_change_set_that_is_not_listed_yet_is_deleted_by_an_abort() {
    let scene = scene();
    scene.control("fault", json!({"effect": "lag", "action": "CreateChangeSet"}));
    scene.control("fault", json!({"effect": "hold_after", "action": "DescribeChangeSet"}));
    drop(scene.run_until_held(&words(RESIZE)).unwrap());
    scene.take_up(0, "abort");
    assert!(scene.writes().contains(&"CreateChangeSet".to_owned()));
    assert_eq!(scene.state()["change_sets"], json!([]));
}

#[test]
fn a_stack_that_is_cleaning_up_is_waited_for() {
    let scene = Scene::new(SERVER);
    scene.control("stack-status", json!({"stack": "web", "status": "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS"}));
    scene.hold("DescribeStacks", 3);
    let run = scene.run_until_held(&words(RESIZE)).unwrap();
    scene.control("stack-status", json!({"stack": "web", "status": "UPDATE_COMPLETE"}));
    scene.control("release", json!({}));
    run.finish().assert_exit(0);
    scene.assert_edited();
}

#[test]
fn an_import_without_tokens_is_known_by_its_change_set() {
    each([("resume --accept-deployment", ()), ("recover --state-dir elsewhere", ())], |line, ()| {
        let scene = scene();
        scene.switch("import_tokens", "absent");
        scene.kill_at(RESIZE, "ExecuteChangeSet", 3);
        scene.take_up(0, line);
        scene.assert_edited();
        assert_eq!(scene.operations(), 4);
    });
}

#[test]
fn a_stale_change_set_does_not_disown_an_import_without_tokens() {
    let scene = scene();
    scene.switch("import_tokens", "absent");
    scene.kill_at(RESIZE, "ExecuteChangeSet", 3);
    scene.control("fault", json!({"effect": "stale", "action": "DescribeChangeSet", "times": 2}));
    scene.take_up(0, "resume");
    scene.assert_edited();
    assert_eq!(scene.operations(), 4);
}

#[test]
fn a_volume_that_stays_modifying_does_not_keep_the_instance_outside() {
    let scene = scene();
    let baseline = scene.baseline();
    scene.control("volume", json!({"id": scene.disk(ROOT)["id"], "hold_modifying": true}));
    scene.kill_at(RESIZE, "ModifyVolume", 1);
    assert_mentions(&scene.take_up(0, "abort")["warnings"], &["still being modified", "sync"]);
    baseline.assert_promises(&["Server"]);
    assert_eq!(scene.stored(), after(&scene.fixture));
}

#[test]
fn a_silent_agent_is_given_up_on() {
    let scene = Scene::new(SERVER);
    scene.control("guest", json!({"id": scene.id("Server"), "guest": {"probe": "silent"}}));
    scene.refuses("grow-filesystem", "filesystem_blocked", &["has not answered"]);
}

#[test]
fn a_command_that_is_not_listed_yet_is_no_silent_agent() {
    let scene = Scene::new(SERVER);
    scene.control("guest", json!({"id": scene.id("Server")}));
    scene.control("fault", json!({"effect": "lag", "action": "SendCommand"}));
    scene.grows("--grow-filesystem");
    assert_eq!(scene.writes().iter().filter(|action| *action == "SendCommand").count(), 2);
}

#[test]
fn an_outage_of_a_probe_is_a_warning() {
    each([("DescribeInstanceCreditSpecifications", ()), ("CreateTags", ())], |action, ()| {
        let scene = Scene::new(SERVER);
        scene.control("fault", json!({"effect": "server_error", "action": action, "times": 0}));
        assert_mentions(&scene.grows("")["warnings"], &[action]);
    });
}

#[test]
fn the_stacks_tags_are_sent_only_after_a_denial() {
    let sends_tags = |is_demanded: bool| {
        let tags = [("Tags.member.1.Key", "team"), ("Tags.member.1.Value", "orders")];
        let guarded = format!("{SERVER}{}", holder("Note", "'{{resolve:ssm:/aws/service/note}}'"));
        let scene = Scene::with(Sandbox::empty(), &guarded, &[], &tags);
        let demand = json!({"Effect": if is_demanded { "Deny" } else { "Allow" }, "Resource": "*",
            "Action": ["cloudformation:CreateChangeSet", "cloudformation:UpdateStack"],
            "Condition": {"Null": {"aws:RequestTag/team": "true"}}});
        scene.control(
            "iam",
            json!({"caller": {"Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}, demand]}}),
        );
        scene.grows("");
        scene.calls().iter().any(|call| call["params"]["Tags.member.1.Key"] == "team")
    };
    assert_eq!([false, true].map(sends_tags), [false, true]);
}

#[test]
fn an_import_that_rolls_back_points_to_wider_credentials() {
    let scene = scene();
    scene.control("fail-operation", json!({"skip": 2}));
    assert_mentions(&scene.take_up(4, "resize --size 16")["error"]["hints"], &["wider credentials"]);
}

#[test]
#[ignore = "needs the AWS CLI"]
fn the_advice_after_a_failed_rollback_works_and_sync_follows() {
    let volume = "  Shared: {Type: AWS::EC2::Volume, Properties: {AvailabilityZone: us-east-1a, Size: 10}}
  Link: {Type: AWS::EC2::VolumeAttachment, Properties: {InstanceId: !Ref Server, VolumeId: !Ref Shared, Device: /dev/sdf}}
";
    let scene = Scene::new(&format!("{SERVER}{volume}"));
    scene.control("fail-operation", json!({"late": true}));
    scene.try_deploy("web", &scene.stored().replace("Size: 10", "Size: 20"), &[], &[]).unwrap_err();
    assert_eq!(scene.sandbox.stack("web")["status"], "UPDATE_ROLLBACK_FAILED");
    let hints = scene.take_up(3, "sync")["error"]["hints"].take();
    let advised =
        hints.as_array().unwrap().iter().find_map(|hint| text(hint).strip_prefix("$ ").map(String::from)).unwrap();
    assert_mentions(&advised, &["--resources-to-skip Shared"]);
    Run::start(scene.client("sh").args(["-c", &advised])).finish().assert_exit(0);
    scene.settle();
    scene.take_up(0, "sync");
    assert_mentions(&scene.stored(), &["Size: 20"]);
    assert!(members(&scene.state()["instances"]).all(|(_, instance)| instance["terminations"] == 0));
}
