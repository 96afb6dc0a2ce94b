//! The command line: a file per command, and what they share.

mod aws_flags;
mod commands;
mod flows;
mod help;
mod ui;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use anyhow::Result;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use commands::{
    add_volume, apply, check, deploy, generate, grow_filesystem, iam_policy, list, lock, render, resize, resume,
    security_groups, selftest, status, sync, wizard,
};
#[cfg(feature = "sandbox")]
use commands::{demo, sandbox};
use ui::{App, Global, Reply, Status, reply};

use crate::problem::{Code, Problem};

/// Change a live EC2 instance that CloudFormation would otherwise replace.
///
/// With no command, a wizard asks what to do.
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  cfn-inplace demo
  cfn-inplace resize --stack web --size 100

Exit codes:
  0  done, or nothing to do
  1  failed; the stack manages the instance and no run is open
  2  usage
  3  refused by a check; nothing changed
  4  stopped with a run open: `resume` or `abort` it
A signal during planning gives 130."
)]
struct Cli {
    #[command(subcommand)]
    command: Option<CliCommand>,
    #[command(flatten, next_help_heading = "Shared options")]
    global: Global,
}

#[derive(Subcommand)]
enum CliCommand {
    Resize(resize::Args),
    Deploy(deploy::Args),
    Apply(apply::Args),
    AddVolume(add_volume::Args),
    SecurityGroups(security_groups::Args),
    Sync(sync::Args),
    GrowFilesystem(grow_filesystem::Args),
    /// Finish an open run, or every stack of an open fleet.
    #[command(after_help = "Example:\n  cfn-inplace resume --stack web")]
    Resume(resume::Args),
    /// Undo an open run, or end a fleet. A volume that has already changed stays changed, and the template says so.
    #[command(after_help = "Example:\n  cfn-inplace abort --stack web")]
    Abort(resume::Args),
    Recover(resume::RecoverArgs),
    Status(status::Args),
    List(list::Args),
    Check(check::Args),
    /// Make CloudFormation itself refuse to replace or delete a stack's instances, volumes and data.
    #[command(after_help = "Example:\n  cfn-inplace lock --stack web")]
    Lock(lock::Args),
    /// Take the lock out of a stack's policy, whether `lock` or a run has set it.
    #[command(after_help = "Example:\n  cfn-inplace unlock --stack web")]
    Unlock(lock::Args),
    Render(render::Args),
    IamPolicy(iam_policy::Args),
    Selftest(selftest::Args),
    /// Try the wizard against a simulated AWS. It needs no account or network.
    #[cfg(feature = "sandbox")]
    #[command(after_help = "Example:\n  cfn-inplace demo --yes")]
    Demo,
    /// Serve the simulated AWS on loopback, for the AWS CLI and for tests.
    #[cfg(feature = "sandbox")]
    #[command(after_help = "Example:\n  cfn-inplace sandbox --port 4599")]
    Sandbox(sandbox::Args),
    Generate(generate::Args),
}

pub fn main() -> ExitCode {
    let (Cli { command, mut global }, matches) = match parse_command_line() {
        Ok(parsed) => parsed,
        Err(error) => return reply::usage_error(&error),
    };
    let regions_checked =
        global.settle_region(&stack_arguments(&matches)).and_then(|()| check_regions(&global, command.as_ref()));
    let app = App::new(global);
    if let Err(problem) = regions_checked {
        return Reply::from_error(&problem.into()).print(&app).into();
    }
    reply::answer_early_signals(&app);
    let exit_code = surviving_a_panic(&app, || match run_to_its_end(&app, command) {
        Ok(Some(reply)) => reply.print(&app),
        Ok(None) => 0,
        Err(error) => Reply::from_error(&error).print(&app),
    });
    exit_code.into()
}

fn parse_command_line() -> Result<(Cli, ArgMatches), clap::Error> {
    let parser = help::grouped(Cli::command());
    let names = Vec::from_iter(parser.get_subcommands().map(clap::Command::get_name));
    let arguments = aws_flags::as_ours(std::env::args_os().collect(), &names);
    let matches = parser.try_get_matches_from(arguments)?;
    Ok((Cli::from_arg_matches(&matches)?, matches))
}

fn run_to_its_end(app: &App, command: Option<CliCommand>) -> Result<Option<Reply>> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    runtime.block_on(dispatch(app, command))
}

