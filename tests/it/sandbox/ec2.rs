use serde_json::json;

use super::{deployed, server};
use crate::support::{Answer, Sandbox, text};

struct Disk {
    sandbox: Sandbox,
    instance: String,
    id: String,
}

impl Disk {
    /// An 8 GiB gp3 root volume.
    fn new() -> Self {
        let (sandbox, instance) = deployed(&server(8));
        Self { id: text(&sandbox.volume(&instance, "/dev/xvda")["id"]), sandbox, instance }
    }

    fn call(&self, action: &str, arguments: &[(&str, &str)]) -> Answer {
        let id = if action.starts_with("Describe") { "VolumeId.1" } else { "VolumeId" };
        self.sandbox.ec2(action, &[arguments, &[(id, &self.id)]].concat())
    }

    fn state(&self) -> String {
        self.call("DescribeVolumesModifications", &[]).get("modificationState")
    }

    fn size(&self) -> String {
        self.call("DescribeVolumes", &[]).get("size")
    }
}

#[test]
fn a_modification_passes_through_its_states() {
    let disk = Disk::new();
    disk.sandbox.control("volume", json!({"id": disk.id, "hold_optimizing": true}));
    disk.call("ModifyVolume", &[("Size", "16")]).ok();
    assert_eq!(
        [disk.state(), disk.state(), disk.size(), disk.state()],
        ["modifying", "optimizing", "16", "optimizing"]
    );
    assert_eq!(disk.call("ModifyVolume", &[("Size", "17")]).get("Code"), "IncorrectModificationState");
    disk.sandbox.control("volume", json!({"id": disk.id, "hold_optimizing": false, "fail_next": true}));
    assert_eq!(disk.state(), "completed");
    disk.call("ModifyVolume", &[("Size", "17")]).ok();
    assert_eq!([disk.state(), disk.state(), disk.size()], ["modifying", "failed", "16"]);
}

#[test]
fn the_two_describes_can_disagree() {
    for (position, sizes) in [("agree", ["8", "16", "16"]), ("early", ["16", "16", "16"]), ("late", ["8", "8", "16"])] {
        let disk = Disk::new();
        disk.sandbox.switch("volume_reads", position);
        disk.call("ModifyVolume", &[("Size", "16")]).ok();
        assert_eq!([disk.size(), disk.size(), disk.size()], sizes, "{position}");
    }
}

#[test]
fn ebs_limits_are_enforced_and_leave_no_record() {
    let disk = Disk::new();
    for (arguments, complaint) in [
        (&[("Size", "7")][..], "cannot be smaller"),
        (&[("Size", "65537")], "outside 1-65536GiB"),
        (&[("Iops", "4001")], "maximum is 500"),
        (&[("Throughput", "751")], "maximum is 0.250000"),
        (&[("VolumeType", "gp2"), ("Iops", "3000")], "iops is not supported"),
        (&[("VolumeType", "st1"), ("Size", "500")], "root volume"),
        (&[], "Must specify at least one"),
        (&[("Size", "7"), ("DryRun", "true")], "DryRunOperation"),
    ] {
        let error = disk.call("ModifyVolume", arguments).error();
        assert!(error.contains(complaint), "{error}");
    }
    assert_eq!(disk.sandbox.volume(&disk.instance, "/dev/xvda")["modifications"], json!([]));
}

#[test]
fn the_fifth_modification_of_a_day_is_refused_and_a_no_op_counts() {
    let disk = Disk::new();
    disk.sandbox.control("volume", json!({"id": disk.id, "used": 3}));
    disk.call("ModifyVolume", &[("Size", "8")]).ok();
    disk.sandbox.settle();
    let error = disk.call("ModifyVolume", &[("Size", "9")]).error();
    assert!(error.starts_with("VolumeModificationRateExceeded") && error.contains("Wait until 2"), "{error}");
}

#[test]
fn a_change_of_type_loses_performance_that_is_not_restated() {
    let disk = Disk::new();
    disk.call("ModifyVolume", &[("VolumeType", "io2"), ("Iops", "8000")]).ok();
    disk.sandbox.settle();
    assert_eq!(disk.call("ModifyVolume", &[("VolumeType", "gp3")]).get("targetIops"), "3000");
}

