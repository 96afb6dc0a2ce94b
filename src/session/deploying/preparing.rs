//! From an edited template to the runs that deploy it: one for each stack that has edits in place, and the last update.

use std::collections::BTreeSet;

use anyhow::Result;

use super::review::preview_defused;
use crate::aws::Aws;
use crate::check::Rest;
use crate::inspect::{
    Baseline, Deployed, Input, Lineage, SiblingSearch, Subject, Survey, ascii_only_value, descend, full_name,
    with_characters_from,
};
use crate::judge::{Allowed, Decided, Ruling, Sender, Writes, decide_all, is_in_place, judge, pass_values_down};
use crate::plan::{
    ClearedUpdate, Consent, Draft, HeldImages, InPlacePart, Judged, Options, Plan, Proposal, Update, Workflow,
    check_status, is_locked, new_values,
};
use crate::problem::{Code, Problem};
use crate::run::{Store, read_for_update};
use crate::schema::{INSTANCE, NESTED_STACK, SCALING_GROUP, VOLUME};
use crate::secret::{Secrets, concealed};
use crate::session::planning::{Session, StackOptions};
use crate::template::{Path, Template, declarations_behind, differences, is_secret, path};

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

/// The edits in place of one stack.
pub(super) struct Part {
    lineage: Lineage,
    pub survey: Survey,
    edits: InPlacePart,
    /// The deployed template, with the characters that AWS has lost and the new one still has.
    true_text: Option<Template>,
    /// The places where the new template differs, and the parameters that get another value.
    differing: Vec<Path>,
    new: Template,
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
        check_status(&survey.stack)?;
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
        let mut parts = Vec::new();
        take_parts(&mut compared.subject, &[], &is_left_alone, &mut parts)?;
        if self.workflow == Workflow::Apply && update.is_some() && !explain_all(&parts, &differing, &self.new.template)
        {
            return Ok(None);
        }

