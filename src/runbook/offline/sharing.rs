//! Keeping an edit to one stack, without AWS to say which row or branch is that stack's, or who else has the template.

use serde_json::{Value, json};

use super::request::needs_a_plan;
use super::values::OfflineValues;
use crate::plan::{Impact, Plan, StageEdits, Write, entry_of, is_synthesized};
use crate::problem::{Code, Problem};
use crate::template::{Edit, Path, parameters_behind};

const UNSEEN: &str = "Stacks in other accounts and regions were not searched. Before you deploy the edited template \
                      to another stack, run `cfn-inplace check` there.";

/// Moves each value into this stack's branch, and makes sure that its row is known. A literal in the place of the
/// whole expression would give every other stack this one's value.
pub fn narrow(values: &OfflineValues, write: &mut Write) -> Result<(), Problem> {
    for edit in &mut write.edits {
        let (Edit::Set { path: field, .. } | Edit::Remove { path: field }) = edit else { continue };
        let call_at = |path: &Path, function| path.find(values.root()).filter(|node| node.get(function).is_some());
        let mut place = field.clone();
        while let Some(choice) = call_at(&place, "Fn::If") {
            place = place.join("Fn::If").join(branch_taken(values, choice, field)?);
        }
        if let Some(lookup) = call_at(&place, "Fn::FindInMap") {
            values.rely_on(lookup);
            entry_of(values.root(), &values.relied_on_scope(), lookup)
                .ok_or_else(|| undecided(values, field, "row of Mappings", lookup))?;
        }
        if let Edit::Set { path, .. } = edit {
            *path = place;
        }
    }
    Ok(())
}

/// Whether this stack takes every branch on the way to `path`.
pub fn is_taken(values: &OfflineValues, path: &Path) -> Result<bool, Problem> {
    let segments = path.segments();
    for depth in (0..segments.len()).filter(|depth| path.key(*depth) == Some("Fn::If")) {
        let choice = Path::from(segments[..depth].to_vec()).find(values.root()).unwrap_or(&Value::Null);
        if segments.get(depth + 1) != Some(&branch_taken(values, choice, path)?.into()) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The position of this stack's branch in the `Fn::If` that is `choice`, and that leads to `field`.
fn branch_taken(values: &OfflineValues, choice: &Value, field: &Path) -> Result<usize, Problem> {
    let condition = json!({ "Condition": choice["Fn::If"][0] });
    values.rely_on(&condition);
    let holds = values.relied_on_scope().eval(values.root(), &condition);
    let holds = holds.ok_or_else(|| undecided(values, field, "branch of an Fn::If", &condition))?;
    Ok(if holds == true { 1 } else { 2 })
}

/// The problem of a volume that can change only in branches which the Defaults do not choose. `refusal` is why the
/// volume cannot change in another branch.
pub fn only_in_other_branches(values: &OfflineValues, label: &str, refusal: Option<Problem>) -> Problem {
    let undeclared = || {
        needs_a_plan(
            Code::MissingAnswer,
            format!("{label} is declared only in a branch that this stack does not seem to take"),
        )
        .hint("Or give what decides the branch with `--parameter`, even if that is its Default.")
    };
    let mut assumptions = Vec::new();
    values.premises(&mut assumptions);
    refusal.unwrap_or_else(undeclared).details(assumptions)
}

fn undecided(values: &OfflineValues, field: &Path, what: &str, node: &Value) -> Problem {
    let known = values.relied_on_scope().parameters;
    let missing = parameters_behind(values.root(), node).into_iter().filter(|name| !known.contains_key(name));
    let mut flags: Vec<_> = missing.map(|name| format!("`--parameter {name}=VALUE`")).collect();
    if flags.is_empty() {
        flags.push("`--region`, or a pseudo parameter such as `--parameter AWS::AccountId=VALUE`".to_owned());
    }
    let problem =
        needs_a_plan(Code::MissingAnswer, format!("it is not known which {what} gives {field} in this stack"))
            .detail("Only that one may change, or the template would replace the instances of other stacks.");
    let is_in_launch_template = field.key(3) == Some("LaunchTemplateData");
    let or_parameterize = if is_in_launch_template { "" } else { ", or use `--parameterize`" };
    problem.hint(format!("Or give {}{or_parameterize}.", flags.join(" and ")))
}

/// The warning of an edit to text which other stacks may read.
pub fn warning(root: &Value, stage_edits: &StageEdits) -> Option<String> {
    let remedy = if is_synthesized(root) { "" } else { " `--parameterize` keeps the edit to this stack." };
    stage_edits.shared_edit().map(|edit| {
        format!(
            "Other stacks that use this template cannot be seen from here. In each that reads {}, the edit may replace \
             the instance.{remedy}",
            edit.path()
        )
    })
}

/// What the planning of a saved plan found out about other stacks.
pub fn found_by(plan: &Plan) -> Vec<String> {
    let mut sentences = Vec::new();
    for stack in plan.sharing.iter().flat_map(|sharing| &sharing.stacks) {
        sentences.extend(stack.effects.iter().cloned());
        if stack.impact == Impact::Replaced {
            sentences.push(format!("Do not deploy the edited template to \"{}\".", stack.name));
        }
    }
    if !plan.stage_edits.writes.is_empty() {
        sentences.push(UNSEEN.to_owned());
    }
    sentences
}
