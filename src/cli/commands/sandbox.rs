//! `cfn-inplace sandbox`: serves the simulated AWS until Ctrl-C.

use std::io::Write;
use std::time::Duration;

use anyhow::Context;
use serde_json::{Value, json};

use crate::cli::ui::App;
use crate::sandbox::{self, DEMO_STACK, Options, REGION, Timing};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Port on 127.0.0.1; 0 takes any free one
    #[arg(long, default_value_t = 0)]
    port: u16,
    /// Start without the demo stack
    #[arg(long)]
    empty: bool,
    /// How long a change set takes to create
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = seconds)]
    preview_time: Duration,
    /// How long a stack operation takes
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = seconds)]
    operation_time: Duration,
    /// How long a volume modification takes to reach `optimizing`
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = seconds)]
    modifying_time: Duration,
    /// How long a volume modification stays in `optimizing`
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = seconds)]
    optimizing_time: Duration,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or("expected a number of seconds, such as 2 or 0.5")
}

pub async fn run(app: &App, args: Args) -> anyhow::Result<()> {
    let timing = Timing {
        preview: args.preview_time,
        operation: args.operation_time,
        modifying: args.modifying_time,
        optimizing: args.optimizing_time,
        ..Timing::instant()
    };
    let running = sandbox::start(Options { port: args.port, demo: !args.empty, timing }).await?;
    let stack = if args.empty { None } else { Some(DEMO_STACK) };
    announce(app, &running.endpoint(), stack).context("cannot print the endpoint")?;
    tokio::signal::ctrl_c().await.context("cannot wait for Ctrl-C")
}

fn announce(app: &App, endpoint: &str, stack: Option<&str>) -> std::io::Result<()> {
    let environment = [
        ("AWS_ENDPOINT_URL", endpoint),
        ("AWS_REGION", REGION),
        ("AWS_DEFAULT_REGION", REGION),
        ("AWS_ACCESS_KEY_ID", "sandbox"),
        ("AWS_SECRET_ACCESS_KEY", "sandbox"),
    ];
    let mut out = std::io::stdout().lock();
    if app.global.json {
        let environment = Value::from_iter(environment);
        let answer = json!({"endpoint": endpoint, "region": REGION, "stack": stack, "environment": environment});
        return writeln!(out, "{answer}");
    }
    writeln!(out, "# A simulated AWS is listening on {endpoint}. Ctrl-C stops it.")?;
    writeln!(out, "# To use it from another terminal:")?;
    for (name, value) in environment {
        writeln!(out, "export {name}={value}")?;
    }
    match stack {
        Some(stack) => writeln!(out, "# Then try: cfn-inplace resize --stack {stack} --size +10"),
        None => Ok(()),
    }
}
