//! Running the real binary, cut off from the machine's own AWS settings.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{Sandbox, binary};

/// Far beyond any run, so that a hang fails its test and not the whole suite.
pub const PATIENCE: Duration = Duration::from_secs(600);

/// A child process that is killed when it is dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The binary with no credentials, no region and nowhere but loopback to call. Its state goes in `home/state`.
pub fn offline(home: &Path) -> Command {
    let mut command = Command::new(binary());
    command.env_clear().current_dir(home).stdin(Stdio::null());
    // Windows has no sockets without it.
    command.envs(std::env::var_os("SYSTEMROOT").map(|root| ("SYSTEMROOT", root)));
    command
        .env("HOME", home)
        .env("AWS_CONFIG_FILE", home.join("no-config"))
        .env("AWS_SHARED_CREDENTIALS_FILE", home.join("no-credentials"))
        // Loopback needs no certificates, and reading the system's slows every start.
        .env("SSL_CERT_FILE", home.join("no-certificates"))
        .env("AWS_EC2_METADATA_DISABLED", "true")
        .env("AWS_ENDPOINT_URL", "http://127.0.0.1:0")
        .env("CFN_INPLACE_STATE_DIR", home.join("state"))
        .env("CFN_INPLACE_TIME_SCALE", "0.01");
    command
}

impl Sandbox {
    /// The binary, pointed at this sandbox.
    pub fn command(&self, args: &[&str]) -> Command {
        // Tests that were started under `nohup` would pass that on.
        // SAFETY: the default action is valid for this signal, and no test handles it.
        #[cfg(unix)]
        unsafe {
            libc::signal(libc::SIGHUP, libc::SIG_DFL)
        };
        let mut command = offline(self.home());
        command
            .args(args)
            .env("AWS_ENDPOINT_URL", &self.endpoint)
            .env("AWS_REGION", &self.region)
            .env("AWS_ACCESS_KEY_ID", &self.access_key)
            .env("AWS_SECRET_ACCESS_KEY", "sandbox");
        command
    }

    /// Another program, such as the AWS CLI, pointed at this sandbox.
    pub fn client(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(self.home()).stdin(Stdio::null());
        command.envs(self.command(&[]).get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("AWS_DEFAULT_REGION", &self.region);
        command
    }

    pub fn run(&self, args: &[&str]) -> Outcome {
        Run::start(&mut self.command(args)).finish()
    }

    /// Runs until a fault holds one of its calls, and gives the run at that point; or its outcome, if none was held.
    pub fn run_until_held(&self, args: &[&str]) -> Result<Run, Outcome> {
        let mut run = Run::start(&mut self.command(args));
        while !self.is_holding() {
            if run.has_ended() {
                return Err(run.finish());
            }
        }
        Ok(run)
    }
}

/// The binary while it runs. Dropping it is `kill -9`.
pub struct Run {
    process: Process,
    stdout: File,
    stderr: File,
    started: Instant,
}

impl Run {
    pub fn start(command: &mut Command) -> Self {
        let (stdout, stderr) = (tempfile::tempfile().unwrap(), tempfile::tempfile().unwrap());
        let child = command.stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap()).spawn().unwrap();
        Self { process: Process(child), stdout, stderr, started: Instant::now() }
    }

    pub fn pid(&self) -> u32 {
        self.process.0.id()
    }

    /// Sends the signal `name`, such as `INT`, and waits until the process has taken notice.
    pub fn signal(&mut self, name: &str) {
        let kill = Command::new("/bin/sh").args(["-c", &format!("kill -{name} {}", self.pid())]).status();
        assert!(kill.unwrap().success());
        while !self.has_ended() && !peek(&self.stderr).contains("Stopping") {}
    }

    /// Waits a moment before it says no.
    pub fn has_ended(&mut self) -> bool {
        assert!(self.started.elapsed() < PATIENCE, "cfn-inplace hangs:\n{}", contents(&mut self.stderr));
        let ended = self.process.0.try_wait().unwrap().is_some();
        if !ended {
            std::thread::sleep(Duration::from_millis(5));
        }
        ended
    }

    pub fn finish(mut self) -> Outcome {
        while !self.has_ended() {}
        let code = self.process.0.wait().unwrap().code().unwrap_or(-1);
        Outcome { code, stdout: contents(&mut self.stdout), stderr: contents(&mut self.stderr) }
    }
}

/// Reads without moving the position, which the process shares.
#[cfg(unix)]
fn peek(file: &File) -> String {
    use std::os::unix::fs::FileExt;
    let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
    file.read_exact_at(&mut bytes, 0).unwrap();
    String::from_utf8_lossy(&bytes).into()
}

#[cfg(not(unix))]
fn peek(_: &File) -> String {
    unimplemented!("signals are tested on Unix")
}

fn contents(file: &mut File) -> String {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
    String::from_utf8_lossy(&bytes).into()
}

#[derive(Debug)]
pub struct Outcome {
    /// -1 if a signal ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn assert_exit(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n--- stdout\n{}\n--- stderr\n{}", self.stdout, self.stderr);
        self
    }

    /// Stdout, which must be exactly one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in:\n{}", self.stdout))
    }
}
