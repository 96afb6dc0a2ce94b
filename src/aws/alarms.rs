//! The alarms that roll a stack back.

use std::collections::BTreeMap;

use aws_sdk_cloudwatch::types::AlarmType;

use super::{Aws, AwsResult, text, word};

impl Aws {
    /// The state of each of these alarms that exists, by name. A stack has five at most, which is one page.
    pub async fn alarm_states(&self, names: &[String]) -> AwsResult<BTreeMap<String, String>> {
        let request = self.cloudwatch.describe_alarms().set_alarm_names(Some(names.to_vec()));
        let request = request.alarm_types(AlarmType::MetricAlarm).alarm_types(AlarmType::CompositeAlarm);
        let reply = self.read("cloudwatch:DescribeAlarms", || request.clone().send()).await?;
        let metric = reply.metric_alarms().iter().map(|alarm| (text(alarm.alarm_name()), word(alarm.state_value())));
        let composite = reply.composite_alarms().iter().map(|it| (text(it.alarm_name()), word(it.state_value())));
        Ok(metric.chain(composite).collect())
    }
}
