//! Replaces references by the literals that they stand for.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::edit::substitute;
use super::intrinsic::{SubPart, items, split_attribute, sub_parts};
use super::{Edit, Form, Path, Reference, scalar_text};

/// The edits that put each literal in the place of its reference. A DependsOn entry is removed instead.
pub fn freeze(root: &Value, literals: &[(Reference, Value)]) -> Vec<Edit> {
    let mut edits = Vec::new();
    let mut subs: BTreeMap<&Path, Literals> = BTreeMap::new();
    let mut dependencies: BTreeMap<Path, BTreeSet<&Path>> = BTreeMap::new();
    for (reference, literal) in literals {
        let Reference { path, target, attribute, form } = reference;
        match form {
            Form::Ref | Form::GetAtt => edits.push(Edit::Set { path: path.clone(), value: literal.clone() }),
            Form::Sub => {
                subs.entry(path).or_default().insert((target, attribute.as_deref()), as_text(literal));
            }
            Form::DependsOn => match path.parent().filter(|list| list.find(root).is_some_and(Value::is_array)) {
                Some(list) => {
                    dependencies.entry(list).or_default().insert(path);
                }
                None => edits.push(Edit::Remove { path: path.clone() }),
            },
        }
    }
    for (path, literals) in subs {
        let text = path.find(root).and_then(Value::as_str).unwrap_or_default();
        let substitutions = substitutions(text, &literals).into_iter();
        edits.extend(substitutions.map(|(from, to)| Edit::Replace { path: path.clone(), from: from.to_owned(), to }));
    }
    for (list, removed) in dependencies {
        if list.find(root).is_some_and(|names| items(names).len() == removed.len()) {
            edits.push(Edit::Remove { path: list });
        } else {
            edits.extend(removed.into_iter().map(|path| Edit::Remove { path: path.clone() }));
        }
    }
    edits
}

/// The text for each target and attribute.
type Literals<'a> = BTreeMap<(&'a str, Option<&'a str>), String>;

fn as_text(literal: &Value) -> String {
    scalar_text(literal).unwrap_or_else(|| items(literal).iter().map(as_text).collect::<Vec<_>>().join(","))
}

fn substitutions<'a>(text: &'a str, literals: &Literals) -> Vec<(&'a str, String)> {
    let mut pairs = BTreeMap::new();
    for part in sub_parts(text) {
        if let SubPart::Variable { name, written } = part
            && let Some(literal) = literals.get(&split_attribute(name))
        {
            pairs.insert(written, escape(literal));
        }
    }
    let pairs: Vec<_> = pairs.into_iter().collect();
    // A literal can form a new `${` with the text beside it. Then only rewriting the whole string is right.
    let whole = rewrite(text, literals);
    if rewrite(&substitute(text, &pairs), &Literals::new()) == whole { pairs } else { vec![(text, whole)] }
}

/// A Sub's string with `literals` in place, and each `${` that is not a variable escaped.
fn rewrite(text: &str, literals: &Literals) -> String {
    let mut result = String::new();
    let mut plain = String::new();
    for part in sub_parts(text) {
        match part {
            SubPart::Text(text) => plain.push_str(text),
            SubPart::Variable { name, written } => match literals.get(&split_attribute(name)) {
                Some(literal) => plain.push_str(literal),
                None => result.extend([&escape(&std::mem::take(&mut plain)), written]),
            },
        }
    }
    result + &escape(&plain)
}

fn escape(text: &str) -> String {
    text.replace("${", "${!")
}
