//! The one error that users read: a cause, its details and the way out.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::command::{Command, Program};

/// Why a command did not finish. Scripts may match on these names, so they never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    Usage,
    MissingAnswer,

    AccessDenied,
    BadFile,
    BadState,
    BadTemplate,
    Declined,
    DeviceNotFound,
    DeviceTaken,
    DiskAtRisk,
    DiskRemoved,
    Drift,
    Findings,
    DynamicReference,
    FilesystemBlocked,
    GroupNotFound,
    InstanceNotFound,
    InstanceState,
    LockRefused,
    ManagedStack,
    ModificationUnderWay,
    ModifiedRecently,
    MovedValue,
    NeedsBucket,
    NestedStack,
    NoChanges,
    NoCredentials,
    NoRegion,
    NonAsciiTemplate,
    NotAllowed,
    OtherDifferences,
    OutOfLimits,
    RollbackAlarm,
    RunLocked,
    RunNotFound,
    RunOpen,
    SharedTemplate,
    Shrink,
    StackBroken,
    StackBusy,
    StackNotFound,
    StackPolicy,
    StalePlan,
    TemplateMismatch,
    TemplateTooLarge,
    Unsupported,
    WrongAccount,

    AwsError,
    ChangeRefused,
    CredentialsExpired,
    FilesystemFailed,
    ForeignDeployment,
    GateStopped,
    ImportUnproven,
    Internal,
    Interrupted,
    LeftBehind,
    RequestRejected,
    RollbackFailed,
    RolledBack,
    SnapshotFailed,
    Timeout,
    Unreachable,
    VerifyFailed,
}

impl Code {
    pub fn is_usage(self) -> bool {
        matches!(self, Self::Usage | Self::MissingAnswer)
    }

    /// A refusal that does not stand in the way of modifying a volume.
    pub fn concerns_only_the_stack(self) -> bool {
        use Code::*;
        let template = [BadTemplate, NeedsBucket, NonAsciiTemplate, TemplateMismatch, TemplateTooLarge, Unsupported];
        let values = [DiskAtRisk, Drift, DynamicReference, GateStopped, MovedValue, NestedStack, RolledBack];
        let stack = [ImportUnproven, ManagedStack, RequestRejected, RollbackAlarm, StackBroken, StackBusy];
        let policy = [LockRefused, StackPolicy];
        template.contains(&self) || values.contains(&self) || stack.contains(&self) || policy.contains(&self)
    }

    /// Something broke, as opposed to a check that said no.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::AwsError | Self::Internal | Self::Timeout | Self::Unreachable)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    pub code: Code,
    pub message: String,
    pub details: Vec<String>,
    /// The ways out. A hint that starts with `$ ` is a command to run as it stands.
    #[schemars(with = "Vec<String>")]
    pub hints: Vec<Hint>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Hint {
    Advice(String),
    /// A command to be run as it stands.
    Command(Command),
    /// A command that is only known as text: a script on an instance wrote it, or it was stored whole.
    ShellLine(String),
}

impl From<Hint> for String {
    fn from(hint: Hint) -> Self {
        match hint {
            Hint::Advice(advice) => advice,
            Hint::Command(command) => format!("$ {command}"),
            Hint::ShellLine(line) => format!("$ {line}"),
        }
    }
}

impl From<String> for Hint {
    fn from(stored: String) -> Self {
        let Some(line) = stored.strip_prefix("$ ") else { return Self::Advice(stored) };
        Command::parse(line).map_or(Self::ShellLine(line.to_owned()), Self::Command)
    }
}

impl Problem {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), details: Vec::new(), hints: Vec::new() }
    }

    pub fn interrupted() -> Self {
        Self::new(Code::Interrupted, "stopped at your request")
    }

    pub fn detail(self, detail: impl Into<String>) -> Self {
        self.details([detail.into()])
    }

    pub fn details(mut self, details: impl IntoIterator<Item = String>) -> Self {
        self.details.extend(details);
        self
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(Hint::Advice(hint.into()));
        self
    }

    pub fn command(mut self, command: Command) -> Self {
        self.hints.push(Hint::Command(command));
        self
    }

    pub fn shell_line(mut self, line: impl Into<String>) -> Self {
        self.hints.push(Hint::ShellLine(line.into()));
        self
    }

    /// Adds `--region` to each advised command that reaches AWS.
    pub fn in_region(mut self, region: &str) -> Self {
        for hint in &mut self.hints {
            if let Hint::Command(command) = hint
                && command.program != Program::Shell
            {
                *command = command.clone().or_option("--region", Some(region));
            }
        }
        self
    }

    pub fn without_hints(self) -> Self {
        Self { hints: Vec::new(), ..self }
    }

    pub fn commands(&self) -> impl Iterator<Item = &Command> {
        self.hints.iter().filter_map(|hint| if let Hint::Command(command) = hint { Some(command) } else { None })
    }

    /// The code of the `Problem` inside `error`, if there is one.
    pub fn code_of(error: &anyhow::Error) -> Option<Code> {
        error.downcast_ref::<Self>().map(|problem| problem.code)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Problem {}
