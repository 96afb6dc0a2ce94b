//! Promise 7: a value that cannot be worked out is not a match.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use crate::resize::fixtures::{SERVER, holder};
use crate::resize::scene::{Scene, assert_mentions, before, each};
use crate::support::Sandbox;

const GROW: &str = "resize --size 16";
const LISTED: &str = "  Listed: {Type: AWS::EC2::Volume, Properties: {AvailabilityZone: us-east-1a, Size: 10}}\n";

#[test]
fn user_data_set_by_hand_is_drift_where_the_template_has_none() {
    let scene = Scene::new(SERVER);
    scene.control("drift", json!({"id": scene.id("Server"), "user_data": "YnkgaGFuZA=="}));
    scene.refuses(GROW, "drift", &["UserData"]);
}

#[test]
fn a_disk_attached_by_hand_is_found_however_volumes_is_written() {
    let cases = [("GetAtt", ("!GetAtt Listed.VolumeId", "false")), ("DeleteOnTermination", ("!Ref Listed", "true"))];
    each(cases, |_, (id, delete)| {
        let scene = Scene::new(&format!("{SERVER}      Volumes: [{{Device: /dev/sdf, VolumeId: {id}}}]\n{LISTED}"));
        scene.grows("");
        let instance = scene.id("Server");
        let volume = scene.attach_new_volume(&instance, "/dev/sdg");
        let mapping =
            [("BlockDeviceMapping.1.DeviceName", "/dev/sdg"), ("BlockDeviceMapping.1.Ebs.DeleteOnTermination", delete)];
        scene.ec2("ModifyInstanceAttribute", &[&[("InstanceId", instance.as_str())], &mapping[..]].concat()).ok();
        scene.refuses("resize --size 20", "drift", &[&volume]);
    });
}

#[test]
fn launch_disks_beside_volumes_are_not_risked_and_still_grow() {
    let disk = "        - {DeviceName: /dev/sdb, Ebs: {VolumeSize: 9}}\n";
    let scene =
        Scene::new(&format!("{SERVER}{disk}      Volumes: [{{Device: /dev/sdf, VolumeId: !Ref Listed}}]\n{LISTED}"));
    scene.refuses(GROW, "disk_at_risk", &["could detach a data disk of Server", "--volume-only"]);
    let report = scene.expect(0, &format!("{GROW} --volume-only"));
    assert_eq!(scene.disk("/dev/xvda")["size"], 16);
    assert_eq!(report["next_command"], json!(null));
    scene.settle();
    scene.refuses("sync", "disk_at_risk", &["Leave its BlockDeviceMappings as they are"]);
    assert!(!scene.run(&["list"]).assert_exit(0).stdout.contains("sync"));
    let finding = scene.expect(0, "check")["findings"][0].take();
    assert_eq!([&finding["code"], &finding["commands"]], [&json!("volume_drift"), &json!([])]);

    let both = scene.expect(0, "resize --device /dev/sdf --device /dev/sdb --size 20 --volume-only");
    assert_eq!(both["next_command"], json!(null));
    scene.control("drift", json!({"id": scene.id("Server"), "instance_type": "t3.large"}));
    scene.settle();
    scene.refuses("resize --size 30", "disk_at_risk", &["--volume-only"]);
}

#[test]
fn an_empty_volumes_is_cured_as_advised() {
    let server = format!("{SERVER}        - {{DeviceName: /dev/sdb, Ebs: {{VolumeSize: 9}}}}\n");
    let scene = Scene::new(&format!("{server}      Volumes: []\n"));
    scene.refuses(GROW, "disk_at_risk", &["Take that property out"]);
    scene.save("new.yaml", before(&server));
    scene.expect(0, "deploy --template-file new.yaml");
    scene.done(GROW);
}

fn with_dynamic_references(fixture: &str) -> Scene {
    let sandbox = Sandbox::empty();
    sandbox.publish("/release", "1");
    sandbox.publish("/hunter2/type", "t3.micro");
    let secret = "Parameters: {Key: {Type: String, NoEcho: true, Default: hunter2}}\n";
    Scene::with(sandbox, &format!("{secret}{fixture}"), &[], &[])
}

