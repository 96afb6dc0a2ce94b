//! Where the template states a volume: in its `AWS::EC2::Volume`, in a mapping of its instance, or nowhere.

use super::draft::Draft;
use super::field_edits::{volume_edits, whole_mapping};
use crate::aws::InheritedDisk;
use crate::ebs::device::looks_like_root;
use crate::ebs::{MAPPING_KEYS, RESOURCE_KEYS};
use crate::inspect::{Attached, Deployed, Facts, Survey};
use crate::plan::checks::check_declared;
use crate::plan::mappings::Mappings;
use crate::plan::model::{Action, Change, Options, Remarks, VolumeChange, Workflow};
use crate::plan::scoped::Scoped;
use crate::plan::stages::Write;
use crate::problem::{Code, Problem};
use crate::template::{Edit, Path, path};

/// A draft with each of `changes` that leaves something to do, and the writes that state them.
pub fn draft_volume_changes(
    workflow: Workflow,
    facts: &Facts,
    changes: Vec<Change>,
    options: Options,
) -> Result<Draft, Problem> {
    let mut draft = Draft { options, ..Draft::new(workflow) };
    for mut change in changes {
        let write = volume_write(facts, &change, &mut draft.remarks)?;
        // If the template already states the target, an update of the volume resource would do nothing.
        if write.is_none()
            && let Action::Volume(volume) = &mut change.action
        {
            volume.resource = None;
        }
        if write.is_some() || change.is_direct() || draft.options.grow_filesystem {
            draft.changes.push(change);
        }
        draft.writes.extend(write);
    }
    Ok(draft)
}

/// What the template must say of a volume's change, unless it says so already or has no place for it.
pub fn volume_write(facts: &Facts, change: &Change, remarks: &mut Remarks) -> Result<Option<Write>, Problem> {
    let Some(volume) = change.volume() else { return Ok(None) };
    let attached =
        facts.deployed.survey.attached_to(&change.logical_id).find(|found| found.volume.id == volume.volume_id);
    let edits = match (&volume.resource, attached) {
        (Some(resource), _) => resource_edits(facts, resource, volume)?,
        (None, Some(attached)) => mapping_edits(facts, &attached, volume, remarks)?,
        (None, None) => Vec::new(),
    };
    if edits.is_empty() {
        return Ok(None);
    }
    Ok(Some(Write::new(change.key(), edits, volume.resource.clone())))
}

fn resource_edits(facts: &Facts, resource: &str, volume: &VolumeChange) -> Result<Vec<Edit>, Problem> {
    check_declared(facts, resource)?;
    let block = path!["Resources", resource, "Properties"];
    let default = InheritedDisk { size_gib: None, volume_type: Some("gp2".to_owned()) };
    let from = volume.from.settings();
    let to = volume.to.settings();
    Ok(volume_edits(&Scoped::of(&facts.deployed), (&block, RESOURCE_KEYS), (&from, &to), &default))
}

fn mapping_edits(
    facts: &Facts,
    attached: &Attached,
    volume: &VolumeChange,
    remarks: &mut Remarks,
) -> Result<Vec<Edit>, Problem> {
    let logical_id = attached.logical_id;
    let device = &volume.device;
    check_declared(facts, logical_id)?;
    let template = Scoped::of(&facts.deployed);
    let mut mappings = Mappings::read(&template, logical_id)?;
    mappings.name_by_elimination(facts, logical_id);
    warn_of_false_roots(attached, device, &mappings, remarks);

    let launch_disks = facts.instances.get(logical_id).and_then(|found| found.inherited.as_ref());
    let inherited = launch_disks.and_then(|disks| disks.get(device));
    let implied = inherited.cloned().unwrap_or_default();
    let from = volume.from.settings();
    let to = volume.to.settings();
    let edits_at = |block: &Path| volume_edits(&template, (block, MAPPING_KEYS), (&from, &to), &implied);
    if let Some(block) = mappings.find(device).and_then(|mapping| mapping.ebs.as_ref()) {
        return Ok(edits_at(block));
    }
    if mappings.items.iter().any(|mapping| mapping.device.is_none()) {
        let message = format!("a DeviceName of {logical_id} cannot be worked out, and may be {device}");
        return Err(Problem::new(Code::Unsupported, message)
            .hint("Write that name as a literal and deploy, then run this command again."));
    }
    let is_from_launch = match launch_disks {
        Some(_) => attached.is_root() || inherited.is_some(),
        // The AMI's disks are not known. A volume that is attached later is by default not deleted with the instance.
        None => attached.is_root() || attached.disk.delete_on_termination,
    };
    if !is_from_launch || mappings.find(device).is_some() {
        if volume.is_real() {
            check_belongs_to_no_other_stack(attached, &facts.deployed.survey)?;
            let id = &volume.volume_id;
            remarks.notes.push(format!("The template does not declare {device} ({id}), so it needs no edit."));
        }
        return Ok(Vec::new());
    }
    // A mapping is added only if an empty `Ebs` block would need an edit.
    if edits_at(&mappings.list.join("absent")).is_empty() {
        return Ok(Vec::new());
    }
    remarks
        .notes
        .push(format!("{device} comes from the AMI or a launch template, so {logical_id} gets a mapping of its own."));
    Ok(vec![Edit::Append { path: mappings.list.clone(), value: whole_mapping(attached, &volume.to) }])
}

/// Warns of a second disk whose name is a usual one for a root volume.
fn warn_of_false_roots(attached: &Attached, device: &str, mappings: &Mappings, remarks: &mut Remarks) {
    let logical_id = attached.logical_id;
    if attached.is_root() {
        let root_name = mappings.find(device).and_then(|root| root.device.as_ref());
        for name in mappings.items.iter().filter_map(|mapping| mapping.device.as_ref()) {
            if looks_like_root(name) && root_name != Some(name) {
                remarks.warnings.push(format!(
                    "The mapping {name} of {logical_id} looks like the root volume, but is a second \
                     disk. The root is {device}, and that is what changes."
                ));
            }
        }
    } else if looks_like_root(device) {
        let root = &attached.instance.root_device;
        remarks.warnings.push(format!(
            "{device} of {logical_id} looks like the root volume, but is a second disk. The root is {root}."
        ));
    }
}

fn check_belongs_to_no_other_stack(attached: &Attached, survey: &Survey) -> Result<(), Problem> {
    let owner = attached.volume.tags.get("aws:cloudformation:stack-name");
    let Some(other) = owner.filter(|name| **name != survey.stack.name) else { return Ok(()) };
    Err(Problem::new(Code::Unsupported, format!("{} belongs to the stack \"{other}\"", attached.volume.id))
        .hint("Change its AWS::EC2::Volume in that stack. CloudFormation does that in place."))
}

/// The size that the template gives a volume, if it declares one that can be worked out.
pub fn declared_size(deployed: &Deployed, attached: &Attached) -> Option<u32> {
    let template = Scoped::of(deployed);
    let field = match deployed.survey.volume_resource(&attached.volume.id) {
        Some(resource) => path!["Resources", resource, "Properties", "Size"],
        None => {
            let mappings = Mappings::read(&template, attached.logical_id).ok()?;
            mappings.find(&attached.disk.device)?.ebs.as_ref()?.join("VolumeSize")
        }
    };
    template.text_at(&field)?.parse().ok()
}
