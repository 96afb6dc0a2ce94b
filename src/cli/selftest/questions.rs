//! The five open questions, and the experiment that puts each to AWS.

use anyhow::{Context as _, Result};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::lab::{AMI, Attempt, DEPENDENTS, Lab, SERVER, SPARE_DEVICE, tell};
use crate::aws::{ChangeSet, Instance, Operation, Submission};
use crate::cli::page::Page;
use crate::ebs::Spec;
use crate::inspect::Survey;
use crate::plan::edited;
use crate::run::preview;
use crate::template::{Edit, Path, path};

#[derive(Serialize, JsonSchema)]
pub struct Question {
    id: &'static str,
    question: &'static str,
    /// Empty if the test ended before it was asked.
    answers: Vec<String>,
    /// The change set rows and events that the answers rest on.
    evidence: Vec<String>,
}

pub fn all() -> Vec<Question> {
    let questions = [
        ("import_update", "What does the update that follows an import do to an instance, with and without drift?"),
        ("reference_swap", "What happens to an attachment when its Ref is swapped for the same literal, and back?"),
        ("moved_ami", "Can an SSM parameter be retyped to String, and an instance be imported with a moved AMI?"),
        ("revert_drift", "Does REVERT_DRIFT answer SyncWithActual for a VolumeSize that the volume already has?"),
        ("public_ip", "Is Fn::GetAtt PublicIp cached, or read live?"),
    ];
    questions.map(|(id, question)| Question { id, question, answers: Vec::new(), evidence: Vec::new() }).into()
}

impl Question {
    pub fn answer(&mut self, answer: String) {
        self.answers.push(answer);
    }

    pub fn saw(&mut self, evidence: impl IntoIterator<Item = String>) {
        self.evidence.extend(evidence);
    }

    /// Notes how `attempt` was previewed and carried out for the resources `ids`.
    fn record(&mut self, label: &str, attempt: &Attempt, ids: &[&str]) {
        let events = attempt.operation.iter().flat_map(|operation| events_of(operation, ids));
        self.saw(rows_of(&attempt.preview, ids).into_iter().chain(events).map(|line| format!("{label}: {line}")));
    }

    pub fn write(&self, page: Page) -> Page {
        let page = page.heading(self.question);
        let page = if self.answers.is_empty() { page.indented("Not asked: the test ended first.") } else { page };
        let page = self.answers.iter().fold(page, |page, answer| page.indented(answer));
        self.evidence.iter().fold(page, |page, line| page.faint(&format!("    {line}")))
    }
}

/// Asked before the VolumeAttachment exists, since that alone is reported to count as drift.
pub async fn revert_drift(lab: &Lab<'_>, question: &mut Question) -> Result<()> {
    tell("Growing a volume by hand, and previewing with REVERT_DRIFT");
    let (survey, _) = lab.look().await?;
    let spare = survey.attached().find(|found| found.disk.device == SPARE_DEVICE);
    let volume = spare.context("the scratch instance lacks its second volume")?.volume;
    let grown = Spec { size_gib: volume.spec.size_gib + 1, ..volume.spec.clone() };
    lab.aws.modify_volume(&volume.id, &volume.spec, &grown).await?;
    let mut wait = lab.aws.clock.wait("the volume to grow");
    while !(lab.aws.modification(&volume.id).await?.is_some_and(|found| found.is_usable())
        && lab.aws.volumes(std::slice::from_ref(&volume.id)).await?.values().any(|now| now.spec.meets(&grown)))
    {
        lab.stop_if_asked()?;
        wait.pause().await?;
    }
    let size = server_property("BlockDeviceMappings").join(1).join("Ebs").join("VolumeSize");
    let template = edited(&lab.deployed().await?, &[Edit::Set { path: size, value: grown.size_gib.into() }])?;
    let created = lab.aws.preview_revert_drift(&lab.new_name(), lab.stack(), template.text(), AMI).await;
    let preview = lab.preview(created).await?;
    question.answer(match preview.rows.iter().find(|row| row.logical_id == SERVER) {
        _ if preview.status != "CREATE_COMPLETE" => format!("No. It was refused: {}", preview.reason),
        Some(row) if row.action == "SyncWithActual" => "Yes.".to_owned(),
        Some(row) => format!("No. The row is {}, with Replacement {}.", row.action, row.replacement),
        None => "No. The preview has no row for the instance.".to_owned(),
    });
    question.saw(rows_of(&preview, &[SERVER]));
    Ok(())
}

