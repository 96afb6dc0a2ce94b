//! Changes to `BlockDeviceMappings`. A change set calls them all `Conditional`, and all but one replace the instance.

use serde_json::Value;

use super::comparison::{Comparison, Pair};
use super::finding::{Finding, Rule, Verdict};
use super::symbol::{known_text, show};
use crate::ebs::Spec;
use crate::plan::mappings::{looks_like_root, match_device};
use crate::problem::shell_word;
use crate::template::{Path, differences, path};

const MAPPINGS: &str = "BlockDeviceMappings";
const CONDITIONAL: &str = "The change set says only `Replacement: Conditional`.";
/// The fields that ModifyVolume can change, and the flags that give them.
pub const MODIFIABLE: [(&str, &str); 4] =
    [("VolumeSize", "--size"), ("VolumeType", "--type"), ("Iops", "--iops"), ("Throughput", "--throughput")];

/// One mapping, and its path within the properties.
pub struct Disk<'a> {
    pub path: Path,
    pub mapping: &'a Value,
}

/// Every mapping of `properties`, in both branches of an undecided `Fn::If`.
pub fn disks(properties: &Value) -> Vec<Disk<'_>> {
    fn visit<'a>(node: &'a Value, path: Path, found: &mut Vec<Disk<'a>>) {
        match node {
            Value::Array(items) => items.iter().enumerate().for_each(|(n, item)| visit(item, path.join(n), found)),
            _ if node.get("DeviceName").is_some() => found.push(Disk { path, mapping: node }),
            _ => node.get("Fn::If").into_iter().for_each(|branches| visit(branches, path.join("Fn::If"), found)),
        }
    }
    let mut found = Vec::new();
    visit(&properties[MAPPINGS], path![MAPPINGS], &mut found);
    found
}

/// A volume's own value for one of the `MODIFIABLE` fields, if its type has one.
pub fn live_field(spec: &Spec, field: &str) -> Option<String> {
    match field {
        "VolumeSize" => Some(spec.size_gib.to_string()),
        "VolumeType" => Some(spec.volume_type.clone()),
        "Iops" => spec.iops.map(|iops| iops.to_string()),
        _ => spec.throughput.map(|throughput| throughput.to_string()),
    }
}

fn forget_delete_on_termination(node: &mut Value) {
    match node {
        Value::Array(items) => items.iter_mut().for_each(forget_delete_on_termination),
        Value::Object(map) => {
            map.shift_remove("DeleteOnTermination");
            map.values_mut().for_each(forget_delete_on_termination);
        }
        _ => {}
    }
}

impl<'a> Comparison<'a> {
    pub fn check_disks(&mut self, pair: &mut Pair) {
        for side in [&mut pair.before, &mut pair.after] {
            side.get_mut(MAPPINGS).into_iter().for_each(forget_delete_on_termination);
        }
        if !pair.differs(MAPPINGS) {
            return;
        }
        let (mut before, mut findings) = (disks(&pair.before), Vec::new());
        for disk in disks(&pair.after) {
            let device = &disk.mapping["DeviceName"];
            match before.iter().position(|old| old.mapping["DeviceName"] == *device).map(|at| before.remove(at)) {
                Some(old) => findings.extend(self.edited_disk(pair.id, old.mapping, &disk)),
                None => findings.push(self.added_disk(pair.id, &disk)),
            }
        }
        for gone in before {
            let message = format!("The mapping {} is removed.", show(&gone.mapping["DeviceName"]));
            findings.push(self.finding(Rule::DiskRemoved, Verdict::Replaces, pair.id, &path![MAPPINGS], message));
        }
        if findings.is_empty() {
            let message = "The mappings change their order, or what decides between them.".to_owned();
            findings.push(self.finding(Rule::MappingChanged, Verdict::Replaces, pair.id, &path![MAPPINGS], message));
        }
        self.checked.findings.extend(findings.into_iter().map(|finding| finding.detail(CONDITIONAL)));
    }

