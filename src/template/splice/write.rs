//! Writes new values in a template's own style.

use serde_json::Value;

use super::style::{Manner, Style};
use crate::template::intrinsic::{as_call, short_name};
use crate::template::scalar::{Surroundings, can_be_plain, escape_double, escape_single, needs_escape, write_number};
use crate::template::syntax::Quoting;

/// What a value follows in block style.
#[derive(Clone, Copy, PartialEq)]
pub enum Lead {
    /// A key, or a tag.
    Key,
    Dash,
}

/// A value as it follows a key or a dash in block style.
pub struct Written {
    /// What stands on the line of the key or dash.
    pub head: String,
    /// The lines below, indented from the column of the key or dash.
    pub lines: Vec<String>,
}

impl Written {
    pub fn inline(head: String) -> Self {
        Self { head, lines: Vec::new() }
    }

    fn after(self, start: &str) -> Self {
        let head = if self.head.is_empty() { start.to_owned() } else { format!("{start} {}", self.head) };
        Self { head, lines: self.lines }
    }
}

pub fn indented(columns: usize, lines: &[String]) -> Vec<String> {
    lines.iter().map(|line| if line.is_empty() { String::new() } else { " ".repeat(columns) + line }).collect()
}

fn members(value: &Value) -> Vec<(Option<&str>, &Value)> {
    match value {
        Value::Object(map) => map.iter().map(|(key, child)| (Some(key.as_str()), child)).collect(),
        Value::Array(items) => items.iter().map(|item| (None, item)).collect(),
        _ => Vec::new(),
    }
}

