//! Edits in place beside ordinary ones.

use super::*;

/// Deploys `new` over `old`, and checks that the stack ends as `new` says, with the same instance.
#[track_caller]
fn keeps_the_instance(old: &str, new: &str, flags: &str) -> Sandbox {
    let sandbox = deployed(old);
    let baseline = sandbox.baseline();
    deploy(&sandbox, new, flags).assert_exit(0);
    assert_eq!(stored(&sandbox), new);
    assert!(operations(&sandbox) <= 5);
    baseline.assert_instances_unharmed();
    baseline.assert_nothing_left_behind();
    assert_eq!(deploy(&sandbox, new, flags).assert_exit(0).json()["status"], "nothing_to_do");
    sandbox
}

fn apply(sandbox: &Sandbox, template: &str, flags: &str) -> Outcome {
    save(sandbox, "new.yaml", template);
    sandbox.run(&arguments(&format!("apply --stack web --template new.yaml --yes --json {flags}")))
}

#[test]
fn a_disk_a_tag_and_an_alarm_go_in_one_deployment() {
    let old = WEB.replace("DisplayName: alerts", "DisplayName: Störungen");
    let sandbox = keeps_the_instance(&old, &mixed(&old), "");
    assert_eq!((root_size(&sandbox), operations(&sandbox)), (json!(16), 5));
    assert_eq!(sandbox.instance(&sandbox.physical_id("web", "Web"))["tags"]["Team"], "store");
}

#[test]
fn the_volume_is_snapshotted_and_its_file_system_grown() {
    let sandbox = deployed(WEB);
    sandbox.control("guest", json!({"id": sandbox.physical_id("web", "Web")}));
    let report = deploy(&sandbox, &mixed(WEB), "--grow-filesystem").assert_exit(0).json();
    assert_eq!(members(&report["snapshots"]).count(), 1);
    assert_eq!(members(&report["filesystems"]).next().unwrap().1["verdict"], "grown");
}

#[test]
fn a_value_that_others_share_reaches_them_only_in_the_last_update() {
    let conditional = "  Pager: {Type: AWS::SNS::Topic, Condition: IsProd}\n  Topic:";
    for (size, other, flags, edit) in [
        ("!Ref Size", "!Sub '${Size} GiB'", "Size=30", ("", "")),
        ("!FindInMap [Stages, !Ref Env, Disk]", "!Ref Env", "Env=prod", ("", "")),
        ("!FindInMap [Stages, dev, Disk]", "!FindInMap [Stages, dev, Disk]", "Env=dev", ("{Disk: 8}", "{Disk: 30}")),
        ("!If [IsProd, 30, 8]", "!If [IsProd, pages, mail]", "Env=prod", ("", "")),
        ("!If [IsProd, 30, 8]", "!If [IsProd, pages, mail]", "Env=dev", ("Env, prod]", "Env, dev]")),
    ] {
        let old = (WEB.replace("VolumeSize: 8", &format!("VolumeSize: {size}")).replace("  Topic:", conditional))
            .replace("DisplayName: alerts", &format!("DisplayName: {other}"))
            .replace("Value: !GetAtt Web.PrivateIp", &format!("Value: {other}"));
        let new = old.replacen(edit.0, edit.1, 1);
        let by_apply = deployed(&old);
        apply(&by_apply, &new, &format!("--parameter {flags}")).assert_exit(0);
        for sandbox in [keeps_the_instance(&old, &new, &format!("--parameter-overrides {flags}")), by_apply] {
            let history = sandbox.stack("web")["history"].take();
            let name_after = |n: usize| &history[n]["resources"]["Topic"]["properties"]["DisplayName"];
            assert!((1..=4).all(|n| name_after(n) == name_after(0)) && name_after(5) != name_after(0), "{size}");
            assert_eq!(
                (root_size(&sandbox), stored(&sandbox), living_instances(&sandbox).len()),
                (json!(30), new.clone(), 1)
            );
        }
    }
}

#[test]
fn a_size_that_a_volume_resource_shares_changes_both() {
    let data = "  Data: {Type: AWS::EC2::Volume, Properties: {Size: !Ref Size, AvailabilityZone: us-east-1a}}
  Mount: {Type: AWS::EC2::VolumeAttachment, Properties: {InstanceId: !Ref Web, VolumeId: !Ref Data, Device: /dev/sdf}}
  Topic:";
    let old = WEB.replace("VolumeSize: 8", "VolumeSize: !Ref Size").replace("  Topic:", data);
    let sandbox = keeps_the_instance(&old, &with_alarm(&old), "--parameter-overrides Size=20");
    assert_eq!(
        (root_size(&sandbox), sandbox.volume(&sandbox.physical_id("web", "Web"), "/dev/sdf")["size"].take()),
        (json!(20), json!(20))
    );
}

