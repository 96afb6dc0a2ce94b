//! From an edited template to its runs: one for each stack that has edits in place, and the last update.

use std::collections::BTreeMap;

use anyhow::Result;

use super::notes::{hidden_changes, ignored_defaults, removed_tags};
use super::objection::{mentions_of_images, refusal_of_apply, refusal_of_deploy};
use super::parts::{Part, differing_places, has_only_edits_in_place, take_parts};
use super::review::preview_defused;
use crate::aws::Aws;
use crate::check::Rest;
use crate::inspect::{Deployed, Input, SiblingSearch, Subject, Survey};
use crate::judge::{Allowed, Decided, Ruling, Sender, Writes, decide_all, judge};
use crate::plan::{
    ClearedUpdate, Consent, Draft, Judged, Options, Plan, Proposal, Update, Workflow, check_deployable, is_locked,
    new_values,
};
use crate::problem::{Code, Problem};
use crate::run::{Store, read_for_update};
use crate::schema::{INSTANCE, NESTED_STACK, SCALING_GROUP, VOLUME};
use crate::secret::{Secret, Secrets, concealed};
use crate::session::planning::Session;
use crate::session::stack_options::StackOptions;
use crate::template::{Path, is_secret};

#[derive(Clone)]
pub struct DeploymentRequest {
    pub workflow: Workflow,
    /// The edited template with its given values, which may be `NoEcho` ones.
    pub new: Input,
    pub options: Options,
    pub stack: StackOptions,
    pub allowed: Allowed,
    /// How the rest is sent. Planning fills in the template and values. `None` leaves the rest to another tool.
    pub update: Option<Update>,
    /// Whether the first run follows with no question in between.
    pub starts_at_once: bool,
    /// What the stacks that are deployed before this one will have written.
    pub earlier: Writes,
}

pub struct Prepared {
    /// In order. Only the last run can have the update.
    pub runs: Vec<Proposal>,
    /// What each of the first runs was made from.
    pub(super) parts: Vec<Part>,
    pub rest: Rest,
    /// The update, if no run comes before it.
    pub cleared: Option<ClearedUpdate>,
    /// The `NoEcho` values that were given.
    pub secrets: Secrets,
    /// Why no change set may be left for the update, if none may.
    pub against_change_set: Option<&'static str>,
    /// What another tool's deployment of the rest will write.
    pub writes: Writes,
}

impl Prepared {
    /// The plans that take an instance out of a nested stack.
    pub fn nested_plans(&self) -> impl Iterator<Item = &Plan> {
        let nested = self.parts.iter().zip(&self.runs).filter(|(part, _)| part.is_nested());
        nested.map(|(_, proposal)| &proposal.plan).filter(|plan| plan.released().next().is_some())
    }
}

/// Which of the edits that look like edits in place get a run.
#[derive(Clone, Copy, PartialEq)]
enum RunsFor {
    EveryEdit,
    /// The last update gets the volume resources, and the resources that the user lets be replaced.
    WhatCloudFormationCannotDo,
}

/// When a run starts, once it is planned.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RunStart {
    AtOnce,
    Later,
}

/// An edit that has been split into its parts in place and the rest.
struct SplitEdit {
    parts: Vec<Part>,
    /// The family as it will be after the parts, beside the new template. What differs there is the rest.
    judged: Judged,
    /// `None` if the rest is left to another tool.
    update: Option<Update>,
    /// The `NoEcho` values, which `update` leaves out.
    secrets: Secrets,
    before_parts: BeforeParts,
}

/// The family as it is deployed now.
struct BeforeParts {
    subject: Subject,
    deployed: Deployed,
    /// What an update of the top stack would pass.
    parameters: BTreeMap<String, Option<Secret>>,
    /// The places where the new template of the top stack differs.
    differing: Vec<Path>,
}

impl SplitEdit {
    /// Whether the last update needs a run of its own, since it cannot be a step of the last part's run.
    fn needs_run_for_update(&self) -> bool {
        self.parts.is_empty() || !self.parts.iter().all(Part::can_carry_update)
    }
}

