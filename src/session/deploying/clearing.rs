//! From the comparison of a stack with the user's template to the update that may be sent.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result};
use serde_json::Value;

use super::family::{Lineage, family, full_name, with_full_names};
use super::images::HeldImages;
use super::locks::LockInTheWay;
use super::rest::{Rest, Sender};
use super::unseen::has_unversioned_reference;
use crate::aws::{Aws, StackResource};
use crate::check::{CheckReport, Live, Subject};
use crate::diff::{Assumption, Comparison, Input, ResourceAction, Values};
use crate::inspect::{Deployed, Survey, ascii_only_value};
use crate::plan::{Allowed, ClearedUpdate, Policy, Starts, Update, check_secrets, check_status};
use crate::problem::{Code, Problem};
use crate::run::{Run, check_can_be_sent, drive, read_policy};
use crate::schema::{INSTANCE, SCALING_GROUP, VOLUME_ATTACHMENT, has_something_to_lose};
use crate::session::checking::against_stack;
use crate::template::mappings::BLOCK_DEVICE_MAPPINGS;
use crate::template::{Template, differences, path};

/// A stack, and the user's template as it would be sent.
pub struct Compared {
    pub subject: Subject,
    /// With full names.
    pub allowed: Allowed,
    pub held: HeldImages,
    pub policy: Policy,
    /// By stack id. They are read only if the user has allowed a loss, since only then can a lock be in the way.
    pub nested_policies: BTreeMap<String, Policy>,
    /// What could not be read.
    pub notes: Vec<String>,
}

impl Compared {
    /// Without an `update`, another tool sends the template, and so no AMI is held.
    pub async fn read(
        aws: &Aws,
        survey: Survey,
        new: impl FnOnce(&Deployed) -> Result<Input, Problem>,
        allowed: &Allowed,
        update: Option<&Update>,
    ) -> Result<Self> {
        let (id, mut report) = (survey.stack.id.clone(), CheckReport::default());
        let (mut subject, policy) =
            tokio::try_join!(against_stack(aws, survey, new, &mut report), async { Ok(read_policy(aws, &id).await?) })?;
        let allowed = with_full_names(allowed, &subject);
        let held = update.map(|update| HeldImages::hold(&mut subject, &allowed, update.bucket.as_ref())).transpose()?;
        let mut nested_policies = BTreeMap::new();
        if !allowed.replacements.is_empty() {
            for (_, _, live) in family(&subject).into_iter().skip(1) {
                let id = &live.deployed.survey.stack.id;
                nested_policies.insert(id.clone(), read_policy(aws, id).await?);
            }
        }
        Ok(Self { subject, allowed, held: held.unwrap_or_default(), policy, nested_policies, notes: report.notes })
    }

    pub fn live(&self) -> Result<&Live> {
        self.subject.live().context("the stack was not read")
    }

    /// A parameter that is new and not given is left out, so that it takes its `Default`.
    pub fn parameters(&self) -> Result<BTreeMap<String, Option<String>>> {
        let (new, previous) = (&self.subject.new, &self.live()?.deployed.survey.stack.parameters);
        let declared = new.parameters().map(|(name, _)| name);
        let sent = declared.filter(|name| new.given.contains_key(*name) || previous.contains_key(*name));
        Ok(sent.map(|name| (name.clone(), new.given.get(name).cloned())).collect())
    }

    pub fn clear(&self, rest: &Rest, update: &Update) -> Result<ClearedUpdate> {
        if let Some(objection) = &rest.objection {
            return Err(objection.clone().into());
        }
        let (template, allowed, deployed) = (&self.subject.new.template, &self.allowed, &self.live()?.deployed);
        let (survey, [old, new]) = (&deployed.survey, self.subject.sides());
        check_can_be_sent(update, template)?;
        let comparison = Comparison::new(&old, &new, Some(survey), Assumption::Likely);
        let action_on = |id: &str| {
            let mut own = rest.changes.iter().filter(|change| change.origin.nested_in.is_empty());
            own.find(|change| change.resource == id).map(|change| change.action)
        };
        let is_retagged = update.settings.tags.as_ref().is_some_and(|tags| *tags != survey.stack.tags);
        check_secrets(deployed, |id| !allowed.may_restart(id) && (is_retagged || action_on(id).is_some()))?;

        let may_go = |id: &str, kind: &str| match kind {
            // It follows its instance or its volume, unless a finding has asked for its own name.
            VOLUME_ATTACHMENT => matches!(action_on(id), Some(ResourceAction::Replace | ResourceAction::Remove)),
            SCALING_GROUP if action_on(id) != Some(ResourceAction::Remove) => allowed.may_restart(id),
            _ => allowed.may_replace(id),
        };
        let kept = survey.resources.iter().filter(|(id, it)| has_something_to_lose(&it.kind) && !may_go(id, &it.kind));
        let kept: BTreeSet<_> = kept.map(|(id, _)| id.clone()).collect();
        let is_doubted = |id: &&String| rest.has_macros() || rest.doubts.iter().any(|finding| finding.resource == **id);
        let doubted: BTreeSet<_> = kept.iter().filter(is_doubted).cloned().collect();
        let instances = || kept.iter().filter(|id| old.kind(id) == INSTANCE || survey.instances.contains_key(*id));
        // The comparison has passed them, so no other key of the mappings differs.
        let has_other_mappings = |id: &&String| {
            let [before, after] = comparison.values(id, &path![BLOCK_DEVICE_MAPPINGS]);
            before != after && !doubted.contains(*id)
        };
        let may_move = has_unversioned_reference(template);
        let is_lifted = |(id, resource): (&String, &StackResource)| {
            !kept.contains(id) && self.policy.lock.covers(id, &resource.kind)
        };
        let lifts_lock = survey.resources.iter().any(is_lifted);
        Ok(ClearedUpdate {
            template: template.clone(),
            nested_templates: self.held.nested_templates.clone(),
            parameters: self.parameters()?,
            resources: survey.resources.clone(),
            uninterrupted: instances().filter(|id| !allowed.may_restart(id)).cloned().collect(),
            starts: self.starts(),
            rewritten: kept.iter().flat_map(|id| rewritten(id, [old.resource(id), new.resource(id)])).collect(),
            changing_deletion: instances().filter(has_other_mappings).cloned().collect(),
            is_always_guarded: lifts_lock || !doubted.is_empty() || may_move && !kept.is_empty(),
            policy: self.policy.clone(),
            lock_lifts: self
                .locks_in_the_way(rest)
                .iter()
                .map(LockInTheWay::lift)
                .filter_map(Result::transpose)
                .collect::<Result<_, _>>()?,
            doubted,
            kept,
        })
    }

