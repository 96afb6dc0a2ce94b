//! The changes that lie between the deployed template and an edited one.

use super::add_volume::{check_device, new_volume};
use super::choose::live_instance;
use super::draft::{Draft, DraftTarget, template_only_change};
use super::edited_volume::EditedVolume;
use super::groups::{group_change, group_edits, group_list, interface_at};
use super::mapping_keys::{check_ebs_keys, check_mapping_keys};
use super::proposal::Proposal;
use super::propose::Consent;
use crate::aws::Instance;
use crate::ebs::device::match_device;
use crate::ebs::{MAPPING_KEYS, RESOURCE_KEYS};
use crate::inspect::Facts;
use crate::judge::{Deployment, WrittenEdits, is_network_respelled};
use crate::plan::checks::check_declared;
use crate::plan::mappings::Mappings;
use crate::plan::model::Id;
use crate::plan::scoped::Scoped;
use crate::plan::stages::{TargetTemplate, edited, member, other_differences};
use crate::problem::{Code, Problem};
use crate::schema::VOLUME;
use crate::template::{Edit, Path, differences, path};

struct TemplatePair<'a> {
    facts: &'a Facts,
    /// The deployed template, with the additions that `protect` makes.
    old: Scoped<'a>,
    new: Scoped<'a>,
    /// The two templates as the judge sees them, where the old one has no additions.
    deployments: [&'a Deployment; 2],
    edits: WrittenEdits<'a>,
    /// Each resource and property that is edited in place.
    edited_members: &'a [(&'a str, &'a str)],
}

/// The plan that ends with `target`, the template of `after`. `places` are the properties that it edits in place.
pub fn propose_target(
    facts: &Facts,
    [before, after]: [&Deployment; 2],
    target: TargetTemplate,
    places: &[Path],
    mut draft: Draft,
    consent: Consent,
) -> Result<Proposal, Problem> {
    let original = &facts.deployed.template;
    // From here on the additions count as deployed, so that what they refer to is frozen too.
    let mut facts = facts.clone();
    facts.deployed.template = edited(original, &target.preparations())?;
    facts.deployed.scope.parameters.extend(target.new_parameters.clone());
    let survey = &facts.deployed.survey;
    let edited_members: Vec<_> = places.iter().filter_map(member).collect();
    let pair = TemplatePair {
        facts: &facts,
        old: Scoped::of(&facts.deployed),
        new: Scoped { root: after.written(), scope: &after.scope },
        deployments: [before, after],
        edits: WrittenEdits::new(before, after),
        edited_members: &edited_members,
    };
    for &(logical_id, property) in &edited_members {
        if survey.instances.contains_key(logical_id) {
            pair.draft_instance_property(logical_id, property, &mut draft)?;
        }
    }
    for (logical_id, resource) in &survey.resources {
        if resource.kind == VOLUME && edited_members.iter().any(|(id, _)| id == logical_id) {
            pair.draft_volume_resource(logical_id, &resource.physical_id, &mut draft)?;
        }
    }
    if !target.created.is_empty() && draft.writes.iter().all(|write| write.volume_resource.is_some()) {
        return Err(other_differences(vec!["new resources that no live instance uses".to_owned()]));
    }
    draft.target = Some(DraftTarget { edited: target, original: original.clone() });
    draft.into_proposal(&facts, consent)
}

