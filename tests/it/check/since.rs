//! Pull requests.

use serde_json::json;

use super::nested::{CHILD, parent_of};
use super::*;

struct Repository(Sandbox);

fn values(env: &str, size: u32) -> String {
    let record = |key: &str, value: &str| json!({"ParameterKey": key, "ParameterValue": value});
    json!([record("Env", env), record("Size", &size.to_string())]).to_string()
}

impl Repository {
    /// `main` has the files, and the branch `work` starts from it.
    fn with(files: &[(&str, &str)]) -> Self {
        let this = Self(Sandbox::empty());
        this.git("init --quiet --initial-branch main");
        this.commit(
            &[&[(".gitignore", "state\n"), ("package.json", "{\"Size\": 1, \"a\": 1, \"b\": 1}")], files].concat(),
        );
        this.git("checkout --quiet -b work");
        this
    }

    fn environments() -> Self {
        Self::with(&[
            ("web.yaml", WEB),
            ("params/dev.json", &values("dev", 20)),
            ("params/prod.json", &values("prod", 50)),
        ])
    }

    fn git(&self, line: &str) {
        let identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"];
        Run::start(self.0.client("git").args(identity).args(line.split(' '))).finish().assert_exit(0);
    }

    fn commit(&self, files: &[(&str, &str)]) {
        files.iter().for_each(|(name, text)| save(self.0.home(), name, text));
        self.git("add --all");
        self.git("commit --quiet --message edit");
    }

    fn check(&self, flags: &[&str]) -> Outcome {
        self.check_in(".", flags)
    }

    fn check_in(&self, directory: &str, flags: &[&str]) -> Outcome {
        let mut command = self.0.command(&[&["check", "--since", "main", "--json"], flags].concat());
        command.current_dir(self.0.home().join(directory));
        Run::start(command.env("PATH", std::env::var_os("PATH").unwrap())).finish()
    }

    fn found(&self, flags: &[&str]) -> Vec<String> {
        let outcome = self.check(flags);
        let environments =
            findings(&outcome).into_iter().map(|finding| finding["environment"].as_str().map(str::to_owned));
        codes(&outcome)
            .iter()
            .zip(environments)
            .map(|(code, it)| format!("{code} {}", it.unwrap_or("-".into())))
            .collect()
    }
}

#[test]
fn a_change_in_one_parameters_file_is_found_for_that_environment() {
    let repository = Repository::environments();
    assert_eq!(account(&repository.check(&["--strict"]).assert_exit(0)), [""; 0]);
    repository.commit(&[("params/prod.json", &values("prod", 70))]);
    assert_eq!(repository.found(&[]), ["error volume_changed params/prod.json"]);
    assert_eq!(repository.found(&["--parameters-file", "./params/dev.json"]), [""; 0]);

    repository.git("mv params/prod.json params/production.json");
    save(repository.0.home(), "params/production.json", &values("prod", 60));
    assert!(!repository.check(&["--strict"]).assert_exit(3).stdout.contains("found nothing"));
}

#[test]
fn a_change_in_the_template_is_compared_under_each_environments_values() {
    let repository = Repository::environments();
    repository.commit(&[("web.yaml", &edit(WEB, "VolumeSize: 500", "VolumeSize: 600"))]);
    assert_eq!(repository.found(&[]), ["error volume_changed params/prod.json"]);
    repository.commit(&[("web.yaml", &edit(WEB, "Default: 20", "Default: 30"))]);
    assert_eq!(repository.found(&[]), ["warning volume_changed -"]);
}

#[test]
fn what_main_has_gained_since_is_no_part_of_the_pull_request() {
    let repository = Repository::environments();
    repository.git("checkout --quiet main");
    repository.commit(&[("params/prod.json", &values("prod", 70))]);
    repository.git("checkout --quiet work");
    assert_eq!(repository.found(&[]), [""; 0]);
}

