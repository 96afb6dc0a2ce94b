//! Comparing one file with another, and finding the files of their nested stacks.

use std::path::{Path, PathBuf};

use crate::files::{History, TextFile};
use crate::inspect::{
    Child, ComparedWith, Earlier, Input, Nesting, Subject, input_of, local_file, read_input, unreadable,
};

/// CloudFormation updates at most 2,500 resources in one operation, and a nested stack counts as one.
const MOST_NESTED_STACKS: usize = 2500;
/// The parser recurses as deep as a template nests.
const READER_STACK_BYTES: usize = 32 << 20;

/// Where the earlier templates are.
#[derive(Clone, Copy)]
pub enum Past<'a> {
    OnDisk,
    Committed(&'a History),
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

pub fn against_file(new: Input, earlier: Earlier, past: Past) -> Subject {
    let mut reader = FileReader { past, ancestors: Vec::new(), stacks_read: 0 };
    reader.with_children(new, earlier)
}

struct FileReader<'a> {
    past: Past<'a>,
    /// The files that lead to the one which is being read.
    ancestors: Vec<PathBuf>,
    stacks_read: usize,
}

impl FileReader<'_> {
    fn with_children(&mut self, new: Input, earlier: Earlier) -> Subject {
        let old_file = earlier.old.file.clone();
        let region = earlier.region.clone();
        let own_path = PathBuf::from(new.file.clone().unwrap_or_default());
        self.ancestors.push(own_path.canonicalize().unwrap_or(own_path));
        let mut subject = Subject::new(new, ComparedWith::File(Box::new(earlier)));
        for nesting in Nesting::all_in(&subject) {
            let old_path = local_file(old_file.as_deref(), &nesting.before);
            let new_path = local_file(subject.new.file.as_deref(), &nesting.after);
            let child = match old_path.zip(new_path) {
                Some((old_path, new_path)) => self.child(&nesting, [&old_path, &new_path], region.clone()),
                None => Err("Its template is not a local file. `--stack` reads it from S3.".to_owned()),
            };
            let child = child.unwrap_or_else(|why| Child { subject: None, unread: Some(why) });
            subject.children.insert(nesting.logical_id, child);
        }
        self.ancestors.pop();
        subject
    }

    /// The error is a sentence that says why the nested stack was not read.
    fn child(
        &mut self,
        nesting: &Nesting,
        [old_path, new_path]: [&Path; 2],
        region: Option<String>,
    ) -> Result<Child, String> {
        if new_path.canonicalize().is_ok_and(|path| self.ancestors.contains(&path)) {
            return Err(format!("Its template, {}, is nested in itself.", new_path.display()));
        }
        self.stacks_read += 1;
        if self.stacks_read > MOST_NESTED_STACKS {
            return Err(format!(
                "There are over {MOST_NESTED_STACKS} nested stacks, which is more than CloudFormation deploys."
            ));
        }
        let old = match self.past {
            Past::OnDisk => TextFile::read(old_path),
            Past::Committed(history) => history.earlier(old_path),
        };
        let old = input_of(&old.map_err(unreadable)?).map_err(unreadable)?;
        let (_, new) = read_input(new_path).map_err(unreadable)?;
        let earlier = Earlier { old: nesting.before.given_to(old), region, stack: None };
        let is_one_file =
            matches!(self.past, Past::OnDisk) && old_path.canonicalize().ok() == new_path.canonicalize().ok();
        let subject = self.with_children(nesting.after.given_to(new), earlier);
        let mut child = Child { subject: Some(subject), unread: None };
        if is_one_file {
            child.unread =
                Some(format!("Both templates name {}, so an edit to that file goes unseen.", new_path.display()));
        }
        Ok(child)
    }
}
