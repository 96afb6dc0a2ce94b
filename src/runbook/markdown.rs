//! RUNBOOK.md: each step's words and commands from `workflows/`, filled in for one change.

use super::documents::{DEPLOYED, Documents, EXPANDED, FROZEN};
use super::offline::{OfflinePlan, VolumeTarget};
use super::script;
use super::script::{word, words};
use crate::guest::manual_commands;
use crate::plan::{Options, Plan, Stage, Step, TRIAL_ID, VolumeChange, Workflow, Workload};
use crate::run::guest_disk;
use crate::schema::restarting;
use crate::session::Edits;
use crate::text::printable;
use crate::workflow::{Commands, Description, Placeholder, Section};

const HELPERS: &str = include_str!("helpers.sh");
const WIDTH: usize = 110;

pub struct Runbook<'a> {
    pub offline: &'a OfflinePlan,
    pub documents: &'a Documents,
    pub edits: &'a Edits,
    pub plan: Option<&'a Plan>,
    pub stack: Option<&'a str>,
    /// The deployed template.
    pub root: &'a serde_json::Value,
}

/// What one block of commands is about.
#[derive(Clone, Copy)]
enum Topic<'a> {
    Stack,
    /// A volume, with its number in the runbook.
    Volume(usize, &'a VolumeTarget),
    Stage(Stage),
    /// The commands of a stage, sending an earlier template instead.
    WayBack(Stage, &'a str),
}

impl Runbook<'_> {
    /// `helpers.sh`, with the settings that are known.
    pub fn helpers(&self) -> String {
        let mut settings = String::new();
        if let Some(stack) = self.stack {
            settings += &unless_set("STACK", stack);
        }
        if let Some(plan) = self.plan {
            if let Some(bucket) = &plan.options.bucket {
                settings += &unless_set("BUCKET", bucket.name.as_str());
                settings += &unless_set("BUCKET_PREFIX", bucket.prefix.trim_end_matches('/'));
            }
            if plan.options.no_lock {
                settings += &unless_set("NO_LOCK", "yes");
            }
            settings += &format!("export AWS_REGION={0} AWS_DEFAULT_REGION={0}\n", word(&plan.stack.region));
        }
        settings += &format!("EXTENSION={}\n", self.documents.extension);
        settings += &format!("RESTARTING='{}'\n", Vec::from_iter(restarting()).join(" "));
        HELPERS.replacen("\n\n", &format!("\n\n{settings}"), 1)
    }

    pub fn markdown(&self) -> String {
        let description = Workflow::Resize.describe();
        let sections = self.sections();
        let mut parts = self.introduction();
        for (number, &section) in (1..).zip(&sections) {
            let step = description.step(section);
            parts.push(format!("## {number}. {}", step.title));
            parts.push(paragraph(&format!("{} {}", step.told, step.by_hand)));
            parts.push(block("sh", &self.commands(&step.cli, section)));
        }
        parts.extend(self.steps_on_the_volumes(sections.len() + 1));
        parts.extend(self.afterwards());
        parts.extend(self.way_back(&description));
        parts.retain(|part| !part.is_empty());
        parts.join("\n\n") + "\n"
    }

    fn sections(&self) -> Vec<Section> {
        let workload = Workload {
            stage_edits: &self.offline.stage_edits,
            options: &Options::default(),
            calls_ec2: self.offline.disks.iter().any(|disk| disk.device.is_some()),
            has_volumes: true,
            can_be_undone: false,
            has_update: false,
        };
        let mut sections = vec![Section::Plan];
        for step in self.plan.map_or_else(|| Step::needed_for(&workload), Step::sequence) {
            match step {
                Step::Grow | Step::Settle => {}
                Step::Release if self.offline.trial_import => sections.extend([Section::Trial, Section::Step(step)]),
                _ => sections.push(Section::Step(step)),
            }
        }
        sections
    }

    fn commands(&self, commands: &Commands, section: Section) -> String {
        let volumes = |is_due: fn(&VolumeTarget) -> bool| {
            let due = (1..).zip(&self.offline.disks).filter(|(_, disk)| is_due(disk));
            due.map(|(number, disk)| Topic::Volume(number, disk)).collect()
        };
        let topics = match section {
            Section::Plan => vec![Topic::Stack],
            Section::Trial => vec![Topic::Stage(Stage::Trial)],
            Section::Step(Step::Snapshot) => volumes(|_| true),
            Section::Step(Step::Modify) => volumes(|disk| disk.device.is_some()),
            Section::Step(step) => vec![step.stage().map_or(Topic::Stack, Topic::Stage)],
        };
        topics.into_iter().map(|topic| commands.filled(|placeholder| self.value(placeholder, topic))).collect()
    }

    /// A placeholder that has no meaning for the topic is left empty.
    fn value(&self, placeholder: Placeholder, topic: Topic) -> String {
        let offline = self.offline;
        let stage_edits = &offline.stage_edits;
        match (placeholder, topic) {
            (Placeholder::Checks, _) => script::checks(offline, self.plan).join("\n"),
            (Placeholder::Templates, _) => words(self.documents.names()),
            (Placeholder::Comparison, _) if self.documents.has(DEPLOYED) => "expect_deployed_template".to_owned(),
            (Placeholder::Known, _) if offline.is_plain_stack => " known".to_owned(),
            (Placeholder::Unchanged, _) => script::for_each_instance(offline, "expect_not_stopped_since"),
            (Placeholder::Results, _) => script::results(offline),
            (Placeholder::Volume, Topic::Volume(number, _)) => number.to_string(),
            (Placeholder::Target, Topic::Volume(_, disk)) => script::target(disk),
            (Placeholder::Stage, Topic::Stage(stage)) => stage.name().to_owned(),
            (Placeholder::Stage, Topic::WayBack(_, template)) => template.to_owned(),
            (Placeholder::Values, Topic::Stage(stage)) => script::parameter_values(offline, stage),
            (Placeholder::Expected, Topic::Stage(stage) | Topic::WayBack(stage, _)) => {
                script::expectations(offline, stage)
            }
            (Placeholder::Guard, Topic::Stage(stage) | Topic::WayBack(stage, _)) => {
                format!("'{}'", printable(&offline.guard(self.root, stage)).replace('\'', r"'\''"))
            }
            (Placeholder::Lock, _) if stage_edits.released.is_empty() => String::new(),
            (Placeholder::Lock, Topic::Stage(Stage::Protect)) => "hold_lock".to_owned(),
            (Placeholder::Lock, Topic::Stage(Stage::Restore)) => {
                format!("settle_lock {}", words(&stage_edits.released))
            }
            (Placeholder::Lock, Topic::WayBack(Stage::Restore, _)) => "settle_lock".to_owned(),
            (Placeholder::Imports, Topic::Stage(Stage::Trial)) => {
                words(stage_edits.released.first().map(|id| format!("{TRIAL_ID}={id}")))
            }
            (Placeholder::Imports, _) => words(&stage_edits.released),
            (Placeholder::Choice, Topic::WayBack(_, template)) => {
                script::choose_final(offline, template, "fail 'finish the run instead'")
            }
            (Placeholder::Choice, _) => {
                let thawed = if self.documents.has(EXPANDED) { EXPANDED } else { Stage::Restore.name() };
                script::choose_final(offline, thawed, &format!("final={FROZEN}"))
            }
            _ => String::new(),
        }
    }

    fn introduction(&self) -> Vec<String> {
        let Self { offline, documents, .. } = self;
        let changes: Vec<_> = match self.plan {
            Some(plan) => approved_changes(plan),
            None => offline.disks.iter().map(|disk| format!("{} becomes {}.", disk.label(), disk.to)).collect(),
        };
        let of_stack = self.stack.map(|name| format!(" of stack {}", printable(name))).unwrap_or_default();
        let mut parts = vec![format!("# Change a volume{of_stack}, and keep the instance"), list(changes.into_iter())];
        parts.push(paragraph(
            "A volume that has grown can never shrink, and a volume can be modified only four times in 24 hours. \
             Everything else can be undone.",
        ));
        let remarks = offline.warnings.iter().map(|warning| format!("**Warning:** {warning}"));
        parts.push(list(remarks.chain(offline.notes.iter().cloned())));
        let bucket = if documents.needs_bucket() && self.plan.is_none_or(|plan| plan.options.bucket.is_none()) {
            " The templates are over 51,200 bytes, so also `export BUCKET=NAME`: one of yours, in the stack's region."
        } else {
            ""
        };
        let stack = if self.stack.is_none() { " First name the stack: `export STACK=NAME`." } else { "" };
        parts.push(paragraph(&format!(
            "Run the blocks in order, in this directory, with the AWS CLI set to the stack's account and \
             region.{stack}{bucket} A block ends at its first error; do not go on to the next. The functions that the \
             blocks call are in `helpers.sh`. One of them, `gate`, checks the preview (a change set), and stops at \
             any change that is not expected. Let nobody else deploy the stack meanwhile."
        )));
        if !offline.affected.nested.is_empty() {
            parts.push(paragraph(
                "**Each update also updates the nested stacks**, which the temporary stack policy does not protect. \
                 The first block stops unless those with an instance are locked. A lock stops no restart, so check that \
                 their templates and their values from SSM have not moved since the last deployment.",
));
        }
        parts
    }

    /// The steps of a saved plan that need no stack operation. The blocks are not marked `sh`, since they do not run
    /// in this directory.
    fn steps_on_the_volumes(&self, mut number: usize) -> Vec<String> {
        let Some(plan) = self.plan else { return Vec::new() };
        let mut parts = Vec::new();
        if plan.options.grow_filesystem {
            parts.push(format!("## {number}. Grow the file system"));
            number += 1;
            for (change, volume) in plan.volumes_in_scope() {
                let (platform, disk) = guest_disk(plan, change, volume);
                parts.push(paragraph(&format!(
                    "Any time after its volume has been modified, run this as an administrator on {}, \
                     for {}. `cfn-inplace resize --plan` runs a script for it as root, through SSM.",
                    change.instance_id, volume.volume_id
                )));
                parts.push(block("text", &(manual_commands(platform, &disk, volume.role()).join("\n") + "\n")));
            }
        }
        if plan.options.wait_until_optimized {
            let ids = words(plan.volumes().map(|(_, volume)| volume.volume_id.to_string()));
            parts.push(format!("## {number}. Wait for the full performance"));
            parts.push(paragraph("Repeat this until each modification is `completed`, which can take hours."));
            parts.push(block("text", &format!("aws ec2 describe-volumes-modifications --volume-ids {ids}\n")));
        }
        parts
    }

    fn afterwards(&self) -> Vec<String> {
        let extension = &self.documents.extension;
        let mut parts = vec!["## Afterwards".to_owned()];
        if !self.edits.is_empty() {
            let frozen = format!(
                " If the run ended with `work/{FROZEN}.{extension}`, take that file instead: the new values in SSM \
                 would change or replace the resources that use them."
            );
            parts.push(paragraph(&format!(
                "Merge these edits into your source before you deploy again, since the old values would replace \
                 the instance. `work/restore.{extension}` is your template with them.{}",
                if self.documents.has(FROZEN) { frozen.as_str() } else { "" }
            )));
            parts.extend(diff_block(self.edits));
            parts.push(list(self.edits.parameter_advice()));
        }
        if !self.offline.stage_edits.released.is_empty() {
            parts.push(paragraph(
                "Unless `NO_LOCK=yes` was set, the stack's policy now denies the replacement of the instance. That \
                 should stop a deployment of the old values, but is unproven on AWS. Before you replace the instance \
                 or remove it from the template, run `cfn-inplace unlock`.",
            ));
        }
        if self.plan.is_none_or(|plan| !plan.options.grow_filesystem) {
            parts.push(paragraph(
                "A larger volume frees no space until its file system has grown: `cfn-inplace grow-filesystem` \
                 does that.",
            ));
        }
        parts
    }

    /// The blocks of the way back are not marked `sh`, since they are no part of the sequence.
    fn way_back(&self, description: &Description) -> Vec<String> {
        if self.offline.stage_edits.released.is_empty() {
            return Vec::new();
        }
        let instead = |step: Step, stage: Stage, template: &str| {
            let commands = description.step(Section::Step(step)).cli;
            block("text", &commands.filled(|placeholder| self.value(placeholder, Topic::WayBack(stage, template))))
        };
        vec![
            "## If a step fails".to_owned(),
            paragraph(
                "Fix the cause, and run that block again. If the instance is out of the stack and no volume has \
                 changed, as when EC2 refuses the modification, the next block brings the instance back as it was. \
                 You can then go on from Release at any later time.",
            ),
            instead(Step::Import, Stage::Import, Stage::Protect.name()),
            paragraph(
                "While the stack has the instance and no volume has changed, the next block puts your own template \
                 back. The block stops if a value from SSM has moved, since your template would then replace the \
                 resources that use the value.",
            ),
            instead(Step::Restore, Stage::Restore, DEPLOYED),
        ]
    }
}

