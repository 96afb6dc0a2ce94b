//! One template, and those nested in it, against what they would replace.

use std::collections::{BTreeMap, BTreeSet};

use super::changes::{Change, Judgement};
use super::finding::{Consequence, Finding, Rule};
use super::report::Checked;
use super::wording::Wording;
use crate::inspect::{Live, Subject};
use crate::judge::{Allowed, Assumption, Compared, Deployment, UNKNOWN_VALUE, judge_showing, with_full_names};
use crate::plan::{Destination, Holds, image_from_ssm, regenerating_owner};
use crate::schema::INSTANCE;

pub fn check(subject: &Subject) -> Checked {
    let as_written = check_as_written(subject);
    if subject.new.kept.is_empty() {
        return as_written;
    }
    let allowed = with_full_names(&Allowed { kept: subject.new.kept.clone(), ..Allowed::default() }, subject);
    let mut held = subject.clone();
    let holds = match Holds::make(&mut held, &allowed, Destination::Check) {
        Ok(holds) => holds,
        Err(problem) => {
            return Checked {
                notes: [as_written.notes.clone(), vec![format!("{problem}.")], problem.details].concat(),
                ..as_written
            };
        }
    };
    let mut checked = check_as_written(&held);
    // What is held may take more or fewer lines than what it stands for.
    for finding in &mut checked.findings {
        let is_the_same = |it: &&Finding| {
            (&it.origin, &it.resource, &it.property) == (&finding.origin, &finding.resource, &finding.property)
        };
        if let Some(original) = as_written.findings.iter().find(is_the_same) {
            finding.line = original.line;
        }
    }
    checked.notes.extend(holds.sentences);
    checked
}

fn check_as_written(subject: &Subject) -> Checked {
    let mut checked = Checked::default();
    let mut doubted = Vec::new();
    let mut places = BTreeMap::new();
    let rulings = judge_showing(subject, &mut |compared| {
        let lineage = compared.lineage.to_vec();
        let (new, live) = (compared.comparison.new.deployment(), compared.subject.live());
        let is_certain = compared.comparison.assumption != Assumption::Doubting;
        let worded = word(compared);
        if !is_certain {
            return doubted.extend(worded.findings);
        }
        places.insert(
            lineage.clone(),
            (live.map(|live| live.deployed.survey.stack.name.clone()), new.input.file.clone()),
        );
        checked.notes.extend(notes(new, live));
        checked.findings.extend(worded.findings);
        if lineage.is_empty() {
            checked.fixes = worded.fixes;
            checked.pins = worded.pins;
        }
    });
    checked.add_doubts(doubted);
    let harmful = checked.findings.iter().filter(|finding| finding.verdict != Consequence::Differs);
    let harmed: BTreeSet<_> = harmful.map(|finding| (&finding.origin, &finding.resource)).collect();
    for mut change in rulings.iter().filter_map(Change::of) {
        if harmed.contains(&(&change.origin, &change.resource)) {
            change.judgement = Judgement::Finding;
        }
        (change.stack, change.file) = places.get(&change.origin.nested_in).cloned().unwrap_or_default();
        checked.changes.push(change);
    }
    checked.findings.sort_by_cached_key(|finding| {
        (finding.severity, finding.origin.clone(), finding.code == Rule::ReplacementBlocked, finding.line)
    });
    checked
}

/// The findings about one stack, without those nested in it.
fn word(Compared { comparison, subject, lineage }: Compared) -> Checked {
    let owner = comparison.survey.and_then(|survey| regenerating_owner(&survey.stack));
    let mut checked = Wording::check(comparison, subject, !lineage.is_empty());
    for finding in &mut checked.findings {
        finding.origin.nested_in = lineage.to_vec();
        if let Some(owner) = owner
            && !finding.commands.is_empty()
        {
            finding.commands.clear();
            finding.remedy =
                format!("{owner} generates this template. Keep the old values in the cluster's configuration.");
        }
    }
    checked
}

impl Checked {
    /// Adds what the comparison that takes nothing for granted has found besides.
    fn add_doubts(&mut self, mut doubted: Vec<Finding>) {
        let subject = |finding: &Finding| {
            (finding.origin.clone(), finding.resource.clone(), finding.top_property().map(str::to_owned))
        };
        let known: BTreeSet<_> = self.findings.iter().map(subject).collect();
        doubted.retain(|finding| finding.verdict != Consequence::Differs && !known.contains(&subject(finding)));
        self.findings.extend(doubted.into_iter().map(|finding| finding.uncertain(UNKNOWN_VALUE)));
    }
}

fn notes(new: &Deployment, live: Option<&Live>) -> Vec<String> {
    let Some(live) = live else {
        let follows_ssm = |id: &String| image_from_ssm(new.root(), &new.scope, &new.ssm_keys, id).is_some();
        let note = "An AMI comes from SSM. Only `--stack` can tell whether it has moved.";
        return Vec::from_iter(new.ids_of(INSTANCE).any(follows_ssm).then(|| note.to_owned()));
    };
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
