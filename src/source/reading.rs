//! Reading a file of the user's, with errors that name it.

use std::path::Path;

use crate::files::TextFile;
use crate::problem::{Code, Problem};
use crate::template::{MAX_PRODUCED, Template, is_within_the_limit};

pub fn bad_file(error: &anyhow::Error) -> Problem {
    Problem::new(Code::BadFile, error.to_string()).details(error.chain().skip(1).map(ToString::to_string))
}

pub fn read_file(path: &Path) -> Result<TextFile, Problem> {
    TextFile::read(path).map_err(|error| bad_file(&error))
}

pub fn parse_template(file: &TextFile) -> Result<Template, Problem> {
    let unreadable = Problem::new(Code::BadTemplate, format!("{} cannot be read as a template", file.path().display()));
    match Template::parse(file.text()) {
        Ok(template) if is_within_the_limit(template.value()) => Ok(template),
        Ok(_) => Err(unreadable
            .detail(format!("Its functions produce more than the limit of {} MiB.", MAX_PRODUCED >> 20))
            .hint("Look for an `Fn::Sub`, `Fn::Join` or `Fn::Split` that repeats the result of another many times.")),
        Err(error) => Err(unreadable.detail(error.to_string()).hint("Fix the file at that line, or give another.")),
    }
}
