//! Which files of a repository are templates, and which are parameters files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use regex::regex;

use super::pairing::{Environment, TemplateFile, pair};
use crate::check::JudgedChange;
use crate::files::{History, TextFile};
use crate::inspect::input_of;
use crate::problem::{Code, Problem};
use crate::session::user_files::Parameters;
use crate::source::{ParametersFile, bad_file, read_file};

const EXTENSIONS: &str = "cf cfg cfn cform cft conf env ini json params properties template toml txt yaml yml";

/// Files from which a tool makes a template or its values. One that looks like a template is not judged.
const GENERATORS: &str = "erb hbs j2 jinja jinja2 mustache tmpl tpl";

/// The files that the user has named. Without a name, every file counts.
#[derive(Default)]
pub struct Filter {
    pub template: Option<PathBuf>,
    pub parameters: Option<PathBuf>,
    pub config_env: Option<String>,
}

/// A file as it was and as it is.
struct FileVersions {
    path: PathBuf,
    old: Option<TextFile>,
    new: Option<TextFile>,
    /// Why there is no new version, if the file is there.
    unreadable: Option<Problem>,
}

/// The files of a [`Filter`], by the names that Git has for them.
struct NamedFiles {
    template: Option<PathBuf>,
    parameters: Option<PathBuf>,
}

