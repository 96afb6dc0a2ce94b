//! What an expression refers to.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{entries, function, items, scalar};

/// A parameter or resource, or one of a resource's attributes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub name: String,
    pub attribute: Option<String>,
}

impl Reference {
    /// Reads `Name` or `Name.Attribute`.
    pub(super) fn dotted(text: &str) -> Self {
        match text.split_once('.') {
            Some((name, attribute)) => Self { name: name.into(), attribute: Some(attribute.into()) },
            None => Self { name: text.into(), attribute: None },
        }
    }
}

pub(super) enum Piece<'a> {
    Text(&'a str),
    Variable(&'a str),
}

/// Cuts the text of an `Fn::Sub` at its variables. `${!Name}` is the text `${Name}`.
pub(super) fn pieces(mut text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while let Some((before, rest)) = text.split_once("${") {
        if let Some(escaped) = rest.strip_prefix('!') {
            pieces.extend([Piece::Text(before), Piece::Text("${")]);
            text = escaped;
        } else if let Some((name, after)) = rest.split_once('}') {
            pieces.extend([Piece::Text(before), Piece::Variable(name.trim())]);
            text = after;
        } else {
            break;
        }
    }
    pieces.push(Piece::Text(text));
    pieces
}

/// The references in the branches that `conditions` select. A condition that is not there selects both.
pub fn references(value: &Value, conditions: &BTreeMap<String, bool>) -> BTreeSet<Reference> {
    let within = |inner: &Value| references(inner, conditions);
    match function(value).map(|(name, argument)| (name, items(argument))) {
        Some(("Ref", [Value::String(name)])) => [Reference { name: name.clone(), attribute: None }].into(),
        Some(("Fn::GetAtt", [Value::String(dotted)])) => [Reference::dotted(dotted)].into(),
        Some(("Fn::GetAtt", [Value::String(name), attribute, ..])) => {
            let named = Reference { name: name.clone(), attribute: Some(scalar(attribute).unwrap_or_default()) };
            within(attribute).into_iter().chain([named]).collect()
        }
        Some(("Fn::Sub", [Value::String(text), rest @ ..])) => {
            let variables = rest.first().unwrap_or(&Value::Null);
            let named = pieces(text).into_iter().filter_map(|piece| match piece {
                Piece::Variable(name) if variables.get(name).is_none() => Some(Reference::dotted(name)),
                _ => None,
            });
            named.chain(entries(variables).flat_map(|(_, inner)| within(inner))).collect()
        }
        Some(("Fn::If", [Value::String(name), yes, no])) if conditions.contains_key(name) => {
            within(if conditions[name] { yes } else { no })
        }
        _ if value.is_array() => items(value).iter().flat_map(within).collect(),
        _ => entries(value).flat_map(|(_, inner)| within(inner)).collect(),
    }
}