/// An Elastic IP changes the address without an update of the instance. Then an unrelated update reads it.
pub async fn public_ip(lab: &Lab<'_>, question: &mut Question) -> Result<()> {
    tell("Attaching the volume and the Elastic IP");
    let output = |survey: &Survey| survey.stack.outputs.get("PublicIp").cloned().unwrap_or_default();
    let first = output(&lab.look().await?.0);
    let attached = lab.attempt(&lab.submission(&lab.template, None)).await?;
    let unrelated = if attached.succeeded() { lab.update([], None).await? } else { attached };
    let (survey, instance) = lab.look().await?;
    let (shown, live) = (output(&survey), instance.attributes.get("PublicIp").cloned().unwrap_or_default());
    question.answer(match () {
        () if !unrelated.succeeded() => format!("Unknown. The update ended {}.", unrelated.ending()),
        () if live == first => "Unknown. The address did not change.".to_owned(),
        () if shown == live => "Read live.".to_owned(),
        () if shown == first => "Cached.".to_owned(),
        () => "Neither: the output is a third address.".to_owned(),
    });
    question.saw([format!("the output was {first}; after the updates it is {shown}, and the instance has {live}")]);
    Ok(())
}

pub async fn swap(lab: &Lab<'_>, question: &mut Question) -> Result<()> {
    tell("Swapping references for literals, and back");
    let (_, instance) = lab.look().await?;
    for (label, value) in [("To the literal", json!(instance.id)), ("Back to the Ref", json!({ "Ref": SERVER }))] {
        let attempt = lab.update(point_dependents_at(&value), None).await?;
        let events = || attempt.operation.iter().flat_map(|operation| &operation.events);
        let fates = DEPENDENTS.map(|id| {
            let row = attempt.preview.rows.iter().find(|row| row.logical_id == id);
            let previewed = row.map_or("no row".to_owned(), |row| format!("Replacement {}", row.replacement));
            let touched = if events().any(|event| event.logical_id == id) { "was updated" } else { "was left alone" };
            // The new attachment can have the old one's id, so only the events tell.
            let replaced = events().filter(|event| event.logical_id == id).any(|event| {
                event.status.starts_with("DELETE")
                    || event.reason.as_ref().is_some_and(|reason| reason.contains("new physical resource"))
            });
            format!("{id} had {previewed} and {}", if replaced { "was replaced" } else { touched })
        });
        question.answer(format!("{label}: {}. {}.", attempt.ending(), fates.join("; ")));
        question.record(label, &attempt, &DEPENDENTS);
        if !attempt.succeeded() {
            break;
        }
    }
    Ok(())
}

pub async fn moved_ami(lab: &Lab<'_>, question: &mut Question) -> Result<()> {
    tell("Moving the AMI, and retyping its parameter");
    let (_, before) = lab.look().await?;
    let declaration = path!["Parameters", AMI];
    let from_ssm = lab.template.get(&declaration).cloned().unwrap_or_default();
    lab.aws.put_scratch_parameter(&lab.parameter, &lab.images[1]).await?;
    let retype = Edit::Set { path: declaration.clone(), value: json!({ "Type": "String" }) };
    let pinned = lab.update([retype], Some(before.property("ImageId"))).await?;
    let after = lab.instance(&before.id).await?;
    question.answer(format!("Retyping: {}, and the instance {}.", pinned.ending(), fate(&before, after.as_ref())));
    question.record("retyping", &pinned, &[SERVER]);
    if !pinned.succeeded() {
        // Every later update would replace the instance.
        lab.aws.put_scratch_parameter(&lab.parameter, &lab.images[0]).await?;
        return Ok(());
    }

    tell("Importing with the moved AMI");
    let follow_ssm = Edit::Set { path: declaration, value: from_ssm };
    if import_again(lab, question, "With the moved AMI", vec![follow_ssm], Some(&lab.parameter)).await?.is_some() {
        let next = lab.submission(&edited(&lab.deployed().await?, &[lab.nudge()])?, None);
        let next = preview::look_only(lab.aws, &lab.new_name(), &next).await?;
        question.answer(match next.rows.iter().find(|row| row.logical_id == SERVER) {
            _ if next.status != "CREATE_COMPLETE" => format!("The next update's preview was refused: {}", next.reason),
            Some(row) => format!("The next update's preview has Replacement {} for it.", row.replacement),
            None => "The next update's preview leaves it alone.".to_owned(),
        });
    }
    Ok(())
}

