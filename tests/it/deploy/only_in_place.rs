//! `apply --only-in-place`, ahead of the user's own deployer.

use super::nested::{CHILD, family};
use super::*;

fn apply(sandbox: &Sandbox, template: &str, flags: &str) -> Outcome {
    save(sandbox, "new.yaml", template);
    sandbox.run(&arguments(&format!("apply --stack web --template new.yaml --only-in-place --yes {flags}")))
}

#[test]
fn it_leaves_the_rest_and_says_that_deploying_it_is_safe() {
    let function = "  Job: {Type: AWS::Lambda::Function, Properties: {Code: {S3Bucket: b, S3Key: one}}}\n  Topic:";
    let old = WEB
        .replace("  Topic:", function)
        .replace("VolumeSize: 8", "VolumeSize: !Ref Size")
        .replace("alerts", "!Ref Size");
    let sandbox = deployed(&old);
    let baseline = sandbox.baseline();
    let unpackaged = mixed(&old).replace("{S3Bucket: b, S3Key: one}", "src/");
    apply(&sandbox, &unpackaged, "--parameter Size=16 --dry-run").assert_exit(0);
    assert_eq!(operations(&sandbox), 0);
    for status in ["done", "nothing_to_do"] {
        assert_eq!(apply(&sandbox, &unpackaged, "--parameter Size=16 --json").assert_exit(0).json()["status"], status);
    }
    assert!(apply(&sandbox, &unpackaged, "--parameter Size=16").stdout.contains("keeps every instance"));
    assert_eq!((root_size(&sandbox), operations(&sandbox)), (json!(16), 4));
    baseline.assert_promises(&["Web"]);
    sandbox.deploy("web", &mixed(&old).replace("S3Key: one", "S3Key: two"), &[("Size", "16")]);
    baseline.assert_instances_unharmed();
}

#[test]
fn a_rest_that_is_not_safe_stops_the_pipeline() {
    let sandbox = deployed(WEB);
    move_image(&sandbox, "ami-22222222");
    for code in [1, 3] {
        let error = apply(&sandbox, &mixed(WEB), "--json").assert_exit(code).json()["error"].to_string();
        assert!(error.contains("not safe to deploy") && error.contains(OLD_AMI), "{error}");
        assert_eq!(root_size(&sandbox), 16);
    }
    let pinned = mixed(WEB).replace("!Ref Ami", OLD_AMI);
    apply(&sandbox, &pinned, "").assert_exit(0);
    apply(&sandbox, &pinned.replace("t3.micro", "t3.large"), "").assert_exit(3);
    apply(&sandbox, &pinned.replace("t3.micro", "t3.large"), "--allow-restart Web").assert_exit(0);
}

#[test]
fn a_local_child_is_changed_and_stays_locked_against_the_parents_old_values() {
    let (sandbox, template, child) = family(CHILD);
    let baseline = sandbox.baseline();
    let edited = CHILD.replace("VolumeSize: !Ref Size", "VolumeSize: !Ref Size, VolumeType: io2, Iops: 100");
    save(&sandbox, "child.yaml", &edited);
    let url = sandbox.upload("child", CHILD);
    let outcome = apply(&sandbox, &template.replace(&url, "child.yaml"), "").assert_exit(0);
    assert!(outcome.stdout.contains("Locked against replacement: Node"), "{outcome:?}");
    assert_eq!(sandbox.volume(&sandbox.physical_id(&child, "Node"), "/dev/xvda")["volume_type"], "io2");

    sandbox.try_deploy("web", &with_alarm(&template), &[], &[]).unwrap_err();
    sandbox.deploy("web", &with_alarm(&template).replace(&url, &sandbox.upload("edited", &edited)), &[]);
    baseline.assert_instances_unharmed();
}

#[test]
fn a_child_that_cannot_be_locked_is_not_changed() {
    let (sandbox, template, child) = family(CHILD);
    let baseline = sandbox.baseline();
    save(&sandbox, "child.yaml", &CHILD.replace("VolumeSize: !Ref Size", "VolumeSize: 20"));
    let local = template.replace(&sandbox.upload("child", CHILD), "child.yaml");
    sandbox.control("fault", json!({"effect": "deny", "action": "SetStackPolicy", "writes_only": true, "times": 0}));

    let outcome = apply(&sandbox, &local, "").assert_exit(3);
    assert!(outcome.stderr.contains("Nothing was changed"), "{outcome:?}");
    assert!(sandbox.stack(&child)["policy"].is_null());
    baseline.assert_promises(&[]);
}

#[test]
fn the_rest_is_safe_only_with_the_value_that_was_given() {
    let old = WEB.replace("VolumeSize: 8", "VolumeSize: !Ref Size");
    let sandbox = deployed(&old);
    save(&sandbox, "new.yaml", &old);
    let line = "apply --stack web --template new.yaml --only-in-place --parameter Size=30 --yes";
    let outcome = sandbox.run(&arguments(line)).assert_exit(0);
    let (_, needed) = outcome.stdout.split_once("only if your deployer passes").unwrap();
    assert!(needed.contains("Size=30") && !needed.contains("Ami"), "{needed}");
}
