//! The plan as it is stored, and the remarks that planning gathers for it.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::change::{Change, VolumeChange};
use super::followed_images::FollowedImage;
use super::options::Options;
use super::sharing::Sharing;
use super::update::Update;
use crate::ids::InstanceId;
use crate::plan::stages::{AffectedResources, Outcome, StackPolicy, Stage, StageEdits};
use crate::problem::{Code, Problem};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Workflow {
    Resize,
    Sync,
    Apply,
    AddVolume,
    SecurityGroups,
    Deploy,
}

/// What a run will do. Every target is absolute, so carrying it out twice does nothing twice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub workflow: Workflow,
    pub stack: StackRef,
    pub servers: Vec<Server>,
    pub changes: Vec<Change>,
    #[serde(rename = "recipe")]
    pub stage_edits: StageEdits,
    #[serde(rename = "reach")]
    pub affected: AffectedResources,
    pub policy: Option<StackPolicy>,
    /// The logical ids of the instances that earlier runs have locked. The policy cannot name them while this run is
    /// open.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub locked_before: BTreeSet<String>,
    /// Whether the import is tried before the instance leaves the stack.
    pub trial_import: bool,
    /// Whether imports into this kind of stack are known to work, so that only a known refusal of the trial counts.
    #[serde(default)]
    pub is_plain_stack: bool,
    /// What the template takes from SSM and the run could not freeze.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unfrozen: Vec<String>,
    pub options: Options,
    /// What must change in whatever owns the stack.
    pub owner_advice: Vec<String>,
    /// What the edits do to the other stacks that deploy the template. A plan of the first release does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sharing: Option<Sharing>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub followed_images: Vec<FollowedImage>,
    /// What the run deploys once its changes are made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub update: Option<Update>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StackRef {
    pub name: String,
    pub id: String,
    pub account: String,
    pub region: String,
    pub partition: String,
    pub capabilities: Vec<String>,
    pub has_role: bool,
}

/// An instance that the plan concerns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Server {
    pub logical_id: String,
    pub instance_id: InstanceId,
    pub is_windows: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_stopped: bool,
    /// Only the length, since UserData may hold secrets.
    pub user_data_bytes: Option<usize>,
    /// The values of the parameters that the instance uses, without the `NoEcho` ones.
    #[serde(default)]
    pub parameters: BTreeMap<String, String>,
    /// The instance's settings at planning, by the name of the template's property.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, String>,
}

/// What planning has to say besides the plan.
#[derive(Debug, Default)]
pub struct Remarks {
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    pub moving_outputs: BTreeSet<String>,
}

impl StackRef {
    /// False in a plan for an instance that no stack manages.
    pub fn exists(&self) -> bool {
        !self.id.is_empty()
    }

    /// Refuses credentials or a region that lead somewhere else than the plan was made for.
    pub fn check_reached(&self, account: &str, region: &str) -> Result<(), Problem> {
        if account == self.account && region == self.region {
            return Ok(());
        }
        let subject = if self.exists() { format!("stack \"{}\"", self.name) } else { "the instance".to_owned() };
        let message = format!("{subject} is in account {}, region {}", self.account, self.region);
        Err(Problem::new(Code::WrongAccount, message)
            .detail(format!("These credentials and settings reach account {account}, region {region}."))
            .hint(format!("Use that account's `--profile`, and `--region {}`.", self.region)))
    }
}

impl Plan {
    /// The stack or, where no stack manages it, the instance.
    pub fn subject(&self) -> String {
        match self.servers.first() {
            Some(server) if !self.stack.exists() => format!("instance {}", server.instance_id),
            _ => format!("stack \"{}\"", self.stack.name),
        }
    }

    /// The volumes that will really change.
    pub fn volumes(&self) -> impl Iterator<Item = (&Change, &VolumeChange)> {
        self.volume_changes().filter(|(_, volume)| volume.is_real())
    }

    fn volume_changes(&self) -> impl Iterator<Item = (&Change, &VolumeChange)> {
        self.changes.iter().filter_map(|change| Some((change, change.volume()?)))
    }

    /// The volumes to snapshot and grow a file system on. Growing may still be due on one that already has its size.
    pub fn volumes_in_scope(&self) -> impl Iterator<Item = (&Change, &VolumeChange)> {
        self.volume_changes().filter(|(_, volume)| volume.is_real() || self.options.grow_filesystem)
    }

    /// The instances that leave the stack and come back.
    pub fn released(&self) -> impl Iterator<Item = &Server> {
        self.servers.iter().filter(|server| self.stage_edits.released.contains(&server.logical_id))
    }

    /// The templates that the run sends, in order.
    pub fn stages(&self) -> Vec<Stage> {
        if self.stage_edits.writes.is_empty() {
            return Vec::new();
        }
        if self.stage_edits.released.is_empty() {
            return vec![Stage::Restore];
        }
        let mut stages = Stage::DEPLOYED.to_vec();
        if self.trial_import {
            stages.push(Stage::Trial);
        }
        stages
    }

    /// Whether the plan is for a template of the user's that holds more than the edits in place. No source needs edits
    /// then.
    pub fn is_part_of_deployment(&self) -> bool {
        self.update.is_some() || self.stage_edits.target.as_ref().is_some_and(|target| target.is_part)
    }

    /// The outcome if every change is made.
    pub fn intended(&self) -> Outcome {
        self.stage_edits.intended()
    }
}
