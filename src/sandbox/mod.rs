//! A simulated AWS on loopback. It speaks the real protocols, and shares no code with the rest of the crate so that it
//! can judge it.
//!
//! Each rule cites its evidence by grade. DOC is AWS's documentation, API model or resource schema. RECORDED is a real
//! response that someone published, and RECORDED-2 the same at second hand. INFERRED is reasoning. What is UNKNOWN has
//! a switch, or takes the worst case.

mod cfn;
mod cloudwatch;
mod control;
mod demo;
mod ec2;
mod faults;
mod guest;
mod iam;
mod lag;
mod request;
mod resources;
mod s3;
mod server;
mod ssm;
mod sts;
mod switches;
mod template;
mod timing;
mod wire;
mod world;

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Context;
pub use timing::Timing;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

/// The stack that the sandbox starts with, unless it is empty.
pub const DEMO_STACK: &str = "orders-db";
/// Where the demo stack lives, and where control calls act by default.
pub const REGION: &str = "us-east-1";

pub struct Options {
    /// 0 takes any free port.
    pub port: u16,
    /// Whether to start with the demo stack.
    pub demo: bool,
    pub timing: Timing,
}

/// A sandbox that serves until it is dropped.
pub struct Running {
    address: SocketAddr,
    server: JoinHandle<()>,
}

impl Running {
    pub fn endpoint(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.server.abort();
    }
}

pub async fn start(options: Options) -> anyhow::Result<Running> {
    let mut world = world::World::new(options.timing);
    if options.demo {
        world.deploy_demo().map_err(|error| anyhow::anyhow!("cannot deploy the demo stack: {}", error.message))?;
    }
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, options.port))
        .await
        .with_context(|| format!("cannot listen on 127.0.0.1:{}", options.port))?;
    let address = listener.local_addr()?;
    Ok(Running { address, server: tokio::spawn(server::serve(listener, world)) })
}
