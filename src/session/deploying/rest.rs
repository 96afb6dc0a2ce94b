//! What is left of a deployment once its edits in place are made, and whether it may be sent.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::family::{Lineage, full_name};
use super::unseen::{Unexamined, has_late_lookups, unexamined_children};
use crate::check::{Change, Consequence, Finding, Judgement, Rule, Subject, check};
use crate::diff::{Class, Deployment, Kind, Values};
use crate::plan::Allowed;
use crate::problem::{Code, Hint, Problem, shell_word};
use crate::schema::{INSTANCE, NESTED_STACK, SCALING_GROUP, has_something_to_lose};
use crate::template::symbol::known_text;
use crate::template::{default_of, parameters_behind};
use crate::text::push_new;

#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Rest {
    /// Every resource that the rest changes.
    pub changes: Vec<Change>,
    /// The restarts and losses that a flag has allowed.
    pub allowed: Vec<Finding>,
    /// What may happen or not, and is left to the preview and to a stack policy.
    pub doubts: Vec<Finding>,
    /// Why the rest may not be deployed. Absent if it may.
    pub objection: Option<Problem>,
    pub notes: Vec<String>,
    /// The parameter values that another tool must pass or keep, since the template's `Default` is not what was judged.
    pub needed_values: Values,
    /// Whether a nested stack with an instance or data may get values from SSM that no change set has fixed.
    #[serde(skip)]
    pub has_late_lookups: bool,
    #[serde(skip)]
    has_unexamined_stack: bool,
}

/// Who sends the rest.
#[derive(Clone, Copy, PartialEq)]
pub enum Sender {
    /// Through the gate, and in doubt under the guard.
    Ourselves,
    AnotherTool,
}

/// What a finding takes before it may be deployed.
enum Need {
    Nothing,
    Flag { flag: &'static str, name: String, is_given: bool },
    Edit,
}

impl Rest {
    pub fn judge(subject: &Subject, allowed: &Allowed, sender: Sender) -> Self {
        let checked = check(subject);
        let [_, new] = subject.sides();
        let needed_values = if sender == Sender::AnotherTool { values_unlike_defaults(&new) } else { Values::new() };
        let has_late_lookups = has_late_lookups(subject);
        let mut rest = Self { changes: checked.changes, needed_values, has_late_lookups, ..Self::default() };
        let secrets = Vec::from_iter(new.input.given.keys().filter(|name| new.secrets.contains(*name)).cloned());
        let (mut details, mut remedies, mut flags, mut is_hopeless) = (Vec::new(), Vec::new(), Vec::new(), false);
        for finding in &checked.findings {
            match need(finding, &checked.findings, allowed) {
                Need::Nothing => continue,
                Need::Flag { is_given: true, .. } => {
                    rest.allowed.push(finding.clone());
                    continue;
                }
                _ if sender == Sender::Ourselves && can_be_left_to_gate(finding, &new) => {
                    rest.doubts.push(finding.clone());
                    continue;
                }
                Need::Flag { flag, name, .. } => drop(push_new(&mut flags, format!("{flag} {}", shell_word(&name)))),
                Need::Edit => is_hopeless = true,
            }
            details.push(format!("{}. {}", finding.headline_with_stack(), finding.message));
            details.extend(finding.details.iter().map(|detail| format!("  {detail}")));
            if !finding.certain && !secrets.is_empty() {
                push_new(&mut remedies, Hint::Advice(leave_out(&secrets)));
            }
            push_new(&mut remedies, Hint::Advice(remedy(finding, sender)));
            remedies.extend(finding.commands.iter().cloned().map(Hint::Command));
        }
        let unexamined = unexamined_children(subject);
        rest.has_unexamined_stack = !unexamined.is_empty();
        for Unexamined { name, why, remedy } in unexamined.into_iter().filter(|it| !allowed.may_replace(&it.name)) {
            details.push(format!("The nested stack {name} cannot be examined, and has an instance or data. {why}"));
            push_new(&mut remedies, Hint::Advice(remedy.to_owned()));
            flags.push(format!("--allow-replacement {}", shell_word(&name)));
        }
        if !details.is_empty() {
            let problem = match is_hopeless {
                true => Problem::new(Code::Findings, "this template cannot be deployed as it is"),
                false => Problem::new(Code::NotAllowed, "deploying this template would interrupt or lose something"),
            };
            let problem = Problem { hints: remedies, ..problem.details(details) };
            let on_purpose = format!("Only if you mean all of that to happen, add `{}`.", flags.join(" "));
            rest.objection = Some(if is_hopeless { problem } else { problem.hint(on_purpose) });
        }
        rest
    }

    pub fn has_macros(&self) -> bool {
        self.unjudged().any(|change| change.kind == "macro")
    }

    pub fn unjudged(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|change| change.judgement == Judgement::NotJudged)
    }

    /// Whether a flag allows an instance to be replaced or removed, with its nested stack or by itself.
    pub fn loses_an_instance(&self) -> bool {
        let losses = self.losses();
        let mut lost =
            self.changes.iter().filter(|change| losses.contains(&(&change.origin.nested_in, &change.resource)));
        self.has_unexamined_stack
            || lost.any(|change| [INSTANCE, SCALING_GROUP, NESTED_STACK].contains(&change.kind.as_str()))
    }

