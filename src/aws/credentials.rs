//! Choosing the account as the AWS CLI does. The SDK differs: it lets keys in the environment win over a named profile,
//! and knows nothing of `AWS_DEFAULT_PROFILE`, MFA or a CA bundle.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use aws_config::ecs::EcsCredentialsProvider;
use aws_config::environment::EnvironmentVariableCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::meta::credentials::CredentialsProviderChain;
use aws_config::profile::{Profile, ProfileFileCredentialsProvider, ProfileSet};
use aws_config::provider_config::ProviderConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::credential_fn::provide_credentials_fn;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_runtime::env_config::file::EnvConfigFiles;
use aws_types::os_shim_internal::{Env, Fs};
use tokio::sync::Mutex;

use super::error::no_credentials;
use super::{AwsError, certificates, explain};
use crate::command::shell_word;
use crate::problem::{Code, Problem};

/// Asks for the code of the MFA device with this serial number.
pub type AskForCode = fn(&str) -> Result<String>;

/// How to reach AWS. What is left out comes from the usual variables and files.
#[derive(Clone, Debug, Default)]
pub struct Connection {
    pub profile: Option<String>,
    pub region: Option<String>,
    pub endpoint_url: Option<String>,
    pub ca_bundle: Option<String>,
    /// Absent without a terminal.
    pub ask_for_code: Option<AskForCode>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Connection {
    pub(super) async fn load(&self) -> Result<SdkConfig> {
        let named = self.profile_name()?;
        let name = named.clone().unwrap_or_else(|| "default".to_owned());
        let profiles = read_profiles(named.as_deref()).await?;
        let bundle = self
            .ca_bundle
            .clone()
            .or_else(|| variable("AWS_CA_BUNDLE"))
            .or_else(|| Some(profiles.get_profile(&name)?.get("ca_bundle")?.into()));

        let mut loader = aws_config::defaults(BehaviorVersion::latest()).profile_name(&name);
        let mut providers = ProviderConfig::without_region().with_behavior_version(Some(BehaviorVersion::latest()));
        if let Some(bundle) = bundle {
            let client = certificates::client_with_bundle(&bundle)?;
            loader = loader.http_client(client.clone());
            providers = providers.with_http_client(client);
        }
        if let Some(region) = &self.region {
            loader = loader.region(Region::new(region.clone()));
        }
        let config = loader.load().await;
        let Some(region) = config.region().filter(|region| !region.as_ref().is_empty()) else {
            let problem = Problem::new(Code::NoRegion, "no AWS region is set");
            return Err(problem.hint("Pass `--region`, set AWS_REGION, or give the profile a region.").into());
        };

        let providers = providers.with_region(Some(region.clone()));
        let chooser = Chooser { ask_for_code: self.ask_for_code, profiles, config: &config, providers };
        // Only the flag switches the environment's keys off. A profile that a variable names does not.
        let takes_environment =
            self.profile.is_none() && (variable("AWS_ACCESS_KEY_ID").is_some() || !chooser.has_credentials(&name));
        let provider = match config.credentials_provider() {
            Some(usual) if takes_environment => usual,
            _ => chooser.of_profile(&name).await?,
        };
        let mut builder = config.to_builder().credentials_provider(fetched_once(provider).await?);
        if let Some(url) = &self.endpoint_url {
            builder.insert_origin("endpoint_url", aws_types::origin::Origin::shared_config());
            builder = builder.endpoint_url(url);
        }
        Ok(builder.build())
    }

    fn profile_name(&self) -> Result<Option<String>, Problem> {
        match (&self.profile, variable("AWS_PROFILE"), variable("AWS_DEFAULT_PROFILE")) {
            (Some(flag), ..) => Ok(Some(flag.clone())),
            (None, Some(one), Some(other)) if one != other => Err(Problem::new(
                Code::NoCredentials,
                format!("AWS_PROFILE is \"{one}\", and AWS_DEFAULT_PROFILE is \"{other}\""),
            )
            .detail("Versions of the AWS CLI disagree on which of them counts.")
            .hint("Pass `--profile`, or unset one of them.")),
            (None, one, other) => Ok(one.or(other)),
        }
    }
}

/// Refuses a profile that is `named` and does not exist.
async fn read_profiles(named: Option<&str>) -> Result<ProfileSet, Problem> {
    let loaded = aws_config::profile::load(&Fs::real(), &Env::real(), &EnvConfigFiles::default(), None).await;
    let Some(name) = named else { return Ok(loaded.unwrap_or_default()) };
    let profiles = loaded.map_err(|error| no_credentials(&error))?;
    if profiles.get_profile(name).is_some() {
        return Ok(profiles);
    }
    let mut names: Vec<_> = profiles.profiles().collect();
    names.sort_unstable();
    let mut problem = Problem::new(Code::NoCredentials, format!("there is no AWS profile \"{name}\""));
    if !names.is_empty() {
        problem = problem.detail(format!("The profiles: {}", names.join(", ")));
    }
    Err(problem.hint("Check `--profile`, AWS_PROFILE and AWS_DEFAULT_PROFILE."))
}

struct Chooser<'a> {
    ask_for_code: Option<AskForCode>,
    profiles: ProfileSet,
    config: &'a SdkConfig,
    providers: ProviderConfig,
}

