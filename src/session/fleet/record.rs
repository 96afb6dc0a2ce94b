//! A fleet on disk: `plan.json`, which never changes, and `fleet.json`, which says which run each stack has.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::merging::{MemberEdit, display_name};
use crate::aws::{Aws, Stack};
use crate::command::Command;
use crate::plan::{StageEdits, Step, Workflow};
use crate::problem::{Code, Problem};
use crate::run::{Checkpoints, Ending, Sources, State, Store, is_run_id, new_run_id, open_envelope, seal};
use crate::session::saved_plan::SavedPlan;
use crate::text::listed;

/// A file in a fleet's directory.
struct FleetFile {
    name: &'static str,
    /// What the file's envelope says that it holds.
    format: &'static str,
}

const FLEET: FleetFile = FleetFile { name: "fleet.json", format: "cfn-inplace fleet" };
const PLAN: FleetFile = FleetFile { name: "plan.json", format: "cfn-inplace fleet plan" };
pub const EDITS: &str = "edits.txt";
const ID_PREFIX: &str = "fleet-";

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Fleet {
    pub id: String,
    pub workflow: Workflow,
    pub account: String,
    pub pacing: Pacing,
    /// The regions that the command covers. An edit is judged against the stacks of each.
    pub regions: BTreeSet<String>,
    /// In the order in which they start, followed by those that planning left out.
    pub members: Vec<Member>,
    pub has_ended: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Pacing {
    pub concurrency: usize,
    pub keep_going: bool,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Member {
    pub stack: String,
    pub region: String,
    pub stage: MemberStage,
    /// The runs before its latest one that made a part of its changes, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partial_runs: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MemberStage {
    NothingToDo,
    /// With the error that last kept it from starting, if that was not the stack's fault.
    Waiting(Option<Problem>),
    /// Refused by a check. Nothing was changed.
    Refused(Problem),
    /// The id of its run, which is saved before the run is.
    Started(String),
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct FleetPlan {
    /// One for each of the first members.
    pub members: Vec<MemberPlan>,
    /// A plan without steps for each stack that has nothing to do, and has changes that the user's template lacks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ahead_of_source: Vec<MemberPlan>,
    /// The path of the user's template.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_path: Option<PathBuf>,
    /// The user's template, as it was at planning.
    pub source_text: Option<String>,
    /// Where `--write` puts the merged edit.
    pub write_to: Option<PathBuf>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct MemberPlan {
    pub saved: SavedPlan,
    /// The edits for `source_text`, where the plan's own do not fit it.
    pub source_edits: Option<StageEdits>,
    /// What does the same for this stack alone.
    pub command: String,
}

/// How far one stack of a fleet has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StackStanding {
    Done,
    NothingToDo,
    NotStarted,
    /// Nothing was changed.
    Refused,
    /// The stack's run has ended with a failure, and the stack has its instances.
    Failed,
    /// Someone aborted the stack's run.
    Undone,
    Open,
}

pub fn is_fleet_id(id: &str) -> bool {
    id.starts_with(ID_PREFIX) && is_run_id(id)
}

impl Fleet {
    pub fn new_id() -> String {
        format!("{ID_PREFIX}{}", new_run_id(chrono::Utc::now()))
    }

    /// Oldest first. A damaged fleet is listed as the reason why it cannot be read.
    pub fn list(store: &Store) -> Vec<Result<Self, Problem>> {
        store.ids_with(FLEET.name).iter().map(|id| Self::read(store, id)).collect()
    }

    pub fn read(store: &Store, id: &str) -> Result<Self, Problem> {
        if !store.root().join(id).join(FLEET.name).exists() {
            let problem =
                Problem::new(Code::RunNotFound, format!("there is no fleet \"{id}\" in {}", store.root().display()));
            return Err(problem.hint("`cfn-inplace status` lists the fleets of this machine."));
        }
        read(store, id, FLEET)
    }

    pub fn save(&self, directory: &Checkpoints) -> Result<()> {
        directory.write(FLEET.name, &seal(FLEET.format, self)?).map(drop)
    }

    /// Refuses stacks that an open fleet has: repeating its command would apply a size such as `+20` twice.
    pub fn check_none_is_open(store: &Store, account: &str, stacks: &[(Aws, Stack)]) -> Result<(), Problem> {
        let is_asked_for = |member: &&Member| {
            let is_member = |(aws, stack): &(Aws, Stack)| stack.name == member.stack && aws.region == member.region;
            !matches!(member.stage, MemberStage::NothingToDo) && stacks.iter().any(is_member)
        };
        let readable = Self::list(store).into_iter().filter_map(Result::ok);
        for fleet in readable.filter(|fleet| !fleet.has_ended && fleet.account == account) {
            let shared = listed(fleet.members.iter().filter(is_asked_for).map(|member| &member.stack));
            if !shared.is_empty() {
                return Err(Problem::new(Code::RunOpen, format!("an open fleet already has {shared}"))
                    .hint("Finish that fleet, or end it:")
                    .command(Command::ours("resume").word(&fleet.id))
                    .command(Command::ours("abort").word(&fleet.id)));
            }
        }
        Ok(())
    }

    pub fn name_of(&self, member: &Member) -> String {
        display_name(&member.stack, &member.region, self.regions.len())
    }

    /// The edits as they were printed when the fleet ended.
    pub fn saved_edits(store: &Store, id: &str) -> Option<String> {
        std::fs::read_to_string(store.root().join(id).join(EDITS)).ok()
    }

    pub fn has_run(&self, id: &str) -> bool {
        self.members.iter().any(|member| member.run() == Some(id) || member.partial_runs.iter().any(|run| run == id))
    }
}

impl FleetPlan {
    pub fn read(store: &Store, id: &str) -> Result<Self, Problem> {
        read(store, id, PLAN)
    }

    pub fn save(&self, directory: &Checkpoints) -> Result<()> {
        directory.write(PLAN.name, &seal(PLAN.format, self)?).map(drop)
    }

    /// The member's part in the merged edit if all goes as planned. `None` if its template stays as it is.
    pub(super) fn part_of(&self, member: &MemberPlan) -> Result<Option<MemberEdit>> {
        let plan = &member.saved.plan;
        let part = |original| MemberEdit {
            plan: plan.clone(),
            original,
            outcome: plan.intended(),
            sources: self.sources_of(member),
        };
        Ok(member.saved.template()?.map(part))
    }

    /// A member's run edits no file. The fleet does, once, at its end.
    pub fn sources_of(&self, member: &MemberPlan) -> Sources {
        Sources { text: self.source_text.clone(), stage_edits: member.source_edits.clone(), ..Sources::default() }
    }
}

fn read<T: DeserializeOwned>(store: &Store, id: &str, file: FleetFile) -> Result<T, Problem> {
    let path = store.root().join(id).join(file.name);
    let text = std::fs::read_to_string(&path).map_err(|error| format!("{error}."));
    text.and_then(|text| open_envelope(file.format, &text)).map_err(|reason| {
        Problem::new(Code::BadState, format!("cannot use {}", path.display())).detail(reason).hint(
            "Each stack's run can still be resumed by its own id, which `cfn-inplace status` \
             shows. Then delete the fleet's directory.",
        )
    })
}

impl Member {
    pub fn run(&self) -> Option<&str> {
        if let MemberStage::Started(id) = &self.stage { Some(id) } else { None }
    }

    /// The command that shows what the user's template `file` lacks of this stack.
    pub(super) fn check_command(&self, file: Option<&Path>) -> Command {
        let file = file.map_or("FILE".into(), Path::to_string_lossy);
        Command::ours("check").option("--template", file).option("--stack", &self.stack)
    }

    /// `None` if the member has no run, or the process died before the run was saved.
    pub fn state(&self, store: &Store) -> Option<Result<State, Problem>> {
        match store.read(self.run()?) {
            Err(problem) if problem.code == Code::RunNotFound => None,
            state => Some(state),
        }
    }

    /// The runs that have changed the member's template, oldest first.
    pub(super) fn runs_with_edits(&self, store: &Store) -> Vec<State> {
        let states =
            self.partial_runs.iter().map(String::as_str).chain(self.run()).filter_map(|id| store.read(id).ok());
        states.filter(|state| state.is_done(Step::Restore) && !state.outcome.applied.is_empty()).collect()
    }

    /// How far the member has come, with the problems that explain why.
    pub fn standing(&self, store: &Store) -> (StackStanding, Vec<Problem>) {
        match (&self.stage, self.state(store)) {
            (MemberStage::NothingToDo, _) => (StackStanding::NothingToDo, Vec::new()),
            (MemberStage::Waiting(problem), _) => (StackStanding::NotStarted, Vec::from_iter(problem.clone())),
            (MemberStage::Refused(problem), _) => (StackStanding::Refused, vec![problem.clone()]),
            (MemberStage::Started(_), None) => (StackStanding::NotStarted, Vec::new()),
            (MemberStage::Started(_), Some(Err(damage))) => (StackStanding::Open, vec![damage]),
            (MemberStage::Started(_), Some(Ok(state))) => {
                let standing = match state.ending {
                    None => StackStanding::Open,
                    Some(Ending::Finished) if state.failures.is_empty() => StackStanding::Done,
                    Some(Ending::Undone) if state.failures.is_empty() => StackStanding::Undone,
                    Some(_) => StackStanding::Failed,
                };
                (standing, state.progress.failures)
            }
        }
    }
}