fn with_user_data(text: &str) -> String {
    format!("{SERVER}      UserData: {{Fn::Base64: !Sub \"{text}\"}}\n")
}

#[test]
fn drift_in_a_hidden_value_is_found_beside_a_dynamic_reference() {
    let user_data = |text: &str| ("user_data", STANDARD.encode(text));
    let beside = with_user_data("{{resolve:ssm:/release:1}} key=${Key}\\n");
    let hidden_type = SERVER.replace("t3.micro", "!Sub '{{resolve:ssm:/${Key}/type:1}}'");
    let cases = [
        ("another secret", (beside.clone(), user_data("1 key=rotated\n"))),
        ("an added line", (beside, user_data("1 key=hunter2\nreboot\n"))),
        ("a hidden name", (with_user_data("{{resolve:ssm:/${Key}/type:1}}!\\n"), user_data("other!\n"))),
        ("a type", (hidden_type, ("instance_type", "t3.large".to_owned()))),
    ];
    each(cases, |_, (fixture, (setting, value))| {
        let scene = with_dynamic_references(&fixture);
        scene.grows("");
        scene.control("drift", json!({"id": scene.id("Server"), setting: value}));
        scene.refuses("resize --size 20", "drift", &["has drifted"]);
    });
}

#[test]
fn without_an_answer_from_drift_detection_an_added_line_is_refused() {
    let scene = with_dynamic_references(&with_user_data("key=${Key}\\n"));
    scene.control("fault", json!({"effect": "invalid_value", "action": "DetectStackResourceDrift", "times": 0}));
    assert_mentions(&scene.grows("")["warnings"], &["but for the values that AWS does not show"]);
    scene.control("drift", json!({"id": scene.id("Server"), "user_data": STANDARD.encode("key=hunter2\nreboot\n")}));
    scene.refuses("resize --size 20", "drift", &["cannot be compared", "gave no answer"]);
}

#[test]
fn no_mapping_is_added_beside_volumes() {
    let scene = Scene::new(&format!("{SERVER}      Volumes: [{{Device: /dev/sdf, VolumeId: !Ref Listed}}]\n{LISTED}"));
    scene.refuses("add-volume --device /dev/sdg --size 10", "disk_at_risk", &["AWS::EC2::Volume in Volumes"]);
}

#[test]
fn user_data_that_may_not_be_read_or_checked_for_drift_is_no_match() {
    let secret = "Parameters: {Key: {Type: String, NoEcho: true, Default: hunter2}}\n";
    for action in ["DescribeInstanceAttribute", "DetectStackResourceDrift"] {
        let scene = Scene::new(&format!("{secret}{SERVER}      UserData: {{Fn::Base64: !Sub 'key=${{Key}}'}}\n"));
        for denied in [action, "DetectStackResourceDrift"] {
            scene.control("fault", json!({"effect": "deny", "action": denied, "times": 0}));
        }
        scene.refuses(GROW, "drift", &["UserData of Server cannot be compared", action]);
        scene.control("clear-faults", json!({}));
        scene.grows("");
    }
}

fn exporting(sections: &str, value: &str) -> String {
    format!("{sections}{SERVER}Outputs:\n  City:\n    Value: {value}\n    Export: {{Name: city}}\n")
}

#[test]
fn an_export_that_reaches_lost_characters_needs_the_file() {
    let cases = [
        ("a mapping", exporting("Mappings: {M: {a: {b: München}}}\n", "!FindInMap [M, a, b]")),
        ("a condition", exporting("Conditions: {Same: !Equals [é, è]}\n", "!If [Same, a, b]")),
        ("like a query", exporting("", "München=1")),
    ];
    each(cases, |_, fixture| {
        let scene = Scene::new(&fixture);
        scene.refuses(GROW, "non_ascii_template", &["--template"]);
        scene.save("web.yaml", before(&fixture));
        scene.grows("--template web.yaml");
    });
}

