//! A volume's target and its edits, from as much of its present settings as the template tells.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::declared::{Declared, Device, Place, is_root_name};
use super::values::Values;
use super::{Disk, needs_a_plan, sharing};
use crate::aws::InheritedDisk;
use crate::ebs::{self, KNOWN_TYPES, Size, Spec, Wish};
use crate::plan::Remarks;
use crate::plan::limits::warn_of_mbr;
use crate::template::mappings::present;
use crate::plan::recipe::Write;
use crate::ebs::{Keys, MAPPING_KEYS, RESOURCE_KEYS};
use crate::plan::writes::{volume_edits};
use crate::problem::{Code, Problem};
use crate::template::{Edit, Path, apply_to_value, path};

/// Stands for a size that is neither known nor changed, when limits are checked. Every type takes it.
const ANY_SIZE: u32 = 1024;
/// Stands for it when performance is carried over to a new type. It gives the baseline.
const USUAL_SIZE: u32 = 100;

/// The arguments of a ModifyVolume. What is absent stays.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Settings {
    pub size_gib: Option<u32>,
    pub volume_type: Option<String>,
    pub iops: Option<u32>,
    pub throughput: Option<u32>,
}

impl Settings {
    /// A new type restates the performance, which would otherwise fall to its baseline.
    pub(super) fn between(from: &Spec, to: &Spec) -> Self {
        let retyped = from.volume_type != to.volume_type;
        Self {
            size_gib: (from.size_gib != to.size_gib).then_some(to.size_gib),
            volume_type: retyped.then(|| to.volume_type.clone()),
            iops: to.iops.filter(|_| retyped || from.iops != to.iops),
            throughput: to.throughput.filter(|_| retyped || from.throughput != to.throughput),
        }
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.size_gib.map(|size| format!("{size} GiB")),
            self.volume_type.clone(),
            self.iops.map(|iops| format!("{iops} IOPS")),
            self.throughput.map(|throughput| format!("{throughput} MiB/s")),
        ];
        f.write_str(&Vec::from_iter(parts.into_iter().flatten()).join(", "))
    }
}

/// One of the places where a volume may be declared.
struct Block<'a> {
    values: &'a Values,
    place: &'a Place,
    path: Path,
    keys: Keys,
}