        let rulings = judge(&compared.subject);
        let is_locked = |ruling: &Ruling| is_locked(&compared.subject, &compared.policies, ruling);
        let sender = if update.is_some() { Sender::Ourselves } else { Sender::AnotherTool(&is_locked) };
        let decided = decide_all(&rulings, &allowed, sender);
        let mut rest = Rest::new(&compared.subject, &decided, sender);
        if let Some(objection) = rest.objection.clone().filter(|_| update.is_some()) {
            let objection = objection.details(mentions_of_images(&compared.held, &decided));
            if self.workflow == Workflow::Apply && objection.code == Code::NotAllowed {
                let problem = Problem { code: Code::OtherDifferences, ..objection.without_hints() };
                return Err(problem
                    .hint("`cfn-inplace deploy` can restart or replace the resources that you name.")
                    .into());
            }
            return Err(objection.into());
        }
        rest.notes = [&compared.held.notes[..], &compared.notes, &removed_tags(survey, update.as_ref())].concat();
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
        let has_nested_parts = parts.iter().any(|part| !part.lineage.is_empty());
        let mut runs = Vec::new();
        for part in &parts {
            runs.push(self.propose(aws, store, part, &part.survey, self.starts_at_once && !has_nested_parts).await?);
        }
        if let Some((update, cleared)) = update.zip(cleared.as_ref()) {
            if runs.is_empty() || has_nested_parts {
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
        let logical_ids = Vec::from_iter(part.edits.places.iter().filter_map(|place| place.key(1).map(str::to_owned)));
        let plan =
            |facts: &_, consent: Consent| part.edits.propose(facts, self.workflow, self.options.clone(), consent);
        session.propose(&logical_ids, part.true_text.as_ref(), plan).await
    }
}

/// Finds the edits in place of a stack and of those nested in it, and makes `subject` what it is after them. A parent
/// comes first, since any update of it would give its children their old values again.
fn take_parts(
    subject: &mut Subject,
    lineage: &[String],
    is_left_alone: &dyn Fn(&str, &str) -> bool,
    parts: &mut Vec<Part>,
) -> Result<(), Problem> {
    let ([old, new], differing) = (subject.sides(), differing_places(subject));
    let Baseline::Stack(live) = &mut subject.baseline else { return Ok(()) };
    let deployed = &mut live.deployed;
    let is_left = |id: &str| is_left_alone(&full_name(lineage, id), old.kind(id));
    if let Some(edits) = InPlacePart::find(&deployed.survey, [&old, &new], is_left)? {
        let (survey, new) = (deployed.survey.clone(), new.input.template.clone());
        let true_text = with_characters_from(deployed.template.text(), new.text());
        let interim = edits.interim(deployed)?;
        (deployed.template, deployed.scope) = (interim.template, interim.scope);
        deployed.survey.stack.parameters.extend(edits.values.clone());
        parts.push(Part { lineage: lineage.to_vec(), survey, edits, true_text, differing, new });
    }
    pass_values_down(subject);
    for (id, child) in &mut subject.children {
        if let Some(nested) = &mut child.subject {
            take_parts(nested, &descend(lineage, id), is_left_alone, parts)?;
        }
    }
    Ok(())
}

fn differing_places(subject: &Subject) -> Vec<Path> {
    let [old, new] = subject.sides();
    let plain = new.input.plain_values();
    let has_other_value = |name: &&String| {
        plain.get(*name).is_none_or(|value| old.ssm_keys.get(*name).or(old.scope.parameters.get(*name)) != Some(value))
    };
    let changed = new.input.given.keys().filter(has_other_value).map(|name| path!["Parameters", name]);
    differences(&ascii_only_value(old.written()), &ascii_only_value(new.written())).into_iter().chain(changed).collect()
}

/// Whether every edit is one in place, or what brings it to a nested stack. `differing` is about the top template.
fn explain_all(parts: &[Part], differing: &[Path], top: &Template) -> bool {
    let explains = |lineage: &[String], template: &Template, path: &Path| {
        let own = parts.iter().find(|part| part.lineage == lineage);
        let children = parts.iter().filter_map(|part| part.lineage.strip_prefix(lineage)?.first());
        let mut passing = BTreeSet::new();
        for child in children.map(|id| path!["Resources", id]) {
            passing
                .extend(template.get(&child).into_iter().flat_map(|node| declarations_behind(template.value(), node)));
            passing.insert(child);
        }
        // A whole section differs if only one of the templates has it.
        let is_explained = |path: &Path| {
            own.is_some_and(|part| part.edits.covers(path))
                || is_in_place(template.value(), path)
                || passing.iter().any(|it| path.starts_with(it))
        };
        let section = template.get(path).and_then(|node| node.as_object()).filter(|_| path.key(1).is_none());
        section.map_or(is_explained(path), |names| names.keys().all(|name| is_explained(&path.join(name))))
    };
    let mut nested = parts.iter().filter(|part| !part.lineage.is_empty());
    !parts.is_empty()
        && differing.iter().all(|path| explains(&[], top, path))
        && nested.all(|part| part.differing.iter().all(|path| explains(&part.lineage, &part.new, path)))
}

/// As with `aws cloudformation deploy`, the tags that are given are all that the stack keeps.
fn removed_tags(survey: &Survey, update: Option<&Update>) -> Vec<String> {
    let given = update.and_then(|update| update.settings.tags.as_ref());
    let removed = survey.stack.tags.keys().filter(|key| given.is_some_and(|tags| !tags.contains_key(*key)));
    removed.map(|key| format!("The stack loses its tag {key}, since `--tags` does not give it.")).collect()
}

/// A flag allows only what its refusal has shown, and a replacement takes the latest AMI.
fn mentions_of_images(held: &HeldImages, decided: &[Decided]) -> Vec<String> {
    let replaced = decided.iter().filter(|it| it.is_refused() && it.ruling.is_surely_lost()).map(|it| it.ruling.name());
    let with_held_image = BTreeSet::from_iter(replaced.filter(|name| held.instances.contains(name)));
    with_held_image
        .iter()
        .map(|name| format!("The AMI of {name} has moved in SSM, and its replacement would take the latest."))
        .collect()
}
