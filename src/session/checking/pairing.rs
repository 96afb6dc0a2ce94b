//! Which parameters files of a repository go with which of its templates.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use regex::regex;
use serde_json::Value;

use crate::files::{History, TextFile};
use crate::inspect::Input;
use crate::schema::{kind, template_property};
use crate::session::user_files::Parameters;

pub struct TemplateFile {
    pub file: TextFile,
    pub new: Input,
    /// Absent if the file is new.
    pub old: Option<Input>,
    pub environments: Vec<Environment>,
    /// The parameters files that go with no template or with another, and change a value that this one declares.
    pub possible_environments: Vec<String>,
    /// Where the template says that the templates of its nested stacks are.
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

/// Gives each template its environments. `named` is the parameters file that the user has named, if any.
pub fn pair(history: &History, templates: &mut [TemplateFile], environments: &[Environment], named: Option<&Path>) {
    let mut owners =
        Vec::from_iter(environments.iter().map(|environment| environment.owners(history, templates, named)));
    narrow_by_name(&mut owners, templates, environments);
    for (environment, owners) in environments.iter().zip(&owners) {
        for at in owners {
            templates[*at].environments.push(environment.clone());
        }
    }
    for (environment, owners) in environments.iter().zip(&owners) {
        add_as_possible(environment, owners, templates);
    }
}

/// Tells each template that `environment` may be for, although the templates at the positions `owners` fit better.
fn add_as_possible(environment: &Environment, owners: &[usize], templates: &mut [TemplateFile]) {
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

/// `svc1-prod.json` goes with `svc1-stack.json`. Another template gives way only if it has such a file of its own.
fn narrow_by_name(owners: &mut [Vec<usize>], templates: &[TemplateFile], environments: &[Environment]) {
    let template_words = Vec::from_iter(templates.iter().map(|template| words_of(template.file.path())));
    let mut namesakes = Vec::new();
    for (environment, owners) in environments.iter().zip(owners.iter()) {
        let words = words_of(&environment.path);
        let shared = owners.iter().map(|at| NonZeroUsize::new(template_words[*at].intersection(&words).count()));
        namesakes.push(BTreeSet::from_iter(best_positions(shared).into_iter().map(|position| owners[position])));
    }
    let with_own_file = BTreeSet::from_iter(namesakes.iter().flatten());
    for (owners, namesakes) in owners.iter_mut().zip(&namesakes) {
        if !namesakes.is_empty() {
            owners.retain(|at| namesakes.contains(at) || !with_own_file.contains(at));
        }
    }
}

/// The words of a file's name that may tell which template it is, or is for.
fn words_of(path: &Path) -> BTreeSet<String> {
    let name = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let says_nothing = regex!(
        "^(prod(uction)?|prd|dev(elopment)?|stag(e|ing)|stg|test|qa|uat|live|sandbox|\
         params?|parameters|stack|template|)$"
    );
    name.split(|c: char| !c.is_alphanumeric()).filter(|word| !says_nothing.is_match(word)).map(str::to_owned).collect()
}

/// The positions of the greatest of `fits`. `None` does not fit at all.
pub fn best_positions<T: Ord>(fits: impl Iterator<Item = Option<T>>) -> Vec<usize> {
    let fits = Vec::from_iter(fits);
    let Some(best) = fits.iter().flatten().max() else { return Vec::new() };
    (0..fits.len()).filter(|at| fits[*at].as_ref() == Some(best)).collect()
}

impl TemplateFile {
    pub fn new(file: TextFile, old: Option<Input>, new: Input) -> Self {
        let location = |(_, resource): (&str, &Value)| {
            Some(resource["Properties"][template_property(kind(resource))?].to_string())
        };
        let nested_locations = new.template.resources().filter_map(location).collect();
        Self { file, new, old, environments: Vec::new(), possible_environments: Vec::new(), nested_locations }
    }

    fn file_name(&self) -> String {
        self.file.path().file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Whether `other` is nested in this template. The name alone decides, since a child's file may be uploaded before
    /// its parent is deployed.
    fn nests(&self, other: &Self) -> bool {
        self.nested_locations.iter().any(|location| location.contains(&other.file_name()))
            && self.file.path() != other.file.path()
    }

    pub fn parameter_names(&self) -> impl Iterator<Item = &str> {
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
        let (Some(old), Some(new)) = (&self.old, &self.new) else { return BTreeSet::new() };
        let [old, new] = [old, new].map(|file| BTreeSet::from_iter(file.parsed.values()));
        old.symmetric_difference(&new).map(|(key, _)| key.clone()).collect()
    }

    /// The positions of the templates that this file fits best. A template must declare at least half of the file's
    /// keys, unless the user has `named` the file and there is only one template.
    pub fn owners(&self, history: &History, templates: &[TemplateFile], named: Option<&Path>) -> Vec<usize> {
        let keys: BTreeSet<_> = self.versions().flat_map(|file| file.parsed.keys()).collect();
        let is_the_only_choice = named.is_some() && templates.len() == 1;
        let fit = |template: &TemplateFile| {
            let declared = BTreeSet::from_iter(template.parameter_names().filter(|name| keys.contains(name))).len();
            let declares_enough = 2 * declared >= keys.len() && (declared > 0 || self.config_env.is_some());
            if !declares_enough && !is_the_only_choice {
                return None;
            }
            let path = template.file.path();
            Some(TemplateFit {
                is_named_in_file: self.versions().any(|version| version.file.text().contains(&template.file_name())),
                is_named_in_path: self.path.to_string_lossy().contains(&*path.file_stem()?.to_string_lossy()),
                nearness: history.nearness([path, &self.path]),
            })
        };
        let best = best_positions(templates.iter().map(fit));
        // A nested stack takes its values from its parent.
        let parents = Vec::from_iter(
            best.iter().map(|at| &templates[*at]).filter(|template| !template.nested_locations.is_empty()),
        );
        let is_nested = |at: &usize| parents.iter().any(|parent| parent.nests(&templates[*at]));
        best.iter().copied().filter(|at| !is_nested(at)).collect()
    }
}

/// How well a template fits a parameters file. An earlier field outweighs a later one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct TemplateFit {
    is_named_in_file: bool,
    is_named_in_path: bool,
    nearness: usize,
}
