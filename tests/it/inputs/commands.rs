//! An advised command runs as it is printed.

use super::*;

#[test]
fn advice_runs_with_a_file_that_looks_like_a_flag_and_a_value_on_two_lines() {
    let sandbox = Sandbox::empty();
    let note = "it's 100%\n--region";
    sandbox.deploy("web", WEB, &[("Note", note)]);
    save(&sandbox, "-t.yaml", &WEB.replace("Default: 8", "Default: 16"));
    let checked =
        sandbox.run(&["check", "--stack", "web", "--template=-t.yaml", "--parameter", &format!("Note={note}")]);
    let advice = checked.stdout.lines().find_map(|line| line.trim().strip_prefix("Instead: ")).unwrap();
    assert!(advice.starts_with("cfn-inplace apply"), "{advice}");

    in_a_shell(&sandbox, &format!("{advice} --yes")).assert_exit(0);
    assert_eq!(sandbox.volume(&sandbox.physical_id("web", "Web"), "/dev/xvda")["size"], 16);
    assert_eq!(sandbox.stack("web")["parameters"]["Note"]["value"], note);
}
