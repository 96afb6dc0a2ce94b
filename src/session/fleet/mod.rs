//! One change to many stacks. Each stack is an ordinary run; a fleet adds the order, and one edit for each template.

mod driver;
mod merging;
mod planning;
mod record;

pub use driver::{FleetObserver, OpenFleet};
pub use merging::{MergedEdit, MergedEdits, TemplateEdit};
pub use planning::{FleetPlanner, FleetRequest, Prospects};
pub use record::{Fleet, FleetPlan, Member, MemberStage, Pacing, StackStanding, is_fleet_id};
