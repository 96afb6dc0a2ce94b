//! Two files, and no AWS.

use super::*;

fn with_property(property: &str, value: &str) -> String {
    format!("Resources:\n  Web:\n    Type: AWS::EC2::Instance\n    Properties:\n      {property}: {value}\n")
}

#[test]
fn every_create_only_and_interrupting_property_is_named() {
    let create_only = "AvailabilityZone AvailabilityZoneId CpuOptions ElasticGpuSpecifications \
        ElasticInferenceAccelerators EnclaveOptions HibernationOptions HostResourceGroupArn ImageId Ipv6AddressCount \
        Ipv6Addresses KeyName LaunchTemplate LicenseSpecifications NetworkInterfaces PlacementGroupName \
        PrivateIpAddress SecurityGroups SubnetId";
    let interrupting = "AdditionalInfo Affinity EbsOptimized HostId InstanceType KernelId PrivateDnsNameOptions RamdiskId Tenancy UserData";
    for (properties, expected) in [(create_only, "error create_only_property"), (interrupting, "warning restart")] {
        for property in properties.split(' ') {
            let outcome = against(&with_property(property, "dedicated"), &with_property(property, "host"), &[]);
            assert_eq!(codes(&outcome), [expected], "{property}");
            assert_eq!(
                (&findings(&outcome)[0]["property"], &findings(&outcome)[0]["line"]),
                (&property.into(), &5.into())
            );
        }
    }
}

#[test]
fn safe_edits_and_respellings_are_silent() {
    let size = "VolumeSize: !Ref Size";
    let edits = [
        ("DeleteOnTermination: true", "DeleteOnTermination: false"),
        (LAST_LINE, ""),
        ("Size: 50", "Size: 100"),
        ("GroupSet: [!Ref Admin]", "GroupSet: [!Ref Admin, !Ref Front]"),
        ("GroupDescription: front", "GroupDescription: front\n      Tags: [{Key: a, Value: b}]"),
        ("t3.micro", "t3.micro\n      Monitoring: true\n      EbsOptimized: false\n      Tenancy: default"),
        ("t3.micro", "t3.micro\n      SecurityGroupIds: [sg-1]\n      KeyName: !Ref AWS::NoValue"),
        ("    eu-west-1:", "    eu-west-2: {Id: ami-33333333}\n    eu-west-1:"),
        (size, "VolumeSize: '20'"),
        (size, "VolumeSize: !Sub ${Size}"),
        (size, "VolumeSize: !If [IsProd, 20, !Ref Size]"),
        (size, "VolumeSize: !Select [1, [5, 20]]"),
        ("[!Ref Front]", "[!GetAtt Front.GroupId]"),
        ("[!Ref Front]", "[{'Fn::Sub': '${Front}'}]"),
        ("!Sub \"echo ${AWS::StackName} ${Password}\"", "!Join [' ', [echo, !Ref 'AWS::StackName', !Ref Password]]"),
        ("    Condition: IsWanted\n", ""),
        ("Resources:\n", "Resources:\n  Other:\n    Type: AWS::EC2::Instance\n"),
    ];
    for (from, to) in edits {
        assert_eq!(codes(&against(WEB, &edit(WEB, from, to), &[])), [""; 0], "{to}");
    }
    assert_silent(&against(WEB, &WEB.replace("IsProd", "InProduction").replace("Images", "Amis"), &[]));
}

#[test]
fn harmful_edits_are_named_wherever_they_come_from() {
    let added = format!("{LAST_LINE}        - {{DeviceName: /dev/sdf, Ebs: {{VolumeSize: 5}}}}\n");
    let edits: &[(&str, &str, &[&str])] = &[
        ("Default: 20", "Default: 30", &["error volume_changed"]),
        ("VolumeType: gp3", "VolumeType: io2", &["error volume_changed"]),
        ("VolumeType: gp3", "VolumeType: gp3\n            Encrypted: true", &["error mapping_changed"]),
        (LAST_LINE, &added, &["error disk_added"]),
        ("Default: dev", "Default: prod", &["error disk_added"]),
        ("/dev/xvda", "/dev/sdz", &["error disk_removed", "error disk_added"]),
        ("VolumeSize: 500", "VolumeSize: 600", &["warning volume_changed"]),
        ("[!Ref Front]", "[!Ref Front, !Ref Admin]", &["error group_set_changed"]),
        ("GroupDescription: front", "GroupDescription: edge", &["error dependency_replaced"]),
        ("10.0.1.0/24", "10.0.2.0/24", &["error dependency_replaced"]),
        ("10.0.0.0/16", "10.0.0.0/17", &["error dependency_replaced", "error dependency_replaced"]),
        ("ami-22222222", "ami-33333333", &["error create_only_property"]),
        ("t3.micro", "t3.micro\n      Tenancy: dedicated", &["error create_only_property"]),
        ("Default: hunter2", "Default: hunter3", &["warning restart"]),
        ("Default: dev", "Default: none", &["error condition_changed"]),
        ("Env, none", "Env, prod", &["warning condition_changed"]),
        ("  Web:", "  Frontend:", &["error instance_renamed"]),
        ("AWS::EC2::Instance", "AWS::SNS::Topic", &["error type_changed"]),
    ];
    for (from, to, expected) in edits {
        assert_eq!(codes(&against(WEB, &edit(WEB, from, to), &[])), *expected, "{to}");
    }
}

