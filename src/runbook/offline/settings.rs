//! A volume's target and its edits, from as much of its present settings as the template tells.

use super::block::{Block, USUAL_SIZE};
use super::declared::{Declaration, Declared};
use super::request::{RenderRequest, VolumeTarget, needs_a_plan};
use super::sharing;
use super::values::OfflineValues;
use crate::ebs;
use crate::ebs::{KNOWN_TYPES, Settings, Size, VolumeRequest, VolumeRole};
use crate::ids::ChangeKey;
use crate::plan::{Remarks, Write, warn_of_mbr};
use crate::problem::{Code, Problem};
use crate::template::Edit;

/// Every type takes this size, so limits are checked with it where the size is neither known nor changed.
const ANY_SIZE: u32 = 1024;

/// A block that may be the deployed one, with the volume's settings before and after the change.
struct BlockChange<'a> {
    block: &'a Block<'a>,
    from: Settings,
    to: Settings,
}

/// `None` if the template already says what is asked. `size` is the one that was given beside the volume's name.
pub fn change(
    values: &OfflineValues,
    declared: &Declared,
    size: Option<Size>,
    request: &RenderRequest,
    remarks: &mut Remarks,
) -> Result<Option<(VolumeTarget, Write)>, Problem> {
    let is_resource = matches!(declared.places[..], [Declaration::Resource(_)]);
    let device = if is_resource { None } else { Some(declared.device.clone()) };
    let mut disk =
        VolumeTarget { logical_id: declared.logical_id.clone(), device, grown_from: None, to: Settings::default() };
    let label = disk.label();
    let blocks: Vec<_> = declared.places.iter().map(|place| Block::new(values, place)).collect();
    let mut asked = VolumeRequest { size: size.or(request.asked.size), ..request.asked.clone() };
    if asked.size == Some(Size::Gib(0)) {
        return Err(
            Problem::new(Code::OutOfLimits, "a volume cannot have 0 GiB").hint("Give a size above the present one.")
        );
    }
    if let Some(relative @ (Size::PlusGib(_) | Size::PlusPercent(_))) = asked.size {
        let present = present_size(&blocks, &label)?;
        disk.grown_from = Some(present);
        asked.size = Some(Size::Gib(relative.applied_to(present)));
    }

    let changes = blocks_to_edit(values, &blocks, &asked, &disk, request)?;
    let Some(first) = changes.iter().find(|change| change.from != change.to) else { return Ok(None) };
    disk.to = Settings::between(&first.from, &first.to);
    remark_on_target(&disk, first, remarks);

    // Every branch must state the one ModifyVolume that is sent.
    let sent = VolumeRequest {
        iops: disk.to.iops.or(asked.iops),
        throughput: disk.to.throughput.or(asked.throughput),
        ..asked
    };
    let edits = stating_edits(declared, &changes, &sent, remarks)?;
    if changes.len() > 1 {
        remarks.notes.push(format!(
            "A condition chooses among the mappings for {label}, so each is edited. `--parameter` can decide the \
             condition."
        ));
    }
    warn_of_overridden_launch_template(values, &disk, first.block, remarks);
    let volume_resource = if is_resource { Some(declared.logical_id.clone()) } else { None };
    Ok(Some((disk, Write::new(ChangeKey::new(label), edits, volume_resource))))
}

/// The size that a relative one adds to.
fn present_size(blocks: &[Block], label: &str) -> Result<u32, Problem> {
    let mut sizes = Vec::new();
    for block in blocks {
        block.rely_on_size();
        sizes.push(block.likely_settings().size_gib);
    }
    sizes.dedup();
    match sizes[..] {
        [Some(size)] => Ok(size),
        _ => Err(needs_a_plan(Code::MissingAnswer, format!("the template does not tell the present size of {label}"))
            .hint("Or give `--size` as an absolute number, or what the size depends on with `--parameter`.")),
    }
}

