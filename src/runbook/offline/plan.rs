//! All that a runbook needs of a plan.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::declared::Device;
use super::looked_up::{Lookup, Watch};
use super::request::{RenderRequest, VolumeTarget};
use super::values::OfflineValues;
use super::{choose, looked_up, settings, sharing};
use crate::ebs::Settings;
use crate::inspect::MARKER;
use crate::plan::{
    AffectedResources, Placement, Plan, Remarks, StackPolicy, Stage, StageEdits, StageGuards, Write, check_template,
    checked_affected, has_room_for_trial, is_in_mappings,
};
use crate::problem::Problem;
use crate::schema::kind;
use crate::template::intrinsic::items;
use crate::template::symbol::Text;
use crate::template::{Template, path};

/// A plan with placeholders for what only AWS knows.
#[derive(Default)]
pub struct OfflinePlan {
    pub stage_edits: StageEdits,
    pub affected: AffectedResources,
    pub disks: Vec<VolumeTarget>,
    pub looked_up: Vec<Lookup>,
    /// What must not have moved for `restore` to follow SSM again.
    pub watches: Vec<Watch>,
    /// The parameter values that the edits rest on, given or assumed. The runbook checks each.
    pub premises: BTreeMap<String, String>,
    /// The type of each released instance. An import would restart one that has another.
    pub instance_types: BTreeMap<String, Text>,
    /// For each released instance with a `Volumes` property, how many disks that property is certain to list.
    pub listed_disks: BTreeMap<String, usize>,
    pub trial_import: bool,
    pub is_plain_stack: bool,
    /// The resources that a preview may modify.
    pub modifiable: BTreeSet<String>,
    /// The stack's own policy, which only a saved plan knows.
    pub policy: Option<StackPolicy>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

impl OfflinePlan {
    /// `template` must have no aliases.
    pub fn new(template: &Template, request: &RenderRequest) -> Result<Self, Problem> {
        let mut remarks = Remarks::default();
        let has_inner_macros = check_macros(template, &mut remarks)?;
        let values = OfflineValues::new(template, &request.parameters, &request.unknown);
        let (disks, mut writes) = changing_disks(&values, request, &mut remarks)?;
        if disks.is_empty() {
            return Ok(Self::default());
        }

        let instances = disks.iter().filter(|disk| disk.device.is_some()).map(|disk| disk.logical_id.clone());
        let released = Vec::from_iter(BTreeSet::from_iter(instances));
        let to_freeze = looked_up::values_to_freeze(&values, &released, &writes)?;
        if !request.parameterize {
            writes.iter_mut().try_for_each(|write| sharing::narrow(&values, write))?;
        }
        let placement = Placement {
            root: values.root(),
            scope: &values.relied_on_scope(),
            parameterize: request.parameterize,
            has_parameters_file: request.has_parameters_file,
            siblings: &[],
        };
        let mut stage_edits = placement.stage_edits(released, to_freeze.frozen, writes);
        drop_parameters_that_cannot_be_held(&mut stage_edits);
        remarks.warnings.extend(sharing::warning(values.root(), &stage_edits));
        // A runbook sends every update under the guard.
        stage_edits.interlock = !stage_edits.released.is_empty();
        let affected = checked_affected(&values.deployed, &stage_edits)?;
        let is_plain_stack = !has_inner_macros && template.value().get("Transform").is_none();
        let trial_import = !is_plain_stack || has_room_for_trial(template.value(), &stage_edits, &mut remarks);
        let listed_disks = listed_disks(&values, &stage_edits.released);
        Ok(Self {
            listed_disks,
            premises: values.premises(&mut remarks.notes),
            instance_types: instance_types(&values, &stage_edits.released),
            trial_import,
            is_plain_stack,
            modifiable: modifiable(template, &stage_edits, &affected, None),
            policy: None,
            looked_up: to_freeze.looked_up,
            watches: to_freeze.watches,
            notes: remarks.notes,
            warnings: remarks.warnings,
            stage_edits,
            affected,
            disks,
        })
    }

    /// A saved plan has no placeholders. `template` is absent if the plan leaves the stack alone.
    pub fn of_plan(plan: &Plan, template: Option<&Template>) -> Self {
        let disks = plan.volumes().map(|(change, volume)| VolumeTarget {
            logical_id: volume.resource.clone().unwrap_or_else(|| change.logical_id.clone()),
            device: match volume.resource {
                Some(_) => None,
                None => Some(Device::Named(Text::literal(&volume.device))),
            },
            grown_from: None,
            to: Settings::between(&volume.from.settings(), &volume.to.settings()),
        });
        let modifiable =
            template.map(|template| modifiable(template, &plan.stage_edits, &plan.affected, plan.policy.as_ref()));
        Self {
            stage_edits: StageEdits { interlock: !plan.stage_edits.released.is_empty(), ..plan.stage_edits.clone() },
            is_plain_stack: plan.is_plain_stack,
            affected: plan.affected.clone(),
            disks: disks.collect(),
            watches: plan.stage_edits.frozen.iter().flat_map(Watch::of_frozen).collect(),
            trial_import: plan.trial_import,
            modifiable: modifiable.unwrap_or_default(),
            policy: plan.policy.clone(),
            notes: plan.notes.clone(),
            warnings: [&plan.warnings[..], &plan.owner_advice, &sharing::found_by(plan)].concat(),
            ..Self::default()
        }
    }

