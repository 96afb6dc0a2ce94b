//! A job that is run again grows no volume, and adds no disk, a second time.

use super::fixtures::SERVER;
use super::scene::{ROOT, Scene};
use crate::faults::mishap::commands;
use crate::support::members;

/// The commands of a refusal, without the words that `Scene` adds.
fn advice(scene: &Scene, line: &str) -> Vec<String> {
    let reply = scene.changes_nothing(3, "refused", line);
    assert_eq!(reply["error"]["code"], "modified_recently");
    let bare = |command: String| command.replace("cfn-inplace ", "").replace(" --stack web", "").replace(" --yes", "");
    commands(&reply).into_iter().map(bare).collect()
}

#[test]
fn a_relative_size_is_refused_with_the_absolute_commands() {
    let scene = Scene::new(SERVER);
    scene.done("resize --size +50%");
    scene.settle();

    let [as_retry, to_grow] = &advice(&scene, "resize --size +50%")[..] else { panic!("two commands are expected") };
    scene.changes_nothing(0, "nothing_to_do", as_retry);
    scene.done(to_grow);
    assert_eq!(scene.disk(ROOT)["size"], 18);
}

#[test]
fn a_disk_that_was_just_added_is_added_again_only_at_a_named_device() {
    let scene = Scene::new(SERVER);
    scene.done("add-volume --size 100");

    let [as_retry, to_add] = &advice(&scene, "add-volume --size 100")[..] else { panic!("two commands are expected") };
    scene.changes_nothing(0, "nothing_to_do", as_retry);
    scene.done(to_add);
    scene.done("add-volume --size 50");
    assert_eq!(members(&scene.state()["volumes"]).count(), 4);
}

#[cfg(unix)]
#[test]
fn a_terminal_is_asked() {
    let scene = Scene::new(SERVER);
    scene.done("resize --size +4");
    scene.settle();

    let mut terminal = super::terminal::Terminal::open(&scene, "resize --stack web --size +4");
    assert!(terminal.answer("Grow it again?", "y").contains("12 GiB"));
    terminal.confirm("y");
    terminal.exits(0);
    assert_eq!(scene.disk(ROOT)["size"], 16);
}
