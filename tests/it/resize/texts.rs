//! What people read.

use regex::Regex;
use serde_json::json;

use super::fixtures::HOW_TO;
use super::scene::{ROOT, Scene, assert_mentions, words};
use super::stopping::RESIZE;
use crate::support::offline;
use crate::support::product::Run;

impl Scene {
    /// Stdout and stderr, without what differs from run to run.
    fn transcript(&self, exit: i32, line: &str) -> String {
        let outcome = self.run(&words(line)).assert_exit(exit);
        let mut shown = format!("--- stderr\n{}--- stdout\n{}", outcome.stderr, outcome.stdout);
        assert!(!shown.contains('\x1b'), "escape codes off a terminal");
        shown = shown.replace(self.home().to_str().unwrap(), "~");
        let varying = [
            (r"\b(i-|vol-?|ami-)[0-9a-f]{17}", "$1…"),
            (r"\d{4}-\d\d-\d\d[T ][\d:.]+(Z| UTC)?", "TIME"),
            (r"\d{8}-\d{4,6}-[0-9a-z]+", "RUN"),
            (r"in [\d.]+ s\b", "in … s"),
            (r"[0-9a-f]{8}-[0-9a-f-]{27}", "ID"),
        ];
        varying
            .iter()
            .fold(shown, |shown, (pattern, mask)| Regex::new(pattern).unwrap().replace_all(&shown, *mask).into())
    }
}

#[test]
fn a_plan_and_a_run() {
    let scene = Scene::new(HOW_TO);
    insta::assert_snapshot!("plan", scene.transcript(0, &format!("{RESIZE} --dry-run")));
    let run = scene.transcript(0, RESIZE);
    assert_mentions(&run, &["protect: done", "Server IMPORT_COMPLETE", "verify: done"]);
    insta::assert_snapshot!("report", run.split_once("--- stdout\n").unwrap().1);
}

#[test]
fn refusals() {
    let scene = Scene::new(HOW_TO);
    let shrink = scene.transcript(3, "resize --stack web --size 4 --yes");
    let device = scene.transcript(3, &format!("{RESIZE} --device sdf"));
    scene.control("drift", json!({"id": scene.id("Server"), "instance_type": "m7i.large"}));
    insta::assert_snapshot!("refusals", shrink + &device + &scene.transcript(3, RESIZE));
}

#[test]
fn a_refused_modification() {
    let scene = Scene::new(HOW_TO);
    scene.control("volume", json!({"id": scene.disk(ROOT)["id"], "used": 4}));
    insta::assert_snapshot!("refused_modification", scene.transcript(1, RESIZE).split_once("Error: ").unwrap().1);
}

#[test]
fn the_status_of_an_open_run() {
    let scene = Scene::new(HOW_TO);
    scene.kill_after("release", RESIZE);
    insta::assert_snapshot!("status", scene.transcript(0, "status"));
}

#[test]
fn the_demo_needs_no_account_and_leaves_nothing() {
    let home = tempfile::tempdir().unwrap();
    let reply = Run::start(offline(home.path()).args(["demo", "--yes", "--json"])).finish().assert_exit(0).json();
    assert_eq!(reply["status"], "done");
    assert_mentions(&reply["edits"]["template_diff"], &["Default: 40", "ImageId: ami-"]);
    assert_eq!(home.path().read_dir().unwrap().count(), 0);
}
