//! The user's own template and parameters file, each read once since it may be a pipe.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::command::Arguments;
use crate::files::{TextFile, write_atomically};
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
        self.template_file().map(TextFile::path).map(check_is_not_generated).transpose()?;
        let mut files = self.template_file().into_iter().chain(self.parameters_text());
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

    fn parameters_text(&self) -> Option<&TextFile> {
        self.parameters.as_ref().map(|parameters| &parameters.file)
    }

    /// What a run must remember of the files to report on them, and to edit them.
    pub fn to_store(&self, proposal: &Proposal) -> Sources {
        let absolute =
            |file: Option<&TextFile>| std::path::absolute(file.filter(|file| file.is_on_disk())?.path()).ok();
        let is_needed = |file: &&TextFile| !file.is_on_disk() || proposal.source_edits.is_some();
        Sources {
            template: absolute(self.template_file()),
            parameters: absolute(self.parameters_text()),
            config_env: self.parameters.as_ref().and_then(|parameters| parameters.config_env.clone()),
            write: self.write,
            text: self.template_file().filter(is_needed).map(|file| file.text().to_owned()),
            stage_edits: proposal.source_edits.clone(),
        }
    }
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

    /// Those of the template's parameters whose values only the deploying tool can work out.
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

/// Writes each name and its content into the directory of `--out`, unless that would replace one of the `inputs`.
pub fn write_into(
    out: &Path,
    contents: &[(String, impl AsRef<[u8]>)],
    inputs: &[&PathBuf],
) -> Result<Vec<PathBuf>, Problem> {
    let unwritable = |path: &Path, cause: &dyn std::fmt::Display| {
        Problem::new(Code::BadFile, format!("cannot write {}: {cause}", path.display()))
            .hint("Give `--out` another directory.")
    };
    let inputs: Vec<_> = inputs.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let paths: Vec<_> = contents.iter().map(|(name, _)| out.join(name)).collect();
    if let Some(input) = paths.iter().find(|path| path.canonicalize().is_ok_and(|path| inputs.contains(&path))) {
        return Err(unwritable(input, &"it is an input of this command"));
    }
    std::fs::create_dir_all(out).map_err(|error| unwritable(out, &error))?;
    for (path, (_, bytes)) in paths.iter().zip(contents) {
        write_atomically(path, bytes.as_ref(), false).map_err(|error| unwritable(path, &error))?;
    }
    Ok(paths)
}

/// The pairs of `--parameter KEY=VALUE`. They are not left to clap, whose error would quote what may be a secret.
pub fn assignments(flags: &[String]) -> Result<BTreeMap<String, String>, Problem> {
    let malformed = || Problem::new(Code::Usage, "a parameter has no `=`").hint("Write it as KEY=VALUE.");
    let pairs = flags.iter().map(|flag| flag.split_once('=').ok_or_else(malformed));
    pairs.map(|pair| pair.map(|(key, value)| (key.to_owned(), value.to_owned()))).collect()
}

/// The values of a flag of the AWS CLI, such as `--parameter-overrides`: pairs, or JSON that may be in a `file://`.
pub fn overrides(words: &[String]) -> Result<BTreeMap<String, String>, Problem> {
    let file = match words {
        [word] if word.starts_with("file://") => Parameters::read(Path::new(&word["file://".len()..]), None)?,
        [word] if word.starts_with(['[', '{']) => Parameters::parse(
            TextFile::decode(Path::new("the JSON"), word.as_bytes()).map_err(|error| bad_file(&error))?,
            None,
        )?,
        pairs => return assignments(pairs),
    };
    let values = file.parsed.literal_values();
    match file.parsed.unknown().into_iter().find(|name| !values.contains_key(name)) {
        None => Ok(values),
        Some(name) => Err(Problem::new(Code::BadFile, format!("{} gives no plain value for {name}", file.name()))
            .hint("Write the value as a string.")),
    }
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

/// The items of a flag of the AWS CLI that takes a list: words, or one JSON list that may be in a `file://`.
pub fn list_items(words: &[String]) -> Result<Vec<String>, Problem> {
    let text = match words {
        [word] if let Some(path) = word.strip_prefix("file://") => read_file(Path::new(path))?.text().to_owned(),
        [word] if word.starts_with('[') => word.clone(),
        _ => return Ok(words.to_vec()),
    };
    serde_json::from_str(&text).map_err(|error| {
        Problem::new(Code::Usage, format!("line {}: this is not a JSON list of strings", error.line()))
            .hint(r#"Write it as in ["one", "two"], or as plain words."#)
    })
}

/// The values of `--tags`. A key is whatever precedes the first `=`.
pub fn given_tags(words: &[String]) -> Result<BTreeMap<String, String>, Problem> {
    match list_items(words) {
        Ok(pairs) => assignments(&pairs),
        Err(_) => overrides(words),
    }
}
