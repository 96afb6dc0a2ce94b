//! The forms of the answer, the exit code, and `--fix`.

use serde_json::json;

use super::*;

fn plain(old: &str, new: &str, flags: &[&str]) -> Outcome {
    run_offline(tempfile::tempdir().unwrap().path(), old, new, flags)
}

fn larger_and_faster() -> String {
    edit(&edit(WEB, "Default: 20", "Default: 30"), "t3.micro", "t3.large")
}

#[test]
fn the_text_names_file_line_code_command_and_remedy() {
    let outcome = plain(WEB, &larger_and_faster(), &[]).assert_exit(3);
    let expected = "\
new.yaml:65: error[volume_changed]: Web would be replaced
  On /dev/xvda, Ebs.VolumeSize changes from 20 to 30.
  The parameter Size has another Default, which counts unless a value is passed.
  The change set says only `Replacement: Conditional`.
  Instead: cfn-inplace resize --stack STACK --resource Web --device /dev/xvda --size 30
  Remedy: Change this volume with cfn-inplace. A data disk can be an AWS::EC2::Volume, which changes in place.

new.yaml:54: warning[restart]: Web would be stopped and started
";
    assert!(outcome.stdout.starts_with(expected), "{}", outcome.stdout);
    assert_eq!(outcome.stderr, "Error: the check found 1 error and 1 warning\n");
}

#[test]
fn ignore_and_strict_decide_the_exit_code() {
    let new = larger_and_faster();
    assert_eq!(against(WEB, &new, &["--ignore", "volume_changed"]).assert_exit(0).json()["ignored"], 1);
    against(WEB, &new, &["--ignore", "volume_changed", "--strict"]).assert_exit(3);
    against(WEB, &new, &["--ignore", "volume_changed,restart", "--strict"]).assert_exit(0);
    assert!(against(WEB, &new, &["--ignore", "volume"]).assert_exit(2).stderr.contains("volume_changed"));
}

#[test]
fn a_check_with_nothing_to_compare_is_no_pass() {
    let home = tempfile::tempdir().unwrap();
    assert!(run_offline(home.path(), WEB, "a: b", &[]).assert_exit(3).stderr.contains("no `Resources`"));
    for flags in [&["check"][..], &["check", "--template", "old.yaml"], &["check", "--all-stacks", "--sarif", "--json"]]
    {
        Run::start(offline(home.path()).args(flags)).finish().assert_exit(2);
    }
}

#[test]
fn sarif_has_a_rule_and_a_place_for_each_finding() {
    let new = edit(&larger_and_faster(), "t3.large", "\"t3.\\u202e\\e\\U0001F600\"");
    let outcome = plain(WEB, &new, &["--sarif"]).assert_exit(3);
    assert_eq!(outcome.stdout, plain(WEB, &new, &["--format", "sarif"]).stdout);
    let log = outcome.json();
    let (run, results) = (&log["runs"][0], &log["runs"][0]["results"]);
    assert_eq!(log["version"], "2.1.0");
    assert_eq!((&results[0]["ruleId"], &results[0]["level"]), (&json!("volume_changed"), &json!("error")));
    assert_eq!(
        results[0]["locations"][0]["physicalLocation"],
        json!({"artifactLocation": {"uri": "new.yaml"}, "region": {"startLine": line_of(WEB, "!Ref Size")}})
    );
    assert!(text(&results[1]["message"]["text"]).contains("t3.\u{202e}\u{1b}\u{1F600}") && outcome.stdout.is_ascii());
    for rule in run["tool"]["driver"]["rules"].as_array().unwrap() {
        let documented = include_str!("../../../docs/check.md").contains(&format!("| `{}` |", text(&rule["id"])));
        assert!(documented && rule["shortDescription"]["text"] != "", "{rule}");
    }
}

#[test]
fn fix_adds_the_settings_and_warns_of_the_restart() {
    let home = tempfile::tempdir().unwrap();
    let template = edit(LAUNCHED, "t3.micro", FOUR_SETTINGS).replace('\n', "\r\n");
    let file = || std::fs::read_to_string(home.path().join("new.yaml")).unwrap();
    let shown = run_offline(home.path(), &template, &template, &["--fix", "--dry-run"]).assert_exit(0).stdout;
    assert!(shown.contains("+      Monitoring: true") && shown.contains("Web would be stopped and started"), "{shown}");
    assert_eq!(file(), template);

    let fix = || Run::start(offline(home.path()).args(["check", "--template", "new.yaml", "--fix", "--json"])).finish();
    assert_eq!(codes(&fix()), ["warning restart"]);
    let added = "      DisableApiTermination: true\n      EbsOptimized: true\n      \
                 InstanceInitiatedShutdownBehavior: terminate\n      Monitoring: true\n";
    assert_eq!(file(), template + &added.replace('\n', "\r\n"));
    assert_eq!(fix().json()["fix"], json!({"file": "new.yaml", "diff": "", "written": false}));
}
