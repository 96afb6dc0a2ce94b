//! A stack's instances and their volumes: enough to choose from, and to modify a volume.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{each, unless_refused};
use crate::aws::{
    Aws, AwsResult, BlockDevice, Identity, Instance, Modification, Stack, StackResource, Volume, region_of_stack,
};
use crate::ebs::VolumeRole;
use crate::ids::{InstanceId, VolumeId};
use crate::problem::{Code, Problem};
use crate::schema::{INSTANCE, VOLUME};

const LISTED_STACKS: usize = 20;

#[derive(Clone, Debug)]
pub struct Survey {
    pub identity: Identity,
    pub region: String,
    pub stack: Stack,
    pub resources: BTreeMap<String, StackResource>,
    /// By logical id.
    pub instances: BTreeMap<String, Instance>,
    /// By volume id.
    pub volumes: BTreeMap<VolumeId, Volume>,
}

/// A volume, and where it is attached.
#[derive(Clone, Copy, Debug)]
pub struct Attached<'a> {
    pub logical_id: &'a str,
    pub instance: &'a Instance,
    pub disk: &'a BlockDevice,
    pub volume: &'a Volume,
}

impl Attached<'_> {
    pub fn role(&self) -> VolumeRole {
        if self.is_root() { VolumeRole::Root } else { VolumeRole::Data }
    }

    /// Some AMIs name the root `/dev/sda1` and map `/dev/sda`.
    pub fn is_root(&self) -> bool {
        let root = &self.instance.root_device;
        let named_exactly = self.instance.disks.iter().any(|disk| disk.device == *root);
        self.disk.device == *root || (!named_exactly && root.strip_suffix('1') == Some(&self.disk.device))
    }
}

impl Survey {
    pub async fn read(aws: &Aws, name_or_id: &str) -> Result<Self> {
        let is_id = region_of_stack(name_or_id).is_some();
        if !is_id {
            let (identity, stack) = tokio::join!(aws.identity(), find_stack(aws, name_or_id));
            return Self::of(aws, identity?, stack?).await;
        }
        // An id always means the same stack, so its resources need not wait for its description.
        let (identity, stack, resources) =
            tokio::join!(aws.identity(), find_stack(aws, name_or_id), aws.resources(name_or_id));
        Self::bare(identity?, &aws.region, stack?).with_resources(aws, resources?).await
    }

    pub async fn of(aws: &Aws, identity: Identity, stack: Stack) -> Result<Self> {
        let resources = aws.resources(&stack.id).await?;
        Self::bare(identity, &aws.region, stack).with_resources(aws, resources).await
    }

    async fn with_resources(mut self, aws: &Aws, resources: BTreeMap<String, StackResource>) -> Result<Self> {
        self.resources = resources;
        Self::add_instances(aws, &mut [&mut self]).await?;
        Ok(self)
    }

    /// By logical id, for each instance that the stack lists, whether or not EC2 still has it.
    pub fn instance_ids(&self) -> BTreeMap<String, InstanceId> {
        let instances = self.resources.iter().filter(|(_, resource)| resource.kind == INSTANCE);
        instances.map(|(logical_id, resource)| (logical_id.clone(), InstanceId::new(&resource.physical_id))).collect()
    }

    /// Reads the instances and volumes of all `surveys`, which are of one region, in the same two calls.
    pub async fn add_instances(aws: &Aws, surveys: &mut [&mut Self]) -> AwsResult<()> {
        let ids = Vec::from_iter(surveys.iter().flat_map(|survey| survey.instance_ids().into_values()));
        let (instances, volumes) = tokio::join!(aws.instances(&ids), aws.volumes_attached_to(&ids));
        let instances = instances?;
        let mut volumes = volumes?;
        // One of the two reads may be the first to show an attachment.
        let unseen = instances.values().flat_map(Instance::volume_ids).filter(|id| !volumes.contains_key(id));
        volumes.extend(aws.volumes(&Vec::from_iter(unseen)).await?);
        for survey in surveys {
            for (logical_id, id) in survey.instance_ids() {
                let Some(instance) = instances.get(&id) else { continue };
                let own = instance.volume_ids().filter_map(|id| volumes.get(&id));
                survey.volumes.extend(own.map(|volume| (volume.id.clone(), volume.clone())));
                survey.instances.insert(logical_id, instance.clone());
            }
        }
        Ok(())
    }

