//! Adding a disk to an instance, and changing an interface's security groups.

use std::collections::BTreeMap;

use aws_sdk_ec2::operation::create_volume::builders::CreateVolumeFluentBuilder;
use aws_sdk_ec2::types::{
    EbsInstanceBlockDeviceSpecification, InstanceBlockDeviceMappingSpecification, ResourceType, Tag, TagSpecification,
    VolumeType,
};

use super::instances::filter;
use super::volumes::signed;
use super::{Aws, AwsResult, Effect, dry_run, found, text};
use crate::ebs::Spec;
use crate::ids::{DeviceName, InstanceId, VolumeId};

#[derive(Clone, Debug)]
pub struct VolumeOrder {
    pub zone: String,
    pub spec: Spec,
    pub encrypted: bool,
    pub kms_key_id: Option<String>,
    pub snapshot_id: Option<String>,
    pub tags: BTreeMap<String, String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sending {
    ForReal,
    DryRun,
}

impl Sending {
    /// The request's `DryRun`, which is left out of a real one.
    fn dry_run(self) -> Option<bool> {
        match self {
            Self::ForReal => None,
            Self::DryRun => Some(true),
        }
    }
}

/// What becomes of a volume when its instance is terminated.
#[derive(Clone, Copy, PartialEq)]
pub enum OnTermination {
    Delete,
    Keep,
}

impl Aws {
    /// Returns the volume's id. The same `token` gives the same volume.
    pub async fn create_volume(&self, order: &VolumeOrder, token: &str) -> AwsResult<VolumeId> {
        let send = || self.volume_request(order).client_token(token).send();
        Ok(VolumeId::new(text(self.call("ec2:CreateVolume", Effect::Reversible, send).await?.volume_id())))
    }

    pub async fn probe_create_volume(&self, order: &VolumeOrder) -> AwsResult<()> {
        match self.read("ec2:CreateVolume", || self.volume_request(order).dry_run(true).send()).await {
            // Some endpoints that imitate EC2 ignore DryRun.
            Ok(created) => self.delete_volume(&VolumeId::new(text(created.volume_id()))).await,
            refused => dry_run(refused),
        }
    }

    fn volume_request(&self, order: &VolumeOrder) -> CreateVolumeFluentBuilder {
        let tags = order.tags.iter().map(|(key, value)| Tag::builder().key(key).value(value).build());
        let tags = TagSpecification::builder().resource_type(ResourceType::Volume).set_tags(Some(tags.collect()));
        let mut request = (self.ec2.create_volume().availability_zone(&order.zone))
            .size(signed(order.spec.size_gib))
            .volume_type(VolumeType::from(order.spec.volume_type.as_str()))
            .set_iops(order.spec.iops.map(signed))
            .set_throughput(order.spec.throughput.map(signed))
            .set_kms_key_id(order.kms_key_id.clone())
            .set_snapshot_id(order.snapshot_id.clone());
        if order.encrypted {
            request = request.encrypted(true);
        }
        if !order.tags.is_empty() {
            request = request.tag_specifications(tags.build());
        }
        request
    }

    pub async fn attach_volume(
        &self,
        volume_id: &VolumeId,
        instance_id: &InstanceId,
        device: &DeviceName,
    ) -> AwsResult<()> {
        let send = || self.ec2.attach_volume().volume_id(volume_id).instance_id(instance_id).device(device).send();
        self.call("ec2:AttachVolume", Effect::Irreversible, send).await.map(drop)
    }

    /// EC2 refuses this for a volume that is attached.
    pub async fn delete_volume(&self, volume_id: &VolumeId) -> AwsResult<()> {
        found(self.idempotent_write("ec2:DeleteVolume", || self.ec2.delete_volume().volume_id(volume_id).send()).await)
            .map(drop)
    }

    pub async fn set_delete_on_termination(
        &self,
        instance_id: &InstanceId,
        device: &DeviceName,
        deletion: OnTermination,
        sending: Sending,
    ) -> AwsResult<()> {
        let ebs = EbsInstanceBlockDeviceSpecification::builder()
            .delete_on_termination(deletion == OnTermination::Delete)
            .build();
        let mapping = InstanceBlockDeviceMappingSpecification::builder().device_name(device).ebs(ebs).build();
        let request = self.ec2.modify_instance_attribute().instance_id(instance_id).block_device_mappings(mapping);
        let request = request.set_dry_run(sending.dry_run());
        dry_run(self.idempotent_write("ec2:ModifyInstanceAttribute", || request.clone().send()).await)
    }

    /// Replaces the whole set at once, so the interface is never without a group. Repeating it changes nothing.
    pub async fn set_groups(&self, interface_id: &str, groups: &[String], sending: Sending) -> AwsResult<()> {
        let request = self.ec2.modify_network_interface_attribute().network_interface_id(interface_id);
        let request = request.set_groups(Some(groups.to_vec())).set_dry_run(sending.dry_run());
        dry_run(self.idempotent_write("ec2:ModifyNetworkInterfaceAttribute", || request.clone().send()).await)
    }

    /// The VPC of each of these groups that exists.
    pub async fn group_vpcs(&self, ids: &[String]) -> AwsResult<BTreeMap<String, String>> {
        let request = self.ec2.describe_security_groups().filters(filter("group-id", ids));
        let send = |token| request.clone().set_next_token(token).send();
        let pages = self.read_pages("ec2:DescribeSecurityGroups", send, |page| page.next_token()).await?;
        let groups = pages.iter().flat_map(|page| page.security_groups());
        Ok(groups.map(|group| (text(group.group_id()), text(group.vpc_id()))).collect())
    }
}
