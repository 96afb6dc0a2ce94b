//! The runs of a deployment, each as it is when its turn comes: from the first edit in place to the last update.

use anyhow::Result;

use super::parts::Part;
use super::preparing::{DeploymentRequest, Prepared, RunStart};
use crate::aws::Aws;
use crate::inspect::Survey;
use crate::plan::{ClearedUpdate, Plan, Proposal};
use crate::problem::{Code, Problem};
use crate::run::{Context, Run, Sources, Store};
use crate::secret::Secrets;
use crate::session::locking::unlock_after;

/// A run whose turn has come.
pub struct DueRun {
    pub proposal: Proposal,
    /// The run's update, if planning has only just cleared the update.
    pub cleared: Option<ClearedUpdate>,
    pub secrets: Secrets,
    /// Whether the run is one update that leaves nothing to put back.
    pub needs_no_state_file: bool,
}

impl DueRun {
    pub fn start<'a>(self, context: Context<'a>, store: &Store, started_by: &str) -> Result<Run<'a>> {
        let mut run = if self.needs_no_state_file {
            Run::start_unsaved(context, store, self.proposal, started_by)?
        } else {
            Run::start(context, store, self.proposal, started_by, Sources::default())?
        };
        run.cleared = self.cleared;
        run.secrets = self.secrets;
        Ok(run)
    }
}

pub struct Execution<'a> {
    pub aws: &'a Aws,
    pub store: &'a Store,
    pub request: &'a DeploymentRequest,
}

impl Execution<'_> {
    /// The run at `position` of the deployment, for when those before it have succeeded.
    pub async fn due_run(&self, prepared: &Prepared, position: usize) -> Result<DueRun> {
        let approved = &prepared.runs[position];
        let proposal = if position == 0 {
            approved.clone()
        } else if let Some(part) = prepared.parts.get(position) {
            self.plan_again(part, &approved.plan).await?
        } else {
            self.after_own_runs(approved).await?
        };
        let needs_no_state_file =
            prepared.cleared.as_ref().is_some_and(|update| update.child_locks.is_empty() && update.lock_lift.is_none());
        // A question may have been open for hours, so after a question the run judges the update anew.
        let cleared = if self.request.starts_at_once { prepared.cleared.clone() } else { None };
        Ok(DueRun { proposal, cleared, secrets: prepared.secrets.clone(), needs_no_state_file })
    }

    /// A run on a parent updates its nested stacks too, so each later run is planned anew, and must be as approved.
    async fn plan_again(&self, part: &Part, approved: &Plan) -> Result<Proposal> {
        let survey = Survey::read(self.aws, &part.survey.stack.id).await?;
        let proposal = self.request.propose_part(self.aws, self.store, part, &survey, RunStart::AtOnce).await?;
        if proposal.plan.changes != approved.changes {
            let message = format!("stack \"{}\" has changed since the plan was made", approved.stack.name);
            return Err(Problem::new(Code::StalePlan, message).hint("Run the same command again.").into());
        }
        Ok(proposal)
    }

    /// The last update follows this deployment's own runs, whose operations must not count as someone else's.
    async fn after_own_runs(&self, approved: &Proposal) -> Result<Proposal> {
        let mut proposal = approved.clone();
        if let Some(latest) = self.aws.latest_operation(&proposal.plan.stack.id).await?
            && latest.is_step_of_a_run("restore")
        {
            proposal.baseline.operation = Some(latest.id);
        }
        Ok(proposal)
    }

    /// With `--no-lock`, a nested stack is locked only until its parent has the new values. Returns a warning for each
    /// stack that stays locked.
    pub async fn unlock_children(&self, prepared: &Prepared) -> Vec<String> {
        let mut warnings = Vec::new();
        if !self.request.stack.no_lock || self.request.update.is_none() {
            return warnings;
        }
        for plan in prepared.nested_plans() {
            if let Err(error) = unlock_after(self.aws, plan).await {
                warnings.push(format!("The nested stack \"{}\" is still locked: {error}", plan.stack.name));
            }
        }
        warnings
    }
}
