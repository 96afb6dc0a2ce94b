//! How far each change of a plan has come.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ids::{ChangeKey, VolumeId};

#[derive(Clone, Debug, PartialEq)]
pub enum ChangeStatus {
    Unsent,
    /// The call may have reached EC2.
    Sent,
    Accepted,
    /// EC2 was still making the change when the instance had to go back. The template already states it.
    Unsettled,
    Made,
    /// With the reason.
    Refused(String),
}

/// The fields are those of the state file. The rest of the code sees one `ChangeStatus` for each change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Ledger {
    /// The calls to EC2 that were sent, by the change's key.
    requests: BTreeMap<ChangeKey, Request>,
    /// The keys of the changes that `modify` has seen take effect.
    made: BTreeSet<ChangeKey>,
    /// The changes in `made` that were still `modifying` or `attaching` when the instance had to go back.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    unsettled: BTreeSet<ChangeKey>,
    /// The ids of new volumes, by the change's key.
    pub created: BTreeMap<ChangeKey, VolumeId>,
    /// AWS's reasons, by the change's key.
    refused: BTreeMap<ChangeKey, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Request {
    /// When the volume's modification before ours began, which tells the two apart.
    previous: Option<DateTime<Utc>>,
    accepted: bool,
}

impl ChangeStatus {
    pub fn is_made(&self) -> bool {
        matches!(self, Self::Made | Self::Unsettled)
    }
}

impl Ledger {
    pub fn status(&self, key: &ChangeKey) -> ChangeStatus {
        match (self.refused.get(key), self.requests.get(key)) {
            _ if self.unsettled.contains(key) => ChangeStatus::Unsettled,
            _ if self.made.contains(key) => ChangeStatus::Made,
            (Some(reason), _) => ChangeStatus::Refused(reason.clone()),
            (None, Some(request)) if request.accepted => ChangeStatus::Accepted,
            (None, Some(_)) => ChangeStatus::Sent,
            (None, None) => ChangeStatus::Unsent,
        }
    }

    pub fn set(&mut self, key: ChangeKey, status: ChangeStatus) {
        self.made.remove(&key);
        self.unsettled.remove(&key);
        match status {
            ChangeStatus::Unsent => drop(self.requests.remove(&key)),
            ChangeStatus::Sent => self.requests.entry(key).or_default().accepted = false,
            ChangeStatus::Accepted => self.requests.entry(key).or_default().accepted = true,
            ChangeStatus::Unsettled => {
                self.made.insert(key.clone());
                self.unsettled.insert(key);
            }
            ChangeStatus::Made => drop(self.made.insert(key)),
            ChangeStatus::Refused(reason) => drop(self.refused.insert(key, reason)),
        }
    }

    /// Records a ModifyVolume as sent. `previous` is when the volume's last modification began.
    pub fn set_sent_after(&mut self, key: ChangeKey, previous: Option<DateTime<Utc>>) {
        self.requests.insert(key, Request { previous, accepted: false });
    }

    pub fn previous_modification(&self, key: &ChangeKey) -> Option<DateTime<Utc>> {
        self.requests.get(key)?.previous
    }

    /// Whether the run has asked EC2 for the change, whatever came of it.
    pub fn has_sent(&self, key: &ChangeKey) -> bool {
        self.requests.contains_key(key)
    }

    pub fn has_sent_any(&self) -> bool {
        !self.requests.is_empty()
    }

    pub fn has_made_any(&self) -> bool {
        !self.made.is_empty()
    }

    /// Whether EC2 has accepted or made a change.
    pub fn is_committed(&self) -> bool {
        self.has_made_any() || self.requests.values().any(|request| request.accepted)
    }

    pub fn is_settled(&self) -> bool {
        self.unsettled.is_empty()
    }

    pub fn refusals(&self) -> &BTreeMap<ChangeKey, String> {
        &self.refused
    }
}
