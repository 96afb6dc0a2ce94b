//! RUNBOOK.md: each step's words and commands from `workflows/`, filled in for one change.

use super::documents::{DEPLOYED, Documents, EXPANDED, FROZEN};
use super::script::{self, word, words};
use crate::cli::edits::Edits;
use crate::cli::page::printable;
use crate::plan::offline::{Disk, Sketch};
use crate::plan::{INTERLOCK, Plan, Stage, TRIAL_ID};
use crate::run::Step;
use crate::schema::restarting;
use crate::workflow::{Description, Workflow};

const HELPERS: &str = include_str!("helpers.sh");
const WIDTH: usize = 110;

pub struct Runbook<'a> {
    pub sketch: &'a Sketch,
    pub documents: &'a Documents,
    pub edits: &'a Edits,
    pub plan: Option<&'a Plan>,
    pub stack: Option<&'a str>,
    /// The deployed template.
    pub root: &'a serde_json::Value,
}

/// The text for each `{{name}}` in a step's commands.
type Holes = Vec<(&'static str, String)>;

impl Runbook<'_> {
    /// `helpers.sh`, with the settings that are known.
    pub fn helpers(&self) -> String {
        let bucket = self.plan.and_then(|plan| plan.options.bucket.as_ref());
        let defaults = [
            ("STACK", self.stack),
            ("BUCKET", bucket.map(|bucket| bucket.name.as_str())),
            ("BUCKET_PREFIX", bucket.map(|bucket| bucket.prefix.trim_end_matches('/'))),
        ];
        let default = |(name, value): (&str, Option<&str>)| {
            Some(format!("[ -n \"${{{name}:-}}\" ] || {name}={}\n", word(value?)))
        };
        let mut settings: String = defaults.into_iter().filter_map(default).collect();
        settings.extend(
            self.plan.map(|plan| format!("export AWS_REGION={0} AWS_DEFAULT_REGION={0}\n", word(&plan.stack.region))),
        );
        settings += &format!("EXTENSION={}\n", self.documents.extension);
        settings += &format!("RESTARTING='{}'\n", Vec::from_iter(restarting()).join(" "));
        HELPERS.replacen("\n\n", &format!("\n\n{settings}"), 1)
    }

    pub fn markdown(&self) -> String {
        let words = Workflow::Resize.describe();
        let mut parts = self.introduction();
        for (number, name) in (1..).zip(self.steps()) {
            let step = words.step(name);
            parts.push(format!("## {number}. {}", step.title));
            parts.push(paragraph(&format!("{} {}", step.told, step.by_hand)));
            parts.push(block("sh", &self.commands(&words, name)));
        }
        parts.extend(self.afterwards());
        parts.extend(self.way_back(&words));
        parts.join("\n\n") + "\n"
    }

    fn steps(&self) -> Vec<&'static str> {
        let released = !self.sketch.recipe.released.is_empty();
        let direct = self.sketch.disks.iter().any(|disk| disk.device.is_some());
        let is_due = |step: &Step| match step {
            Step::Protect | Step::Release | Step::Import => released,
            Step::Modify => direct,
            step => matches!(step, Step::Restore | Step::Verify),
        };
        let steps = self.plan.map_or_else(|| Step::ALL.into_iter().filter(is_due).collect(), Step::sequence);
        let mut names = vec!["plan"];
        for step in steps.into_iter().filter(|step| !matches!(step, Step::Grow | Step::Settle)) {
            names.extend((step == Step::Release && self.sketch.trial_import).then_some(Stage::Trial.name()));
            names.push(step.name());
        }
        names
    }

    fn commands(&self, description: &Description, name: &str) -> String {
        let sketch = self.sketch;
        let cli = description.step(name).cli;
        let disks = || (1..).zip(&sketch.disks);
        let for_volume = |(number, disk): (usize, &Disk)| {
            filled(&cli, &vec![("volume", number.to_string()), ("target", script::target(disk))])
        };
        let holes = match Stage::DEPLOYED.into_iter().chain([Stage::Trial]).find(|stage| stage.name() == name) {
            Some(stage) => self.stage_holes(stage),
            None if name == Step::Snapshot.name() => return disks().map(for_volume).collect(),
            None if name == Step::Modify.name() => {
                return disks().filter(|(_, disk)| disk.device.is_some()).map(for_volume).collect();
            }
            None => {
                let instances = sketch.recipe.released.iter().map(|id| format!("expect_same_instance {}", word(id)));
                let volumes = disks().map(|(number, disk)| format!("await_volume {number} {}", script::target(disk)));
                let compares = self.documents.has(DEPLOYED).then_some("expect_deployed_template");
                vec![
                    ("checks", script::checks(sketch, self.plan).join("\n")),
                    ("templates", words(self.documents.names())),
                    ("comparison", compares.unwrap_or_default().to_owned()),
                    ("results", Vec::from_iter(instances.chain(volumes)).join("\n")),
                ]
            }
        };
        filled(&cli, &holes)
    }

    fn stage_holes(&self, stage: Stage) -> Holes {
        let sketch = self.sketch;
        let recipe = &sketch.recipe;
        let values = recipe.parameter_values(stage, &recipe.intended());
        let mut values: Vec<_> = values.iter().map(|(name, value)| format!("{name}={value}")).collect();
        values.extend((stage == Stage::Release).then(|| INTERLOCK.0.to_owned()));
        let imports = match recipe.released.first().filter(|_| stage == Stage::Trial) {
            Some(id) => word(&format!("{TRIAL_ID}={id}")),
            None => words(&recipe.released),
        };
        let thawed = if self.documents.has(EXPANDED) { EXPANDED } else { Stage::Restore.name() };
        vec![
            ("stage", stage.name().to_owned()),
            ("values", values.iter().map(|value| format!(" {}", word(value))).collect()),
            ("known", if sketch.is_plain_stack { " known".to_owned() } else { String::new() }),
            ("expected", script::expectations(sketch, stage)),
            ("guard", format!("'{}'", printable(&sketch.guard(self.root, stage)).replace('\'', r"'\''"))),
            (
                "unchanged",
                recipe.released.iter().map(|id| format!("expect_not_stopped_since {}\n", word(id))).collect(),
            ),
            ("imports", imports),
            ("choice", script::choose_final(sketch, thawed).join("\n")),
        ]
    }

    fn introduction(&self) -> Vec<String> {
        let Self { sketch, documents, .. } = self;
        let changes = sketch.disks.iter().map(|disk| format!("{} becomes {}.", disk.label(), disk.to));
        let of_stack = self.stack.map(|name| format!(" of stack {}", printable(name))).unwrap_or_default();
        let mut parts = vec![format!("# Change a volume{of_stack}, and keep the instance"), list(changes)];
        parts.push(paragraph(
            "A volume that has grown can never shrink, and one can be modified only four times in 24 hours. \
             All else can be undone.",
        ));
        let remarks = sketch.warnings.iter().map(|warning| format!("**Warning:** {warning}"));
        parts.push(list(remarks.chain(sketch.notes.iter().cloned())));
        let bucket = if documents.needs_bucket() && self.plan.is_none_or(|plan| plan.options.bucket.is_none()) {
            " The templates are over 51,200 bytes, so also `export BUCKET=NAME`: one of yours, in the stack's region."
        } else {
            ""
        };
        let stack = if self.stack.is_none() { " First name the stack: `export STACK=NAME`." } else { "" };
        parts.push(paragraph(&format!(
            "Run the blocks in order, in this directory, with the AWS CLI set to the stack's account and region.\
             {stack}{bucket} A block ends at its first error; do not go on to the next. The functions that the \
             blocks call are in `helpers.sh`. Let nobody else deploy the stack meanwhile."
        )));
        if !sketch.reach.nested.is_empty() {
            parts.push(paragraph(
                "**Each update also updates the nested stacks**, which no guard protects. Check first that their \
                 templates and their values from SSM have not moved since the last deployment.",
            ));
        }
        parts.retain(|part| !part.is_empty());
        parts
    }

    fn afterwards(&self) -> Vec<String> {
        let extension = &self.documents.extension;
        let mut parts = vec!["## Afterwards".to_owned()];
        if !self.edits.is_empty() {
            let frozen = format!(
                " If the run ended with `work/{FROZEN}.{extension}`, take that file instead: following SSM again \
                 would change or replace what uses it."
            );
            parts.push(paragraph(&format!(
                "Merge these edits into your source before you deploy again, since the old values would replace \
                 the instance. `work/restore.{extension}` is your template with them.{}",
                if self.documents.has(FROZEN) { frozen.as_str() } else { "" }
            )));
            let diff =
                self.edits.template_diff.lines().chain(self.edits.parameters_diff.iter().flat_map(|it| it.lines()));
            let diff = diff.map(|line| format!("{}\n", console::truncate_str(&printable(line), 2 * WIDTH, "...")));
            let diff: String = diff.collect();
            // A line of context starts with one space, which a closing fence may too.
            let fence = "`".repeat(diff.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
            parts.extend((!diff.is_empty()).then(|| format!("{fence}diff\n{diff}{fence}")));
            parts.push(list(self.edits.parameter_advice()));
        }
        parts.push(paragraph(
            "A larger volume frees no space until its file system has grown: `cfn-inplace grow-filesystem` does that.",
        ));
        parts.retain(|part| !part.is_empty());
        parts
    }

    /// These blocks are not marked `sh`, since they are no part of the sequence.
    fn way_back(&self, description: &Description) -> Vec<String> {
        if self.sketch.recipe.released.is_empty() {
            return Vec::new();
        }
        let instead = |stage: Stage, name: &str| {
            let mut holes = vec![("stage", name.to_owned()), ("values", String::new())];
            holes.push((
                "choice",
                script::choose_final(self.sketch, name)
                    .join("\n")
                    .replace(&format!("final={FROZEN}"), "fail 'finish the run instead'"),
            ));
            holes.extend(self.stage_holes(stage));
            block("text", &filled(&description.step(stage.name()).cli, &holes))
        };
        vec![
            "## If a step fails".to_owned(),
            paragraph(
                "Mend the cause, and run that block again. If the instance is out of the stack and no volume has \
                 changed, as when EC2 refuses the modification, this brings it back as it was. You can then go on \
                 from Release at any later time.",
            ),
            instead(Stage::Import, Stage::Protect.name()),
            paragraph(
                "While the stack has the instance and no volume has changed, this puts your own template back. \
                 It stops if a value from SSM has moved, since that template would then replace what uses it.",
            ),
            instead(Stage::Restore, DEPLOYED),
        ]
    }
}

/// The first entry for a name wins. What is filled in is not searched again.
fn filled(commands: &str, holes: &Holes) -> String {
    let mut pieces = commands.split("{{");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for (name, rest) in pieces.filter_map(|piece| piece.split_once("}}")) {
        text.extend(holes.iter().find(|(hole, _)| *hole == name).map(|(_, value)| value.as_str()));
        text += rest;
    }
    text
}

/// In a subshell, so that an error ends the block and not the terminal that it was pasted into.
fn block(language: &str, commands: &str) -> String {
    let lines: String = commands.lines().filter(|line| !line.is_empty()).map(|line| format!("  {line}\n")).collect();
    format!("```{language}\n(\n  set -e\n  . ./helpers.sh\n{lines})\n```")
}

fn paragraph(text: &str) -> String {
    let options = textwrap::Options::new(WIDTH).break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(text.trim(), options)
}

fn list(items: impl Iterator<Item = String>) -> String {
    Vec::from_iter(items.map(|item| format!("- {}", printable(&item)))).join("\n")
}