impl DeploymentRequest {
    /// `None` if the workflow is `apply` with an update, and the template has other edits than those in place.
    pub async fn prepare(&self, aws: &Aws, store: &Store, survey: &Survey) -> Result<Option<Prepared>> {
        let is_unsupported = |error: &anyhow::Error| Problem::code_of(error) == Some(Code::Unsupported);
        let unsupported = match self.prepare_with(RunsFor::EveryEdit, aws, store, survey).await {
            Err(error) if self.workflow == Workflow::Deploy && is_unsupported(&error) => error,
            prepared => return prepared,
        };
        // A run is stricter than CloudFormation, which can modify a volume resource or replace what is named.
        match self.prepare_with(RunsFor::WhatCloudFormationCannotDo, aws, store, survey).await {
            // A user who has named no replacement is told why no run can make the edit.
            Err(_) if self.allowed.replacements.is_empty() => Err(unsupported),
            prepared => prepared,
        }
    }

    async fn prepare_with(
        &self,
        runs_for: RunsFor,
        aws: &Aws,
        store: &Store,
        survey: &Survey,
    ) -> Result<Option<Prepared>> {
        Session::new(aws, survey).check_no_open_run(store).await?;
        check_deployable(&survey.stack, self.update.as_ref())?;
        let split = self.read_and_split(aws, survey, runs_for).await?;
        if self.workflow == Workflow::Apply
            && split.update.is_some()
            && !has_only_edits_in_place(&split.parts, &split.before_parts.differing, &self.new.template)
        {
            return Ok(None);
        }

        let judged = &split.judged;
        let rulings = judge(&judged.subject);
        let is_locked = |ruling: &Ruling| is_locked(&judged.subject, &judged.policies, ruling);
        let sender = if split.update.is_some() { Sender::Ourselves } else { Sender::AnotherTool(&is_locked) };
        let decided = decide_all(&rulings, &judged.allowed, sender);
        let mut rest = Rest::new(&judged.subject, &decided, sender);
        // An objection to another tool's deployment stops none of the edits in place, and is only reported.
        if let Some(objection) = &rest.objection
            && let Some(update) = &split.update
        {
            let objection = objection.clone().details(mentions_of_images(&judged.held, &decided));
            if self.workflow == Workflow::Apply {
                return Err(refusal_of_apply(objection).into());
            }
            let as_deployed = Judged { subject: split.before_parts.subject, ..split.judged };
            return Err(refusal_of_deploy(aws, &as_deployed, update, &decided, objection).await?.into());
        }
        rest.held.clone_from(&judged.held.sentences);
        rest.notes = self.notes(&split, survey);
        rest.notes.extend(judged.stakes(&rulings).iter().filter_map(|stack| stack.note(sender)));
        let cleared = split.update.as_ref().map(|update| judged.clear(&rulings, update)).transpose()?;

        let mut runs = self.propose_parts(aws, store, &split).await?;
        if let Some(cleared) = &cleared {
            self.add_last_update(aws, survey, &split, cleared, &mut runs).await?;
        }
        Ok(Some(Prepared {
            runs,
            rest,
            cleared: if split.parts.is_empty() { cleared } else { None },
            against_change_set: reason_against_change_set(judged, &rulings, &decided),
            writes: if split.update.is_none() { Writes::of(&judged.subject) } else { Writes::default() },
            parts: split.parts,
            secrets: split.secrets,
        }))
    }

    /// Reads the stack with those that are nested in it, and takes the edits in place out of the whole edit.
    async fn read_and_split(&self, aws: &Aws, survey: &Survey, runs_for: RunsFor) -> Result<SplitEdit> {
        let new = |deployed: &Deployed| self.input_for(deployed);
        let mut judged =
            read_for_update(aws, survey.clone(), new, &self.allowed, self.update.as_ref(), &self.earlier).await?;
        let (mut update, secrets) = self.update_and_secrets(&judged)?;
        let before_parts = BeforeParts {
            subject: judged.subject.clone(),
            deployed: judged.live()?.deployed.clone(),
            parameters: judged.parameters()?,
            differing: differing_places(&judged.subject),
        };

        let Judged { subject, allowed, held, .. } = &mut judged;
        let is_left_alone = |name: &str, kind: &str| {
            let cloudformation_can_do_it = || kind == VOLUME || allowed.may_replace(name);
            held.following.contains(name)
                || (runs_for == RunsFor::WhatCloudFormationCannotDo && cloudformation_can_do_it())
        };
        let parts = take_parts(subject, held, &is_left_alone)?;
        if let Some(update) = &mut update {
            update.follows_edits_in_place = parts.iter().any(Part::can_carry_update);
        }
        Ok(SplitEdit { parts, judged, update, secrets, before_parts })
    }

