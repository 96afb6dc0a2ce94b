//! Reads JSON with the offset of every value, which serde_json does not give.

use serde_json::{Map, Number, Value};

use super::{ParseError, Scalars, Usage};
use crate::template::source::Source;
use crate::template::syntax::{Collection, Entry, Key, Kind, Layout, Node, Quoting};

pub fn read(source: Source, scalars: Scalars) -> Result<(Node, Value), ParseError> {
    let mut reader = Reader { source, scalars, at: source.origin, usage: Usage::default() };
    let document = reader.value(0)?;
    match reader.peek() {
        None => Ok(document),
        Some(_) => Err(reader.invalid("there is text after the end of the document")),
    }
}

struct Reader<'a> {
    source: Source<'a>,
    scalars: Scalars,
    at: usize,
    usage: Usage,
}

impl Reader<'_> {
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
        self.at += usize::from(found);
        found
    }

    fn value(&mut self, depth: usize) -> Result<(Node, Value), ParseError> {
        let first = self.peek();
        let start = self.at;
        self.usage.add(0, depth).map_err(|cause| ParseError::at(self.source, start, cause))?;
        let (kind, value) = match first {
            Some('{') => self.collection(true, depth)?,
            Some('[') => self.collection(false, depth)?,
            Some('"') => (Kind::Scalar(Quoting::Double), Value::String(self.string()?)),
            Some(_) => (Kind::Scalar(Quoting::Plain), self.word()?),
            None => return Err(self.invalid("the text ends where a value should be")),
        };
        Ok((Node::bare(start..self.at, kind), value))
    }

    fn collection(&mut self, is_map: bool, depth: usize) -> Result<(Kind, Value), ParseError> {
        let close = if is_map { '}' } else { ']' };
        let (mut entries, mut map, mut items) = (Vec::new(), Map::new(), Vec::new());
        self.at += 1;
        while !self.take(close) {
            if !entries.is_empty() && !self.take(',') {
                return Err(self.invalid(&format!("expected `,` or `{close}`")));
            }
            self.peek();
            let start = self.at;
            let name = if is_map { Some(self.key(depth)?) } else { None };
            let indicator_end = self.at;
            let (node, value) = self.value(depth + 1)?;
            let key = name.as_deref().map_or(Key::Item, |name| Key::Name(name.into()));
            entries.push(Entry { start, key, indicator_end, node });
            match name {
                Some(name) => drop(map.insert(name, value)),
                None => items.push(value),
            }
        }
        entries.shrink_to_fit();
        items.shrink_to_fit();
        let collection = Collection { is_map, layout: Layout::Flow, entries, merged: Map::new() };
        Ok((Kind::Collection(Box::new(collection)), if is_map { Value::Object(map) } else { Value::Array(items) }))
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
        let exact = word.parse().ok().filter(|_| value.is_f64()).and_then(Number::from_f64);
        Ok(self.scalars.choose(exact.map_or(value, Value::Number), word))
    }
}
