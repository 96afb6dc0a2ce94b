//! What the tests of one particular mishap share: stopping a run at a chosen point, and checking single commands.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::judge::{End, list};
use super::operator::{Operator, arguments};
use super::scenario::{STACK, Scenario};
use crate::support::product::Run;
use crate::support::{Sandbox, members, text};

const CHANGING_CALLS: [&str; 3] = ["ExecuteChangeSet", "UpdateStack", "ModifyVolume"];

/// The changing calls of a resize of one volume, in order.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Point {
    Protect = 1,
    Release,
    Modify,
    Import,
    Restore,
}

impl Point {
    /// After each of these the marker is in the stack.
    pub const OPEN: [Self; 4] = [Self::Protect, Self::Release, Self::Modify, Self::Import];
}

/// Gives `test` an operator with `scenario` deployed.
pub fn with(scenario: &Scenario, test: impl FnOnce(&Operator)) {
    test(&Operator::new(&Sandbox::empty(), scenario, &[]));
}

/// As `with`, after the scenario's command was killed just after `point`.
pub fn killed_after(scenario: &Scenario, point: Point, test: impl FnOnce(&Operator)) {
    with(scenario, |operator| {
        operator.kill_after(point);
        test(operator);
    });
}

/// An error's message, details and hints as one text.
pub fn said(reply: &Value) -> String {
    let error = &reply["error"];
    let lines = [&error["message"]].into_iter().chain(list(&error["details"])).chain(list(&error["hints"]));
    Vec::from_iter(lines.map(text)).join("\n")
}

#[track_caller]
pub fn assert_says(reply: &Value, phrases: &[&str]) {
    let said = said(reply);
    phrases.iter().for_each(|phrase| assert!(said.contains(phrase), "no \"{phrase}\" in:\n{said}"));
}

/// The commands among an error's hints.
pub fn commands(reply: &Value) -> Vec<String> {
    list(&reply["error"]["hints"]).filter_map(|hint| Some(hint.as_str()?.strip_prefix("$ ")?.to_owned())).collect()
}

impl Operator<'_> {
    /// Starts the scenario's command, and gives it while the call at `point` is held.
    pub fn hold(&self, effect: &str, point: Point) -> Run {
        let sandbox = self.sandbox;
        for action in CHANGING_CALLS {
            sandbox.control("fault", json!({"effect": effect, "action": action, "writes_only": true, "times": 0}));
        }
        let run = Run::start(sandbox.command(&[]).args(arguments(&self.scenario.command_line())));
        for n in 1..=point as usize {
            if n > 1 {
                sandbox.control("release", json!({}));
            }
            let started = Instant::now();
            while !members(&sandbox.control("faults", json!({}))["held"]).any(|(_, call)| call["released"] == false) {
                assert!(started.elapsed() < Duration::from_secs(60), "it never came to {point:?}");
                std::thread::sleep(Duration::from_millis(10));
            }
        }
        run
    }

    pub fn kill_after(&self, point: Point) {
        drop(self.hold("hold_after", point));
        self.note(&format!("(killed after {point:?})"));
        self.clear_faults();
        self.sandbox.settle();
    }

    /// Runs a command that must end with `exit` and the error `code`.
    #[track_caller]
    pub fn expect_error(&self, line: &str, exit: u8, code: &str) -> Value {
        let reply = self.try_command(line).unwrap();
        assert_eq!((&reply["exit_code"], &reply["error"]["code"]), (&json!(exit), &json!(code)));
        reply
    }

    /// As `expect_error`, for a command that must write nothing to AWS.
    #[track_caller]
    pub fn expect_stop(&self, line: &str, exit: u8, code: &str) -> Value {
        let earlier = self.sandbox.writes();
        let reply = self.expect_error(line, exit, code);
        assert_eq!(self.sandbox.writes(), earlier);
        reply
    }

    #[track_caller]
    pub fn expect_success(&self, line: &str) -> Value {
        let reply = self.try_command(line).unwrap();
        assert_eq!(reply["exit_code"], 0);
        reply
    }

    /// Runs a command that must succeed, and leave every promise kept at `end`.
    #[track_caller]
    pub fn expect_end(&self, line: &str, end: End) -> Value {
        let reply = self.expect_success(line);
        assert_eq!(self.judge.end(), end);
        reply
    }

    /// Runs a script that uses the AWS CLI, while the sandbox ends whatever it waits for at once.
    pub fn shell(&self, directory: &std::path::Path, script: &str) {
        let mut shell = self.sandbox.client("sh");
        let run = Run::start(shell.args(["-euc", script]).current_dir(directory));
        std::thread::scope(|scope| {
            let script = scope.spawn(|| run.finish());
            while !script.is_finished() {
                self.sandbox.settle();
                std::thread::sleep(Duration::from_millis(50));
            }
            script.join().unwrap().assert_exit(0);
        });
    }

    pub fn stored_template(&self) -> String {
        text(&self.sandbox.stack(STACK)["template"])
    }

    pub fn volume_id(&self, device: &str) -> String {
        text(&self.sandbox.volume(&self.judge.instance, device)["id"])
    }

    pub fn run_directory(&self) -> std::path::PathBuf {
        std::fs::read_dir(self.state_directory()).unwrap().next().unwrap().unwrap().path()
    }
}
