//! What `check` reports.

use schemars::JsonSchema;
use serde::Serialize;

use super::rule::Rule;
use crate::command::Command;

/// What a deployment does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Consequence {
    Replaces,
    Terminates,
    Fails,
    Restarts,
    Deletes,
    Detaches,
    /// The instances of an Auto Scaling group go.
    Renews,
    /// The resource lives on, outside the stack.
    Abandons,
    /// Reality differs from the template, and stays so.
    Differs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub code: Rule,
    pub severity: Severity,
    pub verdict: Consequence,
    /// False if it happens only with values that could not be known. It is then a warning.
    pub certain: bool,
    pub stack: Option<String>,
    #[serde(flatten)]
    pub origin: Origin,
    /// The logical id.
    pub resource: String,
    /// As in `BlockDeviceMappings[0].Ebs.VolumeSize`. Absent for a whole resource.
    pub property: Option<String>,
    /// Absent where `line` is a line of the deployed template.
    pub file: Option<String>,
    pub line: Option<usize>,
    pub message: String,
    pub details: Vec<String>,
    /// Each of them makes the change with the instance alive.
    pub commands: Vec<Command>,
    /// How not to meet this again.
    pub remedy: String,
}

/// Which of several comparisons something comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Origin {
    /// The logical ids of the nested stacks that lead to it, from the top.
    pub nested_in: Vec<String>,
    /// With `--since`: the parameters file, and its environment in a samconfig file.
    pub environment: Option<String>,
}

impl Consequence {
    pub fn severity(self) -> Severity {
        match self {
            Self::Replaces | Self::Terminates | Self::Fails | Self::Deletes | Self::Detaches => Severity::Error,
            Self::Restarts | Self::Renews | Self::Abandons | Self::Differs => Severity::Warning,
        }
    }
}

const PRINTS_ITS_EDIT: &str =
    "prints the edit that it has made. Put that in place of yours, and check again before you deploy.";

impl Finding {
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// `BlockDeviceMappings` of `BlockDeviceMappings[0].Ebs`.
    pub fn top_property(&self) -> Option<&str> {
        self.property.as_deref()?.split(['.', '[']).next()
    }

    pub fn detail(self, detail: impl Into<String>) -> Self {
        self.details([detail.into()])
    }

    pub fn details(mut self, details: impl IntoIterator<Item = String>) -> Self {
        self.details.extend(details);
        self
    }

    pub fn commands(mut self, commands: impl IntoIterator<Item = Command>) -> Self {
        self.commands.extend(commands);
        self
    }

    /// Adds a command that edits the stack's template in its own way, which may not be the user's.
    pub fn or_own_edit(self, command: Option<Command>) -> Self {
        let Some(command) = command else { return self };
        let name = command.name().to_owned();
        self.detail(format!("`{name}` {PRINTS_ITS_EDIT}")).commands([command])
    }

    pub fn without_commands(mut self) -> Self {
        self.commands.clear();
        self.details.retain(|detail| !detail.ends_with(PRINTS_ITS_EDIT));
        self
    }

    pub fn remedy(self, remedy: &str) -> Self {
        Self { remedy: remedy.to_owned(), ..self }
    }

    pub fn uncertain(self, why: &str) -> Self {
        Self { certain: false, severity: Severity::Warning, ..self }.detail(why)
    }
}
