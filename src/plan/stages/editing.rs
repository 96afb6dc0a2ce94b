//! Edits a template, or refuses in words for the user.

use crate::problem::{Code, Problem};
use crate::template::{Edit, Template};

pub fn edited(template: &Template, edits: &[Edit]) -> Result<Template, Problem> {
    template.apply(edits).map_err(uneditable)
}

pub fn uneditable(error: impl ToString) -> Problem {
    Problem::new(Code::BadTemplate, "the template cannot be edited safely")
        .detail(error.to_string())
        .hint("Write that part of the template in a plainer form and deploy it, then try again.")
}
