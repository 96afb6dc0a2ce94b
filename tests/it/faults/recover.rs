//! Finishing a run on a machine that has never seen it.

use serde_json::json;

use super::judge::End;
use super::mishap::{Point, assert_says, commands, killed_after, with};
use super::scenario::{INSTANCE, PASSWORD, STACK, Scenario, TEMPLATE, plain, two_volumes};
use crate::render::runbook::follow;

const RECOVER: &str = "recover --stack orders-db";

/// With characters that GetTemplate loses in a comment, in a value and in the instance, and a true `?`.
fn non_ascii() -> Scenario {
    let template = TEMPLATE
        .replace("# the system", "# système? 日本")
        .replace("set-password", "echo 🦀; set-password")
        .replace("DisplayName: !Ref Owner", "DisplayName: !Sub ¿${Owner}?");
    Scenario { template: Some(template), command: "resize --size 40 --template deployed.yaml", ..plain() }
}

#[test]
fn each_stage_gives_back_the_characters_that_aws_does_not_return() {
    for point in Point::OPEN {
        killed_after(&non_ascii(), point, |operator| {
            operator.lose_state();
            operator.expect_end(RECOVER, End::Finished);
        });
    }
}

#[test]
fn an_abort_undoes_the_run_until_the_volume_has_changed() {
    for point in Point::OPEN {
        killed_after(&non_ascii(), point, |operator| {
            operator.lose_state();
            let end = if point < Point::Modify { End::Undone } else { End::Finished };
            operator.expect_end(&format!("{RECOVER} --abort"), end);
        });
    }
}

#[test]
fn an_import_with_one_of_two_volumes_changed_is_recovered() {
    let templates = [TEMPLATE.to_owned(), TEMPLATE.replace("Description: A database", "Description: Æ database")];
    for template in templates {
        let command = "resize --device /dev/xvda=40 --device /dev/sdb=80 --template deployed.yaml";
        with(&Scenario { template: Some(template), command, ..two_volumes() }, |operator| {
            operator.sandbox.control("volume", json!({"id": operator.volume_id("/dev/sdb"), "used": 4}));
            // The second ModifyVolume moves the import one call on.
            operator.kill_after(Point::Restore);
            operator.lose_state();
            let reply = operator.try_command(RECOVER).unwrap();
            assert_eq!(reply["run"]["ending"], "partial");
            assert_eq!(operator.judge.end(), End::Partial);
        });
    }
}

#[test]
fn a_second_run_is_refused_and_told_whose_run_is_open() {
    killed_after(&plain(), Point::Release, |operator| {
        let run = operator.run_directory().file_name().unwrap().to_string_lossy().into_owned();
        let whose = format!("Run {run} was started by arn:aws:iam::123456789012:user/sandbox.");
        let seconds = ["resize --stack orders-db --size 60", "sync --stack orders-db"];
        for second in seconds {
            assert_says(&operator.expect_stop(second, 3, "run_open"), &[&whose, &format!("cfn-inplace resume {run}")]);
        }
        operator.lose_state();
        for second in seconds.into_iter().chain(["resume --stack orders-db", "abort --stack orders-db"]) {
            let reply = operator.expect_stop(second, 3, "run_open");
            assert_says(&reply, &[&whose]);
            assert_eq!(commands(&reply), [format!("cfn-inplace {RECOVER}")]);
        }

        let elsewhere = &operator.expect_success("status --stack orders-db")["elsewhere"];
        assert_eq!((&elsewhere["id"], &elsewhere["changes"][0]["to"]["size_gib"]), (&json!(run), &json!(40)));
        operator.expect_end(elsewhere["next_command"].as_str().unwrap(), End::Finished);
        assert_eq!(operator.expect_success("status --stack orders-db")["elsewhere"], json!(null));
    });
}

#[test]
fn a_run_that_is_being_worked_on_is_locked() {
    with(&plain(), |operator| {
        let _running = operator.hold("hold_before", Point::Modify);
        for line in ["resume", "abort", RECOVER] {
            let reply = operator.sandbox.run(&Vec::from_iter(line.split(' ').chain(["--json"]))).assert_exit(3).json();
            assert_eq!(reply["error"]["code"], "run_locked");
        }
        assert_eq!(operator.sandbox.run(&["status", "--json"]).json()["runs"][0]["running"], true);
    });
}

