//! A run that this process holds: its state, its checkpoints, and what every step needs.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result};
use chrono::{DateTime, Utc};

use super::ledger::ChangeStatus;
use super::preview::{self, Age};
use super::state::{Ending, Sources, State, StepRecord, new_run_id};
use super::store::{Checkpoints, Store};
use crate::aws::Aws;
use crate::clock::{Interrupt, Wait};
use crate::plan::{Change, ClearedUpdate, Outcome, PolicyChange, Proposal, Stage, Step};
use crate::problem::Problem;
use crate::secret::Secrets;
use crate::template::Template;
use crate::text::push_new;

#[derive(Clone, Debug)]
pub enum Event {
    Started(Step),
    /// What the present step is doing, or what the stack reports.
    Detail(String),
    /// A long wait, and how far it has come.
    Progress {
        what: String,
        percent: u8,
    },
    Warning(String),
    /// The step that was last started is done.
    Finished,
}

/// An observer is told how a run is going.
pub trait Observer {
    fn report(&self, event: Event);
}

/// What a run works with.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub aws: &'a Aws,
    pub events: &'a dyn Observer,
    pub interrupt: &'a Interrupt,
}

/// A change set that was created ahead of its step.
pub struct EarlyPreview {
    pub stage: Stage,
    pub outcome: Outcome,
    pub id: String,
    pub age: Age,
}

pub struct Run<'a> {
    pub aws: &'a Aws,
    pub events: &'a dyn Observer,
    pub interrupt: &'a Interrupt,
    pub checkpoints: Checkpoints,
    pub accept_deployment: bool,
    pub early_preview: Option<EarlyPreview>,
    /// What `update` sends. The stack is compared anew for that step, since a run can be open for days.
    pub cleared: Option<ClearedUpdate>,
    /// The `NoEcho` values for `update`, which only this process knows.
    pub secrets: Secrets,
    /// The stored policies that this process has set for the run's updates.
    pub policies_in_force: Vec<PolicyChange>,
    /// Whether the read that showed the end of the last step also showed that no other operation has followed.
    pub is_caught_up: bool,
    /// Whether the run has turned round because the user asked it to stop. Such a run goes on until it is undone.
    has_turned_round: bool,
    /// The step that this process is at, and when it took that up.
    begun: Option<(Step, DateTime<Utc>)>,
    pub state: State,
    pub original: Option<Template>,
}

impl<'a> Run<'a> {
    /// Opens a run on disk. Nothing is sent to AWS until `drive`.
    pub fn start(
        context: Context<'a>,
        store: &Store,
        proposal: Proposal,
        started_by: &str,
        sources: Sources,
    ) -> Result<Self> {
        let id = new_run_id(chrono::Utc::now());
        let state = State::new(id, proposal.plan, proposal.baseline, proposal.original.as_ref(), started_by, sources)?;
        Self::create(context, store, state, proposal.original)
    }

    /// For a run that is one update and changes no policy. CloudFormation ends that by itself, so it is not saved.
    pub fn start_unsaved(context: Context<'a>, store: &Store, proposal: Proposal, started_by: &str) -> Result<Self> {
        let id = new_run_id(chrono::Utc::now());
        let state = State::new(id, proposal.plan, proposal.baseline, None, started_by, Sources::default())?;
        let run = Self::new(context, store.unclaimed(&state.id), state, None);
        // Only a preview comes before `update` looks for other operations itself.
        Ok(Self { is_caught_up: true, ..run })
    }

    /// Whether `resume` could take the run up.
    pub fn is_saved(&self) -> bool {
        self.checkpoints.is_claimed()
    }

    pub fn create(context: Context<'a>, store: &Store, state: State, original: Option<Template>) -> Result<Self> {
        let checkpoints = store.create(&state, original.as_ref())?;
        Ok(Self::new(context, checkpoints, state, original))
    }

    /// Takes the run's lock, and reads it back.
    pub fn open(context: Context<'a>, store: &Store, id: &str) -> Result<Self> {
        let (checkpoints, state, original) = store.open(id)?;
        Ok(Self::new(context, checkpoints, state, original))
    }

    fn new(context: Context<'a>, checkpoints: Checkpoints, state: State, original: Option<Template>) -> Self {
        let Context { aws, events, interrupt } = context;
        Self {
            aws,
            events,
            interrupt,
            checkpoints,
            accept_deployment: false,
            early_preview: None,
            cleared: None,
            secrets: BTreeMap::new(),
            policies_in_force: Vec::new(),
            is_caught_up: false,
            has_turned_round: false,
            begun: None,
            state,
            original,
        }
    }

