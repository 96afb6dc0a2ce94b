//! The words for what is left of a deployment once its edits in place are made, and for what the judge has decided.

use schemars::JsonSchema;
use serde::Serialize;

use super::changes::{JudgedChange, Judgement};
use super::compare::check;
use super::finding::{Consequence, Finding};
use super::registry::definition_of;
use super::report::Checked;
use crate::command::{Command, shell_word};
use crate::inspect::{Subject, Values};
use crate::judge::{Decided, Decision, Deployment, Doubt, Sender, WayOut};
use crate::problem::{Code, Hint, Problem};
use crate::schema::{NESTED_STACK, SCALING_GROUP, VOLUME_ATTACHMENT, has_something_to_lose};
use crate::template::{default_of, parameters_behind};
use crate::text::push_new;

#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Rest {
    /// Every resource that the rest changes.
    pub changes: Vec<JudgedChange>,
    /// The restarts and losses that a flag has allowed.
    pub allowed: Vec<Finding>,
    /// What may happen or not, and is left to the preview and to a stack policy.
    pub doubts: Vec<Finding>,
    /// Why the rest may not be deployed. Absent if it may.
    pub objection: Option<Problem>,
    /// A sentence for each value that is sent as the stack has it.
    pub held: Vec<String>,
    pub notes: Vec<String>,
    /// The parameter values that another tool must pass or keep, since the template's `Default` is not what was judged.
    pub needed_values: Values,
}

impl Rest {
    pub fn new(subject: &Subject, decided: &[Decided], sender: Sender) -> Self {
        let Checked { findings, changes, .. } = check(subject);
        let [_, new] = subject.sides();
        Self {
            changes,
            allowed: findings_decided_as(Decision::Allowed, &findings, decided),
            doubts: findings_decided_as(Decision::Guarded, &findings, decided),
            objection: objection(subject, &new, decided, &findings, sender),
            held: Vec::new(),
            notes: Vec::new(),
            needed_values: match sender {
                Sender::Ourselves => Values::new(),
                Sender::AnotherTool(_) => values_unlike_defaults(&new),
            },
        }
    }

    pub fn unjudged(&self) -> impl Iterator<Item = &JudgedChange> {
        self.changes.iter().filter(|change| change.judgement == Judgement::NotJudged)
    }
}

fn findings_decided_as(decision: Decision, findings: &[Finding], decided: &[Decided]) -> Vec<Finding> {
    let grounds = Vec::from_iter(decided.iter().filter(|it| it.decision == decision));
    findings.iter().filter(|finding| grounds.iter().any(|ground| is_about(finding, ground))).cloned().collect()
}

fn is_about(finding: &Finding, Decided { ruling, ground, .. }: &Decided) -> bool {
    let is_only_a_warning = finding.verdict == Consequence::Differs
        || definition_of(finding.code).hooks.is_only_a_warning.is_some_and(|hook| hook(finding));
    let is_of_resource = finding.origin.nested_in == ruling.lineage && finding.resource == ruling.resource;
    is_of_resource
        && !is_only_a_warning
        && ground.doubt.is_none()
        && finding.top_property() == ground.property.as_deref()
}

