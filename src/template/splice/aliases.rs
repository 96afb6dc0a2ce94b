//! Writes aliases and merge keys out in place.

use std::collections::HashSet;

use super::{Membership, Slot, Splicer};
use crate::template::edit::{NodeChange, NodeFate};
use crate::template::source::{BLANKS, BREAKS};
use crate::template::syntax::{Key, Layout, Node, NodeKind};

/// Which aliases and merge keys to write out.
pub enum AliasSelection {
    All,
    /// Each set holds the offsets at which nodes start.
    Entangled {
        /// Anchored nodes whose value changes, so that their aliases can no longer stand for them.
        anchors: HashSet<usize>,
        /// Aliases with an edit inside, and maps with an edit of a merged key.
        users: HashSet<usize>,
    },
}

impl AliasSelection {
    /// The aliases and merge keys through which `change` would reach more or less than it names.
    pub fn entangled(root: &Node, change: &NodeChange) -> Self {
        let mut anchors = HashSet::new();
        let mut users = HashSet::new();
        let mut pending = vec![(root, change)];
        while let Some((node, change)) = pending.pop() {
            let Some(inner) = change.inside(node) else {
                node.walk(&mut |lost| {
                    if lost.anchor.is_some() {
                        anchors.insert(lost.start);
                    }
                });
                continue;
            };
            if node.anchor.is_some() {
                anchors.insert(node.start);
            }
            let needs_own_copy = |(key, change): (&&str, &NodeChange)| {
                node.collection().is_some_and(|map| map.merged.contains_key(*key))
                    && (change.fate == NodeFate::Removed
                        || !node.entries().iter().any(|entry| entry.name() == Some(key)))
            };
            if matches!(node.kind, NodeKind::Alias { .. }) || inner.keys.iter().any(needs_own_copy) {
                users.insert(node.start);
            }
            for (index, entry) in node.entries().iter().enumerate() {
                let change = entry.name().map_or(inner.items.get(&index), |name| inner.keys.get(name));
                if let Some(change) = change {
                    pending.push((&entry.node, change));
                }
            }
        }
        Self::Entangled { anchors, users }
    }

    fn has_alias(&self, node: &Node) -> bool {
        let NodeKind::Alias { target, .. } = &node.kind else { return false };
        match self {
            Self::All => true,
            Self::Entangled { anchors, users } => anchors.contains(target) || users.contains(&node.start),
        }
    }

    fn has_merges_of(&self, map: &Node) -> bool {
        map.entries().iter().filter(|entry| entry.key == Key::Merge).any(|merge| match self {
            Self::All => true,
            Self::Entangled { users, .. } => {
                let mut found = users.contains(&map.start);
                merge.node.walk(&mut |node| found |= self.has_alias(node));
                found
            }
        })
    }
}

impl Splicer<'_> {
    pub fn write_out(&mut self, selection: &AliasSelection) {
        self.write_out_below(self.root, Slot::Root, selection);
    }

    fn write_out_below(&mut self, node: &Node, slot: Slot, selection: &AliasSelection) {
        match &node.kind {
            NodeKind::Alias { value, .. } if selection.has_alias(node) => self.replace(node, slot, value),
            NodeKind::Collection(collection) => {
                for entry in collection.entries.iter().filter(|entry| entry.key != Key::Merge) {
                    self.write_out_below(&entry.node, Slot::within(node, entry), selection);
                }
                if !selection.has_merges_of(node) {
                    return;
                }
                if collection.layout == Layout::Pair {
                    return self.replace(node, slot, &collection.merged.clone().into());
                }
                let own: HashSet<_> = collection.entries.iter().filter_map(|entry| entry.name()).collect();
                let inherited = collection.merged.iter().filter(|(key, _)| !own.contains(key.as_str()));
                let membership = Membership {
                    removed: collection.entries.iter().map(|entry| entry.key == Key::Merge).collect(),
                    added: inherited.map(|(key, value)| (Some(key.as_str()), value.clone())).collect(),
                };
                self.reshape(node, slot, &membership);
            }
            _ => {}
        }
    }

    /// For a document that has no aliases left.
    pub fn remove_anchors(&mut self) {
        let source = self.source;
        self.root.walk(&mut |node| {
            let Some(anchor) = node.anchor.as_deref() else { return };
            let rest = source.after(anchor.end).trim_start_matches(BLANKS);
            if node.start == anchor.start && node.end == anchor.end {
                self.put(anchor.clone(), "null");
            } else if rest.starts_with(BREAKS) {
                self.delete(source.origin + source.before(anchor.start).trim_end_matches(BLANKS).len()..anchor.end);
            } else {
                self.delete(anchor.start..source.text.len() - rest.len());
            }
        });
    }
}
