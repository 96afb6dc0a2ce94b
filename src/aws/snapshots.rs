//! Snapshots, found again by a tag since CreateSnapshot has no client token.

use aws_sdk_ec2::operation::create_snapshot::builders::CreateSnapshotFluentBuilder;
use aws_sdk_ec2::types::{ResourceType, Tag, TagSpecification};

use super::instances::filter;
use super::{Aws, AwsResult, Effect, dry_run, found, text, word};
use crate::ids::VolumeId;

const RUN_TAG: &str = "cfn-inplace:run";

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub id: String,
    pub volume_id: VolumeId,
    pub state: String,
    pub percent: i64,
}

impl Aws {
    /// The size in GiB of the volume that it was taken of, if it exists.
    pub async fn snapshot_size(&self, id: &str) -> AwsResult<Option<u32>> {
        let send = || self.ec2.describe_snapshots().snapshot_ids(id).send();
        let reply = found(self.read("ec2:DescribeSnapshots", send).await)?;
        Ok(reply.and_then(|reply| reply.snapshots().first()?.volume_size()?.try_into().ok()))
    }

    pub async fn snapshots_of_run(&self, run: &str) -> AwsResult<Vec<Snapshot>> {
        let tagged = filter(&format!("tag:{RUN_TAG}"), &[run.to_owned()]);
        let request = self.ec2.describe_snapshots().owner_ids("self").filters(tagged);
        let send = |token| request.clone().set_next_token(token).send();
        let pages = self.read_pages("ec2:DescribeSnapshots", send, |page| page.next_token()).await?;
        let listed = pages.iter().flat_map(|page| page.snapshots()).map(|raw| Snapshot {
            id: text(raw.snapshot_id()),
            volume_id: VolumeId::new(text(raw.volume_id())),
            state: word(raw.state()),
            percent: text(raw.progress()).trim_end_matches('%').parse().unwrap_or(0),
        });
        Ok(listed.collect())
    }

    /// Returns the snapshot's id.
    pub async fn create_snapshot(&self, volume_id: &VolumeId, run: &str) -> AwsResult<String> {
        let send = || self.snapshot_request(volume_id, run).send();
        Ok(text(self.call("ec2:CreateSnapshot", Effect::Reversible, send).await?.snapshot_id()))
    }

    pub async fn probe_create_snapshot(&self, volume_id: &VolumeId) -> AwsResult<()> {
        let send = || self.snapshot_request(volume_id, "dry run").dry_run(true).send();
        dry_run(self.read("ec2:CreateSnapshot", send).await)
    }

    fn snapshot_request(&self, volume_id: &VolumeId, run: &str) -> CreateSnapshotFluentBuilder {
        let tag = Tag::builder().key(RUN_TAG).value(run).build();
        (self.ec2.create_snapshot().volume_id(volume_id))
            .description(format!("{volume_id} before cfn-inplace run {run}"))
            .tag_specifications(TagSpecification::builder().resource_type(ResourceType::Snapshot).tags(tag).build())
    }
}
