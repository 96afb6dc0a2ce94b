//! The commands in `--help`, grouped by task. Clap has only one list for them.

use clap::Command;

/// Each heading's commands, with a summary that fits on a line of 80 columns.
const GROUPS: &[(&str, &[(&str, &str)])] = &[
    (
        "Change a server, and keep it",
        &[
            ("resize", "Change a volume's size, type or performance"),
            ("grow-filesystem", "Grow the file system on a volume that has grown"),
            ("add-volume", "Add a disk to an instance"),
            ("security-groups", "Change the security groups of a network interface"),
            ("sync", "Bring your source up to the stack, and the stack up to its volumes"),
        ],
    ),
    (
        "Deploy without losing a server",
        &[
            ("deploy", "Deploy any edit, as `aws cloudformation deploy` does"),
            ("apply", "Make only a template's edits to disks and security groups"),
            ("check", "Find what a deployment would replace, restart or fail on"),
            ("lock", "Make CloudFormation refuse to replace a stack's instances"),
            ("unlock", "Lift that lock, or the one that a run has left"),
        ],
    ),
    (
        "See what there is",
        &[
            ("list", "List the volumes of every CloudFormation instance"),
            ("status", "Show the open runs, and the latest that have ended"),
        ],
    ),
    (
        "Go on after a failure",
        &[
            ("resume", "Finish an open run or fleet"),
            ("abort", "Undo an open run, or end a fleet"),
            ("recover", "Finish a run that was started on another machine"),
        ],
    ),
    (
        "Try it, and prepare",
        &[
            ("demo", "Try the wizard against a simulated AWS"),
            ("selftest", "Try a resize on a scratch stack in your account"),
            ("iam-policy", "Print the least-privilege IAM policy for a command"),
            ("render", "Write the templates and a runbook, without AWS"),
            ("sandbox", "Serve the simulated AWS on loopback"),
            ("generate", "Generate completions, man pages or JSON Schemas"),
        ],
    ),
];

pub fn grouped(program: Command) -> Command {
    let header = *program.get_styles().get_header();
    let literal = *program.get_styles().get_literal();
    let mut groups = String::new();
    for (heading, commands) in GROUPS {
        groups += &format!("{header}{heading}:{header:#}\n");
        for (name, summary) in commands.iter().filter(|(name, _)| program.find_subcommand(name).is_some()) {
            groups += &format!("  {literal}{name:<17}{literal:#}{summary}\n");
        }
        groups.push('\n');
    }
    let options = format!("{header}Options, which every command takes:{header:#}\n{{options}}");
    program.help_template(format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{groups}{options}{{after-help}}"
    ))
}
