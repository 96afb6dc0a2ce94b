//! `grow`: the file system, through Run Command. The script is started early, and awaited only after the import.

use std::time::Duration;

use anyhow::Result;

use crate::aws::{Aws, AwsError, ErrorKind, Invocation, explain};
use crate::command::Command;
use crate::guest::{self, FilesystemReport, Growth, GuestDisk, Platform, ScriptMode};
use crate::ids::{DeviceName, InstanceId, VolumeId};
use crate::inspect::each;
use crate::plan::{Change, Plan, Step, VolumeChange};
use crate::problem::{Code, Problem};
use crate::run::open_run::Run;
use crate::run::state::State;
use crate::text::push_new;

/// The instance may be out of its stack, so starting the script gets no longer than this.
const LONGEST_START: Duration = Duration::from_secs(5);
/// A full root disk silences the agent, and must not wait long for that to show.
const LONGEST_PROBE_OF_ROOT: Duration = Duration::from_secs(15);

/// The platform and the disk of a change, as the scripts need them.
pub fn guest_disk(plan: &Plan, change: &Change, volume: &VolumeChange) -> (Platform, GuestDisk) {
    let is_windows = plan.servers.iter().any(|server| server.instance_id == change.instance_id && server.is_windows);
    let disk = GuestDisk {
        volume_id: volume.volume_id.clone(),
        device: volume.device.clone(),
        size_gib: volume.to.size_gib,
        current_gib: volume.from.size_gib,
        logical_volume: plan.options.logical_volume.clone(),
        mount_point: plan.options.mount_points.get(&volume.volume_id).cloned(),
    };
    let platform = if is_windows { Platform::Windows } else { Platform::Linux };
    (platform, disk)
}

/// Grows the file system on a disk that already has its size.
pub async fn grow_filesystem(
    aws: &Aws,
    instance_id: &InstanceId,
    platform: Platform,
    disk: &GuestDisk,
) -> Result<FilesystemReport> {
    if !aws.is_online_in_ssm(instance_id).await? {
        return Err(offline(instance_id).into());
    }
    let command_id = send(aws, instance_id, platform, ScriptMode::Grow, disk).await?;
    await_growth(aws, instance_id, &command_id).await
}

/// Looks at the disk and changes nothing. A layout that could not use the target size is a refusal.
pub async fn probe_filesystem(
    aws: &Aws,
    instance_id: &InstanceId,
    platform: Platform,
    disk: &GuestDisk,
) -> Result<FilesystemReport> {
    match ask_for_probe(aws, instance_id, platform, disk).await? {
        Ok(found) => Ok(unless_blocked(found, instance_id, disk)?),
        Err(silence) => Err(silence.into()),
    }
}

/// The inner error says why no script could be run on the instance.
async fn ask_for_probe(
    aws: &Aws,
    instance_id: &InstanceId,
    platform: Platform,
    disk: &GuestDisk,
) -> Result<Result<FilesystemReport, Problem>> {
    if !aws.is_online_in_ssm(instance_id).await? {
        return Ok(Err(offline(instance_id)));
    }
    let command_id = send(aws, instance_id, platform, ScriptMode::Probe, disk).await?;
    let ended = aws.await_quick_script(instance_id, &command_id).await?;
    Ok(read_report(ended).map_err(|cause| {
        cannot_grow(instance_id, disk).detail(cause).hint("Restart the SSM agent, or grow the file system by hand.")
    }))
}

fn unless_blocked(
    found: FilesystemReport,
    instance_id: &InstanceId,
    disk: &GuestDisk,
) -> Result<FilesystemReport, Problem> {
    if matches!(found.verdict, Growth::Blocked | Growth::Failed) {
        return Err(cannot_grow(instance_id, disk).detail(found.message));
    }
    Ok(found)
}

fn cannot_grow(instance_id: &InstanceId, disk: &GuestDisk) -> Problem {
    Problem::new(
        Code::FilesystemBlocked,
        format!("the file system on {} of {instance_id} cannot be grown", disk.device),
    )
}

/// What to tell the user if `report` leaves the new space unused.
pub fn growth_failure(report: &FilesystemReport, disk: &GuestDisk) -> Option<Problem> {
    if !matches!(report.verdict, Growth::Blocked | Growth::Failed | Growth::Manual) {
        return None;
    }
    let problem = not_grown(&disk.device).detail(&report.message);
    Some(if report.commands.is_empty() {
        problem.hint("Fix the error above, then run:").command(grow_command(disk))
    } else {
        report.commands.iter().fold(problem.hint("Run these on the instance:"), Problem::shell_line)
    })
}

fn not_grown(device: &DeviceName) -> Problem {
    let message = format!("the volume has its size, and the file system on {device} has not grown");
    Problem::new(Code::FilesystemFailed, message)
}

pub fn grow_command(disk: &GuestDisk) -> Command {
    let command = match &disk.mount_point {
        Some(mount_point) => {
            Command::ours("grow-filesystem").option("--resource", &disk.volume_id).option("--device", mount_point)
        }
        None => Command::ours("grow-filesystem").option("--device", &disk.volume_id),
    };
    command.optional("--logical-volume", disk.logical_volume.as_ref())
}

fn offline(instance_id: &InstanceId) -> Problem {
    Problem::new(Code::FilesystemBlocked, format!("{instance_id} is not online in SSM, so no command can reach it"))
        .hint(
            "It needs a running SSM agent and an instance profile that allows it. Until then, \
             grow the file system by hand.",
        )
}

async fn send(
    aws: &Aws,
    instance_id: &InstanceId,
    platform: Platform,
    mode: ScriptMode,
    disk: &GuestDisk,
) -> Result<String> {
    let script = guest::script(platform, mode, disk)?;
    Ok(aws.send_script(instance_id, platform.document(), &script).await?)
}