#[test]
fn a_dynamic_reference_that_stays_text_is_not_pinned() {
    let reference = "'{{resolve:ssm:/app/value}}'";
    let metadata = format!("    Metadata: {{'AWS::CloudFormation::Init': {{config: {{release: {reference}}}}}}}\n");
    let cases =
        [("an export", exporting("", reference)), ("Metadata", format!("{SERVER}{}{metadata}", holder("Note", "a")))];
    each(cases, |_, fixture| {
        let sandbox = Sandbox::empty();
        sandbox.publish("/app/value", "1");
        Scene::with(sandbox, &fixture, &[], &[]).grows("");
    });
}

#[test]
fn dns_options_are_compared_and_additional_info_is_said_not_to_be() {
    let scene = Scene::new(&format!(
        "{SERVER}      AdditionalInfo: x\n      PrivateDnsNameOptions: {{HostnameType: ip-name, EnableResourceNameDnsARecord: false}}\n"
    ));
    assert_mentions(&scene.grows("")["warnings"], &["AdditionalInfo of Server cannot be compared"]);
    let options = json!({"PrivateDnsNameOptions.EnableResourceNameDnsARecord": "true"});
    scene.control("drift", json!({"id": scene.id("Server"), "options": options}));
    scene.refuses("resize --size 20", "drift", &["EnableResourceNameDnsARecord is true"]);
}

#[test]
fn settings_made_by_hand_are_warned_of_and_verified() {
    let names = ["DisableApiTermination", "IamInstanceProfile", "MetadataOptions.HttpTokens", "Monitoring"];
    each([("kept", 0), ("reset", 1)], |position, exit| {
        let scene = Scene::new(SERVER);
        let (id, options) = (scene.id("Server"), json!({"MetadataOptions.HttpTokens": "required"}));
        scene.control("drift", json!({"id": id, "monitoring": true, "profile": "backup", "options": options}));
        scene.ec2("ModifyInstanceAttribute", &[("InstanceId", &id), ("DisableApiTermination.Value", "true")]).ok();
        scene.switch("undeclared_after_import", position);
        assert_mentions(&scene.expect(0, "resize --size 16 --dry-run")["plan"]["warnings"], &names);
        let reply =
            scene.run(&["resize", "--stack", "web", "--size", "16", "--yes", "--json"]).assert_exit(exit).json();
        assert_mentions(&reply["error"]["details"], if exit == 0 { &[] } else { &names });
    });
}

#[test]
fn a_logical_id_of_digits_is_found_in_depends_on() {
    let fixture = format!("{}{}    DependsOn: 123\n", SERVER.replace("Server:", "123:"), holder("Note", "a"));
    Scene::new(&fixture).targeting(&["123"]).edits(GROW);
}

#[test]
fn a_mistyped_from_type_is_an_error() {
    let scene = Scene::new(SERVER);
    assert_mentions(&scene.expect(2, "resize --all --from-type gp22 --type gp3")["error"], &["gp22", "gp2"]);
}

#[test]
fn what_a_template_or_its_launch_template_leaves_out_is_compared_too() {
    let launch = "      LaunchTemplate: {LaunchTemplateId: !Ref Launch, Version: '1'}
  Launch: {Type: AWS::EC2::LaunchTemplate, Properties: {LaunchTemplateData: {MetadataOptions: {HttpEndpoint: enabled}}}}\n";
    let dns = json!({"options": {"PrivateDnsNameOptions.EnableResourceNameDnsARecord": "true"}});
    let cases = [
        ("leaves it out", ("      PrivateDnsNameOptions: {HostnameType: ip-name}\n", dns, 3)),
        ("Monitoring of Server", ("      Monitoring: !Ref AWS::NoValue\n", json!({"monitoring": true}), 0)),
        ("IamInstanceProfile of Server", (launch, json!({"profile": "backup"}), 0)),
        ("Its UserData", (launch, json!({"user_data": "YnkgaGFuZA=="}), 3)),
    ];
    each(cases, |phrase, (more, mut drift, exit)| {
        let scene = Scene::new(&format!("{SERVER}{more}"));
        drift["id"] = scene.id("Server").into();
        scene.control("drift", drift);
        assert_mentions(&scene.expect(exit, "resize --size 16 --dry-run"), &[phrase]);
    });
}
