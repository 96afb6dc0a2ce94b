//! Adds and removes the entries of a map or list in braces or brackets, which covers JSON.

use super::{Membership, Splicer};
use crate::template::source::is_comment;
use crate::template::syntax::{Entry, Node};

impl Splicer<'_> {
    pub(super) fn reshape_flow(&mut self, node: &Node, membership: &Membership) {
        let entries = node.entries();
        let (Some(first), Some(last)) = (entries.first(), entries.last()) else { return };
        let margin = self.source.indentation(last.start);
        let separator = self.style.separator(margin);
        let added: Vec<_> =
            membership.added.iter().map(|(key, new)| self.style.flow_entry(*key, new, margin)).collect();
        let added = added.join(&separator);
        let last_kept = membership.kept(node).last();
        // With nothing kept, the first entry makes room for the new ones and the rest are removed behind it.
        let pivot = last_kept.unwrap_or(first);
        // A tag or key with no value needs a blank between it and whatever comes to follow it.
        let last_word =
            self.source.slice(pivot.start..pivot.node.end).rsplit([' ', '\n', '[', ',']).next().unwrap_or_default();
        if last_kept.is_some() && (last_word.starts_with('!') || last_word.ends_with(':')) {
            self.put(pivot.node.end..pivot.node.end, " ");
        }
        for (pair, flags) in entries.windows(2).zip(membership.removed.windows(2)) {
            match (pair, flags) {
                ([left, right], [true, _]) if left.start < pivot.start => self.delete_with_comma(left, left, right),
                ([left, right], _) if left.start >= pivot.start => self.delete_with_comma(right, left, right),
                _ => {}
            }
        }
        let end = pivot.node.end;
        match last_kept {
            None if added.is_empty() => self.empty_out(node, first, last),
            None => self.put(first.start..end, added),
            Some(_) if added.is_empty() => {}
            Some(_) => match margin {
                // A comment beside the last entry stays on that entry's line.
                Some(margin) if pivot.start == last.start && is_comment(self.source.after(end)) => {
                    self.put(end..end, ",");
                    self.put_lines_below(end, 0, &[format!("{margin}{added}")]);
                }
                _ => self.put(end..end, separator + &added),
            },
        }
    }

    /// Deletes `entry`, which is `left` or `right`, and all between the two but comments.
    fn delete_with_comma(&mut self, entry: &Entry, left: &Entry, right: &Entry) {
        let gap = left.node.end..right.start;
        self.delete(entry.start..entry.node.end);
        if self.source.slice(gap.clone()).contains('#') {
            self.delete_comma_after(left);
        } else {
            self.delete(gap);
        }
    }

    fn delete_comma_after(&mut self, entry: &Entry) {
        if let Some(end) = self.source.past(',', entry.node.end) {
            self.delete(end - 1..end);
        }
    }

    /// Deletes the first entry, which is the only one left, and the white space within the brackets.
    fn empty_out(&mut self, node: &Node, first: &Entry, last: &Entry) {
        self.delete(first.start..first.node.end);
        self.delete_comma_after(last);
        let padding = [node.body + 1..first.start, last.node.end..node.end - 1];
        if !padding.iter().any(|range| self.source.slice(range.clone()).contains('#')) {
            for range in padding {
                self.delete(range);
            }
        }
    }
}
