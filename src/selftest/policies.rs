//! The experiments with the stack's own policy: the lock that the resize has left, and what a policy may name.

use anyhow::Result;
use serde_json::{Value, json};

use super::lab::{Attempt, Lab, SERVER, other_instance_type, server_property};
use super::questions::{Question, outcome};
use crate::aws::ErrorKind;
use crate::template::{Edit, Template};

/// Deploys `old`, the template from before the resize, by a change set, as a pipeline that is behind would.
pub async fn old_template(lab: &Lab<'_>, old: &Template, question: &mut Question) -> Result<()> {
    (lab.tell)("Deploying the old template against the lock");
    let (_, before) = lab.look().await?;
    let policy = lab.aws.stack_policy(lab.stack()).await?;
    question.evidence.push(format!("policy: {}", policy.as_deref().map_or("none".to_owned(), on_one_line)));
    let attempt = lab.attempt(&lab.submission(old, None)).await?;
    let after = lab.aws.instance(&before.id).await?;
    let verdict = if !after.as_ref().is_some_and(|instance| instance.is_alive()) {
        "No: CloudFormation replaced the instance."
    } else if is_denied(&attempt) {
        "Yes."
    } else if attempt.succeeded() {
        "It had nothing to stop: CloudFormation did not replace the instance."
    } else {
        "Unknown: the update failed for another reason."
    };
    question.answer(verdict.to_owned());
    question.answer(outcome(&attempt, &before, after.as_ref()));
    question.record("the old template", &attempt, &[SERVER]);
    Ok(())
}

/// A preview calls this change a conditional replacement, as it does a new `VolumeSize`, though it only restarts.
pub async fn new_instance_type(lab: &Lab<'_>, question: &mut Question) -> Result<()> {
    (lab.tell)("Changing InstanceType under the lock");
    let (_, before) = lab.look().await?;
    let edit = Edit::Set { path: server_property("InstanceType"), value: other_instance_type(&before).into() };
    let attempt = lab.update([edit], None).await?;
    let after = lab.aws.instance(&before.id).await?;
    let verdict = if attempt.succeeded() {
        "Yes."
    } else if is_denied(&attempt) {
        "No: the lock stops this update too."
    } else {
        "Unknown: the update failed for another reason."
    };
    question.answer(verdict.to_owned());
    question.answer(outcome(&attempt, &before, after.as_ref()));
    question.record("the new type", &attempt, &[SERVER]);
    Ok(())
}

/// Each name gets a policy of its own, since a rejection reports only the first.
pub async fn names(lab: &Lab<'_>, question: &mut Question) -> Result<()> {
    (lab.tell)("Setting policies that name unusual types and ids");
    let by_type = ["Custom::Selftest", "AWS::CDK::Metadata", "AWS::Serverless::Function"].map(|kind| {
        let mut denial = deny_replacing("*".into());
        denial["Condition"] = json!({ "StringEquals": { "ResourceType": [kind] } });
        (kind, denial)
    });
    let unmatched = ("A wildcard that matches nothing", deny_replacing("LogicalResourceId/Absent*".into()));
    for (label, denial) in by_type.into_iter().chain([unmatched]) {
        lab.stop_if_asked()?;
        match lab.aws.set_stack_policy(lab.stack(), &allow_all_but(Some(denial))).await {
            Ok(()) => question.answer(format!("{label} is accepted.")),
            Err(error) if error.kind == ErrorKind::Rejected => {
                question.answer(format!("{label} is rejected."));
                question.evidence.push(error.message);
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Later experiments replace the instance and take it out of the stack. A policy cannot be removed, only replaced.
pub async fn allow_everything(lab: &Lab<'_>) -> Result<()> {
    Ok(lab.aws.set_stack_policy(lab.stack(), &allow_all_but(None)).await?)
}

pub fn deny_replacing(resource: Value) -> Value {
    json!({ "Effect": "Deny", "Action": "Update:Replace", "Principal": "*", "Resource": resource })
}

pub fn allow_all_but(denial: Option<Value>) -> String {
    let mut statements = vec![json!({ "Effect": "Allow", "Action": "Update:*", "Principal": "*", "Resource": "*" })];
    statements.extend(denial);
    json!({ "Statement": statements }).to_string()
}

/// Both of AWS's known wordings name the stack policy.
fn is_denied(attempt: &Attempt) -> bool {
    attempt.ending().contains("stack policy")
}

fn on_one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}
