//! `verify`: the same instance, the same stack, and the volumes as asked.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::{DateTime, Utc};

use crate::ids::InstanceId;
use crate::inspect::{Gaps, LiveSettings, MARKER, each, find_stack, same_template};
use crate::plan::{Baseline, Change, InstanceBaseline, Server, Stage, Starts, Step, VolumeChange, without_secrets};
use crate::problem::{Code, Problem};
use crate::run::changes::{Observed, with_kind};
use crate::run::ledger::ChangeStatus;
use crate::run::open_run::Run;
use crate::run::stack::{has_new_operations, live_instances};
use crate::run::state::State;
use crate::text::counted;

pub async fn verify(run: &mut Run<'_>) -> Result<()> {
    let mut patience = run.aws.clock.patience();
    let findings = loop {
        let (others, changes) = tokio::try_join!(findings_beside_changes(run), change_findings(run))?;
        let findings = [others, changes].concat();
        if findings.is_empty() || !patience.look_again().await {
            break findings;
        }
    };
    // An operation of ours that showed late has to be undone before the run may close.
    if run.original.is_some() && !run.state.is_done(Step::Restore) && has_new_operations(run).await? {
        return Ok(());
    }
    if !findings.is_empty() {
        let problem = Problem::new(Code::VerifyFailed, "the run has ended, but not everything is as it should be");
        run.state
            .failures
            .push(problem.details(findings).hint("The stack's events and CloudTrail show what made these changes."));
    }
    run.state.compared = what_is_compared(&run.state);
    run.finish(Step::Verify)
}

fn what_is_compared(state: &State) -> Vec<String> {
    let mut compared = Vec::new();
    let started = |time: &Option<DateTime<Utc>>| time.map_or("unknown".to_owned(), |time| time.to_string());
    for (id, time) in state.starts.as_ref().unwrap_or(&state.nested_starts) {
        compared.push(format!("{id}: that it lives, and its launch time ({})", started(time)));
    }
    if state.starts.is_none() && state.original_digest.is_some() {
        for (id, then) in &state.baseline.instances {
            compared.push(format!(
                "{id}: its state ({}), launch time ({}), disks and {}",
                then.state,
                started(&then.launch_time),
                counted(then.properties.len(), "setting")
            ));
        }
        if state.is_done(Step::Restore) {
            let Baseline { physical_ids, outputs, .. } = &state.baseline;
            compared.push(format!(
                "The stack: its stored template, {} and {}",
                counted(physical_ids.len(), "physical id"),
                counted(outputs.len(), "output")
            ));
        }
    }
    compared.extend(changes_to_verify(state).iter().map(|change| format!("{}: what EC2 shows now", change.key())));
    compared
}

fn changes_to_verify(state: &State) -> Vec<&Change> {
    let is_real = |change: &&Change| change.volume().is_none_or(VolumeChange::is_real);
    let is_settled = |change: &&Change| state.has_made(change) && state.status(change) != ChangeStatus::Unsettled;
    state.plan.changes.iter().filter(is_real).filter(is_settled).collect()
}

async fn findings_beside_changes(run: &Run<'_>) -> Result<Vec<String>> {
    // The user's own update may change anything but the instances.
    if let Some(starts) = &run.state.starts {
        return interruptions(run, starts).await;
    }
    let (stack, instances, nested) =
        tokio::try_join!(stack_findings(run), instances_now(run), interruptions(run, &run.state.nested_starts))?;
    Ok([stack, instance_findings(run, &instances), nested].concat())
}

async fn interruptions(run: &Run<'_>, starts: &Starts) -> Result<Vec<String>> {
    if starts.is_empty() {
        return Ok(Vec::new());
    }
    let live = run.aws.instances(&Vec::from_iter(starts.keys().cloned())).await?;
    let finding = |(id, started): (&InstanceId, &_)| match live.get(id).filter(|now| now.is_alive()) {
        None => Some(format!("{id} has been terminated.")),
        Some(now) if now.launch_time != *started => Some(format!("{id} has been restarted.")),
        Some(_) => None,
    };
    Ok(starts.iter().filter_map(finding).collect())
}

