//! Plays a case: a scenario, the faults that strike it, and what the operator does after each. It knows no step.

use std::collections::BTreeMap;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use serde_json::{Value, json};

use super::effect::Effect::Denial;
use super::effect::{Call, Effect, Fault};
use super::judge::{End, list};
use super::operator::Operator;
use super::scenario::{STACK, Scenario};
use crate::support::{Sandbox, members, text};

pub type Switches = Vec<(String, String)>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Recovery {
    Resume,
    Abort,
    /// The state file is deleted first, in this and the next.
    Recover,
    RecoverAbort,
}

impl Recovery {
    pub const ALL: [Self; 4] = [Self::Resume, Self::Abort, Self::Recover, Self::RecoverAbort];
}

/// The faults that one command meets, and what follows if they stop it.
#[derive(Clone, Debug)]
pub struct Round {
    pub faults: Vec<Fault>,
    /// Whether AWS has finished what it was doing when the operator comes back.
    pub later: bool,
    pub recovery: Recovery,
}

pub struct Case<'a> {
    pub label: String,
    pub scenario: &'a Scenario,
    pub switches: Switches,
    /// How the scenario ends with no fault, under these switches.
    pub clean_end: End,
    pub rounds: Vec<Round>,
}

impl fmt::Display for Case<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.label, self.scenario.name)?;
        self.switches.iter().try_for_each(|(name, position)| write!(f, " {name}={position}"))?;
        for Round { faults, later, recovery } in &self.rounds {
            for Fault { effect, call, times } in faults {
                write!(f, " {effect:?}@{}#{}x{times}", call.action, call.nth)?;
            }
            write!(f, " {}{recovery:?};", if *later { "later " } else { "" })?;
        }
        Ok(())
    }
}

/// A run with no fault.
pub struct Clean {
    pub calls: Vec<Call>,
    pub end: End,
}

pub fn learn(sandbox: &Sandbox, scenario: &Scenario, switches: &[(String, String)]) -> Clean {
    let operator = Operator::new(sandbox, scenario, switches);
    let reply = operator.try_command(&scenario.command_line()).unwrap();
    let mut counts = BTreeMap::new();
    let calls = sandbox.calls().into_iter().map(|call| {
        let nth = *counts.entry(text(&call["action"])).and_modify(|count| *count += 1).or_insert(1);
        Call { action: text(&call["action"]), nth, writes: call["write"] == true }
    });
    let mut calls = Vec::from_iter(calls);
    // Calls that overlap arrive in any order, which must not decide what a seed or a slice plays.
    calls.sort_by(|a, b| (&a.action, a.nth).cmp(&(&b.action, b.nth)));
    let clean = Clean { calls, end: operator.judge.end() };
    let replaces = switches.iter().any(|(_, position)| position == "replaces") && !scenario.becomes.is_empty();
    if replaces && list(&reply["run"]["done"]).all(|step| step != "restore") {
        assert_eq!((&reply["exit_code"], &reply["error"]["code"]), (&json!(1), &json!("rolled_back")));
        assert_eq!(sandbox.stack(STACK)["status"], "UPDATE_ROLLBACK_COMPLETE");
        assert!(matches!(clean.end, End::Undone | End::Behind));
        assert_eq!(reply["next_command"].is_string(), clean.end == End::Behind || !scenario.grown.is_empty());
    } else {
        assert_eq!((&reply["exit_code"], clean.end), (&json!(0), End::Finished), "{} {switches:?}", scenario.name);
    }
    clean
}

/// What a case has been through, which decides what its end may be.
#[derive(Default)]
struct History {
    struck: Vec<Effect>,
    aborted: bool,
    /// The state was lost while the stack had no marker, so nothing records what the run had uploaded.
    traceless: bool,
    /// The last `recover` did not get to its end.
    unrecovered: bool,
    /// The command was given again after a run had ended, so the last report is not about all that was changed.
    started_again: bool,
}

