//! What every workflow shares: from changes and their edits to a checked plan.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use super::freeze_instances::freeze_instances;
use super::freeze_ssm::{check_unfrozen, freeze_ssm, left_unfrozen};
use crate::aws::Instance;
use crate::ebs::KNOWN_TYPES;
use crate::inspect::{Facts, Survey};
use crate::plan::checks::{
    LostCharactersProbe, Revision, check_alarms, check_counts, check_drift, check_editable, check_edits_are_plain,
    check_guard, check_imports, check_status, check_staying, check_template, checked_affected, has_room_for_trial,
    may_have_lost_text, owners, remark_on_stack, warn_of_mbr,
};
use crate::plan::model::{
    Action, Baseline, Change, Options, Order, Plan, RecordedProperty, Remarks, Server, StackRef, Workflow,
    followed_images, without_secrets,
};
use crate::plan::placement::Placement;
use crate::plan::policy::Policy;
use crate::plan::stages::{AffectedResources, Marker, S3_LIMIT, StackPolicy, Stage, StageEdits, TargetTemplate, Write};
use crate::problem::{Code, Problem};
use crate::template::{Edit, Template, parameters_behind, path};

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

/// A plan, with what it was made from.
#[derive(Clone, Debug)]
pub struct Proposal {
    pub plan: Plan,
    pub baseline: Baseline,
    /// The deployed template. A plan that leaves the stack alone has none.
    pub original: Option<Template>,
    pub lost_characters_probe: Option<LostCharactersProbe>,
    /// The same edits for the user's source, if that is not the template that the stack holds.
    pub source_edits: Option<StageEdits>,
}

/// A workflow's own part of a plan.
pub struct Draft {
    pub workflow: Workflow,
    pub changes: Vec<Change>,
    pub writes: Vec<Write>,
    pub options: Options,
    pub remarks: Remarks,
    /// For `apply`: the edited template, and the deployed one without the resources and parameters that the edit adds.
    pub target: Option<(TargetTemplate, Template)>,
}

impl Draft {
    pub fn new(workflow: Workflow) -> Self {
        Self {
            workflow,
            changes: Vec::new(),
            writes: Vec::new(),
            options: Options::default(),
            remarks: Remarks::default(),
            target: None,
        }
    }

    /// Adds a change to an instance, with the edits that state it in the template.
    pub fn push(&mut self, change: Change, edits: Vec<Edit>) {
        self.writes.push(Write::new(change.key(), edits, None));
        self.changes.push(change);
    }

    /// A plan that does not touch the stack.
    pub fn without_stack(mut self, survey: &Survey) -> Proposal {
        let types = self.changes.iter().filter_map(|change| match &change.action {
            Action::Volume(volume) => Some(&volume.to.volume_type),
            Action::AddVolume(new) => Some(&new.spec.volume_type),
            Action::SecurityGroups(_) | Action::DeleteOnTermination(_) | Action::Record(_) => None,
        });
        self.remarks.warnings.extend(types.filter(|kind| !KNOWN_TYPES.contains(&kind.as_str())).map(|kind| {
            format!("{kind} is none of the known types ({}), so EC2 may refuse it.", KNOWN_TYPES.join(", "))
        }));
        // With `--grow-filesystem`, the probe looks at the partition table.
        let roots = self.changes.iter().filter_map(|change| Some((change, change.volume().filter(|it| it.is_root)?)));
        for (change, volume) in roots.filter(|_| !self.options.grow_filesystem) {
            self.remarks.warnings.extend(warn_of_mbr(&change.logical_id, volume.from.size_gib, volume.to.size_gib));
        }
        let mut servers: Vec<Server> = Vec::new();
        for change in &self.changes {
            if servers.iter().all(|server| server.logical_id != change.logical_id) {
                servers.push(Server {
                    logical_id: change.logical_id.clone(),
                    instance_id: change.instance_id.clone(),
                    is_windows: survey.instances.get(&change.logical_id).is_some_and(|instance| instance.is_windows),
                    is_stopped: survey.instances.get(&change.logical_id).is_some_and(|instance| instance.is_stopped()),
                    user_data_bytes: None,
                    parameters: BTreeMap::new(),
                    settings: BTreeMap::new(),
                });
            }
        }
        let stack = &survey.stack;
        let plan = Plan {
            workflow: self.workflow,
            stack: StackRef {
                name: stack.name.clone(),
                id: stack.id.clone(),
                account: survey.identity.account.clone(),
                region: survey.region.clone(),
                partition: stack.partition().to_owned(),
                capabilities: stack.capabilities.clone(),
                has_role: stack.role.is_some(),
            },
            servers,
            changes: self.changes,
            stage_edits: StageEdits::default(),
            affected: AffectedResources::default(),
            policy: None,
            locked_before: BTreeSet::new(),
            trial_import: false,
            is_plain_stack: false,
            unfrozen: Vec::new(),
            options: self.options,
            owner_advice: Vec::new(),
            sharing: None,
            followed_images: Vec::new(),
            update: None,
            notes: self.remarks.notes,
            warnings: self.remarks.warnings,
        };
        Proposal {
            plan,
            baseline: Baseline::default(),
            original: None,
            lost_characters_probe: None,
            source_edits: None,
        }
    }

