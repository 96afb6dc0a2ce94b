//! The command reference, in Markdown.

use clap::{Arg, Command};

use super::PROGRAM;

/// `commands` starts with the program itself.
pub fn markdown(commands: &[Command]) -> String {
    let mut blocks = vec![
        "# Commands".to_owned(),
        format!("`{PROGRAM} generate reference` makes this page from the same definitions as `--help`."),
    ];
    for command in commands {
        blocks.extend(section(command));
    }
    blocks.join("\n\n") + "\n"
}

fn section(command: &Command) -> Vec<String> {
    let is_program = command.get_name() == PROGRAM;
    let mut blocks = vec![format!("## {}", title(command))];
    blocks.extend(command.get_long_about().or(command.get_about()).map(|about| sentence(&about.to_string())));
    blocks.push(fenced(&command.clone().render_usage().to_string()));

    let children = command.get_subcommands().filter(|child| !child.is_hide_set()).map(|child| {
        let about = child.get_about().map(ToString::to_string).unwrap_or_default();
        [format!("[`{}`](#{})", child.get_name(), title(child).replace(' ', "-")), about]
    });
    blocks.extend(table("command", children));

    let is_listed = |argument: &&Arg| {
        let built_in = ["help", "version"].contains(&argument.get_id().as_str());
        !argument.is_hide_set() && !built_in && (is_program || !argument.is_global_set())
    };
    let arguments = command.get_arguments().filter(is_listed).map(|argument| [spelling(argument), meaning(argument)]);
    blocks.extend(table(if is_program { "shared option" } else { "argument" }, arguments));
    blocks.extend(command.get_after_help().map(|help| fenced(&help.to_string())));
    blocks
}

fn title(command: &Command) -> &str {
    let words = command.get_bin_name().unwrap_or(PROGRAM);
    words.split_once(' ').map_or(words, |(_, rest)| rest)
}

fn spelling(argument: &Arg) -> String {
    match (argument.get_short(), argument.get_long()) {
        (Some(letter), Some(_)) => format!("`-{letter}`, `{argument}`"),
        _ => format!("`{argument}`"),
    }
}

fn meaning(argument: &Arg) -> String {
    let mut text = argument.get_long_help().or(argument.get_help()).map(ToString::to_string).unwrap_or_default();
    if argument.get_action().takes_values() {
        let choices = argument.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
        let defaults = argument.get_default_values().iter().map(|value| value.to_string_lossy().into()).collect();
        let variable = argument.get_env().iter().map(|name| name.to_string_lossy().into()).collect();
        let notes: [(_, Vec<String>); 3] = [("one of", choices), ("default", defaults), ("variable", variable)];
        for (label, values) in notes.iter().filter(|(_, values)| !values.is_empty()) {
            text += &format!(" [{label}: `{}`]", values.join("`, `"));
        }
    }
    text
}

fn table(first_heading: &str, rows: impl Iterator<Item = [String; 2]>) -> Option<String> {
    let cell = |text: String| text.replace('|', "\\|").replace('\n', " ");
    let rows: String = rows.map(|row| format!("\n| {} |", row.map(cell).join(" | "))).collect();
    if rows.is_empty() {
        return None;
    }
    Some(format!("| {first_heading} | meaning |\n|---|---|{rows}"))
}

/// Clap drops the full stop of a one-paragraph description.
fn sentence(text: &str) -> String {
    format!("{}.", text.trim_end_matches('.'))
}

fn fenced(text: &str) -> String {
    format!("```text\n{}\n```", text.trim_end())
}
