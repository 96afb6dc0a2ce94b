//! What the edited template would do to the other stacks that deploy it.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::inspect::{Input, Sibling, Siblings, ascii_only_value};
use crate::judge::{Deployment, ResourceAction, Ruling, Verdict, WorstCase, judge_templates};
use crate::plan::model::{Impact, OtherStack, Sharing};
use crate::plan::stages::{Source, StageEdits, member};
use crate::schema::INSTANCE;
use crate::template::{Scope, Template, ascii_only, differences, is_secret};

/// A resource's logical id, and the name of one of its properties.
type ResourceProperty = (String, String);

/// What a change to one property does. The worse of two is the greater.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SiblingEffect {
    impact: Impact,
    /// The words after "would", such as "replace Web".
    action: String,
}

/// A template before and after its edit.
pub struct Revision<'a> {
    pub before: &'a Template,
    pub after: &'a Template,
    pub stage_edits: &'a StageEdits,
}

impl Revision<'_> {
    /// `home` is the region that goes without saying.
    pub fn effects_on(&self, siblings: &Siblings, home: &str) -> Sharing {
        let stacks = siblings.stacks.iter().map(|sibling| self.effect_on(sibling, home)).collect();
        Sharing { stacks, region_was_searched: siblings.are_all_seen, account_search: siblings.account_search.clone() }
    }

    fn effect_on(&self, sibling: &Sibling, home: &str) -> OtherStack {
        let mut other = OtherStack {
            name: sibling.stack.name.clone(),
            region: if sibling.region == home { None } else { Some(sibling.region.clone()) },
            impact: Impact::Unchanged,
            effects: Vec::new(),
        };
        let label = other.label();
        let own = sibling.template.value();
        let (unedited_scope, inferred) = sibling.scope.matching(own, self.before.value());
        let scope = unedited_scope.carried_over(self.before.value(), self.after.value());
        let deployed = sibling.scope.in_effect(own);
        let unedited = unedited_scope.in_effect(&ascii_only_value(self.before.value()));
        let edited = scope.in_effect(&ascii_only_value(self.after.value()));
        let already_differing = changed_properties(&deployed, &unedited);
        let changed_by_the_edit = changed_properties(&unedited, &edited);

        let rulings = self.rulings(&sibling.template, &sibling.scope, &scope);
        for changed in &changed_properties(&deployed, &edited) {
            let (id, property) = changed;
            if own["Resources"].get(id).is_none() {
                continue;
            }
            let SiblingEffect { impact, action } = worst_effect(&rulings, changed);
            if changed_by_the_edit.contains(changed) {
                let mut effect = format!("In {label}, the edit changes {property} of {id}, which would {action}.");
                if already_differing.contains(changed) {
                    effect.push_str(" It differs from this template there already.");
                }
                other.impact = other.impact.max(impact);
                other.effects.push(effect);
            } else if impact >= Impact::Restarted {
                other.impact = other.impact.max(Impact::Diverged);
                other.effects.push(format!(
                    "In {label}, {property} of {id} already differs from this template. Deploying the template \
                     there would {action}, with or without the edit."
                ));
            }
        }
        for (parameter, value) in inferred {
            if !is_secret(&self.before.value()["Parameters"][&parameter]) {
                other.effects.push(format!("{label} keeps what it has only while it is passed {parameter}={value}."));
            }
        }
        other.effects.extend(self.moved_parameters(sibling, &label, &scope, &edited));
        other.effects.extend(self.unpassed_pin(&label, &scope));
        other
    }

    /// The judge's rulings if a stack that has `deployed` with `old_scope` gets the edited template with `new_scope`.
    fn rulings(&self, deployed: &Template, old_scope: &Scope, new_scope: &Scope) -> Vec<Ruling> {
        let side = |template: &Template, scope: &Scope| {
            let mut side = Deployment::new(Input::new(template.clone(), None), scope.clone());
            side.has_lost_characters = true;
            side
        };
        judge_templates([&side(deployed, old_scope), &side(self.after, new_scope)])
    }

    /// A sentence for each SSM-typed parameter that has moved, or may have. Such a parameter makes a deployment of the
    /// sibling unsafe even if the edit changes nothing.
    fn moved_parameters(&self, sibling: &Sibling, label: &str, scope: &Scope, edited: &Value) -> Vec<String> {
        let stack = &sibling.stack;
        let mut sentences = Vec::new();
        for (parameter, then) in stack.resolved.iter().filter(|(name, _)| scope.parameters.contains_key(*name)) {
            let mut moved = scope.clone();
            let cause = match stack.parameters.get(parameter).and_then(|key| sibling.ssm.get(key)) {
                Some(Some(now)) if ascii_only(&now.value) != *then => {
                    moved.parameters.insert(parameter.clone(), now.value.clone());
                    "has moved in SSM, so"
                }
                Some(_) => continue,
                None => {
                    moved.parameters.remove(parameter);
                    "could not be read from SSM. If it has moved,"
                }
            };
            let changed = changed_properties(edited, &moved.in_effect(&ascii_only_value(self.after.value())));
            let rulings = self.rulings(self.after, scope, &moved);
            let Some(worst) = changed.iter().map(|property| worst_effect(&rulings, property)).max() else { continue };
            let is_this_parameter =
                |source: &Source| matches!(source, Source::SsmParameter { name, .. } if name == parameter);
            let way_out = match self.pinning_parameter(is_this_parameter) {
                Some(pin) => format!("To prevent that, pass {pin}={then} to that stack."),
                None => format!("Pin the value to {then} before you deploy there."),
            };
            sentences.push(format!("In {label}, {parameter} {cause} any deployment would {}. {way_out}", worst.action));
        }
        sentences
    }

    /// A sentence if the edit pins a moved dynamic reference through a parameter that the sibling does not pass.
    fn unpassed_pin(&self, label: &str, scope: &Scope) -> Option<String> {
        let pin = self.pinning_parameter(|source| matches!(source, Source::Dynamic { .. }))?;
        if scope.parameters.get(pin).is_some_and(|value| !value.is_empty()) {
            return None;
        }
        Some(format!(
            "{label} still follows SSM, where the value has moved. Pass it the value that it has now as {pin}."
        ))
    }

    /// The parameter that pins the first frozen value whose source passes `is_source`.
    fn pinning_parameter(&self, is_source: impl Fn(&Source) -> bool) -> Option<&String> {
        let StageEdits { pins, frozen, .. } = self.stage_edits;
        let pin = pins.iter().find(|pin| frozen.get(pin.frozen).is_some_and(|value| is_source(&value.source)))?;
        pin.overrides.values.keys().next()
    }
}

