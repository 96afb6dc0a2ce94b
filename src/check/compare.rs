//! One template, and those nested in it, against what they would replace.

use std::collections::{BTreeMap, BTreeSet};

use super::account::{Change, Judgement};
use super::finding::{Consequence, Finding, Rule};
use super::nested::Nesting;
use super::subject::{Checked, Live, Subject};
use super::wording::Wording;
use crate::diff::{Assumption, Comparison, Deployment, ResourceAction};
use crate::plan::{image_from_ssm, regenerating_owner};
use crate::schema::{INSTANCE, is_opaque};
use crate::template::intrinsic::{LOOP_PREFIX, one_or_many};
use crate::template::plain_text;

/// Transforms that leave ordinary resources as they are written.
const PLAIN_TRANSFORMS: [&str; 3] = ["AWS::LanguageExtensions", "AWS::Serverless-", "AWS::SecretsManager-"];
const UNKNOWN_VALUE: &str =
    "That depends on a value that is not known here, such as a parameter or another resource's new id.";

pub fn check(subject: &Subject) -> Checked {
    let [old, new] = subject.sides();
    let mut checked = pass(subject, [&old, &new], Assumption::Likely, false);
    let is_unpredictable = |change: &Change| is_opaque(&change.kind) || change.judgement == Judgement::NotJudged;
    let has_doubts = !new.assumed.is_empty() || !new.unsure.is_empty() || !subject.children.is_empty();
    if has_doubts || checked.changes.iter().any(is_unpredictable) {
        checked.add_doubts(pass(subject, [&old, &new], Assumption::Doubting, false));
    }
    let harmful = checked.findings.iter().filter(|finding| finding.verdict != Consequence::Differs);
    let harmed: BTreeSet<_> = harmful.map(|finding| (&finding.origin, &finding.resource)).collect();
    for change in checked.changes.iter_mut().filter(|change| harmed.contains(&(&change.origin, &change.resource))) {
        change.judgement = Judgement::Finding;
    }
    checked.findings.sort_by_cached_key(|finding| {
        (finding.severity, finding.origin.clone(), finding.code == Rule::ReplacementBlocked, finding.line)
    });
    checked
}

/// Each nested stack is compared when its turn comes, since it takes values from some resources and gives to others.
fn pass(subject: &Subject, [old, new]: [&Deployment; 2], assumption: Assumption, is_nested: bool) -> Checked {
    let (live, mut inside, mut unread) = (subject.live(), Vec::new(), Vec::new());
    let survey = live.map(|live| &live.deployed.survey);
    let mut diff = Comparison::with_nested([old, new], survey, assumption, &mut |pair| {
        let child = subject.children.get(pair.id)?;
        unread.extend(child.unread.as_ref().map(|why| Change::not_judged(pair.id, new.kind(pair.id), why)));
        let nested = child.subject.as_ref()?;
        let [before, after] = Nesting::new([old, new], pair).sides(nested);
        let mut checked = pass(nested, [&before, &after], assumption, true);
        checked.origins().for_each(|origin| origin.nested_in.insert(0, pair.id.to_owned()));
        let outputs = std::mem::take(&mut checked.outputs);
        inside.push(checked);
        Some(outputs).filter(|outputs| child.unread.is_none() || !outputs.is_empty())
    });
    let outputs = if is_nested { diff.changed_outputs() } else { BTreeSet::new() };
    let judged = diff.changes.iter().filter(|change| unread.iter().all(|other| other.resource != change.resource));
    let mut changes: Vec<_> = judged.map(Change::from).collect();
    changes.extend(unread.into_iter().chain(macros(new)));
    for change in &mut changes {
        (change.stack, change.file) = (survey.map(|survey| survey.stack.name.clone()), new.input.file.clone());
    }

    let mut checked = Checked { changes, outputs, notes: notes(new, live), ..Wording::check(diff, subject, is_nested) };
    if let Some(owner) = survey.and_then(|survey| regenerating_owner(&survey.stack)) {
        for finding in checked.findings.iter_mut().filter(|finding| !finding.commands.is_empty()) {
            finding.commands.clear();
            finding.remedy =
                format!("{owner} generates this template. Keep the old values in the cluster's configuration.");
        }
    }
    for child in inside {
        checked.findings.extend(child.findings);
        checked.changes.extend(child.changes);
        checked.notes.extend(child.notes);
    }
    checked
}

impl Checked {
    /// Adds what a comparison that takes nothing for granted has found besides.
    fn add_doubts(&mut self, doubting: Self) {
        let subject = |finding: &Finding| {
            let property = finding.property.as_deref().and_then(|path| path.split(['.', '[']).next());
            (finding.origin.clone(), finding.resource.clone(), property.map(str::to_owned))
        };
        let known: BTreeSet<_> = self.findings.iter().map(subject).collect();
        let more = doubting.findings.into_iter();
        let more = more.filter(|finding| finding.verdict != Consequence::Differs && !known.contains(&subject(finding)));
        let more: Vec<_> = more.map(|finding| finding.uncertain(UNKNOWN_VALUE)).collect();

        let at_risk: BTreeSet<_> = more.iter().map(|finding| (&finding.origin, &finding.resource)).collect();
        let positions: BTreeMap<_, _> = self.changes.iter().enumerate().map(|(at, it)| (it.name(), at)).collect();
        for mut change in doubting.changes {
            if change.judgement == Judgement::Safe && !at_risk.contains(&(&change.origin, &change.resource)) {
                continue;
            }
            if change.judgement == Judgement::Listed {
                let fate = if change.action == ResourceAction::Remove { "removed" } else { "replaced" };
                change.reason = Some(format!("It may be {fate}. {UNKNOWN_VALUE}"));
                change.judgement = Judgement::NotJudged;
            }
            match positions.get(&change.name()).and_then(|at| self.changes.get_mut(*at)) {
                Some(likely) if likely.judgement == Judgement::Safe => *likely = change,
                Some(_) => {}
                None => self.changes.push(change),
            }
        }
        self.findings.extend(more);
    }
}

/// What a macro makes of the template cannot be seen, and can change while the template does not.
pub fn macros(new: &Deployment) -> Vec<Change> {
    let declared = one_or_many(&new.root()["Transform"]).iter().filter(|transform| !transform.is_null());
    let mut names: Vec<_> = declared.map(|transform| plain_text(transform.get("Name").unwrap_or(transform))).collect();
    names.retain(|name| !PLAIN_TRANSFORMS.iter().any(|plain| name.starts_with(plain)));
    names.extend(new.input.template.text().contains("Fn::Transform").then(|| "Fn::Transform".to_owned()));
    names.extend(new.input.template.text().contains("!Transform").then(|| "!Transform".to_owned()));
    let reason = "The macro was not run, so the template was compared as it is written.";
    let loops = new.order.iter().filter(|id| id.starts_with(LOOP_PREFIX));
    let loops = loops
        .map(|id| Change::not_judged(id, "macro", "The list of this loop is not known, so the loop was not expanded."));
    names.iter().map(|name| Change::not_judged(name, "macro", reason)).chain(loops).collect()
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
