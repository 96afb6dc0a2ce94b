//! Pure: findings, worded from the comparison of two templates.

mod compare;
mod disks;
mod documents;
mod drift;
mod finding;
mod instance;
mod launch;
mod report;
mod subject;
#[cfg(test)]
mod tests;
mod wording;

pub use compare::check;
pub use finding::{Finding, Rule, Severity};
pub use report::{CheckReport, Fix, Unreadable};
pub use subject::{Baseline, Live};
