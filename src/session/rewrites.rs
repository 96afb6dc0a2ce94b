//! The edits of a run, worked out for the user's own files, and written into them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::edits::{Basis, Edits};
use super::user_files::{Parameters, read_template};
use crate::files::{TextFile, check_writable, write_together};
use crate::plan::{Sharing, StageEdits, edited};
use crate::problem::{Code, Problem};
use crate::run::Sources;
use crate::source::{ParametersFile, bad_file};
use crate::template::{Edit, Template, apply_to_value, differences, template_diff};
use crate::text::unified_diff;

/// A file, and the text that it should have.
struct Rewrite {
    file: TextFile,
    text: String,
}

/// The new texts of the user's files. A file that stays as it is has none.
#[derive(Default)]
pub struct Rewrites {
    template: Option<Rewrite>,
    parameters: Option<Rewrite>,
    parameters_diff: Option<String>,
}

impl Rewrites {
    /// Reads the files anew, since the user may have changed them during the run.
    pub fn new(basis: &Basis, values: &BTreeMap<String, String>, sources: &Sources) -> Result<Self> {
        let mut rewrites = match &sources.template {
            Some(path) => Self::of_template(path, &basis.template, &basis.final_edits())?,
            None => Self::default(),
        };
        if let Some(path) = &sources.parameters {
            let parameters = Parameters::read(path, sources.config_env.as_deref())?;
            parameters.check_old_values(basis.stage_edits)?;
            rewrites.parameters_diff = parameters_diff(&parameters.parsed, values);
            if sources.write && rewrites.parameters_diff.is_some() {
                let text = parameters.parsed.with(values).map_err(|error| {
                    bad_file(&error.context(format!("{} cannot take the new values", path.display())))
                        .hint("Leave out `--write`, and make the edits by hand.")
                })?;
                rewrites.parameters = Some(Rewrite { file: parameters.file, text });
            }
        }
        Ok(rewrites)
    }

    /// `edits` are for the template `planned_from`. The file may have the edits already.
    pub fn of_template(path: &Path, planned_from: &Template, edits: &[Edit]) -> Result<Self> {
        let (file, source) = read_template(path)?;
        let planned_from = planned_from.value();
        let text = if differences(source.value(), planned_from).is_empty() {
            edited(&source, edits)?.text().to_owned()
        } else if differences(source.value(), &apply_to_value(planned_from, edits)?).is_empty() {
            source.text().to_owned()
        } else {
            let message = format!("{} has changed since the run began, so it was left alone", path.display());
            return Err(Problem::new(Code::BadFile, message).hint("Merge the edits into it by hand.").into());
        };
        if text == file.text() {
            return Ok(Self::default());
        }
        Ok(Self { template: Some(Rewrite { file, text }), ..Self::default() })
    }

    fn files(&self) -> impl Iterator<Item = &Rewrite> {
        self.template.iter().chain(&self.parameters)
    }

    /// Refuses a template that would replace an instance of another stack.
    pub fn check_harmless(&self, other_stacks: &Sharing) -> Result<(), Problem> {
        if self.template.is_some() { other_stacks.check() } else { Ok(()) }
    }

    fn texts(&self) -> Vec<(&TextFile, &str)> {
        self.files().map(|rewrite| (&rewrite.file, rewrite.text.as_str())).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.files().next().is_none()
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.files().map(|rewrite| rewrite.file.path().to_owned()).collect()
    }

    pub fn check_writable(&self) -> Result<(), Problem> {
        check_writable(&self.texts()).map_err(|error| bad_file(&error).hint("Or leave out `--write`."))
    }

    /// Writes both files or neither. Returns the paths of the files that were changed.
    pub fn write(&self) -> Result<Vec<PathBuf>, Problem> {
        write_together(&self.texts()).map_err(|error| bad_file(&error))?;
        Ok(self.paths())
    }

    /// Gives `edits` the diffs of the user's own files.
    pub fn show_in(&self, edits: &mut Edits) {
        if let Some(Rewrite { file, text }) = &self.template {
            edits.template_diff = template_diff(file.text(), text);
        }
        edits.parameters_diff.clone_from(&self.parameters_diff);
    }
}

/// A diff of the values alone, since the lines around them may hold secrets.
pub fn parameters_diff(file: &ParametersFile, values: &BTreeMap<String, String>) -> Option<String> {
    let old = file.values();
    let lines = |all: &BTreeMap<String, String>| {
        String::from_iter(values.keys().filter_map(|name| Some(format!("{name}={}\n", all.get(name)?))))
    };
    let diff = unified_diff(&lines(&old), &lines(values));
    if diff.is_empty() { None } else { Some(diff) }
}

/// Whether `--write` changes text that other stacks may read. Every stack of the account is then searched first.
pub fn writes_shared_text(sources: &Sources, stage_edits: &StageEdits) -> bool {
    sources.write && sources.template.is_some() && stage_edits.changes_shared_text()
}
