//! Harm that lies in what AWS's answers say, and in what people do meanwhile. `faults` has the calls that fail.

#[cfg(unix)]
mod accounts;
mod answers;
pub mod limits;
mod meanwhile;
mod secrets;
#[cfg(unix)]
mod signals;
mod unknowns;