    /// The `NoEcho` parameters of an update that is still to be sent, and whose values this process lacks.
    pub fn missing_secrets(&self) -> Vec<String> {
        let is_due =
            !self.state.aborting && !self.state.is_done(Step::Update) && self.state.in_flight != Some(Step::Update);
        match &self.state.plan.update {
            Some(update) if is_due => {
                update.secrets.iter().filter(|name| !self.secrets.contains_key(*name)).cloned().collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn directory(&self) -> &std::path::Path {
        self.checkpoints.directory()
    }

    /// Turns the run round: from here on it only puts the stack back.
    pub fn give_up(&mut self, cause: Problem) -> Result<()> {
        if self.state.is_done(Step::Protect) && !self.state.is_done(Step::Restore) {
            self.events.report(Event::Warning(format!("{cause}. Undoing the run.")));
        }
        self.state.aborting = true;
        self.state.failures.push(cause);
        self.save()
    }

    pub async fn close(&mut self, ending: Option<Ending>) -> Result<()> {
        if self.state.ending.is_some() {
            return Ok(());
        }
        self.tidy().await?;
        self.state.ending = Some(ending.unwrap_or_else(|| self.state.natural_ending()));
        self.save().inspect_err(|_| self.state.ending = None)
    }

    /// Deletes the run's change sets and uploads.
    pub async fn tidy(&mut self) -> Result<()> {
        if self.original.is_some() || self.state.plan.update.is_some() {
            for warning in preview::tidy(self.aws, &self.state).await? {
                self.warn(warning);
            }
        }
        Ok(())
    }

    /// An instance that is outside cannot stay there, so it goes back without the changes that were not sent yet.
    pub fn turn_round_if_asked(&mut self) -> Result<()> {
        let state = &self.state;
        let has_unsent = state.open_changes().iter().any(|change| state.status(change) != ChangeStatus::Accepted);
        if self.interrupt.is_requested() && state.is_outside() && !state.aborting && has_unsent {
            self.has_turned_round = true;
            self.give_up(Problem::interrupted())?;
        }
        Ok(())
    }

    /// Whether the instance is outside, and may not be kept waiting there for EC2.
    pub fn must_go_back(&self) -> bool {
        self.state.is_outside() && (self.state.aborting || self.interrupt.is_requested())
    }

    pub fn stop_if_asked(&self) -> Result<(), Problem> {
        if self.interrupt.is_requested() && !self.state.is_outside() && !self.has_turned_round {
            return Err(Problem::interrupted());
        }
        Ok(())
    }

    /// A pause in a wait that is safe to leave.
    pub async fn pause(&self, wait: &mut Wait) -> Result<(), Problem> {
        self.stop_if_asked()?;
        wait.pause().await
    }

    pub fn begin(&mut self, step: Step) {
        self.is_caught_up = false;
        if self.begun.is_none_or(|(other, _)| other != step) {
            self.begun = Some((step, Utc::now()));
        }
        self.events.report(Event::Started(step));
    }

    pub fn finish(&mut self, step: Step) -> Result<()> {
        if push_new(&mut self.state.done, step) {
            let ended = Utc::now();
            let started = self.begun.take().map_or(ended, |(_, started)| started);
            let of_step = format!("{}{}-", self.state.prefix(), step.name());
            let change_set = self.state.executing.clone().filter(|id| id.contains(&of_step));
            self.state.steps.push(StepRecord { step, started, ended, change_set });
        }
        self.save()
    }

    pub fn original_template(&self) -> Result<&Template> {
        self.original.as_ref().context("the run has no template")
    }

    pub fn render(&self, stage: Stage, outcome: &Outcome) -> Result<Template> {
        Ok(self.state.plan.stage_edits.render(self.original_template()?, stage, outcome, &self.state.marker)?)
    }

    pub fn record(&mut self, change: &Change, status: ChangeStatus) -> Result<()> {
        self.state.ledger.set(change.key(), status)?;
        self.save()
    }

    pub fn refuse(&mut self, change: &Change, reason: impl Into<String>) -> Result<()> {
        self.record(change, ChangeStatus::Refused(reason.into()))
    }

    pub fn save(&self) -> Result<()> {
        self.checkpoints.save(&self.state)
    }

    pub fn detail(&self, text: impl Into<String>) {
        self.events.report(Event::Detail(text.into()));
    }

    pub fn warn(&mut self, text: String) {
        if push_new(&mut self.state.warnings, text.clone()) {
            self.events.report(Event::Warning(text));
        }
    }
}
