//! For each trap: the sandbox springs it, `check` names it, and the way that `check` offers gets past it.

use serde_json::json;

use super::*;

fn instance_id(sandbox: &Sandbox) -> String {
    sandbox.physical_id("web", "Web")
}

#[track_caller]
fn assert_replaces(sandbox: &Sandbox, new: &str) {
    let before = instance_id(sandbox);
    sandbox.deploy("web", new, &[]);
    assert_eq!(sandbox.instance(&before)["state"], "terminated");
}

/// `check` is silent, and the deployment leaves the instance alone.
#[track_caller]
fn assert_safe(sandbox: &Sandbox, new: &str) {
    assert_silent(&against_stack(sandbox, new, &[]));
    let before = instance_id(sandbox);
    sandbox.deploy("web", new, &[]);
    assert_eq!(instance_id(sandbox), before);
    assert_eq!(sandbox.instance(&before)["stops"], 0);
}

/// Runs each command that the finding offers, as it is printed, on a stack of its own.
#[track_caller]
fn assert_each_command_works(new: &str, code: &str, has_changed: impl Fn(&Sandbox, &str) -> bool) {
    assert_replaces(&deployed(WEB), new);
    for position in 0..2 {
        let sandbox = deployed(WEB);
        let (id, outcome) = (instance_id(&sandbox), against_stack(&sandbox, new, &[]));
        assert_eq!(codes(&outcome), [code]);
        assert!(!has_changed(&sandbox, &id));
        let command = text(&findings(&outcome)[0]["commands"][position]);
        sandbox.run(&command.split(' ').skip(1).chain(["--yes"]).collect::<Vec<_>>()).assert_exit(0);
        assert!(has_changed(&sandbox, &id) && instance_id(&sandbox) == id, "{command}");
        assert_eq!((&sandbox.instance(&id)["state"], &sandbox.instance(&id)["stops"]), (&json!("running"), &json!(0)));
        assert_silent(&if position == 0 { against_stack(&sandbox, new, &[]) } else { as_it_stands(&sandbox) });
    }
}

#[test]
fn a_size_in_the_mappings() {
    let new = edit(WEB, "Default: 20", "Default: 30");
    assert_each_command_works(&new, "error volume_changed", |sandbox, id| {
        sandbox.volume(id, "/dev/xvda")["size"] == 30
    });
    assert_safe(&deployed(WEB), &edit(WEB, "Size: 50", "Size: 60"));
}

#[test]
fn a_disk_added_to_the_mappings() {
    let new = format!("{WEB}        - {{DeviceName: /dev/sdf, Ebs: {{VolumeSize: 5, VolumeType: gp3}}}}\n");
    let has_disk = |sandbox: &Sandbox, _: &str| sandbox.state()["volumes"].to_string().contains("/dev/sdf");
    assert_each_command_works(&new, "error disk_added", has_disk);

    let sandbox = deployed(WEB);
    let attachment = "  Attachment:\n    Type: AWS::EC2::VolumeAttachment\n    \
                      Properties: {InstanceId: !Ref Web, VolumeId: !Ref Data, Device: /dev/sdf}\n";
    assert_safe(&sandbox, &format!("{WEB}{attachment}"));
    assert!(has_disk(&sandbox, ""));
}

#[test]
fn a_group_set_under_network_interfaces() {
    let new = edit(WEB, "[!Ref Front]", "[!Ref Front, !Ref Admin]");
    assert_each_command_works(&new, "error group_set_changed", |sandbox, id| {
        let state = sandbox.state();
        let mut interfaces = crate::support::members(&state["interfaces"]).map(|(_, interface)| interface);
        interfaces.find(|it| it["attachment"]["instance"] == id).unwrap()["groups"].as_array().unwrap().len() == 2
    });
    let separate =
        edit(WEB, "SubnetId: !Ref Subnet\n          GroupSet: [!Ref Front]", "NetworkInterfaceId: !Ref Spare");
    assert_safe(&deployed(&separate), &edit(&separate, "[!Ref Admin]", "[!Ref Front]"));
}

