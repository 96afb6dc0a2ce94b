//! Harm to an instance that no edit of its own shows.

use serde_json::json;

use super::*;

const PAIR: &str = "\
Resources:
  Net: {Type: AWS::EC2::Subnet, Properties: {CidrBlock: 10.0.0.0/24, MapPublicIpOnLaunch: true}}
  Server:
    Type: AWS::EC2::Instance
    Properties: {ImageId: ami-11111111, InstanceType: t3.micro, SubnetId: !Ref Net}
  Web:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: ami-22222222
      UserData: {'Fn::Base64': !Sub 'peer=${Server.PublicIp};'}
";
const TOPIC: &str = "  Topic: {Type: AWS::SNS::Topic}\n";

fn resources(outcome: &Outcome) -> Vec<String> {
    findings(outcome)
        .iter()
        .map(|finding| format!("{} {}", text(&finding["resource"]), text(&finding["code"])))
        .collect()
}

#[test]
fn a_neighbours_address_that_has_moved_restarts_its_user() {
    for is_user_data_denied in [false, true] {
        let sandbox = deployed(PAIR);
        if is_user_data_denied {
            sandbox.control("fault", json!({"effect": "deny", "action": "DescribeInstanceAttribute", "times": 0}));
        }
        assert_silent(&as_it_stands(&sandbox));
        sandbox.stop_and_start(&sandbox.physical_id("web", "Server"));
        let outcome = as_it_stands(&sandbox);
        assert_eq!(resources(&outcome), ["Web restart"]);
        assert!(said(&outcome).contains("The public address of Server has moved"));
        sandbox.deploy("web", &format!("{PAIR}{TOPIC}"), &[]);
        assert_eq!(sandbox.instance(&sandbox.physical_id("web", "Web"))["stops"], 1);
        assert_silent(&as_it_stands(&sandbox));
    }
}

#[test]
fn a_neighbour_that_restarts_gets_another_address_unless_it_is_elastic() {
    let elastic = format!("{PAIR}  Address: {{Type: AWS::EC2::EIP, Properties: {{InstanceId: !Ref Server}}}}\n");
    let larger = |template: &str| edit(template, "t3.micro", "t3.large");
    assert_eq!(resources(&against(PAIR, &larger(PAIR), &[])), ["Server restart", "Web restart"]);
    assert_eq!(resources(&against(&elastic, &larger(&elastic), &[])), ["Server restart"]);
    let private = PAIR.replace("PublicIp}", "PrivateIp}");
    assert_eq!(resources(&against(&private, &larger(&private), &[])), ["Server restart"]);
}

#[test]
fn a_given_secret_is_compared_with_the_volume_and_the_user_data_and_never_shown() {
    let template = edit(WEB, "    Default: 20", "    NoEcho: true");
    let sandbox = Sandbox::empty();
    sandbox.deploy("web", &template, &[("Size", "731"), ("Password", "swordfish")]);
    for (given, expected) in [
        ("Size=947", "error volume_changed"),
        ("Size=731", "warning volume_changed"),
        ("Password=letmein", "warning restart"),
    ] {
        let outcome = against_stack(&sandbox, &template, &["--parameter", given]);
        assert_eq!(codes(&outcome), [expected]);
        assert!(!["947", "731", "letmein", "swordfish"].iter().any(|secret| outcome.stdout.contains(secret)));
    }
}

#[test]
fn an_empty_create_only_list_is_a_change() {
    let new = edit(FROM_SSM, "t3.micro", "t3.micro\n      Ipv6Addresses: []");
    assert_eq!(codes(&against(FROM_SSM, &new, &[])), ["error create_only_property"]);
    assert_eq!(codes(&against(&new, FROM_SSM, &[])), ["error create_only_property"]);
}

