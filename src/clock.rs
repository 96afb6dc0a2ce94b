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

/// Spaces out the calls of concurrent tasks, and slows them all down while AWS throttles any.
pub struct Pace {
    shortest_gap: Duration,
    gap: Cell<Duration>,
    next: Cell<Instant>,
}

impl Pace {
    const MOST_SLOWING: u32 = 16;

    pub fn new(clock: Clock, per_second: u32) -> Self {
        // With no margin, the network's jitter would fit one more call into a second.
        let gap = (Duration::from_millis(1100) / per_second.max(1)).mul_f64(clock.scale);
        Self { shortest_gap: gap, gap: Cell::new(gap), next: Cell::new(Instant::now()) }
    }

    pub async fn take_turn(&self) {
        let turn = Instant::now().max(self.next.get());
        self.next.set(turn + self.gap.get());
        tokio::time::sleep_until(turn.into()).await;
    }

    /// A throttled call halves the rate, and it takes some twenty others to win that back.
    pub fn adapt(&self, was_throttled: bool) {
        let gap = self.gap.get().mul_f64(if was_throttled { 2.0 } else { 0.97 });
        self.gap.set(gap.clamp(self.shortest_gap, self.shortest_gap * Self::MOST_SLOWING));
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

/// Two quick looks for an answer that is already there, and then at most five a second. The end of a long wait is noticed
/// within a hundredth of its length.
fn interval(polls: usize, waited: Duration) -> Duration {
    match polls {
        0 => Duration::from_millis(20),
        1 => Duration::from_millis(60),
        2..=4 => Duration::from_millis(320),
        _ => (waited / 100).clamp(Duration::from_millis(205), Duration::from_secs(15)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_second_of_a_wait_holds_more_than_five_polls_and_a_long_one_holds_few() {
        let mut times = vec![Duration::ZERO];
        for polls in 0..600 {
            let now = times[polls];
            times.push(now + interval(polls, now));
        }
        assert!(times.windows(6).all(|six| six[5] - six[0] >= Duration::from_secs(1)));
        assert!(times[600] - times[599] >= Duration::from_secs(10));
    }

    #[test]
    fn throttling_slows_the_pace_and_answers_restore_it() {
        let pace = Pace::new(Clock { scale: 1.0, timeout: Duration::MAX }, 10);
        (0..10).for_each(|_| pace.adapt(true));
        assert_eq!(pace.gap.get(), Duration::from_millis(110 * 16));
        (0..100).for_each(|_| pace.adapt(false));
        assert_eq!(pace.gap.get(), Duration::from_millis(110));
    }
}