/// Returns how it ended, and whether any fault struck.
fn play(sandbox: &Sandbox, case: &Case) -> (End, bool) {
    let operator = Operator::new(sandbox, case.scenario, &case.switches);
    let start = case.scenario.command_line();
    let calm = Round { faults: Vec::new(), later: false, recovery: Recovery::Resume };
    let mut history = History::default();
    let mut line = start.clone();
    for round in case.rounds.iter().chain([&calm; 4]) {
        let (reply, struck) = attempt(&operator, &line, &round.faults);
        history.struck.extend(&struck);
        let code = reply.as_ref().and_then(|reply| reply["exit_code"].as_u64());
        let reply = reply.unwrap_or_default();
        if line.starts_with("recover") && reply["status"] == "nothing_to_do" {
            history.traceless = true;
            // An update that was under way when the state was lost may have rolled the marker back since.
            operator.judge.note_lost_state();
        }
        if line.starts_with("recover") {
            history.unrecovered = code != Some(0);
        }
        let is_hindered = !struck.iter().all(|effect| effect.passes());
        let never_began = reply["run"].is_null() && code != Some(0);
        if matches!(code, None | Some(4)) || never_began {
            let is_denied_a_look =
                struck.contains(&Denial) && reply["error"].to_string().contains("cannot be compared");
            let has_drifted = reply["error"]["code"] == "drift" && !is_denied_a_look;
            if has_drifted {
                operator.judge.person.put_groups_back(sandbox, &operator.judge.instance);
            }
            assert!(is_hindered || has_drifted, "it stopped for nothing worse than {struck:?}");
            operator.judge.baseline.assert_instances_unharmed();
            if round.later {
                sandbox.settle();
            }
            line = next_command(&operator, round.recovery, &reply, &mut history);
        } else if reply["status"] == "nothing_to_do" && !line.starts_with(&start) && !operator.judge.looks_finished() {
            assert!(!operator.judge.has_marker(), "there is nothing to do, and the marker is in the stack");
            // A modification under way is a refusal, so the operator waits for it.
            sandbox.settle();
            // EC2 would make a new run wait for its snapshot, and the lost run's serves as well.
            let has_snapshot = members(&sandbox.state()["snapshots"]).next().is_some();
            line = format!("{start}{}", if has_snapshot { " --no-snapshot" } else { "" });
            history.started_again = true;
        } else if reply["rest_is_undeployed"] == true && reply["run"]["ending"] == "finished" {
            line.clone_from(&start);
            history.started_again = true;
        } else if let Some(next) = reply["next_command"].as_str().filter(|_| case.clean_end == End::Finished) {
            line = next.to_owned();
        } else {
            return (conclude(&operator, case, &reply, &history), !history.struck.is_empty());
        }
    }
    panic!("the run never ends");
}

/// Runs one command under `faults`, and tells which of them struck.
fn attempt(operator: &Operator, line: &str, faults: &[Fault]) -> (Option<Value>, Vec<Effect>) {
    let sandbox = operator.sandbox;
    for Fault { effect, call, times } in faults {
        let fault = json!({"effect": effect.in_sandbox(), "action": call.action, "nth": call.nth, "times": times});
        sandbox.control("fault", fault);
    }
    let is_abort = line.contains("abort");
    let earlier = if is_abort { sandbox.writes().len() } else { 0 };
    let hindrance = faults.iter().map(|fault| fault.effect).find(|effect| !effect.passes());
    let reply = operator.try_command_under(line, hindrance.unwrap_or(Effect::KillAfter));
    let fired = sandbox.control("faults", json!({}));
    operator.clear_faults();
    if is_abort && !matches!(hindrance, Some(Effect::Person(_))) {
        let lasting = ["ModifyVolume", "AttachVolume", "CreateSnapshot"];
        let writes = sandbox.writes().split_off(earlier);
        assert!(!writes.iter().any(|action| lasting.contains(&action.as_str())), "the abort sent {writes:?}");
    }
    let struck = faults.iter().zip(list(&fired["faults"])).filter(|(_, fired)| fired["fired"] != 0);
    (reply, struck.map(|(fault, _)| fault.effect).collect())
}

fn next_command(operator: &Operator, recovery: Recovery, reply: &Value, history: &mut History) -> String {
    let printed = (reply["exit_code"] == 4).then(|| text(&reply["next_command"]));
    history.aborted |= matches!(recovery, Recovery::Abort | Recovery::RecoverAbort);
    let has_state = std::fs::read_dir(operator.state_directory()).is_ok_and(|mut runs| runs.next().is_some());
    if matches!(recovery, Recovery::Recover | Recovery::RecoverAbort) {
        history.traceless |= !operator.judge.has_marker();
        operator.lose_state();
        // Getting to another machine takes longer than reads lag.
        operator.sandbox.control("end-lag", json!({}));
    }
    let is_elsewhere = !has_state && operator.judge.has_marker();
    match recovery {
        Recovery::Resume if !is_elsewhere => printed.unwrap_or_else(|| format!("resume --stack {STACK}")),
        Recovery::Abort if !is_elsewhere => format!("abort --stack {STACK}"),
        Recovery::Resume | Recovery::Recover => format!("recover --stack {STACK}"),
        Recovery::Abort | Recovery::RecoverAbort => format!("recover --stack {STACK} --abort"),
    }
}

