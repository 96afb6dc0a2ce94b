//! Gives text back the characters that AWS has lost. GetTemplate returns `?` for each character outside ASCII.
//!
//! There is one rule: a piece of the returned text takes the characters of its counterpart in a source, if AWS would
//! return that counterpart as just that piece. So whatever the source holds, only a `?` can change, and AWS would
//! return the result as the same template. A preview then checks the characters of resources. Those of an output are
//! taken from the source on trust.

use regex::regex;
use serde_json::Value;
use similar::{Algorithm, DiffOp, capture_diff_slices};

use crate::problem::{Code, Problem};
use crate::template::{Edit, Path, Template, ascii_only, differences};

/// The template to deploy from: `stored`, from GetTemplate, with the lost characters that the user's `file` has.
pub fn original(stored: &str, file: Option<&Template>) -> Result<Template, Problem> {
    let stored = without_bom(stored);
    match file {
        Some(file) => recover(stored, file),
        None => Template::parse(stored).map_err(|error| unreadable(stored, error)),
    }
}

/// As [`original`], from a template that has been edited since. `None` if `edited` has no characters to give, or if
/// the result cannot be read.
pub fn with_characters_from(stored: &str, edited: &str) -> Option<Template> {
    if edited.is_ascii() {
        return None;
    }
    recover(without_bom(stored), &Template::parse(edited).ok()?).ok()
}

/// Lines come first, since they hold the comments too, and since `stored` may not even parse without its characters.
/// Values settle the rest, which a packaging tool may have laid out anew.
fn recover(stored: &str, source: &Template) -> Result<Template, Problem> {
    let with_lines = Template::parse(&with_true_lines(stored, source.text()));
    match Template::parse(stored) {
        Ok(returned) => with_true_values(with_lines.as_ref().unwrap_or(&returned), &returned, source),
        Err(_) => with_lines.map_err(|_| mismatch()),
    }
}

/// The counterpart of a line is the one that a diff pairs it with. Line ends do not count, since uploaders change them.
fn with_true_lines(stored: &str, source: &str) -> String {
    // A diff of two long and unrelated texts is slow.
    if !stored.contains('?') || source.is_ascii() {
        return stored.to_owned();
    }
    let mut lines: Vec<_> = stored.split_inclusive('\n').map(str::to_owned).collect();
    let source_lines: Vec<_> = source.trim_start_matches('\u{feff}').split_inclusive('\n').collect();
    let returned: Vec<_> = lines.iter().map(|line| line.trim_ascii_end().to_owned()).collect();
    let expected: Vec<_> = source_lines.iter().map(|line| ascii_only(line.trim_ascii_end())).collect();
    for operation in capture_diff_slices(Algorithm::Myers, &returned, &expected) {
        let DiffOp::Equal { old_index, new_index, len } = operation else { continue };
        for (line, counterpart) in lines.iter_mut().skip(old_index).zip(source_lines.iter().skip(new_index)).take(len) {
            *line = fill_question_marks(line, &behind_question_marks(counterpart));
        }
    }
    lines.concat()
}

/// The counterpart of a value is the one at the same path. `recovered` is `returned` with its true lines.
fn with_true_values(recovered: &Template, returned: &Template, source: &Template) -> Result<Template, Problem> {
    let differing = differences(source.value(), recovered.value());
    if differing.is_empty() {
        return Ok(recovered.clone());
    }
    // A source that is the whole template's counterpart is taken whole, since its keys may have lost characters too.
    if differences(&ascii_only_value(source.value()), returned.value()).is_empty() {
        return source.without_aliases().map_err(|error| unreadable(source.text(), error));
    }
    let mut edits = Vec::new();
    for path in differing {
        let (Some(Value::String(lossy)), Some(Value::String(counterpart))) = (returned.get(&path), source.get(&path))
        else {
            continue;
        };
        let is_from_a_line = recovered.get(&path) != returned.get(&path);
        let keeps_its_line = is_from_a_line && has_moved_in_a_list(&path, recovered, source);
        if ascii_only(counterpart) == *lossy && !keeps_its_line {
            edits.push(Edit::Set { path, value: counterpart.as_str().into() });
        }
    }
    recovered.apply(&edits).map_err(|error| unreadable(returned.text(), error))
}

/// Whether `path` lies in a list item that `source` has at another position, so that it leads to another item there.
fn has_moved_in_a_list(path: &Path, recovered: &Template, source: &Template) -> bool {
    let Some(parent) = path.parent() else { return false };
    match (source.get(&parent), recovered.get(path)) {
        (Some(Value::Array(items)), Some(item)) if items.contains(item) => true,
        _ => has_moved_in_a_list(&parent, recovered, source),
    }
}

