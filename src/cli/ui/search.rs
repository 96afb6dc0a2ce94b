//! A list that narrows as the user types. The search matches whole pieces of text: a fuzzy match would offer `web-1`
//! for `web-3`, by a 3 in its address.

use std::io;

use console::{Key, Term, style};

use crate::session::short_host_name;
use crate::text::printable;

const VISIBLE_ROWS: usize = 12;

/// A row, and all the text by which it is found.
pub struct Choice {
    pub row: String,
    pub keywords: String,
}

/// The positions of the choices that have each word of `typed`. A choice with more of the words whole comes earlier.
/// A host name that matches nothing is tried without its domain.
fn matches(choices: &[Choice], typed: &str) -> Vec<usize> {
    let found = having_each_word(choices, typed);
    if found.is_empty() { having_each_word(choices, short_host_name(typed)) } else { found }
}

fn having_each_word(choices: &[Choice], typed: &str) -> Vec<usize> {
    let typed = typed.to_lowercase();
    let words = Vec::from_iter(typed.split_whitespace());
    let mut found = Vec::new();
    for (index, choice) in choices.iter().enumerate() {
        let text = format!("{} {}", choice.row, choice.keywords).to_lowercase();
        if words.iter().all(|word| text.contains(word)) {
            let whole_words = Vec::from_iter(text.split_whitespace());
            let partial_matches = words.iter().filter(|word| !whole_words.contains(word)).count();
            found.push((partial_matches, index));
        }
    }
    found.sort_unstable();
    found.into_iter().map(|(_, index)| index).collect()
}

/// The position of the choice, or `None` after Esc. Nothing is left on the screen.
pub fn ask(question: &str, choices: &[Choice]) -> io::Result<Option<usize>> {
    let terminal = Term::stderr();
    let mut typed = String::new();
    let mut selected = 0;
    loop {
        let found = matches(choices, &typed);
        let shown = Vec::from_iter(found.iter().map(|index| &choices[*index]));
        let lines = draw(&terminal, question, &typed, &shown, selected)?;
        let key = terminal.read_key()?;
        terminal.clear_last_lines(lines)?;
        match key {
            Key::Escape => return Ok(None),
            Key::Enter if !found.is_empty() => return Ok(Some(found[selected])),
            Key::ArrowDown | Key::Tab if !found.is_empty() => selected = (selected + 1) % found.len(),
            Key::ArrowUp | Key::BackTab if !found.is_empty() => selected = (selected + found.len() - 1) % found.len(),
            Key::Backspace => {
                typed.pop();
                selected = 0;
            }
            Key::Char(character) if !character.is_control() => {
                typed.push(character);
                selected = 0;
            }
            _ => {}
        }
    }
}

/// Returns the number of lines. No line may wrap, or the list could not be cleared.
fn draw(terminal: &Term, question: &str, typed: &str, found: &[&Choice], selected: usize) -> io::Result<usize> {
    let (rows, columns) = terminal.size();
    let visible = VISIBLE_ROWS.min(usize::from(rows).saturating_sub(3)).max(1);
    let mark = style("?").for_stderr().yellow();
    let arrow = style("›").for_stderr().dim();
    let mut lines = vec![format!("{mark} {} {arrow} {typed}", style(printable(question)).for_stderr().bold())];
    let first = (selected + 1).saturating_sub(visible);
    for (index, choice) in found.iter().enumerate().skip(first).take(visible) {
        let row = printable(&choice.row);
        if index == selected {
            lines.push(format!("{} {}", style("❯").for_stderr().green(), style(row).for_stderr().cyan()));
        } else {
            lines.push(format!("  {row}"));
        }
    }
    let remark = |text: &str| format!("  {}", style(text).for_stderr().dim());
    let rows_below = found.len().saturating_sub(first + visible);
    if found.is_empty() {
        lines.push(remark("Nothing matches. Backspace edits, and Esc leaves."));
    } else if rows_below > 0 {
        lines.push(remark(&format!("and {rows_below} more")));
    }
    for line in &lines {
        terminal.write_line(&console::truncate_str(line, usize::from(columns).saturating_sub(1), "…"))?;
    }
    Ok(lines.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_pieces_match_and_whole_words_come_first() {
        let choices = [("web-10 10.0.0.3", ""), ("web-1 10.0.0.33", "54.1.2.3")]
            .map(|(row, keywords)| Choice { row: row.into(), keywords: keywords.into() });
        for (typed, expected) in
            [("", &[0, 1][..]), ("web-3", &[]), ("WEB-1", &[1, 0]), ("54.1 web", &[1]), ("10.0.0.3", &[0, 1])]
        {
            assert_eq!(matches(&choices, typed), expected, "{typed}");
        }
    }
}
