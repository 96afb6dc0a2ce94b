//! `add-volume`: a new disk in the instance's own mappings.

use anyhow::Result;

use crate::aws::Aws;
use crate::cli::flows::Dialogue;
use crate::cli::ui::locating::{Clues, Located, locate};
use crate::cli::ui::{App, Reply, SourceArgs, StackArgs, parse_type, prompt, questions};
use crate::command::Command;
use crate::ebs::{Size, Spec, VolumeRole};
use crate::ids::DeviceName;
use crate::inspect::{Facts, Survey};
use crate::plan::{Action, Consent, DiskRequest};
use crate::problem::{Code, Problem};
use crate::session::{RepeatedDisk, UserFiles};
use crate::{ebs, plan};

/// Add a disk to an instance's BlockDeviceMappings, and keep the instance.
#[derive(Default, clap::Args)]
#[command(after_help = "Example:\n  cfn-inplace add-volume --stack web --device /dev/sdf --size 100")]
pub struct Args {
    /// The stack's name or ARN [default: the stack of --resource]
    #[arg(long)]
    pub stack: Option<String>,
    /// The instance, by its id, Name tag, IP address, DNS name or logical id
    #[arg(long, value_name = "NAME")]
    pub resource: Option<String>,
    /// The disk's name [default: the first that is free, from /dev/sdf on]
    #[arg(long, value_name = "NAME")]
    pub device: Option<String>,
    /// The disk's size: 100, 100GiB or 1TiB
    #[arg(long, value_parser = parse_absolute_size)]
    pub size: Option<u32>,
    /// The disk's type [default: gp3]
    #[arg(long = "type", value_name = "TYPE", value_parser = parse_type)]
    pub volume_type: Option<String>,
    /// The disk's IOPS, for gp3, io1 and io2
    #[arg(long, value_name = "N")]
    pub iops: Option<u32>,
    /// The disk's throughput in MiB/s, for gp3
    #[arg(long, value_name = "N")]
    pub throughput: Option<u32>,
    /// Encrypt the disk [default: as the root volume is]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    pub encrypted: Option<bool>,
    /// Encrypt the disk with this key
    #[arg(long, value_name = "KEY")]
    pub kms_key_id: Option<String>,
    /// Fill the disk from this snapshot
    #[arg(long, value_name = "ID")]
    pub snapshot_id: Option<String>,
    /// Delete the disk when the instance is terminated
    #[arg(long)]
    pub delete_on_termination: bool,
    #[command(flatten)]
    pub files: SourceArgs,
    #[command(flatten)]
    pub stack_args: StackArgs,
}

fn parse_absolute_size(text: &str) -> Result<u32, String> {
    let Size::Gib(gib) = text.parse()? else { return Err("a new disk needs a size like 100 or 1TiB".to_owned()) };
    Ok(gib)
}

pub async fn run(app: &App, args: Args) -> Result<Reply> {
    let files = args.files.read()?;
    let clues = Clues { stack: args.stack.as_deref(), resources: args.resource.as_slice(), ..Clues::default() };
    let Located { aws, survey, mut resources } = locate(app, clues).await?.ready_to_update(app).await?;
    add_volume(app, &aws, &survey, Args { resource: resources.pop(), ..args }, files).await
}

pub async fn add_volume(app: &App, aws: &Aws, survey: &Survey, args: Args, files: UserFiles) -> Result<Reply> {
    let mut dialogue = Dialogue::open(app, aws, survey, &args.stack_args, files).await?;
    let logical_id = questions::instance(app, survey, args.resource.clone())?;
    let request = DiskRequest {
        spec: settle_spec(app, &args)?,
        device: args.device.clone(),
        encrypted: args.encrypted,
        kms_key_id: args.kms_key_id.clone(),
        snapshot_id: args.snapshot_id.clone(),
        delete_on_termination: args.delete_on_termination,
    };
    let plan = |facts: &Facts, consent: Consent| plan::add_volume(facts, &logical_id, &request, consent);
    let proposal = dialogue.propose(std::slice::from_ref(&logical_id), None, plan).await?;
    let Some(Action::AddVolume(new)) = proposal.plan.changes.first().map(|change| &change.action) else {
        return dialogue.nothing_to_do(&format!("Nothing to do: {logical_id} already has that disk.")).await;
    };

    let command_for = |device: &DeviceName| {
        Command::ours("add-volume")
            .option("--stack", &survey.stack.name)
            .option("--resource", &logical_id)
            .option("--device", device)
            .option("--size", new.spec.size_gib)
            .optional("--type", args.volume_type.as_ref())
            .optional("--iops", args.iops)
            .optional("--throughput", args.throughput)
            .optional("--encrypted", args.encrypted)
            .optional("--kms-key-id", args.kms_key_id.as_ref())
            .optional("--snapshot-id", args.snapshot_id.as_ref())
            .switches([("--delete-on-termination", args.delete_on_termination)])
    };
    if request.device.is_none()
        && let Some(repeated) = RepeatedDisk::find(aws, survey, &logical_id, new).await?
    {
        let refusal = repeated.refusal(&logical_id, &new.device, |device| dialogue.with_flags(command_for(device)));
        dialogue.confirm_repeat(refusal, "Add a second one?")?;
    }
    let command = command_for(&new.device);
    dialogue.carry_out(proposal, command).await
}

/// The new disk's size, type and performance. On a terminal, a missing size is asked for.
fn settle_spec(app: &App, args: &Args) -> Result<Spec> {
    let volume_type = args.volume_type.as_deref().unwrap_or("gp3");
    let spec_of_size = |size_gib| {
        let spec = Spec { size_gib, volume_type: volume_type.to_owned(), iops: args.iops, throughput: args.throughput }
            .with_baseline();
        ebs::check(&spec, &spec, VolumeRole::Data).map(|()| spec)
    };
    if let Some(size_gib) = args.size {
        return Ok(spec_of_size(size_gib)?);
    }
    if !app.can_ask() {
        return Err(Problem::new(Code::MissingAnswer, "the new disk has no size").hint("Give `--size`.").into());
    }
    prompt::ask(&format!("Size of the new {volume_type} disk in GiB"), None, |text| {
        spec_of_size(parse_absolute_size(text)?).map_err(|problem| problem.message)
    })
}
