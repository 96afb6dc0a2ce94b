//! Where a size comes from, and where its new value goes.

use serde_json::json;

use super::fixtures::{AMI, ATTACHMENT, SERVER, by_parameter, holder, sized, worker};
use super::scene::{ROOT, Scene, assert_mentions, each};
use crate::support::{Sandbox, text};

const PRELUDE: &str = "\
Parameters:
  Stage: {Type: String, Default: live}
  Letter: {Type: String, Default: a}
Mappings:
  Stages:
    live: {Size: 8, Device: /dev/xvda}
Conditions:
  IsLive: !Equals [!Ref Stage, live]
  IsTest: !Not [!Condition IsLive]
";

const LAUNCH_TEMPLATE: &str = "\
Resources:
  Launch:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData:
        ImageId: ami-0123456789abcdef0
        InstanceType: t3.micro
        DisableApiTermination: true
        EbsOptimized: true
        InstanceInitiatedShutdownBehavior: terminate
        Monitoring: {Enabled: true}
        BlockDeviceMappings:
          - DeviceName: /dev/xvda
            Ebs: {VolumeSize: 10, VolumeType: gp3, Iops: 3500, Encrypted: true, DeleteOnTermination: false}
  Server:
    Type: AWS::EC2::Instance
    Properties:
      LaunchTemplate:
        LaunchTemplateId: !Ref Launch
        Version: !GetAtt Launch.LatestVersionNumber
";

fn with_mappings(mappings: &str) -> String {
    format!("{}{mappings}", SERVER.split_once("      BlockDeviceMappings:").unwrap().0)
}

#[test]
fn conditions_and_expressions() {
    let device = |name: &str| SERVER.replace("/dev/xvda", name);
    let mapping = |size: &str| format!("{{DeviceName: /dev/xvda, Ebs: {{VolumeSize: {size}}}}}");
    let (taken, other) = (mapping("<<8|16>>"), mapping("30"));
    let spare = worker("8").replace("    Properties", "    Condition: IsTest\n    Properties");
    let cases = [
        ("a size in a branch", sized("!If [IsLive, <<8|16>>, 30]")),
        ("a size in the other branch", sized("!If [IsTest, 30, <<8|16>>]")),
        ("a size from Sub", sized("<<!Sub ['${N}', {N: 8}]|16>>")),
        ("a device from a map", device("!FindInMap [Stages, !Ref Stage, Device]")),
        ("a device from Sub", device("!Sub /dev/xvd${Letter}")),
        ("a device from If", device("!If [IsTest, /dev/sda1, /dev/xvda]")),
        (
            "a mapping in a branch",
            with_mappings(&format!("      BlockDeviceMappings: [!If [IsLive, {taken}, {other}]]\n")),
        ),
        (
            "the list in a branch",
            with_mappings(&format!("      BlockDeviceMappings: !If [IsTest, [{other}], [{taken}]]\n")),
        ),
        (
            "a dropped mapping first",
            with_mappings(&format!("      BlockDeviceMappings: [!If [IsTest, {other}, !Ref AWS::NoValue], {taken}]\n")),
        ),
        ("a conditional instance", SERVER.replace("    Properties", "    Condition: IsLive\n    Properties")),
        (
            "a conditional policy",
            SERVER.replace("    Properties", "    DeletionPolicy: !If [IsTest, Retain, Delete]\n    Properties"),
        ),
        ("an instance that is switched off", format!("{SERVER}{spare}      Tags: [{{Key: Of, Value: !Ref Server}}]\n")),
        (
            "a reference in a dead branch",
            format!("{SERVER}{}", holder("Note", "!If [IsTest, !GetAtt Server.PublicIp, none]")),
        ),
    ];
    each(cases, |_, resources| drop(Scene::new(&format!("{PRELUDE}{resources}")).grows("")));
}

#[test]
fn a_size_that_a_condition_reads_becomes_a_literal() {
    let note = holder("Note", "!If [IsSmall, small, large]");
    let fixture = by_parameter("{Type: Number, Default: 8}").replace("!Ref Size", "<<!Ref Size|16>>");
    Scene::new(&format!("Conditions:\n  IsSmall: !Equals [!Ref Size, 8]\n{fixture}{note}")).grows("");
}

#[test]
fn a_parameters_limits_are_widened() {
    let cases = [
        ("MaxValue", "{Type: Number, Default: <<8|16>>, MaxValue: <<10|16>>}"),
        ("room enough", "{Type: Number, Default: <<8|16>>, MinValue: 8, MaxValue: 100}"),
        ("AllowedValues", "{Type: Number, Default: <<8|16>>, AllowedValues: [8, 12<<|, 16>>]}"),
    ];
    each(cases, |_, declaration| drop(Scene::new(&by_parameter(declaration)).grows("")));
    each([("AllowedPattern: '[0-9]'", ()), ("MaxLength: 1", ())], |limit, ()| {
        let scene = Scene::new(&by_parameter(&format!("{{Type: String, Default: '8', {limit}}}")));
        scene.done("resize --size 16");
        assert_eq!(scene.disk(ROOT)["size"], 16);
    });
}

