//! Every integration test, in one binary. They run the real `cfn-inplace` against its own sandbox, over HTTP.
#![cfg(feature = "sandbox")]

mod check;
mod deploy;
mod faults;
mod fleet;
mod guides;
mod hazards;
mod in_place;
mod inputs;
mod install;
mod next_deployment;
mod operator;
mod released;
mod render;
mod resize;
mod sandbox;
mod selftest;
mod support;
