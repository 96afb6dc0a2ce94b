//! Reading a stack, those nested in it, and all that their new templates will look up.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::input::{Input, input_of, read_input};
use super::nesting::{Nesting, local_file, unreadable};
use super::subject::{Child, ComparedWith, Live, OutputNow, Subject};
use crate::aws::{Aws, Instance, LaunchSource, parse_s3_url};
use crate::files::TextFile;
use crate::ids::VolumeId;
use crate::inspect::deployed::{Deployed, read_ssm};
use crate::inspect::each;
use crate::inspect::gaps::Gaps;
use crate::inspect::settings::{LiveSettings, launch_template_of};
use crate::inspect::survey::{Survey, find_stack};
use crate::problem::Problem;
use crate::schema::{
    LAUNCH_TEMPLATE, NESTED_STACK, PROVISIONED_PRODUCT, PUBLIC_ADDRESS, STACK_SET, VOLUME, has_something_to_lose,
    is_custom, is_understood,
};
use crate::template::{StackOutput, references};

/// What the reader has to ask the judge.
#[derive(Clone, Copy)]
pub struct Lookahead {
    /// What a stack's templates say of its nested stacks.
    pub nestings: fn(&Subject) -> Vec<Nesting>,
    /// Gives a family that has been read the values that its own deployment writes.
    pub finish: fn(&mut Subject),
    /// The names of the exports that the deployment changes or deletes.
    pub changed_exports: fn(&Subject) -> BTreeSet<String>,
}

pub struct FamilyReader<'a> {
    aws: &'a Aws,
    lookahead: Lookahead,
    gaps: Gaps,
    pub stacks_read: usize,
    /// The nested stacks that could not be read, by id.
    pub unreadable: Vec<(String, anyhow::Error)>,
}

impl<'a> FamilyReader<'a> {
    pub fn new(aws: &'a Aws, lookahead: Lookahead) -> Self {
        Self { aws, lookahead, gaps: Gaps::default(), stacks_read: 0, unreadable: Vec::new() }
    }

    /// A sentence for each call that the reading did without.
    pub fn into_notes(self) -> Vec<String> {
        self.gaps.into_warnings()
    }

    /// The stack, and what `new` would deploy to it.
    pub async fn read(
        &mut self,
        survey: Survey,
        new: impl FnOnce(&Deployed) -> Result<Input, Problem>,
    ) -> Result<Subject> {
        let mut subject = self.read_stack(survey, new).await?;
        self.stacks_read += 1;
        self.read_children(&mut subject).await;
        (self.lookahead.finish)(&mut subject);
        let importers = self.read_importers(&subject).await?;
        set_importers(&mut subject, &importers);
        Ok(subject)
    }

    /// A stack of the family does not count, since it may drop its import in the same deployment.
    async fn read_importers(&self, subject: &Subject) -> Result<BTreeMap<String, Vec<String>>> {
        let family =
            BTreeSet::from_iter(subject.family().into_iter().map(|(_, _, live)| &live.deployed.survey.stack.name));
        let exports = (self.lookahead.changed_exports)(subject);
        let reads = exports.into_iter().map(async |export| {
            let importers = self.gaps.tolerate(
                self.aws.importers(&export).await,
                "it is unknown whether an export that changes is in use",
            )?;
            let mut importers = importers.unwrap_or_default();
            importers.retain(|name| !family.contains(name));
            anyhow::Ok((export, importers))
        });
        Ok(each(reads).await?.into_iter().filter(|(_, importers)| !importers.is_empty()).collect())
    }

    async fn read_stack(
        &self,
        mut survey: Survey,
        new: impl FnOnce(&Deployed) -> Result<Input, Problem>,
    ) -> Result<Subject> {
        let Self { aws, gaps, .. } = self;
        let volumes = survey.resources.values().filter(|resource| resource.kind == VOLUME);
        let mut unattached: Vec<_> = volumes.map(|resource| VolumeId::new(&resource.physical_id)).collect();
        unattached.retain(|id| !survey.volumes.contains_key(id));
        let found =
            gaps.tolerate(aws.volumes(&unattached).await, "the sizes of volumes are taken from the template")?;
        survey.volumes.extend(found.unwrap_or_default());

        let mut deployed = Deployed::read(aws, survey, None, gaps).await?;
        let new = new(&deployed)?;
        if deployed.scope.exports.is_empty() && new.file.is_some() && new.template.text().contains("ImportValue") {
            deployed.scope.exports =
                gaps.tolerate(aws.exports().await, "imported values are unknown")?.unwrap_or_default();
        }
        let unread = new.ssm_names(&deployed).into_iter().filter(|name| !deployed.ssm.contains_key(name));
        let (mut ssm, latest_versions, stack_outputs) = tokio::try_join!(
            read_ssm(aws, unread.collect(), gaps),
            read_latest_versions(aws, &deployed, gaps),
            read_stack_outputs(aws, &deployed, &new, gaps),
        )?;
        ssm.extend(deployed.ssm.clone());
        let mut live = Live {
            deployed,
            ssm,
            latest_versions,
            stack_outputs,
            launch_templates: BTreeMap::new(),
            settings: BTreeMap::new(),
            strays: Vec::new(),
            empty_children: BTreeSet::new(),
            importers: BTreeMap::new(),
        };
        read_instances(aws, &mut live, &new, gaps).await?;
        Ok(Subject::new(new, ComparedWith::Stack(Box::new(live))))
    }

