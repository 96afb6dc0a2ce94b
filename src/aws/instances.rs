//! Reading instances, and what they were launched from.

use std::collections::BTreeMap;
use std::net::IpAddr;

use aws_sdk_ec2::operation::describe_instance_attribute::DescribeInstanceAttributeOutput;
use aws_sdk_ec2::types::{self, Filter, InstanceAttributeName};
use chrono::{DateTime, Utc};

use super::{Aws, AwsResult, dry_run, found, non_empty, text, time, word};
use crate::ids::{DeviceName, InstanceId, VolumeId};

/// EC2 takes at most this many values in a filter.
pub(super) const FILTER_VALUES: usize = 200;

#[derive(Clone, Debug, Default)]
pub struct Instance {
    pub id: InstanceId,
    pub state: String,
    /// Moves at every start.
    pub launch_time: Option<DateTime<Utc>>,
    pub is_windows: bool,
    pub has_elastic_ip: bool,
    pub key_name: String,
    pub subnet_id: String,
    pub root_device: DeviceName,
    /// The root first.
    pub disks: Vec<BlockDevice>,
    pub interfaces: Vec<Interface>,
    /// The IP addresses and the DNS names that EC2 gives the instance, on every interface.
    pub addresses: Vec<String>,
    /// The ids of the security groups, by their names.
    pub group_ids: BTreeMap<String, String>,
    pub tags: BTreeMap<String, String>,
    /// By the name of the template's property: `InstanceType`, `ImageId` and so on.
    pub properties: BTreeMap<String, String>,
    /// What `Fn::GetAtt` gives. `PublicIp` is absent when the instance has none.
    pub attributes: BTreeMap<String, String>,
}

#[derive(Clone, Debug)]
pub struct BlockDevice {
    pub device: DeviceName,
    pub volume_id: VolumeId,
    pub delete_on_termination: bool,
}

#[derive(Clone, Debug)]
pub struct Interface {
    pub id: String,
    pub device_index: i32,
    /// Sorted.
    pub groups: Vec<String>,
}

/// What an AMI or a launch template gives to an instance.
#[derive(Clone, Debug, Default)]
pub struct LaunchSource {
    /// The number of a launch template's version.
    pub version: Option<i64>,
    pub image_id: Option<String>,
    /// By device name.
    pub disks: BTreeMap<DeviceName, InheritedDisk>,
    /// By the name of the instance's property.
    pub settings: BTreeMap<String, String>,
    /// In Base64. UserData may hold secrets: never store or print it.
    pub user_data: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct InheritedDisk {
    pub size_gib: Option<i32>,
    pub volume_type: Option<String>,
}

impl Instance {
    pub fn is_stopped(&self) -> bool {
        self.state.starts_with("stop")
    }

    /// The version of the launch template that it was launched from.
    pub fn launch_template_version(&self) -> Option<&String> {
        self.tags.get("aws:ec2launchtemplate:version")
    }

    pub fn is_alive(&self) -> bool {
        !matches!(self.state.as_str(), "shutting-down" | "terminated")
    }

