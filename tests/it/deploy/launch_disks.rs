//! A disk that a launch template declares.

use super::*;

const LAUNCHED: &str = "Resources:
  Launch:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData:
        ImageId: ami-11111111
        KeyName: ops
        BlockDeviceMappings: [{DeviceName: /dev/xvda, Ebs: {VolumeSize: 8}}]
  Web:
    Type: AWS::EC2::Instance
    Properties:
      LaunchTemplate: {LaunchTemplateId: !Ref Launch, Version: !GetAtt Launch.LatestVersionNumber}
";

#[test]
fn it_grows_in_place_and_later_deployments_need_no_flag() {
    let sandbox = deployed(LAUNCHED);
    let baseline = sandbox.baseline();
    let sized = |size: u32| LAUNCHED.replace("VolumeSize: 8", &format!("VolumeSize: {size}"));
    for (template, size) in [(sized(16), 16), (sized(16) + "  Jobs: {Type: AWS::SNS::Topic}\n", 16), (sized(32), 32)] {
        deploy(&sandbox, &template, "").assert_exit(0);
        assert_eq!(root_size(&sandbox), size);
        sandbox.settle();
    }
    assert_eq!(refused(&sandbox, &sized(20), "")["code"], "shrink");

    let rekeyed = sized(40).replace("ops", "dev");
    assert!(text(&refused(&sandbox, &rekeyed, "")["hints"][0]).contains("--keep Web"));
    deploy(&sandbox, &rekeyed, "--keep Web").assert_exit(0);
    assert_eq!(root_size(&sandbox), 40);
    refused(&sandbox, &rekeyed, "");
    baseline.assert_instances_unharmed();
}
