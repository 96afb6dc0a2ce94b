//! The dialogue of a fleet: one plan, one question, and a run for each stack.

mod planning;
mod progress;
mod report;
mod starting;
mod supervising;
mod view;

pub use report::FleetReport;
pub use starting::{FleetCommand, TEMPLATE_NOT_EXAMINED, run};
pub use supervising::take_up;
pub use view::FleetView;
