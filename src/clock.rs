//! All waiting goes through here.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::problem::{Code, Problem};

/// Tests set this to shorten every pause. `--timeout` is not scaled.
const TIME_SCALE_VARIABLE: &str = "CFN_INPLACE_TIME_SCALE";

/// Two quick polls find an answer that is already there.
const QUICK_INTERVALS: [Duration; 2] = [Duration::from_millis(20), Duration::from_millis(60)];
/// Five polls a second, with a margin for the network's jitter.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(205);
const LONGEST_INTERVAL: Duration = Duration::from_secs(15);
const SHORTEST_WORK: Duration = Duration::from_secs(1);
/// In the logs that were recorded on AWS, an update takes this long to reach its first resource.
const SHORTEST_STACK_OPERATION: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    scale: f64,
    timeout: Duration,
    shortest_interval: Duration,
}

impl Clock {
    pub fn new(timeout: Duration) -> Self {
        let scale = std::env::var(TIME_SCALE_VARIABLE).ok().and_then(|text| text.parse().ok());
        let scale = scale.filter(|scale| (0.0..=1.0).contains(scale)).unwrap_or(1.0);
        Self { scale, timeout, shortest_interval: SHORTEST_INTERVAL }
    }

    /// A clock whose waits leave at least `interval` between two polls.
    pub fn polling_at_most_every(self, interval: Duration) -> Self {
        Self { shortest_interval: self.shortest_interval.max(interval), ..self }
    }

    pub fn scaled(&self, duration: Duration) -> Duration {
        duration.mul_f64(self.scale)
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(self.scaled(duration)).await;
    }

    pub async fn sleep_until(&self, moment: Instant) {
        if moment > Instant::now() {
            tokio::time::sleep_until(moment.into()).await;
        }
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
        let now = Instant::now();
        Wait { clock: *self, what: what.into(), started: now, shortest_work: SHORTEST_WORK, last_poll: now, polls: 0 }
    }

    /// As `wait`, for a stack operation that has just been started.
    pub fn wait_for_stack(&self, what: impl Into<String>) -> Wait {
        Wait { shortest_work: SHORTEST_STACK_OPERATION, ..self.wait(what) }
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

/// A polling loop.
pub struct Wait {
    clock: Clock,
    what: String,
    started: Instant,
    /// How long the work takes at the least. Until then, polls are rare.
    shortest_work: Duration,
    last_poll: Instant,
    polls: usize,
}

impl Wait {
    /// For work that began before this wait.
    pub fn since(self, started: Instant) -> Self {
        Self { started, ..self }
    }

    /// Pauses between two polls, or fails once the timeout has passed.
    pub async fn pause(&mut self) -> Result<(), Problem> {
        let waited = self.started.elapsed();
        let Some(left) = self.clock.timeout.checked_sub(waited) else {
            let seconds = self.clock.timeout.as_secs();
            return Err(Problem::new(Code::Timeout, format!("gave up waiting for {} after {seconds} s", self.what))
                .hint("AWS carries on by itself. `--timeout` allows a longer wait."));
        };

        // The time that the last poll took counts towards the interval.
        let interval = self.interval(self.last_poll.duration_since(self.started));
        let pause = interval.saturating_sub(self.last_poll.elapsed());
        self.clock.sleep(pause.min(left)).await;
        self.last_poll = Instant::now();
        self.polls += 1;
        Ok(())
    }

    pub fn polls(&self) -> usize {
        self.polls
    }

    /// From the start of one poll, which came after `waited`, to the start of the next.
    fn interval(&self, waited: Duration) -> Duration {
        let shortest = self.clock.shortest_interval;
        if waited < self.shortest_work {
            let rare = (self.shortest_work - waited).min(self.shortest_work / 2).max(shortest);
            return QUICK_INTERVALS.get(self.polls).copied().unwrap_or(rare);
        }
        // The end of a long wait is noticed within a hundredth of its length.
        (waited / 100).min(LONGEST_INTERVAL).max(shortest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times_of_polls(mut wait: Wait) -> Vec<Duration> {
        let mut times = vec![Duration::ZERO];
        for polls in 0..600 {
            wait.polls = polls;
            let now = times[polls];
            times.push(now + wait.interval(now));
        }
        times
    }

    #[test]
    fn no_second_of_a_wait_holds_more_than_five_polls_and_a_long_one_holds_few() {
        let clock = Clock::new(Duration::MAX);
        for times in [times_of_polls(clock.wait("a preview")), times_of_polls(clock.wait_for_stack("an update"))] {
            assert!(times.windows(6).all(|six| six[5] - six[0] >= Duration::from_secs(1)));
            assert!(times[600] - times[599] >= Duration::from_secs(10));
        }
    }

    #[test]
    fn work_that_ends_after_its_shortest_time_is_noticed_within_one_interval() {
        let times = times_of_polls(Clock::new(Duration::MAX).wait_for_stack("an update"));
        let usual = SHORTEST_STACK_OPERATION..Duration::from_secs(20);
        let mut pairs = times.windows(2).filter(|pair| usual.contains(&pair[0]));
        assert!(pairs.all(|pair| pair[1] - pair[0] == SHORTEST_INTERVAL));
        assert!(times.contains(&SHORTEST_STACK_OPERATION));
    }
}
