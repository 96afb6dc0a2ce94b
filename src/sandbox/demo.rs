//! The stack that the demo resizes.

use chrono::TimeDelta;

use super::DEMO_STACK;
use super::guest::Guest;
use super::request::Params;
use super::wire::ApiResult;
use super::world::World;

const AMI_PARAMETER: &str = "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64";

impl World {
    /// Deploys the stack three months ago, and moves its AMI parameter a week ago.
    pub fn deploy_demo(&mut self) -> ApiResult<()> {
        let today = self.now;
        self.now = today - TimeDelta::days(94);
        let mut params = Params::default();
        params.set("StackName", DEMO_STACK);
        params.set("TemplateBody", include_str!("demo.yaml"));
        self.call_cloudformation("CreateStack", &params)?;
        self.settle_stacks();
        self.ssm.guests = self.ec2.instances.keys().map(|id| (id.clone(), Guest::default())).collect();

        self.now = today - TimeDelta::days(7);
        let newer = self.new_id("ami");
        self.put_parameter(AMI_PARAMETER, &newer, None);
        self.now = today;
        Ok(())
    }
}
