//! `modify` for security groups, and `undo`, which is the same call with the old ones.

use anyhow::Result;

use crate::plan::{Change, GroupChange};
use crate::run::{Run, Step};

impl Run<'_> {
    pub(super) async fn change_groups(&mut self, change: &Change, groups: &GroupChange) -> Result<()> {
        let key = change.key();
        let target = groups.target(&self.aws.resources(&self.state.plan.stack.id).await?);
        match self.live_groups(change, groups).await? {
            Some(live) if live == target || live == groups.from => {}
            Some(live) => {
                return self
                    .refuse(key, format!("Its groups have become {} since the plan was made.", live.join(", ")));
            }
            None => return self.refuse(key, "The interface is no longer attached.".to_owned()),
        }
        self.state.requests.entry(key.clone()).or_default();
        self.save()?;
        self.detail(format!("{} to {}", groups.interface_id, target.join(", ")));
        match self.aws.set_groups(&groups.interface_id, &target, false).await {
            Err(error) if error.is_refusal() && self.live_groups(change, groups).await? != Some(target) => {
                return self.refuse(key, error.message);
            }
            Err(error) if !error.is_refusal() => return Err(error.into()),
            _ => {}
        }
        self.state.made.insert(key);
        self.save()
    }

    /// An abort gives the old groups back. If EC2 refuses that, the template says what the interface has.
    pub(in crate::run) async fn undo(&mut self) -> Result<()> {
        for change in self.state.plan.changes.clone() {
            let key = change.key();
            let Some(groups) = change
                .groups()
                .filter(|_| self.state.requests.contains_key(&key) && !self.state.refused.contains_key(&key))
            else {
                continue;
            };
            let target = groups.target(&self.aws.resources(&self.state.plan.stack.id).await?);
            let live = self.live_groups(&change, groups).await?;
            if let Some(theirs) = live.filter(|live| *live != target && *live != groups.from) {
                self.warn(format!(
                    "Someone has given {} the groups {}. They are left so.",
                    groups.interface_id,
                    theirs.join(", ")
                ));
                self.state.made.remove(&key);
                continue;
            }
            match self.aws.set_groups(&groups.interface_id, &groups.from, false).await {
                Err(error) if !error.is_refusal() => return Err(error.into()),
                Err(error) if self.live_groups(&change, groups).await?.as_ref() != Some(&groups.from) => {
                    self.warn(format!("{} keeps its new groups: {error}", groups.interface_id));
                    self.state.made.insert(key);
                }
                _ => drop(self.state.made.remove(&key)),
            }
        }
        self.finish(Step::Undo)
    }

    pub(super) async fn live_groups(&self, change: &Change, groups: &GroupChange) -> Result<Option<Vec<String>>> {
        let instances = self.aws.instances(std::slice::from_ref(&change.instance_id)).await?;
        let mut interfaces = instances.into_values().flat_map(|instance| instance.interfaces);
        Ok(interfaces.find(|interface| interface.id == groups.interface_id).map(|interface| interface.groups))
    }
}