/// `expression`, from the stored template, with the lost characters of `live`, the text that it was evaluated to.
pub fn with_characters_of_result(mut expression: Value, live: &str) -> Value {
    LiveText { text: live, as_returned: ascii_only(live), position: 0 }.fill(&mut expression);
    expression
}

/// The counterpart of a piece of an expression is the next stretch of this text that AWS would return as that piece.
struct LiveText<'a> {
    text: &'a str,
    as_returned: String,
    /// Where the last counterpart ended, in characters.
    position: usize,
}

impl LiveText<'_> {
    fn fill(&mut self, node: &mut Value) {
        match node {
            Value::String(text) => {
                // Each piece is looked up by itself, since the value of a variable may hold a `?` of its own.
                let pieces = regex!(r"\$\{[^}]*\}|[^$]+|\$").find_iter(text);
                let filled: String = pieces.map(|piece| self.true_piece(piece.as_str())).collect();
                *text = filled;
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.fill(item)),
            Value::Object(map) => map.values_mut().for_each(|child| self.fill(child)),
            _ => {}
        }
    }

    fn true_piece(&mut self, piece: &str) -> String {
        if !piece.contains('?') {
            return piece.to_owned();
        }
        let ahead = self.as_returned[self.position..].find(piece).map(|offset| self.position + offset);
        let Some(start) = ahead.or_else(|| self.as_returned.find(piece)) else { return piece.to_owned() };
        self.position = start + piece.len();
        self.text.chars().skip(start).take(piece.len()).collect()
    }
}

/// The character behind each `?` that AWS would show in `text`.
pub fn behind_question_marks(text: &str) -> String {
    text.chars().filter(|c| *c == '?' || !c.is_ascii()).collect()
}

/// Puts `characters`, from [`behind_question_marks`], in the places of the question marks of `lossy`.
pub fn fill_question_marks(lossy: &str, characters: &str) -> String {
    let mut characters = characters.chars();
    lossy.chars().map(|c| if c == '?' { characters.next().unwrap_or(c) } else { c }).collect()
}

/// Whether `stored`, from GetTemplate, can be `text`.
pub fn same_template(stored: &str, text: &str) -> bool {
    let stored = without_bom(stored);
    if ascii_only(stored) == ascii_only(text) {
        return true;
    }
    let (Ok(stored), Ok(other)) = (Template::parse(stored), Template::parse(text)) else { return false };
    differences(&ascii_only_value(stored.value()), &ascii_only_value(other.value())).is_empty()
}

/// `value` as GetTemplate returns it.
pub fn ascii_only_value(value: &Value) -> Value {
    match value {
        Value::String(text) => ascii_only(text).into(),
        Value::Array(items) => items.iter().map(ascii_only_value).collect(),
        Value::Object(map) => map.iter().map(|(key, value)| (ascii_only(key), ascii_only_value(value))).collect(),
        other => other.clone(),
    }
}

fn without_bom(stored: &str) -> &str {
    stored.strip_prefix(['?', '\u{feff}']).unwrap_or(stored)
}

pub fn mismatch() -> Problem {
    Problem::new(Code::TemplateMismatch, "the `--template` file is not the deployed template")
        .hint("Give the file as it was last deployed, without your new edits, or leave `--template` out.")
}

