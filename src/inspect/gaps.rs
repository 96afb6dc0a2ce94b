//! The calls that a run can do without.

use std::cell::RefCell;

use crate::aws::{AwsError, AwsResult};
use crate::text::push_new;

/// The calls that only add assurance, and that AWS denied or does not support.
#[derive(Debug, Default)]
pub struct Gaps(RefCell<Vec<String>>);

impl Gaps {
    /// Turns a definite no into `None` and a warning that ends with `consequence`.
    pub fn tolerate<T>(&self, reply: AwsResult<T>, consequence: &str) -> AwsResult<Option<T>> {
        match reply {
            Err(error) if error.is_refusal() => Ok(self.warn(&error, consequence)),
            reply => reply.map(Some),
        }
    }

    /// As [`Gaps::tolerate`], and for a server error too, where a run is safe without the answer.
    pub fn tolerate_outage<T>(&self, reply: AwsResult<T>, consequence: &str) -> AwsResult<Option<T>> {
        match reply {
            Err(error) if error.is_server_error() => Ok(self.warn(&error, consequence)),
            reply => self.tolerate(reply, consequence),
        }
    }

    fn warn<T>(&self, error: &AwsError, consequence: &str) -> Option<T> {
        push_new(&mut self.0.borrow_mut(), format!("{} failed ({}), so {consequence}.", error.action, error.code));
        None
    }

    pub fn into_warnings(self) -> Vec<String> {
        self.0.into_inner()
    }
}

/// As [`Gaps::tolerate`], where the gap is not worth a warning.
pub fn unless_refused<T>(reply: AwsResult<T>) -> AwsResult<Option<T>> {
    Gaps::default().tolerate(reply, "")
}

/// As [`Gaps::tolerate_outage`], where the gap is not worth a warning.
pub fn unless_refused_or_down<T>(reply: AwsResult<T>) -> AwsResult<Option<T>> {
    Gaps::default().tolerate_outage(reply, "")
}