async fn stack_findings(run: &Run<'_>) -> Result<Vec<String>> {
    if !run.state.is_done(Step::Restore) {
        return Ok(Vec::new());
    }
    let plan = &run.state.plan;
    let id = &plan.stack.id;
    let (stack, resources, stored) = tokio::join!(find_stack(run.aws, id), run.aws.resources(id), run.aws.template(id));
    let resources = resources?;
    let then = &run.state.baseline;
    let now = Baseline::of_stack(&stack?, &resources);
    let mut findings = Vec::new();
    if !same_template(&stored?, run.render(Stage::Restore, &run.state.outcome)?.text()) {
        findings.push("The stored template is not the one that was deployed.".to_owned());
    }
    // The baseline of a recovered run has what `protect` added.
    let is_temporary = |id: &String| id == MARKER || plan.stage_edits.created().any(|created| created == id);
    let moved = differing(&then.physical_ids, &now.physical_ids).filter(|id| !is_temporary(id));
    findings.extend(moved.map(|id| format!("{id} is no longer the same resource.")));
    let changed = differing(&then.outputs, &now.outputs).filter(|key| !plan.affected.moving_outputs.contains(*key));
    findings.extend(changed.map(|key| format!("The output {key} has changed.")));
    let lost = run.state.missing_from(&resources).into_iter();
    findings.extend(lost.map(|server| format!("{} is not {}.", server.logical_id, server.instance_id)));
    Ok(findings)
}

/// By logical id. Only the plan's own instances are worth the calls for their further settings.
async fn instances_now(run: &Run<'_>) -> Result<BTreeMap<String, InstanceBaseline>> {
    let Some(original) = &run.original else { return Ok(BTreeMap::new()) };
    let live = live_instances(run).await?;
    let quiet = Gaps::default();
    let read = each(live.iter().map(async |(logical_id, instance)| {
        let is_planned = run.state.plan.servers.iter().any(|server| server.logical_id == *logical_id);
        let properties = if is_planned {
            LiveSettings::read(run.aws, instance, &quiet).await?.properties
        } else {
            instance.properties.clone()
        };
        anyhow::Ok((
            logical_id.clone(),
            InstanceBaseline::new(instance, &without_secrets(original.value(), logical_id, &properties)),
        ))
    }));
    Ok(read.await?.into_iter().collect())
}

fn instance_findings(run: &Run<'_>, instances: &BTreeMap<String, InstanceBaseline>) -> Vec<String> {
    let mut findings = Vec::new();
    for (logical_id, now) in instances {
        let Some(then) = run.state.baseline.instances.get(logical_id) else { continue };
        if now.state != then.state {
            findings.push(format!("{logical_id} was {}, and is {}.", then.state, now.state));
        } else if now.launch_time != then.launch_time {
            findings.push(format!("{logical_id} has been restarted."));
        }
        let regrouped =
            run.state.plan.changes.iter().any(|change| change.logical_id == *logical_id && change.groups().is_some());
        let compared = then.properties.iter().filter(|(name, _)| !regrouped || *name != "SecurityGroupIds");
        for (name, before) in compared {
            if let Some(after) = now.properties.get(name).filter(|after| *after != before) {
                findings.push(format!("{name} of {logical_id} went from {} to {}.", shown(before), shown(after)));
            }
        }
        findings.extend(
            differing(&then.disks, &now.disks)
                .map(|device| format!("{device} of {logical_id} is no longer the same volume.")),
        );
    }
    findings
}

async fn change_findings(run: &Run<'_>) -> Result<Vec<String>> {
    let state = &run.state;
    let made = changes_to_verify(state);
    let ids: Vec<_> = made.iter().filter_map(|change| Some(change.volume()?.volume_id.clone())).collect();
    let mut live = Observed {
        volumes: run.aws.volumes(&ids).await?,
        created: state.ledger.created.clone(),
        ..Observed::default()
    };
    if ids.len() < made.len() {
        live.instances = live_instances(run).await?;
        live.resources = run.aws.resources(&state.plan.stack.id).await?;
    }
    Ok(made.into_iter().filter_map(|change| with_kind!(change, |kind| kind.look(change, &live))).collect())
}

/// What happened to an instance while no step was running is told, and not held against the run.
pub async fn note_changes_while_paused(run: &mut Run<'_>) -> Result<()> {
    let now = instances_now(run).await?;
    for finding in instance_findings(run, &now) {
        run.warn(format!("Since the run began: {finding}"));
    }
    let was_restarted = |server: &Server| {
        let both = run.state.baseline.instances.get(&server.logical_id).zip(now.get(&server.logical_id));
        both.is_some_and(|(then, now)| (&then.state, then.launch_time) != (&now.state, now.launch_time))
    };
    run.state.restarted_meanwhile |= run.state.plan.servers.iter().any(was_restarted);
    run.state.baseline.instances.extend(now);
    for finding in interruptions(run, &run.state.nested_starts).await? {
        run.warn(format!("Since the run began: {finding}"));
        run.state.nested_starts.clear();
    }
    Ok(())
}

/// The keys of `then` that `now` lacks or has another value for.
fn differing<'a, K: Ord, V: PartialEq>(
    then: &'a BTreeMap<K, V>,
    now: &'a BTreeMap<K, V>,
) -> impl Iterator<Item = &'a K> {
    then.iter().filter(|(key, value)| now.get(*key) != Some(value)).map(|(key, _)| key)
}

fn shown(value: &str) -> &str {
    if value.is_empty() { "none" } else { value }
}
