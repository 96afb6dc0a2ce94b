//! A plan as people and scripts see it.

use console::Style;
use schemars::JsonSchema;
use serde::Serialize;

use super::app::App;
use super::costs::Costs;
use super::page::Page;
use crate::ebs::Spec;
use crate::plan::{Action, Change, Order, Plan, Step, VolumeChange, Workflow};
use crate::run::with_kind;
use crate::session::Edits;
use crate::text::{listed, push_new};
use crate::workflow::Section;

/// To deploy the edits before the run has ended would replace an instance.
pub const EDITS_AFTER_THE_RUN: &str = "Edits to merge into your source after the run, and not before";

#[derive(Serialize, JsonSchema)]
pub struct PlanView {
    workflow: Workflow,
    stack: String,
    account: String,
    region: String,
    changes: Vec<Change>,
    steps: Vec<Step>,
    /// What the template and its parameters will differ by.
    pub edits: Edits,
    /// What `--override-stack-policy` allows for this run.
    lifted: Vec<String>,
    /// The logical ids of the instances that the run leaves locked against replacement.
    locks: Vec<String>,
    irreversible: Vec<String>,
    #[serde(flatten)]
    costs: Costs,
    notes: Vec<String>,
    warnings: Vec<String>,
    #[serde(skip)]
    subject: String,
    #[serde(skip)]
    summary: Vec<String>,
}

impl PlanView {
    pub fn new(plan: &Plan, edits: Edits) -> Self {
        let mut irreversible = Vec::new();
        for sentence in plan.changes.iter().flat_map(|change| with_kind!(change, |kind| kind.irreversible())) {
            push_new(&mut irreversible, sentence.to_owned());
        }
        let lifts = plan.policy.iter().flat_map(|policy| &policy.lifted);
        Self {
            workflow: plan.workflow,
            stack: plan.stack.name.clone(),
            account: plan.stack.account.clone(),
            region: plan.stack.region.clone(),
            subject: plan.subject(),
            summary: summary_of_steps(plan),
            changes: plan.changes.clone(),
            steps: Step::sequence(plan).into_iter().filter(|step| *step != Step::Undo).collect(),
            edits,
            lifted: lifts.map(|lift| format!("{} on {}", lift.action, lift.logical_id)).collect(),
            locks: plan.instances_to_lock().to_vec(),
            irreversible,
            costs: Costs::of(&plan.changes),
            notes: plan.notes.clone(),
            warnings: plan.warnings.clone(),
        }
    }

    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    pub fn write(&self, page: Page, app: &App) -> Page {
        let page = app.brief(page).heading(&format!("Plan for {} ({}, {})", self.subject, self.account, self.region));
        let mut page = self.costs.write(write_changes(page, self.changes.iter()));
        if app.global.verbose > 0 {
            page = self.write_steps(page);
        }
        if !self.summary.is_empty() {
            page = page.indented(&self.summary.join(" "));
        }
        if !self.locks.is_empty() {
            page = page
                .indented(&format!("{} will be locked against replacement, by a stack policy.", listed(&self.locks)));
        }
        if !self.edits.is_empty() {
            page = self.edits.write(page.heading(match self.workflow {
                Workflow::Apply => "Edits to the template",
                _ => EDITS_AFTER_THE_RUN,
            }));
            // A brief plan need not say that no other stack uses the template, since the run's report says so.
            if !page.is_brief() || !self.edits.other_stacks.found_none() {
                page = self.edits.write_other_stacks(page, app);
            }
        }
        page = page.section("Lifted from the stack's policy, for this run", &self.lifted);
        if !self.notes.is_empty() || !self.warnings.is_empty() || !self.irreversible.is_empty() {
            page = page.blank().each(&self.notes, Page::note).each(&self.warnings, Page::warning);
        }
        if !self.irreversible.is_empty() {
            page = page.labelled("Cannot be undone: ", &Style::new().bold(), &self.irreversible.join(" "));
        }
        page
    }

