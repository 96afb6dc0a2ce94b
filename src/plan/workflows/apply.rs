//! The plan of `apply`: the changes that lie between the deployed template and an edited one.

use std::collections::BTreeMap;

use serde_json::Value;

use super::add_volume::{check_device, new_volume};
use super::groups::{group_change, group_edits, group_list, interface_at};
use super::ids::{Ids, live_instance};
use super::mappings::Mappings;
use super::propose::{Consent, Draft, Proposal, check_declared};
use super::resize::{volume_change, volume_write};
use super::writes::plain_text;
use crate::diff::{Assumption, Comparison, Deployment, Difference, IMPORTED_PROPERTIES, Input, Kind, WrittenEdits};
use crate::ebs::device::match_device;
use crate::ebs::{Keys, MAPPING_KEYS, RESOURCE_KEYS, Size, Spec, Wish, takes_iops, takes_throughput};
use crate::inspect::{Attached, Facts};
use crate::plan::checks::check_template;
use crate::plan::model::{Action, Change, Options, RecordedProperty, Workflow};
use crate::plan::stages::{TargetTemplate, Write, edited, new_values, other_differences};
use crate::problem::{Code, Problem};
use crate::schema::VOLUME;
use crate::template::symbol::Text;
use crate::template::{Edit, Path, Template, differences, path};

const ENTRY_KEYS: [&str; 4] = ["DeviceName", "Ebs", "NoDevice", "VirtualName"];
const EBS_KEYS: [&str; 8] =
    ["DeleteOnTermination", "Encrypted", "Iops", "KmsKeyId", "SnapshotId", "Throughput", "VolumeSize", "VolumeType"];

/// The deployed template with the additions, and the wanted one, each with its values.
struct Sides<'a> {
    facts: &'a Facts,
    old: Ids<'a>,
    new: Ids<'a>,
    edits: WrittenEdits<'a>,
}

pub fn apply(
    facts: &Facts,
    new: &Template,
    given: &BTreeMap<String, String>,
    options: Options,
    consent: Consent,
) -> Result<Proposal, Problem> {
    check_template(new)?;
    let original = &facts.deployed.template;
    let values = new_values(&facts.deployed, new.value(), given)?;
    let mut scope = facts.deployed.scope.clone();
    scope.parameters.extend(values.clone());
    let before = Deployment::new(Input::of(&facts.deployed), facts.deployed.scope.clone());
    let after = Deployment::new(Input { given: values, ..Input::new(new.clone(), None) }, scope);
    let edits = WrittenEdits::new(&before, &after);
    let others = edits.others();
    if !others.is_empty() {
        return Err(other_differences(others));
    }
    let comparison = Comparison::new(&before, &after, Some(&facts.deployed.survey), Assumption::Likely);
    comparison.beyond_apply().try_for_each(refuse)?;
    let wanted = TargetTemplate::new(&before, &after, &edits);

    // From here on the additions count as deployed, so that what they refer to is frozen too.
    let mut facts = facts.clone();
    facts.deployed.template = edited(original, &wanted.additions)?;
    facts.deployed.scope.parameters.extend(wanted.new_parameters.clone());
    let sides = Sides {
        facts: &facts,
        old: Ids { root: facts.deployed.root(), scope: &facts.deployed.scope },
        new: Ids { root: new.value(), scope: &after.scope },
        edits,
    };

    let mut draft = Draft { options, wanted: Some((wanted, original.clone())), ..Draft::new(Workflow::Apply) };
    for logical_id in facts.deployed.survey.instances.keys() {
        let properties = path!["Resources", logical_id, "Properties"];
        for property in IMPORTED_PROPERTIES.into_iter().filter(|name| sides.edits.touches(&properties.join(*name))) {
            check_declared(&facts, logical_id)?;
            let before = draft.writes.len();
            if property == "BlockDeviceMappings" {
                sides.disks(logical_id, &mut draft)?
            } else {
                sides.groups(logical_id, property, &mut draft)?
            }
            if draft.writes.len() == before {
                let action = Action::Record(RecordedProperty {
                    property: property.to_owned(),
                    value: "as the new template says".to_owned(),
                });
                let change = Change {
                    logical_id: logical_id.clone(),
                    instance_id: live_instance(&facts, logical_id)?.id.clone(),
                    action,
                };
                draft.push(change, Vec::new());
            }
        }
    }
    for (resource, found) in facts.deployed.survey.resources.iter().filter(|(_, found)| found.kind == VOLUME) {
        let block = path!["Resources", resource, "Properties"];
        if RESOURCE_KEYS.iter().any(|key| sides.edits.touches(&block.join(*key))) {
            let attached = facts.deployed.survey.attached().find(|attached| attached.volume.id == found.physical_id);
            let attached = attached.ok_or_else(|| {
                other_differences(vec![format!("{resource}, which none of the stack's instances has attached")])
            })?;
            sides.volume(&attached, (Some(&block), &block), RESOURCE_KEYS, &mut draft)?;
        }
    }
    if draft.writes.iter().all(|write| write.volume_resource.is_some())
        && draft.target.as_ref().is_some_and(|(wanted, _)| !wanted.created.is_empty())
    {
        return Err(other_differences(vec!["new resources that no live instance uses".to_owned()]));
    }
    draft.propose(&facts, consent)
}

