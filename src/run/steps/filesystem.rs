//! `grow`: the file system, through Run Command. It is started early, and awaited only after the import.

use std::time::Duration;

use anyhow::Result;

use crate::aws::{Aws, AwsError, ErrorKind, explain};
use crate::command::Command;
use crate::guest::{self, Growth, GuestDisk, Mode, Platform, Report};
use crate::ids::InstanceId;
use crate::inspect::each;
use crate::plan::{Change, Plan, Step, VolumeChange};
use crate::problem::{Code, Problem};
use crate::run::open_run::Run;

/// The instance may be out of its stack, so starting the script gets no longer than this.
const LONGEST_START: Duration = Duration::from_secs(5);

/// The platform and the disk of a change, as the scripts need them.
pub fn guest_disk(plan: &Plan, change: &Change, volume: &VolumeChange) -> (Platform, GuestDisk) {
    let is_windows = plan.servers.iter().any(|server| server.instance_id == change.instance_id && server.is_windows);
    let disk = GuestDisk {
        volume_id: volume.volume_id.clone(),
        device: volume.device.clone(),
        size_gib: volume.to.size_gib,
        current_gib: volume.from.size_gib,
        logical_volume: plan.options.logical_volume.clone(),
    };
    (Platform::of(is_windows), disk)
}

/// Grows the file system on a disk that already has its size.
pub async fn grow_filesystem(
    aws: &Aws,
    instance_id: &InstanceId,
    platform: Platform,
    disk: &GuestDisk,
) -> Result<Report> {
    check_online(aws, instance_id).await?;
    let command_id = send(aws, instance_id, platform, Mode::Grow, disk).await?;
    report(aws, instance_id, &command_id, Mode::Grow).await
}

/// Looks at the disk and changes nothing. A layout that could not use the target size is a refusal.
pub async fn probe_filesystem(
    aws: &Aws,
    instance_id: &InstanceId,
    platform: Platform,
    disk: &GuestDisk,
) -> Result<Report> {
    check_online(aws, instance_id).await?;
    let found =
        report(aws, instance_id, &send(aws, instance_id, platform, Mode::Probe, disk).await?, Mode::Probe).await?;
    if matches!(found.verdict, Growth::Blocked | Growth::Failed) {
        let message = format!("the file system on {} of {instance_id} cannot be grown", disk.device);
        return Err(Problem::new(Code::FilesystemBlocked, message).detail(found.message).into());
    }
    Ok(found)
}

/// What to tell the user if `report` leaves the new space unused.
pub fn growth_failure(report: &Report, disk: &GuestDisk) -> Option<Problem> {
    if !matches!(report.verdict, Growth::Blocked | Growth::Failed | Growth::Manual) {
        return None;
    }
    let message = format!("the volume has its size, and the file system on {} has not grown", disk.device);
    let problem = Problem::new(Code::FilesystemFailed, message).detail(&report.message);
    Some(if report.commands.is_empty() {
        problem.hint("Fix the error above, then run:").command(grow_command(disk))
    } else {
        report.commands.iter().fold(problem.hint("Run these on the instance:"), Problem::shell_line)
    })
}

pub fn grow_command(disk: &GuestDisk) -> Command {
    Command::ours("grow-filesystem")
        .option("--device", &disk.volume_id)
        .optional("--logical-volume", disk.logical_volume.as_ref())
}

async fn check_online(aws: &Aws, instance_id: &InstanceId) -> Result<()> {
    if aws.is_online_in_ssm(instance_id).await? {
        return Ok(());
    }
    Err(Problem::new(Code::FilesystemBlocked, format!("{instance_id} is not online in SSM, so no command can reach it"))
        .hint("It needs a running SSM agent and an instance profile that allows it. Until then, grow the file system by hand.")
        .into())
}

async fn send(aws: &Aws, instance_id: &InstanceId, platform: Platform, mode: Mode, disk: &GuestDisk) -> Result<String> {
    let script = guest::script(platform, mode, disk)?;
    Ok(aws.send_script(instance_id, platform.document(), &script).await?)
}

