//! The other stacks that deploy the template, and what a plan's edits do to each.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::inspect::AccountSearch;
use crate::problem::{Code, Problem};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sharing {
    /// The stacks that were made from the template: those of this region, or after an `account_search` of any.
    pub stacks: Vec<OtherStack>,
    /// False if some stacks could not be read. Other accounts are never seen.
    pub region_was_searched: bool,
    /// Present if `--write` changes text that other stacks may read, and so every stack of the account was looked at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account_search: Option<AccountSearch>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OtherStack {
    pub name: String,
    /// Present for a stack of another region.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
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

    /// Refuses an edit that would replace or restart an instance of another stack, or could since the search has gaps.
    pub fn check(&self) -> Result<(), Problem> {
        self.check_none_has(Impact::Replaced, "replace")?;
        self.check_none_has(Impact::Restarted, "restart")?;
        self.check_has_no_gaps()
    }

    fn check_none_has(&self, impact: Impact, verb: &str) -> Result<(), Problem> {
        let harmed = Vec::from_iter(self.stacks.iter().filter(|stack| stack.impact == impact));
        let names = Vec::from_iter(harmed.iter().map(|stack| stack.label()));
        let stacks = match names.as_slice() {
            [] => return Ok(()),
            [only] => format!("stack {only}"),
            several => format!("the stacks {}", several.join(", ")),
        };
        let message = format!("the edited template would {verb} an instance when you next deploy it to {stacks}");
        Err(Problem::new(Code::SharedTemplate, message).details(harmed.iter().flat_map(|stack| stack.effects.clone())))
    }

    fn check_has_no_gaps(&self) -> Result<(), Problem> {
        const LISTED_GAPS: usize = 5;
        let Some(AccountSearch { gaps, .. }) = &self.account_search else { return Ok(()) };
        if gaps.is_empty() {
            return Ok(());
        }
        let message = "the edit could replace an instance of another stack, and not every stack could be searched";
        Err(Problem::new(Code::SharedTemplate, message).details(gaps.iter().take(LISTED_GAPS).cloned()))
    }

    /// A sentence on where other stacks of the template may still be.
    pub fn unsearched(&self) -> String {
        let places = match &self.account_search {
            Some(search) if search.silent_regions.is_empty() => "Stacks in other accounts".to_owned(),
            Some(search) => format!(
                "Stacks in other accounts, and in the regions that did not answer ({}),",
                search.silent_regions.join(", ")
            ),
            None => "Stacks in other accounts and regions".to_owned(),
        };
        format!("{places} were not searched. Before you deploy this template to one, run `cfn-inplace check` there.")
    }
}

impl OtherStack {
    /// The stack as a sentence names it.
    pub fn label(&self) -> String {
        match &self.region {
            Some(region) => format!("\"{}\" of {region}", self.name),
            None => format!("\"{}\"", self.name),
        }
    }
}
