//! The disks that an instance has from a launch template of its stack. The disks are changed in place, and the
//! instance keeps the version that it was launched from.

use serde_json::Value;

use crate::ebs::{MAPPING_KEYS, Size, VolumeRequest};
use crate::ids::VolumeId;
use crate::inspect::Survey;
use crate::judge::{Assumption, Comparison, Deployment, all_mappings, position_of};
use crate::plan::model::{Change, VolumeChange};
use crate::plan::workflows::volume_change;
use crate::problem::Problem;
use crate::schema::LATEST_VERSION;
use crate::template::intrinsic::items;
use crate::template::mappings::BLOCK_DEVICE_MAPPINGS;
use crate::template::symbol::known_text;
use crate::template::{path, plain_text, references};

/// In the `Metadata` of an instance whose version is held for this reason alone.
pub const MARK: &str = "CfnInplaceHoldsLaunchVersion";

#[derive(Clone)]
pub struct LaunchDisks {
    logical_id: String,
    /// What the new template asks of each volume.
    pub requests: Vec<(VolumeId, VolumeRequest)>,
    /// Whether the launch template is edited in nothing else.
    pub are_all_that_differs: bool,
    /// Whether an earlier deployment has held the version for its disks.
    pub was_held: bool,
}

impl LaunchDisks {
    /// `None` unless the instance follows the latest version of a launch template that both sides have.
    pub fn find(survey: &Survey, [old, new]: &[Deployment; 2], logical_id: &str) -> Option<Self> {
        let template_id = followed_launch_template(new, logical_id)?;
        let comparison = Comparison::new(old, new, Some(survey), Assumption::Likely);
        // By value, since a held version stands beside the template's physical id.
        for key in ["LaunchTemplateId", "LaunchTemplateName"] {
            let [before, after] = comparison.values(logical_id, &path!["LaunchTemplate", key]);
            if before != after {
                return None;
            }
        }

        let [before, after] = comparison.values(&template_id, &path!["LaunchTemplateData"]);
        let own_mappings = all_mappings(comparison.new.properties(logical_id));

        let mut requests = Vec::new();
        // The new launch template with the edits of its disks taken back.
        let mut as_before = after.clone();
        let earlier_mappings = items(&before[BLOCK_DEVICE_MAPPINGS]);
        for (position, mapping) in items(&after[BLOCK_DEVICE_MAPPINGS]).iter().enumerate() {
            let device = &mapping["DeviceName"];
            let Some(earlier) = earlier_mappings.iter().find(|earlier| earlier["DeviceName"] == *device) else {
                continue;
            };
            let Some(request) = request_between(&earlier["Ebs"], &mapping["Ebs"]) else { continue };
            let Some(attached) = comparison.attached(logical_id, device) else { continue };
            if position_of(&own_mappings, device).is_none() {
                requests.push((attached.volume.id.clone(), request));
            }
            let ebs = as_before[BLOCK_DEVICE_MAPPINGS][position]["Ebs"].as_object_mut()?;
            for key in MAPPING_KEYS {
                match earlier["Ebs"].get(key) {
                    Some(value) => ebs.insert(key.to_owned(), value.clone()),
                    None => ebs.remove(key),
                };
            }
        }
        let was_held = old.resource(logical_id)["Metadata"].get(MARK).is_some();
        let was_following = followed_launch_template(old, logical_id).is_some();
        let are_all_that_differs = as_before == *before && (was_held || was_following);
        Some(Self { logical_id: logical_id.to_owned(), requests, are_all_that_differs, was_held })
    }

    /// The requested changes that the volumes do not have yet.
    pub fn changes(&self, survey: &Survey) -> Result<Vec<Change>, Problem> {
        let mut changes = Vec::new();
        for attached in survey.attached_to(&self.logical_id) {
            if let Some((_, request)) = self.requests.iter().find(|(id, _)| *id == attached.volume.id) {
                changes.push(volume_change(survey, &attached, request)?);
            }
        }
        changes.retain(|change| change.volume().is_some_and(VolumeChange::is_real));
        Ok(changes)
    }
}

/// The logical id of the launch template whose latest version the instance takes.
fn followed_launch_template(side: &Deployment, logical_id: &str) -> Option<String> {
    let used = references(&side.resource(logical_id)["Properties"]["LaunchTemplate"]);
    let latest = used.into_iter().find(|found| found.attribute.as_deref() == Some(LATEST_VERSION))?;
    Some(latest.target)
}

/// `None` if no setting is edited, or one is taken out or not known.
fn request_between(before: &Value, after: &Value) -> Option<VolumeRequest> {
    let edited: Vec<_> = MAPPING_KEYS.into_iter().filter(|key| before[key] != after[key]).collect();
    if edited.is_empty() || edited.iter().any(|key| known_text(&after[key]).is_none()) {
        return None;
    }
    let [size, volume_type, iops, throughput] = MAPPING_KEYS;
    let has_new_type = before[volume_type] != after[volume_type];
    // A new type takes the performance that the template states, whether or not that was edited.
    let number = |key: &str| {
        let is_asked = before[key] != after[key] || (has_new_type && key != size);
        if is_asked { after[key].as_str()?.parse().ok() } else { None }
    };
    Some(VolumeRequest {
        size: number(size).map(Size::Gib),
        volume_type: if has_new_type { Some(plain_text(&after[volume_type])) } else { None },
        iops: number(iops),
        throughput: number(throughput),
        ..VolumeRequest::default()
    })
}