/// Every block that may be the deployed one, or only this stack's block where an edit must stay in one branch.
fn blocks_to_edit<'a>(
    values: &OfflineValues,
    blocks: &'a [Block<'a>],
    asked: &VolumeRequest,
    disk: &VolumeTarget,
    request: &RenderRequest,
) -> Result<Vec<BlockChange<'a>>, Problem> {
    let label = disk.label();
    // A branch for which EC2 would refuse the change cannot be the deployed one of a run that succeeds.
    let mut possible = Vec::new();
    let mut refusal = None;
    for block in blocks {
        let (from, to) = block.transition(asked);
        match check_limits(disk, &from, &to) {
            Ok(()) => possible.push(BlockChange { block, from, to }),
            Err(problem) => refusal = Some(problem.detail(format!("The volume is {label}."))),
        }
    }
    if possible.is_empty() {
        return refusal.map_or(Ok(possible), Err);
    }

    // A parameter can take the new value whichever branch is deployed. A literal may change only in this stack's.
    let needs_one_branch = !request.parameterize && !sets_only_parameters(values, &possible);
    // A launch template's mapping is copied to the instance, and only one can be.
    let is_copied = possible.iter().any(|change| matches!(change.block.place, Declaration::Launch(_)));
    if !needs_one_branch && !is_copied {
        return Ok(possible);
    }
    let mut taken = Vec::new();
    for change in possible {
        if sharing::is_taken(values, &change.block.path)? {
            taken.push(change);
        }
    }
    if is_copied && taken.len() > 1 {
        return Err(needs_a_plan(Code::MissingAnswer, format!("several launch templates may give {label}")));
    }
    if taken.is_empty() {
        return Err(sharing::only_in_other_branches(values, &label, refusal));
    }
    taken.truncate(1);
    Ok(taken)
}

fn sets_only_parameters(values: &OfflineValues, changes: &[BlockChange]) -> bool {
    let mut edits = changes.iter().flat_map(|change| change.block.edits(&change.from, &change.to));
    edits.all(|edit| edit.path().find(values.root()).is_some_and(|node| node.get("Ref").is_some()))
}

/// Refuses what is beyond the limits whatever the unknown settings are.
fn check_limits(disk: &VolumeTarget, from: &Settings, to: &Settings) -> Result<(), Problem> {
    let as_type = |volume_type: &str| {
        let to = to.assuming(ANY_SIZE, volume_type);
        ebs::check(
            &from.assuming(to.size_gib, volume_type),
            &to,
            if disk.is_root() { VolumeRole::Root } else { VolumeRole::Data },
        )
    };
    if from == to || KNOWN_TYPES.iter().any(|kind| as_type(kind).is_ok()) { Ok(()) } else { as_type("gp3") }
}

/// Says what may be wrong with the target, since the volume's real settings are not known.
fn remark_on_target(disk: &VolumeTarget, change: &BlockChange, remarks: &mut Remarks) {
    let label = disk.label();
    let likely_size = change.block.likely_settings().size_gib;
    if let Some(target) = change.to.size_gib {
        if disk.is_root() {
            remarks.warnings.extend(warn_of_mbr(&disk.logical_id, likely_size.unwrap_or(USUAL_SIZE), target));
        }
        if let Some(likely) = likely_size
            && likely > target
        {
            remarks.warnings.push(format!(
                "By the template's Defaults {label} has {likely} GiB, and a volume cannot shrink. The runbook checks \
                 its real size first."
            ));
        }
    }
    if disk.to.volume_type.is_some() && (change.from.volume_type.is_none() || change.from.size_gib.is_none()) {
        remarks.notes.push(format!(
            "The present settings of {label} are not all known, so check that {} is enough. `--iops` and \
             `--throughput` set more.",
            disk.to
        ));
    }
}

/// The edits with which the template states the modification that is `sent`.
fn stating_edits(
    declared: &Declared,
    changes: &[BlockChange],
    sent: &VolumeRequest,
    remarks: &mut Remarks,
) -> Result<Vec<Edit>, Problem> {
    let mut edits = Vec::new();
    for BlockChange { block, .. } in changes {
        let (from, to) = block.transition(sent);
        let in_block = block.edits(&from, &to);
        match block.place {
            Declaration::Own(_) | Declaration::Resource(_) => edits.extend(in_block),
            Declaration::Launch(_) | Declaration::Outside => {
                let new_mapping = block.overriding(declared, &in_block)?;
                remarks.notes.push(format!(
                    "{} comes from the AMI or a launch template, so {} gets a mapping of its own.",
                    declared.device, declared.logical_id
                ));
                return Ok(new_mapping);
            }
        }
    }
    Ok(edits)
}

fn warn_of_overridden_launch_template(
    values: &OfflineValues,
    disk: &VolumeTarget,
    block: &Block,
    remarks: &mut Remarks,
) {
    let properties = &values.root()["Resources"][&disk.logical_id]["Properties"];
    if *block.place == Declaration::Outside && properties.get("LaunchTemplate").is_some() {
        remarks.warnings.push(format!(
            "The new mapping overrides any that the launch template has for {}. Copy its other settings, such as \
             Encrypted, into the mapping in `import` and `restore`, or a later replacement may lack them.",
            disk.label()
        ));
    }
}
