//! The habits of a template's author, which new text follows.

use std::collections::BTreeMap;

use crate::template::intrinsic::short_name;
use crate::template::source::{BLANKS, BREAKS, SourceText};
use crate::template::syntax::{Layout, Node, Quoting};

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Handsome,
    /// Prefers a certain result to a handsome one: writes no block scalars, and clears away the comments and tabs
    /// beside an edit whose meaning depends on what stands above them.
    Cautious,
}

pub struct Style<'a> {
    pub newline: &'a str,
    /// How far a block map stands in from its key.
    pub map_indent: usize,
    /// How far a block list's dashes stand in from its key.
    pub list_indent: usize,
    pub short_tags: bool,
    /// For a string that needs quotes.
    pub quotes: Quoting,
    pub manner: Manner,
    /// Set if the document is written like JSON.
    pub json: Option<JsonStyle<'a>>,
}

#[derive(Clone, Copy)]
pub struct JsonStyle<'a> {
    /// One level of indentation; `None` if the document does not break lines.
    pub indent: Option<&'a str>,
    /// The colon with the blanks around it.
    pub colon: &'a str,
}

impl<'a> Style<'a> {
    pub fn of(source: SourceText<'a>, root: &Node, manner: Manner) -> Self {
        let mut map_indents = BTreeMap::new();
        let mut list_indents = BTreeMap::new();
        let mut short_calls = 0;
        let mut long_calls = 0;
        let mut single_quoted = 0;
        let mut double_quoted = 0;
        let mut first_key = None;
        root.walk(&mut |node| {
            short_calls += usize::from(node.function.is_some());
            single_quoted += usize::from(node.quoting() == Some(Quoting::Single));
            double_quoted += usize::from(node.quoting() == Some(Quoting::Double));
            for (entry, name) in node.entries().iter().filter_map(|entry| Some((entry, entry.name()?))) {
                long_calls += usize::from(short_name(name).is_some());
                first_key.get_or_insert_with(|| source.slice(entry.start..entry.node.start));
                if let Some(child) = entry.node.collection().filter(|child| child.layout == Layout::Block) {
                    let indent = source.column(entry.node.body).saturating_sub(source.column(entry.start));
                    let counts = if child.is_map { &mut map_indents } else { &mut list_indents };
                    *counts.entry(indent).or_insert(0) += 1;
                }
            }
        });
        let commonest = |counts: BTreeMap<usize, usize>| {
            counts.into_iter().max_by_key(|&(_, count)| count).map(|(indent, _)| indent)
        };
        let map_indent = commonest(map_indents).unwrap_or(2).max(1);
        Self {
            newline: source.newline(),
            map_indent,
            list_indent: commonest(list_indents).filter(|&indent| indent <= 2 * map_indent).unwrap_or(map_indent),
            short_tags: short_calls > 0 || long_calls == 0,
            quotes: if double_quoted > single_quoted { Quoting::Double } else { Quoting::Single },
            manner,
            json: JsonStyle::of(source, root, first_key),
        }
    }
}

impl<'a> JsonStyle<'a> {
    /// `first_key` is the document's first key, up to its value.
    fn of(source: SourceText<'a>, root: &Node, first_key: Option<&'a str>) -> Option<Self> {
        if root.layout() != Some(Layout::Flow) || first_key.is_some_and(|key| !key.starts_with('"')) {
            return None;
        }
        let colon = first_key.and_then(|key| key.rsplit('"').next());
        let colon = colon.filter(|colon| colon.trim_matches(BLANKS) == ":" && colon.len() <= 3).unwrap_or(": ");
        let indent = match root.entries().first() {
            Some(first) => source.indentation(first.start),
            None if source.text.contains(BREAKS) => Some("  "),
            None => None,
        };
        Some(Self { indent, colon })
    }
}
