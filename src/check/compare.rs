//! One template, and those nested in it, against what they would replace.

use std::collections::{BTreeMap, BTreeSet};

use super::changes::{JudgedChange, Judgement};
use super::finding::{Consequence, Finding};
use super::registry::definition_of;
use super::report::Checked;
use super::run_rules::run_rules;
use crate::inspect::{Lineage, Live, Subject};
use crate::judge::{Allowed, Assumption, Deployment, Ruling, UNKNOWN_VALUE, judge_showing, with_full_names};
use crate::plan::{Destination, Holds, image_from_ssm};
use crate::schema::INSTANCE;

/// The names under which the changes of one stack are listed.
#[derive(Clone, Default)]
struct StackAndFile {
    stack: Option<String>,
    file: Option<String>,
}

pub fn check(subject: &Subject) -> Checked {
    let mut as_written = check_as_written(subject);
    if subject.new.kept.is_empty() {
        return as_written;
    }
    let allowed = with_full_names(&Allowed { kept: subject.new.kept.clone(), ..Allowed::default() }, subject);
    let mut held = subject.clone();
    let holds = match Holds::make(&mut held, &allowed, Destination::Check) {
        Ok(holds) => holds,
        Err(problem) => {
            as_written.notes.push(format!("{problem}."));
            as_written.notes.extend(problem.details);
            return as_written;
        }
    };
    let mut checked = check_as_written(&held);
    // What is held may take more or fewer lines than what it stands for.
    for finding in &mut checked.findings {
        if let Some(original) = as_written.findings.iter().find(|original| is_at_same_property(original, finding)) {
            finding.line = original.line;
        }
    }
    checked.notes.extend(holds.sentences);
    checked
}

fn is_at_same_property(one: &Finding, other: &Finding) -> bool {
    one.origin == other.origin && one.resource == other.resource && one.property == other.property
}

fn check_as_written(subject: &Subject) -> Checked {
    let mut checked = Checked::default();
    let mut doubted = Vec::new();
    let mut places = BTreeMap::new();
    let rulings = judge_showing(subject, &mut |compared| {
        if compared.comparison.assumption == Assumption::Doubting {
            doubted.extend(run_rules(compared).findings);
            return;
        }
        let lineage = compared.lineage;
        let new = compared.comparison.new.deployment();
        let live = compared.subject.live();
        let of_stack = run_rules(compared);
        let stack = live.map(|live| live.deployed.survey.stack.name.clone());
        places.insert(lineage.to_vec(), StackAndFile { stack, file: new.input.file.clone() });
        checked.notes.extend(match live {
            Some(live) => notes_with_stack(new, live),
            None => notes_without_stack(new),
        });
        checked.findings.extend(of_stack.findings);
        if lineage.is_empty() {
            checked.fixes = of_stack.fixes;
            checked.pins = of_stack.pins;
        }
    });
    add_doubts(&mut checked.findings, doubted);
    checked.changes = list_changes(&rulings, &checked.findings, &places);
    checked.findings.sort_by_cached_key(|finding| {
        let is_listed_last = definition_of(finding.code).hooks.is_listed_last;
        (finding.severity, finding.origin.clone(), is_listed_last, finding.line)
    });
    checked
}

/// Adds what the comparison that takes nothing for granted has found besides.
fn add_doubts(findings: &mut Vec<Finding>, mut doubted: Vec<Finding>) {
    let topic = |finding: &Finding| {
        (finding.origin.clone(), finding.resource.clone(), finding.top_property().map(str::to_owned))
    };
    let known: BTreeSet<_> = findings.iter().map(topic).collect();
    doubted.retain(|finding| finding.verdict != Consequence::Differs && !known.contains(&topic(finding)));
    findings.extend(doubted.into_iter().map(|finding| finding.uncertain(UNKNOWN_VALUE)));
}

fn list_changes(
    rulings: &[Ruling],
    findings: &[Finding],
    places: &BTreeMap<Lineage, StackAndFile>,
) -> Vec<JudgedChange> {
    let harmful = findings.iter().filter(|finding| finding.verdict != Consequence::Differs);
    let harmed: BTreeSet<_> = harmful.map(|finding| (&finding.origin, &finding.resource)).collect();
    let mut changes = Vec::new();
    for mut change in rulings.iter().filter_map(JudgedChange::of) {
        if harmed.contains(&(&change.origin, &change.resource)) {
            change.judgement = Judgement::Finding;
        }
        let StackAndFile { stack, file } = places.get(&change.origin.nested_in).cloned().unwrap_or_default();
        changes.push(JudgedChange { stack, file, ..change });
    }
    changes
}

fn notes_without_stack(new: &Deployment) -> Vec<String> {
    let follows_ssm = |id: &String| image_from_ssm(new.root(), &new.scope, &new.ssm_keys, id).is_some();
    if new.ids_of(INSTANCE).any(follows_ssm) {
        vec!["An AMI comes from SSM. Only `--stack` can tell whether it has moved.".to_owned()]
    } else {
        Vec::new()
    }
}

fn notes_with_stack(new: &Deployment, live: &Live) -> Vec<String> {
    let mut notes = Vec::new();
    let kept = Vec::from_iter(new.input.left_to_default(&live.deployed)).join(", ");
    if !kept.is_empty() {
        notes.push(format!(
            "These parameters are assumed to keep their values: {kept}. A plain update-stack that leaves one out \
             gives it its Default, which can replace an instance."
        ));
    }
    let is_unread = |name: &&String| new.secrets.contains(*name) && !new.scope.parameters.contains_key(*name);
    let unread = new.input.given.keys().filter(is_unread);
    notes.extend(unread.map(|name| format!("{name} is NoEcho, so it is assumed to be unchanged.")));
    notes
}
