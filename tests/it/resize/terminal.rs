//! Questions and Ctrl-C, through a pseudo-terminal of 80 by 24.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rexpect::process::WaitStatus;
use rexpect::session::{PtySession, spawn_with_options};
use serde_json::json;

use super::fixtures::{SERVER, holder};
use super::scene::{ROOT, Scene, assert_mentions, before, each, words};
use super::stopping::{RESIZE, scene, wait_until};
use crate::support::Sandbox;

pub const COLUMNS: u16 = 80;
pub const ROWS: u16 = 24;

pub struct Terminal(PtySession);

impl Terminal {
    pub fn open(sandbox: &Sandbox, line: &str) -> Self {
        Self::running(sandbox.command(&words(line)))
    }

    pub fn running(mut command: Command) -> Self {
        command.stdin(Stdio::inherit()).env("TERM", "xterm").env("NO_COLOR", "1");
        let size = libc::winsize { ws_row: ROWS, ws_col: COLUMNS, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: `ioctl` may be called between fork and exec, and only reads `size`.
        unsafe {
            command.pre_exec(move || {
                libc::ioctl(libc::STDIN_FILENO, libc::TIOCSWINSZ, &size);
                Ok(())
            })
        };
        let options = rexpect::reader::Options::new().timeout_ms(Some(30_000));
        Self(spawn_with_options(command, options).unwrap())
    }

    /// Waits for `phrase`, and gives what came before it.
    #[track_caller]
    pub fn see(&mut self, phrase: &str) -> String {
        self.0.exp_string(phrase).unwrap()
    }

    /// Types `keys` and Enter once `phrase` is shown.
    #[track_caller]
    pub fn answer(&mut self, phrase: &str, keys: &str) -> String {
        let shown = self.see(phrase);
        self.0.send(&format!("{keys}\r")).unwrap();
        self.0.flush().unwrap();
        shown
    }

    /// Answers the question that follows a plan, and gives the plan and the question.
    #[track_caller]
    pub fn confirm(&mut self, keys: &str) -> String {
        self.see("Plan for");
        format!("Plan for{}", self.answer("(y/n)", keys))
    }

    fn interrupt(&mut self) {
        self.0.send_control('c').unwrap();
    }

    /// Gives the rest of the output.
    #[track_caller]
    pub fn exits(mut self, code: i32) -> String {
        let rest = self.0.exp_eof().unwrap();
        let status = self.0.process().wait().unwrap();
        assert!(matches!(status, WaitStatus::Exited(_, found) if found == code), "{status:?} after:\n{rest}");
        rest
    }
}

#[test]
fn enter_alone_does_not_go_ahead() {
    let scene = Scene::new(SERVER);
    let mut terminal = Terminal::open(&scene, "resize --stack web --size 16");
    terminal.confirm("");
    let ending = terminal.exits(3);
    assert_mentions(&ending, &["Cancelled. Nothing was changed."]);
    assert!(!ending.contains("Error"), "{ending}");
    assert_eq!(scene.operations(), 0);
}

#[test]
fn a_refusal_that_an_answer_lifts_becomes_a_question() {
    let cases = [
        ("Go on", ("  CDKMetadata: {Type: AWS::CDK::Metadata}\n".to_owned(), "y")),
        ("source file", (holder("Note", "é"), "web.yaml")),
        ("Bucket for", (format!("# {}\n", "-".repeat(52_000)), "deployments")),
    ];
    each(cases, |question, (more, keys)| {
        let scene = Scene::new(&format!("{SERVER}{more}"));
        scene.save("web.yaml", before(&scene.fixture));
        let mut terminal = Terminal::open(&scene, "resize --stack web --size 16");
        terminal.answer(question, keys);
        terminal.confirm("y");
        terminal.exits(0);
        scene.assert_edited();
    });
}

#[test]
fn one_ctrl_c_stops_with_the_instance_in_its_stack() {
    each([("during protect", (1, 4, "resume")), ("during release", (2, 1, RESIZE))], |_, (nth, exit, next)| {
        let scene = scene();
        let baseline = scene.baseline();
        scene.hold("ExecuteChangeSet", nth);
        let mut terminal = Terminal::open(&scene, RESIZE);
        wait_until(|| scene.is_holding());
        terminal.interrupt();
        terminal.see("Stopping");
        scene.control("release", json!({}));
        assert_mentions(&terminal.exits(exit), &["stopped at your request"]);
        assert_eq!(scene.disk(ROOT)["size"], 8);
        scene.run(&words(next)).assert_exit(0);
        baseline.assert_promises(&["Server"]);
        scene.assert_edited();
    });
}

#[test]
fn a_second_ctrl_c_leaves_at_once() {
    let scene = scene();
    let baseline = scene.baseline();
    scene.hold("ModifyVolume", 2);
    let mut terminal = Terminal::open(&scene, RESIZE);
    wait_until(|| scene.is_holding());
    terminal.interrupt();
    terminal.see("Stopping");
    terminal.interrupt();
    assert_mentions(&terminal.exits(4), &["cfn-inplace resume"]);
    scene.control("clear-faults", json!({}));
    scene.run(&["resume"]).assert_exit(0);
    baseline.assert_promises(&["Server"]);
    scene.assert_edited();
}
