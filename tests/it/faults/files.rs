//! Damaged state, hostile templates, and what must never reach a file or a terminal.

use std::fs;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use super::judge::End;
use super::marker::record;
use super::mishap::{Point, assert_says, killed_after, with};
use super::scenario::{PASSWORD, STACK, TEMPLATE, plain};
use crate::support::Sandbox;
use crate::support::product::Run;

#[test]
fn a_damaged_state_file_sends_nothing_and_the_marker_takes_over() {
    killed_after(&plain(), Point::Release, |operator| {
        let path = operator.run_directory().join("state.json");
        let whole = fs::read_to_string(&path).unwrap();
        let cases = [
            (Vec::new(), "cut short"),
            (whole[..whole.len() / 2].into(), "cut short"),
            (vec![0xff; 64], "UTF-8"),
            (b"[]".into(), "not a cfn-inplace state file"),
            (whole.replacen("\"version\": 1", "\"version\": 2", 1).into(), "needs a newer cfn-inplace"),
            (whole.replace("\"size_gib\": 40", "\"size_gib\": 400").into(), "has been edited"),
        ];
        let calls = operator.sandbox.calls().len();
        for (damaged, reason) in cases {
            fs::write(&path, damaged).unwrap();
            for line in ["resume", "abort", "resume --stack orders-db", "status"] {
                assert_says(&operator.expect_error(line, 3, "bad_state"), &["state.json", reason, "recover --stack"]);
            }
        }
        assert_eq!(operator.sandbox.calls().len(), calls);
        operator.expect_end("recover --stack orders-db", End::Finished);
        assert_eq!(operator.expect_success("resume")["status"], "nothing_to_do");
    });
}

#[test]
fn an_edited_copy_of_the_template_is_not_deployed() {
    killed_after(&plain(), Point::Release, |operator| {
        fs::write(operator.run_directory().join("original.yaml"), TEMPLATE.replace("m7i", "t3")).unwrap();
        assert_says(&operator.expect_stop("resume", 3, "bad_state"), &["missing or edited"]);
        operator.expect_end("recover --stack orders-db", End::Finished);
    });
}

#[test]
fn a_state_directory_that_cannot_be_written_stops_the_run_before_it_starts() {
    with(&plain(), |operator| {
        let line = "resize --stack orders-db --size 40 --state-dir deployed.yaml/runs";
        assert_says(&operator.expect_stop(line, 3, "bad_state"), &["cannot write", "--state-dir"]);
    });
}

#[test]
fn nothing_is_sent_once_it_cannot_be_recorded() {
    for point in Point::OPEN {
        with(&plain(), |operator| {
            let run = operator.hold("hold_after", point);
            // Permissions would not stop root, and a full disk takes root to arrange.
            let (directory, away) = (operator.run_directory(), operator.sandbox.home().join("away"));
            fs::rename(&directory, &away).unwrap();
            let sent = operator.sandbox.writes();
            operator.sandbox.control("release", json!({}));
            let reply = run.finish().assert_exit(4).json();
            assert_says(&reply, &["cannot write", "cfn-inplace resume"]);
            assert_eq!(operator.sandbox.writes(), sent);
            operator.clear_faults();
            fs::rename(&away, &directory).unwrap();
            operator.expect_end("resume", End::Finished);
        });
    }
}

