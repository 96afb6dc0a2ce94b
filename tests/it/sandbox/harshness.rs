//! The ways to lose or restart an instance.

use serde_json::json;

use super::{AMI, ATTACHMENT, deployed, retained, server, without_server};
use crate::support::Sandbox;

#[track_caller]
fn assert_replaced(sandbox: &Sandbox, id: &str) {
    assert_eq!(sandbox.instance(id)["state"], "terminated");
    assert_ne!(sandbox.physical_id("web", "Server"), id);
}

#[test]
fn a_plain_size_edit_destroys_the_instance_and_its_disk() {
    let (sandbox, id) = deployed(&(server(8) + ATTACHMENT));
    let root = sandbox.volume(&id, "/dev/xvda");
    let preview = sandbox.preview(&(server(16) + ATTACHMENT), &[]).unwrap();
    assert_eq!(preview.all("Replacement"), ["Conditional", "Conditional"]);
    assert_eq!(sandbox.execute(&preview)["status"], "UPDATE_COMPLETE");
    assert_replaced(&sandbox, &id);
    assert!(sandbox.state()["volumes"].get(root["id"].as_str().unwrap()).is_none());
}

#[test]
fn a_removal_without_retain_destroys_the_instance() {
    let (sandbox, id) = deployed(&server(8));
    let preview = sandbox.preview(&without_server(), &[]).unwrap();
    assert_eq!(preview.get("PolicyAction"), "Delete");
    sandbox.execute(&preview);
    assert_eq!(sandbox.instance(&id)["terminations"], 1);
}

#[test]
fn adding_retain_after_the_ami_has_moved_destroys_the_instance() {
    let (sandbox, id) = deployed(&server(8));
    sandbox.control("parameter", json!({"name": AMI}));
    let keep_key = [("Parameters.member.1.ParameterKey", "Ami"), ("Parameters.member.1.UsePreviousValue", "true")];
    let preview = sandbox.preview(&retained(&server(8)), &keep_key).unwrap();
    assert_eq!(preview.get("Replacement"), "True");
    assert_ne!(preview.get("ResolvedValue"), sandbox.instance(&id)["image"]);
    sandbox.execute(&preview);
    assert_replaced(&sandbox, &id);
}

#[test]
fn a_moved_dynamic_reference_restarts_the_instance_unannounced() {
    let template = server(8) + "      UserData: !Base64 'release={{resolve:ssm:/app/release}}'\n";
    let sandbox = Sandbox::empty();
    sandbox.control("parameter", json!({"name": "/app/release", "value": "1"}));
    sandbox.deploy("web", &template, &[]);
    sandbox.control("parameter", json!({"name": "/app/release", "value": "2"}));
    assert!(sandbox.update(&template).unwrap_err().contains("No updates"));

    let pinned = sandbox.preview(&retained(&template.replace("release}}", "release:1}}")), &[]).unwrap();
    assert_eq!(pinned.get("Replacement"), "False");
    let preview = sandbox.preview(&retained(&template), &[]).unwrap();
    assert_eq!(preview.all("Attribute"), ["DeletionPolicy"]);
    sandbox.execute(&preview);
    assert_eq!(sandbox.instance(&sandbox.physical_id("web", "Server"))["stops"], 1);
}

#[test]
fn resubmitting_mangled_text_restarts_the_instance() {
    let (sandbox, id) = deployed(&(server(8) + "      UserData: !Base64 'echo 設定 🙂'\r\n"));
    let mangled = sandbox.cfn("GetTemplate", &[("StackName", "web")]).get("TemplateBody");
    assert!(mangled.ends_with("'echo ?? ?'\r\n"));
    sandbox.update(&mangled).unwrap();
    assert_eq!(sandbox.instance(&id)["stops"], 1);
}

#[test]
fn only_delete_on_termination_changes_a_mapping_in_place() {
    let (sandbox, id) = deployed(&server(8));
    let kept = server(8).replace("VolumeSize: 8", "VolumeSize: '8', DeleteOnTermination: false");
    sandbox.update(&kept).unwrap();
    assert_eq!(sandbox.volume(&id, "/dev/xvda")["attachment"]["delete_on_termination"], false);
    sandbox.update(&kept.replace("}}]", "}}, {DeviceName: /dev/sdf, Ebs: {VolumeSize: 5}}]")).unwrap();
    assert_replaced(&sandbox, &id);
}

