//! `resize`: the main dialogue.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::aws::explain;
use crate::cli::flows::fleet::{FleetCommand, TEMPLATE_NOT_EXAMINED};
use crate::cli::flows::{Dialogue, fleet, planned, tell};
use crate::cli::ui::locating::{Clues, Located, locate};
use crate::cli::ui::volume_questions::Guest;
use crate::cli::ui::{
    App, Extras, FleetArgs, Progress, Reply, SourceArgs, StackArgs, TargetArgs, aligned, parse_device, parse_type,
    prompt, questions, volume_questions,
};
use crate::command::{Arguments, Command};
use crate::ebs::{KNOWN_TYPES, Performance, Size, VolumeRequest, takes_throughput};
use crate::inspect::{MARKER, Survey};
use crate::plan::{self, Change, DeviceChoice, Order, Plan, Proposal, Selection, Snapshots, VolumeChange};
use crate::problem::{Code, Hint, Problem};
use crate::session::fleet::FleetRequest;
use crate::session::{
    RepeatedGrowth, SavedPlan, Session, UserFiles, file_flags, save_plan, with_mount_points_resolved,
};

/// Change a volume's size, type or performance, and keep the instance.
#[derive(Clone, Default, clap::Args)]
#[command(after_help = "\
Examples:
  cfn-inplace resize --stack web --size +25% --grow-filesystem
  cfn-inplace resize --resource orders-db-primary --device /data --size +50 --grow-filesystem
  cfn-inplace resize --stack db --resource Primary --device /dev/sdf=500 --device /dev/sdg=200
  cfn-inplace resize --stack 'app-*' --all --from-type gp2 --type gp3 --template app.yaml --write")]
pub struct Args {
    /// A stack's name or ARN, or a pattern such as 'app-*'. Can be repeated [default: the stack of --resource]
    #[arg(long)]
    pub stack: Vec<String>,
    /// An instance, by its id, Name tag, IP address, DNS name or logical id. Can be repeated
    #[arg(long, value_name = "NAME")]
    pub resource: Vec<String>,
    /// A device name, volume id, mount point or drive letter, with its own size if you like. Can be repeated
    /// [default: the root volume]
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
    /// How fast a volume is once `--type gp3` has changed it [default: same]
    #[arg(long, value_name = "SPEED", requires = "volume_type", conflicts_with_all = ["iops", "throughput"])]
    pub performance: Option<Performance>,
    #[command(flatten)]
    pub extras: Extras,
    /// Save the plan for approval, and change nothing
    #[arg(long, value_name = "FILE", help_heading = "Approvals")]
    pub plan_out: Option<PathBuf>,
    /// Run a saved plan
    #[arg(long, value_name = "FILE", help_heading = "Approvals", conflicts_with_all = [
        "resource", "device", "all", "from_type", "size", "volume_type", "iops", "throughput", "performance",
        "plan_out", "Extras", "FleetArgs", "parameterize",
    ])]
    pub plan: Option<PathBuf>,
    #[command(flatten)]
    pub files: SourceArgs,
    #[command(flatten)]
    pub stack_args: StackArgs,
    #[command(flatten)]
    pub fleet: FleetArgs,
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

    fn volume_request(&self) -> Result<VolumeRequest, Problem> {
        if self.performance.is_some() && !self.target.volume_type.as_deref().is_some_and(takes_throughput) {
            return Err(Problem::new(Code::Usage, "`--performance` needs `--type gp3`")
                .hint("For another type, give `--iops`."));
        }
        Ok(VolumeRequest { performance: self.performance.unwrap_or_default(), ..self.target.volume_request() })
    }

    /// `is_in_use` tells a type that is newer than this program from a typing error.
    fn check_from_type(&self, is_in_use: impl Fn(&str) -> bool) -> Result<(), Problem> {
        let Some(name) = self.from_type.as_deref() else { return Ok(()) };
        if KNOWN_TYPES.contains(&name) || is_in_use(name) {
            return Ok(());
        }
        let problem = Problem::new(Code::Usage, format!("`--from-type {name}` is not a known volume type"));
        Err(problem.hint(format!("The types are {}.", KNOWN_TYPES.join(", "))))
    }
}

