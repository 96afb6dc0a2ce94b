//! What `render` makes of each way to write a volume.

use std::fs;

use super::{Rendering, STAGES, value};
use crate::support::offline;
use crate::support::product::Run;

const HEAD: &str = "\
Parameters:
  Env: {Type: String, Default: prod}
  Disk: {Type: String, Default: /dev/sdh}
  Unset: {Type: String}
  Size:
    Type: Number
    Default: 20
Conditions:
  Prod: !Equals [!Ref Env, prod]
Outputs:
  Address:
    Value: !GetAtt Web.PrivateIp
Resources:
  Web:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: ami-12345678
";

fn with_mappings(mappings: &[(&str, &str)]) -> String {
    let item = |(device, size): &(&str, &str)| {
        format!("        - DeviceName: {device}\n          Ebs:\n            VolumeSize: {size}\n")
    };
    format!("{HEAD}      BlockDeviceMappings:\n{}", mappings.iter().map(item).collect::<String>())
}

fn sized(size: &str) -> String {
    with_mappings(&[("/dev/xvda", size)])
}

#[test]
fn the_stages_free_the_instance_and_give_the_users_text_back() {
    let rendering = Rendering::of(&sized("8 # small"), "--size 30");
    assert_eq!(rendering.edits(), ["-VolumeSize: 8 # small", "+VolumeSize: 30 # small"]);
    let [protect, release, mut import, _] = STAGES.map(|stage| value(&rendering.stage(stage)).unwrap());
    assert_eq!(protect["Resources"]["Web"]["DeletionPolicy"], "Retain");
    assert_eq!(release["Outputs"]["Address"]["Value"], "@PLACEHOLDER-Web-PrivateIp@");
    import["Resources"].as_object_mut().unwrap().remove("Web").unwrap();
    assert_eq!(import, release);
}

#[test]
fn a_relative_size_takes_a_given_value_and_else_says_that_it_assumes_the_default() {
    let assumed = Rendering::of(&sized("!Ref Size"), "--size +5");
    assert_eq!(assumed.edits(), ["-Default: 20", "+Default: 25"]);
    assert!(assumed.outcome.stdout.contains("Size is assumed"));
    let given = Rendering::of(&sized("!Ref Size"), "--size +50% --parameter Size=40");
    assert_eq!(given.outcome.json()["edits"]["parameters"]["Size"], "60");
    assert!(!given.outcome.stdout.contains("assumed"));
    assert_eq!(Rendering::of(HEAD, "--size +5").refusal(), (2, "missing_answer".into()));
}

#[test]
fn a_size_changes_in_the_branch_that_is_given_or_assumed() {
    let template = sized("!If [Prod, 50, 10]");
    let assumed = Rendering::of(&template, "--size 60");
    assert_eq!(assumed.edits()[1], "+VolumeSize: !If [Prod, 60, 10]");
    assert!(assumed.outcome.stdout.contains("Env is assumed"));
    assert_eq!(Rendering::of(&template, "--size 60 --parameter Env=dev").edits()[1], "+VolumeSize: !If [Prod, 50, 60]");
}

#[test]
fn only_this_stacks_list_is_edited_unless_a_parameter_serves_all() {
    let list = |size| format!("        - [{{DeviceName: /dev/xvda, Ebs: {{VolumeSize: {size}}}}}]\n");
    let either = |yes, no| format!("{HEAD}      BlockDeviceMappings: !If\n        - Prod\n{}{}", list(yes), list(no));
    let taken_out = |flags| Rendering::of(&either("50", "10"), flags).edits().swap_remove(0);
    assert!(taken_out("--size 60").contains("50") && taken_out("--size 60 --parameter Env=dev").contains("10"));
    let by_parameter = Rendering::of(&either("!Ref Size", "!Ref Size"), "--size 60");
    assert_eq!(by_parameter.outcome.json()["edits"]["parameters"]["Size"], "60");
    assert!(!by_parameter.outcome.stdout.contains("assumed"));
}

#[test]
fn another_stacks_branch_is_not_edited_for_want_of_one_in_this_stack() {
    let list = |size| format!("[{{DeviceName: /dev/xvda, Ebs: {{VolumeSize: {size}}}}}]");
    let head = HEAD.replace("Default: prod", "Default: dev");
    let in_dev = |own: &str| format!("{head}      BlockDeviceMappings: !If [Prod, {}, {own}]\n", list(20));
    for (own, refusal) in [("[]", (2, "missing_answer")), (list(50).as_str(), (3, "shrink"))] {
        let rendering = Rendering::of(&in_dev(own), "--size 30");
        assert_eq!(rendering.refusal(), (refusal.0, refusal.1.into()));
        assert!(rendering.outcome.stdout.contains("--parameter Env=VALUE"));
    }
    let decided = Rendering::of(&in_dev("[]"), "--size 30 --device /dev/xvda --parameter Env=dev").edits().join("\n");
    assert!(decided.lines().any(|line| line.starts_with('+') && line.contains("VolumeSize: 20")), "{decided}");
    assert!(decided.contains("VolumeSize: 30"), "{decided}");
}

