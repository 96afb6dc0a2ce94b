//! From what an alarm says, a host and a mount point, to a stack and a volume.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;

use super::regions::Regions;
use crate::aws::{Aws, Identity, Instance, explain};
use crate::guest::{Mount, is_mount_point};
use crate::ids::VolumeId;
use crate::inspect::{
    Attached, MARKER, Mounts, Survey, each, existing_stack, platform_of, stacks_with_public_names, unless_refused,
};
use crate::plan::{DeviceChoice, Selection, choose_instances, describe_volume};
use crate::problem::{Code, Problem};

/// How long a command waits for what is only a convenience, such as the mount points in a list.
pub const LONGEST_LOOK: Duration = Duration::from_secs(5);
const LONGEST_DNS_LOOKUP: Duration = Duration::from_secs(5);

/// A live instance, before anything is known of its stack.
#[derive(Clone)]
pub struct Host<'a> {
    pub aws: &'a Aws,
    pub instance: Instance,
    /// False until `for_display` has found that no `NoEcho` value gives the Name tag.
    may_show_name: bool,
}

pub async fn live_hosts(regions: &Regions) -> Result<Vec<Host<'_>>> {
    let found = regions.gather(async |aws| Ok(aws.live_instances().await?)).await?;
    Ok(found.into_iter().map(|(aws, instance)| Host { aws, instance, may_show_name: false }).collect())
}

/// `hosts` with the Name tags that may be shown, sorted by title, and with the hosts that have no stack last.
pub async fn for_display<'a>(regions: &Regions, mut hosts: Vec<Host<'a>>) -> Vec<Host<'a>> {
    let looks = regions.all.iter().map(|aws| {
        let named = hosts.iter().filter(|host| host.aws.region == aws.region && host.instance.name().is_some());
        let stack_ids = named.filter_map(|host| host.tag("stack-id")).map(str::to_owned).collect();
        stacks_with_public_names(aws, stack_ids, LONGEST_LOOK)
    });
    let public = BTreeSet::from_iter(join_all(looks).await.into_iter().flatten());
    for host in &mut hosts {
        host.may_show_name = host.tag("stack-id").is_none_or(|stack_id| public.contains(stack_id));
    }
    hosts.sort_by_cached_key(|host| (host.stack_name().is_none(), host.title().to_lowercase()));
    hosts
}

/// The first of these that gives any host: the hosts that answer to `word` or have it as their logical id, the hosts at
/// the addresses that DNS gives for `word`, and the hosts whose Name tag is the first label of `word`, in any case.
pub async fn hosts_named<'a>(hosts: &[Host<'a>], word: &str) -> Vec<Host<'a>> {
    let matching = |matches: &dyn Fn(&Host) -> bool| Vec::from_iter(hosts.iter().filter(|host| matches(host)).cloned());
    let mut found = matching(&|host| host.instance.answers_to(word) || host.tag("logical-id") == Some(word));
    if found.is_empty() && word.contains('.') && word.parse::<IpAddr>().is_err() {
        let addresses = addresses_in_dns(word).await;
        found = matching(&|host| addresses.iter().any(|address| host.instance.addresses.contains(address)));
    }
    if found.is_empty() {
        let label = short_host_name(word);
        found = matching(&|host| host.instance.name().is_some_and(|name| name.eq_ignore_ascii_case(label)));
    }
    found
}

/// A lookup that fails or takes too long gives no address.
async fn addresses_in_dns(name: &str) -> Vec<String> {
    match tokio::time::timeout(LONGEST_DNS_LOOKUP, tokio::net::lookup_host((name, 0))).await {
        Ok(Ok(found)) => found.map(|address| address.ip().to_string()).collect(),
        Ok(Err(_)) | Err(_) => Vec::new(),
    }
}

/// `sqlprod01` for `sqlprod01.corp.example.com`. An IP address stays whole.
pub fn short_host_name(word: &str) -> &str {
    match word.split_once('.') {
        Some((label, _)) if !label.chars().all(|c| c.is_ascii_digit()) => label,
        _ => word,
    }
}

impl Host<'_> {
    fn tag(&self, name: &str) -> Option<&str> {
        self.instance.tags.get(&format!("aws:cloudformation:{name}")).map(String::as_str)
    }

    /// From the instance's tags, which outlast the stack.
    pub fn stack_name(&self) -> Option<&str> {
        self.tag("stack-name")
    }

    pub fn title(&self) -> &str {
        match self.instance.name() {
            Some(name) if self.may_show_name => name,
            _ => self.tag("logical-id").unwrap_or(&self.instance.id),
        }
    }

    /// The survey of the stack that has this instance, or of the instance alone, and its logical id there.
    pub async fn survey(&self, identity: &Identity) -> Result<(Survey, String)> {
        if let Some(found) = self.survey_in(self.tag("stack-id"), identity).await? {
            return Ok(found);
        }
        // An instance that was moved to another stack, or imported, may have the wrong tags or none.
        let holder = unless_refused(self.aws.stack_holding(&self.instance.id).await)?.flatten();
        if let Some(found) = self.survey_in(holder.as_deref(), identity).await? {
            return Ok(found);
        }
        let alone = Survey::without_stack(self.aws, identity.clone(), self.instance.clone()).await?;
        Ok((alone, self.instance.id.to_string()))
    }

    async fn survey_in(&self, stack_id: Option<&str>, identity: &Identity) -> Result<Option<(Survey, String)>> {
        let Some(stack_id) = stack_id else { return Ok(None) };
        let Some(stack) = existing_stack(self.aws, stack_id).await? else { return Ok(None) };
        let survey = Survey::of(self.aws, identity.clone(), stack).await?;
        let held = survey.instances.iter().find(|(_, instance)| instance.id == self.instance.id);
        let logical_id = match (held, self.tag("logical-id")) {
            (Some((logical_id, _)), _) => logical_id.clone(),
            // An open run may have taken the instance out of its stack.
            (None, Some(tagged)) if survey.resources.contains_key(MARKER) => tagged.to_owned(),
            (None, _) => return Ok(None),
        };
        Ok(Some((survey, logical_id)))
    }
}

