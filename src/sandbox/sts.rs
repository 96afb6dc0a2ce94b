//! STS. The CDK assumes its bootstrap roles, so any role can be assumed.

use chrono::TimeDelta;
use serde_json::json;

use super::request::Params;
use super::wire::{ApiError, ApiResult, timestamp};
use super::world::World;

impl World {
    pub fn call_sts(&mut self, action: &str, params: &Params) -> ApiResult {
        match action {
            "GetCallerIdentity" => {
                Ok(json!({"Account": self.scope.account, "Arn": self.scope.caller(), "UserId": "AIDASANDBOX"}))
            }
            "AssumeRole" => self.assume_role(params.require("RoleArn")?),
            other => Err(ApiError::unknown_action(other)),
        }
    }

    fn assume_role(&mut self, arn: &str) -> ApiResult {
        let key = format!("ASIA{}X{}", self.next_serial(), arn.split(':').nth(4).unwrap_or_default());
        if let Some(role) = self.cfn.properties_of(arn.rsplit('/').next().unwrap_or_default()) {
            self.iam.open_session(&key, &role["Policies"][0]["PolicyDocument"]);
        }
        let expiration = timestamp(self.now + TimeDelta::hours(1));
        Ok(json!({"Credentials": {
            "AccessKeyId": key, "SecretAccessKey": "sandbox", "SessionToken": "sandbox", "Expiration": expiration,
        }}))
    }
}
