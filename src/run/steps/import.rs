//! `import`: the instance comes back. CloudFormation then runs its update handler, so drift is checked first.

use anyhow::Result;

use crate::inspect::{Gaps, Settings, Survey, each};
use crate::plan::{Drift, Outcome, Stage};
use crate::problem::{Code, Problem};
use crate::run::{Run, Step};

const PUT_BACK: &str = "Put the instance, or the stack's parameter, back as it was when the run began. Change a stack \
                        tag along with a parameter, or CloudFormation finds no change and stores nothing.";

impl Run<'_> {
    pub(in crate::run) async fn import(&mut self) -> Result<()> {
        let outcome = self.state.decided();
        self.check_drift(&outcome).await?;
        self.state.outcome = outcome;
        // Under a policy that someone has set since, the import is still worth trying.
        self.swap_policy().await?;
        self.deploy(Step::Import).await
    }

    /// Compares each instance with what the import would say of it.
    pub(super) async fn check_drift(&self, outcome: &Outcome) -> Result<()> {
        let plan = &self.state.plan;
        let template = self.render(Stage::Import, outcome)?;
        let ids: Vec<_> = plan.released().map(|server| server.instance_id.clone()).collect();
        let (survey, live) = tokio::join!(Survey::read(self.aws, &plan.stack.id), self.aws.instances(&ids));
        let (survey, live) = (survey?, live?);
        let (mut scope, given) = (survey.scope(template.value()), plan.recipe.parameter_values(Stage::Import, outcome));
        scope.parameters.extend(given.clone());
        let gaps = Gaps::default();
        let checks = plan.released().map(async |server| {
            let (logical_id, id) = (&server.logical_id, &server.instance_id);
            let Some(instance) = live.get(id).filter(|instance| instance.is_alive()) else {
                return Err(Problem::new(Code::InstanceState, format!("{logical_id} ({id}) has been terminated by someone else"))
                    .hint("It cannot be imported. Deploy your own template, which creates a new instance, then abort this run:").command(format!("cfn-inplace abort {}", self.state.id))
                    .into());
            };
            let settings = Settings::read_for(self.aws, instance, (template.value(), &scope, logical_id), &gaps).await?;
            let mut drift = Drift::find(template.value(), &scope, logical_id, instance, &settings);
            let lengths = server.user_data_bytes.zip(settings.user_data.as_ref().map(Vec::len));
            if drift.user_data_unknown && lengths.is_some_and(|(then, now)| then != now) {
                drift.user_data_differs();
            }
            // An import takes its values on trust, so one that someone has changed since would be stored as true.
            for (name, then) in server.parameters.iter().filter(|(name, _)| !given.contains_key(*name)) {
                let now = survey.stack.parameters.get(name).filter(|now| *now != then);
                drift.dangerous.extend(now.map(|now| format!("It was made with {name} at {then}, and the stack has {now}.")));
            }
            drift.check().map_err(|problem| problem.hint(PUT_BACK))?;
            anyhow::Ok(())
        });
        each(checks).await.map(drop)
    }
}
