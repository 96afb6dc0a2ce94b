//! A fleet that is killed, interrupted or given up.

use serde_json::json;

use super::*;
use crate::faults::random::{Dice, number};
use crate::resize::scene::{after, assert_mentions, each};
use crate::support::product::Run;

/// A size that would grow again if anything were repeated.
const GROW: &str = "resize --stack app-* --size +8 --concurrency 3 --template app.yaml --write --yes --json";

impl Fleet {
    fn held_at(&self, fault: Value, line: &str) -> Run {
        self.control("fault", fault);
        self.run_until_held(&words(line)).unwrap_or_else(|outcome| panic!("{outcome:?}"))
    }

    /// Kills `GROW` while the instance of its second stack is outside.
    fn kill_midway(&self) {
        let fault = json!({"effect": "hold_after", "action": "ExecuteChangeSet", "nth": 6});
        drop(self.held_at(fault, &GROW.replace("concurrency 3", "concurrency 1")));
        self.control("clear-faults", json!({}));
    }
}

/// Kills the fleet, and each `resume` after it, at a call that the seed chooses, until one gets through.
fn kill_at_random(seed: u64) {
    const STACKS: usize = 5;
    let fleet = Fleet::of(SERVER, STACKS);
    let baseline = fleet.baseline();
    let (mut dice, mut kills) = (Dice(seed), 0);
    let ending = loop {
        let (effect, writes_only) = (*dice.pick(&["hold_before", "hold_after"]), dice.below(2) == 0);
        // It allows more calls after each kill, so that the fleet comes to an end.
        let nth = 1 + dice.below(if writes_only { 12 } else { 120 } + 10 * kills);
        fleet.control("fault", json!({"effect": effect, "writes_only": writes_only, "nth": nth}));
        let is_open = fleet.reply(0, "status")["fleets"] != json!([]);
        match fleet.run_until_held(&words(if is_open { "resume --json" } else { GROW })) {
            Ok(run) => drop(run),
            Err(outcome) => break outcome,
        }
        fleet.control("clear-faults", json!({}));
        baseline.assert_instances_unharmed();
        kills += 1;
        // Work that was already under way may have ended the fleet while one call was held.
        if fleet.source() == after(SERVER) && fleet.reply(0, "status")["fleets"] == json!([]) {
            break fleet.run(&["resume"]);
        }
    };
    fleet.control("clear-faults", json!({}));
    ending.assert_exit(0);
    assert!(kills > 0);
    assert_eq!((fleet.roots("size"), fleet.source()), (json!(vec![16; STACKS]), after(SERVER)));
    for name in &fleet.names {
        assert_eq!(fleet.root(name)["modifications"].as_array().unwrap().len(), 1, "{name}");
        assert_eq!(fleet.stack(name)["template"], after(SERVER), "{name}");
    }
    baseline.assert_promises(&["Server"]);
}

fn play(seeds: std::ops::Range<u64>) {
    each(seeds.map(|seed| (format!("seed {seed}"), seed)), |_, seed| kill_at_random(seed));
}

#[test]
fn killed_at_random_points_it_modifies_each_volume_once() {
    play(0..2);
}

#[test]
#[ignore = "slow"]
fn killed_at_many_more_points_it_modifies_each_volume_once() {
    let first = number("CFN_INPLACE_SEED", 2);
    play(first..first + number("CFN_INPLACE_FLEETS", 12));
}

