//! A volume's target and its edits, from as much of its present settings as the template tells.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::declared::{Declaration, Declared, Device, is_root_name};
use super::request::{Request, VolumeTarget, needs_a_plan};
use super::sharing;
use super::values::Values;
use crate::aws::InheritedDisk;
use crate::ebs;
use crate::ebs::{
    KNOWN_TYPES, Keys, MAPPING_KEYS, RESOURCE_KEYS, Settings, Size, VolumeRequest, takes_iops, takes_throughput,
};
use crate::ids::ChangeKey;
use crate::plan::{Remarks, Scoped, Write, volume_edits, warn_of_mbr};
use crate::problem::{Code, Problem};
use crate::template::mappings::present;
use crate::template::{Edit, Path, apply_to_value, path};

/// Every type takes this size, so limits are checked with it where the size is neither known nor changed.
const ANY_SIZE: u32 = 1024;
/// Performance is carried over to a new type as if a volume of unknown size had this one. It gives the baseline.
const USUAL_SIZE: u32 = 100;

/// One of the places where a volume may be declared.
struct Block<'a> {
    values: &'a Values,
    place: &'a Declaration,
    /// The template, or an empty block for a volume that the template does not declare.
    root: &'a Value,
    path: Path,
    keys: Keys,
}

/// `None` if the template already says what is asked. `size` is the one that was given beside the volume's name.
pub fn change(
    values: &Values,
    declared: &Declared,
    size: Option<Size>,
    request: &Request,
    remarks: &mut Remarks,
) -> Result<Option<(VolumeTarget, Write)>, Problem> {
    let volume_resource =
        matches!(declared.places[..], [Declaration::Resource(_)]).then(|| declared.logical_id.clone());
    let device = volume_resource.is_none().then(|| declared.device.clone());
    let mut disk =
        VolumeTarget { logical_id: declared.logical_id.clone(), device, grown_from: None, to: Settings::default() };
    let label = disk.label();
    let is_root = match &disk.device {
        Some(Device::Named(name)) => is_root_name(&name.to_string()),
        device => *device == Some(Device::Root),
    };
    let blocks: Vec<_> = declared.places.iter().map(|place| Block::new(values, place)).collect();
    let mut asked = VolumeRequest { size: size.or(request.asked.size), ..request.asked.clone() };
    if asked.size == Some(Size::Gib(0)) {
        return Err(
            Problem::new(Code::OutOfLimits, "a volume cannot have 0 GiB").hint("Give a size above the present one.")
        );
    }
    if let Some(relative) = asked.size.filter(|size| !matches!(size, Size::Gib(_))) {
        let present = present_size(&blocks, &label)?;
        (disk.grown_from, asked.size) = (Some(present), Some(Size::Gib(relative.applied_to(present))));
    }

    // A branch for which EC2 would refuse the change cannot be the deployed one of a run that succeeds.
    let (mut possible, mut refusal) = (Vec::new(), None);
    for block in &blocks {
        let (from, to) = block.transition(&asked);
        match check(&from, &to, is_root) {
            Ok(()) => possible.push((block, from, to)),
            Err(problem) => refusal = Some(problem.detail(format!("The volume is {label}."))),
        }
    }
    // A parameter can take the new value whichever branch is deployed. A literal may change only in this stack's.
    let sets_a_parameter = |edit: &Edit| edit.path().find(values.root()).is_some_and(|node| node.get("Ref").is_some());
    let mut all_edits = possible.iter().flat_map(|(block, from, to)| block.edits(from, to));
    let needs_one_branch = !request.parameterize && !all_edits.all(|edit| sets_a_parameter(&edit));
    // A launch template's mapping is copied to the instance, and only one can be.
    let is_copied = possible.iter().any(|(block, ..)| matches!(block.place, Declaration::Launch(_)));
    if !possible.is_empty() && (needs_one_branch || is_copied) {
        let mut taken = Vec::new();
        for candidate in possible {
            if sharing::is_taken(values, &candidate.0.path)? {
                taken.push(candidate);
            }
        }
        if is_copied && taken.len() > 1 {
            return Err(needs_a_plan(Code::MissingAnswer, format!("several launch templates may give {label}")));
        }
        if taken.is_empty() {
            return Err(sharing::only_in_other_branches(values, &label, refusal));
        }
        possible = taken;
        possible.truncate(1);
    }
    let Some((first, from, to)) = possible.iter().find(|(_, from, to)| from != to) else {
        return refusal.filter(|_| possible.is_empty()).map_or(Ok(None), Err);
    };
    disk.to = Settings::between(from, to);
    let likely_size = first.settings(|node| values.likely(node)).size_gib;
    if let Some(target) = to.size_gib {
        remarks
            .warnings
            .extend(warn_of_mbr(&disk.logical_id, likely_size.unwrap_or(USUAL_SIZE), target).filter(|_| is_root));
        if let Some(likely) = likely_size.filter(|likely| *likely > target) {
            remarks.warnings.push(format!(
                "By the template's Defaults {label} has {likely} GiB, and a volume cannot shrink. The runbook checks its real size first."
            ));
        }
    }
    if disk.to.volume_type.is_some() && (from.volume_type.is_none() || from.size_gib.is_none()) {
        remarks.notes.push(format!(
            "The present settings of {label} are not all known, so check that {} is enough. `--iops` and `--throughput` set more.",
            disk.to
        ));
    }

    // Every branch must state the one ModifyVolume that is sent.
    let sent = VolumeRequest {
        iops: disk.to.iops.or(asked.iops),
        throughput: disk.to.throughput.or(asked.throughput),
        ..asked
    };
    let mut edits = Vec::new();
    for (block, ..) in &possible {
        let (from, to) = block.transition(&sent);
        let own = block.edits(&from, &to);
        if matches!(block.place, Declaration::Own(_) | Declaration::Resource(_)) {
            edits.extend(own);
        } else {
            edits = block.overriding(declared, &own)?;
            remarks.notes.push(format!(
                "{} comes from the AMI or a launch template, so {} gets a mapping of its own.",
                declared.device, declared.logical_id
            ));
            break;
        }
    }
    if possible.len() > 1 {
        remarks.notes.push(format!(
            "A condition chooses among the mappings for {label}, so each is edited. `--parameter` can decide the \
             condition."
        ));
    }
    if *first.place == Declaration::Outside
        && values.root()["Resources"][&disk.logical_id]["Properties"].get("LaunchTemplate").is_some()
    {
        remarks.warnings.push(format!(
            "The new mapping overrides any that the launch template has for {label}. Copy its other settings, such as \
             Encrypted, into the mapping in `import` and `restore`, or a later replacement may lack them."
        ));
    }
    Ok(Some((disk, Write::new(ChangeKey::new(label), edits, volume_resource))))
}

