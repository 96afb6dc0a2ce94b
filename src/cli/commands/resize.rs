//! `resize`: the main dialogue.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::aws::Aws;
use crate::cli::ui::{
    App, Dialogue, Extras, Progress, Reply, SourceArgs, StackArgs, TargetArgs, parse_device, parse_type, planned,
    prompt, questions,
};
use crate::ebs::{KNOWN_TYPES, Wish};
use crate::inspect::{Gaps, Survey};
use crate::plan;
use crate::plan::{DeviceChoice, Order, Plan, Selection, Snapshots};
use crate::problem::{Code, Problem, shell_word};
use crate::session::{SavedPlan, UserFiles, save_plan};
use crate::text::{switched_on, with_values};

/// Change a volume's size, type or performance, and keep the instance.
#[derive(Clone, Default, clap::Args)]
#[command(after_help = "\
Examples:
  cfn-inplace resize --stack web --size +25% --grow-filesystem
  cfn-inplace resize --stack db --resource Primary --device /dev/sdf=500 --device /dev/sdg=200
  cfn-inplace resize --stack web --all --from-type gp2 --type gp3 --template web.yaml --write")]
pub struct Args {
    /// The stack's name or id
    #[arg(long)]
    pub stack: Option<String>,
    /// An instance, by logical id or instance id. Can be repeated
    #[arg(long, value_name = "ID")]
    pub resource: Vec<String>,
    /// A device name or volume id, with its own size if you like. Can be repeated [default: the root volume]
    #[arg(long, value_name = "NAME[=SIZE]", value_parser = parse_device)]
    pub device: Vec<DeviceChoice>,
    /// Every volume of the stack's instances, or of those named
    #[arg(long)]
    pub all: bool,
    /// Only the volumes that have this type now
    #[arg(long, value_name = "TYPE", value_parser = parse_type)]
    pub from_type: Option<String>,
    #[command(flatten)]
    pub target: TargetArgs,
    #[command(flatten)]
    pub extras: Extras,
    /// Save the plan for approval, and change nothing
    #[arg(long, value_name = "FILE", help_heading = "Approvals")]
    pub plan_out: Option<PathBuf>,
    /// Run a saved plan
    #[arg(long, value_name = "FILE", help_heading = "Approvals", conflicts_with_all = [
        "resource", "device", "all", "from_type", "size", "volume_type", "iops", "throughput", "plan_out", "Extras", "parameterize",
    ])]
    pub plan: Option<PathBuf>,
    #[command(flatten)]
    pub files: SourceArgs,
    #[command(flatten)]
    pub stack_args: StackArgs,
}

impl Args {
    pub fn selection(&self) -> Selection {
        Selection {
            resources: self.resource.clone(),
            devices: self.device.clone(),
            all: self.all,
            from_type: self.from_type.clone(),
        }
    }
}

pub async fn run(app: &App, args: Args) -> Result<Reply> {
    let files = args.files.read()?;
    if let Some(path) = &args.plan {
        return run_saved(app, path, &args, files).await;
    }
    if !app.can_ask() {
        args.target.check_given(&args.device)?;
    }
    let aws = app.connect().await?;
    let survey = match args.extras.volume_only {
        true => questions::survey(app, &aws, args.stack.as_deref()).await?,
        false => questions::survey_to_update(app, &aws, args.stack.as_deref()).await?,
    };
    resize(app, &aws, &survey, args, files).await
}

async fn run_saved(app: &App, path: &Path, args: &Args, files: UserFiles) -> Result<Reply> {
    let saved = SavedPlan::read(path)?;
    let stack = &saved.plan.stack;
    if let Some(other) = args.stack.as_ref().filter(|name| **name != stack.name && **name != stack.id) {
        let message = format!("the plan is for stack \"{}\", not \"{other}\"", stack.name);
        return Err(Problem::new(Code::Usage, message).into());
    }
    let aws = app.connect_or(&stack.region).await?;
    stack.check_reached(&aws.identity().await?.account, &aws.region)?;
    let survey = Survey::read(&aws, &stack.id).await?;

    let mut dialogue = Dialogue::open(app, &aws, &survey, args.stack_args.clone(), files).await?;
    let Some(proposal) = Progress::while_busy(app, "Checking the stack", saved.replan(&mut dialogue.session)).await?
    else {
        return Ok(Reply::nothing_to_do("Nothing to do: this plan has already been carried out."));
    };
    dialogue.carry_out(proposal, command_for_saved(path)).await
}

fn command_for_saved(path: &Path) -> String {
    format!("cfn-inplace resize --plan {}", shell_word(&path.to_string_lossy()))
}

