//! The plan of `apply`: the changes that lie between the deployed template and an edited one.

use serde_json::Value;

use super::add_volume::{check_device, new_volume};
use super::choose::live_instance;
use super::groups::{group_change, group_edits, group_list, interface_at};
use super::propose::{Consent, Draft, Proposal, check_declared, recorded};
use super::resize::{volume_change, volume_write};
use super::writes::set_field;
use crate::aws::Instance;
use crate::ebs::device::match_device;
use crate::ebs::{Keys, MAPPING_KEYS, RESOURCE_KEYS, Size, Spec, VolumeRequest, takes_iops, takes_throughput};
use crate::inspect::{Attached, Deployed, Facts, Survey};
use crate::judge::{
    Assumption, Comparison, Deployment, Difference, IMPORTED_PROPERTIES, Kind, WrittenEdits, is_network_respelled,
};
use crate::plan::checks::check_template;
use crate::plan::mappings::Mappings;
use crate::plan::model::{Action, Change, DeletionChange, Id, Options, Workflow};
use crate::plan::scoped::Scoped;
use crate::plan::stages::{TargetTemplate, Write, edited, member, new_values, other_differences};
use crate::problem::{Code, Problem};
use crate::schema::{NESTED_STACK, VOLUME};
use crate::secret::Secrets;
use crate::template::symbol::Text;
use crate::template::{Edit, Path, Template, differences, path, plain_text};

const ENTRY_KEYS: [&str; 4] = ["DeviceName", "Ebs", "NoDevice", "VirtualName"];
const EBS_KEYS: [&str; 8] =
    ["DeleteOnTermination", "Encrypted", "Iops", "KmsKeyId", "SnapshotId", "Throughput", "VolumeSize", "VolumeType"];

/// The deployed template with the additions, and the edited one.
struct Versions<'a> {
    facts: &'a Facts,
    old: Scoped<'a>,
    new: Scoped<'a>,
    edits: WrittenEdits<'a>,
}

/// How far the edits of a template go.
pub enum EditReach {
    /// One run on this stack makes them all, and ends with the user's own text.
    OwnInstances,
    /// Each place that such a run cannot carry, in words. There is none if only nested stacks may have changed.
    Further(Vec<String>),
}

pub fn reach_of_edits(deployed: &Deployed, new: &Template, given: &Secrets) -> Result<EditReach, Problem> {
    let values = new_values(deployed, new.value(), given)?;
    let [before, after] = Deployment::edited(deployed, new.clone(), values);
    let edits = WrittenEdits::new(&before, &after);
    let mut others = edits.others();
    let survey = &deployed.survey;
    let comparison = Comparison::new(&before, &after, Some(survey), Assumption::InPlace);
    if let Err(problem) = comparison.beyond_apply().try_for_each(refuse) {
        if others.is_empty() && problem.code != Code::OtherDifferences {
            return Err(problem);
        }
        if others.is_empty() {
            others = problem.details;
        }
    }
    let has_children = survey.resources.values().any(|resource| resource.kind == NESTED_STACK);
    if others.is_empty() && (!has_children || !edited_places(survey, &edits).is_empty()) {
        return Ok(EditReach::OwnInstances);
    }
    Ok(EditReach::Further(others))
}

/// The properties that a run can change, and that `edits` touch.
fn edited_places(survey: &Survey, edits: &WrittenEdits) -> Vec<Path> {
    let mut places = Vec::new();
    for (id, resource) in &survey.resources {
        let names: &[&str] = match resource.kind.as_str() {
            VOLUME => &RESOURCE_KEYS,
            _ if survey.instances.contains_key(id) => &IMPORTED_PROPERTIES,
            _ => &[],
        };
        places.extend(names.iter().map(|name| path!["Resources", id, "Properties", *name]));
    }
    places.retain(|place| edits.touches(place));
    places
}

