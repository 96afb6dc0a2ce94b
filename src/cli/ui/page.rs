//! Text for people. All such text passes through here, so no control character reaches a terminal.

use std::fmt::Display;
use std::io::Write;

use console::{Alignment, Style, Term};

use super::stdout;
use crate::problem::{Hint, Problem};
use crate::text::printable;

const NARROWEST: usize = 40;
const WIDEST: usize = 100;
/// A template on one line would otherwise fill the screen.
const LONGEST_DIFF_LINE: usize = 240;

/// Wrapped and coloured for a terminal; elsewhere, plain lines.
#[derive(Clone)]
#[must_use]
pub struct Page {
    text: String,
    /// Where lines wrap. `None` if the stream is no terminal.
    width: Option<usize>,
    stream: Stream,
    /// The rows of the terminal, if the page should fit on one screen.
    screen_rows: Option<usize>,
}

#[derive(Clone, Copy)]
enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    fn terminal(self) -> Term {
        match self {
            Self::Stdout => Term::stdout(),
            Self::Stderr => Term::stderr(),
        }
    }
}

pub enum Headline {
    Done,
    Caution(&'static str),
}

impl Page {
    pub fn for_stdout() -> Self {
        Self::new(Stream::Stdout)
    }

    pub fn for_stderr() -> Self {
        Self::new(Stream::Stderr)
    }

    fn new(stream: Stream) -> Self {
        let terminal = stream.terminal();
        let width =
            if terminal.is_term() { Some(usize::from(terminal.size().1).clamp(NARROWEST, WIDEST)) } else { None };
        Self { text: String::new(), width, stream, screen_rows: None }
    }

    /// On a terminal, a diff then has only its changed lines, and `fitted` may drop the blank ones.
    pub fn brief(mut self) -> Self {
        if self.is_on_terminal() {
            let (rows, _) = self.stream.terminal().size();
            self.screen_rows = Some(rows.into());
        }
        self
    }

    fn is_on_terminal(&self) -> bool {
        self.width.is_some()
    }

    pub fn is_brief(&self) -> bool {
        self.screen_rows.is_some()
    }

    fn fits(&self, reserved_rows: usize) -> bool {
        let columns = self.width.unwrap_or(usize::MAX);
        let rows = self.text.lines().map(|line| console::measure_text_width(line).div_ceil(columns).max(1));
        self.screen_rows.is_none_or(|screen| rows.sum::<usize>() + reserved_rows <= screen)
    }

    /// Drops the blank lines, if the page would not fit above `reserved_rows` otherwise.
    pub fn fitted(mut self, reserved_rows: usize) -> Self {
        if !self.fits(reserved_rows) {
            self.text = self.text.split_inclusive('\n').filter(|line| *line != "\n").collect();
        }
        self
    }

    /// As `fitted`, or `shorter` if this page does not fit even so.
    pub fn if_it_fits_else(self, reserved_rows: usize, shorter: Self) -> Self {
        let longer = self.fitted(reserved_rows);
        if longer.fits(reserved_rows) { longer } else { shorter.fitted(reserved_rows) }
    }

    fn paint(&self, style: &Style, text: &str) -> String {
        let style = match self.stream {
            Stream::Stdout => style.clone(),
            Stream::Stderr => style.clone().for_stderr(),
        };
        style.apply_to(text).to_string()
    }

    /// `text` after `label`, with its further lines indented to match.
    pub fn labelled(mut self, label: &str, style: &Style, text: &str) -> Self {
        let text = printable(text);
        let indent = " ".repeat(console::measure_text_width(label));
        let options =
            textwrap::Options::new(self.width.map_or(usize::MAX, |width| width.saturating_sub(indent.len() + 1)));
        let options = options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
        let lines = textwrap::wrap(&text, options).join(&format!("\n{indent}"));
        self.text += &format!("{}{lines}\n", self.paint(style, &printable(label)));
        self
    }

