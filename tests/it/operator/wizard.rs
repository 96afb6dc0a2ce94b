//! The wizard, on a terminal of 80 by 24.

use serde_json::json;

use super::night::{drifted, with_silent_agent};
use super::{DATA, NAME, SECRET_NAME, named, with_data_volume, with_secret_name, without_stack};
use crate::resize::scene::{ROOT, Scene, assert_mentions, before, each, words};
use crate::resize::stopping::RESIZE;
use crate::resize::terminal::{COLUMNS, ROWS, Terminal};
use crate::support::{Sandbox, members};

const DOWN: &str = "j";

/// `shown` may not redraw any line but its last.
#[track_caller]
fn assert_fits(shown: &str) {
    let plain = console::strip_ansi_codes(shown);
    let rows = plain.lines().map(|line| console::measure_text_width(line).div_ceil(COLUMNS.into()).max(1));
    assert!(rows.sum::<usize>() <= ROWS.into(), "this does not fit:\n{plain}");
}

fn unwrapped(shown: &str) -> String {
    words(&console::strip_ansi_codes(shown)).join(" ")
}

#[test]
fn five_answers_lead_from_a_name_tag_to_a_grown_file_system() {
    let scene = with_data_volume();
    scene.deploy("billing", &before(&named("billing").replace("Server", "Billing")), &[]);
    let baseline = scene.baseline();
    let mut terminal = Terminal::open(&scene, "");
    terminal.answer(NAME, "orders");
    terminal.see("/data");
    assert_mentions(&terminal.answer(DATA, "/data"), &["97% full"]);
    terminal.answer("New size", "+10");
    assert_mentions(&terminal.answer("since it is 97% full", ""), &["Snapshot", "file system"]);
    let plan = terminal.confirm("y");
    assert_fits(&plan);
    let question = "Grow /dev/sdf of Server (web, 123456789012, us-east-1) from 50 to 60 GiB? This cannot be undone.";
    assert_mentions(&unwrapped(&plan), &[question, "VolumeSize: 60", "after the run, and not before"]);

    terminal.see("Done. ");
    let report = terminal.exits(0);
    assert_fits(&report);
    assert_mentions(&unwrapped(&report), &["Free space went from", "Merge these edits", "sync --stack web"]);

    baseline.assert_promises(&["Server"]);
    scene.assert_edited();
    assert_eq!(scene.locked("web"), ["Server"]);
    assert_eq!(members(&scene.state()["snapshots"]).count(), 1);
    let writes = scene.writes();
    let position = |action: &str| writes.iter().position(|write| write == action).unwrap();
    assert!(position("ModifyVolume") < position("ExecuteChangeSet"), "a full disk goes first: {writes:?}");
}

#[test]
fn the_search_shows_each_name_tag_but_one_that_a_secret_gives() {
    let sandbox = with_secret_name();
    let mut terminal = Terminal::open(&sandbox, "");
    let shown = terminal.answer("Second", "vault Server") + &terminal.see("Add a volume");
    assert!(shown.contains(NAME) && !shown.contains(SECRET_NAME), "{shown}");
}

#[test]
fn the_demos_plan_and_report_fit_and_the_steps_are_for_verbose() {
    let sandbox = Sandbox::demo();
    let line = "resize --resource orders-db-primary --size 40 --grow-filesystem";
    let mut verbose = Terminal::open(&sandbox, &format!("{line} -v"));
    assert_mentions(&verbose.confirm("n"), &["Steps", "Release"]);
    verbose.exits(3);

    let mut terminal = Terminal::open(&sandbox, line);
    let plan = terminal.confirm("y");
    assert_fits(&plan);
    assert!(!plan.contains("Steps"), "{plan}");
    terminal.see("Done. ");
    assert_fits(&terminal.exits(0));
}

#[test]
fn a_wrong_size_is_asked_again_and_a_silent_agent_is_not_waited_for() {
    each([("silent", Some(json!({"probe": "silent"}))), ("no agent", None)], |_, guest| {
        let scene = Scene::new(&named(NAME));
        if let Some(guest) = guest {
            scene.control("guest", json!({"id": scene.id("Server"), "guest": guest}));
        }
        let mut terminal = Terminal::open(&scene, "");
        terminal.answer(NAME, "");
        terminal.answer("8 GiB", "");
        terminal.answer("New size", "lots");
        terminal.answer("write a size", "4");
        terminal.answer("shrink", "+100%");
        // Neither a snapshot nor, where it is offered, the file system.
        let offered = terminal.see("Change its type");
        let keys = if offered.contains("file system") { format!(" {DOWN} ") } else { " ".to_owned() };
        terminal.answer("", &keys);
        terminal.confirm("y");

        terminal.exits(0);
        scene.assert_edited();
        assert_eq!(members(&scene.state()["snapshots"]).count(), 0);
    });
}

