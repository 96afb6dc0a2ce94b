//! One merged edit, and the deployment after it.

use serde_json::json;

use super::*;
use crate::resize::fixtures::{AMI_PARAMETER, by_parameter, by_ssm};
use crate::resize::scene::{after, assert_mentions};

fn writing(line: &str) -> String {
    format!("{line} --template {TEMPLATE} --write")
}

#[test]
fn stacks_of_one_template_get_one_edit_and_no_new_parameter() {
    let fleet = Fleet::new(3);
    let report = fleet.reply(0, &writing(TO_GP3));
    assert_eq!(report["edits"].as_array().unwrap().len(), 1);
    assert_eq!(fleet.source(), after(&gp2_server()));
    fleet.assert_next_deployment_is_harmless(&report);
}

#[test]
fn each_template_gets_its_own_edit() {
    let fleet = Fleet::new(2);
    fleet.deploy("app-other", &before(&gp2_server()).replace("Server", "Mail"), &[]);
    fleet.deploy("app-2", &fleet.source_with_another_edit(), &[]);
    let outcome = fleet.run(&words(&format!("{TO_GP3} --yes"))).assert_exit(0);
    assert!(!outcome.stderr.contains("Warning"), "{}", outcome.stderr);
    let without_id = Vec::from_iter(outcome.stdout.lines().filter(|line| !line.contains("status fleet-"))).join("\n");
    insta::assert_snapshot!("fleet_report", without_id);
    let (report, again) = outcome.stdout.rsplit_once("\n`cfn-inplace ").unwrap();
    let saved = fleet.run(&words(again.split_once('`').unwrap().0)).assert_exit(0).stdout;
    assert!(saved.contains(&report[report.find("Merge").unwrap()..]), "{saved}");
}

#[test]
fn the_rows_and_limits_of_all_the_stacks_are_merged() {
    let rows = "Parameters:\n  Size: {Type: Number}\nMappings:\n  Disk:\n    '10': {GiB: <<10|20>>}\n    '30': {GiB: <<30|40>>}\n";
    let by_rows = rows.to_owned() + &SERVER.replace("<<8|16>>", "!FindInMap [Disk, !Ref Size, GiB]");
    let limited = by_parameter("{Type: Number, MaxValue: <<30|40>>}");
    let listed = by_parameter("{Type: Number, AllowedValues: [10, 30<<|, 20, 40>>]}");
    for fixture in [by_rows, limited, listed] {
        let mut fleet = Fleet::of(&fixture, 0);
        fleet.names = vec!["app-1".into(), "app-2".into()];
        fleet.deploy("app-1", &before(&fixture), &[("Size", "10")]);
        fleet.deploy("app-2", &before(&fixture), &[("Size", "30")]);
        let mut report = fleet.reply(0, &writing("resize --stack app-* --size +10"));
        assert_eq!((fleet.source(), fleet.roots("size")), (after(&fixture), json!([20, 40])));
        for (own, size) in report["edits"][0]["stacks"].as_array_mut().unwrap().iter_mut().zip(["10", "30"]) {
            own["edits"]["parameters"].as_object_mut().unwrap().entry("Size").or_insert(size.into());
        }
        fleet.assert_next_deployment_is_harmless(&report);
    }
}

#[test]
fn edits_that_disagree_are_refused_and_parameters_settle_them() {
    let fixture = by_ssm("!Ref Ami");
    let mut fleet = Fleet::of(&fixture, 0);
    for name in ["app-1", "app-2"] {
        fleet.control("parameter", json!({"name": AMI_PARAMETER}));
        fleet.deploy(name, &before(&fixture), &[]);
        fleet.names.push(name.into());
    }
    fleet.control("parameter", json!({"name": AMI_PARAMETER}));
    let line = writing("resize --stack app-* --size 16");
    assert_mentions(&fleet.reply(3, &line)["error"], &["shared_template", "--parameterize"]);
    assert_eq!(fleet.roots("size"), json!([8, 8]));

    let report = fleet.reply(0, &format!("{line} --parameterize"));
    assert_eq!(fleet.roots("size"), json!([16, 16]));
    fleet.assert_next_deployment_is_harmless(&report);
}

#[test]
fn an_edit_that_would_replace_an_instance_outside_the_fleet_is_not_written() {
    let fleet = Fleet::new(2);
    fleet.deploy("prod", &before(&gp2_server()), &[]);
    assert_mentions(&fleet.reply(3, &writing(TO_GP3))["error"], &["shared_template", "prod"]);
    assert_eq!(fleet.roots("volume_type"), json!(["gp2", "gp2"]));

    let report = fleet.reply(0, &writing(&format!("{TO_GP3} --parameterize")));
    fleet.assert_next_deployment_is_harmless(&report);
    let baseline = fleet.baseline();
    fleet.deploy("prod", &fleet.source_with_another_edit(), &[]);
    baseline.assert_instances_unharmed();
}