/// The size that a relative one adds to.
fn present_size(blocks: &[Block], label: &str) -> Result<u32, Problem> {
    let mut sizes = Vec::new();
    for block in blocks {
        block.fields()[0].into_iter().for_each(|node| block.values.rely_on(node));
        sizes.push(block.settings(|node| block.values.likely(node)).size_gib);
    }
    sizes.dedup();
    match sizes[..] {
        [Some(size)] => Ok(size),
        _ => Err(needs_a_plan(Code::MissingAnswer, format!("the template does not tell the present size of {label}"))
            .hint("Or give `--size` as an absolute number, or what the size depends on with `--parameter`.")),
    }
}

/// Refuses what is beyond the limits whatever the unknown settings are.
fn check(from: &Settings, to: &Settings, is_root: bool) -> Result<(), Problem> {
    let as_type = |volume_type: &str| {
        let to = to.assuming(ANY_SIZE, volume_type);
        ebs::check(&from.assuming(to.size_gib, volume_type), &to, is_root)
    };
    if from == to || KNOWN_TYPES.iter().any(|kind| as_type(kind).is_ok()) { Ok(()) } else { as_type("gp3") }
}

impl<'a> Block<'a> {
    fn new(values: &'a Values, place: &'a Declaration) -> Self {
        static EMPTY: LazyLock<Value> = LazyLock::new(|| json!({}));
        let (root, path, keys) = match place {
            Declaration::Own(path) | Declaration::Launch(path) => (values.root(), path.clone(), MAPPING_KEYS),
            Declaration::Resource(id) => (values.root(), path!["Resources", id, "Properties"], RESOURCE_KEYS),
            Declaration::Outside => (&*EMPTY, Path::default(), MAPPING_KEYS),
        };
        Self { values, place, root, path, keys }
    }

