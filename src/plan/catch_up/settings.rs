//! The settings that runs change: volumes, added disks, security groups and the instance type.

use serde_json::Value;

use super::sides::{Confirmation, InDoubt, Sides, is_same, value_at};
use crate::aws::Instance;
use crate::ebs::{Keys, MAPPING_KEYS, RESOURCE_KEYS};
use crate::ids::ChangeKey;
use crate::plan::mappings::{ActiveMapping, Mappings};
use crate::plan::model::Id;
use crate::plan::stages::Write;
use crate::plan::workflows::{group_edits, group_list, set_field};
use crate::problem::Problem;
use crate::schema::VOLUME;
use crate::template::intrinsic::items;
use crate::template::mappings::BLOCK_DEVICE_MAPPINGS;
use crate::template::symbol::is_known;
use crate::template::{Edit, Path, parameters_behind, path, plain_text};

/// The block of one volume's settings, in the source and in the stack.
struct VolumeBlocks<'a> {
    logical_id: &'a str,
    in_source: &'a Path,
    in_goal: &'a Path,
    keys: Keys,
    /// Absent for an `AWS::EC2::Volume`.
    device: Option<&'a str>,
}

impl Sides<'_> {
    /// The writes for the settings that are behind. Each edit puts a literal in its own property, as a workflow's does.
    pub fn settings_behind(&self) -> Result<Vec<Write>, Problem> {
        let survey = &self.facts.deployed.survey;
        let mut writes = Vec::new();
        let mut add = |logical_id: &str, subject: &str, edits: Vec<Edit>| {
            if !edits.is_empty() {
                writes.push(Write::new(ChangeKey::new(format!("{logical_id} {subject}")), edits, None));
            }
        };
        for (logical_id, instance) in survey.instances.iter().filter(|(id, _)| self.both_have(id)) {
            for (device, edits) in self.disk_edits(logical_id)? {
                add(logical_id, &device, edits);
            }
            add(logical_id, "groups", self.edits_of_all_interfaces(logical_id, instance));
            add(logical_id, "InstanceType", Vec::from_iter(self.type_edit(logical_id)));
        }
        for (logical_id, _) in survey.resources.iter().filter(|(id, it)| it.kind == VOLUME && self.both_have(id)) {
            let block = path!["Resources", logical_id, "Properties"];
            let blocks =
                VolumeBlocks { logical_id, in_source: &block, in_goal: &block, keys: RESOURCE_KEYS, device: None };
            add(logical_id, "Properties", self.volume_edits(&blocks));
        }
        Ok(writes)
    }

    /// The edits of each mapping, with the name of its device.
    fn disk_edits(&self, logical_id: &str) -> Result<Vec<(String, Vec<Edit>)>, Problem> {
        let property = path!["Resources", logical_id, "Properties", BLOCK_DEVICE_MAPPINGS];
        if is_same(&value_at(&self.source, &property), &value_at(self.goal, &property)) {
            return Ok(Vec::new());
        }
        let mut in_source = Mappings::read(&self.source, logical_id)?;
        let mut in_goal = Mappings::read(self.goal, logical_id)?;
        in_source.name_by_elimination(self.facts, logical_id);
        in_goal.name_by_elimination(self.facts, logical_id);
        let mut all = Vec::new();
        for mapping in &in_goal.items {
            let ActiveMapping { device: Some(device), ebs: Some(goal_block), .. } = mapping else { continue };
            let lacks_the_disk = |properties: &Value| volume_block(properties, Some(device)).is_null();
            let edits = match in_source.find(device) {
                Some(ActiveMapping { ebs: Some(block), .. }) => self.volume_edits(&VolumeBlocks {
                    logical_id,
                    in_source: block,
                    in_goal: goal_block,
                    keys: MAPPING_KEYS,
                    device: Some(device),
                }),
                None if self.is_behind(logical_id, InDoubt::CatchUp, lacks_the_disk) => {
                    vec![Edit::Append {
                        path: in_source.list.clone(),
                        value: self.for_source(self.goal.node(&mapping.path)),
                    }]
                }
                _ => Vec::new(),
            };
            all.push((device.clone(), edits));
        }
        Ok(all)
    }

    fn volume_edits(&self, blocks: &VolumeBlocks) -> Vec<Edit> {
        let mut edits = Vec::new();
        for key in blocks.keys {
            let field = blocks.in_source.join(key);
            let stated = value_at(&self.source, &field);
            let wanted = value_at(self.goal, &blocks.in_goal.join(key));
            if is_same(&stated, &wanted) || !is_known(&wanted) || !self.is_setting_behind(blocks, key, &stated, &wanted)
            {
                continue;
            }
            if wanted.is_null() {
                edits.push(Edit::Remove { path: field });
            } else {
                edits.push(set_field(&self.source, field, as_literal(wanted)));
            }
        }
        edits
    }

    /// For a volume's setting that is `stated` in the source, and that the stack has as `wanted`.
    fn is_setting_behind(&self, blocks: &VolumeBlocks, key: &str, stated: &Value, wanted: &Value) -> bool {
        if self.has_lost_its_parameter(blocks, key, wanted) {
            return true;
        }
        let is_as_in_source = |properties: &Value| {
            let block = volume_block(properties, blocks.device);
            !block.is_null() && is_same(&block[key], stated)
        };
        let [size_key, ..] = blocks.keys;
        if key == size_key
            && let Some(stated_size) = number(stated)
            && let Some(wanted_size) = number(wanted)
        {
            // A volume never shrinks, so a smaller size cannot be waiting to be deployed, nor a larger one be past.
            if stated_size > wanted_size {
                return false;
            }
            self.note_confirmation(match self.has_had(blocks.logical_id, is_as_in_source) {
                Some(true) => Confirmation::Confirmed,
                None => Confirmation::Unknown,
                Some(false) => Confirmation::Contradicted,
            });
            return true;
        }
        // A run gives a literal to a value that is NoEcho or comes from SSM.
        if !is_known(stated) || plain_text(stated).contains("{{resolve:") {
            return true;
        }
        self.is_behind(blocks.logical_id, InDoubt::CatchUp, is_as_in_source)
    }

    /// Whether a run has put a literal in the place of a shared parameter, to which a later run gave another value.
    fn has_lost_its_parameter(&self, blocks: &VolumeBlocks, key: &str, wanted: &Value) -> bool {
        let written = self.source.node(&self.source.follow(blocks.in_source.join(key)));
        let Some(name) = written["Ref"].as_str() else { return false };
        let value = self.source.scope.parameters.get(name);
        let is_literal_in_stack = !self.goal.node(&self.goal.follow(blocks.in_goal.join(key))).is_object();
        let had_another = |properties: &Value| !is_same(&volume_block(properties, blocks.device)[key], wanted);
        value.is_some()
            && value == self.goal.scope.parameters.get(name)
            && is_literal_in_stack
            && self.files.history.has_had(blocks.logical_id, had_another) == Some(true)
    }

    fn edits_of_all_interfaces(&self, logical_id: &str, instance: &Instance) -> Vec<Edit> {
        let indexes = instance.interfaces.iter().map(|interface| interface.device_index);
        // Groups that cannot be worked out are none that a run has changed.
        indexes.flat_map(|index| self.interface_edits(logical_id, index).unwrap_or_default()).collect()
    }

    fn interface_edits(&self, logical_id: &str, device_index: i32) -> Result<Vec<Edit>, Problem> {
        let list = group_list(&self.source, logical_id, device_index)?;
        let goal_list = group_list(self.goal, logical_id, device_index)?;
        let wanted = self.goal.present_ids(&goal_list)?;
        // A group that does not exist yet is waiting to be deployed.
        let (stated, waiting): (Vec<_>, Vec<_>) =
            self.source.present_ids(&list)?.into_iter().partition(|id| id.known().is_some());
        let is_in_interface = list.key(3) == Some("NetworkInterfaces");
        let is_as_in_source = |properties: &Value| {
            let has_index = |entry: &&Value| plain_text(&entry["DeviceIndex"]) == device_index.to_string();
            let interface = items(&properties["NetworkInterfaces"]).iter().find(has_index);
            let groups = interface.map_or(&properties["SecurityGroupIds"], |interface| &interface["GroupSet"]);
            items(groups).iter().map(plain_text).map(Id::Known).eq(stated.iter().cloned())
        };
        let in_doubt = if is_in_interface { InDoubt::CatchUp } else { InDoubt::Keep };
        if stated == wanted || !self.is_behind(logical_id, in_doubt, is_as_in_source) {
            return Ok(Vec::new());
        }
        // Several runs can have left the groups in another order than one edit gives, and the order counts.
        let staying = Vec::from_iter(stated.iter().filter(|id| wanted.contains(id)).cloned());
        if !wanted.starts_with(&staying) && waiting.is_empty() {
            return Ok(vec![Edit::Set { path: list, value: self.for_source(self.goal.node(&goal_list)) }]);
        }
        group_edits(&self.source, &list, &[wanted, waiting].concat())
    }

    fn type_edit(&self, logical_id: &str) -> Option<Edit> {
        let field = path!["Resources", logical_id, "Properties", "InstanceType"];
        let stated = value_at(&self.source, &field);
        let wanted = Value::from(self.goal.text_at(&field)?);
        let is_as_in_source = |properties: &Value| is_same(&properties["InstanceType"], &stated);
        if is_same(&stated, &wanted) || !self.is_behind(logical_id, InDoubt::Keep, is_as_in_source) {
            return None;
        }
        Some(set_field(&self.source, field, wanted))
    }

    /// A node of the stack's template, with a literal for each function of parameters, which the source may lack.
    fn for_source(&self, node: &Value) -> Value {
        let is_call = node.as_object().is_some_and(|map| map.keys().any(|key| key == "Ref" || key.starts_with("Fn::")));
        match node {
            _ if is_call && parameters_behind(self.goal.root, node).is_empty() => node.clone(),
            _ if is_call => self.goal.scope.eval(self.goal.root, node).map_or_else(|| node.clone(), as_literal),
            Value::Array(items) => items.iter().map(|item| self.for_source(item)).filter(|it| !it.is_null()).collect(),
            Value::Object(map) => {
                let members = map.iter().map(|(key, value)| (key.clone(), self.for_source(value)));
                members.filter(|(_, value)| !value.is_null()).collect()
            }
            scalar => scalar.clone(),
        }
    }
}

/// In resolved properties: the `Ebs` block of the mapping for `device`, or without a device the properties themselves.
fn volume_block<'a>(properties: &'a Value, device: Option<&str>) -> &'a Value {
    let Some(device) = device else { return properties };
    let mapping = items(&properties[BLOCK_DEVICE_MAPPINGS]).iter().find(|mapping| mapping["DeviceName"] == device);
    mapping.map_or(&Value::Null, |mapping| &mapping["Ebs"])
}

fn number(value: &Value) -> Option<u64> {
    plain_text(value).parse().ok()
}

/// The evaluator gives every scalar as a string.
fn as_literal(value: Value) -> Value {
    number(&value).map_or(value, Value::from)
}
