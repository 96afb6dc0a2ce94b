//! Finding the stack and the volume from what an alarm says.

use serde_json::{Value, json};

use super::{DATA, NAME, SECRET_NAME, named, with_data_volume, with_data_volume_in, with_secret_name, without_stack};
use crate::resize::fixtures::AMI;
use crate::resize::scene::{ROOT, Scene, assert_mentions, before, each, words};
use crate::support::product::Run;
use crate::support::{REGION, Sandbox, text};

#[track_caller]
fn reply(sandbox: &Sandbox, exit: i32, line: &str) -> Value {
    sandbox.run(&words(&format!("{line} --yes --json"))).assert_exit(exit).json()
}

/// The stack `web` in eu-west-1, while the commands' own region has only a stranger.
fn far_away() -> Scene {
    let mut sandbox = Sandbox::empty();
    sandbox.deploy("stranger", &before(&named("stranger")), &[]);
    sandbox.region = "eu-west-1".into();
    Scene::with(sandbox, &named(NAME), &[], &[])
}

#[test]
fn a_server_is_found_by_anything_that_names_it() {
    let scene = Scene::new(&named(NAME));
    scene.deploy("other", &before(&named("other")), &[]);
    let id = scene.id("Server");
    let described = scene.ec2("DescribeInstances", &[("InstanceId.1", &id)]);
    let [address, host, public_address, public_host] =
        ["privateIpAddress", "privateDnsName", "ipAddress", "dnsName"].map(|field| described.get(field));
    let short_host = host.split('.').next().unwrap().to_owned();
    let absolute_host = format!("{}.", host.to_uppercase());
    let names = [id.clone(), NAME.into(), address, host, short_host, absolute_host, public_address, public_host];
    let by_volume = format!("--device {}", text(&scene.disk(ROOT)["id"]));
    let clues = names.into_iter().map(|name| format!("--resource {name}")).chain([by_volume]);
    each(clues.map(|clue| (clue, ())), |clue, ()| {
        for stack in ["", "--stack web"] {
            let plan = reply(&scene, 0, &format!("resize {clue} {stack} --size 16 --dry-run"))["plan"].take();
            assert_eq!(json!([plan["stack"], plan["changes"][0]["instance_id"]]), json!(["web", id]));
        }
    });
}

#[test]
fn a_name_and_a_mount_point_lead_to_a_grown_file_system() {
    let scene = with_data_volume();
    let baseline = scene.baseline();
    let report = reply(&scene, 0, &format!("resize --resource {NAME} --device /data/ --size +10 --grow-filesystem"));
    baseline.assert_promises(&["Server"]);
    scene.assert_edited();
    assert_eq!(report["filesystems"][text(&scene.disk(DATA)["id"])]["verdict"], "grown");
    // The command to repeat depends on no tag, and grows the same file system.
    assert_mentions(&report["equivalent_command"], &["--stack web --resource Server --device /data/ --size 60"]);
}

#[test]
fn a_drive_letter_names_a_volume_of_windows() {
    let sandbox = Sandbox::empty();
    sandbox.control("image", json!({"id": AMI, "image": {"windows": true}}));
    let scene = with_data_volume_in(sandbox);
    for (drive, device) in [("D:", DATA), ("d:\\", DATA), ("C:", ROOT)] {
        let plan = reply(&scene, 0, &format!("resize --resource {NAME} --device {drive} --size +10 --dry-run"));
        assert_mentions(&plan["plan"]["changes"], &[&text(&scene.disk(device)["id"])]);
    }
}

#[test]
fn a_mount_point_that_cannot_be_found_lists_the_volumes() {
    let scene = with_data_volume();
    scene.refuses("resize --device /date --size +10", "device_not_found", &["/date", DATA, "/data"]);
    for guest in [json!({"offline": true}), json!({"probe": "silent"}), json!({"probe": "disk_full"})] {
        scene.control("guest", json!({"id": scene.id("Server"), "guest": guest}));
        scene.refuses("resize --device /data --size +10", "filesystem_blocked", &[ROOT, DATA]);
    }
}

#[test]
fn an_ambiguous_name_lists_the_choices_and_an_unknown_one_those_like_it() {
    let scene = Scene::new(&named(NAME));
    scene.deploy("twin", &before(&named(NAME)), &[]);
    let ambiguous = reply(&scene, 2, &format!("resize --resource {NAME} --size 16"));
    assert_mentions(&ambiguous["error"], &[&scene.id("Server"), &scene.physical_id("twin", "Server"), "twin"]);
    scene.deploy("named-like-a-resource", &before(&named("Server").replace("  Server:", "  Other:")), &[]);
    assert_mentions(&reply(&scene, 2, "resize --resource Server --size 16")["error"], &["names 3 servers"]);
    let unknown = reply(&scene, 3, "resize --resource orders --size 16");
    assert_mentions(&unknown["error"], &["instance_not_found", NAME, "--all-regions"]);
    assert_eq!(scene.writes(), [""; 0]);
}

#[test]
fn another_region_is_reached_by_an_arn_or_a_search() {
    let clues =
        ["--stack ARN".to_owned(), "--stack web --all-regions".into(), format!("--resource {NAME} --all-regions")];
    each(clues.map(|clue| (clue, ())), |clue, ()| {
        let scene = far_away();
        let clue = clue.replace("ARN", &text(&scene.stack("web")["id"]));
        let baseline = scene.baseline();
        let mut command = scene.command(&words(&format!("resize {clue} --size 16 --yes --json")));
        let report = Run::start(command.env("AWS_REGION", REGION)).finish().assert_exit(0);
        assert_mentions(&report.json()["equivalent_command"], &["--region eu-west-1"]);
        baseline.assert_promises(&["Server"]);
        scene.assert_edited();
    });
}

