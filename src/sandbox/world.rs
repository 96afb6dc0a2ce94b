//! Everything that the sandbox knows, and the way from a call to the service that answers it.

use std::collections::BTreeMap;

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::cfn::CloudFormation;
use super::ec2::Ec2;
use super::faults::Faults;
use super::iam::Iam;
use super::lag::Lag;
use super::request::{Params, Request, Service};
use super::s3::Bucket;
use super::ssm::Ssm;
use super::switches::Switches;
use super::wire::{ApiResult, Reply};
use super::{REGION, Timing};

/// An account in a region.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scope {
    pub account: String,
    pub region: String,
}

impl Scope {
    /// An access key that ends in twelve digits belongs to that account.
    pub fn signed_by(key: &str, region: &str) -> Self {
        let tail = key.len().checked_sub(12).and_then(|start| key.get(start..));
        let account = tail.filter(|tail| tail.bytes().all(|byte| byte.is_ascii_digit()));
        Self { account: account.unwrap_or("123456789012").into(), region: region.into() }
    }

    pub fn partition(&self) -> &'static str {
        self.partition_and_suffix().0
    }

    pub fn url_suffix(&self) -> &'static str {
        self.partition_and_suffix().1
    }

    // DOC, botocore's partitions.json.
    fn partition_and_suffix(&self) -> (&'static str, &'static str) {
        let special = [
            ("cn-", ("aws-cn", "amazonaws.com.cn")),
            ("us-gov-", ("aws-us-gov", "amazonaws.com")),
            ("us-iso-", ("aws-iso", "c2s.ic.gov")),
            ("us-isob-", ("aws-iso-b", "sc2s.sgov.gov")),
            ("us-isof-", ("aws-iso-f", "csp.hci.ic.gov")),
            ("eu-isoe-", ("aws-iso-e", "cloud.adc-e.uk")),
            ("eusc-", ("aws-eusc", "amazonaws.eu")),
        ];
        let found = special.into_iter().find(|(prefix, _)| self.region.starts_with(prefix));
        found.map_or(("aws", "amazonaws.com"), |(_, names)| names)
    }

    pub fn arn(&self, service: &str, resource: &str) -> String {
        format!("arn:{}:{service}:{}:{}:{resource}", self.partition(), self.region, self.account)
    }

    pub fn caller(&self) -> String {
        format!("arn:{}:iam::{}:user/sandbox", self.partition(), self.account)
    }
}

impl Default for Scope {
    fn default() -> Self {
        Self::signed_by("", REGION)
    }
}

#[derive(Serialize)]
pub struct Call {
    pub service: Service,
    pub action: String,
    pub write: bool,
    pub time: DateTime<Utc>,
    pub request_id: String,
    /// The arguments, less any template.
    pub params: Params,
    pub template_bytes: Option<usize>,
    /// How many seconds the work takes that the call has started.
    pub work_seconds: Option<f64>,
    pub access_key: String,
    /// The error code, if the call was refused.
    pub error: Option<&'static str>,
    /// The fault that was injected, if any.
    pub fault: Option<super::faults::Effect>,
}

#[derive(Default)]
pub struct World {
    /// The scope of the call being served. `cfn`, `ec2` and `ssm` are that scope's.
    pub scope: Scope,
    pub cfn: CloudFormation,
    pub ec2: Ec2,
    pub ssm: Ssm,
    other_scopes: BTreeMap<Scope, (CloudFormation, Ec2, Ssm)>,
    pub buckets: BTreeMap<String, Bucket>,
    pub iam: Iam,
    pub timing: Timing,
    pub switches: Switches,
    pub faults: Faults,
    pub lag: Option<Lag>,
    pub calls: Vec<Call>,
    /// Whether exports, stack outputs and private SSM parameters that do not exist get a made-up value.
    pub invent: bool,
    /// The time of the call being served. No two calls share a millisecond.
    pub now: DateTime<Utc>,
    serial: u64,
}

impl World {
    pub fn new(timing: Timing) -> Self {
        Self { timing, now: Utc::now().trunc_subsecs(3), ..Self::default() }
    }

    /// Turns to a scope, and lets whatever is due there happen.
    pub fn enter(&mut self, scope: &Scope) {
        if *scope != self.scope {
            let mut services = self.other_scopes.remove(scope).unwrap_or_default();
            std::mem::swap(&mut services.0, &mut self.cfn);
            std::mem::swap(&mut services.1, &mut self.ec2);
            std::mem::swap(&mut services.2, &mut self.ssm);
            self.other_scopes.insert(std::mem::replace(&mut self.scope, scope.clone()), services);
        }
        self.now = Utc::now().trunc_subsecs(3).max(self.now + TimeDelta::milliseconds(1));
        self.advance_volumes();
        self.advance_stacks();
    }

    /// The stacks of any scope. `None` if no call has been there.
    pub fn cloudformation_in(&self, scope: &Scope) -> Option<&CloudFormation> {
        if *scope == self.scope { Some(&self.cfn) } else { self.other_scopes.get(scope).map(|(cfn, ..)| cfn) }
    }

    pub fn answer(&mut self, request: &Request, id: &str) -> ApiResult<Reply> {
        self.iam.enter_session(&request.access_key);
        self.authorize_call(request)?;
        let (action, params) = (request.action.as_str(), &request.params);
        let result = match request.service {
            Service::CloudFormation => self.call_cloudformation(action, params)?,
            Service::Ec2 => self.call_ec2(action, params)?,
            Service::Ssm => self.call_ssm(action, params)?,
            Service::S3 => return self.call_s3(action, params, &request.body),
            Service::Sts => self.call_sts(action, params)?,
            Service::CloudWatch => self.call_cloudwatch(action, params)?,
        };
        Ok(Reply::success(request, id, result))
    }

    pub fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// An id in EC2's form. The same calls give the same ids.
    /// How long the work of the present call takes.
    pub fn time_for(&mut self, usual: std::time::Duration) -> std::time::Duration {
        let time = self.timing.draw(usual);
        if let Some(call) = self.calls.last_mut() {
            call.work_seconds.get_or_insert(time.as_secs_f64());
        }
        time
    }

    pub fn new_id(&mut self, prefix: &str) -> String {
        format!("{prefix}-0{}", digest(&self.next_serial().to_string(), 16))
    }
}

/// Stable hexadecimal digits that look random.
pub fn digest(text: &str, length: usize) -> String {
    let hex: String = Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect();
    hex.chars().take(length).collect()
}
