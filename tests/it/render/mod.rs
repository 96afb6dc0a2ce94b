//! `render` and `iam-policy`.

mod cases;
mod corpus;
mod policy;
pub mod runbook;

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};
use tempfile::TempDir;

use crate::support::offline;
use crate::support::product::{Outcome, Run};

const STAGES: [&str; 4] = ["protect", "release", "import", "restore"];

/// One run of `render --json`, in a directory of its own.
struct Rendering {
    home: TempDir,
    name: String,
    outcome: Outcome,
}

impl Rendering {
    /// `flags` are separated by spaces.
    fn of_file(name: &str, bytes: &[u8], flags: &str) -> Self {
        let home = TempDir::new().unwrap();
        fs::write(home.path().join(name), bytes).unwrap();
        let mut command = offline(home.path());
        command.args(["render", "--json", "--template", name, "--out", "out"]).args(flags.split_whitespace());
        Self { outcome: Run::start(&mut command).finish(), home, name: name.into() }
    }

    fn of(template: &str, flags: &str) -> Self {
        Self::of_file("web.yaml", template.as_bytes(), flags)
    }

    #[track_caller]
    fn path(&self, stage: &str) -> std::path::PathBuf {
        assert_eq!(self.outcome.code, 0, "{}: {}", self.name, self.outcome.stderr);
        self.home.path().join("out").join(stage).with_extension(Path::new(&self.name).extension().unwrap())
    }

    #[track_caller]
    fn stage(&self, stage: &str) -> String {
        fs::read_to_string(self.path(stage)).unwrap()
    }

    /// The lines that `restore` takes out and puts in, each trimmed and after its sign.
    #[track_caller]
    fn edits(&self) -> Vec<String> {
        let (before, after) = (fs::read_to_string(self.home.path().join(&self.name)).unwrap(), self.stage("restore"));
        let diff = TextDiff::from_lines(&before, &after);
        let changes = diff.iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal);
        changes.map(|change| format!("{}{}", change.tag(), change.value().trim())).collect()
    }

    /// The exit code and the error's code.
    fn refusal(&self) -> (i32, String) {
        assert!(!self.home.path().join("out").exists());
        (self.outcome.code, self.outcome.json()["error"]["code"].as_str().unwrap_or_default().into())
    }
}

/// A template as another reader than the product's has it. `None` if that reader refuses it, as for a duplicate key.
fn value(text: &str) -> Option<Value> {
    fn long_form(value: serde_yaml::Value) -> Value {
        match value {
            serde_yaml::Value::Tagged(tagged) => json!({ tagged.tag.to_string(): long_form(tagged.value) }),
            serde_yaml::Value::Sequence(items) => items.into_iter().map(long_form).collect(),
            serde_yaml::Value::Mapping(map) => {
                let name = |key: serde_yaml::Value| key.as_str().map_or_else(|| format!("{key:?}"), String::from);
                map.into_iter().map(|(key, value)| (name(key), long_form(value))).collect()
            }
            scalar => serde_json::to_value(scalar).unwrap(),
        }
    }
    serde_json::from_str(text).ok().or_else(|| serde_yaml::from_str(text).ok().map(long_form))
}
