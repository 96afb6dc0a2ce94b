//! A restart or a loss happens only to what the user names.

use super::*;

#[test]
fn a_restart_needs_its_flag_and_that_allows_no_replacement() {
    let sandbox = deployed(WEB);
    let (id, larger) = (sandbox.physical_id("web", "Web"), mixed(WEB).replace("t3.micro", "t3.large"));
    for flags in ["", "--allow-restart Orders", "--allow-replacement Orders"] {
        let error = refused(&sandbox, &larger, flags);
        assert!(
            error["code"] == "not_allowed" && error["hints"].to_string().contains("--allow-restart Web"),
            "{error}"
        );
    }
    assert_eq!(
        refused(&sandbox, &larger.replace("KeyName: ops", "KeyName: dev"), "--allow-restart Web")["code"],
        "not_allowed"
    );
    move_image(&sandbox, "ami-22222222");
    deploy(&sandbox, &larger, &format!("--allow-restart {id}")).assert_exit(0);
    assert_eq!(
        (living_instances(&sandbox), sandbox.instance(&id)["stops"].take(), root_size(&sandbox)),
        (vec![id], json!(1), json!(16))
    );
}

#[test]
fn each_loss_needs_its_own_name() {
    let sandbox = deployed(WEB);
    let before = sandbox.stack("web")["resources"].take();
    let new = mixed(WEB).replace("KeyName: ops", "KeyName: dev").replace("DBName: shop", "DBName: store");
    let hints = refused(&sandbox, &new, "--allow-replacement Web")["hints"].to_string();
    assert!(hints.contains("--allow-replacement Orders") && !hints.contains("replacement Web"), "{hints}");
    deploy(&sandbox, &new, "--allow-replacement Web --allow-replacement Orders").assert_exit(0);
    assert!(["Web", "Orders"].iter().all(|id| before[id]["physical_id"] != sandbox.physical_id("web", id)));
    assert_eq!((stored(&sandbox), operations(&sandbox)), (new, 1));
}

#[test]
fn a_name_does_not_keep_an_edit_from_being_made_in_place() {
    let sandbox = deployed(WEB);
    let baseline = sandbox.baseline();
    deploy(&sandbox, &mixed(WEB), "--allow-replacement Web").assert_exit(0);
    baseline.assert_instances_unharmed();
}

#[test]
fn no_flag_deploys_what_would_fail() {
    let sandbox = deployed(WEB);
    for new in [WEB.replace("VolumeSize: 8", "VolumeSize: 4"), WEB.replace("t3.micro", "t4g.micro")] {
        assert_eq!(refused(&sandbox, &new, "--allow-replacement Web")["code"], "findings");
    }
}

#[test]
fn a_detachment_is_allowed_by_the_volumes_id_alone() {
    let listed = "KeyName: ops\n      Volumes: [{VolumeId: !Ref Data, Device: /dev/sdf}]";
    let new = WEB.replace(
        "  Topic:",
        "  Data: {Type: AWS::EC2::Volume, Properties: {Size: 5, AvailabilityZone: us-east-1a}}\n  Topic:",
    );
    let sandbox = deployed(&new.replace("KeyName: ops", listed));
    move_image(&sandbox, "ami-22222222");
    let (flag, instances) =
        (format!("--allow-replacement {}", sandbox.physical_id("web", "Data")), living_instances(&sandbox));
    assert!(refused(&sandbox, &new, "--allow-restart Web")["hints"].to_string().contains(&flag));
    deploy(&sandbox, &new, &flag).assert_exit(0);
    assert_eq!(living_instances(&sandbox), instances);
}

#[test]
fn a_restart_that_only_the_live_user_data_shows_is_refused() {
    // CloudFormation gives back `?` for both characters.
    let old = WEB.replace("KeyName: ops", "KeyName: ops\n      UserData: {'Fn::Base64': 'echo ü'}");
    let sandbox = deployed(&old);
    assert_eq!(refused(&sandbox, &old.replace('ü', "ö"), "")["code"], "not_allowed");
    deploy(&sandbox, &with_alarm(&old), "").assert_exit(0);
}

