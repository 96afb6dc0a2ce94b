//! Builds the syntax tree and the long-form value from YAML events.

use std::collections::HashMap;
use std::ops::Range;

use libyaml_safer::{EventData, MappingStyle, ScalarStyle, SequenceStyle};
use serde_json::{Map, Value};

use super::events::{YamlEvent, YamlEvents};
use super::{AmountRead, ParseError, Scalars, block_scalar};
use crate::template::intrinsic;
use crate::template::scalar::resolve;
use crate::template::source::{BREAKS, SourceText};
use crate::template::syntax::{Collection, Entry, Key, Layout, Node, NodeKind, Quoting};

pub fn read(source: SourceText, scalars: Scalars) -> Result<(Node, Value), ParseError> {
    let events = YamlEvents::new(source)?;
    let mut reader = YamlReader {
        source,
        scalars,
        events,
        anchors: HashMap::new(),
        usage: AmountRead::default(),
        held: AmountRead::default(),
    };
    let mut document = None;
    loop {
        let event = reader.events.next()?;
        match event.data {
            EventData::StreamEnd => break,
            EventData::StreamStart { .. } | EventData::DocumentStart { .. } | EventData::DocumentEnd { .. } => {}
            // Nothing follows a `---`.
            EventData::Scalar { .. } if event.span.is_empty() => {}
            _ if document.is_none() => document = Some(reader.node(event, 0)?),
            _ => return Err(reader.error(event.span.start, "a second YAML document starts here; a template is one")),
        }
    }
    document.ok_or_else(|| reader.error(0, "the text is empty, or holds only comments"))
}

/// What a tag asks for.
enum Tag {
    None,
    /// `!!str`
    Text,
    /// `!!int` and the like.
    Typed,
    Function(String),
}

struct YamlReader<'a> {
    source: SourceText<'a>,
    scalars: Scalars,
    events: YamlEvents<'a>,
    /// Each anchored node's start and value.
    anchors: HashMap<String, (usize, Value)>,
    usage: AmountRead,
    /// The copies kept of anchored and merged values, which multiply where the values are nested.
    held: AmountRead,
}

