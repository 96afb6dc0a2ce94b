//! Which files of a repository are templates, and which parameters files go with each.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use regex::regex;
use serde_json::Value;

use crate::check::Change;
use crate::files::{History, TextFile};
use crate::inspect::{Input, input_of};
use crate::problem::{Code, Problem};
use crate::schema::{kind, template_property};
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

pub struct TemplateFile {
    pub file: TextFile,
    pub new: Input,
    /// Absent if the file is new.
    pub old: Option<Input>,
    pub environments: Vec<Environment>,
    /// The parameters files that go with no template or with another, and change a value that this one declares.
    pub possible_environments: Vec<String>,
    /// Where it says that the templates of its nested stacks are.
    nested_locations: Vec<String>,
}

/// A parameters file, or one environment of a samconfig file. A version is absent if it is new, or was deleted.
#[derive(Clone)]
pub struct Environment {
    pub path: PathBuf,
    pub config_env: Option<String>,
    pub old: Option<Parameters>,
    pub new: Option<Parameters>,
}

/// A file as it was and as it is.
struct Versions {
    path: PathBuf,
    old: Option<TextFile>,
    new: Option<TextFile>,
    /// Why there is no new version, if the file is there.
    unreadable: Option<Problem>,
}

/// Also gives the changed files that look like templates and cannot be compared.
pub fn find_templates(history: &History, filter: &Filter) -> Result<(Vec<TemplateFile>, Vec<Change>)> {
    let [named_template, named_parameters] =
        [&filter.template, &filter.parameters].map(|path| path.as_deref().map(|path| history.name_of(path)));
    let is_candidate = |path: &&PathBuf| has_usual_extension(path) || history.has_changed(path);
    let named = named_template.iter().chain(&named_parameters);
    let paths: BTreeSet<_> = history.files.iter().filter(is_candidate).chain(named).collect();
    let (mut templates, mut others, mut unjudged) = (Vec::new(), Vec::new(), Vec::new());
    for path in paths {
        let versions = Versions::read(history, path);
        let is_named = named_template.as_ref() == Some(path);
        let [old, new] = [&versions.old, &versions.new]
            .map(|file| file.as_ref().filter(|file| is_named || looks_like_a_template(file)).map(input_of));
        let is_a_template = [&old, &new].iter().any(|input| matches!(input, Some(Ok(_))));
        let is_generator = path.extension().is_some_and(|extension| GENERATORS.split(' ').any(|it| extension == it));
        if !is_a_template
            && !is_named
            && !is_generator
            && !has_usual_extension(path)
            && named_parameters.as_ref() != Some(path)
        {
            continue;
        }
        let not_judged = |reason: &str| Change::not_judged(&path.display().to_string(), "file", reason);
        match (old, new, versions) {
            (None, None, versions) if !is_named => others.push(versions),
            _ if named_template.is_some() && !is_named => {}
            (Some(Err(_)), Some(Ok(_)), _) => unjudged.push(not_judged("Its earlier version is not a template.")),
            (old, Some(Ok(new)), Versions { new: Some(file), .. }) => {
                templates.push(TemplateFile::new(file, old.and_then(Result::ok), new));
            }
            (Some(Ok(_)), Some(Err(problem)), _) => return Err(problem.into()),
            (Some(Ok(_)), _, Versions { unreadable: Some(problem), .. }) => return Err(problem.into()),
            (_, Some(Err(problem)), _) if is_named => return Err(problem.into()),
            (Some(Ok(_)), ..) => {
                unjudged.push(not_judged("It is no longer a template. A pipeline may delete its stacks."))
            }
            _ if is_named => return Err(bad_file(&anyhow::anyhow!("{} cannot be read", path.display())).into()),
            _ if history.has_changed(path) => unjudged.push(not_judged("It cannot be read as a template.")),
            _ => {}
        }
    }
    let mut environments = Vec::new();
    for versions in others.iter().filter(|it| named_parameters.as_ref().is_none_or(|named| *named == it.path)) {
        if named_parameters.is_some() && versions.old.is_none() {
            read_file(&versions.path)?;
        }
        environments.extend(versions.environments(history, &templates, filter)?);
    }
    pair(history, &mut templates, &environments, named_parameters.is_some());
    if let Some(path) = &filter.parameters {
        templates.retain(|template| !template.environments.is_empty());
        if templates.is_empty() {
            Parameters::read(path, filter.config_env.as_deref())?;
            let message = format!("it is not clear which template {} is for", path.display());
            return Err(Problem::new(Code::MissingAnswer, message).hint("Name the template with `--template`.").into());
        }
    }
    Ok((templates, unjudged))
}

