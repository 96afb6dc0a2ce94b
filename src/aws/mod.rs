//! The only code that names SDK types. This module hands out plain data, and retries only what is safe to repeat.

mod attachments;
mod certificates;
mod change_sets;
mod credentials;
mod error;
mod instances;
mod operations;
mod pace;
mod s3;
pub mod scratch;
mod snapshots;
mod ssm;
mod stacks;
mod volumes;

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
pub use attachments::{OnTermination, Sending, VolumeOrder};
use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_sdk_sts::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_sts::operation::RequestId;
pub use change_sets::{Body, ChangeSet, Detail, PreviewForm, Row, StackSettings, Submission};
use chrono::{DateTime, Utc};
pub use credentials::Connection;
pub use error::{AwsError, ErrorKind, explain};
pub use instances::{BlockDevice, InheritedDisk, Instance, Interface, LaunchSource};
pub use operations::{EventPage, Operation, StackEvent};
use regex::regex;
pub use s3::{Encryption, parse_s3_url, s3_url, url_suffix};
pub use snapshots::Snapshot;
pub use ssm::{Invocation, SsmParameter};
pub use stacks::{Stack, StackListing, StackResource, is_masked, name_of_stack, region_of_stack};
pub use volumes::{Modification, Volume};

use self::pace::Pace;
use crate::clock::{Clock, Interrupt};

pub type AwsResult<T> = Result<T, AwsError>;

/// The rate of a command that works on many stacks. Throttling lowers it.
pub const CALLS_PER_SECOND: u32 = 50;
pub const THROTTLE_RETRIES: u32 = 10;
const CONNECTION_RETRIES: u32 = 4;
const PATIENCE_WITH_A_REGION: Duration = Duration::from_secs(4);
const LONGEST_REQUEST: Duration = Duration::from_secs(60);

/// What a request does to AWS.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    None,
    /// Sending the request twice does no more than sending it once.
    Idempotent,
    Reversible,
    /// Nothing can take the effect back: a grown volume, a disk that the guest may have used, a grown file system. Such a request
    /// is not sent, nor sent again, once the user has asked to stop.
    Irreversible,
}

#[derive(Clone, Debug)]
pub struct Identity {
    pub account: String,
    pub arn: String,
}

impl Identity {
    pub fn partition(&self) -> &str {
        partition_of(&self.arn)
    }
}

fn partition_of(arn: &str) -> &str {
    arn.split(':').nth(1).unwrap_or("aws")
}

#[derive(Clone)]
pub struct Aws {
    cloudformation: aws_sdk_cloudformation::Client,
    cloudwatch: aws_sdk_cloudwatch::Client,
    ec2: aws_sdk_ec2::Client,
    s3: aws_sdk_s3::Client,
    ssm: aws_sdk_ssm::Client,
    sts: aws_sdk_sts::Client,
    config: SdkConfig,
    pace: Option<Rc<Pace>>,
    /// Whether the region has allowed the reads of an import that concern no single instance.
    allows_regional_reads: Rc<Cell<bool>>,
    interrupt: Interrupt,
    pub region: String,
    pub clock: Clock,
}

impl Aws {
    /// Sends a write again when no answer came. The write must be one that does no harm twice.
    pub async fn repeat_unanswered<T>(&self, write: impl AsyncFn() -> AwsResult<T>) -> AwsResult<T> {
        for attempt in 0..CONNECTION_RETRIES {
            match write().await {
                Err(error) if error.kind == ErrorKind::NoAnswer => self.clock.back_off(attempt).await,
                reply => return reply,
            }
        }
        write().await
    }

    pub async fn connect(connection: &Connection, clock: Clock) -> Result<Self> {
        Ok(Self::new(&connection.load().await?, clock))
    }

    /// Reaches `endpoint` alone: no profile, variable, proxy or metadata service is consulted.
    #[cfg(feature = "sandbox")]
    pub fn isolated(endpoint: &str, region: &str, clock: Clock) -> Self {
        use aws_config::{BehaviorVersion, Region};
        use aws_sdk_sts::config::{Credentials, SharedCredentialsProvider};
        #[expect(deprecated, reason = "later behaviour versions send requests through HTTP_PROXY")]
        let config = SdkConfig::builder()
            .behavior_version(BehaviorVersion::v2025_01_17())
            .region(Region::new(region.to_owned()))
            .endpoint_url(endpoint)
            .credentials_provider(SharedCredentialsProvider::new(Credentials::new("demo", "demo", None, None, "demo")));
        Self::new(&config.build(), clock)
    }

