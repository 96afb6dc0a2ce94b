//! Planning the same change for each stack of a fleet.

use std::cell::RefCell;
use std::collections::BTreeSet;

use anyhow::Result;
use futures_util::{StreamExt, stream};

use super::merging::{ByRegion, MergedEdits, Moment, Search, by_region};
use super::record::{FleetPlan, Member, MemberPlan, MemberStage};
use crate::aws::{Aws, Identity, Stack, explain};
use crate::command::Command;
use crate::ebs::{Performance, VolumeRequest, takes_throughput};
use crate::inspect::{RegionStacks, SiblingSearch, Survey};
use crate::plan;
use crate::plan::{Options, Plan, Proposal, Selection, Workflow};
use crate::problem::{Code, Problem};
use crate::run::Store;
use crate::session::locating::{Resolved, with_mount_points_resolved};
use crate::session::planning::{Session, StackOptions};
use crate::session::repeats::RepeatedGrowth;
use crate::session::saved_plan::SavedPlan;
use crate::session::user_files::UserFiles;

const CONCURRENT_PLANS: usize = 10;

pub enum Request {
    Resize { selection: Selection, asked: VolumeRequest, options: Box<Options> },
    Sync { resources: Vec<String> },
}

pub struct FleetPlanner<'a> {
    pub request: &'a Request,
    pub identity: &'a Identity,
    /// A client for each region that the command covers.
    pub regions: &'a [Aws],
    pub store: &'a Store,
    pub files: UserFiles,
    pub stack: StackOptions,
    /// Whether the runs follow the plan with no question in between.
    pub starts_at_once: bool,
    /// Whether the user has agreed to a relative size for volumes that were just modified.
    pub grows_again: bool,
}

/// What planning found.
pub struct Prospects {
    pub regions: BTreeSet<String>,
    /// Those with a plan come first.
    pub members: Vec<Member>,
    pub plan: FleetPlan,
    pub edits: MergedEdits,
}

enum Prospect {
    Planned(Box<Proposal>),
    NothingToDo,
    /// It has nothing to do, and has changes that the user's file lacks.
    AheadOfSource(Box<Proposal>),
    /// It has no instance or volume of the names that were given.
    Lacking(Problem),
    Refused(Problem),
}

impl Request {
    fn resources(&self) -> &[String] {
        match self {
            Self::Resize { selection, .. } => &selection.resources,
            Self::Sync { resources } => resources,
        }
    }

    /// Whether `--performance baseline` would give all the volumes that become gp3 one speed.
    pub fn keeps_each_speed(&self) -> bool {
        let Self::Resize { asked, .. } = self else { return false };
        asked.volume_type.as_deref().is_some_and(takes_throughput) && asked.performance == Performance::Same
    }

    pub fn workflow(&self) -> Workflow {
        match self {
            Self::Resize { .. } => Workflow::Resize,
            Self::Sync { .. } => Workflow::Sync,
        }
    }
}

