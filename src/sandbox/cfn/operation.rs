//! The course of a stack operation: its phases, statuses and events, and its rollback.

use std::sync::Arc;

use serde::Deserialize;

use super::apply::{Change, Setback};
use super::import::Imports;
use super::{Deployment, Event, Stack};
use crate::sandbox::request::Params;
use crate::sandbox::resources::STACK;
use crate::sandbox::switches::{GET_ATT, IMPORT_TOKENS, IMPORT_UNDER_ALARM};
use crate::sandbox::timing::Wait;
use crate::sandbox::world::World;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Create,
    Update,
    Import,
    Delete,
}

impl Kind {
    /// What its statuses start with.
    pub fn verb(self) -> &'static str {
        match self {
            Self::Create => "CREATE",
            Self::Update => "UPDATE",
            Self::Import => "IMPORT",
            Self::Delete => "DELETE",
        }
    }

    /// The reason that a stack gives for a resource's failure.
    fn blame(self, name: &str) -> String {
        format!("The following resource(s) failed to {}: [{name}]. ", self.verb().to_lowercase())
    }

    fn rollback(self, ending: &str) -> String {
        if self == Self::Create { format!("ROLLBACK_{ending}") } else { format!("{}_ROLLBACK_{ending}", self.verb()) }
    }
}

/// When in an operation an arranged failure can strike.
#[derive(Clone, Copy, PartialEq)]
enum Moment {
    BeforeChanges,
    AfterChanges,
}

/// How an operation was asked for.
#[derive(Clone, Default)]
pub struct Launch {
    pub token: Option<String>,
    /// A stack policy for this operation only.
    pub policy: Option<String>,
    pub change_set: Option<String>,
    pub imports: Imports,
    pub disable_rollback: bool,
}

impl Launch {
    pub(super) fn from_call(params: &Params) -> Self {
        Self {
            token: params.owned("ClientRequestToken"),
            disable_rollback: params.flag("DisableRollback"),
            ..Self::default()
        }
    }
}

/// A failure that a test arranges for a coming operation.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Failure {
    /// How many operations go well first.
    skip: u32,
    /// The resource to blame, if not the first.
    resource: Option<String>,
    reason: Option<String>,
    /// Whether it comes after all the changes were made, and not before any.
    late: bool,
    rollback_fails: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Applying,
    CleaningUp,
    RollingBack,
    /// Failed, and waiting for a call that rolls it back.
    Stuck,
}

#[derive(Clone)]
pub struct Operation {
    kind: Kind,
    pub launch: Launch,
    phase: Phase,
    wait: Wait,
    pub previous: Arc<Deployment>,
    /// What has been done so far.
    pub changes: Vec<Change>,
    failure: Option<Failure>,
}

impl Stack {
    /// Notes that a client has seen the present phase.
    pub(super) fn see(&mut self) {
        self.operation.iter_mut().for_each(|operation| operation.wait.see());
    }

    fn is_moving(&self) -> bool {
        self.operation.as_ref().is_some_and(|operation| operation.phase != Phase::Stuck)
    }
}

impl World {
    /// From here on GetTemplate and DescribeStacks show the new template and parameters, whatever the outcome will be.
    pub(super) fn begin(&mut self, at: usize, kind: Kind, deployment: Arc<Deployment>, launch: Launch) {
        let failure = self.cfn.failure.take_if(|failure| {
            let due = failure.skip == 0;
            failure.skip = failure.skip.saturating_sub(1);
            due
        });
        // An update spends the last quarter of its time cleaning up.
        let cleanup = if kind == Kind::Update { self.timing.operation / 4 } else { Default::default() };
        let has_own_time = kind == Kind::Import && !self.timing.import.is_zero();
        let usual = if has_own_time { self.timing.import } else { self.timing.operation };
        let wait = Wait::new(self.time_for(usual).saturating_sub(cleanup));
        let stack = &mut self.cfn.stacks[at];
        let previous = std::mem::replace(&mut stack.deployed, deployment);
        stack.change_set = launch.change_set.clone();
        stack.updated = Some(self.now).filter(|_| kind != Kind::Create);
        stack.operation =
            Some(Operation { kind, launch, phase: Phase::Applying, wait, previous, changes: Vec::new(), failure });
        self.outdate_change_sets(at, kind);
        self.set_status(at, &format!("{}_IN_PROGRESS", kind.verb()), Some("User Initiated"));
        // The status repeats within one operation (RECORDED, event lists that users pasted).
        let stack = &self.cfn.stacks[at];
        if matches!(kind, Kind::Create | Kind::Update) {
            let transformed = stack.change_set.is_none() && !stack.deployed.transforms.is_empty();
            let reason = if transformed { "Transformation succeeded" } else { "Eventual consistency check initiated" };
            self.set_status(at, &format!("{}_IN_PROGRESS", kind.verb()), Some(reason));
        }
    }