#[test]
fn an_instance_that_is_not_running_fails_an_update_that_reads_it() {
    for action in ["StopInstances", "TerminateInstances"] {
        let sandbox = deployed(PAIR);
        sandbox.ec2(action, &[("InstanceId.1", &sandbox.physical_id("web", "Server"))]).ok();
        assert_eq!(codes(&as_it_stands(&sandbox)), ["error instance_not_running"]);
        assert!(sandbox.try_deploy("web", &format!("{PAIR}{TOPIC}"), &[], &[]).is_err());
    }
    let sandbox = deployed(PAIR);
    sandbox.ec2("TerminateInstances", &[("InstanceId.1", &sandbox.physical_id("web", "Web"))]).ok();
    assert_eq!(codes(&as_it_stands(&sandbox)), ["warning instance_not_running"]);
}

#[test]
fn a_replacement_that_cannot_succeed_says_why() {
    let interface = "  Card: {Type: AWS::EC2::NetworkInterface, Properties: {SubnetId: subnet-1}}\n";
    let volume = "  Disk: {Type: AWS::EC2::Volume, Properties: {AvailabilityZone: us-east-1a, Size: 5}}\n";
    for (property, resource, phrase) in [
        ("PrivateIpAddress: 10.0.0.9", "", "the address 10.0.0.9"),
        ("NetworkInterfaces: [{DeviceIndex: 0, NetworkInterfaceId: !Ref Card}]", interface, "the network interface"),
        ("Volumes: [{VolumeId: !Ref Disk, Device: /dev/sdf}]", volume, "the volume"),
        ("DisableApiTermination: true", "", "termination protection"),
    ] {
        let old = format!("{FROM_SSM}      {property}\n{resource}");
        let (sandbox, new) = (deployed(&old), edit(&old, "t3.micro", "t3.micro\n      KeyName: other"));
        let outcome = against_stack(&sandbox, &new, &[]);
        assert_eq!(codes(&outcome), ["error create_only_property", "error replacement_blocked"]);
        assert!(said(&outcome).contains(phrase));
        assert!(sandbox.try_deploy("web", &new, &[], &[]).is_err(), "{phrase}");
    }
}

#[test]
fn a_type_of_another_architecture_fails() {
    for (from, to, expected) in [
        ("t3.micro", "t4g.micro", "error architecture_changed"),
        ("c7gn.large", "c7i.large", "error architecture_changed"),
        ("a1.large", "m5.large", "error architecture_changed"),
        ("m6g.large", "im4gn.large", "warning restart"),
        ("t3.micro", "g4dn.xlarge", "warning restart"),
        ("g5.xlarge", "g5g.xlarge", "error architecture_changed"),
    ] {
        let [old, new] = [from, to].map(|name| edit(FROM_SSM, "t3.micro", name));
        assert_eq!(codes(&against(&old, &new, &[])), [expected], "{to}");
    }
    assert!(deployed(FROM_SSM).try_deploy("web", &edit(FROM_SSM, "t3.", "t4g."), &[], &[]).is_err());
}

#[test]
fn a_cdk_id_that_follows_user_data_is_paired_by_its_path() {
    let synthesized = |hash: &str, script: &str| {
        let instance = json!({
            "Type": "AWS::EC2::Instance",
            "Properties": {"ImageId": "ami-1", "UserData": {"Fn::Base64": script}},
            "Metadata": {"aws:cdk:path": "app/Web/Resource"},
        });
        json!({"Resources": {format!("Web{hash}"): instance}}).to_string()
    };
    let outcome = against(&synthesized("1a", "one"), &synthesized("2b", "two"), &[]);
    assert_eq!(codes(&outcome), ["error instance_renamed"]);
    assert!(["userDataCausesReplacement", "overrideLogicalId('Web1a')"].iter().all(|it| said(&outcome).contains(it)));
}

#[test]
fn a_pin_that_the_new_template_drops_is_named_before_and_after_the_ami_moves() {
    let sandbox = deployed(&edit(FROM_SSM, "!Ref Ami", "ami-11111111"));
    assert_eq!(codes(&against_stack(&sandbox, FROM_SSM, &[])), ["warning ami_unpinned"]);
    sandbox.control("parameter", json!({"name": "/images/web", "value": "ami-22222222"}));
    let outcome = against_stack(&sandbox, FROM_SSM, &[]);
    assert_eq!(codes(&outcome), ["error moved_ami"]);
    assert!(said(&outcome).contains("The deployed template pins the AMI"));
}

