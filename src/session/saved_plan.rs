//! A plan saved for approval. Before a run its targets are planned again, and the result must be the same.

use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::planning::Session;
use crate::files::{FileAccess, TextFile, write_atomically};
use crate::inspect::same_template;
use crate::plan::{Change, Options, Plan, Proposal, VolumeChange, Workflow, retarget};
use crate::problem::{Code, Problem};
use crate::run::{open_envelope, seal};
use crate::source::read_file;
use crate::template::Template;

const FORMAT: &str = "cfn-inplace plan";

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct SavedPlan {
    pub plan: Plan,
    /// The first event of the stack's latest operation at planning.
    pub(super) operation: Option<String>,
    /// The deployed template, with its true characters.
    template: Option<String>,
}

pub fn save_plan(path: &Path, proposal: &Proposal) -> Result<()> {
    let saved = SavedPlan::of(proposal);
    let unwritable = |error| {
        Problem::new(Code::BadFile, format!("cannot write {}: {error}", path.display()))
            .hint("Give `--plan-out` another path.")
    };
    if TextFile::read(path).is_ok_and(|file| !file.text().trim().is_empty() && !file.text().contains(FORMAT)) {
        return Err(unwritable("it is not a saved plan, and would be lost".to_owned()).into());
    }
    let sealed = seal(FORMAT, &saved)?;
    write_atomically(path, sealed.as_bytes(), FileAccess::OwnerOnly).map_err(|error| unwritable(error.to_string()))?;
    Ok(())
}

impl SavedPlan {
    pub fn of(proposal: &Proposal) -> Self {
        Self {
            plan: proposal.plan.clone(),
            operation: proposal.baseline.operation.clone(),
            template: proposal.original.as_ref().map(|original| original.text().to_owned()),
        }
    }

    pub fn read(path: &Path) -> Result<Self, Problem> {
        let file = read_file(path)?;
        open_envelope(FORMAT, file.text()).map_err(|reason| {
            Problem::new(Code::BadFile, format!("cannot use {}", path.display()))
                .detail(reason)
                .hint("Make a new plan with `--plan-out`.")
        })
    }

    pub fn template(&self) -> Result<Option<Template>> {
        Ok(self.template.as_deref().map(Template::parse).transpose()?)
    }

    /// Gives `session` the flags that the plan was made with.
    fn restore_options(&self, session: &mut Session<'_>) {
        let approved = &self.plan;
        session.stack.allow_managed_stack = !approved.owner_advice.is_empty();
        session.stack.no_lock |= approved.options.no_lock;
        session.stack.override_stack_policy =
            approved.policy.as_ref().is_some_and(|policy| policy.lifts_more_than_lock(session.survey));
        if session.stack.s3_bucket.is_none()
            && let Some(bucket) = &approved.options.bucket
        {
            session.stack.s3_bucket = Some(bucket.name.clone());
            session.stack.s3_prefix = Some(bucket.prefix.trim_end_matches('/').to_owned());
        }
    }

    /// Plans what an earlier run of this plan has left undone. That run ended with `template`.
    pub(super) async fn replan_rest(
        &self,
        session: &mut Session<'_>,
        template: Option<&Template>,
    ) -> Result<Option<Proposal>> {
        self.restore_options(session);
        let changes = retarget(session.survey, &self.plan.changes).map_err(stale)?;
        if are_all_reached(&changes) {
            return Ok(None);
        }
        let stored = session.aws.template(&self.plan.stack.id).await?;
        if !template.is_some_and(|template| same_template(&stored, template.text())) {
            return Err(stale("The stack has been deployed since.".to_owned()).into());
        }
        session.files.parameterize = self.plan.stage_edits.adds_parameters();
        let options = Options { bucket: None, ..self.plan.options.clone() };
        session.propose_resize(changes, options, template).await.map(Some)
    }

    /// Plans again from the saved targets. `None` if the targets have been reached.
    pub async fn replan(&self, session: &mut Session<'_>) -> Result<Option<Proposal>> {
        let approved = &self.plan;
        self.restore_options(session);
        let changes = retarget(session.survey, &approved.changes).map_err(stale)?;
        let options = Options { bucket: None, ..approved.options.clone() };
        let latest_operation = session.aws.latest_operation(&approved.stack.id).await?.map(|latest| latest.id);
        // A plan without a template leaves the stack alone, so no deployment outdates it.
        let deployed_since = self.template.is_some() && latest_operation != self.operation;
        let all_reached = are_all_reached(&changes);
        if deployed_since && !all_reached {
            return Err(stale("The stack has been deployed since.".to_owned()).into());
        }
        let mut template = self.template()?;
        if deployed_since {
            template = None;
        } else if changes == approved.changes {
            session.files.parameterize = approved.stage_edits.adds_parameters();
            session.approved = Some(approved.stage_edits.clone());
        }
        let proposal = if approved.workflow == Workflow::Sync {
            let logical_ids: Vec<_> = approved.servers.iter().map(|server| server.logical_id.clone()).collect();
            session.propose_sync(&logical_ids, template.as_ref()).await?
        } else {
            session.propose_resize(changes, options, template.as_ref()).await?
        };
        let fresh = &proposal.plan;
        let only_file_systems = all_reached && fresh.stage_edits.writes.is_empty();
        if fresh.changes.is_empty() || (only_file_systems && fresh.changes != approved.changes) {
            return Ok(None);
        }
        if deployed_since
            || fresh.changes != approved.changes
            || fresh.stage_edits != approved.stage_edits
            || !fresh.has_same_policy(approved)
        {
            let reason = "A volume, the stack's policy, or a value that the plan freezes has changed since.";
            return Err(stale(reason.to_owned()).into());
        }
        Ok(Some(proposal))
    }
}

fn are_all_reached(changes: &[Change]) -> bool {
    !changes.iter().filter_map(Change::volume).any(VolumeChange::is_real)
}

fn stale(reason: String) -> Problem {
    Problem::new(Code::StalePlan, "the saved plan is out of date")
        .detail(reason)
        .hint("Make a new one with `--plan-out`, and have that approved.")
}
