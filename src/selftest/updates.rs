//! The experiments that update the stack.

use anyhow::{Context as _, Result};
use serde_json::json;

use super::lab::{AMI, Attempt, DEPENDENTS, Lab, SERVER, SPARE_DEVICE, server_property};
use super::policies::{allow_all_but, deny_replacing};
use super::questions::{Question, outcome, rows_of};
use crate::ebs::Spec;
use crate::ids::VolumeId;
use crate::inspect::Survey;
use crate::plan::edited;
use crate::template::{Edit, Path, path};

/// Asked before the VolumeAttachment exists, since that alone is reported to count as drift.
pub async fn revert_drift(lab: &Lab<'_>, question: &mut Question) -> Result<()> {
    (lab.tell)("Growing a volume by hand, and previewing with REVERT_DRIFT");
    let (survey, _) = lab.look().await?;
    let spare = survey.attached().find(|found| found.disk.device.as_str() == SPARE_DEVICE);
    let volume = spare.context("the scratch instance lacks its second volume")?.volume;
    let grown = Spec { size_gib: volume.spec.size_gib + 1, ..volume.spec.clone() };
    lab.aws.modify_volume(&volume.id, &volume.spec, &grown).await?;
    let mut wait = lab.aws.clock.wait("the volume to grow");
    while !has_grown(lab, &volume.id, &grown).await? {
        lab.stop_if_asked()?;
        wait.pause().await?;
    }
    let template = edited(&lab.deployed().await?, &[Edit::Set { path: mapped_size(1), value: grown.size_gib.into() }])?;
    let created = lab.aws.preview_revert_drift(&lab.new_name(), lab.stack(), template.text(), AMI).await;
    let preview = lab.preview(lab.stack(), created).await?;
    question.answer(match preview.rows.iter().find(|row| row.logical_id == SERVER) {
        _ if !preview.is_ready() => format!("No. It was refused: {}", preview.reason),
        Some(row) if row.action == "SyncWithActual" => "Yes.".to_owned(),
        Some(row) => format!("No. The row is {}, with Replacement {}.", row.action, row.replacement),
        None => "No. The preview has no row for the instance.".to_owned(),
    });
    question.evidence.extend(rows_of(&preview, &[SERVER]));
    Ok(())
}

async fn has_grown(lab: &Lab<'_>, id: &VolumeId, wanted: &Spec) -> Result<bool> {
    let is_usable = lab.aws.modification(id).await?.is_some_and(|modification| modification.is_usable());
    if !is_usable {
        return Ok(false);
    }
    Ok(lab.aws.volumes(std::slice::from_ref(id)).await?.values().any(|volume| volume.spec.meets(wanted)))
}

/// An Elastic IP changes the address without an update of the instance. Then an unrelated update reads it.
pub async fn public_ip(lab: &Lab<'_>, question: &mut Question) -> Result<()> {
    (lab.tell)("Attaching the volume and the Elastic IP");
    let output = |survey: &Survey| survey.stack.outputs.get("PublicIp").cloned().unwrap_or_default();
    let (survey_before, _) = lab.look().await?;
    let first = output(&survey_before);
    let attached = lab.attempt(&lab.submission(&lab.template, None)).await?;
    let unrelated = if attached.succeeded() { lab.update([], None).await? } else { attached };
    let (survey, instance) = lab.look().await?;
    let shown = output(&survey);
    let live = instance.attributes.get("PublicIp").cloned().unwrap_or_default();
    question.answer(if !unrelated.succeeded() {
        format!("Unknown. The update ended {}.", unrelated.ending())
    } else if live == first {
        "Unknown. The address did not change.".to_owned()
    } else if shown == live {
        "Read live.".to_owned()
    } else if shown == first {
        "Cached.".to_owned()
    } else {
        "Neither: the output is a third address.".to_owned()
    });
    let seen = format!("the output was {first}; after the updates it is {shown}, and the instance has {live}");
    question.evidence.push(seen);
    Ok(())
}

pub async fn swap(lab: &Lab<'_>, question: &mut Question) -> Result<()> {
    (lab.tell)("Swapping references for literals, and back");
    let (_, instance) = lab.look().await?;
    for (label, value) in [("To the literal", json!(instance.id)), ("Back to the Ref", json!({ "Ref": SERVER }))] {
        let point = |id| Edit::Set { path: path!["Resources", id, "Properties", "InstanceId"], value: value.clone() };
        let attempt = lab.update(DEPENDENTS.map(point), None).await?;
        let fates = DEPENDENTS.map(|id| fate_of_dependent(&attempt, id));
        question.answer(format!("{label}: {}. {}.", attempt.ending(), fates.join("; ")));
        question.record(label, &attempt, &DEPENDENTS);
        if !attempt.succeeded() {
            break;
        }
    }
    Ok(())
}

/// What the preview said of the resource `id`, and what the update did to the resource.
fn fate_of_dependent(attempt: &Attempt, id: &str) -> String {
    let row = attempt.preview.rows.iter().find(|row| row.logical_id == id);
    let previewed = row.map_or("no row".to_owned(), |row| format!("Replacement {}", row.replacement));
    let all_events = attempt.operation.iter().flat_map(|operation| &operation.events);
    let events: Vec<_> = all_events.filter(|event| event.logical_id == id).collect();
    // The new attachment can have the old one's id, so only the events tell.
    let was_replaced = events.iter().any(|event| {
        event.status.starts_with("DELETE")
            || event.reason.as_ref().is_some_and(|reason| reason.contains("new physical resource"))
    });
    let fate = if was_replaced {
        "was replaced"
    } else if events.is_empty() {
        "was left alone"
    } else {
        "was updated"
    };
    format!("{id} had {previewed} and {fate}")
}

/// This is the edit that `--parameterize` makes.
pub async fn literal_to_ref(lab: &Lab<'_>, question: &mut Question) -> Result<()> {
    (lab.tell)("Turning a literal size into a Ref");
    let (_, before) = lab.look().await?;
    let size = lab.deployed().await?.get(&mapped_size(0)).cloned().unwrap_or_default();
    let edits = [
        Edit::Set { path: path!["Parameters", "RootSize"], value: json!({ "Type": "Number", "Default": size }) },
        Edit::Set { path: mapped_size(0), value: json!({ "Ref": "RootSize" }) },
    ];
    let attempt = lab.update(edits, None).await?;
    let after = lab.aws.instance(&before.id).await?;
    question.answer(outcome(&attempt, &before, after.as_ref()));
    question.record("to the Ref", &attempt, &[SERVER]);
    Ok(())
}

pub async fn denied_replace(lab: &Lab<'_>, question: &mut Question) -> Result<()> {
    (lab.tell)("Raising VolumeSize under a policy that denies a replacement");
    let (_, before) = lab.look().await?;
    let policy = allow_all_but(Some(deny_replacing("*".into())));
    let template = edited(&lab.deployed().await?, &[Edit::Set { path: mapped_size(1), value: 3.into() }])?;
    let attempt = lab.attempt_under(&policy, &lab.submission(&template, None)).await?;
    let after = lab.aws.instance(&before.id).await?;
    question.answer(outcome(&attempt, &before, after.as_ref()));
    question.record("under the policy", &attempt, &[SERVER]);
    Ok(())
}

fn mapped_size(position: usize) -> Path {
    server_property("BlockDeviceMappings").join(position).join("Ebs").join("VolumeSize")
}
