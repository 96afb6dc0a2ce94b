//! `grow-filesystem`: the partition and the file system of a volume that has already grown.

use std::collections::BTreeMap;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::aws::explain;
use crate::cli::ui::locating::{Clues, Located, locate};
use crate::cli::ui::{App, Page, Progress, Reply, Status, describe_filesystem, describe_snapshot, questions};
use crate::guest::{GuestDisk, Platform};
use crate::ids::VolumeId;
use crate::inspect::MARKER;
use crate::plan::{DeviceChoice, Selection};
use crate::problem::{Code, Problem};
use crate::session::{Resolved, with_mount_points_resolved};
use crate::text::listed;
use crate::{guest, plan, run};

/// Grow the partition and file system on a volume that has already grown, through SSM.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cfn-inplace grow-filesystem --stack web --device /dev/sdf")]
pub struct Args {
    /// The stack's name or ARN [default: the stack of --resource]
    #[arg(long)]
    stack: Option<String>,
    /// The instance, by its id, Name tag, IP address, DNS name or logical id
    #[arg(long, value_name = "NAME")]
    resource: Option<String>,
    /// A device name, volume id, mount point or drive letter [default: the root volume]
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// The LVM logical volume to grow, where there are several
    #[arg(long, value_name = "VG/LV")]
    logical_volume: Option<String>,
    /// Snapshot the volume first. This is the default
    #[arg(long)]
    snapshot: bool,
    /// Take no snapshot before the partition table is rewritten
    #[arg(long, conflicts_with = "snapshot")]
    no_snapshot: bool,
    /// Only look at the disk, and tell what would be done
    #[arg(long)]
    dry_run: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Grown {
    /// Snapshot ids, by volume id.
    snapshots: BTreeMap<VolumeId, String>,
    /// What the script on the instance reported, by volume id.
    filesystems: BTreeMap<VolumeId, guest::Report>,
}

pub async fn run(app: &App, args: Args) -> Result<Reply> {
    let (stack, devices) = (args.stack.as_deref(), Vec::from_iter(args.device.as_deref()));
    let clues = Clues { stack, resources: args.resource.as_slice(), devices, ..Clues::default() };
    let Located { aws, survey, resources } = locate(app, clues).await?;
    if survey.resources.contains_key(MARKER) {
        let open = plan::open_run(&survey.stack.name, &aws.template(&survey.stack.id).await?);
        return Err(open
            .hint("While the run is stuck, `resume` prints the commands that grow the file system by hand.")
            .into());
    }
    let devices = args.device.map(|name| DeviceChoice { name, size: None });
    let mut selection = Selection { resources, devices: Vec::from_iter(devices), ..Selection::default() };
    if selection.resources.is_empty() && !selection.devices.iter().any(|device| device.name.starts_with("vol-")) {
        selection.resources.push(questions::instance(app, &survey, None)?);
    }
    let Resolved { selection, mut mount_points } = with_mount_points_resolved(&aws, &survey, selection).await?;
    let chosen = plan::choose_volumes(&survey, &selection)?;
    let (attached, _) = chosen.first().ok_or_else(|| Problem::new(Code::DeviceNotFound, "there is no such volume"))?;
    let (instance_id, volume_id, size_gib) =
        (&attached.instance.id, &attached.volume.id, attached.volume.spec.size_gib);
    let disk = GuestDisk {
        volume_id: volume_id.clone(),
        device: attached.disk.device.clone(),
        size_gib,
        current_gib: size_gib,
        logical_volume: args.logical_volume,
        mount_point: mount_points.remove(volume_id),
    };
    let platform = Platform::of(attached.instance.is_windows);

    let probing = run::probe_filesystem(&aws, instance_id, platform, &disk);
    let probed = Progress::while_busy(app, "Looking at the disk", probing).await?;
    let found = |page: Page| {
        page.heading(&format!("{} of {}, {size_gib} GiB", disk.device, attached.logical_id)).indented(&probed.message)
    };
    let mut grown = Grown { snapshots: BTreeMap::new(), filesystems: [(volume_id.clone(), probed.clone())].into() };
    if args.dry_run {
        return Ok(Reply::new(Status::Planned, found(Page::for_stdout()), &grown));
    }
    if let Some(by_hand) = run::growth_failure(&probed, &disk) {
        return Ok(Reply::new(Status::Failed, Page::for_stdout(), &grown).with_problems([by_hand]));
    }
    found(Page::for_stderr()).show();
    let verb = if args.no_snapshot { "Grow" } else { "Take a snapshot, and grow" };
    let place =
        listed([&survey.stack.name, &survey.identity.account, &survey.region].into_iter().filter(|it| !it.is_empty()));
    app.confirm(&format!("{verb} the file system on {} of {} ({place})?", disk.device, attached.logical_id))?;

    let mut page = Page::for_stdout();
    if !args.no_snapshot {
        let snapshot_id = run::take_snapshot(&aws, volume_id, &run::new_run_id(chrono::Utc::now()), false).await?;
        page = page.paragraph(&describe_snapshot(&snapshot_id, volume_id));
        grown.snapshots.insert(volume_id.clone(), snapshot_id);
    }
    let growing = run::grow_filesystem(&aws, instance_id, platform, &disk);
    let failure = match Progress::while_busy(app, "Growing the file system", growing).await {
        Ok(report) => {
            let failure = run::growth_failure(&report, &disk);
            if failure.is_none() {
                page = page.paragraph(&describe_filesystem(&report));
            }
            grown.filesystems.insert(volume_id.clone(), report);
            failure
        }
        Err(error) => Some(explain(&error)),
    };
    Ok(Reply::new(if failure.is_some() { Status::Failed } else { Status::Done }, page, &grown).with_problems(failure))
}
