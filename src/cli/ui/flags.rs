//! The flags that several commands take.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::command::{Arguments, is_hidden};
use crate::ebs::{KNOWN_TYPES, Size, VolumeRequest};
use crate::ids::VolumeId;
use crate::judge::{Allowed, keepable_properties, split_kept};
use crate::plan::{DeviceChoice, Options, Order, Snapshots};
use crate::problem::{Code, Problem};
use crate::session::fleet::Pacing;
use crate::session::{Parameters, StackOptions, UserFiles, file_flags, is_pattern, read_template};

/// The user's own files.
#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Your files", group = clap::ArgGroup::new("files").multiple(true))]
pub struct SourceArgs {
    /// The source of the deployed template, before any packaging; `-` reads a pipe. The edits are then shown for it
    #[arg(long, value_name = "FILE", group = "files")]
    pub template: Option<PathBuf>,
    /// This stack's parameters: Key=Value pairs, a map, samconfig.toml, or a file of the AWS CLI, CodePipeline, Git
    /// sync or Sceptre
    #[arg(long, value_name = "FILE", group = "files")]
    pub parameters_file: Option<PathBuf>,
    /// This stack's environment in a samconfig file [default: default]
    #[arg(long, value_name = "NAME", requires = "parameters_file")]
    pub config_env: Option<String>,
    /// Make the edits in those files at the end
    #[arg(long, requires = "files")]
    pub write: bool,
    /// Give the new values new parameters, so that other stacks which use the template stay as they are
    #[arg(long)]
    pub parameterize: bool,
}

impl SourceArgs {
    pub fn read(&self) -> Result<UserFiles, Problem> {
        let files = UserFiles {
            parameters: Parameters::read_if_given(self.parameters_file.as_deref(), self.config_env.as_deref())?,
            source: self.template.as_deref().map(read_template).transpose()?,
            write: self.write,
            parameterize: self.parameterize,
        };
        files.check_can_be_written()?;
        Ok(files)
    }
}

/// The flags of every command that updates a stack.
#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Stack options")]
pub struct StackArgs {
    /// A bucket of this account, for a template over 51,200 bytes and for a nested template with held values
    #[arg(long, value_name = "BUCKET")]
    pub s3_bucket: Option<String>,
    /// Where in the bucket the templates go [default: cfn-inplace]
    #[arg(long, value_name = "PREFIX", value_parser = parse_prefix)]
    pub s3_prefix: Option<String>,
    /// Go on although the CDK, a parent stack, a stack set or Service Catalog deploys the stack
    #[arg(long)]
    pub allow_managed_stack: bool,
    /// Lift from the stack's policy, for this run, what the plan lists
    #[arg(long)]
    pub override_stack_policy: bool,
    /// Set no stack policy against the replacement of the instances that change
    #[arg(long)]
    pub no_lock: bool,
    /// Check and show the plan, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

/// Whether a command may change anything.
#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    Change,
    DryRun,
}

impl StackArgs {
    pub fn intent(&self) -> Intent {
        if self.dry_run { Intent::DryRun } else { Intent::Change }
    }

    pub fn options(&self) -> StackOptions {
        let Self { s3_bucket, s3_prefix, allow_managed_stack, override_stack_policy, no_lock, .. } = self.clone();
        StackOptions { s3_bucket, s3_prefix, encryption: None, allow_managed_stack, override_stack_policy, no_lock }
    }
}

/// What a deployment may interrupt or lose.
#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "What may be interrupted or lost")]
pub struct AllowArgs {
    /// Let this instance be stopped and started, or this Auto Scaling group renew its instances. Can be repeated
    #[arg(long, value_name = "ID", num_args = 1.., value_delimiter = ',')]
    allow_restart: Vec<String>,
    /// Let this instance or store of data be replaced or removed. In a nested stack, write STACK_ID/ID. Can be repeated
    #[arg(long, value_name = "ID", num_args = 1.., value_delimiter = ',')]
    allow_replacement: Vec<String>,
}

impl AllowArgs {
    pub fn get(&self) -> Allowed {
        Allowed {
            restarts: self.allow_restart.iter().cloned().collect(),
            replacements: self.allow_replacement.iter().cloned().collect(),
            kept: BTreeSet::new(),
        }
    }
}

#[derive(Clone, Default, clap::Args)]
pub struct KeepArgs {
    /// Hold this instance's ImageId, KeyName, UserData and launch template version as the stack has them. ID.Property
    /// holds one property. Can be repeated
    #[arg(long, value_name = "ID", num_args = 1.., value_delimiter = ',', value_parser = parse_kept)]
    keep: Vec<String>,
}

impl KeepArgs {
    pub fn arguments(&self) -> BTreeSet<String> {
        self.keep.iter().cloned().collect()
    }
}

fn parse_kept(text: &str) -> Result<String, String> {
    let text = text.strip_suffix(".Version").unwrap_or(text);
    let keepable = keepable_properties();
    match split_kept(text) {
        (_, Some(property)) if !keepable.contains(property) => Err(format!(
            "only a property that replaces or restarts an instance can be kept: {}",
            Vec::from_iter(keepable).join(", ")
        )),
        _ => Ok(text.to_owned()),
    }
}

/// What `apply` and `deploy` do around the volumes that they change.
#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = "Around the change")]
pub struct VolumeExtras {
    /// Snapshot each volume that changes, first
    #[arg(long)]
    pub snapshot: bool,
    /// Grow the file systems too, through SSM. Implies --snapshot
    #[arg(long)]
    pub grow_filesystem: bool,
    /// Take no snapshot, even with --grow-filesystem
    #[arg(long, conflicts_with = "snapshot")]
    pub no_snapshot: bool,
}

