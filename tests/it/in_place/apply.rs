use super::*;

const NEW_GROUP: &str = "  # Für die Überwachung
  Metrics:
    Type: AWS::EC2::SecurityGroup
    Properties: {GroupDescription: metrics, VpcId: !Ref Vpc}
  Web:
";

fn with_new_group(template: &str) -> String {
    template
        .replace("  Web:\n", NEW_GROUP)
        .replace("- !Ref Http\n", "- !GetAtt Metrics.GroupId\n            - !Ref Http\n")
}

/// A larger root through its parameter, a new disk ahead of it, and a new group.
fn with_everything(template: &str) -> String {
    let new_disk = "Mappings:\n        - {DeviceName: /dev/sdg, Ebs: {VolumeSize: 20}}\n";
    with_new_group(template)
        .replace("Default: 8\n    MaxValue: 10", "Default: 30\n    MinValue: 30")
        .replace("Mappings:\n", new_disk)
}

fn file(sandbox: &Sandbox, template: &str) -> [&'static str; 2] {
    std::fs::write(sandbox.home().join("new.yaml"), template).unwrap();
    ["--template", "new.yaml"]
}

#[test]
fn volumes_disks_and_groups_change_in_one_run_that_ends_with_the_users_text() {
    let old = TEMPLATE.replace("Value: shop", "Value: 売店");
    let sandbox = deployed(&old);
    let baseline = sandbox.baseline();
    let new = with_everything(&old);
    let report = run(&sandbox, "apply", &file(&sandbox, &new)).assert_exit(0).json();

    assert_eq!(stored(&sandbox), new);
    assert_eq!(report["edits"]["template_diff"], "");
    assert_eq!(
        (disk(&sandbox, "/dev/xvda")["size"].take(), disk(&sandbox, "/dev/sdg")["size"].take()),
        (json!(30), json!(20))
    );
    assert_groups(&sandbox, &["Http", "Metrics"]);
    assert_eq!(sandbox.stack("web")["history"].as_array().unwrap().len(), 1 + 4);
    baseline.assert_promises(&["Web", "Metrics"]);
    assert_eq!(run(&sandbox, "apply", &file(&sandbox, &new)).assert_exit(0).json()["status"], "nothing_to_do");
}

#[test]
fn a_neighbour_that_has_the_instances_address_is_no_obstacle() {
    let neighbour = "  Client:\n    Type: AWS::EC2::Instance\n    Properties:\n      ImageId: ami-0123456789abcdef0\n      \
                     UserData: {'Fn::Base64': !GetAtt Web.PrivateIp}\nOutputs:\n";
    let old = TEMPLATE.replace("Outputs:\n", neighbour);
    let sandbox = deployed(&old);
    let baseline = sandbox.baseline();
    let file = file(&sandbox, &old.replace("!Ref Size", "16"));
    assert!(sandbox.run(&["check", "--stack", "web", file[0], file[1]]).stdout.contains("cfn-inplace apply"));
    run(&sandbox, "apply", &file).assert_exit(0);
    assert_eq!(disk(&sandbox, "/dev/xvda")["size"], 16);
    baseline.assert_promises(&["Web"]);
}

#[test]
fn an_ami_that_has_moved_stays_frozen() {
    let parameter =
        "Parameters:\n  Ami: {Type: 'AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>', Default: /aws/service/latest}\n";
    let old = TEMPLATE.replace("Parameters:\n", parameter).replace("ami-0123456789abcdef0", "!Ref Ami");
    let sandbox = deployed(&old);
    let image = text(&sandbox.stack("web")["resources"]["Web"]["properties"]["ImageId"]);
    sandbox.control("parameter", json!({"name": "/aws/service/latest"}));
    let baseline = sandbox.baseline();
    let new = old.replace("!Ref Size", "16");
    run(&sandbox, "apply", &file(&sandbox, &new)).assert_exit(0);
    assert_eq!(stored(&sandbox), new.replace("!Ref Ami", &image));
    baseline.assert_promises(&["Web"]);
}

#[test]
fn a_parameter_can_be_given_or_new() {
    let sandbox = deployed(TEMPLATE);
    let new = TEMPLATE
        .replace("Parameters:\n", "Parameters:\n  Logs: {Type: Number}\n")
        .replace("Outputs:\n", "        - {DeviceName: /dev/sdf, Ebs: {VolumeSize: !Ref Logs}}\nOutputs:\n");
    let file = file(&sandbox, &new);
    assert_eq!(run(&sandbox, "apply", &file).assert_exit(2).json()["error"]["code"], "missing_answer");
    run(&sandbox, "apply", &[&file[..], &["--parameter", "Logs=4", "--parameter", "Size=10"]].concat()).assert_exit(0);
    assert_eq!(
        (disk(&sandbox, "/dev/xvda")["size"].take(), disk(&sandbox, "/dev/sdf")["size"].take()),
        (json!(10), json!(4))
    );
    assert_eq!(stored(&sandbox), new);
}

