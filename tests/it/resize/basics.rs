//! One volume, from the command line to the report.

use serde_json::json;

use super::fixtures::{HOW_TO, SERVER, by_parameter, sized};
use super::scene::{ROOT, Scene, after, assert_mentions, before, each, words};
use crate::support::{DEMO_STACK, Sandbox, text};

#[test]
fn the_how_to_stack_grows_in_four_operations() {
    let scene = Scene::new(HOW_TO);
    let reply = scene.grows("");
    assert_eq!(scene.operations(), 4);
    assert_eq!(scene.parameter("RootVolumeSize"), "16");
    assert_eq!(scene.disk(ROOT)["modifications"].as_array().unwrap().len(), 1);
    assert_eq!(reply["run"]["done"], json!(["protect", "release", "modify", "import", "restore", "verify"]));
    assert_eq!(reply["edits"]["parameters"], json!({"RootVolumeSize": "16"}));
    scene.done("resize --size 20");
    assert_eq!(scene.disk(ROOT)["size"], 20);
}

#[test]
#[ignore = "a sweep"]
fn the_demo_stack_grows_whatever_aws_does_where_that_is_unknown() {
    let positions = Sandbox::empty().other_switch_positions();
    each(positions.into_iter().map(|it| (format!("{it:?}"), it)), |_, (switch, position)| {
        let sandbox = Sandbox::demo();
        sandbox.switch(&switch, &position);
        let baseline = sandbox.baseline();
        let outcome = sandbox.run(&["resize", "--stack", DEMO_STACK, "--size", "40", "--yes"]);
        baseline.assert_promises(&["Database"]);
        // If the swap really replaces, CloudFormation is made to refuse it.
        let (exit, size) = if position == "replaces" { (1, 20) } else { (0, 40) };
        outcome.assert_exit(exit);
        assert_eq!(sandbox.volume(&sandbox.physical_id(DEMO_STACK, "Database"), ROOT)["size"], size);
    });
}

#[test]
fn every_way_to_write_a_size() {
    each([("100", 100), ("100GiB", 100), ("+20", 30), ("+25%", 13), ("1TiB", 1024)], |size, gib| {
        let scene = Scene::new(&sized(&format!("<<10|{gib}>>")));
        scene.edits(&format!("resize --size {size}"));
    });
}

#[test]
fn a_new_type_keeps_the_performance_unless_told_otherwise() {
    let cases = [
        ("--type gp3", ("{VolumeSize: 8, VolumeType: gp2}", json!(["gp3", 3000, 125]))),
        ("--type gp3", ("{VolumeSize: 2000, VolumeType: gp2}", json!(["gp3", 6000, 250]))),
        ("--type gp3 --iops 3500 --throughput 130", ("{VolumeSize: 2000, VolumeType: gp2}", json!(["gp3", 3500, 130]))),
        ("--type io2", ("{VolumeSize: 100, VolumeType: gp3, Iops: 5000, Throughput: 300}", json!(["io2", 5000, null]))),
        ("--type gp2", ("{VolumeSize: 100, VolumeType: gp3, Iops: 3000}", json!(["gp2", 300, null]))),
        ("--iops 4000", ("{VolumeSize: 100, VolumeType: gp3}", json!(["gp3", 4000, 125]))),
        ("--throughput 250", ("{VolumeSize: 100, VolumeType: gp3}", json!(["gp3", 3000, 250]))),
        ("--size 200", ("{VolumeSize: 100, VolumeType: io1, Iops: 900}", json!(["io1", 900, null]))),
    ];
    each(cases, |flags, (ebs, expected)| {
        let scene = Scene::new(&SERVER.replace("\n            VolumeSize: <<8|16>>", &format!(" {ebs}")));
        scene.done(&format!("resize {flags}"));
        let volume = scene.disk(ROOT);
        assert_eq!(json!([volume["volume_type"], volume["iops"], volume["throughput"]]), expected);

        // A new stack from the final template gets the same volume.
        scene.deploy("copy", &scene.stored(), &[]);
        let copy = scene.volume(&scene.physical_id("copy", "Server"), ROOT);
        assert_eq!(json!([copy["volume_type"], copy["iops"], copy["throughput"]]), expected);
    });
}

