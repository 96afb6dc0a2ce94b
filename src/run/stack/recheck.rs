//! What planning checked can change while a run is open, for days if need be. So each update looks again.

use anyhow::Result;

use super::judging::judge_stage;
use crate::aws::explain;
use crate::inspect::{Gaps, LiveSettings, Survey, has_moving_user_data};
use crate::plan::{ClearedStage, PolicyChange, Stage, user_data_matches};
use crate::problem::{Code, Problem};
use crate::run::open_run::Run;
use crate::schema::INSTANCE;
use crate::template::{Scope, Template};

/// Returns the locks that the nested stacks need. An import evaluates no other resource anew, and has checks of its own.
pub async fn recheck(run: &mut Run<'_>, stage: Stage) -> Result<Vec<PolicyChange>> {
    if run.original.is_none() || stage == Stage::Import {
        return Ok(Vec::new());
    }
    let template = run.render(stage, &run.state.outcome)?;
    let cleared = judge_again(run, stage, &template).await?;
    for (id, started) in cleared.starts {
        run.state.nested_starts.entry(id).or_insert(started);
    }
    check_user_data(run, stage, &template).await?;
    Ok(cleared.child_locks)
}

/// A read that lags shows the stack as it was before the last stage, and that is then objected to.
async fn judge_again(run: &Run<'_>, stage: Stage, template: &Template) -> Result<ClearedStage> {
    let plan = &run.state.plan;
    let values = plan.stage_edits.parameter_values(stage, &run.state.outcome);
    let way_out = "In the nested stack's template, write the deployed value instead of the one from SSM, and add any \
                   Metadata to a resource. Upload that template to the TemplateURL, and update the nested stack \
                   itself with it. If only the template at the TemplateURL has changed, put the old one back.";
    let mut patience = run.aws.clock.patience();
    loop {
        match judge_stage(run.aws, plan, template.clone(), values.clone()).await {
            Err(error) if Problem::code_of(&error) == Some(Code::NestedStack) => {
                if !run.state.operated || !patience.look_again().await {
                    return Err(explain(&error).without_hints().hint(way_out).into());
                }
            }
            judged => return judged,
        }
    }
}

/// Neither the preview nor the guard sees a restart over a value that has moved.
async fn check_user_data(run: &Run<'_>, stage: Stage, template: &Template) -> Result<()> {
    let plan = &run.state.plan;
    let root = template.value();
    let known = Scope { parameters: run.state.baseline.parameters.clone(), ..Scope::default() };
    let instances = template.resources().filter(|(_, resource)| resource["Type"] == INSTANCE).map(|(id, _)| id);
    let moving: Vec<_> = instances.filter(|id| has_moving_user_data(root, &known, id)).collect();
    if moving.is_empty() {
        return Ok(());
    }
    let survey = Survey::read(run.aws, &plan.stack.id).await?;
    let gaps = Gaps::default();
    let scope = survey.scope(root);
    for (id, instance) in survey.instances.iter().filter(|(id, live)| moving.contains(&id.as_str()) && live.is_alive())
    {
        let settings = LiveSettings::read_for(run.aws, instance, (root, &scope, id), &gaps).await?;
        if user_data_matches(root, &scope, id, &settings) == Some(false) {
            let problem = Problem::new(
                Code::MovedValue,
                format!("`{}` would restart {id} ({})", stage.name(), instance.id),
            )
            .detail("Its UserData holds an address or a value from SSM, and that has moved since the plan was made.")
            .hint(
                "Put that value back. Or, when the instance may be restarted, stop it, give it the new UserData and \
                 start it.",
            );
            return Err(problem.into());
        }
    }
    Ok(())
}

/// A value that could not be frozen stops every later step once it moves, and AWS's error does not say so.
pub fn with_ssm_advice(run: &Run<'_>, error: anyhow::Error) -> anyhow::Error {
    let unfrozen = &run.state.plan.unfrozen;
    let may_be_the_cause =
        matches!(Problem::code_of(&error), Some(Code::GateStopped | Code::RequestRejected | Code::RolledBack));
    if unfrozen.is_empty() || !may_be_the_cause {
        return error;
    }
    explain(&error)
        .hint(format!(
            "The template takes {} from SSM, and the run could not freeze that. If it has moved, give the SSM \
             parameter its earlier value again until the run has ended; `aws ssm get-parameter-history` shows it.",
            unfrozen.join(", ")
        ))
        .into()
}