    pub fn advance_stacks(&mut self) {
        for at in 0..self.cfn.stacks.len() {
            let is_due =
                |stack: &Stack| stack.is_moving() && stack.operation.as_ref().is_some_and(|it| it.wait.is_over());
            while is_due(&self.cfn.stacks[at]) {
                self.end_phase(at);
            }
        }
    }

    /// Takes the stack's operation to its end, without waiting.
    pub fn settle_stack(&mut self, at: usize) {
        while self.cfn.stacks[at].is_moving() {
            self.end_phase(at);
        }
    }

    pub fn settle_stacks(&mut self) {
        (0..self.cfn.stacks.len()).for_each(|at| self.settle_stack(at));
    }

    fn end_phase(&mut self, at: usize) {
        let Some(&Operation { kind, phase, .. }) = self.cfn.stacks[at].operation.as_ref() else { return };
        self.iam.acting = self.cfn.stacks[at].deployed.session.clone();
        match phase {
            Phase::Applying => match self.attempt(at, kind) {
                Ok(()) if kind == Kind::Update => {
                    self.enter_phase(at, Phase::CleaningUp, "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", None)
                }
                Ok(()) => self.finish(at, &format!("{}_COMPLETE", kind.verb())),
                Err(setback) => self.fail(at, kind, setback),
            },
            // Removed and replaced resources go only now (RECORDED-2).
            Phase::CleaningUp => {
                self.clean_up(at);
                self.finish(at, "UPDATE_COMPLETE");
            }
            Phase::RollingBack => self.roll_back(at, kind),
            Phase::Stuck => {}
        }
    }

    fn attempt(&mut self, at: usize, kind: Kind) -> Result<(), Setback> {
        self.arranged_failure(at, Moment::BeforeChanges)?;
        match kind {
            Kind::Create | Kind::Update => self.apply_template(at)?,
            Kind::Import => self.apply_imports(at)?,
            Kind::Delete => return self.delete_everything(at),
        }
        self.arranged_failure(at, Moment::AfterChanges)?;
        let watched = kind != Kind::Import || self.switches.is(&IMPORT_UNDER_ALARM, "rolled_back");
        // DOC, "Roll back your stack on alarm breach".
        let triggers = &self.cfn.stacks[at].deployed.alarms;
        if watched && let Some(alarm) = triggers.iter().find(|arn| self.cfn.alarms.contains_key(*arn)) {
            return Err(Setback::of_stack(format!("The following CloudWatch Alarm(s) in ALARM state: [{alarm}]")));
        }
        if kind == Kind::Import { Ok(()) } else { self.publish_outputs(at).map_err(Setback::of_stack) }
    }

    fn arranged_failure(&self, at: usize, moment: Moment) -> Result<(), Setback> {
        let stack = &self.cfn.stacks[at];
        let Some(Operation { failure: Some(failure), launch, .. }) = &stack.operation else { return Ok(()) };
        if failure.late != (moment == Moment::AfterChanges) {
            return Ok(());
        }
        let order = &stack.deployed.template.order;
        let culprit = failure.resource.as_ref().or(launch.imports.keys().next()).or(order.first()).cloned();
        let cancelled = order.iter().filter(|name| Some(*name) != culprit.as_ref()).take(3).cloned().collect();
        let reason = failure.reason.clone().unwrap_or_else(|| "Internal Failure".into());
        Err(Setback { culprit, reason, cancelled })
    }

    fn fail(&mut self, at: usize, kind: Kind, Setback { culprit, mut reason, cancelled }: Setback) {
        if let Some(name) = culprit {
            self.report_failure(at, kind, &name, &reason);
            for other in cancelled {
                self.report_failure(at, kind, &other, "Resource update cancelled");
            }
            reason = kind.blame(&name);
        }
        let stays = self.cfn.stacks[at].operation.as_ref().is_some_and(|operation| operation.launch.disable_rollback);
        match kind == Kind::Delete || (stays && kind != Kind::Import) {
            true => self.get_stuck(at, &format!("{}_FAILED", kind.verb()), &reason),
            false => self.enter_phase(at, Phase::RollingBack, &kind.rollback("IN_PROGRESS"), Some(&reason)),
        }
    }

    fn report_failure(&mut self, at: usize, kind: Kind, name: &str, reason: &str) {
        let is_new = kind == Kind::Update && !self.cfn.stacks[at].resources.contains_key(name);
        self.report(at, name, &format!("{}_FAILED", if is_new { "CREATE" } else { kind.verb() }), Some(reason));
    }

    /// A rollback returns to the previous template and parameters (DOC).
    fn roll_back(&mut self, at: usize, kind: Kind) {
        let stack = &mut self.cfn.stacks[at];
        let Some(operation) = &mut stack.operation else { return };
        let arranged = operation.failure.take().filter(|failure| failure.rollback_fails).map(|failure| {
            let culprit = failure.resource.or(stack.deployed.template.order.first().cloned());
            (culprit.unwrap_or_default(), "Internal Failure".into())
        });
        if kind != Kind::Create {
            stack.deployed = operation.previous.clone();
        }
        match arranged.map_or_else(|| self.undo_changes(at), Err) {
            Ok(()) => {
                if kind == Kind::Update {
                    self.set_status(at, "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS", None);
                }
                self.finish(at, &kind.rollback("COMPLETE"));
            }
            Err((name, reason)) => {
                self.report(at, &name, "UPDATE_FAILED", Some(&reason));
                self.get_stuck(at, &kind.rollback("FAILED"), &Kind::Update.blame(&name));
            }
        }
    }

