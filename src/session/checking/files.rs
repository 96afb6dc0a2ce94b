//! Comparing one file with another, and finding the files of their nested stacks.

use std::path::{Path, PathBuf};

use crate::check::{Baseline, Child, Earlier, Nesting, Passing, Subject};
use crate::diff::Input;
use crate::files::{History, TextFile, tidy};
use crate::problem::{Code, Problem};
use crate::session::user_files::{parse_template, read_file};
use crate::source::published_file;

/// A template that nests itself would never end.
pub const DEEPEST: usize = 8;
/// The parser recurses as deep as a template nests.
const READER_STACK_BYTES: usize = 32 << 20;

/// Where the earlier templates are.
#[derive(Clone, Copy)]
pub enum Past<'a> {
    OnDisk,
    Committed(&'a History),
}

pub fn read_input(path: &Path) -> Result<(TextFile, Input), Problem> {
    let file = read_file(path)?;
    let input = input_of(&file)?;
    Ok((file, input))
}

/// Parsing is half the time that a check of large templates takes, so two are parsed side by side.
pub fn read_inputs(new: Option<&Path>, old: Option<&Path>) -> anyhow::Result<[Option<(TextFile, Input)>; 2]> {
    let read = |path: Option<&Path>| path.map(read_input).transpose();
    std::thread::scope(|scope| {
        let reader = std::thread::Builder::new().stack_size(READER_STACK_BYTES).spawn_scoped(scope, || read(old))?;
        let new = read(new);
        let old = reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        Ok([new?, old?])
    })
}

pub fn input_of(file: &TextFile) -> Result<Input, Problem> {
    let (template, name) = (parse_template(file)?, file.path().display().to_string());
    if !template.value()["Resources"].is_object() {
        return Err(Problem::new(Code::BadTemplate, format!("{name} has no `Resources`"))
            .hint("Give a CloudFormation template."));
    }
    Ok(Input::new(template, Some(name)))
}

pub fn against_file(new: Input, earlier: Earlier, past: Past) -> Subject {
    with_children(new, earlier, past, 0)
}

fn with_children(new: Input, earlier: Earlier, past: Past, depth: usize) -> Subject {
    let (old_file, region) = (earlier.old.file.clone(), earlier.region.clone());
    let mut subject = Subject::new(new, Baseline::File(Box::new(earlier)));
    for nesting in Nesting::all_in(&subject) {
        let read = || {
            let paths = local_file(old_file.as_deref(), &nesting.before)
                .zip(local_file(subject.new.file.as_deref(), &nesting.after))
                .filter(|_| depth < DEEPEST);
            let (old_path, new_path) = paths.ok_or("Its template is not a local file. `--stack` reads it from S3.")?;
            let old = match past {
                Past::OnDisk => TextFile::read(&old_path),
                Past::Committed(history) => history.earlier(&old_path),
            };
            let old = input_of(&old.map_err(unreadable)?).map_err(unreadable)?;
            let new = read_input(&new_path).map_err(unreadable)?.1;
            let earlier = Earlier { old: nesting.before.given_to(old), region: region.clone(), stack: None };
            let is_one_file =
                matches!(past, Past::OnDisk) && old_path.canonicalize().ok() == new_path.canonicalize().ok();
            let unread = format!("Both templates name {}, so an edit to that file goes unseen.", new_path.display());
            let subject = with_children(nesting.after.given_to(new), earlier, past, depth + 1);
            Ok::<_, String>(Child { subject: Some(subject), unread: is_one_file.then_some(unread) })
        };
        let child = read().unwrap_or_else(|why| Child { subject: None, unread: Some(why) });
        subject.children.insert(nesting.logical_id, child);
    }
    subject
}

pub fn unreadable(error: impl std::fmt::Display) -> String {
    format!("Its template cannot be read: {error}.")
}

/// The file that a parent in the file `parent` names for a nested stack, unless that is in S3.
pub fn local_file(parent: Option<&str>, passing: &Passing) -> Option<PathBuf> {
    let parent = Path::new(parent.filter(|parent| !parent.contains("://"))?);
    let beside = |name: &String| tidy(&parent.with_file_name(name));
    let published = || published_file(parent.parent()?, passing.location.as_deref()?);
    let in_assembly = passing.asset.as_ref().map(beside).filter(|path| path.is_file()).or_else(published);
    in_assembly.or(passing.location.as_ref().filter(|location| !location.contains("://")).map(beside))
}
