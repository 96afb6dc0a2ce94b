//! From an edited template to the runs that deploy it: one for each stack that has edits in place, and the last update.

use std::collections::BTreeSet;

use anyhow::Result;

use super::objection::refusal;
use super::parts::{Part, differing_places, explain_all, take_parts};
use super::review::preview_defused;
use crate::aws::Aws;
use crate::check::Rest;
use crate::inspect::{Deployed, Input, SiblingSearch, Survey};
use crate::judge::{Allowed, Decided, Ruling, Sender, Writes, decide_all, judge};
use crate::plan::{
    ClearedUpdate, Consent, Draft, Holds, Judged, Options, Plan, Proposal, Update, Workflow, check_deployable,
    is_locked, new_values,
};
use crate::problem::{Code, Problem};
use crate::run::{Store, read_for_update};
use crate::schema::{INSTANCE, NESTED_STACK, SCALING_GROUP, VOLUME};
use crate::secret::{Secrets, concealed};
use crate::session::planning::{Session, StackOptions};
use crate::template::{ascii_only, default_of, is_secret};

#[derive(Clone)]
pub struct Request {
    pub workflow: Workflow,
    /// Its given values may be `NoEcho` ones.
    pub new: Input,
    pub options: Options,
    pub stack: StackOptions,
    pub allowed: Allowed,
    /// How the rest is sent. Planning fills in its template and values. Without it, the rest is left to another tool.
    pub update: Option<Update>,
    /// Whether the first run follows with no question in between.
    pub starts_at_once: bool,
    /// What the stacks that are deployed before this one will have written.
    pub earlier: Writes,
}

pub struct Prepared {
    /// In order. Only the last can have the update.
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
        let nested = self.parts.iter().zip(&self.runs).filter(|(part, _)| !part.lineage.is_empty());
        nested.map(|(_, proposal)| &proposal.plan).filter(|plan| plan.released().next().is_some())
    }
}

impl Request {
    /// `None` if the workflow is `apply` with an update, and the template has other edits than those in place.
    pub async fn prepare(&self, aws: &Aws, store: &Store, survey: &Survey) -> Result<Option<Prepared>> {
        let names_something = !self.allowed.replacements.is_empty();
        match self.prepare_leaving(aws, store, survey, false).await {
            // A run is stricter than CloudFormation, which can modify a volume resource or replace what is named.
            Err(error) if self.workflow == Workflow::Deploy && Problem::code_of(&error) == Some(Code::Unsupported) => {
                let without_run = self.prepare_leaving(aws, store, survey, true).await;
                without_run.map_err(|other| if names_something { other } else { error })
            }
            prepared => prepared,
        }
    }

    async fn prepare_leaving(
        &self,
        aws: &Aws,
        store: &Store,
        survey: &Survey,
        leaves_what_it_may: bool,
    ) -> Result<Option<Prepared>> {
        Session::new(aws, survey).check_no_open_run(store).await?;
        check_deployable(&survey.stack, self.update.as_ref())?;
        let new = |deployed: &Deployed| self.input_for(deployed);
        let mut compared =
            read_for_update(aws, survey.clone(), new, &self.allowed, self.update.as_ref(), &self.earlier).await?;
        let (update, secrets) = self.update_for(&compared)?;
        let (parameters, deployed) = (compared.parameters()?, compared.live()?.deployed.clone());
        let differing = differing_places(&compared.subject);

        let (allowed, following) = (compared.allowed.clone(), compared.held.following.clone());
        let is_left_alone = |name: &str, kind: &str| {
            following.contains(name) || leaves_what_it_may && (kind == VOLUME || allowed.may_replace(name))
        };
        let untouched = compared.subject.clone();
        let parts = take_parts(&mut compared.subject, &compared.held, &is_left_alone)?;
        let update =
            update.map(|update| Update { follows_edits_in_place: parts.iter().any(Part::can_carry_update), ..update });
        if self.workflow == Workflow::Apply && update.is_some() && !explain_all(&parts, &differing, &self.new.template)
        {
            return Ok(None);
        }

        let rulings = judge(&compared.subject);
        let is_locked = |ruling: &Ruling| is_locked(&compared.subject, &compared.policies, ruling);
        let sender = if update.is_some() { Sender::Ourselves } else { Sender::AnotherTool(&is_locked) };
        let decided = decide_all(&rulings, &allowed, sender);
        let mut rest = Rest::new(&compared.subject, &decided, sender);
        if let Some(objection) = rest.objection.clone()
            && let Some(update) = &update
        {
            let objection = objection.details(mentions_of_images(&compared.held, &decided));
            if self.workflow == Workflow::Apply && objection.code == Code::NotAllowed {
                let problem = Problem { code: Code::OtherDifferences, ..objection.without_hints() };
                return Err(problem
                    .hint("`cfn-inplace deploy` can restart or replace the resources that you name.")
                    .into());
            }
            if self.workflow == Workflow::Apply {
                return Err(objection.into());
            }
            compared.subject = untouched;
            return Err(refusal(aws, &compared, update, &decided, objection).await?.into());
        }
        rest.held.clone_from(&compared.held.sentences);
        rest.notes =
            [compared.notes.clone(), removed_tags(survey, update.as_ref()), ignored_defaults(&deployed, &self.new)]
                .concat();
        let hidden = secrets
            .keys()
            .map(|name| format!("{name} is NoEcho, so resources that use it may change without being listed here."));
        rest.notes.extend(hidden);
        let cleared = update.as_ref().map(|update| compared.clear(&rulings, update)).transpose()?;
        rest.notes.extend(compared.stakes(&rulings).iter().filter_map(|stack| stack.note(sender)));
        let loses_an_instance = |it: &Decided| {
            it.allows_a_loss() && [INSTANCE, SCALING_GROUP, NESTED_STACK].contains(&it.ruling.kind.as_str())
        };
        let against_change_set = if decided.iter().any(loses_an_instance) {
            Some("executing one would lose an instance")
        } else if compared.has_late_lookups(&rulings) {
            Some("a nested stack gets its values from SSM only at execution, and they may move until then")
        } else {
            None
        };
        let writes = if update.is_none() { Writes::of(&compared.subject) } else { Writes::default() };
        let has_own_update = parts.is_empty() || !parts.iter().all(Part::can_carry_update);
        let mut runs = Vec::new();
        for part in &parts {
            runs.push(self.propose(aws, store, part, &part.survey, self.starts_at_once && !has_own_update).await?);
        }
        if let Some((update, cleared)) = update.zip(cleared.as_ref()) {
            if has_own_update {
                let mut alone = Draft::new(self.workflow).without_stack(survey);
                alone.baseline.operation = deployed.latest_operation.map(|operation| operation.id);
                runs.push(alone);
            }
            if let Some(last) = runs.last_mut() {
                if !parts.is_empty() {
                    preview_defused(aws, &last.plan.stack, &update, cleared, parameters).await?;
                }
                last.plan.update = Some(update);
            }
        }
        let cleared = if parts.is_empty() { cleared } else { None };
        Ok(Some(Prepared { runs, parts, rest, cleared, secrets, against_change_set, writes }))
    }

