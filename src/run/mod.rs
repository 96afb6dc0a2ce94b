//! The state machine that carries a plan out. Each step looks at AWS before it acts, so any step can be repeated.

mod foreign;
mod gate;
mod history;
mod operation;
mod preflight;
pub mod preview;
mod put_back;
mod recheck;
mod recover;
mod stand_in;
mod state;
mod step;
mod steps;
mod store;
mod versioned;

use anyhow::Result;
pub use preflight::{bucket_candidates, preflight};
pub use recover::recover;
pub use state::{Ending, Sources, State, new_run_id};
pub use step::Step;
pub use steps::filesystem::{grow_command, grow_filesystem, growth_failure, guest_disk, probe_filesystem};
pub use steps::snapshot::take_snapshot;
pub use store::{Checkpoints, Store};
pub use versioned::{Envelope, open_envelope, seal};

use crate::aws::{Aws, AwsError, ErrorKind, explain};
use crate::clock::{Interrupt, Wait};
use crate::plan::{Change, Proposal};
use crate::problem::{Code, Problem};
use crate::template::Template;

/// How often in a row a step is repeated after AWS gave no answer.
const REPEATS: u32 = 4;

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

/// What a run works with.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub aws: &'a Aws,
    pub events: &'a dyn Fn(Event),
    pub interrupt: &'a Interrupt,
}

/// How to take an open run up again.
#[derive(Clone, Copy, Debug, Default)]
pub struct Resumption {
    pub abort: bool,
    /// Go on although someone else has deployed, provided that the run's template is in place, or has changed a setting
    /// that the import may undo.
    pub accept_deployment: bool,
}

pub struct Run<'a> {
    pub aws: &'a Aws,
    events: &'a dyn Fn(Event),
    interrupt: &'a Interrupt,
    checkpoints: Checkpoints,
    accept_deployment: bool,
    early_preview: Option<operation::EarlyPreview>,
    /// Whether the run has turned round because the user asked it to stop. It then goes on until it is undone.
    has_turned_round: bool,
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
        let state = State::new(proposal.plan, proposal.baseline, proposal.original.as_ref(), started_by, sources)?;
        Self::create(context, store, state, proposal.original)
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
            has_turned_round: false,
            state,
            original,
        }
    }

    pub fn directory(&self) -> &std::path::Path {
        self.checkpoints.directory()
    }

    /// As `drive`, for a run that was opened again.
    pub async fn resume(&mut self, how: Resumption) -> Result<()> {
        self.state.plan.stack.check_reached(&self.aws.identity().await?.account, &self.aws.region)?;
        self.accept_deployment = how.accept_deployment;
        self.state.aborting |= how.abort;
        self.note_changes_while_paused().await?;
        self.save()?;
        self.drive().await
    }

    /// Carries the run to its end, which `state` then tells. After an error the run is still open.
    pub async fn drive(&mut self) -> Result<()> {
        let mut unanswered = 0;
        while self.state.ending.is_none() {
            match self.advance().await {
                Ok(()) => unanswered = 0,
                Err(error) if unanswered < REPEATS && is_unanswered(&error) => {
                    self.detail(format!("{error}; looking again"));
                    self.aws.clock.back_off(unanswered).await;
                    unanswered += 1;
                }
                // The next step sees the request to stop.
                Err(error) if unanswered < REPEATS && is_withheld(&error) => unanswered += 1,
                Err(error) => return Err(self.with_ssm_advice(error)),
            }
        }
        Ok(())
    }

    async fn advance(&mut self) -> Result<()> {
        self.catch_up().await?;
        self.turn_round_if_asked()?;
        let Some(step) = self.state.next_step() else { return self.close(None).await };
        self.stop_if_asked()?;
        (self.events)(Event::Started(step));
        match self.perform(step).await {
            Ok(()) if self.state.is_done(step) => (self.events)(Event::Finished),
            Ok(()) => {}
            Err(error) if step.is_undone_by(&error) => self.give_up(explain(&error))?,
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Turns the run round: from here on it only puts the stack back.
    fn give_up(&mut self, cause: Problem) -> Result<()> {
        if self.state.is_done(Step::Protect) {
            (self.events)(Event::Warning(format!("{cause}. Undoing the run.")));
        }
        self.state.aborting = true;
        self.state.failures.push(cause);
        self.save()
    }

    async fn close(&mut self, ending: Option<Ending>) -> Result<()> {
        if self.state.ending.is_some() {
            return Ok(());
        }
        if self.original.is_some() {
            let uploads = self.state.uploads.keys().map(|stage| stage.name());
            for warning in preview::tidy(self.aws, &self.state.plan, &self.state.id, uploads).await? {
                self.warn(warning);
            }
        }
        self.state.ending = Some(ending.unwrap_or_else(|| self.state.natural_ending()));
        self.save().inspect_err(|_| self.state.ending = None)
    }

    /// An instance that is outside cannot stay there, so it goes back without the changes that were not sent yet.
    fn turn_round_if_asked(&mut self) -> Result<()> {
        let state = &self.state;
        let is_unsent = |change: &Change| {
            let key = change.key();
            let is_accepted = state.requests.get(&key).is_some_and(|request| request.accepted);
            change.is_direct() && !is_accepted && !state.made.contains(&key) && !state.refused.contains_key(&key)
        };
        if self.interrupt.is_requested()
            && state.is_outside()
            && !state.aborting
            && state.plan.changes.iter().any(is_unsent)
        {
            self.has_turned_round = true;
            let problem = Problem::new(Code::Interrupted, "stopped at your request");
            self.give_up(problem.hint("To make the change after all, run the command again."))?;
        }
        Ok(())
    }

    /// Whether the instance is outside, and may not be kept waiting there for EC2.
    fn must_go_back(&self) -> bool {
        self.state.is_outside() && (self.state.aborting || self.interrupt.is_requested())
    }

    fn stop_if_asked(&self) -> Result<(), Problem> {
        if self.interrupt.is_requested() && !self.state.is_outside() && !self.has_turned_round {
            return Err(Problem::new(Code::Interrupted, "stopped at your request"));
        }
        Ok(())
    }

    /// A pause in a wait that is safe to leave.
    async fn pause(&self, wait: &mut Wait) -> Result<(), Problem> {
        self.stop_if_asked()?;
        wait.pause().await
    }

    fn finish(&mut self, step: Step) -> Result<()> {
        if !self.state.is_done(step) {
            self.state.done.push(step);
        }
        self.save()
    }

    fn save(&self) -> Result<()> {
        self.checkpoints.save(&self.state)
    }

    fn detail(&self, text: impl Into<String>) {
        (self.events)(Event::Detail(text.into()));
    }

    fn warn(&mut self, text: String) {
        if !self.state.warnings.contains(&text) {
            (self.events)(Event::Warning(text.clone()));
            self.state.warnings.push(text);
        }
    }
}

fn is_unanswered(error: &anyhow::Error) -> bool {
    error.downcast_ref::<AwsError>().is_some_and(|error| error.kind == ErrorKind::NoAnswer)
}

fn is_withheld(error: &anyhow::Error) -> bool {
    error.downcast_ref::<AwsError>().is_some_and(|error| error.kind == ErrorKind::Withheld)
}
