//! A plan as people and scripts see it.

use console::Style;
use schemars::JsonSchema;
use serde::Serialize;

use super::app::App;
use super::edits::Edits;
use super::page::Page;
use crate::ebs::monthly_usd;
use crate::plan::{Action, Change, Plan};
use crate::run::Step;
use crate::workflow::Workflow;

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
    irreversible: Vec<String>,
    /// A list-price estimate in US dollars. Absent where a price is unknown.
    monthly_cost_change: Option<f64>,
    notes: Vec<String>,
    warnings: Vec<String>,
}

impl PlanView {
    pub fn new(plan: &Plan, edits: Edits) -> Self {
        let region = &plan.stack.region;
        let price = |spec| monthly_usd(spec, region);
        let costs = plan.changes.iter().filter_map(|change| match &change.action {
            Action::Volume(volume) if volume.is_real() => {
                Some(price(&volume.to).zip(price(&volume.from)).map(|(to, from)| to - from))
            }
            Action::AddVolume(new) => Some(price(&new.spec)),
            _ => None,
        });
        let cost = costs.reduce(|a, b| Some(a? + b?)).flatten();
        let lifts = plan.policy.iter().flat_map(|policy| &policy.lifted);
        Self {
            workflow: plan.workflow,
            stack: plan.stack.name.clone(),
            account: plan.stack.account.clone(),
            region: region.clone(),
            changes: plan.changes.clone(),
            steps: Step::sequence(plan).into_iter().filter(|step| *step != Step::Undo).collect(),
            edits,
            lifted: lifts.map(|lift| format!("{} on {}", lift.action, lift.logical_id)).collect(),
            irreversible: irreversible(plan),
            monthly_cost_change: cost.map(|usd| (usd * 100.0).round() / 100.0),
            notes: plan.notes.clone(),
            warnings: plan.warnings.clone(),
        }
    }

    pub fn write(&self, page: Page, app: &App) -> Page {
        let page = page.heading(&format!("Plan for stack \"{}\"", self.stack));
        let page = page.indented(&format!("Account {}, region {}", self.account, self.region));
        let mut page = write_changes(page, self.changes.iter());
        if let Some(usd) = self.monthly_cost_change {
            let sign = if usd < 0.0 { '-' } else { '+' };
            page = page.indented(&format!("Cost: {sign}${:.2} a month (a list-price estimate)", usd.abs()));
        }
        page = page.heading("Steps");
        let words = self.workflow.describe();
        for (index, step) in self.steps.iter().enumerate() {
            let text = words.step(step.name());
            page = page.labelled(&format!("  {}. {:<9}", index + 1, text.title), &Style::new(), &text.told);
        }
        if !self.edits.is_empty() {
            let next =
                "Merge these into your source before you deploy again: the old values would replace the instance.";
            page = self.edits.write(page.heading("Edits to the template"));
            page = if self.workflow == Workflow::Apply { page } else { page.indented(next) };
            page = self.edits.write_other_stacks(page, app);
        }
        let page = page
            .section("Lifted from the stack's policy, for this run", &self.lifted)
            .section("Notes", &self.notes)
            .section("Cannot be undone", &self.irreversible);
        let page = if self.warnings.is_empty() { page } else { page.blank() };
        self.warnings.iter().fold(page, |page, warning| page.warning(warning))
    }
}

/// Each instance, with its changes under it.
pub fn write_changes<'a>(mut page: Page, changes: impl Iterator<Item = &'a Change>) -> Page {
    let mut instance = None;
    for change in changes {
        if instance.replace(&change.instance_id) != Some(&change.instance_id) {
            page = page.indented(&format!("{} ({})", change.logical_id, change.instance_id));
        }
        let (subject, effect) = match &change.action {
            Action::Volume(volume) => {
                let role = if volume.is_root { "root volume" } else { "volume" };
                let effect = if volume.is_real() {
                    format!("{} -> {}", volume.from, volume.to)
                } else {
                    format!("already {}; the volume stays as it is", volume.to)
                };
                (format!("{}, {role} {}", volume.device, volume.volume_id), effect)
            }
            Action::AddVolume(new) => {
                let encrypted = if new.encrypted { ", encrypted" } else { "" };
                let fate =
                    if new.delete_on_termination { "deleted with the instance" } else { "outlives the instance" };
                (format!("{}, a new volume in {}", new.device, new.zone), format!("{}{encrypted}; {fate}", new.spec))
            }
            Action::SecurityGroups(groups) => {
                let to: Vec<_> = groups.to.iter().map(ToString::to_string).collect();
                (
                    format!("Security groups of {}", groups.interface_id),
                    format!("{} -> {}", groups.from.join(", "), to.join(", ")),
                )
            }
            Action::Record { property, value } => {
                (property.clone(), format!("already {value}; only the template changes"))
            }
        };
        page = page.labelled("    ", &Style::new(), &subject).labelled("      ", &Style::new(), &effect);
    }
    page
}

fn irreversible(plan: &Plan) -> Vec<String> {
    let mut lines = Vec::new();
    if plan.volumes().any(|(_, volume)| volume.grows()) {
        lines.push("A volume that has grown can never shrink.".to_owned());
    }
    if plan.volumes().next().is_some() {
        lines.push("A volume can be modified only four times in 24 hours.".to_owned());
    }
    if plan.changes.iter().any(|change| matches!(change.action, Action::AddVolume(_))) {
        lines.push("Once a new disk is attached, an abort keeps it.".to_owned());
    }
    lines
}