    pub fn propose(mut self, facts: &Facts, consent: Consent) -> Result<Proposal, Problem> {
        let deployed = &facts.deployed;
        let survey = &deployed.survey;
        if let Some(approved) = consent.approved {
            check_edits_are_plain(approved, &deployed.template).map_err(|reason| {
                Problem::new(Code::BadFile, "the saved plan cannot be used").detail(reason).hint("Make a new plan.")
            })?;
            self.writes.clone_from(&approved.writes);
        }
        if self.writes.is_empty() {
            return Ok(self.without_stack(survey));
        }
        check_editable(deployed, consent.parameterize)?;
        check_status(&survey.stack)?;
        check_template(&deployed.template)?;
        let remarks = &mut self.remarks;
        remarks.warnings.extend(facts.warnings.iter().cloned());

        check_alarms(facts, self.options.order == Order::VolumeFirst, remarks)?;
        remark_on_stack(facts, remarks);

        let imported = |change: &&Change| {
            self.writes.iter().any(|write| write.volume_resource.is_none() && write.change == change.key())
        };
        let mut released: Vec<_> =
            self.changes.iter().filter(imported).map(|change| change.logical_id.clone()).collect();
        released.sort();
        released.dedup();
        check_imports(&released)?;
        let mut frozen = freeze_instances(facts, &released, remarks)?;
        frozen.extend(freeze_ssm(facts, &released, remarks)?);
        let (target, original) = self.target.take().unzip();
        let original = original.unwrap_or_else(|| deployed.template.clone());
        let writes = take(&mut self.writes);
        let placement = Placement {
            root: deployed.root(),
            scope: &deployed.scope,
            parameterize: consent.parameterize,
            has_parameters_file: consent.parameters_file,
            siblings: &facts.siblings.stacks,
        };
        let stage_edits = match consent.approved {
            Some(approved) => StageEdits { released, frozen, interlock: false, ..approved.clone() },
            None => StageEdits { target, ..placement.stage_edits(released, frozen, writes) },
        };
        let last = stage_edits.last(&original, &stage_edits.intended())?;
        let revision = Revision { before: &original, after: &last, stage_edits: &stage_edits };
        let sharing = Some(revision.effects_on(&facts.siblings, &survey.region));
        let mut affected = checked_affected(deployed, &stage_edits)?;
        check_drift(facts, &original, &stage_edits, &self.changes, remarks)?;
        check_staying(facts, &stage_edits)?;
        if may_have_lost_text(facts) {
            let warning = "A `?` in the template may be a lost non-ASCII character. To keep those in comments and \
                           descriptions, give your source with `--template`.";
            remarks.warnings.push(warning.to_owned());
        }

        affected.moving_outputs = take(&mut remarks.moving_outputs);
        affected.keep_existing(survey);
        check_unfrozen(deployed, &stage_edits, &affected)?;
        let policy = facts
            .policy
            .as_ref()
            .map(|body| StackPolicy::new(body, survey, &stage_edits, &affected, consent.override_stack_policy));
        let policy = policy.transpose()?;
        let owners = owners(facts, &stage_edits);
        let owner_advice: Vec<_> = owners.iter().flat_map(|owner| owner.advice.clone()).collect();
        if let Some(owner) = owners.first().filter(|_| !consent.managed_stack) {
            let message = format!("stack \"{}\" is deployed by {}", survey.stack.name, owner.name);
            return Err(Problem::new(Code::ManagedStack, message)
                .detail("Its next deployment replaces the instance, unless the change is made there too:")
                .details(owner_advice)
                .hint("If you will do that, go on with `--allow-managed-stack`."));
        }
        let is_plain_stack =
            deployed.root().get("Transform").is_none() && owners.is_empty() && survey.stack.role.is_none();
        let trial_import = !is_plain_stack || has_room_for_trial(deployed.root(), &stage_edits, remarks);
        let unfrozen = left_unfrozen(deployed, &stage_edits);
        let lost_characters_probe = LostCharactersProbe::new(&original, &stage_edits, facts.from_file)?;

        let followed_images = followed_images(deployed);
        self.options.no_lock = consent.no_lock;
        let base = self.without_stack(survey);
        let mut plan = Plan {
            stage_edits,
            affected,
            policy,
            locked_before: locked_instances(facts),
            trial_import,
            is_plain_stack,
            unfrozen,
            owner_advice,
            sharing,
            followed_images,
            ..base.plan
        };
        let lifts = plan.policy.as_ref().is_some_and(|policy| !policy.lifted.is_empty());
        let may_be_guarded = lifts || plan.affected.has_dynamic_references || !plan.affected.nested.is_empty();
        plan.stage_edits.interlock = may_be_guarded && !plan.stage_edits.released.is_empty();
        if plan.temporary_policy().is_some() {
            let note = "From `release` through `import`, the stack's policy is replaced by one that only lets instances \
                        be modified. `restore` puts it back.";
            plan.notes.push(note.to_owned());
        }
        for server in &mut plan.servers {
            if let Some(found) = facts.instances.get(&server.logical_id) {
                server.user_data_bytes = found.settings.user_data.as_ref().map(Vec::len);
                server.settings = without_secrets(original.value(), &server.logical_id, &found.settings.properties);
            }
            let used = parameters_behind(original.value(), &original.value()["Resources"][&server.logical_id]);
            let visible = used.into_iter().filter(|name| deployed.scope.parameters.contains_key(name));
            server.parameters =
                visible.filter_map(|name| Some((name.clone(), survey.stack.parameters.get(&name)?.clone()))).collect();
        }
        Ok(Proposal { plan, baseline: Baseline::new(facts), original: Some(original), lost_characters_probe, ..base })
    }
}

