//! A run that stops can be finished or undone.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::fixtures::{ATTACHMENT, SERVER, by_parameter};
use super::scene::{ROOT, Scene, after, assert_mentions, before, each, words};
use crate::support::product::{PATIENCE, Run};

pub const RESIZE: &str = "resize --stack web --size +8 --yes";

/// Each step, and the call that comes first after it.
const STEPS: [(&str, (&str, u32)); 6] = [
    ("nothing", ("CreateChangeSet", 1)),
    ("protect", ("CreateChangeSet", 2)),
    ("release", ("ModifyVolume", 2)),
    ("modify", ("ExecuteChangeSet", 3)),
    ("import", ("CreateChangeSet", 5)),
    ("restore", ("DescribeVolumes", 1)),
];

pub fn scene() -> Scene {
    Scene::new(&(by_parameter("{Type: Number, Default: <<8|16>>}") + ATTACHMENT))
}

impl Scene {
    pub fn hold(&self, action: &str, nth: u32) {
        self.control("fault", json!({"effect": "hold_before", "action": action, "nth": nth}));
    }

    /// Runs `line` until `step` is done, and kills it.
    pub fn kill_after(&self, step: &str, line: &str) {
        let (_, (action, nth)) = STEPS.into_iter().find(|(name, _)| *name == step).unwrap();
        let (first, count) = if step == "restore" { ("CreateChangeSet", 5) } else { (action, nth) };
        self.hold(first, count);
        let run = self.run_until_held(&words(line)).unwrap_or_else(|outcome| panic!("{outcome:?}"));
        if step == "restore" {
            self.hold(action, nth);
            self.control("release", json!({}));
            wait_until(|| self.control("faults", json!({}))["held"].to_string().contains(action));
        }
        drop(run);
        self.control("clear-faults", json!({}));
        assert_eq!(
            self.latest_run()["done"].as_array().unwrap().last().map_or("nothing", |it| it.as_str().unwrap()),
            step
        );
    }

    pub fn latest_run(&self) -> Value {
        self.run(&["status", "--json"]).assert_exit(0).json()["runs"][0].take()
    }
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn killed_after_any_step_it_resumes() {
    each(STEPS, |step, _| {
        let scene = scene();
        let baseline = scene.baseline();
        scene.kill_after(step, RESIZE);
        assert_eq!(scene.latest_run()["open"], true);
        scene.run(&["resume"]).assert_exit(0);
        baseline.assert_promises(&["Server"]);
        scene.assert_edited();
        assert_eq!(scene.disk(ROOT)["size"], 16);
        assert_eq!(scene.disk(ROOT)["modifications"].as_array().unwrap().len(), 1);
        assert_eq!(scene.operations(), 4);
        scene.changes_nothing(0, "nothing_to_do", "resume");
    });
}

#[test]
fn aborted_after_any_step_the_template_is_true_to_the_volume() {
    each(STEPS, |step, _| {
        let scene = scene();
        let baseline = scene.baseline();
        scene.kill_after(step, RESIZE);
        scene.run(&["abort", "--yes"]).assert_exit(0);
        baseline.assert_promises(&["Server"]);
        let grown = ["modify", "import", "restore"].contains(&step);
        assert_eq!(scene.stored(), if grown { after(&scene.fixture) } else { before(&scene.fixture) });
        assert_eq!(scene.disk(ROOT)["size"], if grown { 16 } else { 8 });
        scene.assert_mappings_true();
        assert_eq!(scene.latest_run()["open"], false);
    });
}

#[test]
fn an_open_run_stops_a_second_and_status_tells_where_it_is() {
    let scene = scene();
    scene.kill_after("release", RESIZE);
    let run = scene.latest_run();
    assert_eq!(json!([run["next_step"], run["outside_stack"], run["running"]]), json!(["modify", true, false]));
    for elsewhere in ["", "--state-dir elsewhere"] {
        let reply = scene.run(&words(&format!("{RESIZE} --json {elsewhere}"))).assert_exit(3).json();
        assert_eq!(reply["error"]["code"], "run_open");
    }
}

#[test]
fn resume_writes_the_source_from_any_directory() {
    let scene = scene();
    scene.save("web.yaml", before(&scene.fixture));
    scene.kill_after("modify", &format!("{RESIZE} --template web.yaml --write"));
    let mut resume = scene.command(&["resume", "--stack", "web"]);
    Run::start(resume.current_dir(scene.home().join("state"))).finish().assert_exit(0);
    assert_eq!(scene.file("web.yaml"), after(&scene.fixture));
}

#[test]
fn a_refused_modification_puts_the_instance_back_and_says_how_long_to_wait() {
    let scene = scene();
    scene.save("web.yaml", before(&scene.fixture));
    scene.control("volume", json!({"id": scene.disk(ROOT)["id"], "used": 4}));
    let reply = scene.expect(1, "resize --size 16 --template web.yaml --write");
    assert_eq!(reply["error"]["code"], "change_refused");
    assert_mentions(&reply["error"].to_string().to_lowercase(), &["wait until"]);
    assert_eq!([scene.stored(), scene.file("web.yaml")], [before(&scene.fixture), before(&scene.fixture)]);
    assert_eq!(scene.parameter("Size"), "8");
    assert_eq!(reply["run"]["open"], false);
}

#[test]
fn a_modification_that_fails_puts_the_instance_back() {
    let scene = Scene::new(SERVER);
    scene.control("volume", json!({"id": scene.disk(ROOT)["id"], "fail_next": true}));
    scene.expect(1, "resize --size 16");
    assert_eq!(scene.stored(), before(SERVER));
}
