//! `generate`, and the files of its making that are committed.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use super::in_project;
use crate::support::offline;
use crate::support::product::{Outcome, Run};

const UPDATE: &str = "CFN_INPLACE_UPDATE_GENERATED";

fn generate(home: &Path, args: &[&str]) -> Outcome {
    Run::start(offline(home).arg("generate").args(args)).finish()
}

#[test]
fn the_committed_files_are_current() {
    let home = TempDir::new().unwrap();
    generate(home.path(), &["schemas", "--out", "."]).assert_exit(0);
    let schema = |name: &str| fs::read_to_string(home.path().join(name)).unwrap();
    let files = [
        ("docs/commands.md", generate(home.path(), &["reference"]).assert_exit(0).stdout),
        ("schemas/output.schema.json", schema("output.schema.json")),
        ("schemas/plan.schema.json", schema("plan.schema.json")),
        ("state/state.schema.json", schema("state.schema.json")),
        ("state/fleet.schema.json", schema("fleet.schema.json")),
        ("state/fleet-plan.schema.json", schema("fleet-plan.schema.json")),
    ];
    for (name, generated) in files {
        if std::env::var_os(UPDATE).is_some() {
            fs::write(in_project(name), &generated).unwrap();
        }
        let committed = fs::read_to_string(in_project(name)).unwrap().replace("\r\n", "\n");
        assert!(committed == generated, "{name} is out of date. Run: {UPDATE}=1 cargo test committed_files");
    }
}

#[test]
fn each_shell_gets_completions_for_commands_and_flags() {
    let home = TempDir::new().unwrap();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = generate(home.path(), &["completions", shell]).assert_exit(0).stdout;
        assert!(script.contains("resize") && script.contains("volume-first"), "{shell}");
    }
}

#[test]
#[ignore = "needs bash"]
fn bash_completes_a_flag_of_a_command() {
    let home = TempDir::new().unwrap();
    let script = generate(home.path(), &["completions", "bash"]).assert_exit(0).stdout;
    fs::write(home.path().join("completions"), script).unwrap();
    let press_tab = "source ./completions; COMP_WORDS=(cfn-inplace resize --volume-f); COMP_CWORD=2
        $(complete -p cfn-inplace | grep -o '_cfn[a-z_-]*') cfn-inplace --volume-f resize; echo ${COMPREPLY[*]}";
    let mut bash = std::process::Command::new("bash");
    let outcome = Run::start(bash.current_dir(home.path()).args(["-c", press_tab])).finish();
    assert_eq!(outcome.stdout, "--volume-first\n", "{}", outcome.stderr);
}

#[test]
fn each_command_gets_a_man_page_with_its_example() {
    let home = TempDir::new().unwrap();
    generate(home.path(), &["man", "--out", "man/man1"]).assert_exit(0);
    let page = |name: &str| fs::read_to_string(home.path().join("man/man1").join(name)).unwrap();
    assert_eq!(page("cfn-inplace.1"), generate(home.path(), &["man"]).assert_exit(0).stdout);
    assert!(page("cfn-inplace.1").contains(r"cfn\-inplace\-resize(1)"));
    assert!(page("cfn-inplace-resize.1").contains(r"cfn\-inplace resize \-\-stack"));
    assert!(page("cfn-inplace-generate-man.1").contains(r"\-\-out"));
}

#[test]
fn an_unwritable_directory_is_named() {
    let home = TempDir::new().unwrap();
    fs::write(home.path().join("taken"), "").unwrap();
    let outcome = generate(home.path(), &["schemas", "--out", "taken"]).assert_exit(3);
    assert!(outcome.stderr.contains("cannot write taken") && outcome.stderr.contains("--out"), "{}", outcome.stderr);
}
