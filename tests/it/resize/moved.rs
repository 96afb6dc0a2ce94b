//! Values that have moved since the last deployment: SSM parameters, addresses and drift.

use serde_json::json;

use super::fixtures::{AMI, AMI_PARAMETER, ATTACHMENT, SERVER, by_ssm, holder, sized, worker};
use super::scene::{ROOT, Scene, assert_mentions, before, each, words};
use super::stopping::RESIZE;
use crate::support::Sandbox;

const RELEASE: &str = "/app/release";
const SCRIPT: &str = "      UserData: !Base64 'install {{resolve:ssm:/app/release}}'\n";

impl Sandbox {
    pub fn publish(&self, name: &str, value: &str) {
        self.control("parameter", json!({"name": name, "value": value}));
    }
}

fn deployed(fixture: &str) -> Scene {
    let sandbox = Sandbox::empty();
    sandbox.publish(AMI_PARAMETER, AMI);
    sandbox.publish(RELEASE, "8");
    Scene::with(sandbox, fixture, &[], &[])
}

fn deployed_then_moved(fixture: &str) -> Scene {
    let scene = deployed(fixture);
    scene.publish(AMI_PARAMETER, "ami-0fedcba9876543210");
    scene.publish(RELEASE, "9");
    scene
}

#[test]
fn what_has_not_moved_is_thawed() {
    let cases = [
        ("an SSM parameter type", by_ssm("!Ref Ami")),
        ("an AMI by reference", SERVER.replace(AMI, "'{{resolve:ssm:/app/ami}}'")),
        ("UserData", format!("{SERVER}{SCRIPT}")),
        ("a sibling's UserData", format!("{SERVER}{}{SCRIPT}", worker("8"))),
        ("inside Sub", format!("{SERVER}{}", holder("Note", "!Sub '${Server} {{resolve:ssm:/app/release}}'"))),
        ("a size by reference", sized("'<<{{resolve:ssm:/app/release}}|16>>'")),
    ];
    each(cases, |_, fixture| drop(deployed(&fixture).grows("--resource Server")));
}

#[test]
fn what_has_moved_stays_frozen() {
    let image = format!("<<!Ref Ami|{AMI}>>");
    let cases = [
        ("an SSM parameter type", by_ssm(&image) + ATTACHMENT),
        ("a sibling's AMI too", by_ssm(&image) + &worker("8").replace(AMI, &image)),
        ("an AMI by reference", SERVER.replace(AMI, &format!("'<<{{{{resolve:ssm:/app/ami}}}}|{AMI}>>'"))),
        ("a version", format!("{SERVER}{}", SCRIPT.replace("release", "release:1"))),
    ];
    each(cases, |_, fixture| drop(deployed_then_moved(&fixture).grows("--resource Server")));
}

#[test]
fn an_ami_that_moves_during_the_run_stays_frozen() {
    let scene = deployed(&by_ssm(&format!("<<!Ref Ami|{AMI}>>")));
    let baseline = scene.baseline();
    scene.kill_after("release", RESIZE);
    scene.publish(AMI_PARAMETER, "ami-0fedcba9876543210");
    let reply = scene.run(&["resume", "--json"]).assert_exit(0).json();
    baseline.assert_promises(&["Server"]);
    scene.assert_edited();
    assert_mentions(&reply["edits"]["template_diff"], &[AMI]);
}

#[test]
fn a_moved_reference_that_is_no_ami_is_refused() {
    let cases = [
        ("Server", format!("{SERVER}{SCRIPT}")),
        ("Worker", format!("{SERVER}{}{SCRIPT}", worker("8"))),
        ("Note", format!("{SERVER}{}", holder("Note", "!Join ['', ['{{resolve:ssm:', /app/release, '}}']]"))),
    ];
    each(cases, |name, fixture| {
        let phrases = [name, RELEASE, "--volume-only"];
        deployed_then_moved(&fixture).refuses("resize --resource Server --size 16", "dynamic_reference", &phrases);
    });
}

