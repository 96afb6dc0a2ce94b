use serde_json::json;

use super::{at, parse, value};
use crate::template::read::{MAX_DEPTH, MAX_NODES};
use crate::template::{Format, MAX_BYTES, Path, Template, ascii_only, path};

#[track_caller]
fn refused(text: &str, line: usize, cause: &str) {
    let error = Template::parse(text).unwrap_err();
    assert!(error.line == line && error.cause.contains(cause), "{error}");
}

#[test]
fn short_tags_read_as_long_forms() {
    let text = "a: !Ref 8\nb: !GetAtt A.B\nc: !Not [!Condition C]\nd: !GetAZs\ne: !Base64\n  Fn::Sub: x\nf: !!str 1\n";
    let long = json!({
        "a": {"Ref": "8"}, "b": {"Fn::GetAtt": "A.B"}, "c": {"Fn::Not": [{"Condition": "C"}]},
        "d": {"Fn::GetAZs": ""}, "e": {"Fn::Base64": {"Fn::Sub": "x"}}, "f": "1",
    });
    assert_eq!(value(text), long);
}

#[test]
fn scalars_follow_yaml_1_1() {
    let typed = value("[yes, Off, ~, 010, 0x1F, 0b11, 1_000, 1:30, -5, 1.5, 1.0e+3, .5]");
    assert_eq!(typed, json!([true, false, null, 8, 31, 3, 1000, 90, -5, 1.5, 1000.0, 0.5]));
    for text in ["y", "2010-09-09", "012345678901", "10.0.0.1", "1e3", "80:80", ".inf", "99999999999999999999", "0x"] {
        assert_eq!(value(&format!("a: {text}")), json!({"a": text}));
    }
    assert_eq!(value("010: 'yes'\non: 1"), json!({"010": "yes", "on": 1}));
}

