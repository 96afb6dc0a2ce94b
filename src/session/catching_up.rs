//! The edits for files that are behind their stack, whether or not a run is planned.

use std::collections::BTreeSet;

use anyhow::Result;

use super::checking::Passed;
use super::expanded_source::ExpandedSource;
use super::user_files::{UserFiles, file_flags};
use crate::aws::Aws;
use crate::command::Command;
use crate::inspect::{
    Facts, FamilyReader, Gaps, HELD_OUTPUT, Input, RunHistory, Survey, check_is_source, each, is_a_revision, mismatch,
    read_ssm, unless_refused,
};
use crate::judge::{Ground, LOOKAHEAD, Verdict, judge};
use crate::plan::{
    CatchUp, Draft, NewParameters, Outcome, Proposal, Revision, Scoped, SourceFiles, SourceValues, Stage, StageEdits,
    Workflow, catch_up,
};
use crate::problem::{Code, Problem};
use crate::schema::{INSTANCE, NESTED_STACK};
use crate::template::{Template, path};

pub struct LaggingFiles<'a> {
    files: &'a UserFiles,
    source: SourceFiles,
    expanded: ExpandedSource,
    /// The logical ids of the nested stacks in whose templates `deploy` holds an AMI.
    holding_children: Vec<String>,
}

impl<'a> LaggingFiles<'a> {
    /// For a run: `None` if the files are as they were deployed. `mismatch` says how the template differs.
    pub async fn find(
        aws: &Aws,
        facts: &Facts,
        files: &'a UserFiles,
        mismatch: Option<Problem>,
        workflow: Workflow,
    ) -> Result<Option<Self>> {
        let has_other_values = files.parameters.as_ref().is_some_and(|file| file.has_other_values(facts));
        if mismatch.is_none() && !has_other_values {
            return Ok(None);
        }
        let lagging = Self::read(aws, facts, files).await?;
        match mismatch {
            None if !lagging.has_old_values(facts)? => return Ok(None),
            None => {}
            Some(_) if workflow == Workflow::Sync => lagging.check_is_related(facts)?,
            Some(_) => lagging.check_only_lags(facts)?,
        }
        Ok(Some(lagging))
    }

    pub async fn read(aws: &Aws, facts: &Facts, files: &'a UserFiles) -> Result<Self> {
        let deployed = &facts.deployed;
        let expanded = ExpandedSource::new(files.template().unwrap_or(&deployed.template), deployed)?;
        let template = expanded.template.clone();
        let values = files.parameters.as_ref().map(|file| {
            let keys: BTreeSet<_> = file.parsed.keys().map(str::to_owned).collect();
            SourceValues { stated: file.parsed.values(), named: &keys - &file.unknown(template.value()) }
        });
        let names = Input::new(template.clone(), None).ssm_names(deployed);
        let gaps = Gaps::default();
        let (ssm, history) =
            tokio::try_join!(read_ssm(aws, names, &gaps), RunHistory::read(aws, &deployed.survey.stack.id))?;
        let holding_children = children_with_held_images(aws, &deployed.survey).await?;
        Ok(Self { files, source: SourceFiles { template, values, ssm, history }, expanded, holding_children })
    }

    /// Refuses a template that is not this stack's, whatever has been edited since.
    pub fn check_is_related(&self, facts: &Facts) -> Result<(), Problem> {
        let source = self.source.template.value();
        let has_an_instance = facts.deployed.survey.instances.keys().any(|id| source["Resources"].get(id).is_some());
        if is_a_revision(source, facts.deployed.root()) || (has_an_instance && self.check_only_lags(facts).is_ok()) {
            return Ok(());
        }
        Err(mismatch()
            .without_hints()
            .detail("It has too little in common with the template that the stack has.")
            .hint("Give the file that this stack is deployed from."))
    }

    /// Refuses a template that differs from the stack's by more than what runs have changed and deployments have held.
    fn check_only_lags(&self, facts: &Facts) -> Result<(), Problem> {
        let CatchUp { stage_edits, .. } =
            catch_up(facts, &self.source, &Scoped::of(&facts.deployed), NewParameters::Never)?;
        let everything = Outcome { kept: (0..stage_edits.frozen.len()).collect(), ..stage_edits.intended() };
        let caught_up = stage_edits.final_template(&self.source.template, &everything)?;
        let mut passed = stage_edits.parameter_values(Stage::Restore, &everything);
        for name in self.source.values.iter().flat_map(|values| &values.named) {
            passed.extend(facts.deployed.scope.parameters.get(name).map(|value| (name.clone(), value.clone())));
        }
        // To hold the AMI of a nested stack, `deploy` points its parent at an edited copy of the template.
        let rewritten =
            Vec::from_iter(self.holding_children.iter().map(|id| path!["Resources", id, "Properties", "TemplateURL"]));
        check_is_source(&facts.deployed, &caught_up, &passed, &rewritten)
    }

    /// Whether a parameters file has a value that a run has changed since.
    fn has_old_values(&self, facts: &Facts) -> Result<bool, Problem> {
        let behind = catch_up(facts, &self.source, &Scoped::of(&facts.deployed), NewParameters::Never)?;
        let mut stated = self.source.values.iter().flat_map(|values| values.stated.keys());
        Ok(stated.any(|name| behind.old_parameters.contains(name)))
    }

