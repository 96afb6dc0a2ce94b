//! cfn-inplace changes a live EC2 instance that CloudFormation would otherwise replace.
//!
//! Data flows one way: `cli` makes a request, `inspect` gathers facts, `plan` turns both into a plan, `run` carries
//! it out, and `cli` prints what happened. docs/architecture.md has the map.

mod aws;
mod check;
mod cli;
mod clock;
mod command;
mod digest;
mod ebs;
mod files;
mod guest;
mod iam;
mod ids;
mod inspect;
mod judge;
mod plan;
mod problem;
mod run;
mod runbook;
#[cfg(feature = "sandbox")]
mod sandbox;
mod schema;
mod secret;
mod selftest;
mod session;
mod source;
mod template;
mod text;
mod workflow;

use std::process::ExitCode;

/// A large template is many small allocations. `docs/performance.md` has what this saves.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The SDK's futures are large, and the main thread has only 1 MiB on Windows.
const STACK_BYTES: usize = 32 << 20;

fn main() -> ExitCode {
    match std::thread::Builder::new().stack_size(STACK_BYTES).spawn(cli::main) {
        Ok(thread) => thread.join().unwrap_or(ExitCode::FAILURE),
        Err(_) => ExitCode::FAILURE,
    }
}
