//! One stack operation: render it, preview it, pass it through the gate, send it and follow it.

use anyhow::{Context as _, Result};

use super::gate::{Gate, Verdict};
use super::{Run, Step, preview};
use crate::aws::{ChangeSet, Effect, ErrorKind, Submission};
use crate::digest::digest;
use crate::inspect::Gaps;
use crate::plan::{Outcome, Stage, TRIAL_ID};
use crate::problem::{Code, Problem};
use crate::template::Template;

/// How often a change set that someone deletes is made again.
const PREVIEWS: usize = 3;

/// A change set that is ready, and what it was made from.
pub(super) struct Previewed {
    pub change_set: ChangeSet,
    submission: Submission,
}

/// A change set that was created ahead of its step.
pub(super) struct EarlyPreview {
    stage: Stage,
    outcome: Outcome,
    id: String,
    /// Until it has been seen once, its absence may only be a read that lags.
    is_new: bool,
}

impl Run<'_> {
    pub(super) fn render(&self, stage: Stage, outcome: &Outcome) -> Result<Template> {
        let original = self.original.as_ref().context("the run has no template")?;
        Ok(self.state.plan.recipe.render(original, stage, outcome, &self.state.marker)?)
    }

    /// Saves the stage beside the state file, uploads it if it is large, and returns what to send.
    pub(super) async fn stage(&mut self, stage: Stage, outcome: &Outcome) -> Result<Submission> {
        let template = self.render(stage, outcome)?;
        self.checkpoints.write_template(stage.name(), &template)?;
        let fingerprint = digest(template.text());
        if preview::needs_upload(&template) && self.state.uploads.get(&stage) != Some(&fingerprint) {
            self.state.uploads.insert(stage, String::new());
            self.save()?;
            preview::upload(self.aws, &self.state.plan, &self.state.id, stage.name(), &template).await?;
            self.state.uploads.insert(stage, fingerprint);
        }
        let plan = &self.state.plan;
        let values = plan.recipe.parameter_values(stage, outcome);
        let mut submission = preview::submission(plan, &self.state.id, stage.name(), &template, &values);
        let ids = plan.released().map(|server| (server.logical_id.clone(), server.instance_id.clone()));
        submission.imports = match stage {
            Stage::Import => ids.collect(),
            Stage::Trial => {
                let twin = ids.filter(|(id, _)| plan.recipe.released.first() == Some(id));
                twin.map(|(_, instance_id)| (TRIAL_ID.to_owned(), instance_id)).collect()
            }
            _ => submission.imports,
        };
        Ok(submission)
    }

    /// A name that has never been used, and is on disk before it is.
    pub(super) fn new_name(&mut self, stage: Stage) -> Result<String> {
        self.state.attempts += 1;
        self.save()?;
        Ok(format!("{}{}-{}", self.state.prefix(), stage.name(), self.state.attempts))
    }

    /// Starts the preview of a later step, to be ready when that step comes.
    pub(super) async fn preview_early(&mut self, stage: Stage, outcome: &Outcome) -> Result<()> {
        let submission = self.stage(stage, outcome).await?;
        let name = self.new_name(stage)?;
        let id = preview::create(self.aws, &name, &submission).await.map_err(preview::rejected)?;
        self.early_preview = Some(EarlyPreview { stage, outcome: outcome.clone(), id, is_new: true });
        Ok(())
    }

    /// Passes the import that the plan intends through the gate, and keeps its change set for later.
    pub(super) async fn gate_import(&mut self) -> Result<()> {
        let (stage, outcome) = (Stage::Import, self.state.plan.intended());
        let Previewed { change_set, .. } = self.preview(stage, &outcome).await?;
        if change_set.status != "CREATE_COMPLETE" {
            return Err(preview::failed(stage.name(), &change_set).into());
        }
        Gate::new(&self.state.plan, stage, &outcome).judge(&change_set)?;
        self.early_preview = Some(EarlyPreview { stage, outcome, id: change_set.id, is_new: false });
        Ok(())
    }

    async fn preview(&mut self, stage: Stage, outcome: &Outcome) -> Result<Previewed> {
        self.detail("previewing");
        let submission = self.stage(stage, outcome).await?;
        for _ in 0..PREVIEWS {
            if self.early_preview.as_ref().is_none_or(|early| early.stage != stage || early.outcome != *outcome) {
                self.preview_early(stage, outcome).await?;
            }
            let Some(EarlyPreview { id, is_new, .. }) = self.early_preview.take() else { continue };
            if let Some(change_set) = preview::ready(self.aws, &submission.stack_id, &id, is_new).await? {
                return Ok(Previewed { change_set, submission });
            }
        }
        Err(deleted_repeatedly().into())
    }

    pub(super) async fn deploy(&mut self, step: Step) -> Result<()> {
        let stage = step.stage().context("the step has no template")?;
        self.recheck(stage).await?;
        for _ in 0..PREVIEWS {
            let sent = match self.preview(stage, &self.state.outcome.clone()).await {
                Ok(previewed) => self.send(step, stage, &previewed).await,
                Err(error) => Err(error),
            };
            match sent {
                Ok(true) => return self.follow(step).await,
                // What went wrong may only be that the stack has moved on, by this run's doing or another's.
                _ if self.has_news().await? => return Ok(()),
                Ok(false) => {}
                Err(error) => return Err(error),
            }
        }
        Err(deleted_repeatedly().into())
    }

    /// Returns whether the operation was started. If it was not, the preview is out of date.
    async fn send(&mut self, step: Step, stage: Stage, previewed: &Previewed) -> Result<bool> {
        let Previewed { change_set, submission } = previewed;
        let verdict = self.judge(stage, change_set).await;
        if !matches!(verdict, Ok(Some(Verdict::Safe))) {
            Gaps::default().tolerate(self.aws.delete_change_set(&submission.stack_id, &change_set.id).await, "")?;
        }
        let Some(verdict) = verdict? else { return Ok(false) };
        if self.has_news().await? {
            return Ok(false);
        }
        self.stop_if_asked()?;
        let earlier = self.state.in_flight.replace(step);
        let token = &change_set.name;
        self.state.tokens.insert(token.clone());
        self.state.executing = Some(change_set.id.clone());
        self.save()?;
        let modifies_volumes = self.state.plan.recipe.updated_volumes(stage, &self.state.outcome).next().is_some();
        let effect = if modifies_volumes { Effect::Irreversible } else { Effect::Reversible };
        let reply = if verdict == Verdict::Safe {
            self.aws.execute_change_set(&submission.stack_id, &change_set.id, token, effect).await
        } else {
            self.detail("updating under a policy that forbids any replacement");
            let original = self.original.as_ref().context("the run has no template")?;
            let guard = self.state.plan.guard(original.value(), stage, &self.state.outcome);
            self.aws.update_under_policy(submission, &guard, token, effect).await
        };
        match reply {
            Ok(()) => Ok(true),
            Err(error) if error.is_refusal() || error.kind == ErrorKind::Withheld => {
                self.state.in_flight = earlier;
                self.save()?;
                if error.code.contains("ChangeSet") { Ok(false) } else { Err(preview::rejected(error)) }
            }
            Err(error) => Err(error.into()),
        }
    }

    /// `None` asks for another preview.
    async fn judge(&mut self, stage: Stage, change_set: &ChangeSet) -> Result<Option<Verdict>> {
        if stage == Stage::Restore && self.keep_what_has_moved(change_set) {
            return Ok(None);
        }
        if change_set.status != "CREATE_COMPLETE" {
            return Err(preview::failed(stage.name(), change_set).into());
        }
        let gate = Gate::new(&self.state.plan, stage, &self.state.outcome);
        let verdict = gate.judge(change_set)?;
        if stage == Stage::Protect {
            let detailed = self.aws.change_set(&self.state.plan.stack.id, &change_set.id, true).await;
            gate.check_values(&Gaps::default().tolerate(detailed, "")?.flatten().unwrap_or_default())?;
        }
        Ok(Some(verdict))
    }
}

fn deleted_repeatedly() -> Problem {
    Problem::new(Code::RequestRejected, "the change set keeps being deleted or outdated")
        .hint("Stop whatever else is working on the stack, then try again.")
}
