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

pub use self::aliases::AliasSelection;
pub use self::style::Manner;
use self::style::Style;
use super::edit::{EditError, NodeChange, NodeFate};
use super::source::{BLANKS, BREAKS, SourceText, is_blank, is_comment};
use super::syntax::{Entry, Layout, Node};

pub struct Splicer<'a> {
    source: SourceText<'a>,
    root: &'a Node,
    style: Style<'a>,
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
    /// The written entries of `node` that stay.
    fn kept<'n>(&self, node: &'n Node) -> impl Iterator<Item = &'n Entry> {
        node.entries().iter().zip(&self.removed).filter(|(_, is_removed)| !**is_removed).map(|(entry, _)| entry)
    }

    fn first_removed<'n>(&self, node: &'n Node) -> Option<&'n Entry> {
        node.entries().get(self.removed.iter().position(|is_removed| *is_removed)?)
    }
}

impl NodeChange<'_> {
    /// What changes behind the short tag of `node`, if it bears one. `None` if the node must be written anew.
    fn inside(&self, node: &Node) -> Option<&Self> {
        let inner = match node.function.as_deref() {
            Some(function) if self.keys.len() == 1 => self.keys.get(function)?,
            Some(_) => return None,
            None => self,
        };
        if self.fate == NodeFate::Kept && inner.fate == NodeFate::Kept { Some(inner) } else { None }
    }
}

impl<'a> Splicer<'a> {
    pub fn new(source: SourceText<'a>, root: &'a Node, manner: Manner) -> Self {
        Self { source, root, style: Style::of(source, root, manner), splices: Vec::new() }
    }

    /// Makes `change`, which must pass through no alias, in a document whose value is `old`.
    pub fn apply(&mut self, old: &Value, change: &NodeChange) -> Result<(), EditError> {
        self.change(self.root, Slot::Root, old, change)
    }

    fn change(&mut self, node: &Node, slot: Slot, old: &Value, change: &NodeChange) -> Result<(), EditError> {
        let argument = node.function.as_deref().map_or(Some(old), |function| old.get(function));
        if let Some(inner) = change.inside(node)
            && let Some(argument) = argument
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

    /// Makes `change` without writing the node anew, if that is possible. Returns whether it was.
    fn change_inside(&mut self, node: &Node, slot: Slot, old: &Value, change: &NodeChange) -> Result<bool, EditError> {
        if old.is_string() {
            return Ok(self.substitute(node, slot, &change.substitutions, &change.result(old)?));
        }
        let entries = node.entries();
        let last_of: HashMap<_, _> =
            entries.iter().enumerate().filter_map(|(index, entry)| Some((entry.name()?, index))).collect();
        let change_of = |(index, entry): (usize, &Entry)| match entry.name() {
            Some(name) => change.keys.get(name),
            None => change.items.get(&index),
        };
        let changes: Vec<_> = entries.iter().enumerate().map(change_of).collect();
        let removed =
            changes.iter().map(|change| change.is_some_and(|change| change.fate == NodeFate::Removed)).collect();
        let new_keys = change.new_keys(|key| last_of.contains_key(key))?.into_iter().map(|(key, new)| (Some(key), new));
        let added = new_keys.chain(change.appended.iter().map(|&item| (None, item.clone()))).collect();
        let membership = Membership { removed, added };
        let is_reshaped = !membership.added.is_empty() || membership.removed.contains(&true);
        if entries.is_empty() || is_reshaped && node.layout() == Some(Layout::Pair) {
            return Ok(false);
        }
        for (index, (entry, change)) in entries.iter().zip(changes).enumerate() {
            let value = match entry.name() {
                Some(name) if last_of.get(name) == Some(&index) => old.get(name),
                // A later duplicate of the key has the value.
                Some(_) => None,
                None => old.get(index),
            };
            if let Some(change) = change
                && change.fate != NodeFate::Removed
                && let Some(value) = value
            {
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
        if self.style.manner == Manner::Cautious {
            let ends: Vec<_> = self.splices.iter().map(|splice| splice.range.end).collect();
            for end in ends {
                self.untab_below(end);
            }
        }
        // The sort is stable, so at one offset an inner node's additions come before its parent's.
        self.splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
        let source = self.source;
        let newline = self.style.newline;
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
                // Otherwise the splice concerns text that a wider splice has taken away.
                text.push_str(&new);
            }
            copied = copied.max(range.end);
        }
        text.push_str(source.after(copied));
        // A `?` that has moved to the very start would be taken for a mangled byte order mark.
        if SourceText::new(&text).origin > source.origin { format!("{newline}{text}") } else { text }
    }
}