fn pair(history: &History, templates: &mut [TemplateFile], environments: &[Environment], is_named: bool) {
    let mut owners = Vec::from_iter(environments.iter().map(|it| it.owners(history, templates, is_named)));
    narrow_by_name(&mut owners, templates, environments);
    for (environment, owners) in environments.iter().zip(&owners) {
        owners.iter().for_each(|at| templates[*at].environments.push(environment.clone()));
    }
    for (environment, owners) in environments.iter().zip(&owners) {
        let changed = environment.changed_keys();
        for at in 0..templates.len() {
            let template = &templates[at];
            let is_unpaired = owners.is_empty() || template.environments.is_empty();
            if is_unpaired
                && template.parameter_names().any(|name| changed.contains(name))
                && !owners.iter().any(|owner| templates[*owner].nests(template))
            {
                templates[at].possible_environments.push(environment.name());
            }
        }
    }
}

/// `svc1-prod.json` goes with `svc1-stack.json`. Another template gives way only if it has such a file of its own.
fn narrow_by_name(owners: &mut [Vec<usize>], templates: &[TemplateFile], environments: &[Environment]) {
    let template_words = Vec::from_iter(templates.iter().map(|template| words_of(template.file.path())));
    let mut namesakes = Vec::new();
    for (environment, owners) in environments.iter().zip(owners.iter()) {
        let words = words_of(&environment.path);
        let shared =
            owners.iter().map(|at| Some(template_words[*at].intersection(&words).count()).filter(|count| *count > 0));
        namesakes.push(BTreeSet::from_iter(best_positions(shared).into_iter().map(|position| owners[position])));
    }
    let with_own_file = BTreeSet::from_iter(namesakes.iter().flatten());
    for (owners, namesakes) in owners.iter_mut().zip(&namesakes) {
        if !namesakes.is_empty() {
            owners.retain(|at| namesakes.contains(at) || !with_own_file.contains(at));
        }
    }
}

/// Those of a file's name that may tell which template it is, or is for.
fn words_of(path: &Path) -> BTreeSet<String> {
    let name = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let says_nothing = regex!(
        "^(prod(uction)?|prd|dev(elopment)?|stag(e|ing)|stg|test|qa|uat|live|sandbox|params?|parameters|stack|template|)$"
    );
    name.split(|c: char| !c.is_alphanumeric()).filter(|word| !says_nothing.is_match(word)).map(str::to_owned).collect()
}

/// Where the greatest of `fits` are. `None` does not fit at all.
pub fn best_positions<T: Ord>(fits: impl Iterator<Item = Option<T>>) -> Vec<usize> {
    let fits = Vec::from_iter(fits);
    let Some(best) = fits.iter().flatten().max() else { return Vec::new() };
    (0..fits.len()).filter(|at| fits[*at].as_ref() == Some(best)).collect()
}

pub fn has_usual_extension(path: &Path) -> bool {
    path.extension().is_none_or(|extension| EXTENSIONS.split(' ').any(|usual| extension.eq_ignore_ascii_case(usual)))
}

