//! One fault in each run, at each call of a clean run in turn.

use serde_json::json;

use std::sync::LazyLock;

use super::driver::{Case, Clean, Recovery, Round, Switches, in_parallel, learn, play_all};
use super::effect::{Call, Effect, Fault};
use super::operator::{Operator, arguments};
use super::random::number;
use super::scenario::{self, PASSWORD, STACK, Scenario};
use crate::support::Sandbox;

/// A scenario under one position of the switches, and its clean run there.
pub struct Course {
    pub scenario: Scenario,
    pub switches: Switches,
    pub clean: Clean,
}

/// The calls that get a fault.
#[derive(Clone, Copy, PartialEq)]
enum At {
    AnyCall,
    Writes,
}

impl Course {
    fn learn_all(scenarios: &[Scenario], positions: &[Switches]) -> Vec<Self> {
        let settings = scenarios.iter().flat_map(|it| positions.iter().map(|at| (it.clone(), at.clone())));
        let settings = Vec::from_iter(settings);
        let cleans = in_parallel(&settings, |sandbox, (scenario, switches)| learn(sandbox, scenario, switches));
        let course = |((scenario, switches), clean): ((Scenario, Switches), Option<Clean>)| Self {
            clean: clean.unwrap_or_else(|| panic!("the clean run of {} fails under {switches:?}", scenario.name)),
            scenario,
            switches,
        };
        settings.into_iter().zip(cleans).map(course).collect()
    }

    pub fn case(&self, label: String, rounds: Vec<Round>) -> Case<'_> {
        Case { label, scenario: &self.scenario, switches: self.switches.clone(), clean_end: self.clean.end, rounds }
    }

    /// Each effect at each call, or at each write, with its number. The numbers of one effect, and those of one
    /// call, run through every remainder, so a choice that is made by number takes turns in both.
    fn faults(&self, at: At) -> impl Iterator<Item = (usize, Fault)> {
        let calls = self.clean.calls.iter().filter(move |call| call.writes || at == At::AnyCall);
        calls.enumerate().flat_map(|(c, call)| {
            let effects = Effect::ALL.into_iter().enumerate().filter(|(_, effect)| effect.suits(call));
            effects.map(move |(e, effect)| (c + e, Fault::new(effect, call)))
        })
    }

    fn single(&self, fault: Fault, turn: usize) -> Case<'_> {
        let round = Round { faults: vec![fault], later: turn / 4 % 2 == 1, recovery: Recovery::ALL[turn % 4] };
        self.case(String::new(), vec![round])
    }

    fn rotating(&self, at: At) -> impl Iterator<Item = Case<'_>> {
        self.faults(at).map(|(turn, fault)| self.single(fault, turn))
    }

    /// Every recovery, at once and later, after each fault that can stop a run.
    fn exhaustive(&self) -> impl Iterator<Item = Case<'_>> {
        self.faults(At::AnyCall).flat_map(move |(_, fault)| {
            (0..if fault.effect.passes() { 1 } else { 8 }).map(move |turn| self.single(fault.clone(), turn))
        })
    }
}

pub static UNDER_DEFAULTS: LazyLock<Vec<Course>> = LazyLock::new(|| Course::learn_all(&scenario::all(), &[Vec::new()]));
pub static UNDER_SWITCHES: LazyLock<Vec<Course>> = LazyLock::new(|| {
    let positions = Sandbox::empty().other_switch_positions().into_iter().map(|position| vec![position]);
    Course::learn_all(&scenario::all(), &Vec::from_iter(positions))
});

/// Every `step`th case, from the seed on. With a prime step, a slice has every effect and every recovery.
fn slice<'a>(cases: impl Iterator<Item = Case<'a>>, step: u64) -> Vec<Case<'a>> {
    let step = number("CFN_INPLACE_STEP", step);
    cases.skip((number("CFN_INPLACE_SEED", 0) % step) as usize).step_by(step as usize).collect()
}

#[test]
fn a_slice_of_the_faults_at_writes_is_survived() {
    let replacing = Course::learn_all(&scenario::all()[..1], &[vec![("swap_execution".into(), "replaces".into())]]);
    play_all(slice(UNDER_DEFAULTS.iter().chain(&replacing).flat_map(|course| course.rotating(At::Writes)), 59));
}

#[test]
#[ignore = "takes minutes"]
fn a_fault_at_any_call_is_survived() {
    if std::env::var_os("CFN_INPLACE_EVERY_CASE").is_some() {
        return play_all(UNDER_DEFAULTS.iter().flat_map(Course::exhaustive).collect());
    }
    let cases = UNDER_DEFAULTS
        .iter()
        .enumerate()
        .flat_map(|(n, course)| course.rotating(if n == 0 { At::AnyCall } else { At::Writes }));
    play_all(slice(cases, 7));
}

#[test]
#[ignore = "takes minutes"]
fn faults_under_every_switch_are_survived() {
    if std::env::var_os("CFN_INPLACE_EVERY_CASE").is_some() {
        return play_all(UNDER_SWITCHES.iter().flat_map(Course::exhaustive).collect());
    }
    play_all(slice(UNDER_SWITCHES.iter().flat_map(|course| course.rotating(At::Writes)), 211));
}

/// Deploys the template from before the run, with one more resource, just after `call`.
fn deploy_old_template_after(sandbox: &Sandbox, scenario: &Scenario, call: &Call) {
    let operator = Operator::new(sandbox, scenario, &[]);
    let old =
        scenario.template.as_ref().unwrap().replace("Resources:\n", "Resources:\n  Later: {Type: AWS::SNS::Topic}\n");
    sandbox.control("fault", json!({"effect": "hold_after", "action": call.action, "nth": call.nth}));
    let line = arguments(&scenario.command_line());
    let Ok(run) = sandbox.run_until_held(&Vec::from_iter(line.iter().map(String::as_str))) else { return };
    sandbox.settle();
    let deploy = || drop(sandbox.try_deploy(STACK, &old, &[("Password", PASSWORD)], &[]));
    deploy();
    sandbox.control("release", json!({}));
    run.finish();
    sandbox.settle();
    deploy();

    let instance = sandbox.instance(&operator.judge.instance);
    assert_eq!(
        json!([instance["state"], instance["terminations"]]),
        json!(["running", 0]),
        "{} after {call:?}",
        scenario.name
    );
}

#[test]
#[ignore = "takes a minute"]
fn the_old_template_terminates_nothing_between_any_two_steps() {
    let courses = UNDER_DEFAULTS.iter().filter(|course| course.scenario.template.is_some());
    let mut cases = Vec::new();
    for course in courses {
        let changes =
            course.clean.calls.iter().filter(|call| {
                call.writes && !call.action.ends_with("eChangeSet") || call.action == "ExecuteChangeSet"
            });
        cases.extend(changes.map(|call| (&course.scenario, call)));
    }
    assert!(cases.len() > 50);
    let results = in_parallel(&cases, |sandbox, (scenario, call)| deploy_old_template_after(sandbox, scenario, call));
    assert!(results.iter().all(Option::is_some));
}