#[test]
fn never_modified_has_three_answers() {
    let disk = Disk::new();
    let describe = |position| {
        disk.sandbox.switch("never_modified", position);
        disk.call("DescribeVolumesModifications", &[])
    };
    assert_eq!(describe("not_found").get("Code"), "InvalidVolumeModification.NotFound");
    assert_eq!(describe("empty").get("volumeModificationSet"), "");
    assert_eq!(describe("null_fields").get("item"), format!("<volumeId>{}</volumeId>", disk.id));
}

#[test]
fn snapshots_are_found_by_tag_limited_in_rate_and_may_fail() {
    let disk = Disk::new();
    disk.sandbox.control("fail-snapshot", json!({}));
    let create = || {
        disk.call(
            "CreateSnapshot",
            &[("TagSpecification.1.Tag.1.Key", "run"), ("TagSpecification.1.Tag.1.Value", "r1")],
        )
    };
    let statuses = |run| {
        disk.sandbox.ec2("DescribeSnapshots", &[("Filter.1.Name", "tag:run"), ("Filter.1.Value.1", run)]).all("status")
    };
    create().ok();
    assert_eq!(create().get("Code"), "SnapshotCreationPerVolumeRateExceeded");
    assert_eq!([statuses("r1"), statuses("r1"), statuses("r2")].concat(), ["pending", "error"]);
    let second = create().get("snapshotId");
    let status = || disk.sandbox.ec2("DescribeSnapshots", &[("SnapshotId.1", &second)]).get("status");
    assert_eq!([status(), status()], ["pending", "completed"]);
}

#[test]
fn a_new_volume_is_made_once_and_attached_when_available() {
    let Disk { sandbox, instance, .. } = Disk::new();
    let create =
        |size| sandbox.ec2("CreateVolume", &[("AvailabilityZone", "us-east-1a"), ("Size", size), ("ClientToken", "t")]);
    let id = create("5").get("volumeId");
    assert_eq!(create("5").get("volumeId"), id);
    assert_eq!(create("6").get("Code"), "IdempotentParameterMismatch");
    let attach =
        |device| sandbox.ec2("AttachVolume", &[("VolumeId", &id), ("InstanceId", &instance), ("Device", device)]);
    assert_eq!(attach("/dev/sdf").get("Code"), "IncorrectState");
    sandbox.settle();
    assert!(attach("/dev/xvda").error().ends_with("already in use"));
    attach("/dev/sdf").ok();
    assert_eq!(sandbox.ec2("DeleteVolume", &[("VolumeId", &id)]).get("Code"), "VolumeInUse");

    let deletes = || sandbox.volume(&instance, "/dev/sdf")["attachment"]["delete_on_termination"].take();
    assert_eq!(deletes(), false);
    sandbox
        .ec2("ModifyInstanceAttribute", &[("InstanceId", &instance), ("BlockDeviceMapping.1.DeviceName", "/dev/sdf")])
        .ok();
    assert_eq!(deletes(), true);
}

#[test]
fn an_interfaces_groups_are_replaced_as_a_set() {
    let (sandbox, id) =
        deployed(&(server(8) + "  Group: {Type: AWS::EC2::SecurityGroup, Properties: {GroupDescription: a}}\n"));
    let describe = || {
        sandbox
            .ec2("DescribeNetworkInterfaces", &[("Filter.1.Name", "attachment.instance-id"), ("Filter.1.Value.1", &id)])
    };
    let (interface, group) = (describe().get("networkInterfaceId"), sandbox.physical_id("web", "Group"));
    let modify = |group| {
        sandbox
            .ec2("ModifyNetworkInterfaceAttribute", &[("NetworkInterfaceId", &interface), ("SecurityGroupId.1", group)])
    };
    assert_eq!(modify("sg-404").get("Code"), "InvalidGroup.NotFound");
    modify(&group).ok();
    assert_eq!(describe().all("groupId"), std::slice::from_ref(&group));
}