impl VolumeExtras {
    pub fn options(self) -> Options {
        let Self { snapshot, grow_filesystem, no_snapshot } = self;
        Extras { snapshot, grow_filesystem, no_snapshot, ..Extras::default() }.options()
    }
}

/// Asks for a value that `file` names and does not hold. `flag` is the one that can give it.
pub fn unknown_value(file: &Parameters, name: &str, flag: &str) -> Problem {
    Problem::new(Code::MissingAnswer, format!("another tool works out the value that {} gives {name}", file.name()))
        .hint(format!("Give the value with `{flag} {name}=VALUE`."))
}

fn parse_prefix(text: &str) -> Result<String, &'static str> {
    if text.contains(is_hidden) {
        return Err("leave out the control characters");
    }
    Ok(text.trim_matches('/').to_owned())
}

/// What a volume should become.
#[derive(Clone, Default, clap::Args)]
pub struct TargetArgs {
    /// The new size: 100, 100GiB, 1TiB, +20 or +25%
    #[arg(long, allow_negative_numbers = true)]
    pub size: Option<Size>,
    /// The new type. The volume stays as fast as it is, unless another flag says otherwise
    #[arg(long = "type", value_name = "TYPE", value_parser = parse_type)]
    pub volume_type: Option<String>,
    /// The new IOPS, for gp3, io1 and io2
    #[arg(long, value_name = "N")]
    pub iops: Option<u32>,
    /// The new throughput in MiB/s, for gp3
    #[arg(long, value_name = "N")]
    pub throughput: Option<u32>,
}

impl TargetArgs {
    pub fn volume_request(&self) -> VolumeRequest {
        let Self { size, volume_type, iops, throughput } = self.clone();
        VolumeRequest { size, volume_type, iops, throughput, ..VolumeRequest::default() }
    }

    /// Refuses a request that leaves one of the `devices`, or the root volume, without a target.
    pub fn check_given(&self, devices: &[DeviceChoice]) -> Result<(), Problem> {
        let each_has_a_size = !devices.is_empty() && devices.iter().all(|device| device.size.is_some());
        if each_has_a_size || self.volume_request() != VolumeRequest::default() {
            return Ok(());
        }
        Err(Problem::new(Code::MissingAnswer, "nothing says what the volume should become")
            .hint("Give `--size`, `--type`, `--iops` or `--throughput`."))
    }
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

    /// The file system that the user means on each volume.
    #[arg(skip)]
    pub mount_points: BTreeMap<VolumeId, String>,
}

pub fn parse_device(text: &str) -> Result<DeviceChoice, String> {
    Ok(match text.split_once('=') {
        Some((name, size)) => DeviceChoice { name: name.to_owned(), size: Some(size.parse()?) },
        None => DeviceChoice { name: text.to_owned(), size: None },
    })
}

pub fn parse_type(text: &str) -> Result<String, String> {
    let name = text.to_ascii_lowercase();
    let plausible = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric());
    if plausible { Ok(name) } else { Err(format!("write a type like {}", KNOWN_TYPES[..6].join(", "))) }
}

impl Extras {
    fn order(&self) -> Order {
        if self.volume_only {
            Order::VolumeOnly
        } else if self.volume_first {
            Order::VolumeFirst
        } else {
            Order::WhileReleased
        }
    }

    fn snapshots(&self) -> Snapshots {
        if self.wait_for_snapshot {
            Snapshots::TakeAndAwait
        } else if (self.snapshot || self.grow_filesystem) && !self.no_snapshot {
            Snapshots::Take
        } else {
            Snapshots::Skip
        }
    }

    pub fn options(&self) -> Options {
        Options {
            order: self.order(),
            snapshots: self.snapshots(),
            wait_until_optimized: self.wait_until_optimized,
            grow_filesystem: self.grow_filesystem,
            logical_volume: self.logical_volume.clone(),
            mount_points: self.mount_points.clone(),
            ..Options::default()
        }
    }
}

/// The flags of a command that can take many stacks.
#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Several stacks")]
pub struct FleetArgs {
    /// Every stack of the region that has an instance
    #[arg(long, conflicts_with = "stack")]
    pub all_stacks: bool,
    /// How many stacks change at the same time, once the first has gone alone [default: 4]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=50))]
    concurrency: Option<u8>,
    /// Go on with the other stacks when one is refused or fails
    #[arg(long)]
    keep_going: bool,
}

impl FleetArgs {
    pub fn pacing(&self) -> Pacing {
        Pacing { concurrency: self.concurrency.unwrap_or(4).into(), keep_going: self.keep_going }
    }

    /// The names and patterns of the fleet, unless the command is about one stack. `--all-regions` with a plain name is
    /// a search for one stack.
    pub fn words(&self, stacks: &[String], regions: &[String]) -> Option<Vec<String>> {
        match stacks {
            [] if self.all_stacks => Some(vec!["*".to_owned()]),
            [] => None,
            [only] if !is_pattern(only) && regions.len() <= 1 => None,
            several => Some(several.to_vec()),
        }
    }
}

/// The flags that give a session these options and files.
pub fn as_flags(stack: &StackOptions, files: &UserFiles) -> Arguments {
    file_flags(files.template_file(), files.parameters.as_ref())
        .optional("--s3-bucket", stack.s3_bucket.as_ref())
        .optional("--s3-prefix", stack.s3_prefix.as_ref())
        .switches([
            ("--write", files.write),
            ("--parameterize", files.parameterize),
            ("--allow-managed-stack", stack.allow_managed_stack),
            ("--override-stack-policy", stack.override_stack_policy),
            ("--no-lock", stack.no_lock),
        ])
}
