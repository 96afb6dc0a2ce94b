//! `list`.

use serde_json::{Value, json};

use super::{NAME, named, with_data_volume};
use crate::resize::fixtures::{AMI_PARAMETER, by_ssm};
use crate::resize::scene::{Scene, assert_mentions, before, words};
use crate::resize::stopping::RESIZE;
use crate::support::Sandbox;

/// These fields of each row.
fn rows(sandbox: &Sandbox, flags: &str, fields: &[&str]) -> Value {
    let listing = sandbox.run(&words(&format!("list {flags} --json"))).assert_exit(0).json();
    let row = |volume: &Value| Value::from_iter(fields.iter().map(|field| volume[field].clone()));
    listing["volumes"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn it_shows_both_sizes_and_a_moved_ami_and_only_reads() {
    let scene = with_data_volume();
    scene.modify_by_hand(&[("Size", "12")]);
    scene.control("parameter", json!({"name": AMI_PARAMETER}));
    scene.deploy("moved", &before(&by_ssm("!Ref Ami")), &[]);
    scene.spare_group();
    scene.control("parameter", json!({"name": AMI_PARAMETER}));
    scene.control("clear-calls", json!({}));

    let fields = ["stack", "name", "device", "size_gib", "declared_size_gib", "ami_has_moved", "open_run"];
    let expected = json!([
        ["moved", null, "/dev/xvda", 8, 8, true, null],
        ["web", NAME, "/dev/xvda", 12, 8, false, null],
        ["web", NAME, "/dev/sdf", 50, 50, false, null],
    ]);
    assert_eq!(rows(&scene, "", &fields), expected);
    assert_eq!(rows(&scene, "--stack mov*", &["stack"]), json!([["moved"]]));
    insta::assert_snapshot!("list", scene.run(&["list"]).assert_exit(0).stdout);
    assert_eq!(scene.writes(), [""; 0]);
}

#[test]
fn an_instance_that_a_run_has_taken_out_is_listed_on_any_machine() {
    let scene = Scene::new(&named(NAME));
    scene.kill_after("release", RESIZE);
    for elsewhere in ["", "--state-dir elsewhere"] {
        let expected = json!([["Server", scene.latest_run()["id"]]]);
        assert_eq!(rows(&scene, elsewhere, &["logical_id", "open_run"]), expected);
    }
}

#[test]
fn it_covers_regions_and_goes_on_past_a_stack_that_it_cannot_read() {
    let mut sandbox = Sandbox::empty();
    assert_mentions(&sandbox.run(&["list"]).assert_exit(0).stdout, &["No instance", "us-east-1"]);
    for region in ["eu-west-1", "us-east-1"] {
        sandbox.region = region.into();
        sandbox.deploy("web", &before(&named(NAME)), &[]);
    }
    assert_eq!(rows(&sandbox, "", &["region"]), json!([["us-east-1"]]));
    assert_eq!(rows(&sandbox, "--all-regions", &["region"]), json!([["eu-west-1"], ["us-east-1"]]));
    sandbox.run(&words("--region eu-west-1 list --all-regions")).assert_exit(2);

    sandbox.control("fault", json!({"effect": "deny", "action": "GetTemplate"}));
    let listing = sandbox.run(&words("list --all-regions --json")).assert_exit(1).json();
    assert_eq!(["volumes", "unreadable"].map(|part| listing[part].as_array().unwrap().len()), [1, 1]);
}