/// For edits whose reach is `OwnInstances`.
pub fn apply(
    facts: &Facts,
    new: &Template,
    given: &Secrets,
    options: Options,
    consent: Consent,
) -> Result<Proposal, Problem> {
    check_template(new)?;
    let values = new_values(&facts.deployed, new.value(), given)?;
    let [before, after] = Deployment::edited(&facts.deployed, new.clone(), values);
    let edits = WrittenEdits::new(&before, &after);
    let mut target = TargetTemplate::new(&before, &after, edits.needed.clone());
    let users = target.changed_parameters.keys().map(|name| (name.clone(), edits.volumes_using(name)));
    target.volume_parameters = users.filter(|(_, volumes)| !volumes.is_empty()).collect();

    let places = edited_places(&facts.deployed.survey, &edits);
    reach(facts, [&before, &after], target, &places, Draft { options, ..Draft::new(Workflow::Apply) }, consent)
}

/// The plan that ends with `target`, the template of `after`. `places` are the properties that it edits in place.
pub fn reach(
    facts: &Facts,
    [before, after]: [&Deployment; 2],
    target: TargetTemplate,
    places: &[Path],
    mut draft: Draft,
    consent: Consent,
) -> Result<Proposal, Problem> {
    // From here on the additions count as deployed, so that what they refer to is frozen too.
    let (original, mut facts) = (&facts.deployed.template, facts.clone());
    facts.deployed.template = edited(original, &target.preparations())?;
    facts.deployed.scope.parameters.extend(target.new_parameters.clone());
    let versions = Versions {
        facts: &facts,
        old: Scoped::of(&facts.deployed),
        new: Scoped { root: after.written(), scope: &after.scope },
        edits: WrittenEdits::new(before, after),
    };
    let survey = &facts.deployed.survey;
    let creates_resources = !target.created.is_empty();
    draft.target = Some((target, original.clone()));
    let edited_members = || places.iter().filter_map(member);
    for (logical_id, property) in edited_members().filter(|(id, _)| survey.instances.contains_key(*id)) {
        check_declared(&facts, logical_id)?;
        let instance = live_instance(survey, logical_id)?;
        let earlier_writes = draft.writes.len();
        let [old, new] =
            [before, after].map(|side| side.scope.partial(side.root(), &side.resource(logical_id)["Properties"]));
        match property {
            "NetworkInterfaces" | "SecurityGroupIds" if is_network_respelled(&old, &new) => {}
            "BlockDeviceMappings" => versions.disks(logical_id, instance, &mut draft)?,
            "SecurityGroupIds" if edited_members().any(|other| other == (logical_id, "SecurityGroups")) => continue,
            "NetworkInterfaces" | "SecurityGroupIds" => versions.groups(logical_id, instance, property, &mut draft)?,
            "SecurityGroups" => versions.groups_by_id(logical_id, instance, &mut draft)?,
            _ => {}
        }
        if draft.writes.len() == earlier_writes {
            draft.push(recorded(logical_id, instance, property, "as the new template says"), Vec::new());
        }
    }
    let volumes = survey.resources.iter().filter(|(_, found)| found.kind == VOLUME);
    for (resource, found) in volumes.filter(|(resource, _)| edited_members().any(|(id, _)| id == *resource)) {
        let block = path!["Resources", resource, "Properties"];
        let attached = survey.attached().find(|attached| attached.volume.id == found.physical_id);
        let attached = attached.ok_or_else(|| {
            other_differences(vec![format!("{resource}, which none of the stack's instances has attached")])
        })?;
        versions.volume(&attached, (Some(&block), &block), RESOURCE_KEYS, &mut draft)?;
    }
    if creates_resources && draft.writes.iter().all(|write| write.volume_resource.is_some()) {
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
        // A shrink has no unreachable field. It passes here, and `volume_change` refuses it in its own words.
        Kind::Volume(edit) => {
            let device = name(&edit.after["DeviceName"]);
            check_keys(&edit.after, &ENTRY_KEYS, &device)?;
            check_keys(&edit.after["Ebs"], &EBS_KEYS, &device)?;
            let keys = edit.unreachable.iter().filter_map(|field| field.key(1).or(field.key(0)));
            keys.map(|key| format!("{key} of {device} on {resource}")).collect()
        }
        Kind::VolumeShrinks(_) => Vec::new(),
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
    let mut keys = block.as_object().into_iter().flatten().map(|(key, _)| key);
    let Some(key) = keys.find(|key| !known.contains(&key.as_str())) else { return Ok(()) };
    Err(Problem::new(Code::BadTemplate, format!("the mapping {device} has the unknown key {key}"))
        .hint(format!("Use only these keys there: {}.", known.join(", "))))
}

impl Versions<'_> {
    fn disks(&self, logical_id: &str, instance: &Instance, draft: &mut Draft) -> Result<(), Problem> {
        let old = Mappings::read(&self.old, logical_id)?;
        let new = Mappings::read(&self.new, logical_id)?;
        let unnamed = || {
            Problem::new(Code::Unsupported, format!("a DeviceName of {logical_id} cannot be worked out"))
                .hint("Write the DeviceName as a literal.")
        };
        if old.items.iter().any(|mapping| mapping.device.is_none()) {
            return Err(unnamed());
        }
        let live: Vec<_> = self.facts.deployed.survey.attached_to(logical_id).collect();
        let mut taken: Vec<&str> = instance.disks.iter().map(|disk| disk.device.as_str()).collect();
        for mapping in &new.items {
            let device = mapping.device.as_ref().ok_or_else(unnamed)?;
            let before = old.find(device);
            let entry = self.new.node(&mapping.path);
            let same = before.is_some_and(|before| differences(self.old.node(&before.path), entry).is_empty());
            if !same {
                check_keys(entry, &ENTRY_KEYS, device)?;
                mapping.ebs.iter().try_for_each(|block| check_keys(self.new.node(block), &EBS_KEYS, device))?;
            }
            let attached = match_device(&live, |found| Some(&found.disk.device), device);
            match (&mapping.ebs, attached) {
                (Some(block), Some(attached)) => {
                    let earlier = before.and_then(|before| before.ebs.as_ref());
                    self.volume(attached, (earlier, block), MAPPING_KEYS, draft)?;
                    self.deletion(attached, (earlier, block), draft)?;
                }
                _ if same => {}
                (Some(block), None) if before.is_none() => {
                    check_device(device, logical_id, &taken)?;
                    taken.push(device);
                    let change = new_volume(&self.new, logical_id, instance, device, self.new.node(block))?;
                    draft.push(change, vec![Edit::Append { path: old.list.clone(), value: entry.clone() }]);
                }
                _ => {
                    let place = format!("the mapping {device} of {logical_id}, which is no attached EBS volume");
                    return Err(other_differences(vec![place]));
                }
            }
        }
        Ok(())
    }

    /// The settings whose stated value differs between the two blocks are what the user asks for.
    fn volume(
        &self,
        attached: &Attached,
        (earlier, block): (Option<&Path>, &Path),
        keys: Keys,
        draft: &mut Draft,
    ) -> Result<(), Problem> {
        let edited_node = |key: &str| {
            let before = earlier.map_or(&Value::Null, |earlier| self.old.node(&earlier.join(key)));
            let after = self.new.node(&block.join(key));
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
        // A setting that is taken out goes back to its default, which is known only for gp3's IOPS and throughput.
        let is_dropped = |key: &str| {
            edited_node(key).is_some_and(|node| self.new.scope.eval(self.new.root, node) == Some(Value::Null))
        };
        let mut unstated = [size, keys[1]].into_iter().chain(final_type.starts_with("io").then_some(iops));
        if let Some(key) = unstated.find(|key| is_dropped(key)) {
            return Err(Problem::new(Code::Unsupported, format!("the new template no longer states {}", what(key)))
                .hint("State the value that the volume should have."));
        }
        let baseline = Spec::new(attached.volume.spec.size_gib, final_type, None, None).with_baseline();
        let asked = VolumeRequest {
            size: number(size)?.map(Size::Gib),
            iops: number(iops)?.or(baseline.iops.filter(|_| is_dropped(iops))).filter(|_| takes_iops(final_type)),
            throughput: (number(throughput)?.or(baseline.throughput.filter(|_| is_dropped(throughput))))
                .filter(|_| takes_throughput(final_type)),
            volume_type,
            ..VolumeRequest::default()
        };
        if asked == VolumeRequest::default() && keys == MAPPING_KEYS {
            return Ok(());
        }
        let change = volume_change(&self.facts.deployed.survey, attached, &asked)?;
        let write = volume_write(self.facts, &change, &mut draft.remarks)?;
        let volume_resource = change.volume().and_then(|volume| volume.resource.clone());
        if volume_resource.is_some() != (keys == RESOURCE_KEYS) {
            let place = format!("a mapping for {}, which is an AWS::EC2::Volume", attached.disk.device);
            return Err(other_differences(vec![place]));
        }
        draft.writes.push(write.unwrap_or(Write::new(change.key(), Vec::new(), volume_resource)));
        draft.changes.push(change);
        Ok(())
    }

    /// An import does not compare the mappings with the instance, so the run sets this itself.
    fn deletion(
        &self,
        attached: &Attached,
        (earlier, block): (Option<&Path>, &Path),
        draft: &mut Draft,
    ) -> Result<(), Problem> {
        const KEY: &str = "DeleteOnTermination";
        let (before, after) = (earlier.map(|earlier| earlier.join(KEY)), block.join(KEY));
        let Attached { logical_id, instance, disk, .. } = attached;
        let is_as_before = before.as_ref().is_some_and(|before| self.old.text_at(before) == self.new.text_at(&after));
        if is_as_before {
            return Ok(());
        }
        let stated = self.new.text(self.new.node(&after), &format!("{KEY} of {} on {logical_id}", disk.device))?;
        let wanted = stated.map(|text| text.eq_ignore_ascii_case("true"));
        if let Some(delete_on_termination) = wanted.filter(|wanted| *wanted != disk.delete_on_termination) {
            let (volume_id, device) = (disk.volume_id.clone(), disk.device.clone());
            let action = Action::DeleteOnTermination(DeletionChange { volume_id, device, delete_on_termination });
            let edit = before.map(|field| set_field(&self.old, field, delete_on_termination.into()));
            draft.push(Change::new(logical_id, instance, action), Vec::from_iter(edit));
        }
        Ok(())
    }

    fn groups_by_id(&self, logical_id: &str, instance: &Instance, draft: &mut Draft) -> Result<(), Problem> {
        let properties = path!["Resources", logical_id, "Properties"];
        let to: Vec<_> =
            self.new.list(&self.new.follow(properties.join("SecurityGroupIds")))?.into_iter().flatten().collect();
        let to: Vec<_> = to.into_iter().map(|group| by_id(instance, group)).collect();
        let mut edits = group_edits(&self.old, &properties.join("SecurityGroupIds"), &to)?;
        edits.push(Edit::Remove { path: properties.join("SecurityGroups") });
        draft.push(group_change(logical_id, instance, interface_at(instance, logical_id, 0)?, to)?, edits);
        Ok(())
    }

    fn groups(&self, logical_id: &str, instance: &Instance, property: &str, draft: &mut Draft) -> Result<(), Problem> {
        let mut is_explained = false;
        for index in instance.interfaces.iter().map(|interface| interface.device_index) {
            let (Ok(old), Ok(new)) =
                (group_list(&self.old, logical_id, index), group_list(&self.new, logical_id, index))
            else {
                continue;
            };
            if !self.edits.touches(&new) && old == new {
                continue;
            }
            is_explained |= new.key(3) == Some(property);
            let to: Vec<_> = self.new.list(&new)?.into_iter().flatten().collect();
            let change = group_change(logical_id, instance, interface_at(instance, logical_id, index)?, to.clone())?;
            if draft.changes.iter().all(|other| other.key() != change.key()) {
                draft.push(change, group_edits(&self.old, &old, &to)?);
            }
        }
        let unexplained = format!("{property} of {logical_id}, which is not where its interface got its groups");
        if is_explained { Ok(()) } else { Err(other_differences(vec![unexplained])) }
    }
}

/// The physical id of a group that has no `VpcId` is its name.
fn by_id(instance: &Instance, group: Id) -> Id {
    group.known().and_then(|name| instance.group_ids.get(name)).cloned().map_or(group, Id::Known)
}
