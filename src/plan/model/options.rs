//! What a run does around its changes.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::aws::Encryption;
use crate::ids::VolumeId;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    #[serde(flatten)]
    pub order: Order,
    #[serde(flatten)]
    pub snapshots: Snapshots,
    pub wait_until_optimized: bool,
    pub grow_filesystem: bool,
    pub logical_volume: Option<String>,
    /// The file system that is to grow on a volume, where the user has named one.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub mount_points: BTreeMap<VolumeId, String>,
    /// The root volumes whose instance did not answer through SSM, so that their file systems are left to the user.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unreachable: BTreeSet<VolumeId>,
    pub bucket: Option<Bucket>,
    /// Whether the changed instances are left without a lock.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_lock: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Bucket {
    pub name: String,
    /// Empty, or ending in a slash.
    pub prefix: String,
    /// What each upload asks for, since some buckets demand it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encryption: Option<Encryption>,
}

/// When the volume is modified.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "StoredOrder", into = "StoredOrder")]
pub enum Order {
    #[default]
    WhileReleased,
    VolumeFirst,
    VolumeOnly,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "StoredSnapshots", into = "StoredSnapshots")]
pub enum Snapshots {
    #[default]
    Skip,
    Take,
    TakeAndAwait,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct StoredOrder {
    volume_first: bool,
    volume_only: bool,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct StoredSnapshots {
    snapshot: bool,
    wait_for_snapshot: bool,
}

impl Snapshots {
    pub fn are_taken(self) -> bool {
        self != Self::Skip
    }
}

impl From<StoredOrder> for Order {
    fn from(stored: StoredOrder) -> Self {
        if stored.volume_only {
            Self::VolumeOnly
        } else if stored.volume_first {
            Self::VolumeFirst
        } else {
            Self::WhileReleased
        }
    }
}

impl From<Order> for StoredOrder {
    fn from(order: Order) -> Self {
        Self { volume_first: order == Order::VolumeFirst, volume_only: order == Order::VolumeOnly }
    }
}

impl From<StoredSnapshots> for Snapshots {
    fn from(stored: StoredSnapshots) -> Self {
        if stored.wait_for_snapshot {
            Self::TakeAndAwait
        } else if stored.snapshot {
            Self::Take
        } else {
            Self::Skip
        }
    }
}

impl From<Snapshots> for StoredSnapshots {
    fn from(snapshots: Snapshots) -> Self {
        Self { snapshot: snapshots.are_taken(), wait_for_snapshot: snapshots == Snapshots::TakeAndAwait }
    }
}