#[test]
fn the_last_duplicate_key_wins() {
    assert_eq!(value("a: 1\nb: 2\na: 3\n"), json!({"a": 3, "b": 2}));
    assert_eq!(value(r#"{"a": 1, "a": 3}"#), json!({"a": 3}));
}

#[test]
fn json_may_have_tabs_surrogates_and_a_bom() {
    let text = "\u{feff}{\n\t\"a\":\t\"\\ud83d\\ude00\\/\",\n\t\"b\": [1e3, null]\n}";
    let template = parse(text);
    assert_eq!((template.format(), template.text()), (Format::Json, text));
    assert_eq!(*template.value(), json!({"a": "😀/", "b": [1000.0, null]}));
    assert_eq!(template.format().extension(), "json");
}

#[test]
fn braces_may_be_flow_yaml() {
    let template = parse("{a: !Ref B, # why\n c: [d: e]}");
    assert_eq!(template.format(), Format::Yaml);
    assert_eq!(*template.value(), json!({"a": {"Ref": "B"}, "c": [{"d": "e"}]}));
}

#[test]
fn a_block_scalar_at_the_end_gains_no_line_break() {
    for (text, expected) in [
        ("a: |\n  x", "x"),
        ("a: >\n  x\n  y", "x y"),
        ("a: |+\n  x", "x"),
        ("a: |+\n  x\n\n ", "x\n\n"),
        ("a: |\n  x\n  ", "x\n"),
        ("a: |\n  x\n    ", "x\n  "),
        ("a: |-\n  x", "x"),
        ("a: |", ""),
    ] {
        assert_eq!(value(text), json!({"a": expected}), "{text:?}");
    }
}

#[test]
fn mangled_text_reads_as_the_mangled_value() {
    let text = "\u{feff}a: 説 明\nb: 値\nc: [日本, 한 글, {鍵: 😀}]\nd:\n  - ✓\n  - ✓ done\n名: x\ne: |\n  ☃ snow\n";
    assert_eq!(value(&ascii_only(text)).to_string(), ascii_only(&value(text).to_string()));
    assert_eq!(value(&ascii_only("\u{feff}{\"a\": \"é\"}")), json!({"a": "?"}));
}

#[test]
fn mangled_text_that_cannot_be_read_is_named() {
    refused(&ascii_only("a: 1\nb: \"x\"\u{2028}c: 2\n"), 2, "GetTemplate");
}

#[test]
fn a_long_key_may_be_explicit() {
    assert_eq!(value("a:\n  ? long\n  : 1\n  b: 2\n"), json!({"a": {"long": 1, "b": 2}}));
}

#[test]
fn errors_give_the_line_and_the_cause() {
    refused("", 1, "empty");
    refused("# nothing\n", 1, "empty");
    for not_a_map in ["- a\n", "? ", "!Ref a"] {
        refused(not_a_map, 1, "a map of sections");
    }
    refused("{...\n\"a\":1}", 1, "not valid JSON");
    refused("a: 1\n---\nb: 2\n", 3, "second YAML document");
    refused("a:\n\tb: 1\n", 2, "tab");
    refused("a: 1\r\nb: \u{7}\r\n", 2, "U+0007");
    refused("a: 1\nb: {{ size }}\n", 2, "a key must be text");
    refused("a: {!!str }\n", 1, "a key must be text");
    refused("a: 1\n\u{feff}b: 2\n", 2, "byte order mark");
    refused("\u{2028}? a", 1, "a map of sections");
    refused("a: &b:1 c\n", 1, "an anchor's name");
    refused("a: !!binary aGk=\n", 1, "does not know this YAML tag");
    refused("a: *missing\n", 1, "no complete anchor");
    refused("a: &a [*a]\n", 1, "no complete anchor");
    refused("a:\n  <<: 1\n", 2, "takes a map");
    refused("{\n\"a\": 1\n\"b\": 2}", 3, "not valid JSON: expected `,`");
    refused("{\"a\": \"\\ud83d\"}", 1, "bad escape");
}

#[test]
fn what_makes_libyaml_panic_is_an_error() {
    refused("a: [!GetAZs, b]\n", 1, "comma");
    refused("a: \"b\\", 1, "not valid YAML");
}

#[test]
fn limits_are_enforced() {
    refused(&format!("a: {}", "x".repeat(MAX_BYTES)), 1, "longer than the limit");
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    parse(&format!("a: {}", nested(MAX_DEPTH)));
    refused(&format!("a: {}", nested(100_000)), 1, "nested deeper");
    refused(&format!("{{\"a\": {}}}", nested(100_000)), 1, "nested deeper");
    refused(&format!("a: &a {}\nb: [[*a]]", nested(MAX_DEPTH)), 2, "nested deeper");
    let level = |n: usize| format!("l{n}: &l{n} [{}]\n", vec![format!("*l{}", n - 1); 10].join(", "));
    let bomb = format!("l0: &l0 x\n{}", (1..12).map(level).collect::<String>());
    refused(&bomb, 7, &MAX_NODES.to_string());
    refused(&format!("a: &a {}\nb: [*a, *a, *a, *a]", "x".repeat(1 << 20)), 2, "longer than the limit");
}

#[test]
fn line_is_that_of_the_deepest_written_node() {
    let template = parse("# top\nResources:\n  A: 1\n  A:\n    L: !Join\n      - ''\n      - x\n");
    let lines = ["Resources.A", "Resources.A.L.Fn::Join.1", "Resources.A.L.Other", "Resources.B.C", "Outputs"];
    assert_eq!(lines.map(|path| template.line(&at(path))), [Some(4), Some(7), Some(5), Some(2), None]);
    assert_eq!(template.resources().map(|(id, _)| id).collect::<Vec<_>>(), ["A"]);
}

#[test]
fn paths_print_and_serialise() {
    let id = String::from("Web");
    let path = path!["Resources", &id, "Mappings", 0];
    assert_eq!(path.to_string(), "Resources.Web.Mappings[0]");
    assert_eq!(serde_json::to_value(&path).unwrap(), json!(["Resources", "Web", "Mappings", 0]));
    assert_eq!(serde_json::from_value::<Path>(json!(["0", 0])).unwrap(), path!["0", 0]);
    assert_eq!((path.key(1), path.key(3)), (Some("Web"), None));
    assert_eq!(path.parent().unwrap().join(0), path);
    assert!(path.starts_with(&path!["Resources", id]) && !path.starts_with(&path!["Web"]));
}
