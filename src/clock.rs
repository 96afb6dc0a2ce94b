//! All waiting goes through here.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::problem::{Code, Problem};

/// Tests set this to shorten every pause. It does not touch `--timeout`.
const TIME_SCALE_VARIABLE: &str = "CFN_INPLACE_TIME_SCALE";

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    scale: f64,
    timeout: Duration,
}

impl Clock {
    pub fn new(timeout: Duration) -> Self {
        let scale = std::env::var(TIME_SCALE_VARIABLE).ok().and_then(|text| text.parse().ok());
        Self { scale: scale.filter(|scale| (0.0..=1.0).contains(scale)).unwrap_or(1.0), timeout }
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration.mul_f64(self.scale)).await;
    }

    /// Pauses before retry number `attempt`, counted from 0.
    pub async fn back_off(&self, attempt: u32) {
        let ceiling = Duration::from_millis(400 << attempt.min(5));
        let jitter = f64::from(uuid::Uuid::new_v4().as_bytes()[0]) / 510.0;
        self.sleep(ceiling.mul_f64(0.5 + jitter)).await;
    }

    /// Starts looking for something that AWS may have, and not show yet.
    pub fn patience(&self) -> Patience {
        Patience { clock: *self, looks: 0 }
    }

    /// Starts a polling loop that waits for `what`.
    pub fn wait(&self, what: impl Into<String>) -> Wait {
        Wait { clock: *self, what: what.into(), started: Instant::now(), polls: 0 }
    }
}

/// Set when the user asks to stop.
#[derive(Clone, Debug, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// Reads can lag behind a change by a minute or more, so what is not listed yet is neither absent nor complete.
pub struct Patience {
    clock: Clock,
    looks: usize,
}

impl Patience {
    const PAUSES_IN_SECONDS: [f32; 10] = [0.2, 0.5, 1.0, 2.0, 4.0, 8.0, 15.0, 15.0, 15.0, 15.0];

    pub fn is_left(&self) -> bool {
        self.looks < Self::PAUSES_IN_SECONDS.len()
    }

    /// Pauses before another look. Returns false, at once, when what the last look showed has to be believed.
    pub async fn look_again(&mut self) -> bool {
        let Some(seconds) = Self::PAUSES_IN_SECONDS.get(self.looks) else { return false };
        self.clock.sleep(Duration::from_secs_f32(*seconds)).await;
        self.looks += 1;
        true
    }
}

/// Spaces out the calls of concurrent tasks.
pub struct Pace {
    gap: Duration,
    next: Cell<Instant>,
}

impl Pace {
    pub fn new(clock: Clock, per_second: u32) -> Self {
        // With no margin, the network's jitter would fit one more call into a second.
        let gap = Duration::from_millis(1100) / per_second.max(1);
        Self { gap: gap.mul_f64(clock.scale), next: Cell::new(Instant::now()) }
    }

    pub async fn take_turn(&self) {
        let turn = Instant::now().max(self.next.get());
        self.next.set(turn + self.gap);
        tokio::time::sleep_until(turn.into()).await;
    }
}

pub struct Wait {
    clock: Clock,
    what: String,
    started: Instant,
    polls: usize,
}

impl Wait {
    /// Pauses between two polls, or fails once the timeout has passed.
    pub async fn pause(&mut self) -> Result<(), Problem> {
        let waited = self.started.elapsed();
        let Some(left) = self.clock.timeout.checked_sub(waited) else {
            let seconds = self.clock.timeout.as_secs();
            return Err(Problem::new(Code::Timeout, format!("gave up waiting for {} after {seconds} s", self.what))
                .hint("AWS carries on by itself. `--timeout` allows a longer wait."));
        };
        self.clock.sleep(interval(self.polls, waited).min(left)).await;
        self.polls += 1;
        Ok(())
    }

    pub fn polls(&self) -> usize {
        self.polls
    }
}

/// Two quick looks for an answer that is already there, then a pace that slows as the wait grows.
fn interval(polls: usize, waited: Duration) -> Duration {
    match polls {
        0 => Duration::from_millis(20),
        1 => Duration::from_millis(60),
        2..=4 => Duration::from_millis(310),
        _ => (waited / 30).clamp(Duration::from_millis(250), Duration::from_secs(15)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_second_of_a_wait_holds_more_than_five_polls() {
        let mut times = vec![Duration::ZERO];
        for polls in 0..400 {
            let now = times[polls];
            times.push(now + interval(polls, now));
        }
        assert!(times.windows(6).all(|six| six[5] - six[0] >= Duration::from_secs(1)));
        assert!(times[400] - times[399] >= Duration::from_secs(10));
    }
}
