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
use crate::plan::{IfUnnamed, Options, Plan, Proposal, Selection, Workflow};
use crate::problem::{Code, Problem};
use crate::run::Store;
use crate::session::locating::{Resolved, with_mount_points_resolved};
use crate::session::planning::Session;
use crate::session::repeats::RepeatedGrowth;
use crate::session::saved_plan::SavedPlan;
use crate::session::stack_options::StackOptions;
use crate::session::user_files::UserFiles;

const CONCURRENT_PLANS: usize = 10;

pub enum FleetRequest {
    Resize { selection: Selection, asked: VolumeRequest, options: Box<Options> },
    Sync { resources: Vec<String> },
}

pub struct FleetPlanner<'a> {
    pub request: &'a FleetRequest,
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
    /// The members with a plan come first.
    pub members: Vec<Member>,
    pub plan: FleetPlan,
    pub edits: MergedEdits,
}

enum Prospect {
    Planned(Box<Proposal>),
    NothingToDo,
    /// The stack has nothing to do, and has changes that the user's file lacks.
    AheadOfSource(Box<Proposal>),
    /// The stack has no instance or volume of the names that were given.
    Lacking(Problem),
    Refused(Problem),
}

impl Prospect {
    fn of_error(error: &anyhow::Error) -> Self {
        let problem = explain(error);
        match problem.code {
            Code::InstanceNotFound | Code::DeviceNotFound => Self::Lacking(problem),
            _ => Self::Refused(problem),
        }
    }
}

impl FleetRequest {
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
    /// `command` words what does the same for one stack. `planned` is called after each stack.
    pub async fn plan(
        &self,
        stacks: &[(Aws, Stack)],
        command: impl Fn(&Plan) -> Command,
        planned: impl Fn(),
    ) -> Result<Prospects> {
        let regions = by_region(self.regions.iter().chain(stacks.iter().map(|(aws, _)| aws)));
        let prospects = self.prospects(stacks, &regions, &command, planned).await?;
        let mut plan = self.plan_without_members()?;
        let members = add_members(&mut plan, stacks, prospects, &command);

        let mut parts = Vec::new();
        for member in plan.members.iter().chain(&plan.ahead_of_source) {
            parts.extend(plan.part_of(member)?);
        }
        let search = Search::new(self.identity, regions, plan.write_to.as_deref());
        let edits = MergedEdits::new(&parts, &search, Moment::BeforeTheRuns).await?;
        Ok(Prospects { regions: search.regions.into_keys().collect(), members, plan, edits })
    }

    fn plan_without_members(&self) -> Result<FleetPlan> {
        let mut plan = FleetPlan::default();
        let Some(file) = self.files.template_file() else { return Ok(plan) };
        plan.source_text = Some(file.text().to_owned());
        if file.is_on_disk() {
            plan.source_path = Some(std::path::absolute(file.path())?);
        }
        if self.files.write {
            plan.write_to = plan.source_path.clone();
        }
        Ok(plan)
    }

