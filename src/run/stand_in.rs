//! Swapping the stack's policy while the instance is away, where the plan needs that.

use anyhow::Result;

use super::Run;
use super::preview::rejected;

impl Run<'_> {
    /// Returns false, and swaps nothing, if someone has changed the policy since planning.
    pub(super) async fn swap_policy(&mut self) -> Result<bool> {
        let Some(stand_in) = self.state.plan.stand_in_policy() else { return Ok(true) };
        let live = self.aws.stack_policy(&self.state.plan.stack.id).await?;
        if !self.state.plan.expects_policy(live.as_ref()) {
            return Ok(false);
        }
        self.state.policy_swapped = true;
        self.save()?;
        if !live.is_some_and(|live| self.state.plan.is_stand_in(&live)) {
            self.aws.set_stack_policy(&self.state.plan.stack.id, &stand_in).await.map_err(rejected)?;
        }
        Ok(true)
    }

    /// Only our own stand-in is ever replaced. The instance must be in the stack, since the policy may name it.
    pub(super) async fn put_policy_back(&mut self) -> Result<()> {
        let plan = &self.state.plan;
        let Some(own) = plan.policy.as_ref().filter(|_| self.state.policy_swapped) else { return Ok(()) };
        let live = self.aws.stack_policy(&plan.stack.id).await?;
        if live.as_ref().is_some_and(|live| plan.is_stand_in(live)) {
            self.aws.set_stack_policy(&plan.stack.id, &own.body).await.map_err(rejected)?;
        } else if !plan.expects_policy(live.as_ref()) {
            self.leave_policy("someone has set another")?;
        }
        self.state.policy_swapped = false;
        self.save()
    }

    /// For a run that is given up: the stack may lack what the policy names, or be gone.
    pub(super) async fn try_to_put_policy_back(&mut self) -> Result<()> {
        self.put_policy_back().await.or_else(|error| self.leave_policy(&error.to_string()))
    }

    fn leave_policy(&mut self, reason: &str) -> Result<()> {
        let own = self.state.plan.policy.as_ref().map_or("", |policy| &policy.body);
        let path = self.checkpoints.write("stack-policy.json", own)?;
        self.warn(format!("The stack's own policy was not put back: {reason}. It is saved as {}.", path.display()));
        Ok(())
    }
}
