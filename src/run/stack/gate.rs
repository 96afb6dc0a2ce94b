//! The gate: a preview may hold only what its step expects.

#[cfg(test)]
mod tests;

use crate::aws::{ChangeSet, Row};
use crate::inspect::MARKER;
use crate::plan::{ExpectedRows, Outcome, Plan, Purpose, Server, Source, Stage};
use crate::problem::{Code, Problem};
use crate::template::mappings::BLOCK_DEVICE_MAPPINGS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Clearance {
    /// The change set may be executed.
    Safe,
    /// The stage goes as an update under a policy that lets CloudFormation replace nothing.
    Doubtful,
}

/// How an operation is started.
pub enum Route {
    ChangeSet,
    UnderPolicy(String),
}

impl Clearance {
    pub fn route(self, guard: impl FnOnce() -> String) -> Route {
        match self {
            Self::Safe => Route::ChangeSet,
            Self::Doubtful => Route::UnderPolicy(guard()),
        }
    }
}

pub struct Gate<'a> {
    plan: &'a Plan,
    stage: Stage,
    outcome: &'a Outcome,
    expected: ExpectedRows<'a>,
}

impl<'a> Gate<'a> {
    pub fn new(plan: &'a Plan, stage: Stage, outcome: &'a Outcome) -> Self {
        Self { plan, stage, outcome, expected: ExpectedRows::new(&plan.stage_edits, &plan.affected, stage, outcome) }
    }

    /// `preview` must be the plain description: the one with values can leave rows out.
    pub fn judge(&self, preview: &ChangeSet) -> Result<Clearance, Problem> {
        if !preview.is_ready() {
            let message = format!("CloudFormation cannot prepare `{}`", self.stage.name());
            let problem = Problem::new(Code::RequestRejected, message).detail(&preview.reason);
            return Err(problem.hint("Fix the error above, then try again."));
        }
        let mut objections = Vec::new();
        let mut clearance = if self.is_always_guarded() { Clearance::Doubtful } else { Clearance::Safe };
        for row in &preview.rows {
            match self.judge_row(row) {
                Ok(found) => clearance = clearance.max(found),
                Err(objection) => objections.push(objection),
            }
        }
        for &(action, id) in &self.expected.required {
            if !preview.rows.iter().any(|row| row.action == action && row.logical_id == id) {
                objections.push(format!("The preview lacks the row that was expected: {action} {id}."));
            }
        }
        if self.stage == Stage::Import && clearance == Clearance::Doubtful {
            objections.push(
                "The preview shows a possible replacement, and an import cannot run under a temporary stack policy."
                    .to_owned(),
            );
        }
        if self.stage == Stage::Release && clearance == Clearance::Doubtful && !self.plan.stage_edits.interlock {
            objections.push("The preview shows a possible replacement, which nothing in the plan explains.".to_owned());
        }
        if objections.is_empty() { Ok(clearance) } else { Err(self.stop(objections)) }
    }

    /// Looks for a frozen value that is not the one deployed. This look can only add a reason to stop.
    pub fn check_values(&self, detailed: &ChangeSet) -> Result<(), Problem> {
        let concrete = |value: &&String| {
            !["{", "Truncated", "****", "?"].iter().any(|sign| value.contains(sign)) && value.is_ascii()
        };
        let mut objections = Vec::new();
        for row in &detailed.rows {
            for detail in row
                .details
                .iter()
                .filter(|detail| self.expected.purpose(&row.logical_id, detail.member()) == Some(Purpose::Rewrite))
            {
                let values = detail.before.as_ref().filter(concrete).zip(detail.after.as_ref().filter(concrete));
                if values.is_some_and(|(before, after)| before != after) {
                    objections.push(format!("{} of {} would get a different value.", detail.member(), row.logical_id));
                }
            }
        }
        if objections.is_empty() { Ok(()) } else { Err(self.stop(objections)) }
    }

