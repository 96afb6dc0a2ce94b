//! The values of flags that take pairs or lists, in the forms that the AWS CLI accepts.

use std::collections::BTreeMap;
use std::path::Path;

use super::user_files::Parameters;
use crate::files::TextFile;
use crate::problem::{Code, Problem};
use crate::source::{bad_file, read_file};

/// The pairs of `--parameter KEY=VALUE`. Clap does not split the pairs, since its error could quote a secret.
pub fn assignments(flags: &[String]) -> Result<BTreeMap<String, String>, Problem> {
    let malformed = || Problem::new(Code::Usage, "a parameter has no `=`").hint("Write it as KEY=VALUE.");
    let mut values = BTreeMap::new();
    for flag in flags {
        let (key, value) = flag.split_once('=').ok_or_else(malformed)?;
        values.insert(key.to_owned(), value.to_owned());
    }
    Ok(values)
}

/// The values of a flag of the AWS CLI, such as `--parameter-overrides`: pairs, or JSON that may be in a `file://`.
pub fn overrides(words: &[String]) -> Result<BTreeMap<String, String>, Problem> {
    let file = match words {
        [word] if let Some(path) = word.strip_prefix("file://") => Parameters::read(Path::new(path), None)?,
        [word] if word.starts_with(['[', '{']) => {
            let json = TextFile::decode(Path::new("the JSON"), word.as_bytes()).map_err(|error| bad_file(&error))?;
            Parameters::parse(json, None)?
        }
        pairs => return assignments(pairs),
    };
    let values = file.parsed.literal_values();
    match file.parsed.unknown().into_iter().find(|name| !values.contains_key(name)) {
        None => Ok(values),
        Some(name) => Err(Problem::new(Code::BadFile, format!("{} gives no plain value for {name}", file.name()))
            .hint("Write the value as a string.")),
    }
}

/// The items of a flag of the AWS CLI that takes a list: words, or one JSON list that may be in a `file://`.
pub fn list_items(words: &[String]) -> Result<Vec<String>, Problem> {
    let text = match words {
        [word] if let Some(path) = word.strip_prefix("file://") => read_file(Path::new(path))?.text().to_owned(),
        [word] if word.starts_with('[') => word.clone(),
        _ => return Ok(words.to_vec()),
    };
    serde_json::from_str(&text).map_err(|error| {
        Problem::new(Code::Usage, format!("line {}: this is not a JSON list of strings", error.line()))
            .hint(r#"Write it as in ["one", "two"], or as plain words."#)
    })
}

/// The values of `--tags`. A key is whatever precedes the first `=`.
pub fn given_tags(words: &[String]) -> Result<BTreeMap<String, String>, Problem> {
    match list_items(words) {
        Ok(pairs) => assignments(&pairs),
        Err(_) => overrides(words),
    }
}
