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
use crate::template::{Edit, Template, apply_to_value, differences};
use crate::text::unified_diff;

/// A file, and the text that it should have.
pub(super) struct Rewrite {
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
            let rewrite = Rewrite::of_template(path, &basis.template, &basis.final_edits())?;
            if rewrite.changes_the_file() {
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
        self.files.iter().try_for_each(Rewrite::check_writable)
    }

    /// Returns the files that were changed.
    pub fn write(&self) -> Result<Vec<PathBuf>, Problem> {
        self.files.iter().map(Rewrite::write).collect()
    }
}

impl Rewrite {
    /// `edits` are for the template `planned_from`. The file may have them already.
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
        Ok(Self { file, text })
    }

    pub fn changes_the_file(&self) -> bool {
        self.text != self.file.text()
    }

    pub fn check_writable(&self) -> Result<(), Problem> {
        let path = self.file.path();
        if !path.metadata().is_ok_and(|found| found.permissions().readonly()) {
            return Ok(());
        }
        Err(Problem::new(Code::BadFile, format!("{} is read-only", path.display()))
            .hint("Make it writable, or leave out `--write`."))
    }

    pub fn write(&self) -> Result<PathBuf, Problem> {
        self.file.write(&self.text).map(|()| self.file.path().to_owned()).map_err(|error| bad_file(&error))
    }
}

/// Of the values alone, since the lines around them may hold secrets.
pub fn parameters_diff(file: &ParametersFile, values: &BTreeMap<String, String>) -> Option<String> {
    let old = file.values();
    let lines = |all: &BTreeMap<String, String>| {
        String::from_iter(values.keys().filter_map(|name| Some(format!("{name}={}\n", all.get(name)?))))
    };
    Some(unified_diff(&lines(&old), &lines(values))).filter(|diff| !diff.is_empty())
}
