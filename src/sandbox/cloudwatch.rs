//! The alarms behind rollback triggers. Any name is an alarm that is quiet, until a test says otherwise.

use serde_json::{Value, json};

use super::request::Params;
use super::wire::{ApiError, ApiResult};
use super::world::World;

/// Either of these rolls an operation back (DOC, "Roll back your stack on alarm breach").
#[derive(Clone, Copy, PartialEq)]
pub enum Alarm {
    Firing,
    Missing,
}

impl World {
    pub fn call_cloudwatch(&self, action: &str, params: &Params) -> ApiResult {
        if action != "DescribeAlarms" {
            return Err(ApiError::unknown_action(action));
        }
        let describe = |name: &String| {
            let alarm = self.cfn.alarms.iter().find(|(arn, _)| arn.ends_with(&format!(":alarm:{name}")));
            match alarm.map(|(_, alarm)| alarm) {
                Some(Alarm::Missing) => None,
                Some(Alarm::Firing) => Some(json!({"AlarmName": name, "StateValue": "ALARM"})),
                None => Some(json!({"AlarmName": name, "StateValue": "OK"})),
            }
        };
        Ok(json!({"MetricAlarms": params.list("AlarmNames").iter().filter_map(describe).collect::<Value>()}))
    }
}
