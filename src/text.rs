//! Text that is safe to show or to paste.

use std::collections::BTreeMap;

use similar::TextDiff;

use crate::command::is_hidden;

const DIFF_CONTEXT: usize = 2;

/// `text` with its hidden characters spelled out.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if is_hidden(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// Adds `item` unless the list has it. Returns whether the item was new.
pub fn push_new<T: PartialEq>(list: &mut Vec<T>, item: T) -> bool {
    let is_new = !list.contains(&item);
    if is_new {
        list.push(item);
    }
    is_new
}

/// For each text, the names that it is said of.
pub fn grouped<'a>(said: impl Iterator<Item = (String, &'a String)>) -> BTreeMap<String, Vec<&'a String>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (text, name) in said {
        push_new(groups.entry(text).or_default(), name);
    }
    groups
}

/// The first few names, and how many more there are.
pub fn listed(names: impl IntoIterator<Item = impl ToString>) -> String {
    const MOST: usize = 6;
    let names: Vec<_> = names.into_iter().map(|name| name.to_string()).collect();
    match names.len().saturating_sub(MOST) {
        0 | 1 => names.join(", "),
        more => format!("{} and {more} more", names[..MOST].join(", ")),
    }
}

/// "1 stack", or "2 stacks".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Whether `text` is these `pieces` in order, with anything between them.
pub fn fits(text: &str, pieces: &[&str]) -> bool {
    let [first, middle @ .., last] = pieces else { return pieces == [text] };
    let Some(mut rest) = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last)) else { return false };
    for piece in middle {
        let Some((_, after)) = rest.split_once(piece) else { return false };
        rest = after;
    }
    true
}

/// The hunks that turn `before` into `after`.
pub fn unified_diff(before: &str, after: &str) -> String {
    let diff = TextDiff::from_lines(before, after);
    let mut text = String::new();
    for hunk in diff.unified_diff().context_radius(DIFF_CONTEXT).iter_hunks() {
        text += &format!("{}\n", hunk.header());
        for change in hunk.iter_changes() {
            text += &format!("{}{}\n", change.tag(), change.value().trim_end_matches(['\r', '\n']));
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out_and_other_text_is_kept() {
        assert_eq!(printable("a\u{1b}[2J\r\u{9b}\u{202e}日本"), "a\\u{1b}[2J\\r\\u{9b}\\u{202e}日本");
    }
}