pub async fn run(app: &App, mut args: Args) -> Result<Reply> {
    let files = args.files.read()?;
    if let Some(stacks) = args.fleet.words(&args.stack, &app.global.regions) {
        return run_fleet(app, &stacks, &args, files).await;
    }
    if let Some(path) = &args.plan {
        return run_saved(app, path, &args, files).await;
    }
    if !app.can_ask() {
        args.target.check_given(&args.device)?;
    }
    // A mistake in the flags is reported before AWS is asked anything.
    args.volume_request()?;
    let devices = args.device.iter().map(|device| device.name.as_str()).collect();
    let clues = Clues {
        stack: args.stack.first().map(String::as_str),
        resources: &args.resource,
        devices,
        is_for_whole_stack: args.all,
    };
    let located = locate(app, clues).await?;
    args.resource.clone_from(&located.resources);
    let located = stack_or_volume_only(app, located, &mut args.extras).await?;
    resize(app, &located, args, files).await
}

async fn run_fleet(app: &App, stacks: &[String], args: &Args, files: UserFiles) -> Result<Reply> {
    if args.plan.is_some() || args.plan_out.is_some() {
        return Err(Problem::new(Code::Usage, "a saved plan is for one stack, and this command names several")
            .hint("`--dry-run --json` prints the plan of them all.")
            .into());
    }
    args.target.check_given(&args.device)?;
    args.check_from_type(|_| false)?;
    let options = Box::new(args.extras.options());
    let request = FleetRequest::Resize { selection: args.selection(), asked: args.volume_request()?, options };
    let for_one_stack = &|plan: &Plan| equivalent_command(plan, args);
    let pacing = args.fleet.pacing();
    let flags = &args.stack_args;
    fleet::run(app, FleetCommand { stacks, request, pacing, files, flags, for_one_stack }).await
}

/// On a terminal, offers `--volume-only` at once if there is no stack, or one that cannot be updated.
pub async fn stack_or_volume_only(app: &App, located: Located, extras: &mut Extras) -> Result<Located> {
    if extras.volume_only {
        return Ok(located);
    }
    let located = if located.survey.stack.exists() { located.ready_to_update(app).await? } else { located };
    // An open run is refused later, with its own way out.
    if !app.can_ask() || located.survey.resources.contains_key(MARKER) {
        located.check_has_stack()?;
        return Ok(located);
    }
    let can_be_updated = located.check_has_stack().and_then(|()| plan::check_status(&located.survey.stack));
    let Err(problem) = can_be_updated else { return Ok(located) };
    if !agrees_to_volume_only(&problem)? {
        return Err(if located.survey.stack.exists() { problem } else { prompt::declined() }.into());
    }
    switch_to_volume_only(extras);
    Ok(located)
}

async fn run_saved(app: &App, path: &Path, args: &Args, files: UserFiles) -> Result<Reply> {
    let saved = SavedPlan::read(path)?;
    let stack = &saved.plan.stack;
    if let Some(other) = args.stack.first()
        && *other != stack.name
        && *other != stack.id
    {
        let message = format!("the plan is for stack \"{}\", not \"{other}\"", stack.name);
        return Err(Problem::new(Code::Usage, message).into());
    }
    let aws = app.connect_or(&stack.region).await?;
    stack.check_reached(&aws.identity().await?.account, &aws.region)?;
    let survey = Survey::read(&aws, &stack.id).await?;

    let mut dialogue = Dialogue::open(app, &aws, &survey, &args.stack_args, files).await?;
    let replanned = Progress::while_busy(app, "Checking the stack", saved.replan(&mut dialogue.session)).await?;
    let Some(proposal) = replanned else {
        return dialogue.nothing_to_do("Nothing to do: this plan has already been carried out.").await;
    };
    dialogue.carry_out(proposal, command_for_saved(path)).await
}

fn command_for_saved(path: &Path) -> Command {
    Command::ours("resize").option("--plan", path.display())
}

pub async fn resize(app: &App, located: &Located, mut args: Args, files: UserFiles) -> Result<Reply> {
    let Located { aws, survey, .. } = located;
    if args.plan_out.is_some() {
        located
            .check_has_stack()
            .map_err(|problem| problem.without_hints().hint("A saved plan needs a stack. Leave out `--plan-out`."))?;
        args.stack_args.dry_run = true;
    }
    let mut dialogue = Dialogue::open(app, aws, survey, &args.stack_args, files).await?;
    settle_volumes_and_target(app, located, &mut args).await?;
    args.check_from_type(|name| survey.volumes.values().any(|volume| volume.spec.volume_type == name))?;
    let selection = args.selection();
    let asked = args.volume_request()?;
    let changes = plan::volume_changes(survey, &selection, &asked)?;
    if let Some(repeated) = RepeatedGrowth::find(aws, survey, &selection, &asked, &args.extras.options()).await? {
        let refusal = repeated.refusal(|plan| dialogue.with_flags(equivalent_command(plan, &args)));
        dialogue.confirm_repeat(refusal, "Grow it again?")?;
    }
    change_volumes(app, &mut dialogue, survey, changes, args).await
}

