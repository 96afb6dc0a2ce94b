//! A resize on a scratch stack in a real account, and AWS's answers to what the tool could not find out beforehand.

mod clean_up;
mod experiments;
mod imports;
mod lab;
mod moving_values;
mod policies;
mod questions;
mod resize;
mod updates;

pub use clean_up::{RemovalCommands, clean_up};
pub use experiments::{SelftestReport, experiment};
pub use lab::{Lab, PolicyFor};
pub use questions::{NOT_ASKED, Question, all_questions};
