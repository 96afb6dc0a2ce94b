use super::compare::check;
use super::finding::Finding;
use super::rules::RULES;
use crate::command::Arguments;
use crate::inspect::{ComparedWith, Earlier, Input, Subject};
use crate::judge::tests::TEMPLATE;
use crate::template::Template;

fn findings(edits: &[(&str, &str)]) -> Vec<Finding> {
    let input = |text: &str| Input::new(Template::parse(text).unwrap(), Some("web.yaml".to_owned()));
    let edited = edits.iter().fold(TEMPLATE.to_owned(), |text, (old, new)| text.replacen(old, new, 1));
    let baseline = ComparedWith::File(Box::new(Earlier { old: input(TEMPLATE), region: None, stack: None }));
    check(&Subject {
        flags: Some(Arguments::default().option("--template", "web.yaml")),
        ..Subject::new(input(&edited), baseline)
    })
    .findings
}

#[test]
fn each_difference_has_its_rule_and_its_line() {
    for (edit, code, line) in [
        (("VolumeSize: 50", "VolumeSize: 60"), "volume_changed", 18),
        (("VolumeSize: 50", "VolumeSize: 50, Encrypted: true"), "mapping_changed", 18),
        (("[sg-1]", "[sg-2]"), "group_set_changed", 15),
        (("10.0.0.0/24", "10.0.1.0/24"), "dependency_replaced", 15),
        (("ami-1", "ami-2"), "create_only_property", 11),
        (("t3.small", "t3.large"), "restart", 12),
        (("  Web:", "  App:"), "instance_renamed", 8),
    ] {
        let found = Vec::from_iter(findings(&[edit]).iter().map(|finding| (finding.code.name(), finding.line)));
        assert_eq!(found, [(code.to_owned(), Some(line))]);
    }
}

#[test]
fn apply_is_advised_only_if_it_would_take_the_whole_file() {
    for (beside, is_advised) in [
        (("[sg-1]", "[sg-2]"), true),
        (("Default: 20", "Default: 30"), true),
        (("alerts", "pages"), false),
        (("t3.small", "t3.large"), false),
        (("Default: 20", "Default: 10"), false),
        (("DeleteOnTermination: true", "DeleteOnTermination: false"), true),
    ] {
        let found = findings(&[("VolumeSize: 50", "VolumeSize: 60"), beside]);
        let commands = Vec::from_iter(found.iter().flat_map(|finding| &finding.commands));
        assert_eq!(commands.iter().any(|command| command.name() == "apply"), is_advised, "{beside:?}");
        assert!(commands.iter().any(|command| command.to_string().ends_with("--device /dev/sdf --size 60")));
    }
}

#[test]
fn no_two_files_declare_the_same_rule_or_code() {
    for (position, definition) in RULES.iter().enumerate() {
        for earlier in &RULES[..position] {
            assert!(earlier.rule != definition.rule && earlier.code != definition.code, "{}", definition.code);
        }
    }
}
