//! Text for people. All of it passes through here, so no control character reaches a terminal.

use std::fmt::Display;
use std::io::Write;

use console::{Alignment, Style, Term};

use super::stdout;
use crate::problem::{Hint, Problem};
use crate::text::printable;

const WIDEST: usize = 100;
/// A template on one line would otherwise fill the screen.
const LONGEST_DIFF_LINE: usize = 240;

/// Wrapped and coloured for a terminal; elsewhere, plain lines.
#[derive(Clone)]
#[must_use]
pub struct Page {
    text: String,
    width: Option<usize>,
    is_stderr: bool,
    /// The rows of the terminal, if the page should fit on one screen.
    screen_rows: Option<usize>,
}

pub enum Headline {
    Done,
    Caution(&'static str),
}

impl Page {
    pub fn for_stdout() -> Self {
        Self::new(&Term::stdout(), false)
    }

    pub fn for_stderr() -> Self {
        Self::new(&Term::stderr(), true)
    }

    fn new(terminal: &Term, is_stderr: bool) -> Self {
        let width = terminal.is_term().then(|| usize::from(terminal.size().1).clamp(40, WIDEST));
        Self { text: String::new(), width, is_stderr, screen_rows: None }
    }

    /// On a terminal, a diff then has only its changed lines, and `fitted` may drop the blank ones.
    pub fn brief(self) -> Self {
        let terminal = if self.is_stderr { Term::stderr() } else { Term::stdout() };
        Self { screen_rows: self.width.map(|_| terminal.size().0.into()), ..self }
    }

    pub fn is_brief(&self) -> bool {
        self.screen_rows.is_some()
    }

    fn fits(&self, reserved_rows: usize) -> bool {
        let columns = self.width.unwrap_or(usize::MAX);
        let rows = self.text.lines().map(|line| console::measure_text_width(line).div_ceil(columns).max(1));
        self.screen_rows.is_none_or(|screen| rows.sum::<usize>() + reserved_rows <= screen)
    }

    /// Without blank lines, if it would not fit above `reserved_rows` otherwise.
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
        let style = if self.is_stderr { style.clone().for_stderr() } else { style.clone() };
        style.apply_to(text).to_string()
    }

    /// `text` after `label`, with its further lines indented to match.
    pub fn labelled(mut self, label: &str, style: &Style, text: &str) -> Self {
        let (text, indent) = (printable(text), " ".repeat(console::measure_text_width(label)));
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
    pub fn table(self, rows: &[Vec<String>]) -> Self {
        const NARROWEST: usize = 8;
        let cut_to = |limit| {
            let cut =
                |row: &Vec<String>| Vec::from_iter(row.iter().map(|cell| without_middle(&printable(cell), limit)));
            aligned(&Vec::from_iter(rows.iter().map(cut)))
        };
        let lines = match self.width {
            None => aligned(rows),
            Some(_) => {
                let columns = usize::from(if self.is_stderr { Term::stderr() } else { Term::stdout() }.size().1);
                let fits = |lines: &Vec<String>| lines.iter().all(|line| console::measure_text_width(line) <= columns);
                let wider = Vec::from_iter(NARROWEST + 1..=WIDEST);
                cut_to(NARROWEST + wider.partition_point(|limit| fits(&cut_to(*limit))))
            }
        };
        let styles = [Style::new().bold()].into_iter().chain(std::iter::repeat(Style::new()));
        lines.iter().zip(styles).fold(self, |page, (row, style)| page.line(&style, row))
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
        if self.is_stderr {
            // There is nowhere to report a failure of this.
            std::io::stderr().write_all(self.text.as_bytes()).ok();
        } else {
            stdout::write(&self.text);
        }
    }
}

/// Shows `warnings` on stderr at once.
pub fn warn(warnings: impl IntoIterator<Item: AsRef<str>>) {
    Page::for_stderr().each(warnings, Page::warning).show();
}

/// Names that are alike differ at their ends.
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
    let width = |column| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell: &String| console::measure_text_width(&printable(cell)))
            .max()
    };
    let widths: Vec<_> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let padded = |(cell, width): (&String, &usize)| {
            console::pad_str(&printable(cell), *width, Alignment::Left, None).into_owned()
        };
        Vec::from_iter(row.iter().zip(&widths).map(padded)).join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

/// The lines that a diff adds or removes. The margin of the first of each group says where it is in the old text.
fn changed_lines(diff: &str) -> Vec<(String, &str)> {
    let (mut lines, mut number, mut is_first) = (Vec::new(), 1, true);
    for line in diff.lines() {
        let is_change = line.starts_with(['+', '-']);
        if is_change {
            lines.push((format!("{:<9} ", if is_first { format!("line {number}") } else { String::new() }), line));
        }
        match line.strip_prefix("@@ -") {
            Some(header) => number = header.split([',', ' ']).next().and_then(|start| start.parse().ok()).unwrap_or(1),
            None => number += usize::from(!line.starts_with('+')),
        }
        is_first = !is_change;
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