/// Finds the volume behind each mount point in `args`, and on a terminal asks for what the flags leave open.
async fn settle_volumes_and_target(app: &App, located: &Located, args: &mut Args) -> Result<()> {
    let Located { aws, survey, .. } = located;
    let is_by_volume_id = !args.device.is_empty() && args.device.iter().all(|device| device.name.starts_with("vol-"));
    if app.can_ask() && args.resource.is_empty() && !args.all && !is_by_volume_id {
        args.resource.push(questions::instance(app, survey, None)?);
    }
    let resolving = with_mount_points_resolved(aws, survey, args.selection());
    let resolved = Progress::while_busy(app, "Looking at the disks", resolving).await?;
    args.device = resolved.selection.devices;
    args.extras.mount_points.extend(resolved.mount_points);
    if app.can_ask() && args.target.check_given(&args.device).is_err() {
        ask_for_volume_and_target(app, located, args).await?;
    }
    Ok(())
}

/// Plans `changes` and carries them out. If only the stack is in the way, `--volume-only` is offered for a second try.
async fn change_volumes(
    app: &App,
    dialogue: &mut Dialogue<'_>,
    survey: &Survey,
    changes: Vec<Change>,
    mut args: Args,
) -> Result<Reply> {
    loop {
        let mut reply = match plan_or_skip_filesystem(app, dialogue, &changes, &mut args.extras).await {
            Ok(proposal) => carry_out_or_save(app, dialogue, proposal, &args).await?,
            Err(error) => Reply::from_error(&error),
        };
        let modifies_a_volume = changes.iter().filter_map(Change::volume).any(VolumeChange::is_real);
        if args.extras.volume_only || args.plan_out.is_some() || !modifies_a_volume {
            return Ok(reply);
        }
        let Some(problem) = reply.refusal_by_the_stack() else { return Ok(reply) };
        switch_to_volume_only(&mut args.extras);
        if !app.can_ask() {
            let outline = plan::volume_only(survey, None, changes, args.extras.options()).plan;
            problem.hints.push(Hint::Command(equivalent_command(&outline, &args).word("--yes")));
            return Ok(reply);
        }
        if !agrees_to_volume_only(problem)? {
            return Ok(reply);
        }
        dialogue.session.files = UserFiles::default();
    }
}

fn switch_to_volume_only(extras: &mut Extras) {
    extras.volume_only = true;
    extras.volume_first = false;
}

fn agrees_to_volume_only(problem: &Problem) -> Result<bool> {
    tell(problem);
    prompt::agrees("Change only the volume, and touch no stack (--volume-only)?", prompt::OnEnter::Yes)
}

/// On a terminal, a file system that cannot be grown may be left for later.
async fn plan_or_skip_filesystem(
    app: &App,
    dialogue: &mut Dialogue<'_>,
    changes: &[Change],
    extras: &mut Extras,
) -> Result<Proposal> {
    loop {
        let options = extras.options();
        let attempt = async |session: &Session| session.propose_resize(changes.to_vec(), options.clone(), None).await;
        match dialogue.plan_asking_on_refusal(attempt).await {
            Err(error) if app.can_ask() && Problem::code_of(&error) == Some(Code::FilesystemBlocked) => {
                tell(&explain(&error));
                if !prompt::agrees("Change the volume, and leave the file system for later?", prompt::OnEnter::No)? {
                    return Err(error);
                }
                extras.snapshot = options.snapshots.are_taken();
                extras.grow_filesystem = false;
                extras.logical_volume = None;
            }
            proposal => return proposal,
        }
    }
}

/// Carries the plan out or saves it, unless the plan has nothing to do.
async fn carry_out_or_save(app: &App, dialogue: &mut Dialogue<'_>, proposal: Proposal, args: &Args) -> Result<Reply> {
    if proposal.plan.changes.is_empty() {
        let why = match (args.extras.volume_only, dialogue.session.survey.stack.exists()) {
            (false, _) => "Nothing to do: the volumes are already as asked, and the template agrees.".to_owned(),
            (true, true) => format!("Nothing to do: the volumes are already as asked. {TEMPLATE_NOT_EXAMINED}"),
            (true, false) => "Nothing to do: the volumes are already as asked.".to_owned(),
        };
        return dialogue.nothing_to_do(&why).await;
    }
    if let Some(path) = &args.plan_out {
        let view = dialogue.view(&proposal)?;
        save_plan(path, &proposal)?;
        let files = &dialogue.session.files;
        let flags = file_flags(files.template_file(), files.parameters.as_ref()).switches([("--write", files.write)]);
        let command = app.complete(command_for_saved(path).with(flags));
        return Ok(planned(view, app).closing(format!("Nothing was changed. To run this plan: {command}")));
    }
    let command = equivalent_command(&proposal.plan, args);
    dialogue.carry_out(proposal, command).await
}