#[test]
fn what_ec2_is_known_to_refuse_is_refused() {
    let refusal = |size, flags| Rendering::of(&sized(size), flags).refusal();
    assert_eq!(refusal("50", "--size 20"), (3, "shrink".into()));
    assert_eq!(refusal("!Ref Size", "--size 20 --parameter Size=30"), (3, "shrink".into()));
    assert_eq!(refusal("50", "--size 70000"), (3, "out_of_limits".into()));
    assert_eq!(refusal("!Ref Size", "--size 0"), (3, "out_of_limits".into()));
    assert_eq!(refusal("50", "--type gp2 --iops 4000"), (3, "out_of_limits".into()));
    assert_eq!(refusal("50", "--size 50"), (0, String::new()));
    assert!(Rendering::of(&sized("!Ref Size"), "--size 10").outcome.json()["warnings"][0].is_string());
}

#[test]
fn a_new_type_keeps_the_performance() {
    let edits = Rendering::of(&sized("2000"), "--type gp3").edits();
    assert_eq!(edits, ["+VolumeType: gp3", "+Iops: 6000", "+Throughput: 250"]);
}

#[test]
fn a_device_is_chosen_only_where_there_is_one_choice() {
    let changed = |mappings: &[_], flags| Rendering::of(&with_mappings(mappings), flags).edits().remove(0);
    let with_root = [("/dev/sdf", "1"), ("/dev/sda1", "2"), ("!Ref Disk", "3")];
    assert_eq!(changed(&with_root, "--size 30"), "-VolumeSize: 2");
    assert_eq!(changed(&with_root, "--device sdf=30"), "-VolumeSize: 1");
    assert_eq!(changed(&with_root, "--device /dev/sdh=30"), "-VolumeSize: 3");
    assert_eq!(changed(&with_root, "--device /dev/sdk=30 --parameter Disk=/dev/sdk"), "-VolumeSize: 3");
    assert_eq!(changed(&[("!GetAtt Image.RootDeviceName", "4")], "--device /dev/xvda=30"), "-VolumeSize: 4");

    let data = with_mappings(&[("/dev/sdf", "1"), ("/dev/sdg", "2")]);
    let unchosen = Rendering::of(&data, "--size 30");
    assert_eq!(unchosen.refusal(), (2, "missing_answer".into()));
    assert!(unchosen.outcome.stderr.contains("/dev/sdg"));
    assert_eq!(Rendering::of(&data, "--device sdf=30 --device sdg=40").edits().len(), 4);
    assert_eq!(Rendering::of(&data, "--device sdz=30").refusal(), (3, "device_not_found".into()));
    assert_eq!(Rendering::of(&sized("8"), "--device sda1=30").refusal(), (3, "device_not_found".into()));
}

#[test]
fn an_absent_mapping_is_added() {
    let added = |flags| Rendering::of(HEAD, flags).edits().join(" ");
    assert_eq!(added("--device xvda=30"), "+BlockDeviceMappings: +- DeviceName: /dev/xvda +Ebs: +VolumeSize: 30");
    assert!(added("--size 30").contains("@PLACEHOLDER-Web-RootDevice@"));
}

#[test]
fn a_launch_templates_mapping_is_overridden_whole() {
    let template = format!(
        "{HEAD}      LaunchTemplate: {{LaunchTemplateId: !Ref Launch, Version: !GetAtt Launch.LatestVersionNumber}}
  Launch:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData:
        BlockDeviceMappings: [{{DeviceName: /dev/xvda, Ebs: {{VolumeSize: !Ref Size, Encrypted: true}}}}]
"
    );
    let edits = Rendering::of(&template, "--size 30").edits().join(" ");
    assert_eq!(edits, "+BlockDeviceMappings: +- DeviceName: /dev/xvda +Ebs: +VolumeSize: 30 +Encrypted: true");
}

