//! Parameter files as people keep them, through the commands. Their grammar has unit tests.

use super::{ENV, Project, TEMPLATE};
use crate::resize::fixtures::{by_parameter, holder};
use crate::resize::scene::{after, assert_mentions, before, each, words};
use crate::support::product::Outcome;

const FORMS: [(&str, &str); 7] = [
    ("pairs", "Password=hunter2 Env=dev Size=<<8|16>>\n"),
    ("shorthand", "ParameterKey=Password,ParameterValue=hunter2 ParameterKey=Size,ParameterValue=<<8|16>>\n"),
    ("flat JSON", "{\"Password\": \"hunter2\", \"Size\": <<8|16>>}\n"),
    ("flat YAML", "Password: hunter2\nSize: <<8|16>> # GiB\n"),
    ("Git sync", "template-file-path: web.yaml\nparameters:\n  Password: hunter2\n  Size: <<8|16>>\n"),
    ("Sceptre", "template:\n  path: web.yaml\nparameters:\n  Password: !ssm /password\n  Size: \"<<8|16>>\"\n"),
    (
        "SAM",
        "[default.deploy.parameters]\nstack_name = \"dev\"\nparameter_overrides = \"Password=hunter2 Size=\\\"<<8|16>>\\\"\"\n",
    ),
];

fn project() -> Project {
    let declarations = format!("{ENV}  Password: {{Type: String, NoEcho: true, Default: x}}\n");
    let template = by_parameter("{Type: Number, Default: 8}").replace("Parameters:\n", &declarations);
    Project::new(&(template + &holder("Note", "!Ref Password")), &[("dev", "Password=hunter2\n"), ("prod", "")])
}

fn check(project: &Project, flags: &str) -> Outcome {
    project.run(&words(&format!("check --template {TEMPLATE} --parameters-file values {flags}")))
}

#[test]
fn each_form_is_checked_and_written_and_shows_no_secret() {
    each(FORMS, |_, file| {
        let project = project();
        project.save("values", after(file));
        let finding = check(&project, "--stack dev --json").assert_exit(3);
        assert_eq!(finding.json()["findings"][0]["code"], "volume_changed");

        project.save("values", before(file));
        let report = project.done("resize --size 16 --parameters-file values --write");
        assert_eq!(project.file("values"), after(file));
        check(&project, "--stack dev").assert_exit(0);
        assert!(!format!("{finding:?}{report}").contains("hunter2"));
    });
}

#[test]
fn a_key_that_the_template_lacks_is_reported_by_every_command() {
    let project = project();
    project.save("values", "Env=dev Szie=16\n");
    for line in [
        "check --stack dev",
        "resize --stack dev --size 16 --dry-run",
        "apply --stack dev",
        "render --size 16 --out out",
    ] {
        let outcome = project.run(&words(&format!("{line} --template {TEMPLATE} --parameters-file values")));
        assert_mentions(&(outcome.stdout + &outcome.stderr), &["values gives Szie", "Did you mean Size?"]);
    }
}

#[test]
fn a_size_that_another_tool_works_out_is_never_passed_as_safe_or_overwritten() {
    let project = project();
    project.save("values", "parameters:\n  Size: !stack_output sizes.yaml::Root\n");
    for against in ["--stack dev", &format!("--against {TEMPLATE}")] {
        let warned = check(&project, &format!("{against} --strict")).assert_exit(3).stdout;
        assert_mentions(&warned, &["Another tool works out the value of Size"]);
    }
    check(&project, "--stack dev --parameter Size=8 --strict").assert_exit(0);
    project.refuses("resize --size 16 --parameters-file values --write", "bad_file", &["another tool"]);
}

#[test]
fn the_file_of_another_stack_is_refused() {
    let project = project();
    project.refuses("resize --size 16 --parameters-file prod.txt --write", "bad_file", &["Env", "prod"]);
    project.save("values", "Env=elsewhere\n");
    project.refuses("resize --size 16 --parameters-file values --write", "bad_file", &["Env"]);

    let environment = |name: &str, stack: &str| format!("[{name}.deploy.parameters]\nstack_name = \"{stack}\"\n");
    project.save("values", environment("default", "prod") + &environment("dev", "dev"));
    project.refuses("resize --size 16 --parameters-file values --write", "bad_file", &["--config-env"]);
    project.done("resize --size 16 --parameters-file values --config-env dev --write");
    assert!(project.file("values").ends_with("\"dev\"\nparameter_overrides = \"Size=16\"\n"));
}
