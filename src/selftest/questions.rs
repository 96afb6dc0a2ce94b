//! The open questions, and how their answers are recorded.

use schemars::JsonSchema;
use serde::Serialize;

use super::lab::Attempt;
use crate::aws::{ChangeSet, Instance, Operation};

pub const NOT_ASKED: &str = "Not asked: the test ended first.";

#[derive(Serialize, JsonSchema)]
pub struct Question {
    id: &'static str,
    pub question: &'static str,
    /// Empty if the test ended before the question was asked.
    pub answers: Vec<String>,
    /// The change set rows and events that the answers rest on.
    pub evidence: Vec<String>,
}

pub fn all_questions() -> Vec<Question> {
    let questions = [
        ("import_update", "What does the update that follows an import do to an instance, with and without drift?"),
        ("reference_swap", "What happens to an attachment when its Ref is swapped for the same literal, and back?"),
        ("moved_ami", "Can an SSM parameter be retyped to String, and an instance be imported with a moved AMI?"),
        ("revert_drift", "Does REVERT_DRIFT answer SyncWithActual for a VolumeSize that the volume already has?"),
        ("public_ip", "Is Fn::GetAtt PublicIp cached, or read live?"),
        (
            "undeclared",
            "Does the update after an import detach a launch disk, or reset a setting, that is not declared?",
        ),
        ("import_token", "Do an import's events carry its token, and does it succeed under the printed IAM policy?"),
        ("denied_replace", "Does a stack policy that denies Update:Replace stop the replacement for a new VolumeSize?"),
        ("literal_to_ref", "Does a literal size that becomes a Ref of the same value leave the instance alone?"),
        ("policy_names", "May a stack policy name a type that is in no registry, or a wildcard that matches nothing?"),
        (
            "launch_template_rollback",
            "Does a rolled-back edit of a launch template leave a new latest version, which the next update takes?",
        ),
        ("stack_output", "Does a change set show that the output behind Fn::GetStackOutput has moved?"),
        ("old_template", "Does the lock that a resize leaves stop the old template from replacing the instance?"),
        ("type_under_lock", "Does that lock let a new InstanceType through?"),
    ];
    questions.map(|(id, question)| Question { id, question, answers: Vec::new(), evidence: Vec::new() }).into()
}

impl Question {
    pub fn answer(&mut self, answer: String) {
        self.answers.push(answer);
    }

    /// Notes how `attempt` was previewed and carried out for the resources `ids`.
    pub fn record(&mut self, label: &str, attempt: &Attempt, ids: &[&str]) {
        let events = attempt.operation.iter().flat_map(|operation| events_of(operation, ids));
        let lines = rows_of(&attempt.preview, ids).into_iter().chain(events);
        self.evidence.extend(lines.map(|line| format!("{label}: {line}")));
    }

    pub fn markdown(&self) -> String {
        let mut text = format!("\n## {}\n\n", self.question);
        if self.answers.is_empty() {
            text += &format!("{NOT_ASKED}\n");
        }
        text.extend(self.answers.iter().map(|answer| format!("- {answer}\n")));
        if !self.evidence.is_empty() {
            text += "\nEvidence:\n\n";
        }
        text.extend(self.evidence.iter().map(|line| format!("    {line}\n")));
        text
    }
}

/// A sentence on how `attempt` ended, and on what became of the instance.
pub fn outcome(attempt: &Attempt, before: &Instance, after: Option<&Instance>) -> String {
    format!("{}, and the instance {}.", attempt.ending(), fate(before, after))
}

/// What became of an instance, to follow "the instance".
pub fn fate(before: &Instance, after: Option<&Instance>) -> &'static str {
    match after.filter(|after| after.is_alive()) {
        None => "was terminated",
        Some(after) if after.launch_time != before.launch_time => "was stopped and started",
        Some(after) if after.state != before.state => "was stopped",
        Some(_) => "kept running",
    }
}

pub fn rows_of(preview: &ChangeSet, ids: &[&str]) -> Vec<String> {
    let rows = preview.rows.iter().filter(|row| ids.contains(&row.logical_id.as_str()));
    rows.map(|row| {
        let mut parts = vec![row.action.clone()];
        if !row.replacement.is_empty() {
            parts.push(format!("Replacement {}", row.replacement));
        }
        parts.extend(
            row.details.iter().map(|detail| format!("{} {} {}", detail.name, detail.source, detail.recreation)),
        );
        format!("row {}: {}", row.logical_id, parts.join(", "))
    })
    .collect()
}

pub fn events_of(operation: &Operation, ids: &[&str]) -> Vec<String> {
    let events = operation.events.iter().filter(|event| ids.contains(&event.logical_id.as_str()));
    events
        .map(|event| {
            let reason = event.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
            format!("event {}: {}{reason}", event.logical_id, event.status)
        })
        .collect()
}
