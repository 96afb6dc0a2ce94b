//! Someone else has deployed in the middle of the run.

use std::collections::BTreeMap;

use anyhow::Result;

use super::policy::try_to_settle_policy;
use super::policy_changes::put_policies_back;
use super::revert_script::write_revert_script;
use crate::aws::{Instance, Operation, StackResource};
use crate::command::Command;
use crate::ids::InstanceId;
use crate::inspect::{MARKER, Survey, same_template, with_characters_from};
use crate::plan::{Baseline, Change, Marker, Server, Stage, Step, check_status};
use crate::problem::{Code, Problem};
use crate::run::open_run::Run;
use crate::run::state::{Ending, State};
use crate::template::{Template, differences, is_secret, parameters_behind};

const LISTED_DIFFERENCES: usize = 6;

/// Returns only if the run can go on, has ended, or should look again. `new_operations` starts with their operation.
pub async fn handle_concurrent_deployment(run: &mut Run<'_>, new_operations: &[Operation]) -> Result<()> {
    let theirs: Vec<_> = new_operations.iter().take_while(|operation| run.state.step_of(operation).is_none()).collect();
    let prefix = run.state.prefix();
    if theirs.iter().filter_map(|operation| operation.token.as_ref()).any(|token| token.starts_with(&prefix)) {
        return hand_over(run).await;
    }
    let Some(latest) = theirs.last() else { return Ok(()) };
    if theirs.len() < new_operations.len() {
        // CloudFormation took ours after theirs, so the stack holds our template again.
        run.warn("Someone else deployed between two steps, and this run's template has replaced theirs.".to_owned());
        run.state.baseline.operation = Some(latest.id.clone());
        return run.save();
    }
    if !run.state.is_done(Step::Protect) || run.state.is_done(Step::Restore) {
        // Undoing the run still learns what became of a volume that was modified first.
        run.state.baseline.operation = Some(latest.id.clone());
        run.state.in_flight = None;
        if run.state.aborting {
            return run.save();
        }
        return run.give_up(foreign_deployment(run).detail("The plan is out of date.").hint("Plan again."));
    }
    if latest.is_running() {
        return await_concurrent_deployment(run, &latest.id).await;
    }

    let left = match StackAsLeft::read(run).await {
        Err(error) if run.state.aborting && Problem::code_of(&error) == Some(Code::StackNotFound) => {
            return abandon(run, &BTreeMap::new()).await;
        }
        left => left?,
    };
    let all_rolled_back = theirs.iter().all(|operation| operation.rolled_back());
    if left.has_our_template() && (all_rolled_back || run.accept_deployment) {
        return accept(run, latest, &left);
    }
    stop_with_way_out(run, &left).await
}

/// The stack as the other deployment has left it.
struct StackAsLeft {
    survey: Survey,
    stored: String,
    /// The stage of the run that fits the instances which the stack now has, and its template.
    stage: Stage,
    ours: Template,
}

impl StackAsLeft {
    async fn read(run: &Run<'_>) -> Result<Self> {
        let stack_id = &run.state.plan.stack.id;
        let (survey, stored) = tokio::join!(Survey::read(run.aws, stack_id), run.aws.template(stack_id));
        let stored = stored?;
        let survey = survey?;
        let stage = if !run.state.missing_from(&survey.resources).is_empty() {
            Stage::Release
        } else if run.state.is_done(Step::Import) {
            Stage::Import
        } else {
            Stage::Protect
        };
        let ours = run.render(stage, &run.state.outcome)?;
        Ok(Self { survey, stored, stage, ours })
    }

    fn has_the_instances(&self) -> bool {
        self.stage != Stage::Release
    }

    fn has_our_template(&self) -> bool {
        same_template(&self.stored, self.ours.text())
    }
}

fn foreign_deployment(run: &Run<'_>) -> Problem {
    let name = &run.state.plan.stack.name;
    Problem::new(Code::ForeignDeployment, format!("someone else has deployed stack \"{name}\""))
}

/// An abort closes a run that is beyond repair. Any other run stops, with what differs and what to do.
async fn stop_with_way_out(run: &mut Run<'_>, left: &StackAsLeft) -> Result<()> {
    let resources = &left.survey.resources;
    let ids: Vec<_> = run.state.plan.released().map(|server| server.instance_id.clone()).collect();
    let live = run.aws.instances(&ids).await?;
    let is_any_lost = ids.iter().any(|id| !live.get(id).is_some_and(Instance::is_alive));
    let is_beyond_repair = is_any_lost || left.has_the_instances() && !resources.contains_key(MARKER);
    if is_beyond_repair && run.state.aborting {
        return abandon(run, resources).await;
    }
    for server in Vec::from_iter(run.state.plan.released().cloned()) {
        let now = resources.get(&server.logical_id).map(|found| &found.physical_id);
        if let Some(other) = now.filter(|other| server.instance_id != **other) {
            run.warn(format!("Their deployment made a second instance, {other}. This tool never terminates it."));
            run.save()?;
        }
    }
    let problem = foreign_deployment(run).details(what_differs(run, left, &live));
    let accept = run.state.accept_command();
    let problem = if is_beyond_repair {
        problem
            .hint("Their template has replaced this run's. Close the run, which sends nothing, then plan again:")
            .command(Command::ours("abort").word(&run.state.id))
    } else if left.has_our_template() {
        problem.hint("The run's template is intact. If their change can stay:").command(accept)
    } else {
        let script = write_revert_script(run, &left.survey, &left.stored, left.stage, &left.ours)?;
        problem
            .hint(
                "Read and run this script. It retains all that they added, then puts the run's template back. Their \
                 template is saved beside the script.",
            )
            .command(Command::script(&script))
            .command(accept)
    };
    Err(problem.into())
}