/// Words a difference that `apply` cannot deploy.
fn refuse(Difference { resource, property, kind }: &Difference) -> Result<(), Problem> {
    let name = |device: &Value| Text::parse(&plain_text(device)).to_string();
    let removal = |device| {
        Problem::new(Code::DiskRemoved, format!("the new template removes the disk {} from {resource}", name(device)))
            .hint("This tool never detaches or deletes a disk. Keep that mapping.")
    };
    let places = match kind {
        Kind::DiskRemoved(device) => return Err(removal(device)),
        Kind::Volume(edit) if edit.after.get("Ebs").is_none() && edit.before.get("Ebs").is_some() => {
            return Err(removal(&edit.after["DeviceName"]));
        }
        // For a shrink this is empty, and the volume's limits say more.
        Kind::Volume(edit) => {
            let device = name(&edit.after["DeviceName"]);
            check_keys(&edit.after, &ENTRY_KEYS, &device)?;
            check_keys(&edit.after["Ebs"], &EBS_KEYS, &device)?;
            let keys = edit.unreachable.iter().filter_map(|field| field.key(1).or(field.key(0)));
            keys.map(|key| format!("{key} of {device} on {resource}")).collect()
        }
        Kind::DeleteOnTermination(device) => vec![format!("DeleteOnTermination of {} on {resource}", name(device))],
        Kind::DiskAdded(mapping) => {
            vec![format!("the mapping {} of {resource}, which is no attached EBS volume", name(&mapping["DeviceName"]))]
        }
        _ => vec![path!["Resources", resource, "Properties"].extended(property).to_string()],
    };
    if places.is_empty() { Ok(()) } else { Err(other_differences(places)) }
}

/// Only the import would refuse a misspelt key, and by then the instance is out of its stack.
fn check_keys(block: &Value, known: &[&str], device: &str) -> Result<(), Problem> {
    match block.as_object().into_iter().flatten().find(|(key, _)| !known.contains(&key.as_str())) {
        None => Ok(()),
        Some((key, _)) => {
            Err(Problem::new(Code::BadTemplate, format!("the mapping {device} has the unknown key {key}"))
                .hint(format!("Use these there: {}.", known.join(", "))))
        }
    }
}

