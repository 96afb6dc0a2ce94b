//! Adds and removes the entries of a map or list in block style.

use super::write::indented;
use super::{Manner, Membership, Slot, Splicer};
use crate::template::source::{is_blank, is_comment, leading_spaces};
use crate::template::syntax::{Chomping, Entry, Key, Node};

impl Splicer<'_> {
    pub(super) fn reshape_block(&mut self, node: &Node, slot: Slot, membership: &Membership) {
        let column = self.source.column(node.body);
        let lines: Vec<_> = membership.added.iter().flat_map(|(key, new)| self.style.block_entry(*key, new)).collect();
        let kept: Vec<_> = membership.kept(node).collect();
        let Some(first_kept) = kept.first() else { return self.replace_entries(node, slot, column, &lines) };
        let mut scalar_above = None;
        for (entry, is_removed) in node.entries().iter().zip(&membership.removed) {
            if !is_removed {
                scalar_above = match self.style.manner {
                    Manner::Handsome => entry.node.final_block_scalar().map(|(_, chomping)| chomping),
                    // Removals inside the entry may leave it ending in a block scalar that it did not end in before.
                    Manner::Cautious => Some(Chomping::Keep),
                };
            } else if self.source.indentation(entry.start).is_some() {
                self.delete_lines(entry, column, scalar_above);
            }
        }
        // The first entry may share its line with the dash of the list around it.
        if let Some(first) = membership.first_removed(node)
            && self.source.indentation(first.start).is_none()
        {
            let mut between = self.source.lines_below(first.node.end).take_while(|(at, _)| *at < first_kept.start);
            let has_comment = between.any(|(_, line)| is_comment(line));
            self.delete(first.start..if has_comment { first.node.end } else { first_kept.start });
        }
        self.add_entries(&kept, column, &lines);
    }

    /// Writes `lines` in place of all the entries, or an empty collection if there are none.
    fn replace_entries(&mut self, node: &Node, slot: Slot, column: usize, lines: &[String]) {
        let Some((first, rest)) = node.entries().split_first() else { return };
        let empty = if first.key == Key::Item { "[]" } else { "{}" };
        match (lines.split_first(), slot) {
            (Some((head, below)), _) => {
                self.put(first.start..self.source.line_end(first.node.end), head);
                self.put_lines_below(first.node.end, column, below);
            }
            (None, Slot::Block(owner)) if self.source.indentation(first.start).is_some() => {
                let at = if node.start < node.body { node.properties_end } else { owner.indicator_end };
                self.put(at..at, format!(" {empty}"));
                self.delete_lines(first, column, None);
            }
            (None, _) => self.put(first.start..first.node.end, empty),
        }
        for entry in rest {
            self.delete_lines(entry, column, None);
        }
    }

    /// Deletes an entry's lines, and any below them that the block scalar above would otherwise take for its own.
    fn delete_lines(&mut self, entry: &Entry, column: usize, scalar_above: Option<Chomping>) {
        let is_deep = |line: &str| leading_spaces(line) > column || line.trim_start_matches(' ').starts_with('\t');
        let below = self.source.lines_below(entry.node.end);
        let swallowed = below
            .take_while(|(_, line)| scalar_above.is_some() && (is_blank(line) || is_comment(line) && is_deep(line)))
            .filter(|(_, line)| is_deep(line) || scalar_above == Some(Chomping::Keep));
        let last = swallowed.last().map_or(entry.node.end, |(start, _)| start);
        self.delete(self.source.line_start(entry.start)..self.source.next_line(last));
    }

    fn add_entries(&mut self, kept: &[&Entry], column: usize, lines: &[String]) {
        if lines.is_empty() {
            return;
        }
        let Some((last, earlier)) = kept.split_last() else { return };
        // A block scalar that ends the file without a line break would gain one from anything put below it.
        let open_scalar = last.node.final_block_scalar().filter(|(scalar, _)| scalar.end == self.source.text.len());
        match (open_scalar, earlier.last()) {
            (None | Some((_, Chomping::Strip)), _) => self.add_below(last, column, lines),
            (Some((scalar, _)), _) if last.key == Key::Item => {
                let header = self.source.after(scalar.body + 1).split(char::is_whitespace).next().unwrap_or_default();
                // The scalar is made to strip its final break: `-` takes the place of `+`, or is added.
                let after_sign = scalar.body + 1;
                match header.find('+') {
                    Some(plus) => self.put(after_sign + plus..after_sign + plus + 1, "-"),
                    None => self.put(after_sign..after_sign, "-"),
                }
                self.add_below(last, column, lines);
            }
            (Some(_), Some(previous)) => self.add_below(previous, column, lines),
            (Some(_), None) => {
                let newline = self.style.newline;
                let text = indented(column, lines).join(newline);
                self.put(last.start..last.start, format!("{}{newline}{}", text.trim_start(), " ".repeat(column)));
            }
        }
    }

    /// Adds `lines` after an entry and the comments indented under it.
    fn add_below(&mut self, entry: &Entry, column: usize, lines: &[String]) {
        let below = self.source.lines_below(entry.node.end).filter(|(_, line)| !is_blank(line));
        let own_comments = below.take_while(|(_, line)| is_comment(line) && leading_spaces(line) > column);
        self.put_lines_below(own_comments.last().map_or(entry.node.end, |(start, _)| start), column, lines);
    }
}
