//! How far each change of a plan has come.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ids::{ChangeKey, VolumeId};
use crate::plan::Change;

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
    requests: BTreeMap<ChangeKey, SentCall>,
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
struct SentCall {
    /// When the volume's modification before ours began, which tells the two apart.
    previous: Option<DateTime<Utc>>,
    accepted: bool,
}

impl ChangeStatus {
    pub fn is_made(&self) -> bool {
        matches!(self, Self::Made | Self::Unsettled)
    }

    fn can_become(&self, next: &Self) -> bool {
        match self {
            // EC2 cannot accept a call that was never sent. A look can find a change made, or under way, without one.
            Self::Unsent => *next != Self::Accepted,
            Self::Sent => true,
            // An accepted call is never sent again. A new volume that is deleted unused is unsent.
            Self::Accepted => *next != Self::Sent,
            // An abort that takes a change back leaves it sent.
            Self::Made => matches!(next, Self::Made | Self::Sent),
            Self::Unsettled | Self::Refused(_) => false,
        }
    }
}

impl Ledger {
    /// For a run whose state file is lost. Each call to EC2 is taken as sent, and as having come to its `status`.
    pub fn recovered(changes: &[Change], status: impl Fn(&Change) -> ChangeStatus) -> Self {
        let mut ledger = Self::default();
        for change in changes.iter().filter(|change| change.is_direct()) {
            ledger.write(change.key(), ChangeStatus::Sent);
            ledger.write(change.key(), status(change));
        }
        ledger
    }

    pub fn status(&self, key: &ChangeKey) -> ChangeStatus {
        if self.unsettled.contains(key) {
            return ChangeStatus::Unsettled;
        }
        if self.made.contains(key) {
            return ChangeStatus::Made;
        }
        if let Some(reason) = self.refused.get(key) {
            return ChangeStatus::Refused(reason.clone());
        }
        match self.requests.get(key) {
            Some(call) if call.accepted => ChangeStatus::Accepted,
            Some(_) => ChangeStatus::Sent,
            None => ChangeStatus::Unsent,
        }
    }

    /// Rejects a change of status that cannot happen, so that a mistake in a step stops the run before it is saved.
    pub fn set(&mut self, key: ChangeKey, status: ChangeStatus) -> Result<()> {
        let before = self.status(&key);
        ensure!(before.can_become(&status), "{key} cannot go from {before:?} to {status:?}");
        self.write(key, status);
        Ok(())
    }

    fn write(&mut self, key: ChangeKey, status: ChangeStatus) {
        self.made.remove(&key);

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
    pub fn set_sent_after(&mut self, key: ChangeKey, previous: Option<DateTime<Utc>>) -> Result<()> {
        self.set(key.clone(), ChangeStatus::Sent)?;
        self.requests.insert(key, SentCall { previous, accepted: false });
        Ok(())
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

#[cfg(test)]
mod tests {
    use super::ChangeStatus::{Accepted, Made, Refused, Sent, Unsent, Unsettled};
    use super::*;

    fn refused() -> ChangeStatus {
        Refused("no".to_owned())
    }

    fn ledger_after(key: &ChangeKey, statuses: &[ChangeStatus]) -> Ledger {
        let mut ledger = Ledger::default();
        for status in statuses {
            ledger.set(key.clone(), status.clone()).unwrap();
            assert_eq!(ledger.status(key), *status);
        }
        ledger
    }

    #[test]
    fn a_status_that_cannot_follow_is_rejected_and_changes_nothing() {
        let key = ChangeKey::new("Web /dev/xvda");
        for (before, impossible) in [
            (vec![], Accepted),
            (vec![Sent, Accepted], Sent),
            (vec![Sent, Accepted, Made], Unsent),
            (vec![Sent, Made], refused()),
            (vec![Sent, Made, Sent, refused()], Made),
            (vec![Sent, Accepted, Unsettled], Unsent),
        ] {
            let mut ledger = ledger_after(&key, &before);
            assert!(ledger.set(key.clone(), impossible.clone()).is_err(), "{before:?} to {impossible:?}");
            assert_eq!(ledger, ledger_after(&key, &before));
        }
    }
}
