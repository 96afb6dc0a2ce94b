//! The plans of `resize` and `sync`.

use serde_json::Value;

use std::collections::{BTreeMap, BTreeSet};

use super::choose::{Selection, choose_volumes};
use super::propose::{Consent, Draft, Proposal, check_declared, recorded};
use super::writes::{set_field, volume_edits, whole_mapping};
use crate::aws::{InheritedDisk, Modification};
use crate::command::{Command, shell_word};
use crate::ebs;
use crate::ebs::device::looks_like_root;
use crate::ebs::{MAPPING_KEYS, RESOURCE_KEYS, VolumeRequest};
use crate::ids::VolumeId;
use crate::inspect::{Attached, Deployed, Facts, Survey};
use crate::judge::{misstated_keys, swapped_attachments};
use crate::plan::checks::regenerating_owner;
use crate::plan::mappings::Mappings;
use crate::plan::model::{Action, Change, Options, Remarks, VolumeChange, Workflow};
use crate::plan::scoped::Scoped;
use crate::plan::stages::Write;
use crate::problem::{Code, Problem};
use crate::template::{Edit, Path, path, plain_text};
use crate::text::listed;

/// The absolute target of each chosen volume, within EBS's limits.
pub fn volume_changes(survey: &Survey, selection: &Selection, asked: &VolumeRequest) -> Result<Vec<Change>, Problem> {
    let chosen = choose_volumes(survey, selection)?.into_iter();
    chosen
        .map(|(attached, size)| {
            volume_change(survey, &attached, &VolumeRequest { size: size.or(asked.size), ..asked.clone() })
        })
        .collect()
}

pub fn volume_change(survey: &Survey, attached: &Attached, asked: &VolumeRequest) -> Result<Change, Problem> {
    let from = attached.volume.spec.clone();
    let to = from.granting(asked);
    let volume_id = &attached.volume.id;
    let place = format!("The volume is {} of {} ({volume_id}).", attached.disk.device, attached.logical_id);
    if from != to {
        ebs::check(&from, &to, attached.is_root()).map_err(|problem| problem.detail(&place))?;
        if attached.volume.multi_attach && (from.volume_type == "io1" || from.volume_type != to.volume_type) {
            let message = format!("EC2 does not make this change to a Multi-Attach {} volume", from.volume_type);
            let hint =
                "A Multi-Attach io2 volume can change its size and IOPS. For more, copy the data to a new volume.";
            return Err(Problem::new(Code::OutOfLimits, message).detail(place).hint(hint));
        }
    }
    let volume = VolumeChange {
        volume_id: volume_id.clone(),
        device: attached.disk.device.clone(),
        is_root: attached.is_root(),
        resource: survey.volume_resource(volume_id).map(str::to_owned),
        from,
        to,
    };
    Ok(Change::new(attached.logical_id, attached.instance, Action::Volume(volume)))
}

/// The changes of a saved plan, from where each volume is now: where it was, or already at its target.
pub fn retarget(survey: &Survey, approved: &[Change]) -> Result<Vec<Change>, String> {
    let mut changes = approved.to_vec();
    for change in &mut changes {
        let Action::Volume(volume) = &mut change.action else { continue };
        let mut attached = survey.attached().filter(|found| found.instance.id == change.instance_id);
        let live = attached.find(|found| found.volume.id == volume.volume_id);
        let live =
            &live.ok_or(format!("{} is no longer attached to {}.", volume.volume_id, change.instance_id))?.volume.spec;
        if *live != volume.from && *live != volume.to {
            return Err(format!("{} was {}, and is now {live}.", volume.volume_id, volume.from));
        }
        volume.from = live.clone();
    }
    Ok(changes)
}

