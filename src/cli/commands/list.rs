//! `list`: every volume of every CloudFormation instance.

use anyhow::Result;

use crate::cli::ui::{App, Page, Progress, Reply, Status, warn};
use crate::problem::Problem;
use crate::session::{Listing, VolumeRow};

const CALLS_PER_SECOND: u32 = 15;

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
    let words = if args.stack.is_empty() { vec!["*".to_owned()] } else { args.stack };
    let (stacks, undescribed) =
        Progress::while_busy(app, "Listing the stacks", regions.described_stacks(&words)).await?;
    warn(regions.warning());
    let open: Vec<_> = app.store()?.open_runs().collect();
    let bar = Progress::counter(app, "Reading the stacks", stacks.len());
    let mut listing = Listing::read(stacks, &identity, &open, || bar.inc(1)).await;
    listing.unreadable.extend(undescribed);
    bar.finish_and_clear();

    let page = match listing.volumes.is_empty() {
        true => Page::for_stdout().paragraph(&format!(
            "No instance was found in the stacks of account {} in {}.",
            identity.account,
            regions.names()
        )),
        false => table(&listing.volumes),
    };
    let named = listing
        .unreadable
        .iter()
        .map(|it| Problem { message: format!("{}: {}", it.stack, it.error), ..it.error.clone() });
    let status = if listing.unreadable.is_empty() { Status::Done } else { Status::Failed };
    Ok(Reply::new(status, page, &listing).with_problems(named))
}

fn table(volumes: &[VolumeRow]) -> Page {
    let shows_regions = volumes.iter().any(|volume| volume.region != volumes[0].region);
    let headings =
        ["REGION", "STACK", "INSTANCE", "NAME", "STATE", "DEVICE", "TYPE", "GiB", "DECLARED", "NOTE"].map(String::from);
    let cells = volumes.iter().map(|volume| {
        let notes = [
            (volume.open_run.is_some(), "open run"),
            (volume.locked == Some(true), "locked"),
            (volume.ami_has_moved == Some(true), "AMI moved"),
            (volume.ami_has_moved.is_none(), "AMI unknown"),
        ];
        [
            volume.region.clone(),
            volume.stack.clone(),
            volume.logical_id.clone(),
            volume.name.clone().unwrap_or("-".to_owned()),
            volume.state.clone(),
            volume.device.to_string(),
            volume.live.volume_type.clone(),
            volume.live.size_gib.to_string(),
            volume.declared_size_gib.map_or("-".to_owned(), |size| size.to_string()),
            Vec::from_iter(notes.into_iter().filter(|(holds, _)| *holds).map(|(_, note)| note)).join(", "),
        ]
    });
    let rows: Vec<_> =
        [headings].into_iter().chain(cells).map(|row| row[usize::from(!shows_regions)..].to_vec()).collect();
    let mut page = Page::for_stdout().table(&rows);
    if volumes.iter().any(|volume| volume.declared_size_gib.is_some_and(|size| size != volume.live.size_gib)) {
        page = page.blank().paragraph("Where the sizes differ, editing the template would replace the instance. `cfn-inplace sync` updates it in place.");
    }
    if volumes.iter().any(|volume| volume.ami_has_moved == Some(true)) {
        page = page.blank().paragraph(
            "Where the AMI has moved in SSM, any deployment replaces the instance. `cfn-inplace deploy` keeps it.",
        );
    }
    page
}
