//! Carries a fleet to its end: first one stack alone, then several side by side.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::merging::{MemberEdit, MergedEdits, Moment, Search, by_region};
use super::record::{EDITS, Fleet, FleetPlan, Member, MemberStage, StackStanding};
use crate::aws::{Aws, Identity, explain};
use crate::clock::Interrupt;
use crate::inspect::{SiblingSearch, Survey, find_stack};
use crate::plan::{Impact, Plan};
use crate::problem::{Code, Problem};
use crate::run::{Checkpoints, Context, Ending, Observer, Resumption, Run, State, Store, drive, new_run_id, resume};
use crate::session::ending::with_next_command;
use crate::session::planning::Session;
use crate::template::Template;

/// An observer is told how a fleet is going.
pub trait FleetObserver {
    /// Returns who is told of that stack's run.
    fn started(&self, member: &Member) -> Box<dyn Observer + '_>;
    fn ended(&self, member: &Member, standing: StackStanding);
}

/// A fleet that this process holds.
pub struct OpenFleet<'a> {
    pub store: &'a Store,
    pub plan: FleetPlan,
    record: RefCell<Fleet>,
    directory: Checkpoints,
    identity: Identity,
    /// By region.
    clients: BTreeMap<String, Aws>,
    /// Why the runs that this process left open stopped, by member.
    stops: RefCell<BTreeMap<usize, Problem>>,
}

/// What a member's turn begins with. The turns come in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum TurnKind {
    Resume,
    Retry,
    Start,
}

impl<'a> OpenFleet<'a> {
    /// Nothing is sent to AWS until `drive`.
    pub fn create(aws: &Aws, identity: Identity, store: &'a Store, fleet: Fleet, plan: FleetPlan) -> Result<Self> {
        let directory = store.claim(&fleet.id)?;
        plan.save(&directory)?;
        fleet.save(&directory)?;
        Ok(Self::new(aws, identity, store, directory, fleet, plan))
    }

    pub async fn open(aws: &Aws, store: &'a Store, id: &str) -> Result<Self> {
        let identity = aws.identity().await?;
        let directory = store.claim(id)?;
        let fleet = Fleet::read(store, id)?;
        let plan = FleetPlan::read(store, id)?;
        if identity.account != fleet.account {
            return Err(Problem::new(Code::WrongAccount, format!("fleet {id} is in account {}", fleet.account))
                .detail(format!("These credentials reach account {}.", identity.account))
                .hint("Use that account's `--profile`.")
                .into());
        }
        Ok(Self::new(aws, identity, store, directory, fleet, plan))
    }

    fn new(
        aws: &Aws,
        identity: Identity,
        store: &'a Store,
        directory: Checkpoints,
        fleet: Fleet,
        plan: FleetPlan,
    ) -> Self {
        let at_once = fleet.pacing.concurrency.min(plan.members.len());
        let clients =
            fleet.regions.iter().map(|region| (region.clone(), aws.in_region(region).shared_by(at_once))).collect();
        Self { store, plan, record: RefCell::new(fleet), directory, identity, clients, stops: RefCell::default() }
    }

    pub fn record(&self) -> Fleet {
        self.record.borrow().clone()
    }

    pub fn keep_going(&self) {
        self.record.borrow_mut().pacing.keep_going = true;
    }

    fn member(&self, index: usize) -> Member {
        self.record.borrow().members[index].clone()
    }

    fn set_stage(&self, index: usize, stage: MemberStage) -> Result<()> {
        let with_edits = self.member(index).runs_with_edits(self.store);
        let mut record = self.record.borrow_mut();
        record.members[index].partial_runs = with_edits.into_iter().map(|state| state.id).collect();
        record.members[index].stage = stage;
        record.save(&self.directory)
    }

    pub fn standing(&self, index: usize) -> (StackStanding, Vec<Problem>) {
        let (standing, failures) = self.member(index).standing(self.store);
        (standing, self.stops.borrow().get(&index).cloned().into_iter().chain(failures).collect())
    }

    /// A failure is tried again if its run was undone, or made only some of its changes.
    fn turn(&self, index: usize) -> Option<TurnKind> {
        let member = self.member(index);
        let has_work_left = || match member.state(self.store) {
            Some(Ok(state)) => matches!(state.ending, Some(Ending::Undone | Ending::Partial)),
            _ => false,
        };
        match member.standing(self.store).0 {
            StackStanding::Open => Some(TurnKind::Resume),
            StackStanding::Refused => Some(TurnKind::Retry),
            StackStanding::Failed if has_work_left() => Some(TurnKind::Retry),
            StackStanding::NotStarted => Some(TurnKind::Start),
            StackStanding::Done | StackStanding::NothingToDo | StackStanding::Failed | StackStanding::Undone => None,
        }
    }

