//! Reads text into a value and the syntax tree that says where each part of it is written.

mod block_scalar;
mod events;
mod json;
mod yaml;

use std::fmt;

use serde_json::Value;

use super::Format;
use super::source::SourceText;
use super::syntax::Node;

/// The longest text that is read, before and after aliases are written out. CloudFormation takes 1 MB.
pub const MAX_BYTES: usize = 4 << 20;
/// The deepest nesting of maps and lists that is read, aliases written out.
pub const MAX_DEPTH: usize = 100;
/// The most keys and values that are read, aliases written out: one for every three or four bytes of CloudFormation's
/// 1 MB.
pub const MAX_NODES: usize = 300_000;

/// Why a text is not a template. The error quotes nothing, since the text may hold secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    /// Counted from 1.
    pub line: usize,
    pub cause: String,
}

impl ParseError {
    pub(super) fn at(source: SourceText, offset: usize, cause: impl Into<String>) -> Self {
        Self { line: source.line_number(offset), cause: cause.into() }
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.cause)
    }
}

impl std::error::Error for ParseError {}

/// What becomes of a bare `1.10` or `yes`.
#[derive(Clone, Copy)]
pub enum Scalars {
    /// A number or a boolean, as in a template.
    Typed,
    /// The text itself, as in a parameter's value.
    AsWritten,
}

impl Scalars {
    fn choose(self, typed: Value, written: &str) -> Value {
        match self {
            Self::AsWritten if !typed.is_null() => written.into(),
            Self::AsWritten | Self::Typed => typed,
        }
    }
}

pub struct ReadText {
    pub format: Format,
    pub root: Node,
    pub value: Value,
}

pub fn read(text: &str, scalars: Scalars) -> Result<ReadText, ParseError> {
    let source = SourceText::new(text);
    if text.len() > MAX_BYTES {
        let cause = format!("the text is longer than the limit of {} MiB; CloudFormation takes 1 MB", MAX_BYTES >> 20);
        return Err(ParseError::at(source, 0, cause));
    }
    let as_json = || json::read(source, scalars).map(|(root, value)| ReadText { format: Format::Json, root, value });
    let as_yaml = || yaml::read(source, scalars).map(|(root, value)| ReadText { format: Format::Yaml, root, value });
    let result = if source.after(source.origin).trim_start().starts_with(['{', '[']) {
        // Braces may also open flow YAML. The reader that gets further knows best what is wrong.
        as_json().or_else(|not_json| {
            as_yaml().map_err(|not_yaml| if not_yaml.line > not_json.line { not_yaml } else { not_json })
        })
    } else {
        as_yaml()
    };
    result.map_err(|error| suspect_lost_characters(text, error))
}

fn suspect_lost_characters(text: &str, mut error: ParseError) -> ParseError {
    if text.is_ascii() && text.lines().nth(error.line - 1).is_some_and(|line| line.contains('?')) {
        error.cause.push_str(
            "; a `?` on this line may be what GetTemplate makes of a non-ASCII character, so use the source file",
        );
    }
    error
}

/// How much has been read, against the limits.
#[derive(Clone, Copy, Default)]
struct AmountRead {
    nodes: usize,
    bytes: usize,
}

impl AmountRead {
    /// Counts one key or value at `depth`.
    fn add(&mut self, bytes: usize, depth: usize) -> Result<(), String> {
        self.nodes += 1;
        self.bytes += bytes;
        if depth > MAX_DEPTH {
            Err(format!("maps and lists are nested deeper than the limit of {MAX_DEPTH} levels"))
        } else if self.nodes > MAX_NODES {
            Err(format!("with any aliases written out, there are more keys and values than the limit of {MAX_NODES}"))
        } else if self.bytes > MAX_BYTES {
            Err(format!("with its aliases written out, the text is longer than the limit of {} MiB", MAX_BYTES >> 20))
        } else {
            Ok(())
        }
    }

    /// Counts a copy of `value` at `depth`.
    fn add_copy(&mut self, value: &Value, depth: usize) -> Result<(), String> {
        self.add(value.as_str().map_or(0, str::len), depth)?;
        match value {
            Value::Array(items) => items.iter().try_for_each(|item| self.add_copy(item, depth + 1)),
            Value::Object(map) => map.iter().try_for_each(|(key, child)| {
                self.add(key.len(), depth)?;
                self.add_copy(child, depth + 1)
            }),
            _ => Ok(()),
        }
    }
}