fn files_in(directory: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

#[test]
fn secrets_reach_no_file_log_or_marker() {
    const KEYS: [(&str, &str); 2] = [("AWS_SECRET_ACCESS_KEY", "the-secret-key"), ("AWS_SESSION_TOKEN", "the-token")];
    with(&plain(), |operator| {
        let sandbox = operator.sandbox;
        let mut seen = Vec::new();
        let mut run = |line: &str, exit| {
            let mut command = sandbox.command(&["-vv", "--yes"]);
            let run = Run::start(command.args(line.split(' ')).envs(KEYS).env("RUST_LOG", "trace"));
            let outcome = run.finish().assert_exit(exit);
            seen.extend([outcome.stdout, outcome.stderr]);
            seen.extend(files_in(sandbox.home()).iter().map(|path| fs::read_to_string(path).unwrap()));
        };
        run("resize --stack orders-db --size 40 --plan-out plan.json", 0);
        sandbox.control("fail-operation", json!({"skip": 2}));
        run("resize --stack orders-db --size 40 --json", 4);
        let marker = record(operator).to_string();
        sandbox.control("drift", json!({"id": operator.judge.instance, "user_data": STANDARD.encode(PASSWORD)}));
        run("resume", 4);
        sandbox.deploy(STACK, TEMPLATE, &[("Password", PASSWORD)]);
        run("resume", 4);
        run("status --json", 0);
        seen.push(marker);

        assert!(
            seen.iter().any(|text| text.contains("request id")) && seen.iter().any(|text| text.contains("#!/bin/sh"))
        );
        let encoded = [PASSWORD, &format!("set-password {PASSWORD}")].map(|text| STANDARD.encode(text));
        for secret in [PASSWORD, &encoded[0], &encoded[1], KEYS[0].1, KEYS[1].1] {
            assert_eq!(seen.iter().find(|text| text.contains(secret)), None, "{secret}");
        }
        #[cfg(unix)]
        for path in files_in(&operator.state_directory()).iter().filter(|path| !path.ends_with("lock")) {
            let mode = std::os::unix::fs::PermissionsExt::mode(&fs::metadata(path).unwrap().permissions());
            assert_eq!(mode & 0o077, 0, "{}", path.display());
        }
    });
}

#[test]
fn control_characters_do_not_reach_the_terminal() {
    const HOSTILE: &str = "x\u{9b}2J\rDone\u{7f}\u{202e}";
    const ESCAPE: &str = "x\u{1b}]0;title\u{7}";
    with(&plain(), |operator| {
        let sandbox = operator.sandbox;
        let check = |args: &[&str]| {
            let outcome = sandbox.run(args);
            let shown = outcome.stdout + &outcome.stderr;
            let is_raw = |c: char| c.is_control() && c != '\n' || c == '\u{202e}';
            assert!(!shown.contains(is_raw), "{args:?}: {shown:?}");
            assert!(shown.contains("2J") || shown.contains("title"), "{args:?} does not show it at all: {shown}");
        };
        for format in ["--verbose", "--json"] {
            sandbox.control("fail-operation", json!({"reason": HOSTILE}));
            check(&["resize", "--stack", STACK, "--size", "40", "--yes", format]);
            check(&["resize", "--stack", STACK, "--size", "40", "--resource", ESCAPE, format]);
            check(&["resize", "--stack", STACK, "--size", "40", "--template", ESCAPE, format]);
            check(&["resize", "--stack", HOSTILE, "--size", "40", format]);
            check(&["resize", "--size", HOSTILE, format]);
            check(&["resume", ESCAPE, format]);
        }
    });
}

#[test]
fn a_template_beyond_the_limits_is_refused_before_aws_is_asked() {
    let laughs = (1..12).map(|n| format!("l{n}: &l{n} [{}]\n", vec![format!("*l{}", n - 1); 9].join(", ")));
    let cases = [
        (format!("Description: {}\n", "x".repeat(5 << 20)), "MiB"),
        (format!("Resources: {}", "[".repeat(100_000)), "100"),
        ("{\"Resources\": ".repeat(100_000), "100"),
        (format!("Resources:\n{}x\n", "- ".repeat(100_000)), "100"),
        (format!("l0: &l0 lol\n{}", String::from_iter(laughs)), "limit"),
    ];
    let sandbox = Sandbox::empty();
    for (template, limit) in cases {
        fs::write(sandbox.home().join("hostile.yaml"), template).unwrap();
        let outcome =
            sandbox.run(&["resize", "--stack", STACK, "--size", "40", "--template", "hostile.yaml", "--json"]);
        assert_says(&outcome.assert_exit(3).json(), &["hostile.yaml", limit]);
    }
    assert!(sandbox.calls().is_empty());
}
