//! The plan of `sync`.

use serde_json::Value;

use super::draft::{Draft, template_only_change};
use super::field_edits::{set_field, whole_mapping};
use super::proposal::Proposal;
use super::propose::Consent;
use super::volume_writes::draft_volume_changes;
use crate::aws::Instance;
use crate::inspect::{Attached, Deployed, Facts};
use crate::judge::{misstated_keys, swapped_attachments};
use crate::plan::mappings::Mappings;
use crate::plan::model::{Change, Options, Workflow};
use crate::plan::scoped::Scoped;
use crate::problem::{Code, Problem};
use crate::template::{Edit, path, plain_text};
use crate::text::listed;

/// Writes into the template what the volumes and the instances' types really are.
pub fn sync(
    facts: &Facts,
    logical_ids: &[String],
    volumes: Vec<Change>,
    options: Options,
    consent: Consent,
) -> Result<Proposal, Problem> {
    let deployed = &facts.deployed;
    let mut draft = draft_volume_changes(Workflow::Sync, facts, volumes, options)?;
    for (logical_id, instance) in deployed.survey.instances.iter().filter(|(id, _)| logical_ids.contains(id)) {
        record_instance_type(facts, logical_id, instance, &mut draft);
    }
    check_no_volume_resource_is_swapped(deployed)?;
    for attached in logical_ids.iter().flat_map(|id| deployed.survey.attached_to(id)) {
        record_swapped_disk(deployed, &attached, &mut draft);
    }
    draft.into_proposal(facts, consent)
}

fn record_instance_type(facts: &Facts, logical_id: &str, instance: &Instance, draft: &mut Draft) {
    let template = Scoped::of(&facts.deployed);
    let field = path!["Resources", logical_id, "Properties", "InstanceType"];
    let Some(written) = template.text_at(&field) else { return };
    let Some(found) = facts.instances.get(logical_id) else { return };
    let stated = found.settings.resolved(&written);
    let live = instance.property("InstanceType");
    if stated != live && !stated.contains("{{resolve:") {
        let change = template_only_change(logical_id, instance, "InstanceType", live);
        draft.push(change, vec![set_field(&template, field, live.into())]);
    }
}

fn check_no_volume_resource_is_swapped(deployed: &Deployed) -> Result<(), Problem> {
    let swapped = swapped_attachments(deployed);
    if swapped.is_empty() {
        return Ok(());
    }
    let message = "a volume that is a resource of the stack has been swapped, which `sync` cannot record";
    Err(Problem::new(Code::Drift, message)
        .details(swapped.into_iter().map(|(_, sentence)| sentence))
        .hint("Attach the stack's volume again, or import the new one in its place."))
}

/// Corrects what a mapping misstates because its disk has been swapped for another.
fn record_swapped_disk(deployed: &Deployed, attached: &Attached, draft: &mut Draft) {
    let template = Scoped::of(deployed);
    let Attached { logical_id, instance, disk, volume } = attached;
    let Ok(mappings) = Mappings::read(&template, logical_id) else { return };
    let block = mappings.find(&disk.device).and_then(|mapping| mapping.ebs.as_ref());
    let stated = block.map_or(Value::Null, |block| deployed.scope.partial(template.root, template.node(block)));
    let misstated = misstated_keys(deployed, attached, &stated);
    if misstated.is_empty() || deployed.survey.volume_resource(&volume.id).is_some() {
        return;
    }
    // A mapping that is added for the volume's size says all of this too.
    let is_in_the_draft = draft.changes.iter().filter_map(Change::volume).any(|change| change.volume_id == volume.id);
    let are_all_named = mappings.items.iter().all(|mapping| mapping.device.is_some());
    let edits = match block {
        Some(block) => misstated
            .iter()
            .map(|(key, value)| match value {
                Value::Null => Edit::Remove { path: block.join(*key) },
                value => set_field(&template, block.join(*key), value.clone()),
            })
            .collect(),
        None if attached.is_root() && are_all_named && !is_in_the_draft => {
            vec![Edit::Append { path: mappings.list.clone(), value: whole_mapping(attached, &volume.spec) }]
        }
        None => return,
    };
    let values = listed(misstated.iter().map(|(key, value)| format!("{key}: {}", plain_text(value))));
    draft.push(template_only_change(logical_id, instance, &format!("the disk at {}", disk.device), &values), edits);
}