async fn await_growth(aws: &Aws, instance_id: &InstanceId, command_id: &str) -> Result<FilesystemReport> {
    let ended = aws.await_script(instance_id, command_id).await?;
    Ok(read_report(Some(ended)).unwrap_or_else(failure))
}

/// The error is a sentence on why the script has reported nothing.
fn read_report(ended: Option<Invocation>) -> Result<FilesystemReport, String> {
    let ended = ended.ok_or("The SSM agent looks online, and has not answered for over a minute.")?;
    let said = ended.stderr.lines().chain(ended.stdout.lines()).find(|line| !line.trim().is_empty());
    FilesystemReport::parse(&ended.stdout).ok_or_else(|| {
        format!(
            "The script did not run to its end ({}): {} The SSM agent cannot start one on a root disk that is \
             completely full; most images grow the root file system at the next reboot.",
            ended.status,
            said.unwrap_or("It printed nothing.")
        )
    })
}

fn failure(message: String) -> FilesystemReport {
    FilesystemReport {
        verdict: Growth::Failed,
        message,
        filesystem: None,
        mount_point: None,
        free_before: None,
        free_after: None,
        commands: Vec::new(),
    }
}

pub enum Probed {
    /// A note for the plan.
    Answered(String),
    /// A root volume that grows all the same, since its being full may be why the agent is silent.
    Silent(VolumeId),
}

/// Refuses a size that the instance could not use, before it is paid for.
pub async fn probe_filesystems(aws: &Aws, plan: &Plan) -> Result<Vec<Probed>> {
    if !plan.options.grow_filesystem {
        return Ok(Vec::new());
    }
    each(plan.volumes_in_scope().map(async |(change, volume)| {
        let probed = probe_for_plan(aws, plan, change, volume).await;
        anyhow::Ok(
            probed.map_err(|error| explain(&error).hint("Leave out `--grow-filesystem` to change only the volume."))?,
        )
    }))
    .await
}

async fn probe_for_plan(aws: &Aws, plan: &Plan, change: &Change, volume: &VolumeChange) -> Result<Probed> {
    let (platform, disk) = guest_disk(plan, change, volume);
    let instance_id = &change.instance_id;
    let found = if volume.is_root && volume.grows() {
        let asking = ask_for_probe(aws, instance_id, platform, &disk);
        match tokio::time::timeout(LONGEST_PROBE_OF_ROOT, asking).await.ok().transpose()? {
            Some(Ok(found)) => unless_blocked(found, instance_id, &disk)?,
            Some(Err(_)) | None => return Ok(Probed::Silent(disk.volume_id)),
        }
    } else {
        probe_filesystem(aws, instance_id, platform, &disk).await?
    };
    Ok(Probed::Answered(format!("{}: {}", change.key(), found.message)))
}

/// A volume that has its size, and no report yet.
struct Ungrown {
    instance_id: InstanceId,
    platform: Platform,
    disk: GuestDisk,
}

fn ungrown(run: &Run<'_>) -> Vec<Ungrown> {
    let state = &run.state;
    let grown = state.plan.volumes_in_scope().filter(|(change, volume)| !volume.is_real() || state.has_made(change));
    let is_left = |id| state.filesystems.contains_key(id) || state.plan.options.unreachable.contains(id);
    let open = grown.filter(|(_, volume)| !is_left(&volume.volume_id));
    open.map(|(change, volume)| {
        let (platform, disk) = guest_disk(&state.plan, change, volume);
        Ungrown { instance_id: change.instance_id.clone(), platform, disk }
    })
    .collect()
}

/// Whatever does not start here is tried again by `settle`.
pub async fn start_growing(run: &mut Run<'_>) -> Result<()> {
    let aws = run.aws;
    let ungrown = ungrown(run);
    let starts = each(ungrown.iter().map(async |Ungrown { instance_id, platform, disk }| {
        let command_id = send(aws, instance_id, *platform, ScriptMode::Grow, disk).await.ok();
        anyhow::Ok(command_id.map(|command_id| (disk.volume_id.clone(), command_id)))
    }));
    if let Ok(Ok(started)) = tokio::time::timeout(LONGEST_START, starts).await {
        run.state.commands.extend(started.into_iter().flatten());
    }
    run.finish(Step::Grow)
}

/// A failure for each volume that has grown although its instance did not answer at planning.
fn unreached_failures(state: &State) -> Vec<Problem> {
    let plan = &state.plan;
    let mut failures = Vec::new();
    for (change, volume) in plan.volumes() {
        if !plan.options.unreachable.contains(&volume.volume_id) || !state.has_made(change) {
            continue;
        }
        let is_stopped = plan.servers.iter().any(|server| server.logical_id == change.logical_id && server.is_stopped);
        let problem = not_grown(&volume.device);
        failures.push(if is_stopped {
            problem
                .detail("The instance is stopped.")
                .hint("Most images grow it when they start. If yours does not, run `cfn-inplace grow-filesystem` then.")
        } else {
            problem
                .detail("The instance does not answer through SSM, as happens when its root disk is completely full.")
                .hint(
                    "Paste the commands that grow it over SSH or the serial console. Most images also \
                     grow it at the next reboot.",
                )
        });
    }
    failures
}

pub async fn finish_growing(run: &mut Run<'_>) -> Result<()> {
    for failure in unreached_failures(&run.state) {
        push_new(&mut run.state.failures, failure);
    }
    for Ungrown { instance_id, platform, disk } in ungrown(run) {
        run.detail(format!("growing the file system on {}", disk.device));
        let reported = match run.state.commands.get(&disk.volume_id) {
            Some(command_id) => await_growth(run.aws, &instance_id, command_id).await,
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
