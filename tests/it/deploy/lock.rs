//! `lock` and `unlock`.

use super::nested::{CHILD, family};
use super::*;

fn run(sandbox: &Sandbox, line: &str) -> Value {
    sandbox.run(&arguments(&format!("{line} --stack web --yes --json"))).assert_exit(0).json()
}

#[test]
fn another_tool_can_lose_no_instance_of_a_locked_family() {
    let (sandbox, template, _) = family(CHILD);
    let baseline = sandbox.baseline();
    assert_eq!(run(&sandbox, "lock --dry-run")["status"], "planned");
    assert_eq!(sandbox.writes(), [""; 0]);
    assert_eq!(run(&sandbox, "lock")["stacks"].as_array().unwrap().len(), 2);
    assert_eq!(run(&sandbox, "lock")["status"], "nothing_to_do");
    for (new, size) in [(mixed(&template), "8"), (template.clone(), "20"), (WEB.to_owned(), "8")] {
        sandbox.try_deploy("web", &new, &[("Size", size)], &[]).unwrap_err();
        baseline.assert_instances_unharmed();
    }
    let database = sandbox.physical_id("web", "Orders");
    sandbox.try_deploy("web", &template.replace("DBName: shop", "DBName: store"), &[], &[]).unwrap_err();
    assert_eq!(sandbox.physical_id("web", "Orders"), database);
    sandbox.deploy("web", &with_alarm(&template), &[]);

    assert_eq!(run(&sandbox, "unlock")["status"], "done");
    sandbox.deploy("web", WEB, &[]);
    assert_eq!(living_instances(&sandbox).len(), 1);
}

#[test]
fn our_runs_need_no_flag_and_leave_the_lock() {
    let sandbox = deployed(WEB);
    run(&sandbox, "lock");
    let (baseline, policy) = (sandbox.baseline(), sandbox.stack("web")["policy"].take());
    run(&sandbox, "resize --size 10 --plan-out plan.json");
    sandbox.run(&arguments("resize --plan plan.json --yes")).assert_exit(0);
    sandbox.settle();
    deploy(&sandbox, &mixed(WEB), "").assert_exit(0);
    baseline.assert_instances_unharmed();
    baseline.assert_nothing_left_behind();

    let id = sandbox.physical_id("web", "Web");
    deploy(&sandbox, &mixed(WEB).replace("KeyName: ops", "KeyName: dev"), "--allow-replacement Web").assert_exit(0);
    assert!(sandbox.physical_id("web", "Web") != id && sandbox.stack("web")["policy"] == policy);
}

#[test]
fn the_users_own_policy_stays_in_force_and_comes_back() {
    let sandbox = deployed(WEB);
    let own = json!({"Statement": [{"Effect": "Allow", "Action": "Update:Modify", "Principal": "*", "Resource": "*"}]});
    sandbox.cfn("SetStackPolicy", &[("StackName", "web"), ("StackPolicyBody", &own.to_string())]).ok();
    run(&sandbox, "lock");
    assert_eq!(refused(&sandbox, &mixed(WEB), "")["code"], "stack_policy");
    run(&sandbox, "unlock");
    assert_eq!(sandbox.stack("web")["policy"], own.to_string());
}

#[test]
fn a_stack_with_an_open_run_keeps_its_policy() {
    let sandbox = deployed(WEB);
    sandbox.control("fault", json!({"effect": "hold_after", "action": "ModifyVolume", "writes_only": true}));
    drop(sandbox.run_until_held(&arguments("resize --stack web --size 10 --yes")).unwrap());
    sandbox.control("clear-faults", json!({}));
    for command in ["lock", "unlock"] {
        let reply = sandbox.run(&[command, "--stack", "web", "--json"]).assert_exit(3).json();
        assert_eq!(reply["error"]["code"], "run_open");
    }
}

#[test]
fn a_run_in_a_child_keeps_the_policies_of_the_whole_family() {
    let (sandbox, _, child) = family(CHILD);
    sandbox.control("fault", json!({"effect": "hold_after", "action": "ModifyVolume", "writes_only": true}));
    drop(
        sandbox
            .run_until_held(&arguments(&format!("resize --stack {child} --size 10 --allow-managed-stack --yes")))
            .unwrap(),
    );
    sandbox.control("clear-faults", json!({}));
    std::fs::remove_dir_all(sandbox.home().join("state")).unwrap();
    for command in ["lock", "unlock"] {
        let reply = sandbox.run(&[command, "--stack", "web", "--json"]).assert_exit(3).json();
        assert_eq!(reply["error"]["code"], "run_open");
    }
    assert_eq!(sandbox.locked(&child), ["*"]);
}

#[test]
fn an_allowed_replacement_lifts_the_lock_of_a_run_for_that_update() {
    let sandbox = deployed(WEB);
    deploy(&sandbox, &mixed(WEB), "").assert_exit(0);
    assert_eq!(sandbox.locked("web"), ["Web"]);
    let id = sandbox.physical_id("web", "Web");
    deploy(&sandbox, &mixed(WEB).replace("KeyName: ops", "KeyName: dev"), "--allow-replacement Web").assert_exit(0);
    assert_ne!(sandbox.physical_id("web", "Web"), id);
}
