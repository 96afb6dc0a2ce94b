//! A stack beside the template that is to be sent, and the update that the judge lets through.

use std::collections::{BTreeMap, BTreeSet};

use super::holds::Holds;
use super::locks::{Policies, Stakes, policy_changes, starts};
use crate::inspect::{Deployed, Input, Live, Subject, ascii_only_value, same_template};
use crate::judge::{
    Allowed, Assumption, Comparison, Decided, Decision, Deployment, Difference, Ruling, Sender, Verdict, WorstCase,
    decide_all,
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
    /// What the flags allow. The resources have their full names.
    pub allowed: Allowed,
    pub held: Holds,
    pub policies: Policies,
    /// What could not be read.
    pub notes: Vec<String>,
}

impl Judged {
    pub fn live(&self) -> Result<&Live, Problem> {
        self.subject.live().ok_or_else(not_read)
    }

    pub fn parameters(&self) -> Result<BTreeMap<String, Option<Secret>>, Problem> {
        Ok(self.subject.new.parameters_for(&self.live()?.deployed.survey.stack))
    }

    pub fn stakes(&self, rulings: &[Ruling]) -> Vec<Stakes<'_>> {
        Stakes::of_family(&self.subject, &self.policies, rulings, &self.allowed)
    }

    /// The update as it may be sent, with all that the gate and the policies then have to enforce.
    pub fn clear(&self, rulings: &[Ruling], update: &Update) -> Result<ClearedUpdate, Problem> {
        let Self { subject, allowed, .. } = self;
        let decided = decide_all(rulings, allowed, Sender::Ourselves);
        check_none_is_refused(&decided)?;
        let template = &subject.new.template;
        check_can_be_sent(update, template)?;
        let deployed = &self.live()?.deployed;
        let survey = &deployed.survey;
        // A new tag on the stack updates every resource.
        let is_retagged = update.settings.tags.as_ref().is_some_and(|tags| *tags != survey.stack.tags);
        let is_updated = |id: &String| is_retagged || changes_in_top_stack(rulings, id);
        check_secrets(deployed, |id| !allowed.may_restart(id) && is_updated(id))?;

        let stakes = self.stakes(rulings);
        let (top, children) = stakes.split_first().ok_or_else(not_read)?;
        check_none_is_half_deployed(children)?;

        let guarded: Vec<_> = decided.iter().filter(|decided| decided.decision == Decision::Guarded).collect();
        let doubted = doubted_resources(top, &guarded);
        let needs_guard = lifts_lock(top)
            || !doubted.is_empty()
            || (is_retagged && keeps_what_a_tag_may_replace(top))
            || has_late_values_for(template, &top.kept, is_updated);
        let is_guarded_as_precaution = has_late_values(template) && !top.kept.is_empty();
        let sides = subject.sides();
        Ok(ClearedUpdate {
            template: template.clone(),
            nested_templates: self.held.nested_templates.clone(),
            parameters: self.parameters()?,
            resources: survey.resources.clone(),
            uninterrupted: kept_instances(top).filter(|id| !allowed.may_restart(id)).cloned().collect(),
            starts: starts(&stakes, allowed),
            rewritten: rewritten_properties(&top.kept, &sides),
            changing_deletion: changing_only_deletion(top, &sides, &doubted),
            is_always_guarded: needs_guard || is_guarded_as_precaution,
            needs_guard,
            must_be_stored: must_be_stored(deployed, &subject.new, update),
            policy: top.policy.clone(),
            lock_lift: top.policy_change()?,
            child_locks: policy_changes(children)?,
            needs_child_locks: needs_child_locks(&guarded, children),
            unknown_properties: unknown_properties(&guarded),
            kept: top.kept.clone(),
            doubted,
        })
    }

    /// Whether a nested stack has something to keep, and the family has a value that is looked up only at execution.
    /// A change set fixes the SSM-typed parameters of the top stack, and nothing else.
    pub fn has_late_lookups(&self, rulings: &[Ruling]) -> bool {
        let a_child_keeps_something = self.stakes(rulings).iter().skip(1).any(|child| !child.kept.is_empty());
        if !a_child_keeps_something {
            return false;
        }
        self.subject.family().iter().any(|(lineage, member, _)| {
            let is_nested = !lineage.is_empty();
            let has_ssm_parameter = member.new.parameters().any(|(_, declared)| is_from_ssm(declared));
            has_late_values(&member.new.template) || (is_nested && has_ssm_parameter)
        })
    }
}

