//! `check --since`: each environment of a repository, as it was and as it is.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::environments::{Filter, FoundTemplates, find_templates};
use super::files::{Past, against_file};
use super::pairing::{Environment, TemplateFile, best_positions};
use super::passed::Passed;
use super::stacks::against_stack;
use crate::aws::Aws;
use crate::check::{CheckReport, Checked, JudgedChange, check};
use crate::files::History;
use crate::inspect::{ComparedWith, Earlier, Subject, Survey};
use crate::problem::{Code, Problem};
use crate::session::user_files::Parameters;
use crate::template::{ascii_only, default_of, is_secret};

/// A template with one of its parameters files, or with none.
#[derive(Clone, Copy)]
struct FilePair<'a> {
    template: &'a TemplateFile,
    environment: Option<&'a Environment>,
}

/// What every comparison with the past has in common.
struct Since<'a> {
    history: &'a History,
    flags: &'a Passed,
    region: Option<&'a str>,
}

/// An environment whose stack is among `stacks` is compared with that stack, and any other with its own past.
pub async fn check_since(
    history: &History,
    filter: &Filter,
    flags: &Passed,
    region: Option<&str>,
    stacks: &[(&Aws, Survey)],
) -> Result<CheckReport> {
    let FoundTemplates { templates, unjudged } = find_templates(history, filter)?;
    let since = Since { history, flags, region };
    let mut report = CheckReport { changes: unjudged, ..CheckReport::default() };
    let pairs: Vec<_> = templates.iter().flat_map(FilePair::all_of).collect();
    let subjects = pairs.iter().map(|pair| since.subject(pair)).collect::<Result<Vec<_>, _>>()?;
    let nested: BTreeSet<_> = subjects.iter().flatten().flat_map(nested_in).flat_map(|child| &child.new.file).collect();
    let is_nested =
        |template: &TemplateFile| nested.iter().any(|file| history.name_of(Path::new(file)) == template.file.path());
    let mut stacks_by_pair = vec![Vec::new(); pairs.len()];
    for (aws, survey) in stacks {
        stacks_by_pair[pair_of(survey, &pairs, filter)?].push((*aws, survey));
    }

    let mut compared = Vec::new();
    for ((pair, subject), stacks) in pairs.iter().zip(&subjects).zip(&stacks_by_pair) {
        let is_checked_with_parent = pair.environment.is_none() && stacks.is_empty() && is_nested(pair.template);
        if since.has_changed(pair, subject.as_ref()) && !is_checked_with_parent {
            compared.extend(since.compare(pair, subject.as_ref(), stacks, &mut report).await?);
        }
    }
    for template in &templates {
        since.check_defaults(template, &mut report)?;
        if !is_nested(template) {
            report.changes.extend(doubtful_pairs(template));
        }
    }
    let summary = if compared.is_empty() {
        "No template or parameters file has a change to compare.".to_owned()
    } else {
        format!("Compared {}.", compared.join("; "))
    };
    report.note(vec![summary]);
    Ok(report)
}

/// A row for each parameters file that may go with `template`, and was not compared with it.
fn doubtful_pairs(template: &TemplateFile) -> impl Iterator<Item = JudgedChange> {
    let reason = "A parameter of this template changes in that file. If the template and the file are \
                  deployed together, name them with `--template` and `--parameters-file`.";
    template.possible_environments.iter().map(move |environment| {
        JudgedChange::not_judged(&format!("{} with {environment}", template.file.path().display()), "file", reason)
    })
}

impl<'a> FilePair<'a> {
    fn all_of(template: &'a TemplateFile) -> Vec<Self> {
        if template.environments.is_empty() {
            return vec![Self { template, environment: None }];
        }
        template.environments.iter().map(|environment| Self { template, environment: Some(environment) }).collect()
    }

    fn name(&self) -> String {
        let with = self.environment.map(|environment| format!(" with {}", environment.name())).unwrap_or_default();
        format!("{}{with}", self.template.file.path().display())
    }

