//! What is left to do when a run stops: the user's files if the run has ended, and the next command if it is open.

use std::path::{Path, PathBuf};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::edits::{Basis, Edits};
use super::rewrites::{Rewrites, writes_shared_text};
use crate::aws::explain;
use crate::command::Command;
use crate::inspect::{AccountStacks, Gaps, SiblingSearch, Survey};
use crate::plan::{Plan, Revision, Sharing, Step, VolumeChange};
use crate::problem::{Code, Problem};
use crate::run::{Run, Sources, State};
use crate::template::{Template, template_diff};

#[derive(Default, Serialize, JsonSchema)]
pub struct SourceChanges {
    /// What must be merged into the sources before the next deployment.
    pub edits: Edits,
    pub files_written: Vec<PathBuf>,
    /// Whether the files that were given have the edits.
    #[serde(skip)]
    is_written: bool,
}

impl SourceChanges {
    /// Whether the user's files may still lack some of the edits.
    pub fn has_unwritten_edits(&self, sources: &Sources) -> bool {
        self.edits.lacks_a_file(sources) || (!self.edits.is_empty() && !self.is_written)
    }

    /// Works out the edits of a run that has ended, and with `--write` makes them.
    /// After an error, `self` has what was worked out until then.
    pub async fn carry_out(&mut self, run: &Run<'_>) -> Result<()> {
        let state = &run.state;
        let Some(original) = run.original.as_ref() else { return Ok(()) };
        // The edits are shown even if the user's files can no longer take them.
        let Some(edits) = edits_of_run(state, Some(original))? else { return Ok(()) };
        self.edits = edits;
        let basis = Basis::new(&state.plan, original, &state.outcome, &state.sources)?;
        self.edits.other_stacks = effects_on_other_stacks(run, &basis, &self.edits).await?;
        if !basis.fits_files {
            return Ok(());
        }
        let rewrites = Rewrites::new(&basis, &self.edits.parameters, &state.sources)?;
        if state.sources.write {
            rewrites.check_harmless(&self.edits.other_stacks).map_err(not_written)?;
            self.files_written = rewrites.write()?;
            self.is_written = true;
        }
        rewrites.show_in(&mut self.edits);
        Ok(())
    }
}

/// What a run's outcome needs in the sources. `None` if the stack has the user's own template.
pub fn edits_of_run(state: &State, original: Option<&Template>) -> Result<Option<Edits>> {
    let plan = &state.plan;
    let Some(original) = original else { return Ok(None) };
    if !state.is_done(Step::Restore) || plan.is_part_of_deployment() {
        return Ok(None);
    }
    let basis = Basis::new(plan, original, &state.outcome, &state.sources)?;
    let mut edits = Edits::new(plan, &basis)?;
    // The source of someone who runs `apply` is already the target, so only the run's additions are shown.
    if let Some(target) = &plan.stage_edits.target {
        edits.template_diff = template_diff(target.template(original)?.text(), basis.last()?.text());
    }
    Ok(Some(edits))
}

/// What `edits` do to the other stacks of the template. The plan has the answer, unless the run made other edits than
/// it planned, or planning did not search as far as `--write` needs.
async fn effects_on_other_stacks(run: &Run<'_>, basis: &Basis<'_>, edits: &Edits) -> Result<Sharing> {
    let state = &run.state;
    if let Some(planned) = &state.plan.sharing
        && state.outcome == state.plan.intended()
        && (planned.account_search.is_some() || !writes_shared_text(&state.sources, basis.stage_edits))
    {
        return Ok(planned.clone());
    }
    if edits.is_empty() {
        return Ok(Sharing::default());
    }
    match read_effects_on_other_stacks(run, basis).await {
        Ok(effects) => Ok(effects),
        Err(error) if state.sources.write => Err(not_written(explain(&error)).into()),
        // Without `--write` no file changes, so the edits are shown without their effects.
        Err(_) => Ok(Sharing::default()),
    }
}

