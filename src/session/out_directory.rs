//! The directory of `--out`, for the commands that write files of their own.

use std::path::{Path, PathBuf};

use crate::files::{FileAccess, write_atomically};
use crate::problem::{Code, Problem};

/// Writes each name and its content into the directory of `--out`, unless that would replace one of the `inputs`.
pub fn write_into(
    out: &Path,
    contents: &[(String, impl AsRef<[u8]>)],
    inputs: &[&PathBuf],
) -> Result<Vec<PathBuf>, Problem> {
    let unwritable = |path: &Path, cause: &dyn std::fmt::Display| {
        Problem::new(Code::BadFile, format!("cannot write {}: {cause}", path.display()))
            .hint("Give `--out` another directory.")
    };
    let inputs: Vec<_> = inputs.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let paths: Vec<_> = contents.iter().map(|(name, _)| out.join(name)).collect();
    if let Some(input) = paths.iter().find(|path| path.canonicalize().is_ok_and(|path| inputs.contains(&path))) {
        return Err(unwritable(input, &"it is an input of this command"));
    }
    std::fs::create_dir_all(out).map_err(|error| unwritable(out, &error))?;
    for (path, (_, bytes)) in paths.iter().zip(contents) {
        write_atomically(path, bytes.as_ref(), FileAccess::AsBefore).map_err(|error| unwritable(path, &error))?;
    }
    Ok(paths)
}