#[test]
fn of_a_launch_templates_branches_only_this_stacks_is_copied() {
    let mappings =
        |encrypted| format!("[{{DeviceName: /dev/xvda, Ebs: {{VolumeSize: !Ref Size, Encrypted: {encrypted}}}}}]");
    let launch = |id, mappings| {
        format!(
            "  {id}: {{Type: 'AWS::EC2::LaunchTemplate', Properties: {{LaunchTemplateData: {{BlockDeviceMappings: {mappings}}}}}}}\n"
        )
    };
    let using = |id| format!("{HEAD}      LaunchTemplate: {{LaunchTemplateId: {id}, Version: 1}}\n");
    let branching =
        using("!Ref Launch") + &launch("Launch", format!("!If [Prod, {}, {}]", mappings(true), mappings(false)));
    let with_default = |default| branching.replace("Default: prod", default);

    let assumed = Rendering::of(&with_default("Default: dev"), "--size 30");
    assert!(assumed.edits().contains(&"+Encrypted: false".to_owned()), "{:?}", assumed.edits());
    assert!(assumed.outcome.stdout.contains("Env is assumed"));
    let undecided = with_default("Description: none");
    assert_eq!(Rendering::of(&undecided, "--size 30 --parameterize").refusal(), (2, "missing_answer".into()));
    let only_in_prod = using("!Ref Launch") + &launch("Launch", format!("!If [Prod, {}, []]", mappings(true)));
    assert!(Rendering::of(&only_in_prod, "--size 30").edits().contains(&"+Encrypted: true".to_owned()));
    let in_dev = Rendering::of(&only_in_prod.replace("Default: prod", "Default: dev"), "--size 30");
    assert_eq!(in_dev.refusal(), (2, "missing_answer".into()));
    let either = using("!If [Prod, !Ref A, !Ref B]") + &launch("A", mappings(true)) + &launch("B", mappings(false));
    assert_eq!(Rendering::of(&either, "--size 30").refusal(), (2, "missing_answer".into()));
}

#[test]
fn a_volume_resource_needs_only_restore() {
    let template = format!(
        "{HEAD}      Volumes: [{{Device: /dev/sdf, VolumeId: !Ref Data}}]
  Data:
    Type: AWS::EC2::Volume
    Properties:
      Size: 100
"
    );
    for flags in ["--resource Data --size +20", "--device /dev/sdf=120", "--device Data=120"] {
        let rendering = Rendering::of(&template, flags);
        assert_eq!(rendering.edits(), ["-Size: 100", "+Size: 120"]);
        assert!(!rendering.path("protect").exists());
    }
}

#[test]
fn aliases_stay_in_the_users_text_and_are_written_out_for_cloudformation() {
    let template =
        sized("&size 8") + "  Other:\n    Type: Custom::Other\n    Properties: {Size: *size, A: &a x, B: *a}\n";
    let rendering = Rendering::of(&template, "--size 30");
    assert!(rendering.stage("restore").contains("*a") && !rendering.stage("import").contains('*'));
    assert_eq!(value(&rendering.stage("restore-expanded")), value(&rendering.stage("restore")));
    assert_eq!(value(&rendering.stage("restore")).unwrap()["Resources"]["Other"]["Properties"]["Size"], 8);
}

#[test]
fn a_macro_of_the_whole_template_is_refused() {
    let rendering = Rendering::of(&format!("Transform: Ours\n{}", sized("8")), "--size 30");
    assert_eq!(rendering.refusal(), (3, "unsupported".into()));
}

#[test]
fn files_are_saved_like_the_input_as_far_as_cloudformation_takes_it() {
    let text = |size| format!("\u{feff}# 日本語\n{}", sized(size)).replace('\n', "\r\n");
    assert_eq!(Rendering::of_file("web.yml", text("8").as_bytes(), "--size 30").stage("restore"), text("30"));
    let utf16: Vec<_> = text("8").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let converted = Rendering::of_file("web.template", &utf16, "--size 30").stage("restore");
    assert_eq!(converted, text("30").trim_start_matches('\u{feff}'));
}

#[test]
fn the_input_is_never_overwritten() {
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join("restore.yaml"), sized("8")).unwrap();
    let arguments = ["render", "--template", "restore.yaml", "--size", "30", "--out", "."];
    Run::start(offline(home.path()).args(arguments)).finish().assert_exit(3);
    assert_eq!(fs::read_dir(home.path()).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(home.path().join("restore.yaml")).unwrap(), sized("8"));
}

#[test]
fn a_guard_names_no_resource_that_may_be_absent() {
    let template = "Conditions: {Maybe: !Equals [!Ref 'AWS::Region', eu-west-1]}
Resources:
  Web: {Type: 'AWS::EC2::Instance', Properties: {ImageId: ami-0123456789abcdef0}}
  Address: {Type: 'AWS::EC2::EIP', Condition: Maybe, Properties: {InstanceId: !Ref Web}}
";
    let rendering = Rendering::of_file("web.yaml", template.as_bytes(), "--size 16");
    let runbook = std::fs::read_to_string(rendering.path("protect").with_file_name("RUNBOOK.md")).unwrap();
    assert!(
        runbook.contains("--stack-policy-during-update-body") && !runbook.contains("LogicalResourceId/Address"),
        "{runbook}"
    );
}
