//! What ships beside the commands: generated files, JSON Schemas, and the shape of the source.

mod generated;
mod layers;
mod schemas;

use std::path::{Path, PathBuf};

use crate::support::{DEMO_STACK, Sandbox, text};

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[test]
fn verbose_logs_each_call_with_its_request_id() {
    let sandbox = Sandbox::demo();
    let outcome = sandbox.run(&["resize", "--stack", DEMO_STACK, "--size", "40", "--yes", "-v"]).assert_exit(0);
    let calls = sandbox.calls();
    assert!(calls.len() > 20);
    for call in calls {
        let (action, id) = (text(&call["action"]), text(&call["request_id"]));
        let logged = outcome.stderr.lines().any(|line| line.contains(&action) && line.contains(&id));
        assert!(logged, "{action} {id} is not in:\n{}", outcome.stderr);
    }
    assert!(!outcome.stdout.contains("request id"));
}
