//! The edits of a run, worked out for the user's own files, and written into them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::edits::{Basis, Edits};
use super::user_files::{Parameters, bad_file, read_template};
use crate::files::TextFile;
use crate::plan::{Plan, edited};
use crate::problem::{Code, Problem};
use crate::run::Sources;
use crate::source::ParametersFile;
use crate::template::{apply_to_value, differences};
use crate::text::unified_diff;

/// A file, and the text that it should have.
struct Rewrite {
    file: TextFile,
    text: String,
}

pub struct Rewrites {
    pub edits: Edits,
    files: Vec<Rewrite>,
    changes_template: bool,
}

impl Rewrites {
    /// Reads the files anew, since the user may have changed them during the run.
    pub fn new(plan: &Plan, basis: &Basis, sources: &Sources) -> Result<Self> {
        let mut edits = Edits::new(plan, basis)?;
        let mut files = Vec::new();
        if let Some(path) = &sources.template {
            let rewrite = template_rewrite(path, basis)?;
            if rewrite.text != rewrite.file.text() {
                edits.template_diff = unified_diff(rewrite.file.text(), &rewrite.text);
                files.push(rewrite);
            }
        }
        let changes_template = !files.is_empty();
        if let Some(path) = &sources.parameters {
            let parameters = Parameters::read(path, sources.config_env.as_deref())?;
            parameters.check_old_values(basis.stage_edits)?;
            edits.parameters_diff = parameters_diff(&parameters.parsed, &edits.parameters);
            if sources.write && edits.parameters_diff.is_some() {
                let unwritable = |error: anyhow::Error| {
                    bad_file(&error.context(format!("{} cannot take the new values", path.display())))
                        .hint("Leave out `--write`, and make the edits by hand.")
                };
                let text = parameters.parsed.with(&edits.parameters).map_err(unwritable)?;
                files.push(Rewrite { file: parameters.file, text });
            }
        }
        Ok(Self { edits, files, changes_template })
    }

    /// Refuses a template that would replace an instance of another stack.
    pub fn check_harmless(&self) -> Result<(), Problem> {
        if self.changes_template { self.edits.other_stacks.check() } else { Ok(()) }
    }

    pub fn check_writable(&self) -> Result<(), Problem> {
        let read_only = |path: &&Path| path.metadata().is_ok_and(|found| found.permissions().readonly());
        match self.files.iter().map(|rewrite| rewrite.file.path()).find(read_only) {
            None => Ok(()),
            Some(path) => Err(Problem::new(Code::BadFile, format!("{} is read-only", path.display()))
                .hint("Make it writable, or leave out `--write`.")),
        }
    }

    /// Returns the files that were changed.
    pub fn write(&self) -> Result<Vec<PathBuf>, Problem> {
        let write = |rewrite: &Rewrite| rewrite.file.write(&rewrite.text).map(|()| rewrite.file.path().to_owned());
        self.files.iter().map(|rewrite| write(rewrite).map_err(|error| bad_file(&error))).collect()
    }
}

fn template_rewrite(path: &Path, basis: &Basis) -> Result<Rewrite> {
    let (file, source) = read_template(path)?;
    let planned_from = basis.template.value();
    let edits = basis.stage_edits.final_edits(planned_from, &basis.outcome);
    let text = if differences(source.value(), planned_from).is_empty() {
        edited(&source, &edits)?.text().to_owned()
    } else if differences(source.value(), &apply_to_value(planned_from, &edits)?).is_empty() {
        source.text().to_owned()
    } else {
        let message = format!("{} has changed since the run began, so it was left alone", path.display());
        return Err(Problem::new(Code::BadFile, message).hint("Merge the edits into it by hand.").into());
    };
    Ok(Rewrite { file, text })
}

/// Of the values alone, since the lines around them may hold secrets.
pub fn parameters_diff(file: &ParametersFile, values: &BTreeMap<String, String>) -> Option<String> {
    let old = file.values();
    let lines = |all: &BTreeMap<String, String>| {
        String::from_iter(values.keys().filter_map(|name| Some(format!("{name}={}\n", all.get(name)?))))
    };
    Some(unified_diff(&lines(&old), &lines(values))).filter(|diff| !diff.is_empty())
}
