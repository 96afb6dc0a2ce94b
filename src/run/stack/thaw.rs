//! Which frozen values `restore` may thaw: only those that still resolve to the value saved at planning.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::aws::{ChangeSet, Instance};
use crate::ids::InstanceId;
use crate::inspect::{each, unless_refused};
use crate::plan::{Frozen, Source};
use crate::run::open_run::Run;
use crate::schema::INSTANCE;
use crate::template::{Reference, Template, ascii_only, references};

/// The instances of the plan, and the stack's others, by logical id.
pub async fn live_instances(run: &Run<'_>) -> Result<BTreeMap<String, Instance>> {
    let plan = &run.state.plan;
    let others = |id: &&str| plan.servers.iter().all(|server| server.logical_id != *id);
    let declared = run.original.iter().flat_map(|original| original.resources());
    let has_others = run.state.baseline.instances.keys().any(|id| others(&id.as_str()))
        || declared.into_iter().any(|(id, resource)| resource["Type"] == INSTANCE && others(&id));
    let mut ids = BTreeMap::new();
    if has_others {
        // A stack that is gone has none.
        let resources = unless_refused(run.aws.resources(&plan.stack.id).await)?.unwrap_or_default();
        let instances = resources.into_iter().filter(|(_, found)| found.kind == INSTANCE);
        ids.extend(instances.map(|(id, found)| (id, InstanceId::new(found.physical_id))));
    }
    ids.extend(plan.servers.iter().map(|server| (server.logical_id.clone(), server.instance_id.clone())));
    let mut live = run.aws.instances(&Vec::from_iter(ids.values().cloned())).await?;
    Ok(ids.into_iter().filter_map(|(logical_id, id)| Some((logical_id, live.remove(&id)?))).collect())
}

pub async fn keep_moved_attributes(run: &mut Run<'_>) -> Result<()> {
    let original = run.original_template()?;
    let plan = &run.state.plan;
    let has_attributes = plan.stage_edits.frozen.iter().any(|frozen| matches!(frozen.source, Source::Instance { .. }));
    let live = if has_attributes { live_instances(run).await? } else { BTreeMap::new() };
    let all = references(original.value());
    let mut kept = Vec::new();
    let mut moving = Vec::new();
    for (index, frozen) in plan.stage_edits.frozen.iter().enumerate().filter(|(_, frozen)| !frozen.is_unused()) {
        let Source::Instance { logical_id, attribute } = &frozen.source else { continue };
        let now = live.get(logical_id).and_then(|instance| match attribute {
            Some(name) => instance.attributes.get(name).map(String::as_str),
            None => Some(instance.id.as_str()),
        });
        if now == Some(&frozen.value) {
            continue;
        }
        let uses = all.iter().filter(|found| frozen.covers(found));
        let plain_outputs: Option<Vec<_>> = uses.map(|found| plain_output(original, found)).collect();
        match plain_outputs {
            Some(outputs) if now.is_some() => moving.extend(outputs),
            _ => kept.push(index),
        }
    }
    run.state.plan.affected.moving_outputs.extend(moving);
    for index in kept {
        keep(run, index);
    }
    Ok(())
}

/// The output that holds `reference`, unless that output is exported.
fn plain_output(template: &Template, reference: &Reference) -> Option<String> {
    if reference.path.key(0) != Some("Outputs") {
        return None;
    }
    let key = reference.path.key(1)?;
    if template.value()["Outputs"][key].get("Export").is_some() {
        return None;
    }
    Some(key.to_owned())
}

pub async fn keep_moved_parameters(run: &mut Run<'_>) -> Result<()> {
    let now = async |name: &str| unless_refused(run.aws.ssm_parameter(name).await).map(Option::flatten);
    let thawed = run.state.plan.stage_edits.frozen.iter().enumerate().filter(|(_, frozen)| !frozen.moved);
    let moved = each(thawed.map(async |(index, frozen)| {
        let mut moved = false;
        match &frozen.source {
            Source::Instance { .. } => {}
            // If the parameter cannot be read, the preview tells.
            Source::SsmParameter { key, .. } => moved = now(key).await?.is_some_and(|now| now.value != frozen.value),
            Source::Dynamic { versions, .. } => {
                for (name, version) in versions {
                    moved |= now(name).await?.is_none_or(|now| now.version != *version);
                }
            }
        }
        anyhow::Ok((index, moved))
    }))
    .await?;
    for (index, has_moved) in moved {
        if has_moved {
            keep(run, index);
        }
    }
    Ok(())
}

/// Keeps each parameter frozen that the preview resolves to another value. Returns whether there was one.
pub fn keep_what_has_moved(run: &mut Run<'_>, preview: &ChangeSet) -> bool {
    let differs = |frozen: &Frozen| match &frozen.source {
        Source::SsmParameter { name, .. } => {
            preview.resolved.get(name).is_some_and(|now| ascii_only(now) != ascii_only(&frozen.value))
        }
        _ => false,
    };
    let frozen = run.state.plan.stage_edits.frozen.iter().enumerate();
    let moved: Vec<_> = frozen
        .filter(|(index, frozen)| !run.state.outcome.kept.contains(index) && differs(frozen))
        .map(|(index, _)| index)
        .collect();
    for index in &moved {
        keep(run, *index);
    }
    !moved.is_empty()
}

fn keep(run: &mut Run<'_>, index: usize) {
    run.state.outcome.kept.insert(index);
    if let Some(frozen) = run.state.plan.stage_edits.frozen.get(index) {
        let mut warning =
            format!("{} has moved since the plan was made, so it stays frozen at {}.", frozen.describe(), frozen.value);
        if matches!(frozen.source, Source::Instance { .. }) {
            warning += " Your source keeps the reference, so your next deployment passes the new value on, which can \
                        restart the instances that use the value. Run `cfn-inplace check` first.";
        }
        run.warn(warning);
    }
}