#[test]
fn a_volume_resource_changes_in_the_same_run() {
    let data = "  Data:
    Type: AWS::EC2::Volume
    Properties: {Size: 5, AvailabilityZone: !GetAtt Web.AvailabilityZone}
  Mount:
    Type: AWS::EC2::VolumeAttachment
    Properties: {InstanceId: !Ref Web, VolumeId: !Ref Data, Device: /dev/sdh}
Outputs:
";
    let old = TEMPLATE.replace("Outputs:\n", data);
    let sandbox = deployed(&old);
    let baseline = sandbox.baseline();
    let new = old.replace("{Size: 5", "{Size: 6").replace("Default: 8", "Default: 9");
    run(&sandbox, "apply", &file(&sandbox, &new)).assert_exit(0);
    assert_eq!(
        (disk(&sandbox, "/dev/xvda")["size"].take(), disk(&sandbox, "/dev/sdh")["size"].take()),
        (json!(9), json!(6))
    );
    assert_eq!(stored(&sandbox), new);
    baseline.assert_promises(&["Web", "Data"]);
}

#[test]
fn any_other_difference_is_listed_and_refused() {
    let old = TEMPLATE.replace("Outputs:\n", "        - {DeviceName: /dev/sdf, Ebs: {VolumeSize: 5}}\nOutputs:\n");
    let sandbox = deployed(&old);
    for (from, to, code, named) in [
        ("t3.micro", "t3.large", "other_differences", "Resources.Web.Properties.InstanceType (line 23)"),
        ("  Web:\n", NEW_GROUP, "other_differences", "Resources.Metrics"),
        ("VolumeSize: 5", "VolumeSize: 5, Encrypted: true", "other_differences", "Encrypted of /dev/sdf"),
        ("DeviceIndex: 0", "DeviceIndex: 1", "other_differences", "DeviceIndex"),
        ("        - {DeviceName: /dev/sdf, Ebs: {VolumeSize: 5}}\n", "", "disk_removed", "/dev/sdf"),
        ("VolumeSize: 5", "VolumeSize: 4", "shrink", "/dev/sdf"),
    ] {
        let error = refusal(&sandbox, "apply", &file(&sandbox, &old.replace(from, to)));
        assert!(error["code"] == code && error.to_string().contains(named), "{to}: {error}");
    }
}

#[test]
fn a_parameter_that_also_feeds_a_tag_changes_both() {
    let old = TEMPLATE.replace("Value: shop", "Value: !Ref Size");
    let sandbox = deployed(&old);
    let baseline = sandbox.baseline();
    run(&sandbox, "apply", &[&file(&sandbox, &old)[..], &["--parameter", "Size=9"]].concat()).assert_exit(0);
    assert_eq!((stored(&sandbox), disk(&sandbox, "/dev/xvda")["size"].take()), (old, json!(9)));
    assert_eq!(sandbox.stack("web")["resources"]["Web"]["properties"]["Tags"][0]["Value"], "9");
    baseline.assert_instances_unharmed();
}