impl Chooser<'_> {
    /// The profiles that assume a role, from `name` back towards the one that has keys.
    fn roles(&self, name: &str) -> Vec<&Profile> {
        let mut roles: Vec<&Profile> = Vec::new();
        let mut next = self.profiles.get_profile(name);
        while let Some(profile) = next.filter(|it| it.get("role_arn").is_some() && !roles.contains(it)) {
            roles.push(profile);
            let source = profile.get("source_profile").and_then(|source| self.profiles.get_profile(source));
            next = source.filter(|source| static_keys(source).is_none());
        }
        roles
    }

    /// Whether the profile says where its credentials come from, even if that is wrong.
    fn has_credentials(&self, name: &str) -> bool {
        const SETTINGS: [&str; 7] = [
            "aws_access_key_id",
            "credential_process",
            "login_session",
            "role_arn",
            "sso_account_id",
            "sso_session",
            "sso_start_url",
        ];
        self.profiles
            .get_profile(name)
            .is_some_and(|profile| SETTINGS.iter().any(|setting| profile.get(setting).is_some()))
    }

    async fn of_profile(&self, name: &str) -> Result<SharedCredentialsProvider> {
        let roles = self.roles(name);
        let Some(first) = roles.iter().rposition(|profile| profile.get("mfa_serial").is_some()) else {
            return Ok(self.through_the_sdk(name));
        };
        let Some(ask) = self.ask_for_code else {
            return Err(Problem::new(
                Code::NoCredentials,
                format!("the profile \"{name}\" needs an MFA code, and there is no terminal to ask on"),
            )
            .hint("Let the AWS CLI ask, then run this command again with `--region` and without the profile:")
            .hint(format!("eval \"$(aws configure export-credentials --profile {} --format env)\"", shell_word(name)))
            .into());
        };
        let mut provider = match roles[first].get("source_profile") {
            Some(source) => match self.profiles.get_profile(source).and_then(static_keys) {
                Some(keys) => SharedCredentialsProvider::new(keys),
                None => self.through_the_sdk(source),
            },
            None if roles[first].get("credential_source") == Some("Environment") => {
                SharedCredentialsProvider::new(EnvironmentVariableCredentialsProvider::new())
            }
            None => SharedCredentialsProvider::new(self.of_the_machine()),
        };
        for profile in roles[..=first].iter().rev() {
            provider = SharedCredentialsProvider::new(self.assume(profile, provider, ask).await?);
        }
        Ok(provider)
    }

    fn through_the_sdk(&self, name: &str) -> SharedCredentialsProvider {
        // Only a profile that sets no credentials leaves them to the container or the instance. A chain would also
        // fall through from one that is broken, and so reach another account.
        if !self.has_credentials(name) && self.profiles.get_profile(name).is_some() {
            return SharedCredentialsProvider::new(self.of_the_machine());
        }
        SharedCredentialsProvider::new(
            ProfileFileCredentialsProvider::builder().configure(&self.providers).profile_name(name).build(),
        )
    }

    fn of_the_machine(&self) -> CredentialsProviderChain {
        CredentialsProviderChain::first_try(
            "EcsContainer",
            EcsCredentialsProvider::builder().configure(&self.providers).build(),
        )
        .or_else("Ec2InstanceMetadata", ImdsCredentialsProvider::builder().configure(&self.providers).build())
    }

    async fn assume(
        &self,
        profile: &Profile,
        source: SharedCredentialsProvider,
        ask: AskForCode,
    ) -> Result<Credentials> {
        let setting = |name| profile.get(name).map(str::to_owned);
        let sts = aws_sdk_sts::Client::new(&self.config.to_builder().credentials_provider(source).build());
        let request = (sts.assume_role().set_role_arn(setting("role_arn")))
            .role_session_name(profile.get("role_session_name").unwrap_or("cfn-inplace"))
            .set_external_id(setting("external_id"))
            .set_duration_seconds(profile.get("duration_seconds").and_then(|text| text.parse().ok()))
            .set_serial_number(setting("mfa_serial"))
            .set_token_code(profile.get("mfa_serial").map(ask).transpose()?);
        let reply = request.send().await.map_err(|error| {
            let cause = explain(&AwsError::new("sts:AssumeRole", &error).into());
            Problem::new(
                Code::NoCredentials,
                format!("the role of the profile \"{}\" cannot be assumed", profile.name()),
            )
            .details(cause.details)
            .hint("Check the code and the profile, then try again. A code can be used only once.")
        })?;
        Ok(session(reply.credentials())?)
    }
}

fn static_keys(profile: &Profile) -> Option<Credentials> {
    let (key, secret) = profile.get("aws_access_key_id").zip(profile.get("aws_secret_access_key"))?;
    Some(Credentials::new(key, secret, profile.get("aws_session_token").map(str::to_owned), None, "profile"))
}

/// The keys in a reply of AssumeRole. The keys are used until AWS refuses them, since nothing can renew them.
pub(super) fn session(keys: Option<&aws_sdk_sts::types::Credentials>) -> Result<Credentials, Problem> {
    let keys = keys.ok_or_else(|| Problem::new(Code::NoCredentials, "sts:AssumeRole gave no credentials"))?;
    Ok(Credentials::new(
        keys.access_key_id(),
        keys.secret_access_key(),
        Some(keys.session_token().into()),
        None,
        "role",
    ))
}

/// Fetches the credentials now, and again only when they expire. A `credential_process` may ask a person each time.
async fn fetched_once(provider: SharedCredentialsProvider) -> Result<SharedCredentialsProvider, Problem> {
    const MARGIN: Duration = Duration::from_secs(30);
    let first = provider.provide_credentials().await.map_err(|error| no_credentials(&error))?;
    let latest = Arc::new(Mutex::new(first));
    Ok(SharedCredentialsProvider::new(provide_credentials_fn(move || {
        let provider = provider.clone();
        let latest = Arc::clone(&latest);
        async move {
            let mut latest = latest.lock().await;
            if latest.expiry().is_some_and(|expiry| expiry <= SystemTime::now() + MARGIN) {
                *latest = provider.provide_credentials().await?;
            }
            Ok(latest.clone())
        }
    })))
}