/// `recover` has carried the run on elsewhere, so this file no longer knows what is due. Nothing is deleted.
async fn hand_over(run: &mut Run<'_>) -> Result<()> {
    let stack = run.state.plan.stack.clone();
    let is_open = Marker::find(&run.aws.template(&stack.id).await?).is_some();
    let problem = Problem::new(Code::ForeignDeployment, "the run was taken over on another machine")
        .detail("Its record on this machine is now closed.");
    run.state.ending = Some(Ending::Abandoned);
    if !is_open {
        let advice = "The run has ended there. If the change is still needed, run the command again.";
        run.state.failures.push(problem.hint(advice));
        return run.save();
    }
    run.save()?;
    let recover = Command::ours("recover").option("--stack", &stack.name);
    Err(problem.hint("If nobody is working on the run there any more:").command(recover).into())
}

async fn await_concurrent_deployment(run: &Run<'_>, operation_id: &str) -> Result<()> {
    run.detail("waiting for someone else's deployment to end");
    let mut wait = run.aws.clock.wait("someone else's deployment");
    loop {
        let latest = run.aws.latest_operation(&run.state.plan.stack.id).await?;
        if latest.is_none_or(|latest| latest.id != operation_id || !latest.is_running()) {
            return Ok(());
        }
        run.pause(&mut wait).await?;
    }
}

/// Takes the stack as they left it for the new starting point.
fn accept(run: &mut Run<'_>, latest: &Operation, left: &StackAsLeft) -> Result<()> {
    let survey = &left.survey;
    check_status(&survey.stack)?;
    run.warn("Someone else deployed the stack during the run.".to_owned());
    let now = Baseline::of_stack(&survey.stack, &survey.resources);
    let baseline = &mut run.state.baseline;
    baseline.operation = Some(latest.id.clone());
    baseline.outputs = now.outputs;
    baseline.physical_ids = now.physical_ids;
    run.state.in_flight = None;
    if !left.has_the_instances() {
        run.state.done.retain(|step| *step != Step::Import);
        return run.finish(Step::Release);
    }
    if !run.state.is_done(Step::Import) {
        run.state.done.retain(|step| *step != Step::Release);
    }
    run.save()
}

/// An instance that was imported by hand needs its lock as much as one that the run has imported.
fn note_import_by_hand(state: &mut State, resources: &BTreeMap<String, StackResource>) {
    let is_back =
        |server: &Server| resources.get(&server.logical_id).is_some_and(|it| server.instance_id == it.physical_id);
    if state.is_outside() && state.plan.released().all(is_back) {
        // Whether a change was made is not known if the run was killed before the reply.
        let keys = Vec::from_iter(state.plan.changes.iter().map(Change::key));
        state.outcome.applied.extend(keys);
        state.done.push(Step::Import);
    }
}

async fn abandon(run: &mut Run<'_>, resources: &BTreeMap<String, StackResource>) -> Result<()> {
    note_import_by_hand(&mut run.state, resources);
    let plan = &run.state.plan;
    let nameable = plan.locked_before.iter().chain(&plan.stage_edits.released);
    let missing = nameable.filter(|id| !resources.contains_key(*id)).cloned().collect();
    try_to_settle_policy(run, &missing).await?;
    put_policies_back(run).await?;
    run.close(Some(Ending::Abandoned)).await
}

fn what_differs(run: &Run<'_>, left: &StackAsLeft, live: &BTreeMap<InstanceId, Instance>) -> Vec<String> {
    let StackAsLeft { survey, stored, stage, ours } = left;
    let mut lines = Vec::new();
    for server in run.state.plan.released() {
        let Server { logical_id, instance_id: id, .. } = server;
        let state = live.get(id).map_or("gone", |instance| &instance.state);
        lines.push(match survey.resources.get(logical_id).map(|found| &found.physical_id) {
            Some(other) if id != other => {
                format!("{logical_id} is now a new instance, {other}. Yours, {id}, is {state} outside the stack.")
            }
            Some(_) => format!("{logical_id} ({id}) is {state}, and in the stack."),
            None => format!("{logical_id} ({id}) is {state}, and outside the stack."),
        });
    }
    let root = ours.value();
    let now = survey.scope(root).parameters;
    let mut expected = run.state.baseline.parameters.clone();
    expected.extend(run.state.plan.stage_edits.parameter_values(*stage, &run.state.outcome));
    for (name, before) in &expected {
        if let Some(after) = survey.stack.parameters.get(name)
            && after != before
            && now.contains_key(name)
        {
            lines.push(format!("The parameter {name} went from {before} to {after}."));
        }
    }
    lines.extend(unseen_secrets(run, survey));
    if let Some(theirs) = with_characters_from(stored, ours.text()).or(Template::parse(stored).ok()) {
        let differing = differences(root, theirs.value()).into_iter().take(LISTED_DIFFERENCES);
        lines.extend(differing.map(|path| format!("Their template differs at {path}.")));
    }
    lines
}

/// Only the person who deployed knows whether a `NoEcho` value has changed.
fn unseen_secrets(run: &Run<'_>, survey: &Survey) -> Vec<String> {
    let Some(root) = run.original.as_ref().map(Template::value) else { return Vec::new() };
    let mut lines = Vec::new();
    for id in run.state.plan.stage_edits.released.iter().filter(|id| !survey.resources.contains_key(*id)) {
        let used = parameters_behind(root, &root["Resources"][id]["Properties"]).into_iter();
        lines.extend(used.filter(|name| is_secret(&root["Parameters"][name])).map(|name| {
            format!(
                "Ask them whether they changed {name}, which is NoEcho and used by {id}. If so, deploy its old \
                 value first, or the import may restart the instance."
            )
        }));
    }
    lines
}
