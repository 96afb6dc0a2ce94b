//! What every changing command shares: plan, check, show, ask once, run.

use std::path::PathBuf;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::app::App;
use super::edits::{Basis, Edits};
use super::page::Page;
use super::plan_view::PlanView;
use super::progress::Progress;
use super::reply::{Reply, Status};
use super::rewrites::Rewrites;
use super::sources::{SourceArgs, read_template, without_aliases};
use super::{prompt, report};
use crate::aws::{Aws, explain};
use crate::inspect::{Facts, Survey, check_is_source};
use crate::plan::{
    Bucket, Change, Consent, INLINE_LIMIT, MARKER, Proposal, Recipe, Stage, check_modifications, is_synthesized,
    open_run, regenerating_owner,
};
use crate::problem::{Code, Problem, shell_word};
use crate::run::{self, Context, Run, Step};
use crate::template::{Template, differences};
use crate::workflow::Workflow;

/// The flags of every command that updates a stack.
#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Stack options")]
pub struct StackArgs {
    /// A bucket of this account, for a template over 51,200 bytes
    #[arg(long, value_name = "BUCKET")]
    pub s3_bucket: Option<String>,
    /// Where in the bucket the templates go until the run ends [default: cfn-inplace]
    #[arg(long, value_name = "PREFIX", value_parser = parse_prefix)]
    pub s3_prefix: Option<String>,
    /// Go on although the CDK, a parent stack, a stack set or Service Catalog deploys the stack
    #[arg(long)]
    pub allow_managed_stack: bool,
    /// Lift from the stack's policy, for this run, what the plan lists
    #[arg(long)]
    pub override_stack_policy: bool,
    /// Check and show the plan, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Planned {
    plan: PlanView,
}

/// One invocation of a changing command.
pub struct Job<'a> {
    pub app: &'a App,
    pub aws: &'a Aws,
    pub stack: StackArgs,
    pub files: SourceArgs,
    /// The recipe of a saved plan that is being run.
    pub approved: Option<Recipe>,
}

fn parse_prefix(text: &str) -> Result<String, &'static str> {
    let plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
        && !text.contains("..")
        && !text.contains("//");
    plain.then(|| text.trim_matches('/').to_owned()).ok_or("use letters, digits, and single - _ . or /")
}

impl<'a> Job<'a> {
    pub fn new(app: &'a App, aws: &'a Aws, stack: StackArgs, files: SourceArgs) -> Self {
        Self { app, aws, stack, files, approved: None }
    }

    /// Refuses a stack that has a run open, on this machine or another.
    pub async fn check_no_open_run(&self, survey: &Survey) -> Result<()> {
        let mut runs = self.app.store()?.list().into_iter().filter_map(|(_, state)| state.ok());
        if let Some(open) = runs.find(|state| state.ending.is_none() && state.plan.stack.id == survey.stack.id) {
            return Err(Problem::new(
                Code::RunOpen,
                format!("a run is already open on stack \"{}\"", survey.stack.name),
            )
            .detail(format!("Run {} was started by {}.", open.id, open.marker.started_by))
            .hint("Finish it, or undo it:")
            .command(format!("cfn-inplace resume {}", open.id))
            .command(format!("cfn-inplace abort {}", open.id))
            .into());
        }
        if survey.resources.contains_key(MARKER) {
            return Err(open_run(&survey.stack.name, &self.aws.template(&survey.stack.id).await?).into());
        }
        Ok(())
    }

    /// Gathers the facts about `logical_ids`, plans, and runs the preflight checks. On a terminal, a refusal that
    /// an answer can lift is turned into a question. `deployed` stands in for `--template`.
    pub async fn propose(
        &mut self,
        survey: &Survey,
        logical_ids: &[String],
        deployed: Option<&Template>,
        plan: impl Fn(&Facts, Consent) -> Result<Proposal, Problem>,
    ) -> Result<Proposal> {
        loop {
            self.files.read()?;
            let attempt = async {
                let file = self.files.source.as_ref().map(|(_, template)| template);
                let facts = Facts::read(self.aws, survey.clone(), deployed.or(file), logical_ids).await?;
                self.checked(self.plan_for_stack_and_source(&facts, &plan)?).await
            };
            match Progress::while_busy(self.app, "Checking the stack", attempt).await {
                Err(error) if self.app.can_ask() && self.ask_about(&explain(&error), survey).await? => {}
                Ok(proposal) if self.app.can_ask() && self.offer_parameters(&proposal)? => {}
                result => return result,
            }
        }
    }

