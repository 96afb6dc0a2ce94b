//! Pure: findings, worded from what the judge has found. Nothing is decided from them.

mod changes;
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
mod obstacles;
mod report;
mod rest;
#[cfg(test)]
mod tests;
mod wording;

pub use changes::{Change, Judgement};
pub use compare::check;
pub use finding::{Finding, Origin, Rule, Severity};
pub use report::{CheckReport, Checked, Fix, Unreadable};
pub use rest::Rest;
