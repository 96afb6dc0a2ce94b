//! Imports point one way, as docs/architecture.md draws them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::in_project;

/// A module may use only those in the rows below its own.
const LAYERS: &[&[&str]] = &[
    &["main"],
    &["cli"],
    &["runbook", "selftest", "iam"],
    &["session"],
    &["check"],
    &["run"],
    &["workflow"],
    &["plan"],
    &["judge"],
    &["inspect"],
    &["source"],
    &["aws", "files", "guest", "sandbox"],
    &["template", "ebs", "clock", "schema", "ids"],
    &["text"],
    &["problem", "digest"],
    &["command", "secret"],
];

struct Source {
    path: PathBuf,
    /// The top-level module that holds it.
    module: String,
    /// Its path from the crate's root.
    parts: Vec<String>,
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
        let parts = name.iter().map(|part| part.to_str().unwrap().to_owned());
        let parts = Vec::from_iter(parts.filter(|part| part != "mod"));
        Source { module: parts[0].clone(), parts, code, path }
    };
    let is_test = |source: &Source| source.parts.iter().any(|part| part == "tests" || part == "frozen_samples");
    let sources = Vec::from_iter(files(&root).into_iter().map(read).filter(|source| !is_test(source)));
    assert!(sources.len() > 100);
    sources
}

fn layer(module: &str) -> usize {
    LAYERS.iter().position(|row| row.contains(&module)).unwrap_or_else(|| panic!("`{module}` is in no layer"))
}

