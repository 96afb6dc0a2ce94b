//! `check --since`: each environment of a repository, as it was and as it is.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::environments::{Environment, Filter, TemplateFile, best_positions, find_templates};
use super::files::{Past, against_file};
use super::passed::Passed;
use super::stacks::against_stack;
use crate::aws::Aws;
use crate::check::{Change, CheckReport, Checked, check};
use crate::files::History;
use crate::inspect::{Baseline, Earlier, Subject, Survey};
use crate::problem::{Code, Problem};
use crate::session::user_files::Parameters;
use crate::template::{ascii_only, default_of, is_secret};

/// A template with one of its parameters files, or with none.
#[derive(Clone, Copy)]
struct Pair<'a> {
    template: &'a TemplateFile,
    environment: Option<&'a Environment>,
}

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
    let (templates, unjudged) = find_templates(history, filter)?;
    let (since, mut report) =
        (Since { history, flags, region }, CheckReport { changes: unjudged, ..CheckReport::default() });
    let pairs: Vec<_> = templates.iter().flat_map(Pair::all_of).collect();
    let subjects = pairs.iter().map(|pair| since.subject(pair)).collect::<Result<Vec<_>, _>>()?;
    let nested: BTreeSet<_> = subjects.iter().flatten().flat_map(nested_in).flat_map(|child| &child.new.file).collect();
    let is_nested =
        |template: &TemplateFile| nested.iter().any(|file| history.name_of(Path::new(file)) == template.file.path());
    let deployed = stacks.iter().map(|(_, survey)| pair_of(survey, &pairs, filter)).collect::<Result<Vec<_>, _>>()?;

    let mut compared = Vec::new();
    for (at, (pair, subject)) in pairs.iter().zip(&subjects).enumerate() {
        let own: Vec<_> = stacks.iter().zip(&deployed).filter(|(_, of)| **of == at).map(|(stack, _)| stack).collect();
        let is_checked_with_parent = pair.environment.is_none() && own.is_empty() && is_nested(pair.template);
        if !since.has_changed(pair, subject.as_ref()) || is_checked_with_parent {
            continue;
        }
        let passed = since.passed(pair.environment.and_then(|environment| environment.new.clone()));
        report.note(passed.undeclared(&pair.template.new)?);
        for (aws, survey) in &own {
            let new = |_: &_| passed.given_to(pair.template.new.clone());
            let mut subject = against_stack(aws, survey.clone(), new, &mut report).await?;
            subject.flags = passed.flags(&pair.template.file, &subject.new);
            report.add(pair.label(check(&subject)));
            compared.push(format!("{} against stack \"{}\"", pair.name(), survey.stack.name));
        }
        match subject {
            _ if !own.is_empty() && pair.environment.is_none_or(|environment| environment.new.is_some()) => {}
            Some(subject) => {
                report.add(pair.label(check(subject)));
                compared.push(pair.name());
            }
            None => report.changes.push(Change::not_judged(&pair.name(), "file", pair.why_alone())),
        }
    }
    for template in &templates {
        since.check_defaults(template, &mut report)?;
        for environment in template.possible_environments.iter().filter(|_| !is_nested(template)) {
            let name = format!("{} with {environment}", template.file.path().display());
            let reason = "A parameter of this template changes in that file. If the template and the file are \
                          deployed together, name them with `--template` and `--parameters-file`.";
            report.changes.push(Change::not_judged(&name, "file", reason));
        }
    }
    report.note(vec![match compared.is_empty() {
        true => "No template or parameters file has a change to compare.".to_owned(),
        false => format!("Compared {}.", compared.join("; ")),
    }]);
    Ok(report)
}

impl<'a> Pair<'a> {
    fn all_of(template: &'a TemplateFile) -> Vec<Self> {
        let all = template.environments.iter().map(|environment| Self { template, environment: Some(environment) });
        if template.environments.is_empty() { vec![Self { template, environment: None }] } else { all.collect() }
    }

    fn name(&self) -> String {
        let with = self.environment.map(|environment| format!(" with {}", environment.name())).unwrap_or_default();
        format!("{}{with}", self.template.file.path().display())
    }

    fn label(&self, mut checked: Checked) -> Checked {
        checked.origins().for_each(|origin| origin.environment = self.environment.map(Environment::name));
        checked
    }

    fn why_alone(&self) -> &'static str {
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