    /// The values of the create-only properties that EC2 reports. One that the instance lacks is empty.
    pub fn launch_values(&self) -> [(&'static str, &str); 5] {
        let attribute = |name: &str| self.attributes.get(name).map_or("", String::as_str);
        [
            ("AvailabilityZone", attribute("AvailabilityZone")),
            ("ImageId", self.property("ImageId")),
            ("KeyName", &self.key_name),
            ("PrivateIpAddress", attribute("PrivateIp")),
            ("SubnetId", &self.subnet_id),
        ]
    }

    pub fn volume_ids(&self) -> impl Iterator<Item = VolumeId> {
        self.disks.iter().map(|disk| disk.volume_id.clone())
    }

    pub fn name(&self) -> Option<&str> {
        self.tags.get("Name").map(String::as_str)
    }

    /// Whether `word` is its id, its Name tag, one of its addresses or host names, or the id of one of its volumes.
    pub fn answers_to(&self, word: &str) -> bool {
        let host = word.trim_end_matches('.').to_ascii_lowercase();
        let host = host.parse::<IpAddr>().map_or(host, |address| address.to_string());
        // A guest's own host name is the first label of its private DNS name.
        let is_the_host = |address: &String| {
            *address == host || address.starts_with("ip-") && address.split('.').next() == Some(&host)
        };
        self.id.as_str() == word
            || self.name() == Some(word)
            || self.addresses.iter().any(is_the_host)
            || self.disks.iter().any(|disk| disk.volume_id.as_str() == word)
    }

    pub fn property(&self, name: &str) -> &str {
        self.properties.get(name).map_or("", String::as_str)
    }
}

pub(super) fn filter(name: &str, values: &[impl ToString]) -> Filter {
    Filter::builder().name(name).set_values(Some(values.iter().map(ToString::to_string).collect())).build()
}

pub(super) fn tags(tags: &[types::Tag]) -> BTreeMap<String, String> {
    tags.iter().map(|tag| (text(tag.key()), text(tag.value()))).collect()
}

impl Aws {
    /// By id. An instance that no longer exists is left out.
    pub async fn instances(&self, ids: &[InstanceId]) -> AwsResult<BTreeMap<InstanceId, Instance>> {
        let mut all = BTreeMap::new();
        for ids in ids.chunks(FILTER_VALUES) {
            let listed = self.instances_matching(filter("instance-id", ids)).await?.into_iter();
            all.extend(listed.filter(|found| ids.contains(&found.id)).map(|found| (found.id.clone(), found)));
        }
        Ok(all)
    }

    /// `None` if it no longer exists.
    pub async fn instance(&self, id: &InstanceId) -> AwsResult<Option<Instance>> {
        Ok(self.instances(std::slice::from_ref(id)).await?.remove(id))
    }

    /// All of the region that have not been terminated.
    pub async fn live_instances(&self) -> AwsResult<Vec<Instance>> {
        self.instances_matching(filter("instance-state-name", &["pending", "running", "stopping", "stopped"])).await
    }

    /// The instances that a stack has made, whether or not it still has them.
    pub async fn instances_made_by(&self, stack_id: &str) -> AwsResult<Vec<Instance>> {
        self.instances_matching(filter("tag:aws:cloudformation:stack-id", &[stack_id])).await
    }

    pub(super) async fn instances_matching(&self, filter: Filter) -> AwsResult<Vec<Instance>> {
        let send = |token| self.ec2.describe_instances().filters(filter.clone()).set_next_token(token).send();
        let pages = self.read_pages("ec2:DescribeInstances", send, |page| page.next_token()).await?;
        let reservations = pages.iter().flat_map(|page| page.reservations());
        Ok(reservations.flat_map(|reservation| reservation.instances()).map(instance).collect())
    }

    /// In base64, and empty if there is none. UserData may hold secrets: never store or print it.
    pub async fn user_data(&self, id: &str) -> AwsResult<String> {
        let reply = self.attribute(id, InstanceAttributeName::UserData).await?;
        Ok(text(reply.user_data().and_then(|data| data.value())))
    }

    pub async fn termination_protection(&self, id: &str) -> AwsResult<bool> {
        let reply = self.attribute(id, InstanceAttributeName::DisableApiTermination).await?;
        Ok(reply.disable_api_termination().and_then(|flag| flag.value()).unwrap_or(false))
    }

    pub async fn shutdown_behavior(&self, id: &str) -> AwsResult<String> {
        let reply = self.attribute(id, InstanceAttributeName::InstanceInitiatedShutdownBehavior).await?;
        Ok(text(reply.instance_initiated_shutdown_behavior().and_then(|behavior| behavior.value())))
    }

    async fn attribute(&self, id: &str, name: InstanceAttributeName) -> AwsResult<DescribeInstanceAttributeOutput> {
        let send = || self.ec2.describe_instance_attribute().instance_id(id).attribute(name.clone()).send();
        self.read("ec2:DescribeInstanceAttribute", send).await
    }

