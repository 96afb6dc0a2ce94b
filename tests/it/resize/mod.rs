//! The changing commands from end to end: the real binary, judged from the sandbox's side.

mod approvals;
mod basics;
mod emergencies;
mod files;
mod filesystem;
pub mod fixtures;
mod large;
pub mod ministack;
mod moved;
mod owners;
mod policies;
mod refusals;
mod restarts;
mod retries;
pub mod scene;
mod several;
mod sizes;
pub mod stopping;
mod templates;
#[cfg(unix)]
pub mod terminal;
mod texts;
mod transforms;
