//! `modify`: the calls to EC2. ModifyVolume has no token, so each is sent only after a look at the volume.

use anyhow::Result;

use crate::aws::{ErrorKind, Modification, Volume, explain};
use crate::inspect::Survey;
use crate::plan::{Action, Change, VolumeChange};
use crate::problem::{Code, Problem};
use crate::run::state::Request;
use crate::run::{Run, Step};

/// Where a volume stands in relation to its target.
#[derive(Debug, PartialEq)]
enum Standing {
    Untouched,
    OnItsWay,
    Reached,
    Refused(String),
}

impl Run<'_> {
    pub(in crate::run) async fn modify(&mut self) -> Result<()> {
        let is_committed = !self.state.made.is_empty() || self.state.requests.values().any(|request| request.accepted);
        if self.state.is_outside() && !self.state.aborting && !is_committed {
            match self.check_way_back().await {
                // Someone else's deployment fails a preview too, and has a way out of its own.
                Err(_) if self.has_news().await? => return Ok(()),
                // The cause may be a value that has moved, and with that put back the run can be finished.
                Err(error) if !self.state.plan.unfrozen.is_empty() => return Err(error),
                Err(error) if matches!(Problem::code_of(&error), Some(Code::GateStopped | Code::RequestRejected)) => {
                    self.give_up(explain(&error))?;
                }
                checked => checked?,
            }
            self.turn_round_if_asked()?;
        }
        for change in self.open_changes() {
            match &change.action {
                Action::AddVolume(new) => self.add_volume(&change, new).await?,
                Action::SecurityGroups(groups) if !self.state.aborting => self.change_groups(&change, groups).await?,
                _ => {}
            }
        }
        self.modify_volumes().await?;
        self.conclude_modify()
    }

    /// Nothing irreversible is done for an instance that could not be imported afterwards.
    async fn check_way_back(&mut self) -> Result<()> {
        self.check_drift(&self.state.plan.intended()).await?;
        self.gate_import().await
    }

    pub(super) fn refuse(&mut self, key: String, reason: String) -> Result<()> {
        self.state.refused.insert(key, reason);
        self.save()
    }

    fn open_volumes(&self) -> Vec<Change> {
        self.open_changes().into_iter().filter(|change| change.volume().is_some()).collect()
    }

    async fn modify_volumes(&mut self) -> Result<()> {
        let mut wait = self.aws.clock.wait("the volume's modification");
        // For what an earlier attempt may have sent, and for a modification that the instance cannot wait for.
        let mut patience = self.aws.clock.patience();
        loop {
            let open = self.open_volumes();
            if open.is_empty() {
                return Ok(());
            }
            let ids: Vec<_> = open.iter().filter_map(Change::volume).map(|volume| volume.volume_id.clone()).collect();
            let (volumes, latest) = tokio::join!(self.aws.volumes(&ids), Survey::modifications(self.aws, &ids));
            let (volumes, latest) = (volumes?, latest?);
            let mut unsure = false;
            let must_go_back = self.must_go_back();
            for (key, volume) in open.iter().filter_map(|change| Some((change.key(), change.volume()?))) {
                let latest = latest.get(&volume.volume_id);
                let request = self.state.requests.get(&key);
                match standing(volume, volumes.get(&volume.volume_id), latest, request) {
                    Standing::Reached => drop(self.state.made.insert(key)),
                    Standing::Refused(reason) => drop(self.state.refused.insert(key, reason)),
                    Standing::OnItsWay if must_go_back && !patience.is_left() => self.leave_modifying(key, volume),
                    Standing::OnItsWay => {
                        self.state.requests.entry(key).or_default();
                        unsure |= must_go_back;
                    }
                    Standing::Untouched if request.is_some() && patience.is_left() => unsure = true,
                    Standing::Untouched if self.state.aborting => drop(self.state.requests.remove(&key)),
                    Standing::Untouched => self.request(key, volume, latest).await?,
                }
            }
            self.save()?;
            if unsure {
                self.detail("making sure of what EC2 has done");
                patience.look_again().await;
            } else if !self.open_volumes().is_empty() {
                self.pause(&mut wait).await?;
                // One call a poll, where the full look takes one a volume. That look comes before any error is told.
                while !self.interrupt.is_requested()
                    && self.aws.is_any_modifying(&ids).await.unwrap_or(false)
                    && self.pause(&mut wait).await.is_ok()
                {}
            }
        }
    }

    /// EC2 has accepted the change, and can take hours over it. The template says what the volume is becoming.
    fn leave_modifying(&mut self, key: String, volume: &VolumeChange) {
        self.warn(format!(
            "{} is still being modified, and the template already says {}. If the modification fails, run `cfn-inplace sync`.",
            volume.volume_id, volume.to
        ));
        self.state.unsettled.insert(key.clone());
        self.state.made.insert(key);
    }

    fn open_changes(&self) -> Vec<Change> {
        let state = &self.state;
        let is_open = |key: String| {
            !state.made.contains(&key)
                && !state.refused.contains_key(&key)
                && (!state.aborting || state.requests.contains_key(&key))
        };
        state.plan.changes.iter().filter(|change| change.is_direct() && is_open(change.key())).cloned().collect()
    }

    async fn request(&mut self, key: String, volume: &VolumeChange, latest: Option<&Modification>) -> Result<()> {
        self.detail(format!("{} to {}", volume.volume_id, volume.to));
        let mut request = Request { previous: latest.and_then(|latest| latest.started), accepted: false };
        let repeated = self.state.requests.insert(key.clone(), request.clone()).is_some();
        self.save()?;
        match self.aws.modify_volume(&volume.volume_id, &volume.from, &volume.to).await {
            Ok(()) => request.accepted = true,
            Err(error) if error.is_refusal() => {
                // The refusal may be of a repeat, because an attempt whose reply was lost did get through.
                let latest = if repeated { self.aws.modification(&volume.volume_id).await? } else { None };
                request.accepted = latest.is_some_and(|latest| latest.aims_at(&volume.to) && latest.state != "failed");
                if !request.accepted {
                    self.state.refused.insert(key.clone(), error.message);
                }
            }
            Err(error) => {
                if error.kind == ErrorKind::Withheld && !repeated {
                    self.state.requests.remove(&key);
                    self.save()?;
                }
                return Err(error.into());
            }
        }
        self.state.requests.insert(key, request);
        self.save()
    }

    fn conclude_modify(&mut self) -> Result<()> {
        if !self.state.refused.is_empty() {
            let reasons = self.state.refused.iter().map(|(key, reason)| format!("{key}: {reason}"));
            let problem = Problem::new(Code::ChangeRefused, "EC2 did not make the change")
                .details(reasons)
                .hint("Try again once EC2 will take it.");
            if self.state.made.is_empty() { self.give_up(problem)? } else { self.state.failures.push(problem) }
        }
        self.finish(Step::Modify)
    }
}