#[test]
fn drift_that_an_import_would_undo_is_refused() {
    let cases = [("InstanceType", ("instance_type", "m7i.large")), ("UserData", ("user_data", "b3RoZXI="))];
    each(cases, |property, (field, value)| {
        let scene = Scene::new(&format!("{SERVER}      UserData: !Base64 echo\n"));
        scene.control("drift", json!({"id": scene.id("Server"), field: value}));
        scene.refuses("resize --size 16", "drift", &[property]);
    });
}

#[test]
fn a_volume_that_the_volumes_property_would_detach_is_refused() {
    let volume = |name| {
        format!("  {name}: {{Type: AWS::EC2::Volume, Properties: {{AvailabilityZone: us-east-1a, Size: 10}}}}\n")
    };
    let listed = "      Volumes: [{Device: /dev/sdf, VolumeId: !Ref Listed}]\n";
    let scene = Scene::new(&format!("{SERVER}{listed}{}", volume("Listed")));
    scene.grows("");
    let attachment = format!(
        "  Attachment:\n    Type: AWS::EC2::VolumeAttachment\n    \
         Properties: {{Device: /dev/sdg, InstanceId: {}, VolumeId: !Ref Extra}}\n",
        scene.id("Server")
    );
    scene.deploy("extra", &format!("Resources:\n{}{attachment}", volume("Extra")), &[]);
    scene.refuses("resize --size 20", "drift", &["Volumes"]);
}

#[test]
fn other_drift_is_a_warning() {
    let scene = Scene::new(&format!("{SERVER}      Monitoring: false\n"));
    scene.control("drift", json!({"id": scene.id("Server"), "monitoring": true}));
    assert_mentions(
        &scene.changes_nothing(0, "planned", "resize --size 16 --dry-run")["plan"]["warnings"],
        &["Monitoring"],
    );
}

#[test]
fn drift_after_protect_undoes_the_run() {
    let scene = Scene::new(SERVER);
    scene.kill_after("protect", RESIZE);
    scene.control("drift", json!({"id": scene.id("Server"), "instance_type": "m7i.large"}));
    let baseline = scene.baseline();
    assert_eq!(scene.run(&["resume", "--json"]).assert_exit(1).json()["error"]["code"], "drift");
    baseline.assert_instances_unharmed();
    assert_eq!(scene.stored(), before(SERVER));
}

fn cycled(fixture: &str, actions: &[&str], get_att: &str) -> Scene {
    let scene = Scene::new(fixture);
    scene.switch("get_att", get_att);
    for action in actions {
        scene.ec2(action, &[("InstanceId.1", &scene.id("Server"))]).ok();
    }
    scene
}

#[test]
fn a_moved_address_is_a_note_in_a_plain_output_and_otherwise_refused() {
    const RESTART: &[&str] = &["StopInstances", "StartInstances"];
    let output = format!("{SERVER}Outputs:\n  Ip:\n    Value: !GetAtt Server.PublicIp\n");
    each([("live", ()), ("cached", ())], |get_att, ()| {
        let scene = cycled(&output, RESTART, get_att);
        let baseline = scene.baseline();
        assert_mentions(&scene.run(&words(RESIZE)).assert_exit(0).stderr, &["Ip"]);
        baseline.assert_instances_unharmed();
        scene.assert_edited();

        let scene = cycled(&format!("{SERVER}{}", holder("Record", "!GetAtt Server.PublicIp")), RESTART, get_att);
        scene.refuses("resize --size 16", "moved_value", &["Record"]);

        let scene = cycled(&format!("{output}    Export: {{Name: ip}}\n"), RESTART, get_att);
        scene.deploy("user", &format!("Resources:\n{}", holder("Imported", "!ImportValue ip")), &[]);
        scene.refuses("resize --size 16", "moved_value", &["Ip"]);
    });
}