    /// The run sends the stack's own template. If the user's source is another text, it gets edits of its own.
    fn plan_for_stack_and_source(
        &self,
        facts: &Facts,
        plan: impl Fn(&Facts, Consent) -> Result<Proposal, Problem>,
    ) -> Result<Proposal, Problem> {
        let consent = Consent {
            managed_stack: self.stack.allow_managed_stack,
            override_stack_policy: self.stack.override_stack_policy,
            parameterize: self.files.parameterize,
            parameters_file: self.files.parameters.is_some(),
            approved: self.approved.as_ref(),
        };
        let source = self.files.source.as_ref().map(|(_, template)| template);
        let differing = source.filter(|source| !differences(source.value(), facts.deployed.root()).is_empty());
        differing.map(|source| check_is_source(&facts.deployed, source)).transpose()?;
        let mut proposal = plan(facts, consent)?;
        if let Some(source) = differing.filter(|_| proposal.original.is_some()) {
            let for_source =
                plan(&facts.with_template(&without_aliases(source)?), Consent { approved: None, ..consent })?.plan;
            proposal.plan.sharing = for_source.sharing;
            proposal.plan.owner_advice = for_source.owner_advice;
            proposal.source_recipe = Some(for_source.recipe);
        }
        if let Some(parameters) = &self.files.parameters {
            let recipe = proposal.source_recipe.as_ref().unwrap_or(&proposal.plan.recipe);
            let undeclared = parameters.undeclared(source.map_or(facts.deployed.root(), Template::value))?;
            parameters.check_names(&facts.deployed.survey.stack)?;
            parameters.check_old_values(recipe)?;
            let warning = parameters.check_other_values(facts, recipe)?;
            proposal.plan.warnings.extend(warning.into_iter().chain(undeclared));
        }
        Ok(proposal)
    }

    fn can_parameterize(&self, proposal: &Proposal) -> bool {
        let is_hand_written = proposal.original.as_ref().is_some_and(|original| !is_synthesized(original.value()));
        is_hand_written
            && proposal.plan.workflow != Workflow::Apply
            && self.approved.is_none()
            && !self.files.parameterize
    }

    /// Returns whether the user wants new parameters for an edit that endangers another stack.
    fn offer_parameters(&mut self, proposal: &Proposal) -> Result<bool> {
        let danger = proposal.plan.sharing.as_ref().and_then(|sharing| sharing.check().err());
        let Some(problem) = danger.filter(|_| self.can_parameterize(proposal)) else { return Ok(false) };
        tell(&problem);
        self.files.parameterize =
            prompt::yes_or_no("Put the new values in new parameters, so that other stacks stay as they are?", true)?;
        Ok(self.files.parameterize)
    }

    pub async fn checked(&self, mut proposal: Proposal) -> Result<Proposal> {
        if proposal.plan.changes.is_empty() {
            return Ok(proposal);
        }
        let ids: Vec<_> =
            proposal.plan.changes.iter().filter_map(Change::volume).map(|volume| volume.volume_id.clone()).collect();
        check_modifications(&proposal.plan.changes, &Survey::modifications(self.aws, &ids).await?)?;
        let largest = proposal.check_limits()?;
        if largest > INLINE_LIMIT {
            let Some(name) = self.stack.s3_bucket.clone() else {
                return Err(self.needs_bucket(largest, &proposal).await?.into());
            };
            let prefix = self.stack.s3_prefix.as_deref().unwrap_or("cfn-inplace");
            proposal.plan.options.bucket =
                Some(Bucket { name, prefix: if prefix.is_empty() { String::new() } else { format!("{prefix}/") } });
        }
        // A run that starts with `protect` at once makes the same preview itself.
        let first = Step::sequence(&proposal.plan).first().copied();
        let starts_at_once = self.app.global.yes && !self.stack.dry_run && first == Some(Step::Protect);
        run::preflight(self.aws, &mut proposal, !starts_at_once).await?;
        Ok(proposal)
    }

    async fn needs_bucket(&self, bytes: usize, proposal: &Proposal) -> Result<Problem> {
        let buckets = run::bucket_candidates(self.aws, &proposal.plan.stack.account).await?;
        let problem = Problem::new(Code::NeedsBucket, "the template is too large to send without S3")
            .detail(format!("This run needs up to {bytes} bytes, and CloudFormation takes {INLINE_LIMIT} inline."));
        Ok(match buckets.first() {
            Some(bucket) => {
                problem.hint(format!("This account has a bucket for templates: add `--s3-bucket {bucket}`."))
            }
            None => problem.hint(format!("Name a bucket of this account in {} with `--s3-bucket`.", self.aws.region)),
        })
    }

