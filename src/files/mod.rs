//! Users' files on disk: read as they were saved, and written back the same way.

mod atomic;
mod git;
#[cfg(test)]
mod tests;
mod text;

pub use atomic::{FileAccess, write_atomically};
pub use git::{History, repository_files, tidy};
pub use text::{TextFile, check_writable, write_together};