/// EC2 takes no new modification until the last one is complete.
pub fn check_modifications(changes: &[Change], latest: &BTreeMap<VolumeId, Modification>) -> Result<(), Problem> {
    for volume in changes.iter().filter_map(Change::volume) {
        let Some(running) = latest.get(&volume.volume_id).filter(|found| found.is_under_way()) else { continue };
        if volume.is_real() || !running.is_usable() {
            return Err(Problem::new(
                Code::ModificationUnderWay,
                format!("{} is already being modified", volume.volume_id),
            )
            .detail(format!("It is {} towards {}, and {}% done.", running.state, running.target, running.percent))
            .hint(if running.aims_at(&volume.to) {
                "That is the change that you asked for. Run the command again once the volume is optimizing, which is \
                 usually soon. To watch the modification:"
            } else {
                "EC2 takes the next change once this modification has completed, which can take hours. To watch it:"
            })
            .command(Command::aws("ec2 describe-volumes-modifications").option("--volume-ids", &volume.volume_id)));
        }
    }
    Ok(())
}

pub fn volume_only(survey: &Survey, mut changes: Vec<Change>, options: Options) -> Proposal {
    changes.retain(|change| change.volume().is_some_and(|volume| volume.is_real() || options.grow_filesystem));
    for change in &mut changes {
        if let Action::Volume(volume) = &mut change.action {
            volume.resource = None;
        }
    }
    let owner = regenerating_owner(&survey.stack);
    let advice = match owner {
        Some(owner) => format!(
            "{owner} generates this template. Keep the old values in the cluster's configuration, and do not run \
             `sync`: a change to either would make the next update fail or replace the instance."
        ),
        None => format!(
            "The template keeps the old values, and editing them there would replace the instance. \
             Update the stack later with `cfn-inplace sync --stack {}`.",
            shell_word(&survey.stack.name)
        ),
    };
    let warnings = Vec::from_iter((survey.stack.exists() && !changes.is_empty()).then(|| advice.clone()));
    let remarks = Remarks { warnings, ..Remarks::default() };
    let mut proposal = Draft { changes, options, remarks, ..Draft::new(Workflow::Resize) }.without_stack(survey);
    proposal.plan.owner_advice.extend(owner.map(|_| advice));
    proposal
}

pub fn resize(facts: &Facts, changes: Vec<Change>, options: Options, consent: Consent) -> Result<Proposal, Problem> {
    let mut resize = draft(Workflow::Resize, facts, changes.clone(), options)?;
    resize.remarks.warnings.extend(other_volumes_drift(facts, &changes));
    resize.propose(facts, consent)
}

/// The same instances' other volumes, where they are no longer what the template says.
fn other_volumes_drift(facts: &Facts, changes: &[Change]) -> Vec<String> {
    let survey = &facts.deployed.survey;
    let instances: BTreeSet<_> = changes.iter().map(|change| &change.logical_id).collect();
    let changing: BTreeSet<_> = changes.iter().filter_map(|change| Some(&change.volume()?.volume_id)).collect();
    let others = instances
        .into_iter()
        .flat_map(|id| survey.attached_to(id))
        .filter(|found| !changing.contains(&found.volume.id));
    let others = others.filter_map(|found| volume_change(survey, &found, &VolumeRequest::default()).ok()).collect();
    let drifted = draft(Workflow::Sync, facts, others, Options::default()).map(|sync| sync.changes).unwrap_or_default();
    let warning = |change: &Change| {
        let volume = change.volume()?;
        Some(format!(
            "{} of {} is {}, which the template does not say. `cfn-inplace sync` writes it there.",
            volume.device, change.logical_id, volume.from
        ))
    };
    drifted.iter().filter_map(warning).collect()
}

/// Writes into the template what the volumes and the instances' types really are.
pub fn sync(
    facts: &Facts,
    logical_ids: &[String],
    volumes: Vec<Change>,
    options: Options,
    consent: Consent,
) -> Result<Proposal, Problem> {
    let template = Scoped::of(&facts.deployed);
    let mut draft = draft(Workflow::Sync, facts, volumes, options)?;
    for (logical_id, instance) in facts.deployed.survey.instances.iter().filter(|(id, _)| logical_ids.contains(id)) {
        let field = path!["Resources", logical_id, "Properties", "InstanceType"];
        let live = instance.property("InstanceType");
        let Some((stated, found)) = template.text_at(&field).zip(facts.instances.get(logical_id)) else { continue };
        let stated = found.settings.resolved(&stated);
        if stated != live && !stated.contains("{{resolve:") {
            let change = recorded(logical_id, instance, "InstanceType", live);
            draft.push(change, vec![set_field(&template, field, live.into())]);
        }
    }
    let swapped = swapped_attachments(&facts.deployed);
    if !swapped.is_empty() {
        return Err(Problem::new(
            Code::Drift,
            "a volume that is a resource of the stack has been swapped, which `sync` cannot record",
        )
        .details(swapped.into_iter().map(|(_, sentence)| sentence))
        .hint("Attach the stack's volume again, or import the new one in its place."));
    }
    for attached in logical_ids.iter().flat_map(|id| facts.deployed.survey.attached_to(id)) {
        record_swapped_disk(&facts.deployed, &attached, &mut draft);
    }
    draft.propose(facts, consent)
}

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
    draft.push(recorded(logical_id, instance, &format!("the disk at {}", disk.device), &values), edits);
}

