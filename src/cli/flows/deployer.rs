//! Any edit of one top-level stack: show the plan, ask once, and take each of its runs to its end.

use anyhow::{Context, Result};

use super::supervising::supervise;
use crate::aws::{Aws, AwsError, ErrorKind, Identity, Stack, explain};
use crate::check::JudgedChange;
use crate::cli::ui::app::App;
use crate::cli::ui::deployment_view::DeploymentView;
use crate::cli::ui::page::{Page, warn};
use crate::cli::ui::plan_view::PlanView;
use crate::cli::ui::progress::Progress;
use crate::cli::ui::reply::{DRY_RUN, Reply, Status};
use crate::cli::ui::report;
use crate::command::Command;
use crate::inspect::Survey;
use crate::judge::Writes;
use crate::plan::{Plan, Workflow};
use crate::problem::{Code, Problem};
use crate::session::Edits;
use crate::session::deploying::{
    DeploymentRequest, Execution, PlainDeployment, Prepared, Review, delete_empty_stack, lacking_permissions,
    leave_change_set, preview_update,
};

#[derive(Clone, Copy, PartialEq)]
pub enum DeployMode {
    Execute,
    DryRun,
    LeaveChangeSet,
}

pub struct Deployer<'a> {
    app: &'a App,
    aws: &'a Aws,
    request: DeploymentRequest,
    mode: DeployMode,
    pub view: DeploymentView,
    /// What another tool's deployment of the rest will write.
    pub writes: Writes,
}

impl<'a> Deployer<'a> {
    pub fn new(
        app: &'a App,
        aws: &'a Aws,
        identity: &Identity,
        stack: &str,
        request: DeploymentRequest,
        mode: DeployMode,
    ) -> Self {
        let view = DeploymentView {
            stack: stack.to_owned(),
            account: identity.account.clone(),
            region: aws.region.clone(),
            ..DeploymentView::default()
        };
        let starts_at_once = mode == DeployMode::Execute && !app.can_ask();
        Self {
            app,
            aws,
            request: DeploymentRequest { starts_at_once, ..request },
            mode,
            view,
            writes: Writes::default(),
        }
    }

    /// For `deploy`. If the judge may not read the stack, one with nothing at stake is still deployed, as the AWS CLI would.
    pub async fn deploy(&mut self, identity: &Identity, stack: &Stack) -> Result<Reply> {
        let judged = async {
            let survey = Survey::of(self.aws, identity.clone(), stack.clone()).await?.once_cleaned_up(self.aws).await?;
            self.deploy_judged(&survey).await?.context("the deployment has no plan")
        };
        let denial = match judged.await {
            Err(error) if AwsError::kind_of(&error) == Some(ErrorKind::Denied) => error,
            reply => return reply,
        };
        let update = self.request.update.clone().unwrap_or_default();
        match PlainDeployment::of_stack(self.aws, identity, stack, &self.request.new, &update).await? {
            Some(deployment) => self.update_plainly(&deployment).await,
            None => Err(lacking_permissions(self.aws, stack, denial).await.into()),
        }
    }

    async fn update_plainly(&mut self, deployment: &PlainDeployment) -> Result<Reply> {
        self.view.rest.changes = deployment.change_set.rows.iter().map(JudgedChange::of_row).collect();
        if deployment.change_set.found_no_changes() {
            deployment.discard(self.aws).await?;
            return Ok(up_to_date(&self.view.stack));
        }
        match self.mode {
            DeployMode::DryRun => {
                deployment.discard(self.aws).await?;
                Ok(self.dry_run())
            }
            DeployMode::LeaveChangeSet => {
                let page = self.plan_page(Page::for_stdout()).blank();
                Ok(self.change_set_is_ready(page, deployment.change_set.id.clone()))
            }
            DeployMode::Execute => {
                if let Err(declined) = self.confirm() {
                    deployment.discard(self.aws).await?;
                    return Err(declined);
                }
                Ok(self.execute_plain(deployment, "deployed").await)
            }
        }
    }

