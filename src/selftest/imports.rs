//! The experiments that take the instance out of the stack, and import it with a template that differs.

use anyhow::Result;
use serde_json::json;

use super::lab::{AMI, DEPENDENTS, Lab, PROFILE, SERVER, other_instance_type, server_property};
use super::questions::{Question, outcome};
use crate::aws::{Instance, Submission};
use crate::inspect::{Gaps, LiveSettings};
use crate::plan::edited;
use crate::run::preview;
use crate::template::{Edit, path};

pub async fn moved_ami(lab: &Lab<'_>, question: &mut Question) -> Result<()> {
    (lab.tell)("Moving the AMI, and retyping its parameter");
    let (_, before) = lab.look().await?;
    let declaration = path!["Parameters", AMI];
    let from_ssm = lab.template.get(&declaration).cloned().unwrap_or_default();
    lab.aws.put_scratch_parameter(&lab.parameter, &lab.moved_image).await?;
    let retype = Edit::Set { path: declaration.clone(), value: json!({ "Type": "String" }) };
    let pinned = lab.update([retype], Some(before.property("ImageId"))).await?;
    let after = lab.aws.instance(&before.id).await?;
    question.answer(format!("Retyping: {}", outcome(&pinned, &before, after.as_ref())));
    question.record("retyping", &pinned, &[SERVER]);
    if !pinned.succeeded() {
        // Every later update would replace the instance.
        lab.aws.put_scratch_parameter(&lab.parameter, &lab.first_image).await?;
        return Ok(());
    }

    (lab.tell)("Importing with the moved AMI");
    let follow_ssm = Edit::Set { path: declaration, value: from_ssm };
    if import_again(lab, question, "With the moved AMI", vec![follow_ssm], Some(&lab.parameter)).await?.is_some() {
        let next = lab.submission(&edited(&lab.deployed().await?, &[lab.nudge()])?, None);
        let next = preview::look_only(lab.aws, &lab.new_name(), &next).await?;
        question.answer(match next.rows.iter().find(|row| row.logical_id == SERVER) {
            _ if !next.is_ready() => format!("The next update's preview was refused: {}", next.reason),
            Some(row) => format!("The next update's preview has Replacement {} for it.", row.replacement),
            None => "The next update's preview leaves it alone.".to_owned(),
        });
    }
    Ok(())
}

/// To an import, a template that differs from the instance is the same as an instance that has drifted.
pub async fn drifted_import(lab: &Lab<'_>, question: &mut Question) -> Result<()> {
    (lab.tell)("Importing with drift");
    let (_, before) = lab.look().await?;
    let stated = [("InstanceType", other_instance_type(&before)), ("SourceDestCheck", "false")];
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

/// An update makes the settings. To an import that does not declare them, they are as if made by hand.
pub async fn undeclared_settings(lab: &Lab<'_>, question: &mut Question) -> Result<()> {
    (lab.tell)("Importing with settings that the template does not declare");
    let mut stated = vec![
        ("DisableApiTermination", json!(true)),
        ("MetadataOptions", json!({ "HttpTokens": "required", "HttpPutResponseHopLimit": 3 })),
        ("Monitoring", json!(true)),
    ];
    if lab.template.get(&path!["Resources", PROFILE]).is_some() {
        stated.push(("IamInstanceProfile", json!({ "Ref": PROFILE })));
    }
    let set = stated.iter().map(|(name, value)| Edit::Set { path: server_property(name), value: value.clone() });
    let attempt = lab.update(set, None).await?;
    if !attempt.succeeded() {
        question.answer(format!("Settings: unknown. Making them ended {}.", attempt.ending()));
        return Ok(());
    }
    let (_, instance) = lab.look().await?;
    let before = LiveSettings::read(lab.aws, &instance, &Gaps::default()).await?.properties;
    let left_out = stated.iter().map(|(name, _)| Edit::Remove { path: server_property(name) }).collect();
    if let Some(imported) = import_again(lab, question, "Without the settings", left_out, None).await? {
        let after = LiveSettings::read(lab.aws, &imported, &Gaps::default()).await?.properties;
        for (name, _) in stated {
            let mut members = before.iter().filter(|(member, _)| member.starts_with(name));
            let is_kept = members.all(|(member, value)| after.get(member) == Some(value));
            question.answer(format!("{name} was {}.", if is_kept { "kept" } else { "reset" }));
        }
    }
    Ok(lab.aws.lift_termination_protection(&instance.id).await?)
}

pub async fn unlisted_disks(lab: &Lab<'_>, question: &mut Question) -> Result<()> {
    (lab.tell)("Importing with a `Volumes` that lacks the launch disks");
    let (_, before) = lab.look().await?;
    lab.launch_volumes.replace(before.disks.iter().map(|disk| disk.volume_id.clone()).collect());
    let volumes = json!([{ "Device": "/dev/sdf", "VolumeId": { "Ref": "Disk" } }]);
    let listed = vec![Edit::Set { path: server_property("Volumes"), value: volumes }];
    if let Some(after) = import_again(lab, question, "With Volumes", listed, None).await? {
        for disk in &before.disks {
            let is_there = after.disks.iter().any(|found| found.volume_id == disk.volume_id);
            question.answer(format!("{} {}.", disk.device, if is_there { "stayed attached" } else { "was detached" }));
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
    let after = lab.aws.instance(&before.id).await?;
    question.answer(format!("{label}: {}", outcome(&attempt, &before, after.as_ref())));
    question.record(&label.to_lowercase(), &attempt, &[SERVER]);
    if attempt.succeeded() {
        return Ok(after);
    }
    // The instance is imported as it was, for the experiments that remain.
    let plain = lab.submission(&returned, None);
    lab.attempt(&Submission { imports: import.imports, ..plain }).await?;
    Ok(None)
}
