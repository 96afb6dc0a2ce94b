//! From a request to a plan that has passed every check. Nothing here changes a stack or a file.
//!
//! A resize starts at [`Session::propose_resize`]. [`Session::propose`] reads the facts, plans, and adds the edits for
//! the user's files, and [`Session::with_preflight`] tries the plan against AWS. `run` carries the plan out, and
//! `ending.rs` then writes the user's files.

use std::collections::BTreeMap;

use anyhow::Result;

use super::catching_up::LaggingFiles;
use super::edits::{Basis, Edits};
use super::expanded_source::ExpandedSource;
use super::locating::LONGEST_LOOK;
use super::rewrites::{Rewrites, writes_shared_text};
use super::stack_options::StackOptions;
use super::user_files::UserFiles;
use crate::aws::{Aws, explain};
use crate::command::Command;
use crate::ebs::VolumeRequest;
use crate::inspect::{AccountStacks, Facts, MARKER, SiblingSearch, Survey, check_is_source};
use crate::plan::{
    Change, Consent, INLINE_LIMIT, Options, Order, Plan, Proposal, Selection, StageEdits, Step, Workflow,
    check_modifications, is_synthesized, open_run,
};
use crate::problem::{Code, Problem};
use crate::run::{State, Store};
use crate::template::{Template, differences};
use crate::{plan, run};

/// One stack as it was surveyed, with the user's files and flags.
pub struct Session<'a> {
    pub aws: &'a Aws,
    pub survey: &'a Survey,
    pub files: UserFiles,
    pub stack: StackOptions,
    /// The edits of a saved plan that is being run.
    pub approved: Option<StageEdits>,
    /// Whether the run follows the plan with no question in between, and so makes the first preview itself.
    pub starts_at_once: bool,
    pub siblings: SiblingSearch<'a>,
}

impl<'a> Session<'a> {
    pub fn new(aws: &'a Aws, survey: &'a Survey) -> Self {
        Self {
            aws,
            survey,
            files: UserFiles::default(),
            stack: StackOptions::default(),
            approved: None,
            starts_at_once: false,
            siblings: SiblingSearch::Anew,
        }
    }

    /// Refuses a stack that has a run open, on this machine or another.
    pub async fn check_no_open_run(&self, store: &Store) -> Result<()> {
        let survey = self.survey;
        if let Some(open) = store.open_runs().find(|state| self.is_subject_of(&state.plan)) {
            return Err(already_open(&open).into());
        }
        if survey.resources.contains_key(MARKER) {
            return Err(open_run(&survey.stack.name, &self.aws.template(&survey.stack.id).await?).into());
        }
        Ok(())
    }

    /// An instance without a stack is recognised by its id.
    fn is_subject_of(&self, plan: &Plan) -> bool {
        if self.survey.stack.exists() {
            return plan.stack.id == self.survey.stack.id;
        }
        let mut instances = self.survey.instances.values();
        instances.any(|instance| plan.servers.iter().any(|server| server.instance_id == instance.id))
    }

    pub async fn propose_resize(
        &self,
        changes: Vec<Change>,
        options: Options,
        deployed: Option<&Template>,
    ) -> Result<Proposal> {
        let volumes = || changes.iter().filter_map(Change::volume);
        if options.logical_volume.is_some() && !(options.grow_filesystem && volumes().count() == 1) {
            let message = "`--logical-volume` needs `--grow-filesystem` and exactly one volume";
            return Err(Problem::new(Code::Usage, message).into());
        }
        if options.order == Order::VolumeOnly {
            let template = self.template_for_advice().await;
            return self.with_preflight(plan::volume_only(self.survey, template.as_ref(), changes, options)).await;
        }
        let logical_ids: Vec<_> = changes.iter().map(|change| change.logical_id.clone()).collect();
        // `sync` cannot update a template that its owner generates, and the refusal of such a stack has its own hint.
        let has_emergency_exit =
            volumes().any(plan::VolumeChange::is_real) && plan::regenerating_owner(&self.survey.stack).is_none();
        let planner = |facts: &Facts, consent: Consent| plan::resize(facts, changes.clone(), options.clone(), consent);
        match self.read_and_plan(&logical_ids, deployed, planner).await {
            Err(error) if has_emergency_exit => Err(with_emergency_exit(explain(&error)).into()),
            proposed => proposed,
        }
    }

