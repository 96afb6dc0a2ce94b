//! Runs on disk: a directory each, with the state file, a lock and the templates.

use std::cell::OnceCell;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Result;

use super::state::{State, is_run_id};
use super::versioned::{open_envelope, seal};
use crate::digest::digest;
use crate::files::{FileAccess, write_atomically};
use crate::problem::{Code, Problem};
use crate::template::{Format, Template};

pub const FORMAT: &str = "cfn-inplace state";
const STATE_FILE: &str = "state.json";
/// An empty file that saves reading the state of a run which has ended.
const ENDED_FILE: &str = "ended";

pub struct Store {
    root: PathBuf,
}

/// One run's directory. Once it is claimed, it is locked for as long as this value or the process lives.
pub struct Checkpoints {
    directory: PathBuf,
    id: String,
    /// Empty until the directory is claimed.
    lock: OnceCell<File>,
}

impl Store {
    /// In `root`, or in the platform's state directory.
    pub fn new(root: Option<PathBuf>) -> Result<Self, Problem> {
        let usual = || Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("cfn-inplace"));
        let root = root.or_else(usual).and_then(|root| std::path::absolute(root).ok());
        let nowhere =
            || Problem::new(Code::BadState, "there is no directory for runs").hint("Name one with `--state-dir`.");
        Ok(Self { root: root.ok_or_else(nowhere)? })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Every run, oldest first, and for a damaged one the reason.
    pub fn list(&self) -> Vec<Result<State, Problem>> {
        self.ids_with(STATE_FILE).iter().map(|id| self.read(id)).collect()
    }

    /// The open runs that can be read, oldest first.
    pub fn open_runs(&self) -> impl Iterator<Item = State> + use<> {
        let mut open = Vec::new();
        for id in self.ids_where(|directory| !directory.join(ENDED_FILE).exists()) {
            let Ok(state) = self.read(&id) else { continue };
            if state.ending.is_none() {
                open.push(state);
            } else {
                mark_as_ended(&self.root.join(id));
            }
        }
        open.into_iter()
    }

    /// The names of the directories that hold `file`, in order.
    pub fn ids_with(&self, file: &str) -> Vec<String> {
        self.ids_where(|directory| directory.join(file).exists())
    }

    fn ids_where(&self, is_wanted: impl Fn(&Path) -> bool) -> Vec<String> {
        let entries = fs::read_dir(&self.root).into_iter().flatten().flatten();
        let holding = entries.filter(|entry| is_wanted(&entry.path()));
        let mut ids: Vec<_> = holding.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        ids.sort();
        ids
    }

    pub fn read(&self, id: &str) -> Result<State, Problem> {
        let path = self.root.join(id).join(STATE_FILE);
        if !is_run_id(id) || !path.exists() {
            return Err(Problem::new(
                Code::RunNotFound,
                format!("there is no run \"{id}\" in {}", self.root.display()),
            )
            .hint(
                "`cfn-inplace status` lists the runs. One from another machine needs `cfn-inplace \
                 recover --stack STACK`.",
            ));
        }
        let text = fs::read_to_string(&path).map_err(|error| damaged(&path, format!("{error}.")))?;
        let state: State = open_envelope(FORMAT, &text).map_err(|reason| damaged(&path, reason))?;
        if state.id != id {
            return Err(damaged(&path, format!("It belongs to run {}.", state.id)));
        }
        Ok(state)
    }