#[test]
fn the_pull_request_that_merges_a_finished_resize_passes_with_the_stack_at_hand() {
    let repository = Repository::environments();
    repository.0.deploy("shop-a", WEB, &[("Env", "dev")]);
    repository.0.deploy("shop-b", WEB, &[("Env", "prod"), ("Size", "50")]);
    let resize = "resize --stack shop-b --size 70 --template web.yaml --parameters-file params/prod.json --write --yes";
    repository.0.run(&Vec::from_iter(resize.split(' '))).assert_exit(0);
    let stacks = ["--stack", "shop-a", "--stack", "shop-b"];
    assert_eq!(repository.found(&[]), ["error volume_changed params/prod.json"]);
    assert_eq!(repository.found(&stacks), [""; 0]);

    repository.commit(&[("params/dev.json", &values("dev", 25))]);
    assert_eq!(repository.found(&stacks), ["error volume_changed params/dev.json"]);
    run_printed(&repository.0, &findings(&repository.check(&stacks))[0]["commands"][0]);
    assert_eq!(repository.found(&stacks), [""; 0]);
}

#[test]
fn each_file_goes_with_its_own_template() {
    let config = "[dev.deploy.parameters]\nparameter_overrides = \"Size=20\"\n\
                  [prod.deploy.parameters]\nstack_name = \"shop\"\nparameter_overrides = \"Size=50\"\n";
    let files =
        [("a/template.yaml", WEB), ("a/samconfig.toml", config), ("b/template.yaml", WEB), ("b/qa.txt", "Size=9")];
    let repository = Repository::with(&files);
    repository.commit(&[("a/samconfig.toml", &config.replace("=50", "=60"))]);
    assert_eq!(repository.found(&[]), ["error volume_changed a/samconfig.toml [prod]"]);
    assert!(said(&repository.check(&[])).contains("--stack shop --template a/template.yaml"));
}

#[test]
fn an_edited_child_is_checked_with_the_values_of_its_parent() {
    let repository = Repository::with(&[("top.yaml", &parent_of("parts/child.yaml")), ("parts/child.yaml", CHILD)]);
    repository.commit(&[("parts/child.yaml", &edit(CHILD, "Default: 15", "Default: 16"))]);
    assert_eq!(repository.found(&["--strict"]), [""; 0]);
    repository.commit(&[("parts/child.yaml", &edit(CHILD, "!Ref DiskSize", "15"))]);
    assert_eq!(account(&repository.check(&[])), ["Inner/Node replace finding"]);
}

#[test]
fn a_file_that_is_broken_new_or_gone_is_no_pass() {
    for (name, text, code) in
        [("web.yaml", "Resources: [AWS::", "bad_template"), ("params/prod.json", "[{", "bad_file")]
    {
        let repository = Repository::environments();
        repository.commit(&[(name, text)]);
        assert_eq!(repository.check(&[]).assert_exit(3).json()["error"]["code"], code);
    }
    let repository = Repository::environments();
    save(repository.0.home(), "params/qa.txt", "Size=30\n");
    assert_eq!(account(&repository.check(&[])), ["web.yaml with params/qa.txt modify not_judged"]);
    repository.git("rm --quiet web.yaml");
    assert_eq!(account(&repository.check(&[])), ["web.yaml modify not_judged"]);
    repository.git("branch --quiet --delete main");
    assert!(repository.check(&[]).assert_exit(3).stdout.contains("fetch-depth"));
}

#[test]
fn the_directory_and_the_spelling_of_a_path_make_no_difference() {
    let repository = Repository::with(&[("infra/web.yaml", WEB), ("params/prod.json", &values("prod", 50))]);
    repository.commit(&[("params/prod.json", &values("prod", 70))]);
    let absolute = repository.0.home().join("params/prod.json");
    for (directory, flags) in [
        ("infra", &[][..]),
        ("params", &[]),
        ("infra", &["--template", "../infra/web.yaml", "--parameters-file", "../params/prod.json"]),
        (".", &["--parameters-file", absolute.to_str().unwrap()]),
    ] {
        assert_eq!(codes(&repository.check_in(directory, flags)), ["error volume_changed"], "{directory} {flags:?}");
    }
    let misspelt = repository.check(&["--parameters-file", "params/prd.json"]);
    assert_eq!(misspelt.assert_exit(3).json()["error"]["code"], "bad_file");
}