/// A lock by type that a lost run has left no longer says which instances it stood for, so it counts for each.
fn locked_instances(facts: &Facts) -> BTreeSet<String> {
    let lock = Policy::parse(facts.policy.as_deref()).lock;
    let instances = facts.deployed.survey.instances.keys();
    instances.filter(|id| lock.covers_every_instance || lock.instances.contains(*id)).cloned().collect()
}

/// A change in which only the template follows, since the instance is already so.
pub fn recorded(logical_id: &str, instance: &Instance, property: &str, value: &str) -> Change {
    let action = Action::Record(RecordedProperty { property: property.to_owned(), value: value.to_owned() });
    Change::new(logical_id, instance, action)
}

/// Refuses an instance that a transform generates: there is no text to edit for it alone.
pub fn check_declared(facts: &Facts, logical_id: &str) -> Result<(), Problem> {
    check_template(&facts.deployed.template)?;
    check_written_out(&facts.deployed.template, logical_id)
}

pub fn check_written_out(template: &Template, logical_id: &str) -> Result<(), Problem> {
    if template.get(&path!["Resources", logical_id]).is_some() {
        return Ok(());
    }
    let message = format!("{logical_id} is generated by a transform, so it has no place of its own in the template");
    let hint = "Write it out under the same logical id, and store that with `cfn-inplace deploy`. Then run this command again.";
    Err(Problem::new(Code::Unsupported, message).hint(hint))
}

impl Proposal {
    /// Refuses a stage that is beyond a limit of CloudFormation. Returns the size in bytes of the largest.
    pub fn check_limits(&self) -> Result<usize, Problem> {
        // Room for the real run id, the caller's name and a bucket.
        const SLACK: usize = 512;
        let Some(original) = &self.original else { return Ok(0) };
        let plan = &self.plan;
        let marker = Marker::new("run", "caller", plan, original)?;
        let mut largest = 0;
        for stage in plan.stages() {
            let slack = if stage == Stage::Restore { 0 } else { SLACK };
            let template = plan.stage_edits.render(original, stage, &plan.intended(), &marker)?;
            check_counts(template.value(), &plan.stage_edits, stage)?;
            if !matches!(stage, Stage::Import | Stage::Trial) {
                check_guard(&plan.guards(original.value(), &self.baseline).body(stage, &plan.intended()))?;
            }
            largest = largest.max(template.text().len() + slack);
        }
        if largest > S3_LIMIT {
            let message = format!(
                "a stage of this run needs a template of {largest} bytes, and CloudFormation allows {S3_LIMIT}"
            );
            return Err(Problem::new(Code::TemplateTooLarge, message)
                .hint("Shorten the template, for example by removing comments, and deploy that first."));
        }
        Ok(largest)
    }
}