    /// The policy under which the update to `stage` can replace nothing.
    pub fn guard(&self, root: &Value, stage: Stage) -> String {
        let Self { stage_edits, affected, policy, .. } = self;
        let guards = StageGuards { stage_edits, affected, policy: policy.as_ref(), root, existing: BTreeSet::new() };
        guards.body(stage, &stage_edits.intended())
    }
}

/// Each requested disk that changes, and the write that states its new settings.
fn changing_disks(
    values: &OfflineValues,
    request: &RenderRequest,
    remarks: &mut Remarks,
) -> Result<(Vec<VolumeTarget>, Vec<Write>), Problem> {
    let mut changes = Vec::new();
    for (declared, size) in choose::choose(values, request, remarks)? {
        changes.extend(settings::change(values, &declared, size, request, remarks)?);
    }
    Ok(changes.into_iter().unzip())
}

fn listed_disks(values: &OfflineValues, logical_ids: &[String]) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for id in logical_ids {
        let Some(written) = path!["Resources", id, "Properties", "Volumes"].find(values.root()) else { continue };
        values.rely_on_given(written);
        let volumes = values.given().partial(values.root(), written);
        if !volumes.is_null() {
            let certain = items(&volumes).iter().filter(|entry| entry.get("VolumeId").is_some());
            counts.insert(id.clone(), certain.count());
        }
    }
    counts
}

/// The `InstanceType` of each instance, where a runbook can work it out from the stack's parameters.
fn instance_types(values: &OfflineValues, logical_ids: &[String]) -> BTreeMap<String, Text> {
    let mut types = BTreeMap::new();
    for id in logical_ids {
        if let Some(written) = path!["Resources", id, "Properties", "InstanceType"].find(values.root())
            && let Some(formula) = values.symbolic(written)
            && !formula.to_string().contains("{{resolve:")
        {
            types.insert(id.clone(), formula);
        }
    }
    types
}

/// A macro of the whole template can do anything, so it is refused. An inner macro changes only its own place, which a
/// preview shows. Returns whether the template has an inner macro.
fn check_macros(template: &Template, remarks: &mut Remarks) -> Result<bool, Problem> {
    let Err(problem) = check_template(template) else { return Ok(false) };
    // The outline has all that can be refused, except for the inner macros.
    let marker = template.get(&path!["Resources", MARKER]).map(|_| (MARKER.to_owned(), json!({})));
    let outline =
        json!({ "Transform": template.value().get("Transform"), "Resources": serde_json::Map::from_iter(marker) });
    check_template(&Template::parse(&outline.to_string()).map_err(|_| problem.clone())?)?;
    remarks.warnings.push(format!(
        "`resize` refuses this template, because {problem}, which runs again at every step. The runbook stops if a \
         preview shows that its output has changed or refers to the instance."
    ));
    Ok(true)
}

/// A volume resource that shares a parameter with a mapping stays at the old value during the import, so that value
/// must be known. Otherwise the volume and the mapping both get literals.
fn drop_parameters_that_cannot_be_held(stage_edits: &mut StageEdits) {
    stage_edits.parameters.retain(|parameter| {
        let in_mappings = parameter.uses.iter().filter(|path| is_in_mappings(path)).count();
        parameter.from.is_some() || in_mappings == 0 || in_mappings == parameter.uses.len()
    });
}

pub(super) fn modifiable(
    template: &Template,
    stage_edits: &StageEdits,
    affected: &AffectedResources,
    policy: Option<&StackPolicy>,
) -> BTreeSet<String> {
    // SAM names what it generates after the resource that asked for it.
    let with_generated = |id: &String| {
        let is_serverless = kind(&template.value()["Resources"][id]).starts_with("AWS::Serverless::");
        let would_match_withheld =
            policy.is_some_and(|policy| policy.withheld.keys().any(|other| other.starts_with(id)));
        if is_serverless && !would_match_withheld { format!("{id}*") } else { id.clone() }
    };
    let touched = affected.modifiable(stage_edits).chain(stage_edits.volume_resources());
    touched.filter(|id| policy.is_none_or(|policy| !policy.withheld.contains_key(*id))).map(with_generated).collect()
}
