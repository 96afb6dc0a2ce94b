use serde_json::json;

use super::{append, check, parse, remove, replace, set, value};
use crate::template::{Edit, apply_to_value};

#[test]
fn a_scalar_keeps_its_quotes_and_comment() {
    check("a:   8  # GiB\n", &[set("a", 16)], "a:   16  # GiB\n");
    check("a: '8' # GiB\n", &[set("a", 16)], "a: '16' # GiB\n");
    check("a: 8\n", &[set("a", "16")], "a: 16\n");
    check("a: \"gp2\"\nb: gp2\n", &[set("a", "gp3"), set("b", "gp3")], "a: \"gp3\"\nb: gp3\n");
    check("a:\n  # why\n  x\n", &[set("a", "z")], "a:\n  # why\n  z\n");
    check("a: 0x10\n", &[set("a", 16)], "a: 0x10\n");
    check("a: |\n  x\nb: 1\n", &[set("a", "y\nz\n")], "a: |\n  y\n  z\nb: 1\n");
}

#[test]
fn text_that_yaml_would_misread_is_quoted() {
    for text in ["yes", "N", "010", "1e3", "1:30", "2010-09-09", "", "*x", "a: b", "a #b", "{x}", "? a", "<<", "~"] {
        check("a: b\n", &[set("a", text)], &format!("a: '{text}'\n"));
    }
    check("a: [b]\n", &[set("a.0", "c,d")], "a: ['c,d']\n");
    check("a: 'b'\n", &[set("a", "\u{1b}\u{2028}")], "a: \"\\u001b\\u2028\"\n");
    check("a: b # why\n", &[set("a", 1e21)], "a: 1000000000000000000000.0 # why\n");
}

#[test]
fn set_replaces_a_call_whole() {
    check("a: !Ref Web # id\n", &[set("a", "i-1")], "a: i-1 # id\n");
    check("a:\n  Ref: Web\nb: 1\n", &[set("a", "i-1")], "a: i-1\nb: 1\n");
    check("a: # id\n  Ref: Web\nb: 1\n", &[set("a", "i-1")], "a: i-1 # id\nb: 1\n");
    check("a:\n- Fn::GetAtt:\n  - Web\n  - Ip\n- x\n", &[set("a.0", "ip")], "a:\n- ip\n- x\n");
    check("a: !Join ['', [x, !Ref Web]]\n", &[set("a.Fn::Join.1.1", "i-1")], "a: !Join ['', [x, i-1]]\n");
    check("a: !Base64\n  Ref: Web\n", &[set("a.Fn::Base64", "i-1")], "a: !Base64 i-1\n");
    check("a: !Ref 'Web'\n", &[set("a.Ref", "Db")], "a: !Ref 'Db'\n");
    check("a: !Base64 x\n", &[set("a.Fn::Base64", json!({"Ref": "W"}))], "a:\n  Fn::Base64: !Ref W\n");
}

