//! What planning checked can change while a run is open, for days if need be. So each update looks again.

use anyhow::Result;

use crate::aws::explain;
use crate::inspect::{Gaps, LiveSettings, Survey, has_moving_user_data, nested_stacks};
use crate::plan::{Stage, check_children_again, user_data_matches};
use crate::problem::{Code, Problem};
use crate::run::open_run::Run;
use crate::schema::INSTANCE;
use crate::template::Scope;

/// An import evaluates no other resource anew, and has checks of its own.
pub async fn recheck(run: &Run<'_>, stage: Stage) -> Result<()> {
    let plan = &run.state.plan;
    let Some(original) = run.original.as_ref().filter(|_| stage != Stage::Import) else { return Ok(()) };
    let template = run.render(stage, &run.state.outcome)?;
    let root = template.value();
    let known = Scope { parameters: run.state.baseline.parameters.clone(), ..Scope::default() };
    let instances = template.resources().filter(|(_, resource)| resource["Type"] == INSTANCE).map(|(id, _)| id);
    let moving: Vec<_> = instances.filter(|id| has_moving_user_data(root, &known, id)).collect();
    if plan.affected.nested.is_empty() && moving.is_empty() {
        return Ok(());
    }
    let (survey, gaps) = (Survey::read(run.aws, &plan.stack.id).await?, Gaps::default());
    // Neither the preview nor the guard sees into a nested stack.
    check_children_again(&nested_stacks(run.aws, &survey, original, &gaps).await?)?;

    // Nor does either see a restart.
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
