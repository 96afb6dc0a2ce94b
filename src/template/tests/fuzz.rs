//! Damages generated templates at random. Nothing may panic, and whatever still reads must take any edit.

use std::panic;

use super::generate::{Aliases, Dice};
use crate::template::{Format, Scope, Template, dynamic_references, expand_loops, references};

const QUICK_CASES: u64 = 1500;
const FRAGMENTS: &[&str] = &[
    "\n",
    "\n\n",
    "\r\n",
    "\r",
    "\u{2028}",
    " ",
    "   ",
    "\t",
    ":",
    ": ",
    "- ",
    "? ",
    "?",
    ",",
    "[",
    "]",
    "{",
    "}",
    "#",
    " # c",
    "'",
    "\"",
    "\\",
    "|",
    "|+",
    ">",
    ">-",
    "|2",
    "!",
    "!Ref ",
    "!!str ",
    "!Sub,",
    "&a0 ",
    "*a0",
    "<<: ",
    "---\n",
    "...\n",
    "%",
    "~",
    "é",
    "\u{feff}",
    "\0",
    "${",
    "{{resolve:ssm:",
    "Fn::ForEach::",
    "\\ud83d",
];

fn damage(dice: &mut Dice, text: &mut String) {
    let start = text.floor_char_boundary(dice.below(text.len() + 1));
    let end = text.floor_char_boundary(start + dice.below(12));
    let line =
        text[..start].rfind('\n').map_or(0, |at| at + 1)..text[start..].find('\n').map_or(start, |n| start + n + 1);
    match dice.below(8) {
        0 => text.truncate(start),
        1 => text.replace_range(start..end, ""),
        2 => text.replace_range(line, ""),
        3 => text.replace_range(line.clone(), &text[line].repeat(2)),
        4 => text.replace_range(start..end, dice.pick(FRAGMENTS)),
        _ => text.insert_str(start, dice.pick(FRAGMENTS)),
    }
}

/// Whether the text could be read.
fn exercise(dice: &mut Dice, text: &str) -> bool {
    let Ok(template) = Template::parse(text) else { return false };
    let root = template.value();
    let _ = (references(root), dynamic_references(root), expand_loops(root, &Scope::default()));
    Scope::default().eval(root, root);
    assert!(!template.without_aliases().unwrap().has_aliases());
    let edits = dice.edits(root);
    assert!(edits.iter().all(|edit| template.line(edit.path()).is_some() || template.has_aliases()));
    // An edit can turn such a text into JSON, which reads the separator differently. The edit is rightly refused.
    let is_nearly_json = template.format() == Format::Yaml && text.contains("{\"") && text.contains('\u{2028}');
    if let Err(error) = template.apply(&edits)
        && !is_nearly_json
    {
        panic!("{error}\n{}", serde_json::to_string(&edits).unwrap());
    }
    true
}

/// `CFN_INPLACE_FUZZ_CASES` sets how long it runs.
#[test]
fn damaged_templates_are_refused_or_edited() {
    let cases = std::env::var("CFN_INPLACE_FUZZ_CASES").map_or(QUICK_CASES, |cases| cases.parse().unwrap());
    let mut readable = 0;
    let mut failures = Vec::new();
    for seed in 0..cases {
        let mut dice = Dice::new(seed);
        let root =
            if seed % 4 == 0 { dice.template() } else { serde_json::json!({"A": dice.value(2), "B": dice.value(1)}) };
        let aliases = if seed % 3 == 0 { Aliases::Sometimes } else { Aliases::Never };
        let mut text = dice.write(&root, aliases);
        (0..dice.below(4)).for_each(|_| damage(&mut dice, &mut text));
        match panic::catch_unwind(panic::AssertUnwindSafe(|| exercise(&mut dice, &text))) {
            Ok(was_read) => readable += u64::from(was_read),
            Err(_) => {
                eprintln!("seed {seed}: {text:?}");
                failures.push(seed);
            }
        }
    }
    assert!(failures.is_empty(), "failing seeds: {failures:?}");
    assert!(readable > cases / 4, "only {readable} texts reached the editor");
}
