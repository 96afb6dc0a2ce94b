//! What the user asks of one volume by editing its settings in a template.

use serde_json::Value;

use super::draft::Draft;
use super::field_edits::set_field;
use super::volume_changes::volume_change;
use super::volume_writes::volume_write;
use crate::ebs::{Keys, MAPPING_KEYS, RESOURCE_KEYS, Size, Spec, VolumeRequest, takes_iops, takes_throughput};
use crate::inspect::{Attached, Facts};
use crate::plan::model::{Action, Change, DeletionChange};
use crate::plan::scoped::Scoped;
use crate::plan::stages::{Write, other_differences};
use crate::problem::{Code, Problem};
use crate::template::{Path, differences};

/// A live volume, and the block of its settings in the deployed template and in the edited one.
pub struct EditedVolume<'a> {
    pub attached: &'a Attached<'a>,
    pub old: &'a Scoped<'a>,
    pub new: &'a Scoped<'a>,
    /// Absent if the deployed template has no block for the volume.
    pub old_block: Option<&'a Path>,
    pub new_block: &'a Path,
    pub keys: Keys,
}

impl EditedVolume<'_> {
    /// Adds the change of size, type and performance.
    pub fn draft_modification(&self, facts: &Facts, draft: &mut Draft) -> Result<(), Problem> {
        let asked = self.request()?;
        if asked == VolumeRequest::default() && self.keys == MAPPING_KEYS {
            return Ok(());
        }
        let change = volume_change(&facts.deployed.survey, self.attached, &asked)?;
        let write = volume_write(facts, &change, &mut draft.remarks)?;
        let volume_resource = change.volume().and_then(|volume| volume.resource.clone());
        if volume_resource.is_some() != (self.keys == RESOURCE_KEYS) {
            let place = format!("a mapping for {}, which is an AWS::EC2::Volume", self.attached.disk.device);
            return Err(other_differences(vec![place]));
        }
        draft.writes.push(write.unwrap_or(Write::new(change.key(), Vec::new(), volume_resource)));
        draft.changes.push(change);
        Ok(())
    }

    /// An import does not compare the mappings with the instance, so the run sets `DeleteOnTermination` itself.
    pub fn draft_deletion_change(&self, draft: &mut Draft) -> Result<(), Problem> {
        const KEY: &str = "DeleteOnTermination";
        let Attached { logical_id, instance, disk, .. } = self.attached;
        let old_field = self.old_block.map(|block| block.join(KEY));
        let new_field = self.new_block.join(KEY);
        if old_field.as_ref().is_some_and(|field| self.old.text_at(field) == self.new.text_at(&new_field)) {
            return Ok(());
        }
        let Some(stated) = self.new.text(self.new.node(&new_field), &self.label(KEY))? else { return Ok(()) };
        let delete_on_termination = stated.eq_ignore_ascii_case("true");
        if delete_on_termination == disk.delete_on_termination {
            return Ok(());
        }
        let deletion =
            DeletionChange { volume_id: disk.volume_id.clone(), device: disk.device.clone(), delete_on_termination };
        let edit = old_field.map(|field| set_field(self.old, field, delete_on_termination.into()));
        draft.push(Change::new(logical_id, instance, Action::DeleteOnTermination(deletion)), Vec::from_iter(edit));
        Ok(())
    }

    /// The settings whose stated value differs between the two blocks are what the user asks for.
    fn request(&self) -> Result<VolumeRequest, Problem> {
        let [size_key, type_key, iops_key, throughput_key] = self.keys;
        let live = &self.attached.volume.spec;
        let new_type = match self.edited_node(type_key) {
            Some(node) => self.new.text(node, &self.label(type_key))?,
            None => None,
        };
        let final_type = new_type.as_ref().unwrap_or(&live.volume_type);

        // A setting that is taken out goes back to its default, which is known only for gp3's IOPS and throughput.
        self.check_not_dropped(size_key)?;
        self.check_not_dropped(type_key)?;
        if final_type.starts_with("io") {
            self.check_not_dropped(iops_key)?;
        }
        let baseline = Spec::new(live.size_gib, final_type, None, None).with_baseline();
        let size = self.number(self.edited_node(size_key), size_key)?;
        let iops = self.performance(iops_key, new_type.as_deref(), baseline.iops)?;
        let throughput = self.performance(throughput_key, new_type.as_deref(), baseline.throughput)?;
        Ok(VolumeRequest {
            size: size.map(Size::Gib),
            iops: if takes_iops(final_type) { iops } else { None },
            throughput: if takes_throughput(final_type) { throughput } else { None },
            volume_type: new_type,
            ..VolumeRequest::default()
        })
    }

    /// The IOPS or throughput that the edit asks for, which is `baseline` if the edit takes the setting out.
    fn performance(&self, key: &str, new_type: Option<&str>, baseline: Option<u32>) -> Result<Option<u32>, Problem> {
        let mut node = self.edited_node(key);
        // A new type takes the performance that the template states, whether or not that was edited.
        if node.is_none() && new_type.is_some() {
            node = self.new_block.join(key).find(self.new.root);
        }
        let stated = self.number(node, key)?;
        Ok(if self.is_dropped(key) { stated.or(baseline) } else { stated })
    }

    fn number(&self, node: Option<&Value>, key: &str) -> Result<Option<u32>, Problem> {
        let Some(node) = node else { return Ok(None) };
        self.new.number(node, &self.label(key))
    }

    /// The new block's node for `key`, if the edit changes that setting.
    fn edited_node(&self, key: &str) -> Option<&Value> {
        let old_node = self.old_block.map_or(&Value::Null, |block| self.old.node(&block.join(key)));
        let new_node = self.new.node(&self.new_block.join(key));
        let old_text = self.old.scope.text(self.old.root, old_node);
        let new_text = self.new.scope.text(self.new.root, new_node);
        let is_edited = match (old_text, new_text) {
            (None, None) => !differences(old_node, new_node).is_empty(),
            (old_text, new_text) => old_text != new_text,
        };
        if is_edited { Some(new_node) } else { None }
    }

    fn is_dropped(&self, key: &str) -> bool {
        self.edited_node(key).is_some_and(|node| self.new.scope.eval(self.new.root, node) == Some(Value::Null))
    }

    fn check_not_dropped(&self, key: &str) -> Result<(), Problem> {
        if !self.is_dropped(key) {
            return Ok(());
        }
        Err(Problem::new(Code::Unsupported, format!("the new template no longer states {}", self.label(key)))
            .hint("State the value that the volume should have."))
    }

    fn label(&self, key: &str) -> String {
        format!("{key} of {} on {}", self.attached.disk.device, self.attached.logical_id)
    }
}
