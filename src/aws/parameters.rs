//! SSM Parameter Store.

use chrono::{DateTime, Utc};

use super::{Aws, AwsResult, found, text, time};

#[derive(Clone, Debug)]
pub struct SsmParameter {
    /// A secure string is never decrypted.
    pub value: String,
    pub version: i64,
    pub modified: Option<DateTime<Utc>>,
}

impl Aws {
    pub async fn ssm_parameter(&self, name: &str) -> AwsResult<Option<SsmParameter>> {
        let reply = found(self.read("ssm:GetParameter", || self.ssm.get_parameter().name(name).send()).await)?;
        Ok(reply.as_ref().and_then(|reply| reply.parameter()).map(|parameter| SsmParameter {
            value: text(parameter.value()),
            version: parameter.version(),
            modified: time(parameter.last_modified_date()),
        }))
    }
}
