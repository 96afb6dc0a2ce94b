//! Reading a file of the user's, with errors that name it.

use crate::files::TextFile;
use crate::problem::{Code, Problem};
use crate::template::Template;
use std::path::Path;

pub fn bad_file(error: &anyhow::Error) -> Problem {
    Problem::new(Code::BadFile, error.to_string()).details(error.chain().skip(1).map(ToString::to_string))
}

pub fn read_file(path: &Path) -> Result<TextFile, Problem> {
    TextFile::read(path).map_err(|error| bad_file(&error))
}

pub fn parse_template(file: &TextFile) -> Result<Template, Problem> {
    Template::parse(file.text()).map_err(|error| {
        Problem::new(Code::BadTemplate, format!("{} cannot be read as a template", file.path().display()))
            .detail(error.to_string())
            .hint("Fix the file at that line, or give another.")
    })
}