    /// Every update of a stack updates its nested stacks too, from the templates that it then names.
    async fn read_children(&mut self, parent: &mut Subject) {
        let nestings = (self.lookahead.nestings)(parent);
        let ComparedWith::Stack(live) = &mut parent.baseline else { return };
        let survey = &live.deployed.survey;
        let nested = survey.resources.iter().filter(|(_, resource)| resource.kind == NESTED_STACK);
        let mut staying = Vec::new();
        for (logical_id, resource) in nested {
            match nestings.iter().find(|nesting| nesting.logical_id == *logical_id) {
                Some(nesting) => staying.push((nesting, resource.physical_id.clone())),
                None if holds_nothing(self.aws, &resource.physical_id).await => {
                    live.empty_children.insert(logical_id.clone());
                }
                None => {}
            }
        }
        let reads = staying.iter().map(async |(nesting, stack_id)| {
            Ok::<_, Infallible>(self.read_child(survey, parent.new.file.as_deref(), nesting, stack_id).await)
        });
        let Ok(children) = each(reads).await;
        for ((nesting, stack_id), read) in staying.into_iter().zip(children) {
            let mut child = read.unwrap_or_else(|error| {
                self.unreadable.push((stack_id, error));
                Child { subject: None, unread: Some("Its stack cannot be read.".to_owned()) }
            });
            if let Some(nested) = &mut child.subject {
                self.stacks_read += 1;
                for (name, value) in nested.live().iter().flat_map(|child| &child.deployed.survey.stack.outputs) {
                    let attribute = (nesting.logical_id.clone(), format!("Outputs.{name}"));
                    live.deployed.scope.attributes.insert(attribute, value.clone());
                }
                Box::pin(self.read_children(nested)).await;
            }
            parent.children.insert(nesting.logical_id.clone(), child);
        }
    }

    async fn read_child(
        &self,
        parent: &Survey,
        parent_file: Option<&str>,
        nesting: &Nesting,
        stack_id: &str,
    ) -> Result<Child> {
        let (template, stack) =
            tokio::join!(child_template(self.aws, parent_file, nesting), find_stack(self.aws, stack_id));
        let unread = template
            .as_ref()
            .err()
            .map(|why| format!("{why} It was compared as it is deployed, with the values that it would get."));
        let survey = Survey::of(self.aws, parent.identity.clone(), stack?).await?;
        let new = |child: &Deployed| Ok(nesting.given_over(template.unwrap_or_else(|_| Input::of(child)), child));
        Ok(Child { subject: Some(self.read_stack(survey, new).await?), unread })
    }
}

fn set_importers(subject: &mut Subject, importers: &BTreeMap<String, Vec<String>>) {
    if let ComparedWith::Stack(live) = &mut subject.baseline {
        live.importers.clone_from(importers);
    }
    for child in subject.children.values_mut().filter_map(|child| child.subject.as_mut()) {
        set_importers(child, importers);
    }
}

/// False if the stack, or one that is nested in it, cannot be read or has a type that is not known.
async fn holds_nothing(aws: &Aws, stack_id: &str) -> bool {
    let Ok(resources) = aws.resources(stack_id).await else { return false };
    for resource in resources.values() {
        let is_empty = match resource.kind.as_str() {
            NESTED_STACK => Box::pin(holds_nothing(aws, &resource.physical_id)).await,
            STACK_SET | PROVISIONED_PRODUCT => false,
            kind => !has_something_to_lose(kind) && (is_understood(kind) || is_custom(kind)),
        };
        if !is_empty {
            return false;
        }
    }
    true
}

/// A rollback can leave a version behind, which the next update then takes for the latest.
async fn read_latest_versions(aws: &Aws, deployed: &Deployed, gaps: &Gaps) -> Result<BTreeMap<String, LaunchSource>> {
    let templates = deployed.survey.resources.iter().filter(|(_, resource)| resource.kind == LAUNCH_TEMPLATE);
    let reads = templates.map(async |(logical_id, resource)| {
        let reply = aws.launch_template(&resource.physical_id, "$Latest").await;
        let latest = gaps.tolerate(reply, "the latest version of a launch template is unknown")?;
        anyhow::Ok(latest.map(|latest| (logical_id.clone(), latest)))
    });
    Ok(each(reads).await?.into_iter().flatten().collect())
}

