//! What the report of a run holds, which is what `--json` prints.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::cli::ui::run_view::RunView;
use crate::command::Command;
use crate::guest;
use crate::ids::{ChangeKey, VolumeId};
use crate::problem::Problem;
use crate::run::{ChangeStatus, Run, State, guest_disk};
use crate::session::SourceChanges;

#[derive(Serialize, JsonSchema)]
pub struct Report {
    run: RunView,
    #[serde(flatten)]
    pub(super) sources: SourceChanges,
    /// The ids of the disks that were added, by instance and device.
    pub(super) new_volumes: BTreeMap<ChangeKey, VolumeId>,
    /// Snapshot ids, by volume id.
    pub(super) snapshots: BTreeMap<VolumeId, String>,
    /// What the script on the instance reported, by volume id.
    pub(super) filesystems: BTreeMap<VolumeId, guest::FilesystemReport>,
    /// What to run on the instance to use the new space, by volume id.
    pub(super) filesystem_commands: BTreeMap<VolumeId, Vec<String>>,
    /// With absolute sizes, so that it is safe to repeat.
    pub(super) equivalent_command: Option<Command>,
    /// What takes an open run further, or updates a stack that was left alone.
    pub(super) next_command: Option<Command>,
    /// What makes the edits in the sources, if they were not written. A file that is not known is a word in capitals.
    pub(super) write_command: Option<Command>,
    /// Whether the template of a deployment has edits that this run did not make.
    pub rest_is_undeployed: bool,
    /// Every failure. `error` is the first.
    pub(super) failures: Vec<Problem>,
    warnings: Vec<String>,
}

impl Report {
    pub fn new(run: &Run, equivalent_command: Option<Command>) -> Self {
        let state = &run.state;
        let mut new_volumes = state.ledger.created.clone();
        new_volumes.retain(|key, _| state.ledger.status(key).is_made());
        Self {
            run: RunView::new(state, run.directory()),
            sources: SourceChanges::default(),
            new_volumes,
            snapshots: snapshots_taken(state),
            filesystems: state.filesystems.clone(),
            filesystem_commands: filesystem_commands(state),
            equivalent_command,
            next_command: None,
            write_command: None,
            rest_is_undeployed: false,
            failures: state.failures.clone(),
            warnings: state.plan.warnings.iter().chain(&state.warnings).cloned().collect(),
        }
    }
}

/// Snapshot ids, by volume id.
pub fn snapshots_taken(state: &State) -> BTreeMap<VolumeId, String> {
    state.snapshots.iter().filter_map(|(volume, id)| Some((volume.clone(), id.clone()?))).collect()
}

/// The commands for each volume that has grown, and on which the run has run no script.
fn filesystem_commands(state: &State) -> BTreeMap<VolumeId, Vec<String>> {
    let mut commands = BTreeMap::new();
    for (change, volume) in state.plan.volumes() {
        let is_in_effect = state.has_made(change) && state.status(change) != ChangeStatus::Unsettled;
        if volume.grows() && is_in_effect && !state.filesystems.contains_key(&volume.volume_id) {
            let (platform, disk) = guest_disk(&state.plan, change, volume);
            commands.insert(volume.volume_id.clone(), guest::manual_commands(platform, &disk, volume.role()));
        }
    }
    commands
}