/// To an import, a template that differs from the instance is the same as an instance that has drifted.
pub async fn drifted_import(lab: &Lab<'_>, question: &mut Question) -> Result<()> {
    tell("Importing with drift");
    let stated = [("InstanceType", "t3.small"), ("SourceDestCheck", "false")];
    let edits = stated.map(|(name, value)| Edit::Set { path: server_property(name), value: value.into() });
    if let Some(after) = import_again(lab, question, "With drift", edits.into(), None).await? {
        for (name, value) in stated {
            let live = after.property(name);
            let verdict = if live == value { "was enforced" } else { "was left as it was" };
            question.answer(format!("{name} {verdict}: the template says {value}, and the instance has {live}."));
        }
    }
    Ok(())
}

/// Takes the instance out of the stack, and imports it with `edits`. Gives the instance afterwards, if that worked.
async fn import_again(
    lab: &Lab<'_>,
    question: &mut Question,
    label: &str,
    edits: Vec<Edit>,
    ami: Option<&str>,
) -> Result<Option<Instance>> {
    let (_, before) = lab.look().await?;
    let server = path!["Resources", SERVER];
    let protect = [
        Edit::Set { path: server.join("DeletionPolicy"), value: "Retain".into() },
        Edit::Remove { path: path!["Outputs"] },
    ];
    // Without the dependents, the answer to another question cannot get in the way.
    let detach = DEPENDENTS.map(|id| Edit::Remove { path: path!["Resources", id] });
    let mut attempt = lab.update(protect.into_iter().chain(detach), None).await?;
    let definition = lab.deployed().await?.get(&server).cloned().unwrap_or_default();
    if attempt.succeeded() {
        attempt = lab.update([Edit::Remove { path: server.clone() }], None).await?;
    }
    if !attempt.succeeded() {
        question.answer(format!("{label}: unknown. Taking the instance out ended {}.", attempt.ending()));
        return Ok(None);
    }
    let returned = edited(&lab.deployed().await?, &[Edit::Set { path: server, value: definition }])?;
    let mut import = lab.submission(&edited(&returned, &edits)?, ami);
    import.imports.insert(SERVER.to_owned(), before.id.clone());
    let attempt = lab.attempt(&import).await?;
    let after = lab.instance(&before.id).await?;
    question.answer(format!("{label}: {}, and the instance {}.", attempt.ending(), fate(&before, after.as_ref())));
    question.record(&label.to_lowercase(), &attempt, &[SERVER]);
    if attempt.succeeded() {
        return Ok(after);
    }
    // Back in as it was, for the experiments that remain.
    let plain = lab.submission(&returned, None);
    lab.attempt(&Submission { imports: import.imports, ..plain }).await?;
    Ok(None)
}

fn server_property(name: &str) -> Path {
    path!["Resources", SERVER, "Properties", name]
}

fn point_dependents_at(value: &Value) -> [Edit; 2] {
    DEPENDENTS.map(|id| Edit::Set { path: path!["Resources", id, "Properties", "InstanceId"], value: value.clone() })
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

fn rows_of(preview: &ChangeSet, ids: &[&str]) -> Vec<String> {
    let rows = preview.rows.iter().filter(|row| ids.contains(&row.logical_id.as_str()));
    rows.map(|row| {
        let details = row.details.iter().map(|it| format!("{} {} {}", it.name, it.source, it.recreation));
        let replacement = Some(format!("Replacement {}", row.replacement)).filter(|_| !row.replacement.is_empty());
        let parts: Vec<_> = [row.action.clone()].into_iter().chain(replacement).chain(details).collect();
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
