//! A parent's values are carried down, and a child's outputs back up.

use serde_json::json;

use super::*;

pub const CHILD: &str = "\
Parameters:
  DiskSize: {Type: Number, Default: 15}
Resources:
  Node:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: ami-11111111
      BlockDeviceMappings: [{DeviceName: /dev/xvda, Ebs: {VolumeSize: !Ref DiskSize}}]
Outputs:
  Address: {Value: !GetAtt Node.PrivateIp}
";

pub fn parent_of(location: &str) -> String {
    format!(
        "Parameters:\n  DiskSize: {{Type: Number, Default: 40}}\nResources:\n  Inner:\n    \
         Type: AWS::CloudFormation::Stack\n    Properties:\n      TemplateURL: {location}\n      \
         Parameters: {{DiskSize: !Ref DiskSize}}\n"
    )
}

fn family() -> (Sandbox, String) {
    let sandbox = Sandbox::empty();
    let parent = parent_of(&sandbox.upload("child", CHILD));
    sandbox.deploy("web", &parent, &[]);
    (sandbox, parent)
}

#[test]
fn a_value_reaches_a_grandchild() {
    let sandbox = Sandbox::empty();
    let middle = parent_of(&sandbox.upload("child", CHILD));
    sandbox.deploy("web", &parent_of(&sandbox.upload("middle", &middle)), &[]);
    assert_eq!(as_it_stands(&sandbox).assert_exit(0).json()["stacks_checked"], 3);
    let outcome = sandbox.run(&["check", "--stack", "web", "--parameter", "DiskSize=60", "--json"]);
    assert_eq!(codes(&outcome), ["error volume_changed"]);
    assert_eq!(account(&outcome), ["Inner modify safe", "Inner/Inner modify safe", "Inner/Inner/Node replace finding"]);
}

#[test]
fn a_value_that_the_parent_stops_passing_falls_to_the_childs_default() {
    let (sandbox, parent) = family();
    let outcome = against_stack(&sandbox, &edit(&parent, "      Parameters: {DiskSize: !Ref DiskSize}\n", ""), &[]);
    assert!(said(&outcome.assert_exit(3)).contains("from 40 to 15"));
}

#[test]
fn the_advised_resize_of_a_child_lets_the_parent_deploy_and_only_with_the_new_size() {
    let (sandbox, parent) = family();
    let baseline = sandbox.baseline();
    let outcome = against_stack(&sandbox, &parent, &["--parameter", "DiskSize=60"]);
    run_printed(&sandbox, &findings(&outcome)[0]["commands"][0]);

    for arguments in [&["--stack", "web"][..], &["--all-stacks"]] {
        let stale = sandbox.run(&[&["check", "--json"], arguments].concat());
        assert_eq!(codes(&stale), ["error volume_changed"]);
        assert!(said(&stale).contains("has DiskSize=60, and would get 40"));
    }
    assert_silent(&against_stack(&sandbox, &parent, &["--parameter", "DiskSize=60"]));
    sandbox.deploy("web", &parent, &[("DiskSize", "60")]);
    baseline.assert_instances_unharmed();
}

#[test]
fn the_childs_new_template_comes_from_s3_or_a_file() {
    let (sandbox, _) = family();
    let edited = edit(CHILD, "ami-11111111", "ami-22222222");
    save(sandbox.home(), "parts/child.yaml", &edited);
    let outcome = against_stack(&sandbox, &parent_of("./parts/child.yaml"), &[]);
    assert_eq!(codes(&outcome), ["error create_only_property"]);
    assert_eq!(
        (&findings(&outcome)[0]["file"], &findings(&outcome)[0]["line"]),
        (&json!("parts/child.yaml"), &json!(7))
    );

    assert_silent(&as_it_stands(&sandbox));
    sandbox.upload("child", &edited);
    assert_eq!(codes(&as_it_stands(&sandbox)), ["error create_only_property"]);
}

#[test]
fn a_template_that_cannot_be_read_is_not_judged_and_its_values_still_count() {
    let (sandbox, parent) = family();
    sandbox.control("fault", json!({"effect": "deny", "action": "GetObject", "times": 0}));
    assert_eq!(account(&against_stack(&sandbox, &parent, &[]).assert_exit(0)), ["Inner modify not_judged"]);
    assert_eq!(codes(&against_stack(&sandbox, &parent, &["--parameter", "DiskSize=60"])), ["error volume_changed"]);
    assert_eq!(account(&against(&parent, &parent, &[])), ["Inner modify not_judged"]);
}

#[test]
fn without_aws_each_parent_has_its_own_child_and_an_output_reaches_a_neighbour() {
    let home = tempfile::tempdir().unwrap();
    let neighbour = "  Client: {Type: AWS::EC2::Instance, Properties: {UserData: !GetAtt Inner.Outputs.Address}}\n";
    let check = |child: &str| {
        for (directory, child) in [("old", CHILD), ("new", child)] {
            save(home.path(), &format!("{directory}/top.yaml"), &(parent_of("child.yaml") + neighbour));
            save(home.path(), &format!("{directory}/child.yaml"), child);
        }
        let arguments = ["check", "--template", "new/top.yaml", "--against", "old/top.yaml", "--json"];
        account(&Run::start(offline(home.path()).args(arguments)).finish())
    };
    let monitored = edit(CHILD, "      ImageId", "      Monitoring: true\n      ImageId");
    assert_eq!(check(&monitored), ["Inner/Node modify safe"]);
    assert_eq!(check(&edit(CHILD, "ami-1", "ami-2")), ["Client modify finding", "Inner/Node replace finding"]);
}

#[test]
fn a_template_that_nests_itself_ends() {
    let template = parent_of("new.yaml");
    against(&template, &template, &["--strict"]).assert_exit(3);
}

#[test]
fn a_parents_secret_is_not_shown_through_its_child() {
    let sandbox = Sandbox::empty();
    let parent = edit(&parent_of(&sandbox.upload("child", CHILD)), "Default: 40", "NoEcho: true");
    sandbox.deploy("web", &parent, &[("DiskSize", "731")]);
    assert_silent(&against_stack(&sandbox, &parent, &[]));
    let outcome = against_stack(&sandbox, &parent, &["--parameter", "DiskSize=947"]);
    assert_eq!(codes(&outcome), ["error volume_changed"]);
    assert!(!said(&outcome).contains("731") && !said(&outcome).contains("947"), "{}", outcome.stdout);
}