#[test]
fn a_finding_says_where_what_and_how_instead() {
    let new = edit(WEB, "VolumeSize: !Ref Size", "VolumeSize: 40");
    let finding = findings(&against(WEB, &new, &[])).remove(0);
    assert_eq!((&finding["file"], &finding["line"]), (&"new.yaml".into(), &line_of(&new, "VolumeSize: 40").into()));
    assert_eq!(finding["message"], "On /dev/xvda, Ebs.VolumeSize changes from 20 to 40.");
    assert_eq!(finding["verdict"], "replaces");
    assert_eq!(finding["commands"][0], "cfn-inplace apply --stack STACK --template new.yaml");
    assert_eq!(finding["commands"][1], "cfn-inplace resize --stack STACK --resource Web --device /dev/xvda --size 40");

    let shrunk = findings(&against(&new, WEB, &[])).remove(0);
    assert_eq!(shrunk["commands"], serde_json::json!([]));
}

#[test]
fn the_policy_that_was_deployed_decides_what_a_removal_does() {
    let without = &WEB[..WEB.find("  Web:").unwrap()];
    let removed = against(WEB, without, &[]);
    assert_eq!(codes(&removed), ["error instance_removed"]);
    assert_eq!(
        (&findings(&removed)[0]["file"], &findings(&removed)[0]["line"]),
        (&"old.yaml".into(), &line_of(WEB, "  Web:").into())
    );
    let retained = edit(WEB, "    Condition: IsWanted", "    Condition: IsWanted\n    DeletionPolicy: Retain");
    assert_eq!(codes(&against(&retained, without, &[])), ["warning instance_removed"]);
    assert_eq!(
        codes(&against(WEB, &edit(&retained, "Default: dev", "Default: none"), &[])),
        ["error condition_changed"]
    );
}

#[test]
fn given_values_decide_what_defaults_cannot() {
    let other_region = edit(WEB, "ami-22222222", "ami-33333333");
    assert_silent(&against(WEB, &other_region, &["--region", "us-east-1"]));
    assert_eq!(codes(&against(WEB, &other_region, &["--region", "eu-west-1"])), ["error create_only_property"]);

    let in_production = edit(WEB, "VolumeSize: 500", "VolumeSize: 600");
    assert_silent(&against(WEB, &in_production, &["--parameter", "Env=dev"]));
    assert_eq!(codes(&against(WEB, &in_production, &["--parameter", "Env=prod"])), ["error volume_changed"]);

    let flags = ["--parameter", "Size=30", "--against-parameter", "Size=25"];
    assert_eq!(codes(&against(WEB, WEB, &flags)), ["error volume_changed"]);
    assert!(against(WEB, WEB, &["--parameter", "Sise=30"]).assert_exit(2).stderr.contains("no parameter Sise"));
}

#[test]
fn a_parameter_that_takes_over_a_resources_name_is_another_value() {
    let web = with_property("SubnetId", "!Ref Subnet");
    let (old, new) =
        (format!("{web}  Subnet: {{Type: AWS::EC2::Subnet}}"), web + "Parameters: {Subnet: {Type: String}}");
    assert_eq!(codes(&against(&old, &new, &[])), ["error create_only_property"]);
    assert_eq!(codes(&against(&old, &new, &["--parameter", "Subnet=subnet-1"])), ["error create_only_property"]);
}

#[test]
fn a_secret_is_compared_and_never_shown() {
    let old = edit(WEB, "t3.micro", "t3.micro\n      KeyName: !Sub key-${Password}");
    let outcome =
        against(&old, &old, &["--parameter", "Password=swordfish", "--against-parameter", "Password=hunter2"]);
    assert_eq!(codes(&outcome), ["error create_only_property", "warning restart"]);
    assert!(!["swordfish", "hunter2"].iter().any(|secret| format!("{outcome:?}").contains(secret)));
}