/// `None` if the template already says what is wished.
pub(super) fn change(
    values: &Values,
    declared: &Declared,
    wish: &Wish,
    parameterize: bool,
    remarks: &mut Remarks,
) -> Result<Option<(Disk, Write)>, Problem> {
    let in_place = matches!(declared.places[..], [Place::Resource(_)]).then(|| declared.logical_id.clone());
    let device = in_place.is_none().then(|| declared.device.clone());
    let mut disk = Disk { logical_id: declared.logical_id.clone(), device, grown_from: None, to: Settings::default() };
    let label = disk.label();
    let is_root = match &disk.device {
        Some(Device::Named(name)) => is_root_name(&name.to_string()),
        device => *device == Some(Device::Root),
    };
    let blocks: Vec<_> = declared.places.iter().map(|place| Block::new(values, place)).collect();
    if wish.size == Some(Size::Gib(0)) {
        return Err(
            Problem::new(Code::OutOfLimits, "a volume cannot have 0 GiB").hint("Give a size above the present one.")
        );
    }
    let mut wish = wish.clone();
    if let Some(relative) = wish.size.filter(|size| !matches!(size, Size::Gib(_))) {
        let present = present_size(&blocks, &label)?;
        (disk.grown_from, wish.size) = (Some(present), Some(Size::Gib(relative.applied_to(present))));
    }

    // A branch for which EC2 would refuse the change cannot be the deployed one of a run that succeeds.
    let (mut possible, mut refusal) = (Vec::new(), None);
    for block in &blocks {
        let (from, to) = block.transition(&wish);
        match check(&from, &to, is_root) {
            Ok(()) => possible.push((block, from, to)),
            Err(problem) => refusal = Some(problem.detail(format!("That is {label}."))),
        }
    }
    // A parameter takes the new value in whichever branch. Text may change only in this stack's.
    let sets_a_parameter = |edit: &Edit| edit.path().find(values.root()).is_some_and(|node| node.get("Ref").is_some());
    let mut all_edits = possible.iter().flat_map(|(block, from, to)| block.edits(from, to));
    if possible.len() > 1 && !parameterize && !all_edits.all(|edit| sets_a_parameter(&edit)) {
        let mut taken = Vec::new();
        for candidate in possible {
            if sharing::is_taken(values, &candidate.0.path)? {
                taken.push(candidate);
            }
        }
        possible = taken;
        possible.sort_by_key(|(block, ..)| !matches!(block.place, Place::Own(_)));
        possible.truncate(1);
    }
    let Some((first, from, to)) = possible.iter().find(|(_, from, to)| from != to) else {
        return refusal.filter(|_| possible.is_empty()).map_or(Ok(None), Err);
    };
    disk.to = Settings::between(from, to);
    let likely = first.spec(|node| values.likely(node));
    remarks.warnings.extend(warn_of_mbr(&disk.logical_id, likely.size_gib, to.size_gib).filter(|_| is_root));
    if to.size_gib > 0 && likely.size_gib > to.size_gib {
        remarks.warnings.push(format!(
            "By the template's Defaults {label} has {} GiB, and a volume cannot shrink. The runbook checks its real size first.",
            likely.size_gib
        ));
    }
    if disk.to.volume_type.is_some() && (from.volume_type.is_empty() || from.size_gib == 0) {
        remarks.notes.push(format!(
            "The present settings of {label} are not all known, so check that {} is enough. `--iops` and `--throughput` set more.",
            disk.to
        ));
    }

    // Every branch must state the one ModifyVolume that is sent.
    let sent = Wish { iops: disk.to.iops.or(wish.iops), throughput: disk.to.throughput.or(wish.throughput), ..wish };
    let mut edits = Vec::new();
    for (block, ..) in &possible {
        let (from, to) = block.transition(&sent);
        let own = block.edits(&from, &to);
        if matches!(block.place, Place::Own(_) | Place::Resource(_)) {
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
            "A condition chooses among the mappings for {label}, so each is edited. `--parameter` can decide it."
        ));
    }
    if *first.place == Place::Outside
        && values.root()["Resources"][&disk.logical_id]["Properties"].get("LaunchTemplate").is_some()
    {
        remarks.warnings.push(format!(
            "The new mapping overrides any that the launch template has for {label}. Copy its other settings, such as \
             Encrypted, into the mapping in `import` and `restore`, or a later replacement may lack them."
        ));
    }
    Ok(Some((disk, Write::new(label, edits, in_place))))
}

/// The size that a relative one adds to.
fn present_size(blocks: &[Block], label: &str) -> Result<u32, Problem> {
    let mut sizes = Vec::new();
    for block in blocks {
        block.field(0).into_iter().for_each(|node| block.values.rely_on(node));
        sizes.push(block.spec(|node| block.values.likely(node)).size_gib);
    }
    sizes.dedup();
    match sizes[..] {
        [size] if size > 0 => Ok(size),
        _ => Err(needs_a_plan(Code::MissingAnswer, format!("the template does not tell the present size of {label}"))
            .hint("Or give `--size` as an absolute number, or what the size depends on with `--parameter`.")),
    }
}

/// Refuses what is beyond the limits whatever the unknown settings are.
fn check(from: &Spec, to: &Spec, is_root: bool) -> Result<(), Problem> {
    if from == to {
        return Ok(());
    }
    let as_type = |volume_type: &str| {
        let size_gib = if to.size_gib == 0 && from.size_gib == 0 { ANY_SIZE } else { to.size_gib };
        ebs::check(from, &Spec { size_gib, volume_type: volume_type.to_owned(), ..to.clone() }, is_root)
    };
    if !to.volume_type.is_empty() {
        as_type(&to.volume_type)
    } else if KNOWN_TYPES.iter().any(|kind| as_type(kind).is_ok()) {
        Ok(())
    } else {
        as_type("gp3")
    }
}