    /// Only a data disk can make the advice depend on the template, and a full disk does not wait long for it.
    async fn template_for_advice(&self) -> Option<Template> {
        if !self.survey.stack.exists() || self.survey.attached().all(|attached| attached.is_root()) {
            return None;
        }
        match tokio::time::timeout(LONGEST_LOOK, self.aws.template(&self.survey.stack.id)).await {
            Ok(Ok(text)) => Template::parse(&text).ok(),
            Ok(Err(_)) | Err(_) => None,
        }
    }

    pub async fn propose_sync(&self, logical_ids: &[String], deployed: Option<&Template>) -> Result<Proposal> {
        let selection = Selection { resources: logical_ids.to_vec(), all: true, ..Selection::default() };
        let volumes = plan::volume_changes(self.survey, &selection, &VolumeRequest::default())?;
        let planner = |facts: &Facts, consent: Consent| {
            plan::sync(facts, logical_ids, volumes.clone(), Options::default(), consent)
        };
        self.read_and_plan(logical_ids, deployed, planner).await
    }

    /// Gathers the facts about `logical_ids`, plans, and runs the preflight checks. `deployed` is the true text of the
    /// stack's template, if that text is known from elsewhere than the user's file.
    pub async fn read_and_plan(
        &self,
        logical_ids: &[String],
        deployed: Option<&Template>,
        planner: impl Fn(&Facts, Consent) -> Result<Proposal, Problem>,
    ) -> Result<Proposal> {
        let template = deployed.or(self.files.template());
        let mut facts = Facts::read(self.aws, self.survey.clone(), template, logical_ids, self.siblings).await?;
        let mismatch = self.mismatch(&facts);
        if deployed.is_none() && mismatch.is_some() {
            facts.from_file = false;
        }

        let mut proposal = planner(&facts, self.consent())?;
        if proposal.plan.changes.is_empty() {
            return Ok(proposal);
        }
        let lagging = LaggingFiles::find(self.aws, &facts, &self.files, mismatch, proposal.plan.workflow).await?;
        self.add_source_edits(&mut proposal, &facts, lagging.as_ref(), &planner)?;

        // Where a new value is written depends on which other stacks share the template, so the plan is made again.
        if self.needs_account_search(&proposal) {
            self.search_account(&mut facts).await?;
            proposal = planner(&facts, self.consent())?;
            self.add_source_edits(&mut proposal, &facts, lagging.as_ref(), &planner)?;
        }
        if let Some(lagging) = &lagging {
            lagging.warn_of_losses(self.aws, &facts, &mut proposal).await?;
        }
        self.with_preflight(proposal).await
    }

    /// For a stack that needs no change: a plan without steps that has the edits which the user's files lack, if any.
    pub async fn catch_up_files(&self) -> Result<Option<Proposal>> {
        let has_files = self.files.source.is_some() || self.files.parameters.is_some();
        if !has_files || !self.survey.stack.exists() {
            return Ok(None);
        }
        let mut facts = Facts::read(self.aws, self.survey.clone(), self.files.template(), &[], self.siblings).await?;
        let lagging = LaggingFiles::read(self.aws, &facts, &self.files).await?;
        lagging.check_is_related(&facts)?;
        let mut proposal = lagging.without_run(&facts)?;
        if self.needs_account_search(&proposal) {
            self.search_account(&mut facts).await?;
            proposal = lagging.without_run(&facts)?;
        }
        lagging.unless_current(self.aws, &facts, proposal).await
    }

    /// A fleet's members need no search of their own: the fleet searches once, for its merged edit.
    fn needs_account_search(&self, proposal: &Proposal) -> bool {
        matches!(self.siblings, SiblingSearch::Anew)
            && writes_shared_text(&self.files.to_store(proposal), edits_for_source(proposal))
    }

