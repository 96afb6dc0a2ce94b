//! A full disk where something else is wrong too, and what is left for the ticket.

use std::fs;

use serde_json::json;

use super::{NAME, named, with_data_volume};
use crate::resize::fixtures::{ATTACHMENT, sized};
use crate::resize::scene::{ROOT, Scene, assert_mentions, each, words};
use crate::support::text;

pub fn with_silent_agent(guest: serde_json::Value) -> Scene {
    let scene = Scene::new(&named(NAME));
    scene.control("guest", json!({"id": scene.id("Server"), "guest": guest}));
    scene
}

pub fn drifted() -> Scene {
    let scene = Scene::new(&named(NAME));
    scene.control("drift", json!({"id": scene.id("Server"), "instance_type": "r5.2xlarge"}));
    scene
}

#[test]
fn a_root_disk_that_is_too_full_for_ssm_grows_and_gets_its_commands() {
    let guests = [json!({"offline": true}), json!({"probe": "disk_full", "grow": "disk_full"})];
    each(guests.map(|guest| (guest.to_string(), guest)), |_, guest| {
        let scene = with_silent_agent(guest);
        let line = format!("resize --resource {NAME} --device / --size 16 --volume-first --grow-filesystem --yes");
        let outcome = scene.run(&words(&line)).assert_exit(1);
        assert_mentions(&outcome.stdout, &["growpart"]);
        let run = fs::read_dir(scene.home().join("state"))
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .find(|path| path.is_dir())
            .unwrap();
        assert_mentions(&fs::read_to_string(run.join("report.txt")).unwrap(), &["with failures", "growpart"]);
        scene.assert_edited();
    });
}

#[test]
fn a_script_that_the_stack_refuses_gets_a_command_that_grows_the_volume() {
    let scene = drifted();
    let said = scene.run(&words("resize --stack web --size 16 --volume-first --yes")).assert_exit(3).stderr;
    let command = said.split_once("cfn-inplace resize").unwrap().1;
    let command = command.split("Nothing was changed").next().unwrap().replace("\\\n", " ");
    assert!(command.contains("--volume-only") && !said.contains("--volume-first"), "{said}");
    scene.run(&words(&format!("resize {command}"))).assert_exit(0);
    assert_eq!(scene.disk(ROOT)["size"], 16);
    assert_eq!(scene.operations(), 0);
}

#[test]
fn a_host_name_finds_the_name_tag_that_is_its_first_label() {
    let scene = Scene::new(&named("SQLPROD01"));
    scene.run(&words("resize --resource sqlprod01.corp.invalid --size 16 --yes")).assert_exit(0);
    scene.assert_edited();
}

#[test]
fn the_script_is_told_which_file_system_was_named() {
    let scene = with_data_volume();
    scene.done("resize --device /data --size 60 --grow-filesystem");
    let last = scene.calls().into_iter().rfind(|call| call["action"] == "SendCommand").unwrap();
    assert_mentions(&last["params"], &["named_mount='/data'"]);
}

#[test]
fn a_stopped_instance_is_called_stopped() {
    let scene = Scene::new(&named(NAME));
    scene.ec2("StopInstances", &[("InstanceId.1", &scene.id("Server"))]).ok();
    scene.settle();
    let plan = scene.run(&words("resize --stack web --size 16 --dry-run")).assert_exit(0).stdout;
    assert!(plan.contains("is stopped") && !plan.contains("keeps running"), "{plan}");
    assert_mentions(&scene.run(&["list"]).assert_exit(0).stdout, &[NAME, "stopped"]);
}

#[test]
fn the_plan_the_runbook_and_the_report_say_what_runs() {
    let scene = with_data_volume();
    let line = "resize --stack web --device /data --size 60 --grow-filesystem --volume-first --plan-out plan.json";
    let planned = scene.run(&words(line)).assert_exit(0).stdout;
    assert_mentions(&words(&planned).join(" "), &["script runs as root", "volume changes before the stack"]);

    let volume = text(&scene.disk(super::DATA)["id"]);
    scene.run(&words("render --plan plan.json --out ticket")).assert_exit(0);
    let runbook = fs::read_to_string(scene.home().join("ticket/RUNBOOK.md")).unwrap();
    assert_mentions(&runbook, &["123456789012", "us-east-1", &volume, "50 GiB", "Grow the file system"]);

    let done = scene.run(&words("resize --plan plan.json --yes --json")).assert_exit(0).json();
    let report = scene.run(&["status", &text(&done["run"]["id"])]).assert_exit(0).stdout;
    assert_mentions(&report, &["user/sandbox", "123456789012", "50 GiB", "60 GiB", ":changeSet/", "launch time"]);
}

#[test]
fn a_disk_that_was_swapped_for_an_encrypted_one_is_drift_and_sync_records_it() {
    let scene = with_data_volume();
    let id = scene.id("Server");
    let zone = text(&scene.instance(&id)["zone"]);
    scene.ec2("DetachVolume", &[("VolumeId", &text(&scene.disk(super::DATA)["id"]))]).ok();
    let arguments = [("AvailabilityZone", zone.as_str()), ("Size", "50"), ("Encrypted", "true")];
    let copy = scene.ec2("CreateVolume", &arguments).ok().get("volumeId");
    scene.settle();
    scene.ec2("AttachVolume", &[("VolumeId", &copy), ("InstanceId", &id), ("Device", super::DATA)]).ok();
    scene.settle();

    let checked = || scene.run(&words("check --stack web")).stdout;
    assert_mentions(&checked(), &[&copy, "Encrypted", "sync"]);
    let baseline = scene.baseline();
    scene.done("sync");
    baseline.assert_instances_unharmed();
    assert_mentions(&scene.stored(), &["Encrypted: true"]);
    assert!(!checked().contains(&copy));
}

#[test]
fn a_volume_resource_that_was_swapped_is_reported() {
    let scene = Scene::new(&(sized("8") + ATTACHMENT));
    scene.ec2("DetachVolume", &[("VolumeId", &scene.id("Data"))]).ok();
    scene.settle();
    let other = scene.attach_new_volume(&scene.id("Server"), super::DATA);
    scene.settle();
    assert_mentions(&scene.run(&words("check --stack web")).stdout, &[&other, &scene.id("Data")]);
    scene.refuses("sync", "drift", &[&other]);
}
