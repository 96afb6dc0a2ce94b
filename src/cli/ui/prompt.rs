//! Questions on a terminal.

use anyhow::Result;
use dialoguer::theme::{ColorfulTheme, Theme};
use dialoguer::{Confirm, FuzzySelect, Input};

use crate::problem::{Code, Problem};
use crate::text::printable;

const VISIBLE_CHOICES: usize = 12;

/// The position of the chosen item in a list that can be searched.
pub fn choose(question: &str, items: &[String]) -> Result<usize> {
    let items = items.iter().map(|item| fitted(question, item));
    let theme = ColorfulTheme::default();
    let list =
        FuzzySelect::with_theme(&theme).with_prompt(question).items(items).default(0).max_length(VISIBLE_CHOICES);
    list.interact_opt().ok().flatten().ok_or_else(|| declined().into())
}

/// `answer`, cut to fit on a line after `question`. A line that wraps would break the redrawing.
fn fitted(question: &str, answer: &str) -> String {
    let width = usize::from(console::Term::stderr().size().1).saturating_sub(question.len() + 6);
    console::truncate_str(&printable(answer), width, "…").into_owned()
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
    let mut line = String::new();
    if ColorfulTheme::default().format_input_prompt_selection(&mut line, question, &fitted(question, answer)).is_ok() {
        console::Term::stderr().write_line(&line).ok();
    }
}

pub fn yes_or_no(question: &str, default: bool) -> Result<bool> {
    let theme = ColorfulTheme::default();
    // A stray key must not answer it.
    let confirm = Confirm::with_theme(&theme).with_prompt(printable(question)).default(default).wait_for_newline(true);
    confirm.interact_opt().ok().flatten().ok_or_else(|| declined().into())
}

/// An answer that is not shown as it is typed.
pub fn secret(question: &str) -> Result<String> {
    let terminal = console::Term::stderr();
    terminal
        .write_str(&format!("{}: ", printable(question)))
        .and_then(|()| terminal.read_secure_line())
        .map_err(|_| declined().into())
}

pub fn declined() -> Problem {
    Problem::new(Code::Declined, "cancelled")
}
