use serde_json::{Value, json};

use super::comparison::Comparison;
use super::deployment::Deployment;
use super::resolver::Assumption;
use super::verdict::Verdict::{Fails, InPlace, Loses, Ordinary, Restarts};
use super::written::WrittenEdits;
use crate::inspect::Input;
use crate::template::Template;

pub const TEMPLATE: &str = "
Parameters:
  Size: {Type: Number, Default: 20}
  Key: {Type: String, Default: ops}
Resources:
  Subnet: {Type: AWS::EC2::Subnet, Properties: {CidrBlock: 10.0.0.0/24}}
  Topic: {Type: AWS::SNS::Topic, Properties: {DisplayName: alerts}}
  Web:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: ami-1
      InstanceType: t3.small
      KeyName: !Ref Key
      NetworkInterfaces:
        - {DeviceIndex: 0, SubnetId: !Ref Subnet, GroupSet: [sg-1]}
      BlockDeviceMappings:
        - {DeviceName: /dev/xvda, Ebs: {VolumeSize: !Ref Size, DeleteOnTermination: true}}
        - {DeviceName: /dev/sdf, Ebs: {VolumeSize: 50}}
";

fn sides(old: &str, new: &str) -> [Deployment; 2] {
    assert!(TEMPLATE.contains(old), "{old}");
    let input = |text: &str| Input::new(Template::parse(text).unwrap(), None);
    Deployment::offline(input(TEMPLATE), input(&TEMPLATE.replacen(old, new, 1)), None)
}

#[test]
fn each_difference_has_one_verdict() {
    let second_disk = "        - {DeviceName: /dev/sdf, Ebs: {VolumeSize: 50}}\n";
    for (old, new, verdicts) in [
        ("VolumeSize: 50", "VolumeSize: '50'", &[][..]),
        ("VolumeSize: !Ref Size", "VolumeSize: 20", &[]),
        ("DeleteOnTermination: true", "DeleteOnTermination: false", &[Ordinary]),
        ("Default: 20", "Default: 40", &[InPlace]),
        ("VolumeSize: 50", "VolumeSize: 50, VolumeType: gp3", &[InPlace]),
        ("VolumeSize: 50}}", "VolumeSize: 50}}\n        - {DeviceName: /dev/sdg, Ebs: {VolumeSize: 9}}", &[InPlace]),
        ("[sg-1]", "[sg-1, sg-2]", &[InPlace]),
        ("t3.small", "t3.large", &[Restarts]),
        ("Default: ops", "Default: dev", &[Loses]),
        ("10.0.0.0/24", "10.0.1.0/24", &[Loses]),
        ("VolumeSize: 50", "VolumeSize: 60, Encrypted: true", &[Loses]),
        (second_disk, "", &[Loses]),
        ("  Web:", "  App:", &[Loses]),
        ("VolumeSize: 50", "VolumeSize: 40", &[Fails]),
        ("AWS::EC2::Instance", "Custom::Instance", &[Fails]),
    ] {
        let [before, after] = sides(old, new);
        let found = Comparison::new(&before, &after, None, Assumption::Likely).differences;
        assert_eq!(Vec::from_iter(found.iter().map(|difference| difference.verdict())), verdicts, "{new}");
    }
}

#[test]
fn what_an_import_cannot_carry_is_listed() {
    for (old, new, others) in [
        ("Default: 20", "Default: 40", json!([])),
        ("[sg-1]", "[sg-2]", json!([])),
        ("alerts", "pages", json!(["Resources.Topic.Properties.DisplayName (line 7)"])),
        (
            "Default: ops",
            "Default: dev",
            json!(["Parameters.Key.Default (line 4)", "Resources.Web.Properties.KeyName, through the parameter Key"]),
        ),
    ] {
        let [before, after] = sides(old, new);
        assert_eq!(Value::from(WrittenEdits::new(&before, &after).others()), others, "{new}");
    }
}
