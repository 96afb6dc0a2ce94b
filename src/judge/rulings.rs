//! The judge itself: a ruling on each resource that a deployment changes, or puts at risk.
//!
//! Each family is compared twice. The first comparison takes what is not known to have stayed as it is, and finds what
//! is certain. The second takes nothing for granted, and whatever it finds besides is unknown.

use std::collections::BTreeMap;

use super::changes::{Doubt, ResourceAction, ResourceChange};
use super::comparison::Comparison;
use super::deployment::Deployment;
use super::difference::{Difference, Kind};
use super::obstacles::Obstacle;
use super::resolver::Assumption;
use super::unknowns::add_unseen;
use super::verdict::{Ground, Ruling, RulingsByName, Verdict};
use super::walk::{Compared, walk};
use crate::inspect::{ComparedWith, Earlier, Subject};
use crate::schema::template_property;
use crate::template::symbol::known_text;

/// The parents' rulings come first.
pub fn judge(subject: &Subject) -> Vec<Ruling> {
    judge_showing(subject, &mut |_| {})
}

/// Also shows `witness` each comparison.
pub fn judge_showing(subject: &Subject, witness: &mut dyn FnMut(Compared)) -> Vec<Ruling> {
    let [old, new] = subject.sides();
    let mut has_late_values = false;
    let mut rulings_under = |assumption| {
        let mut rulings = Vec::new();
        walk(subject, [&old, &new], assumption, &mut |mut compared| {
            has_late_values |= compared.comparison.new.deployment().has_late_values();
            rulings.extend(rule_on(&mut compared));
            witness(compared);
        });
        rulings
    };
    let mut rulings = rulings_under(Assumption::Likely);
    if may_have_doubts(subject, &new, &rulings) {
        let doubting = rulings_under(Assumption::Doubting);
        add_unknowns(&mut rulings, doubting);
    }
    if !has_late_values {
        mark_shown_in_preview(&mut rulings);
    }
    rulings.sort_by(|a, b| a.lineage.cmp(&b.lineage));
    if is_blinded() {
        rulings.clear();
    }
    rulings
}

/// A preview shows the resources of the top stack, and nothing of what is inside a nested one.
fn mark_shown_in_preview(rulings: &mut [Ruling]) {
    for ruling in rulings.iter_mut().filter(|ruling| ruling.lineage.is_empty()) {
        let is_nested_stack = template_property(&ruling.kind).is_some();
        for ground in &mut ruling.grounds {
            ground.shows_in_preview = !is_nested_stack;
        }
    }
}

/// For two templates of which no more is known than their values.
pub fn judge_templates([old, new]: [&Deployment; 2]) -> Vec<Ruling> {
    let earlier = Earlier { old: old.input.clone(), region: None, stack: None };
    let subject = Subject::new(new.input.clone(), ComparedWith::File(Box::new(earlier)));
    let comparison = Comparison::new(old, new, None, Assumption::Likely);
    rule_on(&mut Compared { comparison, subject: &subject, lineage: &[] })
}

/// A test shows that the policies alone keep every instance, by having the judge call everything ordinary.
fn is_blinded() -> bool {
    cfg!(debug_assertions) && std::env::var_os("CFN_INPLACE_BLIND_JUDGE").is_some()
}

fn may_have_doubts(subject: &Subject, new: &Deployment, rulings: &[Ruling]) -> bool {
    let is_ascii = new.input.template.text().is_ascii() && new.scope.parameters.values().all(|value| value.is_ascii());
    !new.assumed.is_empty()
        || !new.unsure.is_empty()
        || !subject.children.is_empty()
        || new.has_lost_characters && !is_ascii
        || rulings.iter().any(|ruling| ruling.action == Some(ResourceAction::Modify))
}

