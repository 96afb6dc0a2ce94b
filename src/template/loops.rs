//! Writes out the `Fn::ForEach` loops of the LanguageExtensions transform.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::document::Template;
use super::edit::{Edit, substitute};
use super::intrinsic::{LOOP_PREFIX, as_call, call, items, sub_arguments};
use super::read::{MAX_BYTES, MAX_NODES};
use super::{Scope, scalar_text};
use crate::problem::{Code, Problem};
use crate::template::path;

/// The template with each loop written out. `None` if a collection is unknown, a loop is malformed or gives a key
/// twice, or the result is beyond the limits of a template.
pub fn expand_loops(root: &Value, scope: &Scope) -> Option<Value> {
    Expander::new(root, scope).expand(root)
}

struct Expander<'a> {
    root: &'a Value,
    scope: &'a Scope,
    /// Each identifier with its present item, the outermost loop first.
    bindings: Vec<(&'a str, String)>,
    nodes_left: usize,
    bytes_left: usize,
}

impl<'a> Expander<'a> {
    fn new(root: &'a Value, scope: &'a Scope) -> Self {
        Self { root, scope, bindings: Vec::new(), nodes_left: MAX_NODES, bytes_left: MAX_BYTES }
    }

    fn expand(&mut self, node: &'a Value) -> Option<Value> {
        self.spend(node.as_str().map_or(0, str::len))?;
        match (node, as_call(node)) {
            (_, Some((function, argument))) if !self.bindings.is_empty() => self.call(function, argument),
            (Value::Object(map), _) => {
                let mut expanded = Map::new();
                self.expand_into(&mut expanded, map)?;
                Some(expanded.into())
            }
            (Value::Array(items), _) => items.iter().map(|item| self.expand(item)).collect(),
            _ => Some(node.clone()),
        }
    }

    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.nodes_left = self.nodes_left.checked_sub(1)?;
        self.bytes_left = self.bytes_left.checked_sub(bytes)?;
        Some(())
    }

    fn expand_into(&mut self, expanded: &mut Map<String, Value>, map: &'a Map<String, Value>) -> Option<()> {
        for (key, child) in map {
            if key.starts_with(LOOP_PREFIX) {
                self.repeat(expanded, child)?;
                continue;
            }
            let is_name = matches!(key.as_str(), "DependsOn" | "Condition") && !self.bindings.is_empty();
            let value = if is_name { self.names(child)? } else { self.expand(child)? };
            if expanded.insert(self.fill(key, None)?, value).is_some() {
                return None;
            }
        }
        Some(())
    }

    fn repeat(&mut self, expanded: &mut Map<String, Value>, definition: &'a Value) -> Option<()> {
        let [Value::String(identifier), collection, Value::Object(body)] = items(definition) else { return None };
        let collection = self.expand(collection)?;
        for item in self.scope.eval(self.root, &collection)?.as_array()? {
            self.spend(0)?;
            self.bindings.push((identifier, scalar_text(item)?));
            self.expand_into(expanded, body)?;
            self.bindings.pop();
        }
        Some(())
    }

    fn call(&mut self, function: &str, argument: &'a Value) -> Option<Value> {
        let bound = self.bindings.iter().rfind(|(identifier, _)| argument.as_str() == Some(identifier));
        if function == "Ref"
            && let Some((_, item)) = bound
        {
            let item = item.clone();
            self.spend(item.len())?;
            return Some(item.into());
        }
        let mut expanded =
            if matches!(function, "Ref" | "Fn::GetAtt") { self.names(argument)? } else { self.expand(argument)? };
        if function == "Fn::Sub"
            && let (Value::String(text), variables) = sub_arguments(argument)
        {
            let filled = self.fill(text, variables)?.into();
            if expanded.is_array() {
                *expanded.get_mut(0)? = filled;
            } else {
                expanded = filled;
            }
        }
        Some(call(function, expanded))
    }

    /// Expands a name or a list of names, each to a plain string where it can be worked out.
    fn names(&mut self, node: &'a Value) -> Option<Value> {
        match node {
            Value::String(name) => self.fill(name, None).map(Value::from),
            Value::Array(names) => names.iter().map(|name| self.names(name)).collect(),
            _ => {
                let expanded = self.expand(node)?;
                if as_call(&expanded).is_some()
                    && let Some(name) = self.scope.text(self.root, &expanded)
                {
                    return Some(name.into());
                }
                Some(expanded)
            }
        }
    }

    /// Puts the present items in `text`: `${Name}` as it is, `&{Name}` with only its letters and digits.
    fn fill(&mut self, text: &str, shadowing: Option<&Map<String, Value>>) -> Option<String> {
        let visible = self.bindings.iter().filter(|(name, _)| !shadowing.is_some_and(|own| own.contains_key(*name)));
        let pairs: Vec<_> = visible
            .flat_map(|(name, item)| {
                let bare = item.chars().filter(char::is_ascii_alphanumeric).collect();
                [(format!("${{{name}}}"), item.clone()), (format!("&{{{name}}}"), bare)]
            })
            .collect();
        self.spend(pairs.iter().map(|(from, to)| text.matches(from).count().saturating_mul(to.len())).sum())?;
        Some(substitute(text, &pairs))
    }
}

/// The edits that write out each loop of `Resources` which generates one of `logical_ids`.
pub fn writing_out(root: &Value, scope: &Scope, logical_ids: &BTreeSet<String>) -> Vec<Edit> {
    let mut edits = Vec::new();
    let resources = root["Resources"].as_object().into_iter().flatten();
    for (key, definition) in resources.filter(|(key, _)| key.starts_with(LOOP_PREFIX)) {
        let mut generated = Map::new();
        let is_expanded = Expander::new(root, scope).repeat(&mut generated, definition).is_some();
        if is_expanded && generated.keys().any(|id| logical_ids.contains(id)) {
            edits.push(Edit::Remove { path: path!["Resources", key] });
            edits.extend(generated.into_iter().map(|(id, value)| Edit::Set { path: path!["Resources", id], value }));
        }
    }
    edits
}

/// `template` with the edits of [`writing_out`].
pub fn with_loops_written_out(
    template: &Template,
    scope: &Scope,
    logical_ids: &BTreeSet<String>,
) -> Result<Template, Problem> {
    template.apply(&writing_out(template.value(), scope, logical_ids)).map_err(|error| {
        Problem::new(Code::BadTemplate, "the template's loop cannot be written out").detail(error.to_string())
    })
}