    /// The survey of an instance that no stack manages. The instance id serves as the logical id.
    pub async fn without_stack(aws: &Aws, identity: Identity, instance: Instance) -> Result<Self> {
        let id = instance.id.to_string();
        let resources = [(id.clone(), StackResource { physical_id: id.clone(), kind: INSTANCE.to_owned() })].into();
        let volumes = aws.volumes(&Vec::from_iter(instance.volume_ids())).await?;
        let instances = [(id, instance)].into();
        Ok(Self { resources, instances, volumes, ..Self::bare(identity, &aws.region, Stack::default()) })
    }

    /// A survey with none of the stack's resources, which is enough to evaluate its template.
    pub fn bare(identity: Identity, region: &str, stack: Stack) -> Self {
        Self {
            identity,
            region: region.to_owned(),
            stack,
            resources: BTreeMap::new(),
            instances: BTreeMap::new(),
            volumes: BTreeMap::new(),
        }
    }

    /// The stack once it has cleaned up after an update, which it does by itself and which can take minutes.
    pub async fn once_cleaned_up(self, aws: &Aws) -> Result<Self> {
        let is_cleaning = |stack: &Stack| stack.status.ends_with("_CLEANUP_IN_PROGRESS");
        if !is_cleaning(&self.stack) {
            return Ok(self);
        }
        let mut stack = self.stack;
        let mut wait = aws.clock.wait("the stack to clean up after its last update");
        while is_cleaning(&stack) {
            wait.pause().await?;
            stack = find_stack(aws, &stack.id).await?;
        }
        Self::of(aws, self.identity, stack).await
    }

    pub fn attached(&self) -> impl Iterator<Item = Attached<'_>> {
        self.instances.keys().flat_map(|logical_id| self.attached_to(logical_id))
    }

    pub fn attached_to<'a>(&'a self, logical_id: &str) -> impl Iterator<Item = Attached<'a>> + use<'a> {
        self.instances.get_key_value(logical_id).into_iter().flat_map(move |(logical_id, instance)| {
            instance.disks.iter().filter_map(move |disk| {
                Some(Attached { logical_id, instance, disk, volume: self.volumes.get(&disk.volume_id)? })
            })
        })
    }

    /// The logical id of a volume that the stack declares as a resource of its own.
    pub fn volume_resource(&self, volume_id: &VolumeId) -> Option<&str> {
        let mut resources = self.resources.iter();
        let found = resources.find(|(_, resource)| resource.kind == VOLUME && *volume_id == resource.physical_id);
        found.map(|(logical_id, _)| logical_id.as_str())
    }

    /// The latest modification of each volume that has had one.
    pub async fn modifications(aws: &Aws, volume_ids: &[VolumeId]) -> Result<BTreeMap<VolumeId, Modification>> {
        let latest = each(volume_ids.iter().map(|id| aws.modification(id))).await?;
        Ok(volume_ids.iter().zip(latest).filter_map(|(id, latest)| Some((id.clone(), latest?))).collect())
    }
}

pub async fn existing_stack(aws: &Aws, name: &str) -> Result<Option<Stack>> {
    let is_well_formed = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-:/._+".contains(c));
    if !is_well_formed {
        return Ok(None);
    }
    Ok(aws.stack(name).await?.filter(|stack| stack.status != "DELETE_COMPLETE"))
}

/// The stack of that name or id, or a refusal that lists the stacks there are.
pub async fn find_stack(aws: &Aws, name: &str) -> Result<Stack> {
    if let Some(stack) = existing_stack(aws, name).await? {
        return Ok(stack);
    }
    let stacks = unless_refused(aws.stacks().await)?.unwrap_or_default();
    let mut names: Vec<_> = stacks.into_iter().map(|stack| stack.name).collect();
    names.sort_by_key(|other| (!other.to_lowercase().contains(&name.to_lowercase()), other.clone()));
    let mut problem = Problem::new(Code::StackNotFound, format!("there is no stack \"{name}\" in {}", aws.region));
    if !names.is_empty() {
        let more = names.len().saturating_sub(LISTED_STACKS);
        names.truncate(LISTED_STACKS);
        if more > 0 {
            names.push(format!("and {more} more"));
        }
        problem = problem.detail(format!("Its stacks: {}", names.join(", ")));
    }
    Err(problem.hint("Check the name, `--region` and `--profile`.").into())
}