#[test]
fn with_one_change_refused_the_template_is_true_to_each() {
    let sandbox = deployed(TEMPLATE);
    sandbox.control("volume", json!({"id": disk(&sandbox, "/dev/xvda")["id"], "used": 4}));
    let baseline = sandbox.baseline();
    let report = run(&sandbox, "apply", &file(&sandbox, &with_everything(TEMPLATE))).assert_exit(1).json();
    assert_eq!(report["run"]["ending"], "partial");
    let stated = sandbox.stack("web")["resources"]["Web"]["properties"].take();
    let sizes = stated["BlockDeviceMappings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["Ebs"]["VolumeSize"].to_string().replace('"', ""));
    assert_eq!(sizes.collect::<Vec<_>>(), ["8", "20"]);
    assert_eq!(stated["NetworkInterfaces"][0]["GroupSet"].as_array().unwrap().len(), 2);
    baseline.assert_promises(&["Web", "Metrics"]);
}

#[test]
fn an_abort_removes_the_new_group_again() {
    let sandbox = deployed(TEMPLATE);
    let baseline = sandbox.baseline();
    abort_after(&sandbox, "ModifyNetworkInterfaceAttribute", "apply", &file(&sandbox, &with_new_group(TEMPLATE)));
    assert_groups(&sandbox, &["Http"]);
    assert_eq!(stored(&sandbox), TEMPLATE);
    baseline.assert_promises(&["Web", "Metrics"]);
}

#[test]
fn a_template_that_could_not_be_deployed_at_the_end_is_refused_at_the_start() {
    let sandbox = deployed(TEMPLATE);
    let disk = |ebs: &str| {
        TEMPLATE.replace(
            "Mappings:\n",
            &format!("Mappings:\n        - {{DeviceName: /dev/sdg, Ebs: {{VolumeSize: 20, {ebs}}}}}\n"),
        )
    };
    let rule = "metrics, SecurityGroupIngress: [{CidrIp: !Sub '${Web.PrivateIp}/32'}],";
    let cases = [
        (TEMPLATE.replace("Default: 8", "Default: 30"), "Size"),
        (disk("Iops: null"), "null"),
        (disk("Encrypt: true"), "Encrypt"),
        (with_new_group(TEMPLATE).replace("metrics,", rule), "Circular"),
    ];
    for (template, cause) in cases {
        let error = refusal(&sandbox, "apply", &file(&sandbox, &template));
        assert!(error["code"] == "bad_template" && error.to_string().contains(cause), "{error:#}");
    }
    assert_eq!(sandbox.state()["change_sets"], json!([]));
}

#[test]
fn a_setting_that_is_taken_out_returns_to_the_baseline_or_is_refused() {
    let old = TEMPLATE.replace("!Ref Size\n", "!Ref Size\n            VolumeType: gp3\n            Iops: 4000\n");
    let sandbox = deployed(&old);
    assert_eq!(refusal(&sandbox, "apply", &file(&sandbox, TEMPLATE))["code"], "unsupported");
    run(&sandbox, "apply", &file(&sandbox, &old.replace("            Iops: 4000\n", ""))).assert_exit(0);
    assert_eq!(disk(&sandbox, "/dev/xvda")["iops"], 3000);
}

#[test]
fn a_size_from_a_mapping_changes_even_if_a_tag_looks_it_up() {
    let lookup = "!FindInMap [Sizes, web, root]";
    let old = format!("Mappings:\n  Sizes: {{web: {{root: 8}}}}\n{}", TEMPLATE.replace("!Ref Size", lookup));
    let (sandbox, new) = (deployed(&old), old.replace("root: 8", "root: 40"));
    let baseline = sandbox.baseline();
    run(&sandbox, "apply", &file(&sandbox, &new)).assert_exit(0);
    assert_eq!((stored(&sandbox), disk(&sandbox, "/dev/xvda")["size"].take()), (new.clone(), json!(40)));
    baseline.assert_promises(&["Web"]);

    let shared = |template: &str| template.replace("Value: shop", &format!("Value: {lookup}"));
    let sandbox = deployed(&shared(&old));
    let baseline = sandbox.baseline();
    run(&sandbox, "apply", &file(&sandbox, &shared(&new))).assert_exit(0);
    assert_eq!((stored(&sandbox), disk(&sandbox, "/dev/xvda")["size"].take()), (shared(&new), json!(40)));
    baseline.assert_instances_unharmed();
}

#[test]
fn groups_in_a_place_that_the_interface_does_not_follow_are_refused() {
    let sandbox = deployed(TEMPLATE);
    let new =
        TEMPLATE.replace("      NetworkInterfaces:", "      SecurityGroupIds: [!Ref Admin]\n      NetworkInterfaces:");
    assert_eq!(refusal(&sandbox, "apply", &file(&sandbox, &new))["code"], "other_differences");
}

#[test]
fn a_preview_that_is_left_behind_and_executed_terminates_nothing() {
    let sandbox = deployed(TEMPLATE);
    let instance = sandbox.physical_id("web", "Web");
    sandbox.control("fault", json!({"effect": "hold_before", "action": "DeleteChangeSet"}));
    let [flag, name] = file(&sandbox, &TEMPLATE.replace("Default: 8", "Default: 10"));
    drop(sandbox.run_until_held(&["apply", "--stack", "web", flag, name, "--dry-run"]).unwrap());
    sandbox.control("clear-faults", json!({}));
    sandbox.cfn("ExecuteChangeSet", &[("ChangeSetName", &text(&sandbox.state()["change_sets"][0]["id"]))]).ok();
    sandbox.settle();
    assert_eq!(sandbox.instance(&instance)["state"], "running");
}
