//! Whether a value is the one that was deployed, where the stack does not report it and its resources give it away.

use std::collections::BTreeMap;
use std::ops::Range;

use regex::regex;
use serde_json::Value;

use crate::aws::Instance;
use crate::inspect::{Deployed, Input, stated_user_data};
use crate::template::intrinsic::items;
use crate::template::symbol::{Piece, Text, is_known_text, symbol};
use crate::template::{Scope, ascii_only, plain_text};
use crate::text::fits;

/// The UserData of each instance and launch template, by logical id. Never store or print one: it may hold secrets.
pub type LiveUserData = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Likeness {
    Same,
    Different,
    Unknown,
}

impl Likeness {
    /// One place that shows a difference settles it, and otherwise one that shows none.
    fn of_all(places: &[Self]) -> Self {
        if places.contains(&Self::Different) {
            Self::Different
        } else if places.contains(&Self::Same) {
            Self::Same
        } else {
            Self::Unknown
        }
    }

    fn between(live: &str, value: &str) -> Self {
        if live == value { Self::Same } else { Self::Different }
    }
}

/// Whether `name`, a `NoEcho` parameter or the output of another stack, was deployed as `value`.
pub fn of_unreported(deployed: &Deployed, user_data: &LiveUserData, name: &str, value: &str) -> Likeness {
    if !is_known_text(value) {
        return Likeness::Unknown;
    }
    let root = deployed.root();
    let scope = &deployed.scope;
    let mut places = Vec::new();
    for (id, live) in user_data {
        let Some(stated) = stated_user_data(root, scope, id) else { continue };
        places.push(in_text(&stated, &ascii_only(live), name, value));
    }
    for (id, instance) in deployed.survey.instances.iter().filter(|(_, instance)| instance.is_alive()) {
        let properties = scope.partial(root, &root["Resources"][id]["Properties"]);
        for (stated, live) in stated_and_live(&properties, instance) {
            if stated.as_str().is_some_and(|text| Text::parse(text).only_symbol() == Some(name)) {
                places.push(Likeness::between(live, value));
            }
        }
    }
    Likeness::of_all(&places)
}

/// Each value in `properties` that the instance reports, with the value that it reports.
fn stated_and_live<'a>(properties: &'a Value, instance: &'a Instance) -> Vec<(&'a Value, &'a str)> {
    let mut pairs = Vec::from_iter(instance.launch_values().map(|(property, live)| (&properties[property], live)));
    for interface in items(&properties["NetworkInterfaces"]) {
        if plain_text(&interface["DeviceIndex"]) == "0" {
            pairs.push((&interface["SubnetId"], instance.subnet_id.as_str()));
        }
    }
    pairs
}

/// A value counts as the same only at a place that it has under every way of fitting the live text to the stated one.
fn in_text(stated: &str, live: &str, name: &str, value: &str) -> Likeness {
    let has_lost_characters = !value.is_ascii() || value.contains('?');
    if has_lost_characters {
        return Likeness::Unknown;
    }
    let text = pieces_of(stated);

    let stretches = stretches(text.0.iter().cloned().map(with_lost_characters));
    let Some(spans) = certain_gaps(live, &stretches) else { return Likeness::Unknown };
    let mut places = Vec::new();
    for (label, span) in text.symbols().zip(spans) {
        if label == name
            && let Some(span) = span
            && let Some(deployed) = live.get(span)
        {
            places.push(Likeness::between(deployed, value));
        }
    }
    Likeness::of_all(&places)
}

/// For each gap between two `stretches`, its place in `text`, unless it could have several. `None` if they do not fit.
fn certain_gaps(text: &str, stretches: &[String]) -> Option<Vec<Option<Range<usize>>>> {
    let [first, middle @ .., last] = stretches else { return None };
    let inner = text.strip_prefix(first)?.strip_suffix(last)?;
    let inner = first.len()..first.len() + inner.len();

    let mut earliest = Vec::new();
    let mut start = inner.start;
    for stretch in middle {
        let end = start + text[start..inner.end].find(stretch)?;
        earliest.push(start..end);
        start = end + stretch.len();
    }
    earliest.push(start..inner.end);

    let mut latest = Vec::new();
    let mut end = inner.end;
    for stretch in middle.iter().rev() {
        let found = inner.start + text[inner.start..end].rfind(stretch)?;
        latest.push(found + stretch.len()..end);
        end = found;
    }
    latest.push(inner.start..end);
    latest.reverse();

    let if_same = |(early, late)| if early == late { Some(early) } else { None };
    Some(earliest.into_iter().zip(latest).map(if_same).collect())
}

/// Whether the characters outside ASCII in the UserData that the resource `id` has are those of the new one.
pub fn of_characters(new: &Input, scope: &Scope, id: &str, live: &str) -> Likeness {
    let Some(stated) = stated_user_data(new.template.value(), scope, id) else { return Likeness::Unknown };
    let pieces = pieces_of(&stated).0;
    if fits_text(live, pieces.iter().cloned()) {
        Likeness::Same
    } else if new.file.is_some() && fits_text(&ascii_only(live), pieces.into_iter().map(with_lost_characters)) {
        Likeness::Different
    } else {
        Likeness::Unknown
    }
}

fn with_lost_characters(piece: Piece) -> Piece {
    match piece {
        Piece::Literal(text) => Piece::Literal(ascii_only(&text)),
        Piece::Symbol(_) => piece,
    }
}

/// The pieces of a stated text, with a symbol for each dynamic reference too.
fn pieces_of(stated: &str) -> Text {
    Text::parse(&regex!(r"(?s)\{\{resolve:.*?\}\}").replace_all(stated, symbol("a dynamic reference", "")))
}

fn fits_text(text: &str, pieces: impl Iterator<Item = Piece>) -> bool {
    fits(text, &Vec::from_iter(stretches(pieces).iter().map(String::as_str)))
}

/// The known text before, between and after the symbols.
fn stretches(pieces: impl Iterator<Item = Piece>) -> Vec<String> {
    let mut stretches = vec![String::new()];
    for piece in pieces {
        match (piece, stretches.last_mut()) {
            (Piece::Literal(literal), Some(stretch)) => stretch.push_str(&literal),
            _ => stretches.push(String::new()),
        }
    }
    stretches
}
