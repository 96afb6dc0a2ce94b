//! Reading and modifying volumes.

use std::collections::BTreeMap;

use aws_sdk_ec2::operation::modify_volume::builders::ModifyVolumeFluentBuilder;
use aws_sdk_ec2::types::{self, VolumeType};
use chrono::{DateTime, Utc};

use super::instances::{FILTER_VALUES, filter, tags};
use super::{Aws, AwsResult, Effect, dry_run, found, non_empty, text, time, word};
use crate::ebs::{Settings, Spec};
use crate::ids::{InstanceId, VolumeId};

#[derive(Clone, Debug)]
pub struct Volume {
    pub id: VolumeId,
    pub spec: Spec,
    pub state: String,
    pub attachment: Option<Attachment>,
    pub encrypted: bool,
    pub kms_key_id: Option<String>,
    pub snapshot_id: Option<String>,
    pub multi_attach: bool,
    pub created: Option<DateTime<Utc>>,
    pub tags: BTreeMap<String, String>,
}

#[derive(Clone, Debug)]
pub struct Attachment {
    pub instance_id: InstanceId,
    pub state: String,
}

/// A volume's latest modification. EC2 shows no earlier one.
#[derive(Clone, Debug)]
pub struct Modification {
    pub state: String,
    pub message: Option<String>,
    pub percent: i64,
    pub started: Option<DateTime<Utc>>,
    pub target: Spec,
}

impl Modification {
    pub fn is_under_way(&self) -> bool {
        matches!(self.state.as_str(), "modifying" | "optimizing")
    }

    /// The new size can be used from `optimizing` on.
    pub fn is_usable(&self) -> bool {
        matches!(self.state.as_str(), "optimizing" | "completed")
    }

    /// A figure that the record leaves out does not count against it.
    pub fn aims_at(&self, target: &Spec) -> bool {
        let iops = self.target.iops.or(target.iops);
        let throughput = self.target.throughput.or(target.throughput);
        Spec { iops, throughput, ..self.target.clone() }.meets(target)
    }
}

impl Aws {
    /// By id. A volume that no longer exists is left out.
    pub async fn volumes(&self, ids: &[VolumeId]) -> AwsResult<BTreeMap<VolumeId, Volume>> {
        let mut all = BTreeMap::new();
        for ids in ids.chunks(FILTER_VALUES) {
            let listed = self.volumes_matching(filter("volume-id", ids)).await?.into_iter();
            all.extend(listed.filter(|(id, _)| ids.contains(id)));
        }
        Ok(all)
    }

    /// By id.
    pub async fn volumes_attached_to(&self, instances: &[InstanceId]) -> AwsResult<BTreeMap<VolumeId, Volume>> {
        let mut all = BTreeMap::new();
        for instances in instances.chunks(FILTER_VALUES) {
            all.extend(self.volumes_matching(filter("attachment.instance-id", instances)).await?);
        }
        Ok(all)
    }

    async fn volumes_matching(&self, filter: types::Filter) -> AwsResult<BTreeMap<VolumeId, Volume>> {
        let send = |token| self.ec2.describe_volumes().filters(filter.clone()).set_next_token(token).send();
        let pages = self.read_pages("ec2:DescribeVolumes", send, |page| page.next_token()).await?;
        let listed = pages.iter().flat_map(|page| page.volumes()).map(volume);
        Ok(listed.map(|found| (found.id.clone(), found)).collect())
    }

    /// "Never modified" arrives as an error, an empty list or an empty record.
    pub async fn modification(&self, volume_id: &VolumeId) -> AwsResult<Option<Modification>> {
        let send = || self.ec2.describe_volumes_modifications().volume_ids(volume_id).send();
        let reply = found(self.read("ec2:DescribeVolumesModifications", send).await)?;
        Ok(reply.and_then(|reply| reply.volumes_modifications().first().and_then(modification)))
    }

    /// Makes one call, so it sees only the first `FILTER_VALUES` volumes.
    pub async fn is_any_modifying(&self, ids: &[VolumeId]) -> AwsResult<bool> {
        let Some(ids) = ids.chunks(FILTER_VALUES).next() else { return Ok(false) };
        let send = || self.ec2.describe_volumes_modifications().filters(filter("volume-id", ids)).send();
        let reply = self.read("ec2:DescribeVolumesModifications", send).await?;
        let records = reply.volumes_modifications().iter();
        let ours = records.filter(|raw| ids.contains(&VolumeId::new(text(raw.volume_id()))));
        Ok(ours.filter_map(modification).any(|record| record.state == "modifying"))
    }

    /// Never repeated after a lost reply: even a call that changes nothing counts against the day's four.
    pub async fn modify_volume(&self, volume_id: &VolumeId, from: &Spec, to: &Spec) -> AwsResult<()> {
        let send = || self.modify_request(volume_id, from, to).send();
        self.call("ec2:ModifyVolume", Effect::Irreversible, send).await.map(drop)
    }

    pub async fn probe_modify_volume(&self, volume_id: &VolumeId, from: &Spec, to: &Spec) -> AwsResult<()> {
        dry_run(self.read("ec2:ModifyVolume", || self.modify_request(volume_id, from, to).dry_run(true).send()).await)
    }

    /// Sends what differs, and the performance too with a new type, whose defaults may be lower.
    fn modify_request(&self, volume_id: &VolumeId, from: &Spec, to: &Spec) -> ModifyVolumeFluentBuilder {
        let sent = Settings::between(&from.settings(), &to.settings());
        (self.ec2.modify_volume().volume_id(volume_id))
            .set_size(sent.size_gib.map(signed))
            .set_volume_type(sent.volume_type.as_deref().map(VolumeType::from))
            .set_iops(sent.iops.map(signed))
            .set_throughput(sent.throughput.map(signed))
    }
}

pub(super) fn signed(number: u32) -> i32 {
    i32::try_from(number).unwrap_or(i32::MAX)
}

fn spec(size: Option<i32>, volume_type: Option<&VolumeType>, iops: Option<i32>, throughput: Option<i32>) -> Spec {
    let positive = |number: Option<i32>| number.and_then(|number| u32::try_from(number).ok()).filter(|&n| n > 0);
    Spec::new(positive(size).unwrap_or(0), &word(volume_type), positive(iops), positive(throughput))
}

fn volume(raw: &types::Volume) -> Volume {
    Volume {
        id: VolumeId::new(text(raw.volume_id())),
        spec: spec(raw.size(), raw.volume_type(), raw.iops(), raw.throughput()),
        state: word(raw.state()),
        attachment: (raw.attachments().iter())
            .map(|found| Attachment {
                instance_id: InstanceId::new(text(found.instance_id())),
                state: word(found.state()),
            })
            .find(|found| found.state != "detached"),
        encrypted: raw.encrypted().unwrap_or(false),
        kms_key_id: non_empty(raw.kms_key_id()),
        snapshot_id: non_empty(raw.snapshot_id()),
        multi_attach: raw.multi_attach_enabled().unwrap_or(false),
        created: time(raw.create_time()),
        tags: tags(raw.tags()),
    }
}

fn modification(raw: &types::VolumeModification) -> Option<Modification> {
    Some(Modification {
        state: non_empty(raw.modification_state().map(|state| state.as_str()))?,
        message: non_empty(raw.status_message()),
        percent: raw.progress().unwrap_or(0),
        started: time(raw.start_time()),
        target: spec(raw.target_size(), raw.target_volume_type(), raw.target_iops(), raw.target_throughput()),
    })
}
