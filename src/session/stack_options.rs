//! The flags that say how a stack may be updated, and through which bucket.

use crate::aws::Encryption;
use crate::plan::Bucket;

#[derive(Clone, Default)]
pub struct StackOptions {
    pub s3_bucket: Option<String>,
    pub s3_prefix: Option<String>,
    pub encryption: Option<Encryption>,
    pub allow_managed_stack: bool,
    pub override_stack_policy: bool,
    pub no_lock: bool,
}

impl StackOptions {
    pub fn bucket(&self) -> Option<Bucket> {
        let prefix = self.s3_prefix.as_deref().unwrap_or("cfn-inplace");
        let prefix = if prefix.is_empty() { String::new() } else { format!("{prefix}/") };
        Some(Bucket { name: self.s3_bucket.clone()?, prefix, encryption: self.encryption.clone() })
    }
}
