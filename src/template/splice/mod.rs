//! Turns changes into splices of the text, and makes them all in one pass.

mod aliases;
mod block;
mod flow;
mod replace;
mod style;
mod write;

use std::collections::HashMap;
use std::ops::Range;

use serde_json::Value;

pub use self::aliases::Selection;
use self::style::Style;
use super::edit::{Change, EditError, Fate};
use super::source::{BLANKS, BREAKS, Source, is_blank, is_comment};
use super::syntax::{Entry, Layout, Node};

pub struct Splicer<'a> {
    source: Source<'a>,
    root: &'a Node,
    style: Style<'a>,
    cautious: bool,
    splices: Vec<Splice>,
}

struct Splice {
    range: Range<usize>,
    text: String,
    /// Whether `text` is whole lines, to which the breaks around them are yet to be added.
    is_lines: bool,
}

/// Where a node stands, which decides how it may be written.
#[derive(Clone, Copy)]
enum Slot<'a> {
    Root,
    Block(&'a Entry),
    Flow(&'a Entry),
}

impl<'a> Slot<'a> {
    fn within(parent: &Node, entry: &'a Entry) -> Self {
        if parent.layout() == Some(Layout::Block) { Self::Block(entry) } else { Self::Flow(entry) }
    }
}

/// The entries that a map or list loses and gains.
struct Membership<'a> {
    /// One flag for each written entry.
    removed: Vec<bool>,
    /// New keys with their values, or new items.
    added: Vec<(Option<&'a str>, Value)>,
}

impl Membership<'_> {
    fn partition<'n>(&self, node: &'n Node) -> (Vec<&'n Entry>, Vec<&'n Entry>) {
        let entries = |removed| node.entries().iter().zip(&self.removed).filter(move |(_, flag)| **flag == removed);
        (entries(false).map(|(entry, _)| entry).collect(), entries(true).map(|(entry, _)| entry).collect())
    }
}

impl Change<'_> {
    /// What changes behind the short tag of `node`, if it bears one. `None` if the node must be written anew.
    fn inside(&self, node: &Node) -> Option<&Self> {
        let inner = match node.function.as_deref() {
            Some(function) => self.keys.get(function).filter(|_| self.keys.len() == 1)?,
            None => self,
        };
        (self.fate == Fate::Kept && inner.fate == Fate::Kept).then_some(inner)
    }
}

impl<'a> Splicer<'a> {
    /// A `cautious` splicer prefers a certain result to a handsome one: it writes no block scalars, and clears away
    /// the comments and tabs beside an edit whose meaning depends on what stands above them.
    pub fn new(source: Source<'a>, root: &'a Node, cautious: bool) -> Self {
        Self { source, root, style: Style::of(source, root, !cautious), cautious, splices: Vec::new() }
    }

    /// Makes `change`, which must pass through no alias, in a document whose value is `old`.
    pub fn apply(&mut self, old: &Value, change: &Change) -> Result<(), EditError> {
        self.change(self.root, Slot::Root, old, change)
    }

    fn change(&mut self, node: &Node, slot: Slot, old: &Value, change: &Change) -> Result<(), EditError> {
        let argument = node.function.as_deref().map_or(Some(old), |function| old.get(function));
        if let Some((inner, argument)) = change.inside(node).zip(argument)
            && self.change_inside(node, slot, argument, inner)?
        {
            return Ok(());
        }
        let new = change.result(old)?;
        if new != *old {
            self.replace(node, slot, &new);
        }
        Ok(())
    }