fn not_read() -> Problem {
    Problem::new(Code::Internal, "the stack was not read")
}

/// Planning has passed this update, so a refusal means that the stack has changed since.
fn check_none_is_refused(decided: &[Decided]) -> Result<(), Problem> {
    let refused = Vec::from_iter(decided.iter().filter(|decided| decided.is_refused()).map(Decided::describe));
    if refused.is_empty() {
        return Ok(());
    }
    Err(Problem::new(Code::NotAllowed, "deploying this template would interrupt or lose something")
        .details(refused)
        .hint("The stack has changed since the plan was made. Run the same command again."))
}

fn changes_in_top_stack(rulings: &[Ruling], id: &str) -> bool {
    rulings.iter().any(|ruling| ruling.lineage.is_empty() && ruling.resource == id && ruling.action.is_some())
}

/// Refuses a nested stack that has something to keep, and whose stored template does not describe its resources.
fn check_none_is_half_deployed(children: &[Stakes]) -> Result<(), Problem> {
    for child in children {
        let stack = &child.live.deployed.survey.stack;
        if !child.kept.is_empty() && is_half_deployed(stack) {
            check_status(stack)?;
        }
    }
    Ok(())
}

/// The resources of the top stack that may change in ways which the judge has not seen.
fn doubted_resources(top: &Stakes, guarded: &[&Decided]) -> BTreeSet<String> {
    let mut doubted = BTreeSet::new();
    for Decided { ruling, .. } in guarded {
        if ruling.lineage.is_empty() {
            doubted.insert(ruling.resource.clone());
        }
    }
    // After a failure that was not rolled back, the stored template does not describe the resources.
    if is_half_deployed(&top.live.deployed.survey.stack) {
        doubted.extend(top.kept.clone());
    }
    doubted
}

/// The top stack's properties whose new value is unknown, by logical id and name. One that can at worst remove
/// something is left out, since a policy stops a removal.
fn unknown_properties(guarded: &[&Decided]) -> BTreeSet<(String, String)> {
    let mut properties = BTreeSet::new();
    for Decided { ruling, ground, .. } in guarded {
        if ruling.lineage.is_empty()
            && ground.verdict != Verdict::Unknown(WorstCase::Removal)
            && let Some(property) = &ground.property
        {
            properties.insert((ruling.resource.clone(), property.clone()));
        }
    }
    properties
}

/// The guard of the top stack does not reach into nested stacks, and neither does it lift their locks.
fn needs_child_locks(guarded: &[&Decided], children: &[Stakes]) -> bool {
    let concerns_a_child = |ruling: &Ruling| {
        let is_in_a_child = !ruling.lineage.is_empty();
        let deploys_a_template = template_property(&ruling.kind).is_some();
        is_in_a_child || deploys_a_template
    };
    guarded.iter().any(|decided| concerns_a_child(decided.ruling)) || children.iter().any(Stakes::lifts_a_lock)
}

fn kept_instances<'a>(stack: &'a Stakes) -> impl Iterator<Item = &'a String> {
    let resources = &stack.live.deployed.survey.resources;
    stack.kept.iter().filter(move |id| resources[*id].kind == INSTANCE)
}

/// A stack's tag has been seen to replace a resource whose `Tags` cannot be updated.
fn keeps_what_a_tag_may_replace(top: &Stakes) -> bool {
    let resources = &top.live.deployed.survey.resources;
    top.kept.iter().any(|id| create_only(&resources[id].kind).any(|name| name == "Tags"))
}

