//! Every change is accounted for, and none that was not judged passes for safe.

use super::*;

const MIXED: &str = "\
Resources:
  Topic: {Type: AWS::SNS::Topic, Properties: {DisplayName: one}}
  Alarm: {Type: AWS::CloudWatch::Alarm, Properties: {AlarmName: one}}
  Role: {Type: AWS::IAM::Role}
  Hook: {Type: Custom::Hook, Properties: {Value: one}}
  Vendor: {Type: Acme::Db::Cluster, Properties: {Value: one}}
  Net: {Type: AWS::EC2::Subnet, Properties: {Ipv6CidrBlock: one}}
  Same: {Type: Custom::Hook}
";

fn edited() -> String {
    edit(MIXED, "  Role: {Type: AWS::IAM::Role}", "  Queue: {Type: AWS::SQS::Queue}").replace("one", "two")
}

#[test]
fn each_change_has_a_judgement_and_only_strict_fails_on_the_unjudged() {
    let outcome = against(MIXED, &edited(), &[]).assert_exit(0);
    let expected = [
        "Alarm replace listed",
        "Hook modify not_judged",
        "Net modify not_judged",
        "Queue add safe",
        "Role remove listed",
        "Topic modify safe",
        "Vendor modify not_judged",
    ];
    assert_eq!(account(&outcome), expected);
    against(MIXED, &edited(), &["--strict"]).assert_exit(3);
    against(MIXED, &edit(MIXED, "AlarmName: one", "AlarmName: two"), &["--strict"]).assert_exit(0);
    assert_eq!(account(&against(MIXED, MIXED, &["--strict"]).assert_exit(0)), [""; 0]);
}

#[test]
fn the_text_counts_the_changes_and_does_not_say_that_it_found_nothing() {
    let outcome = run_offline(tempfile::tempdir().unwrap().path(), MIXED, &edited(), &[]).assert_exit(0);
    insta::assert_snapshot!(outcome.stdout + &outcome.stderr);
}

#[test]
fn what_a_macro_writes_is_not_judged_even_if_the_template_is_the_same() {
    for (addition, name) in [
        ("Transform: [AWS::LanguageExtensions, Shorthand]\n", "Shorthand"),
        ("  Fn::Transform: {Name: AWS::Include, Parameters: {Location: 's3://b/k'}}\n", "AWS::Include"),
        ("  Fn::ForEach::All: [Id, !Ref Ids, {'Q${Id}': {Type: AWS::SQS::Queue}}]\n", "Fn::ForEach::All"),
    ] {
        let template = format!("{MIXED}{addition}");
        let outcome = against(&template, &template, &["--strict"]).assert_exit(3);
        assert_eq!(account(&outcome), [format!("{name} modify not_judged")]);
    }
}

#[test]
fn a_replacement_in_a_branch_that_the_defaults_do_not_take_is_not_judged() {
    let old =
        format!("{WEB}  Alarm: {{Type: AWS::CloudWatch::Alarm, Properties: {{AlarmName: !If [IsProd, a, b]}}}}\n");
    let new = edit(&old, "IsProd, a", "IsProd, c");
    assert_eq!(account(&against(&old, &new, &[])), ["Alarm replace not_judged"]);
    assert_eq!(account(&against(&old, &new, &["--parameter", "Env=dev"])), [""; 0]);
}

#[test]
fn markdown_has_the_findings_and_keeps_a_templates_text_as_text() {
    let new = edit(&edit(WEB, "Default: 20", "Default: 30"), "t3.micro", "'<img src=x> [a](b) @team `` **x'");
    let outcome = run_offline(tempfile::tempdir().unwrap().path(), WEB, &new, &["--format", "markdown"]).assert_exit(3);
    assert!(!outcome.stdout.contains(" <img") && !outcome.stdout.contains("@team"));
    insta::assert_snapshot!(outcome.stdout);
}
