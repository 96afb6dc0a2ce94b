//! Instances of `Fn::ForEach`.

use super::*;

const LOOPED: &str = "Transform: AWS::LanguageExtensions
Parameters:
  Size: {Type: Number, Default: 8}
  Ami: {Type: 'AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>', Default: /images/web}
Resources:
  Fn::ForEach::Servers:
    - Name
    - [A, B]
    - Web${Name}:
        Type: AWS::EC2::Instance
        Properties:
          ImageId: !Ref Ami
          BlockDeviceMappings: [{DeviceName: /dev/xvda, Ebs: {VolumeSize: !Ref Size}}]
";

fn sizes(sandbox: &Sandbox) -> [Value; 2] {
    ["WebA", "WebB"].map(|id| sandbox.volume(&sandbox.physical_id("web", id), "/dev/xvda")["size"].take())
}

#[test]
fn deploy_grows_their_disks_and_holds_their_ami() {
    let sandbox = deployed(LOOPED);
    let baseline = sandbox.baseline();
    deploy(&sandbox, LOOPED, "--parameter-overrides Size=16").assert_exit(0);
    assert_eq!((sizes(&sandbox), stored(&sandbox)), ([json!(16), json!(16)], LOOPED.to_owned()));

    move_image(&sandbox, "ami-22222222");
    deploy(&sandbox, &format!("{LOOPED}  Jobs: {{Type: AWS::SNS::Topic}}\n"), "").assert_exit(0);
    baseline.assert_instances_unharmed();
}

#[test]
fn resize_writes_a_loop_out_only_if_its_instances_come_to_differ() {
    for (choice, expected, stays_a_loop) in [("--resource WebA", [16, 8], false), ("--all", [16, 16], true)] {
        let sandbox = deployed(LOOPED);
        let baseline = sandbox.baseline();
        save(&sandbox, "web.yaml", LOOPED);
        let line = format!("resize --stack web {choice} --size 16 --template web.yaml --write --yes");
        sandbox.run(&arguments(&line)).assert_exit(0);
        assert_eq!(sizes(&sandbox), expected.map(Value::from));

        let source = std::fs::read_to_string(sandbox.home().join("web.yaml")).unwrap();
        assert_eq!(source.contains("Fn::ForEach"), stays_a_loop, "{source}");
        sandbox.deploy("web", &format!("{source}Outputs: {{Id: {{Value: !Ref WebA}}}}\n"), &[]);
        baseline.assert_instances_unharmed();
    }
}