    fn edited_disk(&mut self, id: &str, old: &Value, disk: &Disk) -> Option<Finding> {
        let mut fields: Vec<Path> = differences(old, disk.mapping)
            .iter()
            .map(|path| (0..2).map_while(|n| path.key(n)).fold(Path::default(), |field, key| field.join(key)))
            .collect();
        fields.dedup();
        let is_modifiable = |field: &Path| MODIFIABLE.iter().any(|(name, _)| field.key(1) == Some(name));
        let lasting = fields.iter().find(|field| !is_modifiable(field));
        let place = |field: &Path| Path::from([disk.path.segments(), field.segments()].concat());
        let property = place(lasting.or(fields.first())?);

        let mappings = Pair { id, before: old.clone(), after: disk.mapping.clone() };
        let changes: Vec<_> = fields.iter().map(|field| mappings.describe(field)).collect();
        let message = format!("On {}, {}", show(&disk.mapping["DeviceName"]), changes.join(" "));
        let code = if lasting.is_some() { Rule::MappingChanged } else { Rule::VolumeChanged };
        let mut causes: Vec<_> = fields.iter().flat_map(|field| self.causes(id, &place(field))).collect();
        causes.dedup();
        let finding = self.finding(code, Verdict::Replaces, id, &property, message).details(causes);
        Some(if lasting.is_some() { finding } else { self.with_resize(finding, &old["Ebs"], disk) })
    }

    fn added_disk(&mut self, id: &str, disk: &Disk) -> Finding {
        let (device, ebs) = (&disk.mapping["DeviceName"], &disk.mapping["Ebs"]);
        let is_there = match self.instance(id) {
            Some(_) => self.live_volume(id, device).is_some(),
            None => known_text(device).is_some_and(looks_like_root),
        };
        if is_there && ebs.is_object() {
            let message = format!("{}, which the instance has already, gets a mapping.", show(device));
            let finding = self.finding(Rule::VolumeChanged, Verdict::Replaces, id, &disk.path, message);
            return self.with_resize(finding, &Value::Null, disk);
        }
        let message = format!("The mapping {} is added.", show(device));
        if ebs.is_null() {
            return self.finding(Rule::MappingChanged, Verdict::Replaces, id, &disk.path, message);
        }
        let by_flags = known_text(device).zip(known_text(&ebs["VolumeSize"])).and_then(|(device, _)| {
            // The flags could not say the rest.
            let is_plain = ebs.as_object()?.keys().all(|key| MODIFIABLE.iter().any(|(name, _)| name == key));
            Some(self.command("add-volume", &volume_flags(id, device, &Value::Null, ebs).filter(|_| is_plain)?))
        });
        let commands = self.apply_command(id, &disk.path).into_iter().chain(by_flags);
        self.finding(Rule::DiskAdded, Verdict::Replaces, id, &disk.path, message).commands(commands)
    }

    fn with_resize(&mut self, finding: Finding, old: &Value, disk: &Disk) -> Finding {
        let (id, device, ebs) = (finding.resource.clone(), &disk.mapping["DeviceName"], &disk.mapping["Ebs"]);
        let live = self.live_volume(&id, device);
        let size = |ebs: &Value| known_text(&ebs["VolumeSize"])?.parse::<u32>().ok();
        if let Some((now, wanted)) = live.map(|spec| spec.size_gib).or(size(old)).zip(size(ebs))
            && wanted < now
        {
            let remedy = "Keep the size. To get a smaller disk, copy the data to a new volume.";
            return finding.detail(format!("A volume of {now} GiB cannot shrink in place.")).remedy(remedy);
        }
        let agrees = |spec: &Spec| {
            let stated = MODIFIABLE.iter().filter_map(|(field, _)| Some((ebs.get(field)?, live_field(spec, field)?)));
            stated.into_iter().all(|(stated, live)| *stated == live)
        };
        let by_flags = match live.is_some_and(agrees) {
            true => Some(self.command("sync", "")),
            false => known_text(device)
                .and_then(|device| Some(self.command("resize", &volume_flags(&id, device, old, ebs)?))),
        };
        finding.commands(self.apply_command(&id, &disk.path).into_iter().chain(by_flags))
    }

    pub fn live_volume(&self, id: &str, device: &Value) -> Option<&'a Spec> {
        let disk = match_device(&self.instance(id)?.disks, |disk| Some(&disk.device), known_text(device)?)?;
        Some(&self.live?.deployed.survey.volumes.get(&disk.volume_id)?.spec)
    }
}

/// The flags for the fields in which `new` differs from `old`, if there are any and all are known.
fn volume_flags(id: &str, device: &str, old: &Value, new: &Value) -> Option<String> {
    let changed = MODIFIABLE.iter().filter(|(field, _)| old[field] != new[field] && !new[field].is_null());
    let flags = changed.map(|(field, flag)| Some(format!(" {flag} {}", shell_word(known_text(&new[field])?))));
    let flags = flags.collect::<Option<String>>().filter(|flags| !flags.is_empty())?;
    Some(format!(" --resource {} --device {}{flags}", shell_word(id), shell_word(device)))
}