    fn label(&self, mut checked: Checked) -> Checked {
        for origin in checked.origins() {
            origin.environment = self.environment.map(Environment::name);
        }
        checked
    }

    fn why_not_compared(&self) -> &'static str {
        match self.environment {
            Some(Environment { new: None, .. }) => {
                "The parameters file is gone, so the values that count are not known."
            }
            _ => {
                "It is new, so there is nothing to compare it with. If its stack exists, name the stack with \
                 `--stack`."
            }
        }
    }
}

impl Since<'_> {
    fn passed(&self, file: Option<Parameters>) -> Passed {
        Passed { file, ..self.flags.clone() }
    }

    /// Compares `pair` with the `stacks` that are deployed from it, or else with its own past, which `subject` has.
    /// Returns a name for each comparison.
    async fn compare(
        &self,
        pair: &FilePair<'_>,
        subject: Option<&Subject>,
        stacks: &[(&Aws, &Survey)],
        report: &mut CheckReport,
    ) -> Result<Vec<String>> {
        let passed = self.passed(pair.environment.and_then(|environment| environment.new.clone()));
        report.note(passed.undeclared(&pair.template.new)?);
        let mut compared = Vec::new();
        for &(aws, survey) in stacks {
            let new = |_: &_| passed.given_to(pair.template.new.clone());
            let mut subject = against_stack(aws, survey.clone(), new, report).await?;
            subject.flags = passed.flags(&pair.template.file, &subject.new);
            report.add(pair.label(check(&subject)));
            compared.push(format!("{} against stack \"{}\"", pair.name(), survey.stack.name));
        }
        let has_lost_its_file = pair.environment.is_some_and(|environment| environment.new.is_none());
        if stacks.is_empty() || has_lost_its_file {
            match subject {
                Some(subject) => {
                    report.add(pair.label(check(subject)));
                    compared.push(pair.name());
                }
                None => report.changes.push(JudgedChange::not_judged(&pair.name(), "file", pair.why_not_compared())),
            }
        }
        Ok(compared)
    }

    /// The pair as it was beside the pair as it is. `None` if a version of one of its files is missing.
    fn subject(&self, pair: &FilePair) -> Result<Option<Subject>, Problem> {
        let Some(old) = &pair.template.old else { return Ok(None) };
        let (old_file, new_file) = match pair.environment {
            None => (None, None),
            Some(Environment { old: Some(old), new: Some(new), .. }) => (Some(old.clone()), Some(new.clone())),
            Some(_) => return Ok(None),
        };
        let mut old = Passed { file: old_file, ..Passed::default() }.given_to(old.clone())?;
        old.give(self.flags.flagged.clone());
        let passed = self.passed(new_file);
        let earlier = Earlier { old, region: self.region.map(str::to_owned), stack: passed.stack_name() };
        let new = passed.given_to(pair.template.new.clone())?;
        let mut subject = against_file(new, earlier, Past::Committed(self.history));
        subject.flags = passed.flags(&pair.template.file, &subject.new);
        Ok(Some(subject))
    }

    fn has_changed(&self, pair: &FilePair, subject: Option<&Subject>) -> bool {
        self.history.has_changed(pair.template.file.path())
            || pair.environment.is_some_and(|environment| self.history.has_changed(&environment.path))
            || subject.is_some_and(|subject| nested_in(subject).into_iter().any(differs_from_its_past))
    }

    /// A `Default` that every parameters file overrides still counts for a stack that is deployed without one.
    fn check_defaults(&self, template: &TemplateFile, report: &mut CheckReport) -> Result<(), Problem> {
        let Some(old) = &template.old else { return Ok(()) };
        if template.environments.is_empty() {
            return Ok(());
        }
        let before = &old.template.value()["Parameters"];
        let after = &template.new.template.value()["Parameters"];
        let is_overridden = |name: &str| {
            let gives = |file: &Parameters| file.parsed.keys().any(|key| key == name);
            template.environments.iter().all(|environment| environment.new.as_ref().is_some_and(gives))
        };
        let is_edited = |name: &str| default_of(&before[name]).is_some_and(|old| Some(old) != default_of(&after[name]));
        if !template.new.parameters().any(|(name, _)| is_edited(name) && is_overridden(name)) {
            return Ok(());
        }
        let Some(with_defaults) = self.subject(&FilePair { template, environment: None })? else { return Ok(()) };
        for finding in check(&with_defaults).findings {
            let is_known = report.findings.iter().any(|known| {
                known.file == finding.file && known.resource == finding.resource && known.property == finding.property
            });
            if !is_known {
                report.findings.push(finding.uncertain("That happens in a stack that is deployed with the Defaults."));
            }
        }
        Ok(())
    }
}

