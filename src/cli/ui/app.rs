//! The flags that every command shares, and what follows from them.

use std::cell::OnceCell;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::page::Page;
use super::prompt::{self, OnEnter};
use super::signals::Signals;
use crate::aws::{Aws, Connection, region_of_stack};
use crate::clock::Clock;
use crate::command::{Command, Program};
use crate::problem::{Code, Problem};
use crate::run::Store;
use crate::session::Regions;

#[derive(Clone, clap::Args)]
pub struct Global {
    /// Go ahead without asking
    #[arg(short, long, global = true)]
    pub yes: bool,
    /// Print exactly one JSON object on stdout, on failure too
    #[arg(long, global = true)]
    pub json: bool,
    /// Where runs are saved [default: the platform's state directory]
    #[arg(long, global = true, env = "CFN_INPLACE_STATE_DIR", hide_env_values = true, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
    /// The AWS profile. As with the AWS CLI, it overrides keys in the environment
    #[arg(long, global = true, value_name = "NAME")]
    pub profile: Option<String>,
    /// The AWS region. The commands that search for a stack or a server take several
    #[arg(long = "region", global = true, value_name = "NAME", value_delimiter = ',')]
    pub regions: Vec<String>,
    /// Search every region of the account
    #[arg(long, global = true, conflicts_with = "regions")]
    pub all_regions: bool,
    /// The one region that `--region` or a stack's ARN gives.
    #[arg(skip)]
    pub region: Option<String>,
    /// Send every AWS request to this URL
    #[arg(long, global = true, value_name = "URL", value_parser = parse_url)]
    pub endpoint_url: Option<String>,
    /// Trust the certificates in this file, and not the system's
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    pub ca_bundle: Option<String>,

    /// The longest that any one wait may last, in seconds or as 90s, 30m or 6h
    #[arg(long, global = true, value_name = "TIME", default_value = "1h", value_parser = parse_duration)]
    pub timeout: Duration,
    /// Show the steps and whole diffs in a plan, and log each AWS call with its request id
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
}

impl Global {
    pub fn has_several_regions(&self) -> bool {
        self.all_regions || self.regions.len() > 1
    }

    /// Works out `region`, given the values of `--stack`.
    pub fn settle_region(&mut self, stacks: &[String]) -> Result<(), Problem> {
        // The parser sees this conflict only if both flags are on the same side of the command's name.
        if self.all_regions && !self.regions.is_empty() {
            return Err(
                Problem::new(Code::Usage, "`--region` cannot be used with `--all-regions`").hint("Leave one out.")
            );
        }
        let in_arns: Vec<_> = stacks.iter().filter_map(|stack| region_of_stack(stack)).collect();
        for region in &in_arns {
            if !self.regions.is_empty() && !self.regions.iter().any(|named| named == region) {
                let message =
                    format!("the stack's ARN is of {region}, and `--region` says {}", self.regions.join(", "));
                return Err(Problem::new(Code::Usage, message).hint("Leave out `--region`."));
            }
        }
        let all_are_arns = in_arns.len() == stacks.len();
        self.region = match &self.regions[..] {
            [] if all_are_arns => in_arns.first().map(ToString::to_string),
            [only] => Some(only.clone()),
            _ => None,
        };
        Ok(())
    }
}

pub struct App {
    pub global: Global,
    pub signals: Signals,
    /// A demo leaves its temporary `--state-dir` out of the commands that it prints.
    pub is_demo: bool,
    /// Where a search of several regions has found what the command is about.
    pub found_region: OnceCell<String>,
}

impl App {
    pub fn new(global: Global) -> Self {
        if global.verbose > 0 {
            log_to_stderr();
        }
        Self { global, signals: Signals::default(), is_demo: false, found_region: OnceCell::new() }
    }

    pub fn can_ask(&self) -> bool {
        !self.global.yes && has_terminal()
    }

    /// The one question before anything changes.
    pub fn confirm(&self, question: &str) -> Result<()> {
        if self.global.yes {
            return Ok(());
        }
        if !self.can_ask() {
            let message = "this needs a confirmation, and there is no terminal to ask on";
            return Err(Problem::new(Code::MissingAnswer, message).hint("Add `--yes` to go ahead.").into());
        }
        prompt::confirm(question, OnEnter::No)
    }

    /// Makes `page` leave out what `-v` is for, if it is shown on a terminal.
    pub fn brief(&self, page: Page) -> Page {
        if self.global.verbose == 0 { page.brief() } else { page }
    }

