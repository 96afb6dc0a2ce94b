//! Text for people. All of it passes through here, so no control character reaches a terminal.

use std::io::Write;

use console::{Style, Term};

use crate::problem::{Hint, Problem};
use crate::text::printable;

const WIDEST: usize = 100;
/// A template on one line would otherwise fill the screen.
const LONGEST_DIFF_LINE: usize = 240;

/// Wrapped and coloured for a terminal; elsewhere, plain lines.
#[must_use]
pub struct Page {
    text: String,
    width: Option<usize>,
    is_stderr: bool,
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
        Self { text: String::new(), width, is_stderr }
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

    pub fn command(self, command: &str) -> Self {
        self.line(&Style::new().cyan(), &format!("  {command}"))
    }

    /// A unified diff, coloured.
    pub fn diff(self, diff: &str) -> Self {
        diff.lines().fold(self, |page, line| {
            let style = match line.chars().next() {
                Some('+') => Style::new().green(),
                Some('-') => Style::new().red(),
                Some('@') => Style::new().dim(),
                _ => Style::new(),
            };
            page.line(&style, &format!("  {}", console::truncate_str(line, LONGEST_DIFF_LINE, "...")))
        })
    }

    pub fn problem(self, problem: &Problem) -> Self {
        let page = self.labelled("Error: ", &Style::new().red().bold(), &problem.message);
        let mut page = problem.details.iter().fold(page, |page, detail| page.indented(detail));
        for (index, hint) in problem.hints.iter().enumerate() {
            page = match hint {
                Hint::Command(command) => page.command(&format!("      {command}")),
                Hint::Advice(advice) => {
                    page.labelled(if index == 0 { "Hint: " } else { "      " }, &Style::new().bold(), advice)
                }
            };
        }
        page
    }

    /// A closed pipe is no reason to stop a run, so a failure to write is ignored.
    pub fn show(self) {
        let bytes = self.text.as_bytes();
        if self.is_stderr { std::io::stderr().write_all(bytes) } else { std::io::stdout().write_all(bytes) }.ok();
    }
}
