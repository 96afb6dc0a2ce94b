//! Promise 6: whoever does what the report says loses nothing at the next deployment, of this stack or of any other.

mod catching_up;
pub mod cdk;
mod generated;
mod locks;
mod owners;
mod parameter_files;
mod parameterize;
mod placement;
mod siblings;
mod sources;

use std::process::Command;

use serde_json::{Value, json};

use crate::resize::scene::{ROOT, Scene, before, words};
use crate::support::product::{Outcome, Run};
use crate::support::{Sandbox, members, text};

const TEMPLATE: &str = "web.yaml";
const ENV: &str = "Parameters:\n  Env: {Type: String}\n";

/// One template file, and a stack with a file of `Key=Value` lines for each environment.
struct Project {
    scene: Scene,
    environments: Vec<String>,
}

impl std::ops::Deref for Project {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.scene
    }
}

impl Project {
    /// Each environment's name, and its values other than `Env`.
    fn new(fixture: &str, environments: &[(&str, &str)]) -> Self {
        Self::in_sandbox(Sandbox::empty(), fixture, environments)
    }

    fn in_sandbox(sandbox: Sandbox, fixture: &str, environments: &[(&str, &str)]) -> Self {
        let scene = Scene { sandbox, stack: environments[0].0.into(), fixture: fixture.into(), targets: &["Server"] };
        scene.save(TEMPLATE, before(fixture));
        let mut project = Self { scene, environments: Vec::new() };
        environments.iter().for_each(|(name, values)| project.add(name, values));
        project
    }

    fn add(&mut self, name: &str, values: &str) {
        self.save(&format!("{name}.txt"), format!("Env={name}\n{values}"));
        self.deploy_from_files(name);
        self.environments.push(name.into());
    }

    /// As `update-stack` does it: a parameter that the file leaves out takes its Default.
    #[track_caller]
    fn deploy_from_files(&self, name: &str) {
        let file = self.file(&format!("{name}.txt"));
        let values = Vec::from_iter(file.lines().map(|line| line.split_once('=').unwrap()));
        match self.try_deploy(name, &self.file(TEMPLATE), &values, &[]) {
            Err(error) if !error.contains("No updates") => panic!("{name}: {error}\n{}\n{file}", self.file(TEMPLATE)),
            _ => {}
        }
    }

    /// Runs `line` on one environment, with both of its files and `--write`.
    #[track_caller]
    fn change(&mut self, name: &str, line: &str) -> Outcome {
        self.scene.stack = name.into();
        let files = format!("--template {TEMPLATE} --parameters-file {name}.txt --write");
        let baseline = self.baseline();
        let outcome = self.run(&words(&format!("{line} --stack {name} {files} --yes --json")));
        baseline.assert_promises(self.targets);
        outcome
    }

    /// Deploys the files to every environment. No instance and no disk may change.
    #[track_caller]
    fn assert_deploys_everywhere(&self) {
        let (baseline, volumes) = (self.baseline(), self.state()["volumes"].take());
        self.environments.iter().for_each(|name| self.deploy_from_files(name));
        baseline.assert_instances_unharmed();
        assert_eq!(self.state()["volumes"], volumes);
        self.assert_mappings_true();
    }

    fn root_size(&self, name: &str) -> Value {
        self.volume(&self.physical_id(name, "Server"), ROOT)["size"].take()
    }
}

/// Each other stack of a report or a plan, with what the edit does to it.
fn impacts(edits: &Value) -> Value {
    let stacks = edits["other_stacks"]["stacks"].as_array().unwrap();
    stacks.iter().map(|stack| (text(&stack["name"]), stack["impact"].clone())).collect()
}

/// Somebody else's tool, with this sandbox as its only AWS.
pub fn tool(sandbox: &Sandbox, program: impl AsRef<std::ffi::OsStr>, arguments: &str) -> Command {
    // The AWS CLI and SAM name a change set by the second, so two deployments in one second collide.
    if words(arguments).contains(&"deploy") {
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    let mut command = Command::new(program);
    command.args(words(arguments)).current_dir(sandbox.home()).env_clear();
    command.envs(sandbox.command(&[]).get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.env("PATH", std::env::var_os("PATH").unwrap()).env("AWS_DEFAULT_REGION", &sandbox.region);
    command.envs([
        ("CDK_DISABLE_CLI_TELEMETRY", "true"),
        ("SAM_CLI_TELEMETRY", "0"),
        ("CDK_S3_FORCE_PATH_STYLE", "true"),
    ]);
    command
}

/// Runs a tool that deploys. It would sleep for seconds between its looks, so each operation is ended at once.
#[track_caller]
pub fn deploy_with(sandbox: &Sandbox, command: &mut Command) -> Outcome {
    try_deploy_with(sandbox, command).assert_exit(0)
}

pub fn try_deploy_with(sandbox: &Sandbox, command: &mut Command) -> Outcome {
    let mut run = Run::start(command);
    while !run.has_ended() {
        sandbox.control("settle", json!({}));
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    run.finish()
}

fn instance_count(sandbox: &Sandbox) -> usize {
    members(&sandbox.state()["instances"]).count()
}
