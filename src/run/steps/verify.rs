//! `verify`: the same instance, the same stack, and the volumes as asked.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::aws::Instance;
use crate::inspect::{Gaps, Settings, each, find_stack, same_template};
use crate::plan::{Baseline, InstanceBaseline, MARKER, Server, Stage, without_secrets};
use crate::problem::{Code, Problem};
use crate::run::{Run, Step};
use crate::schema::INSTANCE;

impl Run<'_> {
    pub(in crate::run) async fn verify(&mut self) -> Result<()> {
        let mut patience = self.aws.clock.patience();
        let findings = loop {
            let (stack, instances, volumes) =
                tokio::try_join!(self.stack_findings(), self.instances_now(), self.volume_findings())?;
            let findings = [stack, self.instance_findings(&instances), volumes].concat();
            if findings.is_empty() || !patience.look_again().await {
                break findings;
            }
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

    /// The instances of the plan, and the stack's others, by logical id.
    pub(super) async fn live_instances(&self) -> Result<BTreeMap<String, Instance>> {
        let plan = &self.state.plan;
        let others = |id: &&str| plan.servers.iter().all(|server| server.logical_id != *id);
        let declared = self.original.iter().flat_map(|original| original.resources());
        let has_others = self.state.baseline.instances.keys().any(|id| others(&id.as_str()))
            || declared.into_iter().any(|(id, resource)| resource["Type"] == INSTANCE && others(&id));
        let mut ids = BTreeMap::new();
        if has_others {
            // A stack that is gone has none.
            let resources = Gaps::default().tolerate(self.aws.resources(&plan.stack.id).await, "")?.unwrap_or_default();
            ids.extend(
                resources.into_iter().filter(|(_, it)| it.kind == INSTANCE).map(|(id, it)| (id, it.physical_id)),
            );
        }
        ids.extend(plan.servers.iter().map(|server| (server.logical_id.clone(), server.instance_id.clone())));
        let mut live = self.aws.instances(&Vec::from_iter(ids.values().cloned())).await?;
        Ok(ids.into_iter().filter_map(|(logical_id, id)| Some((logical_id, live.remove(&id)?))).collect())
    }

    /// By logical id. Only the plan's own instances are worth the calls for their further settings.
    async fn instances_now(&self) -> Result<BTreeMap<String, InstanceBaseline>> {
        let Some(original) = &self.original else { return Ok(BTreeMap::new()) };
        let live = self.live_instances().await?;
        let quiet = Gaps::default();
        let read = each(live.iter().map(async |(logical_id, instance)| {
            let properties = match self.state.plan.servers.iter().any(|server| server.logical_id == *logical_id) {
                true => Settings::read(self.aws, instance, &quiet).await?.properties,
                false => instance.properties.clone(),
            };
            anyhow::Ok((
                logical_id.clone(),
                InstanceBaseline::new(instance, &without_secrets(original.value(), logical_id, &properties)),
            ))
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
                findings.extend(values.map(|(before, after)| {
                    format!("{name} of {logical_id} went from {} to {}.", shown(before), shown(after))
                }));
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
        let settled = made.filter(|(change, _)| !self.state.unsettled.contains(&change.key()));
        let made: Vec<_> = settled.map(|(_, volume)| volume).collect();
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
        let was_restarted = |server: &Server| {
            let both = self.state.baseline.instances.get(&server.logical_id).zip(now.get(&server.logical_id));
            both.is_some_and(|(then, now)| (&then.state, then.launch_time) != (&now.state, now.launch_time))
        };
        self.state.restarted_meanwhile |= self.state.plan.servers.iter().any(was_restarted);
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

fn shown(value: &str) -> &str {
    if value.is_empty() { "none" } else { value }
}