#[test]
fn new_text_follows_the_file() {
    let new = [set("r.o", json!({"l": [{"k": {"Ref": "X"}, "m": 1}]}))];
    check(
        "r:\n    a: !Ref A\n",
        &new,
        "r:\n    a: !Ref A\n    o:\n        l:\n            - k: !Ref X\n              m: 1\n",
    );
    check("r:\n  a:\n  - Ref: A\n", &new, "r:\n  a:\n  - Ref: A\n  o:\n    l:\n    - k:\n        Ref: X\n      m: 1\n");
    check("r: {a: 1}\n", &new, "r: {a: 1, o: {l: [{k: !Ref X, m: 1}]}}\n");
    check(r#"{"r":{"a":1}}"#, &new, r#"{"r":{"a":1,"o":{"l":[{"k":{"Ref":"X"},"m":1}]}}}"#);
}

#[test]
fn a_tagged_list_within_a_flush_list_is_indented() {
    check("a:\n- b\n", &[append("a", json!({"Fn::Not": [[1]]}))], "a:\n- b\n- !Not\n  - - 1\n");
}

#[test]
fn a_comment_that_touches_the_old_value_stays_a_comment() {
    check("a: 'b'#c\n", &[set("a", 1)], "a: 1 #c\n");
}

#[test]
fn a_block_scalar_may_start_in_the_column_of_its_key() {
    check("a:\n|\n x\nb: 1\n", &[set("a", 2)], "a: 2\nb: 1\n");
}

#[test]
fn a_unicode_line_separator_ends_a_line() {
    check("a: 1\nb: 2\u{2028}c: 3\n", &[remove("b")], "a: 1\nc: 3\n");
}

#[test]
fn a_tab_below_an_unquoted_value_goes_only_if_it_must() {
    check("a: b\n  \t# c\nd: 1\n", &[set("a", "e")], "a: e\n  \t# c\nd: 1\n");
    check("a: b\n  \t# c\nd: 1\n", &[set("a", "1")], "a: '1'\n# c\nd: 1\n");
}

#[test]
fn a_tag_or_key_without_a_value_is_kept_from_a_comma() {
    check("a: {b: }\n", &[set("a.c", 1)], "a: {b: , c: 1 }\n");
    check("a: [!GetAZs ]\n", &[append("a", 1)], "a: [!GetAZs , 1 ]\n");
}

#[test]
fn a_question_mark_does_not_move_to_the_start() {
    assert_eq!(parse("a: 1\n?b: 2\n").apply(&[remove("a")]).unwrap().text(), "\n?b: 2\n");
}

#[test]
fn json_keeps_its_layout() {
    let text = "{\n\t\"a\" : {\n\t\t\"b\" : 1,\n\t\t\"c\" : [ 1, 2 ]\n\t}\n}";
    let added =
        "{\n\t\"a\" : {\n\t\t\"b\" : 1,\n\t\t\"c\" : [ 1, 2, 3 ],\n\t\t\"d\" : {\n\t\t\t\"e\" : 1\n\t\t}\n\t}\n}";
    check(text, &[set("a.d.e", 1), append("a.c", 3)], added);
    check(text, &[remove("a.b"), remove("a.c.1")], "{\n\t\"a\" : {\n\t\t\"c\" : [ 1 ]\n\t}\n}");
    check(text, &[remove("a.c")], "{\n\t\"a\" : {\n\t\t\"b\" : 1\n\t}\n}");
    check(text, &[remove("a.b"), remove("a.c")], "{\n\t\"a\" : {}\n}");
    check(text, &[remove("a.b"), remove("a.c"), set("a.z", 1)], "{\n\t\"a\" : {\n\t\t\"z\" : 1\n\t}\n}");
}

#[test]
fn comments_in_flow_style_stay() {
    check("a: [\n  x, # one\n  y # two\n]\n", &[append("a", "z")], "a: [\n  x, # one\n  y, # two\n  z\n]\n");
    check("a: [x, # one\n  y]\n", &[remove("a.0")], "a: [ # one\n  y]\n");
}

#[test]
fn missing_parents_are_created_once() {
    let edits = [set("a.p.x", 1), set("a.p.w", 2), set("a.p.x", 3), append("a.l", 1), append("a.l", 2)];
    check("a:\n  b: 1\n", &edits, "a:\n  b: 1\n  p:\n    x: 3\n    w: 2\n  l:\n    - 1\n    - 2\n");
    check(
        "a: # none\nb: {}\nc: []\n",
        &[set("a.x", 1), set("b.x", 1), append("c", 1)],
        "a: # none\n  x: 1\nb:\n  x: 1\nc:\n  - 1\n",
    );
    check("a: {b, c: }\n", &[set("a.b", 1), set("a.c", 2)], "a: {b: 1, c: 2 }\n");
}

#[test]
fn paths_refer_to_the_template_before_the_batch() {
    check("l:\n- a\n- b\n- c\n", &[remove("l.0"), set("l.1", "x"), remove("l.2"), append("l", "d")], "l:\n- x\n- d\n");
    check("a:\n  b: 1\nc: 2\n", &[set("a.b.x", 2), remove("a"), remove("absent.key")], "c: 2\n");
    check("a: [1]\n", &[set("a", 5), append("a", 2)], "a: 5\n");
}

#[test]
fn removal_leaves_comments_and_an_empty_collection() {
    check("a:\n  # one\n  b: 1 # own\n  # two\nc: 2\n", &[remove("a.b")], "a: {}\n  # one\n  # two\nc: 2\n");
    check("a:\n- b\nc: !Join\n  - d\n", &[remove("a.0"), remove("c.Fn::Join.0")], "a: []\nc: !Join []\n");
    check("l:\n  - a: 1\n    b: 2\n  - c: 3\n", &[remove("l.0.a"), remove("l.1.c")], "l:\n  - b: 2\n  - {}\n");
    check("a: 1\n", &[remove("a")], "{}\n");
}

#[test]
fn duplicate_keys_are_edited_last_and_removed_together() {
    check("a: 1\nb: 2\na: 3\n", &[set("a", 4)], "a: 1\nb: 2\na: 4\n");
    check("a: 1\nb: 2\na: 3\n", &[remove("a")], "b: 2\n");
    check(r#"{"a": 1, "b": 2, "a": 3}"#, &[remove("a")], r#"{"b": 2}"#);
}

#[test]
fn the_only_resource_gives_way_to_another() {
    let edits = [remove("Resources.Web"), set("Resources.Marker.Type", "Handle")];
    check(
        "Resources:\n  Web:\n    Type: X\n\n# Outputs\n",
        &edits,
        "Resources:\n  Marker:\n    Type: Handle\n\n# Outputs\n",
    );
}

#[test]
fn a_new_resource_goes_between_the_comments_of_the_last_and_a_banner() {
    let text = "R:\n  A:\n    T: X\n    # Off: 1\n\n#######\n# Outputs\n#######\n";
    check(
        text,
        &[set("R.B.T", "Z")],
        "R:\n  A:\n    T: X\n    # Off: 1\n  B:\n    T: Z\n\n#######\n# Outputs\n#######\n",
    );
}

#[test]
fn a_block_scalar_at_the_very_end_keeps_its_value() {
    check("R:\n  T: X\n  U: |\n    run", &[set("R.D", "Retain")], "R:\n  T: X\n  D: Retain\n  U: |\n    run");
    check("R:\n  U: |\n    run", &[set("R.D", 1), set("S", 2)], "S: 2\nR:\n  D: 1\n  U: |\n    run");
    check("l:\n  - |\n    run", &[append("l", "x")], "l:\n  - |-\n    run\n  - x");
    check("a: |\n  run\nb: 1", &[remove("b")], "a: |\n  run\n");
    check("a: 1", &[set("b", 2)], "a: 1\nb: 2");
}

#[test]
fn a_block_scalar_swallows_nothing() {
    check("a: |\n  run\nb:\n  c: 1\n  # deep\nd: 1\n", &[remove("b")], "a: |\n  run\nd: 1\n");
    check("a:\n- |\n  run\n- x\nb: 1\n  # deep\n", &[remove("a.1"), remove("b")], "a:\n- |\n  run\n");
    check("a: |+\n  run\nb: 1\n\nd: 1\n", &[remove("b")], "a: |+\n  run\nd: 1\n");
    check("a: |+\n  run\n\n", &[set("b", 1)], "a: |+\n  run\n\nb: 1\n");
    check("a: |\n  run\n    \n\n", &[set("b", 1)], "a: |\n  run\n    \nb: 1\n\n");
    check("a: 1\n   # deep\n", &[set("a", "x\ny\n")], "a: \"x\\ny\\n\"\n   # deep\n");
}

#[test]
fn replace_works_within_any_scalar() {
    let edit = [replace("a.Fn::Sub", "${W}", "it's")];
    check("a: !Sub | # ${W}\n  x ${W}\n\n   ${W}\n", &edit, "a: !Sub | # ${W}\n  x it's\n\n   it's\n");
    check("a: !Sub >-\n  x\n  ${W}", &edit, "a: !Sub >-\n  x\n  it's");
    check("a: !Sub 'x\n  ${W}'\n", &edit, "a: !Sub 'x\n  it''s'\n");
    check("a: !Sub \"\\u00e9 ${W}\"\n", &edit, "a: !Sub \"\\u00e9 it's\"\n");
    check("a: !Sub x-${W} # id\n", &edit, "a: !Sub x-it's # id\n");
    check(r#"{"a": {"Fn::Sub": "\ud83d\ude00${W}"}}"#, &edit, r#"{"a": {"Fn::Sub": "\ud83d\ude00it's"}}"#);
}

#[test]
fn replace_rewrites_a_scalar_that_cannot_hold_the_result() {
    check("a: x-K\n", &[replace("a", "K", "b: c")], "a: 'x-b: c'\n");
    check("a: K\n", &[replace("a", "K", "10")], "a: '10'\n");
    check("a: |\n  K\n", &[replace("a", "K", "b\nc")], "a: |\n  b\n  c\n");
    check("a: \"\\x4b\"\n", &[replace("a", "K", "L")], "a: \"L\"\n");
    check("a: A-B\n", &[replace("a", "A", "B"), replace("a", "B", "Z")], "a: B-Z\n");
}

#[test]
fn mangled_and_non_ascii_text_keeps_its_offsets() {
    check("a: ? ?\nb: [?, 8]\n", &[set("b.1", 9)], "a: ? ?\nb: [?, 9]\n");
    check("名: 😀\nb: {鍵: 8}\n", &[set("b.鍵", 9)], "名: 😀\nb: {鍵: 9}\n");
}

#[test]
fn an_edit_that_would_change_another_value_is_refused() {
    // Without its one YAML-only part this is JSON, where a line separator no longer eats the blank before it.
    let error = parse("{\"a\": \"x \u{2028}y\", b: 1}").apply(&[remove("b")]).unwrap_err();
    assert!(error.to_string().starts_with("cannot edit a: the edited text would not mean"), "{error}");
}

#[test]
fn an_impossible_edit_names_its_path() {
    let template = parse("a: x\nl: [1]\n");
    for (edit, message) in [
        (set("a.b", 1), "cannot edit a: it is not a map"),
        (append("a", 1), "cannot edit a: it is not a list"),
        (set("l.1", 1), "cannot edit l[1]: the list has no such item"),
        (replace("l", "x", "y"), "cannot edit l: it is not a string"),
        (replace("a", "z", "y"), "cannot edit a: it does not hold \"z\""),
    ] {
        assert_eq!(template.apply(std::slice::from_ref(&edit)).unwrap_err().to_string(), message);
        assert!(apply_to_value(template.value(), &[edit]).is_err());
    }
}

#[test]
fn edits_serialise_with_their_operation() {
    let json = value(r#"{"op": "replace", "path": ["a", 0], "from": "x", "to": "y"}"#);
    assert_eq!(serde_json::from_value::<Edit>(json).unwrap(), replace("a.0", "x", "y"));
}