    /// A line that is never wrapped.
    pub fn line(mut self, style: &Style, text: &str) -> Self {
        self.text += &self.paint(style, &printable(text));
        self.text.push('\n');
        self
    }

    /// Text that is a document of its own, such as JSON or a script.
    pub fn verbatim(self, text: &str) -> Self {
        text.lines().fold(self, |page, line| page.line(&Style::new(), line))
    }

    pub fn followed_by(mut self, next: Self) -> Self {
        self.text += &next.text;
        self
    }

    /// Each of `texts` in the way of `write`, such as [`Self::indented`].
    pub fn each(self, texts: impl IntoIterator<Item: AsRef<str>>, write: fn(Self, &str) -> Self) -> Self {
        texts.into_iter().fold(self, |page, text| write(page, text.as_ref()))
    }

    pub fn blank(mut self) -> Self {
        self.text.push('\n');
        self
    }

    pub fn heading(self, text: &str) -> Self {
        let page = if self.text.is_empty() { self } else { self.blank() };
        page.line(&Style::new().bold(), text)
    }

    pub fn paragraph(self, text: &str) -> Self {
        self.labelled("", &Style::new(), text)
    }

    pub fn indented(self, text: &str) -> Self {
        self.labelled("  ", &Style::new(), text)
    }

    pub fn faint(self, text: &str) -> Self {
        self.line(&Style::new().dim(), text)
    }

    /// The first line of a report.
    pub fn outcome(self, headline: Headline, summary: &str) -> Self {
        let (label, colour) = match headline {
            Headline::Done => ("Done", Style::new().green()),
            Headline::Caution(label) => (label, Style::new().yellow()),
        };
        self.blank().labelled(&format!("{label}. "), &colour.bold(), summary)
    }

    pub fn note(self, text: &str) -> Self {
        self.labelled("Note: ", &Style::new().bold(), text)
    }

    pub fn warning(self, text: &str) -> Self {
        self.labelled("Warning: ", &Style::new().yellow().bold(), text)
    }

    /// A heading and its items, or nothing if there are none.
    pub fn section(self, heading: &str, items: &[String]) -> Self {
        if items.is_empty() {
            return self;
        }
        items.iter().fold(self.heading(heading), |page, item| page.labelled("  - ", &Style::new(), item))
    }

    pub fn command(self, command: impl Display) -> Self {
        self.line(&Style::new().cyan(), &format!("  {command}"))
    }

    /// A unified diff, coloured.
    pub fn diff(self, diff: &str) -> Self {
        let lines = if self.is_brief() {
            changed_lines(diff)
        } else {
            diff.lines().map(|line| (String::new(), line)).collect()
        };
        lines.into_iter().fold(self, |page, (margin, line)| {
            let style = match line.chars().next() {
                Some('+') => Style::new().green(),
                Some('-') => Style::new().red(),
                Some('@') => Style::new().dim(),
                _ => Style::new(),
            };
            page.line(&style, &format!("  {margin}{}", console::truncate_str(line, LONGEST_DIFF_LINE, "...")))
        })
    }

    /// Columns as wide as their cells, under a bold first row. On a terminal the widest are cut until all fit.
    pub fn table(mut self, rows: &[Vec<String>]) -> Self {
        let lines = if self.is_on_terminal() {
            let (_, columns) = self.stream.terminal().size();
            aligned_within(rows, columns.into())
        } else {
            aligned(rows)
        };
        for (index, line) in lines.iter().enumerate() {
            let style = if index == 0 { Style::new().bold() } else { Style::new() };
            self = self.line(&style, line);
        }
        self
    }

    pub fn problem(self, problem: &Problem) -> Self {
        let page = self.labelled("Error: ", &Style::new().red().bold(), &problem.message);
        let mut page = page.each(&problem.details, Self::indented);
        for (index, hint) in problem.hints.iter().enumerate() {
            page = match hint {
                Hint::Command(command) => page.command(format!("      {command}")),
                Hint::ShellLine(line) => page.command(format!("      {line}")),
                Hint::Advice(advice) => {
                    page.labelled(if index == 0 { "Hint: " } else { "      " }, &Style::new().bold(), advice)
                }
            };
        }
        page
    }

