//! Questions on a terminal.

use anyhow::Result;
use dialoguer::theme::{ColorfulTheme, Theme};
use dialoguer::{Confirm, Input, MultiSelect};

use super::search::Choice;
use crate::problem::{Code, Problem};
use crate::secret::Secret;
use crate::text::printable;

/// The position of the chosen item in a list that can be searched.
pub fn choose(question: &str, items: &[String]) -> Result<usize> {
    search(question, &Vec::from_iter(items.iter().map(|row| Choice { row: row.clone(), keywords: String::new() })))
}

/// As `choose`, for rows that are also found by text which they do not show.
pub fn search(question: &str, choices: &[Choice]) -> Result<usize> {
    let chosen = super::search::ask(question, choices).ok().flatten().ok_or_else(declined)?;
    answered(question, &choices[chosen].row.split_whitespace().collect::<Vec<_>>().join(" "));
    Ok(chosen)
}

/// The items that are ticked in the end. Each comes with its words, and whether it is ticked at first.
pub fn tick<T: Copy>(question: &str, items: &[(T, String, bool)]) -> Result<Vec<T>> {
    const ROOM_FOR_THE_TICK: usize = 3;
    let theme = ColorfulTheme::default();
    let list =
        MultiSelect::with_theme(&theme).with_prompt(format!("{question} (Space ticks, Enter goes on)")).report(false);
    let list =
        list.items_checked(items.iter().map(|(_, words, is_ticked)| (fitted(words, ROOM_FOR_THE_TICK), *is_ticked)));
    let ticked = list.interact_opt().ok().flatten().ok_or_else(declined)?;
    Ok(ticked.into_iter().map(|index| items[index].0).collect())
}

fn columns() -> usize {
    console::Term::stderr().size().1.into()
}

/// `text`, cut to fit on a line beside `margin` columns. A line that wraps would break the redrawing.
fn fitted(text: &str, margin: usize) -> String {
    console::truncate_str(&printable(text), columns().saturating_sub(margin), "…").into_owned()
}

/// An answer that `parse` accepts. The question is asked again, with the reason, until there is one.
pub fn ask<T>(question: &str, default: Option<&str>, parse: impl Fn(&str) -> Result<T, String>) -> Result<T> {
    let theme = ColorfulTheme::default();
    let mut input = Input::<String>::with_theme(&theme).with_prompt(printable(question)).allow_empty(true);
    if let Some(default) = default {
        input = input.default(printable(default));
    }
    let checked =
        input.validate_with(|text: &String| parse(text.trim()).map(drop).map_err(|reason| printable(&reason)));
    let answer = checked.interact_text().map_err(|_| declined())?;
    parse(answer.trim()).map_err(|reason| Problem::new(Code::Usage, reason).into())
}

/// Shows a question that had only one answer as if it had been asked.
pub fn answered(question: &str, answer: &str) {
    const ROOM_FOR_THE_MARKS: usize = 6;
    let (mut line, answer) = (String::new(), fitted(answer, question.len() + ROOM_FOR_THE_MARKS));
    if ColorfulTheme::default().format_input_prompt_selection(&mut line, question, &answer).is_ok() {
        console::Term::stderr().write_line(&line).ok();
    }
}

pub fn yes_or_no(question: &str, default: bool) -> Result<bool> {
    const ROOM_FOR_THE_ANSWER: usize = 16;
    let (mut theme, terminal) = (ColorfulTheme::default(), console::Term::stderr());
    // Only the last line is redrawn, so the others of a long question are printed before it.
    let question = printable(question);
    let options = textwrap::Options::new(columns().saturating_sub(ROOM_FOR_THE_ANSWER).max(20));
    let mut lines = textwrap::wrap(&question, options.word_splitter(textwrap::WordSplitter::NoHyphenation));
    let last = lines.pop().unwrap_or_default();
    for line in lines {
        terminal.write_line(&format!("{} {}", theme.prompt_prefix, theme.prompt_style.apply_to(line))).ok();
        (theme.prompt_prefix, theme.success_prefix) = (console::style(" ".to_owned()), console::style(" ".to_owned()));
    }
    // A stray key must not answer it.
    let confirm = Confirm::with_theme(&theme).with_prompt(last).default(default).wait_for_newline(true);
    confirm.interact_opt().ok().flatten().ok_or_else(|| declined().into())
}

/// An answer that is not shown as it is typed.
pub fn secret(question: &str) -> Result<Secret> {
    let terminal = console::Term::stderr();
    terminal
        .write_str(&format!("{}: ", printable(question)))
        .and_then(|()| terminal.read_secure_line())
        .map(Secret::new)
        .map_err(|_| declined().into())
}

pub fn declined() -> Problem {
    Problem::new(Code::Declined, "cancelled")
}