#[test]
fn a_data_volume_is_chosen_by_device_or_id_and_an_instance_by_either_id() {
    let fixture = sized("8") + "        - DeviceName: /dev/sdf\n          Ebs: {VolumeSize: <<20|30>>}\n";
    let scene = Scene::new(&fixture);
    scene.edits(&format!("resize --resource {} --device /dev/sdf --size 30", scene.id("Server")));
    scene.done(&format!("resize --resource Server --device {} --size 40", text(&scene.disk("/dev/sdf")["id"])));
    assert_eq!(json!([scene.disk(ROOT)["size"], scene.disk("/dev/sdf")["size"]]), json!([8, 40]));
}

#[test]
fn the_same_size_sends_nothing() {
    let scene = Scene::new(HOW_TO);
    scene.changes_nothing(0, "nothing_to_do", "resize --size 8");
    assert_eq!(scene.writes(), [""; 0]);
}

#[test]
fn the_equivalent_command_does_the_same_and_nothing_twice() {
    let (first, second) = (Scene::new(HOW_TO), Scene::new(HOW_TO));
    let command = text(&first.edits("resize --size +100%")["equivalent_command"]);
    second.run(&words(&command)[1..]).assert_exit(0);
    second.assert_edited();
    assert_mentions(&second.run(&words(&command)[1..]).assert_exit(0).stdout, &["Nothing to do"]);
}

#[test]
fn a_dry_run_previews_and_leaves_no_trace() {
    let scene = Scene::new(HOW_TO);
    scene.save("web.yaml", before(HOW_TO));
    let reply = scene.changes_nothing(0, "planned", "resize --size 16 --dry-run --template web.yaml --write");
    assert_mentions(&text(&reply["plan"]["edits"]["template_diff"]), &["-    Default: 8", "+    Default: 16"]);
    assert_mentions(&scene.writes().join(" "), &["CreateChangeSet"]);
    assert_eq!(scene.file("web.yaml"), before(HOW_TO));
    assert_eq!(scene.run(&["status", "--json"]).json()["runs"], json!([]));
}

#[test]
fn the_source_is_edited_only_with_write() {
    each([("", before(HOW_TO)), ("--write", after(HOW_TO))], |flag, expected| {
        let scene = Scene::new(HOW_TO);
        scene.save("web.yaml", before(HOW_TO));
        scene.grows(&format!("--template web.yaml {flag}"));
        assert_eq!(scene.file("web.yaml"), expected);
    });
}

#[test]
fn a_size_passed_at_deployment_is_the_one_that_counts() {
    let fixture = by_parameter("{Type: Number, Default: 30}");
    let scene = Scene::with(Sandbox::empty(), &fixture, &[("Size", "12")], &[]);
    scene.edits("resize --size +4");
    assert_eq!(scene.parameter("Size"), "16");
}

#[test]
fn a_denied_call_that_only_adds_assurance_is_a_warning() {
    each([("ListChangeSets", ()), ("ListImports", ())], |action, ()| {
        let scene =
            Scene::new(&format!("{SERVER}Outputs:\n  Ip: {{Value: !GetAtt Server.PublicIp, Export: {{Name: ip}}}}\n"));
        scene.control("fault", json!({"effect": "deny", "action": action, "times": 0}));
        assert_mentions(&scene.grows("")["warnings"], &[action]);
    });
}

#[test]
fn the_gate_is_never_skipped() {
    let scene = Scene::new(SERVER);
    scene.control("fault", json!({"effect": "deny", "action": "CreateChangeSet", "times": 0}));
    scene.refuses("resize --size 16", "request_rejected", &["CreateChangeSet"]);
}
