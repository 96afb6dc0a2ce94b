//! Someone at the keyboard: types commands, kills them, and loses state files. All that they see is kept.

use std::cell::RefCell;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::effect::Effect;
use super::judge::Judge;
use super::scenario::Scenario;
use crate::support::Sandbox;
use crate::support::product::{Outcome, Run};

pub struct Operator<'a> {
    pub sandbox: &'a Sandbox,
    pub scenario: &'a Scenario,
    pub judge: Judge<'a>,
    transcript: RefCell<String>,
}

impl<'a> Operator<'a> {
    pub fn new(sandbox: &'a Sandbox, scenario: &'a Scenario, switches: &[(String, String)]) -> Self {
        scenario.set_up(sandbox, switches);
        let operator = Self { sandbox, scenario, judge: Judge::new(sandbox, scenario), transcript: RefCell::default() };
        operator.lose_state();
        operator
    }

    /// The command's JSON, or `None` if a fault held one of its calls and it was killed there.
    pub fn try_command(&self, line: &str) -> Option<Value> {
        self.try_command_under(line, Effect::KillAfter)
    }

    /// `effect` says what happens while a call is held.
    pub fn try_command_under(&self, line: &str, effect: Effect) -> Option<Value> {
        let words = arguments(line);
        let ended = match (self.sandbox.run_until_held(&Vec::from_iter(words.iter().map(String::as_str))), effect) {
            (Err(outcome), _) => Some(outcome),
            (Ok(run), Effect::Signal(name)) => self.interrupt(run, name),
            (Ok(run), Effect::Person(act)) => {
                self.judge.person.act(act, self.sandbox, &self.judge);
                self.sandbox.control("release", json!({}));
                Some(run.finish())
            }
            (Ok(_), _) => None,
        };
        ended.map(|outcome| self.read(line, &outcome)).or_else(|| {
            self.note(&format!("$ {line}\n(killed)"));
            None
        })
    }

    /// `None` if it was still planning, and left at once.
    fn interrupt(&self, mut run: Run, signal: &str) -> Option<Outcome> {
        run.signal(signal);
        let (was_planning, earlier) = (run.has_ended(), self.sandbox.writes().len());
        self.sandbox.control("release", json!({}));
        let outcome = run.finish();
        if was_planning {
            assert_eq!(self.read(signal, &outcome.assert_exit(130))["status"], "interrupted");
            return None;
        }
        let writes = self.sandbox.writes().split_off(earlier);
        let irreversible = ["ModifyVolume", "AttachVolume", "SendCommand"];
        assert!(!writes.iter().any(|action| irreversible.contains(&action.as_str())), "after the signal: {writes:?}");
        let reply = outcome.json();
        if reply["error"]["code"] == "interrupted" {
            assert_ne!(reply["run"]["outside_stack"], true, "it stopped with the instance outside");
        }
        Some(outcome)
    }

    fn read(&self, line: &str, outcome: &Outcome) -> Value {
        let lines = Vec::from_iter(outcome.stderr.lines());
        let last = lines[lines.len().saturating_sub(12)..].join("\n");
        self.note(&format!("$ {line}\n{last}\n(exit {})", outcome.code));
        let reply = outcome.json();
        self.note(&format!("(warnings {})", reply["warnings"]));
        assert_eq!(reply["exit_code"], outcome.code);
        assert_ne!(reply["error"]["code"], "internal");
        reply
    }

    /// The transcript is printed if the test fails.
    pub fn note(&self, text: &str) {
        *self.transcript.borrow_mut() += &format!("{text}\n");
    }

    pub fn state_directory(&self) -> PathBuf {
        self.sandbox.home().join("state")
    }

    pub fn lose_state(&self) {
        if self.state_directory().exists() {
            self.judge.note_lost_state();
            std::fs::remove_dir_all(self.state_directory()).unwrap();
        }
    }

    pub fn clear_faults(&self) {
        self.sandbox.control("clear-faults", json!({}));
    }

    pub fn has_seen(&self, words: &str) -> bool {
        self.transcript.borrow().contains(words)
    }
}

impl Drop for Operator<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.transcript.borrow());
        }
    }
}

/// `line` may be a command as the tool printed it.
pub fn arguments(line: &str) -> Vec<String> {
    let mut words = shlex::split(line.trim_start_matches("cfn-inplace ")).unwrap();
    if !line.contains("--timeout") {
        words.push("--timeout=30".into());
    }
    words.extend(["--json".into(), "--yes".into()]);
    words
}
