//! The dialogue of a fleet: one plan, one question, and a run for each stack.

mod planning;
mod starting;
mod supervising;

pub use starting::{FleetCommand, TEMPLATE_NOT_EXAMINED, run};
pub use supervising::{AfterFailure, take_up};
