//! Gives one node a new value.

use std::slice;

use serde_json::Value;

use super::write::{Lead, Written};
use super::{Slot, Splicer};
use crate::template::edit::substitute;
use crate::template::intrinsic::items;
use crate::template::read::{Scalars, read};
use crate::template::scalar::{Surroundings, can_be_plain, escape_double, escape_single};
use crate::template::source::BREAKS;
use crate::template::syntax::{Entry, Key, Layout, Node, Quoting};

impl Splicer<'_> {
    /// Writes `new` in place of the node, its tag included.
    pub(super) fn replace(&mut self, node: &Node, slot: Slot, new: &Value) {
        let quoting = node.quoting().unwrap_or(Quoting::Plain);
        match slot {
            Slot::Block(entry) => {
                let is_collection = new.is_array() || new.is_object();
                let written = if is_collection && node.layout() == Some(Layout::Flow) && !node.entries().is_empty() {
                    Written::inline(self.style.flow(new, quoting, None))
                } else {
                    let lead = if entry.key == Key::Item { Lead::Dash } else { Lead::Key };
                    self.style.block(new, lead, quoting)
                };
                self.replace_in_block(entry, written);
            }
            Slot::Flow(entry) => {
                let was_one_line = !node.entries().is_empty() && !self.spans_lines(node.start, node.end);
                let margin = if was_one_line { None } else { self.source.indentation(entry.start) };
                let lead = match self.source.slice(entry.start..node.start) {
                    key if entry.key == Key::Item || key.ends_with(char::is_whitespace) => "",
                    key if !key.ends_with(':') => ": ",
                    key if key.ends_with("\":") && self.style.json.is_some() => "",
                    _ => " ",
                };
                self.put(node.start..node.end, lead.to_owned() + &self.style.flow(new, quoting, margin));
            }
            Slot::Root => self.put(node.start..node.end, self.style.flow(new, quoting, Some(""))),
        }
        // A comment may touch a quote or bracket, but would become part of an unquoted value.
        if self.source.after(node.end).starts_with('#') {
            self.put(node.end..node.end, " ");
        }
    }

    fn replace_in_block(&mut self, entry: &Entry, written: Written) {
        let node = &entry.node;
        let from = entry.indicator_end;
        let Written { head, lines } = written;
        let gap = self.source.slice(from..node.start);
        let stays_put = match node.layout() {
            _ if gap.is_empty() || head.is_empty() => false,
            _ if !gap.contains(BREAKS) => entry.key != Key::Item || lines.is_empty(),
            Some(Layout::Block) => false,
            _ => lines.is_empty() && self.source.column(node.start) > self.source.column(entry.start),
        };
        let spaced = if head.is_empty() { String::new() } else { format!(" {head}") };
        if stays_put {
            self.put(node.start..node.end, head);
        } else if gap.contains('#') {
            self.put(from..from, spaced);
            self.delete(from + gap.trim_end().len()..node.end);
        } else {
            self.put(from..node.end, spaced);
        }
        self.put_lines_below(node.end, self.source.column(entry.start), &lines);
    }

    /// Substitutes within a string as it is written, if the result reads as `new`. Returns whether it does.
    pub(super) fn substitute(&mut self, node: &Node, slot: Slot, pairs: &[(&str, &str)], new: &Value) -> bool {
        let (inside, escape): (_, fn(&str) -> String) = match node.quoting() {
            Some(Quoting::Plain) => (node.body..node.end, str::to_owned),
            Some(Quoting::Single) => (node.body + 1..node.end - 1, escape_single),
            Some(Quoting::Double) => (node.body + 1..node.end - 1, escape_double),
            Some(Quoting::Block(_)) => (self.source.line_end(node.body)..node.end, str::to_owned),
            None => return false,
        };
        let pairs: Vec<_> = pairs.iter().map(|(from, to)| (escape(from), escape(to))).collect();
        let text = substitute(self.source.slice(inside.clone()), &pairs);
        let open = self.source.slice(node.body..inside.start);
        let close = self.source.slice(inside.end..node.end);
        let scalar = format!("{open}{text}{close}");
        // The scalar alone, as the only item of a list with the same surroundings.
        let trial = match slot {
            Slot::Block(entry) => {
                let line_break = self.source.slice(node.end..self.source.next_line(node.end));
                let line_break = if line_break.ends_with(BREAKS) { self.style.newline } else { "" };
                format!("{}- {scalar}{line_break}", " ".repeat(self.source.column(entry.start)))
            }
            Slot::Flow(_) | Slot::Root => format!("[{scalar}]"),
        };
        // Readers differ on unquoted text that starts with a sign, or that YAML 1.2 takes for a number.
        let needs_quotes =
            open.is_empty() && !self.spans_lines(node.body, node.end) && !can_be_plain(&text, Surroundings::Block);
        let reads_right =
            !needs_quotes && read(&trial, Scalars::Typed).is_ok_and(|list| items(&list.value) == slice::from_ref(new));
        if reads_right {
            self.put(inside, text);
        }
        reads_right
    }

    fn spans_lines(&self, start: usize, end: usize) -> bool {
        self.source.slice(start..end).contains(BREAKS)
    }
}