    /// One prospect for each of `stacks`, in their order.
    async fn prospects(
        &self,
        stacks: &[(Aws, Stack)],
        regions: &ByRegion<'_>,
        command: &dyn Fn(&Plan) -> Command,
        planned: impl Fn(),
    ) -> Result<Vec<Prospect>> {
        let unfound = RefCell::new(self.request.resources().to_vec());
        let plans = stacks.iter().map(async |(aws, stack)| {
            let region = &regions[&aws.region].stacks;
            let found = Box::pin(self.prospect(aws, stack, region, command, &unfound)).await;
            planned();
            found.unwrap_or_else(|error| Prospect::of_error(&error))
        });
        let mut prospects: Vec<_> = stream::iter(plans).buffered(CONCURRENT_PLANS).collect().await;
        check_names_are_found(&prospects, &unfound.take())?;

        let changing = Vec::from_iter((0..stacks.len()).filter(|at| matches!(prospects[*at], Prospect::Planned(_))));
        let changing_stacks = Vec::from_iter(changing.iter().map(|at| &stacks[*at].1));
        for at in changing {
            let (aws, stack) = &stacks[at];
            let region = &regions[&aws.region].stacks;
            if let Some(problem) = nested_in_another(aws, stack, &changing_stacks, region).await? {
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
    ) -> Result<Prospect> {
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
        if let Some(proposal) = Box::pin(self.plan_member(&session, command)).await? {
            return Ok(Prospect::Planned(Box::new(proposal)));
        }
        match Box::pin(session.catch_up_files()).await {
            Ok(Some(proposal)) => Ok(Prospect::AheadOfSource(Box::new(proposal))),
            Ok(None) => Ok(Prospect::NothingToDo),
            // A pattern also matches stacks of other templates.
            Err(error) if Problem::code_of(&error) == Some(Code::TemplateMismatch) => Ok(Prospect::NothingToDo),
            Err(error) => Err(error),
        }
    }

    /// `None` if there is nothing to do.
    async fn plan_member(&self, session: &Session<'_>, command: &dyn Fn(&Plan) -> Command) -> Result<Option<Proposal>> {
        let Session { aws, survey, .. } = *session;
        let proposal = match self.request {
            FleetRequest::Sync { resources } => {
                let logical_ids =
                    plan::choose_instances(survey, &names_in(survey, resources), IfUnnamed::AllInstances)?;
                session.propose_sync(&logical_ids, None).await?
            }
            FleetRequest::Resize { selection, asked, options } => {
                let selection = Selection { resources: names_in(survey, &selection.resources), ..selection.clone() };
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
        Ok(if proposal.plan.changes.is_empty() { None } else { Some(proposal) })
    }
}

fn lacks(survey: &Survey, name: &str) -> bool {
    plan::choose_instances(survey, &[name.to_owned()], IfUnnamed::AllInstances)
        .is_err_and(|problem| problem.code == Code::InstanceNotFound)
}

/// The `names` that this stack has. If the stack has none, all the names, since no names would mean any instance.
fn names_in(survey: &Survey, names: &[String]) -> Vec<String> {
    let present: Vec<_> = names.iter().filter(|name| !lacks(survey, name)).cloned().collect();
    if present.is_empty() { names.to_vec() } else { present }
}

/// A name that no stack has is more likely a typing error than nothing to do.
fn check_names_are_found(prospects: &[Prospect], unfound: &[String]) -> Result<(), Problem> {
    if prospects.iter().all(|prospect| matches!(prospect, Prospect::Lacking(_))) {
        for prospect in prospects {
            // The details list what the user could have named.
            if let Prospect::Lacking(problem) = prospect
                && !problem.details.is_empty()
            {
                return Err(problem.clone());
            }
        }
    }
    if prospects.iter().all(|prospect| matches!(prospect, Prospect::Refused(_))) {
        return Ok(());
    }
    let Some(name) = unfound.first() else { return Ok(()) };
    Err(Problem::new(Code::InstanceNotFound, format!("none of the stacks has an instance \"{name}\""))
        .hint("Check `--resource`. `cfn-inplace list` shows the instances."))
}

/// Adds each stack's proposal to `plan`. Returns a member for every stack, and first the members that have a plan.
fn add_members(
    plan: &mut FleetPlan,
    stacks: &[(Aws, Stack)],
    prospects: Vec<Prospect>,
    command: &dyn Fn(&Plan) -> Command,
) -> Vec<Member> {
    let mut members = Vec::new();
    let mut left_out = Vec::new();
    for ((aws, stack), prospect) in stacks.iter().zip(prospects) {
        let member =
            |stage| Member { stack: stack.name.clone(), region: aws.region.clone(), stage, partial_runs: Vec::new() };
        match prospect {
            Prospect::Planned(proposal) => {
                plan.members.push(member_plan(*proposal, command));
                members.push(member(MemberStage::Waiting(None)));
            }
            Prospect::AheadOfSource(proposal) => {
                plan.ahead_of_source.push(member_plan(*proposal, command));
                left_out.push(member(MemberStage::NothingToDo));
            }
            Prospect::NothingToDo | Prospect::Lacking(_) => left_out.push(member(MemberStage::NothingToDo)),
            Prospect::Refused(problem) => left_out.push(member(MemberStage::Refused(problem))),
        }
    }
    members.extend(left_out);
    members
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
        let parent = region.all(aws).await?.iter().find(|other| other.id == *id);
        parent_id = parent.and_then(|parent| parent.parent_id.as_ref());
    }
    Ok(None)
}
