//! What `status`, `recover` and `abort` say of a run.

use serde_json::json;

use crate::resize::scene::{assert_mentions, each, words};
use crate::resize::stopping::{RESIZE, scene};

#[test]
fn another_machine_is_told_the_step_and_where_the_instance_is() {
    let cases = [
        ("protect", (json!(["protect"]), "in its stack")),
        ("release", (json!(["protect", "release"]), "out of its stack")),
        ("modify", (json!(["protect", "release"]), "out of its stack")),
        ("import", (json!(["protect", "release", "modify", "import"]), "in its stack")),
    ];
    each(cases, |step, (done, place)| {
        let scene = scene();
        scene.kill_after(step, RESIZE);
        let elsewhere = |line: &str| scene.run(&words(&format!("{line} --state-dir elsewhere")));
        assert_mentions(&elsewhere("status").assert_exit(0).stdout, &["No run is open on this machine", "--stack"]);

        let found = elsewhere("status --stack web --json").assert_exit(0).json()["elsewhere"].take();
        assert_eq!((&found["done"], &found["outside_stack"]), (&done, &json!(place == "out of its stack")));
        assert_mentions(&elsewhere("status --stack web").stdout, &["Done: protect", place, "recover --stack web"]);
        // With nobody to ask, `recover` stops at its question.
        assert_mentions(&elsewhere("recover --stack web").assert_exit(2).stderr, &["Done: protect", place]);
    });
}

#[test]
fn an_abort_says_whether_it_undid_the_run_or_had_to_finish_it() {
    each([("release", "Undone."), ("modify", "Not undone.")], |step, verdict| {
        let scene = scene();
        scene.kill_after(step, RESIZE);
        let report = scene.run(&["abort"]).assert_exit(0).stdout;
        assert!(report.trim_start().starts_with(verdict), "{report}");
    });
}
