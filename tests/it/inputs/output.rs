//! Output that was not written is a failure.

use super::*;

#[test]
fn a_full_disk_is_a_failure_and_changes_no_other_exit_code() {
    let sandbox = deployed();
    save(&sandbox, "web.yaml", &WEB.replace("ami-11111111", "ami-22222222"));
    for (line, code) in [
        ("--help", 1),
        ("iam-policy", 1),
        ("list --json", 1),
        ("check --stack web --sarif", 1),
        ("check --stack web --template web.yaml", 3),
        ("resize --stack web --size 16 --yes", 1),
    ] {
        let outcome = in_a_shell(&sandbox, &format!("cfn-inplace {line} > /dev/full")).assert_exit(code);
        assert_mentions(&outcome.stderr, &["the output could not be written", "No space"]);
    }
    assert_eq!(sandbox.volume(&sandbox.physical_id("web", "Web"), "/dev/xvda")["size"], 16);
}

#[test]
fn a_closed_pipe_stays_quiet() {
    let outcome = in_a_shell(&deployed(), "{ cfn-inplace list; echo $? >&2; } | true").assert_exit(0);
    assert_eq!(outcome.stderr, "0\n");
}

#[test]
fn a_state_directory_that_cannot_be_written_leads_to_recover() {
    let sandbox = deployed();
    sandbox.control("fault", json!({"effect": "hold_before", "action": "ModifyVolume", "nth": 2}));
    drop(sandbox.run_until_held(&["resize", "--stack", "web", "--size", "16", "--yes"]).unwrap());
    sandbox.control("clear-faults", json!({}));
    // Permissions would not stop root.
    in_a_shell(&sandbox, "cd state/2* && rm lock && mkdir lock").assert_exit(0);

    assert_mentions(&run(&sandbox, "resume").stderr, &["cfn-inplace recover --stack STACK --state-dir DIR"]);
    run(&sandbox, "recover --stack web --state-dir elsewhere --yes").assert_exit(0);
    assert_eq!(sandbox.volume(&sandbox.physical_id("web", "Web"), "/dev/xvda")["size"], 16);
}
