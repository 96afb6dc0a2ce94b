//! What only the live stack can show.

use serde_json::Value;

use super::finding::{Consequence, Rule};
use super::wording::{Wording, show};
use crate::command::Arguments;
use crate::ebs::{MAPPING_KEYS, RESOURCE_KEYS};
use crate::inspect::Attached;
use crate::judge::{all_mappings, misstated_keys, position_of, swapped_attachments};
use crate::template::symbol::known_text;
use crate::template::{Path, path};
use crate::text::listed;

impl Wording<'_> {
    pub fn check_live(&mut self) {
        let Some(live) = self.live else { return };
        let survey = &live.deployed.survey;
        for attached in survey.attached() {
            match survey.volume_resource(&attached.volume.id) {
                Some(resource) => self.check_volume_resource(resource, &attached),
                None => self.check_mapped_volume(&attached),
            }
        }
        for (id, message) in swapped_attachments(&live.deployed) {
            let finding = self.finding(Rule::VolumeDrift, Consequence::Differs, id, &path!["VolumeId"], message);
            self.report(finding.remedy("Attach the stack's volume again, or import the new one in its place."));
        }
    }

    fn check_volume_resource(&mut self, id: &str, attached: &Attached) {
        let [before, after] = [&mut self.diff.old, &mut self.diff.new].map(|it| it.attribute(id, "Properties"));
        for (field, key) in MAPPING_KEYS.into_iter().zip(RESOURCE_KEYS) {
            if before[key] == after[key] {
                let remedy = "Bring the template up to date. A deployment that asks for a smaller size fails.";
                self.check_field(id, attached, (field, &path![key]), (&before[key], "the template"), remedy);
            }
        }
    }

    fn check_mapped_volume(&mut self, attached: &Attached) {
        let (id, device) = (attached.logical_id, &attached.disk.device);
        let mapping_in = |properties: &Value| {
            let mappings = all_mappings(properties);
            let mapping = &mappings[position_of(&mappings, &Value::from(&**device))?];
            Some((mapping.path.join("Ebs"), mapping.entry["Ebs"].clone()))
        };
        let before = mapping_in(self.diff.old.properties(id)).unwrap_or_default().1;
        let (place, after) =
            mapping_in(self.diff.new.properties(id)).unwrap_or((path!["BlockDeviceMappings"], Value::Null));
        let inherited = self.live.and_then(|live| live.launch_templates.get(id)?.disks.get(device));
        if before == after {
            self.check_is_the_mapped_disk(attached, &place, &before);
        }
        // A field that is edited has a finding of its own.
        for field in MAPPING_KEYS.into_iter().filter(|field| before[field] == after[field]) {
            let from_launch = inherited.and_then(|disk| match field {
                "VolumeSize" => disk.size_gib.map(|size| size.to_string()),
                "VolumeType" => disk.volume_type.clone(),
                _ => None,
            });
            let (property, stated, source) = match before.get(field) {
                Some(stated) => (place.join(field), stated.clone(), "the template"),
                None => (place.clone(), Value::from(from_launch), "its launch template"),
            };
            self.check_field(id, attached, (field, &property), (&stated, source), Rule::VolumeDrift.remedy());
        }
    }

    fn check_is_the_mapped_disk(&mut self, attached: &Attached, place: &Path, ebs: &Value) {
        let Some(live) = self.live.filter(|_| !ebs.is_null() || attached.is_root()) else { return };
        let misstated = misstated_keys(&live.deployed, attached, ebs);
        if misstated.is_empty() {
            return;
        }
        let values = listed(misstated.iter().map(|(key, value)| format!("{key} {}", show(value))));
        let message =
            format!("{} ({}) has {values}, which the template does not say.", attached.disk.device, attached.volume.id);
        let finding =
            self.finding(Rule::VolumeDrift, Consequence::Differs, attached.logical_id, place, message).detail(
                "The disk may have been swapped by hand. A new instance would get the one that the template describes.",
            );
        self.report(finding.commands([self.run_command("sync", Arguments::default())]));
    }

    fn check_field(
        &mut self,
        id: &str,
        attached: &Attached,
        (field, property): (&str, &Path),
        (stated, source): (&Value, &str),
        remedy: &str,
    ) {
        let spec = attached.volume.spec.settings();
        let Some((stated, live)) = known_text(stated).zip(spec.text_of(field)) else { return };
        if !spec.agrees_with(field, stated) {
            let (device, volume) = (&attached.disk.device, &attached.volume.id);
            let message = format!("{device} ({volume}) has {field} {live}, and {source} says {stated}.");
            let finding = self.finding(Rule::VolumeDrift, Consequence::Differs, id, property, message);
            self.report(finding.remedy(remedy).commands([self.run_command("sync", Arguments::default())]));
        }
    }
}