    pub fn locks_in_the_way<'a>(&'a self, rest: &'a Rest) -> Vec<LockInTheWay<'a>> {
        let in_one_stack = |(lineage, _, live): (Lineage, _, &'a Live)| {
            let survey = &live.deployed.survey;
            let policy = self.nested_policies.get(&survey.stack.id).unwrap_or(&self.policy);
            LockInTheWay::find(survey, policy, &lineage, rest, &self.allowed)
        };
        if self.allowed.replacements.is_empty() {
            return Vec::new();
        }
        family(&self.subject).into_iter().filter_map(in_one_stack).collect()
    }

    fn starts(&self) -> Starts {
        let mut starts = Starts::new();
        for (lineage, _, live) in family(&self.subject) {
            if (1..=lineage.len()).any(|depth| self.allowed.may_replace(&lineage[..depth].join("/"))) {
                continue;
            }
            let instances = live.deployed.survey.instances.iter().filter(|(_, instance)| instance.is_alive());
            let spared = instances.filter(|(id, _)| !self.allowed.may_restart(&full_name(&lineage, id)));
            starts.extend(spared.map(|(_, instance)| (instance.id.clone(), instance.launch_time)));
        }
        starts
    }
}

/// The properties of one resource that two templates write differently.
fn rewritten(id: &str, versions: [&Value; 2]) -> Vec<(String, String)> {
    let [before, after] = versions.map(|resource| ascii_only_value(&resource["Properties"]));
    differences(&before, &after).iter().filter_map(|path| Some((id.to_owned(), path.key(0)?.to_owned()))).collect()
}

/// Takes a run that `drive` has brought up to its `update` to the end.
pub async fn finish_deployment(run: &mut Run<'_>) -> Result<()> {
    let Some(update) = run.state.plan.update.clone().filter(|_| run.state.ending.is_none()) else { return Ok(()) };
    let missing = Vec::from_iter(update.secrets.iter().filter(|name| !run.secrets.contains_key(*name)));
    if !missing.is_empty() {
        let pairs = Vec::from_iter(missing.iter().map(|name| format!("{name}=VALUE"))).join(" ");
        let message = "the rest of the deployment needs NoEcho values, which are never saved";
        let hint = format!("Add `--parameter-overrides {pairs}` to `resume`, or resume on a terminal.");
        return Err(Problem::new(Code::MissingAnswer, message).hint(hint).into());
    }
    // A read that lags shows the stack as it was before the run's own changes, and those are then objected to.
    let mut patience = run.aws.clock.patience();
    while run.cleared.is_none() && !run.state.aborting {
        match clear_now(run.aws, &run.state.plan.stack.id, &update, &run.secrets).await {
            Ok(cleared) => run.cleared = Some(cleared),
            Err(error) => {
                let refusal = error.downcast::<Problem>()?;
                run.stop_if_asked()?;
                if !run.state.operated || !patience.look_again().await {
                    run.give_up(refusal)?;
                }
            }
        }
    }
    drive(run).await
}

async fn clear_now(aws: &Aws, stack_id: &str, update: &Update, secrets: &Values) -> Result<ClearedUpdate> {
    let survey = Survey::read(aws, stack_id).await?;
    check_status(&survey.stack)?;
    let secrets = secrets.iter().filter(|(name, _)| update.secrets.contains(*name));
    let given = update.values.iter().chain(secrets).map(|(name, value)| (name.clone(), value.clone())).collect();
    let template = Template::parse(&update.template)?;
    let new = Input { given, keeps_values: true, ..Input::new(template, Some("the template".to_owned())) };
    let compared = Compared::read(aws, survey, |_| Ok(new), &update.allowed, Some(update)).await?;
    compared.clear(&Rest::judge(&compared.subject, &compared.allowed, Sender::Ourselves), update)
}