async fn report(aws: &Aws, instance_id: &InstanceId, command_id: &str, mode: Mode) -> Result<Report> {
    let ended = match mode {
        Mode::Grow => Some(aws.await_script(instance_id, command_id).await?),
        Mode::Probe => aws.await_quick_script(instance_id, command_id).await?,
    };
    let Some(ended) = ended else {
        return Ok(failure("The SSM agent looks online, and has not answered for over a minute.".to_owned()));
    };
    let said = ended.stderr.lines().chain(ended.stdout.lines()).find(|line| !line.trim().is_empty());
    Ok(Report::parse(&ended.stdout).unwrap_or_else(|| {
        failure(format!(
            "The script did not run to its end ({}): {} The SSM agent cannot start one on a root disk that is \
             completely full; most images grow the root file system at the next reboot.",
            ended.status,
            said.unwrap_or("It printed nothing.")
        ))
    }))
}

fn failure(message: String) -> Report {
    Report {
        verdict: Growth::Failed,
        message,
        filesystem: None,
        mount_point: None,
        free_before: None,
        free_after: None,
        commands: Vec::new(),
    }
}

/// Refuses a size that the instance could not use, before it is paid for. Returns notes for the plan.
pub async fn probe_filesystems(aws: &Aws, plan: &Plan) -> Result<Vec<String>> {
    let growing = plan.volumes_in_scope().filter(|_| plan.options.grow_filesystem);
    each(growing.map(async |(change, volume)| {
        let (platform, disk) = guest_disk(plan, change, volume);
        let without = "Leave out `--grow-filesystem` to change only the volume.";
        let found = probe_filesystem(aws, &change.instance_id, platform, &disk)
            .await
            .map_err(|error| explain(&error).hint(without))?;
        anyhow::Ok(format!("{}: {}", change.key(), found.message))
    }))
    .await
}

/// The instance id, platform and disk of each volume that has its size, and has no report yet.
fn ungrown(run: &Run<'_>) -> Vec<(InstanceId, Platform, GuestDisk)> {
    let state = &run.state;
    let grown = state.plan.volumes_in_scope().filter(|(change, volume)| !volume.is_real() || state.has_made(change));
    let open = grown.filter(|(_, volume)| !state.filesystems.contains_key(&volume.volume_id));
    open.map(|(change, volume)| {
        let (platform, disk) = guest_disk(&state.plan, change, volume);
        (change.instance_id.clone(), platform, disk)
    })
    .collect()
}

/// Whatever does not start here is tried again by `settle`.
pub async fn start_growing(run: &mut Run<'_>) -> Result<()> {
    let (aws, ungrown) = (run.aws, ungrown(run));
    let starts = each(ungrown.iter().map(async |(instance_id, platform, disk)| {
        let command_id = send(aws, instance_id, *platform, Mode::Grow, disk).await.ok();
        anyhow::Ok(command_id.map(|command_id| (disk.volume_id.clone(), command_id)))
    }));
    if let Ok(Ok(started)) = tokio::time::timeout(LONGEST_START, starts).await {
        run.state.commands.extend(started.into_iter().flatten());
    }
    run.finish(Step::Grow)
}

pub async fn finish_growing(run: &mut Run<'_>) -> Result<()> {
    for (instance_id, platform, disk) in ungrown(run) {
        run.detail(format!("growing the file system on {}", disk.device));
        let reported = match run.state.commands.get(&disk.volume_id) {
            Some(command_id) => report(run.aws, &instance_id, command_id, Mode::Grow).await,
            None => grow_filesystem(run.aws, &instance_id, platform, &disk).await,
        };
        let found = match reported {
            Err(error) if AwsError::kind_of(&error) == Some(ErrorKind::Withheld) => {
                failure("The run was stopped at your request.".to_owned())
            }
            Err(error) if error.downcast_ref::<AwsError>().is_some_and(|error| !error.is_refusal()) => {
                return Err(error);
            }
            reported => reported.unwrap_or_else(|error| failure(format!("{error}."))),
        };
        let failure = growth_failure(&found, &disk);
        run.state.failures.extend(failure);
        run.state.filesystems.insert(disk.volume_id, found);
        run.save()?;
    }
    Ok(())
}