    /// Returns whether the user gave an answer that makes another try worthwhile.
    async fn ask_about(&mut self, problem: &Problem, survey: &Survey) -> Result<bool> {
        let non_empty = |text: &str| Ok(Some(text.to_owned()).filter(|text| !text.is_empty()));
        Ok(match problem.code {
            Code::ManagedStack if regenerating_owner(&survey.stack).is_none() => {
                tell(problem);
                self.stack.allow_managed_stack =
                    prompt::yes_or_no("Go on, and make that change there afterwards?", false)?;
                self.stack.allow_managed_stack
            }
            Code::NeedsBucket if self.stack.s3_bucket.is_none() => {
                tell(problem);
                let buckets = run::bucket_candidates(self.aws, &survey.identity.account).await?;
                self.stack.s3_bucket =
                    prompt::ask("Bucket for the templates", buckets.first().map(String::as_str), non_empty)?;
                self.stack.s3_bucket.is_some()
            }
            Code::NonAsciiTemplate if self.files.template.is_none() => {
                tell(problem);
                let readable = |text: &str| {
                    let path = non_empty(text)?.map(PathBuf::from);
                    path.as_deref().map(read_template).transpose().map(|_| path).map_err(|problem| problem.message)
                };
                self.files.template = prompt::ask("The template's source file", None, readable)?;
                self.files.template.is_some()
            }
            _ => false,
        })
    }

    pub fn view(&self, proposal: &Proposal) -> Result<PlanView> {
        let plan = &proposal.plan;
        let Some(original) = &proposal.original else { return Ok(PlanView::new(plan, Edits::default())) };
        let sources = self.files.to_store(proposal);
        let rewrites = Rewrites::new(plan, &Basis::new(plan, original, &plan.intended(), &sources)?, &sources)?;
        if self.files.write {
            rewrites.check_writable()?;
            rewrites.check_harmless().map_err(|mut problem| {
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
        Ok(PlanView::new(plan, rewrites.edits))
    }

    /// Shows the plan, asks once and runs it. `command` is the command line so far that would do the same.
    pub async fn carry_out(&self, proposal: Proposal, survey: &Survey, command: String) -> Result<Reply> {
        let plan = self.view(&proposal)?;
        if self.stack.dry_run {
            return Ok(planned(plan, self.app).closing("That was a dry run. Nothing was changed."));
        }
        Page::for_stderr().blank().show();
        plan.write(Page::for_stderr(), self.app).blank().show();
        prompt::confirm(self.app, "Go ahead?")?;

        let progress = Progress::new(self.app);
        let events = |event| progress.report(event);
        let context = Context { aws: self.aws, events: &events, interrupt: &self.app.signals.interrupt };
        let uses_stack = proposal.plan.stages().contains(&Stage::Restore);
        let sources = self.files.to_store(&proposal);
        let mut run = Run::start(context, &self.app.store()?, proposal, &survey.identity.arn, sources)?;
        let command =
            self.app.complete(&format!("{command}{} --yes", if uses_stack { self.flags() } else { String::new() }));
        report::supervise(self.app, &mut run, &progress, None, Some(command)).await
    }

    fn flags(&self) -> String {
        let text = |path: &Option<PathBuf>| path.as_ref().map(|path| path.to_string_lossy().into_owned());
        let Self { stack, files, .. } = self;
        let valued = [
            ("--template", text(&files.template)),
            ("--parameters-file", text(&files.parameters_file)),
            ("--config-env", files.config_env.clone()),
            ("--s3-bucket", stack.s3_bucket.clone()),
            ("--s3-prefix", stack.s3_prefix.clone()),
        ];
        let switches = [
            ("--write", files.write),
            ("--parameterize", files.parameterize && self.approved.is_none()),
            ("--allow-managed-stack", stack.allow_managed_stack),
            ("--override-stack-policy", stack.override_stack_policy),
        ];
        with_values(valued) + &switched_on(&switches)
    }
}

/// Shows a refusal that a question follows.
fn tell(problem: &Problem) {
    let page = Page::for_stderr().warning(&format!("{problem}."));
    problem.details.iter().fold(page, |page, line| page.indented(line)).show();
}

pub fn planned(plan: PlanView, app: &App) -> Reply {
    let page = plan.edits.write_cdk_code(plan.write(Page::for_stdout(), app));
    Reply::new(Status::Planned, page, &Planned { plan })
}

/// The flags that are on, each after a space.
pub fn switched_on(switches: &[(&str, bool)]) -> String {
    switches.iter().filter(|(_, on)| *on).map(|(flag, _)| format!(" {flag}")).collect()
}

/// The flags that have a value, each after a space.
pub fn with_values<const N: usize>(flags: [(&str, Option<String>); N]) -> String {
    flags.into_iter().filter_map(|(flag, value)| Some(format!(" {flag} {}", shell_word(&value?)))).collect()
}
