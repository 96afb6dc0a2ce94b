//! From a request to a plan that has passed every check.

use std::collections::BTreeMap;

use anyhow::Result;

use super::catching_up::Lagging;
use super::edits::{Basis, Edits};
use super::looped_source::PlainSource;
use super::rewrites::{Rewrites, writes_shared_text};
use super::user_files::UserFiles;
use crate::aws::{Aws, Encryption, explain};
use crate::command::Command;
use crate::ebs::VolumeRequest;
use crate::inspect::{AccountStacks, Facts, MARKER, SiblingSearch, Survey, check_is_source};
use crate::plan::{
    Bucket, Change, Consent, INLINE_LIMIT, Options, Order, Plan, Proposal, Selection, StageEdits, Step, Workflow,
    check_modifications, is_synthesized, open_run,
};
use crate::problem::{Code, Problem};
use crate::run::{State, Store};
use crate::template::{Template, differences};
use crate::{plan, run};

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

#[derive(Clone, Default)]
pub struct StackOptions {
    pub s3_bucket: Option<String>,
    pub s3_prefix: Option<String>,
    pub encryption: Option<Encryption>,
    pub allow_managed_stack: bool,
    pub override_stack_policy: bool,
    pub no_lock: bool,
}

impl StackOptions {
    pub fn bucket(&self) -> Option<Bucket> {
        let prefix = self.s3_prefix.as_deref().unwrap_or("cfn-inplace");
        let prefix = if prefix.is_empty() { String::new() } else { format!("{prefix}/") };
        Some(Bucket { name: self.s3_bucket.clone()?, prefix, encryption: self.encryption.clone() })
    }
}

impl<'a> Session<'a> {
    pub fn new(aws: &'a Aws, survey: &'a Survey) -> Self {
        let (files, stack) = (UserFiles::default(), StackOptions::default());
        Self { aws, survey, files, stack, approved: None, starts_at_once: false, siblings: SiblingSearch::Anew }
    }

    /// Refuses a stack that has a run open, on this machine or another.
    pub async fn check_no_open_run(&self, store: &Store) -> Result<()> {
        let survey = self.survey;
        let concerns_this = |plan: &Plan| match survey.stack.exists() {
            true => plan.stack.id == survey.stack.id,
            false => plan.servers.iter().any(|server| survey.instances.values().any(|it| it.id == server.instance_id)),
        };
        if let Some(open) = store.open_runs().find(|state| concerns_this(&state.plan)) {
            return Err(open_here(&open).into());
        }
        if survey.resources.contains_key(MARKER) {
            return Err(open_run(&survey.stack.name, &self.aws.template(&survey.stack.id).await?).into());
        }
        Ok(())
    }

    /// Gathers the facts about `logical_ids`, plans, and runs the preflight checks. `deployed` is the true text of the
    /// stack's template, if it is known from elsewhere than the user's file.
    pub async fn propose(
        &self,
        logical_ids: &[String],
        deployed: Option<&Template>,
        plan: impl Fn(&Facts, Consent) -> Result<Proposal, Problem>,
    ) -> Result<Proposal> {
        let template = deployed.or(self.files.template());
        let mut facts = Facts::read(self.aws, self.survey.clone(), template, logical_ids, self.siblings).await?;
        let mismatch = self.mismatch(&facts);
        facts.from_file &= deployed.is_some() || mismatch.is_none();
        let mut proposal = plan(&facts, self.consent())?;
        if proposal.plan.changes.is_empty() {
            return Ok(proposal);
        }
        let lagging = Lagging::find(self.aws, &facts, &self.files, mismatch, proposal.plan.workflow).await?;
        self.add_source_edits(&mut proposal, &facts, lagging.as_ref(), &plan)?;
        if self.search_account_if_needed(&mut facts, &proposal).await? {
            proposal = plan(&facts, self.consent())?;
            self.add_source_edits(&mut proposal, &facts, lagging.as_ref(), &plan)?;
        }
        if let Some(lagging) = &lagging {
            lagging.warn_of_losses(self.aws, &facts, &mut proposal).await?;
        }
        self.checked(proposal).await
    }

    /// For a stack that needs no change: a plan without steps that has the edits which the user's files lack, if any.
    pub async fn catch_up_files(&self) -> Result<Option<Proposal>> {
        let has_files = self.files.source.is_some() || self.files.parameters.is_some();
        if !has_files || !self.survey.stack.exists() {
            return Ok(None);
        }
        let mut facts = Facts::read(self.aws, self.survey.clone(), self.files.template(), &[], self.siblings).await?;
        let lagging = Lagging::read(self.aws, &facts, &self.files).await?;
        lagging.check_is_related(&facts)?;
        let mut proposal = lagging.without_run(&facts)?;
        if self.search_account_if_needed(&mut facts, &proposal).await? {
            proposal = lagging.without_run(&facts)?;
        }
        lagging.unless_current(self.aws, &facts, proposal).await
    }