#[test]
fn an_instance_that_was_imported_under_wrong_values_differs() {
    let retained = edit(FROM_SSM, "    Properties:", "    DeletionPolicy: Retain\n    Properties:") + TOPIC;
    let sandbox = deployed(&retained);
    let id = sandbox.physical_id("web", "Web");
    sandbox.deploy("web", &(FROM_SSM[..FROM_SSM.find("  Web:").unwrap()].to_owned() + TOPIC), &[]);
    let import = [
        ("ChangeSetName", "import"),
        ("ChangeSetType", "IMPORT"),
        ("ResourcesToImport.member.1.ResourceType", "AWS::EC2::Instance"),
        ("ResourcesToImport.member.1.LogicalResourceId", "Web"),
        ("ResourcesToImport.member.1.ResourceIdentifier.entry.1.key", "InstanceId"),
        ("ResourcesToImport.member.1.ResourceIdentifier.entry.1.value", &id),
    ];
    sandbox.submit("CreateChangeSet", "web", &edit(&retained, "!Ref Ami", "ami-99999999"), &[], &import).ok();
    sandbox.settle();
    sandbox.cfn("ExecuteChangeSet", &[("StackName", "web"), ("ChangeSetName", "import")]).ok();
    sandbox.settle();
    assert_eq!(codes(&as_it_stands(&sandbox)), ["warning instance_drift"]);
    let corrected = against_stack(&sandbox, &edit(&retained, "!Ref Ami", "ami-11111111"), &[]);
    assert_eq!(codes(&corrected), ["error create_only_property", "warning instance_drift"]);
}

#[test]
fn a_deployment_during_a_run_leaves_a_second_instance() {
    let sandbox = deployed(WEB);
    let first = sandbox.physical_id("web", "Web");
    sandbox.control("fault", json!({"effect": "hold_before", "action": "ModifyVolume", "nth": 2}));
    let mut run = sandbox.run_until_held(&["resize", "--stack", "web", "--size", "40", "--yes"]).ok().unwrap();
    run.signal("KILL");
    run.finish();
    sandbox.control("clear-faults", json!({}));
    assert_eq!(codes(&as_it_stands(&sandbox)), ["error run_open"]);
    sandbox.deploy("web", WEB, &[]);
    let outcome = as_it_stands(&sandbox);
    assert_eq!(codes(&outcome), ["warning second_instance"]);
    assert!(said(&outcome).contains(&first) && said(&outcome).contains(&sandbox.physical_id("web", "Web")));
}

#[test]
fn a_secret_that_may_fall_to_its_default_is_not_passed_in_silence() {
    let template = edit(WEB, "    Default: 20", "    NoEcho: true\n    Default: 20");
    let sandbox = Sandbox::empty();
    sandbox.deploy("web", &template, &[("Size", "731")]);
    assert!(against_stack(&sandbox, &template, &[]).stdout.contains("assumed to keep their values: Size"));
    let outcome = against_stack(&sandbox, &edit(&template, "Default: 20", "Default: 30"), &[]);
    assert_eq!(codes(&outcome), ["warning volume_changed"]);
}

#[test]
fn a_setting_that_leaves_a_mapping_is_to_be_put_back() {
    let old = "Resources:\n  Web:\n    Type: AWS::EC2::Instance\n    Metadata: {'aws:cdk:path': app/Web/Resource}\n    \
               Properties: {BlockDeviceMappings: [{DeviceName: /dev/xvda, Ebs: {VolumeSize: 9, Throughput: 250}}]}\n";
    let outcome = against(old, &edit(old, ", Throughput: 250", ""), &[]);
    let remedy = text(&findings(&outcome)[0]["remedy"]);
    assert!(remedy.starts_with("Keep Ebs.Throughput at 250, with `instance.instance.addPropertyOverride("), "{remedy}");
    assert!(remedy.contains("BlockDeviceMappings.0.Ebs.Throughput"));
}