/// The stacks that the command line names. A stack's ARN also names its region.
fn stack_arguments(matches: &ArgMatches) -> Vec<String> {
    let Some((_, command)) = matches.subcommand() else { return Vec::new() };
    let mut stacks = Vec::new();
    for id in ["stack", "stack_name"] {
        if let Ok(Some(values)) = command.try_get_raw(id) {
            stacks.extend(values.map(|value| value.to_string_lossy().into_owned()));
        }
    }
    stacks
}

fn check_regions(global: &Global, command: Option<&CliCommand>) -> Result<(), Problem> {
    use CliCommand::{AddVolume, GrowFilesystem, List, Resize, SecurityGroups, Sync};
    let can_search = matches!(
        command,
        None | Some(Resize(_) | Sync(_) | List(_) | GrowFilesystem(_) | AddVolume(_) | SecurityGroups(_))
    );
    if can_search || !global.has_several_regions() {
        return Ok(());
    }
    Err(Problem::new(Code::Usage, "this command works in one region")
        .hint("Give `--region` once, and leave out `--all-regions`."))
}

/// The exit code says whether a run is open, and a script reads the JSON, even after a fault of this program.
fn surviving_a_panic(app: &App, command: impl FnOnce() -> u8) -> u8 {
    catch_unwind(AssertUnwindSafe(command)).unwrap_or_else(|_| {
        let problem = Problem::new(Code::Internal, "cfn-inplace had an internal error")
            .detail("Please report it, with the message above.");
        // Some commands change things without a run, so this does not say that nothing was changed.
        let without_a_run = Reply::empty(Status::Failed).with_problems([problem.clone()]);
        app.signals.farewell(problem).unwrap_or_else(|| without_a_run.print(app))
    })
}

/// `None` is a command that has already printed its answer.
async fn dispatch(app: &App, command: Option<CliCommand>) -> Result<Option<Reply>> {
    let reply = match command {
        None => wizard::run(app).await,
        Some(CliCommand::Resize(args)) => resize::run(app, args).await,
        Some(CliCommand::Deploy(args)) => deploy::run(app, args).await,
        Some(CliCommand::Lock(args)) => lock::run(app, &args, lock::LockGoal::Locked).await,
        Some(CliCommand::Unlock(args)) => lock::run(app, &args, lock::LockGoal::Unlocked).await,
        Some(CliCommand::Apply(args)) => apply::run(app, args).await,
        Some(CliCommand::AddVolume(args)) => add_volume::run(app, args).await,
        Some(CliCommand::SecurityGroups(args)) => security_groups::run(app, args).await,
        Some(CliCommand::Sync(args)) => sync::run(app, args).await,
        Some(CliCommand::GrowFilesystem(args)) => grow_filesystem::run(app, args).await,
        Some(CliCommand::Resume(args)) => resume::resume(app, &args).await,
        Some(CliCommand::Abort(args)) => resume::abort(app, &args).await,
        Some(CliCommand::Recover(args)) => resume::recover(app, args).await,
        Some(CliCommand::Status(args)) => status::run(app, args).await,
        Some(CliCommand::List(args)) => list::run(app, args).await,
        Some(CliCommand::Check(args)) => check::run(app, args).await,
        Some(CliCommand::Render(args)) => render::run(app, &args),
        Some(CliCommand::IamPolicy(args)) => iam_policy::run(app, &args).await,
        Some(CliCommand::Selftest(args)) => selftest::run(app, args).await,
        #[cfg(feature = "sandbox")]
        Some(CliCommand::Demo) => demo::run(app).await,
        #[cfg(feature = "sandbox")]
        Some(CliCommand::Sandbox(args)) => return sandbox::run(app, args).await.map(|()| None),
        Some(CliCommand::Generate(args)) => generate::run(&args),
    };
    reply.map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_help_lists_every_command_once() {
        let help = help::grouped(Cli::command()).render_help().to_string();
        for command in Cli::command().get_subcommands() {
            assert_eq!(help.matches(&format!("\n  {} ", command.get_name())).count(), 1, "{}", command.get_name());
        }
    }

    #[test]
    fn a_panic_says_whether_a_run_is_open() {
        let app = App::new(Cli::parse_from(["cfn-inplace", "--json"]).global);
        assert_eq!(surviving_a_panic(&app, || panic!("before any change")), 1);
        reply::announce_open(&app, "20260101-000000-0000", "Finish it:");
        assert_eq!(surviving_a_panic(&app, || panic!("with a run open")), 4);
    }
}
