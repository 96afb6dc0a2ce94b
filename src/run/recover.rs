//! Rebuilding a run from the marker in its stack, when the state file is gone.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::Utc;

use super::state::{Progress, Request, is_run_id};
use super::{Context, Run, Sources, State, Step, Store, preview};
use crate::aws::{Aws, Operation, Stack};
use crate::digest::digest;
use crate::inspect::{Gaps, Survey, find_stack, same_template};
use crate::plan::{Action, Baseline, Change, Marker, Outcome, Plan, Stage, check_trustworthy};
use crate::problem::{Code, Problem};
use crate::template::Template;

/// The open run of `stack_name`, saved in `store` and ready to resume; or `None` if the stack has none.
pub async fn recover<'a>(context: Context<'a>, store: &Store, stack_name: &str) -> Result<Option<Run<'a>>> {
    let aws = context.aws;
    let (stack, latest) = settled_stack(aws, stack_name).await?;
    let stored = aws.template(&stack.id).await?;
    let Some(marker) = Marker::find(&stored) else {
        preview::delete_change_sets(aws, &stack.id, |name| name.starts_with("cfn-inplace-"), &Gaps::default()).await?;
        return Ok(None);
    };
    let unusable = |reason: String| {
        Problem::new(Code::BadState, format!("the marker in stack \"{}\" cannot be used", stack.name))
            .detail(reason)
            .hint("Resume on the machine that started the run, or finish by hand as docs/trouble.md shows.")
    };
    let record = marker.read().map_err(unusable)?;
    let original = record.original(&stored, &marker).filter(|_| is_run_id(&marker.run));
    let original =
        original.ok_or_else(|| unusable("The template has been edited since the run deployed it.".to_owned()))?;
    let plan = record.plan;

    let survey = Survey::of(aws, aws.identity().await?, stack.clone()).await?;
    let ids: Vec<_> = plan.servers.iter().map(|server| server.instance_id.clone()).collect();
    check_trustworthy(&plan, &original, &survey, &aws.instances(&ids).await?).map_err(unusable)?;
    // `import` writes the marker's copy of the policy back. A plan has none if its author could not read it.
    let policy = aws.stack_policy(&stack.id).await;
    let policy = if plan.policy.is_some() { Some(policy?) } else { Gaps::default().tolerate(policy, "")? };
    if policy.is_some_and(|live| !plan.expects_policy(live.as_ref())) {
        let reason = "The stack policy is not the one that the run began under. Put that one back, and try again.";
        return Err(unusable(reason.to_owned()).into());
    }

    let mut state = State {
        id: marker.run.clone(),
        started: Utc::now(),
        baseline: Baseline {
            operation: latest.map(|operation| operation.id),
            ..Baseline::of_stack(&stack, &survey.resources)
        },
        original_digest: Some(digest(original.text())),
        sources: Sources::default(),
        progress: progress(&plan, &survey),
        plan,
        marker,
    };
    locate(&mut state, &original, &stored).map_err(unusable)?;
    let checkpoints = store.create(&state, Some(&original))?;
    Ok(Some(Run::new(context, checkpoints, state, Some(original))))
}

/// The stored template says where a run stands only while no operation is under way.
async fn settled_stack(aws: &Aws, name: &str) -> Result<(Stack, Option<Operation>)> {
    let mut wait = aws.clock.wait("the stack's present operation");
    let mut stack = find_stack(aws, name).await?;
    loop {
        let latest = aws.operations(&stack.id, |_| true).await?.pop();
        stack = find_stack(aws, &stack.id).await?;
        if !stack.status.ends_with("_IN_PROGRESS") && !latest.as_ref().is_some_and(Operation::is_running) {
            crate::plan::check_status(&stack)?;
            return Ok((stack, latest));
        }
        wait.pause().await?;
    }
}

/// What is not known to be unsent is taken as sent, so that each step looks before it acts.
fn progress(plan: &Plan, survey: &Survey) -> Progress {
    let is_made = |change: &&Change| {
        let instance = survey.instances.get(&change.logical_id);
        match &change.action {
            Action::Volume(volume) => {
                survey.volumes.get(&volume.volume_id).is_some_and(|live| live.spec.meets(&volume.to))
            }
            Action::AddVolume(new) => {
                instance.is_some_and(|live| live.disks.iter().any(|disk| disk.device == new.device))
            }
            Action::SecurityGroups(groups) => {
                let target = groups.target(&survey.resources);
                instance.is_some_and(|live| {
                    live.interfaces.iter().any(|found| found.id == groups.interface_id && found.groups == target)
                })
            }
            Action::Record { .. } => false,
        }
    };
    let direct = plan.changes.iter().filter(|change| change.is_direct());
    let uploads = plan.stages().into_iter().filter(|_| plan.options.bucket.is_some());
    Progress {
        // Far above any number that the lost state can have reached, and different at each recovery.
        attempts: u32::try_from(Utc::now().timestamp_millis() / 100 % 1_000_000_000).unwrap_or_default() + 1000,
        operated: true,
        policy_swapped: plan.policy.is_some(),
        outcome: plan.recipe.untouched(),
        uploads: uploads.map(|stage| (stage, String::new())).collect::<BTreeMap<_, _>>(),
        requests: direct.clone().map(|change| (change.key(), Request::default())).collect(),
        made: direct.filter(is_made).map(Change::key).collect(),
        ..Progress::default()
    }
}

/// Marks the steps that the stored template shows to be done. It must be exactly a stage of the plan.
fn locate(state: &mut State, original: &Template, stored: &str) -> Result<(), String> {
    let holds = |state: &State, stage, outcome: &Outcome| {
        let rendered = state.plan.recipe.render(original, stage, outcome, &state.marker);
        rendered.is_ok_and(|rendered| same_template(stored, rendered.text()))
    };
    state.done = vec![Step::Protect, Step::Release];
    let imported = state.decided();
    if holds(state, Stage::Release, &imported) {
        state.made.clear();
        return Ok(());
    }
    // Where a parameter carries the size, the two texts are the same, and only its value tells them apart.
    let values = state.plan.recipe.parameter_values(Stage::Import, &imported);
    let values_set = values.iter().all(|(name, value)| state.baseline.parameters.get(name) == Some(value));
    let changes_values = values != state.plan.recipe.parameter_values(Stage::Protect, &imported);
    let is_protect = holds(state, Stage::Protect, &imported);
    if holds(state, Stage::Import, &imported) && values_set && (!is_protect || changes_values) {
        let unmade =
            state.plan.changes.iter().filter(|change| change.is_direct() && !state.made.contains(&change.key()));
        state.refused =
            unmade.map(|change| (change.key(), "It was refused, or the run was aborted.".to_owned())).collect();
        state.done.extend([Step::Modify, Step::Import]);
        state.outcome = imported;
    } else if is_protect {
        state.done = vec![Step::Protect];
        state.made.clear();
        if !state.plan.options.volume_first {
            state.requests.clear();
        }
    } else {
        return Err("The stack's template is not a stage of the plan that the marker holds.".to_owned());
    }
    Ok(())
}
