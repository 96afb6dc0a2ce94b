//! The user's own template and parameters file: reading them, and writing the edits back.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::page::unified_diff;
use super::plan_view::Edits;
use crate::files::{ParametersFile, TextFile};
use crate::plan::{Outcome, ParameterChange, Plan, edited};
use crate::problem::{Code, Problem};
use crate::run::Sources;
use crate::template::{Template, apply_to_value, differences};

pub fn bad_file(error: &anyhow::Error) -> Problem {
    Problem::new(Code::BadFile, error.to_string()).details(error.chain().skip(1).map(ToString::to_string))
}

/// Not left to clap, whose error would quote what may be a secret.
pub fn assignments(flags: &[String]) -> Result<BTreeMap<String, String>, Problem> {
    let malformed = || Problem::new(Code::Usage, "a parameter has no `=`").hint("Write it as KEY=VALUE.");
    let pairs = flags.iter().map(|flag| flag.split_once('=').ok_or_else(malformed));
    pairs.map(|pair| pair.map(|(key, value)| (key.to_owned(), value.to_owned()))).collect()
}

pub fn read_template(path: &Path) -> Result<(TextFile, Template), Problem> {
    let file = TextFile::read(path).map_err(|error| bad_file(&error))?;
    let template = Template::parse(file.text()).map_err(|error| {
        Problem::new(Code::BadTemplate, format!("{} cannot be read as a template", path.display()))
            .detail(error.to_string())
            .hint("Mend the file there, or give another.")
    })?;
    Ok((file, template))
}

pub fn read_parameters(path: &Path) -> Result<(TextFile, ParametersFile), Problem> {
    let file = TextFile::read(path).map_err(|error| bad_file(&error))?;
    let named = |error: anyhow::Error| {
        bad_file(&error.context(format!("{} cannot be read as a parameters file", path.display())))
    };
    let parameters = ParametersFile::parse(file.text()).map_err(named)?;
    Ok((file, parameters))
}

/// A file, and the text that it should have.
struct Rewrite {
    file: TextFile,
    text: String,
}

/// The edits of a plan, worked out for the user's files.
pub struct SourceEdits {
    pub edits: Edits,
    rewrites: Vec<Rewrite>,
}

impl SourceEdits {
    pub fn new(plan: &Plan, original: Option<&Template>, outcome: &Outcome, sources: &Sources) -> Result<Self> {
        let mut edits = Edits::new(plan, original, outcome)?;
        let mut rewrites = Vec::new();
        if let Some((path, original)) = sources.template.as_ref().zip(original) {
            let rewrite = template_rewrite(path, plan, original, outcome)?;
            if rewrite.text != rewrite.file.text() {
                edits.template_diff = unified_diff(rewrite.file.text(), &rewrite.text);
            }
            rewrites.push(rewrite);
        }
        if let Some(path) = &sources.parameters {
            let (file, parameters) = read_parameters(path)?;
            check_is_deployed(path, &parameters, plan)?;
            edits.parameters_diff = parameters_diff(&parameters, &edits.parameters);
            rewrites
                .push(Rewrite { text: parameters.with(&edits.parameters).map_err(|error| bad_file(&error))?, file });
        }
        rewrites.retain(|rewrite| rewrite.text != rewrite.file.text());
        Ok(Self { edits, rewrites })
    }

    pub fn check_writable(&self) -> Result<(), Problem> {
        let read_only = |path: &&Path| path.metadata().is_ok_and(|found| found.permissions().readonly());
        match self.rewrites.iter().map(|rewrite| rewrite.file.path()).find(read_only) {
            None => Ok(()),
            Some(path) => Err(Problem::new(Code::BadFile, format!("{} is read-only", path.display()))
                .hint("Make it writable, or leave out `--write`.")),
        }
    }

    /// Returns the files that were changed.
    pub fn write(&self) -> Result<Vec<PathBuf>, Problem> {
        let write = |rewrite: &Rewrite| rewrite.file.write(&rewrite.text).map(|()| rewrite.file.path().to_owned());
        self.rewrites.iter().map(|rewrite| write(rewrite).map_err(|error| bad_file(&error))).collect()
    }
}

fn template_rewrite(path: &Path, plan: &Plan, original: &Template, outcome: &Outcome) -> Result<Rewrite> {
    let (file, source) = read_template(path)?;
    let edits = plan.recipe.final_edits(original.value(), outcome);
    let text = if differences(source.value(), original.value()).is_empty() {
        edited(&source, &edits)?.text().to_owned()
    } else if differences(source.value(), &apply_to_value(original.value(), &edits)?).is_empty() {
        source.text().to_owned()
    } else {
        return Err(Problem::new(
            Code::BadFile,
            format!("{} has changed since the run began, so it was left alone", path.display()),
        )
        .hint("Merge the edits into it by hand.")
        .into());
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

/// Another stack's file would replace that stack's instance at its next deployment.
fn check_is_deployed(path: &Path, file: &ParametersFile, plan: &Plan) -> Result<(), Problem> {
    let values = file.values();
    for ParameterChange { name, from, to, .. } in &plan.recipe.parameters {
        if let Some((stated, from)) = values.get(name).zip(from.as_ref()).filter(|(it, from)| it != from && *it != to) {
            return Err(Problem::new(
                Code::BadFile,
                format!("{} is not what the stack was deployed with", path.display()),
            )
            .detail(format!("It gives {name} as {stated}, and the stack has {from}."))
            .hint("Give this stack's file, or leave `--parameters-file` out."));
        }
    }
    Ok(())
}
