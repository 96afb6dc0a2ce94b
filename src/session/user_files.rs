//! The user's own template and parameters file, each read once since it may be a pipe.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::command::Arguments;
use crate::files::TextFile;
use crate::plan::Proposal;
use crate::problem::{Code, Problem};
use crate::run::Sources;
use crate::source::{ParametersFile, bad_file, check_is_not_generated, parse_template, read_file};
use crate::template::{Template, Value};

#[derive(Clone, Default)]
pub struct UserFiles {
    pub source: Option<(TextFile, Template)>,
    pub parameters: Option<Parameters>,
    pub write: bool,
    pub parameterize: bool,
}

/// A parameters file that has been read.
#[derive(Clone)]
pub struct Parameters {
    pub file: TextFile,
    pub parsed: ParametersFile,
    pub config_env: Option<String>,
}

impl UserFiles {
    pub fn check_can_be_written(&self) -> Result<(), Problem> {
        if !self.write {
            return Ok(());
        }
        if let Some(template) = self.template_file() {
            check_is_not_generated(template.path())?;
        }
        let mut files = self.template_file().into_iter().chain(self.parameters_file());
        let Some(pipe) = files.find(|file| !file.is_on_disk()) else { return Ok(()) };
        Err(Problem::new(Code::Usage, format!("`--write` cannot edit {}, which is a pipe", pipe.path().display()))
            .hint("Name the file itself, or leave out `--write` and merge the edits that are printed."))
    }

    pub fn template(&self) -> Option<&Template> {
        self.source.as_ref().map(|(_, template)| template)
    }

    pub fn template_file(&self) -> Option<&TextFile> {
        self.source.as_ref().map(|(file, _)| file)
    }

    fn parameters_file(&self) -> Option<&TextFile> {
        self.parameters.as_ref().map(|parameters| &parameters.file)
    }

    /// What a run must remember of the files to report on them, and to edit them.
    pub fn to_store(&self, proposal: &Proposal) -> Sources {
        // A pipe cannot be read again, and edits of the source's own fit only the text that they were planned for.
        let text = match self.template_file() {
            Some(file) if !file.is_on_disk() || proposal.source_edits.is_some() => Some(file.text().to_owned()),
            _ => None,
        };
        Sources {
            template: self.template_file().and_then(absolute_path),
            parameters: self.parameters_file().and_then(absolute_path),
            config_env: self.parameters.as_ref().and_then(|parameters| parameters.config_env.clone()),
            write: self.write,
            text,
            stage_edits: proposal.source_edits.clone(),
        }
    }
}

/// `None` for a pipe.
fn absolute_path(file: &TextFile) -> Option<PathBuf> {
    if file.is_on_disk() { std::path::absolute(file.path()).ok() } else { None }
}

impl Parameters {
    pub fn read(path: &Path, config_env: Option<&str>) -> Result<Self, Problem> {
        let is_empty = path.metadata().is_ok_and(|found| found.is_file() && found.len() == 0);
        let file = read_file(path).map_err(|problem| {
            if is_empty { problem.hint("To start a new parameters file, write `{}` into it.") } else { problem }
        })?;
        Self::parse(file, config_env)
    }

    pub fn parse(file: TextFile, config_env: Option<&str>) -> Result<Self, Problem> {
        let path = file.path();
        let named = |error: anyhow::Error| {
            bad_file(&error.context(format!("{} cannot be read as a parameters file", path.display())))
        };
        Ok(Self {
            parsed: ParametersFile::parse(file.text(), config_env).map_err(named)?,
            file,
            config_env: config_env.map(str::to_owned),
        })
    }

    pub fn read_if_given(path: Option<&Path>, config_env: Option<&str>) -> Result<Option<Self>, Problem> {
        path.map(|path| Self::read(path, config_env)).transpose()
    }

    pub fn name(&self) -> String {
        self.file.path().display().to_string()
    }

    /// A sentence for each key that the template `root` does not declare.
    pub fn undeclared(&self, root: &Value) -> Result<Vec<String>, Problem> {
        self.parsed.undeclared(&self.name(), root)
    }

    /// The template's parameters whose values only the deploying tool can work out.
    pub fn unknown(&self, root: &Value) -> BTreeSet<String> {
        self.parsed.unknown().into_iter().filter(|name| root["Parameters"].get(name).is_some()).collect()
    }
}

/// The flags that give another command these files.
pub fn file_flags(template: Option<&TextFile>, parameters: Option<&Parameters>) -> Arguments {
    Arguments::default()
        .optional("--template", template.map(|file| file.path().display()))
        .optional("--parameters-file", parameters.map(Parameters::name))
        .optional("--config-env", parameters.and_then(|parameters| parameters.config_env.as_ref()))
}

pub fn read_template(path: &Path) -> Result<(TextFile, Template), Problem> {
    let file = read_file(path)?;
    let template = parse_template(&file)?;
    Ok((file, template))
}

/// The template as CloudFormation can have it.
pub fn without_aliases(template: &Template) -> Result<Template, Problem> {
    template.without_aliases().map_err(|error| {
        Problem::new(Code::BadTemplate, "the template's aliases cannot be written out").detail(error.to_string())
    })
}