/// The rulings on one stack, without those nested in it.
fn rule_on(compared: &mut Compared) -> Vec<Ruling> {
    let mut rulings = RulingsByName::new(compared.lineage);
    let comparison = &mut compared.comparison;
    for ResourceChange { resource, kind, action, cause, doubt } in comparison.changes.clone() {
        let ruling = rulings.entry(&resource, &kind);
        ruling.action = Some(action);
        ruling.cause = cause;
        ruling.doubt = doubt;
    }
    for difference in comparison.differences.clone() {
        let kind = comparison.old.deployment().kind(&difference.resource);
        let ruling = rulings.entry(&difference.resource, kind);
        let verdict = verdict_on(comparison, &difference, ruling.doubt.as_ref());
        ruling.grounds.push(ground_for(comparison, &difference, verdict));
    }
    if comparison.assumption != Assumption::Doubting {
        for Obstacle { resource, .. } in comparison.obstacles(compared.subject.live()) {
            let kind = comparison.old.deployment().kind(&resource);
            rulings.entry(&resource, kind).grounds.push(Ground::new(Verdict::Fails));
        }
    }
    add_unseen(compared, &mut rulings);
    rulings.into_vec()
}

/// The difference's own verdict, unless the rest of the comparison or the `doubt` about its resource changes that.
fn verdict_on(comparison: &Comparison, difference: &Difference, doubt: Option<&Doubt>) -> Verdict {
    let Difference { resource, property, .. } = difference;
    let is_uncertain = comparison.assumption == Assumption::Doubting
        || doubt == Some(&Doubt::Condition)
        || comparison.may_be_a_true_pin(resource, property);
    if is_uncertain {
        return Verdict::Unknown(difference.worst_case());
    }
    let replaces_anyway = |other: &Difference| {
        other.resource == *resource && other.replaces_instance() && other.verdict() == Verdict::Loses
    };
    match difference.verdict() {
        // A new instance can have a smaller disk.
        Verdict::Fails if difference.replaces_instance() && comparison.differences.iter().any(replaces_anyway) => {
            Verdict::Loses
        }
        verdict => verdict,
    }
}

fn ground_for(comparison: &mut Comparison, difference: &Difference, verdict: Verdict) -> Ground {
    let Difference { resource, property, kind } = difference;
    let mut ground = Ground { property: property.key(0).map(str::to_owned), ..Ground::new(verdict) };
    if let (Kind::Detached(volume), Some("Volumes")) = (kind, property.key(0)) {
        // The instance's own name would allow much more than this.
        ground.other_name = known_text(volume).map(str::to_owned);
    }
    if ground.property.is_some() {
        ground.follows = comparison.fates_behind(resource, property).into_iter().map(|(id, _)| id).collect();
        let new = comparison.new.deployment();
        let follows_a_child = ground.follows.iter().any(|id| template_property(new.kind(id)).is_some());
        ground.follows_another_stack = follows_a_child || !comparison.outputs_behind(resource, property).is_empty();
    }
    ground
}

/// Adds what the comparison that takes nothing for granted has found besides.
fn add_unknowns(rulings: &mut Vec<Ruling>, doubting: Vec<Ruling>) {
    let positions: BTreeMap<_, _> = rulings.iter().enumerate().map(|(at, ruling)| (ruling.name(), at)).collect();
    for mut found in doubting {
        if found.is_replaced_or_removed() && found.doubt.is_none() {
            found.doubt = found.action.map(Doubt::MayGo);
        }
        match positions.get(&found.name()) {
            Some(position) => merge_doubts(&mut rulings[*position], found),
            None if found.doubt.is_some() || !found.grounds.is_empty() => rulings.push(found),
            None => {}
        }
    }
}

/// Both rulings are on the same resource.
fn merge_doubts(likely: &mut Ruling, mut doubting: Ruling) {
    let is_known = |ground: &Ground| {
        let mut of_same_property = likely.grounds.iter().filter(|other| other.property == ground.property);
        of_same_property
            .any(|other| other.verdict >= ground.verdict || matches!(other.verdict, Verdict::InPlace | Verdict::Held))
    };
    doubting.grounds.retain(|ground| !is_known(ground));
    let looked_safe = likely.doubt.is_none() && !likely.is_replaced_or_removed();
    if looked_safe && doubting.doubt.is_some() {
        likely.action = doubting.action;
        likely.doubt = doubting.doubt;
    }
    likely.grounds.extend(doubting.grounds);
}