    /// The stacks in which a flag allows the loss of something, with its logical id.
    pub fn losses(&self) -> BTreeSet<(&Lineage, &String)> {
        let losses = self.allowed.iter().filter(|finding| !is_a_restart(finding));
        losses.map(|finding| (&finding.origin.nested_in, &finding.resource)).collect()
    }
}

fn is_a_restart(finding: &Finding) -> bool {
    // A group that leaves the stack takes its instances along, and gets no new ones.
    let is_of_a_property = finding.difference.as_ref().is_none_or(|it| !it.property.segments().is_empty());
    finding.verdict == Consequence::Restarts || finding.verdict == Consequence::Renews && is_of_a_property
}

fn need(finding: &Finding, all: &[Finding], allowed: &Allowed) -> Need {
    let name = full_name(&finding.origin.nested_in, &finding.resource);
    let is_a_shrink = |finding: &Finding| finding.difference.as_ref().is_some_and(|it| it.class() == Class::Fails);
    let replaces_anyway = |other: &Finding| {
        let is_of_same = (&other.origin, &other.resource) == (&finding.origin, &finding.resource);
        is_of_same
            && other.certain
            && other.verdict == Consequence::Replaces
            && !is_a_shrink(other)
            && other.difference.as_ref().is_some_and(|it| it.class() != Class::InPlace)
    };
    let replacement = |name: String, is_given| Need::Flag { flag: "--allow-replacement", name, is_given };
    match (finding.verdict, finding.difference.as_ref().map(|difference| &difference.kind)) {
        (Consequence::Differs, _) => Need::Nothing,
        _ if finding.code == Rule::AmiUnpinned => Need::Nothing,
        // Whether an attachment can move to a replacement is unknown, and the user has been asked about the replacement.
        (Consequence::Fails, _) if finding.code == Rule::ReplacementBlocked && !finding.certain => Need::Nothing,
        (Consequence::Fails, _) => Need::Edit,
        _ if finding.code == Rule::RunOpen || is_a_shrink(finding) && !all.iter().any(replaces_anyway) => Need::Edit,
        _ if is_a_restart(finding) => {
            Need::Flag { flag: "--allow-restart", is_given: allowed.may_restart(&name), name }
        }
        // The instance's own name would allow much more than this.
        (_, Some(Kind::Detached(volume))) if finding.property.as_deref() == Some("Volumes") => {
            let volume = known_text(volume).map_or(name.clone(), str::to_owned);
            replacement(volume.clone(), allowed.may_replace(&volume) || allowed.may_replace(&name))
        }
        _ => replacement(name.clone(), allowed.may_replace(&name)),
    }
}

/// Neither the preview nor the guard sees into a nested stack, a detachment, or a value from SSM that cannot be read.
fn can_be_left_to_gate(finding: &Finding, new: &Deployment) -> bool {
    let has_unread_ssm = || new.unsure.keys().any(|name| !new.secrets.contains(name));
    let is_visible = match finding.verdict {
        Consequence::Detaches | Consequence::Renews => false,
        Consequence::Restarts => !has_unread_ssm(),
        _ => true,
    };
    !finding.certain && finding.origin.nested_in.is_empty() && is_visible
}

/// The remedy that `check` gives, unless that speaks of a flag or a command that does not help here.
fn remedy(finding: &Finding, sender: Sender) -> String {
    match finding.code {
        Rule::DataRemoved => {
            "To keep the data, deploy `DeletionPolicy: Retain` first, in an update of its own.".to_owned()
        }
        Rule::VolumeDetached => "Keep the volume attached, or unmount it first.".to_owned(),
        Rule::MovedAmi if sender == Sender::Ourselves && !finding.origin.nested_in.is_empty() => {
            format!("With `--s3-bucket`, the AMI of a nested stack is held too. Or: {}", finding.remedy)
        }
        _ => finding.remedy.clone(),
    }
}

fn leave_out(secrets: &[String]) -> String {
    let names = secrets.join(", ");
    format!(
        "A NoEcho value cannot be compared with the deployed one. Leave out what has not changed, and it keeps its value: {names}."
    )
}

/// Of the parameters that reach an instance, data or a nested stack.
fn values_unlike_defaults(new: &Deployment) -> Values {
    let at_stake = new.order.iter().filter(|id| has_something_to_lose(new.kind(id)) || new.kind(id) == NESTED_STACK);
    let names = at_stake.flat_map(|id| parameters_behind(new.root(), new.resource(id)));
    let unlike_default = |name: String| {
        let value = new.ssm_keys.get(&name).or(new.scope.parameters.get(&name))?.clone();
        let default = default_of(new.root()["Parameters"].get(&name)?);
        let differs = default.map_or(new.input.given.contains_key(&name), |default| default != value);
        differs.then_some((name, value))
    };
    names.filter(|name| !new.secrets.contains(name)).filter_map(unlike_default).collect()
}
