//! `check --fix`: the lasting remedies that are plain edits, and pins for AMIs that have moved.

use std::collections::BTreeMap;

use anyhow::Result;

use super::passed::Passed;
use crate::aws::Aws;
use crate::check::{CheckReport, Finding, Fix, Rule, check};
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

/// Edits the files, and reports on the edited template. An error that the files on disk still lead to stays.
pub async fn fix(aws: Option<&Aws>, mut subject: Subject, fixing: &Fixing<'_>, report: &mut CheckReport) -> Result<()> {
    let (before, mut notes) = (check(&subject), Vec::new());
    let wanted = before.fixes.iter().filter(|(rule, _)| !fixing.ignored.contains(rule));
    let edits: Vec<_> = wanted.map(|(_, edit)| edit.clone()).collect();
    let (mut template, mut values) = (subject.new.template.clone(), Values::new());
    if let Some(aws) = aws.filter(|_| !before.pins.is_empty() && !fixing.ignored.contains(&Rule::MovedAmi)) {
        (template, values) = pin(aws, &subject, before.pins.clone(), fixing, &mut notes).await?;
    }
    let template = edited(&template, &edits)?;

    let parameters = fixing.passed.file.as_ref().filter(|_| !values.is_empty());
    let mut rewrites = vec![(fixing.template, template.text().to_owned())];
    if let Some(file) = parameters {
        rewrites.push((&file.file, file.parsed.with(&values).map_err(|error| bad_file(&error))?));
    }
    rewrites.retain(|(file, text)| file.text() != text);
    if !fixing.dry_run {
        let files = Vec::from_iter(rewrites.iter().map(|(file, text)| (*file, text.as_str())));
        write_together(&files).map_err(|error| bad_file(&error))?;
    }
    report.fix = Some(Fix {
        file: fixing.template.path().display().to_string(),
        diff: template_diff(fixing.template.text(), template.text()),
        parameters_diff: parameters.and_then(|file| parameters_diff(&file.parsed, &values)),
        written: !rewrites.is_empty() && !fixing.dry_run,
    });
    let unsaved = values.iter().filter(|_| parameters.is_none()).map(|(name, value)| format!("{name}={value}"));
    let unsaved = Vec::from_iter(unsaved).join(" and ");
    subject.new.template = template;
    subject.new.give(values);
    let mut after = check(&subject);
    let is_fixed = |finding: &Finding| {
        finding.is_error()
            && !after.findings.iter().any(|it| (it.code, &it.resource) == (finding.code, &finding.resource))
    };
    if fixing.dry_run && before.findings.iter().any(is_fixed) {
        after = before;
    } else if !unsaved.is_empty() {
        let remedy = format!("From now on, deploy this stack with {unsaved}.");
        let is_of_a_pin = |finding: &Finding| matches!(finding.code, Rule::MovedAmi | Rule::LaunchTemplateVersion);
        let pinned = Vec::from_iter(before.findings.into_iter().filter(is_of_a_pin).filter(is_fixed));
        after.findings.extend(pinned.into_iter().map(|finding| {
            let finding = Finding { commands: Vec::new(), ..finding };
            finding.uncertain("The pin is a new parameter, and no file has its value.").remedy(&remedy)
        }));
    }
    if !unsaved.is_empty() {
        notes.push(format!("The pin holds only while this stack is deployed with {unsaved}."));
    }
    report.note(notes);
    report.add(after);
    Ok(())
}

/// The pinned template, and the values that this stack must then be given. A pin is placed as a run places one.
async fn pin(
    aws: &Aws,
    subject: &Subject,
    pins: BTreeMap<Path, String>,
    fixing: &Fixing<'_>,
    notes: &mut Vec<String>,
) -> Result<(Template, Values)> {
    let (template, [_, new], gaps) = (&subject.new.template, subject.sides(), Gaps::default());
    let live = subject.live().ok_or_else(|| Problem::new(Code::Internal, "a pin needs a stack"))?;
    let survey = &live.deployed.survey;
    let siblings = if fixing.parameterize {
        SiblingSearch::Anew.read(aws, survey, template.value(), &gaps).await?
    } else {
        AccountStacks::default().siblings(aws, survey, template.value()).await?
    };
    notes.extend(gaps.into_warnings());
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
    let pinned = stage_edits.last(template, &stage_edits.intended())?;
    let revision = Revision { before: template, after: &pinned, stage_edits: &stage_edits };
    let sharing = revision.effects_on(&siblings, &survey.region);
    sharing.check().map_err(|problem| {
        problem.hint("Add `--parameterize`: the pin becomes a parameter, which only this stack is given.")
    })?;
    notes.extend(sharing.stacks.iter().flat_map(|stack| stack.effects.clone()));
    if !fixing.parameterize {
        notes.push(format!("The pin holds for every stack of this template. {}", sharing.unsearched()));
    }
    Ok((pinned, stage_edits.new_values()))
}
