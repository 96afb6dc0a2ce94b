//! `check --fix`: the lasting remedies that are plain edits, and pins for AMIs that have moved.

use std::collections::BTreeMap;

use anyhow::Result;

use super::passed::Passed;
use crate::aws::Aws;
use crate::check::{CheckReport, Checked, Finding, Fix, Rule, check};
use crate::files::{TextFile, write_together};
use crate::inspect::{AccountStacks, Gaps, SiblingSearch, Subject, Values};
use crate::plan::{Frozen, Placement, Revision, Source, edited};
use crate::problem::{Code, Problem};
use crate::session::rewrites::parameters_diff;
use crate::source::bad_file;
use crate::template::{Edit, Path, Template, template_diff};

pub struct Fixing<'a> {
    pub template: &'a TextFile,
    pub passed: &'a Passed,
    pub ignored: &'a [Rule],
    pub parameterize: bool,
    pub dry_run: bool,
}

/// A template in which the AMIs that have moved are pinned.
struct Pinned {
    template: Template,
    /// The values that this stack must then be given.
    values: Values,
    notes: Vec<String>,
}

/// Edits the files, and reports on the edited template.
pub async fn fix(aws: Option<&Aws>, mut subject: Subject, fixing: &Fixing<'_>, report: &mut CheckReport) -> Result<()> {
    let before = check(&subject);
    let wants_pins = !before.pins.is_empty() && !fixing.ignored.contains(&Rule::MovedAmi);
    let Pinned { template, values, mut notes } = match aws {
        Some(aws) if wants_pins => pin(aws, &subject, before.pins.clone(), fixing).await?,
        _ => Pinned { template: subject.new.template.clone(), values: Values::new(), notes: Vec::new() },
    };
    let wanted = before.fixes.iter().filter(|(rule, _)| !fixing.ignored.contains(rule));
    let edits: Vec<_> = wanted.map(|(_, edit)| edit.clone()).collect();
    let template = edited(&template, &edits)?;
    report.fix = Some(fixing.write(&template, &values)?);

    let unsaved = fixing.unsaved(&values);
    if let Some(unsaved) = &unsaved {
        notes.push(format!("The pin holds only while this stack is deployed with {unsaved}."));
    }
    subject.new.template = template;
    subject.new.give(values);
    report.note(notes);
    report.add(fixing.still_to_report(before, check(&subject), unsaved.as_deref()));
    Ok(())
}

impl Fixing<'_> {
    /// Gives the files the edited `template` and the new `values`. A dry run only works out the diffs.
    fn write(&self, template: &Template, values: &Values) -> Result<Fix, Problem> {
        let mut rewrites = vec![(self.template, template.text().to_owned())];
        let mut values_diff = None;
        if !values.is_empty()
            && let Some(parameters) = &self.passed.file
        {
            rewrites.push((&parameters.file, parameters.parsed.with(values).map_err(|error| bad_file(&error))?));
            values_diff = parameters_diff(&parameters.parsed, values);
        }
        rewrites.retain(|(file, text)| file.text() != text);
        if !self.dry_run {
            let files = Vec::from_iter(rewrites.iter().map(|(file, text)| (*file, text.as_str())));
            write_together(&files).map_err(|error| bad_file(&error))?;
        }
        Ok(Fix {
            file: self.template.path().display().to_string(),
            diff: template_diff(self.template.text(), template.text()),
            parameters_diff: values_diff,
            written: !rewrites.is_empty() && !self.dry_run,
        })
    }

    /// The new `values` in words, if no parameters file takes them.
    fn unsaved(&self, values: &Values) -> Option<String> {
        if values.is_empty() || self.passed.file.is_some() {
            return None;
        }
        Some(Vec::from_iter(values.iter().map(|(name, value)| format!("{name}={value}"))).join(" and "))
    }

    /// The check `after` the fix, except that an error stays for as long as the files on disk lead to it.
    fn still_to_report(&self, before: Checked, mut after: Checked, unsaved: Option<&str>) -> Checked {
        let is_fixed = |finding: &Finding| {
            let is_the_same = |other: &Finding| other.code == finding.code && other.resource == finding.resource;
            finding.is_error() && !after.findings.iter().any(is_the_same)
        };
        if self.dry_run && before.findings.iter().any(is_fixed) {
            return before;
        }
        let Some(unsaved) = unsaved else { return after };
        let remedy = format!("From now on, deploy this stack with {unsaved}.");
        let is_of_a_pin = |finding: &Finding| matches!(finding.code, Rule::MovedAmi | Rule::LaunchTemplateVersion);
        let pinned = Vec::from_iter(before.findings.into_iter().filter(is_of_a_pin).filter(is_fixed));
        for finding in pinned {
            let finding = Finding { commands: Vec::new(), ..finding };
            let reason = "The pin is a new parameter, and no file has its value.";
            after.findings.push(finding.uncertain(reason).remedy(&remedy));
        }
        after
    }
}

/// A pin is placed as a run places one.
async fn pin(aws: &Aws, subject: &Subject, pins: BTreeMap<Path, String>, fixing: &Fixing<'_>) -> Result<Pinned> {
    let template = &subject.new.template;
    let [_, new] = subject.sides();
    let gaps = Gaps::default();
    let live = subject.live().ok_or_else(|| Problem::new(Code::Internal, "a pin needs a stack"))?;
    let survey = &live.deployed.survey;
    let siblings = if fixing.parameterize {
        SiblingSearch::Anew.read(aws, survey, template.value(), &gaps).await?
    } else {
        AccountStacks::default().siblings(aws, survey, template.value()).await?
    };
    let mut notes = gaps.into_warnings();
    let frozen = pins.into_iter().map(|(path, image)| {
        let edit = Edit::Set { path, value: image.as_str().into() };
        Frozen { moved: true, ..Frozen::new(Source::Dynamic { versions: BTreeMap::new(), edit }, image) }
    });
    let placement = Placement {
        root: template.value(),
        scope: &new.scope,
        parameterize: fixing.parameterize,
        has_parameters_file: fixing.passed.file.is_some(),
        siblings: &siblings.stacks,
    };
    let stage_edits = placement.stage_edits(Vec::new(), frozen.collect(), Vec::new());
    let pinned = stage_edits.final_template(template, &stage_edits.intended())?;
    let revision = Revision { before: template, after: &pinned, stage_edits: &stage_edits };
    let sharing = revision.effects_on(&siblings, &survey.region);
    sharing.check().map_err(|problem| {
        problem.hint("Add `--parameterize`: the pin becomes a parameter, which only this stack is given.")
    })?;
    notes.extend(sharing.stacks.iter().flat_map(|stack| stack.effects.clone()));
    if !fixing.parameterize {
        notes.push(format!("The pin holds for every stack of this template. {}", sharing.unsearched()));
    }
    Ok(Pinned { template: pinned, values: stage_edits.new_values(), notes })
}