/// The nested stacks at every depth.
fn nested_in(subject: &Subject) -> Vec<&Subject> {
    let children = subject.children.values().filter_map(|child| child.subject.as_ref());
    children.flat_map(|child| [child].into_iter().chain(nested_in(child))).collect()
}

fn differs_from_its_past(subject: &Subject) -> bool {
    let ComparedWith::File(earlier) = &subject.baseline else { return false };
    earlier.old.template.text().lines().ne(subject.new.template.text().lines())
}

/// How well a pair fits a stack. An earlier field outweighs a later one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct StackFit {
    /// How many of the stack's resources the template has.
    shared_resources: usize,
    /// Whether the parameters file names the stack.
    names_the_stack: bool,
    /// Whether the file has the stack's values, and the file's name is in the stack's too. Neither counts alone: where
    /// values and name point to different files, a guess could pass one environment with the file of another.
    has_values_and_name: bool,
}

/// The position of the pair that a stack is deployed from.
fn pair_of(survey: &Survey, pairs: &[FilePair], filter: &Filter) -> Result<usize, Problem> {
    let candidates = best_positions(pairs.iter().map(|pair| fit(pair, survey, filter)));
    if let [only] = candidates[..] {
        return Ok(only);
    }
    let message = format!("it is not clear which files stack \"{}\" is deployed from", survey.stack.name);
    Err(Problem::new(Code::MissingAnswer, message)
        .details(candidates.iter().map(|at| format!("It fits {}.", pairs[*at].name())))
        .hint("Name the files with `--template` and `--parameters-file`."))
}

/// `None` if the stack cannot be deployed from `pair`.
fn fit(pair: &FilePair, survey: &Survey, filter: &Filter) -> Option<StackFit> {
    let stack = &survey.stack;
    let roots = || pair.template.old.iter().chain([&pair.template.new]).map(|input| input.template.value());
    let is_in_template = |id: &&String| roots().any(|root| root["Resources"].get(id).is_some());
    let shared_resources = survey.resources.keys().filter(is_in_template).count();
    if shared_resources == 0 {
        return None;
    }
    let Some(environment) = pair.environment else {
        return Some(StackFit { shared_resources, names_the_stack: false, has_values_and_name: false });
    };

    let agrees = |(name, value): (&String, &String)| {
        roots().any(|root| is_secret(&root["Parameters"][name]))
            || stack.parameters.get(name).is_none_or(|now| ascii_only(now) == ascii_only(value))
    };
    let has_values = environment.versions().any(|file| file.parsed.values().iter().all(agrees));
    let label = environment.config_env.as_deref().map(Path::new).unwrap_or(&environment.path).file_stem()?;
    let is_in_name = stack.name.to_lowercase().contains(&label.to_string_lossy().to_lowercase());
    let named_stack = environment.versions().filter_map(|file| file.parsed.stack_name()).last();
    let fits = match named_stack {
        Some(name) => name == stack.name,
        None => has_values || is_in_name || filter.parameters.is_some(),
    };
    if !fits {
        return None;
    }
    Some(StackFit {
        shared_resources,
        names_the_stack: named_stack.is_some(),
        has_values_and_name: has_values && is_in_name,
    })
}
