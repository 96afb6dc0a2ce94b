//! `list`: every volume of every CloudFormation instance.

use anyhow::Result;

use crate::aws::CALLS_PER_SECOND;
use crate::cli::ui::locating::warn_of_unsearched;
use crate::cli::ui::{App, Page, Progress, Reply, Status};
use crate::problem::Problem;
use crate::session::{Listing, VolumeRow};

/// List the volumes of the instances that CloudFormation manages.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  cfn-inplace list
  cfn-inplace list --stack 'app-*' --all-regions --json")]
pub struct Args {
    /// A stack's name or ARN, or a pattern such as 'app-*'. Can be repeated [default: all]
    #[arg(long)]
    stack: Vec<String>,
}

pub async fn run(app: &App, args: Args) -> Result<Reply> {
    let regions = app.connect_to_regions(Some(CALLS_PER_SECOND)).await?;
    let identity = regions.home().identity().await?;
    let patterns = if args.stack.is_empty() { vec!["*".to_owned()] } else { args.stack };
    let (stacks, undescribed) =
        Progress::while_busy(app, "Listing the stacks", regions.described_stacks(&patterns)).await?;
    warn_of_unsearched(&regions);
    let open: Vec<_> = app.store()?.open_runs().collect();
    let bar = Progress::counter(app, "Reading the stacks", stacks.len());
    let mut listing = Listing::read(stacks, &identity, &open, || bar.inc(1)).await;
    listing.unreadable.extend(undescribed);
    bar.finish_and_clear();

    let page = if listing.volumes.is_empty() {
        let stacks = if listing.unreadable.is_empty() { "stacks" } else { "readable stacks" };
        let nothing =
            format!("No instance was found in the {stacks} of account {} in {}.", identity.account, regions.names());
        Page::for_stdout().paragraph(&nothing)
    } else {
        write_advice(table(&listing.volumes), &listing.volumes)
    };
    let problems = listing.unreadable.iter().map(|unreadable| Problem {
        message: format!("{}: {}", unreadable.stack, unreadable.error),
        ..unreadable.error.clone()
    });
    let status = if listing.unreadable.is_empty() { Status::Done } else { Status::Failed };
    Ok(Reply::new(status, page, &listing).with_problems(problems))
}

fn table(volumes: &[VolumeRow]) -> Page {
    let headings = ["REGION", "STACK", "INSTANCE", "NAME", "STATE", "DEVICE", "TYPE", "GiB", "DECLARED", "NOTE"];
    let mut rows = vec![Vec::from(headings.map(String::from))];
    rows.extend(volumes.iter().map(cells));
    let is_one_region = volumes.iter().all(|volume| volume.region == volumes[0].region);
    if is_one_region {
        for row in &mut rows {
            row.remove(0);
        }
    }
    Page::for_stdout().table(&rows)
}

fn cells(volume: &VolumeRow) -> Vec<String> {
    vec![
        volume.region.clone(),
        volume.stack.clone(),
        volume.logical_id.clone(),
        volume.name.clone().unwrap_or("-".to_owned()),
        volume.state.clone(),
        volume.device.to_string(),
        volume.live.volume_type.clone(),
        volume.live.size_gib.to_string(),
        volume.declared_size_gib.map_or("-".to_owned(), |size| size.to_string()),
        notes(volume).join(", "),
    ]
}

fn notes(volume: &VolumeRow) -> Vec<&'static str> {
    let mut notes = Vec::new();
    if volume.open_run.is_some() {
        notes.push("open run");
    }
    if volume.locked == Some(true) {
        notes.push("locked");
    }
    match volume.ami_has_moved {
        Some(true) => notes.push("AMI moved"),
        Some(false) => {}
        None => notes.push("AMI unknown"),
    }
    notes
}

fn write_advice(mut page: Page, volumes: &[VolumeRow]) -> Page {
    let differs = |volume: &&VolumeRow| volume.declared_size_gib.is_some_and(|size| size != volume.live.size_gib);
    let differing = Vec::from_iter(volumes.iter().filter(differs));
    if !differing.is_empty() {
        let mut advice = "Where the sizes differ, editing the template would replace the instance.".to_owned();
        if differing.iter().any(|volume| !volume.has_unlisted_disks) {
            advice += " `cfn-inplace sync` updates it in place.";
        }
        page = page.blank().paragraph(&advice);
    }
    if volumes.iter().any(|volume| volume.ami_has_moved == Some(true)) {
        page = page.blank().paragraph(
            "Where the AMI has moved in SSM, any deployment replaces the instance. `cfn-inplace deploy` keeps it.",
        );
    }
    page
}