    fn write_steps(&self, page: Page) -> Page {
        let words = self.workflow.describe();
        self.steps.iter().enumerate().fold(page.heading("Steps"), |page, (index, step)| {
            let text = words.step(Section::Step(*step));
            page.labelled(&format!("  {}. {:<9}", index + 1, text.title), &Style::new(), &text.told)
        })
    }

    /// The question can be answered with nothing else on the screen.
    pub fn question(&self) -> String {
        let mut instances = Vec::new();
        for change in &self.changes {
            push_new(&mut instances, &change.logical_id);
        }
        let place = [&self.stack, &self.account, &self.region].into_iter().filter(|part| !part.is_empty());
        let whose = format!("{} ({})", listed(instances), listed(place));
        let question = match &self.changes[..] {
            [only] => question_about(&only.action, &whose),
            all if all.iter().all(|change| change.volume().is_some_and(VolumeChange::is_real)) => {
                format!("Change {} volumes of {whose}, as the plan shows?", all.len())
            }
            all => format!("Make these {} changes to {whose}?", all.len()),
        };
        if self.irreversible.is_empty() { question } else { question + " This cannot be undone." }
    }
}

/// What someone who approves the plan must know of its steps.
fn summary_of_steps(plan: &Plan) -> Vec<String> {
    let steps = Step::sequence(plan);
    let options = &plan.options;
    let mut sentences = Vec::new();
    if steps.contains(&Step::Snapshot) {
        sentences.push("A snapshot is taken first.".to_owned());
    }
    if options.order == Order::VolumeFirst && steps.contains(&Step::Modify) && steps.contains(&Step::Restore) {
        sentences.push("The volume changes before the stack does.".to_owned());
    }
    let stopped =
        Vec::from_iter(plan.servers.iter().filter(|server| server.is_stopped).map(|server| &server.logical_id));
    if !stopped.is_empty() {
        let verb = if stopped.len() == 1 { "is" } else { "are" };
        sentences.push(format!("{} {verb} stopped, and will not be started.", listed(&stopped)));
    } else if steps.contains(&Step::Release) {
        sentences.push("The instance keeps running while it is out of the stack.".to_owned());
    }
    if options.grow_filesystem
        && plan.volumes_in_scope().any(|(_, volume)| !options.unreachable.contains(&volume.volume_id))
    {
        let user = if plan.servers.iter().all(|server| server.is_windows) { "SYSTEM" } else { "root" };
        sentences.push(format!("A script runs as {user}, through SSM, to grow the file system."));
    }
    sentences
}

fn question_about(action: &Action, whose: &str) -> String {
    match action {
        Action::Volume(VolumeChange { device, from, to, .. }) => {
            if from == to {
                format!("Leave {device} of {whose} at {to}, and bring the rest in line with it?")
            } else if *to == (Spec { size_gib: to.size_gib, ..from.clone() }) {
                format!("Grow {device} of {whose} from {} to {} GiB?", from.size_gib, to.size_gib)
            } else {
                format!("Change {device} of {whose} from {from} to {to}?")
            }
        }
        Action::AddVolume(new) => format!("Add {} GiB as {} to {whose}?", new.spec.size_gib, new.device),
        Action::SecurityGroups(_) => format!("Change the security groups of {whose}?"),
        Action::DeleteOnTermination(change) => format!("Change DeleteOnTermination on {} of {whose}?", change.device),
        Action::Record(record) => format!("Write {} {} into the template, for {whose}?", record.property, record.value),
    }
}

/// Each instance, with its changes under it.
pub fn write_changes<'a>(mut page: Page, changes: impl Iterator<Item = &'a Change>) -> Page {
    let mut previous_instance = None;
    for change in changes {
        if previous_instance != Some(&change.instance_id) {
            previous_instance = Some(&change.instance_id);
            let is_unmanaged = change.instance_id == change.logical_id;
            let id = if is_unmanaged { String::new() } else { format!(" ({})", change.instance_id) };
            page = page.indented(&format!("{}{id}", change.logical_id));
        }
        let (subject, effect) = with_kind!(change, |kind| kind.describe());
        page = page.labelled("    ", &Style::new(), &subject).labelled("      ", &Style::new(), &effect);
    }
    page
}