    pub fn store(&self) -> Result<Store> {
        Ok(Store::new(self.global.state_dir.clone())?)
    }

    pub fn clock(&self) -> Clock {
        Clock::new(self.global.timeout)
    }

    pub async fn connect(&self) -> Result<Aws> {
        self.connect_in(None).await
    }

    /// For a command that can work in several regions. `per_second` limits all their calls together.
    pub async fn connect_to_regions(&self, per_second: Option<u32>) -> Result<Regions> {
        const DEFAULT_REGION: &str = "us-east-1";
        let mut home = match self.global.regions.first() {
            Some(first) => self.connect_in(Some(first.clone())).await?,
            None if self.global.all_regions => self.connect_or(DEFAULT_REGION).await?,
            None => self.connect().await?,
        };
        if let Some(per_second) = per_second {
            home = home.paced(per_second);
        }
        if self.global.all_regions {
            Regions::of_account(&home).await
        } else {
            Ok(Regions::named(&home, &self.global.regions))
        }
    }

    /// For a run or a plan, whose own region serves if none is set.
    pub async fn connect_or(&self, region: &str) -> Result<Aws> {
        match self.connect().await {
            Err(error) if Problem::code_of(&error) == Some(Code::NoRegion) => {
                self.connect_in(Some(region.to_owned())).await
            }
            connected => connected,
        }
    }

    /// Connects to `region`, or else to the command line's region.
    pub async fn connect_in(&self, region: Option<String>) -> Result<Aws> {
        self.signals.listen();
        let Global { profile, endpoint_url, ca_bundle, region: named, .. } = self.global.clone();
        let ask_for_code = if has_terminal() { Some(ask_for_mfa_code as _) } else { None };
        let connection = Connection { profile, region: region.or(named), endpoint_url, ca_bundle, ask_for_code };
        Ok(Aws::connect(&connection, self.clock()).await?.stopping_on(&self.signals.interrupt))
    }

    /// `command` with the flags that make it reach the same account, and for this tool the same runs.
    pub fn complete(&self, command: Command) -> Command {
        let global = &self.global;
        if command.program == Program::Shell {
            return command
                .with_variable("AWS_PROFILE", global.profile.as_deref())
                .with_variable("AWS_ENDPOINT_URL", global.endpoint_url.as_deref());
        }
        let command = command
            .or_option("--profile", global.profile.as_ref())
            .or_option("--region", self.found_region.get().or(global.region.as_ref()))
            .or_option("--endpoint-url", global.endpoint_url.as_ref())
            .or_option("--ca-bundle", global.ca_bundle.as_ref());
        let from_variable = std::env::var_os("CFN_INPLACE_STATE_DIR").map(PathBuf::from);
        if command.program != Program::Ours || self.is_demo || global.state_dir == from_variable {
            return command;
        }
        command.or_option("--state-dir", global.state_dir.as_ref().map(|dir| dir.display()))
    }
}

/// The SDK's own events are left out, since they hold templates and parameter values.
fn log_to_stderr() {
    let lines = tracing_subscriber::fmt::layer().without_time().with_level(false).with_target(false);
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), tracing::Level::INFO);
    tracing_subscriber::registry().with(lines.with_writer(std::io::stderr)).with(ours).try_init().ok();
}

/// Some CI systems give a job a terminal at which nobody sits.
fn has_terminal() -> bool {
    let is_ci = std::env::var("CI").is_ok_and(|value| !["", "0", "false"].contains(&value.to_lowercase().as_str()));
    !is_ci && std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

fn ask_for_mfa_code(serial: &str) -> Result<String> {
    prompt::ask(&format!("MFA code for {serial}"), None, |text| {
        let is_code = text.len() == 6 && text.chars().all(|c| c.is_ascii_digit());
        if is_code { Ok(text.to_owned()) } else { Err("write the six digits".to_owned()) }
    })
}

fn parse_url(text: &str) -> Result<String, &'static str> {
    let host = text.strip_prefix("https://").or(text.strip_prefix("http://"));
    match host {
        Some(host) if !host.is_empty() => Ok(text.to_owned()),
        _ => Err("write a URL like http://127.0.0.1:4599"),
    }
}

fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    for (unit, seconds_per_unit) in [("s", 1), ("m", 60), ("h", 3600), ("", 1)] {
        if let Some(digits) = text.strip_suffix(unit)
            && let Ok(count) = digits.parse::<u32>()
            && count > 0
        {
            return Ok(Duration::from_secs(u64::from(count) * seconds_per_unit));
        }
    }
    Err("write a time like 90, 90s, 30m or 6h")
}