    /// `None` if the workflow is `apply` with an update, and the template has other edits than those in place.
    pub async fn deploy_judged(&mut self, survey: &Survey) -> Result<Option<Reply>> {
        let Some(prepared) = self.prepare(survey).await? else { return Ok(None) };
        self.view.locked = prepared.nested_plans().map(|plan| plan.stack.name.clone()).collect();
        self.view.plans =
            prepared.runs.iter().map(|proposal| PlanView::new(&proposal.plan, Edits::default())).collect();
        self.view.rest = prepared.rest.clone();
        self.writes = prepared.writes.clone();
        if self.mode != DeployMode::Execute {
            return self.review(&prepared).await.map(Some);
        }
        if prepared.runs.is_empty() {
            return Ok(Some(self.reply_on_rest(Status::NothingToDo, self.plan_page(Page::for_stdout()))));
        }
        self.confirm()?;
        self.carry_out(&prepared, &survey.identity.arn).await.map(Some)
    }

    async fn prepare(&self, survey: &Survey) -> Result<Option<Prepared>> {
        let store = self.app.store()?;
        let preparing = self.request.prepare(self.aws, &store, survey);
        Progress::while_busy(self.app, "Comparing the stack with the template", preparing).await
    }

    fn plan_page(&self, page: Page) -> Page {
        self.view.write_plan(page, self.app, &self.request)
    }

    fn dry_run(&self) -> Reply {
        Reply::text(Status::Planned, self.plan_page(Page::for_stdout())).closing(DRY_RUN)
    }

    /// As `aws cloudformation deploy` does, `deploy` goes ahead where it cannot ask.
    fn confirm(&self) -> Result<()> {
        self.plan_page(Page::for_stderr()).blank().show();
        if self.request.workflow == Workflow::Deploy && !self.app.can_ask() {
            return Ok(());
        }
        let DeploymentView { stack, account, region, .. } = &self.view;
        self.app.confirm(&format!("Make these changes to stack \"{stack}\" ({account}, {region})?"))
    }

    async fn carry_out(&mut self, prepared: &Prepared, started_by: &str) -> Result<Reply> {
        let Self { app, aws, request, view, .. } = self;
        let store = app.store()?;
        let execution = Execution { aws, store: &store, request };
        let mut so_far = Reply::empty(Status::NothingToDo);
        for position in 0..prepared.runs.len() {
            let due = match execution.due_run(prepared, position).await {
                Ok(due) => due,
                Err(error) => return Ok(Reply::from_error(&error).after(so_far)),
            };
            let supervising = supervise(app, aws, None, None, |context| {
                let run = due.start(context, &store, started_by)?;
                view.runs.push(run.state.id.clone());
                Ok(run)
            });
            let reply = supervising.await.unwrap_or_else(|error| Reply::from_error(&error));
            let has_succeeded = reply.status.exit_code() == 0;
            so_far = reply.after(so_far);
            if !has_succeeded {
                return Ok(so_far);
            }
        }
        if request.update.is_none() {
            return Ok(self.reply_on_rest(Status::Done, Page::for_stdout().blank()).after(so_far));
        }
        warn(execution.unlock_children(prepared).await);
        Ok(so_far)
    }

    /// Says whether another tool may deploy the rest. If so, the reply has `status`.
    fn reply_on_rest(&self, status: Status, page: Page) -> Reply {
        let DeploymentView { stack, rest, .. } = &self.view;
        if let Some(objection) = &rest.objection {
            let message = format!("the rest is not safe to deploy to stack \"{stack}\"");
            return Reply::text(Status::Refused, page).with_problems([Problem { message, ..objection.clone() }]);
        }
        let unjudged = Vec::from_iter(rest.unjudged().map(JudgedChange::name)).join(", ");
        let mut safe = format!("Deploying the rest to stack \"{stack}\" keeps every instance and all data.");
        if !unjudged.is_empty() {
            safe += &format!(" These were not judged: {unjudged}.");
        } else if !rest.allowed.is_empty() {
            safe += " The only exceptions are those that your flags allow.";
        }
        let needed = Vec::from_iter(rest.needed_values.iter().map(|(name, value)| format!("{name}={value}")));
        let page = page.paragraph(&safe).section("But only if your deployer passes or keeps these values", &needed);
        Reply::text(status, page)
    }