impl TemplatePair<'_> {
    fn draft_instance_property(&self, logical_id: &str, property: &str, draft: &mut Draft) -> Result<(), Problem> {
        check_declared(self.facts, logical_id)?;
        let instance = live_instance(&self.facts.deployed.survey, logical_id)?;
        let earlier_writes = draft.writes.len();
        match property {
            "BlockDeviceMappings" => self.draft_disks(logical_id, instance, draft)?,
            "NetworkInterfaces" | "SecurityGroupIds" if self.only_respells_network(logical_id) => {}
            // The turn of `SecurityGroups` covers both properties.
            "SecurityGroupIds" if self.edited_members.contains(&(logical_id, "SecurityGroups")) => return Ok(()),
            "NetworkInterfaces" | "SecurityGroupIds" => self.draft_groups(logical_id, instance, property, draft)?,
            "SecurityGroups" => self.draft_groups_by_id(logical_id, instance, draft)?,
            _ => {}
        }
        // An edit that changes nothing in EC2 still needs the import.
        if draft.writes.len() == earlier_writes {
            draft.push(template_only_change(logical_id, instance, property, "as the new template says"), Vec::new());
        }
        Ok(())
    }

    fn only_respells_network(&self, logical_id: &str) -> bool {
        let [old, new] =
            self.deployments.map(|side| side.scope.partial(side.root(), &side.resource(logical_id)["Properties"]));
        is_network_respelled(&old, &new)
    }

    fn draft_volume_resource(&self, logical_id: &str, volume_id: &str, draft: &mut Draft) -> Result<(), Problem> {
        let Some(attached) = self.facts.deployed.survey.attached().find(|found| found.volume.id.as_str() == volume_id)
        else {
            let place = format!("{logical_id}, which none of the stack's instances has attached");
            return Err(other_differences(vec![place]));
        };
        let block = path!["Resources", logical_id, "Properties"];
        let volume = EditedVolume {
            attached: &attached,
            old: &self.old,
            new: &self.new,
            old_block: Some(&block),
            new_block: &block,
            keys: RESOURCE_KEYS,
        };
        volume.draft_modification(self.facts, draft)
    }

    fn draft_disks(&self, logical_id: &str, instance: &Instance, draft: &mut Draft) -> Result<(), Problem> {
        let old_mappings = Mappings::read(&self.old, logical_id)?;
        let new_mappings = Mappings::read(&self.new, logical_id)?;
        if old_mappings.items.iter().any(|mapping| mapping.device.is_none()) {
            return Err(unknown_device_name(logical_id));
        }
        let live: Vec<_> = self.facts.deployed.survey.attached_to(logical_id).collect();
        let mut taken: Vec<&str> = instance.disks.iter().map(|disk| disk.device.as_str()).collect();
        for mapping in &new_mappings.items {
            let device = mapping.device.as_ref().ok_or_else(|| unknown_device_name(logical_id))?;
            let old_mapping = old_mappings.find(device);
            let entry = self.new.node(&mapping.path);
            let is_unedited = old_mapping.is_some_and(|old| differences(self.old.node(&old.path), entry).is_empty());
            if !is_unedited {
                check_mapping_keys(entry, device)?;
                if let Some(block) = &mapping.ebs {
                    check_ebs_keys(self.new.node(block), device)?;
                }
            }
            let attached = match_device(&live, |found| Some(&found.disk.device), device);
            match (&mapping.ebs, attached) {
                (Some(new_block), Some(attached)) => {
                    let old_block = old_mapping.and_then(|old| old.ebs.as_ref());
                    let keys = MAPPING_KEYS;
                    let volume = EditedVolume { attached, old: &self.old, new: &self.new, old_block, new_block, keys };
                    volume.draft_modification(self.facts, draft)?;
                    volume.draft_deletion_change(draft)?;
                }
                _ if is_unedited => {}
                (Some(block), None) if old_mapping.is_none() => {
                    check_device(device, logical_id, &taken)?;
                    taken.push(device);
                    let change = new_volume(&self.new, logical_id, instance, device, self.new.node(block))?;
                    draft.push(change, vec![Edit::Append { path: old_mappings.list.clone(), value: entry.clone() }]);
                }
                _ => {
                    let place = format!("the mapping {device} of {logical_id}, which is no attached EBS volume");
                    return Err(other_differences(vec![place]));
                }
            }
        }
        Ok(())
    }

    /// For an edit that turns `SecurityGroups` into `SecurityGroupIds`.
    fn draft_groups_by_id(&self, logical_id: &str, instance: &Instance, draft: &mut Draft) -> Result<(), Problem> {
        let properties = path!["Resources", logical_id, "Properties"];
        let list = properties.join("SecurityGroupIds");
        let stated = self.new.present_ids(&self.new.follow(list.clone()))?;
        let to: Vec<_> = stated.into_iter().map(|group| with_id_for_name(instance, group)).collect();
        let mut edits = group_edits(&self.old, &list, &to)?;
        edits.push(Edit::Remove { path: properties.join("SecurityGroups") });
        draft.push(group_change(logical_id, instance, interface_at(instance, logical_id, 0)?, to)?, edits);
        Ok(())
    }

    fn draft_groups(
        &self,
        logical_id: &str,
        instance: &Instance,
        property: &str,
        draft: &mut Draft,
    ) -> Result<(), Problem> {
        let mut is_explained = false;
        for index in instance.interfaces.iter().map(|interface| interface.device_index) {
            let Ok(old_list) = group_list(&self.old, logical_id, index) else { continue };
            let Ok(new_list) = group_list(&self.new, logical_id, index) else { continue };
            if !self.edits.touches(&new_list) && old_list == new_list {
                continue;
            }
            is_explained |= new_list.key(3) == Some(property);
            let to = self.new.present_ids(&new_list)?;
            let change = group_change(logical_id, instance, interface_at(instance, logical_id, index)?, to.clone())?;
            if draft.changes.iter().all(|other| other.key() != change.key()) {
                draft.push(change, group_edits(&self.old, &old_list, &to)?);
            }
        }
        if !is_explained {
            let place = format!("{property} of {logical_id}, which is not where its interface got its groups");
            return Err(other_differences(vec![place]));
        }
        Ok(())
    }
}

fn unknown_device_name(logical_id: &str) -> Problem {
    Problem::new(Code::Unsupported, format!("a DeviceName of {logical_id} cannot be worked out"))
        .hint("Write the DeviceName as a literal.")
}

/// The physical id of a group that has no `VpcId` is its name.
fn with_id_for_name(instance: &Instance, group: Id) -> Id {
    match group.known().and_then(|name| instance.group_ids.get(name)) {
        Some(id) => Id::Known(id.clone()),
        None => group,
    }
}
