//! `resize`: the main job.

use std::path::PathBuf;

use anyhow::Result;

use super::app::App;
use super::carry_out::{Job, StackArgs, planned, switched_on, with_values};
use super::progress::Progress;
use super::reply::Reply;
use super::sources::SourceArgs;
use super::{saved_plan, wizard};
use crate::aws::{Aws, explain};
use crate::ebs::{KNOWN_TYPES, Size, Wish};
use crate::inspect::Survey;
use crate::plan::{self, Change, DeviceChoice, Options, Plan, Proposal, Selection};
use crate::problem::{Code, Problem, shell_word};
use crate::template::Template;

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
    /// The new size: 100, 100GiB, 1TiB, +20 or +25%
    #[arg(long, allow_negative_numbers = true)]
    pub size: Option<Size>,
    /// The new type. It keeps the present performance unless --iops or --throughput says otherwise
    #[arg(long = "type", value_name = "TYPE", value_parser = parse_type)]
    pub volume_type: Option<String>,
    /// The new IOPS, for gp3, io1 and io2
    #[arg(long, value_name = "N")]
    pub iops: Option<u32>,
    /// The new throughput in MiB/s, for gp3
    #[arg(long, value_name = "N")]
    pub throughput: Option<u32>,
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

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Around the change")]
pub struct Extras {
    /// Grow the partition and the file system too, through SSM. Implies --snapshot
    #[arg(long)]
    pub grow_filesystem: bool,
    /// The LVM logical volume to grow, where there are several
    #[arg(long, value_name = "VG/LV")]
    pub logical_volume: Option<String>,
    /// Snapshot each volume first
    #[arg(long)]
    pub snapshot: bool,
    /// Take no snapshot, even with --grow-filesystem
    #[arg(long, conflicts_with_all = ["snapshot", "wait_for_snapshot"])]
    pub no_snapshot: bool,
    /// Snapshot, and go on only once that is complete
    #[arg(long)]
    pub wait_for_snapshot: bool,
    /// End only once the volume has its full performance, which can take hours
    #[arg(long)]
    pub wait_until_optimized: bool,
    /// Modify the volume before the stack, for a disk that is full now
    #[arg(long)]
    pub volume_first: bool,
    /// Modify the volume, and leave the stack for a later `sync`
    #[arg(long, conflicts_with_all = ["volume_first", "write"])]
    pub volume_only: bool,
}

pub fn parse_device(text: &str) -> Result<DeviceChoice, String> {
    let (name, size) = text.split_once('=').map_or((text, None), |(name, size)| (name, Some(size)));
    Ok(DeviceChoice { name: name.to_owned(), size: size.map(str::parse).transpose()? })
}

pub fn parse_type(text: &str) -> Result<String, String> {
    let name = text.to_ascii_lowercase();
    let plausible = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric());
    plausible.then_some(name).ok_or_else(|| format!("write a type like {}", KNOWN_TYPES[..6].join(", ")))
}

impl Extras {
    pub fn options(&self) -> Options {
        Options {
            volume_first: self.volume_first,
            volume_only: self.volume_only,
            snapshot: (self.snapshot || self.wait_for_snapshot || self.grow_filesystem) && !self.no_snapshot,
            wait_for_snapshot: self.wait_for_snapshot,
            wait_until_optimized: self.wait_until_optimized,
            grow_filesystem: self.grow_filesystem,
            logical_volume: self.logical_volume.clone(),
            bucket: None,
        }
    }
}

impl Args {
    pub fn wish(&self) -> Wish {
        Wish { size: self.size, volume_type: self.volume_type.clone(), iops: self.iops, throughput: self.throughput }
    }

    pub fn selection(&self) -> Selection {
        Selection {
            resources: self.resource.clone(),
            devices: self.device.clone(),
            all: self.all,
            from_type: self.from_type.clone(),
        }
    }

    /// Whether every chosen volume has been told what to become.
    pub fn has_target(&self) -> bool {
        self.wish() != Wish::default()
            || !self.device.is_empty() && self.device.iter().all(|device| device.size.is_some())
    }
}

pub async fn run(app: &App, mut args: Args) -> Result<Reply> {
    args.files.read()?;
    if let Some(path) = &args.plan {
        return saved_plan::run(app, path, &args).await;
    }
    if !args.has_target() && !app.can_ask() {
        return Err(Problem::new(Code::MissingAnswer, "nothing says what the volume should become")
            .hint("Give `--size`, `--type`, `--iops` or `--throughput`.")
            .into());
    }
    let aws = app.connect().await?;
    let survey = match args.extras.volume_only {
        true => wizard::survey(app, &aws, args.stack.as_deref()).await?,
        false => wizard::survey_to_update(app, &aws, args.stack.as_deref()).await?,
    };
    resize(app, &aws, &survey, args).await
}