    /// A plan that changes no stack, with the edits for the files.
    pub fn without_run(&self, facts: &Facts) -> Result<Proposal, Problem> {
        let mut proposal = Draft::new(Workflow::Sync).without_stack(&facts.deployed.survey);
        proposal.original = Some(facts.deployed.template.clone());
        self.add_edits(facts, &mut proposal)?;
        Ok(proposal)
    }

    /// Adds the edits that give the files what the stack has once `proposal` is carried out.
    pub fn add_edits(&self, facts: &Facts, proposal: &mut Proposal) -> Result<(), Problem> {
        let planned = &proposal.plan.stage_edits;
        let last = planned.final_template(&facts.deployed.template, &planned.intended())?;
        let scope = facts.deployed.scope.with_parameters(planned.new_values());
        let goal = Scoped { root: last.value(), scope: &scope };
        let new_parameters = if self.files.parameterize { NewParameters::Add } else { NewParameters::Never };
        let caught_up = catch_up(facts, &self.source, &goal, new_parameters)?;
        let survey = &facts.deployed.survey;
        if let Some(file) = &self.files.parameters {
            proposal.plan.warnings.extend(file.undeclared(self.source.template.value())?);
            file.check_stack_name(&survey.stack)?;
            proposal.plan.warnings.extend(file.check_is_only_behind(facts, &caught_up)?);
        }
        let stage_edits = caught_up.stage_edits;
        let edited = self.edited(&stage_edits)?;
        let revision = Revision { before: &self.source.template, after: &edited, stage_edits: &stage_edits };
        proposal.plan.sharing = Some(revision.effects_on(&facts.siblings, &survey.region));
        proposal.source_edits = Some(self.expanded.for_the_file(stage_edits)?);
        Ok(())
    }

    fn edited(&self, stage_edits: &StageEdits) -> Result<Template, Problem> {
        stage_edits.final_template(&self.source.template, &stage_edits.intended())
    }

    /// `None` if `proposal` has no edit. Files that need none, and would lose an instance all the same, are refused.
    pub async fn unless_current(&self, aws: &Aws, facts: &Facts, mut proposal: Proposal) -> Result<Option<Proposal>> {
        let losses = self.warn_of_losses(aws, facts, &mut proposal).await?;
        let stage_edits = proposal.source_edits.clone().unwrap_or_default();
        if self.edited(&stage_edits)?.text() != self.source.template.text() || !stage_edits.new_values().is_empty() {
            return Ok(Some(proposal));
        }
        if losses.is_empty() {
            return Ok(None);
        }
        let stack = &facts.deployed.survey.stack.name;
        let files = file_flags(self.files.template_file(), self.files.parameters.as_ref());
        Err(Problem::new(
            Code::OtherDifferences,
            "the stack needs no change, and your source has an edit that would lose an instance",
        )
        .details(losses)
        .hint("No run has left that difference, so it was not edited. This shows what to do about it:")
        .command(Command::ours("check").option("--stack", stack).with(files))
        .into())
    }

    /// Warns of each instance that a deployment of the files would lose even with their edits. Returns the losses.
    pub async fn warn_of_losses(&self, aws: &Aws, facts: &Facts, proposal: &mut Proposal) -> Result<Vec<String>> {
        let Some(stage_edits) = &proposal.source_edits else { return Ok(Vec::new()) };
        // The planned run is yet to give the stack its own edits in place.
        let is_planned = |ground: &Ground| ground.verdict == Verdict::InPlace && !proposal.plan.changes.is_empty();
        let edited = self.edited(stage_edits)?;
        let name = self.files.template_file().map(|file| file.path().display().to_string());
        let passed =
            Passed { file: self.files.parameters.clone(), flagged: stage_edits.new_values(), ..Passed::default() };
        let input = passed.given_to(Input::new(edited, name))?;
        let survey = &facts.deployed.survey;
        let subject = FamilyReader::new(aws, LOOKAHEAD).read(survey.clone(), |_| Ok(input)).await?;
        let mut losses = Vec::new();
        for ruling in judge(&subject).iter().filter(|ruling| ruling.kind == INSTANCE && ruling.is_surely_lost()) {
            for ground in &ruling.grounds {
                if !ground.is_unknown() && ground.verdict != Verdict::Restarts && !is_planned(ground) {
                    losses.push(ruling.describe(&Ground { verdict: Verdict::Loses, ..ground.clone() }));
                }
            }
        }
        proposal.plan.warnings.extend(losses.iter().map(|loss| format!("Your source has another edit too. {loss}")));
        Ok(losses)
    }
}

/// The logical ids of the nested stacks in whose templates `deploy` holds an AMI.
async fn children_with_held_images(aws: &Aws, survey: &Survey) -> Result<Vec<String>> {
    let nested = survey.resources.iter().filter(|(_, resource)| resource.kind == NESTED_STACK);
    let holding =
        each(nested.map(async |(id, resource)| match unless_refused(aws.template(&resource.physical_id).await)? {
            Some(text) if text.contains(HELD_OUTPUT) => anyhow::Ok(Some(id.clone())),
            _ => Ok(None),
        }));
    Ok(holding.await?.into_iter().flatten().collect())
}
