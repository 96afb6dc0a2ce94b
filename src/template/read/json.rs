//! Reads JSON with the offset of every value, which serde_json does not give.

use serde_json::{Map, Number, Value};

use super::{AmountRead, ParseError, Scalars};
use crate::template::source::SourceText;
use crate::template::syntax::{Collection, Entry, Key, Layout, Node, NodeKind, Quoting};

pub fn read(source: SourceText, scalars: Scalars) -> Result<(Node, Value), ParseError> {
    let mut reader = JsonReader { source, scalars, at: source.origin, usage: AmountRead::default() };
    let document = reader.value(0)?;
    match reader.peek() {
        None => Ok(document),
        Some(_) => Err(reader.invalid("there is text after the end of the document")),
    }
}

struct JsonReader<'a> {
    source: SourceText<'a>,
    scalars: Scalars,
    at: usize,
    usage: AmountRead,
}

impl JsonReader<'_> {
    fn invalid(&self, cause: &str) -> ParseError {
        ParseError::at(self.source, self.at, format!("not valid JSON: {cause}"))
    }

    /// Moves to the next token and gives its first character.
    fn peek(&mut self) -> Option<char> {
        let rest = self.source.after(self.at).trim_start_matches([' ', '\t', '\n', '\r']);
        self.at = self.source.text.len() - rest.len();
        rest.chars().next()
    }

    fn take(&mut self, sign: char) -> bool {
        let found = self.peek() == Some(sign);
        if found {
            self.at += 1;
        }
        found
    }

    fn value(&mut self, depth: usize) -> Result<(Node, Value), ParseError> {
        let first = self.peek();
        let start = self.at;
        self.usage.add(0, depth).map_err(|cause| ParseError::at(self.source, start, cause))?;
        let (kind, value) = match first {
            Some('{') => self.map(depth)?,
            Some('[') => self.list(depth)?,
            Some('"') => (NodeKind::Scalar(Quoting::Double), Value::String(self.string()?)),
            Some(_) => (NodeKind::Scalar(Quoting::Plain), self.word()?),
            None => return Err(self.invalid("the text ends where a value should be")),
        };
        Ok((Node::bare(start..self.at, kind), value))
    }

    fn map(&mut self, depth: usize) -> Result<(NodeKind, Value), ParseError> {
        let mut entries = Vec::new();
        let mut values = Map::new();
        self.at += 1;
        while let Some(start) = self.next_entry(&entries, '}')? {
            let name = self.key(depth)?;
            let indicator_end = self.at;
            let (node, value) = self.value(depth + 1)?;
            entries.push(Entry { start, key: Key::Name(name.as_str().into()), indicator_end, node });
            values.insert(name, value);
        }
        entries.shrink_to_fit();
        let map = Collection { is_map: true, layout: Layout::Flow, entries, merged: Map::new() };
        Ok((NodeKind::Collection(Box::new(map)), Value::Object(values)))
    }

    fn list(&mut self, depth: usize) -> Result<(NodeKind, Value), ParseError> {
        let mut entries = Vec::new();
        let mut items = Vec::new();
        self.at += 1;
        while let Some(start) = self.next_entry(&entries, ']')? {
            let (node, value) = self.value(depth + 1)?;
            entries.push(Entry { start, key: Key::Item, indicator_end: start, node });
            items.push(value);
        }
        entries.shrink_to_fit();
        items.shrink_to_fit();
        let list = Collection { is_map: false, layout: Layout::Flow, entries, merged: Map::new() };
        Ok((NodeKind::Collection(Box::new(list)), Value::Array(items)))
    }

    /// Moves to the entry after the `earlier` ones and gives its offset, or moves past `close` and gives `None`.
    fn next_entry(&mut self, earlier: &[Entry], close: char) -> Result<Option<usize>, ParseError> {
        if self.take(close) {
            return Ok(None);
        }
        if !earlier.is_empty() && !self.take(',') {
            return Err(self.invalid(&format!("expected `,` or `{close}`")));
        }
        self.peek();
        Ok(Some(self.at))
    }

    /// Reads a key and its colon.
    fn key(&mut self, depth: usize) -> Result<String, ParseError> {
        self.usage.add(0, depth).map_err(|cause| ParseError::at(self.source, self.at, cause))?;
        if self.peek() != Some('"') {
            return Err(self.invalid("expected a key in double quotes"));
        }
        let name = self.string()?;
        if self.take(':') { Ok(name) } else { Err(self.invalid("expected `:` after the key")) }
    }

    fn string(&mut self) -> Result<String, ParseError> {
        let mut strings = serde_json::Deserializer::from_str(self.source.after(self.at)).into_iter::<String>();
        let Some(Ok(text)) = strings.next() else {
            return Err(self.invalid("a string is not closed, or holds a bad escape or a control character"));
        };
        self.at += strings.byte_offset();
        Ok(text)
    }

    /// Reads a number, `true`, `false` or `null`.
    fn word(&mut self) -> Result<Value, ParseError> {
        let mut words = self.source.after(self.at).split(|c: char| !c.is_ascii_alphanumeric() && !"+-.".contains(c));
        let word = words.next().unwrap_or_default();
        let value: Value = serde_json::from_str(word).map_err(|_| self.invalid("expected a value"))?;
        self.at += word.len();
        // serde_json may miss the nearest float by one bit, and then a written number would not read back the same.
        let exact = if value.is_f64() { word.parse().ok().and_then(Number::from_f64) } else { None };
        Ok(self.scalars.choose(exact.map_or(value, Value::Number), word))
    }
}