#[test]
fn each_newer_kind_of_edit_is_made_by_deploy_and_by_apply() {
    let by_name = WEB.replace("SecurityGroupIds: [!GetAtt Http.GroupId]", "SecurityGroups: [!Ref Http]");
    let kept_disk = WEB.replace("8 # the system", "16\n            DeleteOnTermination: false");
    let with_zone = WEB.replace("KeyName: ops", "KeyName: ops\n      AvailabilityZone: us-east-1a");
    for (old, new) in [(by_name.as_str(), WEB), (WEB, &kept_disk), (WEB, &with_zone)] {
        let by_apply = deployed(old);
        let baseline = by_apply.baseline();
        apply(&by_apply, new, "").assert_exit(0);
        baseline.assert_promises(&["Web"]);
        assert_eq!(stored(&by_apply), new);
        for sandbox in [&keeps_the_instance(old, &with_alarm(new), ""), &by_apply] {
            let id = sandbox.physical_id("web", "Web");
            assert_eq!(sandbox.groups(&id), [sandbox.physical_id("web", "Http")]);
            assert_eq!(sandbox.volume(&id, "/dev/xvda")["attachment"]["delete_on_termination"], new != kept_disk);
        }
    }
}

#[test]
fn check_advises_a_command_that_corrects_a_property() {
    let sandbox = deployed(WEB);
    let new = with_alarm(&WEB.replace("KeyName: ops", "KeyName: ops\n      AvailabilityZone: us-east-1a"));
    save(&sandbox, "new.yaml", &new);
    let (baseline, check) = (sandbox.baseline(), arguments("check --stack web --template new.yaml --json"));
    let command = text(&sandbox.run(&check).assert_exit(3).json()["findings"][0]["commands"][0]);
    sandbox.run(&arguments(&format!("{command} --yes"))[1..]).assert_exit(0);
    sandbox.run(&check).assert_exit(0);
    sandbox.deploy("web", &new, &[]);
    baseline.assert_instances_unharmed();
}

#[test]
fn delete_on_termination_alone_is_ordinary() {
    let sandbox =
        keeps_the_instance(WEB, &WEB.replace(" # the system", "\n            DeleteOnTermination: false"), "");
    assert_eq!(operations(&sandbox), 1);
}

#[test]
fn after_a_last_update_that_rolls_back_the_stack_is_true_to_its_volume() {
    let sandbox = deployed(WEB);
    let baseline = sandbox.baseline();
    sandbox.control("fail-operation", json!({"skip": 4, "late": true}));
    let reply = deploy(&sandbox, &mixed(WEB), "").assert_exit(1).json();
    assert_eq!((&reply["error"]["code"], &reply["rest_is_undeployed"]), (&json!("rolled_back"), &json!(true)));
    let mapping = sandbox.stack("web")["resources"]["Web"]["properties"]["BlockDeviceMappings"][0].take();
    assert_eq!((root_size(&sandbox), &mapping["Ebs"]["VolumeSize"]), (json!(16), &json!("16")));
    assert_no_run_is_open(&sandbox);
    baseline.assert_promises(&["Web"]);

    deploy(&sandbox, &mixed(WEB), "").assert_exit(0);
    assert_eq!((stored(&sandbox), operations(&sandbox)), (mixed(WEB), 6));
    baseline.assert_instances_unharmed();
}

#[test]
fn the_rest_is_not_sent_after_a_change_that_ec2_refuses() {
    let sandbox = deployed(WEB);
    let volume = sandbox.volume(&sandbox.physical_id("web", "Web"), "/dev/xvda");
    sandbox.control("volume", json!({"id": volume["id"], "used": 4}));
    let baseline = sandbox.baseline();
    let new = mixed(WEB).replace(" # the system", "\n        - {DeviceName: /dev/sdf, Ebs: {VolumeSize: 5}}");
    assert_eq!(deploy(&sandbox, &new, "").assert_exit(1).json()["run"]["ending"], "partial");
    assert!(sandbox.stack("web")["resources"]["Alarm"].is_null());
    baseline.assert_promises(&["Web"]);
}
