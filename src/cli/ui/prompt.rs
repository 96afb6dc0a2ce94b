//! Questions on a terminal.

use anyhow::Result;
use dialoguer::theme::{ColorfulTheme, Theme};
use dialoguer::{Confirm, Input, MultiSelect};

use super::search::Choice;
use crate::problem::{Code, Problem};
use crate::secret::Secret;
use crate::text::printable;

/// The answer that Enter alone gives to a question of yes or no.
#[derive(Clone, Copy, PartialEq)]
pub enum OnEnter {
    Yes,
    No,
}

pub struct Checkbox<T> {
    pub value: T,
    pub words: String,
    /// Whether the box is ticked when the list appears.
    pub is_ticked: bool,
}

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

/// The values of the boxes that are ticked in the end.
pub fn tick<T: Copy>(question: &str, boxes: &[Checkbox<T>]) -> Result<Vec<T>> {
    const ROOM_FOR_THE_TICK: usize = 3;
    let theme = ColorfulTheme::default();
    let list =
        MultiSelect::with_theme(&theme).with_prompt(format!("{question} (Space ticks, Enter goes on)")).report(false);
    let list =
        list.items_checked(boxes.iter().map(|item| (cut_to_line(&item.words, ROOM_FOR_THE_TICK), item.is_ticked)));
    let ticked = list.interact_opt().ok().flatten().ok_or_else(declined)?;
    Ok(ticked.into_iter().map(|index| boxes[index].value).collect())
}

fn columns() -> usize {
    console::Term::stderr().size().1.into()
}

/// `text`, cut to fit on a line beside `margin` columns. A line that wraps would break the redrawing.
fn cut_to_line(text: &str, margin: usize) -> String {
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
    let answer = cut_to_line(answer, question.len() + ROOM_FOR_THE_MARKS);
    let mut line = String::new();
    if ColorfulTheme::default().format_input_prompt_selection(&mut line, question, &answer).is_ok() {
        console::Term::stderr().write_line(&line).ok();
    }
}

/// A no cancels the command.
pub fn confirm(question: &str, on_enter: OnEnter) -> Result<()> {
    if agrees(question, on_enter)? { Ok(()) } else { Err(declined().into()) }
}

/// Returns whether the answer is yes.
pub fn agrees(question: &str, on_enter: OnEnter) -> Result<bool> {
    const ROOM_FOR_THE_ANSWER: usize = 16;
    let mut theme = ColorfulTheme::default();
    let terminal = console::Term::stderr();
    // Only the last line is redrawn, so the earlier lines of a long question are printed first.
    let question = printable(question);
    let options = textwrap::Options::new(columns().saturating_sub(ROOM_FOR_THE_ANSWER).max(20));
    let mut lines = textwrap::wrap(&question, options.word_splitter(textwrap::WordSplitter::NoHyphenation));
    let last = lines.pop().unwrap_or_default();
    for line in lines {
        terminal.write_line(&format!("{} {}", theme.prompt_prefix, theme.prompt_style.apply_to(line))).ok();
        // Only the first line has a mark in front.
        theme.prompt_prefix = console::style(" ".to_owned());
        theme.success_prefix = console::style(" ".to_owned());
    }
    // A stray key must not answer the question.
    let confirm =
        Confirm::with_theme(&theme).with_prompt(last).default(on_enter == OnEnter::Yes).wait_for_newline(true);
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
