//! `grow-filesystem`: the partition and the file system of a volume that has already grown.

use std::collections::BTreeMap;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::aws::{Aws, explain};
use crate::cli::ui::locating::{Clues, Located, locate};
use crate::cli::ui::{App, Page, Progress, Reply, Status, describe_filesystem, describe_snapshot, questions};
use crate::guest::{GuestDisk, Platform};
use crate::ids::{InstanceId, VolumeId};
use crate::inspect::{MARKER, Survey, platform_of};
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
    filesystems: BTreeMap<VolumeId, guest::FilesystemReport>,
}

/// The disk whose file system is to grow, and its instance.
struct ChosenDisk<'a> {
    logical_id: &'a str,
    instance_id: &'a InstanceId,
    platform: Platform,
    disk: GuestDisk,
}

pub async fn run(app: &App, args: Args) -> Result<Reply> {
    let clues = Clues {
        stack: args.stack.as_deref(),
        resources: args.resource.as_slice(),
        devices: Vec::from_iter(args.device.as_deref()),
        ..Clues::default()
    };
    let Located { aws, survey, resources } = locate(app, clues).await?;
    check_no_run_is_open(&aws, &survey).await?;
    let chosen = choose_disk(app, &aws, &survey, resources, &args).await?;
    let ChosenDisk { logical_id, disk, .. } = &chosen;

    let probing = run::probe_filesystem(&aws, chosen.instance_id, chosen.platform, disk);
    let probed = Progress::while_busy(app, "Looking at the disk", probing).await?;
    let write_probed = |page: Page| {
        page.heading(&format!("{} of {logical_id}, {} GiB", disk.device, disk.size_gib)).indented(&probed.message)
    };
    let grown = Grown { snapshots: BTreeMap::new(), filesystems: [(disk.volume_id.clone(), probed.clone())].into() };
    if args.dry_run {
        return Ok(Reply::new(Status::Planned, write_probed(Page::for_stdout()), &grown));
    }
    if let Some(by_hand) = run::growth_failure(&probed, disk) {
        return Ok(Reply::new(Status::Failed, Page::for_stdout(), &grown).with_problems([by_hand]));
    }
    write_probed(Page::for_stderr()).show();
    let verb = if args.no_snapshot { "Grow" } else { "Take a snapshot, and grow" };
    let place = [&survey.stack.name, &survey.identity.account, &survey.region];
    let place = listed(place.into_iter().filter(|name| !name.is_empty()));
    app.confirm(&format!("{verb} the file system on {} of {logical_id} ({place})?", disk.device))?;
    snapshot_and_grow(app, &aws, &chosen, &args, grown).await
}

async fn check_no_run_is_open(aws: &Aws, survey: &Survey) -> Result<()> {
    if !survey.resources.contains_key(MARKER) {
        return Ok(());
    }
    let open = plan::open_run(&survey.stack.name, &aws.template(&survey.stack.id).await?);
    Err(open.hint("While the run is stuck, `resume` prints the commands that grow the file system by hand.").into())
}

async fn choose_disk<'a>(
    app: &App,
    aws: &Aws,
    survey: &'a Survey,
    mut resources: Vec<String>,
    args: &Args,
) -> Result<ChosenDisk<'a>> {
    let is_by_volume_id = args.device.as_ref().is_some_and(|name| name.starts_with("vol-"));
    if resources.is_empty() && !is_by_volume_id {
        resources.push(questions::instance(app, survey, None)?);
    }
    let device = args.device.clone().map(|name| DeviceChoice { name, size: None });
    let selection = Selection { resources, devices: Vec::from_iter(device), ..Selection::default() };
    let Resolved { selection, mut mount_points } = with_mount_points_resolved(aws, survey, selection).await?;
    let chosen = plan::choose_volumes(survey, &selection)?;
    let (attached, _) = chosen.first().ok_or_else(|| Problem::new(Code::DeviceNotFound, "there is no such volume"))?;
    let volume = attached.volume;
    Ok(ChosenDisk {
        logical_id: attached.logical_id,
        instance_id: &attached.instance.id,
        platform: platform_of(attached.instance),
        disk: GuestDisk {
            volume_id: volume.id.clone(),
            device: attached.disk.device.clone(),
            size_gib: volume.spec.size_gib,
            current_gib: volume.spec.size_gib,
            logical_volume: args.logical_volume.clone(),
            mount_point: mount_points.remove(&volume.id),
        },
    })
}

/// `grown` has the report of the probe, which stays there if the script that grows the file system gives no report.
async fn snapshot_and_grow(
    app: &App,
    aws: &Aws,
    chosen: &ChosenDisk<'_>,
    args: &Args,
    mut grown: Grown,
) -> Result<Reply> {
    let volume_id = &chosen.disk.volume_id;
    let mut page = Page::for_stdout();
    if !args.no_snapshot {
        let snapshot_id =
            run::take_snapshot(aws, volume_id, &run::new_run_id(chrono::Utc::now()), run::SnapshotAttempt::First)
                .await?;
        page = page.paragraph(&describe_snapshot(&snapshot_id, volume_id));
        grown.snapshots.insert(volume_id.clone(), snapshot_id);
    }
    let growing = run::grow_filesystem(aws, chosen.instance_id, chosen.platform, &chosen.disk);
    let failure = match Progress::while_busy(app, "Growing the file system", growing).await {
        Ok(report) => {
            let failure = run::growth_failure(&report, &chosen.disk);
            if failure.is_none() {
                page = page.paragraph(&describe_filesystem(&report));
            }
            grown.filesystems.insert(volume_id.clone(), report);
            failure
        }
        Err(error) => Some(explain(&error)),
    };
    let status = if failure.is_some() { Status::Failed } else { Status::Done };
    Ok(Reply::new(status, page, &grown).with_problems(failure))
}
