//! The syntax tree: where each value is written, and how. Offsets are bytes of the template's text.

use std::ops::Range;

use serde_json::{Map, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Yaml,
    Json,
}

impl Format {
    /// Without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Yaml => "yaml",
            Self::Json => "json",
        }
    }
}

#[derive(Debug)]
pub struct Node {
    /// Where the node starts, its tag and anchor included.
    pub start: usize,
    /// Where the tag and anchor end; `start` if it has neither.
    pub properties_end: usize,
    /// Where the value itself starts.
    pub body: usize,
    /// Where the value ends, before any comment or line break.
    pub end: usize,
    pub anchor: Option<Box<Range<usize>>>,
    /// The long name of the intrinsic whose short tag the node bears.
    pub function: Option<Box<str>>,
    pub kind: NodeKind,
}

#[derive(Debug)]
pub enum NodeKind {
    Scalar(Quoting),
    Collection(Box<Collection>),
    /// `target` is the start of the anchored node.
    Alias {
        target: usize,
        value: Box<Value>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quoting {
    Plain,
    Single,
    Double,
    /// `|` or `>`.
    Block(Chomping),
}

/// What a block scalar does with its final line breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chomping {
    Strip,
    Clip,
    Keep,
}

#[derive(Debug)]
pub struct Collection {
    pub is_map: bool,
    pub layout: Layout,
    /// As written, duplicate and merge keys included.
    pub entries: Vec<Entry>,
    /// All that the merge keys offer, whether or not the map overrides it.
    pub merged: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Block,
    /// In brackets or braces, which covers JSON.
    Flow,
    /// A map of one key without braces, as in `[Ref: Name]`.
    Pair,
}

/// A key with its value, or an item of a list.
#[derive(Debug)]
pub struct Entry {
    /// Where the key, the dash or the bare item starts.
    pub start: usize,
    pub key: Key,
    /// Just after the colon or dash. Where there is none, the end of the key or the start of the item.
    pub indicator_end: usize,
    pub node: Node,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Key {
    Item,
    Name(Box<str>),
    /// `<<`
    Merge,
}

impl Node {
    /// A node with neither tag nor anchor.
    pub fn bare(span: Range<usize>, kind: NodeKind) -> Self {
        let Range { start, end } = span;
        Self { start, properties_end: start, body: start, end, anchor: None, function: None, kind }
    }

    pub fn collection(&self) -> Option<&Collection> {
        match &self.kind {
            NodeKind::Collection(collection) => Some(collection),
            _ => None,
        }
    }

    pub fn entries(&self) -> &[Entry] {
        self.collection().map_or(&[], |collection| &collection.entries)
    }

    pub fn layout(&self) -> Option<Layout> {
        self.collection().map(|collection| collection.layout)
    }

    pub fn quoting(&self) -> Option<Quoting> {
        match self.kind {
            NodeKind::Scalar(quoting) => Some(quoting),
            _ => None,
        }
    }

    /// Visits this node and all below it, in the order of the text.
    pub fn walk(&self, visit: &mut impl FnMut(&Node)) {
        visit(self);
        self.entries().iter().for_each(|entry| entry.node.walk(visit));
    }

    /// The block scalar that this node ends with, which would swallow deeply indented text put after it.
    pub fn final_block_scalar(&self) -> Option<(&Node, Chomping)> {
        match self.quoting() {
            Some(Quoting::Block(chomping)) => Some((self, chomping)),
            _ => self.entries().last()?.node.final_block_scalar(),
        }
    }
}

impl Entry {
    pub fn name(&self) -> Option<&str> {
        match &self.key {
            Key::Name(name) => Some(name),
            Key::Item | Key::Merge => None,
        }
    }
}
