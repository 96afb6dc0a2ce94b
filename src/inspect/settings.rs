//! The live settings of an instance that an import could disturb.

use std::collections::BTreeMap;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::Gaps;
use crate::aws::{Aws, AwsResult, Instance};

#[derive(Clone, Default)]
pub struct Settings {
    /// By the name of the template's property.
    pub properties: BTreeMap<String, String>,
    /// `None` if it could not be read. It may hold secrets: never store or print it.
    pub user_data: Option<Vec<u8>>,
}

impl Settings {
    pub async fn read(aws: &Aws, instance: &Instance, gaps: &Gaps) -> AwsResult<Self> {
        const UNCHECKED: &str = "UserData and two other settings cannot be compared with the template";
        let id = &instance.id;
        let (user_data, protection, shutdown) =
            tokio::join!(aws.user_data(id), aws.termination_protection(id), aws.shutdown_behavior(id));
        let mut properties = instance.properties.clone();
        if let Some(protected) = gaps.tolerate(protection, UNCHECKED)? {
            properties.insert("DisableApiTermination".into(), protected.to_string());
        }
        if let Some(behavior) = gaps.tolerate(shutdown, UNCHECKED)? {
            properties.insert("InstanceInitiatedShutdownBehavior".into(), behavior);
        }
        let user_data = gaps.tolerate(user_data, UNCHECKED)?.and_then(|encoded| STANDARD.decode(encoded).ok());
        Ok(Self { properties, user_data })
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings").field("properties", &self.properties).finish_non_exhaustive()
    }
}
