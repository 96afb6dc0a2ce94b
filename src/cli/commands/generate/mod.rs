//! `generate`: what follows from the definitions of the commands and of their JSON.

#[cfg(test)]
mod frozen_samples;
mod reference;
mod schemas;

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;
use schemars::JsonSchema;
use serde::Serialize;

use crate::cli::Cli;
use crate::cli::ui::{Page, Reply, Status};
use crate::session::write_into;

const PROGRAM: &str = env!("CARGO_PKG_NAME");

/// Generate shell completions, man pages, the command reference or JSON Schemas.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cfn-inplace generate completions bash")]
pub struct Args {
    #[command(subcommand)]
    artifact: Artifact,
}

#[derive(clap::Subcommand)]
enum Artifact {
    /// Print a shell's completion script.
    #[command(after_help = "Example:\n  cfn-inplace generate completions zsh > ~/.zfunc/_cfn-inplace")]
    Completions {
        /// The shell
        shell: Shell,
    },
    /// Write a man page for each command.
    #[command(after_help = "Example:\n  cfn-inplace generate man --out ~/.local/share/man/man1")]
    Man {
        /// The directory for the pages [default: print only the main one]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Print the reference of all commands, in Markdown.
    #[command(after_help = "Example:\n  cfn-inplace generate reference > commands.md")]
    Reference,
    /// Write the JSON Schemas of `--json`, of a saved plan and of the state file.
    #[command(after_help = "Example:\n  cfn-inplace generate schemas --out schemas")]
    Schemas {
        /// The directory for the schemas
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
}

#[derive(Serialize, JsonSchema)]
struct Generated {
    /// What would be printed without `--json`, unless files were written instead.
    text: Option<String>,
    files_written: Vec<PathBuf>,
}

/// A file's name and its text.
type GeneratedFile = (String, String);

pub fn run(args: &Args) -> Result<Reply> {
    Ok(match &args.artifact {
        Artifact::Completions { shell } => print(completions(*shell)?),
        Artifact::Man { out: None } => {
            let (_, text) = man_page(&commands()[0])?;
            print(text)
        }
        Artifact::Man { out: Some(out) } => write(out, &commands().iter().map(man_page).collect::<Result<Vec<_>>>()?)?,
        Artifact::Reference => print(reference::markdown(&commands())),
        Artifact::Schemas { out } => write(out, &schemas::documents())?,
    })
}

/// The program first, and each command before its own subcommands.
fn commands() -> Vec<clap::Command> {
    fn with_descendants(command: &clap::Command) -> Vec<clap::Command> {
        let children = command.get_subcommands().filter(|child| !child.is_hide_set());
        [command.clone()].into_iter().chain(children.flat_map(with_descendants)).collect()
    }
    let mut program = Cli::command().disable_help_subcommand(true);
    program.build();
    with_descendants(&program)
}

fn completions(shell: Shell) -> Result<String> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), PROGRAM, &mut script);
    // For bash, clap_complete spells a program's name with a hyphen in two ways, and then no command's case matches.
    Ok(String::from_utf8(script)?.replace("cfn__subcmd__inplace", "cfn__inplace"))
}

fn man_page(command: &clap::Command) -> Result<GeneratedFile> {
    let page = Man::new(command.clone()).source(format!("{PROGRAM} {}", env!("CARGO_PKG_VERSION")));
    let mut roff = Vec::new();
    page.render(&mut roff)?;
    // Filled and hyphenated, an example could not be copied.
    let text = String::from_utf8(roff)?
        .replace(".SH EXTRA\n", ".SH EXAMPLES\n.nf\n")
        .replace("\n.SH VERSION", "\n.fi\n.SH VERSION");
    Ok((page.get_filename(), text))
}

fn print(text: String) -> Reply {
    let page = Page::for_stdout().verbatim(&text);
    Reply::new(Status::Done, page, &Generated { text: Some(text), files_written: Vec::new() })
}

fn write(directory: &Path, documents: &[GeneratedFile]) -> Result<Reply> {
    let files_written = write_into(directory, documents, &[])?;
    let page = files_written.iter().fold(Page::for_stdout(), |page, path| page.verbatim(&path.to_string_lossy()));
    Ok(Reply::new(Status::Done, page, &Generated { text: None, files_written }))
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[test]
    fn every_command_has_examples_and_they_parse() {
        for command in commands() {
            let name = command.get_bin_name().unwrap_or(PROGRAM);
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default().replace("\\\n", " ");
            let examples: Vec<_> = help.lines().map(str::trim).filter(|line| line.starts_with(PROGRAM)).collect();
            assert!(examples.iter().any(|line| line.starts_with(name)), "`{name} --help` has no example");
            for example in examples {
                let words = shlex::split(example)
                    .unwrap()
                    .into_iter()
                    .take_while(|word| ![">", "|", "&&"].contains(&word.as_str()));
                Cli::try_parse_from(words).unwrap_or_else(|error| panic!("{example}\n{error}"));
            }
        }
    }

    #[test]
    fn every_command_and_argument_is_explained() {
        for command in commands() {
            assert!(command.get_about().is_some(), "{command}");
            for argument in command.get_arguments() {
                assert!(argument.get_help().is_some(), "{argument} of {command}");
            }
        }
    }
}
