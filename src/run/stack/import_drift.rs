//! CloudFormation runs an update after an import, so the instance is compared with the template before each step
//! that leads there.

use anyhow::Result;

use crate::command::Command;
use crate::inspect::{Gaps, LiveSettings, Survey, each};
use crate::plan::{Drift, Outcome, Server, Stage, fingerprints};
use crate::problem::{Code, Problem};
use crate::run::open_run::Run;

const PUT_BACK: &str = "Put the instance, or the stack's parameter, back as it was when the run began. Change a stack \
                        tag along with a parameter, or CloudFormation finds no change and stores nothing.";

/// Compares each instance with what the import would say of it.
pub async fn check_drift(run: &Run<'_>, outcome: &Outcome) -> Result<()> {
    let plan = &run.state.plan;
    let template = run.render(Stage::Import, outcome)?;
    let ids: Vec<_> = plan.released().map(|server| server.instance_id.clone()).collect();
    let (survey, live) = tokio::join!(Survey::read(run.aws, &plan.stack.id), run.aws.instances(&ids));
    let survey = survey?;
    let live = live?;
    let mut scope = survey.scope(template.value());
    let given = plan.stage_edits.parameter_values(Stage::Import, outcome);
    scope.parameters.extend(given.clone());
    let gaps = Gaps::default();
    let checks = plan.released().map(async |server| {
        let Server { logical_id, instance_id: id, .. } = server;
        let Some(instance) = live.get(id).filter(|instance| instance.is_alive()) else {
            return Err(Problem::new(
                Code::InstanceState,
                format!("{logical_id} ({id}) has been terminated by someone else"),
            )
            .hint(
                "A terminated instance cannot be imported. Deploy your own template, which creates a new instance, \
                 then abort this run:",
            )
            .command(Command::ours("abort").word(&run.state.id))
            .into());
        };
        let settings = LiveSettings::read_for(run.aws, instance, (template.value(), &scope, logical_id), &gaps).await?;
        let mut drift = Drift::find(template.value(), &scope, logical_id, instance, &settings);
        compare_with_planning(run, server, &settings, &mut drift)?;
        // An import takes its values on trust, so one that someone has changed since would be stored as true.
        for (name, then) in server.parameters.iter().filter(|(name, _)| !given.contains_key(*name)) {
            if let Some(now) = survey.stack.parameters.get(name)
                && now != then
            {
                drift.dangerous.push(format!(
                    "The instance was made with the parameter {name} at {then}, and the stack now has {now}."
                ));
            }
        }
        drift.check().map_err(|problem| problem.hint(PUT_BACK))?;
        check_none_overwritten(run, server, &drift, &settings, &survey)?;
        anyhow::Ok(())
    });
    each(checks).await.map(drop)
}

/// Where the template's value is hidden or absent, only the instance as planning saw it can show a change.
fn compare_with_planning(run: &Run<'_>, server: &Server, now: &LiveSettings, drift: &mut Drift) -> Result<(), Problem> {
    match (server.user_data_bytes, &now.user_data) {
        (Some(_), None) => {
            let message = format!(
                "the UserData of {} can no longer be read, so an import could restart the instance without warning",
                server.logical_id
            );
            return Err(Problem::new(Code::AccessDenied, message)
                .hint("Use credentials that allow ec2:DescribeInstanceAttribute."));
        }
        (Some(then), Some(now)) if then != now.len() => drift.user_data_differs(),
        _ => {}
    }
    // A recovered run has no fingerprints.
    let then = run.state.baseline.fingerprints.get(&server.logical_id).into_iter().flatten();
    let now = fingerprints(&server.instance_id, now);
    let changed = then.filter(|(name, then)| now.get(*name).is_some_and(|now| now != *then));
    if drift.dangerous.is_empty() {
        drift.dangerous.extend(changed.map(|(name, _)| format!("Its {name} has changed since the plan was made.")));
    }
    Ok(())
}

/// Stops before the import can undo what someone has set by hand since the plan was made.
fn check_none_overwritten(
    run: &Run<'_>,
    server: &Server,
    drift: &Drift,
    now: &LiveSettings,
    survey: &Survey,
) -> Result<(), Problem> {
    let ours = run.state.plan.changes.iter().filter(|change| change.logical_id == server.logical_id);
    let targets: Vec<_> =
        ours.filter_map(|change| Some(change.groups()?.target(&survey.resources).join(","))).collect();
    let is_theirs = |name: &String| {
        let values = server.settings.get(name).zip(now.properties.get(name));
        values.is_some_and(|(then, now)| then != now && !targets.contains(now))
    };
    let differing = drift.harmless.iter().filter(|(name, _)| is_theirs(name)).map(|(_, finding)| finding.clone());
    let uncompared = drift.uncompared_harmless.iter().filter(|name| is_theirs(name));
    let theirs: Vec<_> = differing.chain(uncompared.map(|name| format!("Its {name} has changed."))).collect();
    if theirs.is_empty() || run.accept_deployment {
        return Ok(());
    }
    let message =
        format!("someone has changed {} since the plan was made, and the import may undo that", server.logical_id);
    let accept = run.state.accept_command();
    let hint =
        format!("Put that setting back until the run has ended. Or run `{accept}`, and set it again afterwards.");
    Err(Problem::new(Code::Drift, message).details(theirs).hint(hint))
}
