//! Whether a value is the one that was deployed, where the stack does not report it and its resources give it away.

use std::collections::BTreeMap;

use regex::regex;
use serde_json::Value;

use crate::inspect::{Deployed, Input, stated_user_data};
use crate::template::intrinsic::items;
use crate::template::symbol::{Piece, Text, is_known_text, symbol};
use crate::template::{Scope, ascii_only, plain_text};
use crate::text::fits;

/// What each instance and launch template has as its UserData, by logical id. It may hold secrets: never store or print it.
pub type LiveUserData = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Likeness {
    Same,
    Different,
    Unknown,
}

impl Likeness {
    /// One place that shows a difference settles it, and otherwise one that shows none.
    fn of_all(places: impl Iterator<Item = Self>) -> Self {
        let places = Vec::from_iter(places);
        [Self::Different, Self::Same].into_iter().find(|likeness| places.contains(likeness)).unwrap_or(Self::Unknown)
    }

    fn of(is_same: bool) -> Self {
        if is_same { Self::Same } else { Self::Different }
    }
}

/// Whether `name`, a `NoEcho` parameter or the output of another stack, was deployed as `value`.
pub fn of_unreported(deployed: &Deployed, user_data: &LiveUserData, name: &str, value: &str) -> Likeness {
    if !is_known_text(value) {
        return Likeness::Unknown;
    }
    let (root, scope) = (deployed.root(), &deployed.scope);
    let mut places = Vec::new();
    for (id, live) in user_data {
        let Some(stated) = stated_user_data(root, scope, id) else { continue };
        places.push(in_text(&stated, &ascii_only(live), name, value));
    }
    for (id, instance) in deployed.survey.instances.iter().filter(|(_, instance)| instance.is_alive()) {
        let properties = scope.partial(root, &root["Resources"][id]["Properties"]);
        let is_only_it =
            |stated: &Value| stated.as_str().is_some_and(|text| Text::parse(text).only_symbol() == Some(name));
        let mut stated = Vec::from_iter(instance.launch_values().map(|(property, live)| (&properties[property], live)));
        let interfaces = items(&properties["NetworkInterfaces"]).iter();
        stated.extend(
            interfaces
                .filter(|it| plain_text(&it["DeviceIndex"]) == "0")
                .map(|it| (&it["SubnetId"], instance.subnet_id.as_str())),
        );
        places.extend(
            stated.into_iter().filter(|(stated, _)| is_only_it(stated)).map(|(_, live)| Likeness::of(live == value)),
        );
    }
    Likeness::of_all(places.into_iter())
}

/// A value that borders on something unknown cannot be told from a longer or a shorter one.
fn in_text(stated: &str, live: &str, name: &str, value: &str) -> Likeness {
    let pieces = pieces_of(stated).0;
    let is_it = |piece: &Piece| *piece == Piece::Symbol(name.to_owned());
    let is_symbol = |piece: &Piece| matches!(piece, Piece::Symbol(_));
    let is_blurred = pieces.windows(2).any(|pair| pair.iter().any(is_it) && pair.iter().all(is_symbol));
    let has_lost_characters = !value.is_ascii() || value.contains('?');
    if !pieces.iter().any(is_it) || is_blurred || has_lost_characters {
        return Likeness::Unknown;
    }
    let filled = pieces.iter().map(|piece| match piece {
        Piece::Symbol(label) if label == name => Piece::Literal(value.to_owned()),
        Piece::Literal(text) => Piece::Literal(ascii_only(text)),
        Piece::Symbol(_) => piece.clone(),
    });
    if fits_text(live, filled) {
        Likeness::Same
    } else if fits_text(live, pieces.iter().cloned()) {
        Likeness::Different
    } else {
        Likeness::Unknown
    }
}

/// Whether the characters outside ASCII in the new UserData of `id` are those that the resource has.
pub fn of_characters(new: &Input, scope: &Scope, id: &str, live: &str) -> Likeness {
    let Some(stated) = stated_user_data(new.template.value(), scope, id) else { return Likeness::Unknown };
    if fits_text(live, pieces_of(&stated).0.into_iter()) { Likeness::Same } else { Likeness::Unknown }
}

/// With a symbol for each dynamic reference too.
fn pieces_of(stated: &str) -> Text {
    Text::parse(&regex!(r"(?s)\{\{resolve:.*?\}\}").replace_all(stated, symbol("a dynamic reference", "")))
}

fn fits_text(text: &str, pieces: impl Iterator<Item = Piece>) -> bool {
    let mut stretches = vec![String::new()];
    for piece in pieces {
        match (piece, stretches.last_mut()) {
            (Piece::Literal(literal), Some(stretch)) => stretch.push_str(&literal),
            _ => stretches.push(String::new()),
        }
    }
    fits(text, &Vec::from_iter(stretches.iter().map(String::as_str)))
}
