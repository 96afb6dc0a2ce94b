//! The other stacks that deploy the template, and what a plan's edits do to each.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::problem::{Code, Problem};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sharing {
    /// The stacks of this account and region that were made from the template.
    pub stacks: Vec<OtherStack>,
    /// False if some stacks of this region could not be read. Other accounts and regions are never seen.
    pub region_was_searched: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OtherStack {
    pub name: String,
    pub impact: Impact,
    /// A sentence for each thing that a deployment would do there.
    pub effects: Vec<String>,
}

/// The worst that the edit does to a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Impact {
    Unchanged,
    Changed,
    /// Deploying the template there would restart or replace an instance, with or without the edit.
    Diverged,
    Restarted,
    Replaced,
}

impl Sharing {
    pub fn found_none(&self) -> bool {
        self.region_was_searched && self.stacks.is_empty()
    }

    /// The stacks that would lose an instance.
    pub fn endangered(&self) -> impl Iterator<Item = &OtherStack> {
        self.stacks.iter().filter(|stack| stack.impact == Impact::Replaced)
    }

    /// Refuses an edit that would replace an instance of another stack.
    pub fn check(&self) -> Result<(), Problem> {
        let names: Vec<_> = self.endangered().map(|stack| format!("\"{}\"", stack.name)).collect();
        let stacks = match names.as_slice() {
            [] => return Ok(()),
            [only] => format!("stack {only}"),
            several => format!("the stacks {}", several.join(", ")),
        };
        let message = format!("the edited template would replace an instance when you next deploy it to {stacks}");
        Err(Problem::new(Code::SharedTemplate, message).details(self.endangered().flat_map(|it| it.effects.clone())))
    }
}