#[test]
fn an_absent_size_or_mapping_is_added() {
    let cases = [
        ("no size", SERVER.replace("VolumeSize: <<8|16>>", "VolumeType: gp3")),
        ("NoValue", sized("!Ref AWS::NoValue")),
        ("no mappings", with_mappings("")),
        ("an empty list", with_mappings("      BlockDeviceMappings: []\n")),
        ("only a data volume", sized("20").replace(ROOT, "/dev/sdf")),
        (
            "after a script that ends the file",
            with_mappings("      UserData:\n        Fn::Base64: |\n          echo hi"),
        ),
    ];
    each(cases, |_, fixture| {
        let scene = Scene::new(&fixture);
        scene.done("resize --size 16");
        scene.deploy("copy", &scene.stored(), &[]);
        let [mut grown, mut copy] =
            [scene.id("Server"), scene.physical_id("copy", "Server")].map(|id| scene.volume(&id, ROOT));
        for field in ["size", "volume_type", "iops", "encrypted"] {
            assert_eq!(copy[field].take(), grown[field].take(), "{field} of a new stack's volume");
        }
        assert_eq!(scene.disk(ROOT)["size"], 16);
    });
}

#[test]
fn a_device_may_lack_its_prefix_on_either_side() {
    each([("sdf", "/dev/sdf"), ("/dev/sdf", "sdf")], |asked, declared| {
        let data = format!("        - {{DeviceName: {declared}, Ebs: {{VolumeSize: <<20|30>>}}}}\n");
        Scene::new(&(sized("8") + &data)).edits(&format!("resize --device {asked} --size 30"));
    });
}

#[test]
fn a_mapping_that_only_looks_like_the_root_is_left_alone() {
    let sandbox = Sandbox::empty();
    sandbox.control("image", json!({"id": AMI, "image": {"root_device": ROOT}}));
    let scene = Scene::with(sandbox, &sized("10").replace(ROOT, "/dev/sda1"), &[], &[]);
    let reply = scene.done("resize --size 16");
    assert_eq!(json!([scene.disk(ROOT)["size"], scene.disk("/dev/sda1")["size"]]), json!([16, 10]));
    assert_mentions(&reply["warnings"], &["/dev/sda1"]);
}

#[test]
fn a_launch_templates_mapping_is_overridden_whole() {
    each([("overridden", ()), ("honoured", ())], |position, ()| {
        let sandbox = Sandbox::empty();
        sandbox.switch("launch_template_settings", position);
        let scene = Scene::with(sandbox, LAUNCH_TEMPLATE, &[], &[]);
        scene.done("resize --size 16");
        assert!(scene.stored().contains(LAUNCH_TEMPLATE), "{}", scene.stored());
        let ebs =
            scene.sandbox.stack("web")["resources"]["Server"]["properties"]["BlockDeviceMappings"][0]["Ebs"].take();
        let kept = ["VolumeSize:16", "VolumeType:gp3", "Iops:3500", "Encrypted:true", "DeleteOnTermination:false"];
        assert_mentions(&ebs.to_string().replace('"', ""), &kept);
    });
}

#[test]
fn a_volume_resource_takes_one_update() {
    let fixture = sized("8") + &ATTACHMENT.replace("Size: 10", "Size: <<10|30>>");
    let scene = Scene::new(&fixture).targeting(&["Data"]);
    scene.edits("resize --device /dev/sdf --size 30");
    assert_eq!(scene.disk("/dev/sdf")["size"], 30);
    assert_eq!(scene.operations(), 1);
    assert_eq!(scene.disk("/dev/sdf")["modifications"].as_array().unwrap().len(), 1);
}

#[test]
fn a_volume_resource_and_a_mapping_change_together() {
    let scene = Scene::new(&(SERVER.to_owned() + &ATTACHMENT.replace("Size: 10", "Size: <<10|30>>")));
    let scene = scene.targeting(&["Server", "Data"]);
    scene.edits("resize --device /dev/xvda=16 --device /dev/sdf=30");
    assert_eq!(scene.disk("/dev/sdf")["size"], 30);
    assert_eq!(scene.operations(), 4);
}

#[test]
fn a_volume_resource_that_is_refused_leaves_the_stack_as_it_was() {
    let scene = Scene::new(&(sized("8") + ATTACHMENT));
    scene.control("volume", json!({"id": text(&scene.disk("/dev/sdf")["id"]), "used": 4}));
    let reply = scene.expect(1, "resize --device /dev/sdf --size 30");
    assert_mentions(&reply["error"].to_string().to_lowercase(), &["wait until"]);
    scene.assert_edited();
}

#[test]
fn a_type_that_a_condition_reads_can_go_there_and_back() {
    let ebs = sized("100\n            VolumeType: !Ref Kind\n            Iops: !If [HasIops, 1000, !Ref AWS::NoValue]");
    let scene = Scene::new(&format!(
        "Parameters:\n  Kind: {{Type: String, Default: gp2}}\nConditions:\n  HasIops: !Equals [!Ref Kind, io1]\n{ebs}"
    ));
    scene.done("resize --type io1 --iops 2000");
    scene.done("resize --type gp2");
    assert!(!scene.sandbox.stack("web")["resources"]["Server"]["properties"].to_string().contains("Iops"));
}

#[test]
fn a_device_name_that_only_cloudformation_knows_is_found_by_elimination() {
    let fixture = SERVER.replace(ROOT, "!GetAtt Name.Value") + &holder("Name", ROOT);
    Scene::new(&fixture).grows("");
}
