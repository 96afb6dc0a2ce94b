//! One stack named `web`, and commands on it whose every run is held to the promises.

use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};

use regex::Regex;
use serde_json::{Value, json};

use crate::support::{Sandbox, members, text};

pub const ROOT: &str = "/dev/xvda";

/// A fixture marks each expected edit as `<<before|after>>`.
fn side(fixture: &str, group: &str) -> String {
    Regex::new(r"(?s)<<([^|]*)\|(.*?)>>").unwrap().replace_all(fixture, group).into()
}

pub fn before(fixture: &str) -> String {
    side(fixture, "$1")
}

pub fn after(fixture: &str) -> String {
    side(fixture, "$2")
}

/// Checks every case, and then names those that failed.
pub fn each<N: AsRef<str>, T>(cases: impl IntoIterator<Item = (N, T)>, check: impl Fn(&str, T)) {
    let mut failed = Vec::new();
    for (name, case) in cases {
        if catch_unwind(AssertUnwindSafe(|| check(name.as_ref(), case))).is_err() {
            eprintln!("^^^ in the case: {}\n", name.as_ref());
            failed.push(name.as_ref().to_owned());
        }
    }
    assert!(failed.is_empty(), "failed cases: {failed:?}");
}

pub fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

#[track_caller]
pub fn assert_mentions(said: &(impl ToString + ?Sized), phrases: &[&str]) {
    let said = said.to_string();
    for phrase in phrases {
        assert!(said.contains(phrase), "no {phrase:?} in:\n{said}");
    }
}

pub struct Scene {
    pub sandbox: Sandbox,
    pub stack: String,
    pub fixture: String,
    /// The logical ids that commands may change.
    pub targets: &'static [&'static str],
}

impl Deref for Scene {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Scene {
    #[track_caller]
    pub fn new(fixture: &str) -> Self {
        Self::with(Sandbox::empty(), fixture, &[], &[])
    }

    /// `more` are further arguments of CreateStack.
    #[track_caller]
    pub fn with(sandbox: Sandbox, fixture: &str, parameters: &[(&str, &str)], more: &[(&str, &str)]) -> Self {
        sandbox.try_deploy("web", &before(fixture), parameters, more).unwrap();
        Self { sandbox, stack: "web".into(), fixture: fixture.into(), targets: &["Server"] }
    }

    pub fn targeting(self, targets: &'static [&'static str]) -> Self {
        Self { targets, ..self }
    }

    pub fn id(&self, resource: &str) -> String {
        self.physical_id(&self.stack, resource)
    }

    /// A volume of `Server`.
    pub fn disk(&self, device: &str) -> Value {
        self.volume(&self.id("Server"), device)
    }

    pub fn stored(&self) -> String {
        text(&self.sandbox.stack(&self.stack)["template"])
    }

    pub fn parameter(&self, name: &str) -> Value {
        self.sandbox.stack(&self.stack)["parameters"][name]["value"].take()
    }

    /// How many stack operations there have been since the stack was created.
    pub fn operations(&self) -> usize {
        self.sandbox.stack(&self.stack)["history"].as_array().unwrap().len() - 1
    }

    pub fn save(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.home().join(name), contents).unwrap();
    }

    pub fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.home().join(name)).unwrap()
    }

    /// Modifies the root volume as the console would.
    pub fn modify_by_hand(&self, arguments: &[(&str, &str)]) {
        let id = text(&self.disk(ROOT)["id"]);
        self.ec2("ModifyVolume", &[&[("VolumeId", id.as_str())], arguments].concat()).ok();
        self.settle();
    }

    /// Runs `line` on the stack with `--yes --json`, and checks the exit code and the promises.
    #[track_caller]
    pub fn expect(&self, exit: i32, line: &str) -> Value {
        self.control("clear-calls", json!({}));
        let baseline = self.baseline();
        let outcome = self.run(&words(&format!("{line} --stack {} --yes --json", self.stack))).assert_exit(exit);
        baseline.assert_promises(self.targets);
        let reply = outcome.json();
        assert_eq!(reply["exit_code"], exit);
        assert_eq!(reply["error"].is_null(), exit == 0, "{reply:#}");
        reply
    }

    /// The command succeeds, and the template is true to the volumes.
    #[track_caller]
    pub fn done(&self, line: &str) -> Value {
        let reply = self.expect(0, line);
        assert_eq!(reply["status"], "done", "{reply:#}");
        self.assert_mappings_true();
        reply
    }

    /// As [`Self::done`], and the stored template is the fixture's, byte for byte.
    #[track_caller]
    pub fn edits(&self, line: &str) -> Value {
        let reply = self.done(line);
        self.assert_edited();
        reply
    }

    /// The root volume goes to 16 GiB, with exactly the fixture's edits.
    #[track_caller]
    pub fn grows(&self, flags: &str) -> Value {
        let reply = self.edits(&format!("resize --size 16 {flags}"));
        assert_eq!(self.disk(ROOT)["size"], 16);
        reply
    }

    /// The command ends with this status, having made nothing but previews.
    #[track_caller]
    pub fn changes_nothing(&self, exit: i32, status: &str, line: &str) -> Value {
        let lasting = |state: Value| json!([state["stacks"], state["volumes"], state["snapshots"]]);
        let earlier = lasting(self.state());
        let reply = self.expect(exit, line);
        assert_eq!(reply["status"], status, "{reply:#}");
        assert_eq!(lasting(self.state()), earlier);
        reply
    }

    /// Refused beforehand with this code, a way out, and each of the phrases.
    #[track_caller]
    pub fn refuses(&self, line: &str, code: &str, phrases: &[&str]) {
        let error = self.changes_nothing(3, "refused", line)["error"].take();
        assert_eq!(error["code"], code, "{error:#}");
        assert_ne!(error["hints"], json!([]), "no way out: {error:#}");
        assert_mentions(&error, phrases);
    }

    #[track_caller]
    pub fn assert_edited(&self) {
        let (stored, expected) = (self.stored(), after(&self.fixture));
        assert!(stored == expected, "{}", similar::TextDiff::from_lines(&expected, &stored).unified_diff());
    }

    /// What CloudFormation holds for each mapping is what the volume has.
    #[track_caller]
    pub fn assert_mappings_true(&self) {
        let plain = |value: &Value| value.to_string().replace('"', "");
        for (name, resource) in members(&self.sandbox.stack(&self.stack)["resources"]) {
            let mappings = resource["properties"]["BlockDeviceMappings"].as_array().into_iter().flatten();
            for mapping in mappings.filter(|mapping| mapping["Ebs"].is_object()) {
                let volume = self.volume(&text(&resource["physical_id"]), &text(&mapping["DeviceName"]));
                let fields = [
                    ("VolumeSize", "size"),
                    ("VolumeType", "volume_type"),
                    ("Iops", "iops"),
                    ("Throughput", "throughput"),
                ];
                for (declared, live) in fields {
                    if let Some(value) = mapping["Ebs"].get(declared) {
                        assert_eq!(plain(value), plain(&volume[live]), "{declared} of {name}");
                    }
                }
            }
        }
    }
}
