//! Runs that go wrong. docs/trouble.md says what is injected, and how to ask for more.

mod driver;
mod files;
mod foreign;
mod judge;
mod marker;
mod mishap;
mod operator;
pub mod random;
mod recover;
mod scenario;
mod setbacks;
mod walk;