    /// Gives `facts` the stacks of every region that are made from the same template.
    async fn search_account(&self, facts: &mut Facts) -> Result<()> {
        facts.siblings = AccountStacks::default().siblings(self.aws, self.survey, facts.deployed.root()).await?;
        Ok(())
    }

    fn consent(&self) -> Consent<'_> {
        Consent {
            managed_stack: self.stack.allow_managed_stack,
            override_stack_policy: self.stack.override_stack_policy,
            no_lock: self.stack.no_lock,
            parameterize: self.files.parameterize,
            parameters_file: self.files.parameters.is_some(),
            approved: self.approved.as_ref(),
        }
    }

    /// The user's template, unless the stack holds that very template.
    fn differing_source(&self, facts: &Facts) -> Option<&Template> {
        self.files.template().filter(|source| !differences(source.value(), facts.deployed.root()).is_empty())
    }

    /// Why a deployment of the user's template would change the stack, if it would.
    fn mismatch(&self, facts: &Facts) -> Option<Problem> {
        check_is_source(&facts.deployed, self.differing_source(facts)?, &BTreeMap::new(), &[]).err()
    }

    /// The run sends the stack's own template. If the user's source is another text, the source gets edits of its own.
    fn add_source_edits(
        &self,
        proposal: &mut Proposal,
        facts: &Facts,
        lagging: Option<&LaggingFiles>,
        planner: impl Fn(&Facts, Consent) -> Result<Proposal, Problem>,
    ) -> Result<(), Problem> {
        let changes_the_stack = proposal.original.is_some();
        if let Some(lagging) = lagging {
            if changes_the_stack {
                lagging.add_edits(facts, proposal)?;
            }
            return Ok(());
        }
        if changes_the_stack && let Some(source) = self.differing_source(facts) {
            let consent = Consent { approved: None, ..self.consent() };
            let source = ExpandedSource::new(source, &facts.deployed)?;
            let for_source = planner(&facts.with_template(&source.template), consent)?.plan;
            proposal.plan.sharing = for_source.sharing;
            proposal.plan.owner_advice = for_source.owner_advice;
            proposal.source_edits = Some(source.for_the_file(for_source.stage_edits)?);
        }
        self.check_parameters_file(proposal, facts)
    }

    /// Refuses a parameters file that seems to be another stack's. Lesser doubts become warnings of the plan.
    fn check_parameters_file(&self, proposal: &mut Proposal, facts: &Facts) -> Result<(), Problem> {
        let Some(parameters) = &self.files.parameters else { return Ok(()) };
        let stage_edits = edits_for_source(proposal);
        let root = self.files.template().map_or(facts.deployed.root(), Template::value);
        let undeclared = parameters.undeclared(root)?;
        parameters.check_stack_name(&facts.deployed.survey.stack)?;
        parameters.check_old_values(stage_edits)?;
        let other_values = parameters.check_other_values(facts, stage_edits)?;
        proposal.plan.warnings.extend(other_values);
        proposal.plan.warnings.extend(undeclared);
        Ok(())
    }

    /// Refuses a plan that EC2 or CloudFormation would turn down, and chooses the bucket for a large template.
    async fn with_preflight(&self, mut proposal: Proposal) -> Result<Proposal> {
        if proposal.plan.changes.is_empty() {
            return Ok(proposal);
        }
        let volumes = proposal.plan.changes.iter().filter_map(Change::volume);
        let volume_ids: Vec<_> = volumes.map(|volume| volume.volume_id.clone()).collect();
        check_modifications(&proposal.plan.changes, &Survey::modifications(self.aws, &volume_ids).await?)?;

        let largest = proposal.check_limits()?;
        if largest > INLINE_LIMIT {
            let Some(bucket) = self.stack.bucket() else {
                return Err(self.needs_bucket(largest, &proposal).await?.into());
            };
            proposal.plan.options.bucket = Some(bucket);
        }

        let starts_with_protect = Step::sequence(&proposal.plan).first() == Some(&Step::Protect);
        let preview = if self.starts_at_once && starts_with_protect {
            run::FirstPreview::OnlyInTheRun
        } else {
            run::FirstPreview::AtPlanning
        };
        run::preflight(self.aws, &mut proposal, preview).await?;
        Ok(proposal)
    }

    async fn needs_bucket(&self, bytes: usize, proposal: &Proposal) -> Result<Problem> {
        let buckets = run::bucket_candidates(self.aws, &proposal.plan.stack.account).await?;
        let problem = Problem::new(Code::NeedsBucket, "the template is too large to send without S3")
            .detail(format!("This run needs up to {bytes} bytes, and CloudFormation allows {INLINE_LIMIT} inline."));
        Ok(match buckets.first() {
            Some(bucket) => {
                problem.hint(format!("This account has a bucket for templates: add `--s3-bucket {bucket}`."))
            }
            None => problem.hint(format!("Name a bucket of this account in {} with `--s3-bucket`.", self.aws.region)),
        })
    }

    pub fn can_parameterize(&self, proposal: &Proposal) -> bool {
        let is_hand_written = proposal.original.as_ref().is_some_and(|original| !is_synthesized(original.value()));
        is_hand_written
            && proposal.plan.workflow != Workflow::Apply
            && self.approved.is_none()
            && !self.files.parameterize
    }

    /// The edits for the user's sources. With `--write`, refuses edits that could not be written, or would do harm.
    pub fn edits(&self, proposal: &Proposal) -> Result<Edits> {
        let (edits, _) = self.rewrites(proposal)?;
        Ok(edits)
    }

    /// As [`Self::edits`], with the new texts of the files.
    pub fn rewrites(&self, proposal: &Proposal) -> Result<(Edits, Rewrites)> {
        let plan = &proposal.plan;
        let Some(original) = &proposal.original else { return Ok(Default::default()) };
        let sources = self.files.to_store(proposal);
        let basis = Basis::new(plan, original, &plan.intended(), &sources)?;
        let mut edits = Edits::new(plan, &basis)?;
        let rewrites = Rewrites::new(&basis, &edits.parameters, &sources)?;
        if self.files.write {
            rewrites.check_writable()?;
            rewrites.check_harmless(&edits.other_stacks).map_err(|harm| self.with_ways_around(harm, proposal))?;
        }
        rewrites.show_in(&mut edits);
        Ok((edits, rewrites))
    }

    /// `harm` is what the edited template would do to other stacks.
    fn with_ways_around(&self, mut harm: Problem, proposal: &Proposal) -> Problem {
        if self.can_parameterize(proposal) {
            harm = harm.hint(
                "Add `--parameterize`. The new values then become parameters whose Defaults leave every other \
                 stack as it is, and this stack's values go into `--parameters-file`.",
            );
        }
        if matches!(proposal.plan.workflow, Workflow::Resize | Workflow::Sync) {
            harm = harm.hint("If those stacks should get the same change, give a `--stack` for each of them too.");
        }
        harm.hint("Or leave out `--write`, and keep the edit away from the template that those stacks deploy.")
    }
}

/// The edits of the stack's own template serve for the user's source too, unless the source has edits of its own.
fn edits_for_source(proposal: &Proposal) -> &StageEdits {
    proposal.source_edits.as_ref().unwrap_or(&proposal.plan.stage_edits)
}

/// The refusal of a second run, while one from this machine is open.
pub fn already_open(open: &State) -> Problem {
    Problem::new(Code::RunOpen, format!("a run is already open on {}", open.plan.subject()))
        .detail(format!("Run {} was started by {}.", open.id, open.marker.started_by))
        .hint("Finish it, or undo it:")
        .command(Command::ours("resume").word(&open.id))
        .command(Command::ours("abort").word(&open.id))
}

/// A full disk need not wait for a stack that cannot be updated.
pub fn with_emergency_exit(problem: Problem) -> Problem {
    if !problem.code.concerns_only_the_stack() {
        return problem;
    }
    if problem.code == Code::DiskAtRisk {
        return problem.hint("`--volume-only` changes the volume, and leaves the stack alone.");
    }
    problem.hint(
        "If the disk cannot wait, `--volume-only` changes it now, and `cfn-inplace sync` updates the stack later.",
    )
}