#[test]
fn a_moved_ami_of_a_stack_outside_the_fleet_is_named() {
    let fixture = by_ssm("!Ref Ami");
    let fleet = Fleet::of(&fixture, 0);
    fleet.control("parameter", json!({"name": AMI_PARAMETER}));
    fleet.deploy("prod", &before(&fixture), &[]);
    fleet.control("parameter", json!({"name": AMI_PARAMETER}));
    for name in ["app-1", "app-2", "fresh"] {
        fleet.deploy(name, &before(&fixture), &[]);
    }
    let line = writing("resize --stack app-* --size 16 --parameterize");
    for line in [format!("{line} --dry-run"), line] {
        let others = fleet.reply(0, &line)["edits"][0]["other_stacks"]["stacks"].take();
        assert_eq!((&others[0]["name"], &others[0]["effects"]), (&json!("fresh"), &json!([])));
        assert_mentions(&others[1], &["prod", "Ami has moved in SSM, so any deployment would replace Server"]);
    }
}

#[test]
fn a_fleet_is_not_advised_to_write_one_ami_into_its_template() {
    let fixture = by_ssm("!Ref Ami");
    let fleet = Fleet::of(&fixture, 0);
    fleet.control("parameter", json!({"name": AMI_PARAMETER}));
    for name in ["app-1", "app-2"] {
        fleet.deploy(name, &before(&fixture), &[]);
    }
    let report = fleet.reply(0, &writing("resize --stack app-* --size 16")).to_string();
    assert!(report.contains("from a plain parameter") && !report.contains("write `ImageId"), "{report}");
}

#[test]
fn sync_follows_a_fleet_that_changed_only_its_volumes() {
    let fleet = Fleet::new(3);
    let baseline = fleet.baseline();
    let outcome = fleet.run(&words(&format!("{TO_GP3} --volume-only --yes"))).assert_exit(0);
    assert_mentions(&outcome.stdout, &["cfn-inplace sync"]);
    fleet.settle();
    let report = fleet.reply(0, &writing("sync --all-stacks"));
    baseline.assert_promises(&["Server"]);
    assert_eq!(fleet.source(), after(&gp2_server()));
    assert!(fleet.roots("modifications").as_array().unwrap().iter().all(|calls| calls.as_array().unwrap().len() == 1));
    fleet.assert_next_deployment_is_harmless(&report);
}

/// A stack of one name in two regions, with these values of `Size`.
fn in_two_regions(fixture: &str, sizes: [&str; 2]) -> Fleet {
    let mut fleet = Fleet::of(fixture, 0);
    for (region, size) in ["us-east-1", "eu-west-1"].into_iter().zip(sizes) {
        fleet.sandbox.region = region.into();
        fleet.deploy("app", &before(fixture), &[("Size", size)]);
    }
    fleet
}

#[test]
fn each_value_is_given_with_its_region() {
    let fleet = in_two_regions(&by_parameter("{Type: Number}"), ["10", "30"]);
    let report =
        fleet.run(&words("resize --stack app --region us-east-1,eu-west-1 --size +10 --yes")).assert_exit(0).stdout;
    assert_mentions(
        &report,
        &["Size=20 in every deployment of app (us-east-1),", "Size=40 in every deployment of app (eu-west-1),"],
    );
}

#[test]
fn a_stack_that_failed_in_another_region_keeps_the_file_from_being_written() {
    let fixture = format!("Parameters:\n  Size: {{Type: Number}}\n{SERVER}");
    let fleet = in_two_regions(&fixture, ["1", "1"]);
    fleet.spend_modifications("app", 4);
    let line = writing("resize --stack app --region us-east-1,eu-west-1 --size 16 --yes");
    assert_mentions(
        &fleet.run(&words(&line)).assert_exit(1).stdout,
        &["Do not deploy the edited template to app (eu-west-1)"],
    );
    assert_eq!(fleet.source(), before(&fixture));

    // The stack that is done is ahead of the file now, and the same command still finishes the rest.
    fleet.spend_modifications("app", 0);
    fleet.run(&words(&line)).assert_exit(0);
    assert_eq!(fleet.source(), after(&fixture));
}

