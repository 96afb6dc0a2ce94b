//! The plan of `resize`.

use std::collections::BTreeSet;

use super::draft::Draft;
use super::proposal::Proposal;
use super::propose::Consent;
use super::volume_changes::volume_change;
use super::volume_writes::draft_volume_changes;
use crate::command::shell_word;
use crate::ebs::VolumeRequest;
use crate::inspect::{Facts, Survey};
use crate::plan::checks::{has_unlisted_disks, regenerating_owner};
use crate::plan::model::{Action, Change, Options, Workflow};
use crate::problem::Problem;
use crate::template::Template;
use crate::text::listed;

pub fn resize(facts: &Facts, changes: Vec<Change>, options: Options, consent: Consent) -> Result<Proposal, Problem> {
    let mut draft = draft_volume_changes(Workflow::Resize, facts, changes.clone(), options)?;
    draft.remarks.warnings.extend(warn_of_other_drifted_volumes(facts, &changes));
    draft.into_proposal(facts, consent)
}

/// The plan that modifies the volumes and leaves the stack as it is. The stack's `template` only improves the advice.
pub fn volume_only(
    survey: &Survey,
    template: Option<&Template>,
    mut changes: Vec<Change>,
    options: Options,
) -> Proposal {
    let reason_not_to_sync = reason_not_to_sync(survey, template, &changes);
    changes.retain(|change| change.volume().is_some_and(|volume| volume.is_real() || options.grow_filesystem));
    for change in &mut changes {
        if let Action::Volume(volume) = &mut change.action {
            volume.resource = None;
        }
    }
    let advice = match &reason_not_to_sync {
        Some(reason) => reason.clone(),
        None => format!(
            "The template keeps the old values, and editing them there would replace the instance. \
             Update the stack later with `cfn-inplace sync --stack {}`.",
            shell_word(&survey.stack.name)
        ),
    };
    let mut draft = Draft { changes, options, ..Draft::new(Workflow::Resize) };
    if survey.stack.exists() && !draft.changes.is_empty() {
        draft.remarks.warnings.push(advice);
    }
    let mut proposal = draft.without_stack(survey);
    proposal.plan.owner_advice.extend(reason_not_to_sync);
    proposal
}

/// Why the template must keep its old values for good, if it must.
fn reason_not_to_sync(survey: &Survey, template: Option<&Template>, changes: &[Change]) -> Option<String> {
    if let Some(owner) = regenerating_owner(&survey.stack) {
        return Some(format!(
            "{owner} generates this template. Keep the old values in the cluster's configuration, and do not run \
             `sync`: a change to either would make the next update fail or replace the instance."
        ));
    }
    let root = template?.value();
    let scope = survey.scope(root);
    let needs_unsafe_import = |change: &&Change| match survey.instances.get(&change.logical_id) {
        Some(instance) => change.is_direct() && has_unlisted_disks(root, &scope, &change.logical_id, instance, 0),
        None => false,
    };
    let stuck =
        listed(BTreeSet::from_iter(changes.iter().filter(needs_unsafe_import).map(|change| &change.logical_id)));
    if stuck.is_empty() {
        return None;
    }
    Some(format!(
        "Keep the old values in the BlockDeviceMappings of {stuck}: editing them would replace the instance. `sync` \
         cannot update them, since Volumes does not list every data disk. An AWS::EC2::Volume can be edited and \
         deployed as usual, and `sync --resource` updates any other instance."
    ))
}

/// A warning for each other volume of the same instances that is not what the template says.
fn warn_of_other_drifted_volumes(facts: &Facts, changes: &[Change]) -> Vec<String> {
    let survey = &facts.deployed.survey;
    let instances: BTreeSet<_> = changes.iter().map(|change| &change.logical_id).collect();
    let changing: BTreeSet<_> = changes.iter().filter_map(Change::volume).map(|volume| &volume.volume_id).collect();
    let mut others = Vec::new();
    for attached in instances.into_iter().flat_map(|id| survey.attached_to(id)) {
        if !changing.contains(&attached.volume.id) {
            others.extend(volume_change(survey, &attached, &VolumeRequest::default()).ok());
        }
    }
    // The draft of a `sync` keeps just the volumes that need an edit.
    let Ok(sync) = draft_volume_changes(Workflow::Sync, facts, others, Options::default()) else { return Vec::new() };
    let warning = |change: &Change| {
        let volume = change.volume()?;
        Some(format!(
            "{} of {} is {}, which the template does not say. `cfn-inplace sync` writes it there.",
            volume.device, change.logical_id, volume.from
        ))
    };
    sync.changes.iter().filter_map(warning).collect()
}