impl Sides<'_> {
    fn disks(&self, logical_id: &str, draft: &mut Draft) -> Result<(), Problem> {
        let instance = live_instance(self.facts, logical_id)?;
        let properties = path!["Resources", logical_id, "Properties"];
        let old = Mappings::read(self.old.root, self.old.scope, &properties)?;
        let new = Mappings::read(self.new.root, self.new.scope, &properties)?;
        let unnamed = || {
            Problem::new(Code::Unsupported, format!("a DeviceName of {logical_id} cannot be worked out"))
                .hint("Write it as a literal.")
        };
        if old.items.iter().any(|mapping| mapping.device.is_none()) {
            return Err(unnamed());
        }
        let live: Vec<_> = self.facts.deployed.survey.attached_to(logical_id).collect();
        let mut taken: Vec<&str> = instance.disks.iter().map(|disk| disk.device.as_str()).collect();
        for mapping in &new.items {
            let device = mapping.device.as_ref().ok_or_else(unnamed)?;
            let before = old.find(device);
            let entry = |side: &Ids, path: &Path| path.find(side.root).cloned().unwrap_or_default();
            let same = before.is_some_and(|before| {
                differences(&entry(&self.old, &before.path), &entry(&self.new, &mapping.path)).is_empty()
            });
            if !same {
                check_keys(&entry(&self.new, &mapping.path), &ENTRY_KEYS, device)?;
                mapping.ebs.iter().try_for_each(|block| check_keys(&entry(&self.new, block), &EBS_KEYS, device))?;
            }
            let attached = match_device(&live, |found| Some(&found.disk.device), device);
            match (&mapping.ebs, attached) {
                (Some(block), Some(attached)) => {
                    let earlier = before.and_then(|before| before.ebs.as_ref());
                    self.volume(attached, (earlier, block), MAPPING_KEYS, draft)?;
                }
                _ if same => {}
                (Some(block), None) if before.is_none() => {
                    check_device(device, logical_id, taken.iter().copied())?;
                    taken.push(device);
                    let change = new_volume(&self.new, logical_id, instance, device, &entry(&self.new, block))?;
                    draft.push(
                        change,
                        vec![Edit::Append { path: old.list.clone(), value: entry(&self.new, &mapping.path) }],
                    );
                }
                _ => {
                    return Err(other_differences(vec![format!(
                        "the mapping {device} of {logical_id}, which is no attached EBS volume"
                    )]));
                }
            }
        }
        Ok(())
    }

    /// The settings whose stated value differs between the two blocks are what the user wishes for.
    fn volume(
        &self,
        attached: &Attached,
        (earlier, block): (Option<&Path>, &Path),
        keys: Keys,
        draft: &mut Draft,
    ) -> Result<(), Problem> {
        let edited_node = |key: &str| {
            let before = earlier.and_then(|earlier| earlier.join(key).find(self.old.root)).unwrap_or(&Value::Null);
            let after = block.join(key).find(self.new.root).unwrap_or(&Value::Null);
            let (then, now) = (self.old.scope.text(self.old.root, before), self.new.scope.text(self.new.root, after));
            (then != now || now.is_none() && !differences(before, after).is_empty()).then_some(after)
        };
        let what = |key: &str| format!("{key} of {} on {}", attached.disk.device, attached.logical_id);
        let [size, volume_type, iops, throughput] = keys;
        let volume_type =
            edited_node(volume_type).map(|node| self.new.text(node, &what(volume_type))).transpose()?.flatten();
        // A new type takes the performance that the template states, whether or not that was edited.
        let stated = |key: &str| {
            edited_node(key).or(block.join(key).find(self.new.root).filter(|_| volume_type.is_some() && key != size))
        };
        let number = |key: &str| {
            Ok::<_, Problem>(stated(key).map(|node| self.new.number(node, &what(key))).transpose()?.flatten())
        };
        let final_type = volume_type.as_ref().unwrap_or(&attached.volume.spec.volume_type);
        // A setting that is taken out is what a launch would give it. Only gp3's performance is known to be that.
        let is_dropped = |key: &str| {
            edited_node(key).is_some_and(|node| self.new.scope.eval(self.new.root, node) == Some(Value::Null))
        };
        let mut unstated = [size, keys[1]].into_iter().chain(final_type.starts_with("io").then_some(iops));
        if let Some(key) = unstated.find(|key| is_dropped(key)) {
            return Err(Problem::new(Code::Unsupported, format!("the new template no longer states {}", what(key)))
                .hint("State the value that the volume should have."));
        }
        let baseline = Spec::new(attached.volume.spec.size_gib, final_type, None, None).with_baseline();
        let wish = Wish {
            size: number(size)?.map(Size::Gib),
            iops: number(iops)?.or(baseline.iops.filter(|_| is_dropped(iops))).filter(|_| takes_iops(final_type)),
            throughput: (number(throughput)?.or(baseline.throughput.filter(|_| is_dropped(throughput))))
                .filter(|_| takes_throughput(final_type)),
            volume_type,
        };
        if wish == Wish::default() && keys == MAPPING_KEYS {
            return Ok(());
        }
        let change = volume_change(&self.facts.deployed.survey, attached, &wish)?;
        let write = volume_write(self.facts, &change, &mut draft.remarks)?;
        let volume_resource = change.volume().and_then(|volume| volume.resource.clone());
        if volume_resource.is_some() != (keys == RESOURCE_KEYS) {
            return Err(other_differences(vec![format!(
                "a mapping for {}, which is an AWS::EC2::Volume",
                attached.disk.device
            )]));
        }
        draft.writes.push(write.unwrap_or(Write::new(change.key(), Vec::new(), volume_resource)));
        draft.changes.push(change);
        Ok(())
    }

    fn groups(&self, logical_id: &str, property: &str, draft: &mut Draft) -> Result<(), Problem> {
        let instance = live_instance(self.facts, logical_id)?;
        let mut is_explained = false;
        for index in instance.interfaces.iter().map(|interface| interface.device_index) {
            let (Ok(old), Ok(new)) =
                (group_list(&self.old, logical_id, index), group_list(&self.new, logical_id, index))
            else {
                continue;
            };
            let stated =
                |side: &Ids, list: &Path| side.list(list.find(side.root).unwrap_or(&Value::Null), &list.to_string());
            if !self.edits.touches(&new) && old == new {
                continue;
            }
            is_explained |= new.key(3) == Some(property);
            let to: Vec<_> = stated(&self.new, &new)?.into_iter().flatten().collect();
            let change = group_change(logical_id, instance, interface_at(instance, logical_id, index)?, to.clone())?;
            if draft.changes.iter().all(|other| other.key() != change.key()) {
                draft.push(change, group_edits(&self.old, &old, &to)?);
            }
        }
        let unexplained = format!("{property} of {logical_id}, which is not where its interface got its groups");
        if is_explained { Ok(()) } else { Err(other_differences(vec![unexplained])) }
    }
}