    /// An update states each value that changes, since the stack may have other Defaults when the update is sent.
    fn input_for(&self, deployed: &Deployed) -> Result<Input, Problem> {
        if self.new.keeps_values || self.update.is_none() {
            return Ok(self.new.clone());
        }
        let given = new_values(deployed, self.new.template.value(), &self.new.given)?;
        Ok(Input { given: concealed(given), keeps_values: true, ..self.new.clone() })
    }

    /// The update as it is stored, and the `NoEcho` values that the stored update leaves out.
    fn update_and_secrets(&self, judged: &Judged) -> Result<(Option<Update>, Secrets)> {
        let versions = [judged.live()?.deployed.root(), self.new.template.value()];
        let is_hidden = |name: &String| versions.iter().any(|root| is_secret(&root["Parameters"][name]));
        let new = &judged.subject.new;
        let mut values = new.plain_values();
        values.retain(|name, _| !is_hidden(name));
        let mut secrets = new.given.clone();
        secrets.retain(|name, _| !values.contains_key(name));
        let update = self.update.clone().map(|update| Update {
            template: self.new.template.text().to_owned(),
            values,
            secrets: secrets.keys().cloned().collect(),
            allowed: judged.allowed.clone(),
            ..update
        });
        Ok((update, secrets))
    }

    fn notes(&self, split: &SplitEdit, survey: &Survey) -> Vec<String> {
        let mut notes = split.judged.notes.clone();
        if let Some(update) = &split.update {
            notes.extend(removed_tags(survey, update));
        }
        notes.extend(ignored_defaults(&split.before_parts.deployed, &self.new));
        notes.extend(hidden_changes(&split.secrets));
        notes
    }

    async fn propose_parts(&self, aws: &Aws, store: &Store, split: &SplitEdit) -> Result<Vec<Proposal>> {
        let start =
            if self.starts_at_once && !split.needs_run_for_update() { RunStart::AtOnce } else { RunStart::Later };
        let mut runs = Vec::new();
        for part in &split.parts {
            runs.push(self.propose_part(aws, store, part, &part.survey, start).await?);
        }
        Ok(runs)
    }

    pub(super) async fn propose_part(
        &self,
        aws: &Aws,
        store: &Store,
        part: &Part,
        survey: &Survey,
        start: RunStart,
    ) -> Result<Proposal> {
        let mut session = Session::new(aws, survey);
        session.stack = self.stack.clone();
        session.starts_at_once = start == RunStart::AtOnce;
        if part.is_nested() {
            // What deploys a nested stack is the parent that the user has named.
            session.stack.allow_managed_stack = true;
            // A rollback of the parent would pass the old values down, so a nested stack is locked in any case.
            session.stack.no_lock = false;
            // The stacks of one family are often made from one template, and the parent deploys them all.
            session.siblings = SiblingSearch::Skip;
        }
        session.check_no_open_run(store).await?;

        let planner = |facts: &_, consent: Consent| part.propose(facts, self.workflow, self.options.clone(), consent);
        session.read_and_plan(&part.logical_ids(), part.true_text.as_ref(), planner).await
    }

    /// Makes the update the last step of `runs`.
    async fn add_last_update(
        &self,
        aws: &Aws,
        survey: &Survey,
        split: &SplitEdit,
        cleared: &ClearedUpdate,
        runs: &mut Vec<Proposal>,
    ) -> Result<()> {
        let Some(update) = &split.update else { return Ok(()) };
        let BeforeParts { deployed, parameters, .. } = &split.before_parts;
        if split.needs_run_for_update() {
            let mut alone = Draft::new(self.workflow).without_stack(survey);
            alone.baseline.operation = deployed.latest_operation.as_ref().map(|operation| operation.id.clone());
            runs.push(alone);
        }
        if let Some(last) = runs.last_mut() {
            if !split.parts.is_empty() {
                preview_defused(aws, &last.plan.stack, update, cleared, parameters.clone()).await?;
            }
            last.plan.update = Some(update.clone());
        }
        Ok(())
    }
}

fn reason_against_change_set(judged: &Judged, rulings: &[Ruling], decided: &[Decided]) -> Option<&'static str> {
    let loses_an_instance = |decided: &Decided| {
        decided.allows_a_loss() && [INSTANCE, SCALING_GROUP, NESTED_STACK].contains(&decided.ruling.kind.as_str())
    };
    if decided.iter().any(loses_an_instance) {
        Some("executing one would lose an instance")
    } else if judged.has_late_lookups(rulings) {
        Some("a nested stack gets its values from SSM only at execution, and they may move until then")
    } else {
        None
    }
}
