//! What every changing command shares: ask what is missing, show the plan, ask once, run.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::catching_up::catch_up;
use super::supervising::supervise;
use crate::aws::{Aws, explain};
use crate::cli::ui::app::App;
use crate::cli::ui::flags::{Intent, StackArgs, as_flags};
use crate::cli::ui::page::Page;
use crate::cli::ui::plan_view::PlanView;
use crate::cli::ui::progress::Progress;
use crate::cli::ui::prompt::{self, OnEnter};
use crate::cli::ui::reply::{DRY_RUN, Reply, Status};
use crate::command::{Arguments, Command};
use crate::inspect::{Facts, Survey};
use crate::plan::{Consent, Proposal, Stage, regenerating_owner};
use crate::problem::{Code, Problem};
use crate::run::{Run, bucket_candidates};
use crate::session::{Session, UserFiles, read_template};
use crate::template::Template;

/// The rows that a plan leaves free on the screen for its question.
const QUESTION_ROWS: usize = 2;

#[derive(Serialize, JsonSchema)]
pub struct Planned {
    plan: PlanView,
}

/// A session, and the person who answers its questions.
pub struct Dialogue<'a> {
    app: &'a App,
    pub session: Session<'a>,
    intent: Intent,
}

impl<'a> Dialogue<'a> {
    /// Refuses a stack that has a run open, since its instance may be missing.
    pub async fn open(
        app: &'a App,
        aws: &'a Aws,
        survey: &'a Survey,
        flags: &StackArgs,
        files: UserFiles,
    ) -> Result<Self> {
        let starts_at_once = app.global.yes && !flags.dry_run;
        let session = Session { files, stack: flags.options(), starts_at_once, ..Session::new(aws, survey) };
        session.check_no_open_run(&app.store()?).await?;
        Ok(Self { app, session, intent: flags.intent() })
    }

    /// As [`Session::read_and_plan`], with the questions of [`Self::plan_asking_on_refusal`].
    pub async fn propose(
        &mut self,
        logical_ids: &[String],
        deployed: Option<&Template>,
        plan: impl Fn(&Facts, Consent) -> Result<Proposal, Problem>,
    ) -> Result<Proposal> {
        self.plan_asking_on_refusal(async |session| session.read_and_plan(logical_ids, deployed, &plan).await).await
    }

    /// On a terminal, a refusal that an answer can lift is turned into a question, and `attempt` is made again.
    pub async fn plan_asking_on_refusal(
        &mut self,
        attempt: impl AsyncFn(&Session) -> Result<Proposal>,
    ) -> Result<Proposal> {
        loop {
            let result = Progress::while_busy(self.app, "Checking the stack", attempt(&self.session)).await;
            if !self.app.can_ask() {
                return result;
            }
            let plans_again = match &result {
                Ok(proposal) => self.offer_parameters(proposal)?,
                Err(error) => self.ask_about(&explain(error)).await?,
            };
            if !plans_again {
                return result;
            }
        }
    }

    /// Returns whether the user wants new parameters for an edit that endangers another stack.
    fn offer_parameters(&mut self, proposal: &Proposal) -> Result<bool> {
        let Some(sharing) = &proposal.plan.sharing else { return Ok(false) };
        let Err(danger) = sharing.check() else { return Ok(false) };
        if !self.session.can_parameterize(proposal) {
            return Ok(false);
        }
        tell(&danger);
        let question = "Put the new values in new parameters, so that other stacks stay as they are?";
        self.session.files.parameterize = prompt::agrees(question, OnEnter::Yes)?;
        Ok(self.session.files.parameterize)
    }

    /// Returns whether the user gave an answer that makes another try worthwhile.
    async fn ask_about(&mut self, problem: &Problem) -> Result<bool> {
        let survey = self.session.survey;
        Ok(match problem.code {
            Code::ManagedStack if regenerating_owner(&survey.stack).is_none() => {
                tell(problem);
                self.session.stack.allow_managed_stack =
                    prompt::agrees("Go on, and make that change there afterwards?", OnEnter::No)?;
                self.session.stack.allow_managed_stack
            }
            Code::NeedsBucket if self.session.stack.s3_bucket.is_none() => {
                tell(problem);
                let buckets = bucket_candidates(self.session.aws, &survey.identity.account).await?;
                let parse = |name: &str| if name.is_empty() { Ok(None) } else { Ok(Some(name.to_owned())) };
                self.session.stack.s3_bucket =
                    prompt::ask("Bucket for the templates", buckets.first().map(String::as_str), parse)?;
                self.session.stack.s3_bucket.is_some()
            }
            Code::NonAsciiTemplate if self.session.files.source.is_none() => {
                tell(problem);
                let read = |path: &str| match path {
                    "" => Ok(None),
                    path => read_template(path.as_ref()).map(Some).map_err(|problem| problem.message),
                };
                self.session.files.source = prompt::ask("The template's source file", None, read)?;
                self.session.files.check_can_be_written()?;
                self.session.files.source.is_some()
            }
            _ => false,
        })
    }

