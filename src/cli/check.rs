use anyhow::Result;

use super::reply::Reply;
use crate::problem::{Code, Problem};

/// Not available yet.
#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_app: &super::App, _args: Args) -> Result<Reply> {
    Err(Problem::new(Code::Unsupported, "this command is not available yet").into())
}