fn conclude(operator: &Operator, case: &Case, reply: &Value, history: &History) -> End {
    // A plain update leaves no run to follow it, so CloudFormation may still be at work after a kill.
    if case.scenario.becomes.is_empty() && reply["status"] == "nothing_to_do" {
        operator.sandbox.settle();
    }
    let is_excused = history.struck.iter().any(|effect| effect.excuses());
    clear_what_is_excused(operator, history);
    // With neither a state file nor a marker, only `recover` looks for a run's change sets.
    if history.traceless && history.unrecovered && list(&operator.sandbox.state()["change_sets"]).next().is_some() {
        assert_eq!(operator.try_command(&format!("recover --stack {STACK}")).unwrap()["status"], "nothing_to_do");
    }
    let end = operator.judge.end();
    assert!(end != End::Behind || case.clean_end == End::Behind, "the template is not true to the instance");
    if let Some(told) = reply["run"]["ending"].as_str().filter(|_| end != End::Behind) {
        let has_undone_only_the_rest =
            history.started_again && case.scenario.rest.is_some() && (told, end) == ("undone", End::Partial);
        assert!(
            has_undone_only_the_rest || told == format!("{end:?}").to_lowercase(),
            "it told {told}, and is {end:?}"
        );
    }
    if !history.aborted && !is_excused {
        assert_eq!(end, case.clean_end);
    }
    if !is_excused && case.clean_end == End::Finished {
        assert_eq!(reply["exit_code"], 0);
    }
    assert_eq!(operator.try_command("resume").unwrap()["status"], "nothing_to_do", "a run is still open");
    end
}

/// What the tool said that it could not delete, and the uploads of a run that nothing records.
fn clear_what_is_excused(operator: &Operator, history: &History) {
    let is_cut_short = !history.struck.iter().all(|effect| effect.passes());
    let state = operator.sandbox.state();
    let is_told = history.struck.contains(&Denial) && operator.has_seen("left behind");
    for object in list(&state["objects"]).filter(|it| !list(&operator.judge.before["objects"]).any(|old| old == *it)) {
        if is_told || history.traceless || is_cut_short && text(object).contains("/preflight/") {
            operator.sandbox.s3("DELETE", &text(object), "").ok();
        }
    }
    for (id, _) in members(&state["volumes"]).filter(|(_, volume)| is_told && volume["attachment"].is_null()) {
        operator.sandbox.ec2("DeleteVolume", &[("VolumeId", id)]).ok();
    }
    for change_set in list(&state["change_sets"]).filter(|_| is_told) {
        operator.sandbox.settle();
        operator.sandbox.cfn("DeleteChangeSet", &[("ChangeSetName", &text(&change_set["id"]))]).ok();
    }
}

/// Gives each core two sandboxes, since a run spends much of its time waiting, and the results in the order of `items`. A panic is `None`.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&Sandbox, &T) -> R + Sync) -> Vec<Option<R>> {
    let (queue, results) = (Mutex::new(items.iter().enumerate()), Mutex::new(BTreeMap::new()));
    let next = || queue.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(2, usize::from) * 2 {
            scope.spawn(|| {
                let sandbox = Sandbox::empty();
                while let Some((n, item)) = next() {
                    let result = catch_unwind(AssertUnwindSafe(|| work(&sandbox, item))).ok();
                    results.lock().unwrap().insert(n, result);
                }
            });
        }
    });
    results.into_inner().unwrap().into_values().collect()
}

/// Plays every case whose description contains `CFN_INPLACE_CASE`, and fails with the list of those that failed.
pub fn play_all(mut cases: Vec<Case>) {
    let filter = std::env::var("CFN_INPLACE_CASE").unwrap_or_default();
    cases.retain(|case| case.to_string().contains(&filter));
    assert!(!cases.is_empty(), "there is no case to play");
    println!("{} cases", cases.len());
    let results = in_parallel(&cases, |sandbox, case| {
        catch_unwind(AssertUnwindSafe(|| play(sandbox, case))).inspect_err(|_| eprintln!("FAILED: {case}\n")).ok()
    });
    let results = Vec::from_iter(results.into_iter().map(Option::flatten));
    let failed = Vec::from_iter(cases.iter().zip(&results).filter(|(_, it)| it.is_none()).map(|it| it.0.to_string()));
    assert!(failed.is_empty(), "{} of {} cases failed:\n{}", failed.len(), cases.len(), failed.join("\n"));
    let count = |end| results.iter().flatten().filter(|(found, _)| *found == end).count();
    let missed = results.iter().flatten().filter(|(_, struck)| !struck).count();
    let (finished, partial, undone) =
        (count(End::Finished), count(End::Partial) + count(End::Behind), count(End::Undone));
    println!("{finished} finished, {partial} partly done, {undone} undone; in {missed} no fault struck");
    // How often a run polls varies a little, so a call of the clean run may not come.
    assert!(missed * 20 <= cases.len(), "no fault struck in {missed} of {} cases", cases.len());
}
