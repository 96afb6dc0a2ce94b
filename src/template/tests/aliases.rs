use serde_json::json;

use super::{check, parse, remove, set, value};

const SHARED: &str = "a: &disk\n  size: 8\nb: *disk\nc:\n  <<: *disk\n  type: gp3\nd: &other 1\ne: *other\n";

#[test]
fn aliases_and_merges_are_expanded_in_the_value() {
    let merged = value("a: &a {x: 1, z: 1}\nb: &b {x: 2, w: 2}\nc:\n  z: 3\n  <<: [*a, *b]\n  '<<': 4\n");
    assert_eq!(merged["c"], json!({"x": 1, "z": 3, "w": 2, "<<": 4}));
}

#[test]
fn an_edit_of_an_anchor_spares_its_aliases() {
    let after = "a: &disk\n  size: 9\nb:\n  size: 8\nc:\n  type: gp3\n  size: 8\nd: &other 1\ne: *other\n";
    check(SHARED, &[set("a.size", 9)], after);
    check(SHARED, &[remove("d")], &SHARED.replace("d: &other 1\ne: *other", "e: 1"));
}

#[test]
fn an_edit_through_an_alias_spares_its_anchor() {
    check(SHARED, &[set("b.size", 9)], &SHARED.replace("b: *disk", "b:\n  size: 9"));
    check(SHARED, &[remove("c.size")], &SHARED.replace("  <<: *disk\n", ""));
    check(SHARED, &[set("c.type", "io2")], &SHARED.replace("gp3", "io2"));
}

#[test]
fn without_aliases_writes_them_all_out() {
    let template = parse(SHARED);
    let plain = template.without_aliases().unwrap();
    assert_eq!(plain.text(), "a:\n  size: 8\nb:\n  size: 8\nc:\n  type: gp3\n  size: 8\nd: 1\ne: 1\n");
    assert!(template.has_aliases() && !plain.has_aliases());
    assert!(parse("a:\n  <<: {b: 1}\n").has_aliases());
    assert_eq!(parse("a: &unused 1\n").without_aliases().unwrap().text(), "a: &unused 1\n");
}
