//! ModifyVolume: its refusals, and the states that a modification passes through.

use chrono::{DateTime, TimeDelta, Utc};
use serde::Serialize;
use serde_json::{Value, json};

use super::performance::{Performance, Requested};
use super::volumes::{Volume, not_found};
use super::{Search, invalid_value};
use crate::sandbox::request::Params;
use crate::sandbox::switches::{NEVER_MODIFIED, Switches, VOLUME_READS};
use crate::sandbox::timing::Wait;
use crate::sandbox::wire::{ApiError, ApiResult, timestamp};
use crate::sandbox::world::World;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum State {
    Modifying,
    Optimizing,
    Completed,
    Failed,
}

#[derive(Clone, Serialize)]
pub struct Modification {
    state: State,
    /// The call's own arguments.
    requested: Requested,
    original: Performance,
    target: Performance,
    started: DateTime<Utc>,
    ended: Option<DateTime<Utc>>,
    #[serde(skip)]
    wait: Wait,
    /// Whether DescribeVolumes has been called since the new values took effect.
    #[serde(skip)]
    read_since: bool,
}

/// What a test has arranged for a volume.
#[derive(Clone, Default)]
pub struct Rigging {
    /// When modifications were made that have left no record.
    pub earlier: Vec<DateTime<Utc>>,
    pub hold_modifying: bool,
    pub hold_optimizing: bool,
    pub fail_next: bool,
}

impl Volume {
    pub fn first_size(&self) -> u64 {
        self.modifications.first().map_or(self.performance.size, |first| first.original.size)
    }

    pub(super) fn is_modifying(&self) -> bool {
        self.modifications.last().is_some_and(|latest| latest.state == State::Modifying)
    }

    /// The values that DescribeVolumes gives.
    pub(super) fn shown(&self, switches: &Switches) -> &Performance {
        match self.modifications.last() {
            Some(latest) if self.is_modifying() && switches.is(&VOLUME_READS, "early") => &latest.target,
            Some(latest) if !latest.read_since && switches.is(&VOLUME_READS, "late") => &latest.original,
            _ => &self.performance,
        }
    }

    /// Notes a DescribeVolumes call.
    pub(super) fn see(&mut self) {
        self.creating.iter_mut().for_each(Wait::see);
        match self.modifications.last_mut() {
            Some(latest) if latest.state == State::Modifying => latest.wait.see(),
            Some(latest) => latest.read_since = true,
            None => {}
        }
    }

    /// Moves the latest modification to its next state, if it has one.
    fn step(&mut self, now: DateTime<Utc>, optimizing: std::time::Duration) -> bool {
        let Some(latest) = self.modifications.last_mut() else { return false };
        match latest.state {
            State::Modifying if self.rigging.hold_modifying => return false,
            State::Modifying if std::mem::take(&mut self.rigging.fail_next) => {
                (latest.state, latest.ended) = (State::Failed, Some(now));
            }
            // DOC: the new size is usable from here on.
            State::Modifying => {
                (latest.state, latest.wait) = (State::Optimizing, latest.wait.then(optimizing));
                self.performance = latest.target.clone();
            }
            State::Optimizing if !self.rigging.hold_optimizing => {
                (latest.state, latest.ended) = (State::Completed, Some(now))
            }
            _ => return false,
        }
        true
    }
}

impl World {
    pub fn advance_volumes(&mut self) {
        for volume in self.ec2.volumes.values_mut() {
            volume.creating.take_if(|wait| wait.is_over());
            while volume.modifications.last().is_some_and(|latest| latest.wait.is_over())
                && volume.step(self.now, self.timing.optimizing)
            {}
        }
    }

    /// Takes a volume as far as it will go, without waiting.
    pub fn settle_volume(&mut self, id: &str) {
        if let Some(volume) = self.ec2.volumes.get_mut(id) {
            volume.creating = None;
            while volume.step(self.now, self.timing.optimizing) {}
        }
    }

