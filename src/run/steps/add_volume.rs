//! `modify`, for a new disk. It is created under a client token, so there is one however often the run resumes.

use anyhow::Result;

use crate::aws::AwsError;
use crate::digest::digest;
use crate::plan::{Change, NewVolume};
use crate::problem::{Code, Problem};
use crate::run::Run;

impl Run<'_> {
    pub(super) async fn add_volume(&mut self, change: &Change, new: &NewVolume) -> Result<()> {
        let key = change.key();
        let Some(id) = self.volume_for(change, new).await? else { return Ok(()) };
        let mut wait = self.aws.clock.wait("the new volume");
        let mut patience = self.aws.clock.patience();
        let mut refusal: Option<AwsError> = None;
        loop {
            let volume = self.aws.volumes(std::slice::from_ref(&id)).await?.remove(&id);
            let state = volume.as_ref().map_or("deleted", |volume| &volume.state);
            let attachment = volume.as_ref().and_then(|volume| volume.attachment.as_ref());
            let was_attached = self.state.requests.get(&key).is_some_and(|request| request.accepted);
            self.turn_round_if_asked()?;
            let must_go_back = self.must_go_back();
            match (state, attachment) {
                (_, Some(found)) if found.instance_id != change.instance_id => {
                    return self.refuse(key, format!("Someone has attached {id} elsewhere."));
                }
                (_, Some(found)) if found.state == "attached" => return self.conclude_attachment(change, new).await,
                ("creating" | "in-use", _) | (_, Some(_)) if !must_go_back => wait.pause().await?,
                ("in-use", _) | (_, Some(_)) => {
                    if !patience.look_again().await {
                        self.warn(format!("{id} is still being attached, and the template already has it."));
                        self.state.unsettled.insert(key);
                        return self.conclude_attachment(change, new).await;
                    }
                }
                _ if patience.is_left() && (state != "available" || was_attached || refusal.is_some()) => {
                    patience.look_again().await;
                }
                ("available", _) if was_attached => {
                    return self.refuse(key, format!("{id} was attached, and someone has detached it. It is kept."));
                }
                ("available", _) if !self.state.aborting && refusal.is_none() => {
                    match self.aws.attach_volume(&id, &change.instance_id, &new.device).await {
                        Err(error) if error.is_refusal() => refusal = Some(error),
                        reply => {
                            reply?;
                            patience = self.aws.clock.patience();
                            self.state.requests.entry(key.clone()).or_default().accepted = true;
                            self.save()?;
                        }
                    }
                }
                _ => match self.aws.delete_volume(&id).await {
                    Err(error) if error.code == "VolumeInUse" => wait.pause().await?,
                    Err(error) if !error.is_refusal() => return Err(error.into()),
                    deleted => {
                        if let Err(error) = deleted {
                            self.warn(format!("{id} was never attached, and is left behind: {error}"));
                        }
                        self.state.requests.remove(&key);
                        return match refusal {
                            Some(error) => self.refuse(key, error.message),
                            None if self.state.aborting => self.save(),
                            None => self.refuse(
                                key,
                                format!("{id} ended as {state}. A KMS key that cannot be used does that."),
                            ),
                        };
                    }
                },
            }
        }
    }

    /// The id of the volume, which is created if need be. `None` if that was refused.
    async fn volume_for(&mut self, change: &Change, new: &NewVolume) -> Result<Option<String>> {
        let key = change.key();
        if let Some(id) = self.state.created.get(&key) {
            return Ok(Some(id.clone()));
        }
        let (instances, resources) = tokio::try_join!(
            self.aws.instances(std::slice::from_ref(&change.instance_id)),
            self.aws.resources(&self.state.plan.stack.id)
        )?;
        let present = instances.values().flat_map(|instance| &instance.disks).find(|disk| disk.device == new.device);
        let asked_before = self.state.requests.contains_key(&key);
        self.state.requests.entry(key.clone()).or_default();
        self.save()?;
        let id = match present {
            Some(disk) if !asked_before => {
                return self.refuse(key, format!("Someone has attached {} there.", disk.volume_id)).map(|()| None);
            }
            // A disk that is there may be ours or someone else's. The same token tells: it gives our volume again.
            _ => match self
                .aws
                .create_volume(&new.order(&resources), &format!("{}{:.8}", self.state.prefix(), digest(&key)))
                .await
            {
                Err(error) if error.is_refusal() => return self.refuse(key, error.message).map(|()| None),
                reply => reply?,
            },
        };
        self.detail(format!("{id} for {}", new.device));
        self.state.created.insert(key, id.clone());
        self.save().map(|()| Some(id))
    }

    /// A volume that is attached after the launch is never deleted with its instance, unless it is told to be.
    async fn conclude_attachment(&mut self, change: &Change, new: &NewVolume) -> Result<()> {
        if new.delete_on_termination {
            match self.aws.set_delete_on_termination(&change.instance_id, &new.device, true).await {
                Err(error) if error.is_refusal() => {
                    let problem = Problem::new(
                        Code::ChangeRefused,
                        format!("{} is attached, and will outlive the instance", new.device),
                    );
                    self.state
                        .failures
                        .push(problem.detail(error.to_string()).hint("Set its DeleteOnTermination by hand."));
                }
                reply => reply?,
            }
        }
        self.state.made.insert(change.key());
        self.save()
    }
}