    /// An update states each value that changes, since it may be sent when the stack has other Defaults than now.
    fn input_for(&self, deployed: &Deployed) -> Result<Input, Problem> {
        if self.new.keeps_values || self.update.is_none() {
            return Ok(self.new.clone());
        }
        let given = new_values(deployed, self.new.template.value(), &self.new.given)?;
        Ok(Input { given: concealed(given), keeps_values: true, ..self.new.clone() })
    }

    /// The update as it is stored, and the values that it leaves out.
    fn update_for(&self, compared: &Judged) -> Result<(Option<Update>, Secrets)> {
        let versions = [compared.live()?.deployed.root(), self.new.template.value()];
        let is_hidden = |name: &String| versions.iter().any(|root| is_secret(&root["Parameters"][name]));
        let new = &compared.subject.new;
        let mut values = new.plain_values();
        values.retain(|name, _| !is_hidden(name));
        let mut secrets = new.given.clone();
        secrets.retain(|name, _| !values.contains_key(name));
        let update = self.update.clone().map(|update| Update {
            template: self.new.template.text().to_owned(),
            values,
            secrets: secrets.keys().cloned().collect(),
            allowed: compared.allowed.clone(),
            ..update
        });
        Ok((update, secrets))
    }

    pub(super) async fn propose(
        &self,
        aws: &Aws,
        store: &Store,
        part: &Part,
        survey: &Survey,
        starts_at_once: bool,
    ) -> Result<Proposal> {
        // What deploys a nested stack is the parent that the user has named.
        let allow_managed_stack = self.stack.allow_managed_stack || !part.lineage.is_empty();
        // A rollback of the parent would pass the old values down, so a nested stack is locked in any case.
        let no_lock = self.stack.no_lock && part.lineage.is_empty();
        let stack = StackOptions { allow_managed_stack, no_lock, ..self.stack.clone() };
        // The stacks of one family are often made from one template, and the parent deploys them all.
        let siblings = if part.lineage.is_empty() { SiblingSearch::Anew } else { SiblingSearch::Skip };
        let session = Session { stack, starts_at_once, siblings, ..Session::new(aws, survey) };
        session.check_no_open_run(store).await?;

        let plan = |facts: &_, consent: Consent| part.propose(facts, self.workflow, self.options.clone(), consent);
        session.propose(&part.logical_ids(), part.true_text.as_ref(), plan).await
    }
}

/// As with `aws cloudformation deploy`, the tags that are given are all that the stack keeps.
fn removed_tags(survey: &Survey, update: Option<&Update>) -> Vec<String> {
    let given = update.and_then(|update| update.settings.tags.as_ref());
    let removed = survey.stack.tags.keys().filter(|key| given.is_some_and(|tags| !tags.contains_key(*key)));
    removed.map(|key| format!("The stack loses its tag {key}, since `--tags` does not give it.")).collect()
}

/// As with `aws cloudformation deploy`, a parameter that is left out keeps its value.
fn ignored_defaults(deployed: &Deployed, new: &Input) -> Vec<String> {
    let mut notes = Vec::new();
    for (name, declared) in new.parameters().filter(|(name, _)| new.keeps_values && !new.given.contains_key(*name)) {
        let Some((previous, default)) = deployed.survey.stack.parameters.get(name).zip(default_of(declared)) else {
            continue;
        };
        let default = ascii_only(&default);
        let old_default = default_of(&deployed.root()["Parameters"][name]).map(|text| ascii_only(&text));
        if old_default.as_ref() != Some(&default) && ascii_only(previous) != default {
            notes.push(format!(
                "{name} has a new Default, and keeps the value that the stack has. To change it, \
                 give it in `--parameter-overrides`."
            ));
        }
    }
    notes
}

/// A flag allows only what its refusal has shown, and a replacement takes the latest AMI.
fn mentions_of_images(held: &Holds, decided: &[Decided]) -> Vec<String> {
    let replaced = decided.iter().filter(|it| it.is_refused() && it.ruling.is_surely_lost()).map(|it| it.ruling.name());
    let with_held_image = BTreeSet::from_iter(replaced.filter(|name| held.with_moved_image.contains(name)));
    with_held_image
        .iter()
        .map(|name| format!("The AMI of {name} has moved in SSM, and its replacement would take the latest."))
        .collect()
}