    /// A call that changes nothing is accepted, and counts against the limit (RECORDED, aws-ebs-csi-driver).
    pub fn modify_volume(&mut self, id: &str, requested: Requested) -> ApiResult<()> {
        let volume = self.ec2.volumes.get(id).ok_or_else(|| not_found(id))?;
        if requested == Requested::default() {
            return Err(invalid_value(
                "Invalid input: Must specify at least one of size, type, iops, throughput or multi-attach.",
            ));
        }
        if let Some(latest) = volume.modifications.last().filter(|latest| latest.ended.is_none()) {
            let state = if latest.state == State::Modifying { "MODIFYING" } else { "OPTIMIZING" };
            let message = format!("Volume {id} cannot be modified in modification state {state}");
            return Err(ApiError::new("IncorrectModificationState", message));
        }
        if requested.size.is_some_and(|size| size < volume.performance.size) {
            return Err(invalid_value("New size cannot be smaller than existing size"));
        }
        let target = requested.applied_to(Some(&volume.performance))?;
        let is_root = volume.attachment.as_ref().is_some_and(|attachment| {
            self.ec2.instance(&attachment.instance).is_ok_and(|instance| instance.root_device == attachment.device)
        });
        // DOC, "Requirements for Amazon EBS volume modifications".
        if is_root && matches!(target.volume_type.as_str(), "st1" | "sc1") {
            return Err(invalid_value(format!("A root volume cannot be of type {}", target.volume_type)));
        }
        check_rate(volume, self.now)?;
        let original = volume.performance.clone();
        let modifying = self.time_for(self.timing.modifying);
        let modification = Modification {
            state: State::Modifying,
            requested,
            original,
            target,
            started: self.now,
            ended: None,
            wait: Wait::new(modifying),
            read_since: false,
        };
        self.ec2.volume(id)?.modifications.push(modification);
        Ok(())
    }

    pub(super) fn call_modify_volume(&mut self, params: &Params) -> ApiResult {
        let id = params.require("VolumeId")?;
        self.modify_volume(id, Requested::from_call(params)?)?;
        Ok(json!({"volumeModification": self.ec2.volume(id)?.modifications.last().map(|latest| describe(id, latest))}))
    }

    /// Only the latest modification is visible (DOC).
    pub(super) fn describe_modifications(&mut self, params: &Params) -> ApiResult {
        let filters = &[("volume-id", "volumeId"), ("modification-state", "modificationState")];
        let search = Search { ids: "VolumeId", set: "volumeModificationSet", not_found, filters };
        let never_modified =
            |id: &&String| self.ec2.volumes.get(*id).is_some_and(|volume| volume.modifications.is_empty());
        if self.switches.is(&NEVER_MODIFIED, "not_found")
            && let Some(id) = params.list("VolumeId").iter().find(never_modified)
        {
            let message = format!("Modification for volume '{id}' does not exist.");
            return Err(ApiError::new("InvalidVolumeModification.NotFound", message));
        }
        let found = search.select(params, &self.ec2.volumes, |id, volume| match volume.modifications.last() {
            Some(latest) => describe(id, latest),
            None if self.switches.is(&NEVER_MODIFIED, "null_fields") => json!({"volumeId": id}),
            None => Value::Null,
        })?;
        for id in found.iter().filter_map(|record| record["volumeId"].as_str()) {
            self.ec2.volume(id)?.modifications.last_mut().into_iter().for_each(|latest| latest.wait.see());
        }
        search.reply(params, found)
    }
}

/// Four in a rolling 24 hours (DOC). The wording is RECORDED-2.
fn check_rate(volume: &Volume, now: DateTime<Utc>) -> ApiResult<()> {
    let all = volume.rigging.earlier.iter().chain(volume.modifications.iter().map(|made| &made.started));
    let mut expiries: Vec<_> = all.map(|time| *time + TimeDelta::hours(24)).filter(|expiry| *expiry > now).collect();
    expiries.sort();
    let Some(next) = expiries.iter().nth_back(3) else { return Ok(()) };
    let message = format!(
        "You've reached the maximum modification rate per volume limit. Wait until {} before you can issue the next \
         modification request for this volume.",
        timestamp(*next)
    );
    Err(ApiError::new("VolumeModificationRateExceeded", message))
}

fn describe(id: &str, modification: &Modification) -> Value {
    let Modification { state, original, target, .. } = modification;
    json!({
        "volumeId": id,
        "modificationState": state,
        "statusMessage": (*state == State::Failed).then_some("The modification failed because of an internal error."),
        "targetSize": target.size,
        "targetVolumeType": target.volume_type,
        "targetIops": target.iops,
        "targetThroughput": target.throughput,
        "originalSize": original.size,
        "originalVolumeType": original.volume_type,
        "originalIops": original.iops,
        "originalThroughput": original.throughput,
        "progress": match state {
            State::Modifying | State::Failed => 0,
            State::Optimizing => modification.wait.percent(),
            State::Completed => 100,
        },
        "startTime": timestamp(modification.started),
        "endTime": modification.ended.map(timestamp),
    })
}
