//! A user's text file, which can be written back as it was saved: in UTF-8, or UTF-16 if its byte order mark says so.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::atomic::{FileAccess, Staged, stage, write_atomically};

/// The largest file that is read: the longest template text, saved as UTF-16.
const MAX_FILE_BYTES: usize = 2 * crate::template::MAX_BYTES;

/// The name that stands for the standard input.
const STDIN: &str = "-";

#[derive(Clone, Debug)]
pub struct TextFile {
    path: PathBuf,
    text: String,
    /// What the file's byte order mark says, if it has one.
    marked: Option<&'static Encoding>,
}

impl TextFile {
    pub fn read(path: &Path) -> Result<TextFile> {
        Self::decode(path, &read_bytes(path)?)
    }

    pub fn decode(path: &Path, bytes: &[u8]) -> Result<TextFile> {
        let name = path.display();
        let (text, _, is_damaged) = UTF_8.decode(bytes);
        if let Some(at) = text.find(|c| c == '\0' || is_damaged && c == char::REPLACEMENT_CHARACTER) {
            let line = 1 + text[..at].matches('\n').count();
            bail!("{name} is not UTF-8 text (see line {line}); give the YAML or JSON file itself, saved as UTF-8");
        }
        ensure!(!text.trim().is_empty(), "{name} is empty; check that it is the right file and that it was saved");
        let marked = Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
        Ok(TextFile { path: path.to_owned(), text: text.into_owned(), marked })
    }

    /// Without a byte order mark, and with line ends as saved.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// False for a pipe, which can be read only once and cannot be edited.
    pub fn is_on_disk(&self) -> bool {
        // `/dev/stdin` may lead to a file, but only for this process.
        self.path != Path::new(STDIN)
            && !self.path.starts_with("/dev/fd")
            && self.path != Path::new("/dev/stdin")
            && self.path.is_file()
    }

    pub fn is_utf16(&self) -> bool {
        self.marked.is_some_and(|encoding| encoding != UTF_8)
    }

    /// `text` as this file would hold it, but in plain UTF-8 if the file is in UTF-16.
    pub fn encode_as_utf8(&self, text: &str) -> Vec<u8> {
        if self.is_utf16() { text.into() } else { self.encode(text) }
    }

    fn encode(&self, text: &str) -> Vec<u8> {
        let Some(encoding) = self.marked else { return text.into() };
        let text = format!("\u{feff}{text}");
        // encoding_rs writes no UTF-16.
        if encoding == UTF_16LE {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if encoding == UTF_16BE {
            text.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            text.into_bytes()
        }
    }

    /// `None` if the file already has `new_text`.
    fn stage(&self, new_text: &str) -> Result<Option<Staged>> {
        let name = self.path.display();
        let metadata = fs::metadata(&self.path).with_context(|| format!("cannot write {name}"))?;
        ensure!(metadata.is_file(), "{name} is not a regular file, so it cannot be written; make the edits by hand");
        let present = read_bytes(&self.path)?;
        let new = self.encode(new_text);
        if present == new {
            return Ok(None);
        }
        ensure!(
            present == self.encode(&self.text),
            "{name} has changed since it was read, so it was left as it is; make the edits by hand"
        );
        ensure!(!metadata.permissions().readonly(), "{name} is read-only; make it writable, or make the edits by hand");
        fs::canonicalize(&self.path)
            .and_then(|target| stage(&target, &new, FileAccess::AsBefore))
            .map(Some)
            .with_context(|| format!("cannot write {name}; check that its directory is writable and has room"))
    }

    /// Gives the file the text again that it was read with.
    fn put_back(&self) -> Result<()> {
        fs::canonicalize(&self.path)
            .and_then(|target| write_atomically(&target, &self.encode(&self.text), FileAccess::AsBefore))
            .with_context(|| format!("only {} was written; make the other edits by hand", self.path.display()))
    }
}

/// Refuses what [`write_together`] could not write, and changes nothing.
pub fn check_writable(files: &[(&TextFile, &str)]) -> Result<()> {
    files.iter().try_for_each(|(file, text)| file.stage(text).map(drop))
}

/// Gives every file its text, or none: a template without its values, or values without their template, would replace
/// an instance. Each file keeps its permissions, encoding and byte order mark. A symbolic link stays, and its target
/// changes.
pub fn write_together(files: &[(&TextFile, &str)]) -> Result<()> {
    let staged = files.iter().map(|(file, text)| file.stage(text)).collect::<Result<Vec<_>>>()?;
    for (position, staged) in staged.into_iter().enumerate() {
        let Some(Err(error)) = staged.map(Staged::commit) else { continue };
        for (written, _) in &files[..position] {
            written.put_back()?;
        }
        return Err(error).with_context(|| format!("cannot write {}", files[position].0.path.display()));
    }
    Ok(())
}

fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let name = path.display();
    ensure!(!path.is_dir(), "{name} is a directory; name a file in it");
    let mut bytes = Vec::new();
    let open = || -> std::io::Result<Box<dyn Read>> {
        Ok(if path == Path::new(STDIN) { Box::new(std::io::stdin()) } else { Box::new(File::open(path)?) })
    };
    match open().and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)) {
        Ok(length) if length <= MAX_FILE_BYTES => Ok(bytes),
        Ok(_) => bail!(
            "{name} is larger than the limit of {} MiB, and CloudFormation takes 1 MB; check that it is the right file",
            MAX_FILE_BYTES >> 20
        ),
        Err(error) if error.kind() == ErrorKind::NotFound => bail!("{name} does not exist; check the path"),
        Err(error) => Err(error).with_context(|| format!("cannot read {name}")),
    }
}