#[test]
fn an_unusual_name_or_spelling_or_a_link_hides_no_change() {
    let spaced = edit(WEB, "Resources:", "Resources :");
    let repository = Repository::with(&[("web.stack", &spaced), ("README.md", "Resources: AWS::EC2::Instance")]);
    repository
        .commit(&[("web.stack", &edit(&spaced, "Default: 20", "Default: 30")), ("README.md", "Resources: AWS::")]);
    assert_eq!(account(&repository.check(&[])), ["Web replace finding"]);

    let repository = Repository::with(&[("web.yaml", WEB), ("real/values.data", &values("dev", 20))]);
    std::os::unix::fs::symlink("real/values.data", repository.0.home().join("dev.json")).unwrap();
    repository.commit(&[]);
    repository.git("branch --force main");
    repository.commit(&[("real/values.data", &values("dev", 30))]);
    assert_eq!(repository.found(&[]), ["error volume_changed dev.json"]);
}

#[test]
fn a_file_that_serves_several_templates_is_not_lost_to_one() {
    let alarms = "Parameters: {Env: {Type: String}, Size: {Type: Number}, Team: {Type: String}}\n\
                  Resources: {Topic: {Type: AWS::SNS::Topic}}\n";
    let repository =
        Repository::with(&[("web.yaml", WEB), ("alarms.yaml", alarms), ("qa.txt", "Env=dev\nSize=20\nTeam=a")]);
    repository.commit(&[("qa.txt", "Env=dev\nSize=30\nTeam=a")]);
    assert_eq!(repository.found(&[]), ["error volume_changed qa.txt"]);

    let repository = Repository::with(&[("web.yaml", WEB), ("qa.txt", "Size=20\nOne=1\nTwo=2")]);
    repository.commit(&[("qa.txt", "Size=30\nOne=1\nTwo=2")]);
    assert_eq!(account(&repository.check(&[])), ["web.yaml with qa.txt modify not_judged"]);
    assert_eq!(
        repository.found(&["--template", "web.yaml", "--parameters-file", "qa.txt"]),
        ["error volume_changed qa.txt"]
    );
}

#[test]
fn a_stack_is_not_passed_with_the_file_of_another_environment() {
    let repository = Repository::with(&[("web.yaml", WEB), ("prod.txt", "Size=50"), ("staging.txt", "Size=60")]);
    repository.0.deploy("shop-prod", WEB, &[("Size", "60")]);
    repository.commit(&[("web.yaml", &format!("{WEB}# An edit\n"))]);
    assert_eq!(repository.check(&["--stack", "shop-prod"]).json()["error"]["code"], "missing_answer");
    let named = ["--stack", "shop-prod", "--parameters-file", "prod.txt"];
    assert_eq!(repository.found(&named), ["error volume_changed prod.txt"]);
    repository.git("rm --quiet prod.txt");
    assert_eq!(account(&repository.check(&named)), ["web.yaml with prod.txt modify not_judged"]);
}

#[test]
fn a_parents_parameters_file_is_not_its_childs() {
    let repository = Repository::with(&[("child.yaml", CHILD), ("qa.txt", "DiskSize=40")]);
    let parent = parent_of(&repository.0.upload("child.yaml", CHILD));
    repository.commit(&[("top.yaml", &parent)]);
    repository.git("branch --force main");
    repository.0.deploy("shop", &parent, &[("DiskSize", "60")]);
    repository.commit(&[("qa.txt", "DiskSize=60")]);
    assert_eq!(account(&repository.check(&["--stack", "shop", "--strict"]).assert_exit(0)), [""; 0]);
}
