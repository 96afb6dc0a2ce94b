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
    insta::assert_snapshot!("fleet_report", fleet.run(&words(&format!("{TO_GP3} --yes"))).assert_exit(0).stdout);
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
