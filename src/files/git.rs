//! The files of a repository, as they are and as they were at an earlier commit.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::text::TextFile;

/// Every path is from the current directory, so that it can be printed in a command.
pub struct History {
    commit: String,
    directory: PathBuf,
    /// The files that Git does not ignore, and the files that were deleted since the commit.
    pub files: BTreeSet<PathBuf>,
    /// For each file that differs, the name that it had. `None` if the file is new.
    changed: BTreeMap<PathBuf, Option<PathBuf>>,
}

impl History {
    /// From the commit at which the present branch left `reference`, as a pull request is compared.
    pub fn since(reference: &str) -> Result<Self> {
        let commit = git_fields(&["merge-base", "--end-of-options", reference, "HEAD"])?.concat().trim().to_owned();
        let prefix = git_fields(&["rev-parse", "--show-prefix"])?.concat();
        let from_here = |name: String| relative(Path::new(&name), Path::new(prefix.trim_end_matches('\n')));
        let untracked = git_fields(&["ls-files", "-z", "--others", "--exclude-standard", ":/"])?;
        let mut changed: BTreeMap<_, _> = untracked.iter().map(|name| (PathBuf::from(name), None)).collect();
        let mut rows =
            git_fields(&["diff", "-z", "--name-status", "--find-renames", "--no-relative", &commit, "--"])?.into_iter();
        while let Some(status) = rows.next()
            && let Some(name) = rows.next().map(from_here)
        {
            let renamed = if status.starts_with(['R', 'C']) { rows.next().map(from_here) } else { None };
            let present_name = renamed.unwrap_or_else(|| name.clone());
            let earlier_name = if status == "A" { None } else { Some(name) };
            changed.insert(present_name, earlier_name);
        }
        let tracked = git_fields(&["ls-files", "-z", ":/"])?.into_iter().map(PathBuf::from);
        let files = tracked.chain(changed.keys().cloned()).collect();
        Ok(Self { commit, directory: Path::new(".").canonicalize()?, files, changed })
    }

    /// The name under which a path that the user gave is among `files`.
    pub fn name_of(&self, path: &Path) -> PathBuf {
        let name = relative(&tidy(&self.directory.join(path)), &self.directory);
        if self.files.contains(&name) { name } else { self.target_of(&name) }
    }

    /// Git sees an edit in the target of a symbolic link, and not in the link.
    fn target_of(&self, path: &Path) -> PathBuf {
        path.canonicalize().map_or_else(|_| path.to_owned(), |target| relative(&target, &self.directory))
    }

    /// How many directories above both files are the same.
    pub fn nearness(&self, paths: [&Path; 2]) -> usize {
        let [a, b] = paths.map(|path| tidy(&self.directory.join(path)));
        shared_parts(&a, &b)
    }

    pub fn has_changed(&self, path: &Path) -> bool {
        self.changed.contains_key(path) || self.changed.contains_key(&self.target_of(path))
    }

    /// What the file held at the commit, under the name that it had then.
    pub fn earlier(&self, path: &Path) -> Result<TextFile> {
        let path = self.name_of(path);
        if self.files.contains(&path) && !self.has_changed(&path) {
            return TextFile::read(&path);
        }
        let name = match self.changed.get(&path).or(self.changed.get(&self.target_of(&path))) {
            Some(name) => name.as_ref().with_context(|| format!("{} is new", path.display()))?,
            None => &path,
        };
        let object = format!("{}:./{}", self.commit, name.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"));
        TextFile::decode(name, &git(&["cat-file", "blob", &object])?)
    }
}

/// All that Git does not ignore in the repository of the current directory, by their paths from there.
pub fn repository_files() -> Result<Vec<PathBuf>> {
    let names = git_fields(&["ls-files", "-z", "--cached", "--others", "--exclude-standard", ":/"])?;
    Ok(names.into_iter().map(PathBuf::from).collect())
}

/// Without `.` and `a/..`, as Git names a file.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        if part == Component::ParentDir && tidied.file_name().is_some() {
            tidied.pop();
        } else {
            tidied.push(part);
        }
    }
    tidied
}

fn shared_parts(a: &Path, b: &Path) -> usize {
    a.components().zip(b.components()).take_while(|(a, b)| a == b).count()
}

fn relative(path: &Path, directory: &Path) -> PathBuf {
    let shared = shared_parts(path, directory);
    let up = directory.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(path.components().skip(shared)).collect()
}

/// What Git prints, split at each NUL.
fn git_fields(arguments: &[&str]) -> Result<Vec<String>> {
    Ok(String::from_utf8_lossy(&git(arguments)?).split_terminator('\0').map(str::to_owned).collect())
}

fn git(arguments: &[&str]) -> Result<Vec<u8>> {
    let output = Command::new("git").args(arguments).stdin(Stdio::null()).output().context("cannot run git")?;
    let said = String::from_utf8_lossy(&output.stderr);
    let cause = said.lines().next().unwrap_or("it found nothing");
    ensure!(output.status.success(), "`git {}` failed: {cause}", arguments[0]);
    Ok(output.stdout)
}