/// The worst that a change to one property does to its resource or to an instance. An unknown counts as its worst case.
fn worst_effect(rulings: &[Ruling], (id, property): &ResourceProperty) -> SiblingEffect {
    let own_action = rulings.iter().find(|ruling| ruling.resource == *id).and_then(|ruling| ruling.action);
    let verb = if own_action == Some(ResourceAction::Replace) { "replace" } else { "update" };
    let mut worst = SiblingEffect { impact: Impact::Changed, action: format!("{verb} {id}") };
    for ruling in rulings.iter().filter(|ruling| ruling.kind == INSTANCE) {
        for ground in &ruling.grounds {
            let is_own = ruling.resource == *id && ground.property.as_ref().is_none_or(|name| name == property);
            if !is_own && !ground.follows.contains(id) {
                continue;
            }
            let (impact, verb) = match ground.verdict {
                Verdict::Ordinary | Verdict::Unknown(WorstCase::Harmless) => continue,
                Verdict::Restarts | Verdict::Unknown(WorstCase::Restart) => (Impact::Restarted, "restart"),
                Verdict::Fails if property == "InstanceType" => (Impact::Restarted, "restart"),
                _ => (Impact::Replaced, "replace"),
            };
            worst = worst.max(SiblingEffect { impact, action: format!("{verb} {}", ruling.resource) });
        }
    }
    worst
}

fn changed_properties(before: &Value, after: &Value) -> BTreeSet<ResourceProperty> {
    let differing = differences(before, after);
    differing.iter().filter_map(member).map(|(id, name)| (id.to_owned(), name.to_owned())).collect()
}