/// The other top-level modules that `source` names.
fn imports(source: &Source) -> BTreeSet<String> {
    let from_root = Regex::new(&format!(r"(?:\bcrate::|(?:super::){{{}}})(\{{|\w+)", source.parts.len())).unwrap();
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

type Module = Vec<String>;

/// The full path of each item that `source` imports from this crate. `keyword` is `use` or `pub use`.
fn imported_items(source: &Source, keyword: &str) -> Vec<Module> {
    static STATEMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^(?:pub )?use ([\w:]*?)(?:\{([^;]*)\}|(\w+)(?: as \w+)?);").unwrap());
    let mut items = Vec::new();
    for found in STATEMENT.captures_iter(&source.code).filter(|found| found[0].starts_with(keyword)) {
        for name in found.get(2).or(found.get(3)).unwrap().as_str().split(',').map(str::trim) {
            let mut path = source.parts.clone();
            for part in format!("{}{name}", &found[1]).split("::") {
                match part {
                    "crate" => path.clear(),
                    "super" => drop(path.pop()),
                    "self" => {}
                    part => path.push(part.to_owned()),
                }
            }
            if !name.is_empty() {
                items.push(path);
            }
        }
    }
    items
}

/// Which files each file imports from. A name that a folder passes on counts for the file that defines it.
fn file_graph() -> BTreeMap<Module, BTreeSet<Module>> {
    let sources = sources();
    let passed_on = BTreeMap::from_iter(sources.iter().map(|it| (it.parts.clone(), imported_items(it, "pub use"))));
    let home = |mut item: Module| {
        while !passed_on.contains_key(&item) {
            let name = item.pop()?;
            if let Some(inner) = passed_on.get(&item).and_then(|all| all.iter().find(|it| it.last() == Some(&name))) {
                item = inner.clone();
            }
        }
        Some(item)
    };
    let edges = |source: &Source| {
        let homes = imported_items(source, "use").into_iter().filter_map(home);
        // A folder's `mod.rs` and the files in it are one unit.
        (source.parts.clone(), homes.filter(|file| !file.starts_with(&source.parts)).collect())
    };
    sources.iter().map(edges).collect()
}

/// The files that are in a circle, or on the way from one to another.
fn in_circles(mut graph: BTreeMap<Module, BTreeSet<Module>>) -> Vec<String> {
    let is_an_end = |graph: &BTreeMap<Module, BTreeSet<Module>>, file: &Module| {
        graph[file].iter().all(|used| !graph.contains_key(used)) || graph.values().all(|used| !used.contains(file))
    };
    while let Some(end) = graph.keys().find(|file| is_an_end(&graph, file)).cloned() {
        graph.remove(&end);
    }
    graph.keys().map(|file| file.join("/")).collect()
}

#[test]
fn no_files_outside_the_sandbox_import_each_other_in_a_circle() {
    let mut graph = file_graph();
    graph.retain(|file, _| file[0] != "sandbox");
    assert_eq!(in_circles(graph.clone()), [""; 0]);

    let file = |path: &str| Vec::from_iter(path.split('/').map(str::to_owned));
    graph.get_mut(&file("plan/stages/marker")).unwrap().insert(file("run/state"));
    assert!(in_circles(graph).contains(&"run/state".to_owned()), "a circle through two folders is not seen");
}

/// `graph` with each folder at `depth` as one node.
fn by_folder(graph: &BTreeMap<Module, BTreeSet<Module>>, depth: usize) -> BTreeMap<Module, BTreeSet<Module>> {
    let folder = |file: &Module| file[..depth.min(file.len())].to_vec();
    let mut folders: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (file, used) in graph {
        let own = folder(file);
        folders.entry(own.clone()).or_default().extend(used.iter().map(folder).filter(|other| *other != own));
    }
    folders
}

#[test]
fn no_folders_outside_the_sandbox_import_each_other_in_a_circle() {
    let mut graph = file_graph();
    graph.retain(|file, _| file[0] != "sandbox");
    assert_eq!(in_circles(by_folder(&graph, 2)), [""; 0]);

    // These two files are in no circle, but their folders then are.
    let file = |path: &str| Vec::from_iter(path.split('/').map(str::to_owned));
    graph.get_mut(&file("plan/stages/marker")).unwrap().insert(file("plan/model/options"));
    assert_eq!(in_circles(graph.clone()), [""; 0]);
    assert_eq!(in_circles(by_folder(&graph, 2)), ["plan/model", "plan/stages"]);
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
fn planning_comparing_and_editing_do_no_input_or_output() {
    assert_only_in(r"\.await\b|\baws::(\{.*)?\bAws\b|\bstd::(fs|process)\b", |module| {
        !["plan", "judge", "check", "template", "schema", "ebs"].contains(&module)
    });
}

#[test]
fn only_cli_knows_the_terminal() {
    assert_only_in(r"\bTerm\b|\b(dialoguer|indicatif)::|\be?print(ln)?!|\bstd(out|err)\(\)", |module| module == "cli");
}

#[test]
fn nothing_but_check_and_the_terminal_knows_a_finding() {
    let pattern = Regex::new(r"\b(Finding|Consequence|Severity|Judgement)\b|\bRule::|\.findings\b").unwrap();
    let may_know = |source: &Source| {
        ["check", "cli"].contains(&source.module.as_str())
            || source.parts.starts_with(&["session".into(), "checking".into()])
    };
    let knowing = sources().into_iter().filter(|source| pattern.is_match(&source.code) && source.module != "sandbox");
    let (allowed, strays): (Vec<_>, Vec<_>) = knowing.partition(may_know);
    assert!(!allowed.is_empty());
    assert_eq!(Vec::from_iter(strays.iter().map(|source| &source.path)), Vec::<&PathBuf>::new());
}

/// To judge them, to hand them to AWS, and to give back those that no template calls `NoEcho`.
#[test]
fn only_a_few_files_can_see_a_given_value() {
    let exposing = sources().into_iter().filter(|source| source.code.contains(".expose()"));
    let mut names = Vec::from_iter(exposing.map(|source| source.parts.join("/")));
    names.sort();
    let expected = "aws/change_sets inspect/family/input inspect/family/nesting judge/deployment judge/nested \
                    judge/resolver plan/stages/target_template secret";
    assert_eq!(names.join(" "), expected);
}

#[test]
fn the_terminal_code_starts_nothing() {
    let starting =
        Regex::new(r"\b(drive|resume)\(|\bRun::(start|open|create)|\b(Execution|PlainDeployment)\b").unwrap();
    let starters = sources().into_iter().filter(|source| source.module == "cli" && starting.is_match(&source.code));
    let folders = BTreeSet::from_iter(starters.filter_map(|source| source.parts.get(1).cloned()));
    assert!(folders.contains("flows") && !folders.contains("ui"), "{folders:?}");
}
