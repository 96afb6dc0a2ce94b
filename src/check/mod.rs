//! Pure: findings, worded from what the judge has found. Nothing is decided from them.
//!
//! `compare.rs` has the judge compare each stack, and `run_rules.rs` shows the result to each file of `rules/`.

mod causes;
mod changes;
mod compare;
mod definition;
mod finding;
mod headline;
mod registry;
mod report;
mod rest;
mod rule;
mod rules;
mod run_rules;
mod shared;
mod stack_check;
#[cfg(test)]
mod tests;
mod values;

pub use changes::{JudgedChange, Judgement};
pub use compare::check;
pub use finding::{Finding, Origin, Severity};
pub use report::{CheckReport, Checked, Fix, Unreadable};
pub use rest::Rest;
pub use rule::Rule;
