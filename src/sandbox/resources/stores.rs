//! Buckets and SSM parameters, which the CDK and SAM create through a stack of their own and then use.

use super::Subject;
use crate::sandbox::world::World;

impl World {
    pub(super) fn create_bucket_resource(&mut self, subject: Subject) -> Result<String, String> {
        let name = self.inert_id(subject).to_lowercase();
        self.create_bucket(&name).map_err(|_| format!("{name} already exists"))?;
        Ok(name)
    }

    /// Only an empty bucket can be deleted (DOC).
    pub(super) fn delete_bucket_resource(&mut self, name: &str) -> Result<(), String> {
        if self.buckets.get(name).is_some_and(|bucket| !bucket.objects.is_empty()) {
            return Err("The bucket you tried to delete is not empty".into());
        }
        self.buckets.remove(name);
        Ok(())
    }

    pub(super) fn store_parameter_resource(&mut self, subject: Subject, name: &str) {
        self.put_parameter(name, subject.text("Value").unwrap_or_default(), subject.text("Type"));
    }
}