/// The volume and its modification record can each lag the other, so both must agree.
fn standing(
    change: &VolumeChange,
    volume: Option<&Volume>,
    latest: Option<&Modification>,
    request: Option<&Request>,
) -> Standing {
    let Some(volume) = volume else { return Standing::Refused("The volume no longer exists.".to_owned()) };
    let is_new =
        |record: &Modification| request.is_some_and(|request| request.accepted && request.previous != record.started);
    let accepted = request.is_some_and(|request| request.accepted);
    let reached = volume.spec.meets(&change.to);
    match latest {
        Some(record) if record.state == "failed" && is_new(record) => Standing::Refused(format!(
            "The modification failed: {}",
            record.message.as_deref().unwrap_or("EC2 gives no reason.")
        )),
        Some(record) if record.aims_at(&change.to) && record.is_usable() && reached => Standing::Reached,
        Some(record) if record.aims_at(&change.to) && record.state != "failed" => Standing::OnItsWay,
        Some(record) if record.is_under_way() || is_new(record) => {
            Standing::Refused(format!("Someone else has modified it, to {}.", record.target))
        }
        _ if accepted || reached && request.is_some() => Standing::OnItsWay,
        _ if reached => Standing::Reached,
        _ if volume.spec != change.from => {
            Standing::Refused(format!("It has become {} since the plan was made.", volume.spec))
        }
        _ => Standing::Untouched,
    }
}
