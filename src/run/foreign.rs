//! Someone else has deployed in the middle of the run.

use anyhow::Result;

use super::{Ending, Run, Step};
use crate::aws::{Aws, Instance, Operation};
use crate::inspect::{Survey, same_template, with_characters_from};
use crate::plan::{Baseline, MARKER, Marker, Stage};
use crate::problem::{Code, Problem, shell_word};
use crate::template::{Template, differences, is_secret, parameters_behind};

const LISTED_DIFFERENCES: usize = 6;

impl Run<'_> {
    /// Returns only if the run can go on, has ended, or should look again. `news` starts with their operation.
    pub(super) async fn meet_foreign(&mut self, news: &[Operation]) -> Result<()> {
        let theirs: Vec<_> = news.iter().take_while(|operation| self.step_of(operation).is_none()).collect();
        let prefix = self.state.prefix();
        if theirs.iter().filter_map(|operation| operation.token.as_ref()).any(|token| token.starts_with(&prefix)) {
            return self.hand_over().await;
        }
        let Some(latest) = theirs.last() else { return Ok(()) };
        let problem = Problem::new(
            Code::ForeignDeployment,
            format!("someone else has deployed stack \"{}\"", self.state.plan.stack.name),
        );
        if theirs.len() < news.len() {
            // CloudFormation took ours after theirs, so the stack holds our template again.
            self.warn(
                "Someone else deployed between two steps, and this run's template has replaced theirs.".to_owned(),
            );
            self.state.baseline.operation = Some(latest.id.clone());
            return self.save();
        }
        if !self.state.is_done(Step::Protect) {
            // Undoing the run still learns what became of a volume that was modified first.
            (self.state.baseline.operation, self.state.in_flight) = (Some(latest.id.clone()), None);
            return if self.state.aborting {
                self.save()
            } else {
                self.give_up(problem.detail("The plan is out of date.").hint("Plan again."))
            };
        }
        if latest.is_running() {
            return self.await_foreign(&latest.id).await;
        }

        let stack_id = &self.state.plan.stack.id;
        let (survey, stored) = tokio::join!(Survey::read(self.aws, stack_id), self.aws.template(stack_id));
        let stored = stored?;
        let survey = match survey {
            Err(error) if self.state.aborting && Problem::code_of(&error) == Some(Code::StackNotFound) => {
                return self.abandon().await;
            }
            survey => survey?,
        };
        let holds = |logical_id: &String, instance_id: &String| {
            survey.resources.get(logical_id).is_some_and(|found| found.physical_id == *instance_id)
        };
        let held = self.state.plan.released().all(|server| holds(&server.logical_id, &server.instance_id));
        let stage = match (held, self.state.is_done(Step::Import)) {
            (false, _) => Stage::Release,
            (true, true) => Stage::Import,
            (true, false) => Stage::Protect,
        };
        let ours = self.render(stage, &self.state.outcome)?;
        let intact = same_template(&stored, ours.text());
        let harmless = theirs.iter().all(|operation| operation.rolled_back());
        if intact && (harmless || self.accept_deployment) {
            return self.accept(latest, &survey, held);
        }

        let live = released_instances(self.aws, &self.state.plan).await?;
        let lost = self
            .state
            .plan
            .released()
            .any(|server| !live.iter().any(|instance| instance.id == server.instance_id && instance.is_alive()));
        let moot = lost || held && !survey.resources.contains_key(MARKER);
        if moot && self.state.aborting {
            return self.abandon().await;
        }
        for server in Vec::from_iter(self.state.plan.released().cloned()) {
            let now = survey.resources.get(&server.logical_id).map(|found| &found.physical_id);
            if let Some(other) = now.filter(|other| **other != server.instance_id) {
                self.warn(format!("Their deployment made a second instance, {other}. This tool never terminates it."));
                self.save()?;
            }
        }
        let problem = problem.details(self.what_differs(&survey, &stored, (stage, &ours), &live));
        let id = &self.state.id;
        let accept =
            format!("cfn-inplace {} {id} --accept-deployment", if self.state.aborting { "abort" } else { "resume" });
        Err(if moot {
            problem.hint("Their template has replaced this run's. Close the run, which sends nothing, then plan again:").command(format!("cfn-inplace abort {id}"))
        } else if intact {
            problem.hint("The run's template is intact. If their change can stay:").command(accept)
        } else {
            let script = self.write_put_back(&survey, &stored, stage, &ours)?;
            problem
                .hint("Read and run this script. It retains all that they added, then puts the run's template back. Theirs is saved beside it.")
                .command(format!("sh {}", shell_word(&script.to_string_lossy())))
                .command(accept)
        }
        .into())
    }

    /// `recover` has carried the run on elsewhere, so this file no longer knows what is due. It deletes nothing.
    async fn hand_over(&mut self) -> Result<()> {
        let stack = self.state.plan.stack.clone();
        let is_open = Marker::find(&self.aws.template(&stack.id).await?).is_some();
        let problem = Problem::new(Code::ForeignDeployment, "the run was taken over on another machine")
            .detail("Its record on this machine is now closed.");
        if !is_open {
            let advice = "It has ended there. If the change is still needed, run the command again.";
            self.state.failures.push(problem.clone().hint(advice));
        }
        self.state.ending = Some(Ending::Abandoned);
        self.save()?;
        let recover = format!("cfn-inplace recover --stack {}", shell_word(&stack.name));
        if is_open {
            Err(problem.hint("If nobody is working on it there any more:").command(recover).into())
        } else {
            Ok(())
        }
    }

    async fn await_foreign(&self, operation_id: &str) -> Result<()> {
        self.detail("waiting for someone else's deployment to end");
        let mut wait = self.aws.clock.wait("someone else's deployment");
        loop {
            let latest = self.aws.operations(&self.state.plan.stack.id, |_| true).await?;
            if latest.first().is_none_or(|latest| latest.id != operation_id || !latest.is_running()) {
                return Ok(());
            }
            self.pause(&mut wait).await?;
        }
    }

    /// Takes the stack as they left it for the new starting point.
    fn accept(&mut self, latest: &Operation, survey: &Survey, held: bool) -> Result<()> {
        crate::plan::check_status(&survey.stack)?;
        self.warn("Someone else deployed the stack during the run.".to_owned());
        let now = Baseline::of_stack(&survey.stack, &survey.resources);
        let baseline = &mut self.state.baseline;
        (baseline.operation, baseline.outputs, baseline.physical_ids) =
            (Some(latest.id.clone()), now.outputs, now.physical_ids);
        self.state.in_flight = None;
        if !held {
            self.state.done.retain(|step| *step != Step::Import);
            return self.finish(Step::Release);
        }
        if !self.state.is_done(Step::Import) {
            self.state.done.retain(|step| *step != Step::Release);
        }
        self.save()
    }

    async fn abandon(&mut self) -> Result<()> {
        self.try_to_put_policy_back().await?;
        self.close(Some(Ending::Abandoned)).await
    }

    fn what_differs(
        &self,
        survey: &Survey,
        stored: &str,
        (stage, ours): (Stage, &Template),
        live: &[Instance],
    ) -> Vec<String> {
        let mut lines = Vec::new();
        for server in self.state.plan.released() {
            let (logical_id, id) = (&server.logical_id, &server.instance_id);
            let state = live.iter().find(|instance| instance.id == *id).map_or("gone", |instance| &instance.state);
            lines.push(match survey.resources.get(logical_id).map(|found| &found.physical_id) {
                Some(other) if other != id => {
                    format!("{logical_id} is now a new instance, {other}. Yours, {id}, is {state} outside the stack.")
                }
                Some(_) => format!("{logical_id} ({id}) is {state}, and in the stack."),
                None => format!("{logical_id} ({id}) is {state}, and outside the stack."),
            });
        }
        let root = ours.value();
        let now = survey.scope(root).parameters;
        let mut expected = self.state.baseline.parameters.clone();
        expected.extend(self.state.plan.recipe.parameter_values(stage, &self.state.outcome));
        for (name, before) in &expected {
            let after = survey.stack.parameters.get(name).filter(|after| *after != before && now.contains_key(name));
            lines.extend(after.map(|after| format!("The parameter {name} went from {before} to {after}.")));
        }
        lines.extend(self.unseen_secrets(survey));
        if let Some(theirs) = with_characters_from(stored, ours.text()).or(Template::parse(stored).ok()) {
            let differing = differences(root, theirs.value()).into_iter().take(LISTED_DIFFERENCES);
            lines.extend(differing.map(|path| format!("Their template differs at {path}.")));
        }
        lines
    }

    /// Only the person who deployed knows whether a `NoEcho` value has changed.
    fn unseen_secrets(&self, survey: &Survey) -> Vec<String> {
        let Some(root) = self.original.as_ref().map(Template::value) else { return Vec::new() };
        let mut lines = Vec::new();
        for id in self.state.plan.recipe.released.iter().filter(|id| !survey.resources.contains_key(*id)) {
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
}

async fn released_instances(aws: &Aws, plan: &crate::plan::Plan) -> Result<Vec<Instance>> {
    let ids: Vec<_> = plan.released().map(|server| server.instance_id.clone()).collect();
    Ok(aws.instances(&ids).await?.into_values().collect())
}