pub async fn resize(app: &App, aws: &Aws, survey: &Survey, mut args: Args, files: UserFiles) -> Result<Reply> {
    args.stack_args.dry_run |= args.plan_out.is_some();
    let mut dialogue = Dialogue::open(app, aws, survey, args.stack_args.clone(), files).await?;
    if app.can_ask() {
        complete(app, aws, survey, &mut args).await?;
    }
    let is_a_type = |name: &&String| {
        KNOWN_TYPES.contains(&name.as_str()) || survey.volumes.values().any(|volume| volume.spec.volume_type == **name)
    };
    if let Some(name) = args.from_type.as_ref().filter(|name| !is_a_type(name)) {
        let problem = Problem::new(Code::Usage, format!("`--from-type {name}` is not a known volume type"));
        return Err(problem.hint(format!("The types are {}.", KNOWN_TYPES.join(", "))).into());
    }
    let changes = plan::volume_changes(survey, &args.selection(), &args.target.wish())?;
    let proposal = dialogue
        .propose_with(async |session| session.propose_resize(changes.clone(), args.extras.options(), None).await)
        .await?;
    if proposal.plan.changes.is_empty() {
        return Ok(Reply::nothing_to_do("Nothing to do: the volumes are already as asked, and the template agrees."));
    }
    if let Some(path) = &args.plan_out {
        let view = dialogue.view(&proposal)?;
        save_plan(path, &proposal)?;
        let command = app.complete(&command_for_saved(path));
        return Ok(planned(view, app).closing(format!("Nothing was changed. To run this plan: {command}")));
    }
    let command = equivalent_command(&proposal.plan, &args);
    dialogue.carry_out(proposal, command).await
}

/// Asks for what `args` leave open. If they say what the volume should become, that is at most the instance.
async fn complete(app: &App, aws: &Aws, survey: &Survey, args: &mut Args) -> Result<()> {
    let by_volume_id = !args.device.is_empty() && args.device.iter().all(|device| device.name.starts_with("vol-"));
    if args.resource.is_empty() && !args.all && !by_volume_id {
        args.resource.push(questions::instance(app, survey, None)?);
    }
    if args.target.check_given(&args.device).is_ok() {
        return Ok(());
    }
    if args.device.is_empty() && !args.all {
        let disks = plan::choose_volumes(survey, &plan::Selection { all: true, ..args.selection() })?;
        let names: Vec<_> =
            disks.iter().map(|(disk, _)| format!("{}  {}", disk.logical_id, plan::describe_volume(disk))).collect();
        if let Some((disk, _)) = disks.get(if names.is_empty() { 0 } else { prompt::choose("Volume", &names)? }) {
            args.resource = vec![disk.logical_id.to_owned()];
            args.device.push(DeviceChoice { name: disk.disk.device.to_string(), size: None });
        }
    }
    let chosen: Vec<_> = plan::choose_volumes(survey, &args.selection())?.into_iter().map(|(disk, _)| disk).collect();
    let Some(first) = chosen.first() else { return Ok(()) };
    let wish = questions::wish(&chosen, &first.volume.spec)?;
    let grows = chosen.iter().any(|disk| disk.volume.spec.granting(&wish).size_gib > disk.volume.spec.size_gib);
    let Wish { size, volume_type, iops, throughput } = wish;
    args.target = TargetArgs { size, volume_type, iops, throughput };

    if grows
        && !args.extras.grow_filesystem
        && Gaps::default().tolerate_outage(aws.is_online_in_ssm(&first.instance.id).await, "")? == Some(true)
    {
        let question = if args.extras.no_snapshot {
            "Grow the file system too, through SSM?"
        } else {
            "Snapshot first, and grow the file system through SSM?"
        };
        args.extras.grow_filesystem = prompt::yes_or_no(question, true)?;
    }
    Ok(())
}

/// With absolute sizes, so that running it again grows nothing again.
fn equivalent_command(plan: &Plan, args: &Args) -> String {
    let mut command = format!("cfn-inplace resize --stack {}", shell_word(&plan.stack.name));
    let volumes: Vec<_> = plan.changes.iter().filter_map(|change| Some((change, change.volume()?))).collect();
    if let [(change, volume)] = volumes[..] {
        let (resource, device) = (shell_word(&change.logical_id), shell_word(&volume.device));
        command += &format!(" --resource {resource} --device {device} --size {}", volume.to.size_gib);
    } else {
        for (_, volume) in volumes {
            command += &format!(" --device {}={}", volume.volume_id, volume.to.size_gib);
        }
    }
    let options = &plan.options;
    let valued = [
        ("--type", args.target.volume_type.clone()),
        ("--iops", args.target.iops.map(|iops| iops.to_string())),
        ("--throughput", args.target.throughput.map(|throughput| throughput.to_string())),
        ("--logical-volume", options.logical_volume.clone()),
    ];
    command
        + &with_values(valued)
        + &switched_on(&[
            ("--grow-filesystem", options.grow_filesystem),
            ("--snapshot", options.snapshots.are_taken() && !options.grow_filesystem),
            ("--no-snapshot", options.grow_filesystem && !options.snapshots.are_taken()),
            ("--wait-for-snapshot", options.snapshots == Snapshots::TakeAndAwait),
            ("--wait-until-optimized", options.wait_until_optimized),
            ("--volume-first", options.order == Order::VolumeFirst),
            ("--volume-only", options.order == Order::VolumeOnly),
        ])
}