    fn new(config: &SdkConfig, clock: Clock) -> Self {
        let timeouts = TimeoutConfig::builder()
            .connect_timeout(Duration::from_secs(5))
            .operation_attempt_timeout(clock.timeout().min(LONGEST_REQUEST));
        // The SDK would repeat a ModifyVolume whose reply was lost, and each one counts against the day's four.
        let config = config.to_builder().retry_config(RetryConfig::disabled()).timeout_config(timeouts.build()).build();
        let s3 = aws_sdk_s3::config::Builder::from(&config).force_path_style(config.endpoint_url().is_some());
        Self {
            cloudformation: aws_sdk_cloudformation::Client::new(&config),
            cloudwatch: aws_sdk_cloudwatch::Client::new(&config),
            ec2: aws_sdk_ec2::Client::new(&config),
            s3: aws_sdk_s3::Client::from_conf(s3.build()),
            ssm: aws_sdk_ssm::Client::new(&config),
            sts: aws_sdk_sts::Client::new(&config),
            pace: None,
            allows_regional_reads: Rc::default(),
            interrupt: Interrupt::default(),
            region: config.region().map(ToString::to_string).unwrap_or_default(),
            clock,
            config,
        }
    }

    /// Sends nothing irreversible once `interrupt` has been requested.
    pub fn stopping_on(self, interrupt: &Interrupt) -> Self {
        Self { interrupt: interrupt.clone(), ..self }
    }

    /// The same credentials in another region. The two share one call rate.
    pub fn in_region(&self, region: &str) -> Self {
        if region == self.region {
            return self.clone();
        }
        let config = self.config.to_builder().region(aws_config::Region::new(region.to_owned())).build();
        Self { pace: self.pace.clone(), interrupt: self.interrupt.clone(), ..Self::new(&config, self.clock) }
    }

    /// The regions that are enabled for the account.
    pub async fn regions(&self) -> AwsResult<Vec<String>> {
        let reply = self.read("ec2:DescribeRegions", || self.ec2.describe_regions().send()).await?;
        let mut names: Vec<_> = reply.regions().iter().map(|region| text(region.region_name())).collect();
        names.sort();
        Ok(names)
    }

    /// As `regions`. If this region is down, another one gives the list.
    pub async fn regions_from_anywhere(&self) -> AwsResult<Vec<String>> {
        let Some(standby) = standby_for(&self.region) else { return self.regions().await };
        match tokio::time::timeout(PATIENCE_WITH_A_REGION, self.regions()).await {
            Ok(Ok(names)) => return Ok(names),
            Ok(Err(error)) if error.kind != ErrorKind::NoAnswer => return Err(error),
            Ok(Err(_)) | Err(_) => {}
        }
        match self.in_region(standby).regions().await {
            Ok(names) => Ok(names),
            // This region may only have been slow, and the other one may be denied.
            Err(_) => self.regions().await,
        }
    }

    /// Whether CloudFormation serves these credentials in this region. A region that is down costs only seconds.
    pub async fn knock(&self) -> Result<(), ErrorKind> {
        const ACTION: &str = "cloudformation:DescribeStacks";
        for _ in 0..2 {
            let sent =
                tokio::time::timeout(PATIENCE_WITH_A_REGION, Box::pin(self.cloudformation.describe_stacks().send()))
                    .await;
            let Ok(reply) = sent else { continue };
            match reply.map_err(|error| AwsError::new(ACTION, &error).kind) {
                Ok(_) | Err(ErrorKind::Throttled) => return Ok(()),
                Err(ErrorKind::NoAnswer) => {}
                Err(kind) => return Err(kind),
            }
        }
        Err(ErrorKind::NoAnswer)
    }

    /// Sends at most this many requests a second, retries included.
    pub fn paced(self, per_second: u32) -> Self {
        Self { pace: Some(Rc::new(Pace::new(self.clock, per_second))), ..self }
    }

    /// For one of `runs` that share the call rate. Their polls leave a fifth of it free, so that no step's call queues
    /// behind them.
    pub fn shared_by(self, runs: usize) -> Self {
        let Some(pace) = &self.pace else { return self };
        let interval = pace.shortest_gap().mul_f64(runs as f64 * 1.25);
        Self { clock: self.clock.polling_at_most_every(interval), ..self }
    }

    pub async fn identity(&self) -> AwsResult<Identity> {
        let reply = self.read("sts:GetCallerIdentity", || self.sts.get_caller_identity().send()).await?;
        Ok(Identity { account: text(reply.account()), arn: text(reply.arn()) })
    }

    /// A write that does no harm twice, and so is repeated as freely as a read.
    async fn idempotent_write<T: RequestId, E: ServiceError, F: Future<Output = Result<T, SdkError<E>>>>(
        &self,
        action: &'static str,
        send: impl Fn() -> F,
    ) -> AwsResult<T> {
        self.call(action, Effect::Idempotent, send).await
    }

