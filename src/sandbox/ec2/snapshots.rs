//! EBS snapshots. CreateSnapshot has no client token (DOC), so a repeated call makes another.

use chrono::{DateTime, TimeDelta, Utc};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Search, Tags, tag_set, tags_on_creation};
use crate::sandbox::request::Params;
use crate::sandbox::timing::Wait;
use crate::sandbox::wire::{ApiError, ApiResult, timestamp};
use crate::sandbox::world::World;

#[derive(Clone, Serialize)]
pub struct Snapshot {
    volume: String,
    pub size: u64,
    description: String,
    started: DateTime<Utc>,
    pub tags: Tags,
    fails: bool,
    #[serde(skip)]
    wait: Wait,
}

impl World {
    pub(super) fn create_snapshot(&mut self, params: &Params) -> ApiResult {
        let volume = params.require("VolumeId")?;
        let size = self.ec2.volume(volume)?.performance.size;
        // DOC: 15 seconds between snapshots of a volume. The sandbox scales that to its own snapshot time.
        let gap = TimeDelta::from_std(self.timing.snapshot).unwrap_or(TimeDelta::MAX).min(TimeDelta::seconds(15));
        let too_soon =
            |last: &Snapshot| if gap.is_zero() { !last.wait.is_over() } else { self.now - last.started < gap };
        if self.ec2.snapshots.values().any(|last| last.volume == volume && too_soon(last)) {
            let message = "The maximum per volume CreateSnapshot request rate has been exceeded. Use an increasing or \
                           variable sleep interval between requests.";
            return Err(ApiError::new("SnapshotCreationPerVolumeRateExceeded", message));
        }
        let snapshot = Snapshot {
            volume: volume.into(),
            size,
            description: params.owned("Description").unwrap_or_default(),
            started: self.now,
            tags: tags_on_creation(params)?,
            fails: std::mem::take(&mut self.ec2.fail_next_snapshot),
            wait: Wait::new(self.timing.snapshot),
        };
        let id = self.new_id("snap");
        let described = self.describe_snapshot(&id, &snapshot);
        self.ec2.snapshots.insert(id, snapshot);
        Ok(described)
    }

    pub(super) fn describe_snapshots(&mut self, params: &Params) -> ApiResult {
        let not_found =
            |id: &str| ApiError::new("InvalidSnapshot.NotFound", format!("The snapshot '{id}' does not exist."));
        let filters = &[("snapshot-id", "snapshotId"), ("volume-id", "volumeId"), ("status", "status")];
        let search = Search { ids: "SnapshotId", set: "snapshotSet", not_found, filters };
        let found = search.select(params, &self.ec2.snapshots, |id, snapshot| self.describe_snapshot(id, snapshot))?;
        for id in found.iter().filter_map(|snapshot| snapshot["snapshotId"].as_str()) {
            self.ec2.snapshots.get_mut(id).into_iter().for_each(|snapshot| snapshot.wait.see());
        }
        search.reply(params, found)
    }

    fn describe_snapshot(&self, id: &str, snapshot: &Snapshot) -> Value {
        let (status, percent) = match (snapshot.wait.is_over(), snapshot.fails) {
            (false, _) => ("pending", snapshot.wait.percent()),
            (true, false) => ("completed", 100),
            (true, true) => ("error", 0),
        };
        json!({
            "snapshotId": id,
            "volumeId": snapshot.volume,
            "volumeSize": snapshot.size,
            "status": status,
            "statusMessage": (status == "error").then_some("The snapshot failed because of an internal error."),
            "progress": format!("{percent}%"),
            "startTime": timestamp(snapshot.started),
            "description": snapshot.description,
            "ownerId": self.scope.account,
            "tagSet": tag_set(&snapshot.tags),
        })
    }
}