    /// `None` if a version of one of its files is missing.
    fn subject(&self, pair: &Pair) -> Result<Option<Subject>, Problem> {
        let (Some(old), files) = (&pair.template.old, pair.environment) else { return Ok(None) };
        if files.is_some_and(|files| files.versions().count() < 2) {
            return Ok(None);
        }
        let before = Passed { file: files.and_then(|files| files.old.clone()), ..Passed::default() };
        let (after, mut old) = (self.passed(files.and_then(|files| files.new.clone())), before.given_to(old.clone())?);
        old.give(self.flags.flagged.clone());
        let earlier = Earlier { old, region: self.region.map(str::to_owned), stack: after.stack_name() };
        let mut subject =
            against_file(after.given_to(pair.template.new.clone())?, earlier, Past::Committed(self.history));
        subject.flags = after.flags(&pair.template.file, &subject.new);
        Ok(Some(subject))
    }

    fn has_changed(&self, pair: &Pair, subject: Option<&Subject>) -> bool {
        self.history.has_changed(pair.template.file.path())
            || pair.environment.is_some_and(|environment| self.history.has_changed(&environment.path))
            || subject.into_iter().flat_map(nested_in).any(differs_from_its_past)
    }

    /// A `Default` that every parameters file overrides still counts for a stack that is deployed without one.
    fn check_defaults(&self, template: &TemplateFile, report: &mut CheckReport) -> Result<(), Problem> {
        let Some(old) = template.old.as_ref().filter(|_| !template.environments.is_empty()) else { return Ok(()) };
        let (before, after) = (&old.template.value()["Parameters"], &template.new.template.value()["Parameters"]);
        let is_overridden = |name: &str| {
            let gives = |file: &Parameters| file.parsed.keys().any(|key| key == name);
            template.environments.iter().all(|environment| environment.new.as_ref().is_some_and(gives))
        };
        let is_edited = |name: &str| default_of(&before[name]).is_some_and(|it| Some(it) != default_of(&after[name]));
        if !template.new.parameters().any(|(name, _)| is_edited(name) && is_overridden(name)) {
            return Ok(());
        }
        let findings = self.subject(&Pair { template, environment: None })?.map(|subject| check(&subject).findings);
        for finding in findings.into_iter().flatten() {
            let mut known = report.findings.iter();
            if !known.any(|it| {
                (&it.file, &it.resource, &it.property) == (&finding.file, &finding.resource, &finding.property)
            }) {
                report.findings.push(finding.uncertain("That happens in a stack that is deployed with the Defaults."));
            }
        }
        Ok(())
    }
}

/// At every depth.
fn nested_in(subject: &Subject) -> Vec<&Subject> {
    let children = subject.children.values().filter_map(|child| child.subject.as_ref());
    children.flat_map(|child| [child].into_iter().chain(nested_in(child))).collect()
}

fn differs_from_its_past(subject: &Subject) -> bool {
    let Baseline::File(earlier) = &subject.baseline else { return false };
    earlier.old.template.text().lines().ne(subject.new.template.text().lines())
}

/// The position of the pair that a stack is deployed from: of the template that has most of its resources, with the
/// file that names the stack, or that has all of its values, or whose name is in the stack's. Where values and name
/// point to different files, a guess could pass one environment with the file of another.
fn pair_of(survey: &Survey, pairs: &[Pair], filter: &Filter) -> Result<usize, Problem> {
    let stack = &survey.stack;
    let fit = |pair: &Pair| {
        let versions = || pair.template.old.iter().chain([&pair.template.new]).map(|input| input.template.value());
        let shared =
            survey.resources.keys().filter(|id| versions().any(|root| root["Resources"].get(id).is_some())).count();
        let Some(environment) = pair.environment else { return Some((shared, false, false)) };
        let agrees = |(name, value): (&String, &String)| {
            versions().any(|root| is_secret(&root["Parameters"][name]))
                || stack.parameters.get(name).is_none_or(|now| ascii_only(now) == ascii_only(value))
        };
        let named = environment.versions().filter_map(|file| file.parsed.stack_name()).last();
        let has_values = environment.versions().any(|file| file.parsed.values().iter().all(agrees));
        let label = environment.config_env.as_deref().map(Path::new).unwrap_or(&environment.path).file_stem()?;
        let is_in_name = stack.name.to_lowercase().contains(&label.to_string_lossy().to_lowercase());
        let fits = named.map_or(has_values || is_in_name || filter.parameters.is_some(), |name| name == stack.name);
        fits.then_some((shared, named.is_some(), has_values && is_in_name))
    };
    let candidates = best_positions(pairs.iter().map(|pair| fit(pair).filter(|(shared, ..)| *shared > 0)));
    match candidates[..] {
        [only] => Ok(only),
        _ => Err(Problem::new(
            Code::MissingAnswer,
            format!("it is not clear which files stack \"{}\" is deployed from", stack.name),
        )
        .details(candidates.iter().map(|at| format!("It fits {}.", pairs[*at].name())))
        .hint("Name the files with `--template` and `--parameters-file`.")),
    }
}
