//! Tests of the module through its interface, by kind of input.

mod aliases;
mod editing;
mod evaluating;
mod finding;
mod fuzz;
pub mod generate;
mod properties;
mod reading;

use super::{Edit, Path, Template, Value};

fn parse(text: &str) -> Template {
    Template::parse(text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn value(text: &str) -> Value {
    Template::parse_document(text).unwrap().value().clone()
}

/// `a.b.0` as a path.
fn at(dotted: &str) -> Path {
    let segments = dotted.split('.').map(|part| part.parse::<usize>().map_or_else(|_| part.into(), Into::into));
    segments.collect::<Vec<_>>().into()
}

fn set(path: &str, value: impl Into<Value>) -> Edit {
    Edit::Set { path: at(path), value: value.into() }
}

fn remove(path: &str) -> Edit {
    Edit::Remove { path: at(path) }
}

fn append(path: &str, value: impl Into<Value>) -> Edit {
    Edit::Append { path: at(path), value: value.into() }
}

fn replace(path: &str, from: &str, to: &str) -> Edit {
    Edit::Replace { path: at(path), from: from.into(), to: to.into() }
}

/// Checks the edited text to the byte, and again with Windows line ends and a byte order mark.
#[track_caller]
fn check(before: &str, edits: &[Edit], after: &str) {
    assert_eq!(parse(before).apply(edits).unwrap().text(), after);
    if before.contains('\n') {
        let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(parse(&windows(before)).apply(edits).unwrap().text(), windows(after));
    }
}

/// Every node below the root.
fn all_paths(root: &Value) -> Vec<Path> {
    fn collect(path: &mut Path, node: &Value, paths: &mut Vec<Path>) {
        path.each_child(
            node,
            |_| true,
            |path, child| {
                paths.push(path.clone());
                collect(path, child, paths);
            },
        );
    }
    let mut paths = Vec::new();
    collect(&mut Path::default(), root, &mut paths);
    paths
}
