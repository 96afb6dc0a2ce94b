//! The wrapping of every JSON file that the tool stores: a format version, and a checksum that shows edits.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::digest::digest;

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Envelope<T> {
    format: String,
    version: u64,
    /// SHA-256 of `content`, as compact JSON in the order written.
    checksum: String,
    content: T,
}

pub fn seal(format: &str, content: &impl Serialize) -> serde_json::Result<String> {
    let content = serde_json::to_value(content)?;
    let envelope =
        Envelope { format: format.to_owned(), version: VERSION, checksum: digest(&content.to_string()), content };
    Ok(serde_json::to_string_pretty(&envelope)? + "\n")
}

/// The error is a sentence that says what is wrong with the file.
pub fn open_envelope<T: DeserializeOwned>(format: &str, text: &str) -> Result<T, String> {
    let whole: Value = serde_json::from_str(text).map_err(|error| format!("It is cut short or damaged: {error}."))?;
    if whole["format"] != format {
        return Err(format!("It is not a {format} file."));
    }
    if whole["version"] != VERSION {
        return Err(format!("It has format version {}, which needs a newer cfn-inplace.", whole["version"]));
    }
    let envelope: Envelope<Value> =
        serde_json::from_value(whole).map_err(|error| format!("It is damaged: {error}."))?;
    if digest(&envelope.content.to_string()) != envelope.checksum {
        return Err("It has been edited: its checksum does not match.".to_owned());
    }
    serde_json::from_value(envelope.content).map_err(|error| format!("It may come from a newer cfn-inplace: {error}."))
}
