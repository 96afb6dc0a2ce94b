//! An instance in a nested stack, reached from its parent.

use super::*;

pub const CHILD: &str = "Parameters:
  Size: {Type: Number}
  Ami: {Type: String}
Resources:
  Node:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: !Ref Ami
      KeyName: ops
      BlockDeviceMappings: [{DeviceName: /dev/xvda, Ebs: {VolumeSize: !Ref Size}}]
";

/// `WEB`, with `child` as the nested stack `Servers`.
pub fn parent(sandbox: &Sandbox, key: &str, child: &str) -> String {
    let url = sandbox.upload(key, child);
    let nested = format!(
        "  Servers:\n    Type: AWS::CloudFormation::Stack\n    Properties: {{TemplateURL: '{url}', Parameters: {{Size: !Ref Size, Ami: !Ref Ami}}}}\n  Topic:"
    );
    WEB.replace("  Topic:", &nested)
}

/// The sandbox, the parent's template and the child's name.
pub fn family(child: &str) -> (Sandbox, String, String) {
    let sandbox = Sandbox::empty();
    move_image(&sandbox, OLD_AMI);
    let template = parent(&sandbox, "child", child);
    sandbox.deploy("web", &template, &[]);
    let name = sandbox.physical_id("web", "Servers").split('/').nth(1).unwrap().to_owned();
    (sandbox, template, name)
}

fn node_size(sandbox: &Sandbox, child: &str) -> Value {
    sandbox.volume(&sandbox.physical_id(child, "Node"), "/dev/xvda")["size"].take()
}

#[test]
fn a_size_that_the_parent_passes_is_made_in_place_by_deploy_and_by_apply() {
    for line in ["deploy --parameter-overrides Size=20", "apply --yes --parameter Size=20"] {
        let (sandbox, template, child) = family(CHILD);
        let baseline = sandbox.baseline();
        save(&sandbox, "new.yaml", &template);
        sandbox.run(&arguments(&format!("{line} --stack web --template new.yaml"))).assert_exit(0);
        assert_eq!((node_size(&sandbox, &child), operations(&sandbox)), (json!(20), 1));
        assert_eq!(sandbox.locked(&child), ["Node"]);
        sandbox.deploy("web", &with_alarm(&template), &[("Size", "20")]);
        baseline.assert_instances_unharmed();
    }
}

#[test]
fn the_parent_and_a_new_template_of_the_child_change_together() {
    let (sandbox, _, child) = family(CHILD);
    let baseline = sandbox.baseline();
    let edited = CHILD.replace("!Ref Size}}]", "!Ref Size}}, {DeviceName: /dev/sdf, Ebs: {VolumeSize: 5}}]")
        + "  Jobs: {Type: AWS::SQS::Queue}\n";
    let new = mixed(&parent(&sandbox, "edited", &edited));
    let reply = deploy(&sandbox, &new, "").assert_exit(0).json();
    assert_eq!(reply["deployments"][0]["runs"].as_array().unwrap().len(), 3);
    assert_eq!(
        (stored(&sandbox), text(&sandbox.stack(&child)["template"]), root_size(&sandbox)),
        (new, edited, json!(16))
    );
    baseline.assert_instances_unharmed();
}

#[test]
fn a_rollback_of_the_parent_does_not_replace_the_childs_instance() {
    let (sandbox, template, child) = family(CHILD);
    let baseline = sandbox.baseline();
    sandbox.control("fail-operation", json!({"skip": 4, "late": true}));
    let error =
        deploy(&sandbox, &with_alarm(&template), "--parameter-overrides Size=20").assert_exit(1).json()["error"].take();
    baseline.assert_instances_unharmed();
    assert!(error["hints"].to_string().contains(&format!("--resources-to-skip {child}.LOGICAL_ID")), "{error:#}");
    sandbox
        .cfn("ContinueUpdateRollback", &[("StackName", "web"), ("ResourcesToSkip.member.1", &format!("{child}.Node"))])
        .ok();
    sandbox.settle();
    deploy(&sandbox, &with_alarm(&template), "--parameter-overrides Size=20").assert_exit(0);
    assert_eq!(node_size(&sandbox, &child), 20);
    baseline.assert_instances_unharmed();
}

#[test]
fn a_run_on_the_parent_is_refused_while_it_passes_an_old_value() {
    let (sandbox, _, child) = family(CHILD);
    sandbox.run(&arguments(&format!("resize --stack {child} --size 20 --allow-managed-stack --yes"))).assert_exit(0);
    let error =
        sandbox.run(&arguments("resize --stack web --size 20 --yes --json")).assert_exit(3).json()["error"].take();
    assert!(error["code"] == "nested_stack" && error.to_string().contains("another value for Size"), "{error}");
}

