//! Growing the file system, and the snapshot that comes first.

use serde_json::{Value, json};

use super::fixtures::{AMI, ATTACHMENT, SERVER, sized};
use super::scene::{ROOT, Scene, assert_mentions, before, each, words};
use super::stopping::RESIZE;
use crate::support::{Sandbox, members, text};

fn with_guest(guest: Value) -> Scene {
    let scene = Scene::new(SERVER);
    scene.control("guest", json!({"id": scene.id("Server"), "guest": guest}));
    scene
}

impl Scene {
    fn snapshots(&self) -> Vec<String> {
        members(&self.state()["snapshots"]).map(|(id, _)| id.clone()).collect()
    }

    /// The calls that act on the disk, in order.
    fn disk_calls(&self) -> String {
        let acts = |call: &&Value| {
            call["error"].is_null()
                && ["SendCommand", "CreateSnapshot", "ModifyVolume"].iter().any(|it| call["action"] == *it)
        };
        Vec::from_iter(self.calls().iter().filter(acts).map(|call| text(&call["action"]))).join(" ")
    }
}

#[test]
fn it_probes_snapshots_modifies_and_grows() {
    let cases = [
        ("", "SendCommand CreateSnapshot ModifyVolume SendCommand"),
        ("--volume-first", "SendCommand CreateSnapshot ModifyVolume SendCommand"),
        ("--no-snapshot", "SendCommand ModifyVolume SendCommand"),
    ];
    each(cases, |flag, calls| {
        let scene = with_guest(json!({}));
        let reply = scene.grows(&format!("--grow-filesystem {flag}"));
        assert_eq!(scene.disk_calls(), calls);
        let id = text(&scene.disk(ROOT)["id"]);
        let report = &reply["filesystems"][&id];
        assert!(report["free_after"].as_u64().unwrap() > report["free_before"].as_u64().unwrap());
        assert_eq!(reply["snapshots"][&id], json!(scene.snapshots().first()));
    });
}

#[test]
fn windows_gets_powershell() {
    let sandbox = Sandbox::empty();
    sandbox.control("image", json!({"id": AMI, "image": {"windows": true, "root_device": ROOT}}));
    let scene = Scene::with(sandbox, SERVER, &[], &[]);
    scene.control("guest", json!({"id": scene.id("Server"), "guest": {"windows": true}}));
    scene.grows("--grow-filesystem");
    assert_mentions(&json!(scene.calls()), &["AWS-RunPowerShellScript"]);
}

#[test]
fn a_volume_resource_has_its_file_system_grown_too() {
    let scene = Scene::new(&(sized("8") + ATTACHMENT)).targeting(&["Data"]);
    scene.control("guest", json!({"id": scene.id("Server")}));
    let reply = scene.done("resize --device sdf --size 30 --grow-filesystem");
    assert!(reply["filesystems"][text(&scene.disk("/dev/sdf")["id"])]["free_after"].is_u64(), "{reply:#}");
}

#[test]
fn what_the_probe_finds_is_refused_before_money_is_spent() {
    let guests = [
        json!({"offline": true}),
        json!({"probe": "blocked"}),
        json!({"probe": "failed"}),
        json!({"probe": "timed_out"}),
    ];
    each(guests.map(|guest| (guest.to_string(), guest)), |_, guest| {
        let scene = Scene::new(&(sized("8") + ATTACHMENT));
        scene.control("guest", json!({"id": scene.id("Server"), "guest": guest}));
        scene.refuses("resize --device sdf --size 30 --grow-filesystem", "filesystem_blocked", &[]);
    });
    with_guest(json!({"probe": "blocked"})).refuses("resize --size 16 --grow-filesystem", "filesystem_blocked", &[]);
}

#[test]
fn a_layout_for_hands_gets_its_commands() {
    let scene = with_guest(json!({"probe": "manual", "grow": "manual"}));
    let outcome = scene.run(&words(&format!("{RESIZE} --grow-filesystem")));
    assert_mentions(&format!("{}{}", outcome.stdout, outcome.stderr), &["cryptsetup"]);
    outcome.assert_exit(1);
    scene.assert_edited();
}