    /// The nodes of size, type, IOPS and throughput.
    fn fields(&self) -> [Option<&'a Value>; 4] {
        self.keys.map(|key| present(self.root, &self.path.join(key)))
    }

    /// The settings that `evaluate` can work out.
    fn settings(&self, evaluate: impl Fn(&Value) -> Option<String>) -> Settings {
        let text = |node: Option<&Value>| node.and_then(&evaluate).filter(|text| !text.contains("{{resolve:"));
        let number = |node| text(node).and_then(|text| text.trim().parse::<u32>().ok());
        let [size, volume_type, iops, throughput] = self.fields();
        let is_gp2_by_default = matches!(self.place, Declaration::Resource(_)) && volume_type.is_none();
        let volume_type = if is_gp2_by_default { Some("gp2".to_owned()) } else { text(volume_type) };
        let (iops, throughput) = match volume_type.as_deref() {
            None => (number(iops), number(throughput)),
            Some("gp3") => (
                iops.map_or(Some(3000), |_| Some(number(iops)?.max(3000))),
                throughput.map_or(Some(125), |_| number(throughput)),
            ),
            Some(kind) => {
                (number(iops).filter(|_| takes_iops(kind)), number(throughput).filter(|_| takes_throughput(kind)))
            }
        };
        Settings { size_gib: number(size), volume_type, iops, throughput }
    }

    /// The settings before and after `asked`, whose size is absolute.
    fn transition(&self, asked: &VolumeRequest) -> (Settings, Settings) {
        let from = self.settings(|node| self.values.known(node));
        let size_gib = asked.size.map(|size| size.applied_to(0)).or(from.size_gib);
        let volume_type = asked.volume_type.clone().or(from.volume_type.clone());
        let (iops, throughput) = match volume_type.as_ref().filter(|_| volume_type != from.volume_type) {
            None => (from.iops, from.throughput),
            Some(new_type) => {
                let likely = self.settings(|node| self.values.likely(node));
                let usual_type = if likely.iops.is_some() { "gp3" } else { "gp2" };
                let spec = likely.assuming(size_gib.unwrap_or(USUAL_SIZE), usual_type);
                if likely.volume_type == volume_type {
                    (likely.iops, likely.throughput)
                } else {
                    spec.performance_as(new_type, size_gib.unwrap_or(spec.size_gib), asked)
                }
            }
        };
        let (iops, throughput) = (asked.iops.or(iops), asked.throughput.or(throughput));
        (from, Settings { size_gib, volume_type, iops, throughput })
    }

    /// The edits to the block.
    fn edits(&self, from: &Settings, to: &Settings) -> Vec<Edit> {
        let Self { values, root, path, .. } = self;
        let template = Scoped { root, scope: values.given() };
        let edits = volume_edits(&template, (path, self.keys), (from, to), &InheritedDisk::default());
        for field in self.keys.map(|key| path.join(key)) {
            let in_branch = edits.iter().any(|edit| edit.path().starts_with(&field) && *edit.path() != field);
            field.find(root).filter(|_| in_branch).into_iter().for_each(|node| values.rely_on_given(node));
        }
        edits
    }

    /// Gives the instance a mapping of its own: this whole block, after `edits`.
    fn overriding(&self, declared: &Declared, edits: &[Edit]) -> Result<Vec<Edit>, Problem> {
        let edited =
            apply_to_value(self.root, edits).map_err(|error| Problem::new(Code::BadTemplate, error.to_string()))?;
        let mapping = json!({ "DeviceName": declared.name, "Ebs": self.path.find(&edited) });
        let lists = self.values.mappings(&path!["Resources", &declared.logical_id, "Properties"]).places;
        Ok(lists.into_iter().map(|path| Edit::Append { path, value: mapping.clone() }).collect())
    }
}
