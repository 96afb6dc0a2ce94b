//! A stack beside the template that is to be sent, and the update that the judge lets through.

use serde_json::Value;

use std::collections::{BTreeMap, BTreeSet};

use super::holds::Holds;
use super::locks::{Policies, Stakes, policy_changes, starts};
use crate::inspect::{Deployed, Input, Live, Subject, ascii_only_value, same_template};
use crate::judge::{
    Allowed, Assumption, Comparison, Decided, Decision, Difference, Ruling, Sender, Verdict, WorstCase, decide_all,
};
use crate::plan::checks::{check_secrets, check_status, is_half_deployed};
use crate::plan::model::{Update, check_can_be_sent};
use crate::plan::stages::ClearedUpdate;
use crate::problem::{Code, Problem};
use crate::schema::{INSTANCE, create_only, template_property};
use crate::secret::Secret;
use crate::template::mappings::BLOCK_DEVICE_MAPPINGS;
use crate::template::{
    Scope, Template, ascii_only, differences, dynamic_references, is_from_ssm, is_secret, macros, path, references,
};

pub struct Judged {
    /// With the user's template as it would be sent.
    pub subject: Subject,
    /// With full names.
    pub allowed: Allowed,
    pub held: Holds,
    pub policies: Policies,
    /// What could not be read.
    pub notes: Vec<String>,
}

impl Judged {
    pub fn live(&self) -> Result<&Live, Problem> {
        self.subject.live().ok_or_else(|| Problem::new(Code::Internal, "the stack was not read"))
    }

    pub fn parameters(&self) -> Result<BTreeMap<String, Option<Secret>>, Problem> {
        Ok(self.subject.new.parameters_for(&self.live()?.deployed.survey.stack))
    }

    pub fn stakes(&self, rulings: &[Ruling]) -> Vec<Stakes<'_>> {
        Stakes::of_family(&self.subject, &self.policies, rulings, &self.allowed)
    }

    pub fn clear(&self, rulings: &[Ruling], update: &Update) -> Result<ClearedUpdate, Problem> {
        let Self { subject, allowed, .. } = self;
        let decided = decide_all(rulings, allowed, Sender::Ourselves);
        check_none_is_refused(&decided)?;
        let template = &subject.new.template;
        check_can_be_sent(update, template)?;
        let deployed = &self.live()?.deployed;
        let survey = &deployed.survey;
        let is_retagged = update.settings.tags.as_ref().is_some_and(|tags| *tags != survey.stack.tags);
        let is_changed =
            |id: &String| rulings.iter().any(|it| it.lineage.is_empty() && it.resource == *id && it.action.is_some());
        check_secrets(deployed, |id| !allowed.may_restart(id) && (is_retagged || is_changed(id)))?;

        let stakes = self.stakes(rulings);
        let (top, children) =
            stakes.split_first().ok_or_else(|| Problem::new(Code::Internal, "the stack was not read"))?;
        let (guarded, guarded_below): (Vec<_>, Vec<_>) =
            decided.iter().filter(|it| it.decision == Decision::Guarded).partition(|it| it.ruling.lineage.is_empty());
        let mut doubted = BTreeSet::from_iter(guarded.iter().map(|it| it.ruling.resource.clone()));
        // After a failure that was not rolled back, the stored template does not describe the resources.
        if is_half_deployed(&survey.stack) {
            doubted.extend(top.kept.clone());
        }
        for child in children.iter().filter(|child| !child.kept.is_empty()) {
            let stack = &child.live.deployed.survey.stack;
            if is_half_deployed(stack) {
                check_status(stack)?;
            }
        }
        let beyond_policies = guarded.iter().filter(|it| it.ground.verdict != Verdict::Unknown(WorstCase::Removal));
        let unknown_properties =
            beyond_policies.filter_map(|it| Some((it.ruling.resource.clone(), it.ground.property.clone()?)));
        let is_of_a_child = |it: &&Decided| template_property(&it.ruling.kind).is_some();

        let [old, new] = subject.sides();
        let comparison = Comparison::new(&old, &new, Some(survey), Assumption::Likely);
        let instances = || top.kept.iter().filter(|id| survey.resources[*id].kind == INSTANCE);
        let changes_deletion = |id: &&String| {
            let mut own = comparison.differences.iter().filter(|found| found.resource == **id);
            let [before, after] = comparison.values(id, &path![BLOCK_DEVICE_MAPPINGS]);
            before != after && !doubted.contains(*id) && !own.any(Difference::replaces_instance)
        };
        // A stack's tag has been seen to replace a resource.
        let may_be_retagged =
            is_retagged && top.kept.iter().any(|id| create_only(&survey.resources[id].kind).any(|name| name == "Tags"));
        let needs_guard = lifts_lock(top)
            || !doubted.is_empty()
            || may_be_retagged
            || has_late_values_for(template, &top.kept, |id| is_retagged || is_changed(id));
        Ok(ClearedUpdate {
            template: template.clone(),
            nested_templates: self.held.nested_templates.clone(),
            parameters: self.parameters()?,
            resources: survey.resources.clone(),
            uninterrupted: instances().filter(|id| !allowed.may_restart(id)).cloned().collect(),
            starts: starts(&stakes, allowed),
            rewritten: top.kept.iter().flat_map(|id| rewritten(id, [old.resource(id), new.resource(id)])).collect(),
            changing_deletion: instances().filter(changes_deletion).cloned().collect(),
            is_always_guarded: needs_guard || has_late_values(template) && !top.kept.is_empty(),
            needs_guard,
            must_be_stored: must_be_stored(deployed, &subject.new, update),
            policy: top.policy.clone(),
            lock_lift: top.policy_change()?,
            child_locks: policy_changes(children)?,
            needs_child_locks: !guarded_below.is_empty()
                || guarded.iter().any(is_of_a_child)
                || children.iter().any(Stakes::lifts_a_lock),
            unknown_properties: unknown_properties.collect(),
            kept: top.kept.clone(),
            doubted,
        })
    }

    /// A change set fixes the SSM parameters of its own template. All else is looked up when it is executed.
    pub fn has_late_lookups(&self, rulings: &[Ruling]) -> bool {
        let has_typed = |new: &Input| new.parameters().any(|(_, declared)| is_from_ssm(declared));
        let looks_up =
            |lineage: &[String], new: &Input| has_late_values(&new.template) || !lineage.is_empty() && has_typed(new);
        self.stakes(rulings).iter().skip(1).any(|child| !child.kept.is_empty())
            && self.subject.family().iter().any(|(lineage, member, _)| looks_up(lineage, &member.new))
    }
}

