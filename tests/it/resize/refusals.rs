//! What can be known beforehand is refused beforehand.

use serde_json::json;

use super::fixtures::{SERVER, holder, sized, worker};
use super::scene::{ROOT, Scene, after, assert_mentions, each, words};
use crate::support::product::Run;
use crate::support::text;

#[test]
fn requests_that_cannot_be_met() {
    let scene = Scene::new(&(sized("8\n            VolumeType: gp3") + &holder("Note", "text")));
    scene.save("other.yaml", after(&scene.fixture).replace("t3.micro", "t3.large"));
    scene.save("broken.yaml", "Resources: [");
    let cases: [(_, (_, &[&str])); 14] = [
        ("--size 4", ("shrink", &["8"])),
        ("--size 0", ("shrink", &["8"])),
        ("--size 100TiB", ("out_of_limits", &["gp3"])),
        ("--iops 2000", ("out_of_limits", &["IOPS"])),
        ("--iops 9000", ("out_of_limits", &["IOPS"])),
        ("--throughput 1000", ("out_of_limits", &["MiB/s"])),
        ("--type gp2 --iops 4000", ("out_of_limits", &["gp2"])),
        ("--type st1 --size 500", ("out_of_limits", &["st1"])),
        ("--size 16 --resource Nobody", ("instance_not_found", &["Server"])),
        ("--size 16 --resource Note", ("instance_not_found", &["Server"])),
        ("--size 16 --device /dev/sdz", ("device_not_found", &[ROOT])),
        ("--size 16 --device /dev/sda1", ("device_not_found", &[ROOT])),
        ("--size 16 --template other.yaml", ("template_mismatch", &["InstanceType"])),
        ("--size 16 --template broken.yaml", ("bad_template", &["broken.yaml"])),
    ];
    each(cases, |flags, (code, phrases)| scene.refuses(&format!("resize {flags}"), code, phrases));
}

#[test]
fn usage_errors_list_the_choices() {
    let scene = Scene::new(&format!("{SERVER}{}", worker("8")));
    let cases: [(_, &[&str]); 8] = [
        ("", &["terminal"]),
        ("resize --size 16 --yes", &["web", "--stack"]),
        ("resize --stack web --size 16 --yes", &["Server", "Worker", "--resource"]),
        ("resize --stack web --resource Server --yes", &["--size"]),
        ("resize --stack web --resource Server --size 16", &["--yes"]),
        ("resize --stack web --size lots", &["lots"]),
        ("resize --stack web --size 16 --write", &["--template"]),
        ("resize --stack web --size 16 --volume-only --volume-first", &["--volume-first"]),
    ];
    let baseline = scene.baseline();
    each(cases, |line, phrases| {
        let reply = scene.run(&words(&format!("{line} --json"))).assert_exit(2).json();
        assert_eq!(reply["status"], "usage");
        assert_mentions(&reply["error"], phrases);
    });
    baseline.assert_promises(&[]);
    assert_eq!(scene.operations(), 0);
}

#[test]
fn an_unknown_stack_lists_the_known() {
    let scene = Scene { stack: "wbe".into(), ..Scene::new(SERVER) };
    scene.refuses("resize --size 16", "stack_not_found", &["wbe", "web"]);
}

#[test]
fn a_stack_without_an_instance() {
    Scene::new(&format!("Resources:\n{}", holder("Note", "text"))).refuses(
        "resize --size 16",
        "instance_not_found",
        &[],
    );
}

#[test]
fn a_busy_or_broken_stack() {
    let cases = [
        ("UPDATE_IN_PROGRESS", "stack_busy"),
        ("UPDATE_ROLLBACK_FAILED", "stack_broken"),
        ("UPDATE_FAILED", "stack_broken"),
        ("IMPORT_ROLLBACK_FAILED", "stack_broken"),
        ("DELETE_FAILED", "stack_broken"),
    ];
    each(cases, |status, code| {
        let scene = Scene::new(SERVER);
        scene.control("stack-status", json!({"stack": "web", "status": status}));
        scene.refuses("resize --size 16", code, &[status, "--size 16 --volume-only --yes"]);
    });
}

#[test]
fn a_modification_under_way() {
    let scene = Scene::new(SERVER);
    let id = text(&scene.disk(ROOT)["id"]);
    scene.control("timing", json!({"optimizing": 3600}));
    scene.ec2("ModifyVolume", &[("VolumeId", &id), ("Size", "10")]).ok();
    scene.ec2("DescribeVolumesModifications", &[("VolumeId.1", &id)]).ok();
    scene.ec2("DescribeVolumesModifications", &[("VolumeId.1", &id)]).ok();
    scene.refuses("resize --size 16", "modification_under_way", &[&id]);
}

#[test]
fn a_terminated_instance() {
    let scene = Scene::new(SERVER);
    scene.ec2("TerminateInstances", &[("InstanceId.1", &scene.id("Server"))]).ok();
    scene.refuses("resize --size 16", "instance_not_found", &["terminated"]);
}

#[test]
fn no_credentials_or_region() {
    let scene = Scene::new(SERVER);
    each([("AWS_ACCESS_KEY_ID", "no_credentials"), ("AWS_REGION", "no_region")], |variable, code| {
        let mut command = scene.command(&words("resize --stack web --size 16 --yes --json"));
        let reply = Run::start(command.env_remove(variable)).finish().assert_exit(3).json();
        assert_eq!(reply["error"]["code"], code);
        assert_ne!(reply["error"]["hints"], json!([]));
    });
}

#[test]
fn a_missing_permission_of_a_later_step() {
    each([("ec2:ModifyVolume", ()), ("ec2:CreateTags", ())], |action, ()| {
        let scene = Scene::new(SERVER);
        let statements = json!([
            {"Effect": "Allow", "Action": "*", "Resource": "*"},
            {"Effect": "Deny", "Action": action, "Resource": "*"},
        ]);
        scene.control("iam", json!({"caller": {"Statement": statements}}));
        scene.refuses("resize --size 16", "access_denied", &[action]);
    });
}
