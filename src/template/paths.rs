//! Where a node stands in a template.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A key of a map or a position in a list.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Segment {
    Key(String),
    Index(usize),
}

impl From<&str> for Segment {
    fn from(key: &str) -> Self {
        Self::Key(key.to_owned())
    }
}

impl From<&String> for Segment {
    fn from(key: &String) -> Self {
        Self::Key(key.clone())
    }
}

impl From<String> for Segment {
    fn from(key: String) -> Self {
        Self::Key(key)
    }
}

impl From<usize> for Segment {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

/// The keys and list positions that lead from the top of a template to a node, with intrinsics in their long form.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Path(Vec<Segment>);

/// Builds a [`Path`]: `path!["Resources", id, "DependsOn", 0]`.
macro_rules! path_of {
    ($($segment:expr),* $(,)?) => {
        $crate::template::Path::from(vec![$($crate::template::Segment::from($segment)),*])
    };
}
// Defined under another name, since a plain `use path` would also mean the built-in attribute.
pub(crate) use path_of as path;

impl From<Vec<Segment>> for Path {
    fn from(segments: Vec<Segment>) -> Self {
        Self(segments)
    }
}

impl Path {
    pub fn join(&self, segment: impl Into<Segment>) -> Path {
        Path(self.0.iter().cloned().chain([segment.into()]).collect())
    }

    pub fn extended(&self, rest: &Path) -> Path {
        Path([self.segments(), rest.segments()].concat())
    }

    pub fn starts_with(&self, prefix: &Path) -> bool {
        self.0.starts_with(&prefix.0)
    }

    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    /// The segment at `position`, if it is a key.
    pub fn key(&self, position: usize) -> Option<&str> {
        match self.0.get(position)? {
            Segment::Key(key) => Some(key),
            Segment::Index(_) => None,
        }
    }

    pub fn parent(&self) -> Option<Path> {
        self.0.split_last().map(|(_, parent)| Path(parent.to_vec()))
    }

    pub fn find<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |node, segment| match segment {
            Segment::Key(key) => node.get(key),
            Segment::Index(index) => node.get(index),
        })
    }

    /// Runs `visit` with this path one segment longer, so that a walk need not copy the path at every node.
    pub(super) fn descend<T>(&mut self, segment: impl Into<Segment>, visit: impl FnOnce(&mut Path) -> T) -> T {
        self.0.push(segment.into());
        let result = visit(self);
        self.0.pop();
        result
    }

    /// Runs `visit` on each `wanted` child of `node`, the value at this path. No path is built for the others.
    pub fn each_child<'a>(
        &mut self,
        node: &'a Value,
        wanted: impl Fn(&Value) -> bool,
        mut visit: impl FnMut(&mut Path, &'a Value),
    ) {
        for (key, child) in node.as_object().into_iter().flatten().filter(|(_, child)| wanted(child)) {
            self.descend(key, |path| visit(path, child));
        }
        for (index, child) in node.as_array().into_iter().flatten().enumerate().filter(|(_, child)| wanted(child)) {
            self.descend(index, |path| visit(path, child));
        }
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(position, segment)| match segment {
            Segment::Key(key) if position == 0 => write!(f, "{key}"),
            Segment::Key(key) => write!(f, ".{key}"),
            Segment::Index(index) => write!(f, "[{index}]"),
        })
    }
}