    /// Whether the stage may do more than a preview shows. `protect` is guarded along with the later stages, so that a
    /// lack of permission shows early.
    fn is_always_guarded(&self) -> bool {
        let Plan { stage_edits, affected, policy, .. } = self.plan;
        let image = affected.rewritten.values().flatten().any(|name| name == "ImageId" || name == "LaunchTemplateData");
        let mut thawed = stage_edits.frozen.iter().enumerate().filter(|(index, _)| !self.outcome.kept.contains(index));
        let thaws_value = thawed.any(|(_, frozen)| !matches!(frozen.source, Source::Instance { .. }));
        let thaws_image = image && (thaws_value || !stage_edits.pins.is_empty());
        let lifts = policy.as_ref().is_some_and(|policy| !policy.lifted.is_empty());
        match self.stage {
            Stage::Protect | Stage::Restore => lifts || affected.has_dynamic_references || thaws_image,
            Stage::Release => lifts || affected.has_dynamic_references,
            Stage::Import | Stage::Trial => false,
        }
    }

    fn judge_row(&self, row: &Row) -> Result<Clearance, String> {
        let action = row.action.as_str();
        let id = row.logical_id.as_str();
        let is_ours =
            |server: &Server| server.logical_id == id && row.physical_id.contains(server.instance_id.as_str());
        match action {
            "Modify" => self.judge_modification(row),
            _ if !self.expected.required.contains(&(action, id)) => {
                Err(format!("The preview has a row that was not expected: {action} {id}."))
            }
            _ if id == MARKER || self.plan.stage_edits.created().any(|created| created == id) => Ok(Clearance::Safe),
            "Remove" if row.policy_action != "Retain" => Err(format!("The preview does not promise to retain {id}.")),
            _ if !row.physical_id.is_empty() && !self.plan.released().any(is_ours) => Err(format!(
                "In the preview, {id} is {}, which is not the instance that was planned for.",
                row.physical_id
            )),
            _ => Ok(Clearance::Safe),
        }
    }

    fn judge_modification(&self, row: &Row) -> Result<Clearance, String> {
        let id = &row.logical_id;
        let affected = &self.plan.affected;
        // Whether anything in the row keeps its value, and so could explain a replacement that is only apparent.
        let mut apparent = false;
        let mut recreates = row.replacement != "False";
        for detail in &row.details {
            let name = detail.member();
            let may_recreate = detail.attribute == "Properties" && detail.recreation != "Never";
            let knock_on = detail.follows_another() && affected.dependents.contains(id);
            let automatic = detail.source == "Automatic" && affected.nested.contains(id);
            // What a stage does not edit stays, and the judge has passed the outputs of nested stacks.
            if name == BLOCK_DEVICE_MAPPINGS && !knock_on {
                return Err(format!("The step changes the BlockDeviceMappings of {id}, which replaces an instance."));
            }
            match self.expected.purpose(id, name) {
                purpose if purpose == Some(Purpose::Rewrite) || knock_on || automatic => {
                    apparent = true;
                    recreates |= may_recreate;
                }
                Some(purpose) => apparent |= purpose == Purpose::Volume && row.replacement != "True",
                None => {
                    let cause =
                        if detail.cause.is_empty() { String::new() } else { format!(" through {}", detail.cause) };
                    return Err(format!(
                        "The preview shows a change to {name} of {id}{cause}, which this step does not touch."
                    ));
                }
            }
        }
        if row.details.is_empty() {
            let is_policy = |name: &str| self.expected.edited.get(&(id, name)) == Some(&Purpose::Policy);
            let only_policies = is_policy("DeletionPolicy") && row.scope.iter().all(|name| is_policy(name));
            apparent = affected.nested.contains(id) || self.expected.rewrites(id);
            if !(apparent || only_policies) {
                return Err(format!("The preview modifies {id}, and does not say why."));
            }
            recreates |= !only_policies;
        }
        if !recreates {
            Ok(Clearance::Safe)
        } else if apparent {
            Ok(Clearance::Doubtful)
        } else {
            Err(format!("The step may replace {id} (Replacement: {}).", row.replacement))
        }
    }

    fn stop(&self, objections: Vec<String>) -> Problem {
        Problem::new(
            Code::GateStopped,
            format!("the preview of `{}` is not what was planned, so it was not run", self.stage.name()),
        )
        .details(objections)
        .hint("This tool did not make the change above. Find its cause, and undo or deploy that change first.")
    }
}