fn objection(
    subject: &Subject,
    new: &Deployment,
    decided: &[Decided],
    findings: &[Finding],
    sender: Sender,
) -> Option<Problem> {
    let refused = Vec::from_iter(decided.iter().filter(|it| it.is_refused()));
    if refused.is_empty() {
        return None;
    }
    let is_hopeless = refused.iter().any(|it| it.decision == Decision::Refuse(WayOut::Edit));
    let mut problem = if is_hopeless {
        Problem::new(Code::Findings, "this template cannot be deployed as it is")
    } else {
        Problem::new(Code::NotAllowed, "deploying this template would interrupt or lose something")
    };
    let secrets = Vec::from_iter(new.input.given.keys().filter(|name| new.secrets.contains(*name)).cloned());
    if !secrets.is_empty() && refused.iter().any(|it| it.ground.is_unknown()) {
        problem = problem.hint(advice_to_leave_out(&secrets));
    }
    for finding in findings.iter().filter(|finding| refused.iter().any(|it| is_about(finding, it))) {
        problem.details.push(format!("{}. {}", finding.headline_with_stack(), finding.message));
        problem.details.extend(finding.details.iter().map(|detail| format!("  {detail}")));
        push_new(&mut problem.hints, Hint::Advice(remedy(finding, sender)));
        problem.hints.extend(finding.commands.iter().cloned().map(Hint::Command));
    }
    for unworded in refused.iter().filter(|it| !findings.iter().any(|finding| is_about(finding, it))) {
        push_new(&mut problem.details, unworded.describe());
        if let Some(remedy) = unworded.ground.doubt.as_ref().and_then(remedy_for_doubt) {
            push_new(&mut problem.hints, Hint::Advice(remedy.to_owned()));
        }
    }
    Some(if is_hopeless { problem } else { with_ways_out(problem, subject, &refused) })
}

fn with_ways_out(mut problem: Problem, subject: &Subject, refused: &[&Decided]) -> Problem {
    let mut flags = Vec::new();
    let mut would_lock_help = false;
    for decided in refused {
        let (flag, name) = match &decided.decision {
            Decision::Refuse(WayOut::AllowRestart(name)) => ("--allow-restart", name),
            Decision::Refuse(WayOut::AllowReplacement(name)) => ("--allow-replacement", name),
            Decision::Refuse(WayOut::Lock(name)) => {
                would_lock_help |= ![VOLUME_ATTACHMENT, SCALING_GROUP].contains(&decided.ruling.kind.as_str());
                ("--allow-replacement", name)
            }
            _ => continue,
        };
        push_new(&mut flags, format!("{flag} {}", shell_word(name)));
    }
    if let Some(live) = subject.live()
        && would_lock_help
    {
        problem = problem
            .hint("What only may be replaced can be deployed under a lock, with which CloudFormation refuses the loss:")
            .command(Command::ours("lock").option("--stack", &live.deployed.survey.stack.name));
    }
    problem.hint(format!("Only if you mean all of that to happen, add `{}`.", flags.join(" ")))
}

fn remedy_for_doubt(doubt: &Doubt) -> Option<&'static str> {
    match doubt {
        Doubt::Unread(_) => Some("Use credentials that can read the nested stack and its template."),
        Doubt::RewrittenBy(_) => Some(
            "Give the stack its processed template, which has no macro, and edit that: \
             `aws cloudformation get-template --template-stage Processed` prints it.",
        ),
        _ => None,
    }
}

/// The remedy that `check` gives, unless that speaks of a flag or a command that does not help here.
fn remedy(finding: &Finding, sender: Sender) -> String {
    match definition_of(finding.code).hooks.remedy_in_deployment {
        Some(own_remedy) => own_remedy(finding, sender),
        None => finding.remedy.clone(),
    }
}

fn advice_to_leave_out(secrets: &[String]) -> String {
    let names = secrets.join(", ");
    format!(
        "A NoEcho value cannot be compared with the deployed one. Leave out what has not changed, and it keeps \
         its value: {names}."
    )
}

/// The values that are not the `Default`, of the parameters that reach an instance, data or a nested stack.
fn values_unlike_defaults(new: &Deployment) -> Values {
    let at_stake = new.order.iter().filter(|id| has_something_to_lose(new.kind(id)) || new.kind(id) == NESTED_STACK);
    let names = at_stake.flat_map(|id| parameters_behind(new.root(), new.resource(id)));
    let unlike_default = |name: String| {
        let value = new.ssm_keys.get(&name).or(new.scope.parameters.get(&name))?.clone();
        let default = default_of(new.root()["Parameters"].get(&name)?);
        let differs = match default {
            Some(default) => default != value,
            None => new.input.given.contains_key(&name),
        };
        if differs { Some((name, value)) } else { None }
    };
    names.filter(|name| !new.secrets.contains(name)).filter_map(unlike_default).collect()
}