async fn read_effects_on_other_stacks(run: &Run<'_>, basis: &Basis<'_>) -> Result<Sharing> {
    let survey = Survey::read(run.aws, &run.state.plan.stack.id).await?;
    let before = basis.template.value();
    let after = basis.last()?;
    let siblings = if writes_shared_text(&run.state.sources, basis.stage_edits) {
        AccountStacks::default().siblings(run.aws, &survey, before).await?
    } else {
        SiblingSearch::Anew.read(run.aws, &survey, before, &Gaps::default()).await?
    };
    let revision = Revision { before: &basis.template, after: &after, stage_edits: basis.stage_edits };
    Ok(revision.effects_on(&siblings, &survey.region))
}

fn not_written(problem: Problem) -> Problem {
    problem
        .without_hints()
        .hint("Your files were left alone. Merge the edits by hand, where they reach this stack only.")
}

/// The command that makes a run's edits in the sources, at any later time. The CDK's templates are not edited.
pub fn catch_up_command(plan: &Plan, sources: &Sources, edits: &Edits) -> Option<Command> {
    if !edits.cdk.is_empty() {
        return None;
    }
    let stage_edits = sources.stage_edits.as_ref().unwrap_or(&plan.stage_edits);
    let name = |path: &Option<PathBuf>| path.as_ref().map(|path| from_here(path).display().to_string());
    let mut parameters_file = name(&sources.parameters);
    // Without parameters of its own, such an edit would be refused.
    let harms_other_stacks = edits.other_stacks.check().is_err();
    if parameters_file.is_none() && (edits.has_values_to_pass() || harms_other_stacks) {
        parameters_file = Some("PARAMETERS_FILE".to_owned());
    }
    let command = Command::ours("sync")
        .option("--stack", &plan.stack.name)
        .option("--template", name(&sources.template).unwrap_or("TEMPLATE_FILE".to_owned()))
        .optional("--parameters-file", parameters_file)
        .optional("--config-env", sources.config_env.as_ref());
    let parameterizes = stage_edits.adds_parameters() || harms_other_stacks;
    Some(command.switches([("--parameterize", parameterizes)]).word("--write"))
}

/// A file below the working directory goes by its short name, which another clone has too.
pub fn from_here(path: &Path) -> &Path {
    let Ok(here) = std::env::current_dir() else { return path };
    path.strip_prefix(here).unwrap_or(path)
}

/// Adds the commands that finish or undo the run which `problem` has left open.
pub fn with_next_command(mut problem: Problem, state: &State) -> Problem {
    let id = &state.id;
    match problem.code {
        Code::ForeignDeployment => return problem,
        Code::InstanceState if problem.commands().next().is_some() => return problem,
        Code::StackNotFound => {
            let lead = "The stack has been deleted. An instance that was retained keeps running. Close the run:";
            return problem.without_hints().hint(lead).command(Command::ours("abort").word(id));
        }
        Code::BadState => problem = problem.without_hints().hint("Make room on that disk."),
        _ => {}
    }
    let lead = if problem.hints.is_empty() { "To go on:" } else { "Then go on with:" };
    problem = problem.hint(lead).command(Command::ours("resume").word(id));
    if state.aborting || state.ledger.has_made_any() {
        return problem;
    }
    problem = problem.hint("Or undo the run:").command(Command::ours("abort").word(id));
    if problem.code == Code::RollbackFailed {
        problem = with_commands_to_grow(problem, &state.plan);
    }
    problem
}

/// A full disk need not wait until someone has mended the stack.
fn with_commands_to_grow(mut problem: Problem, plan: &Plan) -> Problem {
    let growing = plan.volumes().filter(|(change, volume)| change.is_direct() && volume.grows());
    for (_, VolumeChange { volume_id, to, .. }) in growing {
        let modify = Command::aws("ec2 modify-volume")
            .option("--region", &plan.stack.region)
            .option("--volume-id", volume_id)
            .option("--size", to.size_gib)
            .option("--volume-type", &to.volume_type)
            .optional("--iops", to.iops)
            .optional("--throughput", to.throughput);
        problem = problem
            .hint("If the disk cannot wait, this command grows the volume now, and `resume` then skips that change:")
            .command(modify);
    }
    problem
}
