//! Imports point one way: cli → run → plan → inspect → aws and template.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use super::in_project;

/// A module may use only those in the rows below its own.
const LAYERS: &[&[&str]] = &[
    &["main"],
    &["cli"],
    &["check"],
    &["run"],
    &["plan"],
    &["inspect"],
    &["source"],
    &["aws", "files", "guest", "sandbox"],
    &["template", "ebs", "clock", "schema", "workflow"],
    &["problem", "digest"],
];

struct Source {
    path: PathBuf,
    /// The top-level module that holds it.
    module: String,
    /// How many `super::` lead from its top to the crate's root.
    depth: usize,
    /// Without comment lines, and without the unit tests at its end.
    code: String,
}

fn sources() -> Vec<Source> {
    fn files(path: &Path) -> Vec<PathBuf> {
        match fs::read_dir(path) {
            Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
            Err(_) => Vec::from_iter(path.extension().filter(|it| *it == "rs").map(|_| path.to_owned())),
        }
    }
    let root = in_project("src");
    let read = |path: PathBuf| {
        let text = fs::read_to_string(&path).unwrap();
        let lines = text.lines().take_while(|line| *line != "mod tests {");
        let code = Vec::from_iter(lines.filter(|line| !line.trim_start().starts_with("//"))).join("\n");
        let name = path.strip_prefix(&root).unwrap().with_extension("");
        let parts = Vec::from_iter(name.iter().map(|part| part.to_str().unwrap()).filter(|part| *part != "mod"));
        Source { module: parts[0].to_owned(), depth: parts.len(), code, path }
    };
    let sources = Vec::from_iter(files(&root).into_iter().map(read));
    assert!(sources.len() > 100);
    sources
}

fn layer(module: &str) -> usize {
    LAYERS.iter().position(|row| row.contains(&module)).unwrap_or_else(|| panic!("`{module}` is in no layer"))
}

/// The other top-level modules that `source` names.
fn imports(source: &Source) -> BTreeSet<String> {
    let from_root = Regex::new(&format!(r"(?:\bcrate::|(?:super::){{{}}})(\{{|\w+)", source.depth)).unwrap();
    let names = from_root.captures_iter(&source.code).map(|found| found[1].to_owned());
    let mut names = BTreeSet::from_iter(names);
    if names.remove("{") {
        let group = Regex::new(r"\bcrate::\{([\w\s,]+)\}").unwrap();
        let group = group.captures(&source.code).unwrap_or_else(|| panic!("{:?} nests its imports", source.path));
        names.extend(group[1].split(',').map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()));
    }
    names.remove(&source.module);
    names
}

fn assert_only_in(pattern: &str, is_allowed: impl Fn(&str) -> bool) {
    let pattern = Regex::new(pattern).unwrap();
    let users = Vec::from_iter(sources().into_iter().filter(|source| pattern.is_match(&source.code)));
    assert!(!users.is_empty(), "nothing matches {pattern}");
    let strays = Vec::from_iter(users.iter().filter(|source| !is_allowed(&source.module)).map(|source| &source.path));
    assert!(strays.is_empty(), "{pattern} is in {strays:?}");
}

#[test]
fn imports_point_down_and_the_sandbox_shares_nothing() {
    for source in sources() {
        let own = layer(&source.module);
        for used in imports(&source) {
            let place = source.path.display();
            assert!(layer(&used) > own, "{place} uses `{used}`, which is not below it");
            assert!(source.module != "sandbox", "{place} uses `{used}`, which it is there to judge");
            assert!(used != "sandbox" || source.module == "cli", "{place} uses the sandbox");
        }
    }
}

#[test]
fn only_aws_names_the_sdk() {
    assert_only_in(r"\baws_(sdk|config|smithy|types|credential)\w*::", |module| module == "aws");
}

#[test]
fn planning_and_editing_do_no_input_or_output() {
    assert_only_in(r"\.await\b|\baws::(\{.*)?\bAws\b|\bstd::(fs|process)\b", |module| {
        !["plan", "template", "ebs"].contains(&module)
    });
}
