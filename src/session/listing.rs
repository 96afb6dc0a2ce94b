//! `list`: every volume of the instances of some stacks.

use std::collections::BTreeMap;

use anyhow::Result;
use futures_util::{StreamExt, stream};
use schemars::JsonSchema;
use serde::Serialize;

use crate::aws::{Aws, AwsResult, Identity, Stack, explain};
use crate::ebs::Spec;
use crate::ids::{DeviceName, InstanceId, VolumeId};
use crate::inspect::{Attached, Deployed, Gaps, MARKER, Survey, has_secret_name_tag, unless_refused};
use crate::plan::{Marker, declared_size, followed_images, has_unlisted_disks};
use crate::problem::Problem;
use crate::run::{State, read_policy};
use crate::schema::INSTANCE;

const CONCURRENT_STACKS: usize = 8;
/// Few enough for the progress bar to keep moving.
const STACKS_IN_A_BATCH: usize = 50;

#[derive(Default, Serialize, JsonSchema)]
pub struct Listing {
    pub volumes: Vec<VolumeRow>,
    /// The stacks that could not be read, and why.
    pub unreadable: Vec<UnlistedStack>,
}

#[derive(Serialize, JsonSchema)]
pub struct UnlistedStack {
    pub stack: String,
    pub region: String,
    pub error: Problem,
}

#[derive(Serialize, JsonSchema)]
pub struct VolumeRow {
    pub stack: String,
    pub region: String,
    pub logical_id: String,
    pub instance_id: InstanceId,
    /// The instance's Name tag.
    pub name: Option<String>,
    /// As EC2 names it, such as `running` or `stopped`.
    pub state: String,
    pub device: DeviceName,
    pub volume_id: VolumeId,
    pub is_root: bool,
    pub encrypted: bool,
    pub kms_key_id: Option<String>,
    #[serde(flatten)]
    pub live: Spec,
    /// Absent if the template gives no size, or one that cannot be worked out.
    pub declared_size_gib: Option<u32>,
    /// Whether the AMI follows SSM and has moved there, so that any deployment replaces the instance. Absent if unknown.
    pub ami_has_moved: Option<bool>,
    /// Whether the stack's lock keeps the instance from being replaced. Absent if the policy cannot be read.
    pub locked: Option<bool>,
    /// The id of the stack's open run.
    pub open_run: Option<String>,
    /// Whether `sync` would refuse the instance over its `Volumes`.
    #[serde(skip)]
    pub has_unlisted_disks: bool,
}

impl Listing {
    /// `open` are the open runs of this machine. `listed` is called after each stack.
    pub async fn read(stacks: Vec<(Aws, Stack)>, identity: &Identity, open: &[State], listed: impl Fn()) -> Self {
        let mut listing = Self::default();
        for batch in stacks.chunks(STACKS_IN_A_BATCH) {
            let surveys = surveys(batch, identity).await;
            let reads = batch.iter().zip(surveys).map(async |((aws, _), survey)| {
                let read = async { rows(aws, survey?, open).await }.await;
                listed();
                read
            });
            let results: Vec<_> = stream::iter(reads).buffered(CONCURRENT_STACKS).collect().await;
            for ((aws, stack), result) in batch.iter().zip(results) {
                match result {
                    Ok(rows) => listing.volumes.extend(rows),
                    Err(error) => listing.unreadable.push(UnlistedStack {
                        stack: stack.name.clone(),
                        region: aws.region.clone(),
                        error: explain(&error),
                    }),
                }
            }
        }
        listing
    }
}