#[test]
fn the_content_of_a_named_document() {
    let old = "Resources:\n  Doc:\n    Type: AWS::SSM::Document\n    Properties:\n      Name: patch\n      \
               Content: {schemaVersion: '2.2', description: one}\n";
    let (sandbox, new) = (deployed(old), edit(old, "one", "two"));
    assert!(sandbox.try_deploy("web", &new, &[], &[]).unwrap_err().contains("custom-named"));
    let outcome = against_stack(&sandbox, &new, &[]);
    assert_eq!(codes(&outcome), ["error named_document"]);
    assert_eq!(findings(&outcome)[0]["verdict"], "fails");
    assert_silent(&against_stack(&sandbox, &edit(&new, "patch", "patch-2"), &[]));

    assert_silent(&against_stack(&sandbox, &new, &["--fix"]));
    let fixed = std::fs::read_to_string(sandbox.home().join("new.yaml")).unwrap();
    assert_eq!(fixed, new + "      UpdateMethod: NewVersion\n");
    sandbox.deploy("web", &fixed, &[]);
}

#[test]
fn settings_made_only_in_a_launch_template() {
    let template = edit(LAUNCHED, "t3.micro", FOUR_SETTINGS);
    let sandbox = deployed(&template);
    let id = instance_id(&sandbox);
    let settings = || {
        let all = sandbox.instance(&id)["attributes"].take();
        json!([all["disable_api_termination"], all["ebs_optimized"], all["shutdown_behavior"], all["monitoring"]])
    };
    assert_eq!(settings(), json!([false, false, "stop", false]));
    assert_eq!(codes(&as_it_stands(&sandbox)), ["warning launch_template_setting"; 4]);
    assert_eq!(codes(&against(&template, &template, &[])), ["warning launch_template_setting"; 4]);

    assert_eq!(codes(&against_stack(&sandbox, &template, &["--fix"])), ["warning restart"]);
    sandbox.deploy("web", &std::fs::read_to_string(sandbox.home().join("new.yaml")).unwrap(), &[]);
    assert_eq!(settings(), json!([true, true, "terminate", true]));
    assert_eq!(sandbox.instance(&id)["stops"], 1);
    assert_silent(&as_it_stands(&sandbox));

    let honouring = Sandbox::empty();
    honouring.switch("launch_template_settings", "honoured");
    honouring.deploy("web", &template, &[]);
    assert_silent(&as_it_stands(&honouring));
}

#[test]
fn a_launch_template_followed_to_its_latest_version() {
    let (sandbox, new) = (deployed(LAUNCHED), edit(LAUNCHED, "t3.micro", "t3.small"));
    assert_eq!(codes(&against(LAUNCHED, &new, &[])), ["error launch_template_version"]);
    assert_eq!(codes(&against_stack(&sandbox, &new, &[])), ["error launch_template_version"]);
    let pinned = |version| edit(&new, "!GetAtt Launch.LatestVersionNumber", version);
    assert_eq!(codes(&against_stack(&sandbox, &pinned("2"), &[])), ["error launch_template_version"]);
    assert_safe(&sandbox, &pinned("1"));
    assert_replaces(&deployed(LAUNCHED), &new);
}

#[test]
fn an_ssm_ami_that_has_moved() {
    let moved = || {
        let sandbox = deployed(FROM_SSM);
        assert_silent(&as_it_stands(&sandbox));
        sandbox.control("parameter", json!({"name": "/images/web", "value": "ami-22222222"}));
        sandbox
    };
    let unrelated = format!("{FROM_SSM}  Topic: {{Type: AWS::SNS::Topic}}\n");
    assert_replaces(&moved(), &unrelated);
    let sandbox = moved();
    let outcome = as_it_stands(&sandbox);
    assert_eq!(codes(&outcome), ["error moved_ami"]);
    assert_eq!(findings(&outcome)[0]["message"], "ImageId changes from ami-11111111 to ami-22222222.");
    assert_safe(&sandbox, &edit(&unrelated, "!Ref Ami", "ami-11111111"));
}
