//! The templates that a run sends.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// CloudFormation's limits on a template, in bytes: sent inline, and sent through S3.
pub const INLINE_LIMIT: usize = 51_200;
pub const S3_LIMIT: usize = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Protect,
    /// `Protect` with the instance a second time. It is previewed and never deployed.
    Trial,
    Release,
    Import,
    Restore,
}

impl Stage {
    pub const DEPLOYED: [Self; 4] = [Self::Protect, Self::Release, Self::Import, Self::Restore];

    pub fn name(self) -> &'static str {
        match self {
            Self::Protect => "protect",
            Self::Trial => "trial",
            Self::Release => "release",
            Self::Import => "import",
            Self::Restore => "restore",
        }
    }
}
