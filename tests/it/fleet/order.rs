//! The canary, the concurrency, and what a failure stops.

use serde_json::json;

use super::*;
use crate::resize::scene::assert_mentions;
use crate::resize::stopping::wait_until;

/// The most runs that were open at once, and whether the first was alone to its end.
fn overlap(calls: &[Value]) -> (usize, bool) {
    let updates = calls.iter().filter(|call| ["ExecuteChangeSet", "UpdateStack"].contains(&&*text(&call["action"])));
    let name = |call: &Value| {
        regex::Regex::new(r"app-\d+").unwrap().find(&call["params"].to_string()).unwrap().as_str().to_owned()
    };
    let stacks = Vec::from_iter(updates.map(name));
    let open_at = |at: usize| {
        std::collections::BTreeSet::from_iter(stacks[..=at].iter().filter(|stack| stacks[at..].contains(stack))).len()
    };
    ((0..stacks.len()).map(open_at).max().unwrap(), stacks[..4] == ["app-1"; 4])
}

#[test]
fn the_first_stack_goes_alone_and_then_as_many_as_asked() {
    let fleet = Fleet::new(6);
    let baseline = fleet.baseline();
    fleet.control("fault", json!({"effect": "hold_after", "action": "ExecuteChangeSet", "nth": 5, "times": 3}));
    let run = fleet.run_until_held(&words(&format!("{TO_GP3} --concurrency 3 --yes"))).unwrap();
    wait_until(|| members(&fleet.control("faults", json!({}))["held"]).count() == 3);
    fleet.control("release", json!({}));
    let outcome = run.finish().assert_exit(0);

    assert_eq!(overlap(&fleet.calls()), (3, true));
    assert_mentions(&outcome.stderr, &["app-1: done (1 of 6)", "app-6: import", "(6 of 6)"]);
    assert_eq!(fleet.roots("volume_type"), json!(vec!["gp3"; 6]));
    baseline.assert_promises(&["Server"]);
    assert_eq!(fleet.reply(0, TO_GP3)["status"], "nothing_to_do");
}

#[test]
fn a_failure_stops_new_starts_and_resume_tries_it_again() {
    let fleet = Fleet::new(3);
    let baseline = fleet.baseline();
    fleet.spend_modifications("app-1", 4);
    let stopped = json!({"app-1": "failed", "app-2": "not_started", "app-3": "not_started"});
    assert_eq!(standings(&fleet.reply(4, &format!("{TO_GP3} --template {TEMPLATE} --write"))), stopped);
    assert_eq!(standings(&fleet.reply(4, "resume")), stopped);
    assert_eq!(fleet.source(), before(&gp2_server()));
    baseline.assert_promises(&["Server"]);

    fleet.spend_modifications("app-1", 0);
    let report = fleet.reply(0, "resume");
    assert_eq!(fleet.roots("volume_type"), json!(vec!["gp3"; 3]));
    baseline.assert_promises(&["Server"]);
    fleet.assert_next_deployment_is_harmless(&report);
}

#[test]
fn past_a_failure_the_template_is_not_written_and_the_printed_command_catches_up() {
    let fleet = Fleet::new(3);
    let baseline = fleet.baseline();
    fleet.spend_modifications("app-2", 4);
    let report = fleet.reply(1, &format!("{TO_GP3} --keep-going --template {TEMPLATE} --write"));
    assert_eq!(standings(&report), json!({"app-1": "done", "app-2": "failed", "app-3": "done"}));
    assert_eq!(fleet.source(), before(&gp2_server()), "the edit would replace the instance of app-2");

    fleet.spend_modifications("app-2", 0);
    let again = text(&report["fleet"]["stacks"][1]["equivalent_command"]);
    fleet.run(&words(&again)[1..]).assert_exit(0);
    assert_eq!(fleet.roots("volume_type"), json!(vec!["gp3"; 3]));
    baseline.assert_promises(&["Server"]);
}

#[test]
fn a_stack_that_is_deployed_while_it_waits_is_not_changed_on_the_old_plan() {
    let fleet = Fleet::new(2);
    fleet.control("fault", json!({"effect": "hold_after", "action": "ExecuteChangeSet"}));
    let run = fleet.run_until_held(&words(&format!("{TO_GP3} --yes --json"))).unwrap();
    let theirs = before(&gp2_server()) + "  Topic: {Type: 'AWS::SNS::Topic'}\n";
    fleet.deploy("app-2", &theirs, &[]);
    fleet.control("release", json!({}));
    assert_eq!(standings(&run.finish().assert_exit(1).json()), json!({"app-1": "done", "app-2": "refused"}));
    assert_eq!(fleet.stack("app-2")["template"], theirs);
}
