//! libyaml's events with offsets into the user's text, and its faults kept away from the user.

use std::cell::Cell;
use std::io::Cursor;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use libyaml_safer::{Encoding, EventData, Mark, Parser};

use super::ParseError;
use crate::template::source::{BREAKS, SourceText, leading_spaces};

/// Takes the place of a `?` that YAML would read as the sign of a complex key. In a template such a `?` is text:
/// GetTemplate makes one of every non-ASCII character.
const STAND_IN: char = '\u{10fffd}';
/// How far below a `? key` its `: value` is looked for.
const COMPLEX_KEY_LINES: usize = 16;

pub struct YamlEvent {
    pub data: EventData,
    /// May end one past the text, in the line break that was added for libyaml.
    pub span: Range<usize>,
}

pub struct YamlEvents<'a> {
    source: SourceText<'a>,
    parser: Parser<Cursor<String>>,
    /// The offsets of the stand-ins in the parser's text.
    stand_ins: Vec<usize>,
    reached: usize,
}

impl<'a> YamlEvents<'a> {
    /// libyaml gets the text with no byte order mark, which would shift its offsets; with a final line break, without
    /// which it panics in a block scalar; and with the stand-in for `?`.
    pub fn new(source: SourceText<'a>) -> Result<Self, ParseError> {
        let document = source.after(source.origin);
        if let Some((at, c)) = document.char_indices().find(|&(_, c)| is_forbidden(c)) {
            let cause = format!("YAML does not allow the control character U+{:04X}; remove it", u32::from(c));
            return Err(ParseError::at(source, source.origin + at, cause));
        }
        let mut marks = document.match_indices('\u{feff}').map(|(at, _)| source.origin + at);
        if let Some(at) = marks.find(|&at| source.before(at).ends_with(BREAKS)) {
            return Err(ParseError::at(source, at, "the line starts with an invisible byte order mark; remove it"));
        }
        let mut text = String::with_capacity(document.len() + 1);
        let mut stand_ins = Vec::new();
        let mut copied = source.origin;
        if document.contains('?') && !could_hold_stand_in(document) {
            for at in document.match_indices('?').map(|(at, _)| source.origin + at) {
                let previous = source.before(at).chars().next_back();
                let starts_token = previous.is_none_or(|c| c.is_whitespace() || "[{,:".contains(c));
                if starts_token && !is_key_sign(source, at) {
                    text.push_str(source.slice(copied..at));
                    stand_ins.push(text.len());
                    text.push(STAND_IN);
                    copied = at + 1;
                }
            }
        }
        text.push_str(source.after(copied));
        if !document.ends_with(BREAKS) {
            text.push('\n');
        }
        let mut parser = Parser::new();
        parser.set_input(Cursor::new(text));
        parser.set_encoding(Encoding::Utf8);
        Ok(Self { source, parser, stand_ins, reached: source.origin })
    }

    pub fn next(&mut self) -> Result<YamlEvent, ParseError> {
        let mut event = match contain_panic(|| self.parser.parse()) {
            Some(Ok(event)) => event,
            Some(Err(error)) => return Err(self.explain(&error)),
            None => {
                let cause = "not valid YAML: a tag here or just below has a comma where its value should be";
                return Err(ParseError::at(self.source, self.reached, cause));
            }
        };
        if let EventData::Scalar { value, .. } = &mut event.data
            && !self.stand_ins.is_empty()
        {
            *value = value.replace(STAND_IN, "?");
        }
        self.reached = self.offset(event.end_mark);
        Ok(YamlEvent { span: self.offset(event.start_mark)..self.reached, data: event.data })
    }

    fn offset(&self, mark: Mark) -> usize {
        let index = mark.index as usize;
        let stand_ins = self.stand_ins.partition_point(|&at| at < index);
        self.source.origin + index - stand_ins * (STAND_IN.len_utf8() - 1)
    }

    fn explain(&self, error: &libyaml_safer::Error) -> ParseError {
        let place = |mark| self.offset(mark).min(self.source.text.len());
        let at = error.problem_mark().map_or(self.reached, place);
        let mut cause = format!("not valid YAML: {}", error.problem());
        if self.source.after(at).starts_with('\t') {
            cause.push_str(" (a tab; YAML is indented with spaces)");
        } else if let (Some(context), Some(mark)) = (error.context(), error.context_mark()) {
            cause.push_str(&format!(" {context} that starts on line {}", self.source.line_number(place(mark))));
        }
        ParseError::at(self.source, at, cause)
    }
}

fn is_forbidden(c: char) -> bool {
    c.is_control() && !matches!(c, '\t' | '\n' | '\r' | '\u{85}') || matches!(c, '\u{fffe}' | '\u{ffff}')
}

fn could_hold_stand_in(document: &str) -> bool {
    document.contains(STAND_IN) || document.to_ascii_lowercase().contains("\\u0010fffd")
}

/// Whether the `?` at `at` has a `:` below it, which is how YAML libraries write a very long key.
fn is_key_sign(source: SourceText, at: usize) -> bool {
    let before = source.before(at).trim_end_matches([' ', '-']);
    if !source.after(at).starts_with("? ") || !(before.is_empty() || before.ends_with(BREAKS)) {
        return false;
    }
    let column = source.column(at);
    let mut below = source.lines_below(at).take(COMPLEX_KEY_LINES).map(|(_, line)| line);
    below
        .find(|line| leading_spaces(line) <= column)
        .is_some_and(|line| line.get(column..).is_some_and(|rest| rest == ":" || rest.starts_with(": ")))
}

/// Runs `parse`, and gives `None` with nothing printed if it panics, as libyaml-safer does on `[!Tag, x]`.
fn contain_panic<T>(parse: impl FnOnce() -> T) -> Option<T> {
    thread_local!(static CONTAINED: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !CONTAINED.get() {
                report(info);
            }
        }));
    });
    CONTAINED.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(parse));
    CONTAINED.set(false);
    result.ok()
}
