//! A template: its text, its value, and the way from one edited text to the next.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::edit::{Edit, EditError, NodeChange};
use super::read::{ParseError, ReadText, Scalars, read};
use super::source::SourceText;
use super::splice::{AliasSelection, Manner, Splicer};
use super::syntax::{Entry, Format, Key, Node, NodeKind};
use super::{Path, Segment, differences};

/// A template's text with its meaning. Cheap to clone.
#[derive(Clone)]
pub struct Template(Arc<Parsed>);

struct Parsed {
    text: String,
    format: Format,
    root: Node,
    value: Value,
    line_breaks: OnceLock<Vec<usize>>,
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Template").field(&self.text()).finish()
    }
}

impl Template {
    pub fn parse(text: &str) -> Result<Template, ParseError> {
        let template = Self::parse_document(text)?;
        if !template.value().is_object() || template.0.root.function.is_some() {
            let cause = "a template is a map of sections such as `Resources`, and this is not one";
            return Err(ParseError::at(template.source(), template.0.root.start, cause));
        }
        Ok(template)
    }

    /// Reads any JSON or YAML document, such as a parameters file, so that it can be edited in the same way.
    pub fn parse_document(text: &str) -> Result<Template, ParseError> {
        let ReadText { format, root, value } = read(text, Scalars::Typed)?;
        Ok(Self(Arc::new(Parsed { text: text.to_owned(), format, root, value, line_breaks: OnceLock::new() })))
    }

    /// The value with each number and boolean as the text that is written for it.
    pub fn as_written(&self) -> Result<Value, ParseError> {
        Ok(read(self.text(), Scalars::AsWritten)?.value)
    }

    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// In long form (`!Ref X` is `{"Ref": "X"}`), with aliases written out and the last of any duplicate keys.
    pub fn value(&self) -> &Value {
        &self.0.value
    }

    pub fn format(&self) -> Format {
        self.0.format
    }

    pub fn get(&self, path: &Path) -> Option<&Value> {
        path.find(self.value())
    }

    /// Each resource's logical id and definition.
    pub fn resources(&self) -> impl Iterator<Item = (&str, &Value)> {
        let resources = self.value().get("Resources").and_then(Value::as_object);
        resources.into_iter().flatten().map(|(id, resource)| (id.as_str(), resource))
    }

    /// The line, counted from 1, of the deepest node on `path` that is written. `None` if not even the first is.
    pub fn line(&self, path: &Path) -> Option<usize> {
        let mut node = &self.0.root;
        let mut found = if path.segments().is_empty() { Some(node.start) } else { None };
        let mut segments = path.segments().iter();
        loop {
            if let Some(function) = &node.function
                && segments.next() != Some(&Segment::from(&**function))
            {
                break;
            }
            let entry = match segments.next() {
                Some(Segment::Key(key)) => node.entries().iter().rfind(|entry| entry.name() == Some(key)),
                Some(Segment::Index(index)) => node.entries().get(*index).filter(|entry| entry.key == Key::Item),
                None => None,
            };
            let Some(entry) = entry else { break };
            node = &entry.node;
            found = Some(entry.start);
        }
        let breaks = self.0.line_breaks.get_or_init(|| self.source().line_breaks());
        found.map(|at| 1 + breaks.partition_point(|&offset| offset < at))
    }

    /// Where the values at `keys` are written: under each duplicate key, and for an alias at its anchor.
    pub(super) fn spans(&self, keys: &[&str]) -> Vec<Range<usize>> {
        let mut nodes = vec![&self.0.root];
        for key in keys {
            let entries = nodes.into_iter().flat_map(|node| self.entries_behind(node));
            nodes = entries.filter(|entry| entry.name() == Some(key)).map(|entry| &entry.node).collect();
        }
        nodes.into_iter().map(|node| self.anchored(node)).map(|node| node.body..node.end).collect()
    }

    /// The entries of a map, with those that it merges.
    fn entries_behind<'a>(&'a self, node: &'a Node) -> Vec<&'a Entry> {
        let mut found = Vec::new();
        for entry in self.anchored(node).entries() {
            match entry.key {
                Key::Name(_) => found.push(entry),
                Key::Merge | Key::Item => found.extend(self.entries_behind(&entry.node)),
            }
        }
        found
    }

    /// The node that an alias stands for. Any other node stands for itself.
    fn anchored<'a>(&'a self, node: &'a Node) -> &'a Node {
        let NodeKind::Alias { target, .. } = node.kind else { return node };
        let mut found = &self.0.root;
        while found.start != target || found.anchor.is_none() {
            let Some(inner) = found.entries().iter().rfind(|entry| entry.node.start <= target) else { return node };
            found = &inner.node;
        }
        found
    }

    /// Whether the text has aliases or merge keys, which CloudFormation refuses.
    pub fn has_aliases(&self) -> bool {
        if !self.text().contains('&') && !self.text().contains("<<") {
            return false;
        }
        let mut found = false;
        self.0.root.walk(&mut |node| {
            found |= matches!(node.kind, NodeKind::Alias { .. }) || node.entries().iter().any(|e| e.key == Key::Merge);
        });
        found
    }

    /// The same template with its aliases and merge keys written out in place, and their anchors gone.
    pub fn without_aliases(&self) -> Result<Template, EditError> {
        if !self.has_aliases() {
            return Ok(self.clone());
        }
        let written_out = self.write_out(&AliasSelection::All)?;
        written_out.spliced(&NodeChange::default(), |splicer| {
            splicer.remove_anchors();
            Ok(())
        })
    }

    /// Makes `edits` in the text and keeps every other byte. See [`Edit`] for how a batch is read.
    pub fn apply(&self, edits: &[Edit]) -> Result<Template, EditError> {
        if edits.is_empty() {
            return Ok(self.clone());
        }
        let change = NodeChange::gather(edits)?;
        change.check(self.value())?;
        let unshared = if self.has_aliases() {
            let entangled = AliasSelection::entangled(&self.0.root, &change);
            self.write_out(&entangled).or_else(|_| self.write_out(&AliasSelection::All))?
        } else {
            self.clone()
        };
        unshared.spliced(&change, |splicer| splicer.apply(self.value(), &change))
    }

    fn write_out(&self, selection: &AliasSelection) -> Result<Template, EditError> {
        self.spliced(&NodeChange::default(), |splicer| {
            splicer.write_out(selection);
            Ok(())
        })
    }

    /// The text after `splice`, provided that it reads back as what `change` makes of this value.
    fn spliced(
        &self,
        change: &NodeChange,
        splice: impl Fn(&mut Splicer) -> Result<(), EditError>,
    ) -> Result<Template, EditError> {
        let attempt = |manner| {
            let mut splicer = Splicer::new(self.source(), &self.0.root, manner);
            splice(&mut splicer)?;
            let edited = Self::parse_document(&splicer.finish()).map_err(|error| {
                EditError::new(&Path::default(), format!("the edited text would not be readable ({error})"))
            })?;
            if change.gives(self.value(), edited.value()) {
                return Ok(edited);
            }
            let path =
                differences(edited.value(), &change.result(self.value())?).into_iter().next().unwrap_or_default();
            Err(EditError::new(&path, "the edited text would not mean what it should; write this part more plainly"))
        };
        attempt(Manner::Handsome).or_else(|_| attempt(Manner::Cautious))
    }

    fn source(&self) -> SourceText<'_> {
        SourceText::new(self.text())
    }
}
