//! Reads that lag behind a change. AWS advises allowing minutes for that (DOC, "Eventual consistency"), and a new
//! snapshot or attachment that is not listed is RECORDED (amazon.aws#119, aws-parallelcluster-cookbook PR 144).

use std::time::{Duration, Instant};

use super::cfn::CloudFormation;
use super::ec2::Ec2;
use super::request::{Request, Service};
use super::ssm::Ssm;
use super::wire::{ApiResult, Reply};
use super::world::{Scope, World};

/// A copy of the past, from which one service answers every read for a while.
pub struct Lag {
    scope: Scope,
    service: Service,
    until: Instant,
    past: (CloudFormation, Ec2, Ssm),
}

impl World {
    /// Hides what `request` and the calls after it do, until `length` has passed.
    pub fn start_lag(&mut self, request: &Request, length: Duration) {
        let Some(until) = Instant::now().checked_add(length) else { return };
        let past = (self.cfn.clone(), self.ec2.clone(), self.ssm.clone());
        self.lag = Some(Lag { scope: request.scope.clone(), service: request.service, until, past });
    }

    pub fn answer_with_lag(&mut self, request: &Request, id: &str) -> ApiResult<Reply> {
        self.lag.take_if(|lag| lag.until <= Instant::now());
        let lags = |lag: &mut Lag| lag.scope == request.scope && lag.service == request.service && !request.is_write();
        let Some(mut lag) = self.lag.take_if(lags) else { return self.answer(request, id) };
        self.trade_places_with(&mut lag.past);
        let reply = self.answer(request, id);
        self.trade_places_with(&mut lag.past);
        self.lag = Some(lag);
        reply
    }

    fn trade_places_with(&mut self, (cfn, ec2, ssm): &mut (CloudFormation, Ec2, Ssm)) {
        std::mem::swap(&mut self.cfn, cfn);
        std::mem::swap(&mut self.ec2, ec2);
        std::mem::swap(&mut self.ssm, ssm);
    }
}
