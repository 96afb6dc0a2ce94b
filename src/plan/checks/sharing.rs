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
type Member = (String, String);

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
            region: (sibling.region != home).then(|| sibling.region.clone()),
            impact: Impact::Unchanged,
            effects: Vec::new(),
        };
        let label = other.label();
        let own = sibling.template.value();
        let (unedited_scope, inferred) = sibling.scope.matching(own, self.before.value());
        let scope = unedited_scope.carried_over(self.before.value(), self.after.value());
        let deployed = sibling.scope.in_effect(own);
        let (unedited, edited) = (
            unedited_scope.in_effect(&ascii_only_value(self.before.value())),
            scope.in_effect(&ascii_only_value(self.after.value())),
        );
        let (already, by_the_edit) = (changed_members(&deployed, &unedited), changed_members(&unedited, &edited));

        let rulings = self.rulings(&sibling.template, &sibling.scope, &scope);
        for member in changed_members(&deployed, &edited).iter().filter(|(id, _)| own["Resources"].get(id).is_some()) {
            let (id, property) = member;
            let (impact, verb) = consequence(&rulings, member);
            if by_the_edit.contains(member) {
                let again = if already.contains(member) { " It differs from this template there already." } else { "" };
                other.impact = other.impact.max(impact);
                other
                    .effects
                    .push(format!("In {label}, the edit changes {property} of {id}, which would {verb}.{again}"));
            } else if impact >= Impact::Restarted {
                other.impact = other.impact.max(Impact::Diverged);
                other.effects.push(format!(
                    "In {label}, {property} of {id} already differs from this template. Deploying the template \
                     there would {verb}, with or without the edit."
                ));
            }
        }
        let passing =
            |(parameter, value)| format!("{label} keeps what it has only while it is passed {parameter}={value}.");
        let is_shown = |(parameter, _): &(String, String)| !is_secret(&self.before.value()["Parameters"][parameter]);
        other.effects.extend(inferred.into_iter().filter(is_shown).map(passing));
        other.effects.extend(self.moved_values(sibling, &label, &scope, &edited));
        other
    }

    /// The judge's rulings on a stack that has `deployed` with `old_scope`, and gets the edited template with `new_scope`.
    fn rulings(&self, deployed: &Template, old_scope: &Scope, new_scope: &Scope) -> Vec<Ruling> {
        let side = |template: &Template, scope: &Scope| {
            let mut side = Deployment::new(Input::new(template.clone(), None), scope.clone());
            side.has_lost_characters = true;
            side
        };
        judge_templates([&side(deployed, old_scope), &side(self.after, new_scope)])
    }

    /// Values from SSM that have moved, or may have. They make a deployment there unsafe even if the edit changes nothing.
    fn moved_values(&self, sibling: &Sibling, label: &str, scope: &Scope, edited: &Value) -> Vec<String> {
        let stack = &sibling.stack;
        let pin_of = |is_source: &dyn Fn(&Source) -> bool| {
            let mut pins = self.stage_edits.pins.iter();
            let pin =
                pins.find(|pin| self.stage_edits.frozen.get(pin.frozen).is_some_and(|it| is_source(&it.source)))?;
            pin.overrides.values.keys().next()
        };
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
            let changed = changed_members(edited, &moved.in_effect(&ascii_only_value(self.after.value())));
            let rulings = self.rulings(self.after, scope, &moved);
            let Some((_, verb)) = changed.iter().map(|member| consequence(&rulings, member)).max() else { continue };
            let way_out =
                match pin_of(&|source| matches!(source, Source::SsmParameter { name, .. } if name == parameter)) {
                    Some(pin) => format!("To prevent that, pass {pin}={then} to that stack."),
                    None => format!("Pin the value to {then} before you deploy there."),
                };
            sentences.push(format!("In {label}, {parameter} {cause} any deployment would {verb}. {way_out}"));
        }
        let unset = |pin: &&String| scope.parameters.get(*pin).is_none_or(String::is_empty);
        if let Some(pin) = pin_of(&|source| matches!(source, Source::Dynamic { .. })).filter(unset) {
            sentences.push(format!(
                "{label} still follows SSM, where the value has moved. Pass it the value that it has now as {pin}."
            ));
        }
        sentences
    }
}

/// What a change to one property does, as a rank and in words. An unknown counts as its worst case.
fn consequence(rulings: &[Ruling], (id, property): &Member) -> (Impact, String) {
    let action = rulings.iter().find(|ruling| ruling.resource == *id).and_then(|ruling| ruling.action);
    let verb = if action == Some(ResourceAction::Replace) { "replace" } else { "update" };
    let mut worst = (Impact::Changed, format!("{verb} {id}"));
    for ruling in rulings.iter().filter(|ruling| ruling.kind == INSTANCE) {
        for ground in &ruling.grounds {
            let is_own = ruling.resource == *id && ground.property.as_ref().is_none_or(|name| name == property);
            let impact = match ground.verdict {
                _ if !is_own && !ground.follows.contains(id) => continue,
                Verdict::Ordinary | Verdict::Unknown(WorstCase::Harmless) => continue,
                Verdict::Restarts | Verdict::Unknown(WorstCase::Restart) => (Impact::Restarted, "restart"),
                Verdict::Fails if property == "InstanceType" => (Impact::Restarted, "restart"),
                _ => (Impact::Replaced, "replace"),
            };
            worst = worst.max((impact.0, format!("{} {}", impact.1, ruling.resource)));
        }
    }
    worst
}

fn changed_members(before: &Value, after: &Value) -> BTreeSet<Member> {
    let differing = differences(before, after);
    differing.iter().filter_map(member).map(|(id, name)| (id.to_owned(), name.to_owned())).collect()
}
