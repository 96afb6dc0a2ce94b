//! What holds data besides an instance.

use super::*;

const STORES: &str = "\
Resources:
  Host:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: ami-11111111
      Volumes: [{VolumeId: !Ref Listed, Device: /dev/sdg}]
  Listed: {Type: AWS::EC2::Volume, Properties: {AvailabilityZone: us-east-1a, Size: 10}}
  Disk: {Type: AWS::EC2::Volume, Properties: {AvailabilityZone: us-east-1a, Size: 50}}
  Link: {Type: AWS::EC2::VolumeAttachment, Properties: {InstanceId: !Ref Host, VolumeId: !Ref Disk, Device: /dev/sdf}}
  Spare: {Type: AWS::EC2::Volume, Properties: {AvailabilityZone: us-east-1a, Size: 70, VolumeType: gp2}}
  Db: {Type: AWS::RDS::DBInstance, Properties: {DBName: shop, MultiAZ: false, Engine: mysql}}
  Table: {Type: AWS::DynamoDB::Table, Properties: {TableName: orders, KeySchema: [{AttributeName: id}]}}
  Files: {Type: AWS::S3::Bucket}
  Key: {Type: AWS::KMS::Key}
";

fn without(template: &str, logical_id: &str) -> String {
    template
        .lines()
        .filter(|line| !line.starts_with(&format!("  {logical_id}:")))
        .map(|line| format!("{line}\n"))
        .collect()
}

#[test]
fn a_loss_of_data_is_an_error_and_says_what_saves_it() {
    let retained = edit(STORES, "Db: {", "Db: {UpdateReplacePolicy: Snapshot, DeletionPolicy: Retain, ");
    let renamed = |template: &str| edit(template, "DBName: shop", "DBName: store");
    for (old, new, code, phrase) in [
        (STORES, renamed(STORES), "data_replaced", "Nothing saves the data"),
        (STORES, renamed(&retained), "data_replaced", "`UpdateReplacePolicy: Snapshot` saves"),
        (STORES, without(STORES, "Db"), "data_removed", "the default for this type, `Snapshot`, saves"),
        (&retained, without(STORES, "Db"), "data_removed", "`DeletionPolicy: Retain` saves"),
        (STORES, without(STORES, "Key"), "data_removed", "its DeletionPolicy is not `Retain`."),
        (STORES, without(STORES, "Spare"), "data_removed", "not `Retain` or `Snapshot`"),
        (STORES, edit(STORES, "Files:", "Uploads:"), "data_renamed", "create-stack-refactor"),
        (STORES, edit(STORES, "Name: id", "Name: key"), "data_replaced", "resource keeps its TableName"),
        (STORES, edit(STORES, "Size: 50", "Size: 40"), "volume_update_fails", "50 GiB cannot shrink"),
        (STORES, edit(STORES, "Size: 50", "Size: 50, SnapshotId: snap-1"), "volume_update_fails", "SnapshotId"),
        (STORES, without(STORES, "Link"), "volume_detached", "${Disk}"),
        (STORES, edit(STORES, "/dev/sdf", "/dev/sdh"), "volume_detached", "${Disk}"),
        (STORES, edit(STORES, "[{VolumeId: !Ref Listed, Device: /dev/sdg}]", "[]"), "volume_detached", "${Listed}"),
        (STORES, edit(STORES, "KMS::Key", "SNS::Topic"), "type_changed", "cannot change a type"),
    ] {
        let outcome = against(old, &new, &[]);
        assert_eq!(codes(&outcome), [format!("error {code}")], "{phrase}");
        assert!(said(&outcome).contains(phrase), "{}", outcome.stdout);
    }
}

#[test]
fn an_update_in_place_is_safe_and_one_that_may_replace_is_a_warning() {
    for (from, to) in [("MultiAZ: false", "MultiAZ: true"), ("Size: 50", "Size: 60"), ("gp2", "gp3")] {
        against(STORES, &edit(STORES, from, to), &["--strict"]).assert_exit(0);
    }
    assert_eq!(codes(&against(STORES, &edit(STORES, "mysql", "postgres"), &[])), ["error data_replaced"]);
    let [standard, enterprise] = ["oracle-se2", "oracle-ee"].map(|engine| edit(STORES, "mysql", engine));
    assert_eq!(codes(&against(&standard, &enterprise, &[])), ["warning data_replaced"]);
}

#[test]
fn a_volume_cannot_go_below_its_live_size_attached_or_not() {
    let sandbox = deployed(STORES);
    for id in ["Disk", "Spare"] {
        sandbox.ec2("ModifyVolume", &[("VolumeId", &sandbox.physical_id("web", id)), ("Size", "100")]).ok();
    }
    sandbox.settle();
    for (from, to) in [("Size: 50", "Size: 60"), ("gp2", "gp3")] {
        let new = edit(STORES, from, to);
        assert_eq!(codes(&against_stack(&sandbox, &new, &[]))[0], "error volume_update_fails");
        assert!(sandbox.try_deploy("web", &new, &[], &[]).is_err());
    }
}

#[test]
fn a_group_loses_its_instances_only_under_a_policy_that_renews_them() {
    let group = "  Group:\n    Type: AWS::AutoScaling::AutoScalingGroup\n    Properties:\n      \
                 LaunchTemplate: {LaunchTemplateId: !Ref Launch, Version: !GetAtt Launch.LatestVersionNumber}\n";
    let launch = &LAUNCHED[..LAUNCHED.find("  Web:").unwrap()];
    for (policy, expected) in [
        ("", &[][..]),
        ("    UpdatePolicy: {AutoScalingReplacingUpdate: {WillReplace: false}}\n", &[]),
        (
            "    UpdatePolicy: {AutoScalingReplacingUpdate: {WillReplace: true}}\n",
            &["warning group_instances_replaced"],
        ),
        ("    UpdatePolicy: {AutoScalingRollingUpdate: {}}\n", &["warning group_instances_replaced"]),
    ] {
        let old = format!("{launch}{group}{policy}");
        assert_eq!(codes(&against(&old, &edit(&old, "t3.micro", "t3.small"), &[])), expected, "{policy}");
        assert_eq!(codes(&against(&old, launch, &[])), ["warning group_instances_replaced"]);
    }
}

#[test]
fn a_replacement_that_the_top_of_a_schema_does_not_show_is_an_error() {
    let store = |kind: &str, properties: &str| {
        format!("Resources:\n  Store:\n    Type: AWS::{kind}\n    Properties: {{{properties}}}\n")
    };
    for (kind, properties, policy) in [
        ("OpenSearchService::Domain", "EngineVersion: v1", Some("EnableVersionUpgrade")),
        ("ElastiCache::ReplicationGroup", "NumNodeGroups: 1", Some("UseOnlineResharding")),
        ("MSK::Cluster", "BrokerNodeGroupInfo: {ClientSubnets: [s1]}", None),
        ("RDS::DBInstance", "DBSnapshotIdentifier: s1", None),
    ] {
        let (old, new) = (store(kind, properties), store(kind, &properties.replace('1', "2")));
        let outcome = against(&old, &new, &[]);
        assert_eq!(codes(&outcome), ["error data_replaced"], "{kind}");
        if let Some(policy) = policy.map(|name| format!("UpdatePolicy: {{{name}: true}}")) {
            assert!(said(&outcome).contains(&policy));
            assert_silent(&against(&old, &format!("{new}    {policy}\n"), &[]));
        }
    }
}