#[test]
fn a_region_that_denies_access_is_left_out_with_a_warning() {
    let scene = far_away();
    scene.control("fault", json!({"effect": "deny", "action": "DescribeInstances"}));
    let outcome = scene.run(&words("resize --resource nobody --all-regions --size 16 --yes")).assert_exit(3);
    assert_mentions(&outcome.stderr, &["no instance", "were not searched"]);
}

#[test]
fn a_region_that_stays_down_or_rejects_the_token_is_left_out_with_a_warning() {
    let cases = [
        ("another is silent", ("hold_before", "ap-southeast-2")),
        ("another fails", ("server_error", "ap-southeast-2")),
        ("another rejects the token", ("expired_token", "ap-southeast-2")),
        ("the user's own is silent", ("hold_before", REGION)),
        ("the user's own fails", ("server_error", REGION)),
    ];
    each(cases, |_, (effect, region)| {
        let scene = far_away();
        scene.control("fault", json!({"effect": effect, "only_in": region, "times": 0}));
        let line = format!("resize --resource {NAME} --all-regions --size 16 --volume-only --yes");
        let outcome = Run::start(scene.command(&words(&line)).env("AWS_REGION", REGION)).finish().assert_exit(0);
        assert_mentions(&outcome.stderr, &[&format!("were not searched: {region}.")]);
        assert_eq!(scene.disk(ROOT)["size"], 16);
    });
}

#[test]
fn a_name_tag_that_a_secret_gives_finds_its_server_and_is_in_no_list_of_choices() {
    let sandbox = with_secret_name();
    for (line, exit, shown) in [
        ("resize --stack vault", 2, "Second"),
        ("resize --stack vault --resource Nobody", 3, "Second"),
        ("resize --resource Server", 2, NAME),
        ("resize --resource r", 3, NAME),
    ] {
        let error = reply(&sandbox, exit, &format!("{line} --size 16"))["error"].to_string();
        assert!(error.contains(shown) && !error.contains(SECRET_NAME), "{line}: {error}");
    }
    let plan = reply(&sandbox, 0, &format!("resize --resource {SECRET_NAME} --size 16 --dry-run"));
    assert_eq!(plan["plan"]["stack"], "vault");
}

#[test]
fn a_secret_name_tag_stays_hidden_behind_a_resource_and_while_its_instance_is_outside() {
    let secret = format!("Parameters:\n  Token: {{Type: String, NoEcho: true, Default: {SECRET_NAME}}}\n");
    let copy = "  Copy: {Type: AWS::SSM::Parameter, Properties: {Type: String, Value: !Ref Token}}\n";
    let indirect = Scene::new(&format!("{secret}{}{copy}", named("!GetAtt Copy.Value")));
    let outside = Scene::new(&format!("{secret}{}", named("!Ref Token")));
    outside.kill_after("release", "resize --stack web --size 16 --yes");
    for scene in [indirect, outside] {
        let listed = scene.run(&["list", "--json"]).assert_exit(0).stdout;
        assert!(listed.contains("Server") && !listed.contains(SECRET_NAME), "{listed}");
        assert!(!reply(&scene, 3, "resize --resource hunt --size 16").to_string().contains(SECRET_NAME));
    }
}

#[test]
fn a_name_tag_is_not_shown_if_its_template_cannot_be_read() {
    let sandbox = with_secret_name();
    sandbox.control("fault", json!({"effect": "deny", "action": "GetTemplate", "times": 0}));
    let error = reply(&sandbox, 2, "resize --resource Server --size 16")["error"].to_string();
    assert!(error.contains("vault") && !error.contains(SECRET_NAME), "{error}");
}

#[test]
fn an_instance_without_a_stack_is_offered_volume_only() {
    let scene = Scene::new(&named(NAME));
    let id = without_stack(&scene);
    let baseline = scene.baseline();
    assert_mentions(&reply(&scene, 3, &format!("resize --resource {NAME} --size 16"))["error"], &["--volume-only"]);
    let report = reply(&scene, 0, &format!("resize --resource {NAME} --size 16 --volume-only"));
    assert_eq!(report["next_command"], Value::Null, "there is no stack to sync");
    assert_eq!(scene.volume(&id, ROOT)["size"], 16);
    let again = text(&report["equivalent_command"]).replacen("cfn-inplace", "", 1).replace("--yes", "");
    assert_eq!(reply(&scene, 0, &again)["status"], "nothing_to_do");
    baseline.assert_instances_unharmed();
}

#[test]
fn a_server_that_a_run_has_taken_out_is_not_taken_for_one_without_a_stack() {
    let scene = Scene::new(&named(NAME));
    scene.kill_after("release", "resize --stack web --size 16 --yes");
    for elsewhere in ["", "--state-dir elsewhere"] {
        let refused = reply(&scene, 3, &format!("resize --resource {NAME} --size 20 --volume-only {elsewhere}"));
        assert_eq!(refused["error"]["code"], "run_open");
    }
}

#[test]
fn the_other_commands_find_a_server_too() {
    let scene = with_data_volume();
    let group = scene.spare_group();
    reply(&scene, 0, &format!("resize --resource {NAME} --device /data --size 60 --volume-only"));
    scene.settle();
    for line in
        ["grow-filesystem --device /data", "sync", "add-volume --size 5", &format!("security-groups --add {group}")]
    {
        assert_eq!(reply(&scene, 0, &format!("{line} --resource {NAME}"))["status"], "done", "{line}");
    }

    scene.assert_mappings_true();
}
