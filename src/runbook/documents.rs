//! The templates that a runbook sends.

use super::offline::OfflinePlan;
use crate::files::TextFile;
use crate::plan::{INLINE_LIMIT, Marker, Outcome, Plan, S3_LIMIT, Source, Stage, check_counts};
use crate::problem::{Code, Problem};
use crate::template::{Format, Template, template_diff};

/// The template that the stack must have at the start.
pub const DEPLOYED: &str = "deployed";
/// `restore`, with the values from SSM still frozen.
pub const FROZEN: &str = "restore-frozen";
/// `restore`, with its aliases written out.
pub const EXPANDED: &str = "restore-expanded";

/// What is rendered, from either kind of input.
pub struct Subject {
    pub offline: OfflinePlan,
    /// The user's text, and the same without aliases, which is what CloudFormation can have.
    pub templates: Option<(Template, Template)>,
    pub file: Option<TextFile>,
    pub plan: Option<Plan>,
}

#[derive(Default)]
pub struct Documents {
    pub extension: String,
    templates: Vec<(&'static str, String)>,
    /// A JSON template as the AWS CLI prints it, but for the indentation.
    listing: Option<String>,
    pub warnings: Vec<String>,
}

impl Documents {
    pub fn render(subject: &Subject) -> Result<Self, Problem> {
        let offline = &subject.offline;
        let stage_edits = &offline.stage_edits;
        let Some((source, plain)) = subject.templates.as_ref().filter(|_| !stage_edits.writes.is_empty()) else {
            return Ok(Self { extension: "yaml".to_owned(), ..Self::default() });
        };
        let intended = stage_edits.intended();
        let from_ssm =
            stage_edits.frozen.iter().enumerate().filter(|(_, it)| !matches!(it.source, Source::Instance { .. }));
        let frozen = Outcome { kept: from_ssm.map(|(index, _)| index).collect(), ..intended.clone() };

        let mut needed = Vec::new();
        if !stage_edits.released.is_empty() {
            let stages = [Stage::Protect, Stage::Release, Stage::Import].into_iter();
            let stages = stages.chain(offline.trial_import.then_some(Stage::Trial));
            needed.extend(stages.map(|stage| (stage.name(), plain, stage, &intended)));
        }
        needed.push((Stage::Restore.name(), source, Stage::Restore, &intended));
        needed.extend((source.text() != plain.text()).then_some((EXPANDED, plain, Stage::Restore, &intended)));
        needed.extend((!offline.watches.is_empty()).then_some((FROZEN, plain, Stage::Restore, &frozen)));

        let marker = Marker::without_record("runbook", "hand");
        let render = |&(name, original, stage, outcome): &(_, &Template, _, &Outcome)| {
            let template = stage_edits.render(original, stage, outcome, &marker)?;
            check_counts(template.value(), stage_edits, stage)?;
            Ok((name, template.text().to_owned()))
        };
        // More threads than cores would only hold more trees in memory at once.
        let share = needed.len().div_ceil(std::thread::available_parallelism().map_or(1, usize::from));
        let shares = std::thread::scope(|scope| {
            let start = |part| scope.spawn(move || <[_]>::iter(part).map(render).collect::<Result<Vec<_>, Problem>>());
            let threads: Vec<_> = needed.chunks(share).map(start).collect();
            let lost = || Err(Problem::new(Code::Internal, "a stage could not be rendered"));
            threads.into_iter().map(|thread| thread.join().unwrap_or_else(|_| lost())).collect::<Result<Vec<_>, _>>()
        })?;
        let templates: Vec<_> = shares.into_iter().flatten().chain([(DEPLOYED, plain.text().to_owned())]).collect();

        let too_large = templates.iter().filter(|(_, text)| text.len() > S3_LIMIT).map(|(name, _)| *name);
        let too_large = too_large.collect::<Vec<_>>().join(", ");
        let warning = format!(
            "CloudFormation allows {S3_LIMIT} bytes, and these templates have more: {too_large}. Shorten the \
             template, for example by removing comments, and deploy that first."
        );
        let own = subject.file.as_ref().and_then(|file| file.path().extension()?.to_str());
        let own = own.filter(|extension| extension.chars().all(|c| c.is_ascii_alphanumeric()) && !extension.is_empty());
        Ok(Self {
            extension: own.unwrap_or(source.format().extension()).to_owned(),
            templates,
            listing: (plain.format() == Format::Json).then(|| format!("{:#}\n", plain.value())),
            warnings: Vec::from_iter((!too_large.is_empty()).then_some(warning)),
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.templates.iter().map(|(name, _)| *name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.names().any(|found| found == name)
    }

    pub fn needs_bucket(&self) -> bool {
        self.templates.iter().any(|(_, text)| text.len() > INLINE_LIMIT)
    }

    pub fn final_diff(&self, subject: &Subject) -> String {
        let restore = self.templates.iter().find(|(name, _)| *name == Stage::Restore.name());
        let texts = subject.templates.as_ref().zip(restore);
        texts.map(|((source, _), (_, restore))| template_diff(source.text(), restore)).unwrap_or_default()
    }

    /// Each file's name and bytes, saved like `input`.
    pub fn files(&self, input: Option<&TextFile>) -> Vec<(String, Vec<u8>)> {
        let bytes = |text: &str| input.map_or_else(|| text.into(), |file| file.encode_as_utf8(text));
        let file = |(name, text): &(&str, String)| (format!("{name}.{}", self.extension), bytes(text));
        let listing = self.listing.clone().map(|text| (format!("{DEPLOYED}.listing"), text.into_bytes()));
        self.templates.iter().map(file).chain(listing).collect()
    }
}
