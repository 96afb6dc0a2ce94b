//! Finds what refers to a resource or parameter.

use std::collections::BTreeSet;

use serde_json::Value;

use super::intrinsic::{LOOP_PREFIX, SubPart, as_call, dotted, items, split_attribute, sub_arguments, sub_parts};
use super::paths::path;
use super::{Path, scalar_text};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    /// The Ref or GetAtt, the string of the Sub, or the name under DependsOn.
    pub path: Path,
    /// A logical id or a parameter's name.
    pub target: String,
    /// `None` for a GetAtt only if a function computes the attribute's name.
    pub attribute: Option<String>,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    Ref,
    GetAtt,
    Sub,
    DependsOn,
}

/// Every reference in the template, in any section and any branch, whether or not its target is declared.
/// Pseudo parameters and the variables of a Sub or a loop are none. A Sub that repeats a name gives it once.
pub fn references(root: &Value) -> Vec<Reference> {
    let mut finder = Finder::default();
    finder.visit(&mut Path::default(), root);
    finder.found
}

/// The parameters of the template `root` that `node` depends on, directly or through conditions.
pub fn parameters_behind(root: &Value, node: &Value) -> BTreeSet<String> {
    let parameters = declarations_behind(root, node).into_iter().filter(|path| path.key(0) == Some("Parameters"));
    parameters.filter_map(|path| path.key(1).map(str::to_owned)).collect()
}

/// Where `root` declares the parameters, conditions and maps that `node` depends on.
pub fn declarations_behind(root: &Value, node: &Value) -> BTreeSet<Path> {
    let declared = |section: &str, name: &str| root.get(section)?.get(name);
    let mut finder = Finder::default();
    finder.visit(&mut Path::default(), node);
    let mut seen = BTreeSet::new();
    while let Some(name) = finder.conditions.pop() {
        if let Some(condition) = declared("Conditions", name)
            && seen.insert(name)
        {
            finder.visit(&mut Path::default(), condition);
        }
    }
    let maps = root["Mappings"].as_object().into_iter().flatten().map(|(name, _)| name);
    let maps = maps.filter(|name| finder.maps.iter().any(|used| used.as_str().is_none_or(|used| used == *name)));
    let parameters =
        finder.found.iter().map(|found| &found.target).filter(|name| declared("Parameters", name).is_some());
    let conditions = seen.into_iter().map(|name| path!["Conditions", name]);
    conditions
        .chain(maps.map(|name| path!["Mappings", name]))
        .chain(parameters.map(|name| path!["Parameters", name]))
        .collect()
}

#[derive(Default)]
struct Finder<'a> {
    found: Vec<Reference>,
    conditions: Vec<&'a str>,
    /// The first argument of each `Fn::FindInMap`. A computed argument may name any map.
    maps: Vec<&'a Value>,
    /// The identifiers of the loops around the node being visited.
    identifiers: Vec<&'a str>,
}

impl<'a> Finder<'a> {
    fn visit(&mut self, path: &mut Path, node: &'a Value) {
        match as_call(node) {
            Some(("Ref", name)) => self.add_name(path, name, Form::Ref),
            Some(("Fn::GetAtt", argument)) => {
                if let Some(name) = dotted(argument).or_else(|| dotted(argument.get(0)?)) {
                    self.add(path, split_attribute(&name), Form::GetAtt);
                }
            }
            Some(("Fn::Sub", argument)) => self.sub(path, argument),
            Some(("Fn::FindInMap", argument)) => self.maps.extend(argument.get(0)),
            Some(("Fn::If", argument)) => self.conditions.extend(argument.get(0).and_then(Value::as_str)),
            _ => {
                let mut entries = node.as_object().into_iter().flatten();
                if let Some((_, Value::String(name))) = entries.find(|(key, _)| *key == "Condition") {
                    self.conditions.push(name);
                }
            }
        }
        if is_resource(path)
            && let Some(names) = node.get("DependsOn")
        {
            path.descend("DependsOn", |path| {
                self.add_name(path, names, Form::DependsOn);
                path.each_child(names, |_| true, |path, name| self.add_name(path, name, Form::DependsOn));
            });
        }
        let around = self.identifiers.len();
        if let [Value::String(identifier), _, _] = items(node)
            && path.key(path.segments().len().saturating_sub(1)).is_some_and(|key| key.starts_with(LOOP_PREFIX))
        {
            self.identifiers.push(identifier);
        }
        path.each_child(node, |child| child.is_object() || child.is_array(), |path, child| self.visit(path, child));
        self.identifiers.truncate(around);
    }

    fn sub(&mut self, path: &Path, argument: &Value) {
        let (Value::String(text), variables) = sub_arguments(argument) else { return };
        let path = if argument.is_array() { path.join("Fn::Sub").join(0) } else { path.join("Fn::Sub") };
        let mut seen = BTreeSet::new();
        for part in sub_parts(text) {
            if let SubPart::Variable { name, .. } = part
                && !variables.is_some_and(|own| own.contains_key(name))
                && seen.insert(name)
            {
                self.add(&path, split_attribute(name), Form::Sub);
            }
        }
    }

    fn add_name(&mut self, path: &Path, name: &Value, form: Form) {
        // YAML reads a logical id of digits as a number.
        if let Some(name) = scalar_text(name) {
            self.add(path, (&name, None), form);
        }
    }

    fn add(&mut self, path: &Path, (target, attribute): (&str, Option<&str>), form: Form) {
        let is_identifier = matches!(form, Form::Ref | Form::Sub) && self.identifiers.contains(&target);
        if !target.is_empty() && !target.starts_with("AWS::") && !is_identifier {
            let attribute = attribute.map(str::to_owned);
            self.found.push(Reference { path: path.clone(), target: target.to_owned(), attribute, form });
        }
    }
}

/// Whether `path` is a resource: a key of `Resources`, or of the body of a loop there.
fn is_resource(path: &Path) -> bool {
    let length = path.segments().len();
    let is_loop = |position| path.key(position).is_some_and(|key| key.starts_with(LOOP_PREFIX));
    path.key(0) == Some("Resources") && length.is_multiple_of(2) && (1..length - 1).step_by(2).all(is_loop)
}
