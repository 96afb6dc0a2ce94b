//! A file is UTF-8, or UTF-16 if its byte order mark says so.

use anyhow::{Result, bail};
use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    /// What the file's byte order mark says, if it has one.
    marked: Option<&'static encoding_rs::Encoding>,
}

impl Encoding {
    /// The text without its byte order mark. An error completes the sentence "the file …".
    pub fn decode(bytes: &[u8]) -> Result<(Encoding, String)> {
        let (text, _, is_damaged) = UTF_8.decode(bytes);
        if let Some(at) = text.find(|c| c == '\0' || is_damaged && c == char::REPLACEMENT_CHARACTER) {
            let line = 1 + text[..at].matches('\n').count();
            bail!("is not UTF-8 text (see line {line}); give the YAML or JSON file itself, saved as UTF-8");
        }
        let marked = encoding_rs::Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
        Ok((Encoding { marked }, text.into_owned()))
    }

    pub fn is_utf16(self) -> bool {
        self.marked.is_some_and(|encoding| encoding != UTF_8)
    }

    pub fn encode(self, text: &str) -> Vec<u8> {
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
}
