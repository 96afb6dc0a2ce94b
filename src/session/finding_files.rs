//! Finding a stack's template and parameters file in the repository of the working directory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::checking::{best_positions, has_usual_extension, looks_like_a_template};
use super::user_files::{Parameters, UserFiles};
use crate::aws::Stack;
use crate::files::{TextFile, repository_files};
use crate::inspect::is_a_revision;
use crate::problem::{Code, Problem};
use crate::run::Store;
use crate::source::{ParametersFile, check_is_not_generated, parse_template, read_file};
use crate::template::{Template, ascii_only, differences, is_secret};

/// The files that `deployed` came from, each only if one fits better than all others. A parameters file is looked for
/// only if there are `new_values`. The templates in the `store` are copies, and do not count.
pub fn find_sources(
    store: &Store,
    stack: &Stack,
    deployed: &Template,
    new_values: &BTreeMap<String, String>,
) -> UserFiles {
    let mut paths = repository_files().unwrap_or_default();
    paths.retain(|path| has_usual_extension(path));
    if let Ok(runs) = store.root().canonicalize() {
        paths.retain(|path| !path.canonicalize().is_ok_and(|path| path.starts_with(&runs)));
    }
    let readable = paths.iter().filter_map(|path| TextFile::read(path).ok());
    let mut templates = Vec::new();
    let mut environments = Vec::new();
    for file in readable {
        if looks_like_a_template(&file) {
            if let Ok(parsed) = parse_template(&file)
                && is_a_revision(parsed.value(), deployed.value())
                && check_is_not_generated(file.path()).is_ok()
            {
                templates.push((file, parsed));
            }
        } else if !new_values.is_empty() && stack.parameters.keys().any(|name| file.text().contains(name)) {
            let names = ParametersFile::environments(file.text());
            environments.extend(names.iter().filter_map(|name| Parameters::parse(file.clone(), name.as_deref()).ok()));
        }
    }
    let likeness = |(_, template): &(TextFile, Template)| {
        Some(std::cmp::Reverse(differences(template.value(), deployed.value()).len()))
    };
    UserFiles {
        source: only_best(templates, likeness),
        parameters: only_best(environments, |file| fit(file, stack, deployed, new_values)),
        write: true,
        parameterize: false,
    }
}

fn only_best<T, Rank: Ord>(mut all: Vec<T>, rank: impl Fn(&T) -> Option<Rank>) -> Option<T> {
    match best_positions(all.iter().map(rank))[..] {
        [only] => Some(all.swap_remove(only)),
        _ => None,
    }
}

/// How well a parameters file fits a stack. An earlier field outweighs a later one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ParametersFit {
    names_the_stack: bool,
    parameters_given: usize,
}

/// `None` if the file has another value than the stack for a parameter that has not just changed.
fn fit(
    file: &Parameters,
    stack: &Stack,
    deployed: &Template,
    new_values: &BTreeMap<String, String>,
) -> Option<ParametersFit> {
    let values = file.parsed.values();
    let given = Vec::from_iter(values.iter().filter(|(name, _)| stack.parameters.contains_key(*name)));
    let differs = |(name, value): &(&String, &String)| {
        let is_comparable = !new_values.contains_key(*name) && !is_secret(&deployed.value()["Parameters"][name]);
        is_comparable && ascii_only(value) != ascii_only(&stack.parameters[*name])
    };
    let is_mostly_declared = !given.is_empty() && 2 * given.len() >= values.len();
    if !is_mostly_declared || given.iter().any(differs) || file.check_stack_name(stack).is_err() {
        return None;
    }
    Some(ParametersFit { names_the_stack: file.parsed.stack_name().is_some(), parameters_given: given.len() })
}

/// The values that `sam deploy` would pass to `stack`, from the samconfig file beside `template` or in the working
/// directory. Without a `config_env`, the environment is the one that names the stack, or else the default one.
pub fn find_samconfig(template: &Path, config_env: Option<&str>, stack: &Stack) -> Result<Option<Parameters>, Problem> {
    let names = ["samconfig.toml", "samconfig.yaml", "samconfig.yml"];
    let beside = names.map(|name| template.with_file_name(name));
    let Some(path) = beside.into_iter().chain(names.map(PathBuf::from)).find(|path| path.is_file()) else {
        return Ok(None);
    };
    let file = read_file(&path)?;
    if config_env.is_some() {
        let chosen = Parameters::parse(file, config_env)?;
        chosen.check_stack_name(stack)?;
        return Ok(Some(chosen));
    }
    let mut default = None;
    let mut unreadable = None;
    for name in ParametersFile::environments(file.text()).into_iter().flatten() {
        match Parameters::parse(file.clone(), Some(&name)) {
            Ok(found) if found.parsed.stack_name() == Some(&stack.name) => return Ok(Some(found)),
            Ok(found) if name == "default" => default = Some(found),
            Ok(_) => {}
            Err(problem) => unreadable = Some(problem),
        }
    }
    let way_out = "Give the values that your deployment passes with `--parameters-file`. A file with `{}` gives none.";
    if let Some(problem) = unreadable {
        return Err(problem.hint(way_out));
    }
    let Some(found) = default else { return Ok(None) };
    if found.parsed.keys().next().is_none() {
        return Ok(None);
    }
    if let Some(other) = found.parsed.stack_name() {
        let message = format!(
            "{} has values for stack \"{other}\", which SAM would pass to \"{}\" too",
            found.name(),
            stack.name
        );
        return Err(Problem::new(Code::MissingAnswer, message).hint(way_out));
    }
    Ok(Some(found))
}
