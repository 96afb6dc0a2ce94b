//! What every workflow shares: from changes and their edits to a checked plan.

use std::collections::BTreeSet;
use std::mem::take;

use super::draft::Draft;
use super::freeze_instances::freeze_instances;
use super::freeze_ssm::{check_unfrozen, freeze_ssm, left_unfrozen};
use super::proposal::Proposal;
use crate::inspect::{Deployed, Facts};
use crate::plan::checks::{
    LostCharactersProbe, Revision, check_alarms, check_can_parameterize, check_drift, check_editable,
    check_edits_are_plain, check_imports, check_status, check_staying, check_template, checked_affected, has_owner,
    has_room_for_trial, may_have_lost_text, owners, remark_on_stack,
};
use crate::plan::model::{Baseline, Plan, Sharing, followed_images, without_secrets};
use crate::plan::placement::Placement;
use crate::plan::policy::Policy;
use crate::plan::stages::{AffectedResources, OwnPolicy, StackPolicy, StageEdits};
use crate::problem::{Code, Problem};
use crate::template::{Template, parameters_behind};

/// What the user has agreed to beyond the change itself.
#[derive(Clone, Copy, Debug, Default)]
pub struct Consent<'a> {
    pub managed_stack: bool,
    pub override_stack_policy: bool,
    pub no_lock: bool,
    pub parameterize: bool,
    /// New values go into the user's parameters file, and so never into a `Default`.
    pub parameters_file: bool,
    /// The edits of a saved plan, which are the ones that were approved.
    pub approved: Option<&'a StageEdits>,
}

impl Draft {
    /// The plan that makes the changes and states them in the stack's template, or the first reason to refuse.
    pub fn into_proposal(mut self, facts: &Facts, consent: Consent) -> Result<Proposal, Problem> {
        let deployed = &facts.deployed;
        if let Some(approved) = consent.approved {
            check_saved_edits(approved, deployed)?;
            self.writes.clone_from(&approved.writes);
        }
        if self.writes.is_empty() {
            return Ok(self.without_stack(&deployed.survey));
        }
        self.check_stack_is_ready(facts, consent)?;

        let original = self.original_template(deployed);
        let stage_edits = self.take_stage_edits(facts, consent)?;
        let sharing = effects_on_other_stacks(facts, &original, &stage_edits)?;
        let affected = self.check_side_effects(facts, &original, &stage_edits)?;
        let policy = checked_stack_policy(facts, &stage_edits, &affected, consent)?;
        let owner_advice = checked_owner_advice(facts, &stage_edits, consent)?;
        let is_plain_stack = is_plain_stack(deployed);
        let trial_import = !is_plain_stack || has_room_for_trial(deployed.root(), &stage_edits, &mut self.remarks);
        let unfrozen = left_unfrozen(deployed, &stage_edits);
        let lost_characters_probe = LostCharactersProbe::new(&original, &stage_edits, facts)?;

        self.options.no_lock = consent.no_lock;
        let base = self.without_stack(&deployed.survey);
        let mut plan = Plan {
            stage_edits,
            affected,
            policy,
            locked_before: locked_instances(facts),
            trial_import,
            is_plain_stack,
            unfrozen,
            owner_advice,
            sharing: Some(sharing),
            followed_images: followed_images(deployed),
            ..base.plan
        };
        plan.stage_edits.interlock = needs_interlock(&plan);
        note_temporary_policy(&mut plan);
        record_server_settings(&mut plan, facts, &original);
        Ok(Proposal { plan, baseline: Baseline::new(facts), original: Some(original), lost_characters_probe, ..base })
    }

    /// Refuses a stack that cannot take this tool's updates, whatever they change.
    fn check_stack_is_ready(&mut self, facts: &Facts, consent: Consent) -> Result<(), Problem> {
        let deployed = &facts.deployed;
        check_editable(&deployed.survey.stack)?;
        if consent.parameterize {
            check_can_parameterize(deployed)?;
        }
        check_status(&deployed.survey.stack)?;
        check_template(&deployed.template)?;
        self.remarks.warnings.extend(facts.warnings.iter().cloned());
        check_alarms(facts, self.options.order, &mut self.remarks)?;
        remark_on_stack(facts, &mut self.remarks);
        Ok(())
    }

    /// The template from which every stage is made.
    fn original_template(&self, deployed: &Deployed) -> Template {
        match &self.target {
            Some(target) => target.original.clone(),
            None => deployed.template.clone(),
        }
    }

    /// Decides which instances are released and which values are frozen, and moves each write to its place.
    fn take_stage_edits(&mut self, facts: &Facts, consent: Consent) -> Result<StageEdits, Problem> {
        let released = self.released_instances();
        check_imports(&released)?;
        let mut frozen = freeze_instances(facts, &released, &mut self.remarks)?;
        frozen.extend(freeze_ssm(facts, &released, &mut self.remarks)?);
        if let Some(approved) = consent.approved {
            return Ok(StageEdits { released, frozen, interlock: false, ..approved.clone() });
        }
        let placement = Placement {
            root: facts.deployed.root(),
            scope: &facts.deployed.scope,
            parameterize: consent.parameterize,
            has_parameters_file: consent.parameters_file,
            siblings: &facts.siblings.stacks,
        };
        let target = self.target.take().map(|target| target.edited);
        Ok(StageEdits { target, ..placement.stage_edits(released, frozen, take(&mut self.writes)) })
    }

