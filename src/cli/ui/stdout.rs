//! Writing to stdout. A failure stops no run, and is reported when the command ends.

use std::io::{self, Write};
use std::sync::OnceLock;

use crate::problem::{Code, Problem};

static FAILURE: OnceLock<io::Error> = OnceLock::new();

pub fn write(text: &str) {
    let mut stdout = io::stdout().lock();
    remember_failure(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()));
}

/// A closed pipe is no failure, since it means that the reader has had enough.
pub fn remember_failure(written: io::Result<()>) {
    if let Err(error) = written
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        FAILURE.set(error).ok();
    }
}

pub fn failure() -> Option<Problem> {
    let error = FAILURE.get()?;
    let problem = Problem::new(Code::BadFile, "the output could not be written").detail(format!("{error}."));
    let hint = "Make room, or send it elsewhere. `cfn-inplace status` lists the runs, and shows their edits again.";
    Some(problem.hint(hint))
}