async fn ask_for_volume_and_target(app: &App, Located { aws, survey, .. }: &Located, args: &mut Args) -> Result<()> {
    let candidates =
        plan::choose_volumes(survey, &Selection { all: args.all || args.device.is_empty(), ..args.selection() })?;
    let Some((first, _)) = candidates.first() else { return Ok(()) };
    let guest = Guest::look(app, aws, first.instance).await;
    if args.device.is_empty() && !args.all {
        let rows: Vec<_> = candidates.iter().map(|(volume, _)| guest.describe(volume)).collect();
        let (volume, _) = candidates[prompt::choose("Volume", &aligned(&rows))?];
        args.resource = vec![volume.logical_id.to_owned()];
        args.device.push(DeviceChoice { name: volume.disk.device.to_string(), size: None });
    }
    ask_for_target(survey, &guest, args)
}

pub fn ask_for_target(survey: &Survey, guest: &Guest, args: &mut Args) -> Result<()> {
    let chosen: Vec<_> =
        plan::choose_volumes(survey, &args.selection())?.into_iter().map(|(volume, _)| volume).collect();
    let VolumeRequest { size, volume_type, iops, throughput, .. } =
        volume_questions::ask(&chosen, guest, &mut args.extras)?;
    // With no target at all, the questions would be asked again.
    let size = size.or(Some(Size::PlusGib(0)));
    args.target = TargetArgs { size, volume_type, iops, throughput };
    Ok(())
}

/// The command has absolute sizes, so that running it again grows nothing again.
fn equivalent_command(plan: &Plan, args: &Args) -> Command {
    let mut command = Command::ours("resize");
    if plan.stack.exists() {
        command = command.option("--stack", &plan.stack.name);
    }
    command = command
        .with(volume_arguments(plan))
        .optional("--type", args.target.volume_type.as_ref())
        .optional("--iops", args.target.iops)
        .optional("--throughput", args.target.throughput);
    if args.performance == Some(Performance::Baseline) {
        command = command.option("--performance", "baseline");
    }
    let options = &plan.options;
    command.optional("--logical-volume", options.logical_volume.as_ref()).switches([
        ("--grow-filesystem", options.grow_filesystem),
        ("--snapshot", options.snapshots.are_taken() && !options.grow_filesystem),
        ("--no-snapshot", options.grow_filesystem && !options.snapshots.are_taken()),
        ("--wait-for-snapshot", options.snapshots == Snapshots::TakeAndAwait),
        ("--wait-until-optimized", options.wait_until_optimized),
        ("--volume-first", options.order == Order::VolumeFirst),
        ("--volume-only", options.order == Order::VolumeOnly),
    ])
}

/// The flags that name each volume of `plan` and its size. A mount point also says which file system is to grow.
fn volume_arguments(plan: &Plan) -> Arguments {
    let options = &plan.options;
    let volumes: Vec<_> = plan.changes.iter().filter_map(|change| Some((change, change.volume()?))).collect();
    if let [(change, volume)] = volumes[..] {
        let name = match options.mount_points.get(&volume.volume_id) {
            Some(mount_point) if options.grow_filesystem => mount_point.as_str(),
            _ => volume.device.as_str(),
        };
        return Arguments::default()
            .option("--resource", &change.logical_id)
            .option("--device", name)
            .option("--size", volume.to.size_gib);
    }

    // A mount point names a volume only together with its instance.
    let names_mount_points = options.grow_filesystem && !options.mount_points.is_empty() && plan.servers.len() == 1;
    let mut arguments = Arguments::default();
    if names_mount_points {
        arguments = arguments.option("--resource", &plan.servers[0].logical_id);
    }
    for (_, volume) in volumes {
        let name = match options.mount_points.get(&volume.volume_id) {
            Some(mount_point) if names_mount_points => mount_point.as_str(),
            _ => volume.volume_id.as_str(),
        };
        arguments = arguments.option("--device", format!("{name}={}", volume.to.size_gib));
    }
    arguments
}