#[test]
fn a_broken_or_missing_stack_is_offered_volume_only_before_any_other_question() {
    each([("broken", true), ("missing", false)], |_, has_stack| {
        let scene = Scene::new(&named(NAME));
        let id = if has_stack { scene.id("Server") } else { without_stack(&scene) };
        if has_stack {
            scene.control("stack-status", json!({"stack": "web", "status": "UPDATE_ROLLBACK_FAILED"}));
        }
        scene.control("clear-calls", json!({}));
        let mut terminal = Terminal::open(&scene, "");
        terminal.answer(NAME, "");
        assert!(!terminal.answer("--volume-only", "y").contains("New size"));
        terminal.answer("8 GiB", "");
        terminal.answer("New size", "16");
        terminal.answer("Snapshot", "");
        terminal.confirm("y");
        assert_eq!(terminal.exits(0).contains("cfn-inplace sync"), has_stack);
        assert_eq!(scene.volume(&id, ROOT)["size"], 16);
        assert_eq!(scene.writes(), ["CreateSnapshot", "ModifyVolume"]);
    });
}

#[test]
fn only_the_open_runs_of_this_account_and_region_are_offered() {
    let mut scene = Scene::new(&named(NAME));
    scene.kill_after("release", RESIZE);
    for (region, key) in [("eu-west-1", "sandbox"), ("us-east-1", "sandbox210987654321")] {
        (scene.sandbox.region, scene.sandbox.access_key) = (region.into(), key.into());
        let shown = Terminal::open(&scene, "").exits(3);
        assert!(shown.contains("no EC2 instance") && !shown.contains("Resume it"), "{shown}");
    }
    scene.sandbox.access_key = "sandbox".into();
    let mut terminal = Terminal::open(&scene, "");
    terminal.answer("Resume it", "");
    terminal.exits(0);
    scene.assert_edited();
}

#[test]
fn the_search_offers_no_other_server_for_a_name_that_does_not_exist() {
    let scene = Scene::new(&named("web-a"));
    scene.deploy("second", &before(&named("web-b").replace("Server", "Mail")), &[]);
    let id = scene.physical_id("second", "Mail");
    let public_address = scene.ec2("DescribeInstances", &[("InstanceId.1", &id)]).get("ipAddress");
    let mut terminal = Terminal::open(&scene, "resize --size 16");
    // Each id has a 0, which a fuzzy search would find.
    terminal.answer("web-b", "web-0");
    terminal.answer("Nothing matches", &format!("{}{public_address}", "\x08".repeat(5)));
    assert_mentions(&terminal.confirm("n"), &[&id]);
}

#[test]
fn it_offers_to_write_the_source_that_it_finds_in_the_repository() {
    let scene = Scene::new(&named(NAME));
    std::fs::create_dir(scene.home().join("infra")).unwrap();
    scene.save("infra/web.yaml", before(&scene.fixture));
    scene.save("infra/other.yaml", before(&named("mail").replace("Server", "Mail")));
    assert!(scene.client("git").args(["init", "--quiet"]).status().unwrap().success());

    let mut command = scene.command(&[]);
    command.env("PATH", std::env::var_os("PATH").unwrap());
    let mut terminal = Terminal::running(command);
    for (question, keys) in [(NAME, ""), ("8 GiB", ""), ("New size", "16"), ("Snapshot", "")] {
        terminal.answer(question, keys);
    }
    terminal.confirm("y");
    terminal.answer("Write that to infra/web.yaml?", "y");
    terminal.exits(0);
    assert_eq!(scene.file("infra/web.yaml"), crate::resize::scene::after(&scene.fixture));
}

#[test]
fn a_full_root_with_a_silent_agent_ends_larger_with_commands_to_paste() {
    let scene = with_silent_agent(json!({"probe": "disk_full", "grow": "disk_full"}));
    let mut terminal = Terminal::open(&scene, "");
    terminal.answer(NAME, "");
    terminal.answer("8 GiB", "");
    terminal.answer("New size", "16");
    terminal.answer("Snapshot", "");
    assert_fits(&terminal.confirm("y"));
    assert_mentions(&terminal.exits(0), &["growpart"]);
    scene.assert_edited();
}

#[test]
fn a_drifted_instance_is_offered_volume_only_and_no_answer_is_given_twice() {
    let scene = drifted();
    let mut terminal = Terminal::open(&scene, "");
    terminal.answer(NAME, "");
    terminal.answer("8 GiB", "");
    terminal.answer("New size", "16");
    terminal.answer("Snapshot", "");
    assert_mentions(&terminal.answer("(--volume-only)?", "y"), &["r5.2xlarge"]);
    assert!(!terminal.confirm("y").contains("New size"));
    terminal.exits(0);
    assert_eq!(scene.disk(ROOT)["size"], 16);
    assert_eq!(scene.operations(), 0);
}
