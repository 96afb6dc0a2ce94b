//! One change to many stacks. Each stack is an ordinary run; a fleet adds the order, and one edit for each template.

mod driver;
mod merging;
mod planning;
mod record;

pub use driver::{FleetObserver, OpenFleet};
pub use merging::{MergedEdit, MergedEdits};
pub use planning::{FleetPlanner, Prospects, Request};
pub use record::{Fleet, FleetPlan, Member, MemberStage, Pacing, Standing, is_fleet_id};
