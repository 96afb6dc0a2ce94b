//! Pure: findings, worded from the comparison of two templates.

mod account;
mod compare;
mod data;
mod departures;
mod disks;
mod documents;
mod drift;
mod finding;
mod images;
mod instance;
mod launch;
mod live_instances;
mod nested;
mod obstacles;
mod report;
mod subject;
#[cfg(test)]
mod tests;
mod wording;

pub use account::{Change, Judgement};
pub use compare::{check, macros};
pub use finding::{Consequence, Finding, Origin, Rule, Severity};
pub use nested::{Nesting, Passing};
pub use report::{CheckReport, Fix, Unreadable};
pub use subject::{Baseline, Checked, Child, Earlier, Live, Subject};
