//! `security-groups`: other groups for an interface that the instance declares.

use anyhow::Result;

use crate::aws::Aws;
use crate::cli::flows::Dialogue;
use crate::cli::ui::locating::{Clues, Located, locate};
use crate::cli::ui::{App, Page, Reply, SourceArgs, StackArgs, prompt, questions};
use crate::command::Command;
use crate::inspect::{Facts, Survey};
use crate::plan::{self, Consent, GroupRequest, group_id, interface_at};
use crate::problem::{Code, Problem};
use crate::schema::SECURITY_GROUP;
use crate::session::UserFiles;

/// Add or remove security groups in an instance's NetworkInterfaces, and keep the instance.
#[derive(Default, clap::Args)]
#[command(
    after_help = "Example:\n  cfn-inplace security-groups --stack web --add sg-0123456789abcdef0 --remove OldGroup"
)]
pub struct Args {
    /// The stack's name or ARN [default: the stack of --resource]
    #[arg(long)]
    pub stack: Option<String>,
    /// The instance, by its id, Name tag, IP address, DNS name or logical id
    #[arg(long, value_name = "NAME")]
    pub resource: Option<String>,
    /// The interface's DeviceIndex
    #[arg(long, value_name = "INDEX", default_value_t = 0)]
    pub interface: i32,
    /// A group's id, or its logical id in this stack. Can be repeated
    #[arg(long, value_name = "GROUP", value_delimiter = ',')]
    pub add: Vec<String>,
    /// A group's id, or its logical id in this stack. Can be repeated
    #[arg(long, value_name = "GROUP", value_delimiter = ',')]
    pub remove: Vec<String>,
    #[command(flatten)]
    pub files: SourceArgs,
    #[command(flatten)]
    pub stack_args: StackArgs,
}

pub async fn run(app: &App, args: Args) -> Result<Reply> {
    let files = args.files.read()?;
    let clues = Clues { stack: args.stack.as_deref(), resources: args.resource.as_slice(), ..Clues::default() };
    let Located { aws, survey, mut resources } = locate(app, clues).await?.ready_to_update(app).await?;
    security_groups(app, &aws, &survey, Args { resource: resources.pop(), ..args }, files).await
}

pub async fn security_groups(app: &App, aws: &Aws, survey: &Survey, args: Args, files: UserFiles) -> Result<Reply> {
    let mut dialogue = Dialogue::open(app, aws, survey, &args.stack_args, files).await?;
    let logical_id = questions::instance(app, survey, args.resource)?;
    let mut request = GroupRequest { device_index: args.interface, add: args.add, remove: args.remove };
    if request.add.is_empty() && request.remove.is_empty() {
        ask_for_groups(app, survey, &logical_id, &mut request)?;
    }
    let plan = |facts: &Facts, consent: Consent| plan::security_groups(facts, &logical_id, &request, consent);
    let proposal = dialogue.propose(std::slice::from_ref(&logical_id), None, plan).await?;
    if proposal.plan.changes.is_empty() {
        return dialogue
            .nothing_to_do("Nothing to do: the interface already has those groups, and the template agrees.")
            .await;
    }
    dialogue.carry_out(proposal, equivalent_command(survey, &logical_id, &request)).await
}

fn equivalent_command(survey: &Survey, logical_id: &str, request: &GroupRequest) -> Command {
    let mut command =
        Command::ours("security-groups").option("--stack", &survey.stack.name).option("--resource", logical_id);
    if request.device_index != 0 {
        command = command.option("--interface", request.device_index);
    }
    if !request.add.is_empty() {
        command = command.option("--add", request.add.join(","));
    }
    if !request.remove.is_empty() {
        command = command.option("--remove", request.remove.join(","));
    }
    command
}

/// A line for each group that the interface has, and for each other group of the stack.
fn describe_choices(survey: &Survey, present: &[String]) -> Vec<String> {
    let of_stack: Vec<_> = survey.resources.iter().filter(|(_, resource)| resource.kind == SECURITY_GROUP).collect();
    let named = |id: &String| match of_stack.iter().find(|(_, group)| group.physical_id == *id) {
        Some((logical_id, _)) => format!("{logical_id} ({id})"),
        None => id.clone(),
    };
    let mut choices: Vec<_> = present.iter().map(|id| format!("It has {}", named(id))).collect();
    for (_, group) in &of_stack {
        if !present.contains(&group.physical_id) {
            choices.push(format!("The stack also has {}", named(&group.physical_id)));
        }
    }
    choices
}

fn ask_for_groups(app: &App, survey: &Survey, logical_id: &str, request: &mut GroupRequest) -> Result<()> {
    let instance = survey.instances.get(logical_id).cloned().unwrap_or_default();
    let choices = describe_choices(survey, &interface_at(&instance, logical_id, request.device_index)?.groups);
    if !app.can_ask() {
        return Err(Problem::new(Code::MissingAnswer, "no group was named")
            .details(choices)
            .hint("Give `--add` or `--remove`.")
            .into());
    }
    Page::for_stderr().each(&choices, Page::indented).show();
    let parse = |text: &str| {
        let names = text.split([',', ' ']).filter(|name| !name.is_empty());
        names.map(|name| group_id(survey, name).map(|_| name.to_owned()).map_err(|problem| problem.message)).collect()
    };
    request.add = prompt::ask("Groups to add (Enter for none)", None, parse)?;
    request.remove = prompt::ask("Groups to remove (Enter for none)", None, parse)?;
    Ok(())
}
