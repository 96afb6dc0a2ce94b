//! The experiments with values that move while the template stays the same.

use anyhow::Result;
use serde_json::json;

use super::lab::{Lab, SERVER};
use super::questions::{Question, rows_of};
use crate::aws::{Body, ChangeSet, Submission};
use crate::plan::edited;
use crate::run::preview;
use crate::template::{Edit, Template, path};

const LAUNCH_TEMPLATE: &str = "LaunchTemplate";
const VERSION: &str = "LatestVersion";
/// The output of the scratch stack that the second stack reads, and the parameter in which that stack keeps it.
const MOVING: &str = "Moving";
const COPY: &str = "Copy";

/// An output stands for the instance that would take the version, and be replaced.
pub async fn launch_template_rollback(lab: &Lab<'_>, question: &mut Question) -> Result<()> {
    (lab.tell)("Rolling back an edit of a launch template");
    lab.look().await?;
    let launching = |instance_type: &str| Edit::Set {
        path: path!["Resources", LAUNCH_TEMPLATE],
        value: json!({
            "Type": "AWS::EC2::LaunchTemplate",
            "Properties": { "LaunchTemplateData": { "InstanceType": instance_type } },
        }),
    };
    let latest = json!({ "Value": { "Fn::GetAtt": [LAUNCH_TEMPLATE, "LatestVersionNumber"] } });
    let output = Edit::Set { path: path!["Outputs", VERSION], value: latest };
    let added = lab.update([launching("t3.micro"), output], None).await?;
    if !added.succeeded() {
        question.answer(format!("Unknown. Adding the launch template ended {}.", added.ending()));
        return Ok(());
    }

    // No volume has this id, so the update fails, and only once the launch template has changed.
    let failing = json!({
        "Type": "AWS::EC2::VolumeAttachment",
        "DependsOn": LAUNCH_TEMPLATE,
        "Properties": { "InstanceId": { "Ref": SERVER }, "VolumeId": "vol-00000000000000000", "Device": "/dev/sdh" },
    });
    let failure = Edit::Set { path: path!["Resources", "Failure"], value: failing };
    let edit = lab.update([launching("t3.small"), failure], None).await?;
    question.record("the edit", &edit, &[LAUNCH_TEMPLATE]);
    let was_undone = edit.operation.as_ref().is_some_and(|operation| {
        operation.rolled_back() && operation.events.iter().any(|event| event.logical_id == LAUNCH_TEMPLATE)
    });
    if !was_undone {
        question.answer(format!("Unknown. The edit was not made and rolled back: it ended {}.", edit.ending()));
        return Ok(());
    }

    let (survey, _) = lab.look().await?;
    let Some(resource) = survey.resources.get(LAUNCH_TEMPLATE) else { return Ok(()) };
    let left = lab.aws.latest_launch_template_version(&resource.physical_id).await?;
    if left == 1 {
        question.answer("No. After the rollback, the latest version is 1 again.".to_owned());
        return Ok(());
    }
    question.answer(format!("Yes. After the rollback, the latest version is {left}."));
    let next = lab.update([], None).await?;
    let (survey, _) = lab.look().await?;
    question.answer(match survey.stack.outputs.get(VERSION) {
        Some(taken) if next.succeeded() => format!("The next update takes version {taken}."),
        _ => format!("The next update ended {}.", next.ending()),
    });
    Ok(())
}

pub async fn stack_output(lab: &Lab<'_>, question: &mut Question) -> Result<()> {
    (lab.tell)("Moving an output that a second stack reads");
    lab.look().await?;
    let parameter = format!("/{}/copy", lab.name);
    let output = json!({ "Fn::GetStackOutput": { "StackName": lab.name, "OutputName": MOVING } });
    let copy = json!({
        "Type": "AWS::SSM::Parameter",
        "Properties": { "Name": parameter, "Type": "String", "Value": output },
    });
    let template = Template::parse(&format!("{:#}", json!({ "Resources": { COPY: copy } })))?;
    let (reader, creation) = lab.create_reader(&template).await?;
    if !creation.succeeded() {
        question.answer(format!("Unknown. Creating the second stack ended {}.", creation.ending()));
        return Ok(());
    }
    let moved =
        lab.update([Edit::Set { path: path!["Outputs", MOVING, "Value"], value: "after".into() }], None).await?;
    if !moved.succeeded() {
        question.answer(format!("Unknown. Moving the output ended {}.", moved.ending()));
        return Ok(());
    }

    let submission = |template: &Template| Submission {
        stack_id: reader.clone(),
        body: Body::Inline(template.text().to_owned()),
        ..Submission::default()
    };
    let same = preview::look_only(lab.aws, &lab.new_name(), &submission(&template)).await?;
    question.answer(format!("With the same template: {}", shows_the_move(&same)));
    question.evidence.extend(rows_of(&same, &[COPY]));
    let unrelated = lab.attempt(&submission(&edited(&template, &[lab.nudge()])?)).await?;
    question.answer(format!("Beside an unrelated change: {}", shows_the_move(&unrelated.preview)));
    question.record("beside an unrelated change", &unrelated, &[COPY]);
    let copied = lab.aws.ssm_parameter(&parameter).await?;
    let taken = if copied.is_some_and(|copy| copy.value == "after") { "took the new" } else { "kept the old" };
    question.answer(format!("That update ended {}, and {taken} value.", unrelated.ending()));

    // Later experiments remove the output that this stack reads. The clean-up tries again, and reports a failure.
    lab.aws.delete_stack(&reader).await.ok();
    Ok(())
}

fn shows_the_move(preview: &ChangeSet) -> String {
    if preview.rows.iter().any(|row| row.logical_id == COPY) {
        "shown.".to_owned()
    } else if preview.is_ready() || preview.found_no_changes() {
        "not shown.".to_owned()
    } else {
        format!("unknown. The preview was refused: {}", preview.reason)
    }
}