    /// Returns whether `facts` now has the stacks of every region. A fleet searches once, for its merged edit.
    async fn search_account_if_needed(&self, facts: &mut Facts, proposal: &Proposal) -> Result<bool> {
        let stage_edits = proposal.source_edits.as_ref().unwrap_or(&proposal.plan.stage_edits);
        let is_needed = matches!(self.siblings, SiblingSearch::Anew)
            && writes_shared_text(&self.files.to_store(proposal), stage_edits);
        if is_needed {
            facts.siblings = AccountStacks::default().siblings(self.aws, self.survey, facts.deployed.root()).await?;
        }
        Ok(is_needed)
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
            return self.checked(plan::volume_only(self.survey, changes, options)).await;
        }
        let logical_ids: Vec<_> = changes.iter().map(|change| change.logical_id.clone()).collect();
        // `sync` cannot update a template that its owner generates, and the refusal of such a stack has its own hint.
        let has_emergency_exit =
            volumes().any(plan::VolumeChange::is_real) && plan::regenerating_owner(&self.survey.stack).is_none();
        let proposal = self.propose(&logical_ids, deployed, |facts, consent| {
            plan::resize(facts, changes.clone(), options.clone(), consent)
        });
        proposal
            .await
            .map_err(|error| if has_emergency_exit { with_emergency_exit(explain(&error)).into() } else { error })
    }

    pub async fn propose_sync(&self, logical_ids: &[String], deployed: Option<&Template>) -> Result<Proposal> {
        let selection = Selection { resources: logical_ids.to_vec(), all: true, ..Selection::default() };
        let volumes = plan::volume_changes(self.survey, &selection, &VolumeRequest::default())?;
        self.propose(logical_ids, deployed, |facts, consent| {
            plan::sync(facts, logical_ids, volumes.clone(), Options::default(), consent)
        })
        .await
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

    /// The user's template, unless it is the very one that the stack holds.
    fn differing_source(&self, facts: &Facts) -> Option<&Template> {
        self.files.template().filter(|source| !differences(source.value(), facts.deployed.root()).is_empty())
    }

    /// Why a deployment of the user's template would change the stack, if it would.
    fn mismatch(&self, facts: &Facts) -> Option<Problem> {
        check_is_source(&facts.deployed, self.differing_source(facts)?, &BTreeMap::new(), &[]).err()
    }

    /// The run sends the stack's own template. If the user's source is another text, it gets edits of its own.
    fn add_source_edits(
        &self,
        proposal: &mut Proposal,
        facts: &Facts,
        lagging: Option<&Lagging>,
        plan: impl Fn(&Facts, Consent) -> Result<Proposal, Problem>,
    ) -> Result<(), Problem> {
        let changes_the_stack = proposal.original.is_some();
        match (lagging, self.differing_source(facts)) {
            (Some(lagging), _) if changes_the_stack => return lagging.add_edits(facts, proposal),
            (Some(_), _) => return Ok(()),
            (None, Some(source)) if changes_the_stack => {
                let consent = Consent { approved: None, ..self.consent() };
                let source = PlainSource::new(source, &facts.deployed)?;
                let for_source = plan(&facts.with_template(&source.template), consent)?.plan;
                proposal.plan.sharing = for_source.sharing;
                proposal.plan.owner_advice = for_source.owner_advice;
                proposal.source_edits = Some(source.for_the_file(for_source.stage_edits)?);
            }
            (None, _) => {}
        }
        if let Some(parameters) = &self.files.parameters {
            let stage_edits = proposal.source_edits.as_ref().unwrap_or(&proposal.plan.stage_edits);
            let undeclared =
                parameters.undeclared(self.files.template().map_or(facts.deployed.root(), Template::value))?;
            parameters.check_names(&facts.deployed.survey.stack)?;
            parameters.check_old_values(stage_edits)?;
            let warning = parameters.check_other_values(facts, stage_edits)?;
            proposal.plan.warnings.extend(warning.into_iter().chain(undeclared));
        }
        Ok(())
    }

    pub fn can_parameterize(&self, proposal: &Proposal) -> bool {
        let is_hand_written = proposal.original.as_ref().is_some_and(|original| !is_synthesized(original.value()));
        is_hand_written
            && proposal.plan.workflow != Workflow::Apply
            && self.approved.is_none()
            && !self.files.parameterize
    }

    async fn checked(&self, mut proposal: Proposal) -> Result<Proposal> {
        if proposal.plan.changes.is_empty() {
            return Ok(proposal);
        }
        let ids: Vec<_> =
            proposal.plan.changes.iter().filter_map(Change::volume).map(|volume| volume.volume_id.clone()).collect();
        check_modifications(&proposal.plan.changes, &Survey::modifications(self.aws, &ids).await?)?;
        let largest = proposal.check_limits()?;
        if largest > INLINE_LIMIT {
            let Some(bucket) = self.stack.bucket() else {
                return Err(self.needs_bucket(largest, &proposal).await?.into());
            };
            proposal.plan.options.bucket = Some(bucket);
        }
        let starts_with_protect = Step::sequence(&proposal.plan).first() == Some(&Step::Protect);
        run::preflight(self.aws, &mut proposal, !(self.starts_at_once && starts_with_protect)).await?;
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

    /// The edits for the user's sources. With `--write`, refuses those that could not be written, or would do harm.
    pub fn edits(&self, proposal: &Proposal) -> Result<Edits> {
        Ok(self.rewrites(proposal)?.0)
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
            rewrites.check_harmless(&edits.other_stacks).map_err(|mut problem| {
                if self.can_parameterize(proposal) {
                    problem = problem.hint(
                        "Add `--parameterize`. The new values then become parameters whose Defaults leave every other \
                         stack as it is, and this stack's values go into `--parameters-file`.",
                    );
                }
                problem
                    .hint("Or leave out `--write`, and keep the edit away from the template that those stacks deploy.")
            })?;
        }
        rewrites.show_in(&mut edits);
        Ok((edits, rewrites))
    }
}

/// The refusal of a second run, while one from this machine is open.
pub fn open_here(open: &State) -> Problem {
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
    problem.hint(
        "If the disk cannot wait, `--volume-only` changes it now, and `cfn-inplace sync` updates the stack later.",
    )
}
