//! What planning has to say besides the plan.

use std::collections::BTreeSet;

#[derive(Debug, Default)]
pub struct Remarks {
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    pub moving_outputs: BTreeSet<String>,
}