    /// `None` once the AMI is deregistered.
    pub async fn image(&self, id: &str) -> AwsResult<Option<LaunchSource>> {
        let reply = found(self.read("ec2:DescribeImages", || self.ec2.describe_images().image_ids(id).send()).await)?;
        let image = reply.as_ref().and_then(|reply| reply.images().first());
        let disk = |mapping: &types::BlockDeviceMapping| {
            let ebs = mapping.ebs()?;
            Some(inherited(mapping.device_name(), ebs.volume_size(), ebs.volume_type()))
        };
        Ok(image.map(|image| LaunchSource {
            version: None,
            user_data: None,
            image_id: Some(id.to_owned()),
            disks: image.block_device_mappings().iter().filter_map(disk).collect(),
            settings: image_settings(image),
        }))
    }

    pub async fn launch_template(&self, id: &str, version: &str) -> AwsResult<LaunchSource> {
        let send = || self.ec2.describe_launch_template_versions().launch_template_id(id).versions(version).send();
        let reply = self.read("ec2:DescribeLaunchTemplateVersions", send).await?;
        let found = reply.launch_template_versions().first();
        let data = found.and_then(|version| version.launch_template_data());
        let disk = |mapping: &types::LaunchTemplateBlockDeviceMapping| {
            let ebs = mapping.ebs()?;
            Some(inherited(mapping.device_name(), ebs.volume_size(), ebs.volume_type()))
        };
        Ok(data.map_or_else(LaunchSource::default, |data| LaunchSource {
            version: found.and_then(|version| version.version_number()),
            image_id: non_empty(data.image_id()),
            disks: data.block_device_mappings().iter().filter_map(disk).collect(),
            settings: launch_settings(data),
            user_data: non_empty(data.user_data()),
        }))
    }

    /// Tries the calls that CloudFormation makes with the caller's permissions when it imports an instance.
    pub async fn probe_import_permissions(&self, id: &str) -> Vec<AwsResult<()>> {
        let tag = || types::Tag::builder().key("cfn-inplace").value("dry run").build();
        let tagging = || self.ec2.create_tags().resources(id).tags(tag()).dry_run(true).send();
        let (attribute, tagging, regional) = tokio::join!(
            self.shutdown_behavior(id),
            self.read("ec2:CreateTags", tagging),
            self.probe_regional_reads(id)
        );
        [vec![attribute.map(drop), dry_run(tagging)], regional].concat()
    }

