//! The judge itself: a ruling on each resource that a deployment changes, or puts at risk.
//!
//! Each family is compared twice. The first comparison takes what is not known to have stayed as it is, and finds what is
//! certain. The second takes nothing for granted, and whatever it finds besides is unknown.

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
use crate::inspect::{Baseline, Earlier, Subject};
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
    for ruling in rulings.iter_mut().filter(|ruling| ruling.lineage.is_empty() && !has_late_values) {
        let shows = template_property(&ruling.kind).is_none();
        ruling.grounds.iter_mut().for_each(|ground| ground.shows_in_preview = shows);
    }
    rulings.sort_by(|a, b| a.lineage.cmp(&b.lineage));
    if is_blinded() {
        rulings.clear();
    }
    rulings
}

/// For two templates of which no more is known than their values.
pub fn judge_templates([old, new]: [&Deployment; 2]) -> Vec<Ruling> {
    let earlier = Earlier { old: old.input.clone(), region: None, stack: None };
    let subject = Subject::new(new.input.clone(), Baseline::File(Box::new(earlier)));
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
        let is_uncertain = comparison.assumption == Assumption::Doubting || ruling.doubt == Some(Doubt::Condition);
        ruling.grounds.push(ground_for(comparison, &difference, is_uncertain));
    }
    if comparison.assumption != Assumption::Doubting {
        for Obstacle { resource, .. } in comparison.obstacles(compared.subject.live()) {
            rulings
                .entry(&resource, comparison.old.deployment().kind(&resource))
                .grounds
                .push(Ground::new(Verdict::Fails));
        }
    }
    add_unseen(compared, &mut rulings);
    rulings.into_vec()
}

fn ground_for(comparison: &mut Comparison, difference: &Difference, is_uncertain: bool) -> Ground {
    let Difference { resource, property, kind } = difference;
    let replaces_anyway = |other: &Difference| {
        other.resource == *resource && other.replaces_instance() && other.verdict() == Verdict::Loses
    };
    let verdict = match difference.verdict() {
        _ if is_uncertain || comparison.may_be_a_true_pin(resource, property) => {
            Verdict::Unknown(difference.worst_case())
        }
        // A new instance can have a smaller disk.
        Verdict::Fails if difference.replaces_instance() && comparison.differences.iter().any(replaces_anyway) => {
            Verdict::Loses
        }
        verdict => verdict,
    };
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
        let may_go = matches!(found.action, Some(ResourceAction::Replace | ResourceAction::Remove));
        if may_go && found.doubt.is_none() {
            found.doubt = found.action.map(Doubt::MayGo);
        }
        let Some(likely) = positions.get(&found.name()).map(|at| &mut rulings[*at]) else {
            if found.doubt.is_some() || !found.grounds.is_empty() {
                rulings.push(found);
            }
            continue;
        };
        let is_known = |ground: &Ground| {
            let mut of_same_property = likely.grounds.iter().filter(|other| other.property == ground.property);
            of_same_property.any(|other| {
                other.verdict >= ground.verdict || matches!(other.verdict, Verdict::InPlace | Verdict::Held)
            })
        };
        found.grounds.retain(|ground| !is_known(ground));
        let looked_safe =
            likely.doubt.is_none() && !matches!(likely.action, Some(ResourceAction::Replace | ResourceAction::Remove));
        if looked_safe && found.doubt.is_some() {
            likely.action = found.action;
            likely.doubt = found.doubt;
        }
        likely.grounds.extend(found.grounds);
    }
}
