//! An AMI that follows SSM: one that has moved, and one that was pinned and would follow again.

use super::finding::{Consequence, Finding, Rule};
use super::wording::Wording;
use crate::judge::Deployment;
use crate::plan::{image_from_ssm, machine_image};
use crate::schema::INSTANCE;
use crate::template::{Path, path};

impl Wording<'_> {
    pub fn check_images(&mut self) {
        let (old, new) = (self.old, self.new);
        let followed = |side: &Deployment, id| image_from_ssm(side.root(), &side.scope, &side.ssm_keys, id);
        for id in new.ids_of(INSTANCE).filter(|id| old.kind(id) == INSTANCE) {
            let Some((field, key)) = followed(new, id) else { continue };
            if !self.diff.existed(id) || self.diff.new.exists(id) == false {
                continue;
            }
            match followed(old, id) {
                None => self.unpinned(id, &key),
                Some((_, old_key)) if old_key == key && self.has_moved(&field) => {}
                Some(_) => continue,
            }
            self.offer_pin(id, field);
        }
    }

    fn has_moved(&mut self, field: &Path) -> bool {
        let (owner, inner) = (field.key(1).unwrap_or_default(), field.key(3) == Some("LaunchTemplateData"));
        let property = if inner { path!["LaunchTemplateData", "ImageId"] } else { path!["ImageId"] };
        let [before, after] = self.diff.values(owner, &property);
        before != after && !self.diff.moved_behind(owner, &property).is_empty()
    }

    fn unpinned(&mut self, id: &str, key: &str) {
        let message = format!("The deployed template pins the AMI, and the new one follows {key} in SSM.");
        if let Some(finding) = self.findings_about_image(id).next() {
            finding.details.push(message);
            finding.code = if finding.code == Rule::CreateOnlyProperty { Rule::MovedAmi } else { finding.code };
            finding.remedy = Rule::MovedAmi.remedy().to_owned();
            return;
        }
        let finding = self.finding(Rule::AmiUnpinned, Consequence::Replaces, id, &path!["ImageId"], message);
        self.report(
            finding.uncertain("SSM has the same AMI now. Once it moves, any deployment replaces the instance."),
        );
    }

    /// Makes the remedy of the instance's findings about its AMI an exact one.
    fn offer_pin(&mut self, id: &str, field: Path) {
        let Some((instance, survey)) = self.diff.instance(id).zip(self.diff.survey) else { return };
        let (image, owner) = (instance.property("ImageId"), field.key(1).unwrap_or_default());
        let remedy = if self.is_cdk && owner == id {
            let [typescript, python] = machine_image(&survey.region, image, instance.is_windows);
            format!("Pin the AMI in the app, with `{typescript}` or in Python `{python}`.")
        } else {
            format!("Pin the ImageId of {owner} to {image}, the AMI that the instance has.")
        };
        let is_editable = !self.is_cdk && !self.is_nested && self.new.input.template.get(&field).is_some();
        let flags = self.subject.flags.as_ref().filter(|_| is_editable);
        let command = flags.map(|flags| self.command("check").with(flags.clone()).word("--fix"));
        for finding in self.findings_about_image(id) {
            finding.remedy.clone_from(&remedy);
            finding.commands.extend(command.clone());
        }
        if is_editable {
            self.checked.pins.insert(field, image.to_owned());
        }
    }

    fn findings_about_image(&mut self, id: &str) -> impl Iterator<Item = &mut Finding> {
        let own = self.checked.findings.iter_mut().filter(move |finding| finding.resource == id);
        own.filter(|finding| matches!(finding.property.as_deref(), Some("ImageId" | "LaunchTemplate.Version")))
    }
}
