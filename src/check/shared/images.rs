//! For the rules about an AMI that follows SSM.

use crate::check::finding::Finding;
use crate::check::stack_check::StackCheck;
use crate::judge::Deployment;
use crate::plan::image_from_ssm;
use crate::schema::INSTANCE;
use crate::template::Path;

/// The AMI of an instance that is deployed already, where the new template takes the AMI from SSM.
pub struct ImageFromSsm {
    /// The logical id of the instance.
    pub id: String,
    /// Where the `ImageId` is written, in the instance or in its launch template.
    pub field: Path,
    pub key: String,
    /// Absent if the old template pins the AMI.
    pub old_key: Option<String>,
}

pub fn images_from_ssm(check: &mut StackCheck) -> Vec<ImageFromSsm> {
    let StackCheck { old, new, .. } = *check;
    let followed = |side: &Deployment, id| image_from_ssm(side.root(), &side.scope, &side.ssm_keys, id);
    let mut images = Vec::new();
    for id in new.ids_of(INSTANCE).filter(|id| old.kind(id) == INSTANCE) {
        let Some((field, key)) = followed(new, id) else { continue };
        if check.comparison.existed(id) && check.comparison.new.may_exist(id) {
            let old_key = followed(old, id).map(|(_, key)| key);
            images.push(ImageFromSsm { id: id.clone(), field, key, old_key });
        }
    }
    images
}

pub fn findings_about_image<'a>(findings: &'a mut [Finding], id: &str) -> impl Iterator<Item = &'a mut Finding> {
    let own = findings.iter_mut().filter(move |finding| finding.resource == id);
    own.filter(|finding| matches!(finding.property.as_deref(), Some("ImageId" | "LaunchTemplate.Version")))
}