    /// IAM cannot limit these reads to one instance, so a fleet needs their answer only once.
    async fn probe_regional_reads(&self, id: &str) -> Vec<AwsResult<()>> {
        if self.allows_regional_reads.get() {
            return Vec::new();
        }
        let ec2 = &self.ec2;
        let attached = || filter("attachment.instance-id", &[id.to_owned()]);
        let (interfaces, credits, templates, associations) = tokio::join!(
            self.read("ec2:DescribeNetworkInterfaces", || ec2.describe_network_interfaces().filters(attached()).send()),
            self.read("ec2:DescribeInstanceCreditSpecifications", || {
                ec2.describe_instance_credit_specifications().instance_ids(id).dry_run(true).send()
            }),
            self.read("ec2:DescribeLaunchTemplates", || ec2.describe_launch_templates().max_results(1).send()),
            self.read("ssm:ListAssociations", || self.ssm.list_associations().max_results(1).send()),
        );
        let replies = vec![interfaces.map(drop), dry_run(credits), templates.map(drop), associations.map(drop)];
        self.allows_regional_reads.set(replies.iter().all(Result::is_ok));
        replies
    }
}

fn as_text(value: Option<impl ToString>) -> Option<String> {
    value.map(|value| value.to_string())
}

/// The entries that have a value.
fn present<const N: usize>(entries: [(&str, Option<String>); N]) -> BTreeMap<String, String> {
    entries.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}

/// An AMI can make version 2 of the metadata service the default.
fn image_settings(image: &types::Image) -> BTreeMap<String, String> {
    if image.imds_support().is_none() {
        return BTreeMap::new();
    }
    let settings = [("MetadataOptions.HttpTokens", "required"), ("MetadataOptions.HttpPutResponseHopLimit", "2")];
    settings.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

fn launch_settings(data: &types::ResponseLaunchTemplateData) -> BTreeMap<String, String> {
    let metadata = data.metadata_options();
    let profile = data.iam_instance_profile().and_then(|profile| profile.name().or(profile.arn()?.rsplit('/').next()));
    present([
        ("IamInstanceProfile", profile.map(str::to_owned)),
        ("MetadataOptions.HttpEndpoint", as_text(metadata.and_then(|it| it.http_endpoint()))),
        ("MetadataOptions.HttpPutResponseHopLimit", as_text(metadata.and_then(|it| it.http_put_response_hop_limit()))),
        ("MetadataOptions.HttpTokens", as_text(metadata.and_then(|it| it.http_tokens()))),
        ("MetadataOptions.InstanceMetadataTags", as_text(metadata.and_then(|it| it.instance_metadata_tags()))),
        ("DisableApiTermination", as_text(data.disable_api_termination())),
        ("EbsOptimized", as_text(data.ebs_optimized())),
        ("InstanceInitiatedShutdownBehavior", data.instance_initiated_shutdown_behavior().map(ToString::to_string)),
        ("Monitoring", as_text(data.monitoring().and_then(|monitoring| monitoring.enabled()))),
    ])
}

fn inherited(
    device: Option<&str>,
    size_gib: Option<i32>,
    kind: Option<&types::VolumeType>,
) -> (DeviceName, InheritedDisk) {
    (DeviceName::new(text(device)), InheritedDisk { size_gib, volume_type: kind.map(ToString::to_string) })
}

fn group_ids(groups: &[types::GroupIdentifier]) -> Vec<String> {
    let mut ids: Vec<_> = groups.iter().map(|group| text(group.group_id())).collect();
    ids.sort();
    ids
}

fn interface(raw: &types::InstanceNetworkInterface) -> Interface {
    Interface {
        id: text(raw.network_interface_id()),
        device_index: raw.attachment().and_then(|attachment| attachment.device_index()).unwrap_or(0),
        groups: group_ids(raw.groups()),
    }
}

fn addresses(raw: &types::Instance) -> Vec<String> {
    let mut all =
        vec![raw.private_ip_address(), raw.public_ip_address(), raw.private_dns_name(), raw.public_dns_name()];
    for interface in raw.network_interfaces() {
        all.extend(interface.ipv6_addresses().iter().map(|address| address.ipv6_address()));
        for address in interface.private_ip_addresses() {
            all.extend([address.private_ip_address(), address.private_dns_name()]);
            all.extend(address.association().into_iter().flat_map(|it| [it.public_ip(), it.public_dns_name()]));
        }
    }
    all.into_iter().filter_map(non_empty).collect()
}

fn properties(raw: &types::Instance) -> BTreeMap<String, String> {
    let placement = raw.placement();
    let profile = raw.iam_instance_profile().and_then(|profile| profile.arn());
    let monitored = raw.monitoring().and_then(|monitoring| monitoring.state());
    let names = raw.private_dns_name_options();
    let metadata = raw.metadata_options();
    present([
        ("Affinity", non_empty(placement.and_then(|placement| placement.affinity()))),
        ("EbsOptimized", as_text(raw.ebs_optimized())),
        ("HostId", non_empty(placement.and_then(|placement| placement.host_id()))),
        ("IamInstanceProfile", Some(text(profile.and_then(|arn| arn.rsplit('/').next())))),
        ("ImageId", non_empty(raw.image_id())),
        ("InstanceType", raw.instance_type().map(ToString::to_string)),
        ("KernelId", non_empty(raw.kernel_id())),
        ("MetadataOptions.HttpEndpoint", as_text(metadata.and_then(|it| it.http_endpoint()))),
        ("MetadataOptions.HttpPutResponseHopLimit", as_text(metadata.and_then(|it| it.http_put_response_hop_limit()))),
        ("MetadataOptions.HttpTokens", as_text(metadata.and_then(|it| it.http_tokens()))),
        ("MetadataOptions.InstanceMetadataTags", as_text(metadata.and_then(|it| it.instance_metadata_tags()))),
        ("Monitoring", monitored.map(|state| matches!(state.as_str(), "enabled" | "pending").to_string())),
        (
            "PrivateDnsNameOptions.EnableResourceNameDnsAAAARecord",
            as_text(names.and_then(|it| it.enable_resource_name_dns_aaaa_record())),
        ),
        (
            "PrivateDnsNameOptions.EnableResourceNameDnsARecord",
            as_text(names.and_then(|it| it.enable_resource_name_dns_a_record())),
        ),
        ("PrivateDnsNameOptions.HostnameType", names.and_then(|names| names.hostname_type()).map(ToString::to_string)),
        ("RamdiskId", non_empty(raw.ramdisk_id())),
        ("SecurityGroupIds", Some(group_ids(raw.security_groups()).join(","))),
        ("SourceDestCheck", as_text(raw.source_dest_check())),
        ("Tenancy", placement.and_then(|placement| placement.tenancy()).map(ToString::to_string)),
    ])
}

fn attributes(raw: &types::Instance) -> BTreeMap<String, String> {
    present([
        ("AvailabilityZone", non_empty(raw.placement().and_then(|placement| placement.availability_zone()))),
        ("InstanceId", non_empty(raw.instance_id())),
        ("PrivateDnsName", Some(text(raw.private_dns_name()))),
        ("PrivateIp", non_empty(raw.private_ip_address())),
        ("PublicDnsName", Some(text(raw.public_dns_name()))),
        ("PublicIp", non_empty(raw.public_ip_address())),
        ("State.Code", raw.state().and_then(|state| state.code()).map(|code| code.to_string())),
        ("State.Name", Some(state_name(raw))),
        ("VpcId", non_empty(raw.vpc_id())),
    ])
}

fn state_name(raw: &types::Instance) -> String {
    word(raw.state().and_then(|state| state.name()))
}

fn instance(raw: &types::Instance) -> Instance {
    let disk = |mapping: &types::InstanceBlockDeviceMapping| {
        let ebs = mapping.ebs()?;
        Some(BlockDevice {
            device: DeviceName::new(text(mapping.device_name())),
            volume_id: VolumeId::new(non_empty(ebs.volume_id())?),
            delete_on_termination: ebs.delete_on_termination().unwrap_or(false),
        })
    };
    let mut disks: Vec<_> = raw.block_device_mappings().iter().filter_map(disk).collect();
    disks.sort_by_key(|disk| (Some(disk.device.as_str()) != raw.root_device_name(), disk.device.clone()));
    let mut associations = raw.network_interfaces().iter().filter_map(|interface| interface.association());
    let is_elastic = |address: &types::InstanceNetworkInterfaceAssociation| {
        address.public_ip() == raw.public_ip_address() && address.ip_owner_id().is_some_and(|owner| owner != "amazon")
    };
    Instance {
        id: InstanceId::new(text(raw.instance_id())),
        state: state_name(raw),
        launch_time: time(raw.launch_time()),
        is_windows: word(raw.platform()).eq_ignore_ascii_case("windows"),
        has_elastic_ip: associations.any(is_elastic),
        addresses: addresses(raw),
        key_name: text(raw.key_name()),
        subnet_id: text(raw.subnet_id()),
        root_device: DeviceName::new(text(raw.root_device_name())),
        disks,
        interfaces: raw.network_interfaces().iter().map(interface).collect(),
        group_ids: raw.security_groups().iter().map(|it| (text(it.group_name()), text(it.group_id()))).collect(),
        tags: tags(raw.tags()),
        properties: properties(raw),
        attributes: attributes(raw),
    }
}
