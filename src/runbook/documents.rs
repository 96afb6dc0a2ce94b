//! The templates that a runbook sends.

use std::collections::BTreeSet;

use super::offline::OfflinePlan;
use crate::files::TextFile;
use crate::plan::{INLINE_LIMIT, Marker, Outcome, Plan, S3_LIMIT, Source, Stage, StageEdits, check_counts};
use crate::problem::Problem;
use crate::template::{Format, Template, diff_of_parsed};

/// The template that the stack must have at the start.
pub const DEPLOYED: &str = "deployed";
/// `restore`, with the values from SSM still frozen.
pub const FROZEN: &str = "restore-frozen";
/// `restore`, with its aliases written out.
pub const EXPANDED: &str = "restore-expanded";

/// What is rendered, from either kind of input.
pub struct RenderInput {
    pub offline: OfflinePlan,
    /// The user's text, and the same without aliases, which is what CloudFormation can have.
    pub templates: Option<(Template, Template)>,
    pub file: Option<TextFile>,
    pub plan: Option<Plan>,
}

#[derive(Default)]
pub struct Documents {
    pub extension: String,
    templates: Vec<NamedText>,
    /// `restore` is also kept parsed, so that the final diff need not parse it again.
    restore: Option<Template>,
    /// A JSON template as the AWS CLI prints it, but for the indentation.
    listing: Option<String>,
    pub warnings: Vec<String>,
}

struct NamedText {
    /// The name of the file, without its extension.
    name: &'static str,
    text: String,
}

impl NamedText {
    fn new(name: &'static str, template: &Template) -> Self {
        Self { name, text: template.text().to_owned() }
    }
}

impl Documents {
    pub fn render(subject: &RenderInput) -> Result<Self, Problem> {
        let offline = &subject.offline;
        let stage_edits = &offline.stage_edits;
        let (source, plain) = match &subject.templates {
            Some(templates) if !stage_edits.writes.is_empty() => templates,
            _ => return Ok(Self { extension: "yaml".to_owned(), ..Self::default() }),
        };
        let intended = stage_edits.intended();

        let mut templates = stages_before_restore(offline, plain, &intended)?;
        let restore = render_stage(stage_edits, source, Stage::Restore, &intended)?;
        templates.push(NamedText::new(Stage::Restore.name(), &restore));
        if source.text() != plain.text() {
            templates.push(NamedText::new(EXPANDED, &render_stage(stage_edits, plain, Stage::Restore, &intended)?));
        }
        if !offline.watches.is_empty() {
            let frozen = Outcome { kept: frozen_from_ssm(stage_edits), ..intended };
            templates.push(NamedText::new(FROZEN, &render_stage(stage_edits, plain, Stage::Restore, &frozen)?));
        }
        templates.push(NamedText::new(DEPLOYED, plain));

        let listing = match plain.format() {
            Format::Json => Some(format!("{:#}\n", plain.value())),
            Format::Yaml => None,
        };
        let own_extension = subject.file.as_ref().and_then(plain_extension);
        Ok(Self {
            extension: own_extension.unwrap_or(source.format().extension()).to_owned(),
            warnings: Vec::from_iter(warning_of_size(&templates)),
            templates,
            restore: Some(restore),
            listing,
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.templates.iter().map(|template| template.name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.names().any(|found| found == name)
    }

    pub fn needs_bucket(&self) -> bool {
        self.templates.iter().any(|template| template.text.len() > INLINE_LIMIT)
    }

    pub fn final_diff(&self, subject: &RenderInput) -> String {
        match (&subject.templates, &self.restore) {
            (Some((source, _)), Some(restore)) => diff_of_parsed(source, restore),
            _ => String::new(),
        }
    }

    /// Each file's name and bytes, saved like `input`.
    pub fn files(&self, input: Option<&TextFile>) -> Vec<(String, Vec<u8>)> {
        let mut files = Vec::new();
        for NamedText { name, text } in &self.templates {
            let bytes = match input {
                Some(input) => input.encode_as_utf8(text),
                None => text.as_bytes().to_vec(),
            };
            files.push((format!("{name}.{}", self.extension), bytes));
        }
        if let Some(listing) = &self.listing {
            files.push((format!("{DEPLOYED}.listing"), listing.as_bytes().to_vec()));
        }
        files
    }
}

/// The stages that take the instances out of the stack and import them again. A run that releases none has none.
fn stages_before_restore(
    offline: &OfflinePlan,
    plain: &Template,
    intended: &Outcome,
) -> Result<Vec<NamedText>, Problem> {
    let stage_edits = &offline.stage_edits;
    if stage_edits.released.is_empty() {
        return Ok(Vec::new());
    }
    let protect = render_stage(stage_edits, plain, Stage::Protect, intended)?;
    let mut templates = vec![NamedText::new(Stage::Protect.name(), &protect)];
    for stage in [Stage::Release, Stage::Import] {
        templates.push(NamedText::new(stage.name(), &render_stage(stage_edits, plain, stage, intended)?));
    }
    if offline.trial_import {
        // `StageEdits::render` would make `protect` a second time, which is slow for a large template.
        let trial = stage_edits.trial(&protect)?;
        check_counts(trial.value(), stage_edits, Stage::Trial)?;
        templates.push(NamedText::new(Stage::Trial.name(), &trial));
    }
    Ok(templates)
}

fn render_stage(
    stage_edits: &StageEdits,
    original: &Template,
    stage: Stage,
    outcome: &Outcome,
) -> Result<Template, Problem> {
    let template = stage_edits.render(original, stage, outcome, &Marker::without_record("runbook", "hand"))?;
    check_counts(template.value(), stage_edits, stage)?;
    Ok(template)
}

/// The positions of the frozen values that come from SSM.
fn frozen_from_ssm(stage_edits: &StageEdits) -> BTreeSet<usize> {
    let frozen = stage_edits.frozen.iter().enumerate();
    frozen.filter(|(_, frozen)| !matches!(frozen.source, Source::Instance { .. })).map(|(index, _)| index).collect()
}

/// The extension of `file`, if a shell can take it without quotes.
fn plain_extension(file: &TextFile) -> Option<&str> {
    let extension = file.path().extension()?.to_str();
    extension.filter(|extension| !extension.is_empty() && extension.chars().all(|c| c.is_ascii_alphanumeric()))
}

fn warning_of_size(templates: &[NamedText]) -> Option<String> {
    let too_large = templates.iter().filter(|template| template.text.len() > S3_LIMIT);
    let names: Vec<_> = too_large.map(|template| template.name).collect();
    if names.is_empty() {
        return None;
    }
    Some(format!(
        "CloudFormation allows {S3_LIMIT} bytes, and these templates have more: {}. Shorten the \
         template, for example by removing comments, and deploy that first.",
        names.join(", ")
    ))
}