/// What one file of the repository is to `check`.
enum FileRole {
    Template(Box<TemplateFile>),
    MaybeParameters(Box<FileVersions>),
    /// The file looks like a template and cannot be compared, for this reason.
    NotJudged(&'static str),
    Irrelevant,
}

pub struct FoundTemplates {
    /// Each with the parameters files that go with it.
    pub templates: Vec<TemplateFile>,
    /// The changed files that look like templates and cannot be compared.
    pub unjudged: Vec<JudgedChange>,
}

pub fn find_templates(history: &History, filter: &Filter) -> Result<FoundTemplates> {
    let named = NamedFiles {
        template: filter.template.as_deref().map(|path| history.name_of(path)),
        parameters: filter.parameters.as_deref().map(|path| history.name_of(path)),
    };
    let candidates = history.files.iter().filter(|path| has_usual_extension(path) || history.has_changed(path));
    let paths: BTreeSet<_> = candidates.chain(&named.template).chain(&named.parameters).collect();

    let mut templates = Vec::new();
    let mut maybe_parameters = Vec::new();
    let mut unjudged = Vec::new();
    for path in paths {
        match role_of(history, path, &named)? {
            FileRole::Template(template) => templates.push(*template),
            FileRole::MaybeParameters(versions) => maybe_parameters.push(*versions),
            FileRole::NotJudged(reason) => {
                unjudged.push(JudgedChange::not_judged(&path.display().to_string(), "file", reason))
            }
            FileRole::Irrelevant => {}
        }
    }

    if let Some(named) = &named.parameters {
        maybe_parameters.retain(|versions| versions.path == *named);
    }
    let mut environments = Vec::new();
    for versions in &maybe_parameters {
        // A named file that has no past must at least be readable now.
        if named.parameters.is_some() && versions.old.is_none() {
            read_file(&versions.path)?;
        }
        environments.extend(versions.environments(history, &templates, filter)?);
    }
    pair(history, &mut templates, &environments, filter.parameters.as_deref());

    if let Some(path) = &filter.parameters {
        templates.retain(|template| !template.environments.is_empty());
        if templates.is_empty() {
            // If the file cannot be read, that error says more.
            Parameters::read(path, filter.config_env.as_deref())?;
            let message = format!("it is not clear which template {} is for", path.display());
            return Err(Problem::new(Code::MissingAnswer, message).hint("Name the template with `--template`.").into());
        }
    }
    Ok(FoundTemplates { templates, unjudged })
}

/// A template that is named, or that could be read before, is an error if it cannot be read now.
fn role_of(history: &History, path: &Path, named: &NamedFiles) -> Result<FileRole> {
    let versions = FileVersions::read(history, path);
    let is_named = named.template.as_deref() == Some(path);
    let as_template = |file: &Option<TextFile>| match file {
        Some(file) if is_named || looks_like_a_template(file) => Some(input_of(file)),
        _ => None,
    };
    let old = as_template(&versions.old);
    let new = as_template(&versions.new);

    let is_a_template = matches!(old, Some(Ok(_))) || matches!(new, Some(Ok(_)));
    let may_matter = is_a_template
        || is_named
        || is_generator(path)
        || has_usual_extension(path)
        || named.parameters.as_deref() == Some(path);
    if !may_matter {
        return Ok(FileRole::Irrelevant);
    }
    if !is_named && old.is_none() && new.is_none() {
        return Ok(FileRole::MaybeParameters(Box::new(versions)));
    }
    if !is_named && named.template.is_some() {
        return Ok(FileRole::Irrelevant);
    }
    match (old, new, versions) {
        (Some(Err(_)), Some(Ok(_)), _) => Ok(FileRole::NotJudged("Its earlier version is not a template.")),
        (old, Some(Ok(new)), FileVersions { new: Some(file), .. }) => {
            Ok(FileRole::Template(Box::new(TemplateFile::new(file, old.and_then(Result::ok), new))))
        }
        (Some(Ok(_)), Some(Err(problem)), _) => Err(problem.into()),
        (Some(Ok(_)), _, FileVersions { unreadable: Some(problem), .. }) => Err(problem.into()),
        (_, Some(Err(problem)), _) if is_named => Err(problem.into()),
        (Some(Ok(_)), ..) => Ok(FileRole::NotJudged("It is no longer a template. A pipeline may delete its stacks.")),
        _ if is_named => Err(bad_file(&anyhow::anyhow!("{} cannot be read", path.display())).into()),
        _ if history.has_changed(path) => Ok(FileRole::NotJudged("It cannot be read as a template.")),
        _ => Ok(FileRole::Irrelevant),
    }
}

fn is_generator(path: &Path) -> bool {
    path.extension().is_some_and(|extension| GENERATORS.split(' ').any(|generator| extension == generator))
}

pub fn has_usual_extension(path: &Path) -> bool {
    path.extension().is_none_or(|extension| EXTENSIONS.split(' ').any(|usual| extension.eq_ignore_ascii_case(usual)))
}

pub fn looks_like_a_template(file: &TextFile) -> bool {
    file.text().contains("AWS::") && regex!(r#"\bResources["']?\s*:"#).is_match(file.text())
}

impl FileVersions {
    fn read(history: &History, path: &Path) -> Self {
        let mut versions = Self { path: path.to_owned(), old: None, new: None, unreadable: None };
        match read_file(path) {
            Ok(file) => versions.new = Some(file),
            Err(problem) if path.exists() => versions.unreadable = Some(problem),
            Err(_) => {}
        }
        let is_unchanged = history.files.contains(path) && !history.has_changed(path);
        versions.old = if is_unchanged { versions.new.clone() } else { history.earlier(path).ok() };
        versions
    }

    /// A file that held parameters and can no longer be read is an error, since its change would pass unseen.
    fn environments(
        &self,
        history: &History,
        templates: &[TemplateFile],
        filter: &Filter,
    ) -> Result<Vec<Environment>, Problem> {
        let is_named = filter.parameters.is_some();
        let texts = || self.old.iter().chain(&self.new).map(TextFile::text);
        let mut names = templates.iter().flat_map(TemplateFile::parameter_names);
        if !is_named && !names.any(|name| texts().any(|text| text.contains(name))) {
            return Ok(Vec::new());
        }
        let mut config_envs: BTreeSet<_> = texts().flat_map(ParametersFile::environments).collect();
        if filter.config_env.is_some() || config_envs.is_empty() {
            config_envs = BTreeSet::from([filter.config_env.clone()]);
        }
        let mut environments = Vec::new();
        for config_env in config_envs {
            let has_environment = |file: &TextFile| {
                let own = ParametersFile::environments(file.text());
                filter.config_env.is_some() || own == [None] || own.contains(&config_env)
            };
            let parse = |file: &Option<TextFile>| match file {
                Some(file) if has_environment(file) => Parameters::parse(file.clone(), config_env.as_deref()).map(Some),
                _ => Ok(None),
            };
            let old = parse(&self.old).unwrap_or(None);
            let new = match &self.unreadable {
                Some(problem) => Err(problem.clone()),
                None => parse(&self.new),
            };
            let mut environment =
                Environment { path: self.path.clone(), config_env: config_env.clone(), old, new: None };
            match new {
                Ok(new) => environment.new = new,
                Err(problem) if is_named || !environment.owners(history, templates, None).is_empty() => {
                    return Err(problem);
                }
                Err(_) => continue,
            }
            environments.push(environment);
        }
        Ok(environments)
    }
}
