//! Replaces a file so that a crash leaves either the old one or the new.

use std::fs;
use std::io::{self, Write};
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::{Builder, NamedTempFile};

/// Writes `bytes` to `path` and syncs them to the disk.
pub fn write_atomically(path: &Path, bytes: &[u8], access: FileAccess) -> io::Result<()> {
    stage(path, bytes, access)?.commit()
}

/// Who may read a file that is written.
#[derive(Clone, Copy, PartialEq)]
pub enum FileAccess {
    /// Mode 0600. On Windows the file takes the directory's access rules.
    OwnerOnly,
    /// The permissions of the file that is replaced, or else the usual ones.
    AsBefore,
}

/// New contents that are on the disk, beside the file that they are to replace. Only `commit` keeps them.
pub(super) struct Staged {
    file: NamedTempFile,
    path: PathBuf,
    directory: PathBuf,
}

impl Staged {
    pub fn commit(self) -> io::Result<()> {
        self.file.persist(self.path)?;
        sync_directory(&self.directory)
    }
}

pub(super) fn stage(path: &Path, bytes: &[u8], access: FileAccess) -> io::Result<Staged> {
    let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let is_private = access == FileAccess::OwnerOnly;
    let replaced = if is_private { None } else { fs::metadata(path).ok() };
    let builder = &mut Builder::new();
    #[cfg(unix)]
    builder.permissions(fs::Permissions::from_mode(if is_private || replaced.is_some() { 0o600 } else { 0o666 }));
    let mut file = builder.tempfile_in(directory)?;
    file.write_all(bytes)?;
    if let Some(replaced) = replaced {
        #[cfg(unix)]
        keep_owner(file.as_file(), &replaced);
        file.as_file().set_permissions(replaced.permissions())?;
    }
    file.as_file().sync_all()?;
    Ok(Staged { file, path: path.to_owned(), directory: directory.to_owned() })
}

/// Only root may give a file away, and others only to their own groups, so a refusal is no error.
#[cfg(unix)]
fn keep_owner(file: &fs::File, replaced: &fs::Metadata) {
    let group = Some(replaced.gid());
    let _ = fchown(file, Some(replaced.uid()), group).or_else(|_| fchown(file, None, group));
}

/// Makes the rename last. Windows and some network file systems have no such call.
fn sync_directory(directory: &Path) -> io::Result<()> {
    use io::ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match fs::File::open(directory).and_then(|directory| directory.sync_all()) {
        Err(error) if cfg!(windows) || matches!(error.kind(), InvalidInput | PermissionDenied | Unsupported) => Ok(()),
        result => result,
    }
}