    /// The sorted logical ids of the instances whose own properties are edited, which only an import can do.
    fn released_instances(&self) -> Vec<String> {
        let mut released = BTreeSet::new();
        for change in &self.changes {
            if self.writes.iter().any(|write| write.volume_resource.is_none() && write.change == change.key()) {
                released.insert(change.logical_id.clone());
            }
        }
        Vec::from_iter(released)
    }

    /// Refuses a run that could restart an instance or deploy a moved value. Returns the resources that it touches.
    fn check_side_effects(
        &mut self,
        facts: &Facts,
        original: &Template,
        stage_edits: &StageEdits,
    ) -> Result<AffectedResources, Problem> {
        let deployed = &facts.deployed;
        let mut affected = checked_affected(deployed, stage_edits)?;
        check_drift(facts, original, stage_edits, &self.changes, &mut self.remarks)?;
        check_staying(facts, stage_edits)?;
        if may_have_lost_text(facts) {
            let warning = "A `?` in the template may be a lost non-ASCII character. To keep those in comments and \
                           descriptions, give your source with `--template`.";
            self.remarks.warnings.push(warning.to_owned());
        }
        affected.moving_outputs = take(&mut self.remarks.moving_outputs);
        affected.keep_existing(&deployed.survey);
        check_unfrozen(deployed, stage_edits, &affected)?;
        Ok(affected)
    }
}

fn check_saved_edits(approved: &StageEdits, deployed: &Deployed) -> Result<(), Problem> {
    check_edits_are_plain(approved, &deployed.template).map_err(|reason| {
        Problem::new(Code::BadFile, "the saved plan cannot be used").detail(reason).hint("Make a new plan.")
    })
}

fn effects_on_other_stacks(facts: &Facts, original: &Template, stage_edits: &StageEdits) -> Result<Sharing, Problem> {
    let last = stage_edits.final_template(original, &stage_edits.intended())?;
    let revision = Revision { before: original, after: &last, stage_edits };
    Ok(revision.effects_on(&facts.siblings, &facts.deployed.survey.region))
}

/// `None` if the stack has no policy. Refuses a policy that forbids the run, unless the user lets the run lift it.
fn checked_stack_policy(
    facts: &Facts,
    stage_edits: &StageEdits,
    affected: &AffectedResources,
    consent: Consent,
) -> Result<Option<StackPolicy>, Problem> {
    let Some(body) = &facts.policy else { return Ok(None) };
    let own_policy = if consent.override_stack_policy { OwnPolicy::Override } else { OwnPolicy::Respect };
    StackPolicy::new(body, &facts.deployed.survey, stage_edits, affected, own_policy).map(Some)
}

/// What must change in whatever else deploys the stack. Refuses such a stack, unless the user has agreed to do that.
fn checked_owner_advice(facts: &Facts, stage_edits: &StageEdits, consent: Consent) -> Result<Vec<String>, Problem> {
    let owners = owners(facts, stage_edits);
    let advice: Vec<_> = owners.iter().flat_map(|owner| owner.advice.clone()).collect();
    if let Some(owner) = owners.first()
        && !consent.managed_stack
    {
        let message = format!("stack \"{}\" is deployed by {}", facts.deployed.survey.stack.name, owner.name);
        return Err(Problem::new(Code::ManagedStack, message)
            .detail("Its next deployment replaces the instance, unless the change is made there too:")
            .details(advice)
            .hint("If you will do that, go on with `--allow-managed-stack`."));
    }
    Ok(advice)
}

/// Whether imports into this kind of stack are known to work.
fn is_plain_stack(deployed: &Deployed) -> bool {
    deployed.root().get("Transform").is_none() && !has_owner(deployed) && deployed.survey.stack.role.is_none()
}

/// A lock by type that a lost run has left does not say which instances it stood for, so it counts for each.
fn locked_instances(facts: &Facts) -> BTreeSet<String> {
    let lock = Policy::parse(facts.policy.as_deref()).lock;
    let instances = facts.deployed.survey.instances.keys();
    instances.filter(|id| lock.covers_every_instance || lock.instances.contains(*id)).cloned().collect()
}

/// Under the guard, `release` goes as an UpdateStack, which needs the interlock.
fn needs_interlock(plan: &Plan) -> bool {
    let lifts_policy = plan.policy.as_ref().is_some_and(|policy| !policy.lifted.is_empty());
    let may_be_guarded = lifts_policy || plan.affected.has_dynamic_references || !plan.affected.nested.is_empty();
    may_be_guarded && !plan.stage_edits.released.is_empty()
}

fn note_temporary_policy(plan: &mut Plan) {
    if plan.temporary_policy().is_some() {
        let note = "From `release` through `import`, the stack's policy is replaced by one that only lets instances \
                    be modified. `restore` puts it back.";
        plan.notes.push(note.to_owned());
    }
}

/// Keeps what each instance has at planning, so that the run can tell whether that has changed since.
fn record_server_settings(plan: &mut Plan, facts: &Facts, original: &Template) {
    let deployed = &facts.deployed;
    let root = original.value();
    for server in &mut plan.servers {
        if let Some(found) = facts.instances.get(&server.logical_id) {
            server.user_data_bytes = found.settings.user_data.as_ref().map(Vec::len);
            server.settings = without_secrets(root, &server.logical_id, &found.settings.properties);
        }
        for name in parameters_behind(root, &root["Resources"][&server.logical_id]) {
            let is_visible = deployed.scope.parameters.contains_key(&name);
            if is_visible && let Some(value) = deployed.survey.stack.parameters.get(&name) {
                server.parameters.insert(name, value.clone());
            }
        }
    }
}
