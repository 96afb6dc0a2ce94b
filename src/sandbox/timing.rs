//! How long the simulated services take. Nothing runs in the background: state moves on when a request finds it due.

use sha2::{Digest, Sha256};

use std::time::{Duration, Instant};

const LAG: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    /// Creating a change set.
    pub preview: Duration,
    /// A stack operation, its cleanup included.
    pub operation: Duration,
    /// From ModifyVolume until `optimizing`.
    pub modifying: Duration,
    /// From `optimizing` until `completed`.
    pub optimizing: Duration,
    /// From CreateSnapshot until `completed`.
    pub snapshot: Duration,
    /// A Run Command invocation.
    pub command: Duration,
    /// How long reads show the past, after a call that the fault `lag` hits.
    pub lag: Duration,
    /// An import, if that takes another time than other operations.
    pub import: Duration,
    /// The network's share of each call.
    pub latency: Duration,
    /// By what share of itself a preview, an operation or a modification may take longer or shorter.
    pub spread: f64,
    /// Decides the next such time.
    pub seed: u64,
}

impl Timing {
    /// Every passing state lasts for one poll, and no time.
    pub fn instant() -> Self {
        Self { lag: LAG, ..Self::default() }
    }

    /// Slow enough to watch: about 12 seconds for a resize.
    pub fn demo() -> Self {
        Self {
            preview: Duration::from_millis(500),
            operation: Duration::from_millis(1800),
            modifying: Duration::from_millis(1500),
            optimizing: Duration::from_secs(10),
            snapshot: Duration::from_secs(3),
            command: Duration::from_millis(700),
            lag: LAG,
            ..Self::default()
        }
    }

    /// A time around `usual`.
    pub fn draw(&mut self, usual: Duration) -> Duration {
        self.seed += 1;
        let share = f64::from(Sha256::digest(self.seed.to_le_bytes())[0]) / 255.0;
        usual.mul_f64(1.0 + self.spread * (2.0 * share - 1.0))
    }
}

/// A passing state. With a duration it ends by the clock; without one it ends once a client has seen it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wait {
    since: Instant,
    length: Duration,
    seen: bool,
}

impl Wait {
    pub fn new(length: Duration) -> Self {
        Self { since: Instant::now(), length, seen: false }
    }

    /// The next state counts from when this one was due, so that a slow poller does not slow the service.
    pub fn then(self, length: Duration) -> Self {
        let since = self.since.checked_add(self.length).unwrap_or(self.since).min(Instant::now());
        Self { since, length, seen: false }
    }

    pub fn see(&mut self) {
        self.seen = true;
    }

    pub fn is_over(&self) -> bool {
        if self.length.is_zero() { self.seen } else { self.since.elapsed() >= self.length }
    }

    /// Progress for a state that has not ended, so never 100.
    pub fn percent(&self) -> u64 {
        let share = self.since.elapsed().as_millis() * 100 / self.length.as_millis().max(1);
        if self.length.is_zero() { 50 } else { share.min(99) as u64 }
    }
}