#[test]
fn a_group_under_network_interfaces_replaces_the_instance_and_on_a_separate_interface_does_not() {
    let inline = server(8) + "      NetworkInterfaces: [{DeviceIndex: 0, GroupSet: [sg-1]}]\n";
    let (sandbox, id) = deployed(&inline);
    sandbox.update(&inline.replace("sg-1", "sg-2")).unwrap();
    assert_replaced(&sandbox, &id);

    let separate = server(8)
        + "      NetworkInterfaces: [{DeviceIndex: 0, NetworkInterfaceId: !Ref Nic}]
  Nic: {Type: AWS::EC2::NetworkInterface, Properties: {SubnetId: subnet-1, GroupSet: [sg-1]}}\n";
    let (sandbox, id) = deployed(&separate);
    sandbox.update(&separate.replace("sg-1", "sg-2")).unwrap();
    assert_eq!(sandbox.ec2("DescribeInstances", &[("InstanceId.1", &id)]).all("groupId"), ["sg-2", "sg-2"]);
}

const LAUNCHED: &str = "Resources:
  Base:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData:
        ImageId: ami-1
        EbsOptimized: true
        BlockDeviceMappings: [{DeviceName: /dev/xvda, Ebs: {VolumeSize: 30}}]
  Server:
    Type: AWS::EC2::Instance
    Properties:
      LaunchTemplate: {LaunchTemplateId: !Ref Base, Version: !GetAtt Base.LatestVersionNumber}
";

#[test]
fn any_edit_to_a_followed_launch_template_replaces_the_instance() {
    let (sandbox, id) = deployed(LAUNCHED);
    assert_eq!(sandbox.volume(&id, "/dev/xvda")["size"], 30);
    sandbox.update(&LAUNCHED.replace("30", "40")).unwrap();
    assert_replaced(&sandbox, &id);
    let base = sandbox.physical_id("web", "Base");
    assert_eq!(
        sandbox.ec2("DescribeLaunchTemplateVersions", &[("LaunchTemplateId", &base)]).all("volumeSize"),
        ["40", "30"]
    );
}

#[test]
fn a_launch_templates_settings_are_overridden_or_honoured() {
    for (position, optimized) in [("overridden", false), ("honoured", true)] {
        let sandbox = Sandbox::empty();
        sandbox.switch("launch_template_settings", position);
        sandbox.deploy("web", LAUNCHED, &[]);
        assert_eq!(sandbox.instance(&sandbox.physical_id("web", "Server"))["attributes"]["ebs_optimized"], optimized);
    }
}

#[test]
fn a_named_document_changes_only_with_new_version() {
    let template = "Resources:\n  Doc: {Type: AWS::SSM::Document, Properties: {Name: patch, Content: one}}\n";
    let sandbox = Sandbox::empty();
    sandbox.deploy("web", template, &[]);
    assert!(sandbox.update(&template.replace("one", "two")).unwrap_err().contains("custom-named resource"));
    sandbox.update(&template.replace("one", "two, UpdateMethod: NewVersion")).unwrap();
}

#[test]
fn a_mapping_that_misnames_the_root_makes_a_second_volume() {
    let sandbox = Sandbox::empty();
    sandbox.control("image", json!({"id": "ami-1", "image": {"root_device": "/dev/sda1", "size": 10}}));
    sandbox.deploy("web", &server(50).replace("!Ref Ami", "ami-1"), &[]);
    let id = sandbox.physical_id("web", "Server");
    assert_eq!(sandbox.volume(&id, "/dev/sda1")["size"], 10);
    assert_eq!(sandbox.volume(&id, "/dev/xvda")["size"], 50);
}

#[test]
fn a_stopped_instances_public_ip_fails_an_update_unless_it_is_cached() {
    let template = server(8) + "Outputs:\n  Ip: {Value: !GetAtt Server.PublicIp}\n";
    let (sandbox, id) = deployed(&template);
    sandbox.ec2("StopInstances", &[("InstanceId.1", &id)]).ok();
    sandbox.switch("get_att", "cached");
    sandbox.update(&retained(&template)).unwrap();
    sandbox.switch("get_att", "live");
    assert_eq!(sandbox.update(&template).unwrap_err(), "Attribute 'PublicIp' does not exist");
}
