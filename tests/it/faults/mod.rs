//! Runs that go wrong. docs/testing.md says what is injected, and how to ask for more.

mod api_model;
pub mod driver;
mod effect;
mod files;
mod foreign;
mod judge;
mod marker;
pub mod mishap;
mod operator;
mod person;
pub mod random;
mod recover;
mod scenario;
mod setbacks;
mod walk;
