//! What a stage of a run does beyond its own stack's preview: in nested stacks, and through other stacks' outputs.

use super::locks::{Policies, Stakes, policy_changes, starts};
use crate::inspect::{Subject, same_template};
use crate::judge::{Allowed, Assumption, Compared, Decided, Doubt, Ruling, Sender, decide_all, judge, walk};
use crate::plan::checks::check_status;
use crate::plan::stages::{PolicyChange, Starts};
use crate::problem::{Code, Problem};

/// A stage that the judge has passed.
#[derive(Default)]
pub struct ClearedStage {
    pub child_locks: Vec<PolicyChange>,
    /// When the instances in nested stacks were last started.
    pub starts: Starts,
    pub warnings: Vec<String>,
}

/// A run changes no other resource, so any change in a nested stack is a refusal.
pub fn clear_stage(subject: &Subject, policies: &Policies) -> Result<ClearedStage, Problem> {
    check_children_keep_their_templates(subject)?;
    let rulings = rulings_beyond_the_preview(subject);
    let allowed = Allowed::default();
    let decided = decide_all(&rulings, &allowed, Sender::Ourselves);
    let stakes = Stakes::of_family(subject, policies, &rulings, &allowed);
    for stack in stakes.iter().rev() {
        let refused = decided.iter().filter(|decided| decided.ruling.lineage == stack.lineage && decided.is_refused());
        let reasons = Vec::from_iter(refused.map(Decided::describe));
        if stack.is_nested() {
            check_child_stays(subject, stack, &rulings, reasons)?;
        } else if !reasons.is_empty() {
            return Err(harm_through_another_stack(reasons));
        }
    }
    let unread = rulings.iter().filter(|ruling| matches!(ruling.doubt, Some(Doubt::Unread(_))));
    let warning = |ruling: &Ruling| {
        format!(
            "The template behind the nested stack {} could not be read. If it has changed, this run deploys it.",
            ruling.name()
        )
    };
    let children = stakes.get(1..).unwrap_or_default();
    Ok(ClearedStage {
        child_locks: policy_changes(children)?,
        starts: starts(children, &allowed),
        warnings: unread.map(warning).collect(),
    })
}

fn check_children_keep_their_templates(subject: &Subject) -> Result<(), Problem> {
    for (_, member, live) in subject.family().into_iter().skip(1) {
        let stack = &live.deployed.survey.stack;
        check_status(stack)?;
        if !same_template(live.deployed.template.text(), member.new.template.text()) {
            return Err(child_would_change(&stack.name, ["Its TemplateURL now holds another template.".to_owned()]));
        }
    }
    Ok(())
}

/// The judge's rulings, without those grounds in the top stack that the gate takes care of.
fn rulings_beyond_the_preview(subject: &Subject) -> Vec<Ruling> {
    let mut rulings = judge(subject);
    for ruling in rulings.iter_mut().filter(|ruling| ruling.lineage.is_empty()) {
        ruling.grounds.retain(|ground| ground.follows_another_stack || matches!(ground.doubt, Some(Doubt::Unread(_))));
        // The gate expects a row for whatever depends on a nested stack.
        ruling.grounds.iter_mut().for_each(|ground| ground.shows_in_preview = false);
    }
    rulings
}

/// `reasons` are the judge's refusals in `child`. A change that the judge lets through is a reason too.
fn check_child_stays(
    subject: &Subject,
    child: &Stakes,
    rulings: &[Ruling],
    mut reasons: Vec<String>,
) -> Result<(), Problem> {
    for ruling in rulings.iter().filter(|ruling| ruling.lineage == child.lineage) {
        if ruling.action.is_some() && ruling.doubt.is_none() && ruling.grounds.is_empty() {
            reasons.push(format!("{} would change.", ruling.name()));
        }
    }
    if reasons.is_empty() {
        return Ok(());
    }
    reasons.extend(moved_values(subject, &child.lineage));
    Err(child_would_change(&child.live.deployed.survey.stack.name, reasons))
}

fn harm_through_another_stack(reasons: Vec<String>) -> Problem {
    Problem::new(Code::NestedStack, "any update of this stack could harm an instance, through another stack")
        .details(reasons)
        .hint(
            "Use credentials that can read the other stack and its template. If its output \
             has moved, write the deployed value in its place.",
        )
}

fn child_would_change(child: &str, reasons: impl IntoIterator<Item = String>) -> Problem {
    Problem::new(Code::NestedStack, format!("any update of this stack would change the nested stack \"{child}\""))
        .details(reasons)
        .hint("Pin those values or put the template back, or deploy that change on purpose first.")
}

/// A sentence for each value that the nested stack at `lineage` would get anew.
fn moved_values(subject: &Subject, lineage: &[String]) -> Vec<String> {
    let mut sentences = Vec::new();
    let [old, new] = subject.sides();
    walk(subject, [&old, &new], Assumption::Likely, &mut |Compared { comparison, lineage: place, .. }| {
        if place != lineage {
            return;
        }
        let old = comparison.old.deployment();
        let new = comparison.new.deployment();
        let follows = |key: &str| format!("It follows {key} in SSM, which has moved.");
        for name in new.scope.parameters.keys().filter(|name| comparison.has_new_value(name)) {
            sentences.push(match new.ssm_keys.get(name) {
                Some(key) => follows(key),
                None => format!("It would get another value for {name} than the deployed one."),
            });
        }
        for (key, now) in &new.ssm {
            let is_behind_a_parameter = new.ssm_keys.values().any(|typed| typed == key);
            if old.ssm.get(key) != Some(now) && !is_behind_a_parameter {
                sentences.push(follows(key));
            }
        }
        sentences.extend(new.unsure.values().cloned());
    });
    sentences
}
