//! A plan as people and scripts see it.

use console::Style;
use schemars::JsonSchema;
use serde::Serialize;

use super::app::App;
use super::page::Page;
use crate::plan::{Change, Plan, Step, Workflow};
use crate::run::{Cost, with_kind};
use crate::session::Edits;
use crate::text::push_new;
use crate::workflow::Section;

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
        let costs = plan.changes.iter().filter_map(|change| match with_kind!(change, |kind| kind.cost(region)) {
            Cost::Nothing => None,
            Cost::Usd(usd) => Some(Some(usd)),
            Cost::Unknown => Some(None),
        });
        let cost = costs.reduce(|a, b| Some(a? + b?)).flatten();
        let mut sentences = Vec::new();
        for sentence in plan.changes.iter().flat_map(|change| with_kind!(change, |kind| kind.irreversible())) {
            push_new(&mut sentences, sentence.to_owned());
        }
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
            irreversible: sentences,
            monthly_cost_change: cost.map(|usd| (usd * 100.0).round() / 100.0),
            notes: plan.notes.clone(),
            warnings: plan.warnings.clone(),
        }
    }

    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty()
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
            let text = words.step(Section::Step(*step));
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
        let (subject, effect) = with_kind!(change, |kind| kind.describe());
        page = page.labelled("    ", &Style::new(), &subject).labelled("      ", &Style::new(), &effect);
    }
    page
}
