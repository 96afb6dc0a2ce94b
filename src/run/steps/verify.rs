//! `verify`: the same instance, the same stack, and the volumes as asked.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::inspect::{Gaps, Settings, each, find_stack, same_template};
use crate::plan::{Baseline, InstanceBaseline, MARKER, Stage};
use crate::problem::{Code, Problem};
use crate::run::history::PATIENCE;
use crate::run::{Run, Step};

impl Run<'_> {
    pub(in crate::run) async fn verify(&mut self) -> Result<()> {
        let mut looks = 0;
        let findings = loop {
            let (stack, instances, volumes) =
                tokio::try_join!(self.stack_findings(), self.instances_now(), self.volume_findings())?;
            let findings = [stack, self.instance_findings(&instances), volumes].concat();
            if findings.is_empty() || looks == PATIENCE {
                break findings;
            }
            self.aws.clock.back_off(looks).await;
            looks += 1;
        };
        // An operation of ours that showed late has to be undone before the run may close.
        if self.original.is_some() && !self.state.is_done(Step::Restore) && self.has_news().await? {
            return Ok(());
        }
        if !findings.is_empty() {
            let problem = Problem::new(Code::VerifyFailed, "the run has ended, but not everything is as it should be");
            self.state
                .failures
                .push(problem.details(findings).hint("The stack's events and CloudTrail show what changed it."));
        }
        self.finish(Step::Verify)
    }

    async fn stack_findings(&self) -> Result<Vec<String>> {
        if !self.state.is_done(Step::Restore) {
            return Ok(Vec::new());
        }
        let plan = &self.state.plan;
        let id = &plan.stack.id;
        let (stack, resources, stored) =
            tokio::join!(find_stack(self.aws, id), self.aws.resources(id), self.aws.template(id));
        let resources = resources?;
        let (then, now) = (&self.state.baseline, Baseline::of_stack(&stack?, &resources));
        let mut findings = Vec::new();
        if !same_template(&stored?, self.render(Stage::Restore, &self.state.outcome)?.text()) {
            findings.push("The stored template is not the one that was deployed.".to_owned());
        }
        // The baseline of a recovered run has what `protect` added.
        let is_temporary = |id: &String| id == MARKER || plan.recipe.created().any(|created| created == id);
        let moved = differing(&then.physical_ids, &now.physical_ids).filter(|id| !is_temporary(id));
        findings.extend(moved.map(|id| format!("{id} is no longer the same resource.")));
        let changed = differing(&then.outputs, &now.outputs).filter(|key| !plan.reach.moving_outputs.contains(*key));
        findings.extend(changed.map(|key| format!("The output {key} has changed.")));
        let lost = plan.released().filter(|server| {
            resources.get(&server.logical_id).is_none_or(|found| found.physical_id != server.instance_id)
        });
        findings.extend(lost.map(|server| format!("{} is not {}.", server.logical_id, server.instance_id)));
        Ok(findings)
    }

    /// By logical id.
    async fn instances_now(&self) -> Result<BTreeMap<String, InstanceBaseline>> {
        let servers: Vec<_> = self.state.plan.servers.iter().filter(|_| self.original.is_some()).collect();
        let live =
            self.aws.instances(&servers.iter().map(|server| server.instance_id.clone()).collect::<Vec<_>>()).await?;
        let quiet = Gaps::default();
        let found = servers.iter().filter_map(|server| Some((&server.logical_id, live.get(&server.instance_id)?)));
        let read = each(found.map(async |(logical_id, instance)| {
            let settings = Settings::read(self.aws, instance, &quiet).await?;
            anyhow::Ok((logical_id.clone(), InstanceBaseline::new(instance, &settings)))
        }));
        Ok(read.await?.into_iter().collect())
    }

    fn instance_findings(&self, instances: &BTreeMap<String, InstanceBaseline>) -> Vec<String> {
        let mut findings = Vec::new();
        for (logical_id, now) in instances {
            let Some(then) = self.state.baseline.instances.get(logical_id) else { continue };
            if now.state != then.state {
                findings.push(format!("{logical_id} was {}, and is {}.", then.state, now.state));
            } else if now.launch_time != then.launch_time {
                findings.push(format!("{logical_id} has been restarted."));
            }
            let regrouped = self
                .state
                .plan
                .changes
                .iter()
                .any(|change| change.logical_id == *logical_id && change.groups().is_some());
            for name in
                differing(&then.properties, &now.properties).filter(|name| !regrouped || *name != "SecurityGroupIds")
            {
                let values = then.properties.get(name).zip(now.properties.get(name));
                findings.extend(
                    values.map(|(before, after)| format!("{name} of {logical_id} went from {before} to {after}.")),
                );
            }
            findings.extend(
                differing(&then.disks, &now.disks)
                    .map(|device| format!("{device} of {logical_id} is no longer the same volume.")),
            );
        }
        findings
    }

    async fn volume_findings(&self) -> Result<Vec<String>> {
        let made = self.state.plan.volumes().filter(|(change, _)| self.state.has_made(change));
        let made: Vec<_> = made.map(|(_, volume)| volume).collect();
        let live = self.aws.volumes(&made.iter().map(|volume| volume.volume_id.clone()).collect::<Vec<_>>()).await?;
        let short = made
            .into_iter()
            .filter(|volume| live.get(&volume.volume_id).is_none_or(|live| !live.spec.meets(&volume.to)));
        let mut findings: Vec<_> = short.map(|volume| format!("{} is not {}.", volume.volume_id, volume.to)).collect();
        for change in self.state.plan.changes.iter().filter(|change| self.state.has_made(change)) {
            if let Some(groups) = change.groups() {
                let target = groups.target(&self.aws.resources(&self.state.plan.stack.id).await?);
                let differs = self.live_groups(change, groups).await?.as_ref() != Some(&target);
                findings.extend(
                    differs.then(|| format!("{} does not have the groups {}.", groups.interface_id, target.join(", "))),
                );
            } else if let Some(id) = self.state.created.get(&change.key()) {
                let attachment =
                    self.aws.volumes(std::slice::from_ref(id)).await?.remove(id).and_then(|volume| volume.attachment);
                let detached = attachment.is_none_or(|found| found.instance_id != change.instance_id);
                findings.extend(detached.then(|| format!("{id} is not attached to {}.", change.logical_id)));
            }
        }
        Ok(findings)
    }

    /// What happened to an instance while no step was running is told, and not held against the run.
    pub(in crate::run) async fn note_changes_while_paused(&mut self) -> Result<()> {
        let now = self.instances_now().await?;
        for finding in self.instance_findings(&now) {
            self.warn(format!("Since the run began: {finding}"));
        }
        self.state.baseline.instances.extend(now);
        Ok(())
    }
}

/// The keys of `then` that `now` lacks or has another value for.
fn differing<'a>(
    then: &'a BTreeMap<String, String>,
    now: &'a BTreeMap<String, String>,
) -> impl Iterator<Item = &'a String> {
    then.iter().filter(|(key, value)| now.get(*key) != Some(value)).map(|(key, _)| key)
}