#[test]
fn what_cannot_be_known_is_a_warning() {
    assert_silent(&against(FROM_SSM, FROM_SSM, &[]));
    assert_eq!(codes(&against(FROM_SSM, &edit(FROM_SSM, "!Ref Ami", "ami-1"), &[])), ["warning create_only_property"]);
    assert_eq!(codes(&against(FROM_SSM, &edit(FROM_SSM, "/web", "/new"), &[])), ["error create_only_property"]);

    let looked_up =
        with_property("ImageId", "!GetAtt Lookup.Id") + "  Lookup: {Type: Custom::Ami, Properties: {Os: a}}\n";
    assert_eq!(codes(&against(&looked_up, &edit(&looked_up, "Os: a", "Os: b"), &[])), ["warning create_only_property"]);
}

#[test]
fn instances_that_a_loop_makes_are_compared() {
    let looped = "Transform: AWS::LanguageExtensions\nResources:\n  Fn::ForEach::All:\n    - Name\n    - [A, B]\n    \
                  - Web${Name}: {Type: AWS::EC2::Instance, Properties: {ImageId: ami-1}}\n";
    let outcome = against(looped, &edit(looped, "[A, B]", "[A]"), &[]);
    assert_eq!(codes(&outcome), ["error instance_removed"]);
    assert_eq!(findings(&outcome)[0]["resource"], "WebB");
}

#[test]
fn cycles_and_nonsense_end_without_a_crash() {
    let odd = "Conditions: {A: !Not [!Condition B], B: !And [!Condition A, 3]}\nMappings: {M: {a: {b: !FindInMap [M, a, b]}}}\n\
               Resources:\n  X: 3\n  Y: {Type: AWS::EC2::Instance, Properties: [1]}\n  Web:\n    Type: AWS::EC2::Instance\n    \
               Condition: A\n    Properties: {ImageId: !FindInMap [M, a, b], KeyName: !Ref Web, BlockDeviceMappings: 7,\n      \
               SubnetId: !If [Missing], LaunchTemplate: x, NetworkInterfaces: [{GroupSet: 1}]}\n";
    assert_silent(&against(odd, odd, &[]));
    against(WEB, odd, &[]).assert_exit(3);
    against(odd, WEB, &[]).assert_exit(3);
}

#[test]
fn each_of_499_instances_in_a_megabyte_gets_its_own_line() {
    let instance = |n| {
        format!(
            "  Web{n}:\n    Type: AWS::EC2::Instance\n    Properties:\n      UserData: !Base64 {}\n      \
             BlockDeviceMappings: [{{DeviceName: /dev/xvda, Ebs: {{VolumeSize: 8}}}}]\n",
            "x".repeat(1800)
        )
    };
    let old = format!("Resources:\n{}", (0..499).map(instance).collect::<String>());
    let found = findings(&against(&old, &old.replace("Size: 8", "Size: 9"), &[]));
    assert!(found.iter().map(|finding| finding["line"].as_u64().unwrap()).eq((0..499).map(|n| 6 + 5 * n)));
}

#[test]
#[ignore = "needs the templates in CFN_INPLACE_CORPUS"]
fn no_corpus_template_differs_from_itself() {
    let (home, mut waiting, mut checked) = (tempfile::tempdir().unwrap(), vec![crate::support::corpus()], 0);
    while let Some(path) = waiting.pop() {
        if path.is_dir() {
            waiting.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if String::from_utf8_lossy(&std::fs::read(&path).unwrap()).contains("AWS::EC2::Instance")
            && path.extension().is_none_or(|extension| extension != "md" && extension != "tsv")
        {
            let mut command = offline(home.path());
            let path = path.canonicalize().unwrap();
            command.args(["check", "--json", "--template"]).arg(&path).arg("--against").arg(&path);
            let found = codes(&Run::start(&mut command).finish());
            // The corpus lacks the templates of nested stacks, so nothing can be said of their outputs.
            let has_children =
                String::from_utf8_lossy(&std::fs::read(&path).unwrap()).contains("AWS::CloudFormation::Stack");
            let is_expected = |code: &String| {
                code == "warning launch_template_setting" || has_children && code.starts_with("warning ")
            };
            assert!(found.iter().all(is_expected), "{}: {found:?}", path.display());
            checked += 1;
        }
    }
    assert!(checked > 0);
    eprintln!("{checked} templates");
}

#[test]
fn an_edited_resource_of_an_unknown_kind_may_replace_what_is_made_from_it() {
    for (kind, image) in [
        ("AWS::ImageBuilder::Image", "!GetAtt Made.ImageId"),
        ("Custom::Ami", "!Ref Made"),
        ("Custom::Ami", "!GetAtt Made.Value"),
    ] {
        let old = with_property("ImageId", image)
            + &format!("  Made: {{Type: '{kind}', Properties: {{Value: a, Recipe: one}}}}\n");
        assert_silent(&against(&old, &old, &[]));
        assert_eq!(codes(&against(&old, &edit(&old, "one", "two"), &[])), ["warning create_only_property"], "{image}");
    }
}