impl YamlReader<'_> {
    fn error(&self, at: usize, cause: impl Into<String>) -> ParseError {
        ParseError::at(self.source, at.min(self.source.text.len()), cause)
    }

    fn node(&mut self, event: YamlEvent, depth: usize) -> Result<(Node, Value), ParseError> {
        let YamlEvent { data, span } = event;
        let (anchor, tag) = match &data {
            EventData::Scalar { anchor, tag, .. }
            | EventData::SequenceStart { anchor, tag, .. }
            | EventData::MappingStart { anchor, tag, .. } => (anchor.clone(), tag.as_deref()),
            EventData::Alias { anchor } => return self.alias(anchor, span, depth),
            _ => return Err(self.error(span.start, "not valid YAML: expected a value")),
        };
        let mut node = self.properties(span.clone(), anchor.as_deref(), tag);
        if node.anchor.as_ref().is_some_and(|anchor| anchor.end == node.body && node.body < span.end) {
            return Err(self.error(node.start, "an anchor's name may hold only letters, digits, `-` and `_`"));
        }
        let tag = self.tag(tag, span.start)?;
        let bytes = if let EventData::Scalar { value, .. } = &data { value.len() } else { 0 };
        self.usage.add(bytes, depth).map_err(|cause| self.error(span.start, cause))?;
        let mut value = match data {
            EventData::Scalar { value, style, .. } => match (self.scalar(&mut node, value, style), &tag) {
                (text, Tag::None) if style == ScalarStyle::Plain => self.scalars.choose(resolve(&text), &text),
                (text, Tag::Typed) => self.scalars.choose(resolve(&text), &text),
                (text, _) => Value::String(text),
            },
            EventData::SequenceStart { style: SequenceStyle::Flow, .. } => self.list(&mut node, Layout::Flow, depth)?,
            EventData::SequenceStart { .. } => self.list(&mut node, Layout::Block, depth)?,
            EventData::MappingStart { style: MappingStyle::Flow, .. } => {
                let has_braces = self.source.slice(node.body..span.end) == "{";
                self.map(&mut node, if has_braces { Layout::Flow } else { Layout::Pair }, depth)?
            }
            _ => self.map(&mut node, Layout::Block, depth)?,
        };
        if let Tag::Function(name) = tag {
            self.usage.add(name.len(), depth).map_err(|cause| self.error(node.start, cause))?;
            node.function = Some(name.as_str().into());
            value = intrinsic::call(name, value);
        }
        if let Some(name) = anchor {
            self.held.add_copy(&value, 0).map_err(|cause| self.error(node.start, cause))?;
            self.anchors.insert(name, (node.start, value.clone()));
        }
        Ok((node, value))
    }

    /// Finds the anchor and the tag, which libyaml counts into the node's span, in either order.
    fn properties(&self, span: Range<usize>, anchor: Option<&str>, tag: Option<&str>) -> Node {
        let mut node = Node::bare(span.clone(), NodeKind::Scalar(Quoting::Plain));
        for _ in 0..usize::from(anchor.is_some()) + usize::from(tag.is_some()) {
            let rest = self.source.after(node.body);
            if let Some(name) = anchor
                && rest.starts_with('&')
            {
                node.properties_end = node.body + 1 + name.len();
                node.anchor = Some(Box::new(node.body..node.properties_end));
            } else {
                node.properties_end = node.body + rest.find(char::is_whitespace).unwrap_or(rest.len());
            }
            node.body = self.source.next_token(node.properties_end).min(span.end);
        }
        node
    }

    fn tag(&self, tag: Option<&str>, at: usize) -> Result<Tag, ParseError> {
        let Some(tag) = tag else { return Ok(Tag::None) };
        match (tag.strip_prefix('!'), tag.strip_prefix("tag:yaml.org,2002:")) {
            (Some(""), _) | (_, Some("str")) => Ok(Tag::Text),
            (Some(short), _) => Ok(Tag::Function(intrinsic::long_name(short))),
            (_, Some("int" | "float" | "bool" | "null" | "map" | "seq")) => Ok(Tag::Typed),
            _ => {
                Err(self.error(at, "CloudFormation does not know this YAML tag; remove it, or if it is text, quote it"))
            }
        }
    }

    fn alias(&mut self, name: &str, span: Range<usize>, depth: usize) -> Result<(Node, Value), ParseError> {
        let Some((target, value)) = self.anchors.get(name) else {
            let cause = "an alias (`*`) has no complete anchor (`&`) above it; if it is text, quote it";
            return Err(self.error(span.start, cause));
        };
        self.usage.add_copy(value, depth).map_err(|cause| self.error(span.start, cause))?;
        Ok((Node::bare(span, NodeKind::Alias { target: *target, value: Box::new(value.clone()) }), value.clone()))
    }

    fn scalar(&self, node: &mut Node, mut text: String, style: ScalarStyle) -> String {
        node.kind = NodeKind::Scalar(match style {
            ScalarStyle::SingleQuoted => Quoting::Single,
            ScalarStyle::DoubleQuoted => Quoting::Double,
            ScalarStyle::Literal | ScalarStyle::Folded => {
                let (chomping, end) = block_scalar::measure(self.source, node.body..node.end, &mut text);
                node.end = end;
                Quoting::Block(chomping)
            }
            _ => Quoting::Plain,
        });
        text
    }

    fn list(&mut self, node: &mut Node, layout: Layout, depth: usize) -> Result<Value, ParseError> {
        let mut list = Collection { is_map: false, layout, entries: Vec::new(), merged: Map::new() };
        let mut items = Vec::new();
        loop {
            let event = self.events.next()?;
            if event.data == EventData::SequenceEnd {
                close(node, list, event.span.end);
                items.shrink_to_fit();
                return Ok(Value::Array(items));
            }
            let start = self.entry_start(node, &list);
            let indicator_end = if layout == Layout::Block { start + "-".len() } else { start };
            let (child, value) = self.child(event, indicator_end, depth)?;
            list.entries.push(Entry { start, key: Key::Item, indicator_end, node: child });
            items.push(value);
        }
    }

    fn map(&mut self, node: &mut Node, layout: Layout, depth: usize) -> Result<Value, ParseError> {
        let mut map = Collection { is_map: true, layout, entries: Vec::new(), merged: Map::new() };
        let mut values = Map::new();
        loop {
            let event = self.events.next()?;
            if event.data == EventData::MappingEnd {
                close(node, map, event.span.end);
                return Ok(Value::Object(values));
            }
            let start = self.entry_start(node, &map);
            let (key, key_end) = self.key(event, depth)?;
            let indicator_end = match self.source.past(':', key_end) {
                Some(end) => end,
                None if !self.source.slice(start..key_end).contains(BREAKS) => key_end,
                None => return Err(self.error(start, "expected a key and `:`")),
            };
            let event = self.events.next()?;
            let (child, value) = self.child(event, indicator_end, depth)?;
            if let Key::Name(name) = &key {
                values.insert(name.to_string(), value);
            } else {
                self.held.add_copy(&value, 0).map_err(|cause| self.error(start, cause))?;
                let offers = if let Value::Array(offers) = value { offers } else { vec![value] };
                for offer in offers {
                    let Value::Object(offer) = offer else {
                        return Err(self.error(start, "`<<` takes a map or a list of maps"));
                    };
                    // The first offer of a key is the one that counts.
                    for (name, offered) in offer {
                        values.entry(&name).or_insert_with(|| offered.clone());
                        map.merged.entry(name).or_insert(offered);
                    }
                }
            }
            map.entries.push(Entry { start, key, indicator_end, node: child });
        }
    }

    fn entry_start(&self, node: &Node, collection: &Collection) -> usize {
        let from = match collection.entries.last() {
            Some(previous) => self.source.past(',', previous.node.end).unwrap_or(previous.node.end),
            None if collection.layout == Layout::Flow => node.body + "[".len(),
            None => node.body,
        };
        self.source.next_token(from)
    }

    /// Reads a key as its text, whatever type YAML would give it, and says where it ends.
    fn key(&mut self, event: YamlEvent, depth: usize) -> Result<(Key, usize), ParseError> {
        let key = match &event.data {
            EventData::Scalar { value, style: ScalarStyle::Plain, tag: None, .. } if value == "<<" => Key::Merge,
            EventData::Scalar { value, tag: None, .. } => Key::Name(value.as_str().into()),
            _ => {
                let cause = "a key must be text, not a map, list, alias or function; quote it, or if `{{ }}` is for \
                             another tool to fill in, use that tool's output";
                return Err(self.error(event.span.start, cause));
            }
        };
        let (node, _) = self.node(event, depth)?;
        Ok((key, node.end))
    }

    fn child(&mut self, mut event: YamlEvent, indicator_end: usize, depth: usize) -> Result<(Node, Value), ParseError> {
        // libyaml puts a missing value at the next token, which may be lines away.
        if matches!(event.data, EventData::Scalar { .. }) && event.span.is_empty() {
            event.span = indicator_end..indicator_end;
        }
        self.node(event, depth + 1)
    }
}

fn close(node: &mut Node, mut collection: Collection, bracket_end: usize) {
    node.end = match collection.entries.last() {
        Some(last) if collection.layout != Layout::Flow => last.node.end,
        _ => bracket_end,
    };
    collection.entries.shrink_to_fit();
    node.kind = NodeKind::Collection(Box::new(collection));
}