#[test]
fn a_moved_ami_is_held_whether_the_parent_passes_it_or_the_child_looks_it_up() {
    for child in [CHILD.to_owned(), CHILD.replace("!Ref Ami", "'{{resolve:ssm:/images/web}}'")] {
        let (sandbox, template, _) = family(&child);
        let baseline = sandbox.baseline();
        move_image(&sandbox, "ami-22222222");
        if child != CHILD {
            assert!(refused(&sandbox, &with_alarm(&template), "")["hints"].to_string().contains("--s3-bucket"));
        }
        for new in [with_alarm(&template), mixed(&template)] {
            deploy(&sandbox, &new, "--s3-bucket deployments").assert_exit(0);
            baseline.assert_instances_unharmed();
        }
    }
}

#[test]
fn a_loss_in_the_child_needs_its_name_and_an_unreadable_template_is_refused() {
    let (sandbox, template, child) = family(CHILD);
    let (new, node) = (parent(&sandbox, "edited", &CHILD.replace("ops", "dev")), sandbox.physical_id(&child, "Node"));
    assert!(refused(&sandbox, &new, "")["hints"].to_string().contains("--allow-replacement Servers/Node"));
    assert!(refused(&sandbox, &template.replace("/child", "/missing"), "").to_string().contains("cannot be examined"));
    sandbox.run(&["lock", "--stack", "web"]).assert_exit(0);
    assert!(refused(&sandbox, &new, "--allow-replacement Node")["hints"].to_string().contains("unlock"));
    sandbox.run(&["unlock", "--stack", &child]).assert_exit(0);
    deploy(&sandbox, &new, "--allow-replacement Node").assert_exit(0);
    assert_ne!(sandbox.physical_id(&child, "Node"), node);
}

#[test]
fn no_change_set_is_left_whose_child_would_look_its_ami_up_later() {
    let typed = CHILD.replace("!Ref Ami", "!Ref Own").replace(
        "Resources:",
        "  Own: {Type: 'AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>', Default: /images/web}\nResources:",
    );
    let dynamic = CHILD.replace("!Ref Ami", "'{{resolve:ssm:/images/web}}'");
    for (child, exit, left) in [(CHILD, 0, 1), (&typed, 3, 0), (&dynamic, 3, 0)] {
        let (sandbox, template, _) = family(child);
        deploy(&sandbox, &with_alarm(&template), "--no-execute-changeset").assert_exit(exit);
        assert_eq!(sandbox.state()["change_sets"].as_array().unwrap().len(), left, "{child}");
    }
}

#[test]
fn a_child_with_a_macro_changes_only_if_it_is_named() {
    let child = format!("Transform: Rewrite\n{CHILD}");
    let sandbox = Sandbox::empty();
    move_image(&sandbox, OLD_AMI);
    let (template, flags) = (parent(&sandbox, "child", &child), "--capabilities CAPABILITY_AUTO_EXPAND");
    deploy(&sandbox, &template, flags).assert_exit(0);
    deploy(&sandbox, &with_alarm(&template), flags).assert_exit(0);
    let new = parent(&sandbox, "edited", &format!("{child}Mappings: {{Images: {{web: {{ami: other}}}}}}\n"));
    assert!(refused(&sandbox, &new, flags)["details"].to_string().contains("uses a macro"));
    deploy(&sandbox, &new, &format!("{flags} --allow-replacement Servers")).assert_exit(0);
}

#[test]
fn a_secret_that_reaches_a_childs_instance_can_be_left_out() {
    let child = CHILD
        .replace("KeyName: ops", "UserData: !Base64 {Ref: Word}")
        .replace("Resources:", "  Word: {Type: String, NoEcho: true}\nResources:");
    let sandbox = Sandbox::empty();
    move_image(&sandbox, OLD_AMI);
    let template = parent(&sandbox, "child", &child).replace("Ami: !Ref Ami}", "Ami: !Ref Ami, Word: !Ref Password}");
    deploy(&sandbox, &template, "--parameter-overrides Password=first").assert_exit(0);
    let (baseline, new) = (sandbox.baseline(), with_alarm(&template));
    let error = refused(&sandbox, &new, "--parameter-overrides Password=first");
    assert!(error["hints"][0].to_string().contains("keeps its value: Password"), "{error}");
    deploy(&sandbox, &new, "").assert_exit(0);
    baseline.assert_instances_unharmed();
}

#[test]
fn a_value_that_the_parent_shares_is_not_written_into_its_parameters_file() {
    let sandbox = Sandbox::empty();
    move_image(&sandbox, OLD_AMI);
    sandbox.deploy("web", &parent(&sandbox, "child", CHILD).replace("VolumeSize: 8", "VolumeSize: !Ref Size"), &[]);
    let child = sandbox.physical_id("web", "Servers");
    save(&sandbox, "prod.txt", "Size=8\n");
    let line = format!("resize --stack {child} --size 20 --allow-managed-stack --yes --json");
    let refusal = sandbox.run(&arguments(&format!("{line} --parameters-file prod.txt --write"))).assert_exit(3).json();
    assert_eq!(refusal["error"]["code"], "shared_template");
    let advice = sandbox.run(&arguments(&line)).assert_exit(0).json()["edits"]["owner"].to_string();
    assert!(advice.contains("Leave its parameter Size as it is"), "{advice}");
}
