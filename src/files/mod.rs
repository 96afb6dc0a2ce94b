//! Users' files on disk: read as they were saved, and written back the same way.

mod atomic;
#[cfg(test)]
mod tests;
mod text;

pub use atomic::write_atomically;
pub use text::TextFile;