    /// Makes `change` without writing the node anew, or says that it cannot.
    fn change_inside(&mut self, node: &Node, slot: Slot, old: &Value, change: &Change) -> Result<bool, EditError> {
        if old.is_string() {
            return Ok(self.substitute(node, slot, &change.substitutions, &change.result(old)?));
        }
        let entries = node.entries();
        let last_of: HashMap<_, _> = entries.iter().enumerate().filter_map(|(n, e)| Some((e.name()?, n))).collect();
        let change_of = |(index, entry): (usize, &Entry)| match entry.name() {
            Some(name) => change.keys.get(name),
            None => change.items.get(&index),
        };
        let changes: Vec<_> = entries.iter().enumerate().map(change_of).collect();
        let removed = changes.iter().map(|change| change.is_some_and(|change| change.fate == Fate::Removed)).collect();
        let new_keys = change.new_keys(|key| last_of.contains_key(key))?.into_iter().map(|(key, new)| (Some(key), new));
        let added = new_keys.chain(change.appended.iter().map(|&item| (None, item.clone()))).collect();
        let membership = Membership { removed, added };
        let is_reshaped = !membership.added.is_empty() || membership.removed.contains(&true);
        if entries.is_empty() || is_reshaped && node.layout() == Some(Layout::Pair) {
            return Ok(false);
        }
        for (index, (entry, change)) in entries.iter().zip(changes).enumerate() {
            let value = match entry.name() {
                Some(name) => old.get(name).filter(|_| last_of.get(name) == Some(&index)),
                None => old.get(index),
            };
            if let (Some(change), Some(value)) = (change.filter(|change| change.fate != Fate::Removed), value) {
                self.change(&entry.node, Slot::within(node, entry), value, change)?;
            }
        }
        if is_reshaped {
            self.reshape(node, slot, &membership);
        }
        Ok(true)
    }

    fn reshape(&mut self, node: &Node, slot: Slot, membership: &Membership) {
        match node.layout() {
            Some(Layout::Block) => self.reshape_block(node, slot, membership),
            _ => self.reshape_flow(node, membership),
        }
    }

    fn put(&mut self, range: Range<usize>, text: impl Into<String>) {
        self.splices.push(Splice { range, text: text.into(), is_lines: false });
    }

    fn delete(&mut self, range: Range<usize>) {
        self.put(range, "");
    }

    /// Puts `lines`, indented to `column`, below the line that holds `at`.
    fn put_lines_below(&mut self, at: usize, column: usize, lines: &[String]) {
        if !lines.is_empty() {
            let start = self.source.next_line(at);
            let text = write::indented(column, lines).join(self.style.newline);
            self.splices.push(Splice { range: start..start, text, is_lines: true });
        }
    }

    /// YAML lets a tab indent a comment or an empty line only below an unquoted scalar, which may be gone.
    fn untab_below(&mut self, at: usize) {
        let below = self.source.lines_below(self.source.before(at).trim_end().len() + self.source.origin);
        for (start, line) in below.take_while(|(_, line)| is_blank(line) || is_comment(line)) {
            if line.trim_start_matches(' ').starts_with('\t') {
                self.delete(start..start + line.len() - line.trim_start_matches(BLANKS).len());
            }
        }
    }

    pub fn finish(mut self) -> String {
        if self.cautious {
            let ends: Vec<_> = self.splices.iter().map(|splice| splice.range.end).collect();
            ends.into_iter().for_each(|end| self.untab_below(end));
        }
        // The sort is stable, so at one offset an inner node's additions come before its parent's.
        self.splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
        let (source, newline) = (self.source, self.style.newline);
        let mut text = String::with_capacity(source.text.len());
        let mut copied = 0;
        for Splice { range, text: new, is_lines } in self.splices {
            text.push_str(source.slice(copied..range.start));
            if is_lines {
                if !text.ends_with(BREAKS) {
                    text.push_str(newline);
                }
                text.push_str(&new);
                if range.start < source.text.len() || source.text.ends_with(BREAKS) {
                    text.push_str(newline);
                }
            } else if range.start >= copied {
                // Otherwise it concerns text that a wider splice has taken away.
                text.push_str(&new);
            }
            copied = copied.max(range.end);
        }
        text.push_str(source.after(copied));
        // A `?` that has moved to the very start would be taken for a mangled byte order mark.
        if Source::new(&text).origin > source.origin { format!("{newline}{text}") } else { text }
    }
}