#[test]
fn an_open_fleet_is_shown_and_cannot_be_started_again() {
    let fleet = Fleet::of(SERVER, 3);
    fleet.kill_midway();
    let status = fleet.reply(0, "status");
    let expected = json!({"app-1": "done", "app-2": "open", "app-3": "not_started"});
    assert_eq!(standings(&json!({"fleet": status["fleets"][0]})), expected);
    assert_mentions(&fleet.run(&["status"]).stdout, &["cfn-inplace resume fleet-"]);
    assert_eq!(fleet.run(&words(GROW)).assert_exit(3).json()["error"]["code"], "run_open");

    // Each stack is an ordinary run.
    assert_eq!(fleet.reply(0, "resume --stack app-2")["run"]["ending"], "finished");
    // No run is open now, but repeating the command would still grow the first two again.
    assert_eq!(fleet.run(&words(&format!("{GROW} --keep-going"))).assert_exit(3).json()["error"]["code"], "run_open");
    let report = fleet.reply(0, "resume");
    assert_eq!(fleet.roots("size"), json!([16, 16, 16]));
    fleet.assert_next_deployment_is_harmless(&report);
}

#[test]
fn abort_undoes_what_is_open_and_starts_nothing() {
    let fleet = Fleet::of(SERVER, 3);
    let baseline = fleet.baseline();
    fleet.kill_midway();
    let report = fleet.reply(1, "abort");
    assert_eq!(standings(&report), json!({"app-1": "done", "app-2": "undone", "app-3": "not_started"}));
    assert_eq!((fleet.roots("size"), fleet.source()), (json!([16, 8, 8]), before(SERVER)));
    baseline.assert_promises(&["Server"]);
    assert_eq!(fleet.reply(0, "resume")["status"], "nothing_to_do");
}

#[test]
fn another_account_cannot_take_it_up() {
    let mut fleet = Fleet::of(SERVER, 3);
    fleet.kill_midway();
    fleet.sandbox.access_key = "sandbox210987654321".into();
    assert_eq!(fleet.reply(3, "resume")["error"]["code"], "wrong_account");
}

#[cfg(unix)]
#[test]
fn ctrl_c_leaves_each_instance_in_its_stack_and_resume_goes_on() {
    let fleet = Fleet::of(SERVER, 5);
    let baseline = fleet.baseline();
    let mut run = fleet.held_at(json!({"effect": "hold_after", "action": "ExecuteChangeSet", "nth": 8}), GROW);
    run.signal("INT");
    fleet.control("release", json!({}));
    let said = run.finish().assert_exit(4).stderr;
    assert!(said.contains("Do not repeat") && !said.contains("command again"), "{said}");
    assert!(fleet.names.iter().all(|name| fleet.stack(name)["resources"]["Server"].is_object()));
    fleet.reply(0, "resume");
    assert_eq!(fleet.roots("size"), json!(vec![16; 5]));
    baseline.assert_promises(&["Server"]);
}

#[cfg(unix)]
#[test]
fn ctrl_c_at_the_first_call_of_resume_says_that_the_fleet_is_open() {
    let fleet = Fleet::of(SERVER, 3);
    fleet.kill_midway();
    let mut run = fleet.held_at(json!({"effect": "hold_after", "action": "GetCallerIdentity"}), "resume --json");
    run.signal("INT");
    fleet.control("release", json!({}));
    assert_eq!(run.finish().assert_exit(4).json()["status"], "open");
    fleet.reply(0, "resume");
    assert_eq!(fleet.roots("size"), json!(vec![16; 3]));
}

#[test]
fn abort_says_what_it_had_to_finish_and_what_it_could_only_close() {
    let fleet = Fleet::of(SERVER, 2);
    drop(fleet.held_at(
        json!({"effect": "hold_after", "action": "ExecuteChangeSet", "nth": 3}),
        "resize --stack app-* --size 16 --yes",
    ));
    fleet.control("clear-faults", json!({}));
    assert_mentions(&fleet.run(&["abort"]).assert_exit(0).stdout, &["Not undone: app-1."]);

    let fleet = Fleet::of(SERVER, 3);
    fleet.kill_midway();
    fleet.settle();
    fleet.cfn("DeleteStack", &[("StackName", "app-2")]).ok();
    fleet.settle();
    let outcome = fleet.run(&["abort"]).assert_exit(1);
    assert_mentions(&outcome.stderr, &["app-2: its run was closed"]);
    assert!(!outcome.stdout.contains("no instance was replaced"), "{}", outcome.stdout);
}