#[test]
fn a_secret_in_user_data_may_be_passed_again_but_not_changed() {
    let old = WEB.replace("KeyName: ops", "KeyName: ops\n      UserData: {'Fn::Base64': !Sub 'login ${Password}'}");
    let sandbox = deployed(&old);
    let error = refused(&sandbox, &old, "--parameter-overrides Password=second").to_string();
    assert!(error.contains("UserData") && !error.contains("second"), "{error}");
    deploy(&sandbox, &with_alarm(&old), "--parameter-overrides Password=first").assert_exit(0);
}

#[test]
fn the_guard_allows_no_more_than_the_stacks_own_policy() {
    let source = WEB.replace("!Ref Ami", "'{{resolve:ssm:/images/web}}'");
    let sandbox = deployed(&source);
    let policy = json!({"Statement": [
        {"Effect": "Allow", "Action": "Update:*", "Principal": "*", "Resource": "*"},
        {"Effect": "Deny", "Action": "Update:*", "Principal": "*", "Resource": "LogicalResourceId/Topic"},
    ]});
    sandbox.cfn("SetStackPolicy", &[("StackName", "web"), ("StackPolicyBody", &policy.to_string())]).ok();
    assert_eq!(
        deploy(&sandbox, &source.replace("alerts", "pages"), "").assert_exit(1).json()["error"]["code"],
        "rolled_back"
    );
    deploy(&sandbox, &source.replace("Description: http", "Description: web"), "").assert_exit(0);
    assert_eq!(sandbox.writes().iter().filter(|action| *action == "UpdateStack").count(), 2);
}

#[test]
fn a_volume_does_not_leave_one_instance_because_another_is_named() {
    let old = "Resources:
  Db: {Type: AWS::EC2::Instance, Properties: {ImageId: ami-11111111, AvailabilityZone: us-east-1a}}
  Web: {Type: AWS::EC2::Instance, Properties: {ImageId: ami-22222222, AvailabilityZone: us-east-1a}}
  Data: {Type: AWS::EC2::Volume, Properties: {Size: 10, AvailabilityZone: us-east-1a}}
  Link: {Type: AWS::EC2::VolumeAttachment, Properties: {InstanceId: !Ref Db, VolumeId: !Ref Data, Device: /dev/sdf}}
";
    let new = old.replace("ami-22222222", "ami-33333333").replace("!Ref Db", "!Ref Web");
    let error = refused(&deployed(old), &new, "--allow-replacement Web");
    assert!(error["hints"].to_string().contains("--allow-replacement Link"), "{error}");
}

#[test]
fn a_group_that_may_be_renewed_may_not_be_deleted() {
    let group = "  Fleet: {Type: AWS::AutoScaling::AutoScalingGroup, Properties: {MinSize: 1, MaxSize: 1}}\nOutputs:\n";
    let sandbox = deployed(&WEB.replace("Outputs:\n", group));
    let error = refused(&sandbox, WEB, "--allow-restart Fleet");
    assert!(error["hints"].to_string().contains("--allow-replacement Fleet"), "{error}");
    deploy(&sandbox, WEB, "--allow-replacement Fleet").assert_exit(0);
}

#[test]
fn a_secret_that_would_restart_is_refused_before_the_disk_grows() {
    let old = WEB.replace("KeyName: ops", "UserData: !Base64 {Ref: Password}");
    let sandbox = deployed(WEB);
    deploy(&sandbox, &old, "--parameter-overrides Password=first --allow-replacement Web").assert_exit(0);
    let baseline = sandbox.baseline();
    assert_eq!(refused(&sandbox, &mixed(&old), "--parameter-overrides Password=second")["code"], "not_allowed");
    deploy(&sandbox, &mixed(&old), "--parameter-overrides Password=first --output json --no-paginate --no-cli-pager")
        .assert_exit(0);
    assert_eq!(root_size(&sandbox), 16);
    baseline.assert_instances_unharmed();
}