impl FleetPlanner<'_> {
    /// `command` words what does the same for one stack. `planned` is called after each.
    pub async fn plan(
        &self,
        stacks: &[(Aws, Stack)],
        command: impl Fn(&Plan) -> Command,
        planned: impl Fn(),
    ) -> Result<Prospects> {
        let regions = by_region(self.regions.iter().chain(stacks.iter().map(|(aws, _)| aws)));
        let prospects = self.prospects(stacks, &regions, &command, planned).await?;
        let file = self.files.template_file();
        let on_disk = file.filter(|file| file.is_on_disk());
        let source_path = on_disk.map(|file| std::path::absolute(file.path())).transpose()?;
        let mut plan = FleetPlan {
            source_text: file.map(|file| file.text().to_owned()),
            write_to: if self.files.write { source_path.clone() } else { None },
            source_path,
            ..FleetPlan::default()
        };
        let mut members = Vec::new();
        let mut left_out = Vec::new();
        for ((aws, stack), prospect) in stacks.iter().zip(prospects) {
            let member = |stage| Member {
                stack: stack.name.clone(),
                region: aws.region.clone(),
                stage,
                partial_runs: Vec::new(),
            };
            match prospect {
                Prospect::Planned(proposal) => {
                    plan.members.push(member_plan(*proposal, &command));
                    members.push(member(MemberStage::Waiting(None)));
                }
                Prospect::AheadOfSource(proposal) => {
                    plan.ahead_of_source.push(member_plan(*proposal, &command));
                    left_out.push(member(MemberStage::NothingToDo));
                }
                Prospect::NothingToDo | Prospect::Lacking(_) => left_out.push(member(MemberStage::NothingToDo)),
                Prospect::Refused(problem) => left_out.push(member(MemberStage::Refused(problem))),
            }
        }
        members.extend(left_out);
        let mut parts = Vec::new();
        for member in plan.members.iter().chain(&plan.ahead_of_source) {
            parts.extend(plan.part_of(member)?);
        }
        let search = Search::new(self.identity, regions, plan.write_to.is_some());
        let edits = MergedEdits::new(&parts, &search, Moment::BeforeTheRuns).await?;
        Ok(Prospects { regions: search.regions.into_keys().collect(), members, plan, edits })
    }

    /// One for each of `stacks`.
    async fn prospects(
        &self,
        stacks: &[(Aws, Stack)],
        regions: &ByRegion<'_>,
        command: &dyn Fn(&Plan) -> Command,
        planned: impl Fn(),
    ) -> Result<Vec<Prospect>> {
        let unfound = RefCell::new(self.request.resources().to_vec());
        let plans = stacks.iter().map(async |(aws, stack)| {
            let prospect = Box::pin(self.prospect(aws, stack, &regions[&aws.region].1, command, &unfound)).await;
            planned();
            prospect
        });
        let mut prospects: Vec<_> = stream::iter(plans).buffered(CONCURRENT_PLANS).collect().await;
        check_names_are_found(&prospects, &unfound.take())?;

        let changing = Vec::from_iter((0..stacks.len()).filter(|at| matches!(prospects[*at], Prospect::Planned(_))));
        let changing_stacks = Vec::from_iter(changing.iter().map(|at| &stacks[*at].1));
        for at in changing {
            let (aws, stack) = &stacks[at];
            if let Some(problem) = nested_in_another(aws, stack, &changing_stacks, &regions[&aws.region].1).await? {
                prospects[at] = Prospect::Refused(problem);
            }
        }
        Ok(prospects)
    }

    /// Takes the names that this stack has out of `unfound`.
    async fn prospect(
        &self,
        aws: &Aws,
        stack: &Stack,
        region: &RegionStacks,
        command: &dyn Fn(&Plan) -> Command,
        unfound: &RefCell<Vec<String>>,
    ) -> Prospect {
        let proposing = async {
            let survey = Survey::of(aws, self.identity.clone(), stack.clone()).await?;
            unfound.borrow_mut().retain(|name| lacks(&survey, name));
            let session = Session {
                files: self.files.clone(),
                stack: self.stack.clone(),
                starts_at_once: self.starts_at_once,
                siblings: SiblingSearch::Among(region),
                ..Session::new(aws, &survey)
            };
            session.check_no_open_run(self.store).await?;
            if let Some(proposal) = Box::pin(self.propose(&session, command)).await? {
                return Ok(Prospect::Planned(Box::new(proposal)));
            }
            match Box::pin(session.catch_up_files()).await {
                Ok(Some(proposal)) => Ok(Prospect::AheadOfSource(Box::new(proposal))),
                Ok(None) => Ok(Prospect::NothingToDo),
                // A pattern also matches stacks of other templates.
                Err(error) if Problem::code_of(&error) == Some(Code::TemplateMismatch) => Ok(Prospect::NothingToDo),
                Err(error) => Err(error),
            }
        };
        proposing.await.unwrap_or_else(|error| match explain(&error) {
            problem if matches!(problem.code, Code::InstanceNotFound | Code::DeviceNotFound) => {
                Prospect::Lacking(problem)
            }
            problem => Prospect::Refused(problem),
        })
    }

    /// `None` if there is nothing to do.
    async fn propose(&self, session: &Session<'_>, command: &dyn Fn(&Plan) -> Command) -> Result<Option<Proposal>> {
        let Session { aws, survey, .. } = *session;
        let proposal = match self.request {
            Request::Sync { resources } => {
                let logical_ids = plan::choose_instances(survey, &those_in(survey, resources), true)?;
                session.propose_sync(&logical_ids, None).await?
            }
            Request::Resize { selection, asked, options } => {
                let selection = Selection { resources: those_in(survey, &selection.resources), ..selection.clone() };
                let Resolved { selection, mount_points } = with_mount_points_resolved(aws, survey, selection).await?;
                let changes = plan::volume_changes(survey, &selection, asked)?;
                if changes.is_empty() {
                    return Ok(None);
                }
                if !self.grows_again
                    && let Some(repeated) = RepeatedGrowth::find(aws, survey, &selection, asked, options).await?
                {
                    return Err(repeated.refusal(command).into());
                }
                session.propose_resize(changes, Options { mount_points, ..Options::clone(options) }, None).await?
            }
        };
        Ok(Some(proposal).filter(|proposal| !proposal.plan.changes.is_empty()))
    }
}

