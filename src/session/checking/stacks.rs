//! Reading a stack, and those nested in it, for `check`.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::files::{DEEPEST, input_of, local_file, read_input, unreadable};
use crate::aws::{Aws, explain, parse_s3_url};
use crate::check::{Baseline, CheckReport, Child, Live, Nesting, Subject, Unreadable};
use crate::diff::Input;
use crate::files::TextFile;
use crate::ids::VolumeId;
use crate::inspect::{Deployed, Gaps, LiveSettings, Survey, each, find_stack, read_ssm};
use crate::problem::Problem;
use crate::schema::{PUBLIC_ADDRESS, VOLUME};
use crate::template::{Value, references};

/// The stack, and what `new` would deploy to it.
pub async fn against_stack(
    aws: &Aws,
    survey: Survey,
    new: impl FnOnce(&Deployed) -> Result<Input, Problem>,
    report: &mut CheckReport,
) -> Result<Subject> {
    let mut subject = read_subject(aws, survey, new, report).await?;
    read_children(aws, &mut subject, 0, report).await;
    Ok(subject)
}

async fn read_subject(
    aws: &Aws,
    mut survey: Survey,
    new: impl FnOnce(&Deployed) -> Result<Input, Problem>,
    report: &mut CheckReport,
) -> Result<Subject> {
    let gaps = Gaps::default();
    let volumes = survey.resources.values().filter(|resource| resource.kind == VOLUME);
    let mut unattached: Vec<_> = volumes.map(|resource| VolumeId::new(&resource.physical_id)).collect();
    unattached.retain(|id| !survey.volumes.contains_key(id));
    let found = gaps.tolerate(aws.volumes(&unattached).await, "the sizes of volumes are taken from the template")?;
    survey.volumes.extend(found.unwrap_or_default());

    let mut deployed = Deployed::read(aws, survey, None, &gaps).await?;
    let new = new(&deployed)?;
    if deployed.scope.exports.is_empty() && new.file.is_some() && new.template.text().contains("ImportValue") {
        deployed.scope.exports = gaps.tolerate(aws.exports().await, "imported values are unknown")?.unwrap_or_default();
    }

    let mut ssm = deployed.ssm.clone();
    let names = new.ssm_names(&deployed).into_iter().filter(|name| !deployed.ssm.contains_key(name));
    ssm.extend(read_ssm(aws, names.collect(), &gaps).await?);

    let (launch_templates, settings, strays) = Default::default();
    let mut live = Live { deployed, ssm, launch_templates, settings, strays };
    read_instances(aws, &mut live, new.file.is_some() || !new.given.is_empty(), &gaps).await?;
    report.stacks_checked += 1;
    report.note(gaps.into_warnings());
    Ok(Subject::new(new, Baseline::Stack(Box::new(live))))
}

/// Settings cost three calls an instance, so for a stack as it stands they are read only where they can matter.
async fn read_instances(aws: &Aws, live: &mut Live, is_edited: bool, gaps: &Gaps) -> Result<()> {
    let (survey, root) = (&live.deployed.survey, live.deployed.root());
    let alive = survey.instances.iter().filter(|(_, instance)| instance.is_alive());
    let read = each(alive.map(async |(logical_id, instance)| {
        let tag = |name| instance.tags.get(&format!("aws:ec2launchtemplate:{name}"));
        let mut source = None;
        if let Some((id, version)) = tag("id").zip(tag("version")) {
            let reply = aws.launch_template(id, version).await;
            source = gaps.tolerate(reply, "a launch template cannot be compared with its instance")?;
        }
        let matters = is_edited
            || source.as_ref().is_some_and(|source| !source.settings.is_empty())
            || has_public_address(&root["Resources"][logical_id]["Properties"]["UserData"]);
        let settings = if matters { Some(LiveSettings::read(aws, instance, gaps).await?) } else { None };
        anyhow::Ok((logical_id.clone(), source, settings))
    }));
    for (logical_id, source, settings) in read.await? {
        // A launch template that makes no setting has none that could be overridden.
        let unneeded = source.as_ref().map(|_| LiveSettings::default());
        live.settings.extend(settings.or(unneeded).map(|settings| (logical_id.clone(), settings)));
        live.launch_templates.extend(source.map(|source| (logical_id, source)));
    }
    if !survey.instances.is_empty() {
        let made = gaps.tolerate(aws.instances_made_by(&survey.stack.id).await, "a second instance would go unseen")?;
        let listed: BTreeSet<_> = survey.instances.values().map(|instance| &instance.id).collect();
        live.strays = made.unwrap_or_default();
        live.strays.retain(|instance| instance.is_alive() && !listed.contains(&instance.id));
    }
    Ok(())
}

fn has_public_address(node: &Value) -> bool {
    references(node).iter().any(|found| found.attribute.as_deref().is_some_and(|name| PUBLIC_ADDRESS.contains(&name)))
}

/// Every update of a stack updates its nested stacks too, from the templates that it then names.
async fn read_children(aws: &Aws, parent: &mut Subject, depth: usize, report: &mut CheckReport) {
    for nesting in Nesting::all_in(parent) {
        let Baseline::Stack(live) = &mut parent.baseline else { return };
        let Some(resource) = live.deployed.survey.resources.get(&nesting.logical_id) else { continue };
        let (template, unread) = match child_template(aws, parent.new.file.as_deref(), &nesting).await {
            Ok(template) => (Some(template), None),
            Err(why) => {
                (None, Some(format!("{why} It was compared as it is deployed, with the values that it would get.")))
            }
        };
        let read = async {
            let stack = find_stack(aws, &resource.physical_id).await?;
            let survey = Survey::of(aws, live.deployed.survey.identity.clone(), stack).await?;
            let new = |child: &Deployed| Ok(nesting.given_over(template.unwrap_or_else(|| Input::of(child)), child));
            read_subject(aws, survey, new, report).await
        };
        let child = match read.await {
            Ok(mut child) => {
                for (name, value) in child.live().iter().flat_map(|child| &child.deployed.survey.stack.outputs) {
                    let attribute = (nesting.logical_id.clone(), format!("Outputs.{name}"));
                    live.deployed.scope.attributes.insert(attribute, value.clone());
                }
                if depth < DEEPEST {
                    Box::pin(read_children(aws, &mut child, depth + 1, report)).await;
                }
                Child { subject: Some(child), unread }
            }
            Err(error) => {
                report.unreadable.push(Unreadable { stack: resource.physical_id.clone(), error: explain(&error) });
                Child { subject: None, unread: Some("Its stack cannot be read.".to_owned()) }
            }
        };
        parent.children.insert(nesting.logical_id, child);
    }
}

/// The error is a sentence.
async fn child_template(aws: &Aws, parent: Option<&str>, nesting: &Nesting) -> Result<Input, String> {
    if let Some(path) = local_file(parent, &nesting.after) {
        return read_input(&path).map(|(_, input)| input).map_err(unreadable);
    }
    let url = nesting.after.location.as_deref().ok_or("The location of its template cannot be worked out.")?;
    let (bucket, key) =
        parse_s3_url(url).filter(|_| !url.contains('?')).ok_or(unreadable(format!("{url} is not a plain S3 URL")))?;
    let text =
        aws.object_text(&bucket, &key).await.map_err(|error| unreadable(format!("{url} gives {}", error.code)))?;
    input_of(&TextFile::decode(Path::new(url), text.as_bytes()).map_err(unreadable)?).map_err(unreadable)
}