impl<'a> Block<'a> {
    fn new(values: &'a Values, place: &'a Place) -> Self {
        let (path, keys) = match place {
            Place::Own(path) | Place::Launch(path) => (path.clone(), MAPPING_KEYS),
            Place::Resource(id) => (path!["Resources", id, "Properties"], RESOURCE_KEYS),
            // No template has this section, so every field is absent.
            Place::Outside => (path!["Outside"], MAPPING_KEYS),
        };
        Self { values, place, path, keys }
    }

    fn field(&self, position: usize) -> Option<&'a Value> {
        present(self.values.root(), &self.path.join(*self.keys.get(position)?))
    }

    /// The settings as `evaluate` has them. A size that is not known is 0, and such a type is empty.
    fn spec(&self, evaluate: impl Fn(&Value) -> Option<String>) -> Spec {
        let text = |position| self.field(position).and_then(&evaluate).filter(|text| !text.contains("{{resolve:"));
        let number = |position| text(position).and_then(|text| text.trim().parse().ok());
        let is_default = matches!(self.place, Place::Resource(_)) && self.field(1).is_none();
        let volume_type = if is_default { "gp2".to_owned() } else { text(1).unwrap_or_default() };
        let (size_gib, mut iops, mut throughput) = (number(0).unwrap_or(0), number(2), number(3));
        if volume_type.is_empty() {
            return Spec { size_gib, volume_type, iops, throughput };
        }
        if volume_type == "gp3" {
            iops = iops.or(self.field(2).is_none().then_some(0)).map(|iops| iops.max(3000));
            throughput = throughput.or(self.field(3).is_none().then_some(125));
        }
        Spec::new(size_gib, &volume_type, iops, throughput)
    }

    /// The settings before and after `wish`, whose size is absolute.
    fn transition(&self, wish: &Wish) -> (Spec, Spec) {
        let from = self.spec(|node| self.values.known(node));
        let mut to = from.granting(wish);
        if from.volume_type != to.volume_type {
            let mut likely = self.spec(|node| self.values.likely(node));
            if likely.size_gib == 0 {
                likely.size_gib = if to.size_gib == 0 { USUAL_SIZE } else { to.size_gib };
            }
            if likely.volume_type.is_empty() && likely.iops.is_none() {
                likely.volume_type = "gp2".to_owned();
            }
            let Spec { iops, throughput, .. } = likely.granting(wish);
            to = Spec { iops, throughput, ..to };
        }
        (from, to)
    }

    fn edits(&self, from: &Spec, to: &Spec) -> Vec<Edit> {
        let values = self.values;
        let mut edits = volume_edits(
            (values.root(), values.given()),
            (&self.path, self.keys),
            (from, to),
            &InheritedDisk::default(),
        );
        // What is not known stands as 0 or empty, and is never written.
        let changing = Settings::between(from, to);
        let changes = [changing.size_gib.is_some(), changing.volume_type.is_some()];
        for (key, _) in self.keys.into_iter().zip(changes).filter(|(_, changes)| !changes) {
            edits.retain(|edit| !edit.path().starts_with(&self.path.join(key)));
        }
        for field in self.keys.map(|key| self.path.join(key)) {
            let in_branch = edits.iter().any(|edit| edit.path().starts_with(&field) && *edit.path() != field);
            field.find(values.root()).filter(|_| in_branch).into_iter().for_each(|node| values.rely_on_given(node));
        }
        edits
    }

    /// Gives the instance a mapping of its own: this whole block, after `edits`.
    fn overriding(&self, declared: &Declared, edits: &[Edit]) -> Result<Vec<Edit>, Problem> {
        let root = self.values.root();
        let edited = apply_to_value(root, edits).map_err(|error| Problem::new(Code::BadTemplate, error.to_string()))?;
        let mapping = json!({ "DeviceName": declared.name, "Ebs": self.path.find(&edited) });
        let lists = self.values.mappings(&path!["Resources", &declared.logical_id, "Properties"]).places;
        Ok(lists.into_iter().map(|path| Edit::Append { path, value: mapping.clone() }).collect())
    }
}
