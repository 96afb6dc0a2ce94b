//! The plan of `add-volume`, and a new disk in any plan.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::choose::live_instance;
use super::draft::Draft;
use super::field_edits::stated_spec;
use super::proposal::Proposal;
use super::propose::Consent;
use crate::aws::{Instance, Volume};
use crate::ebs;
use crate::ebs::device::drive_letters;
use crate::ebs::{Spec, VolumeRole};
use crate::ids::DeviceName;
use crate::inspect::{Attached, Facts};
use crate::plan::checks::check_declared;
use crate::plan::mappings::Mappings;
use crate::plan::model::{Action, Change, NewVolume, Workflow};
use crate::plan::scoped::Scoped;
use crate::problem::{Code, Problem};
use crate::template::{Edit, path};

#[derive(Clone, Debug)]
pub struct DiskRequest {
    /// By default, the first free name.
    pub device: Option<String>,
    pub spec: Spec,
    /// By default, as the root volume is.
    pub encrypted: Option<bool>,
    pub kms_key_id: Option<String>,
    pub snapshot_id: Option<String>,
    pub delete_on_termination: bool,
}

pub fn add_volume(
    facts: &Facts,
    logical_id: &str,
    request: &DiskRequest,
    consent: Consent,
) -> Result<Proposal, Problem> {
    check_declared(facts, logical_id)?;
    let deployed = &facts.deployed;
    let instance = live_instance(&deployed.survey, logical_id)?;
    let template = Scoped::of(deployed);
    let mappings = Mappings::read(&template, logical_id)?;
    let mapped = mappings.items.iter().filter_map(|mapping| mapping.device.as_deref());
    let taken: Vec<_> = instance.disks.iter().map(|disk| disk.device.as_str()).chain(mapped).collect();
    let device = match &request.device {
        Some(device) => device.clone(),
        None => free_device(instance, &taken)?,
    };

    let mut draft = Draft::new(Workflow::AddVolume);
    let disks: Vec<_> = deployed.survey.attached_to(logical_id).collect();
    let is_as_requested = |found: &Attached| found.disk.device == device && found.volume.spec == request.spec;
    let is_already_added = mappings.find(&device).is_some() && disks.iter().any(is_as_requested);
    if is_already_added {
        return draft.into_proposal(facts, consent);
    }
    check_device(&device, logical_id, &taken)?;

    let encrypted_root = disks.iter().find(|found| found.is_root() && found.volume.encrypted);
    let ebs = ebs_block(request, encrypted_root.map(|root| root.volume))?;
    let change = new_volume(&template, logical_id, instance, &device, &ebs)?;
    let mapping = json!({ "DeviceName": device, "Ebs": ebs });
    draft.push(change, vec![Edit::Append { path: mappings.list, value: mapping }]);
    draft.into_proposal(facts, consent)
}

/// The new disk's `Ebs` block. Unless the request says otherwise, the disk is encrypted as the root volume is.
fn ebs_block(request: &DiskRequest, encrypted_root: Option<&Volume>) -> Result<Value, Problem> {
    if request.encrypted == Some(false) && request.kms_key_id.is_some() {
        return Err(Problem::new(Code::Usage, "`--kms-key-id` encrypts the disk, and `--encrypted false` says not to"));
    }
    let mut ebs = stated_spec(&request.spec);
    ebs.insert("DeleteOnTermination".into(), request.delete_on_termination.into());
    if request.encrypted.unwrap_or(encrypted_root.is_some()) || request.kms_key_id.is_some() {
        ebs.insert("Encrypted".into(), true.into());
    }
    let mut key = request.kms_key_id.clone();
    if key.is_none() && request.encrypted.is_none() {
        key = encrypted_root.and_then(|root| root.kms_key_id.clone());
    }
    if let Some(key) = key {
        ebs.insert("KmsKeyId".into(), key.into());
    }
    if let Some(snapshot) = &request.snapshot_id {
        ebs.insert("SnapshotId".into(), snapshot.clone().into());
    }
    Ok(ebs.into())
}

fn free_device(instance: &Instance, taken: &[&str]) -> Result<String, Problem> {
    let prefix = if instance.is_windows { "xvd" } else { "/dev/sd" };
    let mut names = ('f'..='z').map(|letter| format!("{prefix}{letter}"));
    names.find(|name| taken.iter().all(|other| drive_letters(other) != drive_letters(name))).ok_or_else(|| {
        Problem::new(Code::MissingAnswer, "the usual device names are all taken")
            .hint("Name a free one with `--device`.")
    })
}

/// EC2 accepts `/dev/sdf` beside `/dev/xvdf`, and the attachment then hangs.
pub fn check_device(device: &str, logical_id: &str, taken: &[&str]) -> Result<(), Problem> {
    let name = device.strip_prefix("/dev/").unwrap_or(device);
    let letters = name.strip_prefix("xvd").or(name.strip_prefix("sd")).unwrap_or_default();
    if !(1..=2).contains(&letters.len()) || !letters.chars().all(|c| c.is_ascii_lowercase()) {
        return Err(Problem::new(Code::DeviceTaken, format!("\"{device}\" is not a name for a new disk"))
            .hint("Use one like /dev/sdf or xvdf."));
    }
    let Some(other) = taken.iter().find(|other| drive_letters(other) == letters) else { return Ok(()) };
    Err(Problem::new(Code::DeviceTaken, format!("{logical_id} already has {other}, so {device} is not free"))
        .hint("Choose another letter. To change the disk that is there, use `cfn-inplace resize`."))
}

/// The disk that a launch with the block `ebs` would have made.
pub fn new_volume(
    template: &Scoped,
    logical_id: &str,
    instance: &Instance,
    device: &str,
    ebs: &Value,
) -> Result<Change, Problem> {
    let place = format!("{device} of {logical_id}");
    let number = |key| template.number(&ebs[key], &format!("{key} of {place}"));
    let text = |key| template.text(&ebs[key], &format!("{key} of {place}"));
    let flag = |key| Ok::<_, Problem>(text(key)?.map(|text| text.eq_ignore_ascii_case("true")));
    let size_gib = number("VolumeSize")?.ok_or_else(|| {
        Problem::new(Code::Unsupported, format!("the new disk {place} has no VolumeSize"))
            .hint("State its size, even if it comes from a snapshot.")
    })?;
    let volume_type = text("VolumeType")?.unwrap_or("gp2".to_owned());
    let spec = Spec::new(size_gib, &volume_type, number("Iops")?, number("Throughput")?).with_baseline();
    ebs::check(&spec, &spec, VolumeRole::Data)
        .map_err(|problem| problem.detail(format!("The volume is the new disk {place}.")))?;

    let propagates = template.text_at(&path!["Resources", logical_id, "Properties", "PropagateTagsToVolumeOnCreation"]);

    let action = Action::AddVolume(NewVolume {
        device: DeviceName::new(device),
        zone: instance.attributes.get("AvailabilityZone").cloned().unwrap_or_default(),
        encrypted: flag("Encrypted")?.unwrap_or(false),
        kms_key: template
            .id(&ebs["KmsKeyId"], &format!("KmsKeyId of {place}"))?
            .filter(|key| key.known().is_none_or(|key| !key.is_empty())),
        snapshot_id: text("SnapshotId")?.filter(|id| !id.is_empty()),
        delete_on_termination: flag("DeleteOnTermination")?.unwrap_or(true),
        tags: BTreeMap::new(),
        copies_tags: propagates.is_some_and(|flag| flag.eq_ignore_ascii_case("true")),
        spec,
    });
    Ok(Change::new(logical_id, instance, action))
}
