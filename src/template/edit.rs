//! Edits, and what a batch of them means for a template's value.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Number, Value};

use super::read::MAX_DEPTH;
use super::{Path, Segment};

/// One change to a template.
///
/// All paths of a batch refer to the template before the batch. Of two edits that set or remove one path, the later
/// wins, and any edit inside a node that the batch sets or removes is dropped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Edit {
    /// Replaces a node, or adds a key and any maps above it. A whole number that replaces another is a string if the
    /// old one was, and only then.
    Set { path: Path, value: Value },
    /// Takes out a list item, or a key if it is there.
    Remove { path: Path },
    /// Adds to the end of a list, which is created if it is absent.
    Append { path: Path, value: Value },
    /// Substitutes every `from` in a string, which must hold one.
    Replace { path: Path, from: String, to: String },
}

impl Edit {
    /// Makes the node at `path` what it is in `model`, which may be absent.
    pub fn copied_from(model: &Value, path: Path) -> Self {
        match path.find(model) {
            Some(value) => Self::Set { path, value: value.clone() },
            None => Self::Remove { path },
        }
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Set { path, .. } | Self::Remove { path } | Self::Append { path, .. } | Self::Replace { path, .. } => {
                path
            }
        }
    }
}

/// Why a batch of edits cannot be made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EditError {
    pub path: Path,
    pub cause: String,
}

impl EditError {
    pub(super) fn new(path: &Path, cause: impl Into<String>) -> Self {
        Self { path: path.clone(), cause: cause.into() }
    }
}

impl fmt::Display for EditError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.segments() {
            [] => write!(f, "cannot edit the template: {}", self.cause),
            _ => write!(f, "cannot edit {}: {}", self.path, self.cause),
        }
    }
}

impl std::error::Error for EditError {}

/// The value that `edits` make of `root`.
pub fn apply_to_value(root: &Value, edits: &[Edit]) -> Result<Value, EditError> {
    NodeChange::gather(edits)?.result(root)
}

/// A batch of edits as a tree: what happens to one node, and below it.
#[derive(Default)]
pub(super) struct NodeChange<'a> {
    path: Path,
    /// The position in the batch of the first edit at or below this node, which orders new keys.
    rank: usize,
    pub fate: NodeFate<'a>,
    pub keys: BTreeMap<&'a str, NodeChange<'a>>,
    pub items: BTreeMap<usize, NodeChange<'a>>,
    pub appended: Vec<&'a Value>,
    pub substitutions: Vec<(&'a str, &'a str)>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum NodeFate<'a> {
    /// The node stays, and the other fields of its `NodeChange` say what happens inside it.
    #[default]
    Kept,
    Set(&'a Value),
    Removed,
}

impl<'a> NodeChange<'a> {
    pub fn gather(edits: &'a [Edit]) -> Result<Self, EditError> {
        let mut root = NodeChange::default();
        for (rank, edit) in edits.iter().enumerate() {
            if edit.path().segments().len() > 2 * MAX_DEPTH {
                return Err(EditError::new(edit.path(), "the path is deeper than any template"));
            }
            let change = edit.path().segments().iter().fold(&mut root, |parent, segment| {
                let new = || NodeChange { path: parent.path.join(segment.clone()), rank, ..NodeChange::default() };
                match segment {
                    Segment::Key(key) => parent.keys.entry(key).or_insert_with(new),
                    Segment::Index(index) => parent.items.entry(*index).or_insert_with(new),
                }
            });
            match edit {
                Edit::Set { value, .. } => change.fate = NodeFate::Set(value),
                Edit::Remove { .. } => change.fate = NodeFate::Removed,
                Edit::Append { value, .. } => change.appended.push(value),
                Edit::Replace { from, to, .. } => change.substitutions.push((from, to)),
            }
        }
        Ok(root)
    }

    fn error(&self, cause: impl Into<String>) -> EditError {
        EditError::new(&self.path, cause)
    }

    /// What becomes of a node that must remain.
    pub fn result(&self, old: &Value) -> Result<Value, EditError> {
        self.outcome(Some(old))?.ok_or_else(|| self.error("it cannot be removed"))
    }

    /// Fails as `result` would, without copying the maps on the way.
    pub fn check(&self, old: &Value) -> Result<(), EditError> {
        match self.passes_through(old) {
            Some(map) => self.keys.iter().try_for_each(|(key, change)| match map.get(*key) {
                Some(child) if change.fate == NodeFate::Kept => change.check(child),
                child => change.outcome(child).map(drop),
            }),
            None => self.result(old).map(drop),
        }
    }

    /// Whether `new` is the `result`, without copying what stays.
    pub fn gives(&self, old: &Value, new: &Value) -> bool {
        let Some((old, new)) = self.passes_through(old).zip(new.as_object()) else {
            return self.result(old).is_ok_and(|result| is_same(&result, new));
        };
        let agrees = |key: &str| match (self.keys.get(key), old.get(key), new.get(key)) {
            (None, Some(old), Some(new)) => is_same(old, new),
            (None, ..) => false,
            (Some(change), Some(old), Some(new)) if change.fate == NodeFate::Kept => change.gives(old, new),
            (Some(change), old, new) => change.outcome(old).is_ok_and(|outcome| outcome.as_ref() == new),
        };
        let named = self.keys.keys().copied().filter(|key| !old.contains_key(*key));
        old.keys().map(String::as_str).chain(named).all(agrees)
            && new.keys().all(|key| old.contains_key(key) || self.keys.contains_key(key.as_str()))
    }