/// One for each of `stacks`. A stack costs one call, and EC2 is asked about all the stacks of a region at once.
async fn surveys(stacks: &[(Aws, Stack)], identity: &Identity) -> Vec<AwsResult<Survey>> {
    let reads = stacks.iter().map(async |(aws, stack)| {
        let resources = aws.resources(&stack.id).await?;
        Ok(Survey { resources, ..Survey::bare(identity.clone(), &aws.region, stack.clone()) })
    });
    let mut surveys: Vec<AwsResult<Survey>> = stream::iter(reads).buffered(CONCURRENT_STACKS).collect().await;
    let clients = BTreeMap::from_iter(stacks.iter().map(|(aws, _)| (&aws.region, aws)));
    for (region, aws) in clients {
        let needs_ec2 = |survey: &Survey| survey.region == *region && !survey.instance_ids().is_empty();
        let mut of_region = Vec::from_iter(surveys.iter_mut().flatten().filter(|survey| needs_ec2(survey)));
        if Survey::add_instances(aws, &mut of_region).await.is_ok() {
            continue;
        }
        // One failed call should not cost the whole batch.
        for result in &mut surveys {
            if let Ok(survey) = result
                && needs_ec2(survey)
                && let Err(error) = Survey::add_instances(aws, &mut [survey]).await
            {
                *result = Err(error);
            }
        }
    }
    surveys
}

async fn rows(aws: &Aws, mut survey: Survey, open: &[State]) -> Result<Vec<VolumeRow>> {
    if survey.resources.contains_key(MARKER) {
        add_released(aws, &mut survey).await?;
    }
    if survey.volumes.is_empty() {
        return Ok(Vec::new());
    }
    let stack_id = survey.stack.id.clone();
    let gaps = Gaps::default();
    let (deployed, policy) = tokio::join!(Deployed::read(aws, survey, None, &gaps), read_policy(aws, &stack_id));
    let deployed = deployed?;
    let policy = unless_refused(policy)?;
    let survey = &deployed.survey;
    let local_run = open.iter().find(|state| state.is_of_stack(&survey.stack.id)).map(|state| state.id.clone());
    let open_run = local_run.or(Marker::find(deployed.template.text()).map(|marker| marker.run));
    let followed = followed_images(&deployed);
    let has_moved = |logical_id: &str| match followed.iter().find(|found| found.logical_id == logical_id) {
        Some(found) => Some(deployed.ssm.get(&found.ssm_key)?.as_ref()?.value != found.image),
        None => Some(false),
    };
    let hides_names = has_secret_name_tag(deployed.root());
    let row = |attached: Attached| VolumeRow {
        stack: survey.stack.name.clone(),
        region: survey.region.clone(),
        logical_id: attached.logical_id.to_owned(),
        instance_id: attached.instance.id.clone(),
        name: if hides_names { None } else { attached.instance.name().map(str::to_owned) },
        device: attached.disk.device.clone(),
        volume_id: attached.volume.id.clone(),
        state: attached.instance.state.clone(),
        is_root: attached.is_root(),
        encrypted: attached.volume.encrypted,
        kms_key_id: attached.volume.kms_key_id.clone(),
        live: attached.volume.spec.clone(),
        declared_size_gib: declared_size(&deployed, &attached),
        ami_has_moved: has_moved(attached.logical_id),
        locked: policy.as_ref().map(|policy| policy.lock.covers(attached.logical_id, INSTANCE)),
        open_run: open_run.clone(),
        has_unlisted_disks: has_unlisted_disks(
            deployed.root(),
            &deployed.scope,
            attached.logical_id,
            attached.instance,
            0,
        ),
    };
    Ok(survey.attached().map(row).collect())
}

/// Adds the instances that an open run has taken out of the stack.
async fn add_released(aws: &Aws, survey: &mut Survey) -> Result<()> {
    let record = Marker::find(&aws.template(&survey.stack.id).await?).and_then(|marker| marker.read().ok());
    for server in record.iter().flat_map(|record| record.plan.released()) {
        if let Some(instance) = aws.instance(&server.instance_id).await? {
            let ids = Vec::from_iter(instance.volume_ids());
            survey.volumes.extend(aws.volumes(&ids).await?);
            survey.instances.entry(server.logical_id.clone()).or_insert(instance);
        }
    }
    Ok(())
}