pub fn looks_like_a_template(file: &TextFile) -> bool {
    file.text().contains("AWS::") && regex!(r#"\bResources["']?\s*:"#).is_match(file.text())
}

impl Versions {
    fn read(history: &History, path: &Path) -> Self {
        let (new, unreadable) = match read_file(path) {
            Ok(file) => (Some(file), None),
            Err(problem) => (None, path.exists().then_some(problem)),
        };
        let is_same = history.files.contains(path) && !history.has_changed(path);
        let old = if is_same { new.clone() } else { history.earlier(path).ok() };
        Self { path: path.to_owned(), old, new, unreadable }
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
            let has_it = |file: &TextFile| {
                let own = ParametersFile::environments(file.text());
                filter.config_env.is_some() || own == [None] || own.contains(&config_env)
            };
            let parse = |file: &Option<TextFile>| {
                file.clone().filter(has_it).map(|file| Parameters::parse(file, config_env.as_deref())).transpose()
            };
            let (old, new) = (parse(&self.old).ok().flatten(), self.unreadable.clone().map_or(parse(&self.new), Err));
            let mut environment =
                Environment { path: self.path.clone(), config_env: config_env.clone(), old, new: None };
            match new {
                Ok(new) => environment.new = new,
                Err(problem) if is_named || !environment.owners(history, templates, false).is_empty() => {
                    return Err(problem);
                }
                Err(_) => continue,
            }
            environments.push(environment);
        }
        Ok(environments)
    }
}

impl TemplateFile {
    fn new(file: TextFile, old: Option<Input>, new: Input) -> Self {
        let location = |(_, resource): (&str, &Value)| {
            Some(resource["Properties"][template_property(kind(resource))?].to_string())
        };
        let nested_locations = new.template.resources().filter_map(location).collect();
        Self { file, new, old, environments: Vec::new(), possible_environments: Vec::new(), nested_locations }
    }

    fn file_name(&self) -> String {
        self.file.path().file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// By name alone, since a child's file may be uploaded before its parent is deployed.
    fn nests(&self, other: &Self) -> bool {
        self.nested_locations.iter().any(|location| location.contains(&other.file_name()))
            && self.file.path() != other.file.path()
    }

    fn parameter_names(&self) -> impl Iterator<Item = &str> {
        self.old.iter().chain([&self.new]).flat_map(Input::parameters).map(|(name, _)| name.as_str())
    }
}

impl Environment {
    pub fn name(&self) -> String {
        let section = self.config_env.as_ref().map(|name| format!(" [{name}]")).unwrap_or_default();
        format!("{}{section}", self.path.display())
    }

    pub fn versions(&self) -> impl Iterator<Item = &Parameters> {
        self.old.iter().chain(&self.new)
    }

    fn changed_keys(&self) -> BTreeSet<String> {
        let Some((old, new)) = self.old.as_ref().zip(self.new.as_ref()) else { return BTreeSet::new() };
        let [old, new] = [old, new].map(|file| BTreeSet::from_iter(file.parsed.values()));
        old.symmetric_difference(&new).map(|(key, _)| key.clone()).collect()
    }

    /// The positions of the templates that it fits best. A template must declare at least half of its keys. The best
    /// are those that the file names, then those in the file's path, then the nearest. A nested stack takes its values
    /// from its parent.
    fn owners(&self, history: &History, templates: &[TemplateFile], is_named: bool) -> Vec<usize> {
        let keys: BTreeSet<_> = self.versions().flat_map(|file| file.parsed.keys()).collect();
        let fit = |template: &TemplateFile| {
            let path = template.file.path();
            let declared = BTreeSet::from_iter(template.parameter_names().filter(|name| keys.contains(name))).len();
            let fits = 2 * declared >= keys.len() && (declared > 0 || self.config_env.is_some());
            let is_the_only_choice = is_named && templates.len() == 1;
            if !fits && !is_the_only_choice {
                return None;
            }
            let names_it = self.versions().any(|it| it.file.text().contains(&template.file_name()));
            let is_in_path = self.path.to_string_lossy().contains(&*path.file_stem()?.to_string_lossy());
            let nearness = history.nearness([path, &self.path]);
            Some((names_it, is_in_path, nearness))
        };
        let all = best_positions(templates.iter().map(fit));
        let parents = Vec::from_iter(all.iter().map(|at| &templates[*at]).filter(|it| !it.nested_locations.is_empty()));
        let is_nested = |at: &usize| parents.iter().any(|parent| parent.nests(&templates[*at]));
        all.iter().copied().filter(|at| !is_nested(at)).collect()
    }
}