/// What the mount points of a selection have come to.
pub struct Resolved {
    /// With a volume id in the place of each mount point.
    pub selection: Selection,
    pub mount_points: BTreeMap<VolumeId, String>,
}

/// Asks each instance of `selection` what is mounted. Where SSM cannot answer, `/` and `C:` mean the root volume.
pub async fn with_mount_points_resolved(aws: &Aws, survey: &Survey, selection: Selection) -> Result<Resolved> {
    let (wanted, devices): (Vec<_>, Vec<_>) =
        selection.devices.iter().cloned().partition(|choice| is_mount_point(&choice.name));
    if wanted.is_empty() {
        return Ok(Resolved { selection, mount_points: BTreeMap::new() });
    }
    let logical_ids = choose_instances(survey, &selection.resources, selection.if_unnamed())?;
    let instances = survey.instances.iter().filter(|(logical_id, _)| logical_ids.contains(logical_id));
    let mounted = each(instances.map(async |(logical_id, instance)| {
        anyhow::Ok((logical_id, mounts_or_root(aws, survey, logical_id, instance, &wanted).await?))
    }))
    .await?;

    let mut resolved = Resolved { selection: Selection { devices, ..selection }, mount_points: BTreeMap::new() };
    for mount_point in &wanted {
        resolved.add_volumes_at(mount_point, survey, &mounted)?;
    }
    Ok(resolved)
}

impl Resolved {
    /// Selects the volume under one mount point on each instance. `mounted` has the instances by logical id.
    fn add_volumes_at(
        &mut self,
        mount_point: &DeviceChoice,
        survey: &Survey,
        mounted: &[(&String, Mounts)],
    ) -> Result<(), Problem> {
        let name = &mount_point.name;
        let mut is_on_some_instance = false;
        let mut missing = None;
        for (logical_id, mounts) in mounted {
            let refusal = |code, message| with_choices(Problem::new(code, message), survey, logical_id, mounts);
            let under =
                survey.attached_to(logical_id).filter(|volume| mounts.on(volume).any(|mount| mount.is_at(name)));
            let volume_id = match Vec::from_iter(under)[..] {
                [only] => only.volume.id.clone(),
                [] => {
                    let message = format!("{logical_id} has no volume mounted at {name}");
                    missing = Some(refusal(Code::DeviceNotFound, message));
                    continue;
                }
                _ => {
                    let message = format!("{name} of {logical_id} lies on several volumes");
                    return Err(refusal(Code::MissingAnswer, message));
                }
            };
            is_on_some_instance = true;
            self.selection.devices.push(DeviceChoice { name: volume_id.to_string(), size: mount_point.size });
            if let Some(other) = self.mount_points.insert(volume_id, name.clone())
                && other != *name
            {
                let message = format!("{other} and {name} lie on one volume, whose new space only one can take");
                return Err(refusal(Code::Usage, message));
            }
        }
        // With `--all`, only some of the instances need to have the mount point.
        let may_be_missing = self.selection.all && is_on_some_instance;
        match missing {
            Some(problem) if !may_be_missing => Err(problem),
            _ => Ok(()),
        }
    }
}

/// The agent falls silent just when the root disk is full, so the root is not worth a long wait.
async fn mounts_or_root(
    aws: &Aws,
    survey: &Survey,
    logical_id: &str,
    instance: &Instance,
    wanted: &[DeviceChoice],
) -> Result<Mounts> {
    let root = survey.attached_to(logical_id).find(Attached::is_root);
    let root = root.map(|root| Mount::of_root(&root.volume.id, platform_of(instance)));
    if let Some(root) = root
        && wanted.iter().all(|choice| root.is_at(&choice.name))
    {
        return match tokio::time::timeout(LONGEST_LOOK, mounts_of(aws, instance)).await {
            Ok(Ok(mounts)) => Ok(mounts),
            Ok(Err(_)) | Err(_) => Ok(Mounts(vec![root])),
        };
    }
    if instance.is_stopped() {
        let problem = Problem::new(
            Code::FilesystemBlocked,
            format!("{logical_id} is stopped, so its mount points cannot be read"),
        );
        return Err(with_choices(problem, survey, logical_id, &Mounts::default()).into());
    }
    let mounts = mounts_of(aws, instance).await;
    Ok(mounts.map_err(|error| with_choices(explain(&error), survey, logical_id, &Mounts::default()))?)
}

async fn mounts_of(aws: &Aws, instance: &Instance) -> Result<Mounts> {
    if !aws.is_online_in_ssm(&instance.id).await? {
        let message = format!("{} is not online in SSM, so its mount points cannot be read", instance.id);
        return Err(Problem::new(Code::FilesystemBlocked, message).into());
    }
    Mounts::read(aws, instance).await
}

fn with_choices(problem: Problem, survey: &Survey, logical_id: &str, mounts: &Mounts) -> Problem {
    let choices = survey.attached_to(logical_id).map(|volume| {
        let places: String = mounts.on(&volume).map(|mount| format!("  {}", mount.mount_point)).collect();
        describe_volume(&volume) + &places
    });
    problem.details(choices).hint("Give `--device` one of those device names or volume ids.")
}
