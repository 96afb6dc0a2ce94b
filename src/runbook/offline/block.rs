//! The settings that one place in the template gives a volume, and the edits to that place.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::declared::{Declaration, Declared};
use super::values::OfflineValues;
use crate::aws::InheritedDisk;
use crate::ebs::{Keys, MAPPING_KEYS, RESOURCE_KEYS, Settings, VolumeRequest, takes_iops, takes_throughput};
use crate::plan::{Scoped, volume_edits};
use crate::problem::{Code, Problem};
use crate::template::mappings::present;
use crate::template::{Edit, Path, apply_to_value, path};

/// Performance is carried over to a new type as if a volume of unknown size had this size, which gives the baseline.
pub const USUAL_SIZE: u32 = 100;

/// One of the places where a volume may be declared.
pub struct Block<'a> {
    values: &'a OfflineValues,
    pub place: &'a Declaration,
    /// The template, or an empty block for a volume that the template does not declare.
    root: &'a Value,
    pub path: Path,
    keys: Keys,
}

impl<'a> Block<'a> {
    pub fn new(values: &'a OfflineValues, place: &'a Declaration) -> Self {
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

    /// The settings if the Defaults hold.
    pub fn likely_settings(&self) -> Settings {
        self.settings(|node| self.values.likely(node))
    }

    /// Records that an edit is right only if the block has its likely size.
    pub fn rely_on_size(&self) {
        if let [Some(size), ..] = self.fields() {
            self.values.rely_on(size);
        }
    }

    /// The settings that `evaluate` can work out.
    fn settings(&self, evaluate: impl Fn(&Value) -> Option<String>) -> Settings {
        let text = |node: Option<&Value>| node.and_then(&evaluate).filter(|text| !text.contains("{{resolve:"));
        let number = |node| text(node).and_then(|text| text.trim().parse::<u32>().ok());
        let [size, volume_type, iops, throughput] = self.fields();
        let is_gp2_by_default = matches!(self.place, Declaration::Resource(_)) && volume_type.is_none();
        let volume_type = if is_gp2_by_default { Some("gp2".to_owned()) } else { text(volume_type) };
        let is_gp3 = volume_type.as_deref() == Some("gp3");
        let iops = match iops {
            None if is_gp3 => Some(3000),
            // EC2 raises a lower figure to gp3's baseline.
            Some(_) if is_gp3 => number(iops).map(|stated| stated.max(3000)),
            Some(_) if volume_type.as_deref().is_none_or(takes_iops) => number(iops),
            _ => None,
        };
        let throughput = match throughput {
            None if is_gp3 => Some(125),
            Some(_) if volume_type.as_deref().is_none_or(takes_throughput) => number(throughput),
            _ => None,
        };
        Settings { size_gib: number(size), volume_type, iops, throughput }
    }

    /// The settings before and after `asked`, whose size is absolute.
    pub fn transition(&self, asked: &VolumeRequest) -> (Settings, Settings) {
        let from = self.settings(|node| self.values.known(node));
        let size_gib = asked.size.map(|size| size.applied_to(0)).or(from.size_gib);
        let volume_type = asked.volume_type.clone().or(from.volume_type.clone());
        let (iops, throughput) = match &volume_type {
            Some(new_type) if volume_type != from.volume_type => self.performance_as(new_type, size_gib, asked),
            _ => (from.iops, from.throughput),
        };
        (
            from,
            Settings { size_gib, volume_type, iops: asked.iops.or(iops), throughput: asked.throughput.or(throughput) },
        )
    }

    /// The IOPS and throughput with which `new_type` is as fast as the volume is likely to be.
    fn performance_as(
        &self,
        new_type: &str,
        size_gib: Option<u32>,
        asked: &VolumeRequest,
    ) -> (Option<u32>, Option<u32>) {
        let likely = self.likely_settings();
        if likely.volume_type.as_deref() == Some(new_type) {
            return (likely.iops, likely.throughput);
        }
        let usual_type = if likely.iops.is_some() { "gp3" } else { "gp2" };
        let spec = likely.assuming(size_gib.unwrap_or(USUAL_SIZE), usual_type);
        spec.performance_as(new_type, size_gib.unwrap_or(spec.size_gib), asked)
    }

    /// The edits to the block.
    pub fn edits(&self, from: &Settings, to: &Settings) -> Vec<Edit> {
        let Self { values, root, path, .. } = self;
        let template = Scoped { root, scope: values.given() };
        let edits = volume_edits(&template, (path, self.keys), (from, to), &InheritedDisk::default());
        for field in self.keys.map(|key| path.join(key)) {
            let in_branch = edits.iter().any(|edit| edit.path().starts_with(&field) && *edit.path() != field);
            if in_branch && let Some(node) = field.find(root) {
                values.rely_on_given(node);
            }
        }
        edits
    }

    /// Gives the instance a mapping of its own: this whole block, after `edits`.
    pub fn overriding(&self, declared: &Declared, edits: &[Edit]) -> Result<Vec<Edit>, Problem> {
        let edited =
            apply_to_value(self.root, edits).map_err(|error| Problem::new(Code::BadTemplate, error.to_string()))?;
        let mapping = json!({ "DeviceName": declared.name, "Ebs": self.path.find(&edited) });
        let lists = self.values.mappings(&path!["Resources", &declared.logical_id, "Properties"]).places;
        Ok(lists.into_iter().map(|path| Edit::Append { path, value: mapping.clone() }).collect())
    }
}