    /// In order, each with its member.
    fn turns(&self) -> Vec<(TurnKind, usize)> {
        let mut turns =
            Vec::from_iter((0..self.plan.members.len()).filter_map(|index| Some((self.turn(index)?, index))));
        turns.sort();
        turns
    }

    /// How many stacks `drive` may give a turn.
    pub fn turns_left(&self) -> usize {
        self.turns().len()
    }

    /// Returns whether nothing is left to start or to resume.
    pub async fn drive(&self, how: Resumption, interrupt: &Interrupt, observer: &dyn FleetObserver) -> bool {
        let pacing = self.record.borrow().pacing;
        let turns = self.turns();
        let has_retries = turns.iter().any(|(turn, _)| *turn == TurnKind::Retry);
        let mut waiting = VecDeque::from(turns);
        let mut running = FuturesUnordered::new();
        let mut has_canary_passed = false;
        let mut may_start = !how.abort;
        loop {
            may_start &= !interrupt.is_requested();
            while let Some(&(turn, index)) = waiting.front() {
                let room = if turn == TurnKind::Resume || has_canary_passed { pacing.concurrency } else { 1 };
                if running.len() >= room || turn != TurnKind::Resume && !may_start {
                    break;
                }
                waiting.pop_front();
                running
                    .push(Box::pin(async move { (turn, self.take_turn(index, turn, how, interrupt, observer).await) }));
            }
            match running.next().await {
                None => break,
                Some((turn, StackStanding::Done)) => has_canary_passed |= turn != TurnKind::Resume || !has_retries,
                Some((_, StackStanding::NothingToDo)) => {}
                // The credentials, the network or the disk are at fault, and the next stack would fare no better.
                Some((_, StackStanding::NotStarted)) => may_start = false,
                Some(_) => may_start &= pacing.keep_going,
            }
        }
        !self.turns().iter().any(|(turn, _)| match turn {
            TurnKind::Resume => true,
            TurnKind::Start => !how.abort,
            TurnKind::Retry => interrupt.is_requested() && !how.abort,
        })
    }

    async fn take_turn(
        &self,
        index: usize,
        turn: TurnKind,
        how: Resumption,
        interrupt: &Interrupt,
        observer: &dyn FleetObserver,
    ) -> StackStanding {
        let member = self.member(index);
        let events = observer.started(&member);
        let context = Context { aws: &self.clients[&member.region], events: events.as_ref(), interrupt };
        let opened = match member.run() {
            Some(id) if turn == TurnKind::Resume => Run::open(context, self.store, id).map(Some),
            _ => self.start(index, context).await,
        };
        let stop = match opened {
            Ok(Some(mut run)) => {
                let driven = if turn == TurnKind::Resume { resume(&mut run, how).await } else { drive(&mut run).await };
                driven.err().map(|error| with_next_command(explain(&error), &run.state))
            }
            Ok(None) => self.set_stage(index, MemberStage::NothingToDo).err().map(|error| explain(&error)),
            Err(error) if turn == TurnKind::Resume => Some(explain(&error)),
            Err(error) => self.note_failed_start(index, explain(&error)),
        };
        if let Some(problem) = stop {
            self.stops.borrow_mut().insert(index, problem);
        }
        drop(events);
        let standing = self.standing(index).0;
        observer.ended(&member, standing);
        standing
    }