/// An output that is read through a role may be of another account, and stays unknown.
async fn read_stack_outputs(
    aws: &Aws,
    deployed: &Deployed,
    new: &Input,
    gaps: &Gaps,
) -> Result<BTreeMap<StackOutput, OutputNow>> {
    let mut wanted = deployed.scope.stack_outputs(deployed.root(), deployed.root());
    let root = new.template.value();
    wanted.extend(deployed.scope.with_parameters(new.values_over(deployed)).stack_outputs(root, root));
    let readable = Vec::from_iter(wanted.into_iter().flatten().filter(|output| output.role.is_none()));
    let producers = BTreeSet::from_iter(readable.iter().map(|output| (&output.region, &output.stack)));
    let reads = producers.iter().map(async |(region, name)| {
        let there = aws.in_region(region.as_deref().unwrap_or(&aws.region));
        gaps.tolerate(there.stack(name).await, "the output of another stack is unknown")
    });
    let stacks = BTreeMap::from_iter(producers.iter().zip(each(reads).await?));
    let mut found = BTreeMap::new();
    for output in &readable {
        let Some(Some(stack)) = &stacks[&(&output.region, &output.stack)] else { continue };
        let Some(value) = stack.outputs.get(&output.output) else { continue };
        found.insert(output.clone(), OutputNow { value: value.clone(), deployed_at: stack.updated.or(stack.created) });
    }
    Ok(found)
}

/// Settings cost three calls an instance, so for a stack as it stands they are read only where they can matter.
async fn read_instances(aws: &Aws, live: &mut Live, new: &Input, gaps: &Gaps) -> Result<()> {
    let is_edited = new.file.is_some() || !new.given.is_empty() || !live.stack_outputs.is_empty();
    let survey = &live.deployed.survey;
    let root = live.deployed.root();
    let alive = survey.instances.iter().filter(|(_, instance)| instance.is_alive());
    let read = each(alive.map(async |(logical_id, instance)| {
        let mut source = None;
        if let Some((id, version)) = launch_template_of(instance) {
            let reply = aws.launch_template(id, version).await;
            source = gaps.tolerate(reply, "a launch template cannot be compared with its instance")?;
        }
        let matters = is_edited
            || source.as_ref().is_some_and(|source| !source.settings.is_empty())
            || has_public_address(&root["Resources"][logical_id]["Properties"]["UserData"]);
        let settings = if matters { Some(LiveSettings::read(aws, instance, gaps).await?) } else { None };
        anyhow::Ok((logical_id.clone(), source, settings))
    }));
    let (read, strays) = tokio::try_join!(read, read_strays(aws, survey, gaps))?;
    live.strays = strays;
    for (logical_id, source, settings) in read {
        if let Some(settings) = settings {
            live.settings.insert(logical_id.clone(), settings);
        } else if source.is_some() {
            // A launch template that makes no setting has none that could be overridden.
            live.settings.insert(logical_id.clone(), LiveSettings::default());
        }
        if let Some(source) = source {
            live.launch_templates.insert(logical_id, source);
        }
    }
    Ok(())
}

/// The living instances that the stack made and no longer has.
async fn read_strays(aws: &Aws, survey: &Survey, gaps: &Gaps) -> Result<Vec<Instance>> {
    if survey.instances.is_empty() {
        return Ok(Vec::new());
    }
    let made = gaps.tolerate(aws.instances_made_by(&survey.stack.id).await, "a second instance would go unseen")?;
    let listed: BTreeSet<_> = survey.instances.values().map(|instance| &instance.id).collect();
    let mut strays = made.unwrap_or_default();
    strays.retain(|instance| instance.is_alive() && !listed.contains(&instance.id));
    Ok(strays)
}

fn has_public_address(node: &Value) -> bool {
    references(node).iter().any(|found| found.attribute.as_deref().is_some_and(|name| PUBLIC_ADDRESS.contains(&name)))
}

/// The template that `nesting` names, from a file or from S3. The error is a sentence for the user.
async fn child_template(aws: &Aws, parent: Option<&str>, nesting: &Nesting) -> Result<Input, String> {
    if let Some(path) = local_file(parent, &nesting.after) {
        return read_input(&path).map(|(_, input)| input).map_err(unreadable);
    }
    let url = nesting.after.location.as_deref().ok_or("The location of its template cannot be worked out.")?;
    let (object, version) = match url.split_once("?versionId=") {
        Some((object, version)) => (object, Some(version)),
        None => (url, None),
    };
    let (bucket, key) = match parse_s3_url(object) {
        Some(place) if !object.contains('?') => place,
        _ => return Err(unreadable(format!("{url} is not a plain S3 URL"))),
    };
    let text = aws
        .object_text(&bucket, &key, version)
        .await
        .map_err(|error| unreadable(format!("{url} gives {}", error.code)))?;
    input_of(&TextFile::decode(Path::new(url), text.as_bytes()).map_err(unreadable)?).map_err(unreadable)
}
