//! The words that more than one rule uses.

pub mod departures;
pub mod disks;
pub mod images;
pub mod replacements;
pub mod retention;