#[test]
fn a_stopped_instance_is_resized_unless_its_address_is_needed() {
    cycled(&format!("{SERVER}{ATTACHMENT}"), &["StopInstances"], "live").grows("");
    let scene =
        cycled(&format!("{SERVER}Outputs:\n  Ip: {{Value: !GetAtt Server.PublicIp}}\n"), &["StopInstances"], "live");
    let error = scene.changes_nothing(3, "refused", "resize --size 16")["error"].take();
    assert_mentions(&error, &["PublicIp", "--volume-only"]);
}

#[test]
fn a_run_that_is_undone_reports_the_ami_that_stays_frozen() {
    let scene = deployed_then_moved(&by_ssm("!Ref Ami"));
    scene.control("volume", json!({"id": scene.disk(ROOT)["id"], "used": 4}));
    assert_mentions(&scene.expect(1, "resize --size 16")["edits"]["template_diff"], &[AMI]);
}

#[test]
fn another_volumes_drift_is_a_warning() {
    let scene = Scene::new(&(sized("8") + "        - {DeviceName: /dev/sdf, Ebs: {VolumeSize: 20}}\n"));
    scene.modify_by_hand(&[("Size", "12")]);
    assert_mentions(&scene.expect(0, "resize --device sdf --size 30")["warnings"], &[ROOT, "sync"]);
}

#[test]
fn drift_in_a_value_that_only_cloudformation_knows_is_refused() {
    let script = |value: &str| format!("{SERVER}      UserData: {{'Fn::Base64': {value}}}\n");
    let cases = [
        ("a secret type", (SERVER.replace("t3.micro", "!Ref Secret"), "InstanceType")),
        ("a type from a resource", (SERVER.replace("t3.micro", "!GetAtt Note.Value"), "InstanceType")),
        ("a secret in UserData", (script("!Sub 'x ${Secret}'"), "UserData")),
    ];
    each(cases, |_, (server, property)| {
        let secret = "Parameters:\n  Secret: {Type: String, NoEcho: true, Default: t3.micro}\n";
        let scene = Scene::new(&format!("{secret}{server}{}", holder("Note", "t3.micro")));
        let (field, value) =
            if property == "UserData" { ("user_data", "eCBiYmJi") } else { ("instance_type", "m7i.large") };
        scene.control("drift", json!({"id": scene.id("Server"), field: value}));
        scene.refuses("resize --size 16", "drift", &[property]);
    });
}

#[test]
fn a_moved_value_is_frozen_wherever_it_is_used() {
    let kind = "AWS::SSM::Parameter::Value<String>";
    let condition = "Conditions:\n  IsOld: !Equals [!Ref Release, '8']\n";
    let cases = [
        ("UserData", format!("{SERVER}      UserData: {{'Fn::Base64': !Sub 'install ${{Release}}'}}\n")),
        ("a condition", format!("{condition}{SERVER}{}    Condition: IsOld\n", holder("Note", "text"))),
        ("an export", format!("{SERVER}Outputs:\n  Release: {{Value: !Ref Release, Export: {{Name: release}}}}\n")),
        ("another size", format!("{SERVER}        - {{DeviceName: /dev/sdf, Ebs: {{VolumeSize: !Ref Release}}}}\n")),
    ];
    each(cases, |_, rest| {
        let fixture = format!("Parameters:\n  Release: {{Type: '{kind}', Default: {RELEASE}}}\n{rest}");
        deployed_then_moved(&fixture).done("resize --size 16");
    });
}

#[test]
fn a_reference_that_moves_during_the_run_stays_pinned() {
    let scene = deployed(&format!("{SERVER}{}", SCRIPT.replace("release", "release<<|:1>>")));
    let baseline = scene.baseline();
    scene.kill_after("release", RESIZE);
    scene.publish(RELEASE, "9");
    scene.run(&["resume"]).assert_exit(0);
    baseline.assert_promises(&["Server"]);
    scene.assert_edited();
}