    /// The map `old`, if the change only concerns its keys.
    fn passes_through<'v>(&self, old: &'v Value) -> Option<&'v Map<String, Value>> {
        let only_keys = self.items.is_empty() && self.appended.is_empty() && self.substitutions.is_empty();
        if self.fate == NodeFate::Kept && only_keys { old.as_object() } else { None }
    }

    /// What becomes of `old`, where `None` is an absent node.
    fn outcome(&self, old: Option<&Value>) -> Result<Option<Value>, EditError> {
        match self.fate {
            NodeFate::Set(new) => return Ok(Some(spelled_like(old, new))),
            NodeFate::Removed => return Ok(None),
            NodeFate::Kept => {}
        }
        let as_map = !self.keys.is_empty();
        let as_list = !self.items.is_empty() || !self.appended.is_empty();
        let as_string = !self.substitutions.is_empty();
        match (old, as_map, as_list, as_string) {
            (_, false, false, false) => Ok(old.cloned()),
            (Some(Value::Object(map)), true, false, false) => self.on_map(map).map(|map| Some(map.into())),
            (None | Some(Value::Null), true, false, false) => {
                let map = self.on_map(&Map::new())?;
                Ok(if map.is_empty() { old.cloned() } else { Some(map.into()) })
            }
            (Some(Value::Array(items)), false, true, false) => self.on_list(items).map(Some),
            (None | Some(Value::Null), false, true, false) => self.on_list(&[]).map(Some),
            (Some(Value::String(text)), false, false, true) => self.on_string(text).map(Some),
            (_, true, false, false) => Err(self.error("it is not a map")),
            (_, false, true, false) => Err(self.error("it is not a list")),
            (_, false, false, true) => Err(self.error("it is not a string")),
            _ => Err(self.error("the edits disagree on whether it is a map, a list or a string")),
        }
    }

    fn on_map(&self, old: &Map<String, Value>) -> Result<Map<String, Value>, EditError> {
        let mut map = Map::with_capacity(old.len());
        for (key, value) in old {
            let new = match self.keys.get(key.as_str()) {
                Some(change) => change.outcome(Some(value))?,
                None => Some(value.clone()),
            };
            if let Some(new) = new {
                map.insert(key.clone(), new);
            }
        }
        map.extend(self.new_keys(|key| old.contains_key(key))?.into_iter().map(|(key, new)| (key.to_owned(), new)));
        Ok(map)
    }

    /// The keys that the change adds to a map, in the order of the batch.
    pub fn new_keys(&self, exists: impl Fn(&str) -> bool) -> Result<Vec<(&'a str, Value)>, EditError> {
        let mut absent: Vec<_> = self.keys.iter().filter(|(key, _)| !exists(key)).collect();
        absent.sort_by_key(|(_, change)| change.rank);
        let mut added = Vec::new();
        for (key, change) in absent {
            if let Some(new) = change.outcome(None)? {
                added.push((*key, new));
            }
        }
        Ok(added)
    }

    fn on_list(&self, old: &[Value]) -> Result<Value, EditError> {
        if let Some((_, beyond)) = self.items.range(old.len()..).next() {
            return Err(beyond.error("the list has no such item"));
        }
        let kept = old.iter().enumerate().filter_map(|(index, item)| match self.items.get(&index) {
            Some(change) => change.outcome(Some(item)).transpose(),
            None => Some(Ok(item.clone())),
        });
        kept.chain(self.appended.iter().map(|&item| Ok(item.clone()))).collect()
    }

    fn on_string(&self, old: &str) -> Result<Value, EditError> {
        match self.substitutions.iter().find(|(from, _)| from.is_empty() || !old.contains(from)) {
            Some((from, _)) => Err(self.error(format!("it does not hold {from:?}"))),
            None => Ok(substitute(old, &self.substitutions).into()),
        }
    }
}

/// As `==` but faster: where two maps have their keys in the same order, no key is hashed.
fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Object(a), Value::Object(b)) if a.keys().eq(b.keys()) => {
            a.values().zip(b.values()).all(|(a, b)| is_same(a, b))
        }
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b)),
        _ => a == b,
    }
}

/// CloudFormation takes 8 and "8" for the same, so the author's choice between them stands.
fn spelled_like(old: Option<&Value>, new: &Value) -> Value {
    let whole = |text: &str| text.parse::<u32>().ok().filter(|number| number.to_string() == text);
    match (old, new) {
        (Some(Value::String(old)), Value::Number(new)) if whole(old).is_some() && new.is_u64() => {
            new.to_string().into()
        }
        (Some(Value::Number(old)), Value::String(text)) if old.is_u64() => {
            whole(text).map_or_else(|| new.clone(), |number| Number::from(number).into())
        }
        _ => new.clone(),
    }
}

/// Makes all substitutions at once, so that none sees another's result. The longest match wins, then the latest.
pub(super) fn substitute(mut text: &str, substitutions: &[(impl AsRef<str>, impl AsRef<str>)]) -> String {
    let mut result = String::with_capacity(text.len());
    loop {
        let matches = substitutions.iter().filter(|(from, _)| !from.as_ref().is_empty());
        let matches = matches.filter_map(|(from, to)| Some((text.strip_prefix(from.as_ref())?, to.as_ref())));
        if let Some((rest, to)) = matches.rev().min_by_key(|(rest, _)| rest.len()) {
            result.push_str(to);
            text = rest;
        } else {
            let mut chars = text.chars();
            let Some(c) = chars.next() else { return result };
            result.push(c);
            text = chars.as_str();
        }
    }
}