    /// For a dry run, and for `--no-execute-changeset`.
    async fn review(&mut self, prepared: &Prepared) -> Result<Reply> {
        let page = self.plan_page(Page::for_stdout()).blank();
        let last_plan = prepared.runs.last().map(|last| &last.plan);
        let Some(Plan { stack, update: Some(update), .. }) = last_plan else {
            return Ok(self.reply_on_rest(Status::Planned, page).closing(DRY_RUN));
        };
        if self.mode != DeployMode::LeaveChangeSet {
            if let Some(cleared) = &prepared.cleared
                && !preview_update(self.aws, stack, update, cleared).await?
            {
                return Ok(up_to_date(&stack.name));
            }
            return Ok(Reply::text(Status::Planned, page).closing(DRY_RUN));
        }
        let Some(cleared) = &prepared.cleared else {
            return Ok(no_change_set(page, "a change set cannot make the edits in place"));
        };
        if let Some(objection) = prepared.against_change_set {
            let has_changes = preview_update(self.aws, stack, update, cleared).await?;
            return Ok(if has_changes { no_change_set(page, objection) } else { up_to_date(&stack.name) });
        }
        Ok(match leave_change_set(self.aws, stack, update, cleared).await? {
            Review::NoChanges => up_to_date(&stack.name),
            Review::Left(id) => self.change_set_is_ready(page, id),
            Review::NeedsGuard => {
                no_change_set(page, "only a stack policy makes this update safe, and a change set carries none")
            }
        })
    }

    /// Scripts take the last word for the ARN.
    fn change_set_is_ready(&mut self, page: Page, id: String) -> Reply {
        let command =
            self.app.complete(Command::aws("cloudformation describe-change-set")).option("--change-set-name", &id);
        self.view.change_set = Some(id);
        Reply::text(Status::Planned, page.paragraph("The change set is ready. To review it:").command(&command))
    }

    /// `empty` is the stack that a failed creation has left.
    pub async fn create(&mut self, identity: &Identity, empty: Option<&Stack>) -> Result<Reply> {
        let new = self.request.new.clone();
        let update = self.request.update.clone().unwrap_or_default();
        self.view.creates = true;
        self.view.rest.changes = PlainDeployment::additions(&new, self.aws.region.as_str());
        if empty.is_some() {
            let note = "An earlier creation was rolled back. Its empty stack is deleted first.";
            self.view.rest.notes.push(note.to_owned());
        }
        match self.mode {
            DeployMode::DryRun => return Ok(self.dry_run()),
            DeployMode::Execute => self.confirm()?,
            DeployMode::LeaveChangeSet if empty.is_some() => return Err(empty_stack_is_in_the_way().into()),
            DeployMode::LeaveChangeSet => {}
        }
        if let Some(empty) = empty {
            delete_empty_stack(self.aws, empty).await?;
        }
        let creation = match PlainDeployment::of_new_stack(self.aws, identity, &self.view.stack, &new, &update).await {
            Err(error) if empty.is_some() => {
                let problem = explain(&error).detail("The empty stack of the earlier creation has been deleted.");
                return Ok(Reply::empty(Status::Failed).with_problems([problem]));
            }
            creation => creation?,
        };
        if self.mode == DeployMode::LeaveChangeSet {
            let page = self.plan_page(Page::for_stdout()).blank();
            return Ok(self.change_set_is_ready(page, creation.change_set.id));
        }
        Ok(self.execute_plain(&creation, "created").await)
    }

    /// `outcome` is the word for the stack after a success: "deployed" or "created".
    async fn execute_plain(&self, deployment: &PlainDeployment, outcome: &str) -> Reply {
        let progress = Progress::new(self.app);
        progress.speak_of(Workflow::Deploy);
        let executed = deployment.execute(self.aws, &progress).await;
        progress.stop();
        match executed {
            Ok(()) => Reply::text(
                Status::Done,
                Page::for_stdout().paragraph(&format!("Done. Stack \"{}\" is {outcome}.", self.view.stack)),
            ),
            Err(error) => Reply::empty(Status::Failed).with_problems([explain(&error)]),
        }
    }
}

fn up_to_date(stack: &str) -> Reply {
    Reply::nothing_to_do(&report::up_to_date(stack))
}

fn no_change_set(page: Page, why: &str) -> Reply {
    let problem = Problem::new(Code::Unsupported, format!("no change set was left, since {why}")).hint(
        "Run the command without `--no-execute-changeset` to deploy the template, or with `--dry-run` to review it.",
    );
    Reply::text(Status::Refused, page).with_problems([problem]).closing("Nothing was changed.")
}

fn empty_stack_is_in_the_way() -> Problem {
    let message = "no change set was left, since the empty stack of an earlier creation is in the way";
    Problem::new(Code::StackBroken, message)
        .hint("Run the command without `--no-execute-changeset`. It then deletes that stack, and creates it again.")
}