    /// Whether a live process is working on the run.
    pub fn is_locked(&self, id: &str) -> bool {
        let lock = File::open(self.root.join(id).join("lock"));
        lock.is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Makes the directory of a run or a fleet, if it is not there, and locks it.
    pub fn claim(&self, id: &str) -> Result<Checkpoints, Problem> {
        let checkpoints = self.unclaimed(id);
        checkpoints.claim()?;
        Ok(checkpoints)
    }

    /// For a run that leaves nothing to finish if it is killed. Nothing is written before it ends, unless it is claimed.
    pub fn unclaimed(&self, id: &str) -> Checkpoints {
        Checkpoints { directory: self.root.join(id), id: id.to_owned(), lock: OnceCell::new() }
    }

    pub fn create(&self, state: &State, original: Option<&Template>) -> Result<Checkpoints> {
        let checkpoints = self.claim(&state.id)?;
        if let Some(original) = original {
            checkpoints.write_template("original", original)?;
        }
        checkpoints.save(state)?;
        Ok(checkpoints)
    }

    pub fn open(&self, id: &str) -> Result<(Checkpoints, State, Option<Template>)> {
        self.read(id)?;
        let checkpoints = self.claim(id)?;
        // Read again: the run may have moved on before the lock was ours.
        let state = self.read(id)?;
        let original = self.original(&state)?;
        Ok((checkpoints, state, original))
    }

    /// The user's template as the run found it.
    pub fn original(&self, state: &State) -> Result<Option<Template>, Problem> {
        let Some(expected) = &state.original_digest else { return Ok(None) };
        let directory = self.root.join(&state.id);
        let paths =
            [Format::Yaml, Format::Json].map(|format| directory.join("original").with_extension(format.extension()));
        let text = paths.iter().filter_map(|path| fs::read_to_string(path).ok()).find(|text| digest(text) == *expected);
        let original = text.and_then(|text| Template::parse(&text).ok());
        original
            .map(Some)
            .ok_or_else(|| damaged(&directory, "Its copy of the original template is missing or edited.".into()))
    }
}

impl Checkpoints {
    pub fn is_claimed(&self) -> bool {
        self.lock.get().is_some()
    }

    pub fn claim(&self) -> Result<(), Problem> {
        if self.is_claimed() {
            return Ok(());
        }
        let Self { directory, id, .. } = self;
        private_directory(directory).map_err(|error| unwritable(directory, &error))?;
        let path = directory.join("lock");
        let lock = File::options().create(true).append(true).open(&path).map_err(|error| unwritable(&path, &error))?;
        match lock.try_lock() {
            Ok(()) => {
                self.lock.get_or_init(|| lock);
                Ok(())
            }
            Err(TryLockError::Error(error)) => Err(unwritable(&path, &error)),
            Err(TryLockError::WouldBlock) => {
                Err(Problem::new(Code::RunLocked, format!("another process is working on run {id}"))
                    .hint("Let it finish, or stop it with Ctrl-C. `cfn-inplace status` shows how far it is."))
            }
        }
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub fn save(&self, state: &State) -> Result<()> {
        // Such a run is kept only for `status`, and needs no place for that.
        if !self.is_claimed() && (state.ending.is_none() || self.claim().is_err()) {
            return Ok(());
        }
        let ended = self.directory.join(ENDED_FILE);
        // `recover` can open a run again that this machine has taken for ended.
        if state.ending.is_none() && ended.exists() {
            fs::remove_file(&ended).map_err(|error| unwritable(&ended, &error))?;
        }
        self.write(STATE_FILE, &seal(FORMAT, state)?)?;
        if state.ending.is_some() {
            mark_as_ended(&self.directory);
        }
        Ok(())
    }

    pub fn write_template(&self, name: &str, template: &Template) -> Result<PathBuf> {
        self.write(&format!("{name}.{}", template.format().extension()), template.text())
    }

    pub fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        self.claim()?;
        let path = self.directory.join(name);
        write_atomically(&path, text.as_bytes(), FileAccess::OwnerOnly).map_err(|error| unwritable(&path, &error))?;
        Ok(path)
    }
}

/// Without the mark, the run is only read again.
fn mark_as_ended(directory: &Path) {
    File::create(directory.join(ENDED_FILE)).ok();
}

fn private_directory(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

fn damaged(path: &Path, reason: String) -> Problem {
    Problem::new(Code::BadState, format!("cannot use {}", path.display())).detail(reason).hint(
        "The stack holds all that is needed to go on: `cfn-inplace recover --stack STACK` \
         finishes an open run from there.",
    )
}

fn unwritable(path: &Path, error: &io::Error) -> Problem {
    Problem::new(Code::BadState, format!("cannot write {}", path.display()))
        .detail(format!("{error}. Nothing is sent to AWS that cannot be recorded first."))
        .hint("Make room there, or name another directory with `--state-dir`.")
        .hint(
            "Another directory lacks an open run. `cfn-inplace recover --stack STACK \
             --state-dir DIR` finishes that from the stack.",
        )
}
