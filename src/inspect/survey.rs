//! A stack's instances and their volumes: enough to choose from, and to modify a volume.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{each, unless_refused};
use crate::aws::{Aws, BlockDevice, Identity, Instance, Modification, Stack, StackResource, Volume};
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
    /// Some AMIs name the root `/dev/sda1` and map `/dev/sda`.
    pub fn is_root(&self) -> bool {
        let root = &self.instance.root_device;
        let named_exactly = self.instance.disks.iter().any(|disk| disk.device == *root);
        self.disk.device == *root || (!named_exactly && root.strip_suffix('1') == Some(&self.disk.device))
    }
}

impl Survey {
    pub async fn read(aws: &Aws, name: &str) -> Result<Self> {
        let (identity, stack) = tokio::join!(aws.identity(), find_stack(aws, name));
        Self::of(aws, identity?, stack?).await
    }

    pub async fn of(aws: &Aws, identity: Identity, stack: Stack) -> Result<Self> {
        let resources = aws.resources(&stack.id).await?;
        let declared = || resources.iter().filter(|(_, resource)| resource.kind == INSTANCE);
        let ids: Vec<_> = declared().map(|(_, resource)| InstanceId::new(&resource.physical_id)).collect();
        let mut live = aws.instances(&ids).await?;
        let instances: BTreeMap<_, _> = declared()
            .filter_map(|(logical_id, resource)| {
                Some((logical_id.clone(), live.remove(resource.physical_id.as_str())?))
            })
            .collect();
        Self { resources, instances, ..Self::bare(identity, &aws.region, stack) }.with_volumes(aws).await
    }

    /// The survey of an instance that no stack manages. The instance id serves as the logical id.
    pub async fn without_stack(aws: &Aws, identity: Identity, instance: Instance) -> Result<Self> {
        let id = instance.id.to_string();
        let resources = [(id.clone(), StackResource { physical_id: id.clone(), kind: INSTANCE.to_owned() })].into();
        let instances = [(id, instance)].into();
        Self { resources, instances, ..Self::bare(identity, &aws.region, Stack::default()) }.with_volumes(aws).await
    }

    async fn with_volumes(self, aws: &Aws) -> Result<Self> {
        let disks = self.instances.values().flat_map(|instance| &instance.disks);
        let ids: Vec<_> = disks.map(|disk| disk.volume_id.clone()).collect();
        Ok(Self { volumes: aws.volumes(&ids).await?, ..self })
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