    /// A read or a dry run.
    async fn read<T: RequestId, E: ServiceError, F: Future<Output = Result<T, SdkError<E>>>>(
        &self,
        action: &'static str,
        send: impl Fn() -> F,
    ) -> AwsResult<T> {
        self.call(action, Effect::None, send).await
    }

    /// Reads page after page. `next_token` is given each, and returns `None` after the last one that is wanted.
    /// The SDK's paginators are of no use here, since each page has to be paced and retried by `read`.
    async fn read_pages<T: RequestId, E: ServiceError, F: Future<Output = Result<T, SdkError<E>>>>(
        &self,
        action: &'static str,
        send: impl Fn(Option<String>) -> F,
        mut next_token: impl FnMut(&T) -> Option<&str>,
    ) -> AwsResult<Vec<T>> {
        let mut pages = Vec::new();
        let mut token = None;
        loop {
            let page = self.read(action, || send(token.clone())).await?;
            token = non_empty(next_token(&page));
            pages.push(page);
            if token.is_none() {
                return Ok(pages);
            }
        }
    }

    /// A request with an effect is repeated only when AWS says that it did nothing. After a lost reply, the caller must
    /// look for the effect.
    async fn call<T: RequestId, E: ServiceError, F: Future<Output = Result<T, SdkError<E>>>>(
        &self,
        action: &'static str,
        effect: Effect,
        send: impl Fn() -> F,
    ) -> AwsResult<T> {
        let mut attempt = 0;
        loop {
            let reply = self.call_once(action, effect, &send).await;
            let retries = match reply.as_ref().map_err(|error| error.kind) {
                Err(ErrorKind::Throttled) => THROTTLE_RETRIES,
                Err(ErrorKind::NoAnswer) if matches!(effect, Effect::None | Effect::Idempotent) => CONNECTION_RETRIES,
                _ => 0,
            };
            if attempt >= retries {
                return reply;
            }
            self.clock.back_off(attempt).await;
            attempt += 1;
        }
    }

    async fn call_once<T: RequestId, E: ServiceError, F: Future<Output = Result<T, SdkError<E>>>>(
        &self,
        action: &'static str,
        effect: Effect,
        send: impl Fn() -> F,
    ) -> AwsResult<T> {
        if let Some(pace) = &self.pace {
            pace.take_turn().await;
        }
        if self.interrupt.is_requested() && effect == Effect::Irreversible {
            return Err(AwsError::withheld(action));
        }
        let reply = Box::pin(send()).await;
        let request_id = reply.as_ref().map_or_else(RequestId::request_id, RequestId::request_id);
        let request_id = request_id.unwrap_or("none").to_owned();
        let reply = reply.map_err(|error| AwsError::new(action, &error));
        let outcome = reply.as_ref().map_or_else(|error| error.code.as_str(), |_| "ok");
        tracing::info!("{action}: {outcome} (request id {request_id})");
        if let Some(pace) = &self.pace {
            match &reply {
                Err(error) if error.kind == ErrorKind::Throttled => pace.slow_down(),
                _ => pace.speed_up(),
            }
        }
        reply
    }
}

trait ServiceError: ProvideErrorMetadata + std::error::Error + 'static {}
impl<E: ProvideErrorMetadata + std::error::Error + 'static> ServiceError for E {}

/// A second region that every account of the commercial partition has. `None` in any other partition.
fn standby_for(region: &str) -> Option<&'static str> {
    let is_commercial = regex!(r"^[a-z]{2}-[a-z]+-\d+$").is_match(region) && !region.starts_with("cn-");
    match region {
        _ if !is_commercial => None,
        "us-west-2" => Some("us-east-2"),
        _ => Some("us-west-2"),
    }
}

/// Turns the errors that mean "there is no such thing" into `None`.
fn found<T>(reply: AwsResult<T>) -> AwsResult<Option<T>> {
    match reply {
        Err(error) if error.is_not_found() => Ok(None),
        reply => reply.map(Some),
    }
}

/// A permitted dry run arrives as an error.
fn dry_run<T>(reply: AwsResult<T>) -> AwsResult<()> {
    match reply {
        Err(error) if error.code != "DryRunOperation" => Err(error),
        _ => Ok(()),
    }
}

fn text(value: Option<&str>) -> String {
    value.unwrap_or_default().to_owned()
}

fn word(value: Option<&impl AsRef<str>>) -> String {
    text(value.map(AsRef::as_ref))
}

fn non_empty(value: Option<&str>) -> Option<String> {
    value.filter(|value| !value.is_empty()).map(str::to_owned)
}

fn time(value: Option<&aws_sdk_sts::primitives::DateTime>) -> Option<DateTime<Utc>> {
    value.and_then(|value| DateTime::from_timestamp(value.secs(), value.subsec_nanos()))
}