/// A line of shell that gives the variable `name` a value, unless the user has given it one.
fn unless_set(name: &str, value: &str) -> String {
    format!("[ -n \"${{{name}:-}}\" ] || {name}={}\n", word(value))
}

/// The edits to the template and to the parameters file, if there are any.
fn diff_block(edits: &Edits) -> Option<String> {
    let lines = edits.template_diff.lines().chain(edits.parameters_diff.iter().flat_map(|diff| diff.lines()));
    let shortened = |line: &str| format!("{}\n", console::truncate_str(&printable(line), 2 * WIDTH, "..."));
    let diff: String = lines.map(shortened).collect();
    if diff.is_empty() {
        return None;
    }
    // A line of context starts with one space, which a closing fence may too.
    let most_backticks = diff.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(most_backticks.max(2) + 1);
    Some(format!("{fence}diff\n{diff}{fence}"))
}

/// The commands run in a subshell, so that an error ends the block and not the terminal that it was pasted into.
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

/// A line for each change, with all that an approver needs to recognise the volume.
fn approved_changes(plan: &Plan) -> Vec<String> {
    let mut lines =
        vec![format!("Account {}, region {}, stack {}.", plan.stack.account, plan.stack.region, plan.stack.id)];
    for (change, volume) in plan.volumes() {
        let VolumeChange { device, volume_id, from, to, .. } = volume;
        lines.push(format!(
            "{device} ({volume_id}) of {} ({}) goes from {from} to {to}.",
            change.logical_id, change.instance_id
        ));
    }
    lines
}
