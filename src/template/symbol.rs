//! A symbol stands for a value that is not known. Symbols are kept inside strings, so that they pass through `Fn::Sub`
//! and `Fn::Join` like any text. Only this file knows how a symbol is spelled.

use std::fmt;

use serde_json::Value;

use crate::digest::digest;

const OPEN: char = '\u{1}';
const HIDE: char = '\u{2}';
const CLOSE: char = '\u{3}';

/// Two symbols are the same value if both parts are equal. Only `label` is ever shown.
pub fn symbol(label: &str, identity: &str) -> String {
    let label = label.replace([OPEN, HIDE, CLOSE], "");
    let identity = if identity.is_empty() { String::new() } else { digest(identity) };
    format!("{OPEN}{label}{HIDE}{identity}{CLOSE}")
}

pub fn is_known_text(text: &str) -> bool {
    !text.contains(OPEN)
}

pub fn is_known(value: &Value) -> bool {
    match value {
        Value::String(text) => is_known_text(text),
        Value::Array(items) => items.iter().all(is_known),
        Value::Object(map) => map.values().all(is_known),
        _ => true,
    }
}

pub fn known_text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| is_known_text(text))
}

/// An evaluated string, taken apart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Text(pub Vec<Piece>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Piece {
    Literal(String),
    /// The label of a symbol. A parameter's label is its name.
    Symbol(String),
}

impl Text {
    pub fn literal(text: &str) -> Self {
        Self(vec![Piece::Literal(text.to_owned())])
    }

    pub fn parse(evaluated: &str) -> Self {
        let mut parts = evaluated.split(OPEN);
        let mut pieces = vec![Piece::Literal(parts.next().unwrap_or_default().to_owned())];
        for part in parts {
            let (label, rest) = part.split_once(HIDE).unwrap_or((part, ""));
            let after = rest.split_once(CLOSE).map_or("", |(_, after)| after);
            pieces.extend([Piece::Symbol(label.to_owned()), Piece::Literal(after.to_owned())]);
        }
        pieces.retain(|piece| *piece != Piece::Literal(String::new()));
        Self(pieces)
    }

    pub fn symbols(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Symbol(label) => Some(label.as_str()),
            Piece::Literal(_) => None,
        })
    }

    /// The label, if this is one symbol and nothing else.
    pub fn only_symbol(&self) -> Option<&str> {
        match &self.0[..] {
            [Piece::Symbol(label)] => Some(label),
            _ => None,
        }
    }

    /// The known text before, between and after the symbols.
    pub fn around_symbols(&self) -> Vec<&str> {
        let stretches = self.0.split(|piece| matches!(piece, Piece::Symbol(_)));
        stretches.map(|stretch| if let [.., Piece::Literal(text)] = stretch { text.as_str() } else { "" }).collect()
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Literal(text) => f.write_str(text),
            Piece::Symbol(label) => write!(f, "${{{label}}}"),
        })
    }
}
