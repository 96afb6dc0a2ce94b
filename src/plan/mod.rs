//! Pure: facts and a request become a plan, or a refusal.

mod add_volume;
mod apply;
mod baseline;
mod cdk;
mod change;
mod choose;
mod drift;
mod expected;
mod followed_images;
mod freeze_instances;
mod freeze_ssm;
mod frozen;
mod groups;
mod guard;
mod ids;
mod limits;
mod mangling;
mod mappings;
mod marker;
pub mod offline;
mod owner;
mod parameters;
mod placement;
mod policy;
mod propose;
mod reach;
mod readiness;
mod recipe;
mod resize;
mod restarts;
mod sharing;
mod trust;
mod wanted;
mod writes;

use std::collections::{BTreeMap, BTreeSet};

pub use add_volume::{DiskRequest, add_volume};
pub use apply::apply;
pub use baseline::{Baseline, InstanceBaseline, fingerprints, without_secrets};
pub use cdk::{CdkCode, cdk_code, is_synthesized, machine_image};
pub use change::{Action, Change, GroupChange, Id, NewVolume, VolumeChange};
pub use choose::{DeviceChoice, Selection, choose_instances, choose_volumes, describe_instance, describe_volume};
pub use drift::{Drift, user_data_matches};
pub use expected::{ExpectedRows, Purpose};
pub use followed_images::FollowedImage;
pub use frozen::{Frozen, Source};
pub use groups::{GroupRequest, group_id, interface_at, security_groups};
pub use guard::{Allowance, DELETE, MODIFY};
pub use limits::check_counts;
pub use marker::{MARKER, Marker};
pub use owner::regenerating_owner;
pub use policy::StackPolicy;
pub use propose::{Consent, Proposal};
pub use reach::Reach;
pub use readiness::{check_children_again, check_status, open_run, resources_to_skip};
pub use recipe::{INTERLOCK, Outcome, POLICIES, Recipe, Stage, TRIAL_ID, edited};
pub use resize::{check_modifications, resize, retarget, sync, volume_changes, volume_only};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use sharing::{Impact, Revision, Sharing};
pub use trust::check_trustworthy;

use crate::problem::{Code, Problem};
use crate::workflow::Workflow;

/// CloudFormation's limits on a template, in bytes: sent inline, and sent through S3.
pub const INLINE_LIMIT: usize = 51_200;
pub const S3_LIMIT: usize = 1_000_000;

/// What a run will do. Every target is absolute, so carrying it out twice does nothing twice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub workflow: Workflow,
    pub stack: StackRef,
    pub servers: Vec<Server>,
    pub changes: Vec<Change>,
    pub recipe: Recipe,
    pub reach: Reach,
    pub policy: Option<StackPolicy>,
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
    pub instance_id: String,
    pub is_windows: bool,
    /// Only the length, since UserData may hold secrets.
    pub user_data_bytes: Option<usize>,
    /// The values of the parameters that it uses, without the `NoEcho` ones.
    #[serde(default)]
    pub parameters: BTreeMap<String, String>,
    /// Its settings at planning, by the name of the template's property.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    pub volume_first: bool,
    pub volume_only: bool,
    pub snapshot: bool,
    pub wait_for_snapshot: bool,
    pub wait_until_optimized: bool,
    pub grow_filesystem: bool,
    pub logical_volume: Option<String>,
    pub bucket: Option<Bucket>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Bucket {
    pub name: String,
    /// Empty, or ending in a slash.
    pub prefix: String,
}

/// What planning has to say besides the plan.
#[derive(Debug, Default)]
struct Remarks {
    notes: Vec<String>,
    warnings: Vec<String>,
    moving_outputs: BTreeSet<String>,
}

/// Whether `text` is these `pieces` in order, with anything between them.
fn fits(text: &str, pieces: &[&str]) -> bool {
    let [first, middle @ .., last] = pieces else { return pieces == [text] };
    let inner = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    inner.and_then(|inner| middle.iter().try_fold(inner, |rest, piece| Some(rest.split_once(piece)?.1))).is_some()
}

impl StackRef {
    /// Refuses credentials or a region that lead somewhere else than the plan was made for.
    pub fn check_reached(&self, account: &str, region: &str) -> Result<(), Problem> {
        if account == self.account && region == self.region {
            return Ok(());
        }
        Err(Problem::new(
            Code::WrongAccount,
            format!("stack \"{}\" is in account {}, region {}", self.name, self.account, self.region),
        )
        .detail(format!("These credentials and settings reach account {account}, region {region}."))
        .hint(format!("Use that account's `--profile`, and `--region {}`.", self.region)))
    }
}

impl Plan {
    /// The volumes that will really change.
    pub fn volumes(&self) -> impl Iterator<Item = (&Change, &VolumeChange)> {
        self.changes.iter().filter_map(|change| Some((change, change.volume().filter(|volume| volume.is_real())?)))
    }

    /// The volumes to snapshot and grow a file system on. That may still be due on one that already has its size.
    pub fn tended(&self) -> impl Iterator<Item = (&Change, &VolumeChange)> {
        let all = self.changes.iter().filter_map(|change| Some((change, change.volume()?)));
        all.filter(|(_, volume)| volume.is_real() || self.options.grow_filesystem)
    }

    /// The instances that leave the stack and come back.
    pub fn released(&self) -> impl Iterator<Item = &Server> {
        self.servers.iter().filter(|server| self.recipe.released.contains(&server.logical_id))
    }

    /// The templates that the run sends, in order.
    pub fn stages(&self) -> Vec<Stage> {
        match (self.recipe.writes.is_empty(), self.recipe.released.is_empty()) {
            (true, _) => Vec::new(),
            (false, true) => vec![Stage::Restore],
            (false, false) => Stage::DEPLOYED.into_iter().chain(self.trial_import.then_some(Stage::Trial)).collect(),
        }
    }

    /// The outcome if every change is made.
    pub fn intended(&self) -> Outcome {
        self.recipe.intended()
    }
}
