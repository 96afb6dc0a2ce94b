//! `restore`: the user's own template. Only what still resolves to the value saved at planning is thawed.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result};

use crate::aws::{ChangeSet, explain};
use crate::inspect::{Gaps, each};
use crate::plan::{Frozen, Outcome, Source};
use crate::problem::{Code, Problem};
use crate::run::{Run, Step};
use crate::template::{mangle, references};

impl Run<'_> {
    pub(in crate::run) async fn restore(&mut self) -> Result<()> {
        self.put_policy_back().await?;
        self.state.outcome = Outcome { kept: self.state.plan.recipe.untouched().kept, ..self.state.decided() };
        self.keep_moved_attributes().await?;
        self.keep_moved_parameters().await?;
        let Err(error) = self.deploy(Step::Restore).await else { return Ok(()) };
        let definite = [Code::RolledBack, Code::GateStopped, Code::RequestRejected];
        if Problem::code_of(&error).is_some_and(|code| definite.contains(&code))
            && self.drop_unmade_volumes(&explain(&error)).await?
        {
            return Ok(());
        }
        Err(error)
    }

    /// After a failed update, gives up the volume resources that it did not change. Returns whether there were any.
    async fn drop_unmade_volumes(&mut self, cause: &Problem) -> Result<bool> {
        let due = self.state.plan.changes.iter().filter(|change| self.state.outcome.applied.contains(&change.key()));
        let due: Vec<_> = due
            .filter_map(|change| {
                Some((change.key(), change.volume().filter(|volume| volume.resource.is_some())?.clone()))
            })
            .collect();
        let live =
            self.aws.volumes(&due.iter().map(|(_, volume)| volume.volume_id.clone()).collect::<Vec<_>>()).await?;
        let made = |volume: &crate::plan::VolumeChange| {
            volume.is_real() && live.get(&volume.volume_id).is_some_and(|live| live.spec.meets(&volume.to))
        };
        let unmade: Vec<_> = due
            .into_iter()
            .filter(|(_, volume)| !made(volume))
            .map(|(key, _)| (key, cause.details.join(" ")))
            .collect();
        if unmade.is_empty() {
            return Ok(false);
        }
        self.state.refused.extend(unmade);
        self.state.failures.push(cause.clone());
        self.save()?;
        Ok(true)
    }

    async fn keep_moved_attributes(&mut self) -> Result<()> {
        let original = self.original.as_ref().context("the run has no template")?;
        let plan = &self.state.plan;
        let has_attributes = plan.recipe.frozen.iter().any(|frozen| matches!(frozen.source, Source::Instance { .. }));
        let live = if has_attributes { self.live_instances().await? } else { BTreeMap::new() };
        let all = references(original.value());
        let (mut kept, mut moving) = (Vec::new(), Vec::new());
        for (index, frozen) in plan.recipe.frozen.iter().enumerate().filter(|(_, frozen)| !frozen.is_unused()) {
            let Source::Instance { logical_id, attribute } = &frozen.source else { continue };
            let instance = live.get(logical_id);
            let now = instance.and_then(|instance| {
                attribute.as_ref().map_or(Some(&instance.id), |name| instance.attributes.get(name))
            });
            if now == Some(&frozen.value) {
                continue;
            }
            let plain_output = |found: &crate::template::Reference| {
                let key = found.path.key(1).filter(|_| found.path.key(0) == Some("Outputs"))?;
                original.value()["Outputs"][key].get("Export").is_none().then(|| key.to_owned())
            };
            match all.iter().filter(|found| frozen.covers(found)).map(plain_output).collect::<Option<Vec<_>>>() {
                Some(outputs) if now.is_some() => moving.extend(outputs),
                _ => kept.push(index),
            }
        }
        self.state.plan.reach.moving_outputs.extend(moving);
        kept.into_iter().for_each(|index| self.keep(index));
        Ok(())
    }

    async fn keep_moved_parameters(&mut self) -> Result<()> {
        let quiet = Gaps::default();
        let now = async |name: &str| quiet.tolerate(self.aws.ssm_parameter(name).await, "").map(Option::flatten);
        let thawed = self.state.plan.recipe.frozen.iter().enumerate().filter(|(_, frozen)| !frozen.moved);
        let moved = each(thawed.map(async |(index, frozen)| {
            let mut moved = false;
            match &frozen.source {
                Source::Instance { .. } => {}
                // If it cannot be read, the preview tells.
                Source::SsmParameter { key, .. } => {
                    moved = now(key).await?.is_some_and(|now| now.value != frozen.value)
                }
                Source::Dynamic { versions, .. } => {
                    for (name, version) in versions {
                        moved |= now(name).await?.is_none_or(|now| now.version != *version);
                    }
                }
            }
            anyhow::Ok(moved.then_some(index))
        }))
        .await?;
        moved.into_iter().flatten().for_each(|index| self.keep(index));
        Ok(())
    }

    /// Keeps each parameter frozen that the preview resolves to another value. Returns whether there was one.
    pub(in crate::run) fn keep_what_has_moved(&mut self, preview: &ChangeSet) -> bool {
        let differs = |frozen: &Frozen| match &frozen.source {
            Source::SsmParameter { name, .. } => {
                preview.resolved.get(name).is_some_and(|now| mangle(now) != mangle(&frozen.value))
            }
            _ => false,
        };
        let frozen = self.state.plan.recipe.frozen.iter().enumerate();
        let moved: Vec<_> = frozen
            .filter(|(index, frozen)| !self.state.outcome.kept.contains(index) && differs(frozen))
            .map(|(index, _)| index)
            .collect();
        moved.iter().for_each(|index| self.keep(*index));
        !moved.is_empty()
    }

    fn keep(&mut self, index: usize) {
        self.state.outcome.kept.insert(index);
        if let Some(frozen) = self.state.plan.recipe.frozen.get(index) {
            let mut warning = format!(
                "{} has moved since the plan was made, so it stays frozen at {}.",
                frozen.describe(),
                frozen.value
            );
            if matches!(frozen.source, Source::Instance { .. }) {
                warning += " Your source keeps the reference, so your next deployment passes the new value on, which can \
                            restart what uses it. Run `cfn-inplace check` first.";
            }
            self.warn(warning);
        }
    }
}
