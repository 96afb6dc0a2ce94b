//! Lines, columns and comments around a byte offset.

use std::ops::Range;

/// What ends a line in YAML 1.1.
pub const BREAKS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
pub const BLANKS: [char; 2] = [' ', '\t'];

/// A template's text. An offset outside it reads as empty text.
#[derive(Clone, Copy)]
pub struct SourceText<'a> {
    pub text: &'a str,
    /// Where the document starts: after a byte order mark, or the `?` that GetTemplate makes of one.
    pub origin: usize,
}

impl<'a> SourceText<'a> {
    pub fn new(text: &'a str) -> Self {
        let document = match text.strip_prefix('?') {
            Some(rest) if !rest.starts_with([' ', '?']) => rest,
            _ => text.trim_start_matches('\u{feff}'),
        };
        Self { text, origin: text.len() - document.len() }
    }

    pub fn slice(&self, range: Range<usize>) -> &'a str {
        self.text.get(range).unwrap_or_default()
    }

    pub fn before(&self, at: usize) -> &'a str {
        self.slice(self.origin..at)
    }

    pub fn after(&self, at: usize) -> &'a str {
        self.slice(at..self.text.len())
    }

    /// Counted from 1, as an editor does.
    pub fn line_number(&self, at: usize) -> usize {
        let before = self.before(at);
        1 + before.matches(['\n', '\r']).count() - before.matches("\r\n").count()
    }

    /// The offsets of the breaks that `line_number` counts, for looking up many lines.
    pub fn line_breaks(&self) -> Vec<usize> {
        let bytes = self.text.as_bytes();
        let is_break = |&at: &usize| bytes[at] == b'\n' || bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n');
        (0..bytes.len()).filter(is_break).collect()
    }

    pub fn line_start(&self, at: usize) -> usize {
        self.origin + self.before(at).trim_end_matches(|c| !BREAKS.contains(&c)).len()
    }

    /// The offset of the line's break, or of the end of the text.
    pub fn line_end(&self, at: usize) -> usize {
        self.after(at).find(BREAKS).map_or(self.text.len(), |found| at + found)
    }

    pub fn next_line(&self, at: usize) -> usize {
        let end = self.line_end(at);
        let rest = self.after(end);
        end + if rest.starts_with("\r\n") { 2 } else { rest.chars().next().map_or(0, char::len_utf8) }
    }

    /// The lines after the one that holds `at`, each with its offset and without its break.
    pub fn lines_below(self, at: usize) -> impl Iterator<Item = (usize, &'a str)> {
        std::iter::successors(Some(self.next_line(at)), move |&start| Some(self.next_line(start)))
            .take_while(move |&start| start < self.text.len())
            .map(move |start| (start, self.slice(start..self.line_end(start))))
    }

    pub fn column(&self, at: usize) -> usize {
        self.slice(self.line_start(at)..at).chars().count()
    }

    /// The blanks before `at`, if nothing else precedes it on its line.
    pub fn indentation(&self, at: usize) -> Option<&'a str> {
        let before = self.before(at);
        let rest = before.trim_end_matches(BLANKS);
        if rest.is_empty() || rest.ends_with(BREAKS) { before.get(rest.len()..) } else { None }
    }

    /// The first offset from `at` on that is neither white space nor part of a comment.
    pub fn next_token(&self, mut at: usize) -> usize {
        loop {
            let rest = self.after(at).trim_start_matches(|c| BLANKS.contains(&c) || BREAKS.contains(&c));
            at = self.text.len() - rest.len();
            if !rest.starts_with('#') {
                return at;
            }
            at = self.line_end(at);
        }
    }

    /// The offset just after `sign`, if `sign` is the next token.
    pub fn past(&self, sign: char, at: usize) -> Option<usize> {
        let token = self.next_token(at);
        if self.after(token).starts_with(sign) { Some(token + sign.len_utf8()) } else { None }
    }

    /// The line break that the text uses first.
    pub fn newline(&self) -> &'a str {
        match self.slice(self.line_end(0)..self.next_line(0)) {
            first @ ("\r\n" | "\r") => first,
            _ => "\n",
        }
    }
}

pub fn leading_spaces(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

pub fn is_blank(line: &str) -> bool {
    line.trim_start_matches(BLANKS).is_empty()
}

pub fn is_comment(line: &str) -> bool {
    line.trim_start_matches(BLANKS).starts_with('#')
}