fn lacks(survey: &Survey, name: &str) -> bool {
    plan::choose_instances(survey, &[name.to_owned()], true).is_err_and(|it| it.code == Code::InstanceNotFound)
}

/// The `names` that this stack has. If it has none, all of them, since no names would mean any instance.
fn those_in(survey: &Survey, names: &[String]) -> Vec<String> {
    let present: Vec<_> = names.iter().filter(|name| !lacks(survey, name)).cloned().collect();
    if present.is_empty() { names.to_vec() } else { present }
}

/// A name that no stack has is more likely a typing error than nothing to do.
fn check_names_are_found(prospects: &[Prospect], unfound: &[String]) -> Result<(), Problem> {
    let lacking =
        prospects.iter().filter_map(|it| if let Prospect::Lacking(problem) = it { Some(problem) } else { None });
    let with_choices = lacking.clone().find(|problem| !problem.details.is_empty());
    if let Some(problem) = with_choices.filter(|_| lacking.count() == prospects.len()) {
        return Err(problem.clone());
    }
    let are_all_refused = prospects.iter().all(|prospect| matches!(prospect, Prospect::Refused(_)));
    let Some(name) = unfound.first().filter(|_| !are_all_refused) else { return Ok(()) };
    Err(Problem::new(Code::InstanceNotFound, format!("none of the stacks has an instance \"{name}\""))
        .hint("Check `--resource`. `cfn-inplace list` shows the instances."))
}

fn member_plan(mut proposal: Proposal, command: impl Fn(&Plan) -> Command) -> MemberPlan {
    // The fleet changes the other stacks too, so only its merged edit can be judged.
    proposal.plan.sharing = None;
    MemberPlan {
        saved: SavedPlan::of(&proposal),
        command: command(&proposal.plan).to_string(),
        source_edits: proposal.source_edits,
    }
}

/// An update of a parent reaches its nested stacks, so the two cannot have runs side by side.
async fn nested_in_another(
    aws: &Aws,
    stack: &Stack,
    changing: &[&Stack],
    region: &RegionStacks,
) -> Result<Option<Problem>> {
    let mut parent_id = stack.parent_id.as_ref();
    while let Some(id) = parent_id {
        if let Some(parent) = changing.iter().find(|other| other.id == *id) {
            let message = format!("stack \"{}\" is nested in stack \"{}\", which changes too", stack.name, parent.name);
            return Ok(Some(
                Problem::new(Code::NestedStack, message).hint("Change the parent first, and then the nested stack."),
            ));
        }
        parent_id =
            region.all(aws).await?.iter().find(|other| other.id == *id).and_then(|parent| parent.parent_id.as_ref());
    }
    Ok(None)
}