    /// For a command that finds the stack as it was asked for. The user's files may still be behind it.
    pub async fn nothing_to_do(&mut self, why: &str) -> Result<Reply> {
        let files = &self.session.files;
        let lacks_template = files.source.is_none() && files.parameters.is_some();
        let why = if lacks_template {
            format!("{why} Your own template was not examined: give it with `--template`.")
        } else {
            why.to_owned()
        };
        Ok(self.catch_up().await?.unwrap_or_else(|| Reply::nothing_to_do(&why)))
    }

    /// `None` if the user's files lack nothing that the stack has.
    pub async fn catch_up(&mut self) -> Result<Option<Reply>> {
        loop {
            let comparing = Box::pin(self.session.catch_up_files());
            let Some(proposal) = Progress::while_busy(self.app, "Comparing your files", comparing).await? else {
                return Ok(None);
            };
            let plans_again = self.app.can_ask() && self.offer_parameters(&proposal)?;
            if !plans_again {
                return catch_up(self.app, &self.session, &proposal, self.intent).map(Some);
            }
        }
    }

    /// A command that may be a retry is asked about on a terminal, and refused elsewhere.
    pub fn confirm_repeat(&self, refusal: Problem, question: &str) -> Result<()> {
        if !self.app.can_ask() {
            return Err(refusal.into());
        }
        tell(&refusal);
        if prompt::agrees(question, OnEnter::No)? { Ok(()) } else { Err(refusal.into()) }
    }

    /// `command` with the flags of this session, so that it needs no answer.
    pub fn with_flags(&self, command: Command) -> Command {
        self.app.complete(command.with(self.flags()).word("--yes"))
    }

    /// `--parameterize` is left out for a saved plan, which has its parameters already.
    fn flags(&self) -> Arguments {
        let Session { stack, files, approved, .. } = &self.session;
        as_flags(stack, &UserFiles { parameterize: files.parameterize && approved.is_none(), ..files.clone() })
    }

    pub fn view(&self, proposal: &Proposal) -> Result<PlanView> {
        Ok(PlanView::new(&proposal.plan, self.session.edits(proposal)?))
    }

    /// Shows the plan, asks once and runs it. `command` is the command line so far that would do the same.
    pub async fn carry_out(&mut self, mut proposal: Proposal, command: Command) -> Result<Reply> {
        let plan = self.view(&proposal)?;
        if self.intent == Intent::DryRun {
            return Ok(planned(plan, self.app).closing(DRY_RUN));
        }
        Page::for_stderr().blank().show();
        plan.write(Page::for_stderr(), self.app).blank().fitted(QUESTION_ROWS).show();
        self.app.confirm(&plan.question())?;

        let reply = self.run(proposal.clone(), command.clone()).await?;
        // Whether the lock can be set shows only when the run tries it, which is before anything else changes.
        let was_locked =
            proposal.plan.released().any(|server| proposal.plan.locked_before.contains(&server.logical_id));
        if let Some(problem) = reply.refusal(Code::LockRefused)
            && self.app.can_ask()
            && !was_locked
            && agrees_to_no_lock(problem)?
        {
            proposal.plan.options.no_lock = true;
            self.session.stack.no_lock = true;
            return self.run(proposal, command).await;
        }
        if proposal.original.is_some() || reply.status != Status::Done {
            return Ok(reply);
        }
        // The run had no template to edit, and the user's files may still be behind the stack.
        Ok(match self.catch_up().await {
            Ok(Some(caught_up)) => caught_up.after(reply),
            Ok(None) => reply,
            Err(error) => Reply::from_error(&error).after(reply),
        })
    }

    async fn run(&self, proposal: Proposal, command: Command) -> Result<Reply> {
        let uses_stack = proposal.plan.stages().contains(&Stage::Restore);
        let sources = self.session.files.to_store(&proposal);
        let command = if uses_stack { self.with_flags(command) } else { self.app.complete(command.word("--yes")) };
        let store = self.app.store()?;
        let started_by = &self.session.survey.identity.arn;
        supervise(self.app, self.session.aws, None, Some(command), |context| {
            Run::start(context, &store, proposal, started_by, sources)
        })
        .await
    }
}

fn agrees_to_no_lock(refusal: &Problem) -> Result<bool> {
    tell(refusal);
    let question =
        "Go on without the lock (--no-lock)? A deployment of the old values would then replace the instance.";
    prompt::agrees(question, OnEnter::No)
}

/// Shows a refusal that a question follows.
pub fn tell(problem: &Problem) {
    Page::for_stderr().warning(&format!("{problem}.")).each(&problem.details, Page::indented).show();
}

pub fn planned(plan: PlanView, app: &App) -> Reply {
    let page = plan.edits.write_cdk_code(plan.write(Page::for_stdout(), app)).fitted(QUESTION_ROWS);
    Reply::new(Status::Planned, page, &Planned { plan })
}