#[test]
fn the_first_machine_sends_nothing_once_another_has_ended_the_run() {
    for (flag, end) in [("", End::Finished), ("--abort", End::Undone)] {
        killed_after(&plain(), Point::Release, |operator| {
            operator.expect_end(&format!("{RECOVER} {flag} --state-dir elsewhere"), end);
            assert_says(&operator.expect_stop("resume", 1, "foreign_deployment"), &["another machine"]);
            assert_eq!(operator.expect_end("resume", end)["status"], "nothing_to_do");
        });
    }
}

#[test]
fn the_first_machine_is_sent_to_the_marker_if_another_has_stopped_halfway() {
    killed_after(&plain(), Point::Protect, |operator| {
        operator.sandbox.control("fault", json!({"effect": "hold_after", "action": "ModifyVolume"}));
        assert_eq!(operator.try_command(&format!("{RECOVER} --state-dir elsewhere")), None);
        operator.clear_faults();
        let reply = operator.expect_stop("abort", 4, "foreign_deployment");
        operator.expect_end(&commands(&reply)[0], End::Finished);
    });
}

#[test]
fn a_recovery_that_cannot_read_the_stack_does_not_claim_that_no_run_is_open() {
    killed_after(&plain(), Point::Release, |operator| {
        operator.lose_state();
        operator.sandbox.control("fault", json!({"effect": "server_error", "action": "DescribeVolumes", "times": 0}));
        let reply = operator.try_command(RECOVER).unwrap();
        assert_eq!(reply["error"]["code"], "unreachable");
        assert!(reply["exit_code"] == 3 || reply["exit_code"] == 4);
    });
}

/// The commands in one section of the manual.
fn steps_under(heading: &str) -> String {
    let section = include_str!("../../../docs/trouble.md").split_once(heading).unwrap().1;
    let blocks = section.split("\n## ").next().unwrap().split("```sh").skip(1);
    blocks.map(|rest| rest.split("```").next().unwrap()).collect()
}

#[test]
#[ignore = "needs the AWS CLI"]
fn the_steps_by_hand_in_the_manual_finish_a_run() {
    killed_after(&plain(), Point::Modify, |operator| {
        let names = format!("STACK=orders-db RESOURCE=Database INSTANCE={}", operator.judge.instance);
        operator.shell(&operator.run_directory(), &(names + &steps_under("## By hand")));
        assert_eq!(operator.sandbox.locked(STACK), ["*"]);
        assert_eq!(operator.expect_end("abort", End::Finished)["run"]["ending"], "abandoned");
    });
}

#[test]
#[ignore = "needs the AWS CLI"]
fn the_manual_leads_back_after_a_deployment_wiped_the_marker_out() {
    killed_after(&plain(), Point::Modify, |operator| {
        let (sandbox, ours) = (operator.sandbox, &operator.judge.instance);
        operator.lose_state();
        sandbox.deploy(STACK, TEMPLATE, &[("Password", PASSWORD)]);
        let theirs = sandbox.physical_id(STACK, INSTANCE);
        assert_ne!(theirs, *ours);

        let names = format!("STACK={STACK} RESOURCE={INSTANCE} INSTANCE={ours} SOURCE=deployed.yaml SIZE=40");
        let render = steps_under("## After the marker").replace("cfn-inplace", env!("CARGO_BIN_EXE_cfn-inplace"));
        operator.shell(sandbox.home(), &format!("{names}{render}"));
        follow(sandbox, STACK, "sh", 4).assert_exit(0);
        operator.shell(&sandbox.home().join("out/work"), &(names + &steps_under("## By hand")));

        assert_eq!(sandbox.physical_id(STACK, INSTANCE), *ours);
        assert_eq!(operator.stored_template(), TEMPLATE.replace("VolumeSize: 20", "VolumeSize: 40"));
        assert_eq!(sandbox.volume(ours, "/dev/sdf")["size"], 200);
        assert_eq!(sandbox.stack(STACK)["outputs"], operator.judge.before["stacks"][STACK]["outputs"]);
        for instance in [ours, &theirs].map(|id| sandbox.instance(id)) {
            assert_eq!((&instance["stops"], &instance["terminations"]), (&json!(0), &json!(0)));
        }
    });
}

#[test]
fn a_recovery_needs_consent_and_saves_nothing_without_it() {
    killed_after(&plain(), Point::Release, |operator| {
        operator.lose_state();
        let earlier = operator.sandbox.writes();
        operator.sandbox.run(&["recover", "--stack", "orders-db"]).assert_exit(2);
        assert!(!operator.state_directory().exists() && operator.sandbox.writes() == earlier);
    });
}
