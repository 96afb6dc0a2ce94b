//! Volumes that are resources of their own, and what attaches them.

use serde_json::json;

use super::changes::Doubt;
use super::comparison::{Comparison, ResourcePair};
use super::difference::Kind;
use super::resolver::ResourceFate;
use crate::ebs::RESOURCE_KEYS;
use crate::schema::{FIXED_IN_A_VOLUME, VOLUME_ATTACHMENT, create_only};
use crate::template::intrinsic::items;
use crate::template::symbol::{is_known, known_text};
use crate::template::{Value, path};

impl Comparison<'_> {
    pub fn compare_volume(&mut self, pair: &ResourcePair) -> Option<Doubt> {
        for property in FIXED_IN_A_VOLUME.into_iter().filter(|property| pair.differs(property)) {
            self.add(pair.id, path![property], Kind::FixedInVolume);
        }
        // An update of the size, the type or the performance sends all of them.
        if !RESOURCE_KEYS.iter().any(|key| pair.differs(key)) {
            return None;
        }
        let size = |properties: &Value| known_text(&properties["Size"])?.parse::<u32>().ok();
        if let Some((now, wanted)) = self.live_size(pair.id).or(size(&pair.before)).zip(size(&pair.after))
            && wanted < now
        {
            self.add(pair.id, path!["Size"], Kind::VolumeShrinks(now));
        }
        if pair.differs("Size") && !is_known(&pair.after["Size"]) {
            return Some(Doubt::UnknownValue("Size".to_owned()));
        }
        None
    }

    fn live_size(&self, id: &str) -> Option<u32> {
        let survey = self.survey?;
        Some(survey.volumes.get(survey.resources.get(id)?.physical_id.as_str())?.spec.size_gib)
    }

    pub fn compare_attachment(&mut self, pair: &ResourcePair) -> Option<ResourceFate> {
        let property = create_only(VOLUME_ATTACHMENT).find(|property| pair.differs(property))?;
        // The replacement of the instance that has the volume now is the worse news, and has a difference of its own.
        let behind = self.fates_behind(pair.id, &path!["InstanceId"]);
        let mut replaced = behind.iter().filter(|(_, fate)| matches!(fate, ResourceFate::Replaced(_)));
        if !replaced.any(|(id, _)| self.old.resolve(&json!({ "Ref": id })) == pair.before["InstanceId"]) {
            self.add(pair.id, path![property], Kind::Detached(pair.before["VolumeId"].clone()));
        }
        Some(ResourceFate::Replaced(property.to_owned()))
    }

    /// Compares the `Volumes` of an instance.
    pub fn compare_volume_list(&mut self, pair: &ResourcePair) {
        let kept = items(&pair.after["Volumes"]);
        let lost: Vec<_> = match &pair.before["Volumes"] {
            Value::Array(entries) => entries.iter().filter(|entry| !kept.contains(entry)).collect(),
            undecided if !undecided.is_null() && pair.differs("Volumes") => vec![undecided],
            _ => Vec::new(),
        };
        for entry in lost {
            self.add(pair.id, path!["Volumes"], Kind::Detached(entry.get("VolumeId").unwrap_or(entry).clone()));
        }
    }
}
