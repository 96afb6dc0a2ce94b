//! A fleet's plan, progress and report.

pub mod progress;
pub mod report;
pub mod view;

pub use report::FleetReport;
pub use view::FleetView;