    pub(super) fn retry_rollback(&mut self, at: usize, kind: Kind, token: Option<String>, skipped: &[String]) {
        let stack = &mut self.cfn.stacks[at];
        // A status that a test forced has no operation behind it.
        let (previous, mut changes) =
            stack.operation.take().map_or((stack.deployed.clone(), Vec::new()), |it| (it.previous, it.changes));
        changes.extract_if(.., |change| skipped.contains(&change.name)).for_each(|change| stack.skip(change));
        let (launch, wait) = (Launch { token, ..Launch::default() }, Wait::new(self.timing.operation));
        stack.operation =
            Some(Operation { kind, launch, phase: Phase::RollingBack, wait, previous, changes, failure: None });
        self.set_status(at, &kind.rollback("IN_PROGRESS"), Some("User Initiated"));
    }

    fn enter_phase(&mut self, at: usize, phase: Phase, status: &str, reason: Option<&str>) {
        if let Some(operation) = &mut self.cfn.stacks[at].operation {
            (operation.phase, operation.wait) = (phase, operation.wait.then(self.timing.operation / 4));
        }
        self.set_status(at, status, reason);
    }

    fn get_stuck(&mut self, at: usize, status: &str, reason: &str) {
        self.enter_phase(at, Phase::Stuck, status, Some(reason));
        self.cfn.stacks[at].operation.iter_mut().for_each(|operation| operation.launch.policy = None);
        self.record(at, "EXECUTE_FAILED");
    }

    fn finish(&mut self, at: usize, status: &str) {
        self.set_status(at, status, None);
        self.cfn.stacks[at].operation = None;
        if self.switches.is(&GET_ATT, "live") {
            let mut resources = std::mem::take(&mut self.cfn.stacks[at].resources);
            resources.values_mut().for_each(|it| it.attributes = self.read_attributes(&it.kind, &it.physical_id));
            self.cfn.stacks[at].resources = resources;
        }
        self.note_imports(at);
        self.record(at, if status.contains("ROLLBACK") { "EXECUTE_FAILED" } else { "EXECUTE_COMPLETE" });
    }

    fn record(&mut self, at: usize, execution_status: &'static str) {
        self.cfn.end_execution(at, execution_status);
        let stack = &mut self.cfn.stacks[at];
        stack.history.push(stack.snapshot());
    }

    /// Gives the stack a status that stays until a call changes it.
    pub fn force_status(&mut self, at: usize, status: &str) {
        self.settle_stack(at);
        self.cfn.stacks[at].operation = None;
        self.set_status(at, status, None);
    }

    pub(super) fn set_status(&mut self, at: usize, status: &str, reason: Option<&str>) {
        let stack = &mut self.cfn.stacks[at];
        (stack.status, stack.reason) = (status.into(), reason.map(String::from));
        let (name, id) = (stack.name.clone(), stack.id.clone());
        self.emit(at, (&name, STACK, &id), status, reason);
    }

    /// An event about a resource of the stack or of its template.
    pub(super) fn report(&mut self, at: usize, name: &str, status: &str, reason: Option<&str>) {
        let stack = &mut self.cfn.stacks[at];
        let (kind, id) = match stack.resources.get_mut(name) {
            Some(resource) => {
                // A failure is followed by a rollback that undoes it, so only the events keep it.
                if !status.ends_with("_FAILED") {
                    (resource.status, resource.updated) = (status.into(), self.now);
                }
                (resource.kind.clone(), resource.physical_id.clone())
            }
            None => (stack.deployed.template.resource(name)["Type"].as_str().unwrap_or_default().into(), String::new()),
        };
        self.emit(at, (name, &kind, &id), status, reason);
    }

    pub(super) fn emit(&mut self, at: usize, (name, kind, id): (&str, &str, &str), status: &str, reason: Option<&str>) {
        let stack = &mut self.cfn.stacks[at];
        let carries_token = |it: &&Operation| it.kind != Kind::Import || self.switches.is(&IMPORT_TOKENS, "carried");
        let is_an_end = matches!(status, "CREATE_COMPLETE" | "UPDATE_COMPLETE" | "IMPORT_COMPLETE");
        let resource = stack.resources.get(name).filter(|resource| is_an_end && resource.physical_id == id);
        let properties = resource.map(|resource| stack.deployed.masked(&resource.state.declared).to_string());
        stack.events.push(Event {
            time: self.now,
            properties,
            logical_id: name.into(),
            physical_id: id.into(),
            kind: kind.into(),
            status: status.into(),
            reason: reason.map(String::from),
            token: stack.operation.as_ref().filter(carries_token).and_then(|operation| operation.launch.token.clone()),
        });
    }
}