/// The kept instances whose mappings change, and for certain in nothing that replaces an instance. What is left is
/// `DeleteOnTermination`, which the gate lets through for these instances.
fn changing_only_deletion(top: &Stakes, [old, new]: &[Deployment; 2], doubted: &BTreeSet<String>) -> BTreeSet<String> {
    let comparison = Comparison::new(old, new, Some(&top.live.deployed.survey), Assumption::Likely);
    let mut instances = BTreeSet::new();
    for id in kept_instances(top) {
        let [before, after] = comparison.values(id, &path![BLOCK_DEVICE_MAPPINGS]);
        let mut own_differences = comparison.differences.iter().filter(|difference| difference.resource == *id);
        let is_replaced = own_differences.any(Difference::replaces_instance);
        if before != after && !doubted.contains(id) && !is_replaced {
            instances.insert(id.clone());
        }
    }
    instances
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

/// Whether a value that no preview fixes reaches one of the resources `kept`, directly or through what they refer to.
fn has_late_values_for(template: &Template, kept: &BTreeSet<String>, is_updated: impl Fn(&String) -> bool) -> bool {
    if kept.is_empty() {
        return false;
    }
    let root = template.value();
    let mut seen = kept.clone();
    let mut waiting = Vec::from_iter(kept.iter().cloned());
    while let Some(id) = waiting.pop() {
        // The template lacks a resource that a macro generates, so any of its values may reach that resource.
        let Some(resource) = root["Resources"].get(&id) else { return has_late_values(template) };
        for reference in dynamic_references(resource) {
            // A secret is fetched only if its resource is updated.
            let is_fetched = reference.service != "secretsmanager" || is_updated(&id);
            if reference.version.is_none() && is_fetched {
                return true;
            }
        }
        if !Scope::default().stack_outputs(root, resource).is_empty() {
            return true;
        }
        for reference in references(resource) {
            let is_a_resource = root["Resources"].get(&reference.target).is_some();
            if is_a_resource && seen.insert(reference.target.clone()) {
                waiting.push(reference.target);
            }
        }
    }
    let mut declared = ["Parameters", "Mappings"].into_iter().flat_map(|section| dynamic_references(&root[section]));
    declared.any(|reference| reference.version.is_none())
}

/// Whether a later deployment or run depends on the stack having this template and these values. CloudFormation
/// stores neither if no resource changes.
fn must_be_stored(deployed: &Deployed, new: &Input, update: &Update) -> bool {
    let replaces_template_of_a_run =
        update.follows_edits_in_place && !same_template(deployed.template.text(), new.template.text());
    replaces_template_of_a_run
        || uses_a_new_parameter_value(deployed, new)
        || resource_and_macro_names(&deployed.template) != resource_and_macro_names(&new.template)
}

fn uses_a_new_parameter_value(deployed: &Deployed, new: &Input) -> bool {
    let previous = &deployed.survey.stack.parameters;
    let plain = new.plain_values();
    let is_new_value = |name: &String| match (previous.get(name), plain.get(name)) {
        (Some(before), Some(value)) => {
            ascii_only(before) != ascii_only(value) && !is_secret(&deployed.root()["Parameters"][name])
        }
        (Some(_), None) => false,
        (None, _) => new.given.contains_key(name),
    };
    references(new.template.value()).iter().any(|reference| is_new_value(&reference.target))
}

fn resource_and_macro_names(template: &Template) -> BTreeSet<String> {
    let resources = template.resources().map(|(id, _)| id.to_owned());
    resources.chain(macros(template.value()).into_iter().map(|found| found.name)).collect()
}

/// The properties of the resources `kept` that the two templates write differently, by logical id and name.
fn rewritten_properties(kept: &BTreeSet<String>, sides: &[Deployment; 2]) -> BTreeSet<(String, String)> {
    let mut rewritten = BTreeSet::new();
    for id in kept {
        let [before, after] = sides.each_ref().map(|side| ascii_only_value(&side.resource(id)["Properties"]));
        for path in differences(&before, &after) {
            if let Some(property) = path.key(0) {
                rewritten.insert((id.clone(), property.to_owned()));
            }
        }
    }
    rewritten
}
