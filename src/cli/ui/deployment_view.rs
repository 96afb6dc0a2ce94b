//! A deployment as people and scripts see it.

use console::Style;
use schemars::JsonSchema;
use serde::Serialize;

use super::app::App;
use super::page::Page;
use super::plan_view::PlanView;
use crate::check::{Finding, JudgedChange, Judgement, Rest};
use crate::judge::ResourceAction;
use crate::session::deploying::DeploymentRequest;

/// A longer list is for `--json`.
const LISTED_CHANGES: usize = 30;

/// What `deploy`, and `apply` beyond one plain run, add to their JSON.
#[derive(Serialize, JsonSchema)]
pub struct Deployments {
    /// One for each top-level stack.
    pub deployments: Vec<DeploymentView>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct DeploymentView {
    pub stack: String,
    pub account: String,
    pub region: String,
    /// Whether the stack is new.
    pub creates: bool,
    /// The runs that were planned: one for each stack with edits in place, and the last has the update.
    pub plans: Vec<PlanView>,
    /// The ids of the runs that were started.
    pub runs: Vec<String>,
    /// What is not made in place.
    pub rest: Rest,
    /// The nested stacks in which a run locks an instance.
    pub locked: Vec<String>,
    /// With `--no-execute-changeset`, the ARN of the change set that was left.
    pub change_set: Option<String>,
}

impl DeploymentView {
    pub fn write_plan(&self, mut page: Page, app: &App, request: &DeploymentRequest) -> Page {
        for plan in self.plans.iter().filter(|plan| plan.has_changes()) {
            page = plan.write(page, app);
        }
        let Self { stack, account, region, .. } = self;
        let heading = if self.creates {
            format!("The new stack \"{stack}\" in account {account}, region {region}")
        } else if request.update.is_some() {
            format!("The update of stack \"{stack}\" in account {account}, region {region}")
        } else {
            format!("Left for your next deployment of stack \"{stack}\"")
        };
        page = self.write_changes(page.heading(&heading));
        page.section("Held as the stack has it", &self.rest.held)
            .section("Allowed by a flag", &sentences(&self.rest.allowed))
            .section("Not certain, so the preview and a stack policy decide", &sentences(&self.rest.doubts))
            .section("Notes", &self.rest.notes)
    }

    fn write_changes(&self, mut page: Page) -> Page {
        let mut changes = Vec::from_iter(&self.rest.changes);
        // The list may be cut short, so the safe changes come last.
        changes.sort_by_key(|change| change.judgement == Judgement::Safe);
        for change in changes.iter().take(LISTED_CHANGES) {
            page = page.labelled(&format!("  {:<12}", verb(change)), &Style::new(), &describe(change));
        }
        match changes.len() {
            0 => page.indented("No resource changes its properties."),
            count if count > LISTED_CHANGES => page.indented(&format!("And {} more.", count - LISTED_CHANGES)),
            _ => page,
        }
    }
}

fn verb(change: &JudgedChange) -> &'static str {
    match change.action {
        _ if change.judgement == Judgement::NotJudged => "Not judged",
        ResourceAction::Add => "Add",
        ResourceAction::Modify => "Modify",
        ResourceAction::Replace => "Replace",
        ResourceAction::Remove => "Remove",
    }
}

fn describe(change: &JudgedChange) -> String {
    let reason = change.reason.as_ref().map(|reason| format!(". {reason}")).unwrap_or_default();
    format!("{} ({}){reason}", change.name(), change.kind)
}

fn sentences(findings: &[Finding]) -> Vec<String> {
    findings.iter().map(|finding| format!("{}. {}", finding.title(), finding.message)).collect()
}