    /// Plans the stack again, since its turn may come hours after the plan. `None` if nothing is left to do.
    async fn start<'r>(&self, index: usize, context: Context<'r>) -> Result<Option<Run<'r>>> {
        let planned = &self.plan.members[index];
        let mut saved = planned.saved.clone();
        if let Some(Ok(undone)) = self.member(index).state(self.store) {
            saved.operation = undone.baseline.operation.clone().or(saved.operation);
        }
        let aws = context.aws;
        let survey = Survey::of(aws, self.identity.clone(), find_stack(aws, &saved.plan.stack.id).await?).await?;
        let mut session = Session { starts_at_once: true, siblings: SiblingSearch::Skip, ..Session::new(aws, &survey) };
        session.check_no_open_run(self.store).await?;
        let proposal = match self.member(index).runs_with_edits(self.store).pop() {
            Some(partial) => saved.replan_rest(&mut session, self.template_left_by(&partial)?.as_ref()).await?,
            None => saved.replan(&mut session).await?,
        };
        let Some(proposal) = proposal else { return Ok(None) };
        if context.interrupt.is_requested() {
            return Err(Problem::interrupted().into());
        }

        let is_taken = |id: &String| self.record.borrow().has_run(id) || self.store.root().join(id).exists();
        let id = std::iter::repeat_with(|| new_run_id(chrono::Utc::now())).find(|id| !is_taken(id)).unwrap_or_default();
        let plan = Plan { sharing: None, ..proposal.plan };
        let sources = self.plan.sources_of(planned);
        let state =
            State::new(id.clone(), plan, proposal.baseline, proposal.original.as_ref(), &self.identity.arn, sources)?;
        self.set_stage(index, MemberStage::Started(id))?;
        Run::create(context, self.store, state, proposal.original).map(Some)
    }

    fn template_left_by(&self, state: &State) -> Result<Option<Template>> {
        let Some(original) = self.store.original(state)? else { return Ok(None) };
        Ok(Some(state.plan.stage_edits.final_template(&original, &state.outcome)?))
    }

    /// Returns the problem if it is not in the record.
    fn note_failed_start(&self, index: usize, mut problem: Problem) -> Option<Problem> {
        if problem.code == Code::StalePlan {
            problem = Problem {
                message: "the stack has changed since the fleet was planned".to_owned(),
                ..problem.without_hints()
            };
        }
        // The run that was undone tells the next try which operations are this fleet's own.
        if self.member(index).state(self.store).is_some() {
            return Some(problem);
        }
        let is_not_the_stacks_fault = problem.code.is_failure()
            || matches!(problem.code, Code::BadState | Code::CredentialsExpired | Code::Interrupted);
        let stage =
            if is_not_the_stacks_fault { MemberStage::Waiting(Some(problem)) } else { MemberStage::Refused(problem) };
        self.set_stage(index, stage).err().map(|error| explain(&error))
    }

    /// The edits that the user's sources need for the runs that have ended.
    pub async fn edits(&self) -> Result<MergedEdits> {
        let mut parts = Vec::new();
        for member in self.record().members {
            let runs = member.runs_with_edits(self.store);
            let Some(first) = runs.first() else { continue };
            let Some(original) = self.store.original(first)? else { continue };
            let mut outcome = first.outcome.clone();
            outcome.applied.extend(runs.iter().flat_map(|run| run.outcome.applied.clone()));
            parts.push(MemberEdit { outcome, plan: first.plan.clone(), original, sources: first.sources.clone() });
        }
        for ahead in &self.plan.ahead_of_source {
            parts.extend(self.plan.part_of(ahead)?);
        }
        let search = Search::new(&self.identity, by_region(self.clients.values()), self.plan.write_to.as_deref());
        MergedEdits::new(&parts, &search, Moment::AfterTheRuns).await
    }

    /// A stack that was finished some other way has no part in the merged edit, which may then lack its values.
    pub fn lacking_in(&self, edits: &MergedEdits) -> Vec<Problem> {
        let record = self.record();
        // Without a template file, only the members with a plan are known to share a source.
        let sharing = if self.plan.source_text.is_some() { record.members.len() } else { self.plan.members.len() };
        let lack_of = |member: &Member| {
            let name = record.name_of(member);
            let other = edits.effect_on(&name).filter(|other| other.impact == Impact::Diverged)?;
            let message = format!("{name}: the merged edit lacks a change that this stack has");
            let problem = Problem::new(Code::SharedTemplate, message)
                .details(other.effects.clone())
                .hint("Merge that change too before you deploy this stack. This shows what differs:")
                .command(member.check_command(self.plan.write_to.as_deref()));
            Some(problem.in_region(&member.region))
        };
        record.members.iter().take(sharing).filter_map(lack_of).collect()
    }

    /// `edits` is kept for `status`, since the values that each stack must be passed are written nowhere else.
    pub fn end(&self, edits: &str) -> Result<()> {
        self.directory.write(EDITS, edits)?;
        let mut record = self.record.borrow_mut();
        record.has_ended = true;
        record.save(&self.directory)
    }
}