fn unreadable(stored: &str, cause: impl ToString) -> Problem {
    if stored.contains('?') {
        Problem::new(Code::NonAsciiTemplate, "the deployed template cannot be read as CloudFormation returns it")
            .detail(cause.to_string())
            .detail("CloudFormation returns `?` for each character outside ASCII.")
            .hint("Give the deployed source file with `--template FILE`.")
    } else {
        Problem::new(Code::BadTemplate, "the deployed template cannot be read").detail(cause.to_string())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn recovered(stored: &str, file: &str) -> Result<String, Code> {
        let file = Template::parse(file).unwrap();
        original(stored, Some(&file)).map(|template| template.text().to_owned()).map_err(|problem| problem.code)
    }

    fn recovered_value(stored: &str, file: &str) -> Value {
        Template::parse(&recovered(stored, file).unwrap()).unwrap().value().clone()
    }

    #[test]
    fn the_deployed_file_comes_back_whatever_became_of_its_line_ends() {
        let deployed = "# 注文?\nDescription: café\n名: x\n";
        for file in [deployed, &deployed.replace('\n', "\r\n"), deployed.trim_end(), &format!("\u{feff}{deployed}")] {
            assert_eq!(recovered(&ascii_only(deployed), file).unwrap(), deployed);
        }
        assert_eq!(recovered("?A: caf?\r\n", "A: café\r\n").unwrap(), "A: café\r\n");
    }

    #[test]
    fn a_file_in_another_layout_gives_back_values_and_keys() {
        assert_eq!(recovered("{\"Description\": \"caf?\"}", "Description: café\n").unwrap(), "Description: café\n");
        assert_eq!(recovered_value("{\"A\": {\"?\": 1}}", "A: {名: 1}\n"), json!({"A": {"名": 1}}));
    }

    #[test]
    fn a_file_that_only_looks_different_leaves_the_deployed_text_alone() {
        assert_eq!(recovered("{\"A\": 1, \"B\": 1}", "A: &one 1\nB: *one\n").unwrap(), "{\"A\": 1, \"B\": 1}");
    }

    #[test]
    fn a_file_that_differs_gives_back_only_the_lost_characters() {
        assert_eq!(recovered("A: s3://b/k\nB: caf?\n", "A: ./fn\nB: café\n").unwrap(), "A: s3://b/k\nB: café\n");
        let packaged = "{\"A\": \"s3://b/k\", \"B\": [\"?\", \"?\"], \"C\": \"th?\"}";
        let value = recovered_value(packaged, "A: ./fn\nB: ['?', é]\nC: café\n");
        assert_eq!(value, json!({"A": "s3://b/k", "B": ["?", "é"], "C": "th?"}));
    }

    #[test]
    fn text_that_parses_only_with_its_characters_needs_their_line() {
        let deployed = "a: 1\nb: \"x\"\u{2028}c: 2\n";
        let stored = ascii_only(deployed);
        assert_eq!(recovered(&stored, deployed.trim_end()).unwrap(), deployed);
        assert_eq!(recovered(&stored, "a: 1\n"), Err(Code::TemplateMismatch));
        assert_eq!(original(&stored, None).unwrap_err().code, Code::NonAsciiTemplate);
    }

    #[test]
    fn a_path_corrects_lines_that_look_alike() {
        let value = recovered_value("A:\n  V: x?\nB:\n  V: x?\nC: 1\n", "B:\n  V: xè\nA:\n  V: xé\nC: 2\n");
        assert_eq!(value, json!({"A": {"V": "xé"}, "B": {"V": "xè"}, "C": 1}));
    }

    #[test]
    fn a_list_item_that_has_moved_keeps_its_own_characters() {
        let value = recovered_value("T:\n- K: a\n  V: x?\n", "T:\n- {K: b, V: xè}\n- K: a\n  V: xé\n");
        assert_eq!(value, json!({"T": [{"K": "a", "V": "xé"}]}));
    }

    #[test]
    fn a_character_that_was_not_lost_is_never_replaced() {
        for stored in ["A: é\n", "{\"A\": \"\\u00e9\"}"] {
            assert_eq!(recovered(stored, "A: è\n").unwrap(), stored);
        }
    }

    #[test]
    fn an_edited_template_gives_the_lines_that_it_still_has() {
        let stored = "# f?r\nA: 1\nB: caf?\n";
        assert_eq!(with_characters_from(stored, "# für\nA: 2\nC: 3\n").unwrap().text(), "# für\nA: 1\nB: caf?\n");
        assert!(with_characters_from(stored, "A: 2\n").is_none());
    }

    #[test]
    fn an_expression_takes_its_characters_from_its_result_in_order() {
        let filled = with_characters_of_result(json!(["${Url} ? one", " ? one", "gone?"]), "a?b é one è one");
        assert_eq!(filled, json!(["${Url} é one", " è one", "gone?"]));
    }

    /// Few keys and characters, so that many lines and values of two such templates look alike.
    fn template() -> impl Strategy<Value = String> {
        let lists = prop::collection::btree_map("[AB][éè]?", prop::collection::vec("x[?éèx]{0,2}", 1..3), 1..4);
        lists.prop_flat_map(|lists| {
            let block = lists.iter().map(|(key, items)| format!("{key}:\n- {}\n", items.join("\n- ")));
            prop::sample::select(vec![block.collect::<String>(), json!(lists).to_string()])
        })
    }

    proptest! {
        #[test]
        fn no_source_changes_more_than_question_marks(deployed in template(), source in template()) {
            let stored = ascii_only(&deployed);
            prop_assert!(same_template(&stored, &recovered(&stored, &source).unwrap()));
            prop_assert_eq!(recovered(&stored, &deployed).unwrap(), deployed);
        }
    }
}
