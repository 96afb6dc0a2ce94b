//! `sync`: the user's source catches up with the stack, and the stack with what was changed by hand.

use anyhow::Result;

use crate::cli::flows::fleet::FleetCommand;
use crate::cli::flows::{Dialogue, fleet};
use crate::cli::ui::locating::{Clues, Located, locate};
use crate::cli::ui::{App, FleetArgs, Reply, SourceArgs, StackArgs};
use crate::command::Command;
use crate::plan::{self, IfUnnamed, Plan};
use crate::session::fleet::FleetRequest;

/// Bring your source up to the stack, and the stack up to what was changed by hand. No volume is modified.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cfn-inplace sync --stack web --template web.yaml --write")]
pub struct Args {
    /// A stack's name or ARN, or a pattern such as 'app-*'. Can be repeated [default: the stack of --resource]
    #[arg(long)]
    stack: Vec<String>,
    /// An instance, by its id, Name tag, IP address, DNS name or logical id. Can be repeated [default: all]
    #[arg(long, value_name = "NAME")]
    resource: Vec<String>,
    #[command(flatten)]
    files: SourceArgs,
    #[command(flatten)]
    stack_args: StackArgs,
    #[command(flatten)]
    fleet: FleetArgs,
}

pub async fn run(app: &App, args: Args) -> Result<Reply> {
    let files = args.files.read()?;
    if let Some(stacks) = &args.fleet.words(&args.stack, &app.global.regions) {
        let request = FleetRequest::Sync { resources: args.resource.clone() };
        let pacing = args.fleet.pacing();
        let flags = &args.stack_args;
        let for_one_stack = &|plan: &Plan| equivalent_command(plan, &args);
        return fleet::run(app, FleetCommand { stacks, request, pacing, files, flags, for_one_stack }).await;
    }
    let stack = args.stack.first().map(String::as_str);
    let clues = Clues { stack, resources: &args.resource, is_for_whole_stack: true, ..Clues::default() };
    let Located { aws, survey, resources } = locate(app, clues).await?.ready_to_update(app).await?;
    let mut dialogue = Dialogue::open(app, &aws, &survey, &args.stack_args, files).await?;

    let logical_ids = plan::choose_instances(&survey, &resources, IfUnnamed::AllInstances)?;
    let proposal =
        dialogue.plan_asking_on_refusal(async |session| session.propose_sync(&logical_ids, None).await).await?;
    if proposal.plan.changes.is_empty() {
        return dialogue.nothing_to_do("Nothing to do: the template agrees with the volumes and instance types.").await;
    }
    let command = equivalent_command(&proposal.plan, &args);
    dialogue.carry_out(proposal, command).await
}

fn equivalent_command(plan: &Plan, args: &Args) -> Command {
    let mut command = Command::ours("sync").option("--stack", &plan.stack.name);
    if !args.resource.is_empty() {
        for server in &plan.servers {
            command = command.option("--resource", &server.logical_id);
        }
    }
    command
}