fn draft(workflow: Workflow, facts: &Facts, changes: Vec<Change>, options: Options) -> Result<Draft, Problem> {
    let mut draft = Draft { options, ..Draft::new(workflow) };
    for mut change in changes {
        let write = volume_write(facts, &change, &mut draft.remarks)?;
        if let Action::Volume(volume) = &mut change.action {
            // If the template already says it, an update would do nothing.
            volume.resource.take_if(|_| write.is_none());
        }
        let is_needed = write.is_some() || change.is_direct() || draft.options.grow_filesystem;
        draft.changes.extend(is_needed.then_some(change));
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
    Ok((!edits.is_empty()).then(|| Write::new(change.key(), edits, volume.resource.clone())))
}

fn resource_edits(facts: &Facts, resource: &str, volume: &VolumeChange) -> Result<Vec<Edit>, Problem> {
    check_declared(facts, resource)?;
    let block = (&path!["Resources", resource, "Properties"], RESOURCE_KEYS);
    let default = InheritedDisk { size_gib: None, volume_type: Some("gp2".to_owned()) };
    let (from, to) = (volume.from.settings(), volume.to.settings());
    Ok(volume_edits(&Scoped::of(&facts.deployed), block, (&from, &to), &default))
}

fn mapping_edits(
    facts: &Facts,
    attached: &Attached,
    volume: &VolumeChange,
    remarks: &mut Remarks,
) -> Result<Vec<Edit>, Problem> {
    let (logical_id, device) = (attached.logical_id, &volume.device);
    check_declared(facts, logical_id)?;
    let template = Scoped::of(&facts.deployed);
    let mut mappings = Mappings::read(&template, logical_id)?;
    mappings.name_by_elimination(facts, logical_id);
    if attached.is_root() {
        let others = mappings.items.iter().filter_map(|mapping| mapping.device.as_ref());
        let impostors = others.filter(|name| {
            looks_like_root(name) && mappings.find(device).is_none_or(|root| root.device.as_ref() != Some(name))
        });
        remarks.warnings.extend(impostors.map(|name| {
            format!(
                "The mapping {name} of {logical_id} looks like the root volume, but is a second \
                 disk. The root is {device}, and that is what changes."
            )
        }));
    } else if looks_like_root(device) {
        let root = &attached.instance.root_device;
        remarks.warnings.push(format!(
            "{device} of {logical_id} looks like the root volume, but is a second disk. The root is {root}."
        ));
    }

    let from_launch = facts.instances.get(logical_id).and_then(|found| found.inherited.as_ref());
    let inherited = from_launch.and_then(|disks| disks.get(device));
    let (from, to, implied) = (volume.from.settings(), volume.to.settings(), inherited.cloned().unwrap_or_default());
    let edits_at = |block: &Path| volume_edits(&template, (block, MAPPING_KEYS), (&from, &to), &implied);
    if let Some(block) = mappings.find(device).and_then(|mapping| mapping.ebs.as_ref()) {
        return Ok(edits_at(block));
    }
    if mappings.items.iter().any(|mapping| mapping.device.is_none()) {
        let message = format!("a DeviceName of {logical_id} cannot be worked out, and may be {device}");
        return Err(Problem::new(Code::Unsupported, message)
            .hint("Write that name as a literal and deploy, then run this command again."));
    }
    let launched_with =
        attached.is_root() || from_launch.map_or(attached.disk.delete_on_termination, |_| inherited.is_some());
    if !launched_with || mappings.find(device).is_some() {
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