#[test]
fn a_failure_to_grow_never_holds_up_the_import() {
    each([("failed", ()), ("blocked", ()), ("disk_full", ()), ("timed_out", ())], |outcome, ()| {
        let scene = with_guest(json!({"grow": outcome}));
        let reply = scene.expect(1, "resize --size 16 --grow-filesystem");
        assert_eq!(reply["error"]["code"], "filesystem_failed");
        assert_ne!(reply["error"]["hints"], json!([]));
        scene.assert_edited();
    });
}

#[test]
fn grow_filesystem_alone() {
    let cases = [
        ("works", (json!({}), 0)),
        ("offline", (json!({"offline": true}), 3)),
        ("blocked", (json!({"probe": "blocked"}), 3)),
        ("manual", (json!({"probe": "manual", "grow": "manual"}), 1)),
        ("failed", (json!({"grow": "failed"}), 1)),
        ("disk_full", (json!({"grow": "disk_full"}), 1)),
        ("timed_out", (json!({"grow": "timed_out"}), 1)),
    ];
    each(cases, |_, (guest, exit)| {
        let scene = with_guest(guest);
        scene.modify_by_hand(&[("Size", "16")]);
        scene.expect(exit, "grow-filesystem");
        assert_eq!(scene.operations(), 0);
        assert!(!scene.disk_calls().contains("ModifyVolume"));
    });
}

#[test]
fn a_snapshot_is_tagged_and_never_taken_twice() {
    let scene = Scene::new(SERVER);
    scene.control("fault", json!({"effect": "hold_after", "action": "CreateSnapshot", "nth": 2}));
    drop(scene.run_until_held(&words(&format!("{RESIZE} --snapshot"))).unwrap());
    scene.control("clear-faults", json!({}));
    let taken = scene.snapshots();
    assert_mentions(&scene.run(&["resume"]).assert_exit(0).stdout, &[&taken[0]]);
    assert_eq!(scene.snapshots(), taken);
    assert_mentions(&scene.state()["snapshots"], &["cfn-inplace"]);
}

#[test]
fn a_failed_snapshot_stops_a_run_that_waits_and_is_reported_by_one_that_does_not() {
    each([("--wait-for-snapshot", 8), ("--snapshot", 16)], |flag, size| {
        let scene = Scene::new(SERVER);
        scene.control("timing", json!({"snapshot": 0.001}));
        scene.control("fail-snapshot", json!({}));
        let outcome = scene.run(&words(&format!("{RESIZE} {flag} --json")));
        assert_eq!(outcome.json()["error"]["code"], "snapshot_failed", "{outcome:?}");
        assert_eq!(scene.disk(ROOT)["size"], size);
        assert_eq!(scene.stored() == before(SERVER), size == 8);
    });
}

#[test]
fn optimizing_is_waited_for_only_on_request() {
    let scene = Scene::new(SERVER);
    let hold = |on| scene.control("volume", json!({"id": scene.disk(ROOT)["id"], "hold_optimizing": on}));
    hold(true);
    scene.grows("");
    hold(false);
    scene.settle();
    scene.done("resize --size 20 --wait-until-optimized");
    let id = text(&scene.disk(ROOT)["id"]);
    assert_eq!(scene.ec2("DescribeVolumesModifications", &[("VolumeId.1", &id)]).get("modificationState"), "completed");
}

#[test]
fn repeating_the_command_grows_a_file_system_that_was_left_small() {
    let scene = with_guest(json!({"grow": "failed"}));
    scene.expect(1, "resize --size 16 --grow-filesystem");
    scene.control("guest", json!({"id": scene.id("Server"), "guest": {}}));
    let reply = scene.done("resize --size 16 --grow-filesystem");
    assert_eq!(scene.disk_calls(), "SendCommand CreateSnapshot SendCommand");
    assert_eq!(reply["filesystems"][text(&scene.disk(ROOT)["id"])]["verdict"], "grown");
}

#[test]
fn a_run_that_is_undone_after_the_volume_has_grown_still_reports_on_the_file_system() {
    let scene = with_guest(json!({"grow": "failed"}));
    scene.control("fail-operation", json!({}));
    let reply = scene.expect(1, "resize --size +8 --volume-first --grow-filesystem");
    assert_mentions(&reply["failures"], &["rolled_back", "filesystem_failed"]);
    assert_mentions(&reply["equivalent_command"], &["--size 16"]);
}
