//! The user's own template and parameters file: the flags that name them, and reading them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::files::TextFile;
use crate::plan::Proposal;
use crate::problem::{Code, Problem};
use crate::run::Sources;
use crate::source::{ParametersFile, check_is_not_generated};
use crate::template::{Template, Value};

/// The user's own files.
#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Your files", group = clap::ArgGroup::new("files").multiple(true))]
pub struct SourceArgs {
    /// The source of the deployed template, before any packaging; `-` reads a pipe. The edits are then shown for it
    #[arg(long, value_name = "FILE", group = "files")]
    pub template: Option<PathBuf>,
    /// This stack's parameters: Key=Value pairs, a map, samconfig.toml, or a file of the AWS CLI, CodePipeline, Git sync or Sceptre
    #[arg(long, value_name = "FILE", group = "files")]
    pub parameters_file: Option<PathBuf>,
    /// This stack's environment in a samconfig file [default: default]
    #[arg(long, value_name = "NAME", requires = "parameters_file")]
    pub config_env: Option<String>,
    /// Make the edits in those files at the end
    #[arg(long, requires = "files")]
    pub write: bool,
    /// Give the new values new parameters, so that other stacks which use the template stay as they are
    #[arg(long)]
    pub parameterize: bool,
    #[arg(skip)]
    pub source: Option<(TextFile, Template)>,
    #[arg(skip)]
    pub parameters: Option<Parameters>,
}

/// A parameters file that has been read.
#[derive(Clone)]
pub struct Parameters {
    pub file: TextFile,
    pub parsed: ParametersFile,
}

impl SourceArgs {
    /// Reads each file once, since it may be a pipe. A bad one is refused before AWS is asked anything.
    pub fn read(&mut self) -> Result<(), Problem> {
        if self.parameters.is_none() {
            self.parameters = Parameters::read_if_given(self.parameters_file.as_deref(), self.config_env.as_deref())?;
        }
        if self.source.is_none() {
            self.source = self.template.as_deref().map(read_template).transpose()?;
        }
        if !self.write {
            return Ok(());
        }
        self.template.as_deref().map(check_is_not_generated).transpose()?;
        match self.template_file().into_iter().chain(self.parameters_text()).find(|file| !file.is_on_disk()) {
            None => Ok(()),
            Some(pipe) => Err(Problem::new(
                Code::Usage,
                format!("`--write` cannot edit {}, which is a pipe", pipe.path().display()),
            )
            .hint("Name the file itself, or leave out `--write` and merge the edits that are printed.")),
        }
    }

    fn template_file(&self) -> Option<&TextFile> {
        self.source.as_ref().map(|(file, _)| file)
    }

    fn parameters_text(&self) -> Option<&TextFile> {
        self.parameters.as_ref().map(|parameters| &parameters.file)
    }

    /// What a run must remember of the files to report on them, and to edit them.
    pub fn to_store(&self, proposal: &Proposal) -> Sources {
        let absolute =
            |file: Option<&TextFile>| std::path::absolute(file.filter(|file| file.is_on_disk())?.path()).ok();
        let is_needed = |file: &&TextFile| !file.is_on_disk() || proposal.source_recipe.is_some();
        Sources {
            template: absolute(self.template_file()),
            parameters: absolute(self.parameters_text()),
            config_env: self.config_env.clone(),
            write: self.write,
            text: self.template_file().filter(is_needed).map(|file| file.text().to_owned()),
            recipe: proposal.source_recipe.clone(),
        }
    }
}

impl Parameters {
    pub fn read(path: &Path, config_env: Option<&str>) -> Result<Self, Problem> {
        let file = TextFile::read(path).map_err(|error| bad_file(&error))?;
        let named = |error: anyhow::Error| {
            bad_file(&error.context(format!("{} cannot be read as a parameters file", path.display())))
        };
        Ok(Self { parsed: ParametersFile::parse(file.text(), config_env).map_err(named)?, file })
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

    /// Those of the template's parameters whose values only the deploying tool can work out.
    pub fn unknown(&self, root: &Value) -> BTreeSet<String> {
        self.parsed.unknown().into_iter().filter(|name| root["Parameters"].get(name).is_some()).collect()
    }
}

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
            .hint("Fix the file at that line, or give another.")
    })?;
    Ok((file, template))
}

/// The template as CloudFormation can have it.
pub fn without_aliases(template: &Template) -> Result<Template, Problem> {
    template.without_aliases().map_err(|error| {
        Problem::new(Code::BadTemplate, "the template's aliases cannot be written out").detail(error.to_string())
    })
}
