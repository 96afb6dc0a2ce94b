//! An AMI that has moved is held in what is sent.

use super::*;

fn image(sandbox: &Sandbox) -> Value {
    sandbox.instance(&sandbox.physical_id("web", "Web"))["image"].take()
}

#[test]
fn a_moved_ami_is_held_at_every_deployment_until_the_instance_is_named() {
    let launch =
        "  Launch: {Type: AWS::EC2::LaunchTemplate, Properties: {LaunchTemplateData: {ImageId: !Ref Ami}}}\n  Web:";
    let latest = "LaunchTemplate: {LaunchTemplateId: !Ref Launch, Version: !GetAtt Launch.LatestVersionNumber}";
    for source in [
        WEB.to_owned(),
        WEB.replace("!Ref Ami", "'{{resolve:ssm:/images/web}}'"),
        WEB.replace("ImageId: !Ref Ami", latest).replace("  Web:", launch),
    ] {
        let sandbox = deployed(&source);
        let baseline = sandbox.baseline();
        for (ami, new) in [("ami-22222222", with_alarm(&source)), ("ami-33333333", mixed(&source))] {
            move_image(&sandbox, ami);
            let outcome = deploy(&sandbox, &new, "").assert_exit(0);
            assert!(outcome.stderr.contains(&format!("Web keeps its AMI, {OLD_AMI}")), "{outcome:?}");
            assert!(stored(&sandbox).contains("Alarm") && stored(&sandbox).contains(OLD_AMI));
            baseline.assert_instances_unharmed();
        }
        assert_eq!(root_size(&sandbox), 16);
        assert_eq!(deploy(&sandbox, &mixed(&source), "").assert_exit(0).json()["status"], "nothing_to_do");

        deploy(&sandbox, &mixed(&source), "--allow-replacement Web").assert_exit(0);
        assert_eq!((image(&sandbox), stored(&sandbox)), (json!("ami-33333333"), mixed(&source)));
    }
}

#[test]
fn another_key_is_an_edit_even_after_the_ami_was_held() {
    let sandbox = deployed(WEB);
    sandbox.control("parameter", json!({"name": "/images/next", "value": "ami-99999999"}));
    assert_eq!(refused(&sandbox, WEB, "--parameter-overrides Ami=/images/next")["code"], "not_allowed");
    move_image(&sandbox, "ami-22222222");
    deploy(&sandbox, &with_alarm(WEB), "").assert_exit(0);
    assert_eq!(refused(&sandbox, WEB, "--parameter-overrides Ami=/images/next")["code"], "not_allowed");
}

#[test]
fn an_ami_that_moves_after_the_comparison_replaces_nothing() {
    for (source, held_call) in
        [(WEB.to_owned(), "CreateChangeSet"), (WEB.replace("!Ref Ami", "'{{resolve:ssm:/images/web}}'"), "UpdateStack")]
    {
        let sandbox = deployed(&source);
        let baseline = sandbox.baseline();
        save(&sandbox, "new.yaml", &with_alarm(&source));
        sandbox.control("fault", json!({"effect": "hold_before", "action": held_call}));
        let run = sandbox.run_until_held(&arguments("deploy --template new.yaml --stack web")).unwrap();
        move_image(&sandbox, "ami-22222222");
        sandbox.control("release", json!({}));
        assert_ne!(run.finish().code, 0);
        baseline.assert_promises(&[]);
        deploy(&sandbox, &with_alarm(&source), "").assert_exit(0);
        baseline.assert_instances_unharmed();
    }
}
