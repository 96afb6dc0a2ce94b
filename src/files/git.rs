//! The files under the current directory, as they are and as they were at an earlier commit.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::text::TextFile;

pub struct History {
    commit: String,
    /// All that Git does not ignore, and those that were deleted since the commit.
    pub files: BTreeSet<PathBuf>,
    /// For each file that differs, the name that it had. `None` if it is new.
    changed: BTreeMap<PathBuf, Option<PathBuf>>,
}

impl History {
    /// From the commit at which the present branch left `reference`, as a pull request is compared.
    pub fn since(reference: &str) -> Result<Self> {
        let commit = words(&["merge-base", "--end-of-options", reference, "HEAD"])?.concat().trim().to_owned();
        let untracked = words(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        let mut changed: BTreeMap<_, _> = untracked.iter().map(|name| (PathBuf::from(name), None)).collect();
        let mut rows =
            words(&["diff", "-z", "--name-status", "--find-renames", "--relative", &commit, "--"])?.into_iter();
        while let Some((status, name)) = rows.next().zip(rows.next().map(PathBuf::from)) {
            let renamed = if status.starts_with(['R', 'C']) { rows.next().map(PathBuf::from) } else { None };
            changed.insert(renamed.unwrap_or(name.clone()), (status != "A").then_some(name));
        }
        let tracked = words(&["ls-files", "-z"])?.into_iter().map(PathBuf::from);
        Ok(Self { commit, files: tracked.chain(changed.keys().cloned()).collect(), changed })
    }

    pub fn has_changed(&self, path: &Path) -> bool {
        self.changed.contains_key(path)
    }

    pub fn is_new(&self, path: &Path) -> bool {
        self.changed.get(path).is_some_and(Option::is_none)
    }

    /// What the file held at the commit, under the name that it had then.
    pub fn earlier(&self, path: &Path) -> Result<TextFile> {
        if self.files.contains(path) && !self.has_changed(path) {
            return TextFile::read(path);
        }
        let name = self.changed.get(path).and_then(Option::as_deref).unwrap_or(path);
        let object = format!("{}:./{}", self.commit, name.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"));
        TextFile::decode(name, &git(&["cat-file", "blob", &object])?)
    }
}

fn words(arguments: &[&str]) -> Result<Vec<String>> {
    Ok(String::from_utf8_lossy(&git(arguments)?).split_terminator('\0').map(str::to_owned).collect())
}

fn git(arguments: &[&str]) -> Result<Vec<u8>> {
    let output = Command::new("git").args(arguments).stdin(Stdio::null()).output().context("cannot run git")?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "`git {}` failed: {}",
        arguments[0],
        said.lines().next().unwrap_or("it found nothing")
    );
    Ok(output.stdout)
}