    pub fn into_plain_text(self) -> String {
        console::strip_ansi_codes(&self.text).into_owned()
    }

    pub fn show(self) {
        match self.stream {
            Stream::Stdout => stdout::write(&self.text),
            Stream::Stderr => {
                // A failure to write to stderr has nowhere to be reported.
                std::io::stderr().write_all(self.text.as_bytes()).ok();
            }
        }
    }
}

/// Shows `warnings` on stderr at once.
pub fn warn(warnings: impl IntoIterator<Item: AsRef<str>>) {
    Page::for_stderr().each(warnings, Page::warning).show();
}

/// Cuts `text` in the middle, since names that are alike differ at their ends.
fn without_middle(text: &str, limit: usize) -> String {
    let characters = Vec::from_iter(text.chars());
    if characters.len() <= limit {
        return text.to_owned();
    }
    let head = String::from_iter(&characters[..(limit - 1) / 2]);
    let tail = String::from_iter(&characters[characters.len() - limit / 2..]);
    format!("{head}…{tail}")
}

/// Each row as a line, with the cells of a column under each other.
pub fn aligned(rows: &[Vec<String>]) -> Vec<String> {
    let widths = column_widths(rows);
    let mut lines = Vec::new();
    for row in rows {
        let mut cells = Vec::new();
        for (cell, width) in row.iter().zip(&widths) {
            cells.push(console::pad_str(&printable(cell), *width, Alignment::Left, None).into_owned());
        }
        lines.push(cells.join("  ").trim_end().to_owned());
    }
    lines
}

fn column_widths(rows: &[Vec<String>]) -> Vec<usize> {
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = console::measure_text_width(&printable(cell)).max(*width);
        }
    }
    widths
}

/// As `aligned`, with the longest cells cut no more than it takes to fit in `columns`.
fn aligned_within(rows: &[Vec<String>], columns: usize) -> Vec<String> {
    const NARROWEST_CELL: usize = 8;
    let cut_to = |limit| {
        let cut = |row: &Vec<String>| Vec::from_iter(row.iter().map(|cell| without_middle(&printable(cell), limit)));
        aligned(&Vec::from_iter(rows.iter().map(cut)))
    };
    let fits = |limit: &usize| cut_to(*limit).iter().all(|line| console::measure_text_width(line) <= columns);
    let wider_limits = Vec::from_iter(NARROWEST_CELL + 1..=WIDEST);
    cut_to(NARROWEST_CELL + wider_limits.partition_point(fits))
}

/// The lines that a diff adds or removes, each after its margin. The first margin of a group has the line's number in
/// the old text.
fn changed_lines(diff: &str) -> Vec<(String, &str)> {
    let mut lines = Vec::new();
    let mut old_number: usize = 1;
    let mut follows_a_change = false;
    for line in diff.lines() {
        let is_change = line.starts_with(['+', '-']);
        if is_change {
            let place = if follows_a_change { String::new() } else { format!("line {old_number}") };
            lines.push((format!("{place:<9} "), line));
        }
        if let Some(header) = line.strip_prefix("@@ -") {
            old_number = header.split([',', ' ']).next().and_then(|start| start.parse().ok()).unwrap_or(1);
        } else if !line.starts_with('+') {
            old_number += 1;
        }
        follows_a_change = is_change;
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::unified_diff;

    #[test]
    fn a_brief_diff_says_where_each_change_is() {
        let diff = unified_diff("a\nb\nc\nd\ne\nf\ng\n", "a\nb\nc\nD\ne\nnew\nf\ng\n");
        let lines: Vec<_> = changed_lines(&diff).into_iter().map(|(margin, line)| margin + line).collect();
        assert_eq!(lines, ["line 4    -d", "          +D", "line 6    +new"]);
    }
}