/// For an update that planning had passed. The stack has changed since.
fn check_none_is_refused(decided: &[Decided]) -> Result<(), Problem> {
    let refused = Vec::from_iter(decided.iter().filter(|it| it.is_refused()).map(Decided::describe));
    if refused.is_empty() {
        return Ok(());
    }
    Err(Problem::new(Code::NotAllowed, "deploying this template would interrupt or lose something")
        .details(refused)
        .hint("The stack has changed since the plan was made. Run the same command again."))
}

/// Whether the stored lock covers something that may go, so that only a guard in its place lets the update through.
fn lifts_lock(top: &Stakes) -> bool {
    let mut resources = top.live.deployed.survey.resources.iter();
    resources.any(|(id, resource)| !top.kept.contains(id) && top.policy.lock.covers(id, &resource.kind))
}

/// Whether the template looks a value up that no preview fixes.
fn has_late_values(template: &Template) -> bool {
    let root = template.value();
    dynamic_references(root).iter().any(|found| found.version.is_none())
        || !Scope::default().stack_outputs(root, root).is_empty()
}

/// The same, for values that reach one of the resources `kept`. A secret is fetched only if its resource is updated.
fn has_late_values_for(template: &Template, kept: &BTreeSet<String>, is_updated: impl Fn(&String) -> bool) -> bool {
    let root = template.value();
    let mut reaching = kept.clone();
    let mut unread = Vec::from_iter(kept.iter().cloned());
    while let Some(id) = unread.pop() {
        let Some(resource) = root["Resources"].get(&id) else { return has_late_values(template) };
        let floating = dynamic_references(resource).into_iter().filter(|found| found.version.is_none());
        if floating.into_iter().any(|found| found.service != "secretsmanager" || is_updated(&id))
            || !Scope::default().stack_outputs(root, resource).is_empty()
        {
            return true;
        }
        let used = references(resource).into_iter().map(|found| found.target);
        unread.extend(used.filter(|other| root["Resources"].get(other).is_some() && reaching.insert(other.clone())));
    }
    let declared = ["Parameters", "Mappings"].into_iter().flat_map(|section| dynamic_references(&root[section]));
    !kept.is_empty() && declared.into_iter().any(|found| found.version.is_none())
}

/// CloudFormation stores no template that changes no resource. That will not do if a later deployment, or a later run,
/// depends on what it would lose.
fn must_be_stored(deployed: &Deployed, new: &Input, update: &Update) -> bool {
    let (old_root, root) = (deployed.root(), new.template.value());
    let previous = &deployed.survey.stack.parameters;
    let plain = new.plain_values();
    let is_new_value = |name: &String| match (previous.get(name), plain.get(name)) {
        (Some(before), Some(value)) => {
            ascii_only(before) != ascii_only(value) && !is_secret(&old_root["Parameters"][name])
        }
        (Some(_), None) => false,
        (None, _) => new.given.contains_key(name),
    };
    let written = |template: &Template| {
        let names = template.resources().map(|(id, _)| id.to_owned());
        BTreeSet::from_iter(names.chain(macros(template.value()).into_iter().map(|found| found.name)))
    };
    update.follows_edits_in_place && !same_template(deployed.template.text(), new.template.text())
        || references(root).iter().any(|found| is_new_value(&found.target))
        || written(&deployed.template) != written(&new.template)
}

/// The properties of one resource that two templates write differently.
fn rewritten(id: &str, versions: [&Value; 2]) -> Vec<(String, String)> {
    let [before, after] = versions.map(|resource| ascii_only_value(&resource["Properties"]));
    differences(&before, &after).iter().filter_map(|path| Some((id.to_owned(), path.key(0)?.to_owned()))).collect()
}
