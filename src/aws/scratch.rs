//! The calls that only `selftest` makes. No other command creates or destroys anything.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use aws_sdk_cloudformation::types::{Capability, DeploymentMode, Parameter, Tag};
use aws_sdk_ec2::types::{AttributeBooleanValue, LocationType};
use aws_sdk_sts::config::SharedCredentialsProvider;

use super::credentials::session;
use super::instances::filter;
use super::{Aws, AwsResult, found, non_empty, text, word};

/// The key of the tag on all that `selftest` makes. The tag's value is the scratch stack's name.
pub const TAG: &str = "cfn-inplace-selftest";

impl Aws {
    /// Returns the stack's id. The name is also the token, so a repeat creates nothing.
    pub async fn create_scratch_stack(&self, name: &str, template: &str) -> AwsResult<String> {
        let request = self.cloudformation.create_stack().stack_name(name).template_body(template);
        let request = request.capabilities(Capability::CapabilityIam);
        let request = request.client_request_token(name).tags(Tag::builder().key(TAG).value(name).build());
        Ok(text(self.idempotent_write("cloudformation:CreateStack", || request.clone().send()).await?.stack_id()))
    }

    /// Starts a drift-aware change set, and returns its ARN. `parameter` keeps its value.
    pub async fn preview_revert_drift(
        &self,
        name: &str,
        stack_id: &str,
        template: &str,
        parameter: &str,
    ) -> AwsResult<String> {
        let request = (self.cloudformation.create_change_set())
            .stack_name(stack_id)
            .change_set_name(name)
            .client_token(name)
            .deployment_mode(DeploymentMode::from("REVERT_DRIFT"))
            .capabilities(Capability::CapabilityIam)
            .template_body(template)
            .parameters(Parameter::builder().parameter_key(parameter).use_previous_value(true).build());
        Ok(text(self.idempotent_write("cloudformation:CreateChangeSet", || request.clone().send()).await?.id()))
    }

    /// The ids of the instances that carry the tag of this scratch stack, in it or not, and are not yet terminated.
    pub async fn scratch_instances(&self, stack_name: &str) -> AwsResult<Vec<String>> {
        let mut listed = self.instances_matching(filter(&format!("tag:{TAG}"), &[stack_name])).await?;
        // These instances get terminated, so an endpoint that ignores the filter must not matter.
        listed.retain(|found| found.tags.get(TAG).is_some_and(|name| name == stack_name));
        let remaining = listed.iter().filter(|found| found.state != "terminated");
        Ok(remaining.filter_map(|found| non_empty(Some(found.id.as_str()))).collect())
    }

    pub async fn terminate_scratch_instances(&self, ids: &[String]) -> AwsResult<()> {
        let send = || self.ec2.terminate_instances().set_instance_ids(Some(ids.to_vec())).send();
        self.idempotent_write("ec2:TerminateInstances", send).await.map(drop)
    }

    pub async fn lift_termination_protection(&self, id: &str) -> AwsResult<()> {
        let off = AttributeBooleanValue::builder().value(false).build();
        let request = self.ec2.modify_instance_attribute().instance_id(id).disable_api_termination(off);
        self.idempotent_write("ec2:ModifyInstanceAttribute", || request.clone().send()).await.map(drop)
    }

    pub async fn latest_launch_template_version(&self, id: &str) -> AwsResult<i64> {
        let send = || self.ec2.describe_launch_templates().launch_template_ids(id).send();
        let reply = self.read("ec2:DescribeLaunchTemplates", send).await?;
        Ok(reply.launch_templates().first().and_then(|found| found.latest_version_number()).unwrap_or_default())
    }

    /// The zones of this region that offer every one of `types`, without Local Zones.
    pub async fn zones_offering(&self, types: &[String]) -> AwsResult<Vec<String>> {
        let mut offered = BTreeMap::<String, BTreeSet<String>>::new();
        let request = self.ec2.describe_instance_type_offerings().location_type(LocationType::AvailabilityZone);
        let send = |token| request.clone().filters(filter("instance-type", types)).set_next_token(token).send();
        let pages = self.read_pages("ec2:DescribeInstanceTypeOfferings", send, |page| page.next_token()).await?;
        for offering in pages.iter().flat_map(|page| page.instance_type_offerings()) {
            offered.entry(text(offering.location())).or_default().insert(word(offering.instance_type()));
        }
        offered.retain(|zone, kinds| kinds.len() == types.len() && zone.len() == self.region.len() + 1);
        Ok(offered.into_keys().collect())
    }

    /// The same connection, acting as `role_arn`. IAM takes some seconds to know a new role.
    pub async fn assuming(&self, role_arn: &str) -> Result<Self> {
        let request = self.sts.assume_role().role_arn(role_arn).role_session_name(TAG);
        let mut patience = self.clock.patience();
        let reply = loop {
            match self.read("sts:AssumeRole", || request.clone().send()).await {
                Err(error) if error.is_refusal() && patience.look_again().await => {}
                reply => break reply?,
            }
        };
        let keys = SharedCredentialsProvider::new(session(reply.credentials())?);
        let config = self.config.to_builder().credentials_provider(keys).build();
        Ok(Self::new(&config, self.clock).stopping_on(&self.interrupt))
    }

    /// Creates the parameter, or gives it a new value.
    pub async fn put_scratch_parameter(&self, name: &str, value: &str) -> AwsResult<()> {
        let request = self.ssm.put_parameter().name(name).value(value).r#type("String".into()).overwrite(true);
        self.idempotent_write("ssm:PutParameter", || request.clone().send()).await.map(drop)
    }

    pub async fn delete_scratch_parameter(&self, name: &str) -> AwsResult<()> {
        found(self.idempotent_write("ssm:DeleteParameter", || self.ssm.delete_parameter().name(name).send()).await)
            .map(drop)
    }
}