impl Style<'_> {
    /// The lines of a key with its value, or of a list item, from column 0.
    pub fn block_entry(&self, key: Option<&str>, value: &Value) -> Vec<String> {
        let Written { head, lines } = match key {
            Some(key) => {
                let key = self.string(key, Quoting::Plain, Surroundings::Block) + ":";
                self.block(value, Lead::Key, Quoting::Plain).after(&key)
            }
            None => self.block(value, Lead::Dash, Quoting::Plain).after("-"),
        };
        [head].into_iter().chain(lines).collect()
    }

    /// A string keeps `quoting` if it can.
    pub fn block(&self, value: &Value, lead: Lead, quoting: Quoting) -> Written {
        match self.tagged(value) {
            Some((tag, argument @ Value::Array(parts))) if parts.iter().all(is_short) => {
                Written::inline(self.flow(argument, quoting, None)).after(&tag)
            }
            Some((tag, argument)) => {
                let Written { head, lines } = self.untagged_block(argument, Lead::Key, quoting).after(&tag);
                // A list may stand flush with its key, but not with the dash of the list around it.
                let is_flush = lead == Lead::Dash && argument.is_array() && self.list_indent == 0;
                Written { head, lines: indented(if is_flush { self.map_indent } else { 0 }, &lines) }
            }
            None => self.untagged_block(value, lead, quoting),
        }
    }

    fn untagged_block(&self, value: &Value, lead: Lead, quoting: Quoting) -> Written {
        if let Value::String(text) = value {
            let on_one_line = || Written::inline(self.string(text, quoting, Surroundings::Block));
            return self.literal(text, quoting).unwrap_or_else(on_one_line);
        }
        let lines: Vec<_> = members(value).into_iter().flat_map(|(key, child)| self.block_entry(key, child)).collect();
        match lines.split_first() {
            None => Written::inline(self.flow(value, quoting, None)),
            Some((first, rest)) if lead == Lead::Dash => {
                Written { head: first.clone(), lines: indented("- ".len(), rest) }
            }
            Some(_) => {
                let indent = if value.is_array() { self.list_indent } else { self.map_indent };
                Written { head: String::new(), lines: indented(indent, &lines) }
            }
        }
    }

    /// `text` as a `|` scalar, where that suits it and needs no indentation or keep indicator.
    fn literal(&self, text: &str, quoting: Quoting) -> Option<Written> {
        let body = text.strip_suffix('\n').unwrap_or(text);
        let suits = matches!(quoting, Quoting::Block(_)) || quoting == Quoting::Plain && body.contains('\n');
        let fits = body.starts_with(|first: char| !first.is_whitespace())
            && !body.ends_with('\n')
            && !body.contains(|c| needs_escape(c) && c != '\n' && c != '\t');
        if self.manner == Manner::Cautious || !suits || !fits {
            return None;
        }
        let lines: Vec<_> = body.split('\n').map(str::to_owned).collect();
        let head = if body.len() < text.len() { "|" } else { "|-" }.to_owned();
        Some(Written { head, lines: indented(self.map_indent, &lines) })
    }

    /// A value in brackets and braces. JSON takes several lines if `margin`, the indentation of its first, is given.
    pub fn flow(&self, value: &Value, quoting: Quoting, margin: Option<&str>) -> String {
        if let Some((tag, argument)) = self.tagged(value) {
            return format!("{tag} {}", self.flow(argument, quoting, margin));
        }
        let (open, close) = match value {
            Value::Object(_) => ('{', '}'),
            Value::Array(_) => ('[', ']'),
            Value::String(text) => return self.string(text, quoting, Surroundings::Flow),
            Value::Number(number) => return write_number(number),
            Value::Bool(_) | Value::Null => return value.to_string(),
        };
        let members = members(value);
        let inner = match (margin, self.json.and_then(|json| json.indent)) {
            (Some(margin), Some(step)) if !members.is_empty() && !is_short(value) => Some(format!("{margin}{step}")),
            _ => None,
        };
        let entries: Vec<_> =
            members.into_iter().map(|(key, child)| self.flow_entry(key, child, inner.as_deref())).collect();
        let entries = entries.join(&self.separator(inner.as_deref()));
        match inner.zip(margin) {
            Some((inner, margin)) => format!("{open}{0}{inner}{entries}{0}{margin}{close}", self.newline),
            None => format!("{open}{entries}{close}"),
        }
    }

    pub fn flow_entry(&self, key: Option<&str>, value: &Value, margin: Option<&str>) -> String {
        let colon = self.json.map_or(": ", |json| json.colon);
        let lead = key.map(|key| self.string(key, Quoting::Plain, Surroundings::Flow) + colon);
        lead.unwrap_or_default() + &self.flow(value, Quoting::Plain, margin)
    }

    /// What stands between two entries in flow style: each on a line with `margin`, or all on one.
    pub fn separator(&self, margin: Option<&str>) -> String {
        match margin {
            Some(margin) => format!(",{}{margin}", self.newline),
            None if self.json.is_some_and(|json| json.colon == ":") => ",".to_owned(),
            None => ", ".to_owned(),
        }
    }

    /// The short tag and argument of a call, if it is to be written so. YAML allows one tag on a node.
    fn tagged<'v>(&self, value: &'v Value) -> Option<(String, &'v Value)> {
        let (function, argument) = as_call(value)?;
        let can_bear_tag = argument.is_string() || argument.is_array();
        if !self.short_tags || self.json.is_some() || !can_bear_tag {
            return None;
        }
        Some((format!("!{}", short_name(function)?), argument))
    }

    fn string(&self, text: &str, quoting: Quoting, surroundings: Surroundings) -> String {
        let quoting = match quoting {
            _ if self.json.is_some() || text.contains(needs_escape) => Quoting::Double,
            Quoting::Plain | Quoting::Block(_) if can_be_plain(text, surroundings) => return text.to_owned(),
            Quoting::Plain | Quoting::Block(_) => self.quotes,
            quoted => quoted,
        };
        match quoting {
            Quoting::Single => format!("'{}'", escape_single(text)),
            _ => format!("\"{}\"", escape_double(text)),
        }
    }
}

/// Whether a value reads well within a line: a scalar of one line, or a Ref.
fn is_short(value: &Value) -> bool {
    match value {
        Value::String(text) => !text.contains('\n'),
        Value::Array(_) | Value::Object(_) => matches!(as_call(value), Some(("Ref", Value::String(_)))),
        _ => true,
    }
}
