//! What is particular to a deployment that stops. The fault driver plays the rest.

use super::*;
use crate::resize::terminal::Terminal;

const SECRET: &str = "correct-horse-battery";

/// Kills a mixed deployment with a new `NoEcho` value, once the volume is modified.
fn killed() -> Sandbox {
    let sandbox = deployed(WEB);
    save(&sandbox, "new.yaml", &mixed(WEB));
    sandbox.control("fault", json!({"effect": "hold_after", "action": "ModifyVolume", "writes_only": true}));
    let line = format!("deploy --template new.yaml --stack web --parameter-overrides Password={SECRET}");
    drop(sandbox.run_until_held(&arguments(&line)).unwrap());
    sandbox.control("clear-faults", json!({}));
    sandbox
}

#[track_caller]
fn assert_deployed_and_secret_unsaved(sandbox: &Sandbox) {
    assert_eq!(
        (stored(sandbox), sandbox.stack("web")["parameters"]["Password"]["value"].take()),
        (mixed(WEB), json!(SECRET))
    );
    let runs = std::fs::read_dir(sandbox.home().join("state")).unwrap();
    let files = Vec::from_iter(runs.flat_map(|run| std::fs::read_dir(run.unwrap().path()).unwrap()));
    assert!(files.len() > 3);
    assert!(files.into_iter().all(|file| !std::fs::read_to_string(file.unwrap().path()).unwrap().contains(SECRET)));
}

#[test]
fn a_resume_brings_the_instance_back_and_then_needs_the_secret_again() {
    let sandbox = killed();
    let reply = sandbox.run(&["resume", "--json"]).assert_exit(4).json();
    assert_eq!((&reply["error"]["code"], &reply["run"]["outside_stack"]), (&json!("missing_answer"), &json!(false)));
    move_image(&sandbox, OLD_AMI);
    sandbox.run(&["resume", "--parameter-overrides", &format!("Password={SECRET}")]).assert_exit(0);
    assert_deployed_and_secret_unsaved(&sandbox);
}

#[cfg(unix)]
#[test]
fn on_a_terminal_a_resume_asks_for_the_secret() {
    let sandbox = killed();
    let mut terminal = Terminal::open(&sandbox, "resume");
    terminal.see("NoEcho parameter Password");
    // The terminal discards what is typed before its echo is off.
    std::thread::sleep(std::time::Duration::from_millis(500));
    terminal.answer(": ", SECRET);
    assert!(!terminal.exits(0).contains(SECRET));
    assert_deployed_and_secret_unsaved(&sandbox);
}

#[test]
fn an_ami_that_moves_while_the_run_is_open_is_held() {
    let sandbox = killed();
    let instances = living_instances(&sandbox);
    move_image(&sandbox, "ami-22222222");
    sandbox.run(&["resume", "--parameter-overrides", "Password=any"]).assert_exit(0);
    assert_eq!((stored(&sandbox), living_instances(&sandbox)), (mixed(WEB).replace("!Ref Ami", OLD_AMI), instances));
}

#[test]
fn a_deployment_by_someone_else_before_the_last_update_is_not_overwritten() {
    let sandbox = killed();
    sandbox.run(&["resume"]).assert_exit(4);
    let theirs = stored(&sandbox).replace("alerts", "theirs");
    sandbox.deploy("web", &theirs, &[]);
    let reply = sandbox.run(&["resume", "--parameter-overrides", "Password=any", "--json"]).assert_exit(1).json();
    assert_eq!((&reply["error"]["code"], stored(&sandbox)), (&json!("foreign_deployment"), theirs));
    assert_no_run_is_open(&sandbox);
}

#[test]
fn a_run_with_held_values_can_be_recovered_and_the_marker_deploys_nothing() {
    let old = WEB
        .replace("VolumeSize: 8", "VolumeSize: !If [IsProd, 30, 8]")
        .replace("alerts", "!If [IsProd, !Ref Env, !Sub '${Env}-mail']");
    let sandbox = deployed(&old);
    let baseline = sandbox.baseline();
    save(&sandbox, "new.yaml", &with_alarm(&old));
    sandbox.control("fault", json!({"effect": "hold_after", "action": "ModifyVolume", "writes_only": true}));
    drop(
        sandbox
            .run_until_held(&arguments("deploy --template new.yaml --stack web --parameter-overrides Env=prod"))
            .unwrap(),
    );
    sandbox.control("clear-faults", json!({}));
    std::fs::remove_dir_all(sandbox.home().join("state")).unwrap();

    let recovered = sandbox.run(&arguments("recover --stack web --yes")).assert_exit(0);
    assert!(recovered.stdout.contains("The rest of your template is not deployed"), "{recovered:?}");
    baseline.assert_promises(&["Web"]);
    deploy(&sandbox, &with_alarm(&old), "--parameter-overrides Env=prod").assert_exit(0);
    assert_eq!((stored(&sandbox), root_size(&sandbox)), (with_alarm(&old), json!(30)));
    baseline.assert_instances_unharmed();
}
