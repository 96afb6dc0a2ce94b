//! Runs that a release left open, from `state/v1/open`. Every later release must take each to its end.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::resize::scene::{ROOT, Scene, each, words};
use crate::support::{Sandbox, members, text};

const ADDED_DISK: &str = "        - DeviceName: /dev/sdf\n          Ebs:\n            VolumeSize: 5\n";

struct Sample {
    directory: PathBuf,
    run: PathBuf,
    aws: Value,
}

fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path())
}

fn samples() -> Vec<(String, Sample)> {
    let read = |directory: PathBuf| {
        let name = directory.file_name().unwrap().to_str().unwrap().to_owned();
        let aws = serde_json::from_slice(&fs::read(directory.join("aws.json")).unwrap()).unwrap();
        let run = entries(&directory.join("runs")).find(|run| run.join("state.json").exists()).unwrap();
        (name, Sample { run, directory, aws })
    };
    let samples = Vec::from_iter(entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("state/v1/open")).map(read));
    assert!(samples.len() >= 11);
    samples
}

impl Sample {
    fn stage(&self, name: &str) -> String {
        fs::read_to_string(entries(&self.run).find(|file| file.file_stem().unwrap() == name).unwrap()).unwrap()
    }

    /// The sandbox gives the same ids to the same calls, so the sample's files fit what this makes.
    fn replay(&self, sandbox: &Sandbox, part: &str) {
        for call in self.aws[part].as_array().unwrap() {
            if let Some(command) = call["control"].as_str() {
                sandbox.control(command, call["fields"].clone());
                continue;
            }
            let mut params = Vec::from_iter(members(&call["params"]).map(|(name, value)| (name.clone(), text(value))));
            params.extend(call["stage"].as_str().map(|stage| ("TemplateBody".to_owned(), self.stage(stage))));
            sandbox.query(&text(&call["service"]), &text(&call["action"]), &params).ok();
            sandbox.settle();
        }
    }

    fn before_the_run(&self) -> Scene {
        let sandbox = Sandbox::empty();
        self.replay(&sandbox, "before");
        Scene { sandbox, stack: "web".into(), fixture: String::new(), targets: &["Server"] }
    }

    fn copy_state_to(&self, scene: &Scene) {
        for directory in entries(&self.directory.join("runs")) {
            let copy = scene.home().join("state").join(directory.file_name().unwrap());
            fs::create_dir_all(&copy).unwrap();
            for file in entries(&directory) {
                fs::copy(&file, copy.join(file.file_name().unwrap())).unwrap();
            }
        }
    }

    /// Takes the open run to its end with `line`, and holds it to the promises.
    fn end_with(&self, line: &str) -> (Scene, Value) {
        let scene = self.before_the_run();
        let baseline = scene.baseline();
        self.replay(&scene, "run");
        assert_eq!(scene.stored(), self.stage("release"));
        if !line.starts_with("recover") {
            self.copy_state_to(&scene);
        }
        let reply = scene.run(&words(&format!("{line} --stack web --yes --json"))).assert_exit(0).json();
        baseline.assert_promises(scene.targets);
        scene.assert_mappings_true();
        (scene, reply)
    }
}

#[test]
#[ignore = "a sweep"]
fn each_is_finished_by_resume_and_by_recover() {
    each(samples(), |name, sample| {
        for line in ["resume", "recover"] {
            let (scene, reply) = sample.end_with(line);
            // Only the state file has the rest of a deployment.
            let has_rest = (name, line) == ("deploy", "resume");
            assert_eq!(scene.stored().contains("Alerts"), has_rest, "{line}");
            assert!(has_rest || scene.stored() == sample.stage("restore"), "{line}");
            assert_eq!(reply["run"]["ending"], "finished", "{line}");
        }
    });
}

#[test]
#[ignore = "a sweep"]
fn each_is_undone_with_and_without_its_state_file() {
    each(samples(), |name, sample| {
        for line in ["abort", "recover --abort"] {
            let (scene, _) = sample.end_with(line);
            let expected = match name {
                // The volume had grown before the run, and the import says what is true.
                "sync" => sample.stage("restore"),
                // The new disk was attached, and the root volume not yet modified.
                "apply" => sample.stage("original").replace("gp2\n", &format!("gp2\n{ADDED_DISK}")),
                "moved-ami" => sample.stage("original").replace("!Ref Ami", "ami-0123456789abcdef0"),
                _ => sample.stage("original"),
            };
            assert_eq!(scene.stored(), expected, "{line}");
            assert_eq!(scene.disk(ROOT)["size"], json!(if name == "sync" { 16 } else { 8 }));
        }
    });
}

#[test]
fn a_saved_plan_makes_the_edits_that_were_approved() {
    let with_plans = samples().into_iter().filter(|(_, sample)| sample.directory.join("plan.json").exists());
    each(with_plans, |_, sample| {
        let scene = sample.before_the_run();
        scene.save("plan.json", fs::read(sample.directory.join("plan.json")).unwrap());
        scene.done("resize --plan plan.json");
        assert_eq!(scene.stored(), sample.stage("restore"));
    });
}

#[test]
fn an_open_fleet_is_resumed_and_aborted_as_a_whole() {
    let (_, sample) = samples().into_iter().find(|(name, _)| name == "fleet").unwrap();
    for (command, standing, stage) in [("resume", "done", "restore"), ("abort", "undone", "original")] {
        let scene = sample.before_the_run();
        sample.replay(&scene, "run");
        sample.copy_state_to(&scene);
        let fleet = scene.run(&[command, "--json"]).assert_exit(0).json()["fleet"].take();
        assert_eq!(json!([fleet["open"], fleet["stacks"][0]["standing"]]), json!([false, standing]));
        assert_eq!(scene.stored(), sample.stage(stage));
    }
}

#[test]
fn a_lock_that_a_release_has_set_is_still_ours_and_can_be_lifted() {
    let (_, sample) = samples().into_iter().find(|(name, _)| name == "locked").unwrap();
    let scene = sample.before_the_run();
    let baseline = scene.baseline();
    scene.run(&words("resize --stack web --size 16 --yes")).assert_exit(0);
    scene.try_deploy("web", &sample.stage("original"), &[("Size", "8")], &[]).unwrap_err();
    baseline.assert_instances_unharmed();

    scene.run(&words("unlock --stack web")).assert_exit(0);
    assert!(!text(&scene.stack("web")["policy"]).contains("Deny"));
}