pub async fn resize(app: &App, aws: &Aws, survey: &Survey, mut args: Args) -> Result<Reply> {
    let only_plans = args.stack_args.dry_run || args.plan_out.is_some();
    let mut job = Job::new(app, aws, StackArgs { dry_run: only_plans, ..args.stack_args.clone() }, args.files.clone());
    // While a run is open, its instance may be missing from the stack.
    job.check_no_open_run(survey).await?;
    if app.can_ask() {
        wizard::complete_resize(app, aws, survey, &mut args).await?;
    }
    let is_a_type = |name: &&String| {
        KNOWN_TYPES.contains(&name.as_str()) || survey.volumes.values().any(|volume| volume.spec.volume_type == **name)
    };
    if let Some(name) = args.from_type.as_ref().filter(|name| !is_a_type(name)) {
        let problem = Problem::new(Code::Usage, format!("`--from-type {name}` is not a known volume type"));
        return Err(problem.hint(format!("The types are {}.", KNOWN_TYPES.join(", "))).into());
    }
    let changes = plan::volume_changes(survey, &args.selection(), &args.wish())?;
    let proposal = propose(&mut job, survey, changes, args.extras.options(), None).await?;
    if proposal.plan.changes.is_empty() {
        return Ok(Reply::nothing_to_do("Nothing to do: the volumes are already as asked, and the template agrees."));
    }
    if let Some(path) = &args.plan_out {
        let view = job.view(&proposal)?;
        saved_plan::save(path, &proposal)?;
        let command = format!("cfn-inplace resize --plan {}", shell_word(&path.to_string_lossy()));
        return Ok(
            planned(view, app).closing(format!("Nothing was changed. To run this plan: {}", app.complete(&command)))
        );
    }
    let command = equivalent_command(&proposal.plan, &args);
    job.carry_out(proposal, survey, command).await
}

/// `deployed` is the deployed template's true text, if it is known from elsewhere than `--template`.
pub async fn propose(
    job: &mut Job<'_>,
    survey: &Survey,
    changes: Vec<Change>,
    options: Options,
    deployed: Option<&Template>,
) -> Result<Proposal> {
    let volumes = || changes.iter().filter_map(Change::volume);
    if options.logical_volume.is_some() && !(options.grow_filesystem && volumes().count() == 1) {
        return Err(
            Problem::new(Code::Usage, "`--logical-volume` needs `--grow-filesystem` and exactly one volume").into()
        );
    }
    if options.volume_only {
        return Progress::while_busy(
            job.app,
            "Checking the volume",
            job.checked(plan::volume_only(survey, changes, options)),
        )
        .await;
    }
    let logical_ids: Vec<_> = changes.iter().map(|change| change.logical_id.clone()).collect();
    // The refusal of a stack whose template is generated names its own way out.
let has_emergency_exit = volumes().any(plan::VolumeChange::is_real) && plan::regenerating_owner(&survey.stack).is_none();
    let proposal = job.propose(survey, &logical_ids, deployed, |facts, consent| {
        plan::resize(facts, changes.clone(), options.clone(), consent)
    });
    proposal.await.map_err(|error| if has_emergency_exit { with_emergency_exit(explain(&error)).into() } else { error })
}

/// A full disk need not wait for a stack that cannot be updated.
pub fn with_emergency_exit(problem: Problem) -> Problem {
    if !problem.code.concerns_only_the_stack() {
        return problem;
    }
    problem.hint(
        "If the disk cannot wait, `--volume-only` changes it now, and `cfn-inplace sync` mends the stack later. \
         `--volume-first` does both, once the stack can be updated.",
    )
}

/// With absolute sizes, so that running it again grows nothing again.
pub fn equivalent_command(plan: &Plan, args: &Args) -> String {
    let mut command = format!("cfn-inplace resize --stack {}", shell_word(&plan.stack.name));
    let volumes: Vec<_> = plan.changes.iter().filter_map(|change| Some((change, change.volume()?))).collect();
    if let [(change, volume)] = volumes[..] {
        command += &format!(
            " --resource {} --device {} --size {}",
            shell_word(&change.logical_id),
            shell_word(&volume.device),
            volume.to.size_gib
        );
    } else {
        command
            .extend(volumes.iter().map(|(_, volume)| format!(" --device {}={}", volume.volume_id, volume.to.size_gib)));
    }
    let options = &plan.options;
    let valued = [
        ("--type", args.volume_type.clone()),
        ("--iops", args.iops.map(|iops| iops.to_string())),
        ("--throughput", args.throughput.map(|throughput| throughput.to_string())),
        ("--logical-volume", options.logical_volume.clone()),
    ];
    command
        + &with_values(valued)
        + &switched_on(&[
            ("--grow-filesystem", options.grow_filesystem),
            ("--snapshot", options.snapshot && !options.grow_filesystem),
            ("--no-snapshot", options.grow_filesystem && !options.snapshot),
            ("--wait-for-snapshot", options.wait_for_snapshot),
            ("--wait-until-optimized", options.wait_until_optimized),
            ("--volume-first", options.volume_first),
            ("--volume-only", options.volume_only),
        ])
}