#[test]
fn a_row_that_was_changed_outside_the_fleet_is_not_passed_over() {
    let rows = "Mappings:\n  Disk: {app-1: {GiB: 10}, app-2: {GiB: 30}, app-3: {GiB: 50}}\n";
    let fleet =
        Fleet::of(&(rows.to_owned() + &SERVER.replace("<<8|16>>", "!FindInMap [Disk, !Ref AWS::StackName, GiB]")), 3);
    fleet.spend_modifications("app-2", 4);
    fleet.reply(4, &writing("resize --stack app-* --size +8 --concurrency 1"));
    fleet.spend_modifications("app-2", 0);
    fleet.reply(0, "resize --stack app-2 --size 38");
    let outcome = fleet.run(&words("resume --keep-going")).assert_exit(1);
    assert_mentions(&outcome.stderr, &["app-2: the merged edit lacks a change", "app.yaml --stack app-2"]);
    assert!(
        outcome.stdout.contains("Warning: In \"app-2\"") && !outcome.stdout.contains("Done."),
        "{}",
        outcome.stdout
    );
    assert_eq!(fleet.roots("size"), json!([18, 38, 58]));
}

#[test]
fn speeds_that_differ_are_named_and_the_baseline_needs_no_parameter() {
    let fixture = by_parameter("{Type: Number}") + "            VolumeType: <<gp2|gp3>>\n";
    let fleet = Fleet::of(&fixture, 0);
    fleet.deploy("app-1", &before(&fixture), &[("Size", "100")]);
    fleet.deploy("app-2", &before(&fixture), &[("Size", "500")]);
    let refusal = fleet.reply(3, &writing(TO_GP3))["error"].take();
    assert_mentions(&refusal, &["For app-2: VolumeType: gp3, Throughput: 250", "--performance baseline"]);
    fleet.reply(0, &writing(&format!("{TO_GP3} --performance baseline")));
    assert_eq!(fleet.source(), after(&fixture));
}

#[test]
fn a_file_that_is_behind_its_stacks_is_caught_up_by_any_command() {
    let fleet = Fleet::new(2);
    let printed = text(&fleet.reply(0, &format!("{TO_GP3} --template {TEMPLATE}"))["write_commands"][0]);
    let mut lines = Vec::from([TO_GP3, "resize --stack app-* --type gp3", "sync --all-stacks"].map(writing));
    lines.push(printed.replace("cfn-inplace ", ""));
    for line in lines {
        std::fs::write(fleet.home().join(TEMPLATE), before(&gp2_server())).unwrap();
        let report = fleet.reply(0, &line);
        assert_eq!(fleet.source(), after(&gp2_server()), "{line}");
        assert_eq!(fleet.reply(0, &line)["status"], "nothing_to_do");
        assert_eq!(report["status"], "done");
    }
}

#[test]
fn a_stack_of_which_one_volume_has_failed_is_finished_as_the_fleet_advises() {
    let fixture = gp2_server() + "        - {DeviceName: /dev/sdf, Ebs: {VolumeSize: 50, VolumeType: <<gp2|gp3>>}}\n";
    // The failure of the last stack ends the fleet, and that of an earlier one leaves it open.
    for (failing, exit) in [("app-2", 4), ("app-3", 1)] {
        let fleet = Fleet::of(&fixture, 3);
        let volume = fleet.volume(&fleet.physical_id(failing, "Server"), "/dev/sdf");
        fleet.control("volume", json!({"id": volume["id"], "fail_next": true}));
        let baseline = fleet.baseline();

        let report = fleet.reply(exit, &writing(&format!("{TO_GP3} --concurrency 1")));
        fleet.settle();
        let advice = match exit {
            4 => vec!["resume".to_owned()],
            _ => vec![text(&report["fleet"]["stacks"][2]["equivalent_command"]), text(&report["write_commands"][0])],
        };
        for command in advice {
            fleet.reply(0, &command.replace("cfn-inplace ", "").replace(" --yes", ""));
        }
        assert_eq!(fleet.source(), after(&fixture));
        fleet.deploy(failing, &fleet.source_with_another_edit(), &[]);
        baseline.assert_instances_unharmed();
    }
}

#[test]
fn a_relative_size_is_not_applied_twice() {
    let fleet = Fleet::new(2);
    fleet.reply(0, "resize --stack app-* --size +8");
    fleet.settle();
    assert_mentions(&fleet.reply(3, "resize --stack app-* --size +8")["error"], &["modified_recently", "--size 16"]);
    assert_eq!(fleet.roots("size"), json!([16, 16]));
}

#[test]
fn repeating_volume_only_does_not_say_that_the_template_agrees() {
    let fleet = Fleet::new(2);
    fleet.reply(0, "resize --stack app-* --size 16 --volume-only");
    fleet.settle();
    for stacks in ["app-*", "app-1"] {
        let said =
            fleet.run(&words(&format!("resize --stack {stacks} --size 16 --volume-only --yes"))).assert_exit(0).stdout;
        assert!(said.contains("cfn-inplace sync") && !said.contains("agrees"), "{said}");
    }
}
