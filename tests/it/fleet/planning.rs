//! Which stacks a fleet has, and its one plan.

use serde_json::json;

use super::*;
use crate::resize::scene::{after, assert_mentions, each};

#[test]
fn stacks_are_named_matched_or_all_taken() {
    let fleet = Fleet::new(2);
    fleet.deploy("done", &after(&gp2_server()), &[]);
    fleet.spare_group();
    let (waits, idle) = ("not_started", "nothing_to_do");
    let cases = [
        ("--stack app-*", json!({"app-1": waits, "app-2": waits})),
        ("--stack app-2 --stack done --stack *-2", json!({"app-2": waits, "done": idle})),
        ("--all-stacks", json!({"app-1": waits, "app-2": waits, "done": idle, "spare-group": idle})),
    ];
    each(cases, |stacks, expected| {
        let plan = fleet.reply(0, &format!("resize {stacks} --all --from-type gp2 --type gp3 --dry-run"));
        assert_eq!((standings(&plan), text(&plan["status"])), (expected, "planned".into()));
    });
    assert_eq!(fleet.roots("volume_type"), json!(["gp2", "gp2"]));
    assert_eq!(fleet.reply(0, "status")["fleets"], json!([]));
    assert_eq!(fleet.reply(0, "resize --stack don* --type gp3")["status"], idle);
}

#[test]
fn a_mistake_changes_nothing_and_is_named() {
    let fleet = Fleet::new(2);
    std::fs::write(fleet.home().join("values.txt"), "Env=dev\n").unwrap();
    let cases = [
        ("--stack ap-* --size 16", (3, "ap-*")),
        ("--stack app-1 --stack app-9 --size 16", (3, "app-9")),
        ("--stack app-* --resource Sever --size 16", (3, "Server")),
        ("--stack app-* --resource Server --resource Typo --size 16", (3, "Typo")),
        ("--stack app-* --device /dev/sdz --size 16", (3, ROOT)),
        ("--stack app-* --size 4", (3, "shrink")),
        ("--stack app-*", (2, "--size")),
        ("--stack app-* --all --from-type gp22 --type gp3", (2, "gp22")),
        ("--stack app-* --size 16 --concurrency 0", (2, "--concurrency")),
        ("--stack app-* --size 16 --plan-out plan.json", (2, "--dry-run")),
        ("--stack app-* --size 16 --parameters-file values.txt", (2, "one stack")),
        ("--stack app-* --type io2 --performance baseline", (2, "gp3")),
    ];
    each(cases, |flags, (exit, phrase)| {
        assert_mentions(&fleet.reply(exit, &format!("resize {flags}"))["error"], &[phrase]);
    });
    assert_eq!(fleet.writes(), [""; 0]);
}

#[test]
fn one_refusal_stops_the_fleet_before_it_starts_unless_it_keeps_going() {
    let fleet = Fleet::new(3);
    fleet.control("drift", json!({"id": fleet.physical_id("app-2", "Server"), "instance_type": "m7i.large"}));
    let refused = fleet.run(&words(&format!("{TO_GP3} --yes"))).assert_exit(3);
    assert_mentions(&refused.stderr, &["app-2", "InstanceType", "--keep-going"]);
    assert_eq!(fleet.roots("volume_type"), json!(["gp2", "gp2", "gp2"]));

    let outcome = fleet.run(&words(&format!("{TO_GP3} --keep-going --yes"))).assert_exit(1);
    assert_eq!(fleet.roots("volume_type"), json!(["gp3", "gp2", "gp3"]));
    assert_mentions(&outcome.stdout, &["Do not deploy the edited template to app-2"]);
}

#[test]
fn the_plan_has_totals_and_both_costs_in_any_region() {
    let mut fleet = Fleet::new(0);
    fleet.sandbox.region = "eu-west-1".into();
    for name in ["app-1", "app-2"] {
        fleet.deploy(name, &before(&gp2_server()).replace("Size: 8", "Size: 2000"), &[]);
    }
    let plan = fleet.run(&words(&format!("{TO_GP3} --dry-run"))).assert_exit(0).stdout;
    insta::assert_snapshot!("fleet_plan", plan);

    // gp2 costs $0.10 a GiB and gp3 $0.08. Its speed takes 3,000 more IOPS at $0.005 and 125 more MiB/s at $0.04.
    let totals = fleet.reply(0, &format!("{TO_GP3} --performance baseline"))["totals"].take();
    let costs =
        ["", "_at_same_speed", "_at_baseline"].map(|kind| totals[format!("monthly_cost_change{kind}")].as_f64());
    assert_eq!(costs, [-80.0, -40.0, -80.0].map(Some));
    assert_eq!(json!([fleet.root("app-2")["iops"], fleet.root("app-2")["throughput"]]), json!([3000, 125]));
}

#[test]
fn a_fleet_spans_regions() {
    let regions = ["eu-west-1", "us-west-2"];
    for flags in ["--stack app-1 --region eu-west-1,us-west-2", "--all-stacks --all-regions"] {
        let mut fleet = Fleet::new(0);
        for region in regions {
            fleet.sandbox.region = region.into();
            fleet.deploy("app-1", &before(&gp2_server()), &[]);
        }
        let report = fleet.reply(0, &format!("resize {flags} --type gp3 --template {TEMPLATE} --write"));
        assert_eq!((report["totals"]["stacks"].as_u64(), fleet.source()), (Some(2), after(&gp2_server())));
        for region in regions {
            fleet.sandbox.region = region.into();
            assert_eq!(fleet.root("app-1")["volume_type"], "gp3");
        }
    }
}

#[cfg(unix)]
#[test]
fn a_terminal_is_asked_once() {
    let fleet = Fleet::new(3);
    for (answer, exit, types) in [("n", 3, ["gp2"; 3]), ("y", 0, ["gp3"; 3])] {
        let mut terminal = crate::resize::terminal::Terminal::open(&fleet, TO_GP3);
        assert_mentions(&terminal.confirm(answer), &["3 volumes in 3 stacks (123456789012, us-east-1)"]);
        assert_eq!(terminal.exits(exit).contains("(3 of 3)"), exit == 0);
        assert_eq!(fleet.roots("volume_type"), json!(types));
    }
}
